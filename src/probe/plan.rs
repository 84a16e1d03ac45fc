//! Turns the predicted processes into the files that the supervisor and the agent follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Options;
use super::device_code::Samples;
use super::preload::{SETUID_OR_SETGID, append, bypasses_libc_start, has_libdl_apart};
use super::protocol::CheckId;
use super::script::{Process, Purpose, Script};
use crate::base::{paths, text};
use crate::catalog::Call;
use crate::elf::{Elf, Libc};
use crate::judge::is_essential;
use crate::loader::{ObjectId, Stage};
use crate::model::{LIBRARY_PATH, Target};
use crate::python::ConsoleScript;
use crate::simulate::{Action, Host, Step, StepId, Trace};

/// Where things are, as the probed processes see them.
pub struct Place {
    pub kit: String,
    /// Where a throw-away environment is simulated, and where it really is.
    pub moved: Option<(String, String)>,
    /// The interpreter of a throw-away environment, as simulated.
    pub python: Option<String>,
    pub driver_folders: Vec<String>,
    /// Whether the processes run on this machine, and so need its HOME and its choice of GPUs.
    pub inherits: bool,
}

impl Place {
    fn real(&self, path: &str) -> String {
        self.moved.as_ref().map_or_else(
            || path.to_owned(),
            |(simulated, real)| path.replace(simulated, real),
        )
    }

    pub fn simulated(&self, text: &str) -> String {
        self.moved.as_ref().map_or_else(
            || text.to_owned(),
            |(simulated, real)| text.replace(real, simulated),
        )
    }
}

pub enum Subject<'a> {
    /// The start of the program, with the imports.
    Entry,
    /// The function that a console script names is looked up, after the import of its module.
    ConsoleScript,
    Load(StepId),
    /// A load of the import, made directly because the import raised for another reason.
    DirectLoad(StepId),
    Call(&'a Call),
    Driver,
    /// The driver is handed a sample of each kind of fat binary in a library.
    DeviceCode(Samples<'a>),
    Impossible(&'static str),
}

impl Subject<'_> {
    fn uses_gpu_driver(&self) -> bool {
        match self {
            Self::Call(call) => call.gpu || call.driver,
            Self::Driver | Self::DeviceCode(_) => true,
            _ => false,
        }
    }
}

pub struct Planned<'a> {
    pub trace: &'a Arc<Trace>,
    pub name: String,
    pub subject: Subject<'a>,
    /// The check of the process that it is made in.
    pub process: CheckId,
    /// The names whose files are compared, with the predicted ones.
    pub expected: BTreeMap<&'a str, &'a str>,
}

pub struct Plan<'a> {
    pub checks: Vec<Planned<'a>>,
    pub files: Vec<(String, Vec<u8>)>,
    /// What the supervisor reads.
    pub processes: Script,
}

struct Planner<'a, 'p> {
    target: &'a Target,
    place: &'p Place,
    options: &'p Options,
    plan: Plan<'a>,
    /// The libraries whose calls are planned already.
    called: BTreeSet<&'a str>,
    driver_tried: bool,
    /// The libraries whose device code is still to be tried.
    samples: Vec<Samples<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(
        target: &'a Target,
        traces: &'a [Arc<Trace>],
        place: &Place,
        options: &Options,
    ) -> Self {
        let plan = Plan {
            checks: Vec::new(),
            files: Vec::new(),
            processes: Script::default(),
        };
        let called = BTreeSet::new();
        let samples = if options.host.has_gpu {
            Samples::of(target, traces)
        } else {
            Vec::new()
        };
        let mut planner = Planner {
            target,
            place,
            options,
            plan,
            called,
            driver_tried: false,
            samples,
        };
        // Where one import contains another, the inner one is the library's own home.
        let mut order: Vec<&Arc<Trace>> = traces.iter().collect();
        order.sort_by_key(|trace| (trace.entry.is_hosted(), trace.sources.len()));
        order.into_iter().for_each(|trace| planner.process(trace));
        planner.plan
    }
}

/// Whether the step is made in a child of its own, after the start and the imports.
fn is_isolated(step: &Step) -> bool {
    step.open.is_some() || matches!(step.action, Action::Plugin | Action::Open)
}

/// The console scripts that start in the module which the process imports.
fn console_scripts(target: &Target, trace: &Trace) -> Vec<ConsoleScript> {
    let Some((python, module)) = trace.entry.single_import() else {
        return Vec::new();
    };
    let sites = &target.pythons[python].own_sites;
    let packages = target
        .packages
        .iter()
        .filter(|package| package.reviewed && sites.contains(&package.site));
    let scripts = packages.flat_map(|package| package.console_scripts(&target.tree));
    scripts.filter(|script| script.module == module).collect()
}

impl<'a> Planner<'a, '_> {
    /// Makes `inner` the check `id`, apart from the others.
    fn isolate(&self, script: &mut Script, id: CheckId, inner: &Script) {
        if self.plan.checks[id.0].subject.uses_gpu_driver() {
            script.isolate_gpu(
                &self.options.driver.library,
                id,
                self.options.timeout,
                inner,
            );
        } else {
            script.isolate(id, self.options.timeout, inner);
        }
    }

    fn add(
        &mut self,
        trace: &'a Arc<Trace>,
        process: CheckId,
        name: String,
        subject: Subject<'a>,
    ) -> CheckId {
        self.plan.checks.push(Planned {
            trace,
            name,
            subject,
            process,
            expected: BTreeMap::new(),
        });
        CheckId(self.plan.checks.len() - 1)
    }

    fn process(&mut self, trace: &'a Arc<Trace>) {
        let (id, kit) = (CheckId(self.plan.checks.len()), &self.place.kit);
        let name = if trace.entry.imports.is_empty() {
            "start"
        } else {
            "import"
        }
        .to_owned();
        let mut environment = self.environment(trace);
        let script_file = |suffix: &str| format!("{kit}/{id}{suffix}");
        let mut arguments = match self.command(trace, id, &mut environment) {
            Ok(arguments) => arguments,
            Err(why) => {
                self.add(trace, id, name, Subject::Impossible(why));
                return;
            }
        };
        environment.insert("LAYOUTLINT_SCRIPT".to_owned(), script_file(""));
        self.add(trace, id, name, Subject::Entry);
        for ConsoleScript {
            name,
            module,
            function,
        } in console_scripts(self.target, trace)
        {
            let check = self.add(trace, id, format!("script {name}"), Subject::ConsoleScript);
            arguments.push(format!("{check}:{module}:{function}"));
        }

        let (mut script, mut direct) = (Script::default(), Script::default());
        let is_python = matches!(trace.entry.host, Host::Python(_));
        script.begin(id);
        if !is_python {
            script.pass();
        }
        for (index, step) in trace
            .steps
            .iter_enumerated()
            .filter(|(_, step)| !is_isolated(step))
        {
            self.expect(id, step, &mut script);
            if !step.names.is_empty() && (!step.failed() || is_essential(step)) {
                let check = self.add(
                    trace,
                    id,
                    self.describe(trace, step),
                    Subject::DirectLoad(index),
                );
                self.load(direct.begin(check), Purpose::CheckInPlace, trace, step);
                self.expect(check, step, &mut direct);
            }
        }
        let rest = self.later_checks(trace, id);
        self.plan
            .files
            .push((id.to_string(), [script.0, rest.0.clone()].concat()));
        self.plan
            .files
            .extend(is_python.then(|| (format!("{id}-direct"), [direct.0, rest.0].concat())));
        let variables: Vec<String> = environment
            .iter()
            .map(|(name, value)| format!("{name}={}", self.place.real(value)))
            .collect();
        // Each check has its own timer. This one is for a start that disarms its timer and then hangs.
        let isolated = self.plan.checks[id.0..]
            .iter()
            .filter(|check| !matches!(check.subject, Subject::DirectLoad(_)));
        let in_all = self
            .options
            .timeout
            .saturating_mul(u32::try_from(isolated.count()).unwrap_or(u32::MAX));
        let folder = trace
            .entry
            .setting
            .as_ref()
            .and_then(|setting| setting.folder.as_ref());
        let process = Process {
            id,
            seconds_to_start: self.options.timeout,
            seconds_in_all: in_all,
            preloads_agent: matches!(trace.entry.host, Host::Program(_)),
            is_repeat: false,
            folder: self
                .place
                .real(folder.unwrap_or(&self.target.startup.working_folder)),
            arguments,
            variables,
        };
        self.plan.processes.process(&process);
        for (index, check) in self.plan.checks.iter().enumerate().skip(id.0) {
            if check.subject.uses_gpu_driver() {
                self.plan
                    .processes
                    .process(&process.repeated_for(CheckId(index)));
            }
        }
    }

    fn environment(&self, trace: &Trace) -> BTreeMap<String, String> {
        let mut environment = self.target.variables.all().clone();
        environment.extend(
            trace
                .entry
                .setting
                .iter()
                .flat_map(|own| own.variables.clone()),
        );
        environment.retain(|_, value| !value.is_empty());
        for name in ["HOME", "PATH", &self.options.driver.selection_variable]
            .into_iter()
            .filter(|_| self.place.inherits)
        {
            environment.extend(
                std::env::var_os(name).map(|value| (name.to_owned(), text::from_path(value))),
            );
        }
        environment
            .entry("HOME".to_owned())
            .or_insert_with(|| "/tmp".to_owned());
        for folder in &self.place.driver_folders {
            append(&mut environment, LIBRARY_PATH, folder);
        }
        environment
    }

    fn command(
        &self,
        trace: &Trace,
        id: CheckId,
        environment: &mut BTreeMap<String, String>,
    ) -> Result<Vec<String>, &'static str> {
        let (kit, target) = (&self.place.kit, self.target);
        let agent = format!("{kit}/agent.so");
        if target.startup.user.is_some() && trace.entry.user(target).is_none() {
            return Err("it is closed to the image's user");
        }
        let stated = environment.get("LD_PRELOAD").cloned();
        let mut preload = |own: Option<&str>| {
            let libdl = trace
                .system
                .as_deref()
                .is_some_and(|system| has_libdl_apart(target, system))
                .then_some("libdl.so.2");
            let list: Vec<&str> = own
                .into_iter()
                .chain(stated.as_deref())
                .chain(libdl)
                .collect();
            environment.insert("LD_PRELOAD".to_owned(), list.join(":"));
        };
        match &trace.entry.host {
            Host::Program(path) => {
                let file = target.tree.file(path).ok_or("it is gone")?;
                let elf = file.elf().ok_or("it is not an ELF file")?;
                // Wherever the agent is not preloaded, main would run.
                let loader = elf
                    .interpreter
                    .as_ref()
                    .and_then(|path| target.tree.file(path)?.elf());
                let is_musl = trace
                    .system
                    .as_ref()
                    .is_some_and(|system| system.libc == Libc::Musl);
                let is_unknown = |loader: &Elf| {
                    loader.arch == elf.arch && loader.defect.is_none() && loader.ldso.is_none()
                };
                if elf.interpreter.is_none() {
                    return Err("a static program cannot be stopped before main");
                } else if elf.arch != target.arch {
                    return Err("it is for another machine");
                } else if !is_musl && loader.is_some_and(|loader| is_unknown(loader)) {
                    return Err("its interpreter is neither glibc's nor musl's");
                } else if file.mode & SETUID_OR_SETGID != 0 {
                    return Err("a setuid or setgid program cannot be stopped before main");
                } else if !file.is_executable() {
                    return Err("it is not executable");
                } else if agent.contains([' ', ':']) {
                    return Err(
                        "LD_PRELOAD cannot name a temp folder with a space or a colon; set TMPDIR",
                    );
                }
                preload(Some(&agent));
                if bypasses_libc_start(elf) {
                    environment.insert("LAYOUTLINT_EARLY".to_owned(), "1".to_owned());
                }
                Ok(vec![self.place.real(path)])
            }
            Host::Python(index) => {
                let python = self
                    .place
                    .python
                    .as_ref()
                    .or(target.pythons[*index].executable.as_ref());
                let python = self
                    .place
                    .real(python.ok_or("the target has no interpreter for these packages")?);
                let own = [
                    python,
                    "-Bs".to_owned(),
                    format!("{kit}/importer.py"),
                    id.to_string(),
                    agent,
                ];
                let scripts = ["", "-direct"].map(|suffix| format!("{kit}/{id}{suffix}"));
                Ok(own
                    .into_iter()
                    .chain(scripts)
                    .chain(trace.entry.imports.iter().cloned())
                    .collect())
            }
            Host::Bare(_) => {
                preload(None);
                Ok(vec![
                    trace
                        .system
                        .as_ref()
                        .ok_or("the target has no loader")?
                        .interpreter
                        .clone(),
                    agent,
                ])
            }
        }
    }

    fn describe(&self, trace: &Trace, step: &Step) -> String {
        // Of alternatives, the name that answers, or else the plain SONAME.
        let names = step.names.iter().map(|name| paths::file_name(name));
        let answered = names
            .clone()
            .nth(step.outcomes.len() - 1)
            .filter(|_| !step.load_failed());
        let name = answered
            .or_else(|| names.min_by_key(|name| (name.ends_with(".so"), name.len())))
            .unwrap_or_default();
        match &step.action {
            Action::Plugin => format!(
                "dlopen {name} from {}",
                paths::file_name(&trace.objects[step.caller].path)
            ),
            Action::Import(module) => format!("load {module}"),
            _ => format!("load {name}"),
        }
    }

    fn load(&self, script: &mut Script, purpose: Purpose, trace: &Trace, step: &Step) {
        let is_program = step.caller == ObjectId::PROGRAM
            || !matches!(step.action, Action::Plugin)
                && step.names.iter().all(|name| name.contains('/'));
        let caller = if is_program {
            String::new()
        } else {
            self.place.real(&trace.objects[step.caller].path)
        };
        script.load(
            purpose,
            &caller,
            step.mode,
            &step
                .names
                .iter()
                .map(|name| self.place.real(name))
                .collect::<Vec<_>>(),
        );
    }

    /// Asks which file answers each name that the step was predicted to search for.
    fn expect(&mut self, id: CheckId, step: &Step, script: &mut Script) {
        let check = &mut self.plan.checks[id.0];
        for load in step
            .outcomes
            .last()
            .filter(|last| !last.failed)
            .into_iter()
            .flat_map(|last| &check.trace.loads[last.loads.clone()])
        {
            let found = load.found.filter(|(id, stage)| {
                check.trace.objects[*id].file().is_some() && !matches!(stage, Stage::Path)
            });
            if let Some((id, _)) = found
                .filter(|_| !load.name.contains('/') && !check.expected.contains_key(&*load.name))
            {
                check
                    .expected
                    .insert(&load.name, &check.trace.objects[id].path);
                script.which(&load.name);
            }
        }
    }

    /// Repeats the step `last`, after the loads that it stands on.
    fn prepare(&self, trace: &Trace, last: Option<StepId>) -> Script {
        let mut chain: Vec<&Step> =
            std::iter::successors(last.map(|at| &trace.steps[at]), |step| {
                Some(&trace.steps[step.after?])
            })
            .collect();
        chain.retain(|step| is_isolated(step));
        let mut script = Script::default();
        chain
            .into_iter()
            .rev()
            .for_each(|step| self.load(&mut script, Purpose::Means, trace, step));
        script.ready();
        script
    }

    /// The plugins, the other extension modules and the calls.
    fn later_checks(&mut self, trace: &'a Arc<Trace>, process: CheckId) -> Script {
        let mut script = Script::default();
        for (index, step) in trace.steps.iter_enumerated() {
            if is_isolated(step) && step.counts() && !step.names.is_empty() {
                let (id, mut inner) = (
                    self.add(
                        trace,
                        process,
                        self.describe(trace, step),
                        Subject::Load(index),
                    ),
                    self.prepare(trace, step.after),
                );
                self.load(&mut inner, Purpose::Check, trace, step);
                self.expect(id, step, &mut inner);
                self.isolate(&mut script, id, &inner);
            }
            let loads = step
                .outcomes
                .last()
                .filter(|last| !last.failed && step.counts())
                .map(|last| last.loads.clone());
            for object in trace.objects.iter().filter(|object| {
                object
                    .load
                    .zip(loads.as_ref())
                    .is_some_and(|(at, loads)| loads.contains(&at))
            }) {
                let name = paths::without_hash(object.name());
                let mut calls = self
                    .target
                    .catalog
                    .calls
                    .iter()
                    .filter(|call| call.library.matches(&name))
                    .peekable();
                if object.file().is_some()
                    && calls.peek().is_some()
                    && self.called.insert(&object.path)
                {
                    let mut ready = self.prepare(trace, Some(index));
                    ready.use_library(&self.place.real(&object.path));
                    calls.for_each(|call| {
                        self.call(&mut script, trace, process, call, ready.clone())
                    });
                }
            }
        }
        for samples in self
            .samples
            .extract_if(.., |own| Arc::ptr_eq(own.trace, trace))
            .collect::<Vec<_>>()
        {
            self.try_driver(&mut script, trace, process);
            let (driver, mut inner) = (&self.options.driver, self.prepare(trace, None));
            inner.use_driver(&driver.library);
            let loads = samples.steps(&self.place.real(samples.path), driver);
            inner.calls(driver.start.iter().chain(&driver.describe).chain(&loads));
            let name = format!("device code of {}", paths::file_name(samples.path));
            let id = self.add(trace, process, name, Subject::DeviceCode(samples));
            self.isolate(&mut script, id, inner.pass());
        }
        if self.options.require_gpu
            && !trace
                .steps
                .iter()
                .any(|step| is_essential(step) && step.failed())
        {
            self.try_driver(&mut script, trace, process);
        }
        script
    }

    fn call(
        &mut self,
        script: &mut Script,
        trace: &'a Arc<Trace>,
        process: CheckId,
        call: &'a Call,
        mut inner: Script,
    ) {
        if call.gpu {
            self.try_driver(script, trace, process);
            inner.use_driver(&self.options.driver.library);
        }
        inner.calls(
            self.options
                .driver
                .start
                .iter()
                .filter(|_| call.gpu)
                .chain(&call.steps),
        );
        let id = self.add(trace, process, call.name.clone(), Subject::Call(call));
        self.isolate(script, id, inner.pass());
    }

    fn try_driver(&mut self, script: &mut Script, trace: &'a Arc<Trace>, process: CheckId) {
        if trace.system.is_some() && !std::mem::replace(&mut self.driver_tried, true) {
            let mut inner = self.prepare(trace, None);
            inner.use_driver(&self.options.driver.library);
            inner.calls(self.options.driver.start.iter());
            let id = self.add(
                trace,
                process,
                "initialise the GPU driver".to_owned(),
                Subject::Driver,
            );
            self.isolate(script, id, inner.pass());
        }
    }
}
