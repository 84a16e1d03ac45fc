//! Decides what one file is, and keeps what matters of it.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Scanner;
use super::archive::LARGEST_ARCHIVE;
use super::capture::Keep;
use super::copies::Hashing;
use super::excerpt::{self, Syntax};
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
enum FileRole {
    Source,
    /// A zip archive that may be put on `sys.path`.
    Archive,
    /// Package metadata or loader configuration.
    Data,
    /// METADATA, whose description is not needed.
    Headers,
    CondaRecord,
    DpkgStatus,
    NpmManifest,
    /// Only a few of its lines are read.
    Excerpt(Syntax),
    NamedLikeLibrary,
    /// It starts with `#!`.
    Script,
    /// A shell may be told to read it, or a library its plugins from it.
    Settings,
    Nothing,
}

fn role(path: &str, size: u64) -> FileRole {
    let parent = paths::parent(path);
    let name = paths::file_name(path);
    let folder = paths::file_name(parent);
    let short = size <= 64 << 10;
    match name.rsplit_once('.').map_or(name, |(_, suffix)| suffix) {
        "py" if !is_test_of_python(path) => FileRole::Source,
        "zip" | "egg" | "pyz" if size <= LARGEST_ARCHIVE => FileRole::Archive,
        "METADATA" if folder.ends_with(".dist-info") => FileRole::Headers,
        "RECORD" | "WHEEL" if folder.ends_with(".dist-info") => FileRole::Data,
        "txt"
            if matches!(name, "entry_points.txt" | "top_level.txt")
                && folder.ends_with(".dist-info") =>
        {
            FileRole::Data
        }
        "json" if name == "variant.json" && folder.ends_with(".dist-info") => FileRole::Data,
        "json" if folder == "conda-meta" => FileRole::CondaRecord,
        "json" if folder == "env_vars.d" && short => FileRole::Data,
        "json" if name == "package.json" && size <= LARGEST_SCRIPT => FileRole::NpmManifest,
        "json" if name.ends_with(".runtimeconfig.json") && short => FileRole::Data,
        "state" if folder == "conda-meta" => FileRole::Data,
        "status" if folder == "dpkg" => FileRole::DpkgStatus,
        "list" if parent.ends_with("/dpkg/info") => FileRole::Data,
        "installed" if parent.ends_with("/apk/db") => FileRole::Data,
        "conf" if short && path.contains("ld.so") => FileRole::Data,
        "conf" if short && path.contains("nginx") => FileRole::Excerpt(Syntax::Nginx),
        "conf" if short && path.starts_with("/etc/") => FileRole::Data,
        // The `php.ini` that PHP ships is over 64 KiB.
        "ini" | "ini-production" | "ini-development" if size <= LARGEST_SCRIPT => {
            FileRole::Excerpt(Syntax::PhpIni)
        }
        "lock" if name == "Gemfile.lock" && size <= LARGEST_SCRIPT => {
            FileRole::Excerpt(Syntax::GemfileLock)
        }
        "rb" if short && !is_library_of_ruby(path) => FileRole::Excerpt(Syntax::Ruby),
        "pth" if short => FileRole::Data,
        _ if matches!(name, "ld.so.cache" | "ld.so.preload" | "pyvenv.cfg") => FileRole::Data,
        "path" if name.starts_with("ld-musl-") => FileRole::Data,
        _ if paths::split_library(name).is_some() => FileRole::NamedLikeLibrary,
        "toml" if name == "Artifacts.toml" && size <= LARGEST_SCRIPT => FileRole::Data,
        "jl" if folder == "wrappers" && short => FileRole::Data,
        "json" if matches!(folder, "icd.d" | "egl_vendor.d") && short => FileRole::Data,
        _ if name.starts_with("gconv-modules")
            && !name.ends_with(".cache")
            && size <= LARGEST_SCRIPT =>
        {
            FileRole::Data
        }
        "sh" | "bash" | "env" | "cnf" | "icd" | "bashrc" | "profile" | "bash_profile" if short => {
            FileRole::Settings
        }
        // A JVM's version, and the class path of an application that is not in a jar.
        _ if matches!(name, "release" | "MANIFEST.MF" | "jib-classpath-file") && short => {
            FileRole::Settings
        }
        _ if size <= 16 << 10 && !name.contains('.') && is_among_settings(path) => {
            FileRole::Settings
        }
        _ => FileRole::Nothing,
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
        FileRole::Nothing | FileRole::Settings | FileRole::Archive => false,
        FileRole::NpmManifest | FileRole::Excerpt(_) => false,
        // No loader asks for `libz.so.1.txt`.
        FileRole::NamedLikeLibrary => {
            path.ends_with(".so") || path.ends_with(|last: char| last.is_ascii_digit())
        }
        _ => true,
    }
}

/// Whether the file is a Python source that is kept, in packed form.
pub(super) fn is_packed(path: &str, size: u64) -> bool {
    role(path, size) == FileRole::Source && size <= python::LARGEST_SOURCE
}

/// CPython's own tests are twice the size of its library, and nothing imports them.
fn is_test_of_python(path: &str) -> bool {
    path.contains("/lib/python3.") && path.contains("/test/") && !path.contains("-packages/")
}

fn is_library_of_ruby(path: &str) -> bool {
    path.contains("/gems/") || path.contains("/lib/ruby/")
}

#[derive(Deserialize, Serialize)]
struct CondaRecord {
    name: String,
    version: String,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    depends: Vec<String>,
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
        if !self.hashes(size) {
            return self.read_member(path, size, content, keep);
        }
        let mut hashing = Hashing::new(content);
        let read = self.read_member(path, size, &mut hashing, keep)?;
        read.map(|content| hashing.finish(content)).transpose()
    }

    fn read_member(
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
        self.non_elf(path, size, magic, &mut whole).map(Some)
    }

    /// `magic` is the first four bytes of `content`.
    pub(super) fn non_elf(
        &self,
        path: &str,
        size: u64,
        magic: &[u8],
        content: &mut dyn Read,
    ) -> Result<Content> {
        let role = match role(path, size) {
            FileRole::Nothing | FileRole::Settings | FileRole::Excerpt(Syntax::Ruby)
                if starts_like_script(magic) =>
            {
                FileRole::Script
            }
            FileRole::Nothing if path.ends_with(".node") && may_be_binary(magic) => {
                FileRole::NamedLikeLibrary
            }
            role => role,
        };
        let wanted = match role {
            FileRole::Nothing => return Ok(Content::Opaque),
            FileRole::Archive => return self.archive(content),
            FileRole::Source if size > python::LARGEST_SOURCE => {
                let why = format!(
                    "it is over the limit of {} MiB",
                    python::LARGEST_SOURCE >> 20
                );
                return Ok(Content::Python(Arc::new(Script::refused(why))));
            }
            FileRole::NamedLikeLibrary => size.min(SAMPLE),
            FileRole::Script if size > LARGEST_SCRIPT => SAMPLE,
            _ => size,
        };
        ensure!(
            wanted <= limits::METADATA,
            "it is over the limit of {} MiB for metadata",
            limits::METADATA >> 20
        );
        let mut bytes = vec![0; wanted as usize];
        content.read_exact(&mut bytes)?;
        match role {
            FileRole::Settings if is_binary_or_secret(&bytes) => Ok(Content::Opaque),
            FileRole::Source => {
                let script = Script::new(&bytes);
                self.count_kept(script.weight())?;
                Ok(Content::Python(Arc::new(script)))
            }
            FileRole::Excerpt(syntax) => {
                let lines = excerpt::of(syntax, &bytes);
                self.count_kept(lines.len())?;
                Ok(Content::Excerpt(lines.into()))
            }
            FileRole::NpmManifest => {
                let manifest = super::npm::read(&bytes);
                let names = manifest.dependencies.union(&manifest.optional_dependencies);
                self.count_kept(names.map(|name| name.len() + size_of::<String>()).sum())?;
                Ok(Content::Npm(Arc::new(manifest)))
            }
            _ => {
                let data = reduce(&role, bytes);
                self.count_kept(data.len())?;
                Ok(Content::Data(data.into()))
            }
        }
    }

    /// Counts bytes that stay in memory against the limit for the whole run.
    pub(super) fn count_kept(&self, bytes: usize) -> Result<()> {
        let kept = self.kept.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        ensure!(
            kept <= limits::KEPT_BYTES,
            "all metadata together is over the limit of {} MiB",
            limits::KEPT_BYTES >> 20
        );
        Ok(())
    }
}

/// A `#!` after a byte-order mark counts too, so that the mark can be reported.
fn starts_like_script(magic: &[u8]) -> bool {
    magic.starts_with(b"#!") || magic == b"\xef\xbb\xbf#"
}

/// As an addon for Windows or macOS is.
fn may_be_binary(magic: &[u8]) -> bool {
    magic.starts_with(b"MZ") || !magic.is_ascii()
}

fn is_binary_or_secret(bytes: &[u8]) -> bool {
    bytes.contains(&0) || memchr::memmem::find(bytes, b"PRIVATE KEY").is_some()
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// Drops the parts of a file that nothing reads.
fn reduce(role: &FileRole, mut bytes: Vec<u8>) -> Vec<u8> {
    match role {
        FileRole::Headers => {
            let end = lines(&bytes)
                .take_while(|line| !matches!(*line, b"\n" | b"\r\n"))
                .map(<[u8]>::len)
                .sum();
            bytes.truncate(end);
            bytes
        }
        FileRole::Script => {
            let first = lines(&bytes).next().unwrap_or_default();
            let is_followed = [&b"sh"[..], b"python"]
                .iter()
                .any(|name| memchr::memmem::find(first, name).is_some());
            if is_followed {
                return bytes;
            }
            if memchr::memmem::find(first, b"ruby").is_some() {
                return [first, &excerpt::of(Syntax::Ruby, &bytes)].concat();
            }
            first.to_vec()
        }
        FileRole::DpkgStatus => lines(&bytes)
            .filter(|line| line.starts_with(b"Package:") || line.starts_with(b"Version:"))
            .flatten()
            .copied()
            .collect(),
        FileRole::CondaRecord => serde_json::from_slice::<CondaRecord>(&bytes)
            .and_then(|record| serde_json::to_vec(&record))
            .unwrap_or_default(),
        _ => bytes,
    }
}
