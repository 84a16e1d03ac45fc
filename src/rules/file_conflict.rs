use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;

/// Two wheels that install different native files at one path.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let parts = target.provenance.conflicts.iter().filter_map(|conflict| {
        let ([first, second], name) = (
            conflict.packages.map(|index| &target.packages.all[index]),
            paths::file_name(&conflict.path),
        );
        let part = FindingBuilder::new(
            Facts::Overwritten,
            &conflict.path,
            format!("{first} and {second} each install their own {name}"),
        )
        .name(name)
        .split_by(&first.name)
        .detail(
            "cause",
            "installers overwrite one with the other silently, and disagree on which".to_owned(),
        )
        .advise(format!(
            "install only one of {} and {}",
            first.name, second.name
        ));
        (first.reviewed || second.reviewed).then_some(part)
    });
    parts.collect()
}
