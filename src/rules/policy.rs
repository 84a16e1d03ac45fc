//! What the user has decided about findings: rule levels, and ignores with their reasons.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;

use crate::base::glob::Glob;
use crate::gap::{self, Gap};
use crate::judge::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Note,
    Warning,
    Error,
}

/// How the names of a rule's symptom relate, which decides how many of them an ignore must match.
#[derive(Clone, Copy)]
pub enum NameScope {
    /// They all describe one fault, so a match on any of them ignores it.
    OneFault,
    /// Each is a fault of its own, such as one undefined symbol. All of them must be ignored.
    FaultPerName,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub rule: Option<String>,
    /// Globs for a finding's path and for its names.
    pub path: Option<Glob>,
    pub name: Option<Glob>,
    pub reason: String,
    #[serde(skip)]
    used: AtomicBool,
}

impl Ignore {
    /// An ignore without a path holds everywhere.
    fn covers_path(&self, path: Option<&str>) -> bool {
        match &self.path {
            Some(glob) => path.is_some_and(|path| glob.matches(path)),
            None => true,
        }
    }

    /// An ignore without a name holds for any name.
    fn covers_name(&self, name: Option<&str>) -> bool {
        match &self.name {
            Some(glob) => name.is_some_and(|name| glob.matches(name)),
            None => true,
        }
    }

    fn unused_message(&self) -> String {
        let mut keys = Vec::new();
        if let Some(rule) = &self.rule {
            keys.push(format!("rule = \"{rule}\""));
        }
        if let Some(path) = &self.path {
            keys.push(format!("path = \"{}\"", path.as_str()));
        }
        if let Some(name) = &self.name {
            keys.push(format!("name = \"{}\"", name.as_str()));
        }
        format!(
            "the ignore with {} matches nothing ({})",
            keys.join(", "),
            self.reason
        )
    }
}

#[derive(Debug, Default)]
pub struct Policy {
    pub levels: BTreeMap<String, Level>,
    pub ignores: Vec<Ignore>,
}

impl Policy {
    /// Every ignore that matches is marked as used, so the search does not stop at the first.
    pub(super) fn ignores_symptom(
        &self,
        rule: &str,
        path: &str,
        names: &[String],
        scope: NameScope,
    ) -> bool {
        // A symptom without names gets one slot, which only an ignore without a name covers.
        let mut covered = vec![false; names.len().max(1)];
        for ignore in &self.ignores {
            let is_for_rule = ignore.rule.as_ref().is_none_or(|ignored| ignored == rule);
            if !is_for_rule || !ignore.covers_path(Some(path)) {
                continue;
            }
            for (index, is_covered) in covered.iter_mut().enumerate() {
                if ignore.covers_name(names.get(index).map(String::as_str)) {
                    *is_covered = true;
                    ignore.used.store(true, Relaxed);
                }
            }
        }
        match scope {
            NameScope::OneFault => covered.contains(&true),
            NameScope::FaultPerName => !covered.contains(&false),
        }
    }

    /// The level that the user has set for the rule, or else the judge's. `None` where the rule is off.
    pub(super) fn level_of(&self, rule: &str, judged: Severity) -> Option<Severity> {
        match self.levels.get(rule) {
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Error) => Some(Severity::Error),
            None => Some(judged),
        }
    }

    /// Only an ignore that says `rule = "unchecked"` accepts gaps. Its name may match their kind, or all their names.
    pub fn accepts_gap(&self, gap: &Gap) -> bool {
        let names = &gap.subject.names;
        let mut uncovered: Vec<&String> = names.iter().collect();
        let mut is_accepted = false;
        for ignore in &self.ignores {
            if ignore.rule.as_deref() != Some(gap::RULE)
                || !ignore.covers_path(gap.subject.path.as_deref())
            {
                continue;
            }
            let covers_kind = ignore.covers_name(Some(gap.kind.name()));
            if covers_kind || names.iter().any(|name| ignore.covers_name(Some(name))) {
                ignore.used.store(true, Relaxed);
                uncovered.retain(|name| !ignore.covers_name(Some(name)));
                is_accepted |= covers_kind || uncovered.is_empty();
            }
        }
        is_accepted
    }

    /// The ignores that have matched nothing so far, in words.
    pub fn unused(&self) -> Vec<String> {
        self.ignores
            .iter()
            .filter(|ignore| !ignore.used.load(Relaxed))
            .map(Ignore::unused_message)
            .collect()
    }
}
