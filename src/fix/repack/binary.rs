//! Changes an ELF file's search path in place. Every entry that it has is kept.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use crate::base::text;
use crate::fix::plan::MemberChange;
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

pub fn change_search_path(file: &Path, change: &MemberChange) -> Result<()> {
    let bytes = std::fs::read(file)?;
    let elf = goblin::elf::Elf::parse(&bytes)?;
    let mut entries = IndexSet::new();
    if let Some(old_list) = elf.runpaths.last().or(elf.rpaths.last()) {
        entries.extend(search_entries(old_list));
    }
    entries.extend(change.search_entries.iter().map(String::as_str));
    let list = Vec::from_iter(entries).join(":");
    // Removed first, since patchelf would keep a second tag beside the one that it sets.
    patchelf(file, &["--remove-rpath"])?;
    if list.is_empty() {
        return Ok(());
    }
    if change.force_rpath.unwrap_or(elf.runpaths.is_empty()) {
        patchelf(file, &["--force-rpath", "--set-rpath", &list])
    } else {
        patchelf(file, &["--set-rpath", &list])
    }
}
