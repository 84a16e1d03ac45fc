//! Workflow commands, which GitHub shows as annotations.

use super::remarks;
use super::text::{body, verdict};
use crate::base::text::{count, printable};
use crate::finding::Report;
use crate::judge::Severity;

/// GitHub shows no more of each kind for one step.
const MOST_OF_A_KIND: usize = 10;

fn escape_data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(&printable(text))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

pub fn render(report: &Report, anchor: Option<&str>, show_notes: bool) -> String {
    let place = anchor
        .map(|file| format!("file={},line=1,", escape_property(file)))
        .unwrap_or_default();
    let mut out = String::new();
    let mut left_out = 0;
    // One annotation, and the first of its kind, so that findings leave room for it.
    let counted = remarks::counted(report);
    let gap_command = if report.is_strict { "error" } else { "warning" };
    if !counted.is_empty() {
        let lines: Vec<_> = counted.iter().map(|text| printable(text)).collect();
        out += &format!(
            "::{gap_command} {place}title=layoutlint unchecked::{}\n",
            escape_data(&lines.join("\n"))
        );
    }
    let kinds = [
        (Severity::Error, "error"),
        (Severity::Warning, "warning"),
        (Severity::Note, "notice"),
    ];
    for (severity, command) in kinds
        .into_iter()
        .filter(|(severity, _)| show_notes || severity.is_problem())
    {
        let room = MOST_OF_A_KIND - usize::from(!counted.is_empty() && command == gap_command);
        for finding in report
            .findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .take(room)
        {
            out += &format!(
                "::{command} {place}title={}::{}\n",
                escape_property(&format!("layoutlint {}", finding.rule)),
                escape_data(&body(finding))
            );
        }
        left_out += report.count(severity).saturating_sub(room);
    }
    out.extend(
        counted
            .iter()
            .map(|text| format!("unchecked: {}\n", printable(text))),
    );
    let rest = if left_out > 0 {
        format!("; no room to annotate {}", count(left_out, "more finding"))
    } else {
        String::new()
    };
    out + &format!("layoutlint: {}{rest}\n", verdict(report))
}
