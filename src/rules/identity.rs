//! What a finding or a gap is known by from one release to the next.

use crate::base::paths;
use crate::finding::Identity;
use crate::source::Digest;

const FINGERPRINT_DIGITS: usize = 16;

pub fn identity<'a>(owner: &str, names: impl IntoIterator<Item = &'a str>) -> Identity {
    Identity {
        owner: without_versions(owner),
        names: names.into_iter().map(stable_name).collect(),
    }
}

/// Users store fingerprints, so what goes into one must never change.
pub fn fingerprint(rule: &str, class: &str, identity: &Identity) -> String {
    let mut lines = vec![rule, class, &identity.owner];
    lines.extend(identity.names.iter().map(String::as_str));
    Digest::of(lines.join("\n").as_bytes()).hex()[..FINGERPRINT_DIGITS].to_owned()
}

/// Text without what changes from one release to the next: hashes, and numbers that are not inside a word.
fn without_versions(text: &str) -> String {
    let part = |part: &str| {
        let part = paths::without_hash(part);
        let words = part
            .split(['.', '-', '_', '+'])
            .filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        words.collect::<Vec<_>>().join(".")
    };
    text.split('/').map(part).collect::<Vec<_>>().join("/")
}

/// A library's major and a symbol's version are kept: another one is another fault.
fn stable_name(name: &str) -> String {
    match paths::split_library(name) {
        Some((stem, version)) => {
            format!(
                "{}.so{}",
                without_versions(stem),
                version.split('.').take(2).collect::<Vec<_>>().join(".")
            )
        }
        None if name.contains('/') => without_versions(name),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::stable_name;

    #[test]
    fn fingerprints_ignore_releases_and_hashes() {
        assert_eq!(
            stable_name("/opt/app-1.2/libgomp-a34b3233.so.1.0"),
            "/opt/app/libgomp.so.1"
        );
        assert_eq!(
            stable_name("_core.cpython-311-x86_64-linux-gnu.so"),
            stable_name("_core.cpython-312-x86_64-linux-gnu.so")
        );
    }

    #[test]
    fn fingerprints_tell_majors_and_symbol_versions_apart() {
        for (a, b) in [
            ("libc10.so", "libc.so"),
            ("libz.so.1", "libz.so.2"),
            ("GLIBCXX_3.4.30", "GLIBCXX_3.4.32"),
        ] {
            assert_ne!(stable_name(a), stable_name(b));
        }
    }
}
