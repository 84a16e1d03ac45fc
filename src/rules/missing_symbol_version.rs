use super::{Draft, describe};
use crate::scenario::{Analysis, Trouble};
use crate::{paths, text};

/// The library that was chosen lacks a version that is needed of it.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let drafts = analysis.own_problems().filter_map(|problem| {
        let Trouble::Versions { provider, versions } = &problem.trouble else { return None };
        let provider = &analysis.runs[problem.run].objects[*provider];
        let family = versions.first()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let offered = provider.elf.symbols.defined_versions().filter(|name| name.starts_with(family));
        let cause = match offered.max_by_key(|name| text::numbers(name)) {
            Some(newest) => format!("the newest that it has is {newest}"),
            None if provider.elf.symbols.has_version_table => format!("it has no {family} version at all"),
            None => "it was built without symbol versions".to_owned(),
        };
        let (asker, wanted) = (paths::file_name(&problem.path), text::list(versions, 3));
        let draft = analysis.draft(problem, format!("{asker} needs {wanted}, which its {} lacks", problem.name));
        Some(
            draft
                .names(versions)
                .split_by(&provider.path)
                .detail("gets", describe::file(analysis.target, &provider.path))
                .detail("cause", cause),
        )
    });
    drafts.collect()
}
