//! Where results and complaints go.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::text::{from_path, printable};

/// A reader that has closed the pipe has seen enough, which is no error.
pub fn write(file: Option<&Path>, text: &str) -> Result<()> {
    let Some(file) = file.filter(|file| file.as_os_str() != "-") else {
        let mut stdout = anstream::stdout().lock();
        return match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to stdout"),
        };
    };
    let plain = anstream::adapter::strip_str(text).to_string();
    replace(file, plain.as_bytes()).with_context(|| format!("cannot write {}", from_path(file)))
}

/// An earlier file stays whole unless the new one is written whole.
fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let real = file.canonicalize().ok();
    let Some(old) =
        real.as_ref().filter(|real| real.is_file() && !file.starts_with("/dev") && !file.starts_with("/proc"))
    else {
        return Ok(std::fs::write(file, bytes)?);
    };
    // `--output dist/*.whl` is an easy slip.
    let head = crate::source::Slice::open(old)?.head(1024)?;
    ensure!(!head.contains(&0), "it exists and is not a report, so it is left as it is");
    let mut new = tempfile::NamedTempFile::new_in(old.parent().unwrap_or(old))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(old.metadata()?.permissions())?;
    new.persist(old).map(drop).map_err(|error| error.error.into())
}

pub fn complain(error: &anyhow::Error) {
    let style = anstyle::AnsiColor::Red.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}error{style:#}: {}", printable(&without_codes(&format!("{error:#}"))));
}

/// Drops the "(os error 2)" after each cause that already says it in words.
fn without_codes(message: &str) -> String {
    let mut parts = message.split(" (os error ");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + part.split_once(')').map_or(part, |(_, rest)| rest))
}
