//! Which release a library is, and which CUDA it was built for.

use std::collections::BTreeMap;

use crate::base::footprint::{self, Fact};
use crate::base::paths;
use crate::base::text::{dotted, numbers};
use crate::catalog::{CudaRelease, Family};
use crate::elf::Elf;
use crate::loader::Object;
use crate::model::Target;
use crate::python::Script;

/// The values for the `{placeholders}` in the catalog's library names.
pub type TemplateValues = BTreeMap<String, String>;

pub fn family_of<'t>(target: &'t Target, object: &Object) -> Option<&'t Family> {
    // A library that is only promised has no release to ask for.
    object.file()?;
    target
        .catalog
        .family_of(&paths::without_hash(object.name()))
}

/// From the library's own data if it tells, else from its file name, else from its package.
pub fn release_of(target: &Target, object: &Object) -> Option<Vec<u64>> {
    let family = family_of(target, object)?;
    let is_precise = |release: &Vec<u64>| release.len() >= family.digits.max(2);
    exported_release(&object.elf, family)
        .filter(is_precise)
        .or_else(|| embedded_release(&object.elf, family).filter(is_precise))
        .or_else(|| release_in_name(paths::file_name(&object.path)).filter(is_precise))
        .or_else(|| package_release(target, object, family).filter(is_precise))
        .or_else(|| {
            release_in_name(paths::file_name(&object.path))
                .filter(|release| release.len() >= family.digits)
        })
}

/// From an exported integer that packs the major, the minor and the patch release.
fn exported_release(elf: &Elf, family: &Family) -> Option<Vec<u64>> {
    let (_, value) = elf
        .values
        .iter()
        .find(|(name, _)| family.values.contains(name))?;
    let parts = [value >> 16, value >> 8 & 0xff, value & 0xff];
    Some(parts.map(u64::from).to_vec())
}

/// From a version string in the library's data.
fn embedded_release(elf: &Elf, family: &Family) -> Option<Vec<u64>> {
    let prefix = family.string.as_ref()?;
    let rest = elf
        .marks
        .iter()
        .find_map(|mark| mark.strip_prefix(prefix))?;
    let version = rest
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    Some(numbers(version))
}

fn release_in_name(name: &str) -> Option<Vec<u64>> {
    let (_, suffix) = paths::split_library(name)?;
    Some(numbers(suffix))
}

fn package_release(target: &Target, object: &Object, family: &Family) -> Option<Vec<u64>> {
    let package = target.owner(&object.path)?;
    if !family.packages.matches(&package.name) {
        return None;
    }
    Some(numbers(package.version.split(['-', '+']).next()?))
}

/// One set of values, or one for each CUDA release, the newest first, where the object's is not known.
///
/// `build_info` names a Python file beside the object that states what it was built with.
pub fn template_values(
    target: &Target,
    object: &Object,
    build_info: Option<&str>,
) -> Vec<TemplateValues> {
    let mut common = TemplateValues::new();
    let release = release_of(target, object)
        .or_else(|| release_in_name(object.name()))
        .unwrap_or_default();
    for digits in 1..=release.len() {
        common.insert(format!("release{digits}"), dotted(&release[..digits]));
    }

    let folder = paths::parent(&object.path);
    let build_info =
        build_info.and_then(|file| target.tree.file(&paths::join(folder, file))?.script());
    let nvidia = &target.catalog.nvidia;
    for library in &nvidia.majors {
        let major = stated_major(build_info, &library.stated_as)
            .or_else(|| installed_major(target, &library.installed));
        if let Some(major) = major {
            common.insert(library.variable.clone(), major.to_string());
        }
    }

    let known_cuda = stated_major(build_info, &nvidia.release.stated_as)
        .and_then(|major| target.catalog.cuda(major))
        .or_else(|| cuda_of(target, object));
    let releases: Vec<&CudaRelease> = match known_cuda {
        Some(cuda) => vec![cuda],
        None => target.catalog.cuda_releases.iter().rev().collect(),
    };
    let mut choices = Vec::new();
    for cuda in releases {
        let mut values = common.clone();
        values.extend(cuda.sonames.clone());
        choices.push(values);
    }
    choices
}

fn stated_major(build_info: Option<&Script>, key: &str) -> Option<u64> {
    numbers(build_info?.module().ok()?.setting(key)?)
        .first()
        .copied()
}

fn installed_major(target: &Target, name_prefix: &str) -> Option<u64> {
    target
        .binaries
        .starting(name_prefix)
        .find_map(|(name, _)| numbers(name).first().copied())
}

/// Told by the CUDA libraries that it or its family names, or else by its package's name and requirements.
pub fn cuda_of<'t>(target: &'t Target, object: &Object) -> Option<&'t CudaRelease> {
    cuda_named_in(target, &object.elf)
        .or_else(|| cuda_of_siblings(target, object))
        .or_else(|| cuda_of_package(target, object))
}

fn cuda_named_in<'t>(target: &'t Target, elf: &Elf) -> Option<&'t CudaRelease> {
    let linked = elf.soname.iter().chain(&elf.needed).map(|name| &**name);
    let mentioned = elf.mentions.iter().map(|mention| mention.name.as_str());
    linked
        .chain(mentioned)
        .find_map(|name| target.catalog.cuda_of(&paths::without_hash(name)))
}

/// From the other members of its family in its folder.
fn cuda_of_siblings<'t>(target: &'t Target, object: &Object) -> Option<&'t CudaRelease> {
    let family = family_of(target, object)?;
    let folder = paths::parent(&object.path);
    target
        .tree
        .names(folder)
        .filter(|name| family.members.matches(&paths::without_hash(name)))
        .filter_map(|name| target.tree.file(&paths::join(folder, name))?.elf())
        .find_map(|elf| cuda_named_in(target, elf))
}

fn cuda_of_package<'t>(target: &'t Target, object: &Object) -> Option<&'t CudaRelease> {
    let package = target.owner(&object.path)?;
    footprint::note(Fact::Requirements(&package.name));
    let clues = &target.catalog.nvidia.release;
    let mut majors = clues.majors(&package.name, &package.version, &package.requires);
    majors.find_map(|major| target.catalog.cuda(major))
}
