use super::Draft;
use crate::finding::Severity;
use crate::paths;
use crate::scenario::Analysis;

/// Two wheels that install different native files at one path.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    let drafts = target.conflicts.iter().filter_map(|conflict| {
        let ([first, second], name) =
            (conflict.packages.map(|index| &target.packages.all[index]), paths::file_name(&conflict.path));
        let draft =
            Draft::new(Severity::Error, &conflict.path, format!("{first} and {second} each install their own {name}"))
                .name(name)
                .split_by(&first.name)
                .detail("cause", "installers overwrite one with the other silently, and disagree on which".to_owned())
                .advise(format!("install only one of {} and {}", first.name, second.name));
        (first.reviewed || second.reviewed).then_some(draft)
    });
    drafts.collect()
}
