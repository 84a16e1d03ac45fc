use super::{FindingBuilder, Remedy, describe};
use crate::diagnose::{Cause, Diagnosis};

/// Loads that fail now, and succeed after a simulated `ldconfig`.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    diagnosis.failed_searches(|search| {
        let (Cause::StaleCache { file }, (asker, name)) = (search.cause, search.names()) else {
            return None;
        };
        let cache = &search.trace.system.as_ref()?.cache_path;
        let cause = match (target.tree.file(cache), target.layers().of(cache)) {
            (None, _) => format!("there is no {cache}"),
            (_, Some(layer)) => format!("{cache} was last written in {layer}"),
            _ => format!("{cache} was written before it came"),
        };
        let part = search.finding(format!("{asker} cannot find {name} until ldconfig is run"));
        Some(
            part.detail("found", describe::file(target, file))
                .detail("cause", cause)
                .remedy(Remedy::Ldconfig),
        )
    })
}
