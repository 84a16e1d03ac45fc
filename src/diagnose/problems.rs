//! Turns the failures of all processes into problems: each once, with its cause and its severity.

use std::mem::Discriminant;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cause::{self, Cause};
use crate::base::paths;
use crate::base::text::Name;
use crate::judge::{Effect, Facts, Severity, StepFacts, judge};
use crate::loader::{Failure, LoadId, LoadKind, ObjectId, Spent};
use crate::model::{PRELOAD_FILE, Target};
use crate::simulate::{
    Action, Evidence, Focus, Host, ImportFailure, Priority, Raised, Reliance, Risk, StepId, Trace,
};

#[derive(Clone, Debug)]
pub enum ProblemKind {
    NoInterpreter,
    Load {
        load: LoadId,
        cause: Cause,
    },
    Versions {
        provider: ObjectId,
        versions: Vec<Name>,
    },
    Symbols {
        symbols: Vec<String>,
        provider: Option<ObjectId>,
        deferred: bool,
    },
    ExecutableStack,
    StaticTls {
        left: u64,
        spent: Vec<Spent>,
    },
    Import(ImportFailure),
}

#[derive(Clone)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The file that asks.
    pub path: Name,
    /// The library that it asks for, where it is one.
    pub name: Name,
    pub facts: Facts,
    /// What the judge makes of the facts, by which the process that speaks for it is chosen.
    pub severity: Severity,
    /// The process in which it weighs most; `step`, `object` and the ids in `kind` belong to that one.
    pub trace: Arc<Trace>,
    pub step: Option<StepId>,
    pub object: ObjectId,
    /// Every entry point that meets it.
    pub entries: Vec<Name>,
    /// It goes away without LD_LIBRARY_PATH.
    pub from_library_path: bool,
}

/// What makes it the same problem in another process or a what-if.
#[derive(PartialEq, Eq, Hash)]
pub struct ProblemKey {
    kind: Discriminant<ProblemKind>,
    is_deferred: bool,
    path: Name,
    name: Name,
}

impl Problem {
    pub fn key(&self) -> ProblemKey {
        let is_deferred = matches!(self.kind, ProblemKind::Symbols { deferred: true, .. });
        ProblemKey {
            kind: std::mem::discriminant(&self.kind),
            is_deferred,
            path: self.path.clone(),
            name: self.name.clone(),
        }
    }

    /// The versions or symbols that are wanting.
    pub fn lacking(&self) -> Vec<&str> {
        match &self.kind {
            ProblemKind::Versions { versions, .. } => {
                versions.iter().map(|version| &**version).collect()
            }
            ProblemKind::Symbols { symbols, .. } => symbols.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn raised(&self) -> Option<&Raised> {
        self.trace.steps[self.step?].raised.as_deref()
    }

    pub fn cause(&self) -> Option<&Cause> {
        if let ProblemKind::Load { cause, .. } = &self.kind {
            Some(cause)
        } else {
            None
        }
    }

    /// Its facts where the process works as it is configured, and meets this only when that changes.
    pub fn facts_if_avoided(&self) -> Facts {
        match self.facts {
            Facts::Step(step) => Facts::Step(StepFacts {
                is_avoided: true,
                ..step
            }),
            _ => self.facts.clone(),
        }
    }
}

/// Joins the problems that several processes meet.
pub fn merge(all: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
    let (mut problems, mut places) = (Vec::<Problem>::new(), FxHashMap::default());
    for problem in all {
        let place = *places.entry(problem.key()).or_insert(problems.len());
        let Some(known) = problems.get_mut(place) else {
            problems.push(problem);
            continue;
        };
        let mut entries = std::mem::take(&mut known.entries);
        entries.extend(
            (entries.last() != Some(&problem.trace.entry.name))
                .then(|| problem.trace.entry.name.clone()),
        );
        // Of equal witnesses, the one that matters most, or the import that takes the shortest way there tells it best.
        let rank = |problem: &Problem| {
            (
                problem.severity,
                problem.trace.priority,
                std::cmp::Reverse(problem.trace.sources.len()),
            )
        };
        if rank(&problem) > rank(known) {
            *known = problem;
        }
        known.entries = entries;
    }
    problems
}

pub fn of_trace(target: &Target, trace: &Arc<Trace>) -> Vec<Problem> {
    match (&trace.system, &trace.entry.host) {
        (None, Host::Program(path)) if trace.entry.subject == Focus::Process => {
            let interpreter = target
                .tree
                .file(path)
                .and_then(|file| file.elf()?.interpreter.clone());
            let facts = Facts::NoLoader {
                is_spare: target.builds().is_spare(path),
            };
            let found = |name| {
                (
                    ProblemKind::NoInterpreter,
                    ObjectId::PROGRAM,
                    path.clone(),
                    name,
                )
            };
            interpreter
                .and_then(|name| problem(trace, None, facts, found(name)))
                .into_iter()
                .collect()
        }
        _ => one_for_each_choice(
            target,
            trace
                .steps
                .indices()
                .flat_map(|step| of_step(target, trace, step))
                .collect(),
        ),
    }
}

/// Where the code would have been content with any of several loads, the most telling one speaks for all.
fn one_for_each_choice(target: &Target, mut problems: Vec<Problem>) -> Vec<Problem> {
    let choice = |problem: &Problem| {
        problem
            .raised()
            .filter(|raised| raised.is_choice)
            .map(std::ptr::from_ref)
    };
    let rank = |problem: &Problem| {
        let (name, has_file) = (
            paths::file_name(&problem.name),
            problem
                .step
                .is_some_and(|own| problem.trace.steps[own].has_file()),
        );
        let is_known = target.catalog.provider_of(name).is_some();
        let is_soname = paths::split_library(name).is_some() && !problem.name.contains(['/', '*']);
        (
            !has_file,
            problem.cause().map_or(0, Cause::rank),
            !is_known,
            !is_soname,
            name.ends_with(".so"),
            problem.step,
        )
    };
    let mut best = FxHashMap::default();
    for (choice, rank) in problems
        .iter()
        .filter_map(|problem| Some((choice(problem)?, rank(problem))))
    {
        best.entry(choice)
            .and_modify(|known| *known = rank.min(*known))
            .or_insert(rank);
    }
    problems.retain(|problem| {
        choice(problem)
            .is_none_or(|choice| best.get(&choice).is_some_and(|best| best.5 == problem.step))
    });
    problems
}

/// What is wrong, the object that it is wrong with, the file to blame, and the library.
type Found = (ProblemKind, ObjectId, Name, Name);

fn problem(
    trace: &Arc<Trace>,
    step: Option<StepId>,
    facts: Facts,
    (kind, object, path, name): Found,
) -> Option<Problem> {
    let severity = judge(&facts)?.severity;
    let entries = vec![trace.entry.name.clone()];
    Some(Problem {
        kind,
        path,
        name,
        facts,
        severity,
        trace: trace.clone(),
        step,
        object,
        entries,
        from_library_path: false,
    })
}

pub fn of_step(target: &Target, trace: &Arc<Trace>, id: StepId) -> Vec<Problem> {
    let step = &trace.steps[id];
    let Some(last) = step.outcomes.last().filter(|_| step.counts()) else {
        return Vec::new();
    };
    // Where all alternatives fail, one whose file was found says most.
    let telling = step
        .outcomes
        .iter()
        .find(|outcome| last.failed && outcome.object.is_some())
        .unwrap_or(last);
    let of_object = |kind, object: ObjectId, name: &str| {
        (
            kind,
            object,
            trace.objects[object].path.clone(),
            name.into(),
        )
    };
    let describe = |failure: &Failure| -> Option<(Effect, Found)> {
        Some(match failure {
            Failure::Load(load) => {
                let alternatives = step.outcomes.iter().map(|outcome| outcome.loads.start);
                let loads = if telling.object.is_none() {
                    alternatives.collect()
                } else {
                    vec![*load]
                };
                let (load, cause) = cause::most_telling(target, trace, &loads)?;
                let (from, name) = (trace.loads[load].from, trace.loads[load].name.clone());
                let effect = effect_of(target, trace, load, &cause);
                (
                    effect,
                    (
                        ProblemKind::Load { load, cause },
                        from,
                        asker(trace, &step.action, load),
                        name,
                    ),
                )
            }
            Failure::Versions {
                object,
                provider,
                versions,
            } => {
                let kind = ProblemKind::Versions {
                    provider: *provider,
                    versions: versions.clone(),
                };
                (
                    Effect::Broken,
                    of_object(kind, *object, trace.objects[*provider].name()),
                )
            }
            Failure::Symbols {
                object,
                imports,
                deferred,
            } => {
                let (symbols, provider) = unbound(trace, id, *object, imports)?;
                // A library's unversioned call may be for a host that brings the symbol, and never be made in this one.
                let may_never_happen =
                    *deferred && *object != ObjectId::PROGRAM && provider.is_none();
                let kind = ProblemKind::Symbols {
                    symbols,
                    provider,
                    deferred: *deferred,
                };
                (
                    if may_never_happen {
                        Effect::UnboundUntilCalled
                    } else {
                        Effect::Broken
                    },
                    of_object(kind, *object, ""),
                )
            }
            Failure::StaticTls {
                object,
                left,
                spent,
            } => (
                Effect::Broken,
                of_object(
                    ProblemKind::StaticTls {
                        left: *left,
                        spent: spent.clone(),
                    },
                    *object,
                    "",
                ),
            ),
            Failure::ExecutableStack(object) => {
                let meets_new_glibc = telling.failed || target.machine.promise.is_some();
                let effect = if meets_new_glibc {
                    Effect::Broken
                } else {
                    Effect::Latent
                };
                (effect, of_object(ProblemKind::ExecutableStack, *object, ""))
            }
        })
    };
    let weigh = |(effect, found): (Effect, Found)| {
        let is_in_doubt = is_in_doubt(trace, id, &found.0);
        problem(
            trace,
            Some(id),
            Facts::Step(StepFacts {
                is_in_doubt,
                ..StepFacts::new(step.context, effect)
            }),
            found,
        )
    };
    telling
        .failures
        .iter()
        .filter_map(describe)
        .chain(of_import(trace, id))
        .filter_map(weigh)
        .collect()
}

fn of_import(trace: &Trace, step: StepId) -> Option<(Effect, Found)> {
    let step = &trace.steps[step];
    let (Action::Import(module), Some(failure)) = (&step.action, &step.import_failure) else {
        return None;
    };
    let object = step.outcomes.last()?.object.unwrap_or(ObjectId::PROGRAM);
    let (effect, path) = match failure {
        ImportFailure::NoFile { importer } | ImportFailure::NoFunction { importer, .. } => {
            (Effect::Absent, importer)
        }
        _ => (Effect::Broken, &trace.objects[object].path),
    };
    Some((
        effect,
        (
            ProblemKind::Import(failure.clone()),
            object,
            path.clone(),
            module.as_str().into(),
        ),
    ))
}

/// A load that could not be followed may have brought what a later one lacks, if the target has that at all.
fn is_in_doubt(trace: &Trace, step: StepId, kind: &ProblemKind) -> bool {
    let could_help = |library: Option<&str>| match kind {
        ProblemKind::Load { load, cause } => {
            let name = &trace.loads[*load].name;
            cause.file().is_some()
                && !name.contains('/')
                && library.is_none_or(|own| own == paths::stem(name))
        }
        ProblemKind::Versions { provider, .. } => {
            library.is_none_or(|own| own == paths::stem(trace.objects[*provider].name()))
        }
        ProblemKind::Symbols { .. } => true,
        _ => false,
    };
    trace.gaps.iter().any(
        |gap| matches!(&gap.risk, Risk::Load { before, library } if *before <= step && could_help(library.as_deref())),
    )
}

/// The file to blame for a load: not the interpreter that carries it out, but the code or setting that asks.
fn asker(trace: &Trace, action: &Action, load: LoadId) -> Name {
    let load = &trace.loads[load];
    let mut listed = trace.system.iter().flat_map(|system| &system.preloads);
    match (action, load.kind) {
        (_, LoadKind::Preload) if listed.any(|name| **name == *load.name) => PRELOAD_FILE.into(),
        (_, LoadKind::Preload) => "LD_PRELOAD".into(),
        (Action::Preload(file, _), LoadKind::Dlopen) => file.clone(),
        (Action::Import(_) | Action::Open, LoadKind::Dlopen) => load.name.clone(),
        _ => trace.objects[load.from].path.clone(),
    }
}

fn effect_of(target: &Target, trace: &Trace, load: LoadId, cause: &Cause) -> Effect {
    let load = &trace.loads[load];
    let is_plugin = trace.priority == Priority::UnusedSystem
        && trace
            .entry
            .opens
            .iter()
            .all(|open| open.purpose.reliance() < Reliance::Full);
    let is_by_product = || match &trace.entry.host {
        Host::Program(path) if !trace.entry.is_command => {
            target.owner(path).is_some_and(|package| {
                let mut listed = target.catalog.programs.by_products.iter();
                listed.any(|own| {
                    own.package == package.name
                        && own.names.matches(crate::base::paths::file_name(path))
                })
            })
        }
        _ => false,
    };
    match (load.kind, cause) {
        (LoadKind::Needed, Cause::Absent { .. })
            if (is_plugin || is_by_product()) && !target.packages.lists(&load.name) =>
        {
            Effect::AsPackaged
        }
        (_, Cause::Unreachable { file })
            if is_plugin
                && load.obstacle().is_none()
                && target.same_owner(&trace.objects[load.from].path, file) =>
        {
            Effect::AsPackaged
        }
        (LoadKind::Preload, _) => Effect::PreloadSkipped,
        (LoadKind::Needed, _) => Effect::Broken,
        (
            LoadKind::Dlopen,
            Cause::Absent { .. } | Cause::Foreign { .. } | Cause::Unsupplied { .. },
        ) => Effect::Absent,
        (LoadKind::Dlopen, _) => match cause.file() {
            Some(file) if cause::is_meant_for(target, &trace.objects[load.from].path, file) => {
                Effect::Unreachable
            }
            _ => Effect::Unrelated,
        },
    }
}

/// The symbols to report, and the library that should have had them, if their version names it.
fn unbound(
    trace: &Trace,
    step: StepId,
    object: ObjectId,
    imports: &[u32],
) -> Option<(Vec<String>, Option<ObjectId>)> {
    let (step, owner) = (&trace.steps[step], &trace.objects[object]);
    let imports = imports
        .iter()
        .filter_map(|index| owner.elf.symbols.import(*index as usize));
    // A library that is judged alone, or opened with flags that are not known, may get any unversioned symbol.
    let is_alone = step
        .open
        .is_some_and(|open| trace.entry.opens[open].module.is_none())
        || (step.action == Action::Plugin && step.context.evidence != Evidence::Note);
    let imports: Vec<_> = imports
        .filter(|import| import.version.is_some() || !is_alone)
        .collect();
    let file = imports
        .iter()
        .find_map(|import| import.version?.file.as_ref());
    let provider = trace
        .loads
        .iter()
        .find(|load| load.from == object && Some(&load.name) == file)
        .and_then(|load| load.found);
    let mut symbols: Vec<String> = imports
        .iter()
        .map(|import| import.name.to_owned())
        .collect();
    symbols.sort();
    (!symbols.is_empty()).then_some((symbols, provider.map(|(id, _)| id)))
}
