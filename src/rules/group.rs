//! Joins the parts that share a cause into one finding.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{FindingBuilder, describe, identity};
use crate::base::{paths, text};
use crate::finding::{Detail, Finding, Fix, Identity};
use crate::judge::{Severity, Verdict};
use crate::model::Target;

/// The parts that share a cause. There is at least one, and the first gives the finding its words.
#[derive(Clone)]
pub struct Group {
    pub rule: &'static str,
    pub parts: Vec<FindingBuilder>,
    /// That of its first part.
    verdict: Verdict,
    /// The package, or else the folder.
    owner: String,
    /// How many of the first parts give the finding its names, and so its fingerprint. The rest were taken over from
    /// other groups.
    named_parts: usize,
    /// Set where some of its names are accepted, and others are not.
    growth: Option<Growth>,
}

/// How a finding has grown since a baseline or an earlier release.
#[derive(Clone)]
struct Growth {
    /// All the names, in the order that they had before the new parts were put first.
    names: Vec<String>,
    new_names: Vec<String>,
}

impl Growth {
    fn is_new(&self, part: &FindingBuilder) -> bool {
        part.names.iter().any(|name| self.new_names.contains(name))
    }
}

/// A part that the judge and the policy have let through.
pub struct Judged {
    pub part: FindingBuilder,
    pub verdict: Verdict,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    severity: Severity,
    owner: String,
    split: String,
}

pub fn by_cause(target: &Target, rule: &'static str, parts: Vec<Judged>) -> Vec<Group> {
    let mut by_key = IndexMap::<GroupKey, Vec<Judged>>::new();
    for judged in parts {
        let key = GroupKey {
            severity: judged.verdict.severity,
            owner: owner_name(target, &judged.part),
            split: judged.part.split.clone(),
        };
        by_key.entry(key).or_default().push(judged);
    }
    let mut groups = Vec::new();
    for (key, mut members) in by_key {
        if members
            .first()
            .is_some_and(|first| !first.part.search.is_empty())
        {
            put_most_wanted_first(&mut members);
        }
        let Some(mut verdict) = members.first().map(|lead| lead.verdict.clone()) else {
            continue;
        };
        verdict.was_warning = members.iter().all(|member| member.verdict.was_warning);
        let named_parts = members.len();
        let parts = members.into_iter().map(|member| member.part).collect();
        groups.push(Group {
            rule,
            parts,
            verdict,
            owner: key.owner,
            named_parts,
            growth: None,
        });
    }
    groups
}

/// Makes one group of all that one closed folder blocks. The gravest takes over the others, and keeps its fingerprint.
pub fn join_by_obstacle(target: &Target, groups: Vec<Group>) -> Vec<Group> {
    let mut joined: Vec<Group> = Vec::with_capacity(groups.len());
    let mut index_of_obstacle = FxHashMap::<String, usize>::default();
    for mut group in groups {
        let Some(obstacle) = group.obstacle().map(str::to_owned) else {
            joined.push(group);
            continue;
        };
        let Some(&index) = index_of_obstacle.get(&obstacle) else {
            index_of_obstacle.insert(obstacle, joined.len());
            joined.push(group);
            continue;
        };
        let lead = &mut joined[index];
        if group.outranks(lead) {
            std::mem::swap(lead, &mut group);
        }
        lead.parts[0].message = describe::closed(target, &obstacle);
        lead.parts.extend(group.parts);
    }
    joined
}

/// The package of the part's file, or else its folder.
fn owner_name(target: &Target, part: &FindingBuilder) -> String {
    if let Some(package) = &part.package {
        return package.clone();
    }
    let path = &part.path;
    if let Some(package) = target.owner(path) {
        return package.name.clone();
    }
    let folder = paths::parent(path);
    target.show(if folder.is_empty() { path } else { folder })
}

/// Leads with the library that most of the parts want, in the entry point that matters most.
fn put_most_wanted_first(members: &mut [Judged]) {
    let mut counts = FxHashMap::<Option<String>, usize>::default();
    for member in members.iter() {
        *counts
            .entry(member.part.names.first().cloned())
            .or_default() += 1;
    }
    members.sort_by_cached_key(|Judged { part, .. }| {
        let count = counts.get(&part.names.first().cloned()).copied();
        Reverse((count, part.priority))
    });
}

/// Keeps the first of equal items, in order.
fn distinct<T: Clone + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

impl Group {
    pub fn severity(&self) -> Severity {
        self.verdict.severity
    }

    /// Where only some of its names are accepted, the finding is to speak of the others.
    pub fn lead_with_what_is_new(&mut self, is_accepted: impl Fn(&Identity) -> bool) {
        // Most findings have no accepted forerunner at all.
        if !is_accepted(&identity::identity(&self.owner, [])) {
            return;
        }
        let names = self.names();
        let mut new_names = names.clone();
        new_names.retain(|name| !is_accepted(&identity::identity(&self.owner, [name.as_str()])));
        if new_names.is_empty() || new_names.len() == names.len() {
            return;
        }
        let growth = Growth { names, new_names };
        self.parts[..self.named_parts].sort_by_key(|part| !growth.is_new(part));
        if let Some(verdict) = self.parts[0].verdict() {
            self.verdict = Verdict {
                was_warning: self.verdict.was_warning,
                ..verdict.at_level(self.verdict.severity)
            };
        }
        self.growth = Some(growth);
    }

    fn names(&self) -> Vec<String> {
        match &self.growth {
            Some(growth) => growth.names.clone(),
            None => distinct(self.named_parts().flat_map(|part| &part.names).cloned()),
        }
    }

    /// What its parts advise, but for those that are accepted.
    fn advice(&self) -> Vec<Fix> {
        let parts = self.parts.iter().filter(|part| {
            self.growth
                .as_ref()
                .is_none_or(|growth| growth.is_new(part))
        });
        distinct(parts.flat_map(|part| &part.fixes).cloned())
    }

    /// What blocks every one of its parts.
    fn obstacle(&self) -> Option<&str> {
        let obstacle = self.parts.first()?.obstacle.as_deref()?;
        let is_shared = self
            .parts
            .iter()
            .all(|part| part.obstacle.as_deref() == Some(obstacle));
        is_shared.then_some(obstacle)
    }

    fn outranks(&self, other: &Self) -> bool {
        (self.severity(), self.parts[0].priority) > (other.severity(), other.parts[0].priority)
    }

    fn named_parts(&self) -> impl Iterator<Item = &FindingBuilder> {
        self.parts.iter().take(self.named_parts)
    }

    pub fn finding(&self, target: &Target) -> Finding {
        let parts = &self.parts;
        let lead = &parts[0];
        let names = self.names();
        let files = distinct(parts.iter().map(|part| target.show(&part.path)));
        let entries = parts.iter().flat_map(|part| &part.entries);
        let identity = identity::identity(&self.owner, names.iter().map(String::as_str));
        let class = self.verdict.stored_severity().to_string();
        Finding {
            rule: self.rule,
            severity: self.severity(),
            verdict: self.verdict.clone(),
            is_reached_by_command: None,
            priority: parts
                .iter()
                .map(|part| part.priority)
                .max()
                .unwrap_or_default(),
            path: target.show(&lead.path),
            package: target.package_of(&lead.path).map(ToString::to_string),
            message: lead.message.clone(),
            details: self.details(&files),
            entries: distinct(entries.map(ToString::to_string)),
            fixes: self.advice(),
            fingerprint: identity::fingerprint(self.rule, &class, &identity),
            layer: target.layers().of(&lead.path),
            chain: lead.chain.clone(),
            search: lead.search.clone(),
            builds: target.provenance.build.iter().cloned().collect(),
            identity,
            names,
            files,
        }
    }

    /// The details of the first part, then the subjects and files of the others.
    fn details(&self, files: &[String]) -> Vec<Detail> {
        let lead = &self.parts[0];
        let mut details = lead.details.clone();
        // One part may speak of several names, such as symbols, and its message may name an accepted one.
        if let Some(growth) = &self.growth
            && lead
                .names
                .iter()
                .any(|name| !growth.new_names.contains(name))
        {
            details.insert(
                0,
                Detail {
                    label: "new",
                    text: text::list(&growth.new_names, 8),
                },
            );
        }
        let subjects = self.named_parts().filter_map(|part| part.names.first());
        let other_subjects = distinct(subjects.filter(|name| !lead.names.contains(name)));
        if !other_subjects.is_empty() {
            details.push(Detail {
                label: "also",
                text: text::list(&other_subjects, 8),
            });
        }
        let other_files: Vec<&str> = files
            .iter()
            .skip(1)
            .map(|file| paths::file_name(file))
            .collect();
        if !other_files.is_empty() {
            details.push(Detail {
                label: "also in",
                text: text::list(&other_files, 4),
            });
        }
        details
    }
}
