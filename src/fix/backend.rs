//! A wheel's fixes in the terms of the tool that built it.

use indexmap::IndexSet;

use super::Edit;
use crate::finding::Fix;
use crate::loader::search_entries;
use crate::model::{Target, Wheel};
use crate::rules::{Group, Remedy};

/// The wheel under review that installs `file`. A fetched one is someone else's to build.
pub(super) fn own_wheel<'a>(target: &'a Target, file: &str) -> Option<&'a Wheel> {
    let site = target.scope.site.as_deref()?;
    let mut own = target
        .provenance
        .wheels
        .iter()
        .rev()
        .filter(|wheel| wheel.reviewed && !wheel.is_fetched);
    own.find(|wheel| wheel.files(site).any(|(path, _)| path == file))
}

fn search_path<'a>(target: &'a Target, edit: &'a Edit) -> Option<(&'a Wheel, &'a str, &'a str)> {
    let Edit::SearchPath {
        file,
        entry: Some(entry),
        ..
    } = edit
    else {
        return None;
    };
    Some((own_wheel(target, file)?, file, entry))
}

/// For the finding that `edits` mend. The search path is one value for all its wheel's findings, which `all` mend.
pub fn advice(target: &Target, group: &Group, edits: &[Edit], all: &[&[Edit]]) -> Option<Fix> {
    let mut steps = Vec::new();
    if let Some((wheel, ..)) = edits.iter().find_map(|edit| search_path(target, edit)) {
        let added = || {
            all.iter()
                .copied()
                .flatten()
                .filter_map(|edit| search_path(target, edit))
                .filter(|own| own.0.name == wheel.name)
        };
        let lists = added()
            .filter_map(|(_, file, _)| Some(target.tree.file(file)?.elf()?.search_path()?.1));
        let kept = lists
            .flat_map(search_entries)
            .filter(|entry| entry.starts_with('$'));
        let entries: Vec<&str> = kept
            .chain(added().map(|own| own.2))
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect();
        let backend = target
            .catalog
            .backends
            .iter()
            .find(|backend| backend.made(&wheel.generator));
        steps.extend(
            backend
                .into_iter()
                .flat_map(|backend| backend.search_path(&entries)),
        );
    }
    let required = edits.iter().filter_map(|edit| match edit {
        Edit::Require {
            metadata,
            requirement,
            ..
        } => own_wheel(target, metadata).map(|_| requirement.clone()),
        _ => None,
    });
    let bounds = group.parts.iter().filter_map(|part| match &part.remedy {
        Some(Remedy::Bound { name, version }) => Some(format!("{name}>={version}")),
        _ => None,
    });
    steps.extend(
        required
            .chain(bounds)
            .map(|line| format!("in pyproject.toml, among the dependencies: \"{line}\",")),
    );
    (!steps.is_empty()).then(|| Fix {
        text: steps.join("; "),
        checked: false,
        steps,
    })
}
