//! Every search for one library, stage by stage.

use indexmap::{IndexMap, IndexSet};

use super::style::{BOLD, DIM, GOOD, labelled, paint};
use crate::base::{paths, text};
use crate::loader::{Load, ObjectId, Stage};
use crate::model::Target;
use crate::rules::looks;
use crate::simulate::Trace;

/// `libz` and `libz.so` both stand for `libz.so.1`.
fn is_asked(load: &Load, name: &str) -> bool {
    paths::file_name(&load.name)
        .strip_prefix(name)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
}

pub fn render(target: &Target, traces: &[std::sync::Arc<Trace>], name: &str) -> String {
    // Searches that read the same are shown once, with all who make them and all their entry points.
    let mut blocks = IndexMap::<(String, String), [IndexSet<String>; 2]>::new();
    for trace in traces {
        for load in trace.loads.iter().filter(|load| is_asked(load, name)) {
            let asker = &trace.objects[load.from];
            let (how, asker) = match (asker.file(), trace.entry.imports.is_empty()) {
                (Some(_), _) => (load.kind.name(), target.show(&asker.path)),
                (None, _) if load.from != ObjectId::PROGRAM => {
                    (load.kind.name(), format!("the system's {}", asker.name()))
                }
                (None, true) => ("opened on its own", String::new()),
                (None, false) => (load.kind.name(), "Python".to_owned()),
            };
            let [askers, entries] = blocks
                .entry((
                    format!("{} ({how})", target.show(&load.name)),
                    search(target, trace, load),
                ))
                .or_default();
            askers.extend((!asker.is_empty()).then_some(asker));
            entries.insert(trace.entry.name.to_string());
        }
    }
    let mut out = String::new();
    for ((wanted, search), lists) in &blocks {
        let [askers, entries] = lists.each_ref().map(|list| list.iter().collect::<Vec<_>>());
        let heading = match askers.len() {
            0 => wanted.clone(),
            1 => format!("{} asks for {wanted}", askers[0]),
            _ => format!("{} ask for {wanted}", text::list(&askers, 2)),
        };
        out += &format!(
            "{}\n{search}{}\n",
            paint(BOLD, &heading),
            labelled("when", &text::list(&entries, 3))
        );
    }
    if blocks.is_empty() {
        let asked = traces
            .iter()
            .flat_map(|trace| &trace.loads)
            .map(|load| paths::file_name(&load.name));
        let close = text::closest(name, asked)
            .map(|close| format!("; did you mean {close}?"))
            .unwrap_or_default();
        out += &(paint(
            BOLD,
            &format!(
                "nothing in {} asks for {name}{close}",
                target.provenance.label
            ),
        ) + "\n");
    }
    let copies: std::collections::BTreeSet<&String> = target
        .binaries
        .starting(name)
        .flat_map(|(_, paths)| paths)
        .collect();
    if !copies.is_empty() {
        out += &(paint(BOLD, "files of that name") + "\n");
        out.extend(
            copies
                .iter()
                .map(|path| labelled("file", &crate::rules::file(target, path))),
        );
    }
    out
}

fn search(target: &Target, trace: &Trace, load: &Load) -> String {
    let mut out = String::new();
    let looks = looks(target, trace, load);
    let width = looks.iter().map(|look| look.stage.len()).max().unwrap_or(0);
    for look in &looks {
        let result = paint(
            if look.result == "found" { GOOD } else { DIM },
            &look.result,
        );
        out += &format!(
            "{} {result}\n",
            labelled("looks", &format!("{:width$}  {}:", look.stage, look.path)).trim_end()
        );
    }
    out + &match load.found {
        Some((id, Stage::Loaded)) => labelled(
            "gets",
            &format!("{}, already loaded", target.show(&trace.objects[id].path)),
        ),
        Some((id, _)) if load.failed => labelled(
            "gets",
            &format!(
                "{}, which fails to load",
                target.show(&trace.objects[id].path)
            ),
        ),
        Some((id, _)) => labelled("gets", &target.show(&trace.objects[id].path)),
        None => labelled("gets", "nothing"),
    }
}
