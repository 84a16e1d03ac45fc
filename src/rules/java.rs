//! What a Java application holds that is built for another JVM or another platform.

use super::FindingBuilder;
use crate::base::{paths, text};
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts, StepFacts};
use crate::model::Target;
use crate::simulate::java::{self, JavaLaunch, MainClass};
use crate::simulate::{Context, Purpose, Role};

/// For `abi-mismatch`.
pub(super) fn classes_for_another_release(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    for_each_launch(diagnosis, |launch| {
        let Some(release) = launch.release(target) else {
            return Vec::new();
        };
        let mut classes = java::main_classes(target, launch).into_iter();
        let class = classes.rfind(|class| !class.stamp.runs_on(release));
        Vec::from_iter(class.map(|class| of_class(target, launch, &class, release)))
    })
}

/// For `wrong-platform`.
pub(super) fn jars_for_other_platforms(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    for_each_launch(diagnosis, |launch| {
        let mut parts = Vec::new();
        for jar in java::without_fitting_build(target, launch) {
            let purpose = if jar.is_own {
                Purpose::EntryPoint
            } else {
                Purpose::UnusedLibrary
            };
            let context = Context::followed(Role::Required, purpose);
            let name = paths::file_name(&jar.path);
            let built_for = text::list(&Vec::from_iter(&jar.built_for), 4);
            let message = format!(
                "{name} is built for {built_for}, and no jar has a build for this {} system",
                target.arch
            );
            let facts = Facts::Step(StepFacts::new(context, Effect::Broken));
            parts.push(
                FindingBuilder::new(facts, &jar.path, message)
                    .name(name)
                    .of_command(),
            );
        }
        parts
    })
}

fn for_each_launch(
    diagnosis: &Diagnosis,
    check: impl Fn(&JavaLaunch) -> Vec<FindingBuilder>,
) -> Vec<FindingBuilder> {
    if !diagnosis.simulation.is_whole() {
        return Vec::new();
    }
    let command = diagnosis.simulation.command();
    let launches = command.run.vital_launches();
    let launches = launches.filter_map(|launch| JavaLaunch::of(diagnosis.target, launch));
    launches.flat_map(|launch| check(&launch)).collect()
}

fn of_class(
    target: &Target,
    launch: &JavaLaunch,
    class: &MainClass,
    release: u64,
) -> FindingBuilder {
    let wanted = class.stamp.release;
    let preview = if class.stamp.is_preview {
        "the preview features of "
    } else {
        ""
    };
    let message = format!(
        "{} is compiled for {preview}Java {wanted}, and the command runs it on Java {release}",
        class.name
    );
    let facts = Facts::ClassVersion {
        is_inferred: class.is_inferred,
    };
    let mut part = FindingBuilder::new(facts, &class.path, message)
        .name(&class.name)
        .of_command()
        .in_entry(&target.command_name().unwrap_or_default().into())
        .detail("found", launch.program.clone())
        .detail("then", "java.lang.UnsupportedClassVersionError".to_owned())
        .advise(format!(
            "run it on Java {wanted}, or compile it with --release {release}"
        ));
    if class.stamp.name != class.name {
        part = part.detail(
            "cause",
            format!(
                "that is the version of {}, in the same jar",
                class.stamp.name
            ),
        );
    }
    part
}
