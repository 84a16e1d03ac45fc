use super::{Draft, Want, describe};
use crate::scenario::{Analysis, Cause};

/// Loads that fail now, and succeed after a simulated `ldconfig`.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    analysis.misses(|miss| {
        let (Cause::StaleCache { file }, (asker, name)) = (miss.cause, miss.names()) else { return None };
        let cache = &miss.run.system.as_ref()?.cache_path;
        let cause = match (target.tree.file(cache), target.layer_of(cache)) {
            (None, _) => format!("there is no {cache}"),
            (_, Some(layer)) => format!("{cache} was last written in {layer}"),
            _ => format!("{cache} was written before it came"),
        };
        let draft = miss.draft(format!("{asker} cannot find {name} until ldconfig is run"));
        Some(draft.detail("found", describe::file(target, file)).detail("cause", cause).wants(Want::Ldconfig))
    })
}
