use super::Severity::{Error, Note, Warning};
use super::*;
use crate::simulate::Aftermath;

const REQUIRED: Context = Context::followed(Role::Required, Purpose::EntryPoint);

fn severity(context: Context, effect: Effect) -> Option<Severity> {
    Some(judge(&Facts::Step(StepFacts::new(context, effect)))?.severity)
}

/// For a file that is broken, one that is out of reach, and one that is absent.
fn row(context: Context) -> [Option<Severity>; 3] {
    [Effect::Broken, Effect::Unreachable, Effect::Absent].map(|effect| severity(context, effect))
}

#[test]
fn the_role_sets_the_row() {
    let of = |role| row(Context { role, ..REQUIRED });
    assert_eq!(of(Role::Required), [Some(Error); 3]);
    assert_eq!(of(Role::IfInstalled), [Some(Error), Some(Error), None]);
    assert_eq!(of(Role::Configured), [Some(Warning); 3]);
    assert_eq!(
        of(Role::Recommended),
        [Some(Warning), Some(Warning), Some(Note)]
    );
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
}

#[test]
fn what_follows_a_handled_failure_outranks_its_guard() {
    let of = |aftermath| {
        row(Context {
            guard: Guard::CaughtCall,
            aftermath,
            ..REQUIRED
        })
    };
    assert_eq!(of(Aftermath::Recovered), [None; 3]);
    assert_eq!(of(Aftermath::Raises), [Some(Error); 3]);
    assert_eq!(of(Aftermath::KnownToFail), [Some(Error); 3]);
}

#[test]
fn a_plugin_matters_no_more_than_its_caller_unless_it_is_for_the_main_work() {
    let of = |role, caller| {
        severity(
            Context::followed(role, Purpose::Plugin(caller)),
            Effect::Broken,
        )
    };
    assert_eq!(of(Role::Required, Reliance::Partial), Some(Warning));
    assert_eq!(of(Role::Required, Reliance::Incidental), Some(Note));
    assert_eq!(of(Role::IfInstalled, Reliance::Partial), Some(Error));
    assert_eq!(of(Role::IfInstalled, Reliance::Incidental), Some(Note));
}

#[test]
fn weak_evidence_and_doubt_lower_a_finding() {
    assert_eq!(
        row(Context {
            evidence: Evidence::CatalogGuess,
            ..REQUIRED
        }),
        [Some(Warning); 3]
    );
    let in_doubt = StepFacts {
        is_in_doubt: true,
        ..StepFacts::new(REQUIRED, Effect::Unreachable)
    };
    assert_eq!(judge(&Facts::Step(in_doubt)).unwrap().severity, Warning);
    let by = |evidence| {
        severity(
            Context {
                role: Role::Unstated,
                evidence,
                ..REQUIRED
            },
            Effect::Unrelated,
        )
    };
    assert_eq!(
        [by(Evidence::Strings), by(Evidence::CallSite)],
        [Some(Note), Some(Warning)]
    );
}

#[test]
fn what_works_today_is_never_an_error() {
    assert_eq!(severity(REQUIRED, Effect::Fragile), Some(Warning));
    assert_eq!(severity(REQUIRED, Effect::Latent), Some(Note));
}

#[test]
fn a_verdict_keeps_just_the_reasons_that_set_its_severity() {
    let context = Context {
        guard: Guard::CaughtImport,
        caller: Purpose::OtherModule,
        ..REQUIRED
    };
    let reasons = |effect| {
        judge(&Facts::Step(StepFacts::new(context, effect)))
            .unwrap()
            .reasons
    };
    assert_eq!(
        reasons(Effect::Broken),
        [Reason::FailureIsHandled, Reason::ModuleNotImported]
    );
    assert_eq!(reasons(Effect::Latent), [Reason::OnlyElsewhere]);
}
