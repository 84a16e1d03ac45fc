use super::{Draft, Reach, Want, describe};
use crate::scenario::{Analysis, Cause};

/// Libraries that are in the target, off the search path of the file that asks for them.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    analysis.misses(|miss| {
        let (Cause::Unreachable { file }, (asker, name)) = (miss.cause, miss.names()) else { return None };
        let draft = miss.draft(format!("{asker} cannot reach {name}, which is installed"));
        let cause = describe::why_unreachable(target, miss.run, &miss.run.loads[miss.load], file);
        Some(
            draft
                .detail("found", describe::file(target, file))
                .detail("cause", cause)
                .wants(Want::Reach(Reach::new(miss.run, miss.load, file))),
        )
    })
}
