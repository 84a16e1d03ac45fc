//! Builds findings: a rule drafts one for each symptom, and those with one cause are joined.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Want, describe};
use crate::finding::{Detail, Finding, Fix, Identity, Link, Look, Severity};
use crate::loader::Id;
use crate::model::Target;
use crate::scenario::{Analysis, Cause, Problem, Run, Trouble};
use crate::source::Digest;
use crate::{paths, text};

#[derive(Clone)]
pub struct Draft {
    pub severity: Severity,
    pub path: String,
    pub names: Vec<String>,
    message: String,
    /// Drafts of one package are joined unless this differs.
    split: String,
    entries: Vec<String>,
    chain: Vec<Link>,
    details: Vec<Detail>,
    search: Vec<Look>,
    pub fixes: Vec<Fix>,
    pub want: Option<Want>,
}

impl Draft {
    pub fn new(severity: Severity, path: &str, message: String) -> Self {
        let (names, split, entries, chain, details, search, fixes) = Default::default();
        Self {
            severity,
            path: path.to_owned(),
            message,
            names,
            split,
            entries,
            chain,
            details,
            search,
            fixes,
            want: None,
        }
    }

    /// Starts from a problem of `runs`, with its entry points, its chain and its search.
    pub fn of(target: &Target, runs: &[Run], problem: &Problem, message: String) -> Self {
        let (run, draft) = (&runs[problem.run], Self::new(problem.severity, &problem.path, message));
        let mut draft = match &problem.trouble {
            Trouble::Load { load, cause } => {
                let folder = cause.file().map(paths::parent).unwrap_or_default();
                draft.at_load(target, run, *load).name(&target.show(&problem.name)).split_by(folder)
            }
            _ => draft.at_object(run, problem.object),
        };
        draft.entries = problem.runs.iter().map(|run| runs[*run].entry.name.clone()).collect();
        draft
    }

    pub fn at_load(mut self, target: &Target, run: &Run, load: usize) -> Self {
        self.entries = vec![run.entry.name.clone()];
        (self.chain, self.search) = (describe::chain(run, Some(load)), describe::looks(target, run, &run.loads[load]));
        self
    }

    pub fn at_object(mut self, run: &Run, object: Id) -> Self {
        self.entries = vec![run.entry.name.clone()];
        self.chain = describe::chain(run, run.objects.get(object).and_then(|object| object.load));
        self
    }

    pub fn name(self, name: &str) -> Self {
        self.names([name])
    }

    pub fn names<T: AsRef<str>>(mut self, names: impl IntoIterator<Item = T>) -> Self {
        self.names.extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    pub fn split_by(self, split: &str) -> Self {
        Self { split: split.to_owned(), ..self }
    }

    pub fn at_most(self, most: Severity) -> Self {
        Self { severity: self.severity.min(most), ..self }
    }

    pub fn detail(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.details.extend(text.into().map(|text| Detail { label, text }));
        self
    }

    pub fn wants(self, want: impl Into<Option<Want>>) -> Self {
        Self { want: want.into(), ..self }
    }

    /// Something to do that has not been checked.
    pub fn advise(mut self, text: impl Into<Option<String>>) -> Self {
        self.fixes.extend(text.into().map(|text| Fix { text, checked: false }));
        self
    }

    /// Something to do that has been tried.
    pub fn checked(mut self, text: String) -> Self {
        self.fixes.push(Fix { text, checked: true });
        self
    }

    /// Takes the entry points and the chain of a finding in another installation.
    pub fn like(self, other: &Finding) -> Self {
        Self { entries: other.entries.clone(), chain: other.chain.clone(), ..self }
    }
}

impl Analysis<'_> {
    /// The problems that are not LD_LIBRARY_PATH's doing, which has a rule of its own.
    pub(super) fn own_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| !problem.from_library_path)
    }

    /// Drafts a finding for each failed search that `describe` has a message for.
    pub(super) fn misses(&self, describe: impl Fn(&Miss) -> Option<Draft>) -> Vec<Draft> {
        let misses = self.own_problems().filter_map(|problem| match &problem.trouble {
            Trouble::Load { load, cause } => {
                Some(Miss { analysis: self, problem, run: &self.runs[problem.run], load: *load, cause })
            }
            _ => None,
        });
        misses.filter_map(|miss| describe(&miss)).collect()
    }

    pub(super) fn draft(&self, problem: &Problem, message: String) -> Draft {
        Draft::of(self.target, &self.runs, problem, message)
    }
}

/// A search that failed.
pub struct Miss<'a> {
    analysis: &'a Analysis<'a>,
    pub problem: &'a Problem,
    pub run: &'a Run,
    pub load: usize,
    pub cause: &'a Cause,
}

impl Miss<'_> {
    /// The file name of whoever asks, and the name asked for.
    pub fn names(&self) -> (&str, &str) {
        (paths::file_name(&self.problem.path), paths::file_name(&self.problem.name))
    }

    pub fn draft(&self, message: String) -> Draft {
        self.analysis.draft(self.problem, message)
    }
}

/// The drafts of one rule that share a cause. The first speaks for all.
pub struct Group {
    pub rule: &'static str,
    pub drafts: Vec<Draft>,
    /// The package, or else the folder.
    owner: String,
}

pub fn group(target: &Target, rule: &'static str, drafts: Vec<Draft>) -> Vec<Group> {
    let (mut groups, mut places) = (Vec::<Group>::new(), FxHashMap::default());
    for draft in drafts {
        let folder =
            || target.show(Some(paths::parent(&draft.path)).filter(|folder| !folder.is_empty()).unwrap_or(&draft.path));
        let owner = target.owner(&draft.path).map_or_else(folder, |package| package.name.clone());
        let place = *places.entry((draft.severity, owner.clone(), draft.split.clone())).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.drafts.push(draft),
            None => groups.push(Group { rule, drafts: vec![draft], owner }),
        }
    }
    groups
}

fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// Text without what changes from one release to the next: hashes, and numbers that are not inside a word.
fn timeless(text: &str) -> String {
    let part = |part: &str| {
        let part = paths::without_hash(part);
        let words = part.split(['.', '-', '_', '+']).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        words.collect::<Vec<_>>().join(".")
    };
    text.split('/').map(part).collect::<Vec<_>>().join("/")
}

/// A library's major and a symbol's version are kept: another one is another fault.
fn timeless_name(name: &str) -> String {
    match paths::split_library(name) {
        Some((stem, version)) => {
            format!("{}.so{}", timeless(stem), version.split('.').take(2).collect::<Vec<_>>().join("."))
        }
        None if name.contains('/') => timeless(name),
        None => name.to_owned(),
    }
}

impl Group {
    pub fn finding(&self, target: &Target) -> Finding {
        let lead = &self.drafts[0];
        let names = distinct(self.drafts.iter().flat_map(|draft| draft.names.iter().cloned()));
        let files = distinct(self.drafts.iter().map(|draft| target.show(&draft.path)));
        let mut details = lead.details.clone();
        // A draft's first name is its subject; the others are for machines.
        let more_names = distinct(
            self.drafts.iter().filter_map(|draft| draft.names.first()).filter(|name| !lead.names.contains(name)),
        );
        if !more_names.is_empty() {
            details.push(Detail { label: "also", text: text::list(&more_names, 8) });
        }
        if files.len() > 1 {
            let others: Vec<&str> = files[1..].iter().map(|file| paths::file_name(file)).collect();
            details.push(Detail { label: "also in", text: text::list(&others, 4) });
        }
        let identity =
            Identity { owner: timeless(&self.owner), names: names.iter().map(|name| timeless_name(name)).collect() };
        let stable = [self.rule, &lead.severity.to_string(), &identity.owner]
            .into_iter()
            .chain(identity.names.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n");
        let package = target.owner(&lead.path).map(ToString::to_string);
        Finding {
            rule: self.rule,
            severity: lead.severity,
            path: target.show(&lead.path),
            message: lead.message.clone(),
            entries: distinct(self.drafts.iter().flat_map(|draft| draft.entries.iter().cloned())),
            fixes: distinct(self.drafts.iter().flat_map(|draft| draft.fixes.iter().cloned())),
            fingerprint: Digest::of(stable.as_bytes()).hex()[..16].to_owned(),
            layer: target.layer_of(&lead.path),
            chain: lead.chain.clone(),
            search: lead.search.clone(),
            builds: target.build.iter().cloned().collect(),
            identity,
            names,
            files,
            package,
            details,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::timeless_name;

    #[test]
    fn fingerprints_ignore_releases_and_hashes() {
        assert_eq!(timeless_name("/opt/app-1.2/libgomp-a34b3233.so.1.0"), "/opt/app/libgomp.so.1");
        assert_eq!(
            timeless_name("_core.cpython-311-x86_64-linux-gnu.so"),
            timeless_name("_core.cpython-312-x86_64-linux-gnu.so")
        );
    }

    #[test]
    fn fingerprints_tell_majors_and_symbol_versions_apart() {
        for (a, b) in [("libc10.so", "libc.so"), ("libz.so.1", "libz.so.2"), ("GLIBCXX_3.4.30", "GLIBCXX_3.4.32")] {
            assert_ne!(timeless_name(a), timeless_name(b));
        }
    }
}
