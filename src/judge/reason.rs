//! Every reason for which a fault is less than an error, with the most that it then is.

use serde::{Deserialize, Serialize};

use super::severity::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    FailureIsHandled,
    ConditionUndecided,
    GapMayPrevent,
    WorksAsConfigured,
    LoadsToday,
    PreloadIsSkipped,
    CallMayNotHappen,
    SeveralPythonsServed,
    CanBeGrantedAtStart,
    SomeUsesOnly,
    OnlyOnGpu,
    CallerDoesWithout,
    NeedUnknown,
    NameIsInferred,
    VersionIsInferred,
    ModuleNotImported,
    NothingLoadsIt,
    PackagePicksOthers,
    CallerNotAlwaysUsed,
    NotNeededAtStart,
    ModeMayBeSet,
    EverySystemHasIt,
    SomeMachinesOnly,
    MostCpusHaveIt,
    CallerMayAskCpu,
    FitsSomeHosts,
    RuntimeMayAccept,
    OtherKernelsRun,
    ReportsDiffer,
    NotSeenTogether,
    MayBeMade,
    ImportedLater,
    MayBeBuilt,
    OtherIndexesTakeIt,
    InstallerChecksCpu,
    MayFitCompressed,
    LimitCanBeRaised,
    NotOwn,
    OnlyTried,
    OnlyMentioned,
    OptionalPlugin,
    FeatureMayBeUnused,
    OtherBuildIsPicked,
    AsPackaged,
    CameAlong,
    Spare,
    NothingRunsIt,
    OnlyElsewhere,
    DriverCompilesIt,
    NoLoadGoesWrong,
}

impl Reason {
    /// The highest severity that a fault can have where this reason holds.
    pub(super) fn ceiling(self) -> Severity {
        let (ceiling, _) = self.meaning();
        ceiling
    }

    /// What completes "only a warning, as ...".
    pub fn words(self) -> &'static str {
        let (_, words) = self.meaning();
        words
    }

    fn meaning(self) -> (Severity, &'static str) {
        use Severity::{Note, Warning};
        match self {
            Self::FailureIsHandled => (Warning, "the code handles the failure, and goes on"),
            Self::ConditionUndecided => (
                Warning,
                "it happens only under a condition that could not be decided",
            ),
            Self::GapMayPrevent => (
                Warning,
                "code that could not be followed may have loaded what is lacking",
            ),
            Self::WorksAsConfigured => (
                Warning,
                "it works with the present LD_LIBRARY_PATH and order of imports",
            ),
            Self::LoadsToday => (Warning, "everything loads, so it may work by luck"),
            Self::PreloadIsSkipped => (
                Warning,
                "the loader complains, and goes on without the preload",
            ),
            Self::CallMayNotHappen => (Warning, "the file loads, and the call may never be made"),
            Self::SeveralPythonsServed => (
                Warning,
                "a wheel with builds for several Pythons is most often just older than the rest",
            ),
            Self::CanBeGrantedAtStart => {
                (Warning, "whoever starts the container can still ask for it")
            }
            Self::SomeUsesOnly => (Warning, "only some uses need it"),
            Self::OnlyOnGpu => (
                Warning,
                "only work on a GPU needs it, and users may install it themselves",
            ),
            Self::CallerDoesWithout => {
                (Warning, "its caller is meant to have it, but does without")
            }
            Self::NeedUnknown => (Warning, "nothing tells how much its caller needs it"),
            Self::NameIsInferred => (
                Warning,
                "the name that is opened is inferred from the caller's CUDA release",
            ),
            Self::VersionIsInferred => (
                Warning,
                "the class that is run may have another version than the one that was read",
            ),
            Self::ModuleNotImported => (Warning, "importing the package does not load this module"),
            Self::NothingLoadsIt => (Warning, "no program or import was seen to load this file"),
            Self::PackagePicksOthers => (
                Warning,
                "its package opens other libraries, and was not seen to open this one",
            ),
            Self::CallerNotAlwaysUsed => (
                Warning,
                "the library that asks for it is not needed for every use",
            ),
            Self::NotNeededAtStart => (Warning, "no program or import fails without this file"),
            Self::ModeMayBeSet => (
                Warning,
                "it is no command, and the code that runs it may set the mode first",
            ),
            Self::EverySystemHasIt => (Warning, "every system that is still maintained has it"),
            Self::SomeMachinesOnly => (Warning, "it loads on many machines"),
            Self::MostCpusHaveIt => (
                Warning,
                "most CPUs in use have it; --cpu names the oldest that must work",
            ),
            Self::CallerMayAskCpu => (
                Warning,
                "the file that links with it may ask the CPU before it calls it",
            ),
            Self::FitsSomeHosts => (Warning, "it works on the hosts whose driver it fits"),
            Self::RuntimeMayAccept => (
                Warning,
                "not every container runtime enforces the condition",
            ),
            Self::OtherKernelsRun => (Warning, "its other kernels run"),
            Self::ReportsDiffer => (Warning, "it is not certain that the code does not load"),
            Self::NotSeenTogether => (Warning, "nothing was seen to import both packages"),
            Self::MayBeMade => (
                Warning,
                "code that was not followed may make or install it first",
            ),
            Self::ImportedLater => (Warning, "importing the package does not come to this code"),
            Self::MayBeBuilt => (Warning, "an installer may build it from source"),
            Self::OtherIndexesTakeIt => (
                Warning,
                "the file installs, and a private index may take it",
            ),

            Self::InstallerChecksCpu => (
                Note,
                "its conda package says so, and is installed only on such a CPU",
            ),
            Self::MayFitCompressed => (
                Warning,
                "it may fit once it is compressed; lint it in a registry or an OCI layout",
            ),
            Self::LimitCanBeRaised => (
                Note,
                "PyPI raises the limit on request, and other indexes have their own",
            ),
            Self::NotOwn => (
                Note,
                "nothing that the target is started for imports this package",
            ),
            Self::OnlyTried => (
                Note,
                "the code only tries this place, and handles the failure",
            ),
            Self::OnlyMentioned => (
                Note,
                "the file only mentions the name, and nothing ties the two together",
            ),
            Self::OptionalPlugin => (Note, "its caller does without it"),
            Self::FeatureMayBeUnused => (Note, "it serves a feature that may never be used"),
            Self::OtherBuildIsPicked => (Note, "its package opens another build of it"),
            Self::AsPackaged => (Note, "its distribution ships it so"),
            Self::CameAlong => (
                Note,
                "it is installed only for a package that seldom calls it",
            ),
            Self::Spare => (Note, "it is a spare for another system"),
            Self::NothingRunsIt => (Note, "nothing needs this file here"),
            Self::OnlyElsewhere => (
                Note,
                "it works here, and fails only on another system or with other settings",
            ),
            Self::DriverCompilesIt => (Note, "the driver compiles the code, so it runs"),
            Self::NoLoadGoesWrong => (Note, "no load goes wrong by it here"),
        }
    }
}
