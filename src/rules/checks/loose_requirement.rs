//! Requirements that allow a version which does not load. `--resolve=lowest` has tried them.

use crate::base::paths;
use crate::diagnose::{Diagnosis, LooseRequirement};
use crate::judge::Facts;
use crate::model::Target;
use crate::rules::{FindingBuilder, Remedy};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    diagnosis
        .loose_requirements
        .iter()
        .map(|loose| finding(diagnosis.target, loose))
        .collect()
}

fn finding(target: &Target, loose: &LooseRequirement) -> FindingBuilder {
    let LooseRequirement {
        name,
        oldest,
        bound,
        finding: failure,
    } = loose;
    let site = target.scope.site.as_deref().unwrap_or_default();
    let path = paths::normalize(&paths::join(site, &failure.path));
    let message = format!("the requirements allow {name} {oldest}, which does not work");
    FindingBuilder::new(Facts::Reproduced(failure.verdict.clone()), &path, message)
        .with_entries_of(failure)
        .name(name)
        .names(&failure.names)
        .split_by(name)
        .detail("then", failure.message.clone())
        .remedy(Remedy::Bound {
            name: name.clone(),
            version: bound.clone(),
        })
        .checked(format!("require {name}>={bound}"))
}
