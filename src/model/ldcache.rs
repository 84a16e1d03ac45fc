//! `ld.so.cache`, in its old, new and combined layouts.

use rustc_hash::FxHashMap;

use crate::base::text::decode;
use crate::base::{limits, paths};
use crate::elf::Arch;

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const OLD_HEADER_SIZE: usize = 16;
const OLD_ENTRY_SIZE: usize = 12;
const NEW_HEADER_SIZE: usize = 48;
const NEW_ENTRY_SIZE: usize = 24;
/// The first field of an entry, for a 64-bit glibc library of each machine.
const X86_64_FLAGS: usize = 0x303;
const AARCH64_FLAGS: usize = 0xa03;

/// The subfolders that glibc searches on x86-64 if the CPU is new enough, for the oldest CPU first.
pub const HWCAPS: [&str; 3] = [
    "glibc-hwcaps/x86-64-v2",
    "glibc-hwcaps/x86-64-v3",
    "glibc-hwcaps/x86-64-v4",
];

/// The one path that the cache gives for each name: on a baseline CPU, and from each of the [`HWCAPS`] subfolders.
#[derive(Debug, Default)]
pub struct LdCache(FxHashMap<String, String>);

/// The name without the leading zeros of its numbers, because the loader compares runs of digits by value.
fn key(name: &str) -> String {
    let mut key = Vec::with_capacity(name.len());
    for mut run in name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        while let [b'0', _, ..] = run {
            run = &run[1..];
        }
        key.extend_from_slice(run);
    }
    String::from_utf8_lossy(&key).into_owned()
}

/// The one of [`HWCAPS`] that holds the file.
fn hwcaps_level(path: &str) -> Option<&'static str> {
    HWCAPS
        .into_iter()
        .find(|level| paths::parent(path).ends_with(level))
}

fn u32_at(data: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*data.get(offset..)?.first_chunk()?) as usize)
}

/// Where a cache file keeps its entries, and the strings that they point into.
struct EntryTable<'a> {
    entries: &'a [u8],
    entry_size: usize,
    strings: &'a [u8],
}

impl<'a> EntryTable<'a> {
    /// Of a combined file, the new table is taken.
    fn locate(file: &'a [u8]) -> Option<Self> {
        let old_end = if file.starts_with(OLD_MAGIC) {
            OLD_HEADER_SIZE + u32_at(file, 12)? * OLD_ENTRY_SIZE
        } else {
            0
        };
        let new = file.get(old_end.next_multiple_of(8)..).unwrap_or_default();
        if !new.starts_with(NEW_MAGIC) {
            return Some(Self {
                entries: file.get(OLD_HEADER_SIZE..old_end)?,
                entry_size: OLD_ENTRY_SIZE,
                strings: &file[old_end..],
            });
        }
        // The low bits of byte 28 give the byte order, and 3 is big-endian.
        if new.get(28)? & 3 == 3 {
            return None;
        }
        let end = NEW_HEADER_SIZE + u32_at(new, 20)? * NEW_ENTRY_SIZE;
        Some(Self {
            entries: new.get(NEW_HEADER_SIZE..end)?,
            entry_size: NEW_ENTRY_SIZE,
            strings: new,
        })
    }

    fn string(&self, offset: usize) -> Option<String> {
        let bounded = self.strings.get(offset..)?.chunks(limits::PATH).next()?;
        let bytes = bounded.split(|byte| *byte == 0).next()?;
        if bytes.is_empty() {
            None
        } else {
            Some(decode(bytes))
        }
    }
}

impl LdCache {
    pub fn get(&self, name: &str) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&key(name)).map(String::as_str)
    }

    /// The entry for one of the [`HWCAPS`] subfolders.
    pub fn get_for(&self, level: &str, name: &str) -> Option<&str> {
        self.get(&format!("{level}/{name}"))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.paths().map(paths::file_name)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// The first path offered for a name stays.
    pub fn offer(&mut self, name: &str, path: String) {
        let name = match hwcaps_level(&path) {
            Some(level) => format!("{level}/{name}"),
            None => name.to_owned(),
        };
        self.0.entry(key(&name)).or_insert(path);
    }

    /// `None` for a corrupt cache, which the loader skips.
    pub fn parse(file: &[u8], arch: Arch) -> Option<Self> {
        let table = EntryTable::locate(file)?;
        let flags = if arch == Arch::AARCH64 {
            AARCH64_FLAGS
        } else {
            X86_64_FLAGS
        };
        let mut cache = Self::default();
        let mut total_length = 0;
        for entry in table.entries.chunks_exact(table.entry_size) {
            if u32_at(entry, 0)? != flags {
                continue;
            }
            let Some(name) = table.string(u32_at(entry, 4)?) else {
                continue;
            };
            let Some(path) = table.string(u32_at(entry, 8)?) else {
                continue;
            };
            // Entries may share their strings, so the file's size is no bound.
            total_length += (name.len() + path.len()) as u64;
            if total_length > limits::MANIFEST {
                return None;
            }
            let needs_hardware = entry.iter().skip(16).any(|byte| *byte != 0);
            if !needs_hardware || hwcaps_level(&path).is_some() {
                cache.offer(&name, path);
            }
        }
        Some(cache)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_with_one_endless_string(entries: u32) -> Option<LdCache> {
        let entry = [0x303_u32, 0, 0].map(u32::to_le_bytes).concat();
        let file = [
            OLD_MAGIC,
            &[0],
            &entries.to_le_bytes(),
            &entry.repeat(entries as usize),
            &[b'a'; 5000],
        ]
        .concat();
        LdCache::parse(&file, Arch::X86_64)
    }

    #[test]
    fn entries_that_share_one_endless_string_make_a_corrupt_cache() {
        assert!(cache_with_one_endless_string(2).is_some());
        assert!(cache_with_one_endless_string(3000).is_none());
    }
}
