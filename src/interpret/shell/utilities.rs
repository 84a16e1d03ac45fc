//! The programs with which scripts work out paths.

use super::interpreter::Shell;
use super::options::operands;
use super::state::{is_known, unknown};
use crate::base::paths;
use crate::tree::NodeKind;

fn line(text: &str) -> String {
    format!("{text}\n")
}

fn dirname(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ if path.starts_with('/') => "/",
        _ if is_known(path) => ".",
        _ => path,
    }
}

fn basename(arguments: &[String]) -> Option<&str> {
    let mut operands = operands(arguments);
    let name = paths::file_name(operands.next()?.trim_end_matches('/'));
    let suffix = operands.next().unwrap_or_default();
    Some(name.strip_suffix(suffix).unwrap_or(name))
}

/// Follows only `%s` and `\n`, and no format that is used again for further values.
fn printf(arguments: &[String]) -> Option<String> {
    let (format, values) = arguments.split_first()?;
    let format = format.replace("\\n", "\n");
    let parts: Vec<&str> = format.split("%s").collect();
    if values.len() >= parts.len() || parts.iter().any(|part| part.contains(['%', '\\'])) {
        return None;
    }
    let mut output = String::new();
    for (index, part) in parts.iter().enumerate() {
        output += part;
        output += values.get(index).map_or("", String::as_str);
    }
    Some(output)
}

/// A run of digits, or of other bytes, in the order of `sort -V`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum VersionPart<'a> {
    /// Without leading zeros, so that the longer one is the greater.
    Number {
        length: usize,
        digits: &'a [u8],
    },
    Text(&'a [u8]),
}

fn version_order(line: &str) -> Vec<VersionPart<'_>> {
    let mut parts = Vec::new();
    for run in line
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        if run.iter().all(u8::is_ascii_digit) {
            let zeros = run.iter().take_while(|digit| **digit == b'0').count();
            parts.push(VersionPart::Number {
                length: run.len() - zeros,
                digits: &run[zeros..],
            });
        } else {
            parts.push(VersionPart::Text(run));
        }
    }
    parts
}

/// The order of bytes stands for that of the locale, and `-V` for `-n`.
fn sort(input: &str, option: Option<&str>) -> String {
    let mut lines: Vec<&str> = input.split_inclusive('\n').collect();
    match option {
        Some(_) => lines.sort_by_cached_key(|line| (version_order(line), *line)),
        None => lines.sort_unstable(),
    }
    lines.concat()
}

impl Shell<'_> {
    /// Runs a utility. `None` for another program, or for options that are not followed.
    pub fn utility(&mut self, name: &str, arguments: &[String]) -> Option<()> {
        let files = self.files();
        let operand = operands(arguments).next();
        let option = arguments
            .first()
            .map(String::as_str)
            .filter(|word| word.starts_with('-'));
        let path = self.state.absolute(operand.unwrap_or("."));
        let is_root = self.state.user.is_none();
        self.state.status = Some(0);
        let output = match (name, option) {
            ("echo", Some("-n")) => arguments[1..].join(" "),
            ("echo", _) => line(&arguments.join(" ")),
            ("printf", None) => printf(arguments).unwrap_or_else(unknown),
            ("printf", _) => unknown(),
            ("dirname", _) => operand.map(dirname).map_or_else(unknown, line),
            ("basename", _) => basename(arguments).map_or_else(unknown, line),
            ("pwd", None | Some("-L")) => line(&self.state.folder),
            ("pwd" | "realpath", _) | ("readlink", Some("-f" | "-e" | "-m")) => {
                line(&files.as_real_as_possible(&path))
            }
            ("readlink", None | Some("--")) if is_known(&path) => self.readlink(&path),
            ("uname", None | Some("-s")) => line("Linux"),
            ("uname", Some("-m")) | ("arch", None) => line(self.context.machine),
            ("id", Some("-u")) if operand.is_none() => line(&self.user_id()),
            ("id", Some("-un" | "-nu")) | ("whoami", None) if is_root && operand.is_none() => {
                line("root")
            }
            ("sort", None | Some("-V" | "-n")) => {
                let input = self.state.input.take()?;
                if operand.is_some() {
                    return None;
                }
                sort(&input, option)
            }
            // Only its success is known.
            ("getent", None) => match arguments {
                [database, key] if database == "passwd" && files.has_account(key) => unknown(),
                _ => return None,
            },
            ("cat", None) if arguments.len() == 1 => files.text(&path)?,
            ("which", None) => {
                self.print_location(operand?);
                return Some(());
            }
            _ => return None,
        };
        self.state.print(&output);
        Some(())
    }

    fn readlink(&mut self, path: &str) -> String {
        if let Some(found) = self.files().entry(path)
            && let NodeKind::Link(target) = &found.node.kind
        {
            return line(target);
        }
        self.state.status = Some(1);
        String::new()
    }
}
