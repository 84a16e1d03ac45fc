//! Why a search failed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::awaited;
use crate::base::paths;
use crate::elf::ElfKind;
use crate::loader::{Attempt, AttemptResult, Load, LoadId, Stage};
use crate::model::Target;
use crate::simulate::{Host, Trace};

#[derive(Clone, Debug)]
pub enum Cause {
    /// The loader takes this file and fails on it.
    Broken { file: String, why: String },
    /// The name is that of a link to nothing.
    Dangling { link: String },
    /// It would be found if `ldconfig` were run again.
    StaleCache { file: String },
    /// It lies in a searched folder under another name.
    OtherName { file: String },
    /// It is installed, off the search path or closed to the user.
    Unreachable { file: String },
    /// The import of its own package would have loaded it.
    NotYetImported { file: String, module: String },
    /// The only candidate is for another machine.
    Foreign { file: String },
    /// A wheel that is required, and was not given, would bring it.
    Unsupplied { requirement: String },
    /// It is nowhere. `near` is another release of it.
    Absent { near: Option<String> },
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

/// Of failed `loads` that are alternatives, the one whose cause explains most.
pub fn clearest(target: &Target, trace: &Trace, loads: &[LoadId]) -> Option<(LoadId, Cause)> {
    let causes = loads.iter().map(|id| {
        (
            *id,
            FailedLoad {
                target,
                trace,
                load: &trace.loads[*id],
            }
            .cause(),
        )
    });
    // On a tie, a plain SONAME is the name that people know.
    causes.min_by_key(|(id, cause)| {
        let name = &trace.loads[*id].name;
        (cause.rank(), name.ends_with(".so"), name.len())
    })
}

struct FailedLoad<'a> {
    target: &'a Target,
    trace: &'a Trace,
    load: &'a Load,
}

/// How likely it is that a copy of a library is the one meant for an asker. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    is_in_same_package: bool,
    is_in_its_usual_package: bool,
    shared_folders: usize,
    has_exact_name: bool,
}

impl FailedLoad<'_> {
    fn name(&self) -> &str {
        paths::file_name(&self.load.name)
    }

    fn cause(&self) -> Cause {
        if let Some(cause) = self.obstacle_in_search() {
            return cause;
        }
        if let Some(file) = self.under_another_name() {
            return Cause::OtherName { file };
        }
        let requirement = awaited::requirement_for(self.target, self.trace, self.load);
        // A renamed private copy is not what was meant where a requirement would bring the real one.
        if let Some(file) = self.closest_copy(self.name())
            && (requirement.is_none() || paths::file_name(&file) == self.name())
        {
            return Cause::Unreachable { file };
        }
        if let Some(attempt) = self
            .load
            .attempts
            .iter()
            .find(|attempt| attempt.verdict == AttemptResult::Foreign)
        {
            return Cause::Foreign {
                file: self.path_of(attempt),
            };
        }
        match requirement {
            Some(requirement) => Cause::Unsupplied { requirement },
            None => Cause::Absent {
                near: self.other_release(),
            },
        }
    }

    /// The search came to the right place, and could not use what is there.
    fn obstacle_in_search(&self) -> Option<Cause> {
        let attempts = &self.load.attempts;
        if let Some(last) = attempts.last()
            && let AttemptResult::Unusable(why) = &last.verdict
        {
            return Some(Cause::Broken {
                file: self.path_of(last),
                why: why.clone(),
            });
        }
        if let Some(attempt) = attempts.iter().find(|attempt| self.is_bad_link(attempt)) {
            return Some(Cause::Dangling {
                link: self.path_of(attempt),
            });
        }
        let denied = attempts
            .iter()
            .find(|attempt| matches!(attempt.verdict, AttemptResult::Denied(_)))?;
        Some(Cause::Unreachable {
            file: self.path_of(denied),
        })
    }

    fn is_bad_link(&self, attempt: &Attempt) -> bool {
        matches!(
            attempt.verdict,
            AttemptResult::Dangling | AttemptResult::Blocked(_)
        ) && self.target.tree.entry(&attempt.path).is_some()
    }

    /// With the links in its folders followed, but not the last one.
    fn path_of(&self, attempt: &Attempt) -> String {
        self.target
            .tree
            .entry(&attempt.path)
            .map_or_else(|| attempt.path.clone(), |found| found.path)
    }

    /// A file in a searched folder whose SONAME is the name asked for, or that adds a version to that name.
    fn under_another_name(&self) -> Option<String> {
        let (stem, _) = paths::split_library(self.name())?;
        let tree = &self.target.tree;
        for folder in self.searched_folders() {
            let Some(folder) = tree.real_path(&folder) else {
                continue;
            };
            let siblings = tree.names_of(&folder, stem).into_iter();
            let stand_ins =
                siblings.filter(|sibling| self.could_stand_in(&paths::join(&folder, sibling)));
            if let Some(shortest) = stand_ins.min_by_key(|sibling| sibling.len()) {
                return Some(paths::join(&folder, shortest));
            }
        }
        None
    }

    fn searched_folders(&self) -> Vec<String> {
        let mut folders = Vec::new();
        for attempt in &self.load.attempts {
            if attempt.verdict == AttemptResult::Absent && !attempt.path.is_empty() {
                folders.push(paths::parent(&attempt.path).to_owned());
            }
        }
        // A look into the cache stands for the folders that ldconfig reads.
        if let Some(system) = &self.trace.system
            && self
                .load
                .attempts
                .iter()
                .any(|attempt| attempt.stage == Stage::Cache)
        {
            folders.extend(self.target.loaders().configured_folders(system));
        }
        folders
    }

    fn could_stand_in(&self, path: &str) -> bool {
        let wanted = self.name();
        let file_name = paths::file_name(path);
        let soname = self
            .target
            .tree
            .file(path)
            .and_then(|file| file.elf()?.soname.as_deref());
        let adds_version = wanted.ends_with(".so")
            && file_name
                .strip_prefix(wanted)
                .is_some_and(|rest| rest.starts_with('.'));
        file_name != wanted && (soname == Some(wanted) || adds_version) && self.is_usable(path)
    }

    /// Whether this process could load the file.
    fn is_usable(&self, path: &str) -> bool {
        let Some(elf) = self.target.tree.file(path).and_then(|file| file.elf()) else {
            return false;
        };
        let has_other_libc = match (elf.libc(), &self.trace.system) {
            (Some(libc), Some(system)) => libc != system.libc,
            _ => false,
        };
        elf.arch == self.target.arch
            && elf.kind == ElfKind::Shared
            && elf.defect.is_none()
            && !has_other_libc
    }

    /// The copy of `name`, anywhere in the target, that was most likely meant.
    fn closest_copy(&self, name: &str) -> Option<String> {
        let stubs = &self.target.catalog.nvidia.driver.stubs;
        // Ranking a copy costs far less than a look at it, and the closest is nearly always usable.
        let mut ranked = self.ranked_copies(name);
        while let Some((_, Reverse(path))) = ranked.pop() {
            if self.is_usable(path) && !stubs.matches(path) && !self.is_in_other_environment(path) {
                return Some(path.clone());
            }
        }
        None
    }

    /// Another Python environment's copy is not this one's to use.
    fn is_in_other_environment(&self, path: &str) -> bool {
        let Host::Python(id) = self.trace.entry.host else {
            return false;
        };
        let pythons = &self.target.pythons;
        !is_below_any(path, &pythons[id].sites)
            && pythons
                .iter()
                .any(|python| is_below_any(path, &python.own_sites))
    }

    fn ranked_copies(&self, name: &str) -> BinaryHeap<(Closeness, Reverse<&String>)> {
        let asker = &self.trace.objects[self.load.from].path;
        let asker_folders: Vec<&str> = paths::components(asker).collect();
        let provider = self.target.catalog.provider_of(name);
        let mut ranked = BinaryHeap::new();
        for path in self.target.binaries.named(name) {
            let package_and_provider = self.target.owner(path).zip(provider);
            let closeness = Closeness {
                is_in_same_package: self.target.same_owner(path, asker),
                is_in_its_usual_package: package_and_provider
                    .is_some_and(|(package, provider)| provider.is(&package.name)),
                shared_folders: paths::components(path)
                    .zip(&asker_folders)
                    .take_while(|(a, b)| a == *b)
                    .count(),
                has_exact_name: paths::file_name(path) == name,
            };
            ranked.push((closeness, Reverse(path)));
        }
        ranked
    }

    /// The same library with another major, such as `libssl.so.3` for `libssl.so.1.1`.
    fn other_release(&self) -> Option<String> {
        let stem = paths::stem(self.name());
        let mut names = self.target.binaries.starting(stem).map(|(name, _)| name);
        let other = names.find(|name| {
            paths::stem(&paths::without_hash(name)) == stem
                && *name != self.name()
                && !name.ends_with(".so")
        })?;
        self.closest_copy(other)
    }
}

fn is_below_any(path: &str, folders: &[String]) -> bool {
    folders
        .iter()
        .any(|folder| paths::below(path, folder).is_some())
}
