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
        static TABLE: LazyLock<PythonApi> = LazyLock::new(|| PythonApi::parse(include_str!("data/python-api.txt")));
        &TABLE
    }

    fn parse(text: &'static str) -> Self {
        let mut api = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix('[') {
                Some(list) => {
                    api.groups.push(list.split(' ').filter_map(|name| Version::parse(name.get(1..)?)).collect())
                }
                None => api.symbols.extend(line.split(' ').map(|symbol| (symbol, api.groups.len().saturating_sub(1)))),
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
        self.groups.get(*self.symbols.get(symbol)?).map(Vec::as_slice)
    }

    /// Whether `python` is known to lack a symbol that another release exports.
    pub fn lacks(&self, python: Version, symbol: &str) -> bool {
        self.exporters(symbol).is_some_and(|exporters| !exporters.contains(&python))
            && self.releases().contains(&python)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_table_knows_can_be_lacking() {
        let lacks = |release, symbol| PythonApi::get().lacks(Version::parse(release).unwrap(), symbol);
        assert!(lacks("12", "PyLong_AsNativeBytes") && !lacks("13", "PyLong_AsNativeBytes"));
        assert!(lacks("14", "_Py_DecRefShared") && !lacks("14t", "_Py_DecRefShared"));
        assert!(!lacks("8", "PyLong_AsLong") && !lacks("12", "PyOwn_Function") && !lacks("99", "PyLong_AsLong"));
    }
}
