//! Libraries that an entry point takes from a wheel outside the closure of its package's requirements.

use std::cell::LazyCell;

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Effect;
use crate::loader::{Load, LoadId, LoadKind, Stage};
use crate::model::{Extras, Manager, Package, Target};
use crate::rules::{FindingBuilder, Remedy, describe};
use crate::simulate::{Action, Guard, Step, Trace};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        let package = trace.package_file().and_then(|path| wheel_of(target, path));
        let Some(package) = package.filter(|package| package.reviewed) else {
            continue;
        };
        let required = LazyCell::new(|| target.requirements().closure(package, Extras::All));
        for (load_id, _, step) in trace.own_loads() {
            if let Some(load) = CrossWheelLoad::of(target, trace, step, load_id)
                && required.contains(&load.user.name)
                && !required.contains(&load.provider.name)
            {
                parts.extend(load.finding(target, trace, step, package));
            }
        }
    }
    parts
}

fn wheel_of<'a>(target: &'a Target, path: &str) -> Option<&'a Package> {
    target
        .owner(path)
        .filter(|package| package.manager == Manager::Pip)
}

/// A file of the wheel `user` needs a library of the wheel `provider`.
struct CrossWheelLoad<'a> {
    id: LoadId,
    asker: &'a str,
    library: &'a str,
    user: &'a Package,
    provider: &'a Package,
}

impl<'a> CrossWheelLoad<'a> {
    fn of(target: &'a Target, trace: &'a Trace, step: &'a Step, id: LoadId) -> Option<Self> {
        let load = &trace.loads[id];
        let (object, stage) = load.found?;
        let library = &trace.objects[object].path;
        let asker = dependent_file(trace, step, load)?;
        let user = wheel_of(target, asker)?;
        let provider = wheel_of(target, library)?;
        // A system library that another wheel happened to load first would have been found without it.
        let is_by_chance = stage == Stage::Loaded
            && target
                .catalog
                .provider_of(&load.name)
                .is_some_and(|known| known.pypi.is_none());
        if is_by_chance || std::ptr::eq(user, provider) {
            return None;
        }
        Some(Self {
            id,
            asker,
            library,
            user,
            provider,
        })
    }

    fn finding(
        &self,
        target: &Target,
        trace: &Trace,
        step: &Step,
        package: &Package,
    ) -> Option<FindingBuilder> {
        let name = paths::file_name(&trace.loads[self.id].name);
        let provider = &self.provider.name;
        let message = format!(
            "{} loads {name} from {provider}, which it does not require",
            package.name
        );
        let remedy = Remedy::Require {
            user: trace.package_file()?.to_owned(),
            file: self.library.to_owned(),
        };
        let part = FindingBuilder::of_step(step, Effect::Fragile, self.asker, message)?
            .at_load(target, trace, self.id)
            .name(name)
            .split_by(provider)
            .detail("found", describe::file(target, self.library))
            .remedy(remedy)
            .advise(format!(
                "add {provider} to the requirements of {}",
                package.name
            ));
        Some(part)
    }
}

/// The file that depends on the load. `None` for loads that are only tried, and so need no requirement.
fn dependent_file<'a>(trace: &'a Trace, step: &'a Step, load: &Load) -> Option<&'a str> {
    match (&step.action, load.kind) {
        (Action::Preload(file, _), LoadKind::Dlopen)
            if step.context.protection() != Guard::CaughtCall =>
        {
            Some(trace.package_file().unwrap_or(file))
        }
        (Action::Plugin, _) | (_, LoadKind::Dlopen | LoadKind::Preload) => None,
        _ => Some(&trace.objects[load.from].path),
    }
}
