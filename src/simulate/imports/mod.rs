//! Follows a Python import through the outlines of its modules, making the loads that the code would make.
//!
//! Values that cannot be worked out are `Unknown`. Both sides of a condition on one are run, as uncertain: what fails
//! there is at most a warning, and neither a `return` nor a `raise` there ends anything.

mod calls;
mod expressions;
mod library;
mod methods;
mod modules;
mod statements;
mod value;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use modules::can_import;

use super::entry::{Entry, Subject};
use super::plugins::Explorer;
use super::recorder::{Dlopen, Recorder};
use super::trace::{Action, Context, Guard, Reliance, Role, StepId};
use crate::loader::{Mode, ObjectId};
use crate::model::{Python, Target};
use crate::python::ir::{Handler, Module};
use crate::{paths, text};
use value::{Raised, Value};

/// Statements and expressions per process; importing TensorFlow takes a tenth of this.
const FUEL: u32 = 5_000_000;
/// Bytes of values per process. It bounds memory, and the time spent on large values, which fuel does not.
const BULK: usize = 192 << 20;
/// What a load or a walk through folders counts for in [`BULK`].
const SEARCH: usize = 16 << 10;
/// Blocks within blocks, and expressions within expressions, across calls and imports.
const DEEPEST: u32 = 160;
const DEEPEST_EXPRESSION: u32 = 400;

type Eval<'t> = Result<Value<'t>, Rc<Raised>>;

/// The variables of a module or of one call.
#[derive(Default)]
struct Scope<'t> {
    variables: FxHashMap<&'t str, Value<'t>>,
    /// Where other names are looked up; `None` in a module.
    outer: Option<usize>,
    /// The scope of its module, which alone has the fields below.
    module: usize,
    globals: FxHashSet<&'t str>,
    name: Rc<str>,
    package: Rc<str>,
    file: Rc<str>,
    outline: Option<&'t Module>,
}

struct Interpreter<'r, 't> {
    runner: &'r mut Recorder<'t>,
    target: &'t Target,
    python: &'t Python,
    scopes: Vec<Scope<'t>>,
    /// The scope of each imported module, and the order in which they came.
    modules: FxHashMap<Rc<str>, usize>,
    imported: Vec<Rc<str>>,
    failures: FxHashMap<Rc<str>, u32>,
    sys_path: Value<'t>,
    environ: Value<'t>,
    dlopen_flags: i64,
    /// The handlers of the enclosing `try` blocks, and the errors being handled.
    guards: Vec<&'t [Handler]>,
    handling: Vec<Rc<Raised>>,
    /// How many undecided conditions enclose the code.
    uncertain: u32,
    /// What the current function may already have returned.
    early_return: Option<Value<'t>>,
    /// The most that a failure can weigh now.
    reliance: Reliance,
    fuel: u32,
    bulk: usize,
    depth: u32,
    expression_depth: u32,
}

/// Performs the entry point's imports, then opens each of its other files after the import of that file's package.
pub fn perform<'t>(runner: &mut Recorder<'t>, explorer: &mut Explorer, python: &'t Python, entry: &Entry) {
    let target = runner.process.target;
    let pairs = target.env.iter().map(|(name, value)| (Value::text(name), Value::text(value)));
    let mut interpreter = Interpreter {
        target,
        python,
        scopes: Vec::new(),
        modules: FxHashMap::default(),
        imported: Vec::new(),
        failures: FxHashMap::default(),
        sys_path: Value::texts(&python.sites),
        environ: Value::dict(pairs.collect()),
        dlopen_flags: 2,
        guards: Vec::new(),
        handling: Vec::new(),
        uncertain: 0,
        early_return: None,
        reliance: Reliance::Full,
        fuel: FUEL,
        bulk: BULK,
        depth: 0,
        expression_depth: 0,
        runner,
    };
    interpreter.run(explorer, entry);
}

impl<'t> Interpreter<'_, 't> {
    fn run(&mut self, explorer: &mut Explorer, entry: &Entry) {
        let first = self.runner.process.objects.next_idx();
        entry.imports.iter().for_each(|module| self.import_at_top(module));
        if entry.subject == Subject::Opens {
            self.runner.steps.iter_mut().for_each(|step| step.context.role = Role::Setup);
            (self.runner.assumptions, self.runner.gaps) = Default::default();
        } else {
            explorer.explore(self.runner, first);
        }

        self.reliance = Reliance::Partial;
        let package =
            |index: &usize| entry.opens[*index].module.as_deref().and_then(|name| Some(name.rsplit_once('.')?.0));
        let mut order: Vec<usize> = (0..entry.opens.len()).collect();
        order.sort_by_key(package);
        for group in order.chunk_by(|a, b| package(a) == package(b)) {
            let (mark, first, imported) =
                (self.runner.process.checkpoint(), self.runner.process.objects.next_idx(), self.imported.len());
            if let Some(package) = package(&group[0]).filter(|package| !self.modules.contains_key(*package)) {
                self.runner.open = Some(group[0]);
                self.import_at_top(package);
                explorer.explore(self.runner, first);
            }
            for &index in group {
                let before = self.runner.process.checkpoint();
                self.runner.open = Some(index);
                entry.opens[index].module.iter().for_each(|module| self.ask_package_for(module));
                if self.runner.process.loaded(&entry.opens[index].path).is_none() {
                    explorer.open_alone(self.runner, entry, index);
                }
                self.runner.process.rewind(before);
            }
            self.runner.process.rewind(mark);
            self.forget_since(imported);
        }
        if self.fuel == 0 {
            self.runner.gaps.push(crate::simulate::trace::Gap {
                text: format!("`{}` runs too much code to be followed to its end", entry.name),
                loads_before: None,
            });
        }
    }

    /// Forgets all modules but the first `count`.
    fn forget_since(&mut self, count: usize) {
        for name in self.imported.drain(count..) {
            self.modules.remove(&name);
        }
    }

    fn import_at_top(&mut self, module: &str) {
        let first_step = self.runner.steps.next_idx();
        let _ = self.import(module);
        // A failure that the code went on to mend, by another path or after a preload, is none.
        let Recorder { steps, process, .. } = &mut *self.runner;
        for step in steps[first_step..].iter_mut().filter(|step| step.failed() && step.context.guard != Guard::None) {
            let asked = step.outcomes.iter().filter_map(|outcome| process.loads.get(outcome.loads.start));
            let mut stems = asked.map(|load| paths::stem(&load.name));
            let sound = |id: &ObjectId| process.objects[*id].is_live() && !process.objects[*id].incomplete;
            let own: Vec<ObjectId> = step.outcomes.iter().filter_map(|outcome| outcome.object).collect();
            let live = || {
                process.objects.indices().filter(sound).filter(|id| !own.contains(id)).map(|id| &process.objects[id])
            };
            let recovered = match own.first() {
                Some(id) => live().any(|object| object.path == process.objects[*id].path),
                None => stems.any(|stem| live().any(|object| paths::stem(&paths::without_hash(object.name())) == stem)),
            };
            if recovered {
                step.context.guard = Guard::Recovered;
            }
        }
    }

    /// Whether an error of this class would be caught, or might never be raised.
    fn is_guarded(&self, class: &str) -> bool {
        self.uncertain > 0
            || self.guards.iter().any(|handlers| handlers.iter().any(|handler| value::catches(handler, class)))
    }

    /// Makes one `dlopen` for the code. An unguarded failure does not raise, so that later faults are found too.
    fn load(&mut self, action: Action, caller: ObjectId, name: &str, mode: Mode) -> Eval<'t> {
        let (class, guarded_need) = match action {
            Action::Import(_) => ("ImportError", Guard::CaughtImport),
            _ => ("OSError", Guard::CaughtCall),
        };
        let guarded = self.is_guarded(class);
        let guard = if guarded { guarded_need } else { Guard::None };
        let context = Context { guard, ..Context::followed(Role::Required, self.reliance) };
        let step: StepId =
            self.runner.dlopen(Dlopen { action, context, caller, names: &[name.to_owned()], mode, goes_on: !guarded });
        if !(self.runner.steps[step].failed() && (guarded || mode.only_if_loaded)) {
            return Ok(Value::Opaque);
        }
        let loads = &self.runner.process.loads[self.runner.steps[step].outcomes[0].loads.clone()];
        let missing = loads.iter().find(|load| load.found.is_none()).map(|load| &load.name);
        let message = missing.map_or_else(
            || format!("{name}: undefined symbol"),
            |missing| format!("{missing}: cannot open shared object file: No such file or directory"),
        );
        Err(Rc::new(Raised { message, steps: vec![step], ..self.error(class) }))
    }

    /// A new error, which answers for the failed loads of those being handled.
    fn error(&self, class: &str) -> Raised {
        let steps = self.handling.last().map(|error| error.steps.clone()).unwrap_or_default();
        Raised { class: class.to_owned(), message: String::new(), steps }
    }

    /// Nothing catches the error, so the loads behind it were required after all.
    fn escalate(&mut self, error: &Raised) {
        error.steps.iter().for_each(|step| self.runner.steps[*step].context.guard = Guard::None);
    }

    fn spend(&mut self) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        self.fuel > 0 && self.depth < DEEPEST
    }

    fn handle(&mut self, bytes: usize) {
        self.bulk = self.bulk.saturating_sub(bytes);
        if self.bulk == 0 {
            self.fuel = 0;
        }
    }

    /// `file:line`, for the reader.
    fn place(&self, scope: usize, line: u32) -> String {
        format!("{}:{line}", self.target.show(&self.scopes[self.scopes[scope].module].file))
    }

    fn assume_it_runs(&mut self, scope: usize, line: u32, name: &str) {
        let (place, name) = (self.place(scope, line), text::printable(paths::file_name(name)));
        self.runner.assumptions.push(format!("{place} loads {name}, though the condition around it cannot be decided"));
    }
}
