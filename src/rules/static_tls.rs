use super::{FindingBuilder, Remedy};
use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, Problem, ProblemKind, problems_of_trace};
use crate::elf::Libc;
use crate::loader::Spent;
use crate::model::Target;

/// Libraries whose thread-local variables find no room when they are opened.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let is_its = |problem: &Problem| matches!(problem.kind, ProblemKind::StaticTls { .. });
    let own = diagnosis.own_problems().filter(|problem| is_its(problem));
    let mut parts: Vec<FindingBuilder> = own
        .filter_map(|problem| {
            let message = format!(
                "{} finds no room for its thread-local variables",
                paths::file_name(&problem.path)
            );
            let (bytes, file) = (
                problem.trace.objects[problem.object].elf.tls?.size.into(),
                problem.path.to_string(),
            );
            Some(
                explain(target, problem, diagnosis.finding(problem, message))?
                    .remedy(Remedy::TlsRoom { file, bytes }),
            )
        })
        .collect();
    for pair in &diagnosis.pairs {
        let ([first, second], works) = (
            pair.words(),
            !problems_of_trace(target, &pair.reversed).iter().any(is_its),
        );
        for problem in problems_of_trace(target, &pair.trace)
            .iter()
            .filter(|problem| is_its(problem))
        {
            if parts.iter().any(|part| *part.path == *problem.path) {
                continue;
            }
            let message = format!(
                "{second} fails after {first}: {} finds no room for its thread-local variables",
                paths::file_name(&problem.path)
            );
            parts.extend(
                explain(
                    target,
                    problem,
                    FindingBuilder::of_fragile(target, problem, message),
                )
                .map(|part| match works {
                    true => part.checked(pair.other_order()),
                    false => part.advise(format!(
                        "the other order fails too; put {} on LD_PRELOAD",
                        target.show(&problem.path)
                    )),
                }),
            );
        }
    }
    parts
}

fn explain(target: &Target, problem: &Problem, part: FindingBuilder) -> Option<FindingBuilder> {
    let (ProblemKind::StaticTls { left, spent }, trace) = (&problem.kind, &problem.trace) else {
        return None;
    };
    let (tls, name) = (
        trace.objects[problem.object].elf.tls?,
        paths::file_name(&problem.path),
    );
    let cause = match trace.system.as_ref()?.libc {
        Libc::Musl => "they are initial-exec, which musl refuses under dlopen".to_owned(),
        Libc::Glibc if u64::from(tls.size) <= *left && tls.align > 16 => {
            format!(
                "they are initial-exec and aligned to {} bytes, and {left} spare bytes are left",
                tls.align
            )
        }
        Libc::Glibc => {
            format!(
                "they are initial-exec and take {} bytes, and glibc has {left} left for dlopen",
                tls.size
            )
        }
    };
    let mut spent: Vec<&Spent> = spent.iter().collect();
    spent.sort_by_key(|own| std::cmp::Reverse(own.bytes));
    let spender = |own: &&Spent| {
        format!(
            "{} by {}",
            own.bytes,
            paths::file_name(&trace.objects[own.object].path)
        )
    };
    let spenders =
        (!spent.is_empty()).then(|| text::list(&spent.iter().map(spender).collect::<Vec<_>>(), 4));
    let advice = target
        .is_reviewed(&problem.path)
        .then(|| format!("build {name} with -ftls-model=global-dynamic"));
    Some(
        part.name(name)
            .detail("cause", cause)
            .detail("spent", spenders)
            .advise(advice),
    )
}
