//! Starts the image's own command, start-up scripts and all, and stops it before the `main` of its final program.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::plan::{Place, ProbePlan};
use super::preload::{SETUID_OR_SETGID, append, bypasses_libc_start, has_libdl_apart};
use super::protocol::{CheckId, Record};
use super::records::{CheckLog, death};
use super::script::{ProbeScript, SupervisedProcess};
use super::{CheckResult, Disagreement, Probed, Status};
use crate::base::paths;
use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Refused, Run};
use crate::model::{Target, USUAL_PATH};
use crate::simulate::{Trace, start_with};

const CHECK_NAME: &str = "start the command";
/// A shell's statuses for what it cannot execute or find; the loader's is the second too.
const CANNOT_START: [i32; 2] = [126, 127];

pub struct CommandCheck<'a> {
    pub id: CheckId,
    pub target: &'a Target,
    /// What the command was predicted to do.
    pub run: &'a Run,
    pub traces: &'a [Arc<Trace>],
    pub is_emulated: bool,
}

impl CommandCheck<'_> {
    /// Whether the command is predicted to fail before its final program starts.
    fn is_refused(&self) -> bool {
        let shells = &self.target.catalog.programs.shells;
        let reaches_end =
            self.run.launches.iter().any(|launch| {
                launch.is_final && !shells.matches(paths::file_name(&launch.program))
            });
        // What a Python is told to run is looked for only after its `main` has begun.
        self.run.refusals.iter().any(|refusal| {
            refusal.guard == Guard::None
                && refusal.why != Refused::NoModule
                && !(reaches_end && refusal.site.is_none())
        })
    }

    fn programs(&self, is_wanted: impl Fn(&Launch) -> bool) -> BTreeSet<String> {
        self.run
            .launches
            .iter()
            .filter(|launch| is_wanted(launch))
            .filter_map(|launch| self.target.tree.real_path(&launch.program))
            .collect()
    }

    /// The command is followed again with something in LD_PRELOAD, since unsetting what was never set leaves no sign.
    fn keeps_agent(&self) -> bool {
        let command = &self.target.startup.command;
        let mut variables = command.variables.clone();
        append(&mut variables, "LD_PRELOAD", "agent.so");
        let with_agent = start_with(self.target, &variables, &command.words).launches;
        with_agent.len() == self.run.launches.len()
            && with_agent
                .iter()
                .zip(&self.run.launches)
                .all(|(launch, without)| {
                    launch.program == without.program
                        && launch.variables.get("LD_PRELOAD") == variables.get("LD_PRELOAD")
                })
    }

    fn can_be_stopped(&self, program: &str) -> bool {
        let Some(file) = self.target.tree.file(program) else {
            return false;
        };
        // The agent gets the programs as a list with colons between them.
        if file.mode & SETUID_OR_SETGID != 0 || program.contains(':') {
            return false;
        }
        file.elf()
            .is_some_and(|elf| elf.interpreter.is_some() && elf.arch == self.target.arch)
    }

    /// Why the final program might run on.
    fn obstacle(&self) -> Option<&'static str> {
        if self.is_emulated {
            return Some("what a script starts would leave qemu, so each program is started alone");
        }
        if self.is_refused() {
            return None;
        }
        if !self.target.startup.mounts.is_empty() {
            return Some("it may need what is mounted at run time");
        }
        let finals = self.programs(|launch| launch.is_final);
        if finals.is_empty() || !self.run.gaps.is_empty() {
            return Some("its start-up script could not be followed to its program");
        }
        if !finals.iter().all(|program| self.can_be_stopped(program)) {
            return Some("its program cannot be stopped before main");
        }
        if !self.keeps_agent() {
            return Some("its start-up script changes LD_PRELOAD");
        }
        None
    }

    /// Adds the process and its agent's script, unless there is no command or it could not be stopped.
    pub fn add_to(&self, plan: &mut ProbePlan, place: &Place, seconds: u32) {
        let startup = &self.target.startup;
        if startup.command.words.is_empty() || self.obstacle().is_some() {
            return;
        }
        let variables = self.variables(place);
        let mut arguments = startup.command.words.clone();
        if let Some(program) = self.find_program(&arguments[0], &variables["PATH"]) {
            arguments[0] = program;
        }
        plan.processes.process(&SupervisedProcess {
            id: self.id,
            seconds_to_start: seconds,
            seconds_in_all: seconds,
            preloads_agent: true,
            is_repeat: false,
            folder: startup.working_folder.clone(),
            arguments,
            variables: variables
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect(),
        });
        let mut script = ProbeScript::default();
        script.begin(self.id).pass();
        plan.scripts.insert(self.id.to_string(), script);
    }

    /// The file that the command's first word stands for. The supervisor searches no PATH.
    fn find_program(&self, word: &str, search_path: &str) -> Option<String> {
        if let Some(first) = self.run.launches.first()
            && paths::file_name(&first.program) == word
        {
            return Some(first.program.clone());
        }
        if word.contains('/') {
            return None;
        }
        search_path
            .split(':')
            .map(|folder| paths::join(folder, word))
            .find(|path| self.target.tree.file(path).is_some())
    }

    /// The command's variables, which always include PATH, with those that bring in the agent and instruct it.
    fn variables(&self, place: &Place) -> BTreeMap<String, String> {
        let target = self.target;
        let kit = &place.kit;
        let mut variables = target.startup.command.variables.clone();
        variables.retain(|_, value| !value.is_empty());
        variables
            .entry("PATH".to_owned())
            .or_insert_with(|| USUAL_PATH.to_owned());
        variables
            .entry("HOME".to_owned())
            .or_insert_with(|| "/root".to_owned());
        append(&mut variables, "LD_PRELOAD", &format!("{kit}/agent.so"));
        if let Some(system) = target.loaders().usual_system(None)
            && has_libdl_apart(target, &system)
        {
            append(&mut variables, "LD_PRELOAD", "libdl.so.2");
        }
        for folder in &place.driver_folders {
            append(&mut variables, "LD_LIBRARY_PATH", folder);
        }
        append(
            &mut variables,
            "LAYOUTLINT_SCRIPT",
            &format!("{kit}/{}", self.id),
        );

        // Where the final program should not start, any but the predicted ones is stopped.
        let (name, programs) = if self.is_refused() {
            ("LAYOUTLINT_SPARE", self.programs(|_| true))
        } else {
            ("LAYOUTLINT_STOP", self.programs(|launch| launch.is_final))
        };
        let programs = Vec::from_iter(programs);
        append(&mut variables, name, &format!(":{}:", programs.join(":")));
        let mut files = programs
            .iter()
            .filter_map(|path| target.tree.file(path)?.elf());
        if files.any(|elf| bypasses_libc_start(elf)) {
            append(&mut variables, "LAYOUTLINT_EARLY", "1");
        }
        variables
    }

    /// Adds what came of the command. It has no `log` if it was not started.
    pub fn judge(&self, probed: &mut Probed, log: Option<&CheckLog>) {
        let Some(entry) = self.target.command_name() else {
            return;
        };
        let result = if let Some(log) = log {
            self.result(log)
        } else if let Some(why) = self.obstacle() {
            CheckResult::skipped(why)
        } else {
            return;
        };
        let is_surprise = match result.status {
            Status::Passed => self.is_refused(),
            Status::Failed => !self.has_any_fault(),
            Status::Skipped => false,
        };
        if is_surprise {
            let was_predicted_to_start = result.status == Status::Failed;
            probed.disagreements.push(Disagreement::about(
                &entry,
                CHECK_NAME,
                &entry,
                was_predicted_to_start,
            ));
        }
        probed.checks.push(result.named(&entry, CHECK_NAME));
    }

    fn result(&self, log: &CheckLog) -> CheckResult {
        if log.has(&[Record::Passed]) {
            return CheckResult::passed();
        }
        if log.has(&[Record::HasCapabilities]) {
            return CheckResult::skipped("its program has file capabilities");
        }
        let code = log.wait_status().map(|status| status >> 8);
        let why = death(log, log);
        if code == Some(0) && !log.has(&[Record::TimedOut]) && why.ends_with("status 0") {
            return CheckResult::passed();
        }
        let is_foreseen = self.is_refused()
            || self
                .traces
                .iter()
                .any(|trace| trace.entry.is_command && trace.failure_count() > 0);
        let cannot_start = code.is_some_and(|code| CANNOT_START.contains(&code));
        if is_foreseen || (cannot_start && !self.names_file_of_host(&why)) {
            return CheckResult::failed(why);
        }
        CheckResult::skipped(format!(
            "it ends before its program, perhaps for want of a network, a mount or a variable: {why}"
        ))
    }

    /// Whether an error is about something that the host is meant to bring.
    fn names_file_of_host(&self, error: &str) -> bool {
        let catalog = &self.target.catalog;
        error.split([' ', ':']).any(|word| {
            catalog.driver_of(word).is_some()
                || catalog.programs.from_driver.matches(word)
                || self.target.machine.provided.matches(word)
        })
    }

    /// Whether anything was predicted that could explain a failure.
    fn has_any_fault(&self) -> bool {
        !self.run.refusals.is_empty()
            || self
                .traces
                .iter()
                .any(|trace| trace.system.is_none() || trace.failure_count() > 0)
    }
}
