//! What the rules about Python code share: the faults of a diagnosis, and the start of their findings.

use super::FindingBuilder;
use crate::base::paths;
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::model::{Target, TargetKind};
use crate::python::top_of;
use crate::simulate::{CodeFault, ImportFailure, Lack, Trace};

/// A fault, with the start of a finding whose message and further lines are still to come.
pub struct MetFault<'a> {
    pub fault: &'a CodeFault,
    pub trace: &'a Trace,
    pub part: FindingBuilder,
}

impl Diagnosis<'_> {
    pub(super) fn code_faults(&self, is_wanted: impl Fn(&Lack) -> bool) -> Vec<MetFault<'_>> {
        let mut met = Vec::new();
        for problem in self.direct_problems() {
            if let ProblemKind::Import(ImportFailure::Code(fault)) = &problem.kind
                && is_wanted(&fault.lack)
            {
                met.push(MetFault {
                    fault,
                    trace: &problem.trace,
                    part: self.finding(problem, String::new()),
                });
            }
        }
        met
    }
}

impl MetFault<'_> {
    /// As [`asker`], but a console script is named.
    pub fn asker(&self, target: &Target) -> String {
        let scripts = &self.trace.entry.scripts;
        let of_name = scripts
            .iter()
            .find(|script| top_of(&script.function) == self.fault.name);
        match of_name.or(scripts.first()) {
            Some(script) if is_console_script(&self.fault.file) => {
                format!("the console script {}", script.name)
            }
            _ => asker(target, &self.fault.file),
        }
    }

    pub fn finding(self, message: String) -> FindingBuilder {
        let mut part = self.part;
        part.message = message;
        part
    }
}

/// Whether the asker is a console script. It has no source, so the file that declares it stands in its place.
pub fn is_console_script(asker: &str) -> bool {
    asker.ends_with("/entry_points.txt")
}

/// Who asks, for the start of a message.
pub fn asker(target: &Target, file: &str) -> String {
    if is_console_script(file) {
        return "a console script".to_owned();
    }
    // The interpreter stands as the asker of the first import. Only in an image is it started by a command.
    let mut executables = target
        .pythons
        .iter()
        .map(|python| python.executable.as_deref().unwrap_or_default());
    if file == "--entry" || executables.any(|executable| executable == file) {
        let asker = match target.kind {
            TargetKind::Image => "the image's command",
            _ => "the entry point",
        };
        return asker.to_owned();
    }
    match (
        paths::file_name(paths::parent(file)),
        paths::file_name(file),
    ) {
        (package, name @ ("__init__.py" | "__main__.py")) => format!("{package}/{name}"),
        (_, name) => name.to_owned(),
    }
}

/// The exception, with the place at which it is raised.
pub fn consequence(target: &Target, fault: &CodeFault) -> String {
    let file = target.show(&fault.file);
    if fault.line == 0 {
        return format!("{} ({file})", fault.exception);
    }
    format!("{} ({file}:{})", fault.exception, fault.line)
}
