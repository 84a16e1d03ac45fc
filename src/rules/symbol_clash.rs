use rustc_hash::FxHashSet;

use super::{FindingBuilder, cxx, describe};
use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::diagnose::bindings::{self, Capture};
use crate::judge::Effect;
use crate::loader::ObjectId;
use crate::model::Target;
use crate::simulate::Trace;

/// Libraries whose calls to their own functions go to another package's build.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut seen, mut parts) = (diagnosis.target, FxHashSet::default(), Vec::new());
    let mut traces: Vec<&Trace> = diagnosis.traces.iter().map(|trace| &**trace).collect();
    traces.sort_by_key(|trace| (std::cmp::Reverse(trace.priority), trace.sources.len()));
    for trace in traces {
        let captures = bindings::captures(target, trace, |victim, captor| {
            seen.insert((&victim.path, &captor.path))
        });
        parts.extend(
            captures
                .iter()
                .filter_map(|capture| finding(target, trace, capture, "")),
        );
    }
    for pair in &diagnosis.pairs {
        let [first, second] = pair.words();
        for capture in bindings::captures(target, &pair.trace, |victim, captor| {
            seen.insert((&victim.path, &captor.path))
        }) {
            let files = [capture.victim, capture.captor].map(|id| &pair.trace.objects[id].path);
            let works = bindings::captures(target, &pair.reversed, |victim, captor| {
                files.contains(&&victim.path) && files.contains(&&captor.path)
            })
            .is_empty();
            let part = finding(
                target,
                &pair.trace,
                &capture,
                &format!("where {second} follows {first}, "),
            );
            parts.extend(part.map(|part| {
                if works {
                    part.checked(pair.other_order())
                } else {
                    part
                }
            }));
        }
    }
    parts
        .iter_mut()
        .for_each(|part| part.fixes.sort_by_key(|fix| !fix.checked));
    parts
}

fn finding(
    target: &Target,
    trace: &Trace,
    capture: &Capture,
    start: &str,
) -> Option<FindingBuilder> {
    let (victim, captor) = (
        &trace.objects[capture.victim],
        &trace.objects[capture.captor],
    );
    let [own, theirs] = [victim, captor].map(|object| paths::file_name(&object.path));
    let readable: Vec<String> = capture
        .names
        .iter()
        .take(3)
        .map(|name| cxx::readable(name))
        .collect();
    let what = match &readable[..] {
        [only] if capture.count == 1 => format!("its own {only}"),
        _ => format!("{} of its own functions", capture.count),
    };
    let message = format!("{start}{own} calls {what} in {theirs}");
    let part = FindingBuilder::of_step(
        trace.step_loading(victim)?,
        Effect::Fragile,
        &victim.path,
        message,
    )?
    .at_object(trace, capture.victim);
    let is_start_up = capture.captor == ObjectId::PROGRAM
        || captor
            .load
            .and_then(|load| trace.step_id(load))
            .is_some_and(|step| step == 0);
    let cause = if is_start_up {
        "the program starts with that file"
    } else {
        "that file is opened with RTLD_GLOBAL"
    };
    // The sample of a large library's names changes with each release, and a fingerprint must not.
    let names = capture
        .names
        .iter()
        .filter(|_| capture.count <= readable.len());
    Some(
        part.name(&paths::without_hash(theirs))
            .names(names)
            .split_by(target.owner(&captor.path).map_or(&captor.path, |package| &package.name))
            .detail("gets", describe::file(target, &captor.path))
            .detail("such as", (capture.count > 1 && !readable.is_empty()).then(|| text::list(&readable, 3)))
            .detail("cause", format!("{cause}, so its definitions come first"))
            .advise("hide those symbols in either file (-fvisibility=hidden, --exclude-libs), or link with -Bsymbolic-functions".to_owned()),
    )
}
