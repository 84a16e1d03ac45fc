//! What `diff` compares besides findings: which file answers which name, and what it asks of the system.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::paths;
use crate::base::text::dotted;
use crate::diagnose::Diagnosis;
use crate::diagnose::size::ledger;
use crate::finding::{Change, Changes, SizeChange};
use crate::loader::{Object, Stage};
use crate::model::{Manager, Target};
use crate::simulate::{family_of, release_of};

/// What is compared of one target.
#[derive(Default)]
pub struct Inventory {
    pub has_command: bool,
    libraries: BTreeMap<String, BTreeSet<String>>,
    floors: BTreeMap<String, Vec<u64>>,
    /// The installed Python distributions.
    packages: BTreeSet<String>,
    /// The dotted names of the modules in the wheels under review, or of the top-level ones of an installation.
    modules: BTreeSet<String>,
    /// The unpacked size of each package; of several builds, the largest.
    sizes: BTreeMap<String, u64>,
}

impl Inventory {
    pub fn add(&mut self, diagnosis: &Diagnosis) {
        let target = diagnosis.target;
        self.has_command |= !target.startup.command.words.is_empty();
        self.add_python(diagnosis);
        for (name, bytes) in ledger::bytes_by_package(&ledger::files(target)) {
            let known = self.sizes.entry(name).or_default();
            *known = bytes.max(*known);
        }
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

    fn add_python(&mut self, diagnosis: &Diagnosis) {
        let target = diagnosis.target;
        let packages = target
            .packages
            .iter()
            .filter(|package| package.manager == Manager::Pip);
        self.packages
            .extend(packages.map(|package| package.name.clone()));
        let Some(site) = &target.scope.site else {
            let traces = diagnosis
                .traces
                .iter()
                .chain(diagnosis.simulation.idle_traces());
            self.modules
                .extend(traces.filter_map(|trace| Some(trace.entry.single_import()?.1.to_owned())));
            return;
        };
        for wheel in target
            .provenance
            .wheels
            .iter()
            .filter(|wheel| wheel.reviewed)
        {
            self.modules.extend(
                wheel
                    .files(site)
                    .filter_map(|(path, _)| module_at(paths::below(&path, site)?)),
            );
        }
    }

    /// Of a package that is gone as a whole, only the package.
    fn modules_beyond(&self, new: &Self) -> Vec<String> {
        let gone = &self.modules - &new.modules;
        let is_outermost = |module: &&String| {
            let mut parents = module.match_indices('.').map(|(end, _)| &module[..end]);
            !parents.any(|parent| gone.contains(parent))
        };
        gone.iter().filter(is_outermost).cloned().collect()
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

    fn sizes_since(&self, old: &Self) -> Vec<SizeChange> {
        let names: BTreeSet<&String> = old.sizes.keys().chain(self.sizes.keys()).collect();
        let mut changes = Vec::new();
        for name in names {
            let [old, new] = [old, self].map(|side| side.sizes.get(name).copied().unwrap_or(0));
            if old != new {
                changes.push(SizeChange {
                    name: name.clone(),
                    old,
                    new,
                });
            }
        }
        changes.sort_by_key(|change| std::cmp::Reverse(change.old.abs_diff(change.new)));
        changes
    }

    pub fn changes_since(&self, old: &Self) -> Changes {
        Changes {
            libraries: compare(&old.libraries, &self.libraries, answers_beyond),
            floors: compare(&old.floors, &self.floors, |floor, _| Some(dotted(floor))),
            vanished_packages: old.packages.difference(&self.packages).cloned().collect(),
            sizes: self.sizes_since(old),
            vanished_modules: old.modules_beyond(self),
            ..Changes::default()
        }
    }
}

/// The dotted name of the source or extension at this path below site-packages.
fn module_at(relative: &str) -> Option<String> {
    let (stem, suffix) = relative.split_once('.')?;
    let is_module = suffix == "py"
        || (suffix.ends_with("so")
            && (suffix.starts_with("cpython-") || suffix.starts_with("abi3")));
    is_module.then(|| stem.trim_end_matches("/__init__").replace('/', "."))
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
