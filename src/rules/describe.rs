//! Puts loads, searches and files into words.

use indexmap::IndexSet;

use crate::base::{paths, text};
use crate::diagnose::Problem;
use crate::finding::{Link, LinkKind, SearchStep};
use crate::loader::{Attempt, AttemptResult, Load, LoadId, LoadKind, ObjectId, Stage};
use crate::model::Target;
use crate::simulate::{Action, Trace, cuda_of};

/// The way from the entry point to `last`, which is marked as the link that fails.
pub fn chain(trace: &Trace, last: Option<LoadId>) -> Vec<Link> {
    let mut links = Vec::new();
    let mut next = last;
    while let Some(id) = next {
        let load = &trace.loads[id];
        let action = match load.kind {
            LoadKind::Dlopen => trace.step_of(id).map(|step| &step.action),
            _ => None,
        };
        // A library that is judged alone is its own entry point, and is not named twice.
        let is_entry_point = action == Some(&Action::Open) && trace.entry.imports.is_empty();
        if !is_entry_point {
            links.push(Link {
                fails: links.is_empty(),
                ..link_of(load, action)
            });
        }
        // The other actions come straight from the entry point's code, not from the file that carries them out.
        next = match action {
            None | Some(Action::Plugin) => trace.objects[load.from].load,
            Some(_) => None,
        };
    }
    links.push(Link {
        name: trace.entry.name.to_string(),
        kind: LinkKind::Entry,
        fails: links.is_empty(),
    });
    links.reverse();
    links
}

fn link_of(load: &Load, action: Option<&Action>) -> Link {
    let kind = match action {
        Some(Action::Import(_)) => LinkKind::Import,
        Some(Action::Open) => LinkKind::Alone,
        Some(Action::Preload(..)) => LinkKind::Load(LoadKind::Preload),
        _ => LinkKind::Load(load.kind),
    };
    let name = match action {
        Some(Action::Import(module)) => module.as_str(),
        _ => paths::file_name(&load.name),
    };
    Link {
        name: name.to_owned(),
        kind,
        fails: false,
    }
}

pub fn stage_name(trace: &Trace, asker: ObjectId, stage: Stage) -> String {
    match stage {
        Stage::Rpath(owner) if owner == asker => "RPATH".to_owned(),
        Stage::Runpath(owner) if owner == asker => "RUNPATH".to_owned(),
        Stage::Rpath(owner) => format!("RPATH of {}", paths::file_name(&trace.objects[owner].path)),
        Stage::Runpath(owner) => format!(
            "RUNPATH of {}",
            paths::file_name(&trace.objects[owner].path)
        ),
        Stage::Loaded => "already loaded".to_owned(),
        Stage::Path => "path".to_owned(),
        Stage::LibraryPath => "LD_LIBRARY_PATH".to_owned(),
        Stage::Cache => "ld.so.cache".to_owned(),
        Stage::Default => "default folder".to_owned(),
        Stage::Baseline => "platform tag".to_owned(),
        Stage::Driver | Stage::DriverFolder => "host driver".to_owned(),
        Stage::Provided => "provided by the host".to_owned(),
    }
}

/// Each place where the load looked, with what it found there.
pub fn looks(target: &Target, trace: &Trace, load: &Load) -> Vec<SearchStep> {
    let mut steps = Vec::with_capacity(load.attempts.len());
    for attempt in &load.attempts {
        steps.push(SearchStep {
            stage: stage_name(trace, load.from, attempt.stage),
            path: attempted_path(target, load, attempt),
            result: attempt_result(attempt),
        });
    }
    // Where /usr is merged, two folders are one.
    steps.dedup_by(|a, b| a.stage == b.stage && a.path == b.path);
    steps
}

fn attempted_path(target: &Target, load: &Load, attempt: &Attempt) -> String {
    if !attempt.path.starts_with('/') {
        return load.name.to_string();
    }
    let folder = target
        .tree
        .as_real_as_possible(paths::parent(&attempt.path));
    target.show(&paths::join(&folder, paths::file_name(&attempt.path)))
}

fn attempt_result(attempt: &Attempt) -> String {
    match &attempt.verdict {
        AttemptResult::Found => "found".to_owned(),
        AttemptResult::Absent if attempt.path.is_empty() => "not listed".to_owned(),
        AttemptResult::Absent => "no such file".to_owned(),
        AttemptResult::NoFolder => "no such folder".to_owned(),
        AttemptResult::Dangling => "a link to nothing".to_owned(),
        AttemptResult::Foreign => "for another machine".to_owned(),
        AttemptResult::Denied(_) => "permission denied".to_owned(),
        AttemptResult::Blocked(why) => (*why).to_owned(),
        AttemptResult::Unusable(why) => format!("fatal: {why}"),
    }
}

/// A path with its package and layer.
pub fn file(target: &Target, path: &str) -> String {
    let real = target.tree.real_path(path).unwrap_or_default();
    let owner = target.owner(path).or_else(|| target.owner(&real));
    let mut origin = Vec::new();
    origin.extend(owner.map(ToString::to_string));
    origin.extend(target.layers().of(path));
    if origin.is_empty() {
        return target.show(path);
    }
    format!("{} ({})", target.show(path), origin.join(", "))
}

/// The message for a folder or file that keeps the user out.
pub fn closed(target: &Target, obstacle: &str) -> String {
    format!("{} is closed to the image's user", target.show(obstacle))
}

/// Which layer removed a file of this name, if one did.
pub fn removal(target: &Target, name: &str) -> Option<String> {
    let (path, layer) = target.tree.removed_named(name)?;
    Some(format!("{} removed {path}", target.layers().name(layer)))
}

/// Where a failed search looked, in one line.
pub fn searched(target: &Target, trace: &Trace, load: &Load) -> String {
    let mut places = Vec::new();
    for attempt in &load.attempts {
        places.push(match attempt.stage {
            Stage::Default => "the default folders".to_owned(),
            stage => stage_name(trace, load.from, stage),
        });
    }
    places.dedup();
    if let Some(promise) = &target.machine.promise {
        places.push(format!("what {} promises", promise.name));
    }
    text::list(&places, 6)
}

/// Which packages have a well-known library.
pub fn where_to_get(target: &Target, trace: &Trace, load: &Load) -> Option<String> {
    let name = paths::file_name(&load.name);
    let provider = target.catalog.provider_of(name)?;
    let cuda = target
        .catalog
        .cuda_of(name)
        .or_else(|| cuda_of(target, &trace.objects[load.from]));
    let major = library_version(name)
        .unwrap_or_default()
        .trim_start_matches('.');
    let mut offers = Vec::new();
    if let Some(package) = provider.pypi_name(cuda.map(|cuda| cuda.major)) {
        offers.push(format!("{package} (PyPI)"));
    }
    if let Some(package) = &provider.debian {
        offers.push(format!("{} (Debian)", package.replace("{major}", major)));
    }
    if let Some(package) = &provider.conda {
        offers.push(format!("{} (conda)", package.replace("{major}", major)));
    }
    let library = provider.name.as_deref().unwrap_or(name);
    Some(format!("{library} comes with {}", offers.join(" or ")))
}

/// What follows `.so` in a library's name.
fn library_version(name: &str) -> Option<&str> {
    paths::split_library(name).map(|(_, version)| version)
}

/// Where the code would have been content with any of several loads: all their names.
pub fn alternatives(target: &Target, problem: &Problem) -> Option<String> {
    let raised = problem.raised().filter(|raised| raised.is_choice)?;
    let mut names = IndexSet::new();
    for step in problem.trace.steps.iter() {
        if step
            .raised
            .as_deref()
            .is_some_and(|other| std::ptr::eq(other, raised))
        {
            names.extend(step.names.iter().map(|name| target.show(name)));
        }
    }
    // `find_library("libfoo")` looks for liblibfoo.so, a name that nobody meant.
    let mut names: Vec<String> = names
        .into_iter()
        .filter(|name| !name.starts_with("liblib"))
        .collect();
    if names.len() < 2 {
        return None;
    }
    // Such lists often serve all platforms. Versioned Linux names go first, and those of other systems last.
    names.sort_by_key(|name| match library_version(paths::file_name(name)) {
        Some("") => 1,
        Some(_) => 0,
        None => 2,
    });
    Some(text::list(&names, 4))
}
