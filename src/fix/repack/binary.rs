//! Changes an ELF file in place.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use goblin::elf::program_header::{PF_X, PT_GNU_STACK};
use indexmap::IndexSet;

use crate::fix::plan::Change;
use crate::loader::search_entries;
use crate::text;

fn patchelf(file: &Path, arguments: &[&str]) -> Result<()> {
    let output = Command::new("patchelf")
        .args(arguments.iter().map(|word| text::to_path(word)))
        .arg(file)
        .stdin(Stdio::null())
        .output();
    let output = output.context("changing its search path needs patchelf, which `pip install patchelf` brings")?;
    ensure!(output.status.success(), "patchelf failed: {}", text::decode(&output.stderr).trim());
    Ok(())
}

pub fn change(file: &Path, change: &Change) -> Result<()> {
    let bytes = std::fs::read(file)?;
    let elf = goblin::elf::Elf::parse(&bytes)?;
    // patchelf can do this only from 0.18 on.
    let stack = elf.program_headers.iter().zip(0..).find(|(header, _)| header.p_type == PT_GNU_STACK);
    if let Some((header, index)) = stack.filter(|_| change.clears_stack && elf.is_64 && elf.little_endian) {
        let flags_at = elf.header.e_phoff + index * u64::from(elf.header.e_phentsize) + 4;
        File::options().write(true).open(file)?.write_all_at(&(header.p_flags & !PF_X).to_le_bytes(), flags_at)?;
    } else if change.clears_stack {
        patchelf(file, &["--clear-execstack"])?;
    }
    if change.dropped.is_empty() && change.force_rpath.is_none() {
        return Ok(());
    }
    let old = elf.runpaths.last().or(elf.rpaths.last()).into_iter().flat_map(|list| search_entries(list));
    let entries: IndexSet<&str> =
        old.filter(|entry| !change.dropped.contains(*entry)).chain(change.added.iter().map(String::as_str)).collect();
    let list = entries.into_iter().collect::<Vec<_>>().join(":");
    // Removed first, since patchelf would keep a second tag beside the one that it sets.
    patchelf(file, &["--remove-rpath"])?;
    match change.force_rpath.unwrap_or(elf.runpaths.is_empty()) {
        _ if list.is_empty() => Ok(()),
        true => patchelf(file, &["--force-rpath", "--set-rpath", &list]),
        false => patchelf(file, &["--set-rpath", &list]),
    }
}
