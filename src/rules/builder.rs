//! Builds findings: a rule starts one for each symptom, and those with one cause are joined.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{Remedy, describe, identity};
use crate::base::text::Name;
use crate::base::{paths, text};
use crate::diagnose::{Cause, Diagnosis, Problem, ProblemKind};
use crate::finding::{Detail, Finding, Fix, Link, LinkKind, SearchStep};
use crate::interpret::shell::Refusal;
use crate::judge::{Effect, Facts, Severity, StepFacts, Verdict, judge};
use crate::loader::{LoadId, ObjectId};
use crate::model::Target;
use crate::simulate::{Context, Priority, Purpose, Role, Step, Trace};

#[derive(Clone)]
pub struct FindingBuilder {
    facts: Facts,
    pub path: String,
    pub names: Vec<String>,
    message: String,
    /// Parts of one package are joined unless this differs.
    split: String,
    entries: Vec<Name>,
    priority: Priority,
    chain: Vec<Link>,
    details: Vec<Detail>,
    search: Vec<SearchStep>,
    pub fixes: Vec<Fix>,
    pub remedy: Option<Remedy>,
}

impl FindingBuilder {
    pub fn new(facts: Facts, path: &str, message: String) -> Self {
        let (names, split, entries, chain, details, search, fixes) = Default::default();
        Self {
            facts,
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
            priority: Priority::default(),
        }
    }

    /// What the judge makes of its facts; `None` where there is nothing to report.
    pub fn verdict(&self) -> Option<Verdict> {
        judge(&self.facts)
    }

    pub fn severity(&self) -> Option<Severity> {
        Some(self.verdict()?.severity)
    }

    /// For what a step that succeeds has got wrong; `None` where this entry point does not answer for the step.
    pub fn of_step(step: &Step, effect: Effect, path: &str, message: String) -> Option<Self> {
        let part = Self::new(
            Facts::Step(StepFacts::new(step.context, effect)),
            path,
            message,
        );
        part.severity().and(Some(part))
    }

    /// For what the image's command cannot start.
    pub fn of_refusal(target: &Target, refusal: &Refusal, message: String) -> Self {
        let context = Context {
            guard: refusal.guard,
            ..Context::followed(Role::Required, Purpose::EntryPoint)
        };
        let path = refusal
            .site
            .as_ref()
            .map_or(&refusal.name, |(script, _)| script);
        let part = Self::new(
            Facts::Step(StepFacts::new(context, Effect::Absent)),
            path,
            message,
        )
        .name(&refusal.name);
        let command = target.command_name().unwrap_or_default();
        let site = refusal
            .site
            .iter()
            .map(|(script, line)| (format!("{script}:{line}"), LinkKind::Import));
        let chain = [(command.clone(), LinkKind::Entry)]
            .into_iter()
            .chain(site)
            .map(|(name, kind)| Link {
                name,
                kind,
                fails: false,
            });
        Self {
            entries: vec![command.into()],
            chain: chain.collect(),
            priority: Priority::Command,
            ..part
        }
    }

    /// For a setting that the image's command cannot do without.
    pub fn of_command(self) -> Self {
        Self {
            priority: Priority::Command,
            ..self
        }
    }

    pub fn at_path(self, path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..self
        }
    }

    pub fn without_entries(self) -> Self {
        Self {
            entries: Vec::new(),
            chain: Vec::new(),
            priority: Priority::default(),
            ..self
        }
    }

    /// Starts from a problem, with its entry points, its chain and its search.
    pub fn of(target: &Target, problem: &Problem, message: String) -> Self {
        let (trace, part) = (
            &problem.trace,
            Self::new(problem.facts.clone(), &problem.path, message),
        );
        let part = match &problem.kind {
            ProblemKind::Load { load, cause } => {
                let folder = cause.file().map(paths::parent).unwrap_or_default();
                part.at_load(target, trace, *load)
                    .name(&target.show(&problem.name))
                    .split_by(folder)
            }
            _ => part.at_object(trace, problem.object),
        };
        let raised = problem.raised().map(|raised| raised.text.clone());
        Self {
            entries: problem.entries.clone(),
            ..part
        }
        .detail("tried", describe::alternatives(target, problem))
        .detail("then", raised)
    }

    /// The same for a problem that the process meets only in a what-if.
    pub fn of_fragile(target: &Target, problem: &Problem, message: String) -> Self {
        Self {
            facts: problem.facts_if_avoided(),
            ..Self::of(target, problem, message)
        }
    }

    pub fn at_load(mut self, target: &Target, trace: &Trace, load: LoadId) -> Self {
        (self.entries, self.priority) = (vec![trace.entry.name.clone()], trace.priority);
        (self.chain, self.search) = (
            describe::chain(trace, Some(load)),
            describe::looks(target, trace, &trace.loads[load]),
        );
        self
    }

    pub fn at_object(mut self, trace: &Trace, object: ObjectId) -> Self {
        (self.entries, self.priority) = (vec![trace.entry.name.clone()], trace.priority);
        self.chain = describe::chain(
            trace,
            trace.objects.get(object).and_then(|object| object.load),
        );
        self
    }

    pub fn name(self, name: &str) -> Self {
        self.names([name])
    }

    pub fn names<T: AsRef<str>>(mut self, names: impl IntoIterator<Item = T>) -> Self {
        self.names
            .extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    pub fn split_by(self, split: &str) -> Self {
        Self {
            split: split.to_owned(),
            ..self
        }
    }

    pub fn detail(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        self.details
            .extend(text.into().map(|text| Detail { label, text }));
        self
    }

    pub fn remedy(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self {
            remedy: remedy.into(),
            ..self
        }
    }

    /// Something to do that has not been checked.
    pub fn advise(mut self, text: impl Into<Option<String>>) -> Self {
        self.fixes.extend(text.into().map(|text| Fix {
            text,
            checked: false,
            steps: Vec::new(),
        }));
        self
    }

    /// Something to do that has been tried.
    pub fn checked(mut self, text: String) -> Self {
        self.fixes.push(Fix {
            text,
            checked: true,
            steps: Vec::new(),
        });
        self
    }

    /// Takes the entry points and the chain of a finding in another installation.
    pub fn like(self, other: &Finding) -> Self {
        Self {
            entries: other
                .entries
                .iter()
                .map(|entry| entry.as_str().into())
                .collect(),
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
            let wheel = self
                .target
                .wheel_of(&problem.path)
                .or_else(|| self.target.wheel_of(problem.trace.package_file()?));
            wheel.is_some_and(|wheel| self.target.foreign_libc(wheel).is_some())
        };
        self.problems
            .iter()
            .filter(move |problem| !problem.from_library_path && !is_foreign(problem))
    }

    /// Starts a finding for each failed search that `describe` has a message for.
    pub(super) fn failed_searches(
        &self,
        describe: impl Fn(&FailedSearch) -> Option<FindingBuilder>,
    ) -> Vec<FindingBuilder> {
        let misses = self
            .own_problems()
            .filter_map(|problem| match &problem.kind {
                ProblemKind::Load { load, cause } => Some(FailedSearch {
                    target: self.target,
                    problem,
                    trace: &problem.trace,
                    load: *load,
                    cause,
                }),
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
        (
            paths::file_name(&self.problem.path),
            paths::file_name(&self.problem.name),
        )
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
    /// That of its first part.
    verdict: Verdict,
    /// The package, or else the folder.
    owner: String,
}

/// A part that the judge and the policy have let through.
pub struct Judged {
    pub part: FindingBuilder,
    pub verdict: Verdict,
}

pub fn group(target: &Target, rule: &'static str, parts: Vec<Judged>) -> Vec<Group> {
    let mut by_cause = IndexMap::<(Severity, String, String), Vec<Judged>>::new();
    for judged in parts {
        let key = (
            judged.verdict.severity,
            owner_name(target, &judged.part.path),
            judged.part.split.clone(),
        );
        by_cause.entry(key).or_default().push(judged);
    }
    let mut groups = Vec::new();
    for ((_, owner, _), mut members) in by_cause {
        if members
            .first()
            .is_some_and(|first| !first.part.search.is_empty())
        {
            put_weightiest_first(&mut members);
        }
        let Some(verdict) = members.first().map(|lead| lead.verdict.clone()) else {
            continue;
        };
        let parts = members.into_iter().map(|member| member.part).collect();
        groups.push(Group {
            rule,
            parts,
            verdict,
            owner,
        });
    }
    groups
}

/// The package of a file, or else its folder.
fn owner_name(target: &Target, path: &str) -> String {
    if let Some(package) = target.owner(path) {
        return package.name.clone();
    }
    let folder = paths::parent(path);
    target.show(if folder.is_empty() { path } else { folder })
}

/// The library that most of the parts want, in the entry point that matters most.
fn put_weightiest_first(members: &mut [Judged]) {
    let mut wanted = FxHashMap::<Option<String>, usize>::default();
    for member in members.iter() {
        *wanted
            .entry(member.part.names.first().cloned())
            .or_default() += 1;
    }
    members.sort_by_cached_key(|Judged { part, .. }| {
        std::cmp::Reverse((
            wanted.get(&part.names.first().cloned()).copied(),
            part.priority,
        ))
    });
}

fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

impl Group {
    pub fn severity(&self) -> Severity {
        self.verdict.severity
    }

    pub fn finding(&self, target: &Target) -> Finding {
        let lead = &self.parts[0];
        let names = distinct(
            self.parts
                .iter()
                .flat_map(|part| part.names.iter().cloned()),
        );
        let files = distinct(self.parts.iter().map(|part| target.show(&part.path)));
        let mut details = lead.details.clone();
        // A part's first name is its subject; the others are for machines.
        let more_names = distinct(
            self.parts
                .iter()
                .filter_map(|part| part.names.first())
                .filter(|name| !lead.names.contains(name)),
        );
        if !more_names.is_empty() {
            details.push(Detail {
                label: "also",
                text: text::list(&more_names, 8),
            });
        }
        if files.len() > 1 {
            let others: Vec<&str> = files[1..]
                .iter()
                .map(|file| paths::file_name(file))
                .collect();
            details.push(Detail {
                label: "also in",
                text: text::list(&others, 4),
            });
        }
        let identity = identity::identity(&self.owner, names.iter().map(String::as_str));
        let package = target.package_of(&lead.path).map(ToString::to_string);
        Finding {
            rule: self.rule,
            severity: self.severity(),
            verdict: self.verdict.clone(),
            is_reached_by_command: None,
            priority: self
                .parts
                .iter()
                .map(|part| part.priority)
                .max()
                .unwrap_or_default(),
            path: target.show(&lead.path),
            message: lead.message.clone(),
            entries: distinct(
                self.parts
                    .iter()
                    .flat_map(|part| part.entries.iter().map(ToString::to_string)),
            ),
            fixes: distinct(
                self.parts
                    .iter()
                    .flat_map(|part| part.fixes.iter().cloned()),
            ),
            fingerprint: identity::fingerprint(self.rule, &self.severity().to_string(), &identity),
            layer: target.layers().of(&lead.path),
            chain: lead.chain.clone(),
            search: lead.search.clone(),
            builds: target.provenance.build.iter().cloned().collect(),
            identity,
            names,
            files,
            package,
            details,
        }
    }
}
