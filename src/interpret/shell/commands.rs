//! Lists, pipelines and compound commands.

use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, CaseItem, Command, CompoundCommand, CompoundList, CompoundListItem,
    ElseClause, ForClauseCommand, FunctionDefinition, Pipeline, SeparatorOperator,
    WhileOrUntilClauseCommand,
};

use super::conditions::either;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::redirections::Redirected;
use super::state::{LONGEST_VALUE, ShellFunction, is_known, status_of};

/// A loop that turns more often waits for something, or never ends.
const MOST_TURNS: usize = 200;

#[derive(Clone, Copy)]
enum LoopKind {
    While,
    Until,
}

impl Shell<'_> {
    pub fn list(&mut self, list: &CompoundList, tail: Tail) -> ShellFlow {
        let CompoundList(items) = list;
        for (index, CompoundListItem(commands, separator)) in items.iter().enumerate() {
            if matches!(separator, SeparatorOperator::Async) {
                self.in_background(|shell| shell.and_or(commands, Tail::No))?;
                self.state.status = Some(0);
            } else {
                self.and_or(commands, tail.of_part(index, items.len()))?;
            }
        }
        Ok(())
    }

    fn and_or(&mut self, list: &AndOrList, tail: Tail) -> ShellFlow {
        // Where the shell ends with `a && b`, `a` usually prepares for `b`, and is taken to succeed.
        let assumes_success = tail == Tail::Yes
            && list
                .additional
                .iter()
                .all(|next| matches!(next, AndOr::And(_)));
        self.and_or_operand(&list.first, &list.additional, tail)?;
        let mut later = &list.additional[..];
        while let Some(next) = later.split_off_first() {
            if assumes_success && self.state.status.is_none() {
                self.state.status = Some(0);
            }
            match next {
                AndOr::And(pipeline) => self.branch(
                    |shell| shell.and_or_operand(pipeline, later, tail),
                    |_| Ok(()),
                )?,
                AndOr::Or(pipeline) => self.branch(
                    |_| Ok(()),
                    |shell| shell.and_or_operand(pipeline, later, tail),
                )?,
            }
        }
        Ok(())
    }

    /// Every operand of `&&` and `||` but the last is a condition.
    fn and_or_operand(&mut self, pipeline: &Pipeline, later: &[AndOr], tail: Tail) -> ShellFlow {
        if later.is_empty() {
            return self.pipeline(pipeline, tail);
        }
        self.tested(|shell| shell.pipeline(pipeline, Tail::No))
    }

    fn pipeline(&mut self, pipeline: &Pipeline, tail: Tail) -> ShellFlow {
        let is_negated = pipeline.bang;
        match &pipeline.seq[..] {
            [] => return Ok(()),
            [command] if is_negated => self.tested(|shell| shell.command(command, Tail::No))?,
            [command] => return self.command(command, tail),
            [earlier @ .., last] => {
                let input = self.piped_output(earlier)?;
                self.subshell(Tail::No, |shell| {
                    shell.state.input = input;
                    shell.state.is_tested |= is_negated;
                    shell.command(last, Tail::No)
                })?;
            }
        }
        let holds = self.state.status.map(|status| (status == 0) != is_negated);
        self.state.status = status_of(holds);
        Ok(())
    }

    /// Runs commands that each feed the next. Returns what the last one prints, if that is known.
    fn piped_output(&mut self, commands: &[Command]) -> Result<Option<String>, Jump> {
        let outer_output = self.state.output.take();
        let mut piped = self.state.input.take();
        for command in commands {
            self.state.output = Some(String::new());
            self.subshell(Tail::No, |shell| {
                shell.state.parent_survives = true;
                shell.state.input = piped;
                shell.command(command, Tail::No)
            })?;
            let output = self.state.output.take();
            piped = output.filter(|text| is_known(text) && text.len() < LONGEST_VALUE);
        }
        self.state.output = outer_output;
        Ok(piped)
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
                shell.state.status = status_of(shell.extended_test(&test.expr));
                Ok(())
            }
        })
    }

    fn define_function(&mut self, definition: &FunctionDefinition) {
        let script = self.state.site.as_ref().map(|site| site.script.clone());
        let function = ShellFunction {
            body: Rc::new(definition.body.0.clone()),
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
                let value = self.expand_text(&clause.value.value);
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
            // Its header is not computed, so its body is followed once, as one that may not run.
            CompoundCommand::ArithmeticForClause(clause) => {
                self.state.status = None;
                self.turn(&clause.body.list)?;
                Ok(())
            }
            CompoundCommand::Coprocess(inner) => {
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

    fn case(&mut self, value: &str, mut items: &[CaseItem], tail: Tail) -> ShellFlow {
        while let Some(item) = items.split_off_first() {
            let mut holds = Some(false);
            for pattern in &item.patterns {
                holds = either(holds, self.matches(value, &pattern.value));
            }
            if holds == Some(false) {
                continue;
            }
            self.state.status = status_of(holds);
            return self.branch(
                |shell| {
                    item.cmd
                        .as_ref()
                        .map_or(Ok(()), |body| shell.list(body, tail))
                },
                |shell| shell.step(|shell| shell.case(value, items, tail)),
            );
        }
        self.state.status = Some(0);
        Ok(())
    }

    fn for_loop(&mut self, clause: &ForClauseCommand) -> ShellFlow {
        let values: Vec<String> = match &clause.values {
            Some(words) => words
                .iter()
                .flat_map(|word| self.expand_fields(&word.value))
                .collect(),
            None => self.state.arguments.clone(),
        };
        for value in values {
            // An unknown value may be no word at all, so its turn may not happen.
            self.state.status = if is_known(&value) { Some(0) } else { None };
            self.state.set(&clause.variable_name, value);
            if !self.turn(&clause.body.list)? {
                break;
            }
        }
        Ok(())
    }

    fn conditional_loop(
        &mut self,
        clause: &WhileOrUntilClauseCommand,
        kind: LoopKind,
    ) -> ShellFlow {
        let WhileOrUntilClauseCommand(condition, body, _) = clause;
        let was_undecided = self.state.is_undecided;
        for _ in 0..MOST_TURNS {
            self.tested(|shell| shell.list(condition, Tail::No))?;
            let enters = self.state.status.map(|status| match kind {
                LoopKind::While => status == 0,
                LoopKind::Until => status != 0,
            });
            self.state.status = status_of(enters);
            if enters == Some(false) || !self.turn(&body.list)? {
                break;
            }
            // A turn that may not have happened, or may have left the loop, is the last to be followed.
            if enters.is_none() || self.state.is_undecided != was_undecided {
                break;
            }
        }
        self.state.status = Some(0);
        self.state.is_undecided = was_undecided;
        Ok(())
    }

    /// Runs a loop's body if the last status allows it. Returns whether the loop goes on.
    fn turn(&mut self, body: &CompoundList) -> Result<bool, Jump> {
        let was_undecided = self.state.is_undecided;
        let is_sure = self.state.status.is_some();
        let flow = self.branch(|shell| shell.list(body, Tail::No), |_| Ok(()));
        // Whether or not this turn happens, what follows the loop runs.
        self.state.is_undecided &= was_undecided || is_sure;
        match flow {
            Ok(()) | Err(Jump::Continue(..=1)) => Ok(true),
            Err(Jump::Break(..=1)) => Ok(false),
            Err(Jump::Break(levels)) => Err(Jump::Break(levels - 1)),
            Err(Jump::Continue(levels)) => Err(Jump::Continue(levels - 1)),
            Err(jump) => Err(jump),
        }
    }
}
