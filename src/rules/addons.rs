//! Addons of Node or Ruby of which no build is for the image's runtime.

use super::FindingBuilder;
use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts, StepFacts};
use crate::simulate::{Context, Misfit, Role, UnfitAddon};

pub fn for_another_release(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for addon in &diagnosis.simulation.addons().unfit {
        let Misfit::Abi { built_for, runtime } = addon.misfit else {
            continue;
        };
        let name = paths::file_name(&addon.path);
        let language = &addon.language;
        let message = format!(
            "{name} is built for ABI {built_for} of {language}, and the image's {language} has {runtime}"
        );
        let advice = format!("install or rebuild it with the {language} that the image runs");
        parts.push(finding(addon, message).advise(advice));
    }
    parts
}

pub fn for_another_platform(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let mut parts = Vec::new();
    for addon in &diagnosis.simulation.addons().unfit {
        let built_for = match &addon.misfit {
            Misfit::Abi { .. } => continue,
            Misfit::Libc(libc) => libc.to_string(),
            Misfit::Arch(arch) => arch.to_string(),
            Misfit::System(system) => (*system).to_owned(),
        };
        let name = paths::file_name(&addon.path);
        let language = &addon.language;
        let message =
            format!("{name} is built for {built_for}, which the image's {language} cannot load");
        let advice =
            "install its package on the image's own base, and do not copy it from another system";
        parts.push(
            finding(addon, message)
                .name(&built_for)
                .advise(advice.to_owned()),
        );
    }
    parts
}

fn finding(addon: &UnfitAddon, message: String) -> FindingBuilder {
    let context = Context::followed(Role::Required, addon.purpose);
    let facts = Facts::Step(StepFacts::new(context, Effect::Broken));
    let mut part = FindingBuilder::new(facts, &addon.path, message)
        .name(paths::file_name(&addon.path))
        .split_by(&addon.path)
        .in_entry(&addon.entry);
    if addon.other_builds > 0 {
        let others = text::count(addon.other_builds, "other build");
        part = part.detail("tried", format!("{others} of its package, in vain"));
    }
    if addon.is_of_command {
        part = part.of_command();
    }
    part
}
