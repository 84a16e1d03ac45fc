//! Keeps scan results and reports on disk. Any trouble is a miss: the cache can make a run faster, never different.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::Marks;
use crate::source::{Digest, Slice, Verified};

const CHECKSUM: usize = 64;
const SUFFIX: &str = ".facts";
const TEMP_PREFIX: &str = ".layoutlint-facts-";

/// A file of the cache. They sort by their last use, the latest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CacheFile {
    last_used: Reverse<SystemTime>,
    size_on_disk: u64,
    path: PathBuf,
}

pub struct Cache {
    folder: PathBuf,
    /// What the facts depend on besides the input.
    scanner: String,
    limit: u64,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64, marks: &Marks) -> Self {
        Self {
            folder,
            limit,
            scanner: format!("{} {marks:?}", env!("BUILD_FINGERPRINT")),
        }
    }

    fn name(&self, kind: &str, key: &str) -> String {
        Digest::of(format!("{}\n{kind}\n{key}", self.scanner).as_bytes())
            .hex()
            .to_owned()
    }

    pub fn get<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Option<T> {
        let name = self.name(kind, key);
        let path = self.folder.join(format!("{name}{SUFFIX}"));
        let bytes = fs::read(&path).ok()?;
        // The checksum covers the name too, so a file under the wrong name is damage as well.
        let (checksum, body) = bytes.split_at_checked(CHECKSUM)?;
        let value = body.strip_prefix(name.as_bytes())?;
        if Digest::of(body).hex().as_bytes() != checksum {
            return None;
        }
        // `trim` goes by this time.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(value).ok()
    }

    pub fn put<T: Serialize + ?Sized>(&self, kind: &str, key: &str, value: &T) {
        let _ = self.write(&self.name(kind, key), value);
    }

    /// A file holds a checksum, its own name and the value. It appears whole or not at all.
    fn write<T: Serialize + ?Sized>(&self, name: &str, value: &T) -> anyhow::Result<()> {
        let body = postcard::to_extend(value, name.as_bytes().to_vec())?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(TEMP_PREFIX)
            .tempfile_in(&self.folder)?;
        file.write_all(Digest::of(&body).hex().as_bytes())?;
        file.write_all(&body)?;
        file.persist(self.folder.join(format!("{name}{SUFFIX}")))?;
        Ok(())
    }

    /// Stands for `value` in a key.
    pub fn key_of<T: Serialize>(value: &T) -> Option<String> {
        Some(Digest::of(&postcard::to_stdvec(value).ok()?).to_string())
    }

    /// The digest of a local file, which is hashed only if it has changed since it was last seen.
    pub fn digest_of(&self, file: &Slice) -> std::io::Result<Digest> {
        let stamp = file.stamp();
        if let Some(stamp) = &stamp
            && let Some(stored) = self.get::<String>("stamp", stamp)
            && let Ok(known) = Digest::parse(&stored)
        {
            return Ok(known);
        }
        let digest = Verified::new(file.clone(), None).finish()?;
        self.note_digest(stamp, &digest);
        Ok(digest)
    }

    /// `stamp` must have been taken before the file was read.
    pub fn note_digest(&self, stamp: Option<String>, digest: &Digest) {
        if let Some(stamp) = stamp {
            self.put("stamp", &stamp, &digest.to_string());
        }
    }

    /// Removes what was used longest ago until the rest fits, and touches no file that is not its own.
    pub fn trim(&self) {
        const BLOCK: u64 = 4096;
        /// A temp file of this age was left by a run that was killed.
        const ABANDONED: Duration = Duration::from_secs(3600);
        let Ok(entries) = self.folder.read_dir() else {
            return;
        };
        let mut files = Vec::new();
        for entry in entries.flatten() {
            let Ok(meta) = entry.metadata() else {
                continue;
            };
            let name = entry.file_name().to_string_lossy().into_owned();
            let last_used = meta.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            if is_cache_file(&name) {
                files.push(CacheFile {
                    last_used: Reverse(last_used),
                    size_on_disk: meta.len().next_multiple_of(BLOCK),
                    path: entry.path(),
                });
            } else if name.starts_with(TEMP_PREFIX)
                && last_used.elapsed().is_ok_and(|age| age > ABANDONED)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        files.sort();
        let mut total = 0;
        for file in files {
            total += file.size_on_disk;
            if total > self.limit {
                let _ = fs::remove_file(file.path);
            }
        }
    }
}

fn is_cache_file(name: &str) -> bool {
    name.strip_suffix(SUFFIX).is_some_and(|stem| {
        stem.len() == CHECKSUM && stem.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
