//! Turns the predicted processes into the scripts that the supervisor and the agent follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Options;
use super::device_code::Samples;
use super::invocation::Invocation;
use super::plan::{CheckKind, Place, Planned, ProbePlan};
use super::protocol::CheckId;
use super::script::{LoadPurpose, ProbeScript, SupervisedProcess};
use crate::base::paths;
use crate::catalog::Call;
use crate::judge::is_essential;
use crate::loader::{Object, ObjectId, Outcome, Stage};
use crate::model::Target;
use crate::python::ConsoleScript;
use crate::simulate::{Action, Host, Step, StepId, Trace};
use crate::tree::Jar;

pub fn plan<'a>(
    target: &'a Target,
    traces: &'a [Arc<Trace>],
    place: &Place,
    options: &Options,
) -> ProbePlan<'a> {
    let samples = if options.host.has_gpu {
        Samples::of(target, traces)
    } else {
        Vec::new()
    };
    let mut planner = Planner {
        target,
        place,
        options,
        plan: ProbePlan::default(),
        called: BTreeSet::new(),
        driver_tried: false,
        samples,
    };
    // A library's calls are made in the first process that loads it, which should be the smallest import that does.
    let mut order: Vec<&Arc<Trace>> = traces.iter().collect();
    order.sort_by_key(|trace| (trace.entry.is_hosted(), trace.sources.len()));
    for trace in order {
        // The members of a jar are no files that a real process could open.
        if !trace.entry.opens.iter().any(|open| Jar::holds(&open.path)) {
            planner.process(trace);
        }
    }
    planner.plan
}

struct Planner<'a, 'p> {
    target: &'a Target,
    place: &'p Place,
    options: &'p Options,
    plan: ProbePlan<'a>,
    /// The libraries whose calls are planned already.
    called: BTreeSet<&'a str>,
    driver_tried: bool,
    /// The libraries whose device code is still to be tried.
    samples: Vec<Samples<'a>>,
}

/// The process that is being planned.
#[derive(Clone, Copy)]
struct Current<'a> {
    trace: &'a Arc<Trace>,
    id: CheckId,
}

/// Whether the step is made in a child of its own, after the start and the imports.
fn is_isolated(step: &Step) -> bool {
    step.open.is_some() || matches!(step.action, Action::Plugin | Action::Open)
}

/// The step's last attempt, if it succeeds.
fn success_of(step: &Step) -> Option<&Outcome> {
    step.outcomes.last().filter(|last| !last.failed)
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

fn check_name(trace: &Trace, step: &Step) -> String {
    // Of alternatives, the name that answers, or else the plain SONAME.
    let names = step.names.iter().map(|name| paths::file_name(name));
    let answered = if step.load_failed() {
        None
    } else {
        names.clone().nth(step.outcomes.len().wrapping_sub(1))
    };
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

impl<'a> Planner<'a, '_> {
    fn process(&mut self, trace: &'a Arc<Trace>) {
        let id = CheckId(self.plan.checks.len());
        let process = Current { trace, id };
        let name = if trace.entry.imports.is_empty() {
            "start"
        } else {
            "import"
        };
        let mut invocation = match Invocation::new(self.target, trace, id, self.place, self.options)
        {
            Ok(invocation) => invocation,
            Err(why) => {
                self.add(process, name.to_owned(), CheckKind::Impossible(why));
                return;
            }
        };
        self.add(process, name.to_owned(), CheckKind::Entry);
        for script in console_scripts(self.target, trace) {
            let check = self.add(
                process,
                format!("script {}", script.name),
                CheckKind::ConsoleScript,
            );
            invocation
                .arguments
                .push(format!("{check}:{}:{}", script.module, script.function));
        }
        self.write_scripts(process);
        self.supervise(process, invocation);
    }

    /// Writes what the agent does once the process is up. A Python gets a second script for an import that has raised,
    /// which makes the import's loads directly.
    fn write_scripts(&mut self, process: Current<'a>) {
        let Current { trace, id } = process;
        let is_python = matches!(trace.entry.host, Host::Python(_));
        let mut script = ProbeScript::default();
        let mut direct = ProbeScript::default();
        script.begin(id);
        if !is_python {
            script.pass();
        }
        for (index, step) in trace.steps.iter_enumerated() {
            if is_isolated(step) {
                continue;
            }
            self.expect(id, step, &mut script);
            if !step.names.is_empty() && (!step.failed() || is_essential(step)) {
                let check = self.add(
                    process,
                    check_name(trace, step),
                    CheckKind::DirectLoad(index),
                );
                self.load(direct.begin(check), LoadPurpose::CheckInPlace, trace, step);
                self.expect(check, step, &mut direct);
            }
        }
        let later = self.later_checks(process);
        script.append(&later);
        self.plan.scripts.insert(id.to_string(), script);
        if is_python {
            direct.append(&later);
            self.plan.scripts.insert(format!("{id}-direct"), direct);
        }
    }

    /// Has the supervisor start the process, and again for each of its checks that use the GPU driver.
    fn supervise(&mut self, Current { trace, id }: Current, invocation: Invocation) {
        // Each check has its own timer. The one for all is for a start that disarms its timer and then hangs.
        let timed = self.plan.checks[id.0..]
            .iter()
            .filter(|check| !matches!(check.kind, CheckKind::DirectLoad(_)));
        let timed = u32::try_from(timed.count()).unwrap_or(u32::MAX);
        let folder = trace
            .entry
            .setting
            .as_ref()
            .and_then(|setting| setting.folder.as_ref());
        let variables = invocation
            .environment
            .iter()
            .map(|(name, value)| format!("{name}={}", self.place.real(value)))
            .collect();
        let process = SupervisedProcess {
            id,
            seconds_to_start: self.options.timeout,
            seconds_in_all: self.options.timeout.saturating_mul(timed),
            preloads_agent: matches!(trace.entry.host, Host::Program(_)),
            is_repeat: false,
            folder: self
                .place
                .real(folder.unwrap_or(&self.target.startup.working_folder)),
            arguments: invocation.arguments,
            variables,
        };
        self.plan.processes.process(&process);
        for (index, check) in self.plan.checks.iter().enumerate().skip(id.0) {
            if check.kind.uses_gpu_driver() {
                self.plan
                    .processes
                    .process(&process.repeated_for(CheckId(index)));
            }
        }
    }

    fn add(&mut self, process: Current<'a>, name: String, kind: CheckKind<'a>) -> CheckId {
        self.plan.checks.push(Planned {
            trace: process.trace,
            name,
            kind,
            process: process.id,
            expected: BTreeMap::new(),
        });
        CheckId(self.plan.checks.len() - 1)
    }

    /// Makes `inner` the check `id`, apart from the others.
    fn isolate(&self, script: &mut ProbeScript, id: CheckId, inner: &ProbeScript) {
        let Options {
            driver, timeout, ..
        } = self.options;
        if self.plan.checks[id.0].kind.uses_gpu_driver() {
            script.isolate_gpu(&driver.library, id, *timeout, inner);
        } else {
            script.isolate(id, *timeout, inner);
        }
    }

    fn load(&self, script: &mut ProbeScript, purpose: LoadPurpose, trace: &Trace, step: &Step) {
        // Who opens a file by its path makes no difference to the search.
        let is_by_path =
            step.action != Action::Plugin && step.names.iter().all(|name| name.contains('/'));
        let caller = if step.caller == ObjectId::PROGRAM || is_by_path {
            String::new()
        } else {
            self.place.real(&trace.objects[step.caller].path)
        };
        let names: Vec<String> = step
            .names
            .iter()
            .map(|name| self.place.real(name))
            .collect();
        script.load(purpose, &caller, step.mode, &names);
    }

    /// Asks which file answers each name that the step was predicted to search for.
    fn expect(&mut self, id: CheckId, step: &Step, script: &mut ProbeScript) {
        let Some(outcome) = success_of(step) else {
            return;
        };
        let check = &mut self.plan.checks[id.0];
        let trace = check.trace;
        for load in &trace.loads[outcome.loads.clone()] {
            let Some((object, stage)) = load.found else {
                continue;
            };
            let object = &trace.objects[object];
            let is_searched = stage != Stage::Path && !load.name.contains('/');
            if is_searched && object.file().is_some() && !check.expected.contains_key(&*load.name) {
                check.expected.insert(&load.name, &object.path);
                script.which(&load.name);
            }
        }
    }

    /// Repeats the step `last`, after the loads that it stands on.
    fn prepare(&self, trace: &Trace, last: Option<StepId>) -> ProbeScript {
        let mut chain = Vec::new();
        let mut next = last;
        while let Some(id) = next {
            let step = &trace.steps[id];
            if is_isolated(step) {
                chain.push(step);
            }
            next = step.after;
        }
        let mut script = ProbeScript::default();
        for step in chain.into_iter().rev() {
            self.load(&mut script, LoadPurpose::Means, trace, step);
        }
        script.ready();
        script
    }

    /// The plugins, the other extension modules and the calls.
    fn later_checks(&mut self, process: Current<'a>) -> ProbeScript {
        let trace = process.trace;
        let mut script = ProbeScript::default();
        for (index, step) in trace.steps.iter_enumerated() {
            if !step.counts() {
                continue;
            }
            if is_isolated(step) && !step.names.is_empty() {
                self.check_load(&mut script, process, index);
            }
            let Some(outcome) = success_of(step) else {
                continue;
            };
            for object in &trace.objects {
                if object
                    .load
                    .is_some_and(|load| outcome.loads.contains(&load))
                {
                    self.check_calls(&mut script, process, index, object);
                }
            }
        }
        let samples: Vec<_> = self
            .samples
            .extract_if(.., |samples| Arc::ptr_eq(samples.trace, trace))
            .collect();
        for samples in samples {
            self.check_device_code(&mut script, process, samples);
        }
        if self.options.require_gpu
            && !trace
                .steps
                .iter()
                .any(|step| is_essential(step) && step.failed())
        {
            self.check_driver(&mut script, process);
        }
        script
    }

    fn check_load(&mut self, script: &mut ProbeScript, process: Current<'a>, index: StepId) {
        let trace = process.trace;
        let step = &trace.steps[index];
        let id = self.add(process, check_name(trace, step), CheckKind::Load(index));
        let mut inner = self.prepare(trace, step.after);
        self.load(&mut inner, LoadPurpose::Check, trace, step);
        self.expect(id, step, &mut inner);
        self.isolate(script, id, &inner);
    }

    /// The catalog's calls into a `library` that `step` loads. They are made once, in whichever process.
    fn check_calls(
        &mut self,
        script: &mut ProbeScript,
        process: Current<'a>,
        step: StepId,
        library: &'a Object,
    ) {
        let name = paths::without_hash(library.name());
        let calls: Vec<&Call> = self
            .target
            .catalog
            .calls
            .iter()
            .filter(|call| call.library.matches(&name))
            .collect();
        if library.file().is_none() || calls.is_empty() || !self.called.insert(&library.path) {
            return;
        }
        let mut ready = self.prepare(process.trace, Some(step));
        ready.use_library(&self.place.real(&library.path));
        for call in calls {
            self.check_call(script, process, call, ready.clone());
        }
    }

    /// `inner` has loaded the library.
    fn check_call(
        &mut self,
        script: &mut ProbeScript,
        process: Current<'a>,
        call: &'a Call,
        mut inner: ProbeScript,
    ) {
        let driver = &self.options.driver;
        if call.gpu {
            self.check_driver(script, process);
            inner.use_driver(&driver.library);
            inner.calls(driver.start.iter().chain(&call.steps));
        } else {
            inner.calls(call.steps.iter());
        }
        let id = self.add(process, call.name.clone(), CheckKind::Call(call));
        self.isolate(script, id, inner.pass());
    }

    fn check_device_code(
        &mut self,
        script: &mut ProbeScript,
        process: Current<'a>,
        samples: Samples<'a>,
    ) {
        self.check_driver(script, process);
        let driver = &self.options.driver;
        let mut inner = self.prepare(process.trace, None);
        inner.use_driver(&driver.library);
        let loads = samples.steps(&self.place.real(samples.path), driver);
        inner.calls(driver.start.iter().chain(&driver.describe).chain(&loads));
        let name = format!("device code of {}", paths::file_name(samples.path));
        let id = self.add(process, name, CheckKind::DeviceCode(samples));
        self.isolate(script, id, inner.pass());
    }

    /// The driver is initialised on its own once, in the first process that needs it and has a loader.
    fn check_driver(&mut self, script: &mut ProbeScript, process: Current<'a>) {
        if process.trace.system.is_none() || self.driver_tried {
            return;
        }
        self.driver_tried = true;
        let mut inner = self.prepare(process.trace, None);
        inner.use_driver(&self.options.driver.library);
        inner.calls(self.options.driver.start.iter());
        let id = self.add(
            process,
            "initialise the GPU driver".to_owned(),
            CheckKind::Driver,
        );
        self.isolate(script, id, inner.pass());
    }
}
