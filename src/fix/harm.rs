//! What an edit takes from a process, or spoils in it, without bringing a new error or warning.

use rustc_hash::FxHashSet;

use super::Edit;
use crate::base::paths;
use crate::elf::{Elf, Libc, SearchTag};
use crate::loader::{Load, Object, ObjectId};
use crate::simulate::{Simulation, Trace};

/// Says what no longer works in `after`, which is `before` with `edits`.
pub fn of(before: &Simulation, after: &Simulation, edits: &[Edit]) -> Option<String> {
    after.fresh.iter().find_map(|trace| {
        let old = before.trace_of(&trace.entry);
        let lost =
            old.and_then(|old| lost_library(old, trace).or_else(|| second_c_library(old, trace)));
        lost.or_else(|| lost_inheritance(before, trace, edits))
    })
}

/// A library that was loaded and is not any more. An optional one gives no finding, and its feature is gone all the same.
fn lost_library(old: &Trace, new: &Trace) -> Option<String> {
    let was_loaded = successes(old);
    let is_loaded = successes(new);
    let mut requests = new.loads.iter().map(|load| Request::of(new, load));
    let lost =
        requests.find(|request| was_loaded.contains(request) && !is_loaded.contains(request))?;
    Some(format!(
        "{} would no longer load {}",
        paths::file_name(lost.asker),
        lost.name
    ))
}

/// The loader maps the other C library without complaint, but never starts it, so calls into it may crash.
fn second_c_library(old: &Trace, new: &Trace) -> Option<String> {
    let running = new.system.as_ref()?.libc;
    let mut added = new
        .objects
        .iter()
        .filter(|object| c_library(&object.elf).is_some_and(|libc| libc != running));
    let other = added.find(|object| old.objects.iter().all(|known| known.path != object.path))?;
    Some(format!(
        "{} is another C library than the process's {running}",
        other.path
    ))
}

/// Which C library the file is, if it is one.
fn c_library(elf: &Elf) -> Option<Libc> {
    if !elf.symbols.exports("__libc_start_main") {
        return None;
    }
    if elf.soname.as_deref() == Some("libc.so.6") {
        return Some(Libc::Glibc);
    }
    // A library that wraps the function needs a C library itself.
    elf.needed.is_empty().then_some(Libc::Musl)
}

#[derive(PartialEq, Eq, Hash)]
struct Request<'a> {
    asker: &'a str,
    name: &'a str,
}

impl<'a> Request<'a> {
    fn of(trace: &'a Trace, load: &'a Load) -> Self {
        Self {
            asker: &trace.objects[load.from].path,
            name: &load.name,
        }
    }
}

fn successes(trace: &Trace) -> FxHashSet<Request<'_>> {
    let loads = trace
        .loads
        .iter()
        .filter(|load| load.found.is_some() && !load.failed);
    loads.map(|load| Request::of(trace, load)).collect()
}

/// A file's first RUNPATH turns off the RPATHs that it inherits. What it finds there may lie on the user's machine, or
/// have a name that is made at run time, so no trace can show that it does without them.
fn lost_inheritance(before: &Simulation, trace: &Trace, edits: &[Edit]) -> Option<String> {
    for edit in edits {
        let Edit::SearchPath {
            file,
            force_rpath: false,
            ..
        } = edit
        else {
            continue;
        };
        let elf = before.target().tree.file(file).and_then(|file| file.elf());
        if elf.is_some_and(|elf| elf.runpath.is_some()) {
            continue;
        }
        let mut objects = trace.objects.iter().filter(|object| *object.path == **file);
        if let Some(giver) = objects.find_map(|object| inherits_rpath_from(trace, object)) {
            let [heir, giver] = [file.as_str(), &giver.path].map(paths::file_name);
            return Some(format!(
                "{heir} would no longer search the RPATH of {giver}"
            ));
        }
    }
    None
}

fn inherits_rpath_from<'a>(trace: &'a Trace, object: &Object) -> Option<&'a Object> {
    let parents = std::iter::successors(object.parent, |parent| trace.objects[*parent].parent);
    let mut givers = parents
        .chain([ObjectId::PROGRAM])
        .filter_map(|id| trace.objects.get(id));
    givers.find(|giver| matches!(giver.elf.search_path(), Some((SearchTag::Rpath, _))))
}
