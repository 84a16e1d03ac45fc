//! Asks the `layoutlint` binary what it expects of a layout.

use std::path::Path;
use std::process::Command;
use std::{env, fmt};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host;
use crate::layout::{ENTRY, Layout};

pub struct Prediction {
    pub loads: Vec<Load>,
    pub findings: Vec<Finding>,
}

#[derive(Deserialize)]
pub struct Load {
    pub from: Option<String>,
    pub name: String,
    pub kind: Kind,
    pub resolved: Option<String>,
    pub via: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Needed,
    Dlopen,
    Preload,
}

#[derive(Deserialize)]
pub struct Finding {
    pub rule: String,
    pub severity: String,
    pub path: String,
    pub names: Vec<String>,
}

#[derive(Deserialize)]
struct Graph {
    processes: Vec<Process>,
}

#[derive(Deserialize)]
struct Process {
    loads: Vec<Load>,
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
}

pub fn predict(layout: &Layout, root: &Path) -> Result<Prediction, String> {
    let graph: Graph = ask(&["graph"], layout, root)?;
    let report: Report = ask(&["rootfs", "--fail-on", "never"], layout, root)?;
    let [process] = <[Process; 1]>::try_from(graph.processes).map_err(|processes| {
        format!(
            "the graph has {} processes for one entry point",
            processes.len()
        )
    })?;
    Ok(Prediction {
        loads: process.loads,
        findings: report.findings,
    })
}

fn ask<T: DeserializeOwned>(arguments: &[&str], layout: &Layout, root: &Path) -> Result<T, String> {
    let binary =
        env::var_os("LAYOUTLINT_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_layoutlint").into());
    let mut command = Command::new(binary);
    command
        .args(arguments)
        .arg(root)
        .args(["--entry", ENTRY, "--no-cache", "--format", "json"]);
    for (key, value) in &layout.env {
        command.arg("--env").arg(format!("{key}={value}"));
    }
    serde_json::from_str(&host::succeed(&mut command)?)
        .map_err(|error| format!("{command:?}: {error}"))
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Load {
            from,
            name,
            kind,
            resolved,
            via,
        } in &self.loads
        {
            let [from, resolved, via] =
                [from, resolved, via].map(|field| field.as_deref().unwrap_or("null"));
            writeln!(f, "  {from}: {kind:?} {name} => {resolved} (via {via})")?;
        }
        for Finding {
            rule,
            severity,
            path,
            names,
        } in &self.findings
        {
            writeln!(f, "  {severity}[{rule}] {path}: {}", names.join(", "))?;
        }
        Ok(())
    }
}
