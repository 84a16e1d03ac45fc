//! Which releases of CPython export each symbol of its C API.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::python::Version;

#[derive(Default)]
pub struct PythonApi {
    /// Each set of releases that export the same symbols, oldest first. The first set has them all.
    groups: Vec<Vec<Version>>,
    symbols: FxHashMap<&'static str, usize>,
}

impl PythonApi {
    pub fn get() -> &'static Self {
        static TABLE: LazyLock<PythonApi> =
            LazyLock::new(|| PythonApi::parse(include_str!("data/python-api.txt")));
        &TABLE
    }

    fn parse(text: &'static str) -> Self {
        let mut api = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix('[') {
                Some(list) => api.groups.push(
                    list.split(' ')
                        .filter_map(|name| Version::parse(name.get(1..)?))
                        .collect(),
                ),
                None => api.symbols.extend(
                    line.split(' ')
                        .map(|symbol| (symbol, api.groups.len().saturating_sub(1))),
                ),
            }
        }
        api
    }

    /// The releases that the table covers.
    pub fn releases(&self) -> &[Version] {
        self.groups.first().map_or(&[], Vec::as_slice)
    }

    /// `None` for a symbol that no covered release has.
    pub fn exporters(&self, symbol: &str) -> Option<&[Version]> {
        self.groups
            .get(*self.symbols.get(symbol)?)
            .map(Vec::as_slice)
    }

    /// Whether the name is one that only the interpreter would define. Which standard modules are built in is each
    /// distribution's choice, so their init functions do not count; and PyPy's API has a prefix of its own.
    pub fn is_reserved(symbol: &str) -> bool {
        let name = symbol.strip_prefix('_').unwrap_or(symbol);
        name.starts_with("Py") && !name.starts_with("PyInit_") && !name.starts_with("PyPy")
    }

    /// Whether `python` is known to lack a symbol of the C API, be it another release's or none's.
    pub fn lacks(&self, python: Version, symbol: &str) -> bool {
        let is_absent = match self.exporters(symbol) {
            Some(exporters) => !exporters.contains(&python),
            None => Self::is_reserved(symbol),
        };
        is_absent && self.releases().contains(&python)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_lacks_what_it_does_not_export_if_the_table_covers_it() {
        let lacks =
            |release, symbol| PythonApi::get().lacks(Version::parse(release).unwrap(), symbol);
        assert!(lacks("12", "PyLong_AsNativeBytes") && !lacks("13", "PyLong_AsNativeBytes"));
        assert!(lacks("14", "_Py_DecRefShared") && !lacks("14t", "_Py_DecRefShared"));
        assert!(!lacks("8", "PyLong_AsLong") && !lacks("99", "PyLong_AsLong"));
        assert!(lacks("12", "PyString_FromString") && !lacks("99", "PyString_FromString"));
        assert!(!lacks("12", "PyInit__socket") && !lacks("12", "malloc"));
    }
}
