//! Changes an ELF file's search path in place. Every entry that it has is kept.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use crate::base::text;
use crate::fix::plan::Change;
use crate::loader::search_entries;

fn patchelf(file: &Path, arguments: &[&str]) -> Result<()> {
    let output = Command::new("patchelf")
        .args(arguments.iter().map(|word| text::to_path(word)))
        .arg(file)
        .stdin(Stdio::null())
        .output();
    let output = output
        .context("changing its search path needs patchelf, which `pip install patchelf` brings")?;
    ensure!(
        output.status.success(),
        "patchelf failed: {}",
        text::decode(&output.stderr).trim()
    );
    Ok(())
}

pub fn change(file: &Path, change: &Change) -> Result<()> {
    let bytes = std::fs::read(file)?;
    let elf = goblin::elf::Elf::parse(&bytes)?;
    let old = elf
        .runpaths
        .last()
        .or(elf.rpaths.last())
        .into_iter()
        .flat_map(|list| search_entries(list));
    let entries: IndexSet<&str> = old.chain(change.added.iter().map(String::as_str)).collect();
    let list = entries.into_iter().collect::<Vec<_>>().join(":");
    // Removed first, since patchelf would keep a second tag beside the one that it sets.
    patchelf(file, &["--remove-rpath"])?;
    match change.force_rpath.unwrap_or(elf.runpaths.is_empty()) {
        _ if list.is_empty() => Ok(()),
        true => patchelf(file, &["--force-rpath", "--set-rpath", &list]),
        false => patchelf(file, &["--set-rpath", &list]),
    }
}
