//! Turns the failures of one process into problems.

use std::sync::Arc;

use super::cause::{self, Cause};
use super::problems::{Problem, ProblemKind};
use super::{choices, effect};
use crate::base::paths;
use crate::base::text::Name;
use crate::judge::{Effect, Facts, StepFacts, judge};
use crate::loader::{Failure, Load, LoadId, LoadKind, ObjectId, Outcome};
use crate::model::{Manager, PRELOAD_FILE, Target};
use crate::simulate::{
    Action, Evidence, Focus, Host, ImportFailure, Purpose, Role, Step, StepId, Trace,
};

/// What is wrong, before it is known whether it is worth reporting.
struct Symptom {
    kind: ProblemKind,
    effect: Effect,
    /// The object that it is wrong with.
    object: ObjectId,
    /// The file or setting that asks.
    path: Name,
    /// The library or module that is asked for, if any.
    name: Name,
}

pub fn of_trace(target: &Target, trace: &Arc<Trace>) -> Vec<Problem> {
    if trace.system.is_none()
        && trace.entry.subject == Focus::Process
        && let Host::Program(path) = &trace.entry.host
    {
        return Vec::from_iter(without_loader(target, trace, path));
    }
    let mut problems: Vec<Problem> = trace
        .steps
        .indices()
        .flat_map(|step| of_step(target, trace, step))
        .collect();
    choices::keep_one_of_each(target, &mut problems);
    problems
}

fn without_loader(target: &Target, trace: &Arc<Trace>, program: &Name) -> Option<Problem> {
    let loader = target.tree.file(program)?.elf()?.interpreter.clone()?;
    let symptom = Symptom {
        kind: ProblemKind::NoInterpreter,
        effect: Effect::Broken,
        object: ObjectId::PROGRAM,
        path: program.clone(),
        name: loader,
    };
    problem(
        trace,
        None,
        symptom,
        Facts::NoLoader {
            is_spare: target.builds().is_spare(program),
        },
    )
}

pub fn of_step(target: &Target, trace: &Arc<Trace>, id: StepId) -> Vec<Problem> {
    let step = &trace.steps[id];
    if !step.counts() {
        return Vec::new();
    }
    let Some(outcome) = decisive_outcome(step) else {
        return Vec::new();
    };
    let reader = StepReader {
        target,
        trace,
        step,
        outcome,
    };
    let symptoms = outcome
        .failures
        .iter()
        .filter_map(|failure| reader.symptom(failure));
    let mut problems = Vec::new();
    for symptom in symptoms.chain(reader.import_symptom()) {
        let is_in_doubt = effect::is_in_doubt(trace, id, &symptom.kind);
        let facts = Facts::Step(StepFacts {
            is_in_doubt,
            ..StepFacts::new(step.context, symptom.effect)
        });
        problems.extend(problem(trace, Some(id), symptom, facts));
    }
    problems
}

/// `None` where the judge sees nothing to report.
fn problem(
    trace: &Arc<Trace>,
    step: Option<StepId>,
    symptom: Symptom,
    facts: Facts,
) -> Option<Problem> {
    Some(Problem {
        kind: symptom.kind,
        path: symptom.path,
        name: symptom.name,
        severity: judge(&facts)?.severity,
        facts,
        trace: trace.clone(),
        step,
        object: symptom.object,
        entries: vec![trace.entry.name.clone()],
        from_library_path: false,
    })
}

/// That of the last name which the step tried. Where all names fail, one whose file was found says more.
fn decisive_outcome(step: &Step) -> Option<&Outcome> {
    let last = step.outcomes.last()?;
    if !last.failed {
        return Some(last);
    }
    step.outcomes
        .iter()
        .find(|outcome| outcome.object.is_some())
        .or(Some(last))
}

struct StepReader<'a> {
    target: &'a Target,
    trace: &'a Trace,
    step: &'a Step,
    outcome: &'a Outcome,
}

impl StepReader<'_> {
    fn symptom(&self, failure: &Failure) -> Option<Symptom> {
        match failure {
            Failure::Load(load) => self.failed_search(*load),
            Failure::Symbols {
                object,
                imports,
                deferred,
            } => self.unbound_symbols(*object, imports, *deferred),
            Failure::Versions {
                object,
                provider,
                versions,
            } => {
                let kind = ProblemKind::Versions {
                    provider: *provider,
                    versions: versions.clone(),
                };
                let name = self.trace.objects[*provider].name().into();
                let is_module = matches!(self.step.action, Action::Import(_));
                let is_shipped = self
                    .target
                    .owner(&self.trace.objects[*provider].path)
                    .is_some_and(|package| package.manager == Manager::Pip);
                let effect = if is_module && is_shipped {
                    Effect::Unbindable
                } else {
                    Effect::Broken
                };
                Some(Symptom {
                    name,
                    ..self.of_object(*object, kind, effect)
                })
            }
            Failure::StaticTls {
                object,
                left,
                spent,
            } => {
                let kind = ProblemKind::StaticTls {
                    left: *left,
                    spent: spent.clone(),
                };
                Some(self.of_object(*object, kind, Effect::Broken))
            }
            Failure::ExecutableStack(object) => {
                // A wheel's tag promises every later glibc too.
                let meets_new_glibc = self.outcome.failed || self.target.machine.promise.is_some();
                let effect = if meets_new_glibc {
                    Effect::Broken
                } else {
                    Effect::Latent
                };
                Some(self.of_object(*object, ProblemKind::ExecutableStack, effect))
            }
        }
    }

    fn of_object(&self, object: ObjectId, kind: ProblemKind, effect: Effect) -> Symptom {
        Symptom {
            kind,
            effect,
            object,
            path: self.trace.objects[object].path.clone(),
            name: "".into(),
        }
    }

    fn failed_search(&self, failed: LoadId) -> Option<Symptom> {
        // If no name led to a file, any of them would have done.
        let candidates = match self.outcome.object {
            Some(_) => vec![failed],
            None => self
                .step
                .outcomes
                .iter()
                .map(|outcome| outcome.loads.start)
                .collect(),
        };
        let (id, cause) = cause::clearest(self.target, self.trace, &candidates)?;
        let load = &self.trace.loads[id];
        // The wheel has said where its users get it.
        if self.step.context.role == Role::ForGpu && matches!(cause, Cause::Unsupplied { .. }) {
            return None;
        }
        // A name without a version is most often the last resort, after others that the code has put together.
        let is_last_resort =
            self.step.context.role == Role::ForGpu && matches!(cause, Cause::OtherName { .. });
        Some(Symptom {
            effect: if is_last_resort {
                Effect::Unrelated
            } else {
                effect::of_failed_search(self.target, self.trace, load, &cause)
            },
            kind: ProblemKind::Load { load: id, cause },
            object: load.from,
            path: self.asker(load),
            name: load.name.clone(),
        })
    }

    /// Not the interpreter that carries a load out, but the code or the setting that asks for it.
    fn asker(&self, load: &Load) -> Name {
        let mut in_preload_file = self.trace.system.iter().flat_map(|system| &system.preloads);
        match (&self.step.action, load.kind) {
            (_, LoadKind::Preload) if in_preload_file.any(|name| **name == *load.name) => {
                PRELOAD_FILE.into()
            }
            (_, LoadKind::Preload) => "LD_PRELOAD".into(),
            (Action::Preload(source, _), LoadKind::Dlopen) => source.clone(),
            (Action::Import(_) | Action::Open, LoadKind::Dlopen) => load.name.clone(),
            _ => self.trace.objects[load.from].path.clone(),
        }
    }

    /// `indices` are places among the object's imports.
    fn unbound_symbols(
        &self,
        object: ObjectId,
        indices: &[u32],
        deferred: bool,
    ) -> Option<Symptom> {
        let table = &self.trace.objects[object].elf.symbols;
        let mut imports: Vec<_> = indices
            .iter()
            .filter_map(|index| table.import(*index as usize))
            .collect();
        if self.may_get_any_unversioned_symbol(deferred) {
            imports.retain(|import| import.version.is_some());
        }
        if imports.is_empty() {
            return None;
        }
        // A symbol's version names the library that should have had it.
        let library = imports
            .iter()
            .find_map(|import| import.version?.file.as_ref());
        let provider = library.and_then(|name| self.dependency_named(object, name));
        let mut symbols: Vec<String> = imports
            .iter()
            .map(|import| import.name.to_owned())
            .collect();
        symbols.sort();
        let may_never_be_called = deferred && object != ObjectId::PROGRAM && provider.is_none();
        let effect = if may_never_be_called {
            Effect::UnboundUntilCalled
        } else if !deferred
            && self.step.context.caller == Purpose::OtherModule
            && self.is_unbindable(object, &symbols, provider)
        {
            Effect::Unbindable
        } else {
            Effect::Broken
        };
        Some(self.of_object(
            object,
            ProblemKind::Symbols {
                symbols,
                provider,
                deferred,
            },
            effect,
        ))
    }

    /// So it is for a library that is opened without its real host, or with flags that are not known.
    fn may_get_any_unversioned_symbol(&self, deferred: bool) -> bool {
        // Of a module that a program opens as it starts, all that comes before it is known.
        let context = self.step.context;
        if context.evidence == Evidence::Configuration && context.role == Role::Required {
            return deferred;
        }
        let is_alone = self
            .step
            .open
            .is_some_and(|open| self.trace.entry.opens[open].module.is_none());
        is_alone
            || (self.step.action == Action::Plugin && self.step.context.evidence != Evidence::Note)
    }

    fn dependency_named(&self, user: ObjectId, name: &Name) -> Option<ObjectId> {
        let load = self
            .trace
            .loads
            .iter()
            .find(|load| load.from == user && load.name == *name)?;
        load.found.map(|(object, _)| object)
    }

    /// Whether a module that is absent there may have been a compiled one.
    fn is_of_native_package(&self, importer: &str) -> bool {
        let package = self.target.package_of(importer);
        let tree = &self.target.tree;
        // A what-if may have taken away a file that the package still lists.
        let mut binaries = package.into_iter().flat_map(|package| &package.binaries);
        binaries.any(|path| tree.file(path).is_some())
            || tree
                .names(paths::parent(importer))
                .any(|name| name.ends_with(".so"))
    }

    /// Whether no other way to load the module could supply the symbols: its libraries are there, and no file has them.
    fn is_unbindable(
        &self,
        object: ObjectId,
        symbols: &[String],
        provider: Option<ObjectId>,
    ) -> bool {
        let has_libraries = !self
            .outcome
            .failures
            .iter()
            .any(|failure| matches!(failure, Failure::Load(_)));
        let has_own_library = self.trace.loads.iter().any(|load| {
            load.from == object
                && load.found.is_some_and(|(id, _)| {
                    self.target
                        .owner(&self.trace.objects[id].path)
                        .is_some_and(|package| package.manager != Manager::System)
                })
        });
        let is_nowhere = |symbol: &String| {
            !self
                .target
                .binaries
                .all
                .iter()
                .any(|binary| binary.elf.symbols.exports(symbol))
        };
        matches!(self.step.action, Action::Import(_))
            && has_libraries
            && (provider.is_some() || (has_own_library && symbols.iter().take(8).any(is_nowhere)))
    }

    fn import_symptom(&self) -> Option<Symptom> {
        let Action::Import(module) = &self.step.action else {
            return None;
        };
        let failure = self.step.import_failure.as_ref()?;
        let object = self
            .step
            .outcomes
            .last()?
            .object
            .unwrap_or(ObjectId::PROGRAM);
        let (effect, path) = match failure {
            ImportFailure::NoFile { importer }
                if !self.trace.entry.is_own && !self.is_of_native_package(importer) =>
            {
                (Effect::AbsentElsewhere, importer)
            }
            ImportFailure::NoFile { importer } | ImportFailure::NoFunction { importer, .. } => {
                (Effect::Absent, importer)
            }
            ImportFailure::Code(fault) if !self.trace.entry.is_own => {
                (Effect::AbsentElsewhere, &fault.file)
            }
            ImportFailure::Code(fault) if fault.may_be_made => {
                (Effect::AbsentUnlessMade, &fault.file)
            }
            ImportFailure::Code(fault) => (Effect::Absent, &fault.file),
            _ => (Effect::Broken, &self.trace.objects[object].path),
        };
        let kind = ProblemKind::Import(failure.clone());
        Some(Symptom {
            kind,
            effect,
            object,
            path: path.clone(),
            name: module.as_str().into(),
        })
    }
}
