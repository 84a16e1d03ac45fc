//! Who loads what, as a tree and for Graphviz.

use std::collections::BTreeSet;

use super::style::{BAD, BOLD, DIM, LABEL, PLAIN, paint};
use crate::base::paths;
use crate::base::text::printable;
use crate::loader::{Load, LoadId, LoadKind, Stage};
use crate::model::Target;
use crate::rules::stage_name;
use crate::simulate::{Action, Evidence, Host, Trace};

#[derive(Default)]
pub struct Graph {
    pub processes: Vec<Process>,
}

pub struct Process {
    /// A program's or library's path, or `import` and a module.
    pub entry: String,
    /// Every request, in order.
    pub loads: Vec<Edge>,
}

pub struct Edge {
    /// The file that asks.
    pub from: String,
    pub name: String,
    pub kind: LoadKind,
    /// The loaded file with links followed, or `None` where the load fails. A library that is assumed, and is not in the
    /// target, starts with `(system)`, `(driver)` or `(host)`.
    pub resolved: Option<String>,
    /// The stage of the search that found it.
    pub via: Option<String>,
    pub source: Option<Source>,
    /// The load that brought the asker in.
    parent: Option<usize>,
    repeated: bool,
}

/// How a `dlopen` is known.
#[derive(Clone, Copy)]
pub enum Source {
    Note,
    Catalog,
    CallSite,
    Strings,
    Import,
    /// Nothing loads the file, so it is opened on its own.
    Alone,
}

impl Source {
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
        self.processes.extend(traces.iter().map(|trace| Process {
            entry: trace.entry.name.to_string(),
            loads: edges(target, trace),
        }));
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        for process in &self.processes {
            out += &(paint(BOLD, &process.entry) + "\n");
            let mut children = vec![Vec::new(); process.loads.len() + 1];
            for (at, edge) in process
                .loads
                .iter()
                .enumerate()
                .filter(|(_, edge)| !edge.repeated)
            {
                children[edge.parent.map_or(0, |parent| parent + 1)].push(at);
            }
            let mut stack: Vec<(usize, usize)> =
                children[0].iter().rev().map(|at| (*at, 1)).collect();
            while let Some((at, depth)) = stack.pop() {
                out += &format!(
                    "{}{}\n",
                    "  ".repeat(depth.min(40)),
                    process.loads[at].line()
                );
                stack.extend(
                    children[at + 1]
                        .iter()
                        .rev()
                        .map(|child| (*child, depth + 1)),
                );
            }
        }
        out
    }

    pub fn dot(&self) -> String {
        let quote = |text: &str| {
            format!(
                "\"{}\"",
                printable(text).replace('\\', "\\\\").replace('"', "\\\"")
            )
        };
        let mut lines = BTreeSet::new();
        for (process, edge) in self
            .processes
            .iter()
            .flat_map(|process| process.loads.iter().map(move |edge| (process, edge)))
        {
            let from = if edge.parent.is_none() {
                &process.entry
            } else {
                &edge.from
            };
            let to = edge.resolved.as_ref().unwrap_or(&edge.name);
            let dashed = if edge.kind == LoadKind::Needed {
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
            lines.extend((from != to).then(|| {
                format!(
                    "  {} -> {} [style={dashed}, color={colour}];\n",
                    quote(from),
                    quote(to)
                )
            }));
        }
        format!(
            "digraph loads {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n",
            lines.into_iter().collect::<String>()
        )
    }
}

impl Edge {
    fn line(&self) -> String {
        let kind = match (self.kind, self.source) {
            (LoadKind::Needed, _) | (_, Some(Source::Alone)) => String::new(),
            (_, Some(Source::Import)) => paint(LABEL, "import "),
            (kind, _) => paint(LABEL, &format!("{} ", kind.name())),
        };
        let known = self
            .source
            .filter(|source| !matches!(source, Source::Import | Source::Alone))
            .map(Source::name);
        let how: Vec<&str> = self
            .via
            .as_deref()
            .filter(|via| *via != "path")
            .into_iter()
            .chain(known)
            .collect();
        let how = if how.is_empty() {
            String::new()
        } else {
            paint(DIM, &format!(" [{}]", how.join(", ")))
        };
        match &self.resolved {
            Some(path) if *path == self.name => format!("{kind}{}{how}", paint(PLAIN, path)),
            Some(path) => format!(
                "{kind}{}{how}",
                paint(PLAIN, &format!("{} => {path}", self.name))
            ),
            None if self.via.is_some() => format!(
                "{kind}{}{how}",
                paint(BAD, &format!("{} => fails", self.name))
            ),
            None => format!(
                "{kind}{}{how}",
                paint(BAD, &format!("{} => not found", self.name))
            ),
        }
    }
}

fn edges(target: &Target, trace: &Trace) -> Vec<Edge> {
    if let (None, Host::Program(path)) = (&trace.system, &trace.entry.host) {
        let interpreter = target
            .tree
            .file(path)
            .and_then(|file| file.elf()?.interpreter.clone());
        let (resolved, via, source, parent, repeated) = Default::default();
        let edge = interpreter.map(|name| Edge {
            from: target.show(path),
            name: name.to_string(),
            kind: LoadKind::Needed,
            resolved,
            via,
            source,
            parent,
            repeated,
        });
        return edge.into_iter().collect();
    }
    let edge = |(at, load): (LoadId, &Load)| {
        let step = trace.step_of(at).filter(|_| load.kind == LoadKind::Dlopen);
        let action = step.map(|step| &step.action);
        let source = step.and_then(|step| match (&step.action, step.context.evidence) {
            (Action::Import(_), _) => Some(Source::Import),
            (Action::Open, _) => Some(Source::Alone),
            (_, Evidence::Note) => Some(Source::Note),
            (_, Evidence::Catalog | Evidence::Configuration | Evidence::CatalogGuess) => {
                Some(Source::Catalog)
            }
            (_, Evidence::CallSite) => Some(Source::CallSite),
            (_, Evidence::Strings) => Some(Source::Strings),
            (_, Evidence::Execution) => None,
        });
        let (from, kind) = match action {
            Some(Action::Preload(file, _)) => (&**file, LoadKind::Preload),
            _ => (&*trace.objects[load.from].path, load.kind),
        };
        Edge {
            from: target.show(from),
            name: target.show(&load.name),
            kind,
            resolved: load
                .found
                .filter(|_| !load.failed)
                .map(|(id, _)| target.show(&trace.objects[id].path)),
            via: load
                .found
                .map(|(_, stage)| stage_name(trace, load.from, stage)),
            source,
            parent: trace.objects[load.from]
                .load
                .map(LoadId::index)
                .filter(|_| matches!(action, None | Some(Action::Plugin))),
            repeated: load.found.is_some_and(|(_, stage)| stage == Stage::Loaded)
                && load.kind == LoadKind::Needed,
        }
    };
    trace.loads.iter_enumerated().map(edge).collect()
}
