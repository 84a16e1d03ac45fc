use rustc_hash::FxHashMap;

use super::FindingBuilder;
use crate::base::{paths, text};
use crate::catalog::Bound;
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::simulate::ImportFailure;

/// Extension modules that the installed NumPy does not serve.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let ProblemKind::Import(
            failure @ ImportFailure::NumPy {
                installed, bound, ..
            },
        ) = &problem.kind
        else {
            return None;
        };
        let (file, package) = (
            paths::file_name(&problem.path),
            &target.catalog.numpy.package,
        );
        let installed = target.owner(installed)?;
        let (built_for, rebuild) = match bound {
            Bound::Below(major) => (
                format!("{}.x", major.saturating_sub(1)),
                format!("{major} or later"),
            ),
            Bound::AtLeast(oldest) => (
                format!("{} or later", text::dotted(oldest)),
                installed.version.clone(),
            ),
        };
        let (class, raised) = failure.exception(&problem.name);
        let message = format!(
            "{file} is built for {package} {built_for}, and {} is installed",
            installed.version
        );
        let part = diagnosis
            .finding(problem, message)
            .name(&problem.name)
            .name(package);
        let part = part
            .detail("then", format!("{class}: {raised}"))
            .advise(format!("require {package}{bound}"));
        Some(part.advise(format!("build it against {package} {rebuild}")))
    });
    let mut parts: Vec<FindingBuilder> = parts.collect();
    // All modules of a package are built together, so the lesser findings say nothing new.
    let mut worst = FxHashMap::default();
    let owner = |part: &FindingBuilder| target.owner(&part.path).map(|package| &package.name);
    for part in &parts {
        let known = worst.entry(owner(part)).or_insert(part.severity());
        *known = part.severity().max(*known);
    }
    parts.retain(|part| owner(part).is_none() || worst.get(&owner(part)) == Some(&part.severity()));
    parts
}
