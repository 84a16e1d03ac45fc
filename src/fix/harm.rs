//! What an edit takes from a process, or breaks in it, without bringing a new error or warning.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::Edit;
use crate::base::paths;
use crate::elf::{Elf, Libc, SearchTag};
use crate::loader::{Load, Object, ObjectId};
use crate::model::Target;
use crate::simulate::{Simulation, Trace};

/// Says what no longer works in `after`, which is `before` with `edits`.
pub fn of(before: &Simulation, after: &Simulation, edits: &[Edit]) -> Option<String> {
    let new_runpaths = files_with_a_first_runpath(before.target(), edits);
    for new in &after.fresh {
        if let Some(old) = before.trace_of(&new.entry)
            && let Some(harm) = lost_library(old, new).or_else(|| second_c_library(old, new))
        {
            return Some(harm);
        }
        if let Some(harm) = lost_inheritance(new, &new_runpaths) {
            return Some(harm);
        }
    }
    None
}

/// A library that was loaded and is not any more. An optional one gives no finding, and its feature is gone all the same.
fn lost_library(old: &Trace, new: &Trace) -> Option<String> {
    let was_loaded = successes(old);
    let is_loaded = successes(new);
    let mut requests = new.loads.iter().map(|load| LibraryRequest::of(new, load));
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
    if !elf.needed.is_empty() {
        return None;
    }
    Some(Libc::Musl)
}

#[derive(PartialEq, Eq, Hash)]
struct LibraryRequest<'a> {
    asker: &'a str,
    name: &'a str,
}

impl<'a> LibraryRequest<'a> {
    fn of(trace: &'a Trace, load: &'a Load) -> Self {
        Self {
            asker: &trace.objects[load.from].path,
            name: &load.name,
        }
    }
}

fn successes(trace: &Trace) -> FxHashSet<LibraryRequest<'_>> {
    let loads = trace
        .loads
        .iter()
        .filter(|load| load.found.is_some() && !load.failed);
    loads.map(|load| LibraryRequest::of(trace, load)).collect()
}

fn files_with_a_first_runpath<'a>(before: &Target, edits: &'a [Edit]) -> IndexSet<&'a str> {
    let mut files = IndexSet::new();
    for edit in edits {
        let Edit::SearchPath {
            file,
            force_rpath: false,
            ..
        } = edit
        else {
            continue;
        };
        let elf = before.tree.file(file).and_then(|file| file.elf());
        if elf.is_none_or(|elf| elf.runpath.is_none()) {
            files.insert(file.as_str());
        }
    }
    files
}

/// A file's first RUNPATH turns off the RPATHs that it inherits. What it finds there may lie on the user's machine, or
/// have a name that is made at run time, so no trace can show that it does without them.
fn lost_inheritance(trace: &Trace, new_runpaths: &IndexSet<&str>) -> Option<String> {
    let losses = trace.objects.iter().filter_map(|heir| {
        let edit_order = new_runpaths.get_index_of(&*heir.path)?;
        Some((edit_order, heir, inherits_rpath_from(trace, heir)?))
    });
    let (_, heir, ancestor) = losses.min_by_key(|(edit_order, ..)| *edit_order)?;
    Some(format!(
        "{} would no longer search the RPATH of {}",
        paths::file_name(&heir.path),
        paths::file_name(&ancestor.path)
    ))
}

/// The nearest of the objects that led to `object`, or else the program, that has an RPATH.
fn inherits_rpath_from<'a>(trace: &'a Trace, object: &Object) -> Option<&'a Object> {
    let parents = std::iter::successors(object.parent, |parent| trace.objects[*parent].parent);
    parents
        .chain([ObjectId::PROGRAM])
        .filter_map(|id| trace.objects.get(id))
        .find(|ancestor| matches!(ancestor.elf.search_path(), Some((SearchTag::Rpath, _))))
}
