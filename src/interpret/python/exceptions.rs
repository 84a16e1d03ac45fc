//! Raising and handling.

use super::branches::Flow;
use super::calls::Arguments;
use super::machine::{Catcher, Eval, Exit, Interpreter};
use super::record::{Blame, Crash, Event, Lookup};
use super::value::{HOLE, Pause, Ref, Symbol, Value, name};
use crate::interpret::{Guard, Site};
use crate::python::ir::{Expr, Try, With};

impl Interpreter<'_> {
    pub fn builtin(&self, name: Symbol) -> Value {
        self.peek(self.types.builtins, name).unwrap_or_default()
    }

    /// A new exception of a built-in class.
    pub fn exception(&mut self, class: Symbol, message: Value) -> Ref {
        let class = self.builtin(class).object().unwrap_or(self.types.object);
        let (exception, arguments) = (self.instance(class, None), self.tuple(vec![message]));
        self.set_variable(exception, name!("args"), arguments);
        exception
    }

    pub fn raise(&mut self, exception: Ref) -> Exit {
        let is_guess = std::mem::take(&mut self.is_guess);
        if self.peek(exception, name!(".file")).is_none() {
            let site = self.site();
            self.set(exception, name!(".file"), Value::Str(site.file));
            self.set(exception, name!(".line"), Value::Int(site.line.into()));
            if let Some(&earlier) = self
                .handling
                .last()
                .filter(|earlier| **earlier != exception)
            {
                self.set(exception, name!("__context__"), earlier.into());
                self.peek(earlier, name!(".event"))
                    .into_iter()
                    .for_each(|event| self.set(exception, name!(".event"), event));
            }
        }
        self.is_guess = is_guess;
        Exit::Raise(exception)
    }

    /// The innermost handler for the class. With `expected`, only one that says so.
    pub fn catcher(&self, class: Value, expected: bool) -> Option<&Catcher> {
        self.catchers
            .iter()
            .rev()
            .find(|catcher| match catcher.classes {
                Some(classes) => self.is_subclass(class, classes) != Some(false),
                None => !expected,
            })
    }

    /// An error that an operation would raise. What is known of the operands may be incomplete, so it is raised only
    /// where the code expects it.
    pub fn fail(&mut self, class: Symbol, message: Value) -> Eval {
        if self.catcher(self.builtin(class), true).is_none() {
            return Ok(Value::Unknown);
        } else if self.is_guess {
            self.unseen_raises += 1;
            return Ok(Value::Unknown);
        }
        let exception = self.exception(class, message);
        Err(self.raise(exception))
    }

    /// The same for an error that is typical of code which goes on without something that it needs.
    pub fn stumble(&mut self, class: Symbol, message: &str, cause: Option<Lookup>) -> Eval {
        let text = self.str(message);
        let is_fatal = !self.is_guess
            && !self.is_undecided()
            && self.catcher(self.builtin(class), false).is_none();
        if is_fatal
            && (cause.is_some() || self.events.iter().any(|(_, event)| event.miss().is_some()))
        {
            let blame = cause.map_or(Blame::Open, |cause| Blame::AnyOf(vec![cause]));
            self.crash(format!("{class}: {message}"), self.site(), false, blame);
        }
        if cause.is_some() && !self.is_guess && self.catcher(self.builtin(class), false).is_some() {
            let exception = self.exception(class, text);
            return Err(self.raise(exception));
        }
        self.fail(class, text)
    }

    fn crash(&mut self, exception: String, site: Site, is_refusal: bool, blame: Blame) {
        /// One missing library can fail a thousand statements, which all say the same.
        const MOST_CRASHES: usize = 24;
        let statement = self
            .running
            .last()
            .map_or(site, |(_, statement)| *statement);
        let crashes = self.events.iter().filter(|(segment, event)| {
            *segment == self.heap.segment && matches!(event, Event::Crash(_))
        });
        if crashes.count() < MOST_CRASHES {
            self.record(Event::Crash(Crash {
                exception,
                site,
                statement,
                is_refusal,
                blame,
            }));
        }
    }

    /// For an exception that has ended a module's statement: passes it on if anything may handle it, and else records it,
    /// so that the import is followed further and its other failures are found too.
    pub fn settle(&mut self, exception: Ref) -> Eval<()> {
        let class = self.class_of(exception.into());
        if self.outer_stretches > 0
            || self
                .catcher(class.map_or(Value::Unknown, Value::from), false)
                .is_some()
        {
            return Err(Exit::Raise(exception));
        }
        let file = self
            .peek(exception, name!(".file"))
            .and_then(Value::text)
            .unwrap_or_default()
            .into();
        let line = self
            .peek(exception, name!(".line"))
            .and_then(Value::int)
            .unwrap_or(0) as u32;
        let message = self
            .display(exception.into())
            .unwrap_or_default()
            .replace(HOLE, "...");
        let is_refusal = [name!("ImportError"), name!("OSError")]
            .iter()
            .any(|own| self.is_instance(exception.into(), self.builtin(*own)) == Some(true));
        let lacks_module = |own: Value| {
            self.is_instance(own, self.builtin(name!("ModuleNotFoundError"))) == Some(true)
        };
        let has_miss = self
            .events
            .iter()
            .any(|(segment, event)| *segment == self.heap.segment && event.miss().is_some());
        // A Python requirement that is not installed is not this tool's business.
        if !has_miss
            && self
                .peek(exception, name!("__context__"))
                .is_some_and(lacks_module)
        {
            return Ok(());
        }
        let class = class.map_or(name!("Exception"), |class| self.class_name(class));
        self.crash(
            format!("{class}: {}", message.trim()),
            Site { file, line },
            is_refusal,
            Blame::Open,
        );
        Ok(())
    }

    /// For an exception that ends one side of a condition: the level of the `try` that would then be left.
    pub fn may_raise(&mut self, exception: Ref) -> Option<u32> {
        let class = self
            .class_of(exception.into())
            .map_or(Value::Unknown, Value::from);
        let level = self.catcher(class, true).map(|catcher| catcher.level);
        self.unseen_raises += u64::from(level.is_some());
        // A failed load whose handler may give up is not simply survived.
        let event = self
            .peek(exception, name!(".event"))
            .and_then(Value::int)
            .filter(|_| level.is_none());
        if let Some((_, Event::Load { guard, .. })) =
            event.and_then(|at| self.state.events.get_mut(at as usize))
        {
            *guard = Guard::Undecided;
        }
        level
    }

    pub fn raise_statement(&mut self, error: Option<&Expr>) -> Eval<Flow> {
        let mut value = match error {
            Some(error) => self.evaluate(error)?,
            None => self
                .handling
                .last()
                .map_or(Value::Unknown, |current| (*current).into()),
        };
        if self.as_class(value).is_some() {
            value = self.call(value, Arguments::default())?;
        }
        let exception = value
            .object()
            .unwrap_or_else(|| self.exception(name!("Exception"), Value::Unknown));
        Err(self.raise(exception))
    }

    pub fn try_statement(&mut self, statement: &Try) -> Eval<Flow> {
        let flow = self.try_and_handle(statement);
        if statement.finally.is_empty()
            || matches!(flow, Ok(Flow::Pause) | Err(Exit::Abandon | Exit::Halt))
        {
            return flow;
        }
        // A generator cannot pause while an exception is on its way, so what it yields there is delivered later.
        let stretches = std::mem::replace(&mut self.frame.stretches, usize::MAX);
        let last = self.block(&statement.finally);
        self.frame.stretches = stretches;
        last.and_then(|last| if last == Flow::Next { flow } else { Ok(last) })
    }

    fn try_and_handle(&mut self, statement: &Try) -> Eval<Flow> {
        match self.frame.pauses.pop() {
            Some(Pause::Handler(place, exception)) => {
                return self.handle(statement, place, exception);
            }
            Some(Pause::TryElse) => return self.pausable(Pause::TryElse, &statement.otherwise),
            _ => {}
        }
        let (first, unseen_raises) = (self.catchers.len(), self.unseen_raises);
        // Evaluating a class may call a function, which must not take this generator's place for its own.
        let pauses = std::mem::take(&mut self.frame.pauses);
        let classes = statement
            .handlers
            .iter()
            .map(|handler| match &handler.classes {
                Some(classes) => self.evaluate(classes),
                None => Ok(self.builtin(name!("BaseException"))),
            });
        let classes: Vec<Value> = classes.collect::<Eval<_>>()?;
        self.frame.pauses = pauses;
        let (flow, was_doubtful) = self.nested(|machine| {
            let (level, stretches) = (machine.level, machine.stretches.len());
            machine
                .catchers
                .extend(classes.iter().map(|classes| Catcher {
                    classes: Some(*classes),
                    level,
                }));
            let flow = machine.pausable(Pause::TryBody, &statement.body);
            machine.catchers.truncate(first);
            (flow, machine.stretches.len() > stretches)
        });
        let flow = match flow {
            Err(Exit::Raise(exception)) => {
                let class = self
                    .class_of(exception.into())
                    .map_or(Value::Unknown, Value::from);
                return match classes
                    .iter()
                    .position(|own| self.is_subclass(class, *own) != Some(false))
                {
                    Some(place) if was_doubtful => {
                        self.maybe(|machine| machine.handle(statement, place, exception))
                    }
                    Some(place) => self.handle(statement, place, exception),
                    None => Err(Exit::Raise(exception)),
                };
            }
            flow => flow?,
        };
        let go_on = |machine: &mut Self| match flow {
            Flow::Next => machine.pausable(Pause::TryElse, &statement.otherwise),
            flow => Ok(flow),
        };
        // Code that is not known may raise anything but an ImportError, which takes an import.
        let import_error = self.builtin(name!("ImportError"));
        let handler = classes
            .iter()
            .position(|own| !self.is_only_subclasses(*own, import_error));
        let Some(place) =
            handler.filter(|_| self.unseen_raises != unseen_raises && flow != Flow::Pause)
        else {
            return go_on(self);
        };
        self.unseen_raises = unseen_raises;
        let exception = self.exception(name!("Exception"), Value::Unknown);
        self.open(exception);
        match flow {
            Flow::Next => {
                match self.maybe(|machine| machine.handle(statement, place, exception))? {
                    Flow::Next => go_on(self),
                    other => Ok(other),
                }
            }
            // The body has left its function or loop, and the handler may not.
            _ => self.fork(|machine, raises| {
                if raises {
                    machine.handle(statement, place, exception)
                } else {
                    Ok(flow)
                }
            }),
        }
    }

    fn handle(&mut self, statement: &Try, place: usize, exception: Ref) -> Eval<Flow> {
        let handler = &statement.handlers[place];
        if let Some(target) = handler
            .target
            .as_ref()
            .filter(|_| self.frame.pauses.is_empty())
        {
            self.is_guess = false;
            self.assign(target, exception.into())?;
        }
        self.handling.push(exception);
        let flow = self.pausable(Pause::Handler(place, exception), &handler.body);
        self.handling.pop();
        flow
    }

    pub fn with_statement(&mut self, statement: &With) -> Eval<Flow> {
        let manager = match self.frame.pauses.pop() {
            Some(Pause::With(manager)) => manager,
            _ => {
                let manager = self.evaluate(&statement.manager)?;
                let entered = self
                    .call_special(manager, name!("__enter__"), &[])?
                    .unwrap_or_default();
                statement
                    .target
                    .iter()
                    .try_for_each(|target| self.assign(target, entered))?;
                manager
            }
        };
        let (first, level) = (self.catchers.len(), self.level + 1);
        if let Some(manager) = manager.object() {
            self.catchers.push(Catcher {
                classes: self.peek(manager, name!("_suppressed_classes")),
                level,
            });
        }
        let flow = self.nested(|machine| machine.pausable(Pause::With(manager), &statement.body));
        self.catchers.truncate(first);
        self.is_guess = false;
        match flow {
            Ok(Flow::Pause) | Err(Exit::Abandon | Exit::Halt) => flow,
            Ok(_) => self
                .call_special(manager, name!("__exit__"), &[Value::None; 3])
                .and(flow),
            Err(Exit::Raise(exception)) => {
                let class = self
                    .class_of(exception.into())
                    .map_or(Value::Unknown, Value::from);
                self.handling.push(exception);
                let answer = self.call_special(
                    manager,
                    name!("__exit__"),
                    &[class, exception.into(), Value::Inert],
                );
                self.handling.pop();
                let is_suppressed = self.truth(answer?.unwrap_or(Value::None))? == Some(true);
                if is_suppressed { Ok(Flow::Next) } else { flow }
            }
        }
    }
}
