//! The METADATA and RECORD files of a distribution.

use crate::base::text::without_bom;

#[derive(Debug, Default, PartialEq)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    /// `Requires-Dist` lines, markers included.
    pub requires: Vec<String>,
    pub requires_python: String,
}

impl Metadata {
    pub fn parse(text: &str) -> Self {
        let fields = header_fields(without_bom(text));
        Self {
            name: normalize_name(&first_value(&fields, "Name")),
            version: first_value(&fields, "Version"),
            requires: values(&fields, "Requires-Dist").collect(),
            requires_python: first_value(&fields, "Requires-Python"),
        }
    }
}

struct HeaderField<'a> {
    key: &'a str,
    value: String,
}

/// The fields before the first empty line. An indented line continues the one above it.
fn header_fields(text: &str) -> Vec<HeaderField<'_>> {
    let mut fields: Vec<HeaderField> = Vec::new();
    for line in text.lines().take_while(|line| !line.is_empty()) {
        if line.starts_with([' ', '\t']) {
            if let Some(field) = fields.last_mut() {
                field.value.push_str(line);
            }
        } else if let Some((key, value)) = line.split_once(':') {
            let value = value.trim().to_owned();
            fields.push(HeaderField { key, value });
        }
    }
    fields
}

fn values(fields: &[HeaderField], key: &str) -> impl Iterator<Item = String> {
    fields
        .iter()
        .filter(move |field| field.key.eq_ignore_ascii_case(key))
        .map(|field| field.value.clone())
}

fn first_value(fields: &[HeaderField], key: &str) -> String {
    values(fields, key).next().unwrap_or_default()
}

/// `My.Pkg` and `my_pkg` are both `my-pkg`.
pub fn normalize_name(name: &str) -> String {
    name.to_lowercase()
        .split(['-', '_', '.'])
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

/// The first column of RECORD, which is quoted where a path holds a comma.
pub fn record_paths(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter_map(|line| {
        let path = line.rsplitn(3, ',').nth(2)?;
        let quoted = path
            .strip_prefix('"')
            .and_then(|path| path.strip_suffix('"'));
        Some(quoted.map_or_else(|| path.to_owned(), |path| path.replace("\"\"", "\"")))
    })
}

/// The console and GUI scripts of an `entry_points.txt`, except those that need an extra.
pub fn console_scripts(text: &str) -> Vec<ConsoleScript> {
    let mut scripts = Vec::new();
    let mut is_of_scripts = false;
    for line in without_bom(text).lines().map(str::trim) {
        if line.starts_with('[') {
            is_of_scripts = matches!(line, "[console_scripts]" | "[gui_scripts]");
        } else if is_of_scripts {
            scripts.extend(console_script(line));
        }
    }
    scripts
}

/// Reads `name = module:function`.
fn console_script(line: &str) -> Option<ConsoleScript> {
    let (name, value) = line.split_once('=')?;
    let needs_extra = value.contains('[');
    if line.starts_with('#') || needs_extra {
        return None;
    }
    let (module, function) = value.split_once(':').unwrap_or((value, ""));
    Some(ConsoleScript {
        name: name.trim().to_owned(),
        module: module.trim().to_owned(),
        function: function.trim().to_owned(),
    })
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConsoleScript {
    pub name: String,
    pub module: String,
    pub function: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_may_be_folded_and_end_in_crlf() {
        let text = "\u{feff}name: My.Pkg\r\nVersion: 1.0\r\nRequires-Dist: a;\r\n extra == 'x'\r\n\r\nRequires-Dist: prose\r\n";
        let expected = Metadata {
            name: "my-pkg".into(),
            version: "1.0".into(),
            requires: vec!["a; extra == 'x'".into()],
            ..Metadata::default()
        };
        assert_eq!(Metadata::parse(text), expected);
    }

    #[test]
    fn console_scripts_are_told_from_other_entry_points() {
        let text = "[plugins]\r\na = a.plugin\r\n[console_scripts]\r\n# old = b.gone:main\r\nb = b.cli:main\r\nc = c:main [gui]\r\n\r\n[more]\r\nd = d";
        assert_eq!(
            console_scripts(text),
            [ConsoleScript {
                name: "b".into(),
                module: "b.cli".into(),
                function: "main".into()
            }]
        );
    }

    #[test]
    fn record_paths_may_hold_commas() {
        assert_eq!(
            record_paths("a.so,sha256=x,1\r\n\"b,c.so\",,\n").collect::<Vec<_>>(),
            ["a.so", "b,c.so"]
        );
    }
}
