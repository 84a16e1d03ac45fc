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

#[derive(Debug, Default)]
pub struct Policy {
    pub levels: BTreeMap<String, Level>,
    pub ignores: Vec<Ignore>,
}

impl Policy {
    /// The severity that one symptom ends up with; `None` where it is ignored.
    ///
    /// With `each_name`, every name is a fault of its own, and all must be ignored.
    pub fn weigh(
        &self,
        rule: &str,
        path: &str,
        names: &[String],
        each_name: bool,
        severity: Severity,
    ) -> Option<Severity> {
        let applies = |ignore: &&Ignore| {
            ignore.rule.as_ref().is_none_or(|own| own == rule)
                && ignore.path.as_ref().is_none_or(|glob| glob.matches(path))
        };
        let mut covered = vec![false; names.len().max(1)];
        for ignore in self.ignores.iter().filter(applies) {
            for (at, is_covered) in covered.iter_mut().enumerate() {
                if ignore
                    .name
                    .as_ref()
                    .is_none_or(|glob| names.get(at).is_some_and(|name| glob.matches(name)))
                {
                    *is_covered = true;
                    ignore.used.store(true, Relaxed);
                }
            }
        }
        let is_ignored = if each_name {
            !covered.contains(&false)
        } else {
            covered.contains(&true)
        };
        match self.levels.get(rule) {
            _ if is_ignored => None,
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Error) => Some(Severity::Error),
            None => Some(severity),
        }
    }

    /// Only an ignore that says `rule = "unchecked"` accepts gaps. Its name may match their kind, or all their names.
    pub fn accepts_gap(&self, gap: &Gap) -> bool {
        let path = gap.subject.path.as_deref();
        let mut waiting: Vec<&String> = gap.subject.names.iter().collect();
        let mut is_accepted = false;
        for ignore in self
            .ignores
            .iter()
            .filter(|ignore| ignore.rule.as_deref() == Some(gap::RULE))
        {
            if ignore
                .path
                .as_ref()
                .is_some_and(|glob| !path.is_some_and(|path| glob.matches(path)))
            {
                continue;
            }
            let is_for_all = ignore
                .name
                .as_ref()
                .is_none_or(|glob| glob.matches(gap.kind.name()));
            let matches =
                |name: &String| ignore.name.as_ref().is_some_and(|glob| glob.matches(name));
            if is_for_all || gap.subject.names.iter().any(matches) {
                ignore.used.store(true, Relaxed);
                waiting.retain(|name| !matches(name));
                is_accepted |= is_for_all || waiting.is_empty();
            }
        }
        is_accepted
    }

    /// The ignores that have matched nothing so far, in words.
    pub fn unused(&self) -> Vec<String> {
        let describe = |ignore: &Ignore| {
            let [path, name] =
                [&ignore.path, &ignore.name].map(|glob| glob.as_ref().map(Glob::as_str));
            let keys = [
                ("rule", ignore.rule.as_deref()),
                ("path", path),
                ("name", name),
            ];
            let set: Vec<String> = keys
                .iter()
                .filter_map(|(key, value)| Some(format!("{key} = \"{}\"", value.as_ref()?)))
                .collect();
            format!(
                "the ignore with {} matches nothing ({})",
                set.join(", "),
                ignore.reason
            )
        };
        self.ignores
            .iter()
            .filter(|ignore| !ignore.used.load(Relaxed))
            .map(describe)
            .collect()
    }
}
