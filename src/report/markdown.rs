//! Markdown, for a step summary or a comment.

use super::support;
use super::text::{lines, scope, verdict};
use crate::base::text::{count, printable};
use crate::finding::{Finding, Report, Support};
use crate::judge::Severity;

/// A step summary may have 1 MiB.
const LONGEST: usize = 800 << 10;

/// A code span, in which nothing is markup, a link or a mention.
pub fn code(text: &str) -> String {
    let text: String = printable(text).chars().take(4000).collect();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    // Markup stays harmless even for a renderer that mistakes where the span ends.
    let text = text.replace('<', "\u{2039}").replace("](", "]\u{200b}(");
    format!("{fence} {text} {fence}")
}

fn section(finding: &Finding) -> String {
    let details: String = lines(finding)
        .iter()
        .map(|(label, text)| format!("- {label}: {}\n", code(text)))
        .collect();
    format!(
        "### {}: {}\n\n{}\n\n{details}\n",
        finding.severity,
        finding.rule,
        code(&finding.message)
    )
}

pub fn render(report: &Report) -> String {
    let (notes, others): (Vec<_>, Vec<_>) = report
        .findings
        .iter()
        .partition(|finding| finding.severity == Severity::Note);
    let mut blocks = vec![format!(
        "## layoutlint: {}\n\n{}\n\n",
        verdict(report),
        code(&scope(report))
    )];
    blocks.extend(others.into_iter().map(section));
    blocks.extend(
        super::text::remarks(report, super::remarks::Extent::Brief)
            .map(|(label, text)| format!("- {label}: {}\n", code(&text))),
    );
    if !report.builds.is_empty() {
        blocks.push("\n### Builds that were checked\n\n".to_owned());
    }
    blocks.extend(
        report
            .builds
            .iter()
            .map(|build| format!("- {}\n", code(build))),
    );
    if !report.support.gpus.is_empty() {
        blocks.push(format!(
            "\n### GPUs that it has code for\n\n{}",
            support_body(&report.support)
        ));
    }
    if !notes.is_empty() {
        let sections: String = notes
            .iter()
            .take(50)
            .map(|finding| section(finding))
            .collect();
        blocks.push(format!(
            "\n<details><summary>{}</summary>\n\n{sections}</details>\n",
            count(notes.len(), "note")
        ));
    }
    within_limit(blocks)
}

pub fn render_support(support: &Support) -> String {
    format!(
        "### What {} has code for\n\n{}",
        code(&support.target),
        support_body(support)
    )
}

/// Words and numbers stand as they are, which reads better in release notes.
fn prose(text: &str) -> String {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || " ,._".contains(c))
        && !text.contains(" _");
    if is_plain && !text.starts_with('_') && !text.contains("www.") {
        text.to_owned()
    } else {
        code(text)
    }
}

/// In a table, a bar ends the cell even inside a code span.
fn row(cells: [String; 5]) -> String {
    format!(
        "| {} |\n",
        cells
            .map(|cell| prose(&cell.replace('|', "\u{a6}")))
            .join(" | ")
    )
}

fn support_body(support: &Support) -> String {
    let mut out = String::new();
    if !support.gpus.is_empty() {
        let rows: String = support.gpus.iter().map(support::cells).map(row).collect();
        out = format!(
            "{}|---|---|---|---|---|\n{rows}\n{}\n\n",
            row(support::HEADINGS.map(Into::into)),
            support::LEGEND
        );
    }
    out.extend(
        support::facts(support)
            .iter()
            .map(|(label, text)| format!("- {label}: {}\n", prose(text))),
    );
    out
}

pub fn within_limit(blocks: Vec<String>) -> String {
    let mut out = String::new();
    for block in blocks {
        if out.len() + block.len() > LONGEST {
            return out + "\nThe rest is cut off here; the JSON report has all of it.\n";
        }
        out += &block;
    }
    out
}

pub fn render_probe(probed: &crate::probe::Probed) -> String {
    let failed = probed
        .checks
        .iter()
        .filter(|check| check.status == crate::probe::Status::Failed);
    let mut blocks = vec![format!(
        "## layoutlint probe: {}\n\n{}\n\n",
        super::probe::verdict(probed),
        code(&probed.target)
    )];
    blocks.extend(failed.map(|check| {
        format!(
            "- failed: {}: {}\n",
            code(&format!("{}: {}", check.entry, check.name)),
            code(&check.reason)
        )
    }));
    blocks.extend(
        probed
            .disagreements
            .iter()
            .map(|each| format!("- differs: {}\n", code(&super::probe::disagreement(each)))),
    );
    let unrun = probed
        .checks
        .iter()
        .filter(|check| check.name == crate::probe::NOTHING_CHECKED);
    blocks.extend(unrun.map(|check| {
        format!(
            "- skipped: {}: {}\n",
            code(&check.entry),
            code(&check.reason)
        )
    }));
    if !probed.gpu {
        blocks.push("- No check ran on a GPU.\n".to_owned());
    }
    within_limit(blocks)
}
