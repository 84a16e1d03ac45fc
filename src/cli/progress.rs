//! A progress bar on stderr, where that is a terminal.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::scan::Progress;

pub fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{spinner} {msg} {wide_bar:.cyan/dim} {bytes}/{total_bytes}, {bytes_per_sec}",
    );
    let bar = ProgressBar::new(0)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message("reading");
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// Writes a line to stderr, above the bar.
pub fn teller(bar: ProgressBar) -> Box<dyn Fn(&str) + Send + Sync> {
    Box::new(move |line| drop(bar.suspend(|| writeln!(std::io::stderr(), "layoutlint: {line}"))))
}

impl Progress for ProgressBar {
    fn expect(&self, bytes: u64) {
        self.inc_length(bytes);
    }

    fn advance(&self, bytes: u64) {
        self.inc(bytes);
    }
}
