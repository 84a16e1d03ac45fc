//! Sends the log of `-v` and `-vv` to stderr.

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

/// `verbosity` counts the `-v`s. Without any there is no subscriber, and so no event is made.
pub fn start_log(verbosity: u8) -> Result<()> {
    let level = match verbosity {
        0 => return Ok(()),
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .without_time()
        .with_level(false)
        .with_target(false)
        .log_internal_errors(false);
    // The events of other crates have not been cleared of secrets.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry().with(lines).with(filter);
    tracing::subscriber::set_global_default(subscriber).context("cannot start the log")
}
