//! Opens Node's addons and the extensions of Ruby's gems in their runtime.
//!
//! The code that picks among a package's builds is not followed. So it is taken to find one that fits, if there is any.

mod fit;
mod gems;
mod packages;

pub use fit::Misfit;

use super::command;
use super::entry::{EntryPoint, Focus, Host, Open, Purpose};
use super::platform::SimulatorView;
use super::runtime_launch::{RuntimeLaunch, RuntimeMain};
use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::AddonKind;
use crate::interpret::shell::Run;
use crate::model::{Target, TargetKind};
use fit::Fitter;
use packages::Builds;

#[derive(Default)]
pub struct Addons {
    /// One for each runtime that has addons.
    pub entries: Vec<EntryPoint>,
    pub unfit: Vec<UnfitAddon>,
}

/// The closest build of an addon of which none can be meant for the runtime.
pub struct UnfitAddon {
    pub path: Name,
    pub misfit: Misfit,
    pub other_builds: usize,
    pub purpose: Purpose,
    pub language: String,
    /// The name of the runtime's entry point.
    pub entry: Name,
    pub is_of_command: bool,
}

pub fn find(platform: SimulatorView, run: &Run) -> Addons {
    let target = platform.target;
    let mut addons = Addons::default();
    if !matches!(target.kind, TargetKind::Image | TargetKind::RootFs) {
        return addons;
    }
    footprint::note(Fact::Binaries);
    for kind in &target.catalog.addons {
        let launches: Vec<RuntimeLaunch> = RuntimeLaunch::all(target, run)
            .filter(|runtime| runtime.language.name == kind.language)
            .filter(|runtime| runtime.is_vital() && runtime.main != RuntimeMain::Nothing)
            .collect();
        let launched = launches
            .iter()
            .max_by_key(|runtime| runtime.launch.is_final);
        let Some(mut entry) = runtime_entry(target, kind, launched) else {
            continue;
        };
        let groups = packages::group(target, kind, launched, &files(target, kind));
        if groups.is_empty() {
            continue;
        }
        let Some(mut fitter) = Fitter::start(platform, kind, &entry) else {
            continue;
        };
        for builds in groups {
            addons.add(target, &mut fitter, &mut entry, &builds);
        }
        if !entry.opens.is_empty() {
            addons.entries.push(entry);
        }
    }
    addons
}

/// The runtime as the command starts it, or else the one that is installed. It opens nothing yet.
fn runtime_entry(
    target: &Target,
    kind: &AddonKind,
    launched: Option<&RuntimeLaunch>,
) -> Option<EntryPoint> {
    let program = match launched {
        Some(runtime) => target.tree.real_path(&runtime.launch.program)?,
        None => target.programs().find(&kind.program)?,
    };
    target.tree.file(&program)?.elf()?;
    let name = format!("addons of {}", paths::file_name(&program));
    let mut entry = EntryPoint::new(name.into(), Host::Program(program.into()), Focus::Opens);
    if let Some(runtime) = launched {
        entry.is_command = true;
        entry.setting = command::setting(target, runtime.launch);
    }
    Some(entry)
}

fn files(target: &Target, kind: &AddonKind) -> Vec<Name> {
    let mut named = Vec::new();
    // Only an edit of the binaries changes the result, so the walk over every folder stays out of the footprint.
    footprint::observe(|| {
        target.tree.visit("/", &mut |path, node| {
            if path.ends_with(&kind.suffix) && node.file().is_some() {
                named.push(Name::from(path));
            }
            true
        });
    });
    named.retain(|path| kind.paths.is_empty() || kind.paths.matches(path));
    named.retain(|path| target.is_reviewed(path) && fit::is_addon(target, kind, path));
    named
}

impl Addons {
    fn add(
        &mut self,
        target: &Target,
        fitter: &mut Fitter,
        entry: &mut EntryPoint,
        builds: &Builds,
    ) {
        let fits: Vec<_> = builds.paths.iter().map(|path| fitter.fit(path)).collect();
        let Some(best) = fits.iter().min_by_key(|fit| fit.distance()) else {
            return;
        };
        if let Some(misfit) = &best.misfit {
            let is_for_other_systems =
                matches!(misfit, Misfit::System(_)) && !builds.is_for_every_system;
            self.unfit.push(UnfitAddon {
                path: best.path.clone(),
                misfit: misfit.clone(),
                other_builds: fits.len() - 1,
                purpose: if is_for_other_systems {
                    Purpose::WithoutHost
                } else {
                    builds.purpose
                },
                language: fitter.kind.language.clone(),
                entry: entry.name.clone(),
                is_of_command: entry.is_command,
            });
        }
        for fit in &fits {
            // The others are opened too, or they and their libraries would count as files that nothing loads.
            let purpose = match fit.misfit {
                Some(Misfit::System(_) | Misfit::Arch(_)) => continue,
                Some(Misfit::Libc(libc)) if target.loaders().usual_system(Some(libc)).is_none() => {
                    continue;
                }
                Some(_) => Purpose::OtherBuild,
                None if fit.path == best.path => builds.purpose,
                None if is_another_addon(&fit.path, &best.path) => Purpose::NotPicked,
                None => Purpose::OtherBuild,
            };
            entry.opens.push(Open {
                path: fit.path.clone(),
                module: None,
                purpose,
            });
        }
    }
}

/// Builds of one addon in one folder share the start of their names, or lie in a folder of prebuilds under names such as
/// `node.abi115.node` and `electron.napi.node`. So only a plain name beside a plain name is surely another addon.
fn is_another_addon(path: &str, picked: &str) -> bool {
    paths::parent(path) == paths::parent(picked) && has_plain_name(path) && has_plain_name(picked)
}

fn has_plain_name(path: &str) -> bool {
    let name = paths::file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}
