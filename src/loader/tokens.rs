//! glibc's `$ORIGIN`, `$LIB` and `$PLATFORM`.

use crate::base::paths;
use crate::elf::Arch;

/// The entries of an RPATH or RUNPATH. An empty one is the working folder, but a wholly empty list has none.
pub fn search_entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(':').skip(usize::from(list.is_empty()))
}

pub struct PathTokens<'a> {
    pub origin: &'a str,
    pub lib: &'a str,
    pub arch: Arch,
    pub secure: bool,
    /// For the program itself: the folders that a setuid one may reach through `$ORIGIN`.
    pub trusted: Option<&'a Vec<String>>,
}

/// What follows the token `name` at the start of `text`, which follows a `$`.
fn after_token<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    match text.strip_prefix('{') {
        Some(inner) => inner.strip_prefix(name)?.strip_prefix('}'),
        None => text
            .strip_prefix(name)
            .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')),
    }
}

impl PathTokens<'_> {
    /// `None` where the entry is dropped. Unknown tokens stay as they are.
    pub fn expand(&self, entry: &str) -> Option<String> {
        let mut out = String::new();
        let mut rest = entry;
        let mut used_origin = false;
        while let Some((before, token)) = rest.split_once('$') {
            out.push_str(before);
            rest = if let Some(after) = after_token(token, "ORIGIN") {
                if self.secure && !(out.is_empty() && (after.is_empty() || after.starts_with('/')))
                {
                    return None;
                }
                used_origin = true;
                out.push_str(self.origin);
                after
            } else if let Some(after) = after_token(token, "LIB") {
                out.push_str(self.lib);
                after
            } else if let Some(after) = after_token(token, "PLATFORM") {
                out.push_str(&self.arch.to_string());
                after
            } else {
                out.push('$');
                token
            };
            if out.len() > crate::base::limits::PATH {
                return None;
            }
        }
        out.push_str(rest);
        if self.secure
            && used_origin
            && let Some(trusted) = self.trusted
        {
            let plain = paths::normalize(&out) + "/";
            if !trusted
                .iter()
                .any(|folder| paths::below(&plain, folder).is_some())
            {
                return None;
            }
        }
        Some(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setuid_program_reaches_only_built_in_folders_through_origin() {
        let trusted = vec!["/usr/lib".to_owned()];
        let tokens = PathTokens {
            origin: "/usr/bin",
            lib: "lib",
            arch: Arch::X86_64,
            secure: true,
            trusted: Some(&trusted),
        };
        assert_eq!(
            tokens.expand("$ORIGIN/../lib/app").as_deref(),
            Some("/usr/bin/../lib/app")
        );
        assert_eq!(tokens.expand("$ORIGIN/../share"), None);
        assert_eq!(tokens.expand("/usr/lib/$ORIGIN"), None);
        assert_eq!(
            tokens.expand("/opt/$ORIGINAL/${LIB}").as_deref(),
            Some("/opt/$ORIGINAL/lib")
        );
    }
}
