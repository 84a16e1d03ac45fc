//! Shell-style patterns: `*`, which also crosses slashes, `?` and `[...]`. Everything else stands for itself.

use std::sync::{Arc, OnceLock};

use glob::Pattern;
use serde::Deserialize;

/// As long as the longest path. A longer pattern matches nothing, since the matcher recurses at each `*`.
const LONGEST_PATTERN: usize = 4096;

/// The catalog has hundreds of these, which are read at every start and matched in hot loops. So the literal start of
/// a pattern is compared as text, and the rest is compiled only once a name has passed that test.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Glob {
    text: String,
    /// How many bytes come before the first wildcard.
    literal_length: usize,
    /// For the text from the first wildcard on.
    compiled: Arc<OnceLock<Option<Pattern>>>,
}

/// Matches what any of its patterns does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Globs(Vec<Glob>);

impl<T: Into<String>> From<T> for Glob {
    fn from(text: T) -> Self {
        let text = text.into();
        Self {
            literal_length: text.find(['*', '?', '[']).unwrap_or(text.len()),
            text,
            compiled: Arc::default(),
        }
    }
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// What every name that it matches starts with.
    pub fn literal_start(&self) -> &str {
        &self.text[..self.literal_length]
    }

    pub fn matches(&self, name: &str) -> bool {
        let (literal, wildcards) = self.text.split_at(self.literal_length);
        let Some(rest) = name.strip_prefix(literal) else {
            return false;
        };
        match wildcards {
            "" => rest.is_empty(),
            "*" => true,
            _ => {
                let compiled = self.compiled.get_or_init(|| compile(wildcards));
                compiled
                    .as_ref()
                    .is_some_and(|pattern| pattern.matches(rest))
            }
        }
    }
}

/// Unlike the `glob` crate, a shell reads `**` as `*`, and a `[` that nothing closes as itself.
fn compile(pattern: &str) -> Option<Pattern> {
    if pattern.len() > LONGEST_PATTERN {
        return None;
    }
    let mut pattern = pattern.to_owned();
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    let unclosed = match Pattern::new(&pattern) {
        Ok(compiled) => return Some(compiled),
        Err(error) => error.pos,
    };
    // If this bracket is not closed, no later one is.
    let (at, _) = pattern.char_indices().nth(unclosed)?;
    let escaped = pattern[at..].replace('[', "[[]");
    Pattern::new(&format!("{}{escaped}", &pattern[..at])).ok()
}

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Glob> {
        self.0.iter()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }
}

impl<T: Into<Glob>> FromIterator<T> for Globs {
    fn from_iter<I: IntoIterator<Item = T>>(globs: I) -> Self {
        Self(globs.into_iter().map(Into::into).collect())
    }
}

impl std::fmt::Display for Globs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let patterns: Vec<&str> = self.iter().map(Glob::as_str).collect();
        f.write_str(&patterns.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    fn holds(cases: &[(&str, &str, bool)]) {
        for (pattern, name, expected) in cases {
            assert_eq!(
                Glob::from(*pattern).matches(name),
                *expected,
                "{pattern} against {name}"
            );
        }
    }

    #[test]
    fn wildcards_match_as_in_a_shell_and_cross_slashes() {
        holds(&[
            ("libnvrtc.so.*[0-9]", "libnvrtc.so.11.2", true),
            ("libnvrtc.so.*[0-9]", "libnvrtc.so.bak", false),
            ("lib?[!a-c]*", "libxz.so", true),
            ("lib?[!a-c]*", "libxb.so", false),
            ("*/plugins/*.so", "/opt/a/plugins/b/c.so", true),
            ("/opt/*/", "/opt/a/", true),
            ("a*b", "a\nb", true),
            ("[]a]x", "]x", true),
        ]);
    }

    #[test]
    fn a_class_may_hold_any_character_in_any_place() {
        holds(&[
            ("lib[z-a0-9]", "lib5", true),
            ("lib[z-a]", "libz", false),
            ("lib[z-a]", "libm", false),
            ("lib[!z-a]", "libm", true),
            ("[a-c-e]", "d", false),
            ("[a-c-e]", "-", true),
            ("[_.-]", "-", true),
            ("[^!a]", "b", false),
            ("[!]", "x", false),
            ("[!]", "[!]", true),
            ("caf?.so", "café.so", true),
            ("caf[éè]*", "café.so", true),
            ("caf[!é]*", "café.so", false),
            ("caf[a-é]*", "cafe.so", true),
            ("*é.so", "café.so", true),
        ]);
    }

    #[test]
    fn an_endless_pattern_matches_nothing() {
        holds(&[(&"?".repeat(1 << 20), "a", false)]);
    }

    #[test]
    fn the_syntax_of_other_glob_dialects_stands_for_itself() {
        holds(&[
            ("*{a,b}", "x{a,b}", true),
            ("*{a,b}", "xa", false),
            ("*a[", "xa[", true),
            ("[é]*[?[", "éx[y[", true),
            (r"*\x", r"a\x", true),
            ("[^a]", "^", true),
            ("[^a]", "a", true),
            ("[^a]", "b", false),
            ("**/a", "a", false),
            ("x/**/a", "x/b/c/a", true),
            ("**a", "b/ca", true),
        ]);
    }
}
