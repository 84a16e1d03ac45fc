//! The one place where facts become a severity.
//!
//! Every fault is an error unless there is a [`Reason`] for it to be less. [`judge`] collects the reasons that hold,
//! and the mildest severity that any of them allows is the verdict. So "why is this only a warning?" is answered by
//! the verdict itself, and `reason.rs` lists every possible answer.

mod facts;
mod reason;
mod severity;
#[cfg(test)]
mod tests;
mod verdict;

pub use facts::{
    CpuCertainty, DriverCopy, Effect, Facts, KernelShortfall, MachineFeature, SizeLimit, StepFacts,
};
pub use reason::Reason;
pub use severity::Severity;
pub use verdict::Verdict;

use crate::simulate::{Context, Evidence, Guard, Purpose, Reliance, Role, Step};

/// Every maintained system has this glibc, so a tag that understates up to here harms nobody.
const UNIVERSAL_GLIBC: u64 = 17;
/// Every x86-64 CPU that is still sold has this level.
const UNIVERSAL_CPU_LEVEL: u8 = 2;

/// `None` where there is nothing to report.
pub fn judge(facts: &Facts) -> Option<Verdict> {
    let reasons = match facts {
        Facts::Step(step) => step_reasons(step)?,
        Facts::Displaced {
            splits_family: true,
            ..
        } => Vec::new(),
        Facts::Displaced { step, .. } => step_reasons(step)?,
        Facts::DriverNotGranted { context, is_linked } => {
            // A program's own `dlopen` of the driver is meant, whatever the catalog says of that library in general.
            let role = if *is_linked {
                context.role
            } else {
                Role::Unstated
            };
            step_reasons(&StepFacts::new(
                Context { role, ..*context },
                Effect::NotGranted,
            ))?
        }
        Facts::CpuLacks {
            certainty: CpuCertainty::Runs | CpuCertainty::CallerMayAsk,
            must_work: false,
            is_declared: true,
            ..
        } => vec![Reason::InstallerChecksCpu],
        Facts::CpuLacks {
            context,
            certainty,
            must_work,
            ..
        } => cpu_reasons(*context, *certainty, *must_work)?,
        Facts::Reproduced(verdict) => return Some(verdict.clone()),
        _ => Vec::from_iter(file_reason(facts)),
    };
    let mut verdict = Verdict::from_reasons(reasons);
    verdict.was_warning = verdict.severity.is_error() && was_released_as_warning(facts);
    Some(verdict)
}

/// List here what is raised from a warning to an error, or every baseline that holds it stops accepting it.
fn was_released_as_warning(facts: &Facts) -> bool {
    let Facts::Step(step) = facts else {
        return false;
    };
    step.context.role == Role::ForGpu || is_unbindable_module(step)
}

/// Such a module fails for whoever imports it, and is there to be imported.
fn is_unbindable_module(step: &StepFacts) -> bool {
    step.effect == Effect::Unbindable && step.context.caller == Purpose::OtherModule
}

/// Whether the entry point fails if the step loads a broken file.
pub fn is_essential(step: &Step) -> bool {
    fails_with(step, Effect::Broken)
}

/// Whether the entry point fails if the step goes wrong in this way.
pub fn fails_with(step: &Step, effect: Effect) -> bool {
    severity_with(step, effect).is_some_and(Severity::is_error)
}

/// What it would weigh if the step went wrong in this way.
pub fn severity_with(step: &Step, effect: Effect) -> Option<Severity> {
    Some(judge(&Facts::Step(StepFacts::new(step.context, effect)))?.severity)
}

/// `None` where the entry point does not answer for the step, or the code only tries a library that is not there.
fn step_reasons(step: &StepFacts) -> Option<Vec<Reason>> {
    let context = step.context;
    if !context.counts() || (step.effect == Effect::Absent && may_be_absent(context)) {
        return None;
    }
    let mut reasons = Vec::new();
    reasons.extend(effect_reason(step.effect, context.evidence));
    reasons.extend(guard_reason(context.protection(), step.effect));
    reasons.extend(role_reason(context.role, step.effect));
    if !is_unbindable_module(step) {
        reasons.extend(reliance_reason(context));
    }
    if step.is_in_doubt {
        reasons.push(Reason::GapMayPrevent);
    }
    if step.is_avoided {
        reasons.push(Reason::WorksAsConfigured);
    }
    Some(reasons)
}

/// No handler survives an illegal instruction, so the step's guard does not count. A choice at run time is no fault.
fn cpu_reasons(context: Context, certainty: CpuCertainty, must_work: bool) -> Option<Vec<Reason>> {
    let mut reasons = Vec::from_iter(reliance_reason(context));
    match certainty {
        CpuCertainty::Runs => {}
        CpuCertainty::CallerMayAsk => reasons.push(Reason::CallerMayAskCpu),
        CpuCertainty::MayNotBePicked => return None,
    }
    if !must_work {
        reasons.push(Reason::MostCpusHaveIt);
    }
    Some(reasons)
}

fn may_be_absent(context: Context) -> bool {
    context.protection() == Guard::CaughtCall
        || matches!(
            context.role,
            Role::IfInstalled | Role::Unstated | Role::Optional
        )
}

fn effect_reason(effect: Effect, evidence: Evidence) -> Option<Reason> {
    match effect {
        Effect::Unrelated if evidence == Evidence::Strings => Some(Reason::OnlyMentioned),
        Effect::Broken
        | Effect::Unreachable
        | Effect::Unrelated
        | Effect::Absent
        | Effect::Unbindable => None,
        Effect::AbsentUnlessMade => Some(Reason::MayBeMade),
        Effect::AbsentElsewhere => Some(Reason::NotOwn),
        Effect::PreloadSkipped => Some(Reason::PreloadIsSkipped),
        Effect::UnboundUntilCalled => Some(Reason::CallMayNotHappen),
        Effect::OtherPythonsUnserved => Some(Reason::SeveralPythonsServed),
        Effect::NotGranted => Some(Reason::CanBeGrantedAtStart),
        Effect::Fragile => Some(Reason::LoadsToday),
        Effect::Latent => Some(Reason::OnlyElsewhere),
        Effect::ReplacedByHost => Some(Reason::SomeMachinesOnly),
        Effect::AsPackaged => Some(Reason::AsPackaged),
    }
}

fn guard_reason(guard: Guard, effect: Effect) -> Option<Reason> {
    match guard {
        Guard::None => None,
        Guard::Undecided => Some(Reason::ConditionUndecided),
        Guard::CaughtCall if matches!(effect, Effect::Unreachable | Effect::Unrelated) => {
            Some(Reason::OnlyTried)
        }
        Guard::CaughtCall | Guard::CaughtImport => Some(Reason::FailureIsHandled),
    }
}

fn role_reason(role: Role, effect: Effect) -> Option<Reason> {
    match role {
        Role::Setup | Role::Required | Role::IfInstalled => None,
        Role::ForGpu if effect == Effect::Absent => Some(Reason::OnlyOnGpu),
        Role::ForGpu if effect == Effect::Unrelated => Some(Reason::NeedUnknown),
        Role::ForGpu => None,
        Role::Configured => Some(Reason::SomeUsesOnly),
        Role::Recommended if effect == Effect::Absent => Some(Reason::OptionalPlugin),
        Role::Recommended => Some(Reason::CallerDoesWithout),
        Role::Unstated => Some(Reason::NeedUnknown),
        Role::Optional => Some(Reason::OptionalPlugin),
    }
}

/// Why the entry point does not fully rely on the code that makes the step, beyond what its role says.
fn reliance_reason(context: Context) -> Option<Reason> {
    if context.reliance() == Reliance::Full {
        return None;
    }
    match context.caller {
        Purpose::OtherModule | Purpose::LeadsToModule => Some(Reason::ModuleNotImported),
        Purpose::UnusedLibrary => Some(Reason::NothingLoadsIt),
        Purpose::NotPicked => Some(Reason::PackagePicksOthers),
        Purpose::Plugin(Reliance::Partial) => Some(Reason::CallerNotAlwaysUsed),
        Purpose::OtherBuild => Some(Reason::OtherBuildIsPicked),
        Purpose::WithoutHost | Purpose::Plugin(Reliance::Incidental) => {
            Some(Reason::FeatureMayBeUnused)
        }
        _ if context.evidence == Evidence::CatalogGuess => Some(Reason::NameIsInferred),
        _ => None,
    }
}

/// For what is wrong with a file or a setting, whichever process meets it.
fn file_reason(facts: &Facts) -> Option<Reason> {
    match *facts {
        Facts::NoLoader { is_spare: true } | Facts::ContradictsTag { is_spare: true } => {
            Some(Reason::Spare)
        }
        Facts::ForeignBuild { is_command: false } => Some(Reason::NothingRunsIt),
        Facts::BinaryForAnyPlatform {
            import_fails_elsewhere: false,
        } => Some(Reason::NothingRunsIt),
        Facts::Damaged {
            is_started: false,
            could_be_used: true,
        } => Some(Reason::NothingLoadsIt),
        Facts::Damaged {
            is_started: false,
            could_be_used: false,
        } => Some(Reason::NothingRunsIt),
        Facts::NoExecuteBit { is_command: false } => Some(Reason::ModeMayBeSet),
        Facts::NewerThanTag { first_glibc } if first_glibc <= UNIVERSAL_GLIBC => {
            Some(Reason::EverySystemHasIt)
        }
        Facts::ClassVersion { is_inferred: true } => Some(Reason::VersionIsInferred),
        Facts::PrivateSymbols => Some(Reason::SomeMachinesOnly),
        Facts::NeedsMachine {
            feature,
            is_needed,
            has_tag,
        } => machine_reason(feature, is_needed, has_tag),
        Facts::DriverShadowed {
            copy: DriverCopy::Compat | DriverCopy::BakedIn,
            is_renamed: false,
        } => Some(Reason::FitsSomeHosts),
        Facts::DriverRefused => Some(Reason::RuntimeMayAccept),
        Facts::DriverOutOfSight => Some(Reason::OnlyElsewhere),
        Facts::Kernels {
            shortfall,
            is_needed,
        } => kernel_reason(shortfall, is_needed),
        Facts::RuntimeFile {
            reliance: Reliance::Incidental,
            ..
        } => Some(Reason::FeatureMayBeUnused),
        Facts::RuntimeFile {
            came_along: true, ..
        } => Some(Reason::CameAlong),
        Facts::RuntimeFile {
            reliance: Reliance::Partial,
            ..
        } => Some(Reason::CallerNotAlwaysUsed),
        Facts::RuntimeFile { aborts: false, .. } => Some(Reason::SomeUsesOnly),
        Facts::LaterImport | Facts::LaterSyntax => Some(Reason::ImportedLater),
        Facts::NoRelease {
            may_have_source: true,
        } => Some(Reason::MayBeBuilt),
        Facts::TooLarge(SizeLimit::BudgetIfCompressed) => Some(Reason::MayFitCompressed),
        Facts::TooLarge(SizeLimit::PyPi) => Some(Reason::LimitCanBeRaised),
        Facts::UnportableTag => Some(Reason::OtherIndexesTakeIt),
        Facts::VariableNamesNothing => Some(Reason::SomeUsesOnly),
        Facts::RuntimesApart => Some(Reason::NotSeenTogether),
        Facts::ReleaseByOrder => Some(Reason::LoadsToday),
        Facts::UnsafeSearchPath => Some(Reason::NoLoadGoesWrong),
        // The errors. They are listed, so that a new kind of fact cannot become one unseen.
        Facts::CannotStart
        | Facts::ClassVersion { .. }
        | Facts::Overwritten
        | Facts::NoCode
        | Facts::TooLarge(SizeLimit::Budget)
        | Facts::NoRelease { .. }
        | Facts::NoLoader { .. }
        | Facts::Damaged { .. }
        | Facts::NoExecuteBit { .. }
        | Facts::ForeignBuild { .. }
        | Facts::ContradictsTag { .. }
        | Facts::BinaryForAnyPlatform { .. }
        | Facts::NewerThanTag { .. }
        | Facts::DriverShadowed { .. }
        | Facts::RuntimeFile { .. } => None,
        // `judge` has dealt with these.
        Facts::Step(_)
        | Facts::Displaced { .. }
        | Facts::DriverNotGranted { .. }
        | Facts::CpuLacks { .. }
        | Facts::Reproduced(_) => None,
    }
}

fn machine_reason(feature: MachineFeature, is_needed: bool, has_tag: bool) -> Option<Reason> {
    if !is_needed {
        let breaks_promise = has_tag && feature == MachineFeature::SmallPages;
        return Some(if breaks_promise {
            Reason::NotNeededAtStart
        } else {
            Reason::NothingRunsIt
        });
    }
    if !has_tag {
        return Some(Reason::SomeMachinesOnly);
    }
    if feature == MachineFeature::CpuLevel(UNIVERSAL_CPU_LEVEL) {
        return Some(Reason::EverySystemHasIt);
    }
    None
}

fn kernel_reason(shortfall: KernelShortfall, is_needed: bool) -> Option<Reason> {
    match shortfall {
        KernelShortfall::CompiledLate => Some(Reason::DriverCompilesIt),
        KernelShortfall::Disputed => Some(Reason::ReportsDiffer),
        KernelShortfall::Some => Some(Reason::OtherKernelsRun),
        KernelShortfall::All if is_needed => None,
        KernelShortfall::All => Some(Reason::SomeUsesOnly),
    }
}
