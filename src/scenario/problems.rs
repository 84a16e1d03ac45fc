//! Turns the faults of all processes into problems: each once, with its cause and its weight.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cause::{self, Cause};
use super::{Action, Host, Run, Source, Step};
use crate::finding::Severity;
use crate::loader::{Fault, Id, LoadKind};
use crate::model::{PRELOAD_FILE, Target};
use crate::text::Name;

#[derive(Clone, Debug)]
pub enum Trouble {
    NoInterpreter,
    Load { load: usize, cause: Cause },
    Versions { provider: Id, versions: Vec<Name> },
    Symbols { symbols: Vec<String>, provider: Option<Id>, deferred: bool },
    ExecutableStack,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub trouble: Trouble,
    /// The file that asks.
    pub path: Name,
    /// The library that it asks for, where it is one.
    pub name: Name,
    pub severity: Severity,
    /// The run in which it weighs most; `object` and the ids in `trouble` belong to that run.
    pub run: usize,
    pub object: Id,
    /// Every run that meets it.
    pub runs: Vec<usize>,
    /// It goes away without LD_LIBRARY_PATH.
    pub from_library_path: bool,
}

impl Problem {
    /// What makes it the same problem in another run or a what-if.
    pub fn key(&self) -> (std::mem::Discriminant<Trouble>, Name, Name) {
        (std::mem::discriminant(&self.trouble), self.path.clone(), self.name.clone())
    }

    /// The versions or symbols that are wanting.
    pub fn lacking(&self) -> Vec<&str> {
        match &self.trouble {
            Trouble::Versions { versions, .. } => versions.iter().map(|version| &**version).collect(),
            Trouble::Symbols { symbols, .. } => symbols.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn cause(&self) -> Option<&Cause> {
        if let Trouble::Load { cause, .. } = &self.trouble { Some(cause) } else { None }
    }
}

pub fn collect(target: &Target, runs: &[Run]) -> Vec<Problem> {
    let each: Vec<Vec<Problem>> = runs.par_iter().enumerate().map(|(index, run)| of_run(target, index, run)).collect();
    let (mut problems, mut places) = (Vec::<Problem>::new(), FxHashMap::default());
    for problem in each.into_iter().flatten() {
        let place = *places.entry(problem.key()).or_insert(problems.len());
        let Some(known) = problems.get_mut(place) else {
            problems.push(problem);
            continue;
        };
        let mut met_in = std::mem::take(&mut known.runs);
        met_in.extend((met_in.last() != Some(&problem.run)).then_some(problem.run));
        // Of equal witnesses, the import that takes the shortest way there tells it best.
        let rank = |problem: &Problem| (problem.severity, std::cmp::Reverse(runs[problem.run].sources.len()));
        if rank(&problem) > rank(known) {
            *known = problem;
        }
        known.runs = met_in;
    }
    cause::blame_import_order(target, runs, &mut problems);
    problems
}

fn of_run(target: &Target, index: usize, run: &Run) -> Vec<Problem> {
    let mut problems = match (&run.system, &run.entry.host) {
        (None, Host::Program(path)) if !run.entry.borrowed => {
            let interpreter = target.tree.file(path).and_then(|file| file.elf()?.interpreter.clone());
            interpreter
                .iter()
                .map(|name| problem(Trouble::NoInterpreter, 0, path.as_str().into(), name, Severity::Error))
                .collect()
        }
        _ => run
            .steps
            .iter()
            .filter(|step| !step.excused)
            .flat_map(|step| problems_of(target, run, step))
            .collect::<Vec<_>>(),
    };
    problems.iter_mut().for_each(|problem| (problem.run, problem.runs) = (index, vec![index]));
    problems
}

fn problem(trouble: Trouble, object: Id, path: Name, name: &str, severity: Severity) -> Problem {
    Problem { trouble, path, name: name.into(), severity, run: 0, object, runs: Vec::new(), from_library_path: false }
}

/// The problems of one step, not yet tied to a run's number.
pub fn problems_of(target: &Target, run: &Run, step: &Step) -> Vec<Problem> {
    let Some(last) = step.outcomes.last() else { return Vec::new() };
    // Where all alternatives fail, one whose file was found says most.
    let telling = step.outcomes.iter().find(|outcome| last.failed && outcome.object.is_some()).unwrap_or(last);
    let at = |object: Id| run.objects[object].path.clone();
    let problems = telling.faults.iter().filter_map(|fault| match fault {
        Fault::Load(load) => {
            let alternatives = step.outcomes.iter().map(|outcome| outcome.loads.start);
            let loads = if telling.object.is_none() { alternatives.collect() } else { vec![*load] };
            let (load, cause) = cause::diagnose(target, run, &loads);
            let (from, name) = (run.loads[load].from, &run.loads[load].name);
            let severity = weigh_miss(target, run, step, load, &cause);
            severity.map(|level| problem(Trouble::Load { load, cause }, from, asker(run, step, load), name, level))
        }
        Fault::Versions { object, provider, versions } => {
            let trouble = Trouble::Versions { provider: *provider, versions: versions.clone() };
            Some(problem(trouble, *object, at(*object), run.objects[*provider].name(), step.need.broken))
        }
        Fault::Symbols { object, imports, deferred } => {
            unbound(run, step, *object, imports).map(|(symbols, provider)| {
                // A library's unversioned call may be for a host that brings the symbol, and never be made in this one.
                let may_never_happen = *deferred && *object != 0 && provider.is_none();
                let severity = step.need.broken.min(if may_never_happen { Severity::Warning } else { Severity::Error });
                let name = if *deferred { "deferred" } else { "" };
                problem(
                    Trouble::Symbols { symbols, provider, deferred: *deferred },
                    *object,
                    at(*object),
                    name,
                    severity,
                )
            })
        }
        Fault::ExecutableStack(object) => {
            let will_meet_new_glibc = telling.failed || target.baseline.is_some();
            let severity = if will_meet_new_glibc { step.need.broken } else { Severity::Note };
            Some(problem(Trouble::ExecutableStack, *object, at(*object), "", severity))
        }
    });
    problems.collect()
}

/// The file to blame for a load: not the interpreter that carries it out, but the code or setting that asks.
fn asker(run: &Run, step: &Step, load: usize) -> Name {
    let load = &run.loads[load];
    let preloads = run.system.iter().flat_map(|system| &system.preloads);
    match (&step.action, load.kind) {
        (_, LoadKind::Preload) if preloads.into_iter().any(|name| **name == *load.name) => PRELOAD_FILE.into(),
        (_, LoadKind::Preload) => "LD_PRELOAD".into(),
        (Action::Preload(file, _), LoadKind::Dlopen) => file.as_str().into(),
        (Action::Import(_) | Action::Open, LoadKind::Dlopen) => load.name.clone(),
        _ => run.objects[load.from].path.clone(),
    }
}

fn weigh_miss(target: &Target, run: &Run, step: &Step, load: usize, cause: &Cause) -> Option<Severity> {
    let load = &run.loads[load];
    match (load.kind, cause) {
        (LoadKind::Preload, _) => Some(Severity::Warning),
        (LoadKind::Needed, _) => Some(step.need.broken),
        (LoadKind::Dlopen, Cause::Absent { .. } | Cause::Foreign { .. }) => step.need.absent,
        (LoadKind::Dlopen, Cause::Unsupplied { .. }) => step.need.absent,
        (LoadKind::Dlopen, _) if step.action == Action::Plugin(Source::Strings) => {
            // A bare string is weak evidence, unless the file that it names was evidently installed for this caller.
            let meant =
                cause.file().is_some_and(|file| cause::is_meant_for(target, &run.objects[load.from].path, file));
            Some(if meant { step.need.unreachable } else { Severity::Note })
        }
        (LoadKind::Dlopen, _) => Some(step.need.unreachable),
    }
}

/// The symbols to report, and the library that should have had them, if their version names it.
fn unbound(run: &Run, step: &Step, object: Id, imports: &[u32]) -> Option<(Vec<String>, Option<Id>)> {
    let owner = &run.objects[object];
    let imports = imports.iter().filter_map(|index| owner.elf.symbols.import(*index as usize));
    // A library that is judged alone, or opened with flags that are not known, may get any unversioned symbol.
    let is_alone = step.open.is_some_and(|open| run.entry.opens[open].module.is_none())
        || matches!(step.action, Action::Plugin(source) if source != Source::Note);
    let imports: Vec<_> = imports.filter(|import| import.version.is_some() || !is_alone).collect();
    let file = imports.iter().find_map(|import| import.version?.file.as_ref());
    let provider =
        run.loads.iter().find(|load| load.from == object && Some(&load.name) == file).and_then(|load| load.found);
    let mut symbols: Vec<String> = imports.iter().map(|import| import.name.to_owned()).collect();
    symbols.sort();
    (!symbols.is_empty()).then_some((symbols, provider.map(|(id, _)| id)))
}
