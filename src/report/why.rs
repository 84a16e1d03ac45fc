//! Every search for one library, stage by stage.

use super::style::{BOLD, DIM, GOOD, labelled, paint};
use crate::loader::{Load, Stage};
use crate::model::Target;
use crate::rules::looks;
use crate::simulate::Trace;
use crate::{paths, text};

/// `libz` and `libz.so` both stand for `libz.so.1`.
fn is_asked(load: &Load, name: &str) -> bool {
    paths::file_name(&load.name).strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
}

pub fn render(target: &Target, traces: &[std::sync::Arc<Trace>], name: &str) -> String {
    // Searches that read the same are shown once, with all their entry points.
    let mut blocks: Vec<(String, Vec<&str>)> = Vec::new();
    let mut places = rustc_hash::FxHashMap::default();
    for trace in traces {
        for load in trace.loads.iter().filter(|load| is_asked(load, name)) {
            let block = search(target, trace, load);
            let place = *places.entry(block.clone()).or_insert(blocks.len());
            match blocks.get_mut(place) {
                Some((_, entries)) if entries.last() == Some(&&*trace.entry.name) => {}
                Some((_, entries)) => entries.push(&trace.entry.name),
                None => blocks.push((block, vec![&trace.entry.name])),
            }
        }
    }
    let mut out: String = blocks
        .iter()
        .map(|(block, entries)| format!("{block}{}\n", labelled("when", &text::list(entries, 3))))
        .collect();
    if blocks.is_empty() {
        let asked = traces.iter().flat_map(|trace| &trace.loads).map(|load| paths::file_name(&load.name));
        let close = text::closest(name, asked).map(|close| format!("; did you mean {close}?")).unwrap_or_default();
        out += &(paint(BOLD, &format!("nothing in {} asks for {name}{close}", target.label)) + "\n");
    }
    let copies: std::collections::BTreeSet<&String> =
        target.binaries.starting(name).flat_map(|(_, paths)| paths).collect();
    if !copies.is_empty() {
        out += &(paint(BOLD, "files of that name") + "\n");
        out.extend(copies.iter().map(|path| labelled("file", &crate::rules::file(target, path))));
    }
    out
}

fn search(target: &Target, trace: &Trace, load: &Load) -> String {
    let heading = format!(
        "{} asks for {} ({})",
        target.show(&trace.objects[load.from].path),
        target.show(&load.name),
        load.kind.name()
    );
    let mut out = paint(BOLD, &heading) + "\n";
    let looks = looks(target, trace, load);
    let width = looks.iter().map(|look| look.stage.len()).max().unwrap_or(0);
    for look in &looks {
        let result = paint(if look.result == "found" { GOOD } else { DIM }, &look.result);
        out +=
            &format!("{} {result}\n", labelled("looks", &format!("{:width$}  {}:", look.stage, look.path)).trim_end());
    }
    out + &match load.found {
        Some((id, Stage::Loaded)) => {
            labelled("gets", &format!("{}, already loaded", target.show(&trace.objects[id].path)))
        }
        Some((id, _)) if load.failed => {
            labelled("gets", &format!("{}, which fails to load", target.show(&trace.objects[id].path)))
        }
        Some((id, _)) => labelled("gets", &target.show(&trace.objects[id].path)),
        None => labelled("gets", "nothing"),
    }
}
