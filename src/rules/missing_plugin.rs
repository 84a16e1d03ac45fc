use super::{Draft, describe};
use crate::loader::LoadKind;
use crate::scenario::{Action, Analysis, Cause, Source};

/// Libraries that a file is known to `dlopen`, and that are nowhere in the target.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let target = analysis.target;
    analysis.misses(|miss| {
        let (Cause::Absent { near }, load) = (miss.cause, &miss.run.loads[miss.load]) else { return None };
        let Action::Plugin(source) = miss.run.step_of(miss.load).filter(|_| load.kind == LoadKind::Dlopen)?.action
        else {
            return None;
        };
        let (asker, name) = miss.names();
        let known = if source == Source::Note {
            "its .note.dlopen declares it"
        } else {
            "it is one of a set that is opened at run time"
        };
        let draft = miss
            .draft(format!("{asker} opens {name}, which is not installed"))
            .detail("cause", known.to_owned())
            .detail("near", near.as_ref().map(|file| describe::file(target, file)));
        Some(draft.advise(describe::where_to_get(target, miss.run, load)))
    })
}
