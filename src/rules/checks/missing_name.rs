//! Imports and scripts that name something which their module does not have.

use crate::diagnose::Diagnosis;
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::rules::code_faults::MetFault;
use crate::simulate::{Lack, Trace};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let faults = diagnosis.code_faults(|lack| matches!(lack, Lack::Name(_)));
    faults
        .into_iter()
        .filter_map(|met| finding(diagnosis.target, met))
        .collect()
}

fn finding(target: &Target, met: MetFault) -> Option<FindingBuilder> {
    let fault = met.fault;
    let Lack::Name(module) = &fault.lack else {
        return None;
    };
    let asker = met.asker(target);
    let message = format!(
        "{asker} needs {} from {module}, which does not have it",
        fault.name
    );
    let source = source_of(met.trace, module);
    let part = met.finding(message).name(&fault.name).name(module);
    let Some(source) = source else {
        let folder = module.replace('.', "/");
        return Some(part.detail("cause", format!("{folder}/ has no __init__.py")));
    };
    let provider = target.package_of(source).filter(|provider| {
        target
            .package_of(&fault.file)
            .is_some_and(|importer| importer.name != provider.name)
    });
    let Some(provider) = provider else {
        return Some(part.detail("looked", format!("in {}", target.show(source))));
    };
    Some(
        part.detail("looked", format!("in {} ({provider})", target.show(source)))
            .advise(format!(
                "require a release of {} that has it, or change the code",
                provider.name
            )),
    )
}

/// `None` for a namespace package.
fn source_of<'t>(trace: &'t Trace, module: &str) -> Option<&'t str> {
    let relative = module.replace('.', "/");
    let endings = [
        format!("/{relative}.py"),
        format!("/{relative}/__init__.py"),
    ];
    let mut sources = trace.sources.iter().map(|source| &**source);
    sources.find(|source| endings.iter().any(|ending| source.ends_with(ending)))
}
