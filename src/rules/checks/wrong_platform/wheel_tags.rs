//! Wheels and their files that contradict a platform tag.

use super::symbol_versions;
use crate::base::paths;
use crate::diagnose::{Diagnosis, survives_elsewhere};
use crate::elf::{Elf, Libc};
use crate::judge::{self, Facts};
use crate::loader::ObjectId;
use crate::model::{Binary, Package, Target, Wheel};
use crate::python::PlatformTag;
use crate::rules::FindingBuilder;
use crate::simulate::Trace;

pub fn check(diagnosis: &Diagnosis, binary: &Binary, package: &Package) -> Option<FindingBuilder> {
    let target = diagnosis.target;
    let tags = package.tags.as_ref()?;
    let Some(tag) = tags.platform() else {
        return Some(in_pure_wheel(diagnosis, binary, package));
    };
    if let Some(part) = against_tag(target, binary, package, &tag) {
        return Some(part);
    }
    if tags.only_libc().is_some() {
        return None;
    }
    // A wheel that is tagged for both C libraries must hold to its musllinux tag too.
    against_tag(target, binary, package, &tags.platform_on(Libc::Musl)?)
}

fn against_tag(
    target: &Target,
    binary: &Binary,
    package: &Package,
    tag: &PlatformTag,
) -> Option<FindingBuilder> {
    let Some(built_for) = contradiction(&binary.elf, tag) else {
        return symbol_versions::newer_than_tag(target, binary, tag);
    };
    // Beside builds that fit, one that does not is a spare for another system, unless Python would import it.
    let mut builds = package
        .binaries
        .iter()
        .filter_map(|path| target.tree.file(path)?.elf());
    let is_spare = !binary.elf.python_module
        && builds.any(|elf| contradiction(elf, tag).is_none())
        && target.builds().is_spare(&binary.path);
    let name = paths::file_name(&binary.path);
    let message = format!(
        "{name} is built for {built_for}, and the wheel is tagged {}",
        tag.tag
    );
    Some(
        FindingBuilder::new(Facts::ContradictsTag { is_spare }, &binary.path, message)
            .name(&built_for),
    )
}

/// The architecture or the C library that the file is built for, if the tag names another.
fn contradiction(elf: &Elf, tag: &PlatformTag) -> Option<String> {
    if elf.arch != tag.arch {
        return Some(elf.arch.to_string());
    }
    let libc = elf.libc()?;
    let (promised, _) = tag.libc?;
    if libc == promised {
        return None;
    }
    Some(libc.to_string())
}

/// A wheel that is checked on a base image with the other C library.
pub fn on_other_libc(target: &Target, wheel: &Wheel) -> Option<FindingBuilder> {
    let wheel_libc = target.foreign_libc(wheel)?;
    let base_libc = target.pythons.first()?.libc(target)?;
    let package = target
        .packages
        .named(&wheel.name)
        .find(|package| package.tags.is_some())?;
    let fitting_tag = match base_libc {
        Libc::Musl => "musllinux",
        Libc::Glibc => "manylinux",
    };
    let path = package.binaries.first().unwrap_or(&package.metadata);
    let message =
        format!("{package} is built for {wheel_libc}, and the base image has {base_libc}");
    let cause = format!(
        "installers refuse its tag {} there",
        wheel.tags.platform()?.tag
    );
    let part = FindingBuilder::new(Facts::ContradictsTag { is_spare: false }, path, message)
        .name(&wheel_libc.to_string())
        .detail("cause", cause)
        .advise(format!(
            "use its {fitting_tag} wheel, or a base with {wheel_libc}"
        ));
    Some(part)
}

fn in_pure_wheel(diagnosis: &Diagnosis, binary: &Binary, package: &Package) -> FindingBuilder {
    let arch = binary.elf.arch.to_string();
    let name = paths::file_name(&binary.path);
    let message = format!(
        "{} is tagged for any platform, but {name} is built for {arch}",
        package.name
    );
    let import = import_that_fails_elsewhere(diagnosis, binary, package);
    let facts = Facts::BinaryForAnyPlatform {
        import_fails_elsewhere: import.is_some(),
    };
    let part = FindingBuilder::new(facts, &binary.path, message).name(&arch);
    let Some(DependentImport { trace, object }) = import else {
        return part;
    };
    let consequence = format!(
        "it installs on every other machine too, where `{}` fails",
        trace.entry.name
    );
    part.at_object(trace, object)
        .detail("then", consequence)
        .advise("give the wheel the tag of its platform, as `auditwheel repair` does".to_owned())
}

/// A process that cannot do without `object`.
struct DependentImport<'a> {
    trace: &'a Trace,
    object: ObjectId,
}

fn import_that_fails_elsewhere<'a>(
    diagnosis: &'a Diagnosis,
    binary: &Binary,
    package: &Package,
) -> Option<DependentImport<'a>> {
    let target = diagnosis.target;
    if !package
        .tags
        .as_ref()?
        .platforms
        .iter()
        .any(|tag| tag == "any")
    {
        return None;
    }
    let import = diagnosis
        .traces
        .iter()
        .find_map(|trace| dependent_import(trace, binary))?;
    // With builds for several machines, the wheel is tagged so on purpose.
    let mut builds = package
        .binaries
        .iter()
        .filter_map(|path| target.binaries.at(path));
    if builds.any(|other| other.elf.arch != binary.elf.arch)
        || survives_elsewhere(target, import.trace)
    {
        return None;
    }
    Some(import)
}

fn dependent_import<'a>(trace: &'a Trace, binary: &Binary) -> Option<DependentImport<'a>> {
    for (id, object) in trace.objects.iter_enumerated() {
        if object.path == binary.path
            && let Some(load) = object.load
            && let Some(step) = trace.step_of(load)
            && step.open.is_none()
            && judge::is_essential(step)
        {
            return Some(DependentImport { trace, object: id });
        }
    }
    None
}

/// PyPI refuses a tag that promises nothing of the C library.
pub fn unpublishable(target: &Target, wheel: &Wheel) -> Option<FindingBuilder> {
    let tag = wheel
        .tags
        .platforms
        .iter()
        .find(|tag| tag.starts_with("linux_"))?;
    if !wheel.reviewed || wheel.is_fetched {
        return None;
    }
    let package = target.packages.named(&wheel.name).next()?;
    let message = format!(
        "{} is tagged {tag}, and cannot be published on PyPI",
        wheel.name
    );
    let part = FindingBuilder::new(Facts::UnportableTag, &package.metadata, message).name(tag);
    Some(
        part.advise(
            "build it in a manylinux image, and tag it with `auditwheel repair`".to_owned(),
        ),
    )
}
