//! Extension modules, addons and main classes that are built for another NumPy, Node or Java.

use rustc_hash::FxHashMap;

use crate::base::{paths, text};
use crate::catalog::Bound;
use crate::diagnose::{Diagnosis, Problem, ProblemKind};
use crate::model::Target;
use crate::rules::{FindingBuilder, addons, java};
use crate::simulate::ImportFailure;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts: Vec<FindingBuilder> = diagnosis
        .direct_problems()
        .filter_map(|problem| finding(target, problem))
        .collect();
    keep_worst_of_each_package(target, &mut parts);
    parts.extend(addons::for_another_release(diagnosis));
    parts.extend(java::classes_for_another_release(diagnosis));
    parts
}

fn finding(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let ProblemKind::Import(failure) = &problem.kind else {
        return None;
    };
    let ImportFailure::NumPy {
        installed, bound, ..
    } = failure
    else {
        return None;
    };
    let numpy = &target.catalog.numpy.package;
    let installed = &target.owner(installed)?.version;
    let built_for = match bound {
        Bound::Below(major) => format!("{}.x", major.saturating_sub(1)),
        Bound::AtLeast(oldest) => format!("{} or later", text::dotted(oldest)),
    };
    let rebuild_against = match bound {
        Bound::Below(major) => format!("{major} or later"),
        Bound::AtLeast(_) => installed.clone(),
    };
    let (class, raised) = failure.exception(&problem.name);
    let file = paths::file_name(&problem.path);
    let message = format!("{file} is built for {numpy} {built_for}, and {installed} is installed");
    let part = FindingBuilder::of_problem(target, problem, message)
        .name(&problem.name)
        .name(numpy)
        .detail("then", format!("{class}: {raised}"))
        .advise(format!("require {numpy}{bound}"))
        .advise(format!("build it against {numpy} {rebuild_against}"));
    Some(part)
}

/// All modules of a package are built together, so the lesser findings say nothing new.
fn keep_worst_of_each_package(target: &Target, parts: &mut Vec<FindingBuilder>) {
    let mut worst = FxHashMap::default();
    for part in parts.iter() {
        if let Some(package) = target.owner(&part.path) {
            let severity = worst.entry(&package.name).or_insert(None);
            *severity = part.severity().max(*severity);
        }
    }
    parts.retain(|part| match target.owner(&part.path) {
        Some(package) => worst.get(&package.name) == Some(&part.severity()),
        None => true,
    });
}
