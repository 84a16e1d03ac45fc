//! Performs one entry point, and keeps the record of it.

use std::sync::Arc;

use super::entries::{self, Entry, Host};
use super::{Need, Simulator, Source, imports, plugins};
use crate::catalog::Promised;
use crate::elf::Elf;
use crate::finding::Severity;
use crate::loader::{Backing, Fault, Id, Load, Mode, Object, Outcome, Process};
use crate::model::{System, Target};
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    /// Of this extension module.
    Import(String),
    /// A `ctypes` call at this file and line.
    Preload(String, u32),
    Plugin(Source),
    /// Of a library that nothing else loads.
    Open,
}

/// The start of the program, or one `dlopen` with its alternatives.
#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub need: Need,
    pub caller: Id,
    pub names: Vec<String>,
    pub mode: Mode,
    /// The last earlier step whose file is still loaded.
    pub after: Option<usize>,
    /// One for each name tried.
    pub outcomes: Vec<Outcome>,
    /// It only sets the stage, or the code went on to get the same file another way.
    pub excused: bool,
    /// The extension module or library, opened after the imports, that it belongs to.
    pub open: Option<usize>,
}

impl Step {
    pub fn failed(&self) -> bool {
        self.outcomes.last().is_some_and(|outcome| outcome.failed)
    }
}

#[derive(Clone)]
pub struct Run {
    pub entry: Entry,
    /// `None` where the program's interpreter is missing, so that nothing was loaded.
    pub system: Option<Arc<System>>,
    pub objects: Vec<Object>,
    pub loads: Vec<Load>,
    pub steps: Vec<Step>,
    pub assumptions: Vec<String>,
    pub unchecked: Vec<String>,
    /// The modules' files, in the order of their import.
    pub sources: Vec<String>,
}

impl Run {
    /// The faults that count, with their steps.
    pub fn faults(&self) -> impl Iterator<Item = (&Step, &Fault)> {
        let steps = self.steps.iter().filter(|step| !step.excused);
        steps.flat_map(|step| {
            step.outcomes.last().into_iter().flat_map(|last| &last.faults).map(move |fault| (step, fault))
        })
    }

    /// How many things go wrong that could be more than a note.
    pub fn failures(&self) -> usize {
        self.faults().filter(|(step, _)| step.need.broken > Severity::Note).count()
    }

    pub fn missing_names(&self) -> impl Iterator<Item = &str> {
        self.faults().filter_map(|(step, fault)| match fault {
            Fault::Load(load) if !matches!(step.action, Action::Plugin(_)) => Some(&*self.loads[*load].name),
            _ => None,
        })
    }

    /// A file of the package that the entry point stands for.
    pub fn package_file(&self) -> Option<&str> {
        match &self.entry.host {
            Host::Program(path) if !self.entry.borrowed => Some(path),
            _ if self.entry.imports.is_empty() => self.entry.opens.first().map(|open| open.path.as_str()),
            _ => self.sources.first().map(String::as_str),
        }
    }

    /// The step that made a load.
    pub fn step_of(&self, load: usize) -> Option<&Step> {
        let after =
            self.steps.partition_point(|step| step.outcomes.first().is_some_and(|first| first.loads.start <= load));
        self.steps.get(after.checked_sub(1)?)
    }

    /// The loads that matter to this entry point, with their steps.
    pub fn own_loads(&self) -> impl Iterator<Item = (usize, &Load, &Step)> {
        let steps = self.steps.iter().filter(|step| !step.excused);
        steps.flat_map(move |step| {
            step.outcomes.iter().flat_map(|o| o.loads.clone()).map(move |at| (at, &self.loads[at], step))
        })
    }

    /// Whether two objects were ever loaded at the same time.
    pub fn together(&self, a: Id, b: Id) -> bool {
        a.max(b) < self.objects[a.min(b)].lived_until
    }
}

/// A process with the record of its steps, while it runs.
pub struct Runner<'t> {
    pub simulator: &'t Simulator,
    pub process: Process<'t>,
    pub steps: Vec<Step>,
    pub assumptions: Vec<String>,
    pub unchecked: Vec<String>,
    pub sources: Vec<String>,
    /// The entry point's open that is under way.
    pub open: Option<usize>,
    /// Whether a preload has run whose name is not known, and which may have loaded anything.
    pub is_blind: bool,
    /// The steps that have loaded a file, with that file.
    standing: Vec<(usize, Id)>,
    /// The files whose `dlopen` calls have been made, by `$ORIGIN`, and the most that they have mattered.
    pub explored: rustc_hash::FxHashMap<(*const Elf, Name), Option<Severity>>,
}

impl Runner<'_> {
    /// Tries `names` in turn, and returns the new step's index. With `keep`, a failed load stays, so that the faults
    /// behind the first can be seen too.
    pub fn dlopen(
        &mut self,
        action: Action,
        need: Need,
        caller: Id,
        names: &[String],
        mode: Mode,
        keep: bool,
    ) -> usize {
        let need = need.at_most(if self.is_blind { Severity::Warning } else { Severity::Error });
        while self.standing.pop_if(|(_, root)| !self.process.is_live(*root)).is_some() {}
        let (after, first_new) = (self.standing.last().map(|(step, _)| *step), self.process.objects.len());
        let mut outcomes = Vec::new();
        for name in names {
            let mark = self.process.mark();
            let outcome = self.process.dlopen(caller, name, mode);
            let (failed, aborts) = (outcome.failed, outcome.aborts);
            outcomes.push(outcome);
            if failed && !keep {
                self.process.unload(mark);
            }
            if !failed || aborts {
                break;
            }
        }
        let (names, open) = (names.to_vec(), self.open);
        let step = Step { action, need, caller, names, mode, after, outcomes, excused: false, open };
        let new_root = step.outcomes.last().and_then(|last| last.object).filter(|root| *root >= first_new);
        self.standing.extend(new_root.map(|root| (self.steps.len(), root)));
        self.steps.push(step);
        self.steps.len() - 1
    }
}

fn stand_in(name: &str, needed: &[&str], symbols: &[&str]) -> (String, Arc<Elf>, Backing) {
    let elf = Elf { needed: needed.iter().map(|name| (*name).into()).collect(), ..Elf::default() };
    let promised = Promised { symbols: symbols.iter().map(|glob| (*glob).to_owned()).collect(), ..Promised::default() };
    (format!("(system)/{name}"), Arc::new(elf), Backing::Promised(Arc::new(promised)))
}

impl Simulator {
    pub fn run(&self, target: &Target, entry: &Entry) -> Run {
        let mut run = Run {
            entry: entry.clone(),
            system: None,
            objects: Vec::new(),
            loads: Vec::new(),
            steps: Vec::new(),
            assumptions: Vec::new(),
            unchecked: Vec::new(),
            sources: Vec::new(),
        };
        let Some((process, outcome)) = self.start(target, entry) else { return run };
        let (names, mode, after, open) = Default::default();
        let start = Step {
            action: Action::Start,
            need: Need::REQUIRED,
            caller: 0,
            names,
            mode,
            after,
            outcomes: vec![outcome],
            excused: false,
            open,
        };
        let (assumptions, unchecked, sources, standing, explored) = Default::default();
        let mut runner = Runner {
            simulator: self,
            process,
            steps: vec![start],
            assumptions,
            unchecked,
            sources,
            open,
            is_blind: false,
            standing,
            explored,
        };
        // An interpreter is an entry point of its own.
        runner.steps[0].excused = entry.borrowed || matches!(entry.host, Host::Python(_));
        if let Host::Bare(Some(library)) = &entry.host {
            let global = Mode { global: true, ..Mode::default() };
            let step = runner.dlopen(Action::Open, Need::OPTIONAL, 0, std::slice::from_ref(library), global, true);
            runner.steps[step].excused = true;
        }
        match entry.host {
            Host::Python(index) => imports::perform(&mut runner, &target.pythons[index], entry),
            _ if entry.borrowed => (0..entry.opens.len()).for_each(|index| runner.open_alone(entry, index)),
            _ => plugins::explore(&mut runner, 0),
        }
        let Runner { mut process, steps, assumptions, unchecked, sources, .. } = runner;
        process.objects.shrink_to_fit();
        process.loads.shrink_to_fit();
        (run.system, run.objects, run.loads) = (Some(process.system), process.objects, process.loads);
        Run { steps, assumptions, unchecked, sources, ..run }
    }

    fn start<'t>(&'t self, target: &'t Target, entry: &Entry) -> Option<(Process<'t>, Outcome)> {
        let path = match &entry.host {
            Host::Program(path) => Some(path),
            Host::Python(index) => target.pythons[*index].executable.as_ref(),
            Host::Bare(_) => None,
        };
        let real = path.and_then(|path| {
            let found = target.tree.resolve(path).ok()?;
            let file = found.node.file()?;
            Some((found.path, file.elf()?.clone(), Backing::File(file.clone())))
        });
        let system = match real.as_ref().and_then(|(_, elf, _)| elf.interpreter.as_ref()) {
            Some(interpreter) => target.system(interpreter)?,
            None => target.usual_system(entries::libc_of(target, entry))?,
        };
        let (path, elf, backing) = real.unwrap_or_else(|| match entry.host {
            Host::Python(_) => {
                let has = |name: &&str| target.baseline.is_some() || !target.binaries.named(name).is_empty();
                let needed: Vec<&str> =
                    ["libm.so.6", "libdl.so.2", "libpthread.so.0", "libc.so.6"].into_iter().filter(has).collect();
                stand_in("python", &needed, &["Py*", "_Py*", "PY_*"])
            }
            _ => stand_in("program", &["libc.so.6"], &[]),
        });
        Some(Process::start(target, &self.memo, self.traced.as_deref(), system, (&path, elf, backing)))
    }
}

impl Runner<'_> {
    /// Opens one of the entry point's files with RTLD_NOW, lets it open its plugins, and forgets it again.
    pub fn open_alone(&mut self, entry: &Entry, index: usize) {
        let (open, mark, first) = (&entry.opens[index], self.process.mark(), self.process.objects.len());
        self.open = Some(index);
        let action = open.module.clone().map_or(Action::Open, Action::Import);
        self.dlopen(action, open.need, 0, std::slice::from_ref(&open.path), Mode::default(), true);
        plugins::explore(self, first);
        self.process.rewind(mark);
    }
}
