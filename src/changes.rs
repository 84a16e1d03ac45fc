//! What a release changes besides its findings: which file answers which name, and what it asks of the system.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::finding::Finding;
use crate::loader::Stage;
use crate::paths;
use crate::scenario::{Analysis, family_of, release_of};
use crate::text::{dotted, numbers};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Changes {
    /// The old target, in words.
    pub old: String,
    /// The findings that are gone.
    pub mended: Vec<Finding>,
    /// Libraries that are added, dropped, or answered by another file or release.
    pub libraries: Vec<Change>,
    /// The lowest `glibc` and `CUDA` that will do, where they have moved.
    pub floors: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub name: String,
    /// Null for what is added.
    pub old: Option<String>,
    /// Null for what is dropped.
    pub new: Option<String>,
}

/// What is compared of one target.
#[derive(Default)]
pub struct Inventory {
    libraries: BTreeMap<String, BTreeSet<String>>,
    floors: BTreeMap<String, Vec<u64>>,
}

impl Inventory {
    pub fn add(&mut self, analysis: &Analysis) {
        let target = analysis.target;
        let mut raise = |name: &str, floor: Vec<u64>| {
            let known = self.floors.entry(name.to_owned()).or_default();
            *known = floor.max(std::mem::take(known));
        };
        for binary in target.binaries.all.iter().filter(|binary| analysis.covers(&binary.path)) {
            let versions = binary.elf.symbols.needed_versions().filter(|(_, version)| !version.weak);
            versions
                .filter_map(|(_, version)| version.name.strip_prefix("GLIBC_2."))
                .for_each(|rest| raise("glibc", numbers(&format!("2.{rest}"))));
        }
        for run in &analysis.runs {
            let found =
                run.own_loads().filter_map(|(_, load, _)| load.found).filter(|(_, stage)| *stage != Stage::Loaded);
            for object in found.map(|(id, _)| &run.objects[id]).filter(|object| !object.elf.python_module) {
                let (name, release) = (paths::without_hash(object.name()), release_of(target, object));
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
                let origin =
                    target.owner(&object.path).map(ToString::to_string).or(release.map(|release| dotted(&release)));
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
                let [old, new] = [(old, new), (new, old)].map(|(own, other)| show(own.get(name)?, other.get(name)));
                (old != new).then(|| Change { name: name.clone(), old, new })
            };
            old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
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

impl Changes {
    /// Each change with a label, the weightiest first.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines: Vec<_> =
            self.mended.iter().map(|finding| ("mended", format!("{}: {}", finding.rule, finding.message))).collect();
        for Change { name, old, new } in &self.floors {
            let [from, to] = [old, new].map(|floor| floor.as_deref().unwrap_or("none"));
            lines.push((
                if numbers(to) > numbers(from) { "raised" } else { "lowered" },
                format!("the {name} floor, from {from} to {to}"),
            ));
        }
        let mut libraries = Vec::new();
        // Libraries that stay in place and move with one package share a line.
        let mut upgrades = BTreeMap::<(&str, &str), Vec<&str>>::new();
        for Change { name, old, new } in &self.libraries {
            match (old, new) {
                (Some(old), Some(new)) => match (old.rsplit_once(" ("), new.rsplit_once(" (")) {
                    (Some((a, from)), Some((b, to))) if a == b => upgrades.entry((from, to)).or_default().push(name),
                    _ => libraries.push(("moved", format!("{name}: from {old} to {new}"))),
                },
                (None, Some(file)) => libraries.push(("added", format!("{name}: {file}"))),
                (Some(file), None) => libraries.push(("dropped", format!("{name}: {file}"))),
                (None, None) => {}
            }
        }
        libraries.sort();
        let upgrades = upgrades.iter().map(|((from, to), names)| {
            (
                "changed",
                format!(
                    "from {} to {}: {}",
                    from.trim_end_matches(')'),
                    to.trim_end_matches(')'),
                    crate::text::list(names, 4)
                ),
            )
        });
        lines.into_iter().chain(libraries).chain(upgrades).collect()
    }
}
