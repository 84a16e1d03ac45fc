//! Lists, pipelines and compound commands.

use std::rc::Rc;

use brush_parser::ast::{
    CaseClauseCommand, CaseItem, CaseItemPostAction, Command, CompoundCommand, CompoundList,
    CompoundListItem, ElseClause, FunctionDefinition, Pipeline, SeparatorOperator,
};

use super::conditions::either;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::loops::LoopKind;
use super::modes::Setting;
use super::redirections::Redirected;
use super::state::{ExitStatus, ShellFunction, status_of};
use super::values::{is_known, unknown};

/// `set -e` looks at the commands within a group, a loop or a condition, and not at the whole.
fn has_own_status(command: &Command) -> bool {
    match command {
        Command::Compound(compound, _) => {
            matches!(
                compound,
                CompoundCommand::Subshell(_) | CompoundCommand::Arithmetic(_)
            )
        }
        _ => true,
    }
}

impl Shell<'_> {
    pub fn list(&mut self, list: &CompoundList, tail: Tail) -> ShellFlow {
        let CompoundList(items) = list;
        for (index, CompoundListItem(commands, separator)) in items.iter().enumerate() {
            if matches!(separator, SeparatorOperator::Async) {
                self.in_background(|shell| shell.and_or(commands, Tail::No))?;
                self.state.print(&unknown());
                self.state.status = Some(0);
            } else {
                self.and_or(commands, tail.of_part(index, items.len()))?;
            }
        }
        Ok(())
    }

    pub fn pipeline(&mut self, pipeline: &Pipeline, tail: Tail) -> ShellFlow {
        if pipeline.bang {
            self.tested(|shell| shell.stages(&pipeline.seq, Tail::No))?;
            self.state.status = status_of(self.state.status.map(|status| status != 0));
            return Ok(());
        }
        let earlier_refusals = self.run.refusals.len();
        self.stages(&pipeline.seq, tail)?;
        if matches!(&pipeline.seq[..], [command] if !has_own_status(command)) {
            return Ok(());
        }
        self.check_status(earlier_refusals)
    }

    /// `set -e`, and `trap ... ERR`.
    fn check_status(&mut self, earlier_refusals: usize) -> ShellFlow {
        let state = &self.state;
        if state.is_tested || state.status == Some(0) {
            return Ok(());
        }
        if !state.exits_on_error {
            if state.has_failed() && state.traps.contains("ERR") {
                self.not_modelled("trap ... ERR");
            }
            return Ok(());
        }
        let is_watched = state.is_caught || state.parent_survives;
        if state.status.is_none() {
            if is_watched {
                self.may_jump(Jump::Exit);
            }
            self.state.status = Some(0);
            return Ok(());
        }
        // The failure is on record, and going on finds the next one too.
        if earlier_refusals < self.run.refusals.len() && !is_watched {
            return Ok(());
        }
        self.fail()
    }

    /// Runs commands that each feed the next.
    fn stages(&mut self, commands: &[Command], tail: Tail) -> ShellFlow {
        let (last, earlier) = match commands {
            [] => return Ok(()),
            [command] => return self.command(command, tail),
            [earlier @ .., last] => (last, earlier),
        };
        let earlier_status = self.feed(earlier)?;
        let flow = match self.state.setting(Setting::LastPipe) {
            Some(false) => self.subshell(Tail::No, |shell| shell.command(last, Tail::No)),
            Some(true) => self.command(last, Tail::No),
            None => {
                self.not_modelled("lastpipe");
                self.command(last, Tail::No)
            }
        };
        self.state.input = None;
        flow?;
        if self.state.status == Some(0) && earlier_status != Some(0) {
            self.state.status = match self.state.setting(Setting::PipeFail) {
                Some(false) => Some(0),
                Some(true) => earlier_status,
                None => None,
            };
        }
        Ok(())
    }

    /// Runs all stages but the last, and leaves what they print as the input. Returns the last status that is not 0.
    fn feed(&mut self, commands: &[Command]) -> Result<ExitStatus, Jump> {
        let outer_output = self.state.output.take();
        let outer_status = self.state.status;
        let is_lost = self.state.setting(Setting::PipeFail) != Some(true);
        let mut status = Some(0);
        for command in commands {
            self.state.output = Some(String::new());
            self.subshell(Tail::No, |shell| {
                shell.state.parent_survives |= is_lost;
                shell.command(command, Tail::No)
            })?;
            if self.state.status != Some(0) {
                status = self.state.status;
            }
            self.state.status = outer_status;
            self.state.input = self.state.output.take().filter(|text| is_known(text));
        }
        self.state.output = outer_output;
        Ok(status)
    }

    fn command(&mut self, command: &Command, tail: Tail) -> ShellFlow {
        self.step(|shell| match command {
            Command::Simple(simple) => shell.simple_command(simple, tail),
            Command::Compound(compound, redirects) => {
                let redirects = redirects.iter().flat_map(|list| &list.0);
                shell.redirected(redirects, Redirected::compound(tail), |shell| {
                    shell.compound(compound, tail)
                })
            }
            Command::Function(definition) => {
                shell.define_function(definition);
                Ok(())
            }
            Command::ExtendedTest(test, _) => {
                let holds = shell.extended_test(&test.expr);
                shell.check_expansions()?;
                shell.state.status = status_of(holds);
                Ok(())
            }
        })
    }

    fn define_function(&mut self, definition: &FunctionDefinition) {
        let script = self.state.site.as_ref().map(|site| site.script.clone());
        let function = ShellFunction {
            body: Rc::new(definition.body.clone()),
            is_certain: true,
            is_exported: false,
            script: script.unwrap_or_default(),
        };
        self.state
            .functions
            .insert(definition.fname.value.clone(), function);
        self.state.status = Some(0);
    }

    pub fn compound(&mut self, command: &CompoundCommand, tail: Tail) -> ShellFlow {
        match command {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, tail),
            CompoundCommand::Subshell(inner) => {
                self.subshell(tail, |shell| shell.list(&inner.list, tail))
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.as_deref().unwrap_or_default();
                self.if_clause(&clause.condition, &clause.then, elses, tail)
            }
            CompoundCommand::CaseClause(clause) => {
                let value = self.case_subject(clause);
                self.check_expansions()?;
                self.case(&value, &clause.cases, tail)
            }
            CompoundCommand::ForClause(clause) => self.for_loop(clause),
            CompoundCommand::WhileClause(clause) => self.conditional_loop(clause, LoopKind::While),
            CompoundCommand::UntilClause(clause) => self.conditional_loop(clause, LoopKind::Until),
            CompoundCommand::Arithmetic(command) => {
                let value = self.arithmetic(&command.expr.value);
                self.state.status = status_of(value.map(|value| value != 0));
                Ok(())
            }
            CompoundCommand::ArithmeticForClause(clause) => self.arithmetic_loop(clause),
            CompoundCommand::Coprocess(inner) => {
                self.not_modelled("coproc");
                self.in_background(|shell| shell.command(&inner.body, Tail::No))
            }
        }
    }

    fn if_clause(
        &mut self,
        condition: &CompoundList,
        body: &CompoundList,
        elses: &[ElseClause],
        tail: Tail,
    ) -> ShellFlow {
        self.tested(|shell| shell.list(condition, Tail::No))?;
        self.branch(
            |shell| shell.list(body, tail),
            |shell| shell.else_clauses(elses, tail),
        )
    }

    fn else_clauses(&mut self, clauses: &[ElseClause], tail: Tail) -> ShellFlow {
        let Some((clause, later)) = clauses.split_first() else {
            self.state.status = Some(0);
            return Ok(());
        };
        match &clause.condition {
            Some(condition) => {
                self.step(|shell| shell.if_clause(condition, &clause.body, later, tail))
            }
            None => self.list(&clause.body, tail),
        }
    }

    fn case_subject(&mut self, clause: &CaseClauseCommand) -> String {
        let mut patterns = clause.cases.iter().flat_map(|item| &item.patterns);
        if patterns.all(|pattern| matches!(pattern.value.as_str(), "*i*" | "*"))
            && let Some(flags) = self.interactive_flag(&clause.value.value)
        {
            return flags;
        }
        self.expand_text(&clause.value.value)
    }

    fn case(&mut self, value: &str, mut items: &[CaseItem], tail: Tail) -> ShellFlow {
        while let Some(item) = items.split_off_first() {
            let mut holds = Some(false);
            for pattern in &item.patterns {
                if holds != Some(true) {
                    holds = either(holds, self.matches(value, &pattern.value));
                }
            }
            self.check_expansions()?;
            match holds {
                Some(false) => continue,
                Some(true) => return self.case_body(value, item, items, tail),
                None => self.state.status = None,
            }
            return self.branch(
                |shell| {
                    shell.state.status = None;
                    shell.case_body(value, item, items, tail)
                },
                |shell| shell.step(|shell| shell.case(value, items, tail)),
            );
        }
        self.state.status = Some(0);
        Ok(())
    }

    fn case_body(
        &mut self,
        value: &str,
        item: &CaseItem,
        later: &[CaseItem],
        tail: Tail,
    ) -> ShellFlow {
        let is_last = matches!(item.post_action, CaseItemPostAction::ExitCase);
        match &item.cmd {
            Some(body) => self.list(body, if is_last { tail } else { Tail::No })?,
            None => self.state.status = Some(0),
        }
        match (&item.post_action, later) {
            (CaseItemPostAction::ExitCase, _) | (_, []) => Ok(()),
            (CaseItemPostAction::UnconditionallyExecuteNextCaseItem, [next, rest @ ..]) => {
                self.step(|shell| shell.case_body(value, next, rest, tail))
            }
            (CaseItemPostAction::ContinueEvaluatingCases, _) => {
                let has_failed = self.state.status != Some(0);
                self.step(|shell| shell.case(value, later, tail))?;
                if has_failed {
                    self.state.status = None;
                }
                Ok(())
            }
        }
    }
}
