use super::{Draft, Reach, Want, describe};
use crate::finding::Severity;
use crate::scenario::{Analysis, Cause, Clash};
use crate::text;

/// Imports that load, or load the right copy, only after or before an unrelated import.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let mut drafts = analysis.misses(|miss| {
        let (Cause::NotYetImported { file, module }, (asker, name)) = (miss.cause, miss.names()) else { return None };
        let draft = miss.draft(format!("{asker} finds {name} only if `import {module}` came first"));
        let cause = describe::why_unreachable(analysis.target, miss.run, &miss.run.loads[miss.load], file);
        Some(
            draft
                .detail("found", describe::file(analysis.target, file))
                .detail("cause", cause)
                .wants(Want::Reach(Reach { module: Some(module.clone()), ..Reach::new(miss.run, miss.load, file) })),
        )
    });
    drafts.extend(analysis.clashes.iter().map(|clash| of_clash(analysis, clash)));
    drafts
}

fn of_clash(analysis: &Analysis, clash: &Clash) -> Draft {
    let (target, Clash { first, second, soname, .. }) = (analysis.target, clash);
    let draft = match &clash.problem {
        Some(problem) => {
            let lacks = text::list(&problem.lacking(), 3);
            let message = format!("`import {second}` fails after `import {first}`, which loads another {soname}");
            Draft::of(target, std::slice::from_ref(&clash.run), problem, message).detail("lacks", lacks)
        }
        None => {
            let message = format!("`import {second}` gets another release of {soname} after `import {first}`");
            Draft::new(Severity::Warning, &clash.wanted, message).at_object(&clash.run, 0)
        }
    };
    let draft = draft
        .detail("gets", describe::file(target, &clash.loaded))
        .detail("wants", describe::file(target, &clash.wanted));
    draft
        .at_most(Severity::Warning)
        .name(soname)
        .split_by(&clash.loaded)
        .advise(format!("import {second} before {first}"))
}
