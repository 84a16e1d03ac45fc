//! Libraries whose thread-local variables find no room when they are opened.

use std::cmp::Reverse;

use crate::base::{paths, text};
use crate::diagnose::{Diagnosis, Problem, ProblemKind, problems_of_trace};
use crate::elf::Libc;
use crate::loader::Spent;
use crate::model::Target;
use crate::rules::{FindingBuilder, Remedy};
use crate::simulate::Trace;

/// Up to this alignment, in bytes, it is the size that decides whether the variables fit.
const USUAL_ALIGNMENT: u32 = 16;

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for problem in diagnosis.direct_problems() {
        if is_static_tls(problem) {
            parts.extend(in_one_process(diagnosis.target, problem));
        }
    }
    add_import_pairs(diagnosis, &mut parts);
    parts
}

fn is_static_tls(problem: &Problem) -> bool {
    matches!(problem.kind, ProblemKind::StaticTls { .. })
}

fn no_room(problem: &Problem) -> String {
    format!(
        "{} finds no room for its thread-local variables",
        paths::file_name(&problem.path)
    )
}

fn in_one_process(target: &Target, problem: &Problem) -> Option<FindingBuilder> {
    let tls = problem.trace.objects[problem.object].elf.tls?;
    let remedy = Remedy::TlsRoom {
        file: problem.path.to_string(),
        bytes: tls.size.into(),
    };
    let part = FindingBuilder::of_problem(target, problem, no_room(problem)).remedy(remedy);
    explain(target, problem, part)
}

/// Adds the libraries that fit on their own, but not after another package has been imported.
fn add_import_pairs(diagnosis: &Diagnosis, parts: &mut Vec<FindingBuilder>) {
    let target = diagnosis.target;
    for pair in &diagnosis.pairs {
        let [first, second] = pair.words();
        let other_order_fails = problems_of_trace(target, &pair.reversed)
            .iter()
            .any(is_static_tls);
        for problem in &problems_of_trace(target, &pair.trace) {
            if !is_static_tls(problem) || parts.iter().any(|part| *part.path == *problem.path) {
                continue;
            }
            let message = format!("{second} fails after {first}: {}", no_room(problem));
            let part = FindingBuilder::of_avoided_problem(target, problem, message);
            let Some(part) = explain(target, problem, part) else {
                continue;
            };
            if other_order_fails {
                let file = target.show(&problem.path);
                parts.push(part.advise(format!(
                    "the other order fails too; put {file} on LD_PRELOAD"
                )));
            } else {
                parts.push(part.checked(pair.other_order()));
            }
        }
    }
}

fn explain(target: &Target, problem: &Problem, part: FindingBuilder) -> Option<FindingBuilder> {
    let ProblemKind::StaticTls { left, spent } = &problem.kind else {
        return None;
    };
    let trace = &problem.trace;
    let tls = trace.objects[problem.object].elf.tls?;
    let cause = match trace.system.as_ref()?.libc {
        Libc::Musl => "they are initial-exec, which musl refuses under dlopen".to_owned(),
        Libc::Glibc if u64::from(tls.size) <= *left && tls.align > USUAL_ALIGNMENT => {
            format!(
                "they are initial-exec and aligned to {} bytes, and {left} spare bytes are left",
                tls.align
            )
        }
        Libc::Glibc => format!(
            "they are initial-exec and take {} bytes, and glibc has {left} left for dlopen",
            tls.size
        ),
    };
    let name = paths::file_name(&problem.path);
    let mut part = part.name(name).detail("cause", cause);
    if !spent.is_empty() {
        part = part.detail("spent", largest_users(trace, spent));
    }
    if target.is_reviewed(&problem.path) {
        part = part.advise(format!("build {name} with -ftls-model=global-dynamic"));
    }
    Some(part)
}

/// The libraries that took the room, in words.
fn largest_users(trace: &Trace, spent: &[Spent]) -> String {
    let mut shares: Vec<&Spent> = spent.iter().collect();
    shares.sort_by_key(|share| Reverse(share.bytes));
    let mut words = Vec::new();
    for share in shares {
        let name = paths::file_name(&trace.objects[share.object].path);
        words.push(format!("{} by {name}", share.bytes));
    }
    text::list(&words, 4)
}
