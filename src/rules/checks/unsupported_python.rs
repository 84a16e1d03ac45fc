//! Code that needs another Python than its wheel admits, or than the target has.

use crate::diagnose::{Diagnosis, OnOtherPythons};
use crate::interpret::python::{is_in_release, is_standard};
use crate::judge::{Effect, Facts, StepFacts};
use crate::model::{Target, TargetKind, Uninstallable};
use crate::rules::code_faults::{self, MetFault};
use crate::rules::{FindingBuilder, other_pythons};
use crate::simulate::{CodeFault, Context, Host, Lack, Purpose, Role};

const NARROW: &str = "narrow `requires-python`, or keep to what all of those releases have";

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for met in diagnosis.code_faults(|lack| matches!(lack, Lack::Syntax | Lack::Module)) {
        parts.extend(on_this_python(target, met));
    }
    for other in &diagnosis.packaging.on_other_pythons {
        parts.push(on_other_pythons(target, other));
    }
    for later in &diagnosis.packaging.later_syntax {
        let file = target.show(&later.file);
        let message = format!(
            "{file} cannot be compiled by Python {}, which the wheel admits",
            later.python
        );
        let part = FindingBuilder::new(Facts::LaterSyntax, &later.file, message)
            .name(&file)
            .detail(
                "then",
                format!(
                    "SyntaxError: {} (line {})",
                    later.error.message, later.error.line
                ),
            );
        parts.push(part.advise(NARROW.to_owned()));
    }
    if diagnosis.is_whole() {
        parts.extend(
            target
                .provenance
                .uninstallable
                .iter()
                .filter_map(|lacking| without_release(target, lacking)),
        );
    }
    parts
}

/// What goes wrong, on the Pythons that `releases` names.
fn in_words(target: &Target, fault: &CodeFault, releases: &str) -> String {
    let asker = code_faults::asker(target, &fault.file);
    let name = &fault.name;
    match &fault.lack {
        Lack::Syntax => format!("{asker} cannot be compiled by Python {releases}"),
        Lack::Module if is_standard(name) => {
            format!("{asker} imports {name}, which is not part of Python {releases}")
        }
        Lack::Module => {
            format!("{asker} imports {name}, which no requirement provides on Python {releases}")
        }
        Lack::Name(module) => {
            format!("{asker} needs {name} from {module}, which lacks it on Python {releases}")
        }
        _ => format!("{asker} fails on Python {releases}"),
    }
}

fn on_this_python(target: &Target, met: MetFault) -> Option<FindingBuilder> {
    let Host::Python(id) = met.trace.entry.host else {
        return None;
    };
    let python = target.pythons[id].version;
    let fault = met.fault;
    if fault.lack == Lack::Module
        && (!is_standard(&fault.name) || is_in_release(&fault.name, python))
    {
        return None;
    }
    let advice = match target.kind {
        TargetKind::Wheels => NARROW,
        _ => "use the Python that the code is written for",
    };
    let part = met.finding(in_words(target, fault, &python.to_string()));
    Some(
        part.name(&target.show(&fault.name))
            .advise(advice.to_owned()),
    )
}

fn on_other_pythons(target: &Target, other: &OnOtherPythons) -> FindingBuilder {
    let fault = &other.fault;
    let effect = if fault.may_be_made {
        Effect::AbsentUnlessMade
    } else {
        Effect::Absent
    };
    let facts = Facts::Step(StepFacts::new(
        Context::followed(Role::Required, Purpose::EntryPoint),
        effect,
    ));
    FindingBuilder::new(
        facts,
        &fault.file,
        in_words(target, fault, &other_pythons::list(&other.pythons)),
    )
    .in_entry(&other.entry)
    .name(&target.show(&fault.name))
    .detail("then", code_faults::consequence(target, fault))
    .detail(
        "cause",
        format!(
            "the wheel's tag and Requires-Python admit {}",
            other_pythons::list(&other.pythons)
        ),
    )
    .advise(NARROW.to_owned())
}

fn without_release(target: &Target, lacking: &Uninstallable) -> Option<FindingBuilder> {
    let package = target.packages.named(&lacking.wheel).next()?;
    let kind = if lacking.may_have_source {
        "wheel"
    } else {
        "release"
    };
    let message = format!(
        "{} requires {}, which has no {kind} for Python {}",
        lacking.wheel,
        lacking.requirement,
        other_pythons::list(&lacking.pythons)
    );
    let facts = Facts::NoRelease {
        may_have_source: lacking.may_have_source,
    };
    let part = FindingBuilder::new(facts, &package.metadata, message).name(&lacking.name);
    Some(part.advise(
        "narrow `requires-python`, or allow other releases of the requirement there".to_owned(),
    ))
}
