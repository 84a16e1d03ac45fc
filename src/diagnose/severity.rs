//! The one place where severities are decided.

use crate::finding::Severity::{self, Error, Note, Warning};
use crate::simulate::{Context, Evidence, Guard, Reliance, Role, Step};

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
    /// The process goes on, but with a risk: the loader skips a preload, a call that may never be made is unbound,
    /// or it works only by a variable, an order of imports or a package that nobody promised.
    Fragile,
    /// It works here, and would not on a newer system or with another LD_LIBRARY_PATH.
    Latent,
    /// A distribution ships its plugin so: it leaves the dependency to users, or the plugin's host brings it.
    AsPackaged,
}

/// `None` is nothing to report. With `in_doubt`, code that could not be followed may have prevented it.
pub fn of_step(context: Context, effect: Effect, in_doubt: bool) -> Option<Severity> {
    let [broken, unreachable, absent] = match (context.role, context.guard) {
        (Role::Setup, _) | (_, Guard::Recovered) => return None,
        (_, Guard::CaughtCall) => [Some(Warning), Some(Note), None],
        (Role::Required, _) => [Some(Error), Some(Error), Some(Error)],
        (Role::IfInstalled, _) => [Some(Error), Some(Error), None],
        (Role::Configured, _) => [Some(Warning), Some(Warning), Some(Warning)],
        (Role::Recommended, _) => [Some(Warning), Some(Warning), Some(Note)],
        (Role::Unstated, _) => [Some(Warning), Some(Warning), None],
        (Role::Optional, _) => [Some(Note), Some(Note), None],
    };
    let severity = match effect {
        Effect::Broken => broken?,
        Effect::Unrelated if context.evidence == Evidence::Strings => Note,
        Effect::Unreachable | Effect::Unrelated => unreachable?,
        Effect::Absent => absent?,
        Effect::Fragile => broken?.min(Warning),
        Effect::Latent => Note,
        Effect::AsPackaged => unreachable?.min(Note),
    };
    let most = match context.reliance() {
        Reliance::Incidental => Note,
        Reliance::Full if context.guard == Guard::None && !in_doubt => Error,
        _ => Warning,
    };
    Some(severity.min(most))
}

/// Whether the entry point fails if the step loads a broken file.
pub fn is_essential(step: &Step) -> bool {
    of_step(step.context, Effect::Broken, false) == Some(Error)
}

/// What is wrong with a file or a setting, whichever process meets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A program that users run cannot start.
    ProgramCannotStart,
    /// A build for another system, beside one that fits; or a file that nothing could run or load.
    Spare,
    /// A program or library that is damaged, and that nothing asks for.
    Damaged,
    /// A wheel's program that is no command lacks its execute bit; the code that runs it may set that first.
    NotExecutable,
    /// Two wheels overwrite each other's file.
    Overwritten,
    /// A file needs more than its wheel's tag promises.
    BeyondTag,
    /// The same, but every maintained system has it.
    BeyondObsoleteTag,
    /// Parts of a family come from two releases, by LD_LIBRARY_PATH.
    SplitFamily,
    /// A link-time stub stands in for the GPU driver.
    DriverStub,
    /// A real driver library that fits only some hosts stands in for theirs.
    DriverCopy,
    /// The same under another name, so that no setting can bring the host's back.
    DriverBundled,
    /// The container runtime would refuse the image for the stated driver.
    DriverRefused,
    /// A library that is needed cannot run on a stated GPU, or with the stated driver.
    KernelsUnusable,
    /// The same for some of its kernels, or for a library that only some uses need.
    SomeKernelsUnusable,
    /// It runs on a stated GPU only once the driver has compiled it.
    KernelsCompiledLate,
    /// A GPU stack aborts for want of a file.
    RuntimeFileAborts,
    /// A GPU stack that is used fails for want of a file, once it compiles or looks up certain kernels.
    RuntimeFileWanted,
    /// The same for a stack that only came along with another package.
    RuntimeFileIdle,
    /// One platform puts the driver where the image does not look.
    DriverOutOfSight,
    /// A file that is needed does not load on some of the machines that its target is for.
    SomeMachines,
    /// Two packages that nothing was seen to import together bring runtimes that must be alone.
    RuntimesApart,
    /// An import gets another release of a library after another import.
    ReleaseByOrder,
    /// A search path entry that depends on the working folder, or on the machine that built the file.
    SearchPath,
}

pub fn of_flaw(flaw: Flaw) -> Severity {
    use Flaw::*;
    match flaw {
        ProgramCannotStart | Overwritten | BeyondTag | SplitFamily | DriverStub => Error,
        DriverBundled | KernelsUnusable | RuntimeFileAborts => Error,
        Damaged | BeyondObsoleteTag | DriverCopy | DriverRefused | ReleaseByOrder | NotExecutable => Warning,
        SomeKernelsUnusable | RuntimeFileWanted | SomeMachines | RuntimesApart => Warning,
        Spare | SearchPath | KernelsCompiledLate | RuntimeFileIdle | DriverOutOfSight => Note,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUIRED: Context = Context::followed(Role::Required, Reliance::Full);

    /// For a file that is broken, one that is out of reach, and one that is absent.
    fn row(context: Context) -> [Option<Severity>; 3] {
        [Effect::Broken, Effect::Unreachable, Effect::Absent].map(|effect| of_step(context, effect, false))
    }

    #[test]
    fn the_role_sets_the_row() {
        let of = |role| row(Context { role, ..REQUIRED });
        assert_eq!(of(Role::Required), [Some(Error); 3]);
        assert_eq!(of(Role::IfInstalled), [Some(Error), Some(Error), None]);
        assert_eq!(of(Role::Configured), [Some(Warning); 3]);
        assert_eq!(of(Role::Recommended), [Some(Warning), Some(Warning), Some(Note)]);
        assert_eq!(of(Role::Unstated), [Some(Warning), Some(Warning), None]);
        assert_eq!(of(Role::Optional), [Some(Note), Some(Note), None]);
        assert_eq!(of(Role::Setup), [None; 3]);
    }

    #[test]
    fn what_is_survived_is_at_most_a_warning_and_what_is_tried_a_note() {
        let of = |guard| row(Context { guard, ..REQUIRED });
        assert_eq!(of(Guard::CaughtImport), [Some(Warning); 3]);
        assert_eq!(of(Guard::Undecided), [Some(Warning); 3]);
        assert_eq!(of(Guard::CaughtCall), [Some(Warning), Some(Note), None]);
        assert_eq!(of(Guard::Recovered), [None; 3]);
    }

    #[test]
    fn a_plugin_matters_no_more_than_its_caller_unless_it_is_for_the_main_work() {
        let of = |role, caller| row(Context::followed(role, caller))[0];
        assert_eq!(of(Role::Required, Reliance::Partial), Some(Warning));
        assert_eq!(of(Role::Required, Reliance::Incidental), Some(Note));
        assert_eq!(of(Role::IfInstalled, Reliance::Partial), Some(Error));
        assert_eq!(of(Role::IfInstalled, Reliance::Incidental), Some(Note));
    }

    #[test]
    fn weak_evidence_and_doubt_lower_a_finding() {
        assert_eq!(row(Context { evidence: Evidence::CatalogGuess, ..REQUIRED }), [Some(Warning); 3]);
        assert_eq!(of_step(REQUIRED, Effect::Unreachable, true), Some(Warning));
        let by = |evidence| of_step(Context { role: Role::Unstated, evidence, ..REQUIRED }, Effect::Unrelated, false);
        assert_eq!([by(Evidence::Strings), by(Evidence::CallSite)], [Some(Note), Some(Warning)]);
    }

    #[test]
    fn what_works_today_is_never_an_error() {
        assert_eq!(of_step(REQUIRED, Effect::Fragile, false), Some(Warning));
        assert_eq!(of_step(REQUIRED, Effect::Latent, false), Some(Note));
    }
}
