//! Writes into the trace what came of following an import: what guarded each load, what ended it, and what was unclear.

use std::sync::Arc;

use super::faults::{self, quote};
use super::host::PythonHost;
use crate::base::paths;
use crate::catalog::PythonPackage;
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};
use crate::interpret::python::{
    Blame, Crash, CrashKind, Event, Lookup, Session, Unfollowed, UnfollowedKind,
};
use crate::interpret::{Guard, LoadRequest, Site, Ticket};
use crate::loader::Process;
use crate::simulate::entry::Purpose;
use crate::simulate::import_failure::{CodeFault, ImportFailure, Lack};
use crate::simulate::trace::{
    Action, Aftermath, Context, MetGap, Raised, Risk, Role, Step, StepId,
};

/// Lets `follow` run some Python code, and records the events that it adds to the session.
pub fn record(
    host: &mut PythonHost,
    session: &mut Session,
    follow: impl FnOnce(&mut PythonHost, &mut Session),
) {
    let earlier_events = session.events().len();
    let first_step = host.recorder.steps.next_idx();
    let first_source = host.recorder.sources.len();
    follow(host, session);

    let mut next_step = first_step;
    for event in session.events().skip(earlier_events) {
        match event {
            Event::Source(file) => host.recorder.sources.push(file.as_str().into()),
            Event::Load {
                load,
                ticket,
                guard,
                ..
            } => {
                let context = &mut host.recorder.steps[step_of(ticket)].context;
                context.guard = *guard;
                context.is_undecided = load.is_undecided || *guard == Guard::Undecided;
                next_step = step_of(ticket) + 1;
            }
            Event::Gap(gap) if !host.is_in_script => record_gap(host, gap, first_source, next_step),
            _ => {}
        }
    }

    // The aftermath of a failure depends on the guards, and on all that was loaded after it.
    mark_recovered(host, first_step);
    let mut blamed = Vec::new();
    for event in session.events().skip(earlier_events) {
        match event {
            // A script's function is followed only as far as it is certain.
            Event::MayExit if host.is_in_script => break,
            Event::Gap(gap)
                if host.is_in_script && matches!(gap.kind, UnfollowedKind::TooMuchCode) =>
            {
                break;
            }
            Event::Crash(crash) => record_crash(host, session, crash, &mut blamed),
            Event::Load {
                load,
                ticket,
                result,
                ..
            } if result.is_err() => mark_known_to_fail(host, load, step_of(ticket)),
            _ => {}
        }
    }
}

fn step_of(ticket: &Ticket) -> StepId {
    StepId::from_raw(ticket.0)
}

/// `first_source` is the file that the import began with, and `next_step` the first step after the gap.
fn record_gap(
    host: &mut PythonHost,
    unfollowed: &Unfollowed,
    first_source: usize,
    next_step: StepId,
) {
    let site = unfollowed.site;
    let subject = Subject::at(faults::file_of(host, site), site.line);
    let gap = match &unfollowed.kind {
        UnfollowedKind::AssumedLoad(name) => {
            let subject = subject.with_name(paths::file_name(name));
            let assumption = Assumption::new(AssumptionKind::UndecidedLoad, subject);
            host.recorder.assumptions.push(assumption);
            return;
        }
        UnfollowedKind::TooMuchUndecided => {
            assume_no_load(host, site);
            return;
        }
        UnfollowedKind::Unreadable(why) => {
            Gap::new(GapKind::CodeUnreadable { why: why.clone() }, subject)
        }
        UnfollowedKind::UnknownLibrary(None) => Gap::new(GapKind::UnknownLibrary, subject),
        UnfollowedKind::UnknownLibrary(Some(name)) => {
            Gap::new(GapKind::UnknownLibrary, subject.with_name(name))
        }
        UnfollowedKind::UnknownModule => Gap::new(GapKind::UnknownModule, subject),
        UnfollowedKind::FilelessModule(name) => {
            Gap::new(GapKind::FilelessModule, subject.with_name(name))
        }
        UnfollowedKind::UnfoundModule(name) => {
            Gap::new(GapKind::UnfoundModule, subject.with_name(name))
        }
        UnfollowedKind::Callback { .. } => Gap::new(GapKind::UnfollowedCallback, subject),
        UnfollowedKind::TooMuchCode => Gap::new(GapKind::TooMuchCode, subject),
    };
    let first_file = host.recorder.sources.get(first_source);
    let risk = risk_of(
        unfollowed,
        first_file.map(|file| paths::parent(file)),
        next_step,
    );
    host.recorder.gaps.push(MetGap { gap, risk });
}

/// What the code that was not followed may load for the package that is being imported.
fn risk_of(unfollowed: &Unfollowed, package_folder: Option<&str>, next_step: StepId) -> Risk {
    let file = &unfollowed.site.file;
    let is_in_package = package_folder.is_some_and(|folder| paths::below(file, folder).is_some());
    let library = match &unfollowed.kind {
        UnfollowedKind::UnknownLibrary(Some(name)) => Some(paths::stem(name).to_owned()),
        UnfollowedKind::UnknownLibrary(None) | UnfollowedKind::Unreadable(_) => None,
        // Code that makes no load itself is taken to preload, if anything, for its own package.
        UnfollowedKind::UnknownModule
        | UnfollowedKind::Callback {
            opens_library: true,
        }
        | UnfollowedKind::TooMuchCode
            if is_in_package =>
        {
            None
        }
        _ => return Risk::NoLoad,
    };
    Risk::Load {
        before: next_step,
        library,
    }
}

/// For a statement that makes no load as far as it was followed.
fn assume_no_load(host: &mut PythonHost, site: Site) {
    let relative = below_site(host, &site.file);
    let package = relative
        .and_then(|path| path.split('/').next())
        .unwrap_or(&site.file);
    let assumption = Assumption::new(AssumptionKind::NoHiddenLoad, Subject::named(package));
    host.recorder.assumptions.push(assumption);
}

/// The file's path from the folder of `sys.path` that holds it.
fn below_site<'f>(host: &PythonHost, file: &'f str) -> Option<&'f str> {
    let site = host.platform.target.pythons[host.python].site_of(file)?;
    paths::below(file, site)
}

/// Marks the handled failures after which the code got the same library, by another path or after a preload.
fn mark_recovered(host: &mut PythonHost, first: StepId) {
    let recorder = &mut *host.recorder;
    for step in recorder.steps[first..].iter_mut() {
        if step.load_failed()
            && step.context.guard != Guard::None
            && is_loaded_anyway(&recorder.process, step)
        {
            step.context.aftermath = Aftermath::Recovered;
        }
    }
}

/// Whether the process holds a complete copy of the file that the step found, or of any library that it names.
fn is_loaded_anyway(process: &Process, step: &Step) -> bool {
    let failed = step.outcomes.iter().find_map(|outcome| outcome.object);
    let objects = process.objects.iter_enumerated();
    let mut complete = objects
        .filter(|(id, object)| object.is_live() && !object.incomplete && Some(*id) != failed)
        .map(|(_, object)| object);
    if let Some(failed) = failed {
        return complete.any(|object| object.path == process.objects[failed].path);
    }
    complete.any(|object| {
        let loaded = paths::without_hash(object.name());
        step.names
            .iter()
            .any(|name| paths::stem(name) == paths::stem(&loaded))
    })
}

/// Marks a failed load that the catalog says its package cannot do without, with what users then see.
fn mark_known_to_fail(host: &mut PythonHost, load: &LoadRequest, step: StepId) {
    let Some(package) = package_needing(host, load) else {
        return;
    };
    let step = &mut host.recorder.steps[step];
    if !step.counts() {
        return;
    }
    step.context.aftermath = Aftermath::KnownToFail;
    step.raised = package.symptom.clone().map(|text| {
        Arc::new(Raised {
            text,
            is_choice: false,
        })
    });
}

/// The catalog's entry that needs the library, for the calling module or a package above it, the outermost first.
fn package_needing<'t>(host: &PythonHost<'_, 't>, load: &LoadRequest) -> Option<&'t PythonPackage> {
    let module = below_site(host, &load.site.file)?
        .trim_end_matches(".py")
        .replace('/', ".");
    let library = paths::file_name(&load.name);
    let parents = module.match_indices('.').map(|(end, _)| &module[..end]);
    parents.chain([&*module]).find_map(|name| {
        let mut packages = host.platform.target.catalog.packages.iter();
        packages.find(|package| package.module.matches(name) && package.needs.matches(library))
    })
}

/// Marks the steps that an unhandled exception is due to. `blamed` holds the causes of the earlier exceptions.
fn record_crash(host: &mut PythonHost, session: &Session, crash: &Crash, blamed: &mut Vec<Lookup>) {
    let (Blame::AnyOf(causes) | Blame::AllOf(causes)) = &crash.blame else {
        record_unexplained_crash(host, session, crash);
        return;
    };
    if causes.iter().any(|cause| blamed.contains(cause)) {
        return;
    }
    blamed.extend(causes);
    let raised = Arc::new(Raised {
        text: format!("{} ({})", quote(crash), show_site(host, crash.site)),
        is_choice: matches!(crash.blame, Blame::AnyOf(_)),
    });
    for cause in causes {
        let last_miss = faults::events_before(session, crash)
            .filter(|event| event.miss() == Some(*cause))
            .last();
        let step = match last_miss {
            Some(Event::Load { ticket, .. }) => Some(step_of(ticket)),
            Some(Event::NotFound(lookup, site)) => {
                match faults::of_lookup(host, session, crash, *lookup, *site) {
                    Some(fault) if !matches!(lookup, Lookup::Module(_)) || fault.may_be_made => {
                        record_fault(host, fault)
                    }
                    _ => record_miss(host, *lookup, *site),
                }
            }
            _ => None,
        };
        if let Some(step) = step {
            let step = &mut host.recorder.steps[step];
            step.context.aftermath = Aftermath::Raises;
            step.raised = Some(raised.clone());
        }
    }
}

/// For an exception that no failed lookup has caused.
fn record_unexplained_crash(host: &mut PythonHost, session: &Session, crash: &Crash) {
    // After one failure, others follow from it.
    if host.is_in_script || faults::events_before(session, crash).any(Event::is_fatal) {
        return;
    }
    if crash.kind == CrashKind::Stumble {
        assume_no_load(host, crash.statement);
        return;
    }
    if let Some(fault) = faults::of_refusal(host, session, crash) {
        record_fault(host, fault);
        return;
    }
    let kind = GapKind::ImportRefused {
        exception: quote(crash),
    };
    let gap = Gap::new(
        kind,
        Subject::at(faults::file_of(host, crash.site), crash.site.line),
    );
    host.recorder.gaps.push(MetGap {
        gap,
        risk: Risk::Refusal,
    });
}

/// A module that is followed only for the sake of its native code may need what its package does not.
pub fn record_fault(host: &mut PythonHost, fault: CodeFault) -> Option<StepId> {
    let is_users_file =
        host.is_in_script && fault.lack == Lack::File && below_site(host, &fault.name).is_none();
    if host.purpose != Purpose::EntryPoint || is_users_file {
        return None;
    }
    let name = fault.name.clone();
    Some(record_import_failure(
        host,
        &name,
        ImportFailure::Code(fault),
    ))
}

fn show_site(host: &PythonHost, site: Site) -> String {
    let file = host.platform.target.show(faults::file_of(host, site));
    if site.line == 0 {
        file
    } else {
        format!("{file}:{}", site.line)
    }
}

/// Gives a step to a failed lookup that the loader had no part in.
fn record_miss(host: &mut PythonHost, lookup: Lookup, site: Site) -> Option<StepId> {
    let target = host.platform.target;
    let file = &faults::file_of(host, site).to_owned();
    match lookup {
        Lookup::Requirement(_)
        | Lookup::Name(..)
        | Lookup::Metadata(_)
        | Lookup::Data(_)
        | Lookup::Syntax(..) => None,
        Lookup::Library(name) => {
            let soname = target.loaders().likeliest_soname(&name);
            Some(record_missing_library(host, site, &soname))
        }
        Lookup::Load(path) | Lookup::File(path) => Some(record_missing_library(host, site, &path)),
        Lookup::Function(library, name) => {
            let failure = ImportFailure::NoFunction {
                importer: file.as_str().into(),
                library: library?.as_str().into(),
            };
            Some(record_import_failure(host, &name, failure))
        }
        Lookup::Module(name) => {
            // A requirement that was not supplied may hold the module, so it is not known to be missing.
            if let Some(requirement) = target.requirements().awaited_with(file, &name) {
                let kind = GapKind::Awaited {
                    requirement,
                    extra: None,
                };
                let gap = Gap::new(kind, Subject::named(&name));
                host.recorder.gaps.push(MetGap {
                    gap,
                    risk: Risk::NoLoad,
                });
                return None;
            }
            let failure = ImportFailure::NoFile {
                importer: file.as_str().into(),
            };
            Some(record_import_failure(host, &name, failure))
        }
    }
}

fn record_missing_library(host: &mut PythonHost, site: Site, name: &str) -> StepId {
    let action = Action::Preload(site.file.as_str().into(), site.line);
    let context = Context::followed(Role::Required, host.purpose);
    let caller = host.ctypes();
    host.recorder.missed_search(action, context, caller, name)
}

fn record_import_failure(host: &mut PythonHost, name: &str, failure: ImportFailure) -> StepId {
    let context = Context::followed(Role::Required, host.purpose);
    host.recorder
        .without_load(Action::Import(name.to_owned()), context, failure)
}
