//! What a shell holds, and how it goes on where a condition is not known.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use brush_parser::ast::CompoundCommand;

use super::{Refusal, Refused, Run, ShellContext, UNKNOWN};
use crate::base::paths;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::tree::User;

/// Commands of one run. A start-up script takes hundreds.
const MOST_STEPS: usize = 20_000;
/// Scripts, functions and substitutions within each other.
const MOST_DEPTH: usize = 64;

/// A longer value is not known.
pub const LONGEST: usize = 16 << 10;
pub const MOST_FIELDS: usize = 2000;

/// An exit status, where it is known.
pub type Status = Option<u8>;
pub type Flow = Result<(), Jump>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Exit,
    /// The shell has become another program.
    Exec,
    Return,
    Break(usize),
    Continue(usize),
    /// A limit is reached.
    GiveUp,
}

#[derive(Clone, Default, PartialEq)]
pub struct Variable {
    /// Several for an array, and none while it is only declared.
    pub values: Vec<String>,
    pub is_exported: bool,
}

#[derive(Clone, Default)]
pub struct State {
    pub variables: BTreeMap<String, Rc<Variable>>,
    /// Each with the script that defines it.
    pub functions: BTreeMap<String, (Rc<CompoundCommand>, String)>,
    /// For each function under way, what its `local`s hide.
    pub hidden: Vec<Vec<(String, Option<Rc<Variable>>)>>,
    /// `$0`.
    pub name: String,
    pub arguments: Vec<String>,
    pub folder: String,
    pub status: Status,
    /// What has been printed, within `$(...)`.
    pub output: Option<String>,
    /// What is left to read from a pipe, where that is known.
    pub input: Option<String>,
    /// `None` is root.
    pub user: Option<Rc<User>>,
    pub exits_on_error: bool,
    pub exports_all: bool,
    pub drops_unmatched: bool,
    pub is_bash: bool,
    /// The real shell may not get here.
    pub is_undecided: bool,
    /// The exit status is being tested, so a failure ends nothing.
    pub is_tested: bool,
    /// A failure of this shell does not end the one that started it.
    pub is_survived: bool,
    /// The script and the line.
    pub site: Option<(String, usize)>,
}

pub struct Shell<'a> {
    pub system: ShellContext<'a>,
    pub state: State,
    pub run: Run,
    /// Whether something has run that may have made files, or even installed programs.
    pub may_have_written: bool,
    pub may_have_installed: bool,
    /// The real paths that were given to `chmod` and its kin.
    pub opened: Vec<String>,
    steps: usize,
    depth: usize,
}

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

pub fn operands(arguments: &[String]) -> impl Iterator<Item = &str> + Clone {
    arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'))
}

/// The option that `words` start with, its value, and the words that are left.
pub fn split_option(
    words: &[String],
    is_valued: impl Fn(&str) -> bool,
) -> Option<(&str, Option<&str>, &[String])> {
    let (word, rest) = words
        .split_first()
        .filter(|(word, _)| word.starts_with('-'))?;
    Some(
        match (word.split_once('='), word.split_at_checked(2), rest) {
            (_, _, [value, rest @ ..]) if is_valued(word) => (word, Some(value), rest),
            (_, Some((letter, value)), _) if is_valued(letter) => (letter, Some(value), rest),
            (Some((option, value)), ..) => (option, Some(value), rest),
            _ => (word, None, rest),
        },
    )
}

pub fn status(holds: Option<bool>) -> Status {
    holds.map(|holds| u8::from(!holds))
}

impl State {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.values.first().map(String::as_str)
    }

    pub fn variable(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(self.variables.entry(name.to_owned()).or_default())
    }

    pub fn set(&mut self, name: &str, value: String) {
        let exports_all = self.exports_all;
        let variable = self.variable(name);
        (variable.values, variable.is_exported) =
            (vec![value], variable.is_exported || exports_all);
    }

    pub fn export(&mut self, name: &str, value: String) {
        *self.variable(name) = Variable {
            values: vec![value],
            is_exported: true,
        };
    }

    pub fn exported(&self) -> BTreeMap<String, String> {
        let exported = self
            .variables
            .iter()
            .filter(|(_, variable)| variable.is_exported);
        exported
            .filter_map(|(name, variable)| Some((name.clone(), variable.values.first()?.clone())))
            .collect()
    }

    pub fn restore(&mut self, saved: Vec<(String, Option<Rc<Variable>>)>) {
        for (name, variable) in saved.into_iter().rev() {
            match variable {
                Some(variable) => self.variables.insert(name, variable),
                None => self.variables.remove(&name),
            };
        }
    }

    pub fn print(&mut self, text: &str) {
        self.output
            .iter_mut()
            .filter(|output| output.len() < LONGEST)
            .for_each(|output| *output += text);
    }

    pub fn absolute(&self, path: &str) -> String {
        paths::join(&self.folder, path)
    }

    /// Keeps what holds on both ways. Of a list of folders, what either has added is worth keeping too.
    fn join(&mut self, other: Self) {
        let names: BTreeSet<String> = self
            .variables
            .keys()
            .chain(other.variables.keys())
            .cloned()
            .collect();
        for name in names
            .into_iter()
            .filter(|name| self.variables.get(name) != other.variables.get(name))
            .collect::<Vec<_>>()
        {
            let is_exported = other
                .variables
                .get(&name)
                .is_some_and(|own| own.is_exported);
            let longer = [self.get(&name), other.get(&name)]
                .into_iter()
                .flatten()
                .max_by_key(|own| own.len());
            let value = match longer.filter(|_| name.ends_with("PATH")) {
                Some(list) if list.ends_with(UNKNOWN) => list.to_owned(),
                Some(list) => format!("{list}:{UNKNOWN}"),
                None => UNKNOWN.to_string(),
            };
            self.set(&name, value);
            self.variable(&name).is_exported |= is_exported;
        }
        if self.arguments != other.arguments {
            self.arguments = vec![UNKNOWN.to_string()];
        }
        if self.folder != other.folder {
            self.folder = format!("/{UNKNOWN}");
        }
        if self.output != other.output {
            self.output = Some(UNKNOWN.to_string());
        }
        self.input
            .take_if(|own| Some(&*own) != other.input.as_ref());
        self.status = self.status.filter(|_| self.status == other.status);
        self.functions.extend(other.functions);
    }
}

impl<'a> Shell<'a> {
    pub fn new(system: ShellContext<'a>) -> Self {
        let user = system.user.cloned().map(Rc::new);
        let mut state = State {
            folder: system.folder.to_owned(),
            user,
            status: Some(0),
            ..State::default()
        };
        for name in system.surroundings.variable_names() {
            system
                .surroundings
                .variable(name)
                .into_iter()
                .for_each(|value| state.export(name, value.to_owned()));
        }
        Self {
            system,
            state,
            run: Run::default(),
            may_have_written: false,
            may_have_installed: false,
            opened: Vec::new(),
            steps: 0,
            depth: 0,
        }
    }

    pub fn user(&self) -> Option<User> {
        self.state.user.as_deref().map(|user| User {
            opened: self.opened.clone(),
            ..user.clone()
        })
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
        Some(Refused::Denied(
            self.system
                .surroundings
                .files()
                .obstacle(&user, path, wanted)?,
            user.into(),
        ))
    }

    /// Counts one step, and runs `work` one level deeper.
    pub fn step(&mut self, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.depth >= MOST_DEPTH {
            if std::mem::replace(&mut self.steps, 2 * MOST_STEPS) < 2 * MOST_STEPS {
                self.gap(GapKind::ScriptTooLong, None);
            }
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
            Some((file, line)) => Subject::at(file, u32::try_from(*line).unwrap_or(u32::MAX)),
            None => Subject::default(),
        };
        subject
            .names
            .extend(name.map(|name| name.replace(UNKNOWN, "?")));
        let gap = Gap::new(kind, subject);
        if !self.run.gaps.contains(&gap) {
            self.run.gaps.push(gap);
        }
    }

    /// What stands between a failure here and the end of the command. With `ends_shell` this shell does not survive it.
    pub fn guard(&self, ends_shell: bool) -> Guard {
        match &self.state {
            State {
                is_tested: true, ..
            } => Guard::CaughtCall,
            State {
                is_undecided: true, ..
            } => Guard::Undecided,
            State {
                is_survived: false,
                exits_on_error,
                ..
            } if ends_shell || *exits_on_error => Guard::None,
            _ => Guard::CaughtImport,
        }
    }

    pub fn refuse(&mut self, name: &str, why: Refused, ends_shell: bool) -> Flow {
        let guard = match self.guard(ends_shell) {
            Guard::None | Guard::CaughtImport
                if self.may_have_installed && why != Refused::LineEndings =>
            {
                Guard::Undecided
            }
            guard => guard,
        };
        self.run.refusals.push(Refusal {
            name: name.to_owned(),
            why,
            site: self.state.site.clone(),
            guard,
        });
        self.state.status = (!self.may_have_installed).then_some(127);
        if guard == Guard::None {
            Err(Jump::Exit)
        } else {
            Ok(())
        }
    }

    /// Runs `yes` if the last status is 0 and `no` if not. Where it is not known, both.
    pub fn branch(
        &mut self,
        yes: impl FnOnce(&mut Self) -> Flow,
        no: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if let Some(status) = self.state.status {
            return if status == 0 { yes(self) } else { no(self) };
        }
        let was_undecided = std::mem::replace(&mut self.state.is_undecided, true);
        let before = State {
            status: Some(1),
            ..self.state.clone()
        };
        self.state.status = Some(0);
        let first = yes(self);
        let mut other = std::mem::replace(&mut self.state, before);
        let second = no(self);
        let ends = |flow: Flow| matches!(flow, Err(Jump::Exit | Jump::Exec));
        match (ends(first), ends(second)) {
            (false, true) => std::mem::swap(&mut self.state, &mut other),
            (false, false) => self.state.join(other),
            (true, _) => {}
        }
        // What follows is sure to run unless one way has gone elsewhere. One that exits starts nothing anyway.
        let is_straight = |flow: Flow| matches!(flow, Ok(()) | Err(Jump::Exit));
        self.state.is_undecided = was_undecided || !(is_straight(first) && is_straight(second));
        match (first, second) {
            (Err(Jump::GiveUp), _) | (_, Err(Jump::GiveUp)) => Err(Jump::GiveUp),
            _ if first == second || ends(second) => first,
            _ if ends(first) => second,
            _ => Ok(()),
        }
    }

    /// Runs `work` in a process of its own, of which only the status and the output come back.
    pub fn subshell(&mut self, is_last: bool, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.state.clone();
        self.state.is_survived |= !(is_last || outer.exits_on_error);
        let flow = self.step(work);
        self.state = State {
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

    /// A script that stops for want of a variable or a mount gets them at run time, so it is followed further.
    pub fn fail(&mut self) -> Flow {
        if self.state.is_tested
            || self.state.is_survived
            || self.state.is_undecided
            || self.state.output.is_some()
        {
            return Err(Jump::Exit);
        }
        self.gap(GapKind::ScriptNeedsInput, None);
        self.state.is_undecided = true;
        Ok(())
    }
}
