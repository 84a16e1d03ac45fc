//! Every search for one library, stage by stage.

use std::collections::BTreeSet;
use std::sync::Arc;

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

/// A search as it is shown. Those that read the same are shown once.
#[derive(PartialEq, Eq, Hash)]
struct ShownSearch {
    wanted: String,
    lines: String,
}

/// Who makes a search, and in which entry points.
#[derive(Default)]
struct Searchers {
    askers: IndexSet<String>,
    entries: IndexSet<String>,
}

pub fn render(target: &Target, traces: &[Arc<Trace>], name: &str) -> String {
    let mut searches = IndexMap::<ShownSearch, Searchers>::new();
    for trace in traces {
        for load in trace.loads.iter().filter(|load| is_asked(load, name)) {
            let asker = asker(target, trace, load);
            let how = if asker.is_some() {
                load.kind.name()
            } else {
                "opened on its own"
            };
            let shown = ShownSearch {
                wanted: format!("{} ({how})", target.show(&load.name)),
                lines: search(target, trace, load),
            };
            let searchers = searches.entry(shown).or_default();
            searchers.askers.extend(asker);
            searchers.entries.insert(trace.entry.name.to_string());
        }
    }
    let mut out: String = searches
        .iter()
        .map(|(search, searchers)| block(search, searchers))
        .collect();
    if searches.is_empty() {
        out += &nothing_asks(target, traces, name);
    }
    let copies: BTreeSet<&String> = target
        .binaries
        .starting(name)
        .flat_map(|(_, paths)| paths)
        .collect();
    if !copies.is_empty() {
        out += &(paint(BOLD, "files of that name") + "\n");
    }
    for path in copies {
        out += &labelled("file", &crate::rules::file(target, path));
    }
    out
}

/// `None` for a file that is opened on its own.
fn asker(target: &Target, trace: &Trace, load: &Load) -> Option<String> {
    let object = &trace.objects[load.from];
    if object.file().is_some() {
        Some(target.show(&object.path))
    } else if load.from != ObjectId::PROGRAM {
        Some(format!("the system's {}", object.name()))
    } else if trace.entry.imports.is_empty() {
        None
    } else {
        Some("Python".to_owned())
    }
}

fn block(ShownSearch { wanted, lines }: &ShownSearch, searchers: &Searchers) -> String {
    let askers = Vec::from_iter(&searchers.askers);
    let heading = match askers[..] {
        [] => wanted.clone(),
        [asker] => format!("{asker} asks for {wanted}"),
        _ => format!("{} ask for {wanted}", text::list(&askers, 2)),
    };
    let entries = text::list(&Vec::from_iter(&searchers.entries), 3);
    format!(
        "{}\n{lines}{}\n",
        paint(BOLD, &heading),
        labelled("when", &entries)
    )
}

fn nothing_asks(target: &Target, traces: &[Arc<Trace>], name: &str) -> String {
    let mut line = format!("nothing in {} asks for {name}", target.provenance.label);
    let asked = traces
        .iter()
        .flat_map(|trace| &trace.loads)
        .map(|load| paths::file_name(&load.name));
    if let Some(close) = text::closest(name, asked) {
        line += &format!("; did you mean {close}?");
    }
    paint(BOLD, &line) + "\n"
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
