//! Statements and loops.
//!
//! A generator pauses by returning `Flow::Pause` through its statements, each of which pushes on
//! `frame.pauses` how far it had come. To resume, the same statements run again and pop those.

use super::branches::Flow;
use super::machine::{
    Eval, Exit, IMPORT_STEPS, Interpreter, LARGE_IMPORT, STATEMENT_STEPS, UNDECIDED_STEPS,
};
use super::record::{Event, Unfollowed, UnfollowedKind};
use super::value::{Frame, HeapObject, Home, Pause, Ref, Symbol, Value, name};
use crate::interpret::Site;
use crate::python::ir::{Expr, If, Loop, Operator, Stmt, StmtKind, Update};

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
        let undecided_steps = self.undecided_steps;
        let unseen_raises = self.unseen_raises;
        let was_guess = self.is_guess;

        let home = frame.home;
        self.running.push((
            module,
            Site {
                file: home.file,
                line: 0,
            },
        ));
        let (result, _) = self.in_frame(frame, |machine| {
            for statement in body {
                machine.top_level_statement(statement, home)?;
            }
            Ok(())
        });
        self.running.pop();

        self.statement_ends = IMPORT_STEPS.min(self.steps + steps_left);
        self.undecided_steps = undecided_steps;
        self.unseen_raises = unseen_raises;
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
        self.undecided_steps = 0;
        match self.statement(statement) {
            Ok(_) => {}
            Err(Exit::Raise(exception)) if self.regions.is_empty() => {
                self.settle(exception)?;
                self.open(home.globals);
            }
            Err(Exit::Abandon) => {
                self.frame.line = statement.line;
                self.gap(UnfollowedKind::TooMuchCode);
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

    /// Whether code that may not run has used up its steps; if so, the gap is recorded once for the
    /// statement. Code that can make a load itself is always followed.
    pub fn gives_up_on(&mut self, home: Home) -> bool {
        let [usual_limit, large_import_limit] = UNDECIDED_STEPS;
        let limit = if self.steps > LARGE_IMPORT {
            large_import_limit
        } else {
            usual_limit
        };
        if self.undecided_steps <= limit || self.regions.is_empty() || self.can_load(home) {
            return false;
        }
        if let Some(&(_, site)) = self.running.last()
            && self.given_up != Some(site)
        {
            self.given_up = Some(site);
            self.record(Event::Gap(Unfollowed {
                site,
                kind: UnfollowedKind::TooMuchUndecided,
            }));
        }
        true
    }

    fn loop_statement(&mut self, repeat: &Loop) -> Eval<Flow> {
        let iterator = match self.frame.pauses.pop() {
            Some(Pause::LoopElse) => return self.pausable(Pause::LoopElse, &repeat.otherwise),
            Some(Pause::Loop(iterator)) => iterator,
            _ if repeat.target.is_none() => Value::None,
            _ => {
                let items = self.evaluate(&repeat.head)?;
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

    /// Runs a loop without its `else`. `Flow::Next` means that it has run out.
    fn rounds(&mut self, repeat: &Loop, iterator: Value) -> Eval<Flow> {
        let undecided_before = self.regions.len();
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
            // A `while` that may have ended is not followed round again.
            let is_while = repeat.target.is_none();
            let may_have_ended = !round.is_sure || self.regions.len() > undecided_before;
            if (is_while && may_have_ended) || self.gives_up_on(self.frame.home) {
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

    pub fn assign(&mut self, target: &Expr, value: Value) -> Eval<()> {
        match target {
            Expr::Name(name) => self.set_variable(self.frame.locals, *name, value),
            Expr::Global(name) => self.set_variable(self.frame.home.globals, *name, value),
            Expr::Nonlocal(name) => self.set_variable(self.nonlocal_scope(*name), *name, value),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.set_attribute(owner, *name, value)?;
            }
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                self.store_item(container, index, value)?;
            }
            Expr::Slice(parts) => {
                let [list, start, end, _step] = self.evaluate_each(parts)?;
                self.store_slice(list, start, end, value)?;
            }
            Expr::Sequence(_, targets) => self.unpack(targets, value)?,
            _ => {}
        }
        Ok(())
    }

    /// The innermost enclosing scope that has the variable, or else simply the innermost.
    fn nonlocal_scope(&self, name: Symbol) -> Ref {
        let Home {
            enclosing, globals, ..
        } = self.frame.home;
        let mut scopes = std::iter::successors(enclosing, |scope| self.scope_around(*scope));
        let owner = scopes.find(|scope| self.peek(*scope, name).is_some());
        owner.or(enclosing).unwrap_or(globals)
    }

    /// `a, *b, c = value`.
    fn unpack(&mut self, targets: &[Expr], value: Value) -> Eval<()> {
        let items = self.item_for_each_target(targets, value)?;
        for (target, item) in targets.iter().zip(items) {
            match target {
                Expr::Spread(inner) => self.assign(inner, item)?,
                target => self.assign(target, item)?,
            }
        }
        Ok(())
    }

    fn item_for_each_target(&mut self, targets: &[Expr], value: Value) -> Eval<Vec<Value>> {
        if !value.is_known() {
            return Ok(vec![value; targets.len()]);
        }
        let mut items = self.collect(value)?;
        if let Some(star) = targets
            .iter()
            .position(|target| matches!(target, Expr::Spread(_)))
            && let Some(surplus) = (items.len() + 1).checked_sub(targets.len())
        {
            let starred = items.drain(star..star + surplus).collect();
            items.insert(star, self.list(starred));
        }
        if items.len() != targets.len() {
            let stand_in = self.fail(name!("ValueError"), Value::Unknown)?;
            return Ok(vec![stand_in; targets.len()]);
        }
        Ok(items)
    }

    fn update(&mut self, update: &Update) -> Eval<()> {
        let left = self.evaluate(&update.target)?;
        let right = self.evaluate(&update.operand)?;
        let in_place_method = match (update.operator, self.object(self.plain(left))) {
            (Operator::Add, Some(HeapObject::List { .. })) => Some(name!("extend")),
            (Operator::BitOr, Some(HeapObject::Dict(_) | HeapObject::Set(_))) => {
                Some(name!("update"))
            }
            _ => None,
        };
        let value = if let Some(method) = in_place_method {
            self.call_special(left, method, &[right])?;
            left
        } else {
            self.binary(update.operator, left, right)?
        };
        self.assign(&update.target, value)
    }

    fn delete(&mut self, target: &Expr) -> Eval<()> {
        match target {
            Expr::Name(name) => self.remove(self.frame.locals, (*name).into()),
            Expr::Attribute(owner, name) => {
                if let Some(owner) = self.evaluate(owner)?.object() {
                    self.remove(owner, (*name).into());
                }
            }
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                self.call_special(container, name!("__delitem__"), &[index])?;
            }
            Expr::Slice(_) => {
                let nothing = self.list(Vec::new());
                self.assign(target, nothing)?;
            }
            Expr::Sequence(_, targets) => {
                for target in targets {
                    self.delete(target)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
