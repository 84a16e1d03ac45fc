//! Who loads what, as a tree and for Graphviz.

use std::collections::BTreeSet;

use super::style::{BAD, BOLD, DIM, LABEL, PLAIN, paint};
use crate::base::paths;
use crate::base::text::printable;
use crate::loader::{Load, LoadId, LoadKind, Stage};
use crate::model::Target;
use crate::rules::stage_name;
use crate::simulate::{Action, Evidence, Host, Step, Trace};

#[derive(Default)]
pub struct Graph {
    pub processes: Vec<GraphProcess>,
}

pub struct GraphProcess {
    /// A program's or library's path, or `import` and a module.
    pub entry: String,
    /// Every request, in order.
    pub loads: Vec<GraphEdge>,
}

pub struct GraphEdge {
    /// The file that asks.
    pub from: String,
    pub name: String,
    pub kind: LoadKind,
    /// The loaded file with links followed, or `None` where the load fails. A library that is assumed, and is not in the
    /// target, starts with `(system)`, `(driver)` or `(host)`.
    pub resolved: Option<String>,
    /// The stage of the search that found it.
    pub via: Option<String>,
    pub source: Option<GraphSource>,
    /// The load that brought the asker in.
    parent: Option<usize>,
    /// A need that an already loaded file meets, which the tree leaves out.
    repeated: bool,
}

/// How a `dlopen` is known.
#[derive(Clone, Copy)]
pub enum GraphSource {
    Note,
    Catalog,
    CallSite,
    Strings,
    Import,
    /// Nothing loads the file, so it is opened on its own.
    Alone,
}

impl GraphSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Catalog => "catalog",
            Self::CallSite => "call-site",
            Self::Strings => "strings",
            Self::Import => "import",
            Self::Alone => "alone",
        }
    }
}

impl Graph {
    pub fn add(&mut self, target: &Target, traces: &[std::sync::Arc<Trace>]) {
        self.processes
            .extend(traces.iter().map(|trace| GraphProcess {
                entry: trace.entry.name.to_string(),
                loads: edges(target, trace),
            }));
    }

    pub fn text(&self) -> String {
        self.processes.iter().map(GraphProcess::tree).collect()
    }

    pub fn dot(&self) -> String {
        let mut lines = BTreeSet::new();
        for process in &self.processes {
            for edge in &process.loads {
                let from = if edge.parent.is_none() {
                    &process.entry
                } else {
                    &edge.from
                };
                let to = edge.resolved.as_ref().unwrap_or(&edge.name);
                let style = if edge.kind == LoadKind::Needed {
                    "solid"
                } else {
                    "dashed"
                };
                let colour = if edge.resolved.is_some() {
                    "black"
                } else {
                    "red"
                };
                lines.insert(format!(
                    "  {} [label={}, color={colour}];\n",
                    quote(to),
                    quote(paths::file_name(to))
                ));
                if from != to {
                    lines.insert(format!(
                        "  {} -> {} [style={style}, color={colour}];\n",
                        quote(from),
                        quote(to)
                    ));
                }
            }
        }
        format!(
            "digraph loads {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n",
            lines.into_iter().collect::<String>()
        )
    }
}

/// A string for Graphviz.
fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        printable(text).replace('\\', "\\\\").replace('"', "\\\"")
    )
}

impl GraphProcess {
    /// Each load below the one that brought its asker in. A chain may be very long, so this does not recurse.
    fn tree(&self) -> String {
        const DEEPEST_INDENT: usize = 40;
        let mut roots = Vec::new();
        let mut children = vec![Vec::new(); self.loads.len()];
        for (index, edge) in self.loads.iter().enumerate() {
            match edge.parent {
                _ if edge.repeated => {}
                Some(parent) => children[parent].push(index),
                None => roots.push(index),
            }
        }
        let mut out = paint(BOLD, &self.entry) + "\n";
        let mut stack: Vec<(usize, usize)> = roots.iter().rev().map(|root| (*root, 1)).collect();
        while let Some((index, depth)) = stack.pop() {
            let indent = "  ".repeat(depth.min(DEEPEST_INDENT));
            out += &format!("{indent}{}\n", self.loads[index].line());
            stack.extend(
                children[index]
                    .iter()
                    .rev()
                    .map(|child| (*child, depth + 1)),
            );
        }
        out
    }
}

impl GraphEdge {
    fn line(&self) -> String {
        let kind = match (self.kind, self.source) {
            (LoadKind::Needed, _) | (_, Some(GraphSource::Alone)) => String::new(),
            (_, Some(GraphSource::Import)) => paint(LABEL, "import "),
            (kind, _) => paint(LABEL, &format!("{} ", kind.name())),
        };
        let name = &self.name;
        let result = match &self.resolved {
            Some(path) if path == name => paint(PLAIN, path),
            Some(path) => paint(PLAIN, &format!("{name} => {path}")),
            None if self.via.is_some() => paint(BAD, &format!("{name} => fails")),
            None => paint(BAD, &format!("{name} => not found")),
        };
        format!("{kind}{result}{}", self.how())
    }

    /// How the file is found and how the load is known, where the rest of the line does not show it.
    fn how(&self) -> String {
        let mut words = Vec::new();
        if let Some(via) = self.via.as_deref()
            && via != "path"
        {
            words.push(via);
        }
        if let Some(source) = self.source
            && !matches!(source, GraphSource::Import | GraphSource::Alone)
        {
            words.push(source.name());
        }
        if words.is_empty() {
            return String::new();
        }
        paint(DIM, &format!(" [{}]", words.join(", ")))
    }
}

fn edges(target: &Target, trace: &Trace) -> Vec<GraphEdge> {
    if let (None, Host::Program(path)) = (&trace.system, &trace.entry.host) {
        return Vec::from_iter(missing_interpreter(target, path));
    }
    trace
        .loads
        .iter_enumerated()
        .map(|(id, load)| edge(target, trace, id, load))
        .collect()
}

fn missing_interpreter(target: &Target, program: &str) -> Option<GraphEdge> {
    let interpreter = target.tree.file(program)?.elf()?.interpreter.as_ref()?;
    Some(GraphEdge {
        from: target.show(program),
        name: interpreter.to_string(),
        kind: LoadKind::Needed,
        resolved: None,
        via: None,
        source: None,
        parent: None,
        repeated: false,
    })
}

fn edge(target: &Target, trace: &Trace, id: LoadId, load: &Load) -> GraphEdge {
    let asker = &trace.objects[load.from];
    let step = if load.kind == LoadKind::Dlopen {
        trace.step_of(id)
    } else {
        None
    };
    let action = step.map(|step| &step.action);
    let (from, kind) = match action {
        Some(Action::Preload(file, _)) => (&**file, LoadKind::Preload),
        _ => (&*asker.path, load.kind),
    };
    let resolved = match load.found {
        Some((object, _)) if !load.failed => Some(target.show(&trace.objects[object].path)),
        _ => None,
    };
    // What Python code loads hangs from the entry point, and not from the file that calls dlopen for it.
    let parent = match action {
        None | Some(Action::Plugin) => asker.load.map(LoadId::index),
        Some(_) => None,
    };
    GraphEdge {
        from: target.show(from),
        name: target.show(&load.name),
        kind,
        resolved,
        via: load
            .found
            .map(|(_, stage)| stage_name(trace, load.from, stage)),
        source: step.and_then(source_of),
        parent,
        repeated: load.kind == LoadKind::Needed && matches!(load.found, Some((_, Stage::Loaded))),
    }
}

fn source_of(step: &Step) -> Option<GraphSource> {
    match (&step.action, step.context.evidence) {
        (Action::Import(_), _) => Some(GraphSource::Import),
        (Action::Open, _) => Some(GraphSource::Alone),
        (_, Evidence::Note) => Some(GraphSource::Note),
        (_, Evidence::Catalog | Evidence::Configuration | Evidence::CatalogGuess) => {
            Some(GraphSource::Catalog)
        }
        (_, Evidence::CallSite) => Some(GraphSource::CallSite),
        (_, Evidence::Strings) => Some(GraphSource::Strings),
        (_, Evidence::Execution) => None,
    }
}
