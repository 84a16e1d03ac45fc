//! Starts the image's own command, start-up scripts and all, and stops it before the `main` of its final program.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::preload::{SETUID_OR_SETGID, append, bypasses_libc_start, has_libdl_apart};
use super::protocol::{CheckId, Record};
use super::records::{CheckLog, death};
use super::script::{Process, Script};
use super::{Check, Disagreement, Status};
use crate::base::paths;
use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Refused, Run};
use crate::model::{Target, USUAL_PATH};
use crate::simulate::Trace;

/// A shell's statuses for what it cannot execute or find; the loader's is the second too.
const CANNOT_START: [i32; 2] = [126, 127];

pub struct Start<'a> {
    pub target: &'a Target,
    pub run: &'a Run,
    pub traces: &'a [Arc<Trace>],
}

impl Start<'_> {
    /// What a Python is told to run is looked for only after its `main` has begun.
    fn is_refused(&self) -> bool {
        let reaches_end = self.run.launches.iter().any(|launch| {
            launch.is_final
                && !self
                    .target
                    .catalog
                    .programs
                    .shells
                    .matches(paths::file_name(&launch.program))
        });
        self.run.refusals.iter().any(|own| {
            own.guard == Guard::None
                && own.why != Refused::NoModule
                && !(reaches_end && own.site.is_none())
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
        let mut variables = self.target.startup.command.variables.clone();
        append(&mut variables, "LD_PRELOAD", "agent.so");
        let run = crate::simulate::start_with(
            self.target,
            &variables,
            &self.target.startup.command.words,
        );
        run.launches.iter().map(|own| &own.program).eq(self
            .run
            .launches
            .iter()
            .map(|own| &own.program))
            && run
                .launches
                .iter()
                .all(|own| own.variables.get("LD_PRELOAD") == variables.get("LD_PRELOAD"))
    }

    /// Why the final program might run on.
    fn obstacle(&self) -> Option<&'static str> {
        let finals = self.programs(|launch| launch.is_final);
        let can_be_stopped = |path: &String| {
            let file = self
                .target
                .tree
                .file(path)
                .filter(|file| file.mode & SETUID_OR_SETGID == 0 && !path.contains(':'));
            file.and_then(|file| file.elf())
                .is_some_and(|elf| elf.interpreter.is_some() && elf.arch == self.target.arch)
        };
        match () {
            () if self.is_refused() => None,
            () if finals.is_empty() || !self.run.gaps.is_empty() => {
                Some("its start-up script could not be followed to its program")
            }
            () if !finals.iter().all(can_be_stopped) => {
                Some("its program cannot be stopped before main")
            }
            () if !self.keeps_agent() => Some("its start-up script changes LD_PRELOAD"),
            () => None,
        }
    }

    /// Adds the process to the supervisor's plan. Returns the agent's script.
    pub fn plan(
        &self,
        id: CheckId,
        kit: &str,
        seconds: u32,
        driver_folders: &[String],
        processes: &mut Script,
    ) -> Option<Script> {
        let (target, mut words) = (self.target, self.target.startup.command.words.clone());
        let first = words.first_mut().filter(|_| self.obstacle().is_none())?;
        let mut variables = target.startup.command.variables.clone();
        variables.retain(|_, value| !value.is_empty());
        let path = variables
            .entry("PATH".to_owned())
            .or_insert_with(|| USUAL_PATH.to_owned())
            .clone();
        let on_path = path
            .split(':')
            .map(|folder| paths::join(folder, first))
            .find(|own| target.tree.file(own).is_some());
        *first = self
            .run
            .launches
            .first()
            .filter(|own| paths::file_name(&own.program) == first)
            .map(|own| own.program.clone())
            .or(on_path.filter(|_| !first.contains('/')))
            .unwrap_or(first.clone());
        variables
            .entry("HOME".to_owned())
            .or_insert_with(|| "/root".to_owned());
        let mut add = |name: &str, item: &str| append(&mut variables, name, item);
        add("LD_PRELOAD", &format!("{kit}/agent.so"));
        if target
            .loaders()
            .usual_system(None)
            .is_some_and(|system| has_libdl_apart(target, &system))
        {
            add("LD_PRELOAD", "libdl.so.2");
        }
        driver_folders
            .iter()
            .for_each(|folder| add("LD_LIBRARY_PATH", folder));
        add("LAYOUTLINT_SCRIPT", &format!("{kit}/{id}"));
        // Where no program should start, any that does is stopped.
        let (name, programs) = if self.is_refused() {
            ("LAYOUTLINT_SPARE", self.programs(|_| true))
        } else {
            ("LAYOUTLINT_STOP", self.programs(|own| own.is_final))
        };
        add(
            name,
            &format!(
                ":{}:",
                programs
                    .iter()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(":")
            ),
        );
        if programs
            .iter()
            .filter_map(|path| target.tree.file(path)?.elf())
            .any(|elf| bypasses_libc_start(elf))
        {
            add("LAYOUTLINT_EARLY", "1");
        }
        let variables: Vec<String> = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        processes.process(&Process {
            id,
            seconds_to_start: seconds,
            seconds_in_all: seconds,
            preloads_agent: true,
            is_repeat: false,
            folder: target.startup.working_folder.clone(),
            arguments: words,
            variables,
        });
        let mut script = Script::default();
        script.begin(id).pass();
        Some(script)
    }

    pub fn judge(&self, log: Option<&CheckLog>) -> Option<(Check, Option<Disagreement>)> {
        let (entry, name) = (self.target.command_name()?, "start the command".to_owned());
        let is_foreseen = self.is_refused()
            || self
                .traces
                .iter()
                .any(|trace| trace.entry.is_command && trace.failure_count() > 0);
        let lacks_host = |why: &str| {
            why.split([' ', ':']).any(|word| {
                self.target.catalog.driver_of(word).is_some()
                    || self.target.catalog.programs.from_driver.matches(word)
                    || self.target.machine.provided.matches(word)
            })
        };
        let (status, reason) = match (log, self.obstacle()) {
            (None, why) => (Status::Skipped, why?.to_owned()),
            (Some(log), _) if log.has(&[Record::Passed]) => (Status::Passed, String::new()),
            (Some(log), _) if log.has(&[Record::HasCapabilities]) => (
                Status::Skipped,
                "its program has file capabilities".to_owned(),
            ),
            (Some(log), _) => {
                let code = log
                    .first(Record::Exited)
                    .and_then(|status| status.parse::<i32>().ok())
                    .map(|status| status >> 8);
                match (death(log, log), code) {
                    (why, Some(0))
                        if !log.has(&[Record::TimedOut]) && why.ends_with("status 0") =>
                    {
                        (Status::Passed, String::new())
                    }
                    (why, code)
                        if is_foreseen
                            || (code.is_some_and(|own| CANNOT_START.contains(&own))
                                && !lacks_host(&why)) =>
                    {
                        (Status::Failed, why)
                    }
                    (why, _) => (
                        Status::Skipped,
                        format!(
                            "it ends before its program, perhaps for want of a network, a mount or a variable: {why}"
                        ),
                    ),
                }
            }
        };
        let has_doubt = !self.run.refusals.is_empty()
            || self
                .traces
                .iter()
                .any(|trace| trace.system.is_none() || trace.failure_count() > 0);
        let differ = |predicted: bool| Disagreement {
            entry: entry.clone(),
            name: name.clone(),
            predicted: predicted.then(|| entry.clone()),
            actual: (!predicted).then(|| entry.clone()),
        };
        let disagreement = match status {
            Status::Passed if self.is_refused() => Some(differ(false)),
            Status::Failed if !has_doubt => Some(differ(true)),
            _ => None,
        };
        Some((
            Check {
                entry,
                name,
                status,
                reason,
            },
            disagreement,
        ))
    }
}
