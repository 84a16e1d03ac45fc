//! What an edit takes away from a process without bringing a new error or warning.

use rustc_hash::FxHashSet;

use super::Edit;
use crate::elf::SearchTag;
use crate::loader::{Load, Object, ObjectId};
use crate::paths;
use crate::simulate::{Simulation, Trace};

/// Says what no longer works in `after`, which is `before` with `edits`.
pub fn of(before: &Simulation, after: &Simulation, edits: &[Edit]) -> Option<String> {
    after.fresh.iter().find_map(|trace| {
        let lost = before.trace_of(&trace.entry).and_then(|old| lost_library(old, trace));
        lost.or_else(|| lost_inheritance(before, trace, edits))
    })
}

/// A library that was loaded and is not any more. An optional one gives no finding, and its feature is gone all the same.
fn lost_library(old: &Trace, new: &Trace) -> Option<String> {
    let was_loaded = successes(old);
    let is_loaded = successes(new);
    let mut requests = new.loads.iter().map(|load| Request::of(new, load));
    let lost = requests.find(|request| was_loaded.contains(request) && !is_loaded.contains(request))?;
    Some(format!("{} would no longer load {}", paths::file_name(lost.asker), lost.name))
}

#[derive(PartialEq, Eq, Hash)]
struct Request<'a> {
    asker: &'a str,
    name: &'a str,
}

impl<'a> Request<'a> {
    fn of(trace: &'a Trace, load: &'a Load) -> Self {
        Self { asker: &trace.objects[load.from].path, name: &load.name }
    }
}

fn successes(trace: &Trace) -> FxHashSet<Request<'_>> {
    let loads = trace.loads.iter().filter(|load| load.found.is_some() && !load.failed);
    loads.map(|load| Request::of(trace, load)).collect()
}

/// A file's first RUNPATH turns off the RPATHs that it inherits. What it finds there may lie on the user's machine, or
/// have a name that is made at run time, so no trace can show that it does without them.
fn lost_inheritance(before: &Simulation, trace: &Trace, edits: &[Edit]) -> Option<String> {
    for edit in edits {
        let Edit::SearchPath { file, force_rpath: false, .. } = edit else { continue };
        let elf = before.target().tree.file(file).and_then(|file| file.elf());
        if elf.is_some_and(|elf| elf.runpath.is_some()) {
            continue;
        }
        let mut objects = trace.objects.iter().filter(|object| *object.path == **file);
        if let Some(giver) = objects.find_map(|object| inherits_rpath_from(trace, object)) {
            let [heir, giver] = [file.as_str(), &giver.path].map(paths::file_name);
            return Some(format!("{heir} would no longer search the RPATH of {giver}"));
        }
    }
    None
}

fn inherits_rpath_from<'a>(trace: &'a Trace, object: &Object) -> Option<&'a Object> {
    let parents = std::iter::successors(object.parent, |parent| trace.objects[*parent].parent);
    let mut givers = parents.chain([ObjectId::PROGRAM]).filter_map(|id| trace.objects.get(id));
    givers.find(|giver| matches!(giver.elf.search_path(), Some((SearchTag::Rpath, _))))
}
