//! Commands joined by `&&` and `||`, and whose failure among them is the shell's.

use brush_parser::ast::{
    AndOr, AndOrList, Command, CommandPrefixOrSuffixItem, CompoundCommand, CompoundListItem,
    Pipeline, SeparatorOperator,
};

use super::interpreter::{Shell, ShellFlow, Tail};
use crate::interpret::Guard;

fn only_command(pipeline: &Pipeline) -> Option<&Command> {
    match &pipeline.seq[..] {
        [command] if !pipeline.bang => Some(command),
        _ => None,
    }
}

/// The name and the arguments of a simple command, as they are written.
fn words_of(command: &Command) -> Option<Vec<&str>> {
    let Command::Simple(command) = command else {
        return None;
    };
    let mut words = vec![command.word_or_name.as_ref()?.value.as_str()];
    for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
        if let CommandPrefixOrSuffixItem::Word(word) = item {
            words.push(&word.value);
        }
    }
    Some(words)
}

fn is_failing_exit(command: &Command) -> bool {
    match words_of(command).as_deref() {
        Some(["exit", status]) => status.parse::<u8>().is_ok_and(|status| status != 0),
        _ => false,
    }
}

impl Shell<'_> {
    pub fn and_or(&mut self, list: &AndOrList, tail: Tail) -> ShellFlow {
        // Where the shell ends with `a && b`, `a` usually prepares for `b`, and is taken to succeed.
        let assumes_success = tail == Tail::Yes
            && !(self.state.is_caught || self.state.parent_survives)
            && list
                .additional
                .iter()
                .all(|next| matches!(next, AndOr::And(_)));
        let earlier_refusals = self.run.refusals.len();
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
        if assumes_success && !list.additional.is_empty() && self.state.has_failed() {
            self.end_at_refusal(earlier_refusals);
        }
        Ok(())
    }

    /// The shell ends with `a && b`, so a refusal of `a` is its failure, though `a` is tested.
    fn end_at_refusal(&mut self, earlier_refusals: usize) {
        let guard = self.guard(Tail::Yes);
        let here = self.state.site.clone().map(|site| (site.script, site.line));
        if let [refusal] = &mut self.run.refusals[earlier_refusals..]
            && refusal.site == here
            && !self.disk.has_free_hands()
        {
            refusal.guard = guard;
        }
    }

    /// Every operand of `&&` and `||` but the last is a condition.
    fn and_or_operand(&mut self, pipeline: &Pipeline, later: &[AndOr], tail: Tail) -> ShellFlow {
        if later.is_empty() {
            return self.pipeline(pipeline, tail);
        }
        let handler = later.iter().find_map(|next| match next {
            AndOr::Or(handler) => Some(handler),
            AndOr::And(_) => None,
        });
        let tail = match handler.and_then(only_command) {
            Some(handler) if self.exits_with_failure(handler) => Tail::OrExit,
            _ => Tail::No,
        };
        let earlier_refusals = self.run.refusals.len();
        self.tested(|shell| shell.pipeline(pipeline, tail))?;
        // The failure is on record, and going on finds the next one too.
        let refusals = &self.run.refusals[earlier_refusals..];
        if tail == Tail::OrExit && refusals.iter().any(|refusal| refusal.guard == Guard::None) {
            self.state.status = Some(0);
        }
        Ok(())
    }

    /// Whether a command that runs after a failure is sure to end the shell with one, as `exit 1` and `die` do.
    fn exits_with_failure(&self, handler: &Command) -> bool {
        match (handler, words_of(handler).as_deref()) {
            (Command::Compound(group, _), _) => self.prints_and_fails(group),
            (_, Some(["exit"] | ["exit", "$?" | "\"$?\""])) => true,
            (_, Some([name, ..])) if let Some(function) = self.state.functions.get(*name) => {
                function.is_certain && self.prints_and_fails(&function.body.0)
            }
            _ => is_failing_exit(handler),
        }
    }

    /// `{ echo ...; exit 1; }`. Any other command could leave the group before its end.
    fn prints_and_fails(&self, group: &CompoundCommand) -> bool {
        let CompoundCommand::BraceGroup(group) = group else {
            return false;
        };
        for CompoundListItem(list, separator) in &group.list.0 {
            let is_plain =
                list.additional.is_empty() && matches!(separator, SeparatorOperator::Sequence);
            let Some(command) = only_command(&list.first).filter(|_| is_plain) else {
                return false;
            };
            match words_of(command).as_deref() {
                Some([name @ ("echo" | "printf"), ..])
                    if !self.state.functions.contains_key(*name) => {}
                _ => return is_failing_exit(command),
            }
        }
        false
    }
}
