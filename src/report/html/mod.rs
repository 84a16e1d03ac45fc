//! One self-contained page: the findings with their load chains, then a search over all libraries.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use serde_json::{Value, json};

use super::support;
use super::text::{lines, remarks, scope, verdict};
use crate::base::paths;
use crate::base::text::printable;
use crate::diagnose::Diagnosis;
use crate::finding::{Finding, Link, LinkKind, Report, Support};
use crate::loader::Stage;
use crate::rules::{self, Rule};

const SCRIPT: &str = include_str!("search.js");

/// For each name, each copy that answers it, and who gets that copy.
#[derive(Default)]
pub struct Libraries(BTreeMap<String, BTreeMap<String, Users>>);

#[derive(Default)]
struct Users {
    /// The file that asks, and how.
    askers: BTreeSet<(String, String)>,
    entries: BTreeSet<String>,
}

impl Libraries {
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
                let users = self
                    .0
                    .entry(paths::file_name(&load.name).to_owned())
                    .or_default()
                    .entry(copy.unwrap_or_default())
                    .or_default();
                let stage = load
                    .found
                    .map(|(_, stage)| stage)
                    .filter(|stage| *stage != Stage::Path);
                let how = [load.kind.name().to_owned()]
                    .into_iter()
                    .chain(stage.map(|stage| rules::stage_name(trace, load.from, stage)));
                let is_direct = trace.objects[load.from].file().is_none()
                    || trace
                        .step_of(at)
                        .is_some_and(|step| step.caller == load.from && load.name.contains('/'));
                let asker = if is_direct {
                    trace.entry.name.to_string()
                } else {
                    target.show(&trace.objects[load.from].path)
                };
                users
                    .askers
                    .insert((asker, how.collect::<Vec<_>>().join(", ")));
                users.entries.insert(trace.entry.name.to_string());
            }
        }
    }

    /// Long lists are cut, which keeps the page small: everything asks for libc.
    fn json(&self) -> String {
        const MOST: usize = 40;
        let copy = |(file, users): (&String, &Users)| {
            let askers: Value = users
                .askers
                .iter()
                .take(MOST)
                .map(|(path, how)| json!([printable(path), printable(how)]))
                .collect();
            let entries: Value = users
                .entries
                .iter()
                .take(6)
                .map(|entry| printable(entry))
                .collect();
            json!({ "file": printable(file), "askers": askers, "allAskers": users.askers.len(), "entries": entries, "allEntries": users.entries.len() })
        };
        let all: Value = self
            .0
            .iter()
            .map(|(name, copies)| {
                json!([printable(name), copies.iter().map(copy).collect::<Value>()])
            })
            .collect();
        all.to_string().replace('<', "\\u003c")
    }
}

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn chain(finding: &Finding) -> String {
    let link = |link: &Link| {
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
    };
    let links: String = finding.chain.iter().map(link).collect();
    if finding.chain.len() > 1 {
        format!("<ol class=\"chain\" aria-label=\"Load chain\">{links}</ol>\n")
    } else {
        String::new()
    }
}

fn search(finding: &Finding) -> String {
    let row = |look: &crate::finding::SearchStep| {
        format!(
            "<tr><td>{}</td><td><code>{}</code></td><td>{}</td></tr>",
            escape(&look.stage),
            escape(&look.path),
            escape(&look.result)
        )
    };
    match finding.search.iter().map(row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!(
            "<table><caption>The search, stage by stage</caption><tr><th>Stage</th><th>Looks at</th><th>Result</th></tr>{rows}</table>\n"
        ),
    }
}

fn section(finding: &Finding, open: bool) -> String {
    let fact = |(label, text): &(&str, String)| {
        format!(
            "<dt>{label}</dt><dd class=\"{}\">{}</dd>",
            label.replace(' ', "-"),
            escape(text)
        )
    };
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

fn gpus(support: &Support) -> String {
    if support.gpus.is_empty() {
        return String::new();
    }
    let row = |tag: &str, cells: [String; 5]| {
        format!(
            "<tr>{}</tr>",
            cells
                .map(|cell| format!("<{tag}>{}</{tag}>", escape(&cell)))
                .concat()
        )
    };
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

pub fn render(report: &Report, libraries: &Libraries) -> String {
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
