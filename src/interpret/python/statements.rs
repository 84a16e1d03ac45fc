//! Statements and loops.
//!
//! A generator pauses by returning `Flow::Pause` through its statements, each of which pushes on
//! `frame.pauses` how far it had come. To resume, the same statements run again and pop those.

use super::branches::Flow;
use super::cut_short::undecided_steps_for;
use super::machine::{Eval, Exit, IMPORT_STEPS, Interpreter, STATEMENT_STEPS};
use super::record::UnfollowedKind;
use super::value::{Frame, Home, Pause, Symbol, Value};
use crate::interpret::Site;
use crate::python::ir::{Expr, If, Loop, Stmt, StmtKind};

const UNDECIDED_ROUNDS: u32 = 2;

/// What the head of a loop gives for one round.
struct LoopRound {
    /// What to assign to the target of a `for`, unless the round is resumed after a pause.
    item: Option<Value>,
    /// Whether the round surely takes place.
    is_sure: bool,
}

impl Interpreter<'_> {
    /// Runs a module's body in `frame`. Each statement has a budget of its own, and none of it is
    /// taken from the statement that imports the module.
    pub fn module_body(&mut self, module: Symbol, frame: Frame, body: &[Stmt]) -> Eval<()> {
        let steps_left = self.statement_ends.saturating_sub(self.steps);
        let undecided_steps_left = self.undecided_steps_left;
        let unseen_raises = self.unseen_raises;
        let attempts = std::mem::take(&mut self.attempts);
        let doubtful_imports = self.doubtful_imports;
        let was_guess = self.is_guess;

        let home = frame.home;
        self.running.push((
            module,
            Site {
                file: home.file,
                line: 0,
            },
        ));
        self.heap.nursery.promote_all();
        let (result, _) = self.in_frame(frame, |machine| {
            for statement in body {
                machine.top_level_statement(statement, home)?;
                machine.collect_after_statement();
            }
            machine.collect_after_module();
            Ok(())
        });
        self.running.pop();

        self.statement_ends = IMPORT_STEPS.min(self.steps + steps_left);
        self.undecided_steps_left = undecided_steps_left;
        self.unseen_raises = unseen_raises;
        self.attempts = attempts;
        self.doubtful_imports = doubtful_imports;
        self.is_guess = was_guess;
        result
    }

    /// A statement that is cut short may have defined anything, so the module becomes open.
    fn top_level_statement(&mut self, statement: &Stmt, home: Home) -> Eval<()> {
        let site = Site {
            file: home.file,
            line: statement.line,
        };
        if let Some((_, current)) = self.running.last_mut() {
            *current = site;
        }
        self.statement_ends = IMPORT_STEPS.min(self.steps + STATEMENT_STEPS);
        self.undecided_steps_left = undecided_steps_for(statement);
        self.check_memory()?;
        match self.statement(statement) {
            Ok(_) => {}
            Err(Exit::Raise(exception)) if self.regions.is_empty() => {
                self.settle(exception)?;
                self.open(home.globals);
            }
            Err(Exit::Abandon) => {
                self.frame.line = statement.line;
                self.gap(UnfollowedKind::TooMuchCode);
                self.doubt_abandoned(statement);
                self.open(home.globals);
            }
            Err(exit @ (Exit::Raise(_) | Exit::Halt)) => return Err(exit),
        }
        // A handler outside the module would undo the whole import, so the rest counts as certain.
        self.leave(0);
        if self.hypothesis.until == Some(site) {
            return Err(Exit::Halt);
        }
        Ok(())
    }

    pub fn block(&mut self, body: &[Stmt]) -> Eval<Flow> {
        let first = match self.frame.pauses.pop() {
            Some(Pause::Block(place)) => place,
            _ => 0,
        };
        for (place, statement) in body.iter().enumerate().skip(first) {
            match self.statement(statement)? {
                Flow::Next => {}
                Flow::Pause => {
                    self.frame.pauses.push(Pause::Block(place));
                    return Ok(Flow::Pause);
                }
                other => return Ok(other),
            }
        }
        Ok(Flow::Next)
    }

    /// Runs a part of a statement; `pause` says which, should a generator pause there.
    #[inline]
    pub fn pausable(&mut self, pause: Pause, body: &[Stmt]) -> Eval<Flow> {
        let flow = self.block(body)?;
        if flow == Flow::Pause {
            self.frame.pauses.push(pause);
        }
        Ok(flow)
    }

    fn statement(&mut self, statement: &Stmt) -> Eval<Flow> {
        self.frame.line = statement.line;
        self.is_guess = false;
        self.step()?;
        match &statement.kind {
            StmtKind::Assign { targets, value } => {
                let value = self.evaluate(value)?;
                for target in targets {
                    self.assign(target, value)?;
                }
            }
            StmtKind::Expr(expr) => {
                self.evaluate(expr)?;
            }
            StmtKind::If(branch) => return self.if_statement(branch),
            StmtKind::Return(value) => {
                let value = self.evaluate(value)?;
                return Ok(Flow::Return(value, !self.is_guess));
            }
            StmtKind::Loop(repeat) => return self.loop_statement(repeat),
            StmtKind::Try(attempt) => return self.try_statement(attempt),
            StmtKind::With(with) => return self.with_statement(with),
            StmtKind::Raise(error) => return self.raise_statement(error.as_ref()),
            StmtKind::Break => return Ok(Flow::Break),
            StmtKind::Continue => return Ok(Flow::Continue),
            StmtKind::Yield { target, value } => {
                return self.yield_statement(target.as_deref(), value);
            }
            StmtKind::Update(update) => self.update(update)?,
            StmtKind::Delete(target) => self.delete(target)?,
            StmtKind::Import {
                module,
                target,
                binds_package,
            } => {
                let mut bound = self.import(*module)?;
                if *binds_package && let Some((package, _)) = module.split_once('.') {
                    bound = self.import(package.into())?;
                }
                self.assign(target, bound)?;
            }
            StmtKind::From {
                level,
                module,
                names,
            } => self.import_from(*level, *module, names)?,
        }
        Ok(Flow::Next)
    }

    /// `None` where it cannot be decided, as when it rests on a guess.
    pub fn condition(&mut self, test: &Expr) -> Eval<Option<bool>> {
        let was_guess = std::mem::take(&mut self.is_guess);
        let truth = self.evaluate(test).and_then(|value| self.truth(value));
        let is_guess = std::mem::replace(&mut self.is_guess, was_guess);
        let truth = truth?;
        Ok(if is_guess { None } else { truth })
    }

    fn if_statement(&mut self, branch: &If) -> Eval<Flow> {
        let truth = match self.frame.pauses.pop() {
            Some(Pause::Branch(truth)) => Some(truth),
            _ => self.condition(&branch.test)?,
        };
        crate::python::with_stack(|| match truth {
            Some(truth) => self.if_arm(branch, truth),
            None => self.fork(|machine, truth| machine.if_arm(branch, truth)),
        })
    }

    fn if_arm(&mut self, branch: &If, truth: bool) -> Eval<Flow> {
        let body = if truth {
            &branch.then
        } else {
            &branch.otherwise
        };
        self.pausable(Pause::Branch(truth), body)
    }

    fn loop_statement(&mut self, repeat: &Loop) -> Eval<Flow> {
        let iterator = match self.frame.pauses.pop() {
            Some(Pause::LoopElse) => return self.pausable(Pause::LoopElse, &repeat.otherwise),
            Some(Pause::Loop(iterator)) => iterator,
            _ if repeat.target.is_none() => Value::None,
            _ => {
                let items = self.evaluate(&repeat.head)?;
                let items = self.with_other_items(items);
                self.iterator(items)?
            }
        };
        self.leavable(|machine| {
            let outer = std::mem::replace(&mut machine.frame.loop_level, machine.level);
            let flow = machine.rounds(repeat, iterator);
            machine.frame.loop_level = outer;
            match flow {
                Ok(Flow::Next) => machine.pausable(Pause::LoopElse, &repeat.otherwise),
                Ok(Flow::Break) => Ok(Flow::Next),
                flow => flow,
            }
        })
    }

    /// A sequence that is a guess may hold other items. One that holds names or objects is followed as it is.
    fn with_other_items(&mut self, iterable: Value) -> Value {
        if !self.is_guess || !self.runs_the_language() {
            return iterable;
        }
        match self.sequence(iterable) {
            Some((items, _)) if !items.iter().any(|item| item.is_worth_following()) => {
                Value::Unknown
            }
            _ => iterable,
        }
    }

    /// Runs a loop without its `else`. `Flow::Next` means that it has run out.
    fn rounds(&mut self, repeat: &Loop, iterator: Value) -> Eval<Flow> {
        let undecided_before = self.regions.len();
        let mut undecided_rounds = 0;
        loop {
            self.step()?;
            let Some(round) = self.next_round(repeat, iterator)? else {
                return Ok(Flow::Next);
            };
            let flow = self.leavable(|machine| {
                if round.is_sure {
                    return machine.run_round(repeat, iterator, round.item);
                }
                // An item that is a guess is likelier there than not, so skipping it is the true arm.
                machine.fork(|machine, is_skipped| {
                    if is_skipped {
                        return Ok(Flow::Next);
                    }
                    machine.run_round(repeat, iterator, round.item)
                })
            })?;
            if !matches!(flow, Flow::Next | Flow::Continue) {
                return Ok(flow);
            }
            // A `while` that may have ended is followed only so often that what its rounds change comes into doubt.
            let is_while = repeat.target.is_none();
            let may_have_ended = !round.is_sure || self.regions.len() > undecided_before;
            undecided_rounds += u32::from(is_while && may_have_ended);
            if undecided_rounds >= UNDECIDED_ROUNDS || self.gives_up_on_loop(repeat) {
                return Ok(if round.is_sure {
                    Flow::Break
                } else {
                    Flow::Next
                });
            }
        }
    }

    /// `None` where the loop has run out.
    fn next_round(&mut self, repeat: &Loop, iterator: Value) -> Eval<Option<LoopRound>> {
        self.is_guess = false;
        let is_resumed = !self.frame.pauses.is_empty();
        if is_resumed {
            return Ok(Some(LoopRound {
                item: None,
                is_sure: true,
            }));
        }
        if repeat.target.is_some() {
            let (item, is_sure) = self.surely(|machine| machine.next_item(iterator))?;
            return Ok(item.map(|item| LoopRound {
                item: Some(item),
                is_sure,
            }));
        }
        Ok(match self.condition(&repeat.head)? {
            Some(false) => None,
            truth => Some(LoopRound {
                item: None,
                is_sure: truth.is_some(),
            }),
        })
    }

    fn run_round(&mut self, repeat: &Loop, iterator: Value, item: Option<Value>) -> Eval<Flow> {
        self.is_guess = false;
        if let (Some(target), Some(item)) = (&repeat.target, item) {
            self.assign(target, item)?;
        }
        self.pausable(Pause::Loop(iterator), &repeat.body)
    }
}
