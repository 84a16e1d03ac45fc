//! Tells the binaries that are built for the target from the spare builds for other systems.

use super::{Binary, Target};
use crate::base::paths;
use crate::elf::Elf;

/// The file name up to its first separator: `attach` for `attach_linux_x86.so`.
fn first_word(path: &str) -> &str {
    paths::file_name(path)
        .split(['-', '_', '.'])
        .next()
        .unwrap_or_default()
}

/// Which of a target's binaries are built for it.
#[derive(Clone, Copy)]
pub struct Builds<'t> {
    target: &'t Target,
}

impl Target {
    pub fn builds(&self) -> Builds<'_> {
        Builds { target: self }
    }
}

impl Builds<'_> {
    /// Whether the target's loaders could ever be asked to load the file. The others are `wrong-platform`'s business.
    pub fn is_native(&self, binary: &Binary) -> bool {
        binary.elf.arch == self.target.arch
            && binary.elf.defect.is_none()
            && self.target.is_reviewed(&binary.path)
    }

    /// For a file that cannot run here: whether nothing would try to run it.
    ///
    /// That holds for a sample, which has no execute bit and no library's name. It also holds where software serves
    /// several systems, ships a build for each, and chooses among them at run time.
    pub fn is_spare(&self, path: &str) -> bool {
        let Some(file) = self.target.tree.file(path) else {
            return false;
        };
        let Some(elf) = file.elf() else {
            return false;
        };
        if self.target.programs().is_command(path) {
            return false;
        }
        let is_sample =
            !file.is_executable() && paths::split_library(paths::file_name(path)).is_none();
        is_sample
            || self
                .target
                .binaries
                .all
                .iter()
                .any(|other| self.is_usable_build_of(path, elf, other))
    }

    /// Whether `other` is the same software as the file at `path`, in a build that can run here.
    fn is_usable_build_of(&self, path: &str, elf: &Elf, other: &Binary) -> bool {
        if first_word(&other.path) != first_word(path) {
            return false;
        }
        let ships_together =
            are_side_by_side(path, &other.path) || self.target.same_owner(path, &other.path);
        let can_run = self.can_run(other);
        let is_same_kind = other.elf.is_program(paths::file_name(&other.path))
            == elf.is_program(paths::file_name(path));
        let is_other_platform = other.elf.arch != elf.arch || other.elf.libc() != elf.libc();
        ships_together && can_run && is_same_kind && is_other_platform
    }

    fn can_run(&self, binary: &Binary) -> bool {
        let loaders = self.target.loaders();
        let system = match &binary.elf.interpreter {
            Some(interpreter) => loaders.system(interpreter),
            None => loaders.usual_system(binary.elf.libc()),
        };
        binary.elf.arch == self.target.arch && binary.elf.defect.is_none() && system.is_some()
    }
}

/// Whether two files share a folder, or lie in folders that differ in one component, such as `x64` and `arm64`.
fn are_side_by_side(a: &str, b: &str) -> bool {
    let a: Vec<&str> = paths::components(paths::parent(a)).collect();
    let b: Vec<&str> = paths::components(paths::parent(b)).collect();
    if a.len() != b.len() {
        return false;
    }
    match a.iter().zip(&b).filter(|(a, b)| a != b).count() {
        0 => true,
        // Two products under one top folder, such as /opt, are not builds of one another.
        1 => a.iter().take(2).eq(b.iter().take(2)),
        _ => false,
    }
}
