//! The facts about a failed step that the judge needs: in which way it fails, and whether that is in doubt.

use super::cause::Cause;
use super::problems::ProblemKind;
use crate::base::paths;
use crate::judge::Effect;
use crate::loader::{Load, LoadKind};
use crate::model::{Extras, Manager, Target, by_products};
use crate::simulate::{Host, Priority, Reliance, Risk, StepId, Trace};

pub fn of_failed_search(target: &Target, trace: &Trace, load: &Load, cause: &Cause) -> Effect {
    if is_as_packaged(target, trace, load, cause) {
        return Effect::AsPackaged;
    }
    match (load.kind, cause) {
        (LoadKind::Preload, _) => Effect::PreloadSkipped,
        (LoadKind::Needed, _) => Effect::Broken,
        (
            LoadKind::Dlopen,
            Cause::Absent { .. } | Cause::Foreign { .. } | Cause::Unsupplied { .. },
        ) => Effect::Absent,
        (LoadKind::Dlopen, _) => match cause.file() {
            Some(file) if is_meant_for(target, &trace.objects[load.from].path, file) => {
                Effect::Unreachable
            }
            _ => Effect::Unrelated,
        },
    }
}

/// Whether the distribution knowingly ships the file that way: no package lists what it needs, or it is a plugin
/// whose host would bring a library from its own package.
fn is_as_packaged(target: &Target, trace: &Trace, load: &Load, cause: &Cause) -> bool {
    match cause {
        Cause::Absent { .. } => {
            load.kind == LoadKind::Needed
                && (is_unused_system_plugin(trace) || is_by_product(target, trace))
                && !target.packages.lists(&load.name)
        }
        Cause::Unreachable { file } => {
            is_unused_system_plugin(trace)
                && load.obstacle().is_none()
                && target.same_owner(&trace.objects[load.from].path, file)
        }
        _ => false,
    }
}

fn is_unused_system_plugin(trace: &Trace) -> bool {
    let mut opens = trace.entry.opens.iter();
    trace.priority == Priority::UnusedSystem
        && opens.all(|open| open.purpose.reliance() < Reliance::Full)
}

/// An image that runs such a program as its command has it on purpose.
fn is_by_product(target: &Target, trace: &Trace) -> bool {
    let Host::Program(path) = &trace.entry.host else {
        return false;
    };
    !trace.entry.is_command && by_products::is_incidental_program(target, path)
}

/// Whether `file` was evidently installed to serve `asker`.
fn is_meant_for(target: &Target, asker: &str, file: &str) -> bool {
    match (target.owner(asker), target.owner(file)) {
        (Some(user), Some(supplier))
            if user.manager == Manager::Pip && supplier.manager == Manager::Pip =>
        {
            target
                .requirements()
                .closure(user, Extras::None)
                .contains(&supplier.name)
        }
        (Some(user), Some(supplier)) => std::ptr::eq(user, supplier),
        (None, None) => true,
        _ => target
            .catalog
            .provider_of(paths::file_name(file))
            .is_some_and(|provider| provider.pypi.is_some()),
    }
}

/// Whether a load that could not be followed may have brought what this step lacks.
pub fn is_in_doubt(trace: &Trace, step: StepId, kind: &ProblemKind) -> bool {
    trace.gaps.iter().any(|met| match &met.risk {
        Risk::Load { before, library } => {
            *before <= step && could_help(trace, kind, library.as_deref())
        }
        Risk::NoLoad | Risk::Refusal => false,
    })
}

/// `stem` is that of the library which was loaded unseen, where it is known.
fn could_help(trace: &Trace, kind: &ProblemKind, stem: Option<&str>) -> bool {
    match kind {
        // Only a library that the target has can have been loaded, and a path is not matched against what is loaded.
        ProblemKind::Load { load, cause } => {
            let name = &trace.loads[*load].name;
            cause.file().is_some()
                && !name.contains('/')
                && stem.is_none_or(|stem| stem == paths::stem(name))
        }
        ProblemKind::Versions { provider, .. } => {
            stem.is_none_or(|stem| stem == paths::stem(trace.objects[*provider].name()))
        }
        ProblemKind::Symbols { .. } => true,
        _ => false,
    }
}
