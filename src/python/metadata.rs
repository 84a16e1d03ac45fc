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
        let mut fields: Vec<(&str, String)> = Vec::new();
        for line in without_bom(text)
            .lines()
            .take_while(|line| !line.is_empty())
        {
            match (
                line.starts_with([' ', '\t']),
                fields.last_mut(),
                line.split_once(':'),
            ) {
                (true, Some((_, value)), _) => value.push_str(line),
                (false, _, Some((key, value))) => fields.push((key, value.trim().to_owned())),
                _ => {}
            }
        }
        let all = |key: &'static str| {
            fields
                .iter()
                .filter(move |f| f.0.eq_ignore_ascii_case(key))
                .map(|f| f.1.clone())
        };
        Self {
            name: normalize_name(&all("Name").next().unwrap_or_default()),
            version: all("Version").next().unwrap_or_default(),
            requires: all("Requires-Dist").collect(),
            requires_python: all("Requires-Python").next().unwrap_or_default(),
        }
    }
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

/// The modules of an `entry_points.txt`'s console scripts, but for those that need an extra.
pub fn console_scripts(text: &str) -> Vec<ConsoleScript> {
    let lines = without_bom(text)
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "[console_scripts]")
        .skip(1);
    let pairs = lines
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('='));
    let script = |(name, value): (&str, &str)| {
        let (module, function) = value.split_once(':').unwrap_or((value, ""));
        let [name, module, function] = [name, module, function].map(|part| part.trim().to_owned());
        ConsoleScript {
            name,
            module,
            function,
        }
    };
    pairs
        .filter(|(_, value)| !value.contains('['))
        .map(script)
        .collect()
}

#[derive(Debug, PartialEq, Eq)]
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
