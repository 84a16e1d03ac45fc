//! Findings for people to read.

use super::remarks::{self, Extent};
use super::style::{self, BOLD, DIM, GOOD, labelled, paint};
use crate::base::text::{count, printable};
use crate::finding::{Finding, Link, LinkKind, Report};
use crate::judge::Severity;
use crate::loader::LoadKind;

pub fn render(report: &Report, show_notes: bool) -> String {
    let shown = report
        .findings
        .iter()
        .filter(|finding| show_notes || finding.severity.is_problem());
    let mut out: String = shown
        .map(|finding| render_finding(finding, report.prefix.as_deref()) + "\n")
        .collect();
    let lines = remarks(
        report,
        if show_notes {
            Extent::Full
        } else {
            Extent::Brief
        },
    );
    out.extend(lines.map(|(label, text)| {
        format!(
            "{} {}\n",
            paint(DIM, &format!("{label}:")),
            paint(style::PLAIN, &text)
        )
    }));
    let worst = report
        .findings
        .iter()
        .map(|finding| finding.severity)
        .max()
        .filter(|worst| *worst > Severity::Note);
    let worst = if report.fails_on_unchecked() {
        Some(Severity::Error)
    } else {
        worst
    };
    let hint = if !show_notes && report.count(Severity::Note) > 0 {
        " (see --notes)"
    } else {
        ""
    };
    let verdict = paint(worst.map_or(GOOD.bold(), style::of), &verdict(report));
    out + &format!(
        "{verdict}{}\n",
        paint(DIM, &format!("{hint} in {}", scope(report)))
    )
}

/// What the findings do not tell, with a label for each line.
pub fn remarks(report: &Report, extent: Extent) -> impl Iterator<Item = (&'static str, String)> {
    let mut lines: Vec<_> = report
        .changes
        .iter()
        .flat_map(|changes| changes.lines())
        .collect();
    lines.extend(
        remarks::assumed(report, extent)
            .into_iter()
            .map(|line| ("assumed", line)),
    );
    lines.extend(
        remarks::unchecked(report, extent)
            .into_iter()
            .map(|line| ("unchecked", line)),
    );
    lines.extend(
        report
            .unused_ignores
            .iter()
            .map(|line| ("unused", line.clone())),
    );
    lines.extend(report.repairs.iter().cloned());
    lines.into_iter()
}

/// A finding as plain lines, for formats that frame it themselves.
pub fn body(finding: &Finding) -> String {
    let lines = lines(finding)
        .into_iter()
        .map(|(label, text)| format!("\n{label}: {}", printable(&text)));
    printable(&finding.message).into_owned() + &lines.collect::<String>()
}

/// "2 errors, 1 note". A run with gaps never reads as plainly clean.
pub fn verdict(report: &Report) -> String {
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| (report.count(severity), severity));
    let new = if report.changes.is_some() || report.in_baseline > 0 {
        "new "
    } else {
        ""
    };
    let mut parts: Vec<String> = counts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, severity)| count(*n, &format!("{new}{severity}")))
        .collect();
    if counts[0].0 + counts[1].0 == 0 {
        parts.insert(
            0,
            format!(
                "no {new}problems{}",
                if report.gaps.is_empty() {
                    ""
                } else {
                    " in what was checked"
                }
            ),
        );
    }
    let accepted = report.in_baseline + report.gaps_in_baseline;
    if accepted > 0 {
        parts.push(format!("{accepted} in the baseline"));
    }
    parts.extend(report.fails_on_unchecked().then(|| {
        format!(
            "{} unchecked, which --strict fails",
            report.counted_gaps().count()
        )
    }));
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
    let heading = paint(
        style::of(finding.severity),
        &format!("{}[{}]", finding.severity, finding.rule),
    );
    let shorten = |label: &str, text: &str| match prefix
        .filter(|_| !matches!(label, "fix" | "or" | "hint" | "next"))
    {
        Some(prefix) => format!(" {text}").replace(&format!(" {prefix}/"), " ")[1..].to_owned(),
        None => text.to_owned(),
    };
    let lines: String = lines(finding)
        .iter()
        .map(|(label, text)| labelled(label, &shorten(label, text)))
        .collect();
    format!(
        "{heading}{}\n{lines}",
        paint(BOLD, &format!(": {}", finding.message))
    )
}

/// What stands below a finding's message, in every format that has room for it.
pub fn lines(finding: &Finding) -> Vec<(&'static str, String)> {
    const MOST_FIXES: usize = 3;
    let origin: Vec<&str> = finding
        .package
        .iter()
        .chain(&finding.layer)
        .map(String::as_str)
        .collect();
    let place = if origin.is_empty() {
        finding.path.clone()
    } else {
        format!("{} ({})", finding.path, origin.join(", "))
    };
    let mut lines = vec![("in", place)];
    lines.extend(
        (!finding.builds.is_empty())
            .then(|| ("builds", crate::base::text::list(&finding.builds, 6))),
    );
    let others = finding.entries.len().saturating_sub(1);
    if finding.chain.len() > 1 || others > 0 {
        let link = |link: &Link| match link.kind {
            LinkKind::Load(LoadKind::Dlopen | LoadKind::Preload) => {
                format!("{} {}", link.kind.name(), link.name)
            }
            LinkKind::Alone => format!("opening {}", link.name),
            _ => link.name.clone(),
        };
        let more = if others > 0 {
            format!("   (and {})", count(others, "other entry point"))
        } else {
            String::new()
        };
        lines.push((
            "when",
            finding
                .chain
                .iter()
                .map(link)
                .collect::<Vec<_>>()
                .join(" > ")
                + &more,
        ));
    }
    lines.extend(
        finding
            .details
            .iter()
            .map(|detail| (detail.label, detail.text.clone())),
    );
    if let Some(is_reached) = finding.is_reached_by_command {
        lines.push((
            "command",
            if is_reached {
                "reaches it"
            } else {
                "was not seen to reach it"
            }
            .to_owned(),
        ));
    }
    let reasons = finding.verdict.explanation().join("; ");
    if !reasons.is_empty() {
        let severity = finding.severity;
        let lead = if finding.verdict.is_configured {
            severity.to_string()
        } else {
            format!("only a {severity}")
        };
        lines.push(("level", format!("{lead}, as {reasons}")));
    }
    for (at, fix) in finding.fixes.iter().take(MOST_FIXES).enumerate() {
        let label = match fix.checked {
            true if at == 0 || !finding.fixes[at - 1].checked => "fix",
            true => "or",
            false => "hint",
        };
        let steps = if fix.steps.is_empty() {
            std::slice::from_ref(&fix.text)
        } else {
            &fix.steps
        };
        for (step, number) in steps.iter().zip(1..) {
            let end = if fix.checked && number == steps.len() {
                "   (checked)"
            } else {
                ""
            };
            let (next, step) = step
                .strip_prefix("or ")
                .map_or(("next", step.as_str()), |other| ("or", other));
            lines.push((
                if number == 1 { label } else { next },
                format!("{step}{end}"),
            ));
        }
    }
    lines
}
