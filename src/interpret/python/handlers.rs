//! The statements that can handle an exception: `try` and `with`.

use super::branches::Flow;
use super::machine::{Catcher, Eval, Exit, Interpreter};
use super::value::{Pause, Ref, Value, name};
use crate::python::ir::{Try, With};

/// How the body of a `try` has ended.
struct TryBodyEnd {
    flow: Eval<Flow>,
    /// It may have been left before it came to that end.
    is_undecided: bool,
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
        let finally_flow = self.block(&statement.finally);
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
        let unseen_raises = self.unseen_raises;
        let classes = self.handler_classes(statement)?;
        let end = self.nested(|machine| machine.run_try_body(statement, &classes));
        if let Err(Exit::Raise(exception)) = end.flow {
            let class = self.class_of_exception(exception);
            let matching = classes
                .iter()
                .position(|handled| self.is_subclass(class, *handled) != Some(false));
            return match matching {
                Some(index) if end.is_undecided => {
                    self.maybe(|machine| machine.run_handler(statement, index, exception))
                }
                Some(index) => self.run_handler(statement, index, exception),
                None => Err(Exit::Raise(exception)),
            };
        }
        let flow = end.flow?;
        if self.unseen_raises != unseen_raises
            && flow != Flow::Pause
            && let Some(index) = self.handler_for_unknown_code(&classes)
        {
            self.unseen_raises = unseen_raises;
            return self.maybe_run_handler(statement, index, flow);
        }
        self.run_try_else(statement, flow)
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
    fn handler_for_unknown_code(&self, classes: &[Value]) -> Option<usize> {
        let import_error = self.builtin(name!("ImportError"));
        classes
            .iter()
            .position(|handled| !self.is_only_subclasses(*handled, import_error))
    }

    /// For a body that ended with `body_flow`, but ran code that may have raised.
    fn maybe_run_handler(&mut self, statement: &Try, index: usize, body_flow: Flow) -> Eval<Flow> {
        let exception = self.exception(name!("Exception"), Value::Unknown);
        self.open(exception);
        if body_flow == Flow::Next {
            let flow = self.maybe(|machine| machine.run_handler(statement, index, exception))?;
            return self.run_try_else(statement, flow);
        }
        // The body has left its function or loop, and the handler may not.
        self.fork(|machine, raises| {
            if raises {
                machine.run_handler(statement, index, exception)
            } else {
                Ok(body_flow)
            }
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
        flow
    }

    pub fn with_statement(&mut self, statement: &With) -> Eval<Flow> {
        let manager = match self.frame.pauses.pop() {
            Some(Pause::With(manager)) => manager,
            _ => self.enter_manager(statement)?,
        };
        let outer_catchers = self.catchers.len();
        if let Some(manager) = manager.object() {
            self.catchers.push(Catcher {
                // The model of `contextlib.suppress` sets this.
                classes: self.peek(manager, name!("_suppressed_classes")),
                level: self.level + 1,
            });
        }
        let flow = self.nested(|machine| machine.pausable(Pause::With(manager), &statement.body));
        self.catchers.truncate(outer_catchers);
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
