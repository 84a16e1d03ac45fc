//! Symbol versions that a wheel's manylinux tag does not promise.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::{paths, text};
use crate::elf::Libc;
use crate::judge::Facts;
use crate::model::{Binary, Target};
use crate::python::PlatformTag;
use crate::rules::{FindingBuilder, Remedy};

/// Stands for the first manylinux that promises a version, where none does.
const NO_TAG: u64 = u64::MAX;
const PRIVATE_VERSION: &str = "GLIBC_PRIVATE";

struct UnpromisedVersion<'a> {
    name: &'a str,
    /// The N of the first `manylinux_2_N` that promises it.
    first_glibc: u64,
}

pub fn newer_than_tag(
    target: &Target,
    binary: &Binary,
    tag: &PlatformTag,
) -> Option<FindingBuilder> {
    let UnpromisedVersion { name, first_glibc } = newest_unpromised(target, binary, tag)?;
    let facts = match name {
        PRIVATE_VERSION => Facts::PrivateSymbols,
        _ => Facts::NewerThanTag { first_glibc },
    };
    let file = paths::file_name(&binary.path);
    let message = format!("{file} needs {name}, which {} does not promise", tag.tag);
    let part = FindingBuilder::new(facts, &binary.path, message)
        .name(name)
        .split_by("versions");
    if name == PRIVATE_VERSION {
        let cause = "those symbols are internal to glibc, and change with any release";
        return Some(part.detail("cause", cause.to_owned()));
    }
    if first_glibc == NO_TAG {
        let part = part.detail("cause", "no manylinux tag lists that version".to_owned());
        return Some(
            part.advise("build it on an older system, such as a manylinux image".to_owned()),
        );
    }
    let advice = format!(
        "tag the wheel manylinux_2_{first_glibc}_{}, or build it on an older system",
        tag.arch
    );
    Some(
        part.remedy(Remedy::Retag { minor: first_glibc })
            .advise(advice),
    )
}

fn newest_unpromised<'a>(
    target: &Target,
    binary: &'a Binary,
    tag: &PlatformTag,
) -> Option<UnpromisedVersion<'a>> {
    let (Libc::Glibc, promised_glibc) = tag.libc? else {
        return None;
    };
    let platforms = &target.catalog.platforms;
    let mut unpromised = Vec::new();
    for (library, version) in binary.elf.symbols.needed_versions() {
        if version.weak || !comes_from_system(target, library) {
            continue;
        }
        let first_glibc = match platforms.first_with(tag.arch, &version.name) {
            Some(first) => first,
            None if platforms.has_versions(library) => NO_TAG,
            None => continue,
        };
        if first_glibc > promised_glibc {
            unpromised.push(UnpromisedVersion {
                name: &version.name,
                first_glibc,
            });
        }
    }
    // Every glibc has the private version, so any other fault says more.
    unpromised.into_iter().min_by_key(|version| {
        let age = Reverse((version.first_glibc, text::numbers(version.name)));
        (version.name == PRIVATE_VERSION, age)
    })
}

/// Whether some manylinux promises the library, and the wheels bring no copy of it.
fn comes_from_system(target: &Target, library: &str) -> bool {
    let mut copies = target.binaries.named(library).iter();
    if copies.any(|path| paths::below(path, &target.scope.root).is_some()) {
        return false;
    }
    let mut promised = target.catalog.platforms.promised(Libc::Glibc, u64::MAX);
    promised.any(|known| known.names.iter().any(|name| name == library))
}

/// How new a system a symbol version asks for. On a tie, glibc's own is the one that people know.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SystemDemand {
    first_glibc: u64,
    is_of_glibc: bool,
}

fn demand(target: &Target, version: &str) -> Option<SystemDemand> {
    let is_of_glibc = version.starts_with("GLIBC_");
    let first_glibc = match target.catalog.platforms.first_with(target.arch, version) {
        Some(first) => first,
        None if is_of_glibc && version != PRIVATE_VERSION => NO_TAG,
        None => return None,
    };
    Some(SystemDemand {
        first_glibc,
        is_of_glibc,
    })
}

/// A wheel has one tag, so only the file that asks most of the system keeps its advice, and it comes first.
pub fn lead_with_most_demanding(target: &Target, parts: &mut [FindingBuilder]) {
    parts.sort_by_cached_key(|part| {
        Reverse(
            part.names
                .iter()
                .filter_map(|name| demand(target, name))
                .max(),
        )
    });
    let mut advised = BTreeSet::new();
    for part in parts {
        if !advised.insert(target.owner(&part.path).map(|package| &package.name)) {
            part.fixes.clear();
        }
    }
}
