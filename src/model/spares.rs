//! Files for another system that do no harm.

use super::{Binary, Target};
use crate::base::paths;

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
    pub(super) target: &'t Target,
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

    /// For a file that cannot run here: whether nothing would try. Software that serves several systems ships a build
    /// for each, side by side, and chooses at run time; and a sample has no execute bit and no library's name.
    pub fn is_spare(&self, path: &str) -> bool {
        let Some((file, elf)) = self
            .target
            .tree
            .file(path)
            .and_then(|file| Some((file, file.elf()?)))
        else {
            return false;
        };
        let name = paths::file_name(path);
        let is_twin = |other: &Binary| {
            let [own, theirs] = [path, &other.path]
                .map(|path| paths::components(paths::parent(path)).collect::<Vec<_>>());
            let differences = own.iter().zip(&theirs).filter(|(a, b)| a != b).count();
            let is_beside = match (own.len() == theirs.len(), differences) {
                (true, 0) => true,
                // Two products side by side under one top folder, such as /opt, are not builds of one another.
                (true, 1) if own.iter().take(2).eq(theirs.iter().take(2)) => true,
                _ => self.target.same_owner(path, &other.path),
            };
            let (fits, kind) = (
                self.fits(other),
                other.elf.is_program(paths::file_name(&other.path)),
            );
            is_beside
                && fits
                && kind == elf.is_program(name)
                && (other.elf.arch, other.elf.libc()) != (elf.arch, elf.libc())
        };
        let is_sample = !file.is_executable() && paths::split_library(name).is_none();
        let mut namesakes = self
            .target
            .binaries
            .all
            .iter()
            .filter(|other| first_word(&other.path) == first_word(path));
        !self.target.programs().is_command(path) && (is_sample || namesakes.any(is_twin))
    }

    fn fits(&self, binary: &Binary) -> bool {
        let has_loader = match &binary.elf.interpreter {
            Some(interpreter) => self.target.loaders().system(interpreter).is_some(),
            None => self
                .target
                .loaders()
                .usual_system(binary.elf.libc())
                .is_some(),
        };
        binary.elf.arch == self.target.arch && binary.elf.defect.is_none() && has_loader
    }
}
