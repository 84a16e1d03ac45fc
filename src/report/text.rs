//! Findings for people to read.

use anstyle::Style;

use super::remarks::{self, Extent};
use super::style::{self, BOLD, DIM, GOOD, labelled, paint};
use crate::base::text::{count, list, printable};
use crate::finding::{Finding, Fix, Link, LinkKind, Report};
use crate::judge::Severity;
use crate::loader::LoadKind;

const MOST_FIXES: usize = 3;

pub fn render(report: &Report, show_notes: bool) -> String {
    let mut out = String::new();
    for finding in &report.findings {
        if show_notes || finding.severity.is_problem() {
            out += &render_finding(finding, report.prefix.as_deref());
            out.push('\n');
        }
    }
    let extent = if show_notes {
        Extent::Full
    } else {
        Extent::Brief
    };
    for (label, text) in remarks(report, extent) {
        out += &style::remark(label, &text);
    }
    let hides_notes = !show_notes && report.count(Severity::Note) > 0;
    let hint = if hides_notes { " (see --notes)" } else { "" };
    out += &paint(verdict_style(report), &verdict(report));
    out += &paint(DIM, &format!("{hint} in {}", scope(report)));
    out + "\n"
}

fn verdict_style(report: &Report) -> Style {
    if report.fails_on_unchecked() {
        return style::of(Severity::Error);
    }
    match report.findings.iter().map(|finding| finding.severity).max() {
        Some(worst) if worst.is_problem() => style::of(worst),
        _ => GOOD.bold(),
    }
}

/// What the findings do not tell, with a label for each line.
pub fn remarks(report: &Report, extent: Extent) -> impl Iterator<Item = (&'static str, String)> {
    let mut lines = Vec::new();
    if let Some(changes) = &report.changes {
        lines.extend(changes.lines());
    }
    for line in remarks::assumed(report, extent) {
        lines.push(("assumed", line));
    }
    for line in remarks::unchecked(report, extent) {
        lines.push(("unchecked", line));
    }
    for line in &report.unused_ignores {
        lines.push(("unused", line.clone()));
    }
    lines.extend(report.repairs.iter().cloned());
    lines.into_iter()
}

/// A finding as plain lines, for formats that frame it themselves.
pub fn body(finding: &Finding) -> String {
    let mut out = printable(&finding.message).into_owned();
    for (label, text) in lines(finding) {
        out += &format!("\n{label}: {}", printable(&text));
    }
    out
}

/// "2 errors, 1 note". A run with gaps never reads as plainly clean.
pub fn verdict(report: &Report) -> String {
    let new = if report.changes.is_some() || report.in_baseline > 0 {
        "new "
    } else {
        ""
    };
    let mut parts = Vec::new();
    if report.count(Severity::Error) + report.count(Severity::Warning) == 0 {
        let limit = if report.gaps.is_empty() {
            ""
        } else {
            " in what was checked"
        };
        parts.push(format!("no {new}problems{limit}"));
    }
    for severity in [Severity::Error, Severity::Warning, Severity::Note] {
        let number = report.count(severity);
        if number > 0 {
            parts.push(count(number, &format!("{new}{severity}")));
        }
    }
    let accepted = report.in_baseline + report.gaps_in_baseline;
    if accepted > 0 {
        parts.push(format!("{accepted} in the baseline"));
    }
    if report.fails_on_unchecked() {
        let gaps = report.counted_gaps().count();
        parts.push(format!("{gaps} unchecked, which --strict fails"));
    }
    parts.join(", ")
}

pub fn scope(report: &Report) -> String {
    format!(
        "{}: {}, {}",
        report.target,
        count(report.elf_files, "binary"),
        count(report.processes, "process")
    )
}

/// Paths within `prefix` are shown relative to it, but for those in a fix, which is there to be pasted.
fn render_finding(finding: &Finding, prefix: Option<&str>) -> String {
    let mut out = paint(
        style::of(finding.severity),
        &format!("{}[{}]", finding.severity, finding.rule),
    );
    out += &paint(BOLD, &format!(": {}", finding.message));
    out.push('\n');
    for (label, mut text) in lines(finding) {
        let is_fix = matches!(label, "fix" | "or" | "hint" | "next");
        if !is_fix && let Some(prefix) = prefix {
            text = without_prefix(&text, prefix);
        }
        out += &labelled(label, &text);
    }
    out
}

/// Drops the folder `prefix` from each word that starts with it.
fn without_prefix(text: &str, prefix: &str) -> String {
    format!(" {text}").replace(&format!(" {prefix}/"), " ")[1..].to_owned()
}

/// What stands below a finding's message, in every format that has room for it.
pub fn lines(finding: &Finding) -> Vec<(&'static str, String)> {
    let mut lines = vec![("in", place(finding))];
    if !finding.builds.is_empty() {
        lines.push(("builds", list(&finding.builds, 6)));
    }
    if finding.chain.len() > 1 || finding.entries.len() > 1 {
        lines.push(("when", when(finding)));
    }
    for detail in &finding.details {
        lines.push((detail.label, detail.text.clone()));
    }
    if let Some(is_reached) = finding.is_reached_by_command {
        let words = if is_reached {
            "reaches it"
        } else {
            "was not seen to reach it"
        };
        lines.push(("command", words.to_owned()));
    }
    if let Some(level) = level(finding) {
        lines.push(("level", level));
    }
    let mut follows_checked = false;
    for fix in finding.fixes.iter().take(MOST_FIXES) {
        let label = if !fix.checked {
            "hint"
        } else if follows_checked {
            "or"
        } else {
            "fix"
        };
        lines.extend(fix_lines(fix, label));
        follows_checked = fix.checked;
    }
    lines
}

/// The file, with the package and the layer that it comes from.
fn place(finding: &Finding) -> String {
    let origin: Vec<&str> = finding
        .package
        .iter()
        .chain(&finding.layer)
        .map(String::as_str)
        .collect();
    if origin.is_empty() {
        return finding.path.clone();
    }
    format!("{} ({})", finding.path, origin.join(", "))
}

/// The way from the first entry point to the fault.
fn when(finding: &Finding) -> String {
    let links: Vec<String> = finding.chain.iter().map(link_words).collect();
    let mut text = links.join(" > ");
    let others = finding.entries.len().saturating_sub(1);
    if others > 0 {
        text += &format!("   (and {})", count(others, "other entry point"));
    }
    text
}

fn link_words(link: &Link) -> String {
    match link.kind {
        LinkKind::Load(LoadKind::Dlopen | LoadKind::Preload) => {
            format!("{} {}", link.kind.name(), link.name)
        }
        LinkKind::Alone => format!("opening {}", link.name),
        _ => link.name.clone(),
    }
}

/// Why the finding has its severity, where the judge gives reasons.
fn level(finding: &Finding) -> Option<String> {
    let reasons = finding.verdict.explanation().join("; ");
    if reasons.is_empty() {
        return None;
    }
    let lead = if finding.verdict.is_configured {
        ""
    } else {
        "only a "
    };
    Some(format!("{lead}{}, as {reasons}", finding.severity))
}

/// One line for each step of the fix. The first gets `first_label`.
fn fix_lines(fix: &Fix, first_label: &'static str) -> Vec<(&'static str, String)> {
    let steps = if fix.steps.is_empty() {
        std::slice::from_ref(&fix.text)
    } else {
        &fix.steps
    };
    let mut lines = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let alternative = step.strip_prefix("or ");
        let label = match alternative {
            _ if index == 0 => first_label,
            Some(_) => "or",
            None => "next",
        };
        let mut text = alternative.unwrap_or(step).to_owned();
        if fix.checked && index + 1 == steps.len() {
            text += "   (checked)";
        }
        lines.push((label, text));
    }
    lines
}
