//! Statements and loops.

use super::branches::Flow;
use super::machine::{
    Eval, Exit, IMPORT_STEPS, Interpreter, LARGE_IMPORT, STATEMENT_STEPS, UNDECIDED_STEPS,
};
use super::record::{Event, Unfollowed, UnfollowedKind};
use super::value::{Frame, Home, Object, Pause, Symbol, Value, name};
use crate::interpret::Site;
use crate::python::ir::{Expr, If, Loop, Operator, Stmt, StmtKind};

impl Interpreter<'_> {
    /// Runs a module's body in `frame`. Each statement has a budget of its own.
    pub fn module_body(&mut self, module: Symbol, frame: Frame, body: &[Stmt]) -> Eval<()> {
        let outer = (
            self.statement_ends.saturating_sub(self.steps),
            self.undecided_steps,
            self.unseen_raises,
            self.is_guess,
        );
        let (file, globals) = (frame.home.file, frame.home.globals);
        self.running.push((module, Site { file, line: 0 }));
        let result = self.in_frame(frame, |machine| {
            for statement in body {
                let site = Site {
                    file,
                    line: statement.line,
                };
                machine
                    .running
                    .last_mut()
                    .into_iter()
                    .for_each(|(_, own)| *own = site);
                (machine.statement_ends, machine.undecided_steps) =
                    (IMPORT_STEPS.min(machine.steps + STATEMENT_STEPS), 0);
                let flow = machine.statement(statement);
                let may_not_be_reached = !machine.stretches.is_empty();
                match flow {
                    Ok(_) => {}
                    Err(Exit::Raise(exception)) if may_not_be_reached => {
                        return Err(Exit::Raise(exception));
                    }
                    Err(Exit::Raise(exception)) => {
                        machine.settle(exception).map(|()| machine.open(globals))?
                    }
                    Err(Exit::Abandon) => {
                        machine.frame.line = statement.line;
                        machine.gap(UnfollowedKind::TooMuchCode);
                        machine.open(globals);
                    }
                    Err(Exit::Halt) => return Err(Exit::Halt),
                }
                // A handler outside the module would undo the whole import, so the rest of it counts as certain.
                machine.leave(0);
                if machine.hypothesis.until == Some(site) {
                    return Err(Exit::Halt);
                }
            }
            Ok(())
        });
        self.running.pop();
        self.statement_ends = IMPORT_STEPS.min(self.steps + outer.0);
        (_, self.undecided_steps, self.unseen_raises, self.is_guess) = outer;
        result.0
    }

    pub fn block(&mut self, body: &[Stmt]) -> Eval<Flow> {
        let first = if let Some(Pause::Block(place)) = self.frame.pauses.pop() {
            place
        } else {
            0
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
        self.frame
            .pauses
            .extend((flow == Flow::Pause).then_some(pause));
        Ok(flow)
    }

    fn statement(&mut self, statement: &Stmt) -> Eval<Flow> {
        (self.frame.line, self.is_guess) = (statement.line, false);
        self.step()?;
        match &statement.kind {
            StmtKind::Assign { targets, value } => {
                let value = self.evaluate(value)?;
                targets
                    .iter()
                    .try_for_each(|target| self.assign(target, value))?;
            }
            StmtKind::Expr(expr) => drop(self.evaluate(expr)?),
            StmtKind::If(branch) => return self.branch(branch),
            StmtKind::Return(value) => {
                return Ok(Flow::Return(self.evaluate(value)?, !self.is_guess));
            }
            StmtKind::Loop(repeat) => return self.repeat(repeat),
            StmtKind::Try(attempt) => return self.try_statement(attempt),
            StmtKind::With(with) => return self.with_statement(with),
            StmtKind::Raise(error) => return self.raise_statement(error.as_ref()),
            StmtKind::Break => return Ok(Flow::Break),
            StmtKind::Continue => return Ok(Flow::Continue),
            StmtKind::Yield { target, value } => {
                return self.yield_statement(target.as_deref(), value);
            }
            StmtKind::Update(update) => self.update(&update.0, update.1, &update.2)?,
            StmtKind::Delete(target) => self.delete(target)?,
            StmtKind::Import {
                module,
                target,
                binds_package,
            } => {
                let mut bound = self.import(*module)?;
                if let Some((package, _)) = module.split_once('.').filter(|_| *binds_package) {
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

    /// `None` where it cannot be decided.
    pub fn condition(&mut self, test: &Expr) -> Eval<Option<bool>> {
        let outer = std::mem::take(&mut self.is_guess);
        let truth = self.evaluate(test).and_then(|value| self.truth(value));
        let is_guess = std::mem::replace(&mut self.is_guess, outer);
        Ok(truth?.filter(|_| !is_guess))
    }

    fn branch(
        &mut self,
        If {
            test,
            then,
            otherwise,
        }: &If,
    ) -> Eval<Flow> {
        let truth = match self.frame.pauses.pop() {
            Some(Pause::Branch(truth)) => Some(truth),
            _ => self.condition(test)?,
        };
        let run = |machine: &mut Self, truth| {
            machine.pausable(Pause::Branch(truth), if truth { then } else { otherwise })
        };
        match truth {
            Some(truth) => crate::python::with_stack(|| run(self, truth)),
            None => crate::python::with_stack(|| self.fork(run)),
        }
    }

    /// Whether more has been spent on code that may not run than its part in the import can be worth.
    /// Code that can make a load itself is always followed.
    pub fn gives_up_on(&mut self, home: Home) -> bool {
        let gives_up = self.undecided_steps
            > UNDECIDED_STEPS[usize::from(self.steps > LARGE_IMPORT)]
            && !self.stretches.is_empty()
            && !self.can_load(home);
        if let Some(&(_, site)) = self
            .running
            .last()
            .filter(|(_, site)| gives_up && self.given_up != Some(*site))
        {
            self.given_up = Some(site);
            self.record(Event::Gap(Unfollowed {
                site,
                kind: UnfollowedKind::TooMuchUndecided,
            }));
        }
        gives_up
    }

    fn repeat(&mut self, repeat: &Loop) -> Eval<Flow> {
        let iterator = match self.frame.pauses.pop() {
            Some(Pause::LoopElse) => return self.pausable(Pause::LoopElse, &repeat.otherwise),
            Some(Pause::Loop(iterator)) => iterator,
            _ if repeat.target.is_none() => Value::None,
            _ => self
                .evaluate(&repeat.head)
                .and_then(|items| self.iterator(items))?,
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

    /// `Next` where the loop has run out.
    fn rounds(&mut self, repeat: &Loop, iterator: Value) -> Eval<Flow> {
        let stretches = self.stretches.len();
        loop {
            self.step()?;
            self.is_guess = false;
            let is_resumed = !self.frame.pauses.is_empty();
            let (item, is_sure) = match &repeat.target {
                _ if is_resumed => (Value::None, true),
                Some(_) => match self.surely(|machine| machine.next_item(iterator))? {
                    (Some(item), is_sure) => (item, is_sure),
                    (None, _) => return Ok(Flow::Next),
                },
                None => match self.condition(&repeat.head)? {
                    Some(false) => return Ok(Flow::Next),
                    truth => (Value::None, truth.is_some()),
                },
            };
            let round = |machine: &mut Self| {
                machine.is_guess = false;
                repeat
                    .target
                    .iter()
                    .filter(|_| !is_resumed)
                    .try_for_each(|target| machine.assign(target, item))?;
                machine.pausable(Pause::Loop(iterator), &repeat.body)
            };
            // An item that is a guess is likelier there than not.
            let likely = |machine: &mut Self, is_skipped| {
                if is_skipped {
                    Ok(Flow::Next)
                } else {
                    round(machine)
                }
            };
            match self.leavable(|machine| {
                if is_sure {
                    round(machine)
                } else {
                    machine.fork(likely)
                }
            })? {
                Flow::Next | Flow::Continue => {}
                flow => return Ok(flow),
            }
            // A `while` that may have ended is not followed round again.
            let may_have_ended =
                repeat.target.is_none() && (!is_sure || self.stretches.len() > stretches);
            if may_have_ended || self.gives_up_on(self.frame.home) {
                return Ok(if is_sure { Flow::Break } else { Flow::Next });
            }
        }
    }

    pub fn assign(&mut self, target: &Expr, value: Value) -> Eval<()> {
        match target {
            Expr::Name(name) => self.set_variable(self.frame.locals, *name, value),
            Expr::Global(name) => self.set_variable(self.frame.home.globals, *name, value),
            Expr::Nonlocal(name) => {
                let outer = |scope: &_| {
                    if let Object::Scope { outer, .. } = self.heap.get(*scope) {
                        *outer
                    } else {
                        None
                    }
                };
                let owner = std::iter::successors(self.frame.home.enclosing, outer)
                    .find(|own| self.peek(*own, *name).is_some());
                self.set_variable(
                    owner
                        .or(self.frame.home.enclosing)
                        .unwrap_or(self.frame.home.globals),
                    *name,
                    value,
                );
            }
            Expr::Attribute(owner, name) => self
                .evaluate(owner)
                .and_then(|owner| self.set_attribute(owner, *name, value))?,
            Expr::Index(pair) => {
                let (container, index) = (self.evaluate(&pair[0])?, self.evaluate(&pair[1])?);
                self.store_item(container, index, value)?;
            }
            Expr::Slice(parts) => {
                let [list, start, end, _] = self.evaluate_each(parts)?;
                self.store_slice(list, [start, end], value)?;
            }
            Expr::Sequence(_, targets) => self.unpack(targets, value)?,
            _ => {}
        }
        Ok(())
    }

    fn unpack(&mut self, targets: &[Expr], value: Value) -> Eval<()> {
        let mut items = if value.is_known() {
            self.collect(value)?
        } else {
            Vec::new()
        };
        let star = targets
            .iter()
            .position(|target| matches!(target, Expr::Spread(_)));
        if let Some(star) = star.filter(|_| value.is_known() && items.len() + 1 >= targets.len()) {
            let rest = items
                .drain(star..items.len() + 1 + star - targets.len())
                .collect();
            items.insert(star, self.list(rest));
        }
        if items.len() != targets.len() {
            items = vec![
                if value.is_known() {
                    self.fail(name!("ValueError"), Value::Unknown)?
                } else {
                    value
                };
                targets.len()
            ];
        }
        targets
            .iter()
            .zip(items)
            .try_for_each(|(target, item)| match target {
                Expr::Spread(inner) => self.assign(inner, item),
                target => self.assign(target, item),
            })
    }

    fn update(&mut self, target: &Expr, operator: Operator, operand: &Expr) -> Eval<()> {
        let (left, right) = (self.evaluate(target)?, self.evaluate(operand)?);
        let in_place = match (operator, self.object(self.plain(left))) {
            (Operator::Add, Some(Object::List { .. })) => Some(name!("extend")),
            (Operator::BitOr, Some(Object::Dict(_) | Object::Set(_))) => Some(name!("update")),
            _ => None,
        };
        let value = match in_place {
            Some(method) => self.call_special(left, method, &[right]).map(|_| left)?,
            None => self.binary(operator, left, right)?,
        };
        self.assign(target, value)
    }

    fn delete(&mut self, target: &Expr) -> Eval<()> {
        match target {
            Expr::Name(name) => self.remove(self.frame.locals, (*name).into()),
            Expr::Attribute(owner, name) => self
                .evaluate(owner)?
                .object()
                .into_iter()
                .for_each(|owner| self.remove(owner, (*name).into())),
            Expr::Index(pair) => {
                let (container, index) = (self.evaluate(&pair[0])?, self.evaluate(&pair[1])?);
                self.call_special(container, name!("__delitem__"), &[index])?;
            }
            Expr::Slice(_) => {
                let nothing = self.list(Vec::new());
                self.assign(target, nothing)?;
            }
            Expr::Sequence(_, targets) => {
                targets.iter().try_for_each(|target| self.delete(target))?
            }
            _ => {}
        }
        Ok(())
    }
}
