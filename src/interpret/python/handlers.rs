//! The statements that can handle an exception: `try` and `with`.

use super::branches::Flow;
use super::machine::{Catcher, Change, Eval, Exit, Interpreter};
use super::value::{Pause, Ref, Value, name};
use crate::python::ir::{Handler, StmtKind, Try, With};

/// How the body of a `try` has ended.
struct TryBodyEnd {
    flow: Eval<Flow>,
    /// It may have been left before it came to that end.
    is_undecided: bool,
}

/// What an exception that was not followed may have done to a `try`.
struct UnseenRaise {
    /// The handlers that it may have reached. Empty if there was no such exception.
    candidates: Vec<usize>,
    /// What it would have kept the body from doing.
    changes: Vec<Change>,
}

fn ends_by_raising(handler: &Handler) -> bool {
    handler
        .body
        .last()
        .is_some_and(|last| matches!(last.kind, StmtKind::Raise(_)))
}

impl Interpreter<'_> {
    pub fn try_statement(&mut self, statement: &Try) -> Eval<Flow> {
        let flow = self.try_and_handle(statement);
        if statement.finally.is_empty()
            || matches!(flow, Ok(Flow::Pause) | Err(Exit::Abandon | Exit::Halt))
        {
            return flow;
        }
        // A generator cannot pause while an exception is on its way, so what it yields there is delivered later.
        let regions = std::mem::replace(&mut self.frame.regions, usize::MAX);
        let outer_handling = self.handling.len();
        if let Err(Exit::Raise(exception)) = flow {
            self.handling.push(exception);
        }
        let finally_flow = self.block(&statement.finally);
        self.handling.truncate(outer_handling);
        self.frame.regions = regions;
        match finally_flow? {
            Flow::Next => flow,
            overriding => Ok(overriding),
        }
    }

    /// All of a `try` but its `finally`.
    fn try_and_handle(&mut self, statement: &Try) -> Eval<Flow> {
        match self.frame.pauses.pop() {
            Some(Pause::Handler(index, exception)) => {
                return self.run_handler(statement, index, exception);
            }
            Some(Pause::TryElse) => return self.run_try_else(statement, Flow::Next),
            _ => {}
        }
        let classes = self.handler_classes(statement)?;
        let doubtful_imports = self.doubtful_imports;
        let attempt = self.begin_attempt();
        let end = self.nested(|machine| machine.run_try_body(statement, &classes));
        let changes = self.end_attempt(attempt);
        let may_have_raised = self.unseen_raises != attempt.unseen_raises;
        if may_have_raised && self.catches_everything(&classes) {
            self.unseen_raises = attempt.unseen_raises;
        }
        let mut candidates = if may_have_raised {
            self.handlers_for_unknown_code(&classes)
        } else {
            Vec::new()
        };
        if self.doubtful_imports != doubtful_imports
            && let Some(index) = self.handler_for_import_error(&classes)
        {
            self.doubtful_imports = doubtful_imports;
            if !candidates.contains(&index) {
                candidates.push(index);
            }
        }
        let unseen = UnseenRaise {
            candidates,
            changes,
        };
        match end.flow {
            Err(Exit::Raise(exception))
                if end.is_undecided && self.first_match(&classes, 0, exception).is_some() =>
            {
                self.maybe(|machine| machine.handle_seen(statement, &classes, exception, &unseen))
            }
            Err(Exit::Raise(exception)) => {
                self.handle_seen(statement, &classes, exception, &unseen)
            }
            Ok(flow) if flow != Flow::Pause && !unseen.candidates.is_empty() => {
                self.maybe_handle_unseen(statement, flow, &unseen)
            }
            flow => self.run_try_else(statement, flow?),
        }
    }

    /// The first clause from `first` on that catches the exception, or may.
    fn first_match(&self, classes: &[Value], first: usize, exception: Ref) -> Option<usize> {
        let class = self.class_of_exception(exception);
        (first..classes.len()).find(|index| self.is_subclass(class, classes[*index]) != Some(false))
    }

    /// For a body that has ended with an exception, unless an unseen one came first.
    fn handle_seen(
        &mut self,
        statement: &Try,
        classes: &[Value],
        exception: Ref,
        unseen: &UnseenRaise,
    ) -> Eval<Flow> {
        let Some(index) = self.first_match(classes, 0, exception) else {
            return Err(Exit::Raise(exception));
        };
        // The handler of a failed load or import is followed as if nothing could have come before that failure.
        let is_failed_load = self.peek(exception, name!(".event")).is_some()
            || self.is_instance(exception.into(), self.builtin(name!("ImportError"))) == Some(true);
        if is_failed_load {
            return self.run_handler(statement, index, exception);
        }
        if unseen.candidates.is_empty() {
            return self.dispatch(statement, classes, index, exception);
        }
        if unseen.candidates == [index] && statement.handlers[index].target.is_none() {
            self.doubt_entries(&unseen.changes);
            self.doubt_lists(&unseen.changes);
            return self.run_handler(statement, index, exception);
        }
        self.fork(|machine, is_unseen| {
            if is_unseen {
                machine.handle_unseen(statement, unseen)
            } else {
                machine.dispatch(statement, classes, index, exception)
            }
        })
    }

    /// Runs the clause at `index`, and if it is not sure to match, the later ones too.
    fn dispatch(
        &mut self,
        statement: &Try,
        classes: &[Value],
        index: usize,
        exception: Ref,
    ) -> Eval<Flow> {
        if self.is_instance(exception.into(), classes[index]).is_some() {
            return self.run_handler(statement, index, exception);
        }
        self.may_fail();
        self.fork(|machine, is_passed_on| {
            if !is_passed_on {
                return machine.run_handler(statement, index, exception);
            }
            match machine.first_match(classes, index + 1, exception) {
                Some(next) => {
                    machine.deeper(|machine| machine.dispatch(statement, classes, next, exception))
                }
                None => Err(Exit::Raise(exception)),
            }
        })
    }

    /// What each `except` clause catches.
    fn handler_classes(&mut self, statement: &Try) -> Eval<Vec<Value>> {
        // Evaluating a class may call a function, which must not resume at the place where this generator paused.
        let pauses = std::mem::take(&mut self.frame.pauses);
        let mut classes = Vec::with_capacity(statement.handlers.len());
        for handler in &statement.handlers {
            classes.push(match &handler.classes {
                Some(expression) => self.evaluate(expression)?,
                None => self.builtin(name!("BaseException")),
            });
        }
        self.frame.pauses = pauses;
        Ok(classes)
    }

    fn run_try_body(&mut self, statement: &Try, classes: &[Value]) -> TryBodyEnd {
        let outer_catchers = self.catchers.len();
        let outer_regions = self.regions.len();
        for &handled in classes {
            self.catchers.push(Catcher {
                classes: Some(handled),
                level: self.level,
            });
        }
        let flow = self.pausable(Pause::TryBody, &statement.body);
        self.catchers.truncate(outer_catchers);
        TryBodyEnd {
            flow,
            is_undecided: self.regions.len() > outer_regions,
        }
    }

    /// The `else` runs only if the body has come to its end.
    fn run_try_else(&mut self, statement: &Try, body_flow: Flow) -> Eval<Flow> {
        match body_flow {
            Flow::Next => self.pausable(Pause::TryElse, &statement.otherwise),
            flow => Ok(flow),
        }
    }

    /// Code that is not known may raise anything but an `ImportError`, which takes an import.
    fn handlers_for_unknown_code(&self, classes: &[Value]) -> Vec<usize> {
        let import_error = self.builtin(name!("ImportError"));
        (0..classes.len())
            .filter(|index| !self.is_only_subclasses(classes[*index], import_error))
            .collect()
    }

    fn handler_for_import_error(&self, classes: &[Value]) -> Option<usize> {
        let import_error = self.builtin(name!("ImportError"));
        classes
            .iter()
            .position(|handled| self.is_subclass(import_error, *handled) == Some(true))
    }

    fn catches_everything(&self, classes: &[Value]) -> bool {
        let any_error = self.builtin(name!("Exception"));
        classes
            .iter()
            .any(|handled| self.is_subclass(any_error, *handled) == Some(true))
    }

    /// For a body that ended with `body_flow`, but ran code that may have raised.
    fn maybe_handle_unseen(
        &mut self,
        statement: &Try,
        body_flow: Flow,
        unseen: &UnseenRaise,
    ) -> Eval<Flow> {
        let mut handlers = unseen
            .candidates
            .iter()
            .map(|index| &statement.handlers[*index]);
        if body_flow == Flow::Next && handlers.all(ends_by_raising) {
            self.maybe(|machine| machine.handle_unseen(statement, unseen))?;
            return self.run_try_else(statement, body_flow);
        }
        self.fork(|machine, raises| {
            if raises {
                machine.handle_unseen(statement, unseen)
            } else {
                machine.run_try_else(statement, body_flow)
            }
        })
    }

    fn handle_unseen(&mut self, statement: &Try, unseen: &UnseenRaise) -> Eval<Flow> {
        let exception = self.unknown_exception();
        self.doubt_entries(&unseen.changes);
        let flow = self.run_any_handler(statement, &unseen.candidates, exception)?;
        self.doubt_lists(&unseen.changes);
        Ok(flow)
    }

    fn run_any_handler(
        &mut self,
        statement: &Try,
        candidates: &[usize],
        exception: Ref,
    ) -> Eval<Flow> {
        if let [only] = *candidates {
            return self.run_handler(statement, only, exception);
        }
        let (earlier, later) = candidates.split_at(candidates.len() / 2);
        self.fork(|machine, is_later| {
            machine.run_any_handler(statement, if is_later { later } else { earlier }, exception)
        })
    }

    fn run_handler(&mut self, statement: &Try, index: usize, exception: Ref) -> Eval<Flow> {
        let handler = &statement.handlers[index];
        let is_resuming = !self.frame.pauses.is_empty();
        if !is_resuming && let Some(target) = &handler.target {
            self.is_guess = false;
            self.assign(target, exception.into())?;
        }
        self.handling.push(exception);
        let flow = self.pausable(Pause::Handler(index, exception), &handler.body);
        self.handling.pop();
        if let Some(target) = &handler.target
            && !matches!(flow, Ok(Flow::Pause))
        {
            self.unbind(target);
        }
        flow
    }

    pub fn with_statement(&mut self, statement: &With) -> Eval<Flow> {
        let manager = match self.frame.pauses.pop() {
            Some(Pause::With(manager)) => manager,
            _ => self.enter_manager(statement)?,
        };
        let outer_catchers = self.catchers.len();
        // The model of `contextlib.suppress` sets this.
        let suppressed = manager
            .object()
            .and_then(|manager| self.peek(manager, name!("_suppressed_classes")));
        if manager.object().is_some() {
            self.catchers.push(Catcher {
                classes: suppressed,
                level: self.level + 1,
            });
        }
        let attempt = suppressed.map(|_| self.begin_attempt());
        let flow = self.nested(|machine| machine.pausable(Pause::With(manager), &statement.body));
        self.catchers.truncate(outer_catchers);
        if let Some(attempt) = attempt {
            let changes = self.end_attempt(attempt);
            if suppressed
                .is_some_and(|classes| !self.handlers_for_unknown_code(&[classes]).is_empty())
            {
                self.doubt_entries(&changes);
                self.doubt_lists(&changes);
            }
        }
        self.is_guess = false;
        match flow {
            Ok(Flow::Pause) | Err(Exit::Abandon | Exit::Halt) => {}
            Ok(_) => {
                self.call_special(manager, name!("__exit__"), &[Value::None; 3])?;
            }
            Err(Exit::Raise(exception)) => {
                if self.exit_suppresses(manager, exception)? {
                    return Ok(Flow::Next);
                }
            }
        }
        flow
    }

    fn enter_manager(&mut self, statement: &With) -> Eval {
        let manager = self.evaluate(&statement.manager)?;
        let entered = self.call_special(manager, name!("__enter__"), &[])?;
        if entered.is_none() {
            self.may_fail();
        }
        if let Some(target) = &statement.target {
            self.assign(target, entered.unwrap_or_default())?;
        }
        Ok(manager)
    }

    /// Calls `__exit__` with the exception.
    fn exit_suppresses(&mut self, manager: Value, exception: Ref) -> Eval<bool> {
        let arguments = [
            self.class_of_exception(exception),
            exception.into(),
            Value::Inert,
        ];
        self.handling.push(exception);
        let answer = self.call_special(manager, name!("__exit__"), &arguments);
        self.handling.pop();
        Ok(self.truth(answer?.unwrap_or(Value::None))? == Some(true))
    }
}
