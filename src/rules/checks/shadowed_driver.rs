//! Requests for a GPU driver library that a file of the target answers, ahead of the host's.

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::{DriverCopy, Facts};
use crate::loader::{LoadId, Object, Stage};
use crate::model::{Target, TargetKind};
use crate::rules::{FindingBuilder, Remedy, describe};
use crate::simulate::Trace;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        for (load_id, _, _) in trace.own_loads() {
            parts.extend(finding(diagnosis.target, trace, load_id));
        }
    }
    parts
}

fn finding(target: &Target, trace: &Trace, load_id: LoadId) -> Option<FindingBuilder> {
    let load = &trace.loads[load_id];
    let (id, stage) = load.found?;
    if matches!(stage, Stage::Loaded | Stage::Path) {
        return None;
    }
    let object = &trace.objects[id];
    let plain_name = paths::without_hash(&load.name);
    if object.file().is_none() || target.catalog.driver_of(&plain_name).is_none() {
        return None;
    }
    let copy = kind_of_copy(target, object, &load.name)?;
    let is_renamed = plain_name != *load.name;
    let message = if is_renamed {
        format!(
            "{} is a bundled copy of the host's driver library",
            load.name
        )
    } else {
        format!("{} outranks the host's {}", copy_in_words(copy), load.name)
    };
    let part = FindingBuilder::new(
        Facts::DriverShadowed { copy, is_renamed },
        &object.path,
        message,
    )
    .at_load(target, trace, load_id)
    .name(&load.name);
    let consequence = consequence(copy).to_owned();
    if is_renamed {
        let advice = format!(
            "repair the wheel with --exclude '{}.so*'",
            paths::stem(&plain_name)
        );
        return Some(part.detail("then", consequence).advise(advice));
    }
    let asker = paths::file_name(&trace.objects[load.from].path);
    let cause = format!(
        "{asker} finds it through {}",
        describe::stage_name(trace, load.from, stage)
    );
    let remedy = Remedy::Unshadow {
        folder: object.origin.to_string(),
        asker: None,
    };
    Some(
        part.detail("cause", cause)
            .detail("then", consequence)
            .remedy(remedy),
    )
}

/// `None` for a machine's own driver, which is where it belongs.
fn kind_of_copy(target: &Target, object: &Object, name: &str) -> Option<DriverCopy> {
    let driver = &target.catalog.nvidia.driver;
    let as_found = paths::join(&object.origin, name);
    if driver.stubs.matches(&object.path) || driver.stubs.matches(&as_found) {
        return Some(DriverCopy::Stub);
    }
    if driver.compat.matches(&object.path) || driver.compat.matches(&as_found) {
        return Some(DriverCopy::Compat);
    }
    let root = &target.scope.root;
    let is_shipped = target.kind == TargetKind::Image
        || (root != "/" && paths::below(&object.path, root).is_some());
    is_shipped.then_some(DriverCopy::BakedIn)
}

fn copy_in_words(copy: DriverCopy) -> &'static str {
    match copy {
        DriverCopy::Stub => "a link-time stub",
        DriverCopy::Compat => "a compat library",
        DriverCopy::BakedIn => "a baked-in copy",
    }
}

fn consequence(copy: DriverCopy) -> &'static str {
    match copy {
        DriverCopy::Stub => "every CUDA call fails, as if there were no GPU",
        DriverCopy::Compat => "on a newer driver, CUDA fails with error 803",
        DriverCopy::BakedIn => {
            "it works only where the host's kernel module has the very same version"
        }
    }
}
