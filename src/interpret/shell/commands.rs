//! Lists, compound commands and simple commands. `is_last` says that the shell ends with the command.

use std::rc::Rc;

use brush_parser::ast::{
    AndOr, AndOrList, Assignment, AssignmentName, AssignmentValue, CaseItem, Command,
    CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, CompoundListItem, ElseClause,
    IoFileRedirectKind, IoRedirect, Pipeline, SeparatorOperator, SimpleCommand,
    WhileOrUntilClauseCommand,
};

use super::UNKNOWN;
use super::exec::Manner;
use super::state::{Flow, Jump, LONGEST, MOST_FIELDS, Shell, is_known, status};

/// A loop that turns more often waits for something, or never ends.
const MOST_TURNS: usize = 200;

impl Shell<'_> {
    pub fn list(&mut self, list: &CompoundList, is_last: bool) -> Flow {
        for (CompoundListItem(commands, separator), at) in list.0.iter().zip(1..) {
            if matches!(separator, SeparatorOperator::Async) {
                self.apart(|shell| shell.and_or(commands, false))?;
                self.state.status = Some(0);
            } else {
                self.and_or(commands, is_last && at == list.0.len())?;
            }
        }
        Ok(())
    }

    /// In a process whose failure and output are lost.
    pub fn apart(&mut self, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let output = self.state.output.take();
        let flow = self.subshell(false, |shell| {
            shell.state.is_survived = true;
            work(shell)
        });
        self.state.output = output;
        flow
    }

    fn tested(&mut self, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = std::mem::replace(&mut self.state.is_tested, true);
        let flow = work(self);
        self.state.is_tested = outer;
        flow
    }

    fn and_or(&mut self, list: &AndOrList, is_last: bool) -> Flow {
        let run = |shell: &mut Self, pipeline, at: usize| match at == list.additional.len() {
            true => shell.pipeline(pipeline, is_last),
            false => shell.tested(|shell| shell.pipeline(pipeline, false)),
        };
        // Where the last of `a && b` decides all, `a` usually prepares it and is taken to succeed.
        let is_chain = is_last
            && list
                .additional
                .iter()
                .all(|next| matches!(next, AndOr::And(_)));
        run(self, &list.first, 0)?;
        for (next, at) in list.additional.iter().zip(1..) {
            self.state.status = self.state.status.or(is_chain.then_some(0));
            match next {
                AndOr::And(pipeline) => {
                    self.branch(|shell| run(shell, pipeline, at), |_| Ok(()))?
                }
                AndOr::Or(pipeline) => self.branch(|_| Ok(()), |shell| run(shell, pipeline, at))?,
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline, is_last: bool) -> Flow {
        match &pipeline.seq[..] {
            [command] if pipeline.bang => {
                self.tested(|shell| shell.command(command, false))?;
                self.state.status = status(self.state.status.map(|status| status != 0));
            }
            [command] => self.command(command, is_last)?,
            [] => {}
            [earlier @ .., last] => {
                let (outer, mut input) = (self.state.output.take(), self.state.input.take());
                for command in earlier {
                    self.state.output = Some(String::new());
                    self.subshell(false, |shell| {
                        (shell.state.is_survived, shell.state.input) = (true, input);
                        shell.command(command, false)
                    })?;
                    input = self
                        .state
                        .output
                        .take()
                        .filter(|text| is_known(text) && text.len() < LONGEST);
                }
                self.state.output = outer;
                self.subshell(false, |shell| {
                    shell.state.input = input;
                    shell.state.is_tested |= pipeline.bang;
                    shell.command(last, false)
                })?;
                self.state.status = status(
                    self.state
                        .status
                        .map(|status| (status == 0) != pipeline.bang),
                );
            }
        }
        Ok(())
    }

    fn command(&mut self, command: &Command, is_last: bool) -> Flow {
        self.step(|shell| match command {
            Command::Simple(simple) => shell.simple(simple, is_last),
            Command::Compound(compound, redirects) => shell
                .redirected(redirects.iter().flat_map(|list| &list.0), |shell| {
                    shell.compound(compound, is_last)
                }),
            Command::Function(definition) => {
                let file = shell.state.site.clone().unwrap_or_default().0;
                shell.state.functions.insert(
                    definition.fname.value.clone(),
                    (Rc::new(definition.body.0.clone()), file),
                );
                shell.state.status = Some(0);
                Ok(())
            }
            Command::ExtendedTest(test, _) => {
                shell.state.status = status(shell.extended_test(&test.expr));
                Ok(())
            }
        })
    }

    fn redirected<'r>(
        &mut self,
        redirects: impl Iterator<Item = &'r IoRedirect>,
        work: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let (mut is_diverted, mut reads_elsewhere) = (false, false);
        for redirect in redirects {
            reads_elsewhere |= matches!(
                redirect,
                IoRedirect::HereDocument(..) | IoRedirect::HereString(..)
            );
            let IoRedirect::File(descriptor, kind, target) = redirect else {
                continue;
            };
            let is_output = !matches!(
                kind,
                IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput
            );
            reads_elsewhere |= !is_output;
            is_diverted |= is_output && descriptor.is_none_or(|own| own == 1);
            let is_file = is_output && !matches!(kind, IoFileRedirectKind::DuplicateOutput);
            self.may_have_written |= is_file && !target.to_string().starts_with("/dev/");
        }
        let output = self.state.output.take_if(|_| is_diverted);
        let input = self.state.input.take_if(|_| reads_elsewhere);
        let flow = work(self);
        self.state.output = output.or(self.state.output.take());
        self.state.input = input.or(self.state.input.take());
        flow
    }

    fn compound(&mut self, command: &CompoundCommand, is_last: bool) -> Flow {
        match command {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, is_last),
            CompoundCommand::Subshell(inner) => {
                self.subshell(is_last, |shell| shell.list(&inner.list, is_last))
            }
            CompoundCommand::IfClause(clause) => self.if_clause(
                &clause.condition,
                &clause.then,
                clause.elses.as_deref().unwrap_or_default(),
                is_last,
            ),
            CompoundCommand::CaseClause(clause) => {
                let value = self.text(&clause.value.value);
                self.case(&value, &clause.cases, is_last)
            }
            CompoundCommand::ForClause(clause) => {
                let words = clause.values.as_ref().map(|words| {
                    words
                        .iter()
                        .flat_map(|word| self.fields(&word.value))
                        .collect()
                });
                for value in words.unwrap_or_else(|| self.state.arguments.clone()) {
                    self.state.status = is_known(&value).then_some(0);
                    self.state.set(&clause.variable_name, value);
                    if !self.turn(&clause.body.list)? {
                        break;
                    }
                }
                Ok(())
            }
            CompoundCommand::WhileClause(clause) => self.repeat(clause, true),
            CompoundCommand::UntilClause(clause) => self.repeat(clause, false),
            CompoundCommand::Arithmetic(command) => {
                self.state.status =
                    status(self.arithmetic(&command.expr.value).map(|value| value != 0));
                Ok(())
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                self.state.status = None;
                self.turn(&clause.body.list).map(drop)
            }
            CompoundCommand::Coprocess(inner) => {
                self.apart(|shell| shell.command(&inner.body, false))
            }
        }
    }

    fn if_clause(
        &mut self,
        condition: &CompoundList,
        then: &CompoundList,
        elses: &[ElseClause],
        is_last: bool,
    ) -> Flow {
        self.tested(|shell| shell.list(condition, false))?;
        let otherwise = |shell: &mut Self| match elses {
            [
                ElseClause {
                    condition: Some(next),
                    body,
                },
                rest @ ..,
            ] => shell.step(|shell| shell.if_clause(next, body, rest, is_last)),
            [ElseClause { body, .. }, ..] => shell.list(body, is_last),
            [] => {
                shell.state.status = Some(0);
                Ok(())
            }
        };
        self.branch(|shell| shell.list(then, is_last), otherwise)
    }

    fn case(&mut self, value: &str, items: &[CaseItem], is_last: bool) -> Flow {
        for (item, at) in items.iter().zip(1..) {
            let results: Vec<_> = item
                .patterns
                .iter()
                .map(|pattern| self.matches(value, &pattern.value))
                .collect();
            let holds = if results.contains(&Some(true)) {
                Some(true)
            } else {
                (!results.contains(&None)).then_some(false)
            };
            if holds != Some(false) {
                self.state.status = status(holds);
                let body = |shell: &mut Self| {
                    item.cmd
                        .iter()
                        .try_for_each(|list| shell.list(list, is_last))
                };
                return self.branch(body, |shell| {
                    shell.step(|shell| shell.case(value, &items[at..], is_last))
                });
            }
        }
        self.state.status = Some(0);
        Ok(())
    }

    /// Runs a loop's body if the last status allows it. Returns whether the loop goes on.
    fn turn(&mut self, body: &CompoundList) -> Result<bool, Jump> {
        let (was_undecided, is_sure) = (self.state.is_undecided, self.state.status.is_some());
        let flow = self.branch(|shell| shell.list(body, false), |_| Ok(()));
        // Whichever way a loop is left, what follows it runs.
        self.state.is_undecided &= was_undecided || is_sure;
        match flow {
            Ok(()) | Err(Jump::Continue(..=1)) => Ok(true),
            Err(Jump::Break(..=1)) => Ok(false),
            Err(Jump::Break(levels)) => Err(Jump::Break(levels - 1)),
            Err(Jump::Continue(levels)) => Err(Jump::Continue(levels - 1)),
            Err(jump) => Err(jump),
        }
    }

    fn repeat(
        &mut self,
        WhileOrUntilClauseCommand(condition, body, _): &WhileOrUntilClauseCommand,
        wanted: bool,
    ) -> Flow {
        let was_undecided = self.state.is_undecided;
        for _ in 0..MOST_TURNS {
            self.tested(|shell| shell.list(condition, false))?;
            let holds = self.state.status.map(|status| (status == 0) == wanted);
            self.state.status = status(holds);
            // A turn that may have left the loop is the last to be followed.
            if holds == Some(false)
                || !self.turn(&body.list)?
                || holds.is_none()
                || self.state.is_undecided != was_undecided
            {
                break;
            }
        }
        (self.state.status, self.state.is_undecided) = (Some(0), was_undecided);
        Ok(())
    }

    pub fn assign(&mut self, assignment: &Assignment) {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let old = if assignment.append {
            self.state.variable(name).values.clone()
        } else {
            Vec::new()
        };
        match (&assignment.name, &assignment.value) {
            (AssignmentName::ArrayElementName(..), _) => self.state.set(name, UNKNOWN.to_string()),
            (_, AssignmentValue::Scalar(word)) => {
                let value = old.concat() + &self.assigned(&word.value);
                self.state.set(name, super::words::bounded(value));
            }
            (_, AssignmentValue::Array(items)) => {
                let new: Vec<String> = items
                    .iter()
                    .flat_map(|(_, word)| self.fields(&word.value))
                    .collect();
                self.state.variable(name).values =
                    old.into_iter().chain(new).take(MOST_FIELDS).collect();
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand, is_last: bool) -> Flow {
        let (prefix, suffix) = (
            command.prefix.iter().flat_map(|own| &own.0),
            command.suffix.iter().flat_map(|own| &own.0),
        );
        let line = command
            .word_or_name
            .as_ref()
            .and_then(|word| word.loc.as_ref())
            .map(|place| place.start.line);
        if let (Some((_, own)), Some(line), None) = (&mut self.state.site, line, &self.state.output)
        {
            *own = line;
        }
        let mut words = command
            .word_or_name
            .as_ref()
            .map(|word| self.fields(&word.value))
            .unwrap_or_default();
        let declares = words.first().is_some_and(|name| {
            matches!(
                &**name,
                "export" | "local" | "declare" | "typeset" | "readonly"
            )
        });
        let mut declared = Vec::new();
        for item in suffix.clone() {
            match item {
                Item::AssignmentWord(assignment, _) if declares => declared.push(assignment),
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.extend(self.fields(&word.value))
                }
                Item::ProcessSubstitution(..) => words.push(UNKNOWN.to_string()),
                Item::IoRedirect(_) => {}
            }
        }
        let mut saved = Vec::new();
        for item in prefix.clone() {
            let Item::AssignmentWord(assignment, _) = item else {
                continue;
            };
            let name = assignment.name.to_string();
            saved.extend(
                (!words.is_empty())
                    .then(|| (name.clone(), self.state.variables.get(&name).cloned())),
            );
            self.state.status = if assignment.value.to_string().contains("$?") {
                self.state.status
            } else {
                Some(0)
            };
            self.assign(assignment);
            self.state.variable(&name).is_exported |= !words.is_empty();
        }
        let redirects = prefix.chain(suffix).filter_map(|item| {
            if let Item::IoRedirect(own) = item {
                Some(own)
            } else {
                None
            }
        });
        let refusals = self.run.refusals.len();
        let flow = self.redirected(redirects, |shell| {
            if declares {
                shell.declare(&words, &declared)
            } else {
                shell.dispatch(&words, is_last)
            }
        });
        self.state.restore(saved);
        flow?;
        let has_failed = self.state.status.is_some_and(|status| status != 0) && !words.is_empty();
        let is_told = refusals < self.run.refusals.len();
        if has_failed && self.state.exits_on_error && !self.state.is_tested && !is_told {
            self.fail()
        } else {
            Ok(())
        }
    }

    /// A function, a built-in or a program.
    fn dispatch(&mut self, words: &[String], is_last: bool) -> Flow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        if let Some(flow) = self.conda(name, arguments, is_last) {
            return flow;
        }
        let Some((body, file)) = self.state.functions.get(name).cloned() else {
            return self.without_functions(words, is_last);
        };
        let outer = (
            std::mem::replace(&mut self.state.arguments, arguments.to_vec()),
            self.state.site.replace((file, 0)),
        );
        self.state.hidden.push(Vec::new());
        let flow = self.compound(&body, is_last);
        let hidden = self.state.hidden.pop().unwrap_or_default();
        self.state.restore(hidden);
        (self.state.arguments, self.state.site) = outer;
        flow.or_else(|jump| {
            if jump == Jump::Return {
                Ok(())
            } else {
                Err(jump)
            }
        })
    }

    pub fn without_functions(&mut self, words: &[String], is_last: bool) -> Flow {
        let Some((name, arguments)) = words.split_first() else {
            return Ok(());
        };
        self.builtin(name, arguments, is_last).unwrap_or_else(|| {
            self.subshell(is_last, |shell| shell.exec(words, Manner::Shell, is_last))
        })
    }
}
