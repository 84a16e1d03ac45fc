//! What `diff` compares besides findings: which file answers which name, and what it asks of the system.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::paths;
use crate::base::text::dotted;
use crate::diagnose::Diagnosis;
use crate::finding::{Change, Changes};
use crate::loader::Stage;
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
        let mut raise = |name: &str, floor: Vec<u64>| {
            let known = self.floors.entry(name.to_owned()).or_default();
            *known = floor.max(std::mem::take(known));
        };
        diagnosis
            .glibc_floor()
            .into_iter()
            .for_each(|floor| raise("glibc", floor));
        for trace in &diagnosis.traces {
            let found = trace
                .own_loads()
                .filter_map(|(_, load, _)| load.found)
                .filter(|(_, stage)| *stage != Stage::Loaded);
            for object in found
                .map(|(id, _)| &trace.objects[id])
                .filter(|object| !object.elf.python_module)
            {
                let (name, release) = (
                    paths::without_hash(object.name()),
                    release_of(target, object),
                );
                if let Some(cuda) = target.catalog.cuda_of(&name) {
                    let is_toolkit = family_of(target, object).is_some_and(|family| family.toolkit);
                    raise(
                        "CUDA",
                        release
                            .iter()
                            .filter(|_| is_toolkit)
                            .map(|own| own.iter().take(2).copied().collect())
                            .next()
                            .unwrap_or(vec![cuda.major]),
                    );
                }
                let origin = target
                    .owner(&object.path)
                    .map(ToString::to_string)
                    .or(release.map(|release| dotted(&release)));
                let answer = origin.map_or_else(
                    || target.show(&object.path),
                    |origin| format!("{} ({origin})", target.show(&object.path)),
                );
                self.libraries.entry(name).or_default().insert(answer);
            }
        }
    }

    pub fn changes_since(&self, old: &Self) -> Changes {
        /// `show` gets one side's value, and the other's.
        fn compare<T>(
            old: &BTreeMap<String, T>,
            new: &BTreeMap<String, T>,
            show: fn(&T, Option<&T>) -> Option<String>,
        ) -> Vec<Change> {
            let change = |name: &String| {
                let [old, new] = [(old, new), (new, old)]
                    .map(|(own, other)| show(own.get(name)?, other.get(name)));
                (old != new).then(|| Change {
                    name: name.clone(),
                    old,
                    new,
                })
            };
            old.keys()
                .chain(new.keys())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .filter_map(change)
                .collect()
        }
        Changes {
            libraries: compare(&old.libraries, &self.libraries, answers_beyond),
            floors: compare(&old.floors, &self.floors, |floor, _| Some(dotted(floor))),
            ..Changes::default()
        }
    }
}

/// The files that answer a name on one side and not on the other.
fn answers_beyond(own: &BTreeSet<String>, other: Option<&BTreeSet<String>>) -> Option<String> {
    let is_own = |answer: &&String| other.is_none_or(|theirs| !theirs.contains(*answer));
    let own: Vec<&str> = own.iter().filter(is_own).map(String::as_str).collect();
    (!own.is_empty()).then(|| own.join(", "))
}
