use super::{FindingBuilder, describe};
use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, ProblemKind};

/// The library that was chosen lacks a version that is needed of it.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let ProblemKind::Versions { provider, versions } = &problem.kind else {
            return None;
        };
        let provider = &problem.trace.objects[*provider];
        let family = versions
            .first()?
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let offered = provider
            .elf
            .symbols
            .defined_versions()
            .filter(|name| name.starts_with(family));
        let cause = match offered.max_by_key(|name| text::numbers(name)) {
            Some(newest) => format!("the newest that it has is {newest}"),
            None if provider.elf.symbols.has_version_table => {
                format!("it has no {family} version at all")
            }
            None => "it was built without symbol versions".to_owned(),
        };
        let (asker, wanted) = (paths::file_name(&problem.path), text::list(versions, 3));
        let part = diagnosis.finding(
            problem,
            format!("{asker} needs {wanted}, which its {} lacks", problem.name),
        );
        Some(
            part.names(versions)
                .split_by(&provider.path)
                .detail("gets", describe::file(diagnosis.target, &provider.path))
                .detail("cause", cause),
        )
    });
    parts.collect()
}
