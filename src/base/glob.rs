//! Shell-style patterns: `*`, which also crosses slashes, `?` and `[...]`. Everything else stands for itself.

use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

/// As long as the longest path. A longer pattern matches nothing: `globset` panics on one that is too large to compile.
const LONGEST_PATTERN: usize = 4096;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Glob {
    text: String,
    /// How many bytes at the start are no wildcard.
    literal: usize,
    /// Compiled on first need: most of the catalog's patterns never meet a name that starts like them.
    matcher: Arc<OnceLock<Option<GlobMatcher>>>,
}

/// Matches what any of its patterns does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Globs(Vec<Glob>);

impl<T: Into<String>> From<T> for Glob {
    fn from(text: T) -> Self {
        let text = text.into();
        Self {
            literal: text.find(['*', '?', '[']).unwrap_or(text.len()),
            text,
            matcher: Arc::default(),
        }
    }
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        let (start, pattern) = self.text.split_at(self.literal);
        let compile = || {
            GlobBuilder::new(&for_globset(pattern))
                .backslash_escape(false)
                .build()
                .ok()
        };
        name.strip_prefix(start).is_some_and(|rest| match pattern {
            "" => rest.is_empty(),
            "*" => true,
            _ if pattern.len() > LONGEST_PATTERN => false,
            _ => {
                let matcher = self
                    .matcher
                    .get_or_init(|| compile().map(|glob| glob.compile_matcher()));
                matcher
                    .as_ref()
                    .is_some_and(|matcher| matcher.is_match(rest))
            }
        })
    }
}

/// Defuses what `globset` reads beyond a shell's wildcards: `{a,b}`, `**`, and a `[` that nothing closes.
fn for_globset(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let class_end = || {
            rest.bytes()
                .skip(2)
                .position(|byte| byte == b']')
                .map(|at| at + 3)
        };
        let (piece, after) = rest.split_at(
            (first == '[')
                .then(class_end)
                .flatten()
                .unwrap_or(first.len_utf8()),
        );
        match (
            piece,
            piece
                .strip_prefix('[')
                .and_then(|piece| piece.strip_suffix(']')),
        ) {
            (_, Some(members)) => out += &class(members),
            ("[" | "{" | "}", _) => out.extend(["[", piece, "]"]),
            ("*", _) if out.ends_with('*') => {}
            _ => out.push_str(piece),
        }
        rest = after;
    }
    out
}

/// Spells out a `[...]`. Here `^` negates nothing, and a reversed range stands for its two ends; `globset` refuses one.
fn class(inside: &str) -> String {
    let (negation, members) = inside
        .strip_prefix('!')
        .map_or(("", inside), |members| ("!", members));
    let chars: Vec<char> = members.chars().collect();
    let ranges = || {
        chars
            .windows(3)
            .filter(|own| own[1] == '-' && own[0] <= own[2])
            .map(|own| own[0]..=own[2])
    };
    let is_listed = |c| {
        if c == '-' {
            members.starts_with(c) || members.ends_with(c)
        } else {
            members.contains(c)
        }
    };
    let has = |c: &char| is_listed(*c) || ranges().any(|range| range.contains(c));
    // `]` must come first and `-` last. No name holds a NUL, which keeps `!` and `^` from the first place.
    let mut out = format!("[{negation}{}\0", if has(&']') { "]" } else { "" });
    out.extend(
        ('\x01'..='\x7f')
            .filter(|c| !matches!(c, ']' | '-'))
            .filter(has),
    );
    out.extend(chars.iter().filter(|c| !c.is_ascii()));
    for range in ranges().filter(|range| !range.end().is_ascii()) {
        out.extend(['\x7f'.max(*range.start()), '-', *range.end()]);
    }
    out + if has(&'-') { "-]" } else { "]" }
}

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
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
        f.write_str(
            &self
                .0
                .iter()
                .map(Glob::as_str)
                .collect::<Vec<_>>()
                .join(", "),
        )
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
            ("lib[z-a]", "libz", true),
            ("lib[z-a]", "libm", false),
            ("lib[!z-a]", "libm", true),
            ("[a-c-e]", "d", true),
            ("[a-c-e]", "-", false),
            ("[_.-]", "-", true),
            ("[^!a]", "b", false),
            ("[!]", "x", true),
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
    fn what_only_globset_takes_for_syntax_stands_for_itself() {
        holds(&[
            ("*{a,b}", "x{a,b}", true),
            ("*{a,b}", "xa", false),
            ("*a[", "xa[", true),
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
