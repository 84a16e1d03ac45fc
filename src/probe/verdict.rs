//! Decides what each check's records mean, and where they contradict the prediction.

use super::Status::{self, Failed, Passed, Skipped};
use super::device_code::{Comparison, Samples};
use super::plan::{Place, Plan, Planned, Subject};
use super::protocol::{CheckId, Record};
use super::records::{CheckLog, Transcript, death};
use super::{Check, Disagreement, Options, Probed, raised};
use crate::catalog::{Call, CallStep, DriverProbe, Returns};
use crate::diagnose::{Cause, Problem, problems_of_step};
use crate::judge::is_essential;
use crate::judge::{self, Effect};
use crate::loader::{Failure, Stage};
use crate::model::Target;
use crate::simulate::{Action, Host, Reliance, Step, StepId, Trace};

/// What glibc, musl and AddressSanitizer say of a library that must be there when its process starts.
const START_UP_ONLY: [&str; 3] = [
    "in static TLS block",
    "initial-exec TLS",
    "does not come first",
];

pub fn judge(
    probed: &mut Probed,
    target: &Target,
    plan: &Plan,
    place: &Place,
    transcript: &Transcript,
    options: &Options,
) {
    let (silence, driver, has_gpu) = (CheckLog::default(), &options.driver, options.host.has_gpu);
    let log = |id: CheckId| transcript.checks.get(&id).unwrap_or(&silence);
    for (id, planned) in plan.checks.iter().enumerate() {
        let (own, process) = (log(CheckId(id)), log(planned.process));
        let judge = Judge {
            target,
            driver,
            has_gpu,
            planned,
            log: own,
            process,
        };
        let has_begun = own.has(&[Record::Began, Record::Passed, Record::LoadFailed]);
        let verdict = match &planned.subject {
            Subject::Impossible(why) => Some((Skipped, (*why).to_owned())),
            Subject::Entry => judge.entry(),
            // Its module's import has the verdict.
            Subject::ConsoleScript if !process.has(&[Record::Passed]) => None,
            Subject::DirectLoad(_) if process.first(Record::ImportRaised).is_none() => None,
            // A process that did not come up has its one failure already.
            _ if !has_begun && !process.has(&[Record::Passed, Record::ImportRaised]) => None,
            _ if !has_begun => Some((
                Skipped,
                format!("its process ended first: {}", death(process, process)),
            )),
            Subject::Load(_) | Subject::Call(_)
                if !own.has(&[Record::Ready, Record::Impossible]) =>
            {
                let why = own
                    .first(Record::MeansFailed)
                    .filter(|_| own.first(Record::Exited) == Some("0"))
                    .map_or_else(|| judge.death(), str::to_owned);
                Some((Skipped, format!("what it stands on does not load: {why}")))
            }
            Subject::ConsoleScript => judge.entry(),
            Subject::Load(step) | Subject::DirectLoad(step) => Some(judge.load(*step)),
            Subject::Call(call) => Some(match judge.call(Some(call)) {
                (Failed, why) if call.driver && !has_gpu => {
                    (Skipped, format!("no GPU driver: {why}"))
                }
                verdict => verdict,
            }),
            Subject::Driver => Some(judge.call(None)),
            Subject::DeviceCode(samples) => {
                Some(judge.device_code(samples, &mut probed.disagreements))
            }
        };
        let Some((status, reason)) = verdict else {
            continue;
        };
        probed.gpu |= matches!(
            planned.subject,
            Subject::Driver | Subject::Call(Call { gpu: true, .. })
        ) && status == Passed;
        probed
            .disagreements
            .extend(judge.disagreements(place, status));
        let reason = place.simulated(&reason);
        let reason = target.scope.site.as_ref().map_or(reason.clone(), |site| {
            reason.replace(&format!("{site}/"), "")
        });
        // A stand-in for a host is not itself under test.
        let is_known = || {
            probed.checks.iter().any(|check| {
                *check.entry == *planned.trace.entry.name && check.name == planned.name
            })
        };
        if !(planned.trace.entry.is_hosted()
            && matches!(planned.subject, Subject::Entry)
            && (status == Passed || is_known()))
        {
            probed.checks.push(Check {
                entry: planned.trace.entry.name.to_string(),
                name: planned.name.clone(),
                status,
                reason,
            });
        }
    }
}

struct Judge<'a> {
    target: &'a Target,
    driver: &'a DriverProbe,
    has_gpu: bool,
    planned: &'a Planned<'a>,
    log: &'a CheckLog,
    process: &'a CheckLog,
}

impl Judge<'_> {
    fn trace(&self) -> &std::sync::Arc<Trace> {
        self.planned.trace
    }

    /// A check without a child of its own ends with its process.
    fn death(&self) -> String {
        death(
            if self.log.first(Record::Exited).is_some() {
                self.log
            } else {
                self.process
            },
            self.log,
        )
    }

    /// The loader's error. Of alternatives, one whose own file was found says most.
    fn error(&self) -> String {
        let errors = || self.log.all(&[Record::LoadFailed]).map(|(error, _)| error);
        let own_name = self.planned.name.split(' ').nth(1).unwrap_or_default();
        let tried = if let Subject::Load(step) = self.planned.subject {
            &self.trace().steps[step].names[..]
        } else {
            &[]
        };
        let is_absent = |error: &str| {
            let is_about = |name: &String| {
                error.contains(&format!("{}:", crate::base::paths::file_name(name)))
            };
            error.contains("No such file") && (tried.is_empty() || tried.iter().any(is_about))
        };
        let telling = errors()
            .find(|error| !is_absent(error))
            .or_else(|| errors().find(|error| error.starts_with(&format!("{own_name}:"))));
        telling
            .or(errors().next())
            .map_or_else(|| self.death(), str::to_owned)
    }

    /// Why a failure is not the target's: it lacks only what was assumed to come from elsewhere, or nothing but the
    /// probe would open it.
    fn excuse(&self, error: &str) -> Option<String> {
        let is_alone = matches!(self.planned.subject, Subject::Load(step) if self.trace().steps[step].action == Action::Open);
        if is_alone && START_UP_ONLY.iter().any(|words| error.contains(words)) {
            return Some(format!("it is meant to be linked or preloaded: {error}"));
        }
        let (trace, is_miss) = (
            self.trace(),
            error.contains("No such file") || error.contains("cannot open shared object"),
        );
        let named = |name: &str| is_miss && error.contains(&format!("{name}:"));
        let mut assumed = trace
            .loads
            .iter()
            .filter(|load| named(&load.name))
            .filter_map(|load| Some((&load.name, load.found?.1)));
        let outside = assumed.find_map(|(name, stage)| match stage {
            Stage::Driver => Some(format!("{name} comes from a GPU driver, and there is none")),
            Stage::Provided | Stage::Baseline => Some(format!(
                "{name} is taken to be on the user's machine, and is not on this one"
            )),
            _ => None,
        });
        let unsupplied = |problem: Problem| match problem.cause() {
            Some(Cause::Unsupplied { requirement }) if named(&problem.name) => Some(format!(
                "{} should come with {requirement}: use --resolve or --with",
                problem.name
            )),
            _ => None,
        };
        outside.or_else(|| {
            trace
                .steps
                .indices()
                .flat_map(|step| problems_of_step(self.target, trace, step))
                .find_map(unsupplied)
        })
    }

    fn entry(&self) -> Option<(Status, String)> {
        if self.log.first(Record::Passed).is_some() {
            return Some((Passed, String::new()));
        } else if self.log.first(Record::HasCapabilities).is_some() {
            return Some((
                Skipped,
                "a program with file capabilities cannot be stopped before main".to_owned(),
            ));
        } else if let Some((error, blame)) = self.log.all(&[Record::ImportRaised]).next() {
            return Some(raised::verdict(
                self.target,
                &self.trace().entry,
                error,
                blame,
            ));
        }
        let entry = &self.trace().entry;
        if entry.is_command && !entry.imports.is_empty() && self.log.timed_out() {
            return Some((
                Skipped,
                "it still ran at the time-out, as a server without a main guard does".to_owned(),
            ));
        }
        let error = self.error();
        let is_spare = self.trace().system.is_none()
            && matches!(&self.trace().entry.host, Host::Program(path) if self.target.builds().is_spare(path));
        Some(match self.excuse(&error) {
            Some(excuse) => (Skipped, excuse),
            None if self.trace().entry.is_hosted() => {
                (Skipped, format!("its host does not start: {error}"))
            }
            None if is_spare => (
                Skipped,
                format!("it is a build for another system: {error}"),
            ),
            None => (Failed, error),
        })
    }

    fn load(&self, id: StepId) -> (Status, String) {
        let step = &self.trace().steps[id];
        if self.log.first(Record::Passed).is_some() {
            return (Passed, String::new());
        } else if let Some(why) = self.log.first(Record::Impossible) {
            return (Skipped, why.to_owned());
        }
        let error = self.error();
        let problems = problems_of_step(self.target, self.trace(), id);
        let is_reported = problems.iter().any(|problem| problem.severity.is_problem());
        let is_required =
            judge::fails_with(step, Effect::Absent) || (is_essential(step) && !step.failed());
        let is_unversioned = (error.contains("undefined symbol") && !error.contains(", version"))
            || error.contains("symbol not found");
        match self.excuse(&error) {
            Some(excuse) => (Skipped, excuse),
            None if step.action == Action::Open && is_unversioned && !is_reported => (
                Skipped,
                format!("it needs a host that is not known: {error}"),
            ),
            None if self.trace().entry.is_hosted() && step.context.reliance() < Reliance::Full => {
                (Skipped, format!("nothing was seen to load it: {error}"))
            }
            None if is_reported || is_required => (Failed, error),
            None => (Skipped, format!("optional: {error}")),
        }
    }

    /// `None` is the initialisation of the driver.
    fn call(&self, call: Option<&Call>) -> (Status, String) {
        let (log, driver) = (self.log, self.driver);
        let no_gpu = match (
            log.first(Record::DriverMissing),
            log.all(&[Record::CallFailed]).next(),
        ) {
            (Some(error), _) if self.has_gpu => {
                return (
                    Failed,
                    format!("this machine has a GPU, but its driver does not load: {error}"),
                );
            }
            (None, Some((code, function))) if function == driver.no_device.function => {
                driver.no_device.include(code) || !self.has_gpu
            }
            (None, Some((code, function))) if function == driver.no_driver.function => {
                driver.no_driver.include(code) && !self.has_gpu
            }
            (error, _) => {
                error.is_some()
                    || log.first(Record::NotExported) == Some(&driver.no_device.function)
            }
        };
        match (
            log.all(&[Record::CallFailed]).next(),
            log.first(Record::NotExported),
            log.first(Record::Impossible),
        ) {
            _ if no_gpu => (Skipped, "no GPU".to_owned()),
            (Some((code, function)), ..) => (Failed, format!("{function} returned {code}")),
            (_, Some(function), _) => (Skipped, format!("the library does not export {function}")),
            (.., Some(why)) => (Skipped, why.to_owned()),
            _ if log.first(Record::Passed).is_none() => (Failed, self.death()),
            _ => self.compare(call.map_or(&[], |call| &call.steps)),
        }
    }

    fn device_code(
        &self,
        samples: &Samples,
        disagreements: &mut Vec<Disagreement>,
    ) -> (Status, String) {
        let values = self
            .log
            .all(&[Record::Value, Record::Returned])
            .filter_map(|(value, _)| value.parse().ok());
        let (verdict, values) = (self.call(None), values.collect::<Vec<_>>());
        let compared = samples
            .compare(self.target, self.driver, &values)
            .filter(|_| verdict.0 == Passed);
        let Some(Comparison {
            status,
            reason,
            surprises,
        }) = compared
        else {
            return verdict;
        };
        disagreements.extend(surprises.into_iter().map(|(held, fits)| Disagreement {
            entry: self.trace().entry.name.to_string(),
            name: self.planned.name.clone(),
            predicted: fits.then(|| held.clone()),
            actual: (!fits).then_some(held),
        }));
        (status, reason)
    }

    fn compare(&self, steps: &[CallStep]) -> (Status, String) {
        let mut values = self
            .log
            .all(&[Record::Returned, Record::Value])
            .map(|(value, _)| value.parse::<i32>().unwrap_or(0));
        let mut shown = Vec::new();
        for step in steps {
            match step {
                CallStep::Call {
                    result: Returns::Anything,
                    ..
                } => drop(values.next()),
                CallStep::Call {
                    result: Returns::Shown,
                    ..
                } => shown.extend(values.next()),
                CallStep::Show(names) => shown.extend(values.by_ref().take(names.len())),
                CallStep::Expect(name, expected) => {
                    let actual: Vec<f32> = values
                        .by_ref()
                        .take(expected.len())
                        .map(|bits| f32::from_bits(bits as u32))
                        .collect();
                    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-3 * b.abs().max(1.0);
                    if actual.len() != expected.len() || !actual.iter().zip(expected).all(is_close)
                    {
                        return (
                            Failed,
                            format!("{name} is {actual:?}, and should be {expected:?}"),
                        );
                    }
                }
                _ => {}
            }
        }
        (
            Passed,
            shown
                .iter()
                .map(i32::to_string)
                .collect::<Vec<_>>()
                .join("."),
        )
    }

    fn disagreements(&self, place: &Place, status: Status) -> Vec<Disagreement> {
        let (target, trace) = (self.target, self.trace());
        let differ = |name: &str, predicted: Option<&str>, actual: Option<&str>| Disagreement {
            entry: trace.entry.name.to_string(),
            name: name.to_owned(),
            predicted: predicted.map(|path| target.show(path)),
            actual: actual.map(|path| target.show(path)),
        };
        let mut found = Vec::new();
        for (name, actual) in self
            .log
            .all(&[Record::Resolved])
            .map(|(name, path)| (name, place.simulated(path)))
        {
            let Some(predicted) = self.planned.expected.get(name) else {
                continue;
            };
            let same = target
                .tree
                .file(predicted)
                .zip(target.tree.file(&actual))
                .is_some_and(|(a, b)| std::sync::Arc::ptr_eq(a, b));
            found.extend((!same).then(|| differ(name, Some(predicted), Some(&actual))));
        }

        // A constructor may make a plugin's dlopen, or a deferred call, so any predicted fault explains a failed start.
        let has_faults = || trace.system.is_none() || trace.failure_count() > 0;
        let is_fatal = |step: &Step| {
            step.open.is_none() && !matches!(step.action, Action::Plugin) && is_essential(step)
        };
        let (should_fail, may_fail, file) = match self.planned.subject {
            Subject::Entry if !trace.entry.is_hosted() => (
                trace
                    .steps
                    .iter()
                    .any(|step| is_fatal(step) && step.failed()),
                has_faults(),
                trace.package_file(),
            ),
            Subject::Load(step) | Subject::DirectLoad(step) => {
                let step = &trace.steps[step];
                let last = step.outcomes.last();
                let is_doubtful = last.is_some_and(|last| {
                    last.failures
                        .iter()
                        .any(|fault| !matches!(fault, Failure::Load(_)))
                });
                (
                    step.load_failed(),
                    step.load_failed() || is_doubtful,
                    last.and_then(|last| last.object)
                        .map(|id| &*trace.objects[id].path),
                )
            }
            _ => return found,
        };
        let (loaded, refused) = (
            self.log.first(Record::Passed).is_some(),
            self.log.first(Record::LoadFailed).is_some() || status == Status::Failed,
        );
        if loaded && should_fail {
            found.push(differ(
                &self.planned.name,
                None,
                file.or(Some("(a file outside the target)")),
            ));
        } else if refused
            && !loaded
            && !may_fail
            && self.excuse(&self.error()).is_none()
            && self.is_loader_error()
        {
            found.push(differ(&self.planned.name, file, None));
        }
        found
    }

    /// An exception, a crash or a constructor's own complaint says nothing about which file is loaded.
    fn is_loader_error(&self) -> bool {
        if self.log.has(&[Record::ImportRaised]) {
            return false;
        }
        let error = self.error();
        self.log.first(Record::LoadFailed).is_some()
            || [
                "error while loading",
                "Error loading shared",
                "Error relocating",
                "not found",
            ]
            .iter()
            .any(|text| error.contains(text))
    }
}
