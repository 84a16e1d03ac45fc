//! What it means that an import, or the load of a console script, raised without a word from the loader.

use super::CheckResult;
use crate::model::Target;
use crate::python::normalize_name;
use crate::simulate::EntryPoint;

/// The importer saw that a module is absent.
const BLAME_MODULE: &str = "module";
/// The code read `sys.argv`, and then gave up.
const BLAME_ARGUMENTS: &str = "arguments";
/// The code ended the process with status 0.
const BLAME_DONE: &str = "done";

/// Every exception fails, but for the ways in which a program that is imported, and so run, ends by its own choice.
pub fn verdict(target: &Target, entry: &EntryPoint, error: &str, blame: &str) -> CheckResult {
    if entry.is_hosted() {
        return CheckResult::skipped(format!("its host does not start: {error}"));
    }
    match blame {
        BLAME_DONE if entry.is_command => CheckResult::passed(),
        BLAME_ARGUMENTS if entry.is_command => CheckResult::skipped(format!(
            "it wants its arguments, which the probe does not give: {error}"
        )),
        BLAME_MODULE => CheckResult::failed(with_likely_source(target, error)),
        _ => CheckResult::failed(error),
    }
}

/// Adds what was left out of the installation, and may have brought the absent module.
fn with_likely_source(target: &Target, error: &str) -> String {
    let module = error
        .rsplit_once("No module named '")
        .and_then(|(_, rest)| rest.split(['.', '\'']).next());
    if let Some(extra) =
        module.and_then(|module| target.requirements().extra_for(&normalize_name(module)))
    {
        return format!("{error}; only the extra {extra} requires it");
    }
    if target.requirements().lacks_requirements() {
        return format!("{error}; not all of the wheels' requirements were installed");
    }
    error.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_importer_uses_the_same_words() {
        let importer = include_str!("inside/importer.py");
        assert!(importer.contains(&format!("BLAME_MODULE = {BLAME_MODULE:?}")));
        assert!(importer.contains(&format!("BLAME_ARGUMENTS = {BLAME_ARGUMENTS:?}")));
        assert!(importer.contains(&format!("BLAME_DONE = {BLAME_DONE:?}")));
    }
}
