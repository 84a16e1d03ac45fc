//! A wheel's fixes in the terms of the tool that built it.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::{Edit, describe};
use crate::finding::Fix;
use crate::loader::search_entries;
use crate::model::{Target, Wheel};
use crate::rules::{Group, Remedy};

/// The wheels that the user builds. A fetched one is someone else's to build.
pub fn reviewed_wheels(target: &Target) -> impl DoubleEndedIterator<Item = &Wheel> {
    let wheels = target.provenance.wheels.iter();
    wheels.filter(|wheel| wheel.reviewed && !wheel.is_fetched)
}

/// The wheel under review that installs `file`. Of two that do, the later wins.
pub fn reviewed_wheel_of<'a>(target: &'a Target, file: &str) -> Option<&'a Wheel> {
    let site = target.scope.site.as_deref()?;
    reviewed_wheels(target).rfind(|wheel| wheel.files(site).any(|(path, _)| path == file))
}

/// A search path entry that an edit gives to a file of a wheel under review.
struct Addition<'a> {
    wheel: &'a Wheel,
    file: &'a str,
    entry: &'a str,
}

impl<'a> Addition<'a> {
    fn of(target: &'a Target, edit: &'a Edit) -> Option<Self> {
        let Edit::SearchPath { file, entry, .. } = edit else {
            return None;
        };
        let entry = entry.as_deref()?;
        let wheel = reviewed_wheel_of(target, file)?;
        Some(Self { wheel, file, entry })
    }
}

/// A build sets one search path for all files of a wheel, so the value must serve all of the wheel's findings.
#[derive(Default)]
struct WheelSearchPath<'a> {
    /// The relative entries that the edited files have already.
    kept: IndexSet<&'a str>,
    added: IndexSet<&'a str>,
}

/// Says how to make fixes last, by changing the build.
pub struct BuildAdvice<'a> {
    target: &'a Target,
    /// By the wheel's name.
    search_paths: FxHashMap<&'a str, WheelSearchPath<'a>>,
}

impl<'a> BuildAdvice<'a> {
    /// `all_edits` are those of each finding's best fix.
    pub fn new(target: &'a Target, all_edits: impl Iterator<Item = &'a Edit>) -> Self {
        let mut search_paths = FxHashMap::<&str, WheelSearchPath>::default();
        for addition in all_edits.filter_map(|edit| Addition::of(target, edit)) {
            let search_path = search_paths.entry(&addition.wheel.name).or_default();
            search_path.added.insert(addition.entry);
            let elf = target.tree.file(addition.file).and_then(|file| file.elf());
            if let Some((_, list)) = elf.and_then(|elf| elf.search_path()) {
                let relative = search_entries(list).filter(|entry| entry.starts_with('$'));
                search_path.kept.extend(relative);
            }
        }
        Self {
            target,
            search_paths,
        }
    }

    /// The advice for the finding of `group`, whose best fix is `edits`.
    pub fn for_finding(&self, group: &Group, edits: &[Edit]) -> Option<Fix> {
        let mut steps = self.search_path_steps(edits).unwrap_or_default();
        for edit in edits {
            if let Edit::Require {
                metadata,
                requirement,
                ..
            } = edit
                && reviewed_wheel_of(self.target, metadata).is_some()
            {
                steps.push(dependency_step(requirement));
            }
        }
        for part in &group.parts {
            if let Some(Remedy::Bound { name, version }) = &part.remedy {
                steps.push(dependency_step(&format!("{name}>={version}")));
            }
        }
        if steps.is_empty() {
            return None;
        }
        Some(describe::hint(steps))
    }

    fn search_path_steps(&self, edits: &[Edit]) -> Option<Vec<String>> {
        let addition = edits
            .iter()
            .find_map(|edit| Addition::of(self.target, edit));
        let wheel = addition?.wheel;
        let search_path = self.search_paths.get(wheel.name.as_str())?;
        let entries = search_path.kept.union(&search_path.added);
        let entries: Vec<&str> = entries.copied().collect();
        let mut backends = self.target.catalog.backends.iter();
        let backend = backends.find(|backend| backend.made(&wheel.generator))?;
        Some(backend.search_path(&entries).into_iter().collect())
    }
}

fn dependency_step(requirement: &str) -> String {
    format!("in pyproject.toml, among the dependencies: \"{requirement}\",")
}
