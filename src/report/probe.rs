//! The probe's checks for people to read.

use super::style::{self, BOLD, DIM, GOOD, PLAIN, labelled, paint};
use crate::base::text::count;
use crate::judge::Severity;
use crate::probe::{Check, Disagreement, Probed, Status};

/// Loads that pass, and optional ones that do not, are many; unless `all` is asked for, they are only counted.
fn is_routine(check: &Check) -> bool {
    let is_load = check.name == "start"
        || check.name.starts_with("load ")
        || check.name.starts_with("dlopen ");
    check.status != Status::Failed && is_load
}

pub fn render(probed: &Probed, all: bool) -> String {
    let mut shown: Vec<&Check> = probed
        .checks
        .iter()
        .filter(|check| all || !is_routine(check))
        .collect();
    shown.sort_by_key(|check| check.status == Status::Failed);
    let mut out: String = shown.into_iter().map(render_check).collect();
    for each in &probed.disagreements {
        out += &format!(
            "{} {}\n",
            paint(style::of(Severity::Warning), "differs"),
            paint(PLAIN, &disagreement(each))
        );
    }
    let colour = if probed.count(Status::Failed) > 0 {
        style::of(Severity::Error)
    } else {
        GOOD.bold()
    };
    let hint = if all {
        ""
    } else {
        " (--all lists every check)"
    };
    format!(
        "{out}\n{}{}\n",
        paint(colour, &verdict(probed)),
        paint(DIM, &format!("{hint} in {}", probed.target))
    )
}

fn render_check(check: &Check) -> String {
    let (colour, word) = match check.status {
        Status::Passed => (GOOD, "passed "),
        Status::Skipped => (DIM, "skipped"),
        Status::Failed => (style::of(Severity::Error), "failed "),
    };
    let name = if check.name == "import" {
        check.entry.clone()
    } else {
        format!("{}: {}", check.entry, check.name)
    };
    match check.status {
        Status::Failed => {
            format!(
                "{} {}\n{}",
                paint(colour, word),
                paint(BOLD, &name),
                labelled("error", &check.reason)
            )
        }
        _ if check.reason.is_empty() => {
            format!("{} {}\n", paint(colour, word), paint(PLAIN, &name))
        }
        _ => format!(
            "{} {} {}\n",
            paint(colour, word),
            paint(PLAIN, &name),
            paint(DIM, &format!("({})", check.reason))
        ),
    }
}

pub fn disagreement(
    Disagreement {
        entry,
        name,
        predicted,
        actual,
    }: &Disagreement,
) -> String {
    let expected = predicted
        .as_ref()
        .map_or_else(|| "to fail".to_owned(), |what| format!("to give {what}"));
    let real = actual
        .as_ref()
        .map_or_else(|| "failed".to_owned(), |what| format!("gave {what}"));
    format!("in {entry}, the linter expected {name} {expected}, but it {real}")
}

pub fn verdict(probed: &Probed) -> String {
    let failed = probed.count(Status::Failed);
    let passed = probed.count(Status::Passed);
    let skipped = probed.count(Status::Skipped);
    format!(
        "{failed} failed, {passed} passed, {skipped} skipped, {}",
        count(probed.disagreements.len(), "disagreement")
    )
}
