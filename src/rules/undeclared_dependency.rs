use std::cell::LazyCell;

use super::{Draft, Want, describe};
use crate::finding::Severity;
use crate::loader::{LoadKind, Stage};
use crate::model::Manager;
use crate::paths;
use crate::scenario::{Action, Analysis};

/// Libraries that an entry point takes from a wheel outside the closure of its package's requirements.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    let wheel_of = |path: &str| target.owner(path).filter(|package| package.manager == Manager::Pip);
    for run in &analysis.runs {
        let Some(own) = run.package_file().and_then(wheel_of).filter(|package| package.reviewed) else { continue };
        let closure = LazyCell::new(|| target.closure(own, true));
        for (at, load, step) in run.own_loads() {
            let Some((id, stage)) = load.found else { continue };
            let asker = match (&step.action, load.kind) {
                (Action::Preload(file, _), LoadKind::Dlopen) if step.need.absent.is_some() => {
                    run.package_file().unwrap_or(file)
                }
                (Action::Plugin(_), _) | (_, LoadKind::Dlopen | LoadKind::Preload) => continue,
                _ => &run.objects[load.from].path,
            };
            let (Some(user), Some(provider)) = (wheel_of(asker), wheel_of(&run.objects[id].path)) else { continue };
            // A system library that another wheel happened to load first would have been found without it.
            let is_chance = stage == Stage::Loaded
                && target.catalog.provider_of(&load.name).is_some_and(|known| known.pypi.is_none());
            if std::ptr::eq(user, provider)
                || is_chance
                || !closure.contains(&user.name)
                || closure.contains(&provider.name)
            {
                continue;
            }
            let name = paths::file_name(&load.name);
            let message = format!("{} loads {name} from {}, which it does not require", own.name, provider.name);
            let draft =
                Draft::new(step.need.broken.min(Severity::Warning), asker, message).at_load(target, run, at).name(name);
            let draft = draft.split_by(&provider.name).detail("found", describe::file(target, &run.objects[id].path));
            let want = run
                .package_file()
                .map(|user| Want::Require { user: user.to_owned(), file: run.objects[id].path.to_string() });
            drafts.push(draft.wants(want).advise(format!("add {} to the requirements of {}", provider.name, own.name)));
        }
    }
    drafts
}
