//! Colours. They are always written, and stripped on the way out unless a terminal wants them.

use anstyle::{AnsiColor, Style};

use crate::base::text::printable;
use crate::judge::Severity;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const LABEL: Style = AnsiColor::Cyan.on_default();

pub fn of(severity: Severity) -> Style {
    match severity {
        Severity::Error => BAD.bold(),
        Severity::Warning => AnsiColor::Yellow.on_default().bold(),
        Severity::Note => AnsiColor::Blue.on_default().bold(),
    }
}

/// All text goes through here, so that no name from a target can carry an escape of its own.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// An indented line with a label in the margin.
pub fn labelled(label: &str, text: &str) -> String {
    format!(
        "  {} {}\n",
        paint(LABEL, &format!("{label:<7}")),
        paint(PLAIN, text)
    )
}

/// A line below the findings, such as "assumed: ...".
pub fn remark(label: &str, text: &str) -> String {
    format!(
        "{} {}\n",
        paint(DIM, &format!("{label}:")),
        paint(PLAIN, text)
    )
}
