//! What `repair` changes in each wheel, by member.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::backend::own_wheel;
use super::{Edit, Fixer};
use crate::diagnose::Diagnosis;
use crate::finding::Severity;
use crate::loader::{LoadKind, Stage};
use crate::model::{Target, Wheel};
use crate::paths;
use crate::rules::Remedy;

#[derive(Default)]
pub struct Change {
    pub added: IndexSet<String>,
    pub dropped: IndexSet<String>,
    /// Whether the search path becomes an RPATH; `None` keeps its tag.
    pub force_rpath: Option<bool>,
    pub clears_stack: bool,
    /// Lines of Python, and the number of the line that they follow.
    pub lines: (IndexSet<String>, u32),
}

#[derive(Default)]
pub struct Plan {
    pub members: BTreeMap<String, Change>,
    /// Each new member, with the one that it is a copy of.
    pub copies: BTreeMap<String, String>,
    /// By project, with the lowest version if it has one.
    pub requirements: BTreeMap<String, Option<pep440_rs::Version>>,
    /// The minor release of glibc to tag it for.
    pub glibc: Option<u64>,
}

/// By the wheel's file. One wheel may be in several installations, and gets what each needs.
#[derive(Default)]
pub struct Plans(BTreeMap<PathBuf, Plan>);

/// The wheel under review that installs `path`, and the member's name.
fn member<'a>(target: &'a Target, path: &str) -> Option<(&'a Wheel, String)> {
    let wheel = own_wheel(target, path)?;
    let (_, entry) = wheel.files(target.site.as_deref()?).filter(|(own, _)| own == path).last()?;
    Some((wheel, entry.path[1..].to_owned()))
}

/// The member that `edit` changes or copies. Nothing is copied from elsewhere, which would be vendoring.
fn edited<'a>(target: &'a Target, edit: &Edit) -> Option<(&'a Wheel, String)> {
    match edit {
        Edit::SearchPath { file, .. } | Edit::ClearStack { file } | Edit::Prepend { file, .. } => member(target, file),
        Edit::Require { metadata, .. } => member(target, metadata),
        Edit::Copy { from, to } if paths::parent(from) == paths::parent(to) => member(target, from),
        _ => None,
    }
}

/// Whether the file gets a library from outside the wheels and what their tag promises: an absolute entry may lead there.
fn needs_the_host(diagnosis: &Diagnosis, file: &str, mended: &[Edit]) -> bool {
    let is_mended = mended.iter().any(|edit| matches!(edit, Edit::SearchPath { file: own, .. } if own == file));
    diagnosis.traces.iter().any(|trace| {
        trace.loads.iter().filter(|load| *trace.objects[load.from].path == *file).any(|load| match load.found {
            Some((_, stage)) => stage == Stage::Provided,
            None => load.kind == LoadKind::Needed && !is_mended,
        })
    })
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
        let fixes = fixer.script(can_do).into_iter().map(|item| item.edits).filter(|edits| edits.iter().all(can_do));
        let edits: Vec<Edit> = fixes.flatten().collect();
        edits.iter().for_each(|edit| self.add_edit(target, edit));
        for part in fixer.groups().flat_map(|group| &group.parts) {
            match (&part.remedy, part.remedy.as_ref().and_then(|_| member(target, &part.path))) {
                (Some(Remedy::DropEntry { entry }), Some((wheel, name)))
                    if !(entry.starts_with('/') && needs_the_host(diagnosis, &part.path, &edits)) =>
                {
                    self.plan(wheel).members.entry(name).or_default().dropped.insert(entry.clone());
                }
                (Some(Remedy::Retag { minor }), Some((wheel, _))) if part.severity > Severity::Note => {
                    let plan = self.plan(wheel);
                    plan.glibc = plan.glibc.max(Some(*minor));
                }
                (Some(Remedy::Bound { name, version }), at_fault) => {
                    let is_user = |wheel: &&Wheel| {
                        let mut packages = target.packages.named(&wheel.name);
                        wheel.reviewed
                            && packages.any(|own| own.name != *name && target.closure(own, true).contains(name))
                    };
                    let users = target.wheels.iter().filter(is_user);
                    for wheel in users.filter(|wheel| at_fault.as_ref().is_none_or(|own| own.0.path == wheel.path)) {
                        let bound = self.plan(wheel).requirements.entry(name.clone()).or_default();
                        *bound = bound.take().max(version.parse().ok());
                    }
                }
                _ => {}
            }
        }
    }

    fn add_edit(&mut self, target: &Target, edit: &Edit) {
        let Some((wheel, name)) = edited(target, edit) else { return };
        let plan = self.plan(wheel);
        match edit {
            Edit::Require { requirement, .. } => drop(plan.requirements.entry(requirement.clone()).or_default()),
            Edit::Copy { to, .. } => {
                let copy = format!("{}{}", &name[..name.len() - paths::file_name(&name).len()], paths::file_name(to));
                plan.copies.insert(copy, name);
            }
            Edit::SearchPath { entry, force_rpath, .. } => {
                let change = plan.members.entry(name).or_default();
                change.added.extend(entry.clone());
                change.force_rpath = change.force_rpath.max(Some(*force_rpath));
            }
            Edit::Prepend { after_line, line, .. } => {
                let (lines, after) = &mut plan.members.entry(name).or_default().lines;
                // Each goes before the last, as when it was checked.
                if !lines.contains(line) {
                    lines.shift_insert(0, line.clone());
                }
                *after = *after_line;
            }
            Edit::ClearStack { .. } => plan.members.entry(name).or_default().clears_stack = true,
            _ => {}
        }
    }
}

impl Plan {
    /// Each change in words.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, change) in &self.members {
            lines.extend(change.added.iter().map(|entry| format!("{name} searches {entry}")));
            let shown = |entry: &String| if entry.is_empty() { "the working folder".to_owned() } else { entry.clone() };
            lines.extend(change.dropped.iter().map(|entry| format!("{name} no longer searches {}", shown(entry))));
            let becomes_rpath = change.added.is_empty() && change.force_rpath == Some(true);
            lines.extend(becomes_rpath.then(|| format!("{name} has an RPATH in place of its RUNPATH")));
            lines.extend(change.clears_stack.then(|| format!("{name} no longer asks for an executable stack")));
            lines.extend(change.lines.0.iter().map(|line| format!("{name} starts with: {line}")));
        }
        lines.extend(self.copies.iter().map(|(copy, original)| format!("{copy} is a copy of {original}")));
        let bound = |version: &Option<_>| version.as_ref().map(|version| format!(">={version}")).unwrap_or_default();
        lines.extend(self.requirements.iter().map(|(name, version)| format!("it requires {name}{}", bound(version))));
        lines.extend(self.glibc.map(|minor| format!("it is tagged manylinux_2_{minor}")));
        lines
    }
}
