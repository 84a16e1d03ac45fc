//! The JNI libraries in the jars on a class path. Java code copies the build for its platform out, and loads it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::classes::place_of_main;
use super::launch::JavaLaunch;
use crate::base::paths;
use crate::elf::{Arch, Elf, ElfKind, Libc};
use crate::model::Target;
use crate::simulate::command;
use crate::simulate::entry::{EntryPoint, Focus, Host, Open, Purpose};
use crate::tree::{Content, File, Jar, JarLibrary, NodeKind};

/// Libraries that need each other in a longer chain than this are not real.
const MOST_COMPANIONS: usize = 200;

/// One build of a library.
struct Build<'t> {
    /// As in `/app/app.jar!/libstore.so`.
    path: String,
    library: &'t JarLibrary,
    /// It lies beside the main class, in a jar that holds no dependencies.
    is_own: bool,
}

/// A jar none of whose libraries is built for the JVM's platform.
pub struct UnfitJar {
    /// Of its first library.
    pub path: String,
    pub built_for: BTreeSet<String>,
    pub is_own: bool,
}

struct Libraries<'t> {
    target: &'t Target,
    machine: &'t str,
    libc: Option<Libc>,
    builds: Vec<Build<'t>>,
}

/// Puts the builds for the target's architecture into the tree, where the loader can open them.
pub fn unpack(target: &mut Target, java: &JavaLaunch) {
    let mut files = BTreeMap::new();
    for build in Libraries::of(target, java).builds {
        if build.library.elf.arch != target.arch {
            continue;
        }
        // However the code makes the libraries of a jar find each other, they count as found by their names.
        let mut elf = Elf::clone(&build.library.elf);
        elf.soname = elf.soname.or(Some(paths::file_name(&build.path).into()));
        let content = Content::Elf(Arc::new(elf));
        files.insert(build.path, File::new(build.library.size, 0o755, content));
    }
    for (path, file) in files {
        target.tree.insert(&path, NodeKind::File(file), 0);
    }
}

/// For each library, a JVM that opens the build which fits it.
pub fn entries(target: &Target, java: &JavaLaunch) -> Vec<EntryPoint> {
    let libraries = Libraries::of(target, java);
    let mut entries = Vec::new();
    for builds in libraries.fitting_builds().values() {
        // Of several that fit, the code is taken to pick one that works.
        let complete = builds
            .iter()
            .find(|build| libraries.has_all_it_needs(build));
        let Some(build) = complete.or(builds.first()) else {
            continue;
        };
        // A what-if may lead the command to a jar that was not unpacked.
        if target.tree.file(&build.path).is_none() {
            continue;
        }
        let is_required = build.is_own && (builds.len() == 1 || complete.is_none());
        let host = Host::Program(java.program.as_str().into());
        let mut entry = EntryPoint::new(target.show(&build.path).into(), host, Focus::Series);
        entry.is_command = is_required;
        entry.setting = command::setting(target, java.launch);
        entry.preloads.push(java.machine.clone());
        libraries.add_companions(build, &mut vec![&build.path], &mut entry.preloads);
        entry.opens.push(Open {
            path: build.path.as_str().into(),
            module: None,
            purpose: if is_required {
                Purpose::EntryPoint
            } else {
                Purpose::UnusedLibrary
            },
        });
        entries.push(entry);
    }
    entries
}

/// The jars with libraries for other platforms only, which neither another jar nor the image makes up for.
pub fn without_fitting_build(target: &Target, java: &JavaLaunch) -> Vec<UnfitJar> {
    let libraries = Libraries::of(target, java);
    let fitting = libraries.fitting_builds();
    let mut by_jar = BTreeMap::<&str, Vec<&Build>>::new();
    for build in &libraries.builds {
        let jar = build
            .path
            .rsplit_once(Jar::SEPARATOR)
            .map_or("", |(jar, _)| jar);
        by_jar.entry(jar).or_default().push(build);
    }
    let mut unfit = Vec::new();
    for builds in by_jar.values() {
        let is_served = builds.iter().any(|build| {
            fitting.contains_key(&libraries.name_without_platform(build))
                || !target
                    .binaries
                    .named(paths::file_name(&build.path))
                    .is_empty()
        });
        if !is_served && let Some(first) = builds.first() {
            unfit.push(UnfitJar {
                path: first.path.clone(),
                built_for: builds
                    .iter()
                    .map(|build| platform(&build.library.elf, target.arch))
                    .collect(),
                is_own: first.is_own,
            });
        }
    }
    unfit
}

fn platform(elf: &Elf, arch: Arch) -> String {
    if elf.arch != arch {
        return elf.arch.to_string();
    }
    elf.libc()
        .map_or_else(|| "another system".to_owned(), |libc| libc.to_string())
}

impl<'t> Libraries<'t> {
    fn of(target: &'t Target, java: &'t JavaLaunch) -> Self {
        let main_place = place_of_main(target, java);
        let mut builds = Vec::new();
        for place in &java.class_path {
            let Some(jar) = target.tree.file(place).and_then(|file| file.jar()) else {
                continue;
            };
            let is_own = jar.is_one_project && main_place == Some(place);
            for library in jar
                .libraries
                .iter()
                .filter(|library| library.elf.kind == ElfKind::Shared)
            {
                builds.push(Build {
                    path: format!("{place}!{}", library.path),
                    library,
                    is_own: is_own && !Jar::holds(&library.path),
                });
            }
        }
        let program = target.tree.file(&java.program).and_then(|file| file.elf());
        Self {
            target,
            machine: &java.machine,
            libc: program.and_then(|elf| elf.libc()),
            builds,
        }
    }

    /// By library. Where one has a build for the JVM's own C library, its others are left out.
    fn fitting_builds(&self) -> BTreeMap<String, Vec<&Build<'t>>> {
        let mut by_name = BTreeMap::<String, Vec<&Build>>::new();
        for build in self.builds.iter().filter(|build| self.may_fit(build)) {
            by_name
                .entry(self.name_without_platform(build))
                .or_default()
                .push(build);
        }
        for builds in by_name.values_mut() {
            if builds.iter().any(|build| self.has_same_libc(build)) {
                builds.retain(|build| self.has_same_libc(build));
            }
        }
        by_name
    }

    /// musl loads many a build for glibc, but not the other way round. The BSDs and Android have other C libraries still.
    fn may_fit(&self, build: &Build) -> bool {
        let elf = &build.library.elf;
        let needs_libc = elf.needed.iter().any(|name| paths::stem(name) == "libc");
        let is_portable = match elf.libc() {
            Some(libc) => libc == Libc::Glibc,
            None => !needs_libc,
        };
        elf.arch == self.target.arch && (is_portable || self.has_same_libc(build))
    }

    fn has_same_libc(&self, build: &Build) -> bool {
        let elf = &build.library.elf;
        // An unpatched musl has no SONAME, so what is linked with it asks for its file.
        let needs_plain_libc = elf.needed.iter().any(|name| &**name == "libc.so");
        elf.libc() == self.libc || (needs_plain_libc && self.libc == Some(Libc::Musl))
    }

    /// `libnetty_epoll` for `libnetty_epoll_x86_64.so`.
    fn name_without_platform(&self, build: &Build) -> String {
        let platforms = &self.target.catalog.managed.java.platform_words;
        let mut words = paths::stem(&build.path).split(['-', '_', '.']);
        let mut kept = Vec::from_iter(words.next());
        kept.extend(
            words.take_while(|word| !platforms.iter().any(|start| word.starts_with(start))),
        );
        kept.join("_")
    }

    fn has_all_it_needs(&self, build: &Build) -> bool {
        let mut needed = build.library.elf.needed.iter();
        needed.all(|name| {
            !self.target.binaries.named(name).is_empty() || self.sibling(build, name).is_some()
        })
    }

    /// The library of that name on the class path, by preference in the build's own folder.
    fn sibling(&self, build: &Build, name: &str) -> Option<&Build<'t>> {
        let namesakes = self.builds.iter().filter(|other| {
            let soname = other.library.elf.soname.as_deref();
            (soname == Some(name) || paths::file_name(&other.path) == name) && self.may_fit(other)
        });
        namesakes.min_by_key(|other| paths::parent(&other.path) != paths::parent(&build.path))
    }

    /// Lists what the build needs from the jars and from the JVM's own folder, each after what it needs in turn.
    fn add_companions<'b>(
        &'b self,
        build: &Build,
        seen: &mut Vec<&'b str>,
        preloads: &mut Vec<String>,
    ) {
        let lent_folder = paths::parent(paths::parent(self.machine));
        for name in &build.library.elf.needed {
            let Some(sibling) = self.sibling(build, name) else {
                let lent = paths::join(lent_folder, paths::file_name(name));
                preloads.extend(self.target.tree.real_path(&lent));
                continue;
            };
            if seen.len() < MOST_COMPANIONS && !seen.contains(&sibling.path.as_str()) {
                seen.push(&sibling.path);
                self.add_companions(sibling, seen, preloads);
                preloads.push(sibling.path.clone());
            }
        }
    }
}
