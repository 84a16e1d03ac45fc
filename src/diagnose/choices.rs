//! Code that tries several libraries in turn fails for all of them, and one problem is enough to say so.

use rustc_hash::FxHashMap;

use super::cause::Cause;
use super::problems::Problem;
use crate::base::paths;
use crate::model::Target;
use crate::simulate::{Raised, StepId};

/// How little a failed alternative tells the user. The fields are compared in order, and the lowest is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Obscurity {
    found_no_file: bool,
    cause: u8,
    is_unknown_to_catalog: bool,
    is_no_plain_library_name: bool,
    has_no_version: bool,
    step: Option<StepId>,
}

/// Where the code would have been content with any of several loads, keeps the problems of the one that tells most.
pub fn keep_one_of_each(target: &Target, problems: &mut Vec<Problem>) {
    let mut clearest = FxHashMap::<*const Raised, Obscurity>::default();
    for problem in problems.iter() {
        let Some(choice) = choice_of(problem) else {
            continue;
        };
        let obscurity = obscurity(target, problem);
        let known = clearest.entry(choice).or_insert(obscurity);
        *known = obscurity.min(*known);
    }
    problems.retain(|problem| match choice_of(problem) {
        Some(choice) => clearest
            .get(&choice)
            .is_some_and(|kept| kept.step == problem.step),
        None => true,
    });
}

/// The alternatives of one choice share the exception that follows once all have failed.
fn choice_of(problem: &Problem) -> Option<*const Raised> {
    problem
        .raised()
        .filter(|raised| raised.is_choice)
        .map(std::ptr::from_ref)
}

fn obscurity(target: &Target, problem: &Problem) -> Obscurity {
    let name = paths::file_name(&problem.name);
    Obscurity {
        found_no_file: !problem
            .step
            .is_some_and(|step| problem.trace.steps[step].has_file()),
        cause: problem.cause().map_or(0, Cause::rank),
        is_unknown_to_catalog: target.catalog.provider_of(name).is_none(),
        is_no_plain_library_name: paths::split_library(name).is_none()
            || problem.name.contains(['/', '*']),
        has_no_version: name.ends_with(".so"),
        step: problem.step,
    }
}
