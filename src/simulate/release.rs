//! Which release a library is, and which CUDA it was built for.

use std::collections::BTreeMap;

use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::catalog::{CudaRelease, Family};
use crate::elf::Elf;
use crate::loader::Object;
use crate::model::Target;

pub fn family_of<'t>(target: &'t Target, object: &Object) -> Option<&'t Family> {
    let name = object.name();
    object
        .file()
        .and_then(|_| target.catalog.family_of(&paths::without_hash(name)))
}

/// From the library's own data if it tells, else from its file name, else from its package.
pub fn release_of(target: &Target, object: &Object) -> Option<Vec<u64>> {
    let (family, elf) = (family_of(target, object)?, &object.elf);
    let exported = || {
        let (_, value) = elf
            .values
            .iter()
            .find(|(name, _)| family.values.contains(name))?;
        Some(
            [value >> 16, value >> 8 & 0xff, value & 0xff]
                .map(u64::from)
                .to_vec(),
        )
    };
    let embedded = || {
        let rest = elf
            .marks
            .iter()
            .find_map(|mark| mark.strip_prefix(family.string.as_ref()?))?;
        Some(numbers(
            rest.split(|c: char| !c.is_ascii_digit() && c != '.')
                .next()?,
        ))
    };
    let named = || {
        Some(numbers(
            paths::split_library(paths::file_name(&object.path))?.1,
        ))
    };
    let packaged = || {
        let package = target
            .owner(&object.path)
            .filter(|package| family.packages.matches(&package.name))?;
        Some(numbers(package.version.split(['-', '+']).next()?))
    };
    let whole =
        |release: Option<Vec<u64>>| release.filter(|release| release.len() >= family.digits.max(2));
    whole(exported())
        .or_else(|| whole(embedded()))
        .or_else(|| whole(named()))
        .or_else(|| whole(packaged()))
        .or_else(|| named().filter(|release| release.len() >= family.digits))
}

/// The values for a catalog entry's `{variables}`: one set, or one for each CUDA release where that is not known.
pub fn variables(
    target: &Target,
    object: &Object,
    build_info: Option<&str>,
) -> Vec<BTreeMap<String, String>> {
    let mut common = BTreeMap::new();
    let release = release_of(target, object)
        .or_else(|| Some(numbers(paths::split_library(object.name())?.1)))
        .unwrap_or_default();
    for digits in 1..=release.len() {
        common.insert(format!("release{digits}"), dotted(&release[..digits]));
    }
    let info = build_info.and_then(|file| {
        target
            .tree
            .file(&paths::join(paths::parent(&object.path), file))?
            .script()
    });
    let stated = |key: &str| numbers(info?.module().ok()?.setting(key)?).first().copied();
    let nvidia = &target.catalog.nvidia;
    for major in &nvidia.majors {
        let installed = || {
            target
                .binaries
                .starting(&major.installed)
                .find_map(|(name, _)| numbers(name).first().copied())
        };
        common.extend(
            stated(&major.stated_as)
                .or_else(installed)
                .map(|own| (major.variable.clone(), own.to_string())),
        );
    }

    let known = stated(&nvidia.release.stated_as).and_then(|major| target.catalog.cuda(major));
    let known = known.or_else(|| cuda_of(target, object));
    let releases: Vec<&CudaRelease> = known.map_or_else(
        || target.catalog.cuda_releases.iter().rev().collect(),
        |one| vec![one],
    );
    releases
        .iter()
        .map(|cuda| {
            common
                .clone()
                .into_iter()
                .chain(cuda.sonames.clone())
                .collect()
        })
        .collect()
}

/// Judged by the CUDA libraries that it or its family names, or else by its package's name and requirements.
pub fn cuda_of<'t>(target: &'t Target, object: &Object) -> Option<&'t CudaRelease> {
    let catalog = &target.catalog;
    let by_names = |elf: &Elf| {
        let mut names = elf
            .soname
            .iter()
            .chain(&elf.needed)
            .map(|name| &**name)
            .chain(elf.mentions.iter().map(|m| m.name.as_str()));
        names.find_map(|name| catalog.cuda_of(&paths::without_hash(name)))
    };
    let by_siblings = || {
        let (family, folder) = (family_of(target, object)?, paths::parent(&object.path));
        let mut siblings = target
            .tree
            .names(folder)
            .filter(|name| family.members.matches(&paths::without_hash(name)));
        siblings.find_map(|name| by_names(target.tree.file(&paths::join(folder, name))?.elf()?))
    };
    let by_package = || {
        let package = target.owner(&object.path)?;
        footprint::note(Fact::Requirements(&package.name));
        let mut majors =
            catalog
                .nvidia
                .release
                .majors(&package.name, &package.version, &package.requires);
        majors.find_map(|major| catalog.cuda(major))
    };
    by_names(&object.elf)
        .or_else(by_siblings)
        .or_else(by_package)
}
