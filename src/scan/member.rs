//! Decides what one file is, and keeps what matters of it.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Scanner;
use super::capture::Keep;
use crate::base::{limits, paths};
use crate::elf;
use crate::python::{self, Script};
use crate::tree::Content;

/// Enough of a false library to tell a linker script from a link stored as text.
const SAMPLE: u64 = 256;
/// Longer ones are installers with a payload. Only their start is kept.
const LARGEST_SCRIPT: u64 = 256 << 10;

/// What a file that is not ELF is, judged by its path.
#[derive(PartialEq, Eq)]
enum Role {
    Source,
    /// Package metadata or loader configuration.
    Data,
    /// METADATA, whose description is not needed.
    Headers,
    CondaRecord,
    DpkgStatus,
    NamedLikeLibrary,
    /// It starts with `#!`.
    Script,
    /// A shell may be told to read it, or a library its plugins from it.
    Settings,
    Nothing,
}

fn role(path: &str, size: u64) -> Role {
    let (parent, name) = (paths::parent(path), paths::file_name(path));
    let folder = paths::file_name(parent);
    let short = size <= 64 << 10;
    match name.rsplit_once('.').map_or(name, |(_, suffix)| suffix) {
        "py" if !is_standard_library(path) => Role::Source,
        "METADATA" if folder.ends_with(".dist-info") => Role::Headers,
        "RECORD" | "WHEEL" if folder.ends_with(".dist-info") => Role::Data,
        "txt" if name == "entry_points.txt" && folder.ends_with(".dist-info") => Role::Data,
        "json" if name == "variant.json" && folder.ends_with(".dist-info") => Role::Data,
        "json" if folder == "conda-meta" => Role::CondaRecord,
        "json" if folder == "env_vars.d" && short => Role::Data,
        "state" if folder == "conda-meta" => Role::Data,
        "status" if folder == "dpkg" => Role::DpkgStatus,
        "list" if parent.ends_with("/dpkg/info") => Role::Data,
        "installed" if parent.ends_with("/apk/db") => Role::Data,
        "conf" if short && (path.contains("ld.so") || path.starts_with("/etc/")) => Role::Data,
        "pth" if short => Role::Data,
        _ if matches!(name, "ld.so.cache" | "ld.so.preload" | "pyvenv.cfg") => Role::Data,
        "path" if name.starts_with("ld-musl-") => Role::Data,
        _ if paths::split_library(name).is_some() => Role::NamedLikeLibrary,
        "toml" if name == "Artifacts.toml" && size <= LARGEST_SCRIPT => Role::Data,
        "jl" if folder == "wrappers" && short => Role::Data,
        "json" if matches!(folder, "icd.d" | "egl_vendor.d") && short => Role::Data,
        _ if name.starts_with("gconv-modules")
            && !name.ends_with(".cache")
            && size <= LARGEST_SCRIPT =>
        {
            Role::Data
        }
        "sh" | "bash" | "env" | "cnf" | "icd" | "bashrc" | "profile" | "bash_profile" if short => {
            Role::Settings
        }
        _ if size <= 16 << 10 && !name.contains('.') && is_among_settings(path) => Role::Settings,
        _ => Role::Nothing,
    }
}

/// Where files without a suffix are read with `.`, as `bin/activate` and R's `etc/ldpaths` are. Passwords are left alone.
fn is_among_settings(path: &str) -> bool {
    let holds_passwords = matches!(
        paths::file_name(path).trim_end_matches('-'),
        "shadow" | "gshadow" | "opasswd"
    );
    (path.contains("/etc/") || paths::parent(path).ends_with("/bin")) && !holds_passwords
}

/// Whether the content of a file that is not ELF matters, judged by its path in the target.
pub fn is_read(path: &str, size: u64) -> bool {
    match role(path, size) {
        Role::Nothing | Role::Settings => false,
        // No loader asks for `libz.so.1.txt`.
        Role::NamedLikeLibrary => {
            path.ends_with(".so") || path.ends_with(|last: char| last.is_ascii_digit())
        }
        _ => true,
    }
}

pub(super) fn is_packed(path: &str, size: u64) -> bool {
    role(path, size) == Role::Source && size <= python::LARGEST_SOURCE
}

/// The standard library's own code is modelled, not read.
fn is_standard_library(path: &str) -> bool {
    path.contains("/lib/python3.") && !path.contains("-packages/")
}

#[derive(Deserialize, Serialize)]
struct CondaRecord {
    name: String,
    version: String,
    #[serde(default)]
    files: Vec<String>,
}

impl Scanner {
    /// Reads as much of `content` as it needs. `None` asks for the file again, with [`Keep::Everything`].
    pub(super) fn member(
        &self,
        path: &str,
        size: u64,
        content: &mut dyn Read,
        keep: Keep,
    ) -> Result<Option<Content>> {
        let mut magic = [0; 4];
        let magic = &mut magic[..size.min(4) as usize];
        content.read_exact(magic)?;
        let magic = &*magic;
        let mut whole = Read::chain(magic, content);
        if magic == elf::MAGIC {
            return Ok(self
                .stream_elf(&mut whole, size, keep)?
                .map(|elf| Content::Elf(Arc::new(elf))));
        }
        self.other(path, size, magic, &mut whole).map(Some)
    }

    pub(super) fn other(
        &self,
        path: &str,
        size: u64,
        magic: &[u8],
        content: &mut dyn Read,
    ) -> Result<Content> {
        let role = match role(path, size) {
            Role::Nothing | Role::Settings
                if magic.starts_with(b"#!") || magic == b"\xef\xbb\xbf#" =>
            {
                Role::Script
            }
            role => role,
        };
        let wanted = match role {
            Role::Nothing => return Ok(Content::Opaque),
            Role::Source if size > python::LARGEST_SOURCE => {
                let limit = python::LARGEST_SOURCE >> 20;
                return Ok(Content::Python(Arc::new(Script::refused(format!(
                    "it is over the limit of {limit} MiB"
                )))));
            }
            Role::NamedLikeLibrary => size.min(SAMPLE),
            Role::Script if size > LARGEST_SCRIPT => SAMPLE,
            _ => size,
        };
        ensure!(
            wanted <= limits::METADATA,
            "it is over the limit of {} MiB for metadata",
            limits::METADATA >> 20
        );
        let mut bytes = vec![0; wanted as usize];
        content.read_exact(&mut bytes)?;
        let (content, weight) = match role {
            Role::Settings
                if bytes.contains(&0) || memchr::memmem::find(&bytes, b"PRIVATE KEY").is_some() =>
            {
                return Ok(Content::Opaque);
            }
            Role::Source => {
                let script = Script::new(&bytes);
                let weight = script.weight();
                (Content::Python(Arc::new(script)), weight)
            }
            _ => {
                let data = reduce(&role, bytes);
                let weight = data.len();
                (Content::Data(data.into()), weight)
            }
        };
        let kept = self.kept.fetch_add(weight as u64, Relaxed) + weight as u64;
        ensure!(
            kept <= limits::KEPT_BYTES,
            "all metadata together is over the limit of {} MiB",
            limits::KEPT_BYTES >> 20
        );
        Ok(content)
    }
}

fn reduce(role: &Role, mut bytes: Vec<u8>) -> Vec<u8> {
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    match role {
        Role::Headers => {
            let end = lines()
                .take_while(|line| !matches!(*line, b"\n" | b"\r\n"))
                .map(<[u8]>::len)
                .sum();
            bytes.truncate(end);
            bytes
        }
        Role::Script => {
            let first = lines().next().unwrap_or_default();
            let is_followed = [&b"sh"[..], b"python"]
                .iter()
                .any(|name| memchr::memmem::find(first, name).is_some());
            if is_followed { bytes } else { first.to_vec() }
        }
        Role::DpkgStatus => lines()
            .filter(|line| line.starts_with(b"Package:") || line.starts_with(b"Version:"))
            .flatten()
            .copied()
            .collect(),
        Role::CondaRecord => serde_json::from_slice::<CondaRecord>(&bytes)
            .and_then(|record| serde_json::to_vec(&record))
            .unwrap_or_default(),
        _ => bytes,
    }
}
