use super::{FindingBuilder, Remedy, describe};
use crate::base::{paths, text};
use crate::diagnose::{Cause, Diagnosis, survives_elsewhere};
use crate::elf::{Arch, Elf, Libc};
use crate::judge::{self, Facts};
use crate::model::{Binary, Package, Target, Wheel};
use crate::python::PlatformTag;
use crate::simulate::Trace;

/// In the place of the first manylinux that promises a version: none does.
const NO_TAG: u64 = u64::MAX;
const PRIVATE_VERSION: &str = "GLIBC_PRIVATE";

/// Architectures, C libraries and symbol versions that contradict the image or a wheel's tag.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = diagnosis.failed_searches(|search| {
        let (Cause::Foreign { file }, (asker, name)) = (search.cause, search.names()) else {
            return None;
        };
        let arch = target.tree.file(file)?.elf()?.arch;
        let message = match asker == name {
            true => format!("{name} is built for {arch}, not {}", target.arch),
            false => format!("{asker} finds only a {name} that is built for {arch}"),
        };
        Some(
            search
                .finding(message)
                .detail("found", describe::file(target, file)),
        )
    });
    let reported: Vec<String> = diagnosis
        .problems
        .iter()
        .filter_map(|p| target.tree.real_path(p.cause()?.file()?))
        .collect();
    for binary in diagnosis
        .binaries()
        .into_iter()
        .filter(|binary| binary.elf.defect.is_none())
    {
        let wheel = target
            .owner(&binary.path)
            .and_then(|package| Some((package, package.tags.as_ref()?.platform())));
        parts.extend(match &wheel {
            _ if reported.iter().any(|file| **file == *binary.path) => None,
            Some((package, Some(tag))) => against_tag(target, binary, package, tag)
                .or_else(|| against_second_tag(target, binary, package)),
            Some((package, None)) => Some(in_pure_wheel(diagnosis, binary, package)),
            None => against_system(target, binary),
        });
    }
    parts.extend(
        target
            .provenance
            .wheels
            .iter()
            .filter_map(|wheel| on_other_libc(target, wheel)),
    );
    // The file that asks most of the system speaks for its wheel.
    let asked = |name: &String| {
        let is_glibc = name.starts_with("GLIBC_");
        let unlisted = if is_glibc && name != PRIVATE_VERSION {
            Some(NO_TAG)
        } else {
            None
        };
        Some((
            target
                .catalog
                .platforms
                .first_with(target.arch, name)
                .or(unlisted)?,
            is_glibc,
        ))
    };
    parts.sort_by_cached_key(|part| std::cmp::Reverse(part.names.iter().filter_map(asked).max()));
    let mut advised = std::collections::BTreeSet::new();
    for part in &mut parts {
        if !advised.insert(target.owner(&part.path).map(|package| &package.name)) {
            part.fixes.clear();
        }
    }
    parts.extend(super::machine::check(diagnosis));
    parts
}

/// What the file is built for, if that is not `arch` and `libc`.
fn mismatch(elf: &Elf, arch: Arch, has: impl Fn(Libc) -> bool) -> Option<String> {
    let libc = elf
        .libc()
        .filter(|libc| !has(*libc))
        .map(|libc| libc.to_string());
    (elf.arch != arch).then(|| elf.arch.to_string()).or(libc)
}

fn against_system(target: &Target, binary: &Binary) -> Option<FindingBuilder> {
    let (elf, name) = (&binary.elf, paths::file_name(&binary.path));
    let is_program = elf.is_program(name);
    // A program that lacks its C library is `missing-interpreter`.
    let built_for = mismatch(elf, target.arch, |libc| {
        is_program
            || target.loaders().usual_system(None).is_none()
            || target.loaders().usual_system(Some(libc)).is_some()
    })?;
    // A 64-bit kernel runs its 32-bit sibling's programs, given their loader.
    let is_sibling = elf.arch.is_narrow_sibling_of(target.arch)
        && elf
            .interpreter
            .as_ref()
            .is_none_or(|path| target.tree.file(path).is_some());
    let facts = Facts::ForeignBuild {
        is_command: is_program && target.programs().is_command(&binary.path),
    };
    let message = format!(
        "{name} is built for {built_for}, which this {} system does not run",
        target.arch
    );
    (!is_sibling).then(|| FindingBuilder::new(facts, &binary.path, message).name(&built_for))
}

fn on_other_libc(target: &Target, wheel: &Wheel) -> Option<FindingBuilder> {
    let (tagged, own) = (
        target.foreign_libc(wheel)?,
        target.pythons.first()?.libc(target)?,
    );
    let package = target
        .packages
        .named(&wheel.name)
        .find(|package| package.tags.is_some())?;
    let message = format!("{package} is built for {tagged}, and the base image has {own}");
    let family = if own == Libc::Musl {
        "musllinux"
    } else {
        "manylinux"
    };
    let part = FindingBuilder::new(
        Facts::ContradictsTag { is_spare: false },
        package.binaries.first().unwrap_or(&package.metadata),
        message,
    );
    let part = part.name(&tagged.to_string()).detail(
        "cause",
        format!(
            "installers refuse its tag {} there",
            wheel.tags.platform()?.tag
        ),
    );
    Some(part.advise(format!("use its {family} wheel, or a base with {tagged}")))
}

fn in_pure_wheel(diagnosis: &Diagnosis, binary: &Binary, package: &Package) -> FindingBuilder {
    let message = format!(
        "{} is tagged for any platform, but {} is built for {}",
        package.name,
        paths::file_name(&binary.path),
        binary.elf.arch
    );
    let target = diagnosis.target;
    let needing = |trace: &Trace| {
        let is_needed = |load| {
            trace
                .step_of(load)
                .is_some_and(|step| step.open.is_none() && judge::is_essential(step))
        };
        trace
            .objects
            .position(|object| object.path == binary.path && object.load.is_some_and(is_needed))
    };
    // With builds for several machines, the wheel is tagged so on purpose.
    let is_for_one = || {
        package
            .binaries
            .iter()
            .filter_map(|path| target.binaries.at(path))
            .all(|other| other.elf.arch == binary.elf.arch)
    };
    let is_any = package
        .tags
        .iter()
        .flat_map(|tags| &tags.platforms)
        .any(|tag| tag == "any");
    let mut users = diagnosis
        .traces
        .iter()
        .filter(|_| is_any)
        .filter_map(|trace| Some((trace, needing(trace)?)));
    let part = match users
        .next()
        .filter(|(trace, _)| is_for_one() && !survives_elsewhere(target, trace))
    {
        Some((trace, object)) => FindingBuilder::new(
            Facts::BinaryForAnyPlatform {
                import_fails_elsewhere: true,
            },
            &binary.path,
            message,
        )
        .at_object(trace, object)
        .detail(
            "then",
            format!(
                "it installs on every other machine too, where `{}` fails",
                trace.entry.name
            ),
        )
        .advise("give the wheel the tag of its platform, as `auditwheel repair` does".to_owned()),
        None => FindingBuilder::new(
            Facts::BinaryForAnyPlatform {
                import_fails_elsewhere: false,
            },
            &binary.path,
            message,
        ),
    };
    part.name(&binary.elf.arch.to_string())
}

/// A wheel that is tagged for both C libraries must hold to its musllinux tag too.
fn against_second_tag(
    target: &Target,
    binary: &Binary,
    package: &Package,
) -> Option<FindingBuilder> {
    let tags = package.tags.as_ref()?;
    if tags.only_libc().is_some() {
        return None;
    }
    against_tag(target, binary, package, &tags.platform_on(Libc::Musl)?)
}

fn against_tag(
    target: &Target,
    binary: &Binary,
    package: &Package,
    tag: &PlatformTag,
) -> Option<FindingBuilder> {
    let name = paths::file_name(&binary.path);
    let wrong = |elf: &Elf| {
        mismatch(elf, tag.arch, |libc| {
            tag.libc.is_none_or(|(promised, _)| promised == libc)
        })
    };
    if let Some(built_for) = wrong(&binary.elf) {
        // Beside builds that fit, one that does not is a spare for another system, unless Python would import it.
        let mut others = package
            .binaries
            .iter()
            .filter_map(|path| target.tree.file(path)?.elf());
        let is_spare = !binary.elf.python_module
            && others.any(|elf| wrong(elf).is_none())
            && target.builds().is_spare(&binary.path);
        let message = format!(
            "{name} is built for {built_for}, and the wheel is tagged {}",
            tag.tag
        );
        return Some(
            FindingBuilder::new(Facts::ContradictsTag { is_spare }, &binary.path, message)
                .name(&built_for),
        );
    }
    let (Libc::Glibc, promised) = tag.libc? else {
        return None;
    };
    let platforms = &target.catalog.platforms;
    let from_system = |file: &str| {
        let is_bundled = target
            .binaries
            .named(file)
            .iter()
            .any(|path| paths::below(path, &target.scope.root).is_some());
        !is_bundled
            && platforms
                .promised(Libc::Glibc, u64::MAX)
                .any(|library| library.names.iter().any(|name| name == file))
    };
    let needed = binary
        .elf
        .symbols
        .needed_versions()
        .filter(|(file, version)| !version.weak && from_system(file));
    let mut newer: Vec<(u64, &str)> = Vec::new();
    for (file, version) in needed {
        let unlisted = if platforms.has_versions(file) {
            NO_TAG
        } else {
            0
        };
        let first = platforms
            .first_with(tag.arch, &version.name)
            .unwrap_or(unlisted);
        if first > promised {
            newer.push((first, &version.name));
        }
    }
    // Every glibc has this version, so any other fault says more.
    if newer.iter().any(|(_, name)| *name != PRIVATE_VERSION) {
        newer.retain(|(_, name)| *name != PRIVATE_VERSION);
    }
    newer.sort_by_key(|(first, name)| std::cmp::Reverse((*first, text::numbers(name))));
    let (first, newest) = *newer.first()?;
    let facts = if newest == PRIVATE_VERSION {
        Facts::PrivateSymbols
    } else {
        Facts::NewerThanTag { first_glibc: first }
    };
    let message = format!("{name} needs {newest}, which {} does not promise", tag.tag);
    let part = FindingBuilder::new(facts, &binary.path, message)
        .name(newest)
        .split_by("versions");
    if newest == PRIVATE_VERSION {
        return Some(part.detail(
            "cause",
            "those symbols are internal to glibc, and change with any release".to_owned(),
        ));
    }
    if first == NO_TAG {
        let part = part.detail("cause", "no manylinux tag lists that version".to_owned());
        return Some(
            part.advise("build it on an older system, such as a manylinux image".to_owned()),
        );
    }
    let advice = format!(
        "tag the wheel manylinux_2_{first}_{}, or build it on an older system",
        tag.arch
    );
    Some(
        part.remedy(Some(Remedy::Retag { minor: first }))
            .advise(advice),
    )
}
