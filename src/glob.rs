//! Shell-style patterns: `*`, which also crosses slashes, `?` and `[...]`. Everything else stands for itself.

use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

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
        Self { literal: text.find(['*', '?', '[']).unwrap_or(text.len()), text, matcher: Arc::default() }
    }
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        let (start, pattern) = self.text.split_at(self.literal);
        let compile = || GlobBuilder::new(&for_globset(pattern)).backslash_escape(false).build().ok();
        name.strip_prefix(start).is_some_and(|rest| match pattern {
            "" => rest.is_empty(),
            "*" => true,
            _ => {
                let matcher = self.matcher.get_or_init(|| compile().map(|glob| glob.compile_matcher()));
                matcher.as_ref().is_some_and(|matcher| matcher.is_match(rest))
            }
        })
    }
}

/// Defuses what `globset` reads beyond a shell's wildcards: `{a,b}`, `**` and `[^a]`, and a `[` that nothing closes.
fn for_globset(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let class_end = || rest.bytes().skip(2).position(|byte| byte == b']').map(|at| at + 3);
        let (piece, after) = rest.split_at((first == '[').then(class_end).flatten().unwrap_or(first.len_utf8()));
        match piece {
            "[" | "{" | "}" => out.extend(["[", piece, "]"]),
            "*" if out.ends_with('*') => {}
            "[^]" => out.push('^'),
            _ => match piece.strip_prefix("[^") {
                Some(members) => out.extend(["{^,[", members, "}"]),
                None => out.push_str(piece),
            },
        }
        rest = after;
    }
    out
}

impl Globs {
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
        f.write_str(&self.0.iter().map(Glob::as_str).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::Glob;

    fn holds(cases: &[(&str, &str, bool)]) {
        for (pattern, name, expected) in cases {
            assert_eq!(Glob::from(*pattern).matches(name), *expected, "{pattern} against {name}");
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
