//! Puts loads, searches and files into words.

use indexmap::IndexSet;

use crate::base::{paths, text};
use crate::diagnose::Problem;
use crate::elf::{Libc, SearchTag};
use crate::finding::{Link, LinkKind, SearchStep};
use crate::loader::{AttemptResult, Load, LoadId, LoadKind, ObjectId, Stage, search_entries};
use crate::model::Target;
use crate::simulate::{Action, Trace, cuda_of};

/// A renamed folder keeps over half of its path: `nvrtc/lib` for `cuda_nvrtc/lib`.
const NEARLY_RIGHT: f64 = 0.5;
/// A longer search path would not fit a line.
const LONGEST_QUOTED: usize = 60;

/// From the entry point to `load`.
pub fn chain(trace: &Trace, load: Option<LoadId>) -> Vec<Link> {
    let (mut links, mut next) = (Vec::new(), load);
    while let Some(at) = next {
        let load = &trace.loads[at];
        let action = trace
            .step_of(at)
            .map(|step| &step.action)
            .filter(|_| load.kind == LoadKind::Dlopen);
        let (kind, name) = match action {
            Some(Action::Import(module)) => (LinkKind::Import, module.as_str()),
            Some(Action::Open) => (LinkKind::Alone, paths::file_name(&load.name)),
            Some(Action::Preload(..)) => (
                LinkKind::Load(LoadKind::Preload),
                paths::file_name(&load.name),
            ),
            _ => (LinkKind::Load(load.kind), paths::file_name(&load.name)),
        };
        // A library that is judged alone is its own entry point.
        if action != Some(&Action::Open) || !trace.entry.imports.is_empty() {
            links.push(Link {
                name: name.to_owned(),
                kind,
                fails: links.is_empty(),
            });
        }
        next = trace.objects[load.from]
            .load
            .filter(|_| matches!(action, None | Some(Action::Plugin)));
    }
    links.push(Link {
        name: trace.entry.name.to_string(),
        kind: LinkKind::Entry,
        fails: links.is_empty(),
    });
    links.reverse();
    links
}

pub fn stage_name(trace: &Trace, asker: ObjectId, stage: Stage) -> String {
    let of = |tag: &str, owner: ObjectId| match owner == asker {
        true => tag.to_owned(),
        false => format!("{tag} of {}", paths::file_name(&trace.objects[owner].path)),
    };
    match stage {
        Stage::Rpath(owner) => of("RPATH", owner),
        Stage::Runpath(owner) => of("RUNPATH", owner),
        Stage::Loaded => "already loaded".to_owned(),
        Stage::Path => "path".to_owned(),
        Stage::LibraryPath => "LD_LIBRARY_PATH".to_owned(),
        Stage::Cache => "ld.so.cache".to_owned(),
        Stage::Default => "default folder".to_owned(),
        Stage::Baseline => "platform tag".to_owned(),
        Stage::Driver => "host driver".to_owned(),
        Stage::Provided => "provided by the host".to_owned(),
    }
}

pub fn looks(target: &Target, trace: &Trace, load: &Load) -> Vec<SearchStep> {
    let look = |attempt: &crate::loader::Attempt| SearchStep {
        stage: stage_name(trace, load.from, attempt.stage),
        path: match attempt.path.starts_with('/') {
            true => target.show(&paths::join(
                &target
                    .tree
                    .as_real_as_possible(paths::parent(&attempt.path)),
                paths::file_name(&attempt.path),
            )),
            false => load.name.to_string(),
        },
        result: match &attempt.verdict {
            AttemptResult::Found => "found".to_owned(),
            AttemptResult::Absent if attempt.path.is_empty() => "not listed".to_owned(),
            AttemptResult::Absent => "no such file".to_owned(),
            AttemptResult::NoFolder => "no such folder".to_owned(),
            AttemptResult::Dangling => "a link to nothing".to_owned(),
            AttemptResult::Foreign => "for another machine".to_owned(),
            AttemptResult::Denied(_) => "permission denied".to_owned(),
            AttemptResult::Blocked(why) => (*why).to_owned(),
            AttemptResult::Unusable(why) => format!("fatal: {why}"),
        },
    };
    // Where /usr is merged, two folders are one.
    let mut looks: Vec<SearchStep> = load.attempts.iter().map(look).collect();
    looks.dedup_by(|a, b| a.stage == b.stage && a.path == b.path);
    looks
}

/// A path with its package and layer.
pub fn file(target: &Target, path: &str) -> String {
    let real = target.tree.real_path(path).unwrap_or_default();
    let owner = target
        .owner(path)
        .or_else(|| target.owner(&real))
        .map(ToString::to_string);
    let origin: Vec<String> = owner.into_iter().chain(target.layers().of(path)).collect();
    if origin.is_empty() {
        target.show(path)
    } else {
        format!("{} ({})", target.show(path), origin.join(", "))
    }
}

/// Where a failed search looked, in one line.
pub fn searched(target: &Target, trace: &Trace, load: &Load) -> String {
    let mut stages: Vec<String> = load
        .attempts
        .iter()
        .map(|attempt| stage_name(trace, load.from, attempt.stage))
        .collect();
    stages.dedup();
    let stages = stages
        .into_iter()
        .map(|stage| stage.replace("default folder", "the default folders"));
    let promised = target
        .machine
        .promise
        .as_ref()
        .map(|baseline| format!("what {} promises", baseline.name));
    text::list(&stages.chain(promised).collect::<Vec<_>>(), 6)
}

/// Why the search of `load` does not lead to `file`.
pub fn why_unreachable(target: &Target, trace: &Trace, load: &Load, file: &str) -> String {
    let (asker, folder) = (
        &trace.objects[load.from],
        target.tree.as_real_as_possible(paths::parent(file)),
    );
    let leads_there = |owner: ObjectId| {
        let object = &trace.objects[owner];
        let (tag, list) = object.elf.search_path()?;
        let expand = |entry: &str| {
            entry
                .replace("${ORIGIN}", &object.origin)
                .replace("$ORIGIN", &object.origin)
        };
        let found = search_entries(list)
            .any(|entry| target.tree.real_path(&expand(entry)).as_ref() == Some(&folder));
        found.then(|| (tag, paths::file_name(&object.path)))
    };
    let loader_of = |id: &ObjectId| trace.objects[*id].load.map(|load| trace.loads[load].from);
    let ancestor = std::iter::successors(loader_of(&load.from), loader_of).find_map(leads_there);

    if let Some((user, obstacle)) = trace.entry.user(target).zip(load.obstacle()) {
        return target.tree.denial(user, obstacle);
    } else if load.name.contains('/') {
        return format!("it asks for the path {}", target.show(&load.name));
    } else if let Some(blocked) = load
        .attempts
        .iter()
        .find(|attempt| matches!(attempt.verdict, AttemptResult::Blocked(_)))
    {
        return format!(
            "the search path ends early at {}, which cannot be opened",
            target.show(&blocked.path)
        );
    } else if trace
        .system
        .as_ref()
        .is_some_and(|system| system.libc == Libc::Musl)
        && load.kind == LoadKind::Dlopen
    {
        return "musl's dlopen uses the program's search path, not the caller's".to_owned();
    } else if asker.file().is_none() || load.kind == LoadKind::Preload {
        return "it is asked for by name, and no search path of the program leads there".to_owned();
    }
    // Of the entries that lead nowhere, one that is nearly right is most likely the mistake.
    let dead = load.attempts.iter().filter(|attempt| {
        attempt.verdict == AttemptResult::NoFolder
            && matches!(attempt.stage, Stage::Rpath(id) | Stage::Runpath(id) if id == load.from)
    });
    let moved = target
        .catalog
        .nvidia
        .moved
        .as_ref()
        .filter(|moved| moved.to.matches(&folder));
    let is_old_place = |attempt: &&crate::loader::Attempt| {
        moved.is_some_and(|moved| {
            moved
                .from
                .matches(&paths::normalize(paths::parent(&attempt.path)))
        })
    };
    if let Some((moved, attempt)) = moved.zip(dead.clone().find(is_old_place)) {
        return format!(
            "it searches {}, but {} {}",
            attempt.entry,
            moved.why,
            target.show(&folder)
        );
    }
    let mistake = dead
        .map(|attempt| {
            (
                likeness(&paths::normalize(paths::parent(&attempt.path)), &folder),
                attempt,
            )
        })
        .filter(|(score, _)| *score > NEARLY_RIGHT)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let own = match (asker.elf.search_path(), mistake) {
        (Some((tag, _)), Some((_, attempt))) => {
            format!("its {tag} has {}, which does not exist", attempt.entry)
        }
        (Some((tag, list)), None) if list.len() <= LONGEST_QUOTED => {
            format!("its {tag} is only {list}")
        }
        (Some((tag, _)), None) => format!("no entry of its {tag} leads there"),
        (None, _) => "it has no RPATH or RUNPATH".to_owned(),
    };
    match ancestor {
        _ if asker.elf.no_default_folders => {
            format!("{own}, and it is linked with -z nodefaultlib")
        }
        Some((SearchTag::Rpath, name)) if asker.elf.runpath.is_some() => {
            format!("{own}, and a RUNPATH turns off the RPATH of {name}")
        }
        Some((SearchTag::Rpath, name)) => {
            format!("{own}, and the RPATH of {name} is not inherited across dlopen")
        }
        Some((_, name)) => format!("{own}, and the RUNPATH of {name} is not inherited"),
        None => own,
    }
}

/// From 0 to 1, for what follows the folders that two paths share.
fn likeness(a: &str, b: &str) -> f64 {
    let [a, b] = paths::after_shared(a, b).map(|rest| rest.join("/"));
    strsim::normalized_levenshtein(&a, &b)
}

/// Which package has a well-known library.
pub fn where_to_get(target: &Target, trace: &Trace, load: &Load) -> Option<String> {
    let name = paths::file_name(&load.name);
    let provider = target.catalog.provider_of(name)?;
    let cuda = target
        .catalog
        .cuda_of(name)
        .or_else(|| cuda_of(target, &trace.objects[load.from]))
        .map(|cuda| cuda.major);
    let major = paths::split_library(name)
        .map(|(_, version)| version.trim_start_matches('.'))
        .unwrap_or_default();
    let pypi = provider
        .pypi_name(cuda)
        .map(|package| format!("{package} (PyPI)"));
    let named = |package: &Option<String>, source| {
        package
            .as_ref()
            .map(|name| format!("{} ({source})", name.replace("{major}", major)))
    };
    let offers: Vec<String> = [
        pypi,
        named(&provider.debian, "Debian"),
        named(&provider.conda, "conda"),
    ]
    .into_iter()
    .flatten()
    .collect();
    Some(format!(
        "{} comes with {}",
        provider.name.as_deref().unwrap_or(name),
        offers.join(" or ")
    ))
}

/// Where any of several loads would have done: all their names.
pub fn alternatives(target: &Target, problem: &Problem) -> Option<String> {
    let raised = problem.raised().filter(|raised| raised.is_choice)?;
    let steps = problem.trace.steps.iter().filter(|step| {
        step.raised
            .as_deref()
            .is_some_and(|own| std::ptr::eq(own, raised))
    });
    let names: IndexSet<String> = steps
        .flat_map(|step| &step.names)
        .map(|name| target.show(name))
        .collect();
    let mut names: Vec<String> = names
        .into_iter()
        .filter(|name| !name.starts_with("liblib"))
        .collect();
    // Lists of names often serve all platforms.
    names.sort_by_key(|name| {
        paths::split_library(paths::file_name(name))
            .map_or(2, |(_, version)| u8::from(version.is_empty()))
    });
    (names.len() > 1).then(|| text::list(&names, 4))
}

#[cfg(test)]
mod tests {
    use super::likeness;

    #[test]
    fn a_long_shared_start_makes_no_paths_alike() {
        let below_site = |a, b| {
            likeness(
                &format!("/usr/lib/python3/site/{a}"),
                &format!("/usr/lib/python3/site/{b}"),
            )
        };
        assert!(below_site("nvidia/nvrtc/lib", "nvidia/cuda_nvrtc/lib") > 0.6);
        assert!(below_site("nvidia/cudnn/lib", "tensorrt/res") < 0.3);
    }
}
