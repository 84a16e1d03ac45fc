//! `ld.so.cache`, in its old, new and combined layouts.

use rustc_hash::FxHashMap;

use crate::base::limits;
use crate::base::text::decode;
use crate::elf::Arch;

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";

/// The subfolders that glibc searches on x86-64 if the CPU is new enough, for the oldest CPU first.
pub const HWCAPS: [&str; 3] = [
    "glibc-hwcaps/x86-64-v2",
    "glibc-hwcaps/x86-64-v3",
    "glibc-hwcaps/x86-64-v4",
];

/// The one path that the cache gives for each name: on a baseline CPU, and from each of the [`HWCAPS`] subfolders.
#[derive(Debug, Default)]
pub struct LdCache(FxHashMap<String, String>);

/// Runs of digits compare as numbers, so leading zeros do not count.
fn key(name: &str) -> String {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let trimmed = runs.flat_map(|run| {
        &run[run
            .iter()
            .take(run.len() - 1)
            .take_while(|byte| **byte == b'0')
            .count()..]
    });
    String::from_utf8_lossy(&trimmed.copied().collect::<Vec<u8>>()).into_owned()
}

impl LdCache {
    pub fn get(&self, name: &str) -> Option<&str> {
        if self.0.is_empty() {
            None
        } else {
            self.0.get(&key(name)).map(String::as_str)
        }
    }

    pub fn get_for(&self, level: &str, name: &str) -> Option<&str> {
        self.get(&format!("{level}/{name}"))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.paths().map(crate::base::paths::file_name)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// The first path offered for a name stays.
    pub fn offer(&mut self, name: &str, path: String) {
        let level = HWCAPS
            .iter()
            .find(|level| crate::base::paths::parent(&path).ends_with(*level));
        let name = level.map_or_else(|| name.to_owned(), |level| format!("{level}/{name}"));
        self.0.entry(key(&name)).or_insert(path);
    }

    /// `None` for a corrupt cache, which the loader skips.
    pub fn parse(file: &[u8], arch: Arch) -> Option<Self> {
        let number = |data: &[u8], at: usize| {
            Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize)
        };
        let old_end = if file.starts_with(OLD_MAGIC) {
            16 + number(file, 12)? * 12
        } else {
            0
        };
        let new = file
            .get(old_end.next_multiple_of(8)..)
            .filter(|rest| rest.starts_with(NEW_MAGIC));
        let (entries, size, strings) = match new {
            // The low bits of byte 28 give the byte order, and 3 is big-endian.
            Some(new) if new.get(28)? & 3 == 3 => return None,
            Some(new) => (new.get(48..48 + number(new, 20)? * 24)?, 24, new),
            None => (file.get(16..old_end)?, 12, &file[old_end..]),
        };
        let string = |offset| {
            let text = strings
                .get(offset..)?
                .chunks(limits::PATH)
                .next()?
                .split(|byte| *byte == 0)
                .next()?;
            (!text.is_empty()).then(|| decode(text))
        };
        let flags = if arch == Arch::AARCH64 { 0xa03 } else { 0x303 };
        let (mut cache, mut total) = (Self::default(), 0);
        for entry in entries.chunks_exact(size) {
            let needs_hardware = entry.iter().skip(16).any(|byte| *byte != 0);
            if number(entry, 0)? == flags
                && let (Some(name), Some(path)) =
                    (string(number(entry, 4)?), string(number(entry, 8)?))
            {
                // Entries may share their strings, so the file's size is no bound.
                total += (name.len() + path.len()) as u64;
                if total > limits::MANIFEST {
                    return None;
                }
                if !needs_hardware
                    || HWCAPS
                        .iter()
                        .any(|level| crate::base::paths::parent(&path).ends_with(level))
                {
                    cache.offer(&name, path);
                }
            }
        }
        Some(cache)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_share_one_endless_string_make_a_corrupt_cache() {
        let entry = [0x303_u32, 0, 0].map(u32::to_le_bytes).concat();
        let cache = |count: u32| {
            let file = [
                OLD_MAGIC,
                &[0],
                &count.to_le_bytes(),
                &entry.repeat(count as usize),
                &[b'a'; 5000],
            ]
            .concat();
            LdCache::parse(&file, Arch::X86_64)
        };
        assert!(cache(2).is_some() && cache(3000).is_none());
    }
}
