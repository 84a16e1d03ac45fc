use super::{FindingBuilder, Remedy};
use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;

/// Requirements whose oldest allowed version cannot be loaded with. `--resolve=lowest` has tried them.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let parts = diagnosis.loose_requirements.iter().map(|loose| {
        let (name, finding) = (&loose.name, &loose.finding);
        let path = paths::normalize(&paths::join(
            target.scope.site.as_deref().unwrap_or_default(),
            &finding.path,
        ));
        FindingBuilder::new(
            Facts::Reproduced(finding.verdict.clone()),
            &path,
            format!(
                "the requirements allow {name} {}, which does not work",
                loose.oldest
            ),
        )
        .like(finding)
        .name(name)
        .names(&finding.names)
        .split_by(name)
        .detail("then", finding.message.clone())
        .remedy(Remedy::Bound {
            name: name.clone(),
            version: loose.bound.clone(),
        })
        .checked(format!("require {name}>={}", loose.bound))
    });
    parts.collect()
}
