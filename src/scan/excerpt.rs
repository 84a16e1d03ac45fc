//! The few lines that are read of files that may hold passwords. What is kept goes into the cache.

use crate::base::{nginx, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    PhpIni,
    Nginx,
    GemfileLock,
    Ruby,
}

pub fn of(syntax: Syntax, bytes: &[u8]) -> Vec<u8> {
    let text = text::decode(bytes);
    let text = text::without_bom(&text);
    let lines = match syntax {
        Syntax::PhpIni => php_extensions(text),
        Syntax::Nginx => nginx_modules(text),
        Syntax::GemfileLock => locked_gems(text),
        Syntax::Ruby => ruby_requires(text),
    };
    text::encode(&lines.join("\n"))
}

fn php_extensions(text: &str) -> Vec<String> {
    let mut kept = Vec::new();
    for line in text.lines().map(str::trim) {
        let lower = line.to_ascii_lowercase();
        // From a section for one folder or host on, the file loads nothing.
        if lower.starts_with("[path") || lower.starts_with("[host") {
            break;
        }
        let key = lower.split('=').next().unwrap_or_default().trim();
        if matches!(key, "extension" | "zend_extension" | "extension_dir") {
            kept.push(line.to_owned());
        }
    }
    kept
}

fn nginx_modules(text: &str) -> Vec<String> {
    let head = nginx::head(text);
    let mut kept = Vec::new();
    for directive in head.directives {
        if matches!(directive.name.as_str(), "load_module" | "include") {
            let argument = directive.argument.replace('\\', r"\\").replace('"', "\\\"");
            kept.push(format!("{} \"{argument}\";", directive.name));
        }
    }
    if head.ends_at_block {
        kept.push("{".to_owned());
    }
    kept
}

/// The name in each line such as `    pg (1.5.4)`. Other lines hold addresses, which may have a login.
fn locked_gems(text: &str) -> Vec<String> {
    let specs = text.lines().filter_map(|line| line.strip_prefix("    "));
    let names = specs.filter_map(|spec| Some(spec.split_once(" (")?.0));
    let outermost = names.filter(|name| !name.starts_with(' '));
    outermost.map(str::to_owned).collect()
}

fn ruby_requires(text: &str) -> Vec<String> {
    let names = text.lines().filter_map(required_name);
    names.map(|name| format!("require '{name}'")).collect()
}

/// A `require` that is indented, or that has more on its line, may be under a condition or a `rescue`.
fn required_name(line: &str) -> Option<&str> {
    let argument = line.strip_prefix("require")?.trim_start_matches([' ', '(']);
    let (name, rest) = argument
        .strip_prefix(['"', '\''])?
        .split_once(['"', '\''])?;
    let rest = rest.trim_start_matches([' ', ')', ';']);
    (rest.is_empty() || rest.starts_with('#')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::{Syntax, of};

    #[test]
    fn no_password_is_kept() {
        for (syntax, text, kept) in [
            (
                Syntax::PhpIni,
                "pw = hunter2\n Extension = gmp\n;extension=a\n[PATH=/a]\nextension=b\n",
                "Extension = gmp",
            ),
            (
                Syntax::Nginx,
                "env PW=hunter2; load_module\n'a\"b.so'; # hunter2\nhttp { include hunter2; }",
                "load_module \"a\\\"b.so\";\n{",
            ),
            (
                Syntax::GemfileLock,
                "GEM\n  remote: https://me:hunter2@gems.test/\n  specs:\n    pg (1.5.4)\n",
                "pg",
            ),
            (
                Syntax::Ruby,
                "require \"pg\" # hunter2\nPW = 'hunter2'\n",
                "require 'pg'",
            ),
        ] {
            assert_eq!(of(syntax, text.as_bytes()), kept.as_bytes());
        }
    }
}
