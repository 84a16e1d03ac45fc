//! What `repair` changes in each wheel, by member.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::backend::reviewed_wheel_of;
use super::requirement::Required;
use super::{Edit, Fixer};
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::model::{Extras, Target, Wheel};
use crate::rules::{FindingBuilder, Remedy};

/// The change to one member: to its search path if it is a binary, to its first lines if it is Python.
#[derive(Default)]
pub struct MemberChange {
    /// The entries that its search path gains.
    pub search_entries: IndexSet<String>,
    /// Whether the search path becomes an RPATH; `None` keeps its tag.
    pub force_rpath: Option<bool>,
    pub lines: IndexSet<String>,
    /// The number of the line that `lines` follow.
    pub after_line: u32,
}

#[derive(Default)]
pub struct WheelPlan {
    pub members: BTreeMap<String, MemberChange>,
    /// Each new member, with the one that it is a copy of.
    pub copies: BTreeMap<String, String>,
    /// By project.
    pub requirements: BTreeMap<String, Required>,
    /// The minor release of glibc to tag it for.
    pub glibc: Option<u64>,
}

/// The plans of all wheels. One wheel may be in several installations, and gets what each needs.
#[derive(Default)]
pub struct Plans {
    by_file: BTreeMap<PathBuf, WheelPlan>,
}

/// A member of a wheel under review.
struct ReviewedMember<'a> {
    wheel: &'a Wheel,
    name: String,
}

impl<'a> ReviewedMember<'a> {
    fn installed_at(target: &'a Target, path: &str) -> Option<Self> {
        let wheel = reviewed_wheel_of(target, path)?;
        let files = wheel.files(target.scope.site.as_deref()?);
        let (_, member) = files.filter(|(installed, _)| installed == path).last()?;
        let name = member.path[1..].to_owned();
        Some(Self { wheel, name })
    }

    /// The member that `edit` changes or copies. Nothing is copied from another folder, which would be vendoring.
    fn edited_by(target: &'a Target, edit: &Edit) -> Option<Self> {
        let path = match edit {
            Edit::SearchPath { file, .. } | Edit::Prepend { file, .. } => file,
            Edit::Require { metadata, .. } => metadata,
            Edit::Copy { from, to } if paths::parent(from) == paths::parent(to) => from,
            _ => return None,
        };
        Self::installed_at(target, path)
    }
}

impl Plans {
    pub fn is_empty(&self) -> bool {
        self.by_file.is_empty()
    }

    pub fn of(&self, wheel: &Path) -> Option<&WheelPlan> {
        self.by_file.get(wheel)
    }

    fn plan_for(&mut self, wheel: &Path) -> &mut WheelPlan {
        self.by_file.entry(wheel.to_owned()).or_default()
    }

    /// Adds what one installation needs.
    pub fn add(&mut self, diagnosis: &Diagnosis, fixer: &Fixer) {
        let target = diagnosis.target;
        let can_do = |edit: &Edit| ReviewedMember::edited_by(target, edit).is_some();
        for item in fixer.script(can_do) {
            if item.edits.iter().all(can_do) {
                self.add_edits(target, &item.edits);
            }
        }
        for group in fixer.findings().iter().map(|grouped| grouped.group) {
            if group.severity().is_problem() {
                self.add_tags_and_bounds(target, &group.parts);
            }
        }
    }

    /// Gives each wheel of one release the requirements that any of them gets. uv reads one wheel's metadata for all.
    pub fn share_requirements(&mut self, release: &[PathBuf]) {
        let mut shared = BTreeMap::<String, Required>::new();
        for plan in release.iter().filter_map(|wheel| self.of(wheel)) {
            for (name, required) in &plan.requirements {
                shared.entry(name.clone()).or_default().merge(required);
            }
        }
        if shared.is_empty() {
            return;
        }
        for wheel in release {
            self.plan_for(wheel).requirements = shared.clone();
        }
    }

    fn add_edits(&mut self, target: &Target, edits: &[Edit]) {
        for edit in edits {
            if let Some(member) = ReviewedMember::edited_by(target, edit) {
                let plan = self.plan_for(&member.wheel.path);
                plan.add_edit(target, member.name, edit);
            }
        }
    }

    /// These remedies change what a wheel promises. They have no edit, since no process would run otherwise.
    fn add_tags_and_bounds(&mut self, target: &Target, parts: &[FindingBuilder]) {
        for part in parts {
            match &part.remedy {
                Some(Remedy::Retag { minor }) => {
                    if let Some(wheel) = reviewed_wheel_of(target, &part.path) {
                        let plan = self.plan_for(&wheel.path);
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
        let at_fault = reviewed_wheel_of(target, file_at_fault);
        for wheel in target.provenance.wheels.iter() {
            if wheel.reviewed
                && wheel.name != name
                && at_fault.is_none_or(|at_fault| at_fault.path == wheel.path)
                && depends_on(target, wheel, name)
            {
                let plan = self.plan_for(&wheel.path);
                plan.require(target, name, version.parse().ok());
            }
        }
    }
}

/// Whether the wheel requires the project `name`, directly or not, with any of its extras.
fn depends_on(target: &Target, wheel: &Wheel, name: &str) -> bool {
    let mut packages = target.packages.named(&wheel.name);
    packages.any(|package| {
        target
            .requirements()
            .closure(package, Extras::All)
            .contains(name)
    })
}

impl WheelPlan {
    fn add_edit(&mut self, target: &Target, member: String, edit: &Edit) {
        match edit {
            Edit::Require { requirement, .. } => self.require(target, requirement, None),
            Edit::Copy { to, .. } => {
                let folder = &member[..member.len() - paths::file_name(&member).len()];
                let copy = format!("{folder}{}", paths::file_name(to));
                self.copies.insert(copy, member);
            }
            Edit::SearchPath {
                entry, force_rpath, ..
            } => {
                let change = self.members.entry(member).or_default();
                change.search_entries.extend(entry.clone());
                change.force_rpath = change.force_rpath.max(Some(*force_rpath));
            }
            Edit::Prepend {
                after_line, line, ..
            } => {
                let change = self.members.entry(member).or_default();
                // Each goes before the earlier ones, as when it was checked.
                if !change.lines.contains(line) {
                    change.lines.shift_insert(0, line.clone());
                }
                change.after_line = *after_line;
            }
            _ => {}
        }
    }

    fn require(&mut self, target: &Target, name: &str, lowest: Option<pep440_rs::Version>) {
        let machines = [target.arch.to_string()].into();
        let required = self.requirements.entry(name.to_owned()).or_default();
        required.merge(&Required { lowest, machines });
    }

    /// The new members that are copies of `member`.
    pub(super) fn copies_of(&self, member: &str) -> impl Iterator<Item = &String> {
        self.copies
            .iter()
            .filter(move |(_, original)| *original == member)
            .map(|(copy, _)| copy)
    }

    /// Each change in words.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, change) in &self.members {
            for entry in &change.search_entries {
                lines.push(format!("{name} searches {entry}"));
            }
            if change.search_entries.is_empty() && change.force_rpath == Some(true) {
                lines.push(format!("{name} has an RPATH in place of its RUNPATH"));
            }
            for line in &change.lines {
                lines.push(format!("{name} starts with: {line}"));
            }
        }
        for (copy, original) in &self.copies {
            lines.push(format!("{copy} is a copy of {original}"));
        }
        for (name, required) in &self.requirements {
            let values = match &required.lowest {
                Some(version) => vec![format!("{name}>={version}")],
                None => required.lines(name),
            };
            lines.extend(values.iter().map(|value| format!("it requires {value}")));
        }
        if let Some(minor) = self.glibc {
            lines.push(format!("it is tagged manylinux_2_{minor}"));
        }
        lines
    }
}
