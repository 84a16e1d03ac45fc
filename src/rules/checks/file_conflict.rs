//! Two wheels that install different native files at one path.

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;
use crate::model::{Conflict, Target};
use crate::rules::FindingBuilder;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    target
        .provenance
        .conflicts
        .iter()
        .filter_map(|conflict| finding(target, conflict))
        .collect()
}

fn finding(target: &Target, conflict: &Conflict) -> Option<FindingBuilder> {
    let [first, second] = conflict.packages.map(|id| &target.packages.all[id]);
    if !first.reviewed && !second.reviewed {
        return None;
    }
    let name = paths::file_name(&conflict.path);
    let message = format!("{first} and {second} each install their own {name}");
    let cause = "installers overwrite one with the other silently, and disagree on which";
    let part = FindingBuilder::new(Facts::Overwritten, &conflict.path, message)
        .name(name)
        .split_by(&first.name)
        .detail("cause", cause.to_owned())
        .advise(format!(
            "install only one of {} and {}",
            first.name, second.name
        ));
    Some(part)
}
