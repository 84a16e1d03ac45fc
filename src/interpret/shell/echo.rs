//! The built-ins that only print.

use super::interpreter::Shell;
use super::state::unknown;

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

impl Shell<'_> {
    pub fn printing_builtin(&mut self, name: &str, arguments: &[String]) {
        let option = arguments
            .first()
            .map(String::as_str)
            .filter(|word| word.starts_with('-'));
        let output = match (name, option) {
            ("echo", Some("-n")) => arguments[1..].join(" "),
            ("echo", _) => arguments.join(" ") + "\n",
            ("printf", None) => printf(arguments).unwrap_or_else(unknown),
            ("pwd", None | Some("-L")) => format!("{}\n", self.state.folder),
            ("pwd", Some("-P")) => self.disk.real(&self.state.folder) + "\n",
            _ => unknown(),
        };
        self.state.print(&output);
    }
}
