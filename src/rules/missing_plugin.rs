use super::{FindingBuilder, describe};
use crate::diagnose::{Cause, Diagnosis};
use crate::loader::LoadKind;
use crate::simulate::{Action, Evidence, list_naming};

/// Libraries that a file is known to `dlopen`, and that are nowhere in the target.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    diagnosis.failed_searches(|search| {
        let (Cause::Absent { near }, load) = (search.cause, &search.trace.loads[search.load])
        else {
            return None;
        };
        let step = search
            .trace
            .step_of(search.load)
            .filter(|step| step.action == Action::Plugin && load.kind == LoadKind::Dlopen)?;
        let (asker, name) = search.names();
        let known = match step.context.evidence {
            Evidence::Note => Some("its .note.dlopen declares it".to_owned()),
            Evidence::Configuration => list_naming(target, search.trace.objects.iter(), &load.name),
            _ => Some("it is one of a set that is opened at run time".to_owned()),
        };
        let part = search
            .finding(format!("{asker} opens {name}, which is not installed"))
            .detail("cause", known)
            .detail(
                "near",
                near.as_ref().map(|file| describe::file(target, file)),
            );
        Some(part.advise(describe::where_to_get(target, search.trace, load)))
    })
}
