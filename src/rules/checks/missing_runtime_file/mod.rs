//! Files that an import, a start or a GPU stack needs, and that are no libraries.

mod stacks;
mod variables;

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::model::{Target, TargetKind};
use crate::rules::code_faults::MetFault;
use crate::rules::{FindingBuilder, describe};
use crate::simulate::Lack;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = stacks::check(diagnosis);
    for met in diagnosis.code_faults(|lack| *lack == Lack::File) {
        parts.push(of_import(diagnosis.target, met));
    }
    parts.extend(variables::check(diagnosis));
    parts
}

fn of_import(target: &Target, met: MetFault) -> FindingBuilder {
    let path = &met.fault.name;
    let shown = target.show(path);
    let asker = met.asker(target);
    let advice = match target.kind {
        TargetKind::Wheels => "have the build put the file into the wheel, as package data",
        TargetKind::Image => {
            "copy the file into the image; if it is mounted at run time, say so with --mount"
        }
        TargetKind::Environment | TargetKind::RootFs => "install the file",
    };
    met.finding(format!("{asker} needs {shown}, which is not there"))
        .name(&shown)
        .detail("cause", describe::removal(target, paths::file_name(path)))
        .advise(advice.to_owned())
}
