//! The library that was chosen lacks a symbol version that is needed of it.

use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::elf::Symbols;
use crate::model::Target;
use crate::rules::{FindingBuilder, describe, host_driver};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis
        .direct_problems()
        .filter_map(|problem| finding(diagnosis.target, problem))
        .chain(host_driver::built_for_the_host(diagnosis))
        .collect()
}

fn finding(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let ProblemKind::Versions { provider, versions } = &problem.kind else {
        return None;
    };
    let provider = &problem.trace.objects[*provider];
    let cause = what_it_offers(&provider.elf.symbols, versions.first()?);
    let asker = paths::file_name(&problem.path);
    let message = format!(
        "{asker} needs {}, which its {} lacks",
        text::list(versions, 3),
        problem.name
    );
    let part = FindingBuilder::of_problem(target, problem, message)
        .names(versions)
        .split_by(&provider.path)
        .detail("gets", describe::file(target, &provider.path))
        .detail("cause", cause);
    Some(part)
}

fn what_it_offers(provider: &Symbols, wanted: &str) -> String {
    // `GLIBCXX_` for `GLIBCXX_3.4.30`.
    let series = wanted.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let offered = provider
        .defined_versions()
        .filter(|name| name.starts_with(series));
    match offered.max_by_key(|name| text::numbers(name)) {
        Some(newest) => format!("the newest that it has is {newest}"),
        None if provider.has_version_table => format!("it has no {series} version at all"),
        None => "it was built without symbol versions".to_owned(),
    }
}
