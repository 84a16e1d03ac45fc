use std::cell::LazyCell;

use super::{FindingBuilder, Remedy, describe};
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::{LoadKind, Stage};
use crate::model::Manager;
use crate::simulate::{Action, Guard};

/// Libraries that an entry point takes from a wheel outside the closure of its package's requirements.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    let wheel_of = |path: &str| {
        target
            .owner(path)
            .filter(|package| package.manager == Manager::Pip)
    };
    for trace in &diagnosis.traces {
        let Some(own) = trace
            .package_file()
            .and_then(wheel_of)
            .filter(|package| package.reviewed)
        else {
            continue;
        };
        let closure = LazyCell::new(|| target.requirements().closure(own, true));
        for (at, load, step) in trace.own_loads() {
            let Some((id, stage)) = load.found else {
                continue;
            };
            let asker = match (&step.action, load.kind) {
                (Action::Preload(file, _), LoadKind::Dlopen)
                    if step.context.protection() != Guard::CaughtCall =>
                {
                    trace.package_file().unwrap_or(file)
                }
                (Action::Plugin, _) | (_, LoadKind::Dlopen | LoadKind::Preload) => continue,
                _ => &trace.objects[load.from].path,
            };
            let (Some(user), Some(provider)) = (wheel_of(asker), wheel_of(&trace.objects[id].path))
            else {
                continue;
            };
            // A system library that another wheel happened to load first would have been found without it.
            let is_chance = stage == Stage::Loaded
                && target
                    .catalog
                    .provider_of(&load.name)
                    .is_some_and(|known| known.pypi.is_none());
            if std::ptr::eq(user, provider)
                || is_chance
                || !closure.contains(&user.name)
                || closure.contains(&provider.name)
            {
                continue;
            }
            let name = paths::file_name(&load.name);
            let message = format!(
                "{} loads {name} from {}, which it does not require",
                own.name, provider.name
            );
            let Some(part) = FindingBuilder::of_step(step, Effect::Fragile, asker, message) else {
                continue;
            };
            let part = part.at_load(target, trace, at).name(name);
            let part = part
                .split_by(&provider.name)
                .detail("found", describe::file(target, &trace.objects[id].path));
            let remedy = trace.package_file().map(|user| Remedy::Require {
                user: user.to_owned(),
                file: trace.objects[id].path.to_string(),
            });
            parts.push(part.remedy(remedy).advise(format!(
                "add {} to the requirements of {}",
                provider.name, own.name
            )));
        }
    }
    parts
}
