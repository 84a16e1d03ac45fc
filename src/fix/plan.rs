//! What `repair` changes in each wheel, by member.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::backend::own_wheel;
use super::requirement::Required;
use super::{Edit, Fixer};
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::model::{Target, Wheel};
use crate::rules::Remedy;

#[derive(Default)]
pub struct Change {
    pub added: IndexSet<String>,
    /// Whether the search path becomes an RPATH; `None` keeps its tag.
    pub force_rpath: Option<bool>,
    /// Lines of Python, and the number of the line that they follow.
    pub lines: (IndexSet<String>, u32),
}

#[derive(Default)]
pub struct Plan {
    pub members: BTreeMap<String, Change>,
    /// Each new member, with the one that it is a copy of.
    pub copies: BTreeMap<String, String>,
    /// By project.
    pub requirements: BTreeMap<String, Required>,
    /// The minor release of glibc to tag it for.
    pub glibc: Option<u64>,
}

/// By the wheel's file. One wheel may be in several installations, and gets what each needs.
#[derive(Default)]
pub struct Plans(BTreeMap<PathBuf, Plan>);

/// The wheel under review that installs `path`, and the member's name.
fn member<'a>(target: &'a Target, path: &str) -> Option<(&'a Wheel, String)> {
    let wheel = own_wheel(target, path)?;
    let (_, entry) = wheel
        .files(target.scope.site.as_deref()?)
        .filter(|(own, _)| own == path)
        .last()?;
    Some((wheel, entry.path[1..].to_owned()))
}

/// The member that `edit` changes or copies. Nothing is copied from elsewhere, which would be vendoring.
fn edited<'a>(target: &'a Target, edit: &Edit) -> Option<(&'a Wheel, String)> {
    match edit {
        Edit::SearchPath { file, .. } | Edit::Prepend { file, .. } => member(target, file),
        Edit::Require { metadata, .. } => member(target, metadata),
        Edit::Copy { from, to } if paths::parent(from) == paths::parent(to) => member(target, from),
        _ => None,
    }
}

impl Plans {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, wheel: &Path) -> Option<&Plan> {
        self.0.get(wheel)
    }

    fn plan(&mut self, wheel: &Wheel) -> &mut Plan {
        self.0.entry(wheel.path.clone()).or_default()
    }

    pub fn add(&mut self, diagnosis: &Diagnosis, fixer: &Fixer) {
        let target = diagnosis.target;
        let can_do = |edit: &Edit| edited(target, edit).is_some();
        let fixes = fixer
            .script(can_do)
            .into_iter()
            .map(|item| item.edits)
            .filter(|edits| edits.iter().all(can_do));
        let edits: Vec<Edit> = fixes.flatten().collect();
        edits.iter().for_each(|edit| self.add_edit(target, edit));
        let groups = fixer
            .findings()
            .iter()
            .map(|(_, group)| group)
            .filter(|group| group.severity().is_problem());
        for part in groups.flat_map(|group| &group.parts) {
            match &part.remedy {
                Some(Remedy::Retag { minor }) => {
                    if let Some(wheel) = own_wheel(target, &part.path) {
                        let plan = self.plan(wheel);
                        plan.glibc = plan.glibc.max(Some(*minor));
                    }
                }
                Some(Remedy::Bound { name, version }) => {
                    self.add_bound(target, &part.path, name, version)
                }
                _ => {}
            }
        }
    }

    /// The wheel of the file at fault gets the bound. Where that is someone else's, each wheel that leads to `name` does.
    fn add_bound(&mut self, target: &Target, file_at_fault: &str, name: &str, version: &str) {
        let at_fault = own_wheel(target, file_at_fault);
        for wheel in target
            .provenance
            .wheels
            .iter()
            .filter(|wheel| wheel.reviewed && wheel.name != name)
        {
            let is_user = target
                .packages
                .named(&wheel.name)
                .any(|package| target.requirements().closure(package, true).contains(name));
            if is_user && at_fault.is_none_or(|at_fault| at_fault.path == wheel.path) {
                self.plan(wheel).require(target, name, version.parse().ok());
            }
        }
    }

    /// Gives each wheel of one release the requirements that any of them gets. uv reads one wheel's metadata for all.
    pub fn share_requirements(&mut self, release: &[PathBuf]) {
        let mut shared = BTreeMap::<String, Required>::new();
        for (name, required) in release
            .iter()
            .filter_map(|wheel| self.of(wheel))
            .flat_map(|plan| &plan.requirements)
        {
            shared.entry(name.clone()).or_default().merge(required);
        }
        if shared.is_empty() {
            return;
        }
        for wheel in release {
            self.0.entry(wheel.clone()).or_default().requirements = shared.clone();
        }
    }

    fn add_edit(&mut self, target: &Target, edit: &Edit) {
        let Some((wheel, name)) = edited(target, edit) else {
            return;
        };
        let plan = self.plan(wheel);
        match edit {
            Edit::Require { requirement, .. } => plan.require(target, requirement, None),
            Edit::Copy { to, .. } => {
                let copy = format!(
                    "{}{}",
                    &name[..name.len() - paths::file_name(&name).len()],
                    paths::file_name(to)
                );
                plan.copies.insert(copy, name);
            }
            Edit::SearchPath {
                entry, force_rpath, ..
            } => {
                let change = plan.members.entry(name).or_default();
                change.added.extend(entry.clone());
                change.force_rpath = change.force_rpath.max(Some(*force_rpath));
            }
            Edit::Prepend {
                after_line, line, ..
            } => {
                let (lines, after) = &mut plan.members.entry(name).or_default().lines;
                // Each goes before the last, as when it was checked.
                if !lines.contains(line) {
                    lines.shift_insert(0, line.clone());
                }
                *after = *after_line;
            }
            _ => {}
        }
    }
}

impl Plan {
    fn require(&mut self, target: &Target, name: &str, lowest: Option<pep440_rs::Version>) {
        let required = Required {
            lowest,
            machines: [target.arch.to_string()].into(),
        };
        self.requirements
            .entry(name.to_owned())
            .or_default()
            .merge(&required);
    }

    /// Each change in words.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, change) in &self.members {
            lines.extend(
                change
                    .added
                    .iter()
                    .map(|entry| format!("{name} searches {entry}")),
            );
            let becomes_rpath = change.added.is_empty() && change.force_rpath == Some(true);
            lines.extend(
                becomes_rpath.then(|| format!("{name} has an RPATH in place of its RUNPATH")),
            );
            lines.extend(
                change
                    .lines
                    .0
                    .iter()
                    .map(|line| format!("{name} starts with: {line}")),
            );
        }
        lines.extend(
            self.copies
                .iter()
                .map(|(copy, original)| format!("{copy} is a copy of {original}")),
        );
        for (name, required) in &self.requirements {
            match &required.lowest {
                Some(version) => lines.push(format!("it requires {name}>={version}")),
                None => lines.extend(
                    required
                        .lines(name)
                        .iter()
                        .map(|line| format!("it requires {line}")),
                ),
            }
        }
        lines.extend(
            self.glibc
                .map(|minor| format!("it is tagged manylinux_2_{minor}")),
        );
        lines
    }
}
