//! Whether an import that raised, without a word from the loader, failed for a native reason.

use std::sync::Arc;

use crate::diagnose::{Cause, Problem, problems_of_step};
use crate::finding::Severity;
use crate::model::Target;
use crate::simulate::{Action, Step, Trace};

/// The importer saw that one of the package's own modules or libraries is wanting.
const BLAME_PACKAGE: &str = "package";
/// It saw that a module of another package is.
const BLAME_REQUIREMENT: &str = "requirement";
/// What Python raises for a load that fails, and so what packages raise in its place.
const LOAD_ERRORS: [&str; 2] = ["ImportError:", "OSError:"];

pub fn is_native(target: &Target, trace: &Arc<Trace>, error: &str, blame: &str) -> bool {
    let numpy = &target.catalog.numpy;
    // The same words are raised where NumPy is absent.
    let has_numpy = || target.packages.iter().any(|package| package.name.ends_with(&numpy.package));
    let is_numpys = || numpy.errors.iter().any(|words| error.contains(words)) && has_numpy();
    // An error of another class may have come before the predicted load, which is then tried directly.
    let explains = |step: &Step| {
        let could_raise_it = step.import_failure.is_some() || LOAD_ERRORS.iter().any(|class| error.starts_with(class));
        could_raise_it && step.failed() && step.open.is_none() && step.action != Action::Plugin
    };
    let is_fatal = |problem: Problem| {
        problem.severity == Severity::Error && !matches!(problem.cause(), Some(Cause::Unsupplied { .. }))
    };
    let steps = trace.steps.indices().filter(|step| explains(&trace.steps[*step]));
    match blame {
        BLAME_PACKAGE => true,
        // What is absent may be a dependency's own module, which only the prediction can tell.
        BLAME_REQUIREMENT => steps.map(|step| &trace.steps[step]).any(|step| match &step.action {
            Action::Import(module) => step.import_failure.is_some() && error.contains(&format!("'{module}'")),
            _ => false,
        }),
        _ => is_numpys() || steps.flat_map(|step| problems_of_step(target, trace, step)).any(is_fatal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_importer_uses_the_same_words() {
        let importer = include_str!("inside/importer.py");
        assert!(importer.contains(&format!("BLAME_PACKAGE = {BLAME_PACKAGE:?}")));
        assert!(importer.contains(&format!("BLAME_REQUIREMENT = {BLAME_REQUIREMENT:?}")));
    }
}
