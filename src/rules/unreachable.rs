//! Explains why a search does not lead to a file that is installed.

use crate::base::paths;
use crate::elf::{Libc, SearchTag};
use crate::loader::{
    Attempt, AttemptResult, Load, LoadKind, Object, ObjectId, Stage, search_entries,
};
use crate::model::Target;
use crate::simulate::Trace;

/// A renamed folder keeps over half of its path: `nvrtc/lib` for `cuda_nvrtc/lib`.
const NEARLY_RIGHT: f64 = 0.5;
/// A longer search path would not fit a line.
const LONGEST_QUOTED: usize = 60;

/// Why the search of `load` does not lead to `file`.
pub fn explain(target: &Target, trace: &Trace, load: &Load, file: &str) -> String {
    let asker = &trace.objects[load.from];
    let folder = target.tree.as_real_as_possible(paths::parent(file));
    let ancestor = ancestor_that_searches(target, trace, load.from, &folder);
    if let Some(cause) = cause_outside_search_path(target, trace, load) {
        return cause;
    }
    if let Some(cause) = moved_folder(target, load, &folder) {
        return cause;
    }
    let cause = search_path_fault(asker, nearly_right_entry(load, &folder));
    if asker.elf.no_default_folders {
        return format!("{cause}, and it is linked with -z nodefaultlib");
    }
    let Some(Ancestor { tag, name }) = ancestor else {
        return cause;
    };
    match tag {
        SearchTag::Rpath if asker.elf.runpath.is_some() => {
            format!("{cause}, and a RUNPATH turns off the RPATH of {name}")
        }
        SearchTag::Rpath => {
            format!("{cause}, and the RPATH of {name} is not inherited across dlopen")
        }
        SearchTag::Runpath => format!("{cause}, and the RUNPATH of {name} is not inherited"),
    }
}

/// musl's `dlopen` uses the search path of the program, whoever calls it.
pub fn is_musl_dlopen(trace: &Trace, load: &Load) -> bool {
    load.kind == LoadKind::Dlopen
        && trace
            .system
            .as_ref()
            .is_some_and(|system| system.libc == Libc::Musl)
}

/// The causes that no change to the asker's own search path would remove.
fn cause_outside_search_path(target: &Target, trace: &Trace, load: &Load) -> Option<String> {
    if let Some(user) = trace.entry.user(target)
        && let Some(obstacle) = load.obstacle()
    {
        return Some(target.tree.denial(user, obstacle));
    }
    if load.name.contains('/') {
        return Some(format!("it asks for the path {}", target.show(&load.name)));
    }
    let blocked = load
        .attempts
        .iter()
        .find(|attempt| matches!(attempt.verdict, AttemptResult::Blocked(_)));
    if let Some(blocked) = blocked {
        return Some(format!(
            "the search path ends early at {}, which cannot be opened",
            target.show(&blocked.path)
        ));
    }
    if is_musl_dlopen(trace, load) {
        return Some("musl's dlopen uses the program's search path, not the caller's".to_owned());
    }
    if trace.objects[load.from].file().is_none() || load.kind == LoadKind::Preload {
        return Some(
            "it is asked for by name, and no search path of the program leads there".to_owned(),
        );
    }
    None
}

/// A file above the asker in the chain of loads, whose search path has the right folder.
struct Ancestor<'a> {
    tag: SearchTag,
    name: &'a str,
}

fn ancestor_that_searches<'a>(
    target: &Target,
    trace: &'a Trace,
    asker: ObjectId,
    folder: &str,
) -> Option<Ancestor<'a>> {
    let mut object = &trace.objects[asker];
    loop {
        object = &trace.objects[trace.loads[object.load?].from];
        if let Some((tag, list)) = object.elf.search_path()
            && search_entries(list).any(|entry| leads_to(target, object, entry, folder))
        {
            return Some(Ancestor {
                tag,
                name: paths::file_name(&object.path),
            });
        }
    }
}

fn leads_to(target: &Target, object: &Object, entry: &str, folder: &str) -> bool {
    let expanded = entry
        .replace("${ORIGIN}", &object.origin)
        .replace("$ORIGIN", &object.origin);
    target.tree.real_path(&expanded).as_deref() == Some(folder)
}

/// The entries of the asker's own search path that name no folder.
fn dead_entries(load: &Load) -> impl Iterator<Item = &Attempt> {
    load.attempts.iter().filter(|attempt| {
        attempt.verdict == AttemptResult::NoFolder
            && matches!(attempt.stage, Stage::Rpath(id) | Stage::Runpath(id) if id == load.from)
    })
}

fn folder_of(attempt: &Attempt) -> String {
    paths::normalize(paths::parent(&attempt.path))
}

/// Where the catalog knows that the libraries have moved to `folder` from one that the asker searches.
fn moved_folder(target: &Target, load: &Load, folder: &str) -> Option<String> {
    let moved = target.catalog.nvidia.moved.as_ref()?;
    if !moved.to.matches(folder) {
        return None;
    }
    let attempt = dead_entries(load).find(|attempt| moved.from.matches(&folder_of(attempt)))?;
    Some(format!(
        "it searches {}, but {} {}",
        attempt.entry,
        moved.why,
        target.show(folder)
    ))
}

/// Of the entries that lead nowhere, one that is nearly right is most likely the mistake.
fn nearly_right_entry<'a>(load: &'a Load, folder: &str) -> Option<&'a Attempt> {
    let mut best = None;
    let mut best_score = NEARLY_RIGHT;
    for attempt in dead_entries(load) {
        let score = likeness(&folder_of(attempt), folder);
        if score > NEARLY_RIGHT && score >= best_score {
            best = Some(attempt);
            best_score = score;
        }
    }
    best
}

fn search_path_fault(asker: &Object, mistake: Option<&Attempt>) -> String {
    let Some((tag, list)) = asker.elf.search_path() else {
        return "it has no RPATH or RUNPATH".to_owned();
    };
    match mistake {
        Some(attempt) => format!("its {tag} has {}, which does not exist", attempt.entry),
        None if list.len() <= LONGEST_QUOTED => format!("its {tag} is only {list}"),
        None => format!("no entry of its {tag} leads there"),
    }
}

/// From 0 to 1, for what follows the folders that two paths share.
fn likeness(a: &str, b: &str) -> f64 {
    let [rest_of_a, rest_of_b] = paths::after_shared(a, b);
    strsim::normalized_levenshtein(&rest_of_a.join("/"), &rest_of_b.join("/"))
}

#[cfg(test)]
mod tests {
    use super::likeness;

    fn likeness_below_site(a: &str, b: &str) -> f64 {
        let site = "/usr/lib/python3/site";
        likeness(&format!("{site}/{a}"), &format!("{site}/{b}"))
    }

    #[test]
    fn a_long_shared_start_makes_no_paths_alike() {
        assert!(likeness_below_site("nvidia/nvrtc/lib", "nvidia/cuda_nvrtc/lib") > 0.6);
        assert!(likeness_below_site("nvidia/cudnn/lib", "tensorrt/res") < 0.3);
    }
}
