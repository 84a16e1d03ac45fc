//! Why a search failed.

use super::awaited;
use crate::base::paths;
use crate::elf::{ElfKind, Libc};
use crate::loader::{Attempt, AttemptResult, Load, LoadId, Stage};
use crate::model::{Manager, Target};
use crate::simulate::{Host, Trace};

#[derive(Clone, Debug)]
pub enum Cause {
    /// The loader takes this file and fails on it.
    Broken {
        file: String,
        why: String,
    },
    Dangling {
        link: String,
    },
    StaleCache {
        file: String,
    },
    /// It lies in a searched folder under another name.
    OtherName {
        file: String,
    },
    Unreachable {
        file: String,
    },
    /// The import of its own package would have loaded it.
    NotYetImported {
        file: String,
        module: String,
    },
    /// The only candidate is for another machine.
    Foreign {
        file: String,
    },
    /// A wheel that is required, and was not given, would bring it.
    Unsupplied {
        requirement: String,
    },
    Absent {
        near: Option<String>,
    },
}

impl Cause {
    /// The file that was wanted, or that is in the way.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Broken { file, .. }
            | Self::Dangling { link: file }
            | Self::StaleCache { file }
            | Self::OtherName { file }
            | Self::Unreachable { file }
            | Self::NotYetImported { file, .. }
            | Self::Foreign { file } => Some(file),
            Self::Unsupplied { .. } | Self::Absent { .. } => None,
        }
    }

    /// Among alternatives, the lowest explains most.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Broken { .. } => 0,
            Self::Dangling { .. } => 1,
            Self::Unreachable { .. } | Self::StaleCache { .. } | Self::NotYetImported { .. } => 2,
            Self::OtherName { .. } => 3,
            Self::Foreign { .. } => 4,
            Self::Unsupplied { .. } => 5,
            Self::Absent { .. } => 6,
        }
    }
}

/// The most telling of the failed `loads`, which are alternatives, and its cause.
pub fn most_telling(target: &Target, trace: &Trace, loads: &[LoadId]) -> Option<(LoadId, Cause)> {
    let causes = loads
        .iter()
        .map(|load| (*load, of_load(target, trace, &trace.loads[*load])));
    // On a tie, a plain SONAME is the name that people know.
    causes.min_by_key(|(load, cause)| {
        let name = &trace.loads[*load].name;
        (cause.rank(), name.ends_with(".so"), name.len())
    })
}

fn of_load(target: &Target, trace: &Trace, load: &Load) -> Cause {
    let asker = &trace.objects[load.from].path;
    let name = paths::file_name(&load.name);
    let at = |attempt: &Attempt| {
        target
            .tree
            .entry(&attempt.path)
            .map_or_else(|| attempt.path.clone(), |found| found.path)
    };
    let with = |wanted: fn(&AttemptResult) -> bool| {
        load.attempts
            .iter()
            .find(|attempt| wanted(&attempt.verdict))
    };
    if let Some(
        attempt @ Attempt {
            verdict: AttemptResult::Unusable(why),
            ..
        },
    ) = load.attempts.last()
    {
        return Cause::Broken {
            file: at(attempt),
            why: why.clone(),
        };
    }
    let is_bad_link = |attempt: &&Attempt| {
        matches!(
            attempt.verdict,
            AttemptResult::Dangling | AttemptResult::Blocked(_)
        ) && target.tree.entry(&attempt.path).is_some()
    };
    if let Some(attempt) = load.attempts.iter().find(is_bad_link) {
        return Cause::Dangling { link: at(attempt) };
    }
    if let Some(attempt) = with(|verdict| matches!(verdict, AttemptResult::Denied(_))) {
        return Cause::Unreachable { file: at(attempt) };
    }
    let libc = trace.system.as_ref().map(|system| system.libc);
    let usable = |path: &str| is_usable(target, path, libc);
    if let Some(file) = under_another_name(target, trace, load, &usable) {
        return Cause::OtherName { file };
    }
    let elsewhere = |name: &str| {
        let candidates = target
            .binaries
            .named(name)
            .iter()
            .filter(|path| usable(path) && !target.catalog.nvidia.driver.stubs.matches(path));
        // Another Python environment's copy is not this one's to use.
        let candidates = candidates.filter(|path| !is_in_another_environment(target, trace, path));
        candidates
            .max_by_key(|path| {
                (
                    closeness(target, asker, path, name),
                    std::cmp::Reverse(*path),
                )
            })
            .cloned()
    };
    let requirement = awaited::requirement_for(target, trace, load);
    // A renamed private copy is not what was meant where a requirement would bring the real one.
    if let Some(file) =
        elsewhere(name).filter(|file| requirement.is_none() || paths::file_name(file) == name)
    {
        return Cause::Unreachable { file };
    }
    if let Some(attempt) = with(|verdict| *verdict == AttemptResult::Foreign) {
        return Cause::Foreign { file: at(attempt) };
    }
    if let Some(requirement) = requirement {
        return Cause::Unsupplied { requirement };
    }
    let mut near = target
        .binaries
        .starting(paths::stem(name))
        .map(|(other, _)| other);
    let near = near.find(|other| {
        paths::stem(&paths::without_hash(other)) == paths::stem(name)
            && *other != name
            && !other.ends_with(".so")
    });
    Cause::Absent {
        near: near.and_then(elsewhere),
    }
}

fn is_usable(target: &Target, path: &str, libc: Option<Libc>) -> bool {
    target
        .tree
        .file(path)
        .and_then(|file| file.elf())
        .is_some_and(|elf| {
            let same_libc = elf
                .libc()
                .zip(libc)
                .is_none_or(|(own, wanted)| own == wanted);
            elf.arch == target.arch
                && elf.kind == ElfKind::Shared
                && elf.defect.is_none()
                && same_libc
        })
}

fn is_in_another_environment(target: &Target, trace: &Trace, path: &str) -> bool {
    let Host::Python(own) = trace.entry.host else {
        return false;
    };
    let within = |sites: &[String]| sites.iter().any(|site| paths::below(path, site).is_some());
    !within(&target.pythons[own].sites)
        && target
            .pythons
            .iter()
            .any(|python| within(&python.own_sites))
}

/// How likely it is that `path` is the copy meant for `asker`.
fn closeness(target: &Target, asker: &str, path: &str, name: &str) -> (bool, bool, usize, bool) {
    let owner = target.owner(path);
    let same_owner = target.same_owner(path, asker);
    let is_its_home = owner
        .zip(target.catalog.provider_of(name))
        .is_some_and(|(package, known)| known.is(&package.name));
    let shared = paths::components(asker)
        .zip(paths::components(path))
        .take_while(|(a, b)| a == b)
        .count();
    (
        same_owner,
        is_its_home,
        shared,
        paths::file_name(path) == name,
    )
}

/// A file in a searched folder whose SONAME is the name asked for, or that adds a version to that name.
fn under_another_name(
    target: &Target,
    trace: &Trace,
    load: &Load,
    usable: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let name = paths::file_name(&load.name);
    let (stem, _) = paths::split_library(name)?;
    let searched = load
        .attempts
        .iter()
        .filter(|attempt| attempt.verdict == AttemptResult::Absent && !attempt.path.is_empty());
    let mut folders: Vec<String> = searched
        .map(|attempt| paths::parent(&attempt.path).to_owned())
        .collect();
    if let Some(system) = trace.system.as_ref().filter(|_| {
        load.attempts
            .iter()
            .any(|attempt| attempt.stage == Stage::Cache)
    }) {
        folders.extend(target.loaders().configured_folders(system));
    }
    folders
        .iter()
        .filter_map(|folder| target.tree.real_path(folder))
        .find_map(|folder| {
            let answers = |other: &&str| {
                let path = paths::join(&folder, other);
                let soname = target
                    .tree
                    .file(&path)
                    .and_then(|file| file.elf()?.soname.clone());
                let adds_a_version = name.ends_with(".so")
                    && other
                        .strip_prefix(name)
                        .is_some_and(|rest| rest.starts_with('.'));
                *other != name
                    && (soname.as_deref() == Some(name) || adds_a_version)
                    && usable(&path)
            };
            let others = target.tree.names_of(&folder, stem).into_iter();
            others
                .filter(answers)
                .min_by_key(|other| other.len())
                .map(|other| paths::join(&folder, other))
        })
}

/// Whether `file` was evidently installed to serve `asker`.
pub fn is_meant_for(target: &Target, asker: &str, file: &str) -> bool {
    match (target.owner(asker), target.owner(file)) {
        (Some(a), Some(b)) if a.manager == Manager::Pip && b.manager == Manager::Pip => {
            target.requirements().closure(a, false).contains(&b.name)
        }
        (Some(a), Some(b)) => std::ptr::eq(a, b),
        (None, None) => true,
        _ => target
            .catalog
            .provider_of(paths::file_name(file))
            .is_some_and(|provider| provider.pypi.is_some()),
    }
}
