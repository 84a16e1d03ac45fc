//! Builds findings: a rule starts one for each symptom, and those with one cause are joined.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Remedy, describe};
use crate::diagnose::{Cause, Diagnosis, Effect, Flaw, Problem, ProblemKind, severity};
use crate::finding::{Detail, Finding, Fix, Identity, Link, LinkKind, SearchStep, Severity};
use crate::interpret::shell::Refusal;
use crate::loader::{LoadId, ObjectId};
use crate::model::Target;
use crate::simulate::{Context, Reliance, Role, Standing, Step, Trace};
use crate::source::Digest;
use crate::text::Name;
use crate::{paths, text};

#[derive(Clone)]
pub struct FindingBuilder {
    pub severity: Severity,
    pub path: String,
    pub names: Vec<String>,
    message: String,
    /// Parts of one package are joined unless this differs.
    split: String,
    entries: Vec<Name>,
    standing: Standing,
    chain: Vec<Link>,
    details: Vec<Detail>,
    search: Vec<SearchStep>,
    pub fixes: Vec<Fix>,
    pub remedy: Option<Remedy>,
}

impl FindingBuilder {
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
            remedy: None,
            standing: Standing::default(),
        }
    }

    /// For a flaw of a file or a setting.
    pub fn of_flaw(flaw: Flaw, path: &str, message: String) -> Self {
        Self::new(severity::of_flaw(flaw), path, message)
    }

    /// For what a step that succeeds has got wrong; `None` where this entry point does not answer for the step.
    pub fn of_step(step: &Step, effect: Effect, path: &str, message: String) -> Option<Self> {
        Some(Self::new(severity::of_step(step.context, effect, false)?, path, message))
    }

    /// For what the image's command cannot start; `None` where its script only tries.
    pub fn of_refusal(target: &Target, refusal: &Refusal, message: String) -> Option<Self> {
        let context = Context { guard: refusal.guard, ..Context::followed(Role::Required, Reliance::Full) };
        let path = refusal.site.as_ref().map_or(&refusal.name, |(script, _)| script);
        let part = Self::new(severity::of_step(context, Effect::Absent, false)?, path, message).name(&refusal.name);
        let command = target.command_name().unwrap_or_default();
        let site = refusal.site.iter().map(|(script, line)| (format!("{script}:{line}"), LinkKind::Import));
        let chain = [(command.clone(), LinkKind::Entry)].into_iter().chain(site).map(|(name, kind)| Link {
            name,
            kind,
            fails: false,
        });
        Some(Self { entries: vec![command.into()], chain: chain.collect(), standing: Standing::Command, ..part })
    }

    pub fn at_path(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn without_entries(self) -> Self {
        Self { entries: Vec::new(), chain: Vec::new(), standing: Standing::default(), ..self }
    }

    /// Starts from a problem, with its entry points, its chain and its search.
    pub fn of(target: &Target, problem: &Problem, message: String) -> Self {
        let (trace, part) = (&problem.trace, Self::new(problem.severity, &problem.path, message));
        let part = match &problem.kind {
            ProblemKind::Load { load, cause } => {
                let folder = cause.file().map(paths::parent).unwrap_or_default();
                part.at_load(target, trace, *load).name(&target.show(&problem.name)).split_by(folder)
            }
            _ => part.at_object(trace, problem.object),
        };
        let raised = problem.raised().map(|raised| raised.text.clone());
        Self { entries: problem.entries.clone(), ..part }
            .detail("tried", describe::alternatives(target, problem))
            .detail("then", raised)
    }

    /// The same for a problem that the process meets only in a what-if.
    pub fn of_fragile(target: &Target, problem: &Problem, message: String) -> Self {
        Self { severity: problem.as_fragile(), ..Self::of(target, problem, message) }
    }

    pub fn at_load(mut self, target: &Target, trace: &Trace, load: LoadId) -> Self {
        (self.entries, self.standing) = (vec![trace.entry.name.clone()], trace.standing);
        (self.chain, self.search) =
            (describe::chain(trace, Some(load)), describe::looks(target, trace, &trace.loads[load]));
        self
    }

    pub fn at_object(mut self, trace: &Trace, object: ObjectId) -> Self {
        (self.entries, self.standing) = (vec![trace.entry.name.clone()], trace.standing);
        self.chain = describe::chain(trace, trace.objects.get(object).and_then(|object| object.load));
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

    pub fn detail(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.details.extend(text.into().map(|text| Detail { label, text }));
        self
    }

    pub fn remedy(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// Something to do that has not been checked.
    pub fn advise(mut self, text: impl Into<Option<String>>) -> Self {
        self.fixes.extend(text.into().map(|text| Fix { text, checked: false, steps: Vec::new() }));
        self
    }

    /// Something to do that has been tried.
    pub fn checked(mut self, text: String) -> Self {
        self.fixes.push(Fix { text, checked: true, steps: Vec::new() });
        self
    }

    /// Takes the entry points and the chain of a finding in another installation.
    pub fn like(self, other: &Finding) -> Self {
        Self {
            entries: other.entries.iter().map(|entry| entry.as_str().into()).collect(),
            chain: other.chain.clone(),
            ..self
        }
    }
}

impl Diagnosis<'_> {
    /// The problems that are not LD_LIBRARY_PATH's doing, nor that of a wheel for another C library: each has a
    /// finding of its own.
    pub(super) fn own_problems(&self) -> impl Iterator<Item = &Problem> {
        let is_foreign = |problem: &Problem| {
            let wheel =
                self.target.wheel_of(&problem.path).or_else(|| self.target.wheel_of(problem.trace.package_file()?));
            wheel.is_some_and(|wheel| self.target.foreign_libc(wheel).is_some())
        };
        self.problems.iter().filter(move |problem| !problem.from_library_path && !is_foreign(problem))
    }

    /// Starts a finding for each failed search that `describe` has a message for.
    pub(super) fn failed_searches(
        &self,
        describe: impl Fn(&FailedSearch) -> Option<FindingBuilder>,
    ) -> Vec<FindingBuilder> {
        let misses = self.own_problems().filter_map(|problem| match &problem.kind {
            ProblemKind::Load { load, cause } => {
                Some(FailedSearch { target: self.target, problem, trace: &problem.trace, load: *load, cause })
            }
            _ => None,
        });
        misses.filter_map(|search| describe(&search)).collect()
    }

    pub(super) fn finding(&self, problem: &Problem, message: String) -> FindingBuilder {
        FindingBuilder::of(self.target, problem, message)
    }
}

/// A search that failed.
pub struct FailedSearch<'a> {
    target: &'a Target,
    pub problem: &'a Problem,
    pub trace: &'a Trace,
    pub load: LoadId,
    pub cause: &'a Cause,
}

impl FailedSearch<'_> {
    /// The file name of whoever asks, and the name asked for.
    pub fn names(&self) -> (&str, &str) {
        (paths::file_name(&self.problem.path), paths::file_name(&self.problem.name))
    }

    pub fn finding(&self, message: String) -> FindingBuilder {
        FindingBuilder::of(self.target, self.problem, message)
    }
}

/// The parts of one rule that share a cause. The first speaks for all.
#[derive(Clone)]
pub struct Group {
    pub rule: &'static str,
    pub parts: Vec<FindingBuilder>,
    /// The package, or else the folder.
    owner: String,
}

pub fn group(target: &Target, rule: &'static str, parts: Vec<FindingBuilder>) -> Vec<Group> {
    let (mut groups, mut places) = (Vec::<Group>::new(), FxHashMap::default());
    for part in parts {
        let folder =
            || target.show(Some(paths::parent(&part.path)).filter(|folder| !folder.is_empty()).unwrap_or(&part.path));
        let owner = target.owner(&part.path).map_or_else(folder, |package| package.name.clone());
        let place = *places.entry((part.severity, owner.clone(), part.split.clone())).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.parts.push(part),
            None => groups.push(Group { rule, parts: vec![part], owner }),
        }
    }
    groups
        .iter_mut()
        .filter(|group| !group.parts[0].search.is_empty())
        .for_each(|group| put_weightiest_first(&mut group.parts));
    groups
}

/// The library that most of the parts want, in the entry point that matters most.
fn put_weightiest_first(parts: &mut [FindingBuilder]) {
    let mut wanted = FxHashMap::<Option<String>, usize>::default();
    parts.iter().for_each(|part| *wanted.entry(part.names.first().cloned()).or_default() += 1);
    parts.sort_by_cached_key(|part| {
        std::cmp::Reverse((wanted.get(&part.names.first().cloned()).copied(), part.standing))
    });
}

fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// Text without what changes from one release to the next: hashes, and numbers that are not inside a word.
fn without_versions(text: &str) -> String {
    let part = |part: &str| {
        let part = paths::without_hash(part);
        let words = part.split(['.', '-', '_', '+']).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        words.collect::<Vec<_>>().join(".")
    };
    text.split('/').map(part).collect::<Vec<_>>().join("/")
}

/// A library's major and a symbol's version are kept: another one is another fault.
fn stable_name(name: &str) -> String {
    match paths::split_library(name) {
        Some((stem, version)) => {
            format!("{}.so{}", without_versions(stem), version.split('.').take(2).collect::<Vec<_>>().join("."))
        }
        None if name.contains('/') => without_versions(name),
        None => name.to_owned(),
    }
}

impl Group {
    pub fn severity(&self) -> Severity {
        self.parts[0].severity
    }

    pub fn finding(&self, target: &Target) -> Finding {
        let lead = &self.parts[0];
        let names = distinct(self.parts.iter().flat_map(|part| part.names.iter().cloned()));
        let files = distinct(self.parts.iter().map(|part| target.show(&part.path)));
        let mut details = lead.details.clone();
        // A part's first name is its subject; the others are for machines.
        let more_names =
            distinct(self.parts.iter().filter_map(|part| part.names.first()).filter(|name| !lead.names.contains(name)));
        if !more_names.is_empty() {
            details.push(Detail { label: "also", text: text::list(&more_names, 8) });
        }
        if files.len() > 1 {
            let others: Vec<&str> = files[1..].iter().map(|file| paths::file_name(file)).collect();
            details.push(Detail { label: "also in", text: text::list(&others, 4) });
        }
        let identity = Identity {
            owner: without_versions(&self.owner),
            names: names.iter().map(|name| stable_name(name)).collect(),
        };
        let stable = [self.rule, &lead.severity.to_string(), &identity.owner]
            .into_iter()
            .chain(identity.names.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n");
        let package = target.package_of(&lead.path).map(ToString::to_string);
        Finding {
            rule: self.rule,
            severity: lead.severity,
            standing: self.parts.iter().map(|part| part.standing).max().unwrap_or_default(),
            path: target.show(&lead.path),
            message: lead.message.clone(),
            entries: distinct(self.parts.iter().flat_map(|part| part.entries.iter().map(ToString::to_string))),
            fixes: distinct(self.parts.iter().flat_map(|part| part.fixes.iter().cloned())),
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
    use super::stable_name;

    #[test]
    fn fingerprints_ignore_releases_and_hashes() {
        assert_eq!(stable_name("/opt/app-1.2/libgomp-a34b3233.so.1.0"), "/opt/app/libgomp.so.1");
        assert_eq!(
            stable_name("_core.cpython-311-x86_64-linux-gnu.so"),
            stable_name("_core.cpython-312-x86_64-linux-gnu.so")
        );
    }

    #[test]
    fn fingerprints_tell_majors_and_symbol_versions_apart() {
        for (a, b) in [("libc10.so", "libc.so"), ("libz.so.1", "libz.so.2"), ("GLIBCXX_3.4.30", "GLIBCXX_3.4.32")] {
            assert_ne!(stable_name(a), stable_name(b));
        }
    }
}
