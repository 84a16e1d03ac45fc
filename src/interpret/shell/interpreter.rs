//! The interpreter's core: its limits, what it records, and its child processes.

use std::rc::Rc;

use super::disk::Disk;
use super::modes::Setting;
use super::state::{ExitStatus, ShellState};
use super::values::{as_one_word, unknown};
use super::{Refusal, Refused, Run, ShellContext, UNKNOWN};
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::tree::{Tree, User};

/// Commands of one run. A start-up script takes hundreds.
const MOST_STEPS: usize = 20_000;
/// Scripts, functions and substitutions within each other.
const MOST_DEPTH: usize = 64;
pub const COMMAND_NOT_FOUND: u8 = 127;

/// `Ok` goes on to the next command.
pub type ShellFlow = Result<(), Jump>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Exit,
    /// The shell has become another program.
    Exec,
    Return,
    /// With the number of loops to leave.
    Break(usize),
    Continue(usize),
    /// A limit is reached.
    GiveUp,
}

impl Jump {
    pub fn outside_loop(self) -> Self {
        match self {
            Self::Break(levels) => Self::Break(levels.saturating_sub(1)),
            Self::Continue(levels) => Self::Continue(levels.saturating_sub(1)),
            other => other,
        }
    }
}

/// Whether the shell ends with a command. If so, that command's failure is the shell's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    Yes,
    No,
    /// The shell goes on, but only after a success: `|| exit 1` follows.
    OrExit,
}

impl Tail {
    /// For the command at `index`, of `count` that run one after the other.
    pub fn of_part(self, index: usize, count: usize) -> Self {
        if index + 1 == count { self } else { Self::No }
    }
}

/// An arm that has jumped away, and waits for the other at the end of its loop, function or process.
pub struct Departure {
    pub jump: Jump,
    pub state: ShellState,
}

pub struct Shell<'a> {
    pub context: ShellContext<'a>,
    pub state: ShellState,
    pub run: Run,
    /// Shared by all processes of the run.
    pub disk: Disk,
    /// What runs now may not have ended when the script goes on.
    pub is_in_background: bool,
    /// A script has set the umask, so the modes of new files are not known.
    pub has_set_umask: bool,
    pub departures: Vec<Departure>,
    /// The status of the last `$(...)` in the present command.
    pub substituted: ExitStatus,
    steps: usize,
    depth: usize,
    has_given_up: bool,
}

impl<'a> Shell<'a> {
    pub fn new(context: ShellContext<'a>) -> Self {
        let mut state = ShellState {
            folder: context.folder.to_owned(),
            user: context.user.cloned().map(Rc::new),
            status: Some(0),
            ..ShellState::default()
        };
        for name in context.surroundings.variable_names() {
            if let Some(value) = context.surroundings.variable(name) {
                state.export(name, value.to_owned());
            }
        }
        Self {
            context,
            state,
            run: Run::default(),
            disk: Disk::new(
                context.surroundings.files(),
                context.volumes,
                context.folder,
            ),
            is_in_background: false,
            has_set_umask: false,
            departures: Vec::new(),
            substituted: Some(0),
            steps: 0,
            depth: 0,
            has_given_up: false,
        }
    }

    /// The files with the changes that are sure. `files.rs` has the questions that also mind what is in doubt.
    pub fn files(&self) -> &Tree {
        self.disk.tree()
    }

    /// `None` is root.
    pub fn user(&self) -> Option<User> {
        let mut user = self.state.user.as_deref()?.clone();
        user.opened.extend(self.disk.with_unknown_rights());
        Some(user)
    }

    pub fn user_id(&self) -> String {
        self.state
            .user
            .as_ref()
            .map_or(0, |user| user.id)
            .to_string()
    }

    /// What keeps this shell's user from using `path` in the `wanted` way.
    pub fn denial(&self, path: &str, wanted: u16) -> Option<Refused> {
        let user = self.user()?;
        let obstacle = self.files().obstacle(&user, path, wanted)?;
        Some(Refused::Denied(obstacle, user.into()))
    }

    /// Counts one step, and runs `work` one level deeper.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> ShellFlow) -> ShellFlow {
        if self.has_given_up {
            return Err(Jump::GiveUp);
        }
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth >= MOST_DEPTH {
            self.has_given_up = true;
            self.gap(GapKind::ScriptTooLong, None);
            return Err(Jump::GiveUp);
        }
        self.depth += 1;
        let flow = work(self);
        self.depth -= 1;
        flow
    }

    /// Notes what could not be followed at the present line. `name` is what the kind speaks of.
    pub fn gap(&mut self, kind: GapKind, name: Option<&str>) {
        let mut subject = match &self.state.site {
            Some(site) => Subject::at(&site.script, u32::try_from(site.line).unwrap_or(u32::MAX)),
            None => Subject::default(),
        };
        if let Some(name) = name {
            subject.names.push(as_one_word(name).replace(UNKNOWN, "?"));
        }
        let gap = Gap::new(kind, subject);
        if !self.run.gaps.contains(&gap) {
            self.run.gaps.push(gap);
        }
    }

    /// A program has run whose output and status are not known, and which may have read its input.
    pub fn ran_unknown(&mut self) {
        self.prints_unknown();
        if !self.state.feeds_loop {
            self.state.input = None;
        }
    }

    /// The output and the status of a built-in are not known.
    pub fn prints_unknown(&mut self) {
        self.state.print(&unknown());
        self.state.status = None;
    }

    /// Ends the shell if an expansion has failed.
    pub fn check_expansions(&mut self) -> ShellFlow {
        if std::mem::take(&mut self.state.must_end) {
            return Err(Jump::Exit);
        }
        Ok(())
    }

    /// What stands between a failure here and the end of the container's command.
    pub fn guard(&self, tail: Tail) -> Guard {
        let state = &self.state;
        if state.is_caught || (state.is_tested && tail != Tail::OrExit) {
            Guard::CaughtCall
        } else if state.is_undecided {
            Guard::Undecided
        } else if !state.parent_survives && (tail != Tail::No || state.exits_on_error) {
            Guard::None
        } else {
            Guard::CaughtImport
        }
    }

    /// Records that `name` cannot be started or read, and ends the shell unless something guards against that.
    pub fn refuse(&mut self, name: &str, why: Refused, tail: Tail) -> ShellFlow {
        let may_be_repaired = self.may_be_mended(name, &why);
        let guard = match self.guard(tail) {
            Guard::None | Guard::CaughtImport if may_be_repaired => Guard::Undecided,
            guard => guard,
        };
        let site = self.state.site.clone().map(|site| (site.script, site.line));
        self.run.refusals.push(Refusal {
            name: name.to_owned(),
            why,
            site,
            guard,
        });
        self.state.status = if may_be_repaired {
            None
        } else {
            Some(COMMAND_NOT_FOUND)
        };
        if guard == Guard::None {
            Err(Jump::Exit)
        } else {
            Ok(())
        }
    }

    /// Runs `work` as a condition, whose failure ends nothing.
    pub fn tested(&mut self, work: impl FnOnce(&mut Self) -> ShellFlow) -> ShellFlow {
        let outer = std::mem::replace(&mut self.state.is_tested, true);
        let flow = work(self);
        self.state.is_tested = outer;
        flow
    }

    /// Runs `work` in a child process, of which only the status and the output come back.
    pub fn subshell(&mut self, tail: Tail, work: impl FnOnce(&mut Self) -> ShellFlow) -> ShellFlow {
        let outer = self.state.clone();
        self.state.parent_survives |= tail == Tail::No && !outer.exits_on_error;
        self.state.is_caught |= outer.is_tested && tail != Tail::OrExit;
        self.state.traps.clear();
        let mark = self.departures.len();
        let flow = self.step(work);
        if self.state.traps.contains("EXIT") {
            self.prints_unknown();
        }
        self.end_process(mark);
        self.state = ShellState {
            input: self.state.input.take(),
            status: self.state.status,
            output: self.state.output.take(),
            ..outer
        };
        if flow == Err(Jump::GiveUp) {
            flow
        } else {
            Ok(())
        }
    }

    /// Runs `work` in a child process whose failure and output are lost.
    pub fn in_background(&mut self, work: impl FnOnce(&mut Self) -> ShellFlow) -> ShellFlow {
        let output = self.state.output.take();
        let outer = std::mem::replace(&mut self.is_in_background, true);
        let input = self.state.input.take();
        let flow = self.subshell(Tail::No, |shell| {
            shell.state.parent_survives = true;
            work(shell)
        });
        self.is_in_background = outer;
        self.state.output = output;
        self.state.input = input;
        flow
    }

    /// Runs `work` in a child process, and returns what it prints.
    pub fn captured(&mut self, work: impl FnOnce(&mut Self) -> ShellFlow) -> String {
        let outer = self.state.output.replace(String::new());
        let flow = self.subshell(Tail::No, |shell| {
            let state = &mut shell.state;
            state.is_caught = true;
            if state.is_bash() {
                state.exits_on_error &= state.setting(Setting::InheritErrexit) == Some(true)
                    || state.setting(Setting::Posix) == Some(true);
            } else {
                state.is_tested = false;
            }
            work(shell)
        });
        match std::mem::replace(&mut self.state.output, outer) {
            Some(output) if flow.is_ok() => output,
            _ => unknown(),
        }
    }

    /// The script exits with an error. Where it always would, it lacks a variable or a mount that it gets at run time,
    /// so it is followed further.
    pub fn fail(&mut self) -> ShellFlow {
        let state = &self.state;
        if state.is_caught || state.parent_survives || state.is_undecided || state.output.is_some()
        {
            return Err(Jump::Exit);
        }
        self.gap(GapKind::ScriptNeedsInput, None);
        self.state.is_undecided = true;
        Ok(())
    }
}
