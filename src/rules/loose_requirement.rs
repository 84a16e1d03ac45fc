use super::Draft;
use crate::paths;
use crate::scenario::Analysis;

/// Requirements whose oldest allowed version cannot be loaded with. `--resolve=lowest` has tried them.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    let drafts = target.loose.iter().map(|loose| {
        let (name, fault) = (&loose.name, &loose.fault);
        let path = paths::normalize(&paths::join(target.site.as_deref().unwrap_or_default(), &fault.path));
        Draft::new(
            fault.severity,
            &path,
            format!("the requirements allow {name} {}, which does not work", loose.oldest),
        )
        .like(fault)
        .name(name)
        .names(&fault.names)
        .split_by(name)
        .detail("then", fault.message.clone())
        .checked(format!("require {name}>={}", loose.bound))
    });
    drafts.collect()
}
