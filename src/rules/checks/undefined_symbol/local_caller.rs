//! Plugins that take symbols from the library which opens them, where that library is not in the global scope.
//!
//! A plugin's unversioned symbols are otherwise not judged, since its caller may make itself global first. The catalog
//! knows the callers that do not.

use crate::base::{paths, text};
use crate::diagnose::bindings;
use crate::judge::{Effect, Facts, StepFacts};
use crate::loader::{Failure, Object, ObjectId};
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::simulate::{Action, Risk, Role, Step, Trace};

pub fn findings(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let steps = trace.steps.iter();
    steps
        .filter_map(|step| finding(target, trace, step))
        .collect()
}

fn finding(target: &Target, trace: &Trace, step: &Step) -> Option<FindingBuilder> {
    if step.action != Action::Plugin || step.context.role != Role::Required || !step.load_failed() {
        return None;
    }
    let caller = &trace.objects[step.caller];
    if !must_be_global(target, caller) {
        return None;
    }
    let opening = trace.step_loading(caller)?;
    if !opening.counts() || opening.load_failed() || !stays_local(trace, opening, step.caller) {
        return None;
    }
    let mut failures = step.outcomes.iter().flat_map(|outcome| &outcome.failures);
    let unbound = failures.find_map(|failure| unbound_from(trace, failure, caller))?;
    let user = &trace.objects[opening.outcomes.last()?.object?];
    let facts = Facts::Step(StepFacts {
        is_in_doubt: may_be_promoted_unseen(trace, user, caller),
        ..StepFacts::new(step.context, Effect::Broken)
    });
    let name = caller.name();
    let plugin = trace.objects[unbound.plugin].name();
    let cause = format!(
        "{plugin} needs {} without linking it, and {} is opened without RTLD_GLOBAL",
        text::list(&unbound.symbols, 1),
        paths::file_name(&user.path)
    );
    let message = format!("{name} opens {plugin}, which cannot see its symbols");
    let part = FindingBuilder::new(facts, &user.path, message)
        .at_object(trace, unbound.plugin)
        .name(name)
        .detail("cause", cause)
        .detail("then", "it loads, and the first call that needs the plugin fails".to_owned())
        .advise(format!(
            "open it with RTLD_GLOBAL, as under sys.setdlopenflags, or use a release whose plugins link {name}"
        ));
    Some(part)
}

fn must_be_global(target: &Target, library: &Object) -> bool {
    let name = paths::without_hash(library.name());
    let mut callers = target.catalog.callers.iter();
    callers.any(|caller| caller.must_be_global && caller.library.matches(&name))
}

/// Whether the flags that the library came in with are known, and no later step makes it global.
fn stays_local(trace: &Trace, opening: &Step, library: ObjectId) -> bool {
    if !matches!(opening.action, Action::Import(_) | Action::Preload(..)) || opening.mode.global {
        return false;
    }
    let path = &trace.objects[library].path;
    // A library without a SONAME may hold its own name as a string, which is then taken for one of its plugins.
    let plugins = trace
        .steps
        .iter()
        .filter(|step| step.action == Action::Plugin && step.caller != library);
    let mut opened = plugins.filter_map(|step| step.outcomes.last()?.object);
    !opened.any(|object| object == library)
        && !bindings::left_global(trace).any(|object| object.path == *path)
}

/// Native code can open the library again with other flags, and so can Python that was not followed.
fn may_be_promoted_unseen(trace: &Trace, user: &Object, caller: &Object) -> bool {
    let mut imports = user.elf.symbols.imports();
    (user.path != caller.path && imports.any(|import| import.name == "dlopen"))
        || trace
            .gaps
            .iter()
            .any(|met| matches!(met.risk, Risk::Load { .. }))
}

struct Unbound {
    plugin: ObjectId,
    symbols: Vec<String>,
}

/// The symbols of `caller` for want of which a plugin does not load, even with lazy binding.
fn unbound_from(trace: &Trace, failure: &Failure, caller: &Object) -> Option<Unbound> {
    let Failure::Symbols {
        object,
        imports,
        deferred: false,
    } = failure
    else {
        return None;
    };
    let table = &trace.objects[*object].elf.symbols;
    let mut symbols: Vec<String> = imports
        .iter()
        .filter_map(|index| table.import(*index as usize))
        .filter(|import| import.version.is_none() && caller.elf.symbols.defines(import))
        .map(|import| import.name.to_owned())
        .collect();
    if symbols.is_empty() {
        return None;
    }
    symbols.sort();
    Some(Unbound {
        plugin: *object,
        symbols,
    })
}
