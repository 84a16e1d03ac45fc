//! Libraries whose calls to their own functions go to another package's build.

use rustc_hash::FxHashSet;

use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::diagnose::bindings::{self, Capture};
use crate::judge::Effect;
use crate::loader::ObjectId;
use crate::model::Target;
use crate::rules::{FindingBuilder, cxx, describe};
use crate::simulate::Trace;

const MOST_SHOWN: usize = 3;
const ADVICE: &str = "hide those symbols in either file (-fvisibility=hidden, --exclude-libs), or link with -Bsymbolic-functions";

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    // Two files are compared once, in the first process that has both.
    let mut compared = FxHashSet::default();
    let mut parts = Vec::new();
    for trace in diagnosis.traces_by_importance() {
        let captures = bindings::captures(target, trace, |victim, captor| {
            compared.insert((&victim.path, &captor.path))
        });
        for capture in &captures {
            parts.extend(finding(target, trace, capture, ""));
        }
    }
    for pair in &diagnosis.pairs {
        let [first, second] = pair.words();
        let condition = format!("where {second} follows {first}, ");
        let captures = bindings::captures(target, &pair.trace, |victim, captor| {
            compared.insert((&victim.path, &captor.path))
        });
        for capture in &captures {
            let other_order_works = !also_clash_in(target, &pair.reversed, &pair.trace, capture);
            let Some(mut part) = finding(target, &pair.trace, capture, &condition) else {
                continue;
            };
            if other_order_works {
                part = part.checked(pair.other_order());
                part.fixes.sort_by_key(|fix| !fix.checked);
            }
            parts.push(part);
        }
    }
    parts
}

/// Whether the two files of a capture in `trace` clash in `other_trace` too, in either direction.
fn also_clash_in(target: &Target, other_trace: &Trace, trace: &Trace, capture: &Capture) -> bool {
    let files = [
        &trace.objects[capture.victim].path,
        &trace.objects[capture.captor].path,
    ];
    let captures = bindings::captures(target, other_trace, |victim, captor| {
        files.contains(&&victim.path) && files.contains(&&captor.path)
    });
    !captures.is_empty()
}

/// `condition` opens the message.
fn finding(
    target: &Target,
    trace: &Trace,
    capture: &Capture,
    condition: &str,
) -> Option<FindingBuilder> {
    let victim = &trace.objects[capture.victim];
    let captor = &trace.objects[capture.captor];
    let victim_name = paths::file_name(&victim.path);
    let captor_name = paths::file_name(&captor.path);
    let shown: Vec<String> = capture
        .names
        .iter()
        .take(MOST_SHOWN)
        .map(|name| cxx::readable(name))
        .collect();
    let functions = match &shown[..] {
        [only] if capture.count == 1 => format!("its own {only}"),
        _ => format!("{} of its own functions", capture.count),
    };
    let message = format!("{condition}{victim_name} calls {functions} in {captor_name}");
    let step = trace.step_loading(victim)?;
    let mut part = FindingBuilder::of_step(step, Effect::Fragile, &victim.path, message)?
        .at_object(trace, capture.victim)
        .name(&paths::without_hash(captor_name))
        .split_by(
            target
                .owner(&captor.path)
                .map_or(&captor.path, |package| &package.name),
        )
        .detail("gets", describe::file(target, &captor.path));
    // The sample of a large library's names changes with each release, and a fingerprint must not.
    if capture.count <= shown.len() {
        part = part.names(&capture.names);
    }
    if capture.count > 1 && !shown.is_empty() {
        part = part.detail("such as", text::list(&shown, MOST_SHOWN));
    }
    let cause = format!(
        "{}, so its definitions come first",
        why_global(trace, capture.captor)
    );
    Some(part.detail("cause", cause).advise(ADVICE.to_owned()))
}

fn why_global(trace: &Trace, captor: ObjectId) -> &'static str {
    let step = trace.objects[captor]
        .load
        .and_then(|load| trace.step_id(load));
    if captor == ObjectId::PROGRAM || step.is_some_and(|step| step == 0) {
        "the program starts with that file"
    } else {
        "that file is opened with RTLD_GLOBAL"
    }
}
