//! Loops. One whose number of turns is not known is followed until a further turn changes nothing.

use std::ops::Range;

use brush_parser::ast::{
    ArithmeticForClauseCommand, CompoundList, ForClauseCommand, WhileOrUntilClauseCommand,
};

use super::interpreter::{COMMAND_NOT_FOUND, Jump, Shell, ShellFlow, Tail};
use super::state::ShellState;
use super::values::{as_one_word, is_one_word, unknown};
use crate::gap::GapKind;

/// A loop that turns more often waits for something, or never ends.
const MOST_TURNS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    While,
    Until,
}

/// What a loop's header says of the next turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Header {
    /// It happens, for the next word of a list.
    Listed,
    /// Whether it happens.
    Tested(Option<bool>),
}

impl Shell<'_> {
    pub fn for_loop(&mut self, clause: &ForClauseCommand) -> ShellFlow {
        let values: Vec<String> = match &clause.values {
            Some(words) => words
                .iter()
                .flat_map(|word| self.expand_fields(&word.value))
                .collect(),
            None => self.state.arguments.clone(),
        };
        self.check_expansions()?;
        let name = &clause.variable_name;
        let mut rest = &values[..];
        self.repeat(&clause.body.list, |shell| match rest {
            [] => Ok(Header::Tested(Some(false))),
            [value, later @ ..] if is_one_word(value) => {
                shell.store(name, as_one_word(value));
                rest = later;
                Ok(Header::Listed)
            }
            _ => {
                shell.store(name, unknown());
                Ok(Header::Tested(None))
            }
        })
    }

    pub fn conditional_loop(
        &mut self,
        clause: &WhileOrUntilClauseCommand,
        kind: LoopKind,
    ) -> ShellFlow {
        let WhileOrUntilClauseCommand(condition, body, _) = clause;
        self.repeat(&body.list, |shell| {
            shell.tested(|shell| shell.list(condition, Tail::No))?;
            let status = shell.state.status;
            Ok(Header::Tested(
                status.map(|status| (status == 0) == (kind == LoopKind::While)),
            ))
        })
    }

    pub fn arithmetic_loop(&mut self, clause: &ArithmeticForClauseCommand) -> ShellFlow {
        let mut change = &clause.initializer;
        self.repeat(&clause.body.list, |shell| {
            if let Some(expression) = std::mem::replace(&mut change, &clause.updater) {
                shell.arithmetic(&expression.value);
            }
            let value = match &clause.condition {
                Some(test) if !test.value.trim().is_empty() => shell.arithmetic(&test.value),
                _ => Some(1),
            };
            Ok(Header::Tested(value.map(|value| value != 0)))
        })
    }

    fn repeat(
        &mut self,
        body: &CompoundList,
        header: impl FnMut(&mut Self) -> Result<Header, Jump>,
    ) -> ShellFlow {
        let mark = self.departures.len();
        self.state.loops += 1;
        let flow = self.turns(body, header);
        let flow = self.leave_loop(mark, flow);
        self.state.loops = self.state.loops.saturating_sub(1);
        flow
    }

    fn turns(
        &mut self,
        body: &CompoundList,
        mut header: impl FnMut(&mut Self) -> Result<Header, Jump>,
    ) -> ShellFlow {
        let start = self.departures.len();
        let mut body_status = Some(0);
        let mut before: Option<ShellState> = None;
        let mut turns = 0;
        loop {
            let earlier_refusals = self.run.refusals.len();
            let next = header(self)?;
            let refused = earlier_refusals..self.run.refusals.len();
            let header_status = std::mem::replace(&mut self.state.status, body_status);
            match next {
                Header::Tested(Some(false)) => return Ok(()),
                Header::Tested(None) => self.may_jump(Jump::Break(1)),
                Header::Tested(Some(true)) | Header::Listed => {}
            }
            self.state.status = header_status;
            let mark = self.departures.len();
            let flow = self.list(body, Tail::No);
            self.arrive(mark, Jump::Continue(1), flow)?;
            body_status = self.state.status;
            if next == Header::Listed {
                continue;
            }
            turns += 1;
            if turns == MOST_TURNS {
                self.gap(GapKind::ScriptTooLong, None);
                self.may_jump(Jump::Break(1));
            }
            if let Some(before) = before {
                let may_have_ended = self.has_left_loop(start);
                if may_have_ended {
                    self.state.join(before.clone());
                }
                if self.state.is_like(&before) {
                    if header_status == Some(COMMAND_NOT_FOUND) && !may_have_ended {
                        self.hang_at(refused);
                    }
                    return self.end_repeating(start);
                }
            }
            before = Some(self.state.clone());
        }
    }

    /// An `until` loop waits for ever on a program that is not there, so being tested does not save it.
    fn hang_at(&mut self, refused: Range<usize>) {
        let guard = self.guard(Tail::Yes);
        for refusal in &mut self.run.refusals[refused] {
            refusal.guard = guard;
        }
    }

    /// Further turns would change nothing.
    fn end_repeating(&mut self, start: usize) -> ShellFlow {
        if !self.has_left_loop(start) {
            // Only something outside the script can end it.
            self.state.is_undecided = true;
            self.state.print(&unknown());
        }
        Ok(())
    }
}
