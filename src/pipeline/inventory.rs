//! What `diff` compares besides findings: which file answers which name, and what it asks of the system.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::paths;
use crate::base::text::dotted;
use crate::diagnose::Diagnosis;
use crate::finding::{Change, Changes};
use crate::loader::{Object, Stage};
use crate::model::Target;
use crate::simulate::{family_of, release_of};

/// What is compared of one target.
#[derive(Default)]
pub struct Inventory {
    pub has_command: bool,
    libraries: BTreeMap<String, BTreeSet<String>>,
    floors: BTreeMap<String, Vec<u64>>,
}

impl Inventory {
    pub fn add(&mut self, diagnosis: &Diagnosis) {
        let target = diagnosis.target;
        self.has_command |= !target.startup.command.words.is_empty();
        if let Some(floor) = diagnosis.glibc_floor() {
            self.raise_floor("glibc", floor);
        }
        for trace in &diagnosis.traces {
            for (_, load, _) in trace.own_loads() {
                let Some((id, stage)) = load.found else {
                    continue;
                };
                let object = &trace.objects[id];
                if stage != Stage::Loaded && !object.elf.python_module {
                    self.add_library(target, object);
                }
            }
        }
    }

    fn raise_floor(&mut self, name: &str, floor: Vec<u64>) {
        let known = self.floors.entry(name.to_owned()).or_default();
        if floor > *known {
            *known = floor;
        }
    }

    fn add_library(&mut self, target: &Target, object: &Object) {
        let name = paths::without_hash(object.name());
        let release = release_of(target, object);
        if let Some(cuda) = target.catalog.cuda_of(&name) {
            // Only the toolkit's libraries are numbered as CUDA itself is.
            let is_toolkit = family_of(target, object).is_some_and(|family| family.toolkit);
            let floor = match &release {
                Some(release) if is_toolkit => release.iter().take(2).copied().collect(),
                _ => vec![cuda.major],
            };
            self.raise_floor("CUDA", floor);
        }
        let file = target.show(&object.path);
        let answer = match (target.owner(&object.path), release) {
            (Some(package), _) => format!("{file} ({package})"),
            (None, Some(release)) => format!("{file} ({})", dotted(&release)),
            (None, None) => file,
        };
        self.libraries.entry(name).or_default().insert(answer);
    }

    pub fn changes_since(&self, old: &Self) -> Changes {
        Changes {
            libraries: compare(&old.libraries, &self.libraries, answers_beyond),
            floors: compare(&old.floors, &self.floors, |floor, _| Some(dotted(floor))),
            ..Changes::default()
        }
    }
}

/// The names whose values read differently. `show` gets one side's value, and the other's.
fn compare<T>(
    old: &BTreeMap<String, T>,
    new: &BTreeMap<String, T>,
    show: fn(&T, Option<&T>) -> Option<String>,
) -> Vec<Change> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let mut changes = Vec::new();
    for name in names {
        let before = old.get(name).and_then(|value| show(value, new.get(name)));
        let after = new.get(name).and_then(|value| show(value, old.get(name)));
        if before != after {
            changes.push(Change {
                name: name.clone(),
                old: before,
                new: after,
            });
        }
    }
    changes
}

/// The files that answer a name on one side and not on the other.
fn answers_beyond(answers: &BTreeSet<String>, other: Option<&BTreeSet<String>>) -> Option<String> {
    let beyond: Vec<&str> = answers
        .iter()
        .filter(|answer| other.is_none_or(|other| !other.contains(*answer)))
        .map(String::as_str)
        .collect();
    if beyond.is_empty() {
        return None;
    }
    Some(beyond.join(", "))
}
