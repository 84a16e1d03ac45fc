use super::{FindingBuilder, Reach, Remedy, describe};
use crate::base::text;
use crate::diagnose::{Cause, Diagnosis, OrderConflict};
use crate::judge::Facts;

/// Imports that load, or load the right copy, only after or before an unrelated import.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = diagnosis.failed_searches(|search| {
        let (Cause::NotYetImported { file, module }, (asker, name)) =
            (search.cause, search.names())
        else {
            return None;
        };
        let part = search.finding(format!(
            "{asker} finds {name} only if `import {module}` came first"
        ));
        let cause = describe::why_unreachable(
            diagnosis.target,
            search.trace,
            &search.trace.loads[search.load],
            file,
        );
        Some(
            part.detail("found", describe::file(diagnosis.target, file))
                .detail("cause", cause)
                .remedy(Remedy::Reach(Reach {
                    module: Some(module.clone()),
                    ..Reach::new(search.trace, search.load, file)
                })),
        )
    });
    parts.extend(
        diagnosis
            .order_conflicts
            .iter()
            .map(|conflict| of_conflict(diagnosis, conflict)),
    );
    parts
}

fn of_conflict(diagnosis: &Diagnosis, conflict: &OrderConflict) -> FindingBuilder {
    let (
        target,
        OrderConflict {
            first,
            second,
            soname,
            ..
        },
    ) = (diagnosis.target, conflict);
    let part = match &conflict.problem {
        Some(problem) => {
            let lacks = text::list(&problem.lacking(), 3);
            let message = format!(
                "`import {second}` fails after `import {first}`, which loads another {soname}"
            );
            FindingBuilder::of_fragile(target, problem, message).detail("lacks", lacks)
        }
        None => {
            let message = format!(
                "`import {second}` gets another release of {soname} after `import {first}`"
            );
            FindingBuilder::new(Facts::ReleaseByOrder, &conflict.wanted, message)
                .at_object(&conflict.trace, crate::loader::ObjectId::PROGRAM)
        }
    };
    let part = part
        .detail("gets", describe::file(target, &conflict.loaded))
        .detail("wants", describe::file(target, &conflict.wanted));
    part.name(soname)
        .split_by(&conflict.loaded)
        .advise(format!("import {second} before {first}"))
}
