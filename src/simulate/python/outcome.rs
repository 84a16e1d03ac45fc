//! Writes into the trace what came of following an import: what guarded each load, what ended it, and what was unclear.

use std::sync::Arc;

use super::host::Running;
use crate::base::{paths, text};
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::interpret::python::{Blame, Crash, Event, Lookup, Session, Unfollowed, UnfollowedKind};
use crate::interpret::{Guard, LoadRequest, Site};
use crate::loader::{Object, ObjectId};
use crate::model::Target;
use crate::simulate::import_failure::ImportFailure;
use crate::simulate::trace::{Action, Aftermath, Context, MetGap, Raised, Risk, Role, StepId};

pub fn record(
    host: &mut Running,
    session: &mut Session,
    follow: impl FnOnce(&mut Running, &mut Session),
) {
    let (known, first_step, first_source) = (
        session.events().len(),
        host.recorder.steps.next_idx(),
        host.recorder.sources.len(),
    );
    follow(host, session);
    let (target, mut next_step) = (host.platform.target, first_step);
    for event in session.events().skip(known) {
        match event {
            Event::Source(file) => host.recorder.sources.push(file.as_str().into()),
            Event::Load { ticket, guard, .. } => {
                host.recorder.steps[StepId::from_raw(ticket.0)]
                    .context
                    .guard = *guard;
                next_step = StepId::from_raw(ticket.0 + 1);
            }
            Event::Gap(gap) => note_gap(host, gap, first_source, next_step),
            _ => {}
        }
    }
    mark_recovered(host, first_step);
    let mut blamed = Vec::new();
    for event in session.events().skip(known) {
        match event {
            Event::Crash(crash) => blame(host, session, crash, &mut blamed),
            Event::Load {
                load,
                ticket,
                result: Err(_),
                ..
            } => {
                let step = &mut host.recorder.steps[StepId::from_raw(ticket.0)];
                if let Some(symptom) =
                    indispensable(target, host.python, load).filter(|_| step.counts())
                {
                    step.context.aftermath = Aftermath::KnownToFail;
                    step.raised = symptom.map(|text| {
                        Arc::new(Raised {
                            text: text.to_owned(),
                            is_choice: false,
                        })
                    });
                }
            }
            _ => {}
        }
    }
}

fn place(target: &Target, site: Site) -> String {
    let file = target.show(&site.file);
    if site.line == 0 {
        file
    } else {
        format!("{file}:{}", site.line)
    }
}

fn note_gap(host: &mut Running, unfollowed: &Unfollowed, first_source: usize, next_step: StepId) {
    let site = unfollowed.site;
    let subject = Subject::at(&site.file, site.line);
    // Code that makes no load itself is taken to preload, if anything, for its own package.
    let folder = host
        .recorder
        .sources
        .get(first_source)
        .map(|first| paths::parent(first));
    let is_in_own_package = folder.is_some_and(|folder| paths::below(&site.file, folder).is_some());
    let any_load = Risk::Load {
        before: next_step,
        library: None,
    };
    let own_load = if is_in_own_package {
        any_load.clone()
    } else {
        Risk::NoLoad
    };
    let (gap, risk) = match &unfollowed.kind {
        UnfollowedKind::AssumedLoad(name) => {
            let subject = subject.with_name(paths::file_name(name));
            host.recorder
                .assumptions
                .push(Assumption::new(AssumptionKind::UndecidedLoad, subject));
            return;
        }
        UnfollowedKind::TooMuchUndecided => return assume_no_load(host, site),
        UnfollowedKind::Unreadable(why) => (
            Gap::new(GapKind::CodeUnreadable { why: why.clone() }, subject),
            any_load,
        ),
        UnfollowedKind::UnknownLibrary(None) => {
            (Gap::new(GapKind::UnknownLibrary, subject), any_load)
        }
        UnfollowedKind::UnknownLibrary(Some(name)) => {
            let risk = Risk::Load {
                before: next_step,
                library: Some(paths::stem(name).to_owned()),
            };
            (
                Gap::new(GapKind::UnknownLibrary, subject.with_name(name)),
                risk,
            )
        }
        UnfollowedKind::UnknownModule => (Gap::new(GapKind::UnknownModule, subject), own_load),
        UnfollowedKind::FilelessModule(name) => (
            Gap::new(GapKind::FilelessModule, subject.with_name(name)),
            Risk::NoLoad,
        ),
        UnfollowedKind::TooMuchCode => (Gap::new(GapKind::TooMuchCode, subject), own_load),
    };
    host.recorder.gaps.push(MetGap { gap, risk });
}

/// For a statement that makes no load as far as it was followed.
fn assume_no_load(host: &mut Running, site: Site) {
    let target = host.platform.target;
    let folder = target.pythons[host.python].site_of(&site.file);
    let package = folder
        .and_then(|folder| paths::below(&site.file, folder)?.split('/').next())
        .unwrap_or(&site.file);
    host.recorder.assumptions.push(Assumption::new(
        AssumptionKind::NoHiddenLoad,
        Subject::named(package),
    ));
}

/// A failure that the code went on to mend, by another path or after a preload, is none.
fn mark_recovered(host: &mut Running, first: StepId) {
    let (steps, process) = (&mut host.recorder.steps, &host.recorder.process);
    for step in steps[first..]
        .iter_mut()
        .filter(|step| step.load_failed() && step.context.guard != Guard::None)
    {
        let own: Option<ObjectId> = step.outcomes.iter().find_map(|outcome| outcome.object);
        let is_the_same = |object: &Object| match own {
            Some(own) => object.path == process.objects[own].path,
            None => step
                .names
                .iter()
                .any(|name| paths::stem(&paths::without_hash(object.name())) == paths::stem(name)),
        };
        let mut sound = process
            .objects
            .iter_enumerated()
            .filter(|(id, object)| object.is_live() && !object.incomplete && Some(*id) != own);
        if sound.any(|(_, object)| is_the_same(object)) {
            step.context.aftermath = Aftermath::Recovered;
        }
    }
}

/// Where the catalog says that the code cannot do without this load: what users then see.
fn indispensable<'t>(
    target: &'t Target,
    python: crate::model::PythonId,
    load: &LoadRequest,
) -> Option<Option<&'t str>> {
    let site = target.pythons[python].site_of(&load.site.file)?;
    let module = paths::below(&load.site.file, site)?
        .trim_end_matches(".py")
        .replace('/', ".");
    let packages = module
        .match_indices('.')
        .map(|(at, _)| &module[..at])
        .chain([&*module]);
    let known = packages.flat_map(|name| {
        target
            .catalog
            .packages
            .iter()
            .filter(move |package| package.module.matches(name))
    });
    known
        .filter(|package| package.needs.matches(paths::file_name(&load.name)))
        .map(|package| package.symptom.as_deref())
        .next()
}

/// Nothing handles the exception, so what it is due to was required after all.
fn blame(host: &mut Running, session: &Session, crash: &Crash, blamed: &mut Vec<Lookup>) {
    /// Some packages explain at length how to install them; the start says what failed.
    const LONGEST_QUOTE: usize = 240;
    let words = crash
        .exception
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let quote = text::shortened(&words, LONGEST_QUOTE);
    let text = format!("{quote} ({})", place(host.platform.target, crash.site));
    let (Blame::AnyOf(causes) | Blame::AllOf(causes)) = &crash.blame else {
        // After a failure, others follow from it. And what is not a refusal is most often a value that was not known.
        let is_first = !session
            .events()
            .take_while(|own| !matches!(own, Event::Crash(own) if std::ptr::eq(own, crash)))
            .any(Event::is_fatal);
        let gap = Gap::new(
            GapKind::ImportRefused {
                exception: quote.to_string(),
            },
            Subject::at(&crash.site.file, crash.site.line),
        );
        return match (is_first, crash.is_refusal) {
            (true, true) => host.recorder.gaps.push(MetGap {
                gap,
                risk: Risk::Refusal,
            }),
            (true, false) => assume_no_load(host, crash.statement),
            (false, _) => {}
        };
    };
    if causes.iter().any(|cause| blamed.contains(cause)) {
        return;
    }
    blamed.extend(causes);
    let raised = Arc::new(Raised {
        text,
        is_choice: matches!(crash.blame, Blame::AnyOf(_)),
    });
    for cause in causes {
        let last = session
            .events()
            .filter(|event| event.miss() == Some(*cause))
            .last();
        let step = match last {
            Some(Event::Load { ticket, .. }) => Some(StepId::from_raw(ticket.0)),
            Some(Event::NotFound(sought, site)) => record_miss(host, *sought, *site),
            _ => None,
        };
        if let Some(step) = step.map(|id| &mut host.recorder.steps[id]) {
            step.context.aftermath = Aftermath::Raises;
            step.raised = Some(raised.clone());
        }
    }
}

/// Gives a search that was no load a step of its own.
fn record_miss(host: &mut Running, sought: Lookup, site: Site) -> Option<StepId> {
    let (target, caller) = (host.platform.target, host.ctypes());
    let (context, file) = (
        Context::followed(Role::Required, host.purpose),
        site.file.as_str(),
    );
    let action = Action::Preload(file.into(), site.line);
    Some(match sought {
        Lookup::Library(name) => host.recorder.missed_search(
            action,
            context,
            caller,
            &target.loaders().likeliest_soname(&name),
        ),
        Lookup::Load(path) | Lookup::File(path) => {
            host.recorder.missed_search(action, context, caller, &path)
        }
        Lookup::Function(library, name) => {
            let failure = ImportFailure::NoFunction {
                importer: file.into(),
                library: library?.as_str().into(),
            };
            host.recorder
                .without_load(Action::Import(name.to_string()), context, failure)
        }
        Lookup::Module(name) => match target.requirements().awaited_with(file, &name) {
            Some(requirement) => {
                let gap = Gap::new(
                    GapKind::Awaited {
                        requirement,
                        extra: None,
                    },
                    Subject::named(&name),
                );
                host.recorder.gaps.push(MetGap {
                    gap,
                    risk: Risk::NoLoad,
                });
                return None;
            }
            None => host.recorder.without_load(
                Action::Import(name.to_string()),
                context,
                ImportFailure::NoFile {
                    importer: file.into(),
                },
            ),
        },
    })
}
