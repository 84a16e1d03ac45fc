//! One self-contained page: the findings with their load chains, then a search over all libraries.

pub mod size;
mod treemap;

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use serde_json::{Value, json};

use super::support;
use super::text::{lines, remarks, scope, verdict};
use crate::base::paths;
use crate::base::text::printable;
use crate::diagnose::Diagnosis;
use crate::finding::{Finding, Link, LinkKind, Report, SearchStep, Support};
use crate::loader::{LoadId, Stage};
use crate::model::Target;
use crate::rules::{self, Rule};
use crate::simulate::Trace;

const SCRIPT: &str = include_str!("search.js");

/// For each name, each copy that answers it, and who gets that copy.
#[derive(Default)]
pub struct LibraryIndex(BTreeMap<String, BTreeMap<String, Users>>);

#[derive(Default)]
struct Users {
    askers: BTreeSet<Asker>,
    entries: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Asker {
    /// The file that asks, or the entry point that names the library's path.
    name: String,
    how: String,
}

impl LibraryIndex {
    pub fn add(&mut self, diagnosis: &Diagnosis) {
        let target = diagnosis.target;
        let mut described = rustc_hash::FxHashMap::default();
        for trace in &diagnosis.traces {
            for (at, load, _) in trace.own_loads() {
                let copy = load
                    .found
                    .map(|(id, _)| &trace.objects[id].path)
                    .map(|path| {
                        described
                            .entry(path)
                            .or_insert_with(|| rules::file(target, path))
                            .clone()
                    });
                let copies = self
                    .0
                    .entry(paths::file_name(&load.name).to_owned())
                    .or_default();
                let users = copies.entry(copy.unwrap_or_default()).or_default();
                users.askers.insert(Asker::of(target, trace, at));
                users.entries.insert(trace.entry.name.to_string());
            }
        }
    }

    /// For `search.js`, and safe inside a script element.
    fn json(&self) -> String {
        let mut all = Vec::new();
        for (name, copies) in &self.0 {
            let copies: Value = copies
                .iter()
                .map(|(file, users)| users.json(file))
                .collect();
            all.push(json!([printable(name), copies]));
        }
        Value::from(all).to_string().replace('<', "\\u003c")
    }
}

impl Asker {
    fn of(target: &Target, trace: &Trace, id: LoadId) -> Self {
        let load = &trace.loads[id];
        let object = &trace.objects[load.from];
        let mut how = load.kind.name().to_owned();
        if let Some((_, stage)) = load.found
            && stage != Stage::Path
        {
            how += &format!(", {}", rules::stage_name(trace, load.from, stage));
        }
        let is_direct = object.file().is_none()
            || trace
                .step_of(id)
                .is_some_and(|step| step.caller == load.from && load.name.contains('/'));
        let name = if is_direct {
            trace.entry.name.to_string()
        } else {
            target.show(&object.path)
        };
        Self { name, how }
    }
}

impl Users {
    /// Long lists are cut, which keeps the page small: everything asks for libc.
    fn json(&self, file: &str) -> Value {
        const MOST_ASKERS: usize = 40;
        const MOST_ENTRIES: usize = 6;
        let askers: Value = self
            .askers
            .iter()
            .take(MOST_ASKERS)
            .map(|asker| json!([printable(&asker.name), printable(&asker.how)]))
            .collect();
        let entries: Value = self
            .entries
            .iter()
            .take(MOST_ENTRIES)
            .map(|entry| printable(entry))
            .collect();
        json!({
            "file": printable(file),
            "askers": askers,
            "allAskers": self.askers.len(),
            "entries": entries,
            "allEntries": self.entries.len(),
        })
    }
}

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn chain_link(link: &Link) -> String {
    let edge = if link.kind == LinkKind::Entry {
        String::new()
    } else {
        format!(
            "<span class=\"edge\">{}{}</span>",
            if link.fails { "&#10007; " } else { "" },
            link.kind.name()
        )
    };
    format!(
        "<li class=\"{}{}\">{edge}<code>{}</code></li>",
        link.kind.name(),
        if link.fails { " fails" } else { "" },
        escape(&link.name)
    )
}

fn chain(finding: &Finding) -> String {
    let links: String = finding.chain.iter().map(chain_link).collect();
    if finding.chain.len() > 1 {
        format!("<ol class=\"chain\" aria-label=\"Load chain\">{links}</ol>\n")
    } else {
        String::new()
    }
}

fn search_row(look: &SearchStep) -> String {
    format!(
        "<tr><td>{}</td><td><code>{}</code></td><td>{}</td></tr>",
        escape(&look.stage),
        escape(&look.path),
        escape(&look.result)
    )
}

fn search(finding: &Finding) -> String {
    match finding.search.iter().map(search_row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!(
            "<table><caption>The search, stage by stage</caption><tr><th>Stage</th><th>Looks at</th><th>Result</th></tr>{rows}</table>\n"
        ),
    }
}

fn fact((label, text): &(&str, String)) -> String {
    format!(
        "<dt>{label}</dt><dd class=\"{}\">{}</dd>",
        label.replace(' ', "-"),
        escape(text)
    )
}

fn section(finding: &Finding, open: bool) -> String {
    let facts: String = lines(finding)
        .iter()
        .filter(|(label, _)| *label != "when")
        .map(fact)
        .collect();
    let entries = if finding.entries.len() > 1 {
        fact(&("met by", crate::base::text::list(&finding.entries, 8)))
    } else {
        String::new()
    };
    format!(
        "<details class=\"finding {severity}\"{}><summary><span class=\"level\">{severity}</span> <strong>{}</strong> <span class=\"rule\" title=\"{}\">{}</span></summary>\n{}<dl>{facts}{entries}</dl>\n{}</details>\n",
        if open { " open" } else { "" },
        escape(&finding.message),
        escape(Rule::named(finding.rule).map_or("", Rule::summary)),
        finding.rule,
        chain(finding),
        search(finding),
        severity = finding.severity,
    )
}

fn row(tag: &str, cells: [String; 5]) -> String {
    format!(
        "<tr>{}</tr>",
        cells
            .map(|cell| format!("<{tag}>{}</{tag}>", escape(&cell)))
            .concat()
    )
}

fn gpus(support: &Support) -> String {
    if support.gpus.is_empty() {
        return String::new();
    }
    let rows: String = support
        .gpus
        .iter()
        .map(|gpu| row("td", support::cells(gpu)))
        .collect();
    let facts: String = support::facts(support)
        .iter()
        .map(|(label, text)| format!("<dt>{label}</dt><dd>{}</dd>", escape(text)))
        .collect();
    format!(
        "<h2>GPUs that it has code for</h2>\n<table><caption>{}</caption>{}{rows}</table>\n<dl class=\"gaps\">{facts}</dl>\n",
        support::LEGEND,
        row("th", support::HEADINGS.map(Into::into)),
    )
}

pub fn render(report: &Report, libraries: &LibraryIndex) -> String {
    let findings = report.findings.iter().enumerate();
    let findings: String = findings
        .map(|(at, finding)| section(finding, at == 0 && finding.severity.is_problem()))
        .collect();
    let rest: String = remarks(report, super::remarks::Extent::Full)
        .map(|(label, text)| format!("<dt>{label}</dt><dd>{}</dd>", escape(&text)))
        .collect();
    let script_hash =
        base64::engine::general_purpose::STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    format!(
        include_str!("page.html"),
        verdict = escape(&verdict(report)),
        scope = escape(&scope(report)),
        style = include_str!("style.css"),
        findings = findings,
        rest = rest,
        gpus = gpus(&report.support),
        libraries = libraries.json(),
        script = SCRIPT,
        script_hash = script_hash,
    )
}
