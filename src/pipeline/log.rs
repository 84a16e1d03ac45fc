//! What `-v` and `-vv` tell of a run. Nothing is worded unless a subscriber listens.

use std::time::Instant;

use tracing::Level;

use crate::base::secret::Redacted;
use crate::base::text::{count, printable};
use crate::model::Target;
use crate::report::steps;
use crate::simulate::Simulation;

/// Times one stage of the run, for `-v`.
pub struct StageTimer {
    stage: &'static str,
    started: Instant,
}

impl StageTimer {
    pub fn start(stage: &'static str) -> Self {
        Self {
            stage,
            started: Instant::now(),
        }
    }

    /// Logs the stage, its time and what came of it.
    pub fn finish(self, outcome: impl FnOnce() -> String) {
        let seconds = self.started.elapsed().as_secs_f64();
        tracing::info!(
            "{:<14} {seconds:>7.3} s  {}",
            self.stage,
            harmless(&outcome())
        );
    }

    /// The same for a stage that has read `target`.
    pub(super) fn finish_reading(self, target: &Target) {
        self.finish(|| {
            format!(
                "{}: {}",
                target.provenance.label,
                count(target.binaries.count, "binary")
            )
        });
    }
}

/// Whether `-vv` is given.
pub(super) fn wants_steps() -> bool {
    tracing::enabled!(Level::DEBUG)
}

/// Logs each entry point's steps. They come from the finished traces, since processes are simulated in parallel.
pub(super) fn log_steps(simulation: &Simulation) {
    if !wants_steps() {
        return;
    }
    for trace in simulation.traces.iter().chain(simulation.idle_traces()) {
        for line in steps::lines(simulation.target(), trace) {
            tracing::debug!("{}", harmless(&line));
        }
    }
}

/// Any line may quote the target, so none is logged with a URL's login or a control character.
fn harmless(line: &str) -> String {
    printable(&Redacted::new(line).to_string()).into_owned()
}
