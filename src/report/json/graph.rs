//! Who loads what, as `docs/schema/graph.json` describes it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Document;
use crate::report::graph;

#[derive(Serialize, JsonSchema)]
pub struct Graph<'a> {
    processes: Vec<Process<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Process<'a> {
    /// A program's or library's path, or `import` and a module.
    entry: &'a str,
    /// Every request, in order.
    loads: Vec<Edge<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Edge<'a> {
    /// The file that asks.
    from: &'a str,
    name: &'a str,
    /// `needed`, `dlopen` or `preload`.
    kind: &'static str,
    /// The loaded file with links followed, or null where the load fails. A library that is assumed, and is not in the
    /// target, starts with `(system)`, `(driver)` or `(host)`.
    resolved: Option<&'a str>,
    /// The stage of the search that found it.
    via: Option<&'a str>,
    /// How a `dlopen` is known: `note`, `catalog`, `call-site`, `strings`, `import`, or `alone` for a file that nothing loads.
    source: Option<&'static str>,
}

impl Document for graph::Graph {
    type Body<'a> = Graph<'a>;

    fn body(&self) -> Graph<'_> {
        Graph {
            processes: self.processes.iter().map(process).collect(),
        }
    }
}

fn edge(edge: &graph::GraphEdge) -> Edge<'_> {
    Edge {
        from: &edge.from,
        name: &edge.name,
        kind: edge.kind.name(),
        resolved: edge.resolved.as_deref(),
        via: edge.via.as_deref(),
        source: edge.source.map(graph::GraphSource::name),
    }
}

fn process(process: &graph::GraphProcess) -> Process<'_> {
    Process {
        entry: &process.entry,
        loads: process.loads.iter().map(edge).collect(),
    }
}
