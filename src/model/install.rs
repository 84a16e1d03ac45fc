//! Installs wheels as pip would, on what their tags promise or on a base image.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::installations::WheelPlatform;
use super::wheels::PREFIX;
use super::{
    Binaries, Command, Conflict, Package, PackageId, Packages, Python, Settings, TagPromise,
    Target, TargetKind, Wheel, find_pythons,
};
use crate::base::{paths, text};
use crate::elf::{Arch, Libc};
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::python::{Metadata, Version};
use crate::tree::{Content, EntryKind, File, NodeKind, Tree};

/// An ELF file, with the package that has put it at some path.
struct InstalledBinary {
    package: PackageId,
    file: Arc<File>,
}

impl InstalledBinary {
    fn conflicts_with(&self, package: PackageId, file: &File) -> bool {
        self.package != package && !(self.file.size == file.size && self.file.same_build(file))
    }
}

impl Target {
    pub fn from_wheels(wheels: &[Wheel], base: Option<&Self>, settings: &Settings) -> Result<Self> {
        let mut target = match base {
            Some(base) => base.beneath_wheels(label_of(wheels)),
            None => Self::new(
                TargetKind::Wheels,
                label_of(wheels),
                Tree::default(),
                settings,
            ),
        };
        target.apply_variables(settings);
        let version = choose_python(wheels, base, settings);
        let site = format!("{PREFIX}/lib/python{version}/site-packages");
        target.scope.root = PREFIX.to_owned();
        target.scope.site = Some(site.clone());
        target.provenance.wheels = wheels.into();
        target.unpack(wheels, &site);

        let installed = target.find_binaries()?;
        let mut packages = Packages::clone(&target.packages);
        for wheel in wheels {
            let files = wheel.files(&site).map(|(path, _)| path);
            packages.add(package_of(wheel, &site), files, &installed);
        }

        let WheelPlatform { arch, libc, minor } = Wheel::platform_for(wheels, settings.arch);
        if let Some(base) = base {
            target.stand_on_image(base, arch)?;
        } else {
            target.arch = arch
                .or_else(|| installed.commonest_arch())
                .unwrap_or_else(Arch::host);
            target.stand_on_promise(libc, minor);
            target.binaries = Arc::new(installed);
        }

        let executable = base.and_then(|base| base.interpreter_for(version));
        let mut python = Python::new(&target.tree, PREFIX, version, executable);
        python.own_sites = vec![site];
        python.complete_search_path(&target);
        target.packages = Arc::new(packages);
        target.pythons = Arc::new(vec![python].into());
        target.check_arch()
    }

    /// The image as a system for wheels, without its own command and user.
    fn beneath_wheels(&self, label: String) -> Self {
        let mut target = self.clone();
        target.kind = TargetKind::Wheels;
        target.provenance.label = label;
        target.startup.command = Command::default();
        target.startup.user = None;
        target.startup.health_check.clear();
        target.startup.expects_command = false;
        target
    }

    /// An interpreter of this version, by preference from the prefix of the `python3` on PATH.
    fn interpreter_for(&self, version: Version) -> Option<String> {
        let python3 = self.programs().find("python3");
        let usual_prefix = python3
            .iter()
            .map(|path| paths::parent(paths::parent(path)));
        let other_prefixes = self.pythons.iter().map(|python| python.prefix.as_str());
        usual_prefix
            .chain(other_prefixes)
            .find_map(|prefix| find_pythons::interpreter(&self.tree, prefix, version))
    }

    fn stand_on_image(&mut self, base: &Self, wheels_arch: Option<Arch>) -> Result<()> {
        if let Some(arch) = wheels_arch
            && arch != base.arch
        {
            bail!(
                "the wheels are for {arch}, and the base image is for {}",
                base.arch
            );
        }
        let assumption = Assumption::new(
            AssumptionKind::BaseImage,
            Subject::named(&base.provenance.label),
        );
        self.provenance.assumptions.push(assumption);
        self.binaries = Arc::new(Binaries::find(&self.tree, "/")?);
        Ok(())
    }

    fn stand_on_promise(&mut self, libc: Libc, minor: u64) {
        let name = match libc {
            Libc::Glibc => format!("manylinux_2_{minor}"),
            Libc::Musl => format!("musllinux_1_{minor}"),
        };
        let promised = self.catalog.platforms.promised(libc, minor);
        let libraries = promised.cloned().map(Arc::new).collect();
        let assumption = Assumption::new(AssumptionKind::TagPromise, Subject::named(&name));
        self.provenance.assumptions.push(assumption);
        self.machine.promise = Some(TagPromise {
            name,
            libc,
            libraries,
        });
    }

    /// Writes the wheels' files into a new venv. Of two files at one path the later stays.
    fn unpack(&mut self, wheels: &[Wheel], site: &str) {
        let config = NodeKind::File(File::new(0, 0o644, Content::Opaque));
        self.tree.insert(&format!("{PREFIX}/pyvenv.cfg"), config, 0);
        // The wheels become packages afterwards, in this order.
        let first_package = self.packages.all.next_idx();
        let mut binaries = BTreeMap::new();
        for (index, wheel) in wheels.iter().enumerate() {
            let package = first_package + index;
            for (path, entry) in wheel.files(site) {
                let EntryKind::File {
                    size,
                    mode,
                    content,
                } = &entry.kind
                else {
                    continue;
                };
                let file = File::new(*size, *mode, content.clone());
                if file.elf().is_some()
                    && let Some(earlier) = binaries.insert(
                        path.clone(),
                        InstalledBinary {
                            package,
                            file: file.clone(),
                        },
                    )
                    && earlier.conflicts_with(package, &file)
                {
                    self.provenance.conflicts.push(Conflict {
                        path: path.clone(),
                        packages: [earlier.package, package],
                    });
                }
                self.tree.insert(&path, NodeKind::File(file), 0);
            }
        }
    }
}

/// Names the largest wheels under review.
fn label_of(wheels: &[Wheel]) -> String {
    let mut reviewed: Vec<&Wheel> = wheels.iter().filter(|wheel| wheel.reviewed).collect();
    reviewed.sort_by_cached_key(|wheel| Reverse(wheel.size()));
    let names: Vec<String> = reviewed
        .iter()
        .map(|wheel| format!("{} {}", wheel.name, wheel.version))
        .collect();
    text::list(&names, 2)
}

/// Where the tags leave a choice, the user's Python comes first, then the base image's, then this machine's.
fn choose_python(wheels: &[Wheel], base: Option<&Target>, settings: &Settings) -> Version {
    let local = settings
        .own_python
        .filter(|&python| wheels.iter().all(|wheel| wheel.allows(python)));
    let preferred = settings.python.or_else(|| base?.usual_python()).or(local);
    Wheel::python_for(wheels, preferred)
}

fn package_of(wheel: &Wheel, site: &str) -> Package {
    let metadata = Metadata {
        name: wheel.name.clone(),
        version: wheel.version.clone(),
        requires: wheel.requires.clone(),
        ..Metadata::default()
    };
    Package {
        tags: Some(wheel.tags.clone()),
        reviewed: wheel.reviewed,
        ..Package::python(metadata, site, wheel.info_folder())
    }
}
