//! Results on stdout, and complaints on stderr.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::base::secret::{HIDDEN, Redacted};
use crate::base::text::printable;

/// A reader that has closed the pipe has seen enough, which is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

pub fn complain(error: &anyhow::Error) {
    let style = anstyle::AnsiColor::Red.on_default().bold();
    // Any argument may be an address that was typed in the wrong place, and errors quote their arguments.
    let message = Redacted::new(without_codes(&format!("{error:#}"))).to_string();
    let _ = writeln!(
        anstream::stderr(),
        "{style}error{style:#}: {}",
        printable(&message)
    );
}

/// Ends the run as clap does, but without a secret of the argument that it quotes.
pub fn refuse_arguments(mut error: clap::Error) -> ! {
    let is_variable = error
        .get(ContextKind::InvalidArg)
        .is_some_and(|option| option.to_string().starts_with("--env "));
    if is_variable && error.kind() == ErrorKind::ValueValidation {
        error.insert(
            ContextKind::InvalidValue,
            ContextValue::String(HIDDEN.to_owned()),
        );
    }
    let plain = error.to_string();
    let redacted = Redacted::new(&plain).to_string();
    if error.use_stderr() && redacted != plain {
        error = clap::Error::raw(error.kind(), redacted.trim_start_matches("error: "));
    }
    error.exit()
}

/// Drops the "(os error 2)" after each cause that already says it in words.
fn without_codes(message: &str) -> String {
    let mut parts = message.split(" (os error ");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + part.split_once(')').map_or(part, |(_, rest)| rest)
    })
}
