//! Decides what each check's records mean.

use super::device_code::Samples;
use super::plan::{CheckKind, Place, Planned, ProbePlan};
use super::protocol::{CheckId, Record};
use super::records::{CheckLog, Transcript, death};
use super::{CheckResult, Disagreement, Options, Probed, Status, calls, disagreement, raised};
use crate::base::paths;
use crate::catalog::Call;
use crate::diagnose::{Cause, problems_of_step};
use crate::judge::{self, Effect, is_essential};
use crate::loader::Stage;
use crate::model::Target;
use crate::simulate::{Action, Host, Reliance, Step, StepId};

/// What glibc, musl and AddressSanitizer say of a library that must be there when its process starts.
const START_UP_ONLY: [&str; 3] = [
    "in static TLS block",
    "initial-exec TLS",
    "does not come first",
];

/// What the loaders say when they cannot start a program.
const LOADER_ERRORS: [&str; 4] = [
    "error while loading",
    "Error loading shared",
    "Error relocating",
    "not found",
];

/// Adds the plan's checks to `probed`, and where they contradict the prediction.
pub fn judge(
    probed: &mut Probed,
    target: &Target,
    plan: &ProbePlan,
    place: &Place,
    transcript: &Transcript,
    options: &Options,
) {
    let silence = CheckLog::default();
    for (id, planned) in plan.checks.iter().enumerate() {
        let check = FinishedCheck {
            target,
            options,
            planned,
            log: transcript.checks.get(&CheckId(id)).unwrap_or(&silence),
            process: transcript.checks.get(&planned.process).unwrap_or(&silence),
        };
        let Some(mut result) = check.result(&mut probed.disagreements) else {
            continue;
        };
        let uses_gpu = matches!(
            planned.kind,
            CheckKind::Driver | CheckKind::Call(Call { gpu: true, .. })
        );
        probed.gpu |= uses_gpu && result.status == Status::Passed;
        probed
            .disagreements
            .extend(disagreement::other_files(target, planned, check.log, place));
        probed.disagreements.extend(check.surprise(result.status));
        if is_worth_listing(probed, planned, result.status) {
            result.reason = place.simulated(&result.reason);
            if let Some(site) = &target.scope.site {
                result.reason = result.reason.replace(&format!("{site}/"), "");
            }
            probed
                .checks
                .push(result.named(&planned.trace.entry.name, &planned.name));
        }
    }
}

/// A stand-in for a host is not itself under test, so its start is listed only if it does not pass, and only once.
fn is_worth_listing(probed: &Probed, planned: &Planned, status: Status) -> bool {
    let entry = &planned.trace.entry;
    if !entry.is_hosted() || !matches!(planned.kind, CheckKind::Entry) {
        return true;
    }
    status != Status::Passed
        && !probed
            .checks
            .iter()
            .any(|check| *check.entry == *entry.name && check.name == planned.name)
}

/// A check with what it has reported.
struct FinishedCheck<'a> {
    target: &'a Target,
    options: &'a Options,
    planned: &'a Planned<'a>,
    log: &'a CheckLog,
    /// The log of the process that it was made in.
    process: &'a CheckLog,
}

impl FinishedCheck<'_> {
    /// `None` where another check has the verdict.
    fn result(&self, disagreements: &mut Vec<Disagreement>) -> Option<CheckResult> {
        let Self { log, process, .. } = *self;
        let has_begun = log.has(&[Record::Began, Record::Passed, Record::LoadFailed]);
        Some(match &self.planned.kind {
            CheckKind::Impossible(why) => CheckResult::skipped(*why),
            CheckKind::Entry => self.entry(),
            // Its module's import has the verdict.
            CheckKind::ConsoleScript if !process.has(&[Record::Passed]) => return None,
            CheckKind::DirectLoad(_) if !process.has(&[Record::ImportRaised]) => return None,
            // A process that did not come up has its one failure already.
            _ if !has_begun && !process.has(&[Record::Passed, Record::ImportRaised]) => {
                return None;
            }
            _ if !has_begun => CheckResult::skipped(format!(
                "its process ended first: {}",
                death(process, process)
            )),
            CheckKind::Load(_) | CheckKind::Call(_)
                if !log.has(&[Record::Ready, Record::Impossible]) =>
            {
                self.unprepared()
            }
            CheckKind::ConsoleScript => self.entry(),
            CheckKind::Load(step) | CheckKind::DirectLoad(step) => self.load(*step),
            CheckKind::Call(call) => self.call(call),
            CheckKind::Driver => calls::result(log, process, &[], self.options),
            CheckKind::DeviceCode(samples) => self.device_code(samples, disagreements),
        })
    }

    /// The check did not get past the loads that prepare it.
    fn unprepared(&self) -> CheckResult {
        let why = match self.log.first(Record::MeansFailed) {
            Some(error) if self.log.first(Record::Exited) == Some("0") => error.to_owned(),
            _ => self.log.death_within(self.process),
        };
        CheckResult::skipped(format!("what it stands on does not load: {why}"))
    }

    /// The step that the check repeats in a child of its own.
    fn isolated_step(&self) -> Option<&Step> {
        let CheckKind::Load(step) = self.planned.kind else {
            return None;
        };
        Some(&self.planned.trace.steps[step])
    }

    /// The loader's error. Of alternatives, one whose own file was found says most.
    fn error(&self) -> String {
        let errors: Vec<&str> = self
            .log
            .all(&[Record::LoadFailed])
            .map(|(error, _)| error)
            .collect();
        let checked_name = self.planned.name.split(' ').nth(1).unwrap_or_default();
        let best = errors
            .iter()
            .find(|error| !self.says_absent(error))
            .or_else(|| {
                errors
                    .iter()
                    .find(|error| error.starts_with(&format!("{checked_name}:")))
            })
            .or(errors.first());
        match best {
            Some(error) => (*error).to_owned(),
            None => self.log.death_within(self.process),
        }
    }

    /// Whether the error says only that one of the names that were tried has no file.
    fn says_absent(&self, error: &str) -> bool {
        let tried = self.isolated_step().map_or(&[][..], |step| &step.names);
        error.contains("No such file")
            && (tried.is_empty()
                || tried
                    .iter()
                    .any(|name| error.contains(&format!("{}:", paths::file_name(name)))))
    }

    /// Why a failure is not the target's: it lacks only what was assumed to come from elsewhere, or nothing but the
    /// probe would open it.
    fn excuse(&self, error: &str) -> Option<String> {
        let is_alone = self
            .isolated_step()
            .is_some_and(|step| step.action == Action::Open);
        if is_alone && START_UP_ONLY.iter().any(|words| error.contains(words)) {
            return Some(format!("it is meant to be linked or preloaded: {error}"));
        }
        if !error.contains("No such file") && !error.contains("cannot open shared object") {
            return None;
        }
        let trace = self.planned.trace;
        for load in &trace.loads {
            let name = &load.name;
            if !error.contains(&format!("{name}:")) {
                continue;
            }
            match load.found {
                Some((_, Stage::Driver | Stage::DriverFolder)) => {
                    return Some(format!("{name} comes from a GPU driver, and there is none"));
                }
                Some((_, Stage::Provided | Stage::Baseline)) => {
                    return Some(format!(
                        "{name} is taken to be on the user's machine, and is not on this one"
                    ));
                }
                _ => {}
            }
        }
        for step in trace.steps.indices() {
            for problem in problems_of_step(self.target, trace, step) {
                let name = &problem.name;
                if let Some(Cause::Unsupplied { requirement }) = problem.cause()
                    && error.contains(&format!("{name}:"))
                {
                    return Some(format!(
                        "{name} should come with {requirement}: use --resolve or --with"
                    ));
                }
            }
        }
        None
    }

    /// The start of a program, an import, or the load of a console script.
    fn entry(&self) -> CheckResult {
        let trace = self.planned.trace;
        let entry = &trace.entry;
        if self.log.has(&[Record::Passed]) {
            return CheckResult::passed();
        }
        if self.log.has(&[Record::HasCapabilities]) {
            return CheckResult::skipped(
                "a program with file capabilities cannot be stopped before main",
            );
        }
        if let Some((error, blame)) = self.log.all(&[Record::ImportRaised]).next() {
            if !self.target.startup.mounts.is_empty() && !disagreement::is_predicted_to_fail(trace)
            {
                return CheckResult::skipped(format!(
                    "it may need what is mounted at run time: {error}"
                ));
            }
            return raised::verdict(self.target, entry, error, blame);
        }
        if entry.is_command && !entry.imports.is_empty() && self.log.timed_out() {
            return CheckResult::skipped(
                "it still ran at the time-out, as a server without a main guard does",
            );
        }
        let error = self.error();
        if let Some(excuse) = self.excuse(&error) {
            return CheckResult::skipped(excuse);
        }
        if entry.is_hosted() {
            return CheckResult::skipped(format!("its host does not start: {error}"));
        }
        if trace.system.is_none()
            && let Host::Program(path) = &entry.host
            && self.target.builds().is_spare(path)
        {
            return CheckResult::skipped(format!("it is a build for another system: {error}"));
        }
        CheckResult::failed(error)
    }

    fn load(&self, id: StepId) -> CheckResult {
        if self.log.has(&[Record::Passed]) {
            return CheckResult::passed();
        }
        if let Some(why) = self.log.first(Record::Impossible) {
            return CheckResult::skipped(why);
        }
        let error = self.error();
        if let Some(excuse) = self.excuse(&error) {
            return CheckResult::skipped(excuse);
        }
        let trace = self.planned.trace;
        let step = &trace.steps[id];
        let problems = problems_of_step(self.target, trace, id);
        let is_reported = problems.iter().any(|problem| problem.severity.is_problem());
        let lacks_unversioned_symbol = (error.contains("undefined symbol")
            && !error.contains(", version"))
            || error.contains("symbol not found");
        if step.action == Action::Open && lacks_unversioned_symbol && !is_reported {
            return CheckResult::skipped(format!("it needs a host that is not known: {error}"));
        }
        if trace.entry.is_hosted() && step.context.reliance() < Reliance::Full {
            return CheckResult::skipped(format!("nothing was seen to load it: {error}"));
        }
        let is_required =
            judge::fails_with(step, Effect::Absent) || (is_essential(step) && !step.failed());
        if is_reported || is_required {
            return CheckResult::failed(error);
        }
        CheckResult::skipped(format!("optional: {error}"))
    }

    fn call(&self, call: &Call) -> CheckResult {
        let result = calls::result(self.log, self.process, &call.steps, self.options);
        if result.status == Status::Failed && call.driver && !self.options.host.has_gpu {
            return CheckResult::skipped(format!("no GPU driver: {}", result.reason));
        }
        result
    }

    fn device_code(&self, samples: &Samples, disagreements: &mut Vec<Disagreement>) -> CheckResult {
        let result = calls::result(self.log, self.process, &[], self.options);
        if result.status != Status::Passed {
            return result;
        }
        let values: Vec<u32> = self
            .log
            .all(&[Record::Value, Record::Returned])
            .filter_map(|(value, _)| value.parse().ok())
            .collect();
        let Some(comparison) = samples.compare(self.target, &self.options.driver, &values) else {
            return result;
        };
        let Planned { trace, name, .. } = self.planned;
        for surprise in comparison.surprises {
            disagreements.push(Disagreement::about(
                &trace.entry.name,
                name,
                &surprise.images,
                surprise.was_predicted_to_load,
            ));
        }
        comparison.result
    }

    /// A load that succeeds where it should fail, or that the loader refuses where nothing was predicted to go wrong.
    fn surprise(&self, status: Status) -> Option<Disagreement> {
        let Planned { trace, name, .. } = self.planned;
        let prediction = disagreement::predict(self.planned)?;
        let mut surprise = Disagreement {
            entry: trace.entry.name.to_string(),
            name: name.clone(),
            predicted: None,
            actual: None,
        };
        if self.log.has(&[Record::Passed]) {
            if !prediction.must_fail {
                return None;
            }
            surprise.actual = Some(
                self.target
                    .show(prediction.file.unwrap_or("(a file outside the target)")),
            );
            return Some(surprise);
        }
        let is_refused = self.log.has(&[Record::LoadFailed]) || status == Status::Failed;
        if !is_refused
            || prediction.may_fail
            || self.excuse(&self.error()).is_some()
            || !self.is_loader_error()
        {
            return None;
        }
        surprise.predicted = prediction.file.map(|file| self.target.show(file));
        Some(surprise)
    }

    /// An exception, a crash or a constructor's own complaint says nothing about which file is loaded.
    fn is_loader_error(&self) -> bool {
        if self.log.has(&[Record::ImportRaised]) {
            return false;
        }
        let error = self.error();
        self.log.has(&[Record::LoadFailed])
            || LOADER_ERRORS.iter().any(|words| error.contains(words))
    }
}
