//! What a build of glibc's loader has compiled in, read from its strings.

use serde::{Deserialize, Serialize};

use crate::base::text::numbers;

/// How much of the file is searched. A whole loader has about 250 KiB, and its debug information comes last.
pub const SEARCHED: u64 = 2 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ldso {
    /// The minor number of glibc 2.x.
    pub release: Option<u64>,
    pub default_folders: Vec<String>,
    pub cache: Option<String>,
    /// What `$LIB` stands for.
    pub lib: Option<String>,
}

pub fn is_glibc_loader(soname: &str) -> bool {
    soname.starts_with("ld-linux") || soname.starts_with("ld64.so.")
}

pub fn read(file: &[u8]) -> Ldso {
    let strings: Vec<&str> = file.split(|byte| *byte == 0).map(printable_tail).collect();
    let default_folders = default_folders(&strings);
    // The linker merges "lib64" into the tail of a longer string, so `$LIB` is derived: it is the first folder's end.
    let lib = default_folders
        .first()
        .and_then(|first| first.find("/lib").map(|at| first[at + 1..].to_owned()));
    let cache = strings
        .iter()
        .find(|text| text.starts_with('/') && text.ends_with("/ld.so.cache"));
    Ldso {
        release: banner_release(&strings).or_else(|| newest_symbol_version(&strings)),
        cache: cache.map(|path| (*path).to_owned()),
        default_folders,
        lib,
    }
}

/// Bytes of a table may stand right before the first folder, with no NUL between.
fn printable_tail(run: &[u8]) -> &str {
    let start = run
        .iter()
        .rposition(|byte| !matches!(byte, b' '..=b'~' | b'\n'))
        .map_or(0, |at| at + 1);
    str::from_utf8(&run[start..]).unwrap_or_default()
}

/// The longest run of strings that all look like library folders.
fn default_folders(strings: &[&str]) -> Vec<String> {
    let runs = strings
        .chunk_by(|a, b| is_library_folder(a) && is_library_folder(b))
        .filter(|run| is_library_folder(run[0]));
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    longest
        .iter()
        .map(|folder| folder.trim_end_matches('/').to_owned())
        .collect()
}

fn is_library_folder(text: &str) -> bool {
    text.starts_with('/') && text.ends_with('/') && text.contains("lib")
}

/// From the text that `ld.so --version` prints.
fn banner_release(strings: &[&str]) -> Option<u64> {
    let (_, minor) = strings
        .iter()
        .find_map(|text| text.split_once(" release version 2."))?;
    numbers(minor).first().copied()
}

fn newest_symbol_version(strings: &[&str]) -> Option<u64> {
    strings
        .iter()
        .filter_map(|text| numbers(text.strip_prefix("GLIBC_2.")?).first().copied())
        .max()
}

#[cfg(test)]
mod tests {
    #[test]
    fn folders_are_the_longest_run_of_paths() {
        let file = b"/var/lib/\0x\0\x07/lib64/\0/usr/lib64/\0\0/etc/ld.so.cache\0ld.so (GNU libc) stable release version 2.28.\n\0";
        let facts = super::read(file);
        assert_eq!(facts.default_folders, ["/lib64", "/usr/lib64"]);
        assert_eq!(
            (facts.release, facts.lib.as_deref()),
            (Some(28), Some("lib64"))
        );
        assert_eq!(facts.cache.as_deref(), Some("/etc/ld.so.cache"));
    }
}
