//! One process step by step, as `-vv` logs it.

use super::remarks::gap_words;
use crate::base::text::{count, list};
use crate::loader::{AttemptResult, Failure, Load, LoadKind, ObjectId, Outcome, Stage};
use crate::model::Target;
use crate::rules::stage_name;
use crate::simulate::{Action, Step, Trace};

/// The entry point, and below it its steps and its gaps. The lines may hold any text of the target.
pub fn lines(target: &Target, trace: &Trace) -> Vec<String> {
    let process = Narrator { target, trace };
    let mut lines = vec![format!("entry {}", trace.entry.name)];
    if trace.system.is_none() {
        lines.push("  nothing is loaded: its interpreter is missing".to_owned());
    }
    for source in &trace.sources {
        lines.push(format!("  reads {}", target.show(source)));
    }
    for step in &trace.steps {
        let result = if step.failed() { "fails" } else { "ok" };
        lines.push(format!("  {}: {result}", process.action(step)));
        for detail in process.details(step) {
            lines.push(format!("    {detail}"));
        }
    }
    for met in &trace.gaps {
        let mut gap = met.gap.clone();
        gap.subject.path = gap.subject.path.map(|path| target.show(&path));
        lines.push(format!("  gap: {}", gap_words(&gap)));
    }
    lines
}

struct Narrator<'a> {
    target: &'a Target,
    trace: &'a Trace,
}

impl Narrator<'_> {
    fn file(&self, object: ObjectId) -> String {
        self.target.show(&self.trace.objects[object].path)
    }

    /// What the step does, and who does it.
    fn action(&self, step: &Step) -> String {
        let names: Vec<String> = step
            .names
            .iter()
            .map(|name| self.target.show(name))
            .collect();
        let names = names.join(" or ");
        match &step.action {
            Action::Start => "start".to_owned(),
            Action::Import(module) => format!("import {module}"),
            Action::Preload(file, line) => {
                format!("open {names}, by {}:{line}", self.target.show(file))
            }
            Action::Plugin => format!("dlopen {names}, by {}", self.file(step.caller)),
            Action::Open => format!("open {names}, on its own"),
        }
    }

    /// The step's searches, and what else goes wrong in it.
    fn details(&self, step: &Step) -> Vec<String> {
        let mut details = Vec::new();
        for outcome in &step.outcomes {
            details.extend(self.searches(outcome));
            details.extend(
                outcome
                    .failures
                    .iter()
                    .filter_map(|failure| self.failure(failure)),
            );
        }
        if let Some(failure) = &step.import_failure {
            let name = match &step.action {
                Action::Import(module) => module.as_str(),
                _ => step.names.first().map_or("", String::as_str),
            };
            let (class, message) = failure.exception(name);
            details.push(format!("raises {class}: {message}"));
        }
        if let Some(raised) = &step.raised {
            details.push(format!("raises {}", raised.text));
        }
        details
    }

    /// A need that a loaded file meets is left out: nearly every file needs libc.
    fn searches(&self, outcome: &Outcome) -> Vec<String> {
        let mut searches = Vec::new();
        for (index, id) in outcome.load_ids().enumerate() {
            let load = &self.trace.loads[id];
            if index > 0 && matches!(load.found, Some((_, Stage::Loaded))) {
                continue;
            }
            let mut request = self.target.show(&load.name);
            // The step's own line tells who makes its first request.
            let is_requested_by_step = index == 0 && load.kind == LoadKind::Dlopen;
            if !is_requested_by_step && self.trace.objects[load.from].file().is_some() {
                request += &format!(", for {}", self.file(load.from));
            }
            let answer = self.answer(load);
            // A file that is opened by its path is not named twice.
            if answer.starts_with(&format!("{request} [")) {
                searches.push(answer);
            } else {
                searches.push(format!("{request} => {answer}"));
            }
        }
        searches
    }

    fn answer(&self, load: &Load) -> String {
        if let Some((object, stage)) = load.found {
            let stage = stage_name(self.trace, load.from, stage);
            let end = if load.failed {
                ", which fails to load"
            } else {
                ""
            };
            return format!("{} [{stage}]{end}", self.file(object));
        }
        for attempt in &load.attempts {
            let why = match &attempt.verdict {
                AttemptResult::Found | AttemptResult::Absent | AttemptResult::NoFolder => continue,
                AttemptResult::Dangling => "a link to nothing",
                AttemptResult::Foreign => "for another machine",
                AttemptResult::Denied(_) => "permission denied",
                AttemptResult::Blocked(why) => why,
                AttemptResult::Unusable(why) => why,
            };
            return format!(
                "nothing usable ({}: {why})",
                self.target.show(&attempt.path)
            );
        }
        "not found".to_owned()
    }

    /// `None` for a failed search, which has its line already.
    fn failure(&self, failure: &Failure) -> Option<String> {
        Some(match failure {
            Failure::Load(_) => return None,
            Failure::Versions {
                object,
                provider,
                versions,
            } => format!(
                "{} needs {}, which {} lacks",
                self.file(*object),
                list(versions, 3),
                self.file(*provider)
            ),
            Failure::Symbols {
                object, imports, ..
            } => format!(
                "{} has {}",
                self.file(*object),
                count(imports.len(), "undefined symbol")
            ),
            Failure::ExecutableStack(object) => {
                format!("{} asks for an executable stack", self.file(*object))
            }
            Failure::StaticTls { object, .. } => {
                format!("{} finds no room in static TLS", self.file(*object))
            }
        })
    }
}
