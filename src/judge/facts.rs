//! What the simulation and the rules can state about a fault. None of it says how much the fault matters.

use super::verdict::Verdict;
use crate::simulate::{Context, Reliance};

#[derive(Clone, Debug)]
pub enum Facts {
    /// A step of a process goes wrong.
    Step(StepFacts),
    /// LD_LIBRARY_PATH answers the step with another file. With `splits_family`, that file must be of one release with
    /// its caller, and is not.
    Displaced {
        step: StepFacts,
        splits_family: bool,
    },
    /// The step asks for a part of the GPU driver that the image does not ask the container runtime for.
    DriverNotGranted { context: Context, is_linked: bool },
    /// It is the fault of another installation, which has been judged there.
    Reproduced(Verdict),

    /// The image's settings, or a venv's link to its Python, let nothing start.
    CannotStart,
    /// The command's JVM does not run its main class. The version is inferred if it was read from another class.
    ClassVersion { is_inferred: bool },
    /// A program's dynamic loader is absent. A spare is a build for another system, beside one that fits.
    NoLoader { is_spare: bool },
    /// A binary is cut off or garbled. It could be used if it is for this machine, and executable or named as a library.
    Damaged {
        is_started: bool,
        could_be_used: bool,
    },
    /// A program in a wheel lacks its execute bit.
    NoExecuteBit { is_command: bool },
    /// A wheel holds nothing to import or run, or has lost the `__init__.py` of its package.
    NoCode,
    /// A package's code imports a module of its own that is not there, though not when the package is imported.
    LaterImport,
    /// A source that no import of its package reaches needs a newer Python than the wheel admits.
    LaterSyntax,
    /// A requirement has no wheel for a Python that the wheel admits.
    NoRelease { may_have_source: bool },
    /// A wheel is tagged for no particular Linux.
    UnportableTag,
    /// A variable of the image names a file that is not there.
    VariableNamesNothing,
    /// A wheel or an image is over a limit.
    TooLarge(SizeLimit),
    /// Two wheels overwrite each other's file.
    Overwritten,
    /// A search path entry depends on the working folder, or on the machine that built the file.
    UnsafeSearchPath,

    /// A file of an image is built for another architecture or C library.
    ForeignBuild { is_command: bool },
    /// The same in a wheel, against its tag.
    ContradictsTag { is_spare: bool },
    /// A wheel that is tagged for any platform holds a binary.
    BinaryForAnyPlatform { import_fails_elsewhere: bool },
    /// A file needs a symbol version that only `manylinux_2_{first_glibc}` and later promise.
    NewerThanTag { first_glibc: u64 },
    /// A wheel's file uses glibc's internal symbols.
    PrivateSymbols,
    /// A file loads on only some machines of its architecture. It is needed if an entry point fails without it.
    NeedsMachine {
        feature: MachineFeature,
        is_needed: bool,
        has_tag: bool,
    },

    /// A step loads code that a CPU cannot run. That CPU must work if the user has named it, or if it is a common one.
    CpuLacks {
        context: Context,
        certainty: CpuCertainty,
        must_work: bool,
        /// Its package states a level, and the installer holds the machine to that.
        is_declared: bool,
    },

    /// Two packages that nothing was seen to import together bring runtimes that must be alone.
    RuntimesApart,
    /// An import gets another release of a library after another import.
    ReleaseByOrder,

    /// A file of the target answers in place of the host's GPU driver. If it is renamed, no setting can undo that.
    DriverShadowed { copy: DriverCopy, is_renamed: bool },
    /// The image states conditions on the driver that the user's does not meet.
    DriverRefused,
    /// One platform puts the driver where the image does not look.
    DriverOutOfSight,
    /// Device code does not serve a stated GPU or driver. The library is needed if a process cannot do without it, or
    /// its package has nothing else.
    Kernels {
        shortfall: KernelShortfall,
        is_needed: bool,
    },
    /// A GPU stack lacks a file that is no library. It came along if only a package that seldom calls it requires it.
    RuntimeFile {
        reliance: Reliance,
        aborts: bool,
        came_along: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct StepFacts {
    pub context: Context,
    pub effect: Effect,
    /// Code that could not be followed may have prevented it.
    pub is_in_doubt: bool,
    /// The process meets it only without LD_LIBRARY_PATH, or in another order of imports.
    pub is_avoided: bool,
}

/// The way in which a step goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The file is found and does not load, or the process gets a wrong one.
    Broken,
    /// The file is installed, and the search does not lead to it.
    Unreachable,
    /// The same for a file that nothing ties to the caller.
    Unrelated,
    /// The file is not installed.
    Absent,
    /// The same, where code that was not followed may make or install it.
    AbsentUnlessMade,
    /// Something that is not native is lacking in a package that the user does not answer for.
    AbsentElsewhere,
    /// All the libraries of an extension module are found, and lack what it was built against.
    Unbindable,
    /// The loader complains of a preload, and goes on without it.
    PreloadSkipped,
    /// A library's unversioned function is unbound. It may be for a host that brings it, and never be called here.
    UnboundUntilCalled,
    /// A module is built for several Pythons, and the wheel installs on more.
    OtherPythonsUnserved,
    /// The container runtime brings the library only if it is asked to.
    NotGranted,
    /// The load succeeds, but with a second copy, another package's code, or a package that nobody promised.
    Fragile,
    /// It works here, and would not on a newer system or with another LD_LIBRARY_PATH.
    Latent,
    /// The host's own build of the library takes the place of the image's, and may need a newer C library.
    ReplacedByHost,
    /// A distribution ships the file so: it leaves the dependency to users, or the file's host brings it.
    AsPackaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineFeature {
    /// The N of x86-64-vN.
    CpuLevel(u8),
    /// Pages of less than 64 KiB.
    SmallPages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeLimit {
    /// The user's own.
    Budget,
    /// The same, for an image of which only the uncompressed size is known.
    BudgetIfCompressed,
    PyPi,
}

/// How sure it is that code for a newer CPU runs, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CpuCertainty {
    Runs,
    /// A whole library is built so, and the file that links with it is not.
    CallerMayAsk,
    /// Code that is not known decides whether the file is used, and may have another way.
    MayNotBePicked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverCopy {
    /// It is for linking only.
    Stub,
    /// From a forward-compatibility package.
    Compat,
    BakedIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelShortfall {
    /// They run once the driver has compiled them.
    CompiledLate,
    /// Nothing fits by the documents, but reports differ.
    Disputed,
    /// Some of them do not run.
    Some,
    /// None of them runs.
    All,
}

impl StepFacts {
    pub fn new(context: Context, effect: Effect) -> Self {
        Self {
            context,
            effect,
            is_in_doubt: false,
            is_avoided: false,
        }
    }
}
