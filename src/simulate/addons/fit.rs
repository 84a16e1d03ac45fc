//! How well one build of an addon fits a runtime.

use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::{AddonAbi, AddonKind};
use crate::elf::{Arch, Elf, ElfKind, Libc};
use crate::loader::{Mode, ObjectId, Process};
use crate::model::Target;
use crate::simulate::entry::EntryPoint;
use crate::simulate::platform::SimulatorView;

/// Exports are kept as hashes, so an addon's number is found by trying each up to here. Node adds about ten a year.
const HIGHEST_ABI: u32 = 400;

/// Why a build cannot be meant for the runtime.
#[derive(Clone, Debug)]
pub enum Misfit {
    Abi {
        built_for: u32,
        runtime: u32,
    },
    Libc(Libc),
    Arch(Arch),
    /// It is for this operating system.
    System(&'static str),
}

pub struct Fit {
    pub path: Name,
    pub misfit: Option<Misfit>,
    /// How many things go wrong when it is opened.
    failures: usize,
}

impl Fit {
    /// The build with the least is the closest to working.
    pub fn distance(&self) -> [usize; 2] {
        let rank = match self.misfit {
            None if self.failures == 0 => 0,
            // It is surely for this system, while one that does not load may be for Android.
            Some(Misfit::Abi { .. }) if self.failures == 0 => 1,
            None => 2,
            Some(Misfit::Abi { .. }) => 3,
            Some(Misfit::Libc(_)) => 4,
            Some(Misfit::Arch(_)) => 5,
            Some(Misfit::System(_)) => 6,
        };
        [rank, self.failures]
    }
}

/// A runtime that has started, and in which builds are tried.
pub struct Fitter<'t> {
    pub kind: &'t AddonKind,
    process: Process<'t>,
    abi: Option<u32>,
}

impl<'t> Fitter<'t> {
    /// `None` where the runtime itself has no loader, or is for another machine.
    pub fn start(
        platform: SimulatorView<'t>,
        kind: &'t AddonKind,
        entry: &EntryPoint,
    ) -> Option<Self> {
        let (process, _) = platform.start(entry)?;
        if process.objects[ObjectId::PROGRAM].elf.arch != platform.target.arch {
            return None;
        }
        let abi = kind
            .abi
            .as_ref()
            .and_then(|abi| abi_of_runtime(&process, abi));
        Some(Self { kind, process, abi })
    }

    pub fn fit(&mut self, path: &Name) -> Fit {
        let target = self.process.target;
        let mut fit = Fit {
            path: path.clone(),
            misfit: other_system(target, path).map(Misfit::System),
            failures: 0,
        };
        let Some(elf) = target.tree.file(path).and_then(|file| file.elf()) else {
            return fit;
        };
        if elf.arch != target.arch && elf.defect.is_none() {
            fit.misfit = Some(Misfit::Arch(elf.arch));
            return fit;
        }
        fit.failures = self.try_to_open(path);
        let own_libc = self.process.objects[ObjectId::PROGRAM].elf.libc();
        // Some builds for glibc do load under musl.
        let other_libc = elf
            .libc()
            .filter(|libc| own_libc.is_some_and(|own| own != *libc));
        fit.misfit = match other_libc {
            Some(libc) if fit.failures > 0 => Some(Misfit::Libc(libc)),
            _ => self.abi_misfit(elf),
        };
        fit
    }

    fn try_to_open(&mut self, path: &str) -> usize {
        let before = self.process.checkpoint();
        let mode = Mode {
            lazy: true,
            ..Mode::default()
        };
        let outcome = self.process.dlopen(ObjectId::PROGRAM, path, mode);
        self.process.erase(before);
        if outcome.failed {
            outcome.failures.len().max(1)
        } else {
            0
        }
    }

    /// Node takes an export with its own number over a registered record, and that over the stable interface.
    fn abi_misfit(&self, elf: &Elf) -> Option<Misfit> {
        let abi = self.kind.abi.as_ref()?;
        let runtime = self.abi?;
        if has_stamp(elf, abi, runtime) {
            return None;
        }
        let built_for = match elf.node_abi {
            Some(registered) => registered,
            None if is_stable(elf, abi) => return None,
            None => (1..=HIGHEST_ABI).find(|number| has_stamp(elf, abi, *number))?,
        };
        if built_for == runtime {
            return None;
        }
        Some(Misfit::Abi { built_for, runtime })
    }
}

fn has_stamp(elf: &Elf, abi: &AddonAbi, number: u32) -> bool {
    elf.symbols.exports(&format!("{}{number}", abi.stamp))
}

fn is_stable(elf: &Elf, abi: &AddonAbi) -> bool {
    abi.stable.iter().any(|symbol| {
        elf.symbols.exports(symbol) || elf.symbols.imports().any(|import| import.name == symbol)
    })
}

/// The name that it looks up in an addon stands in the program, or in a library such as Debian's libnode.
fn abi_of_runtime(process: &Process, abi: &AddonAbi) -> Option<u32> {
    let mut marks = process.objects.iter().flat_map(|object| &object.elf.marks);
    marks.find_map(|mark| mark.strip_prefix(&abi.stamp)?.parse().ok())
}

/// Whether a file with the suffix is compiled code of this kind, for whichever system.
pub fn is_addon(target: &Target, kind: &AddonKind, path: &str) -> bool {
    let Some(elf) = target.tree.file(path).and_then(|file| file.elf()) else {
        return kind.init.is_none() && other_system(target, path).is_some();
    };
    let name = paths::file_name(path);
    let stem = name.strip_suffix(&kind.suffix).unwrap_or(name);
    let init = kind.init.as_ref();
    elf.kind == ElfKind::Shared
        && init.is_none_or(|start| elf.symbols.exports(&format!("{start}{stem}")))
}

/// By the magic number of a Mach-O or PE file.
fn other_system(target: &Target, path: &str) -> Option<&'static str> {
    match target.tree.file(path)?.data()? {
        [0xcf | 0xce, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe | 0xbf, ..] => Some("macOS"),
        [b'M', b'Z', ..] => Some("Windows"),
        _ => None,
    }
}
