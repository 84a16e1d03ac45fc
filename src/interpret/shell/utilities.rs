//! The programs with which scripts work out paths.

use super::UNKNOWN;
use super::state::{Shell, is_known, operands};
use crate::base::paths;
use crate::tree::NodeKind;

fn dirname(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ if path.starts_with('/') => "/",
        _ if is_known(path) => ".",
        _ => path,
    }
}

fn printf(format: &str, values: &[String]) -> Option<String> {
    let format = format.replace("\\n", "\n");
    let parts: Vec<&str> = format.split("%s").collect();
    let is_plain =
        parts.iter().all(|part| !part.contains(['%', '\\'])) && values.len() < parts.len();
    is_plain.then(|| {
        parts
            .iter()
            .enumerate()
            .flat_map(|(at, part)| [*part, values.get(at).map_or("", String::as_str)])
            .collect()
    })
}

/// Runs of digits are compared by their value.
fn version_order(line: &str) -> Vec<(usize, &[u8])> {
    let runs = line
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| match run.iter().position(|byte| *byte != b'0') {
        _ if !run.iter().all(u8::is_ascii_digit) => (usize::MAX, run),
        first => first.map_or((0, &[][..]), |first| (run.len() - first, &run[first..])),
    })
    .collect()
}

impl Shell<'_> {
    /// Runs it, or returns false if it is none of them.
    pub fn utility(&mut self, name: &str, arguments: &[String]) -> bool {
        let (files, first) = (self.system.surroundings.files(), operands(arguments).next());
        let option = arguments
            .first()
            .map(String::as_str)
            .filter(|word| word.starts_with('-'));
        let path = self.state.absolute(first.unwrap_or("."));
        let line = |text: &str| Some(format!("{text}\n"));
        self.state.status = Some(0);
        let output = match (name, option) {
            ("echo", Some("-n")) => Some(arguments[1..].join(" ")),
            ("echo", _) => line(&arguments.join(" ")),
            ("printf", None) => arguments
                .split_first()
                .and_then(|(format, values)| printf(format, values)),
            ("printf", _) => None,
            ("dirname", _) => first.map(dirname).and_then(line),
            ("basename", _) => first
                .map(|own| paths::file_name(own.trim_end_matches('/')))
                .and_then(|own| {
                    line(
                        operands(arguments)
                            .nth(1)
                            .and_then(|suffix| own.strip_suffix(suffix))
                            .unwrap_or(own),
                    )
                }),
            ("pwd", None | Some("-L")) => line(&self.state.folder),
            ("pwd" | "realpath", _) | ("readlink", Some("-f" | "-e" | "-m")) => {
                line(&files.as_real_as_possible(&path))
            }
            ("readlink", None | Some("--")) if is_known(&path) => {
                match files.entry(&path).map(|found| &found.node.kind) {
                    Some(NodeKind::Link(target)) => line(target),
                    _ => {
                        self.state.status = Some(1);
                        Some(String::new())
                    }
                }
            }
            ("uname", None | Some("-s")) => line("Linux"),
            ("uname", Some("-m")) | ("arch", None) => line(self.system.machine),
            ("id", Some("-u")) if first.is_none() => line(&self.user_id()),
            ("id", Some("-un" | "-nu")) | ("whoami", None)
                if self.state.user.is_none() && first.is_none() =>
            {
                line("root")
            }
            // The order of bytes stands for that of the locale.
            ("sort", order @ (None | Some("-V" | "-n")))
                if let (None, Some(input)) = (first, self.state.input.take()) =>
            {
                let mut lines: Vec<&str> = input.split_inclusive('\n').collect();
                lines.sort_by_cached_key(|line| (order.map(|_| version_order(line)), *line));
                Some(lines.concat())
            }
            ("getent", None) if matches!(arguments, [list, key] if list == "passwd" && files.has_account(key)) => {
                None
            }
            ("cat", None) if let (1, Some(text)) = (arguments.len(), files.text(&path)) => {
                Some(text)
            }
            ("which", None) if let Some(wanted) = first => {
                self.locate(wanted, true);
                Some(String::new())
            }
            _ => return false,
        };
        self.state
            .print(&output.unwrap_or_else(|| UNKNOWN.to_string()));
        true
    }
}
