//! Raises exceptions, and records those that nothing handles.

use super::branches::Flow;
use super::calls::Arguments;
use super::machine::{Catcher, Eval, Exit, Interpreter};
use super::record::{Blame, Crash, CrashKind, Event, Lookup};
use super::value::{HOLE, Ref, Symbol, Value, name};
use crate::interpret::{Guard, Site};
use crate::python::ir::Expr;

/// One missing library can fail a thousand statements, which all say the same.
const MOST_CRASHES: usize = 24;
/// Code can link exceptions in a ring.
const LONGEST_CHAIN: usize = 32;

impl Interpreter<'_> {
    pub fn builtin(&self, name: Symbol) -> Value {
        self.peek(self.types.builtins, name).unwrap_or_default()
    }

    /// A new exception of a built-in class.
    pub fn exception(&mut self, class: Symbol, message: Value) -> Ref {
        let class = self.builtin(class).object().unwrap_or(self.types.object);
        let exception = self.instance(class, None);
        let arguments = if message.is_known() {
            self.tuple(vec![message])
        } else {
            Value::Unknown
        };
        self.set_variable(exception, name!("args"), arguments);
        exception
    }

    /// An exception of any class.
    pub(super) fn unknown_exception(&mut self) -> Ref {
        let exception = self.exception(name!("_UnknownError"), Value::Unknown);
        self.open(exception);
        exception
    }

    pub(super) fn class_of_exception(&self, exception: Ref) -> Value {
        self.class_of(exception.into())
            .map_or(Value::Unknown, Value::from)
    }

    pub fn raise_statement(&mut self, error: Option<&Expr>) -> Eval<Flow> {
        let mut value = match error {
            Some(error) => self.evaluate(error)?,
            None => self
                .handling
                .last()
                .copied()
                .map_or(Value::Unknown, Value::from),
        };
        if self.as_class(value).is_some() {
            value = self.call(value, Arguments::default())?;
        }
        let is_exception =
            self.is_instance(value, self.builtin(name!("BaseException"))) != Some(false);
        let exception = match value.object() {
            Some(exception) if is_exception => exception,
            _ => self.unknown_exception(),
        };
        Err(self.raise(exception))
    }

    pub fn raise(&mut self, exception: Ref) -> Exit {
        let is_raised_again = self.peek(exception, name!(".file")).is_some();
        if !is_raised_again {
            let is_guess = std::mem::take(&mut self.is_guess);
            self.note_origin(exception);
            self.is_guess = is_guess;
        }
        Exit::Raise(exception)
    }

    /// Stores in the exception where it is raised, and what was being handled then.
    fn note_origin(&mut self, exception: Ref) {
        let site = self.site();
        self.set(exception, name!(".file"), Value::Str(site.file));
        self.set(exception, name!(".line"), Value::Int(site.line.into()));
        if let Some(&context) = self.handling.last()
            && context != exception
        {
            self.set(exception, name!("__context__"), context.into());
            // `.event` is the index of the failed load that the chain of exceptions began with.
            if let Some(event) = self.peek(context, name!(".event")) {
                self.set(exception, name!(".event"), event);
            }
        }
    }

    fn origin_of(&self, exception: Ref) -> Site {
        let file = self.peek(exception, name!(".file")).and_then(Value::text);
        let line = self.peek(exception, name!(".line")).and_then(Value::int);
        Site {
            file: file.unwrap_or_default().into(),
            line: line.unwrap_or(0) as u32,
        }
    }

    /// The innermost enclosing clause that names the class, or may.
    fn expecting_catcher(&self, class: Value) -> Option<&Catcher> {
        self.catchers.iter().rfind(|catcher| {
            catcher
                .classes
                .is_some_and(|classes| self.is_subclass(class, classes) != Some(false))
        })
    }

    /// Whether the code says that it is prepared for an exception of this class.
    pub(super) fn is_expected(&self, class: Value) -> bool {
        self.expecting_catcher(class).is_some()
    }

    /// Unlike `is_expected`, this counts any `with`, whose `__exit__` may swallow the exception.
    pub(super) fn may_be_caught(&self, class: Value) -> bool {
        self.catchers.iter().rev().any(|catcher| {
            catcher
                .classes
                .is_none_or(|classes| self.is_subclass(class, classes) != Some(false))
        })
    }

    /// An error that an operation would raise. What is known of the operands may be incomplete, so it is raised only
    /// where the code expects it; elsewhere the operation gives an unknown value.
    pub fn fail(&mut self, class: Symbol, message: Value) -> Eval {
        if !self.is_expected(self.builtin(class)) {
            return Ok(Value::Unknown);
        }
        if self.is_guess {
            self.unseen_raises += 1;
            return Ok(Value::Unknown);
        }
        self.failed_operations += 1;
        let exception = self.exception(class, message);
        Err(self.raise(exception))
    }

    /// Like `fail`, for an error that is typical of code which goes on after a failed lookup, such as a call of `None`.
    /// If nothing can catch it and a lookup has failed, it is recorded as a crash. `cause` is that lookup, if known.
    pub fn stumble(&mut self, class: Symbol, message: &str, cause: Option<Lookup>) -> Eval {
        let text = if message.is_empty() {
            Value::Unknown
        } else {
            self.str(message)
        };
        if self.is_guess {
            return self.fail(class, text);
        }
        // A module that is only perhaps imported must fail all the same, or a later import would find it whole.
        let ends_undecided_import = self.outer_regions > 0 && self.regions.is_empty();
        if ends_undecided_import || self.may_be_caught(self.builtin(class)) {
            if cause.is_some() {
                let exception = self.exception(class, text);
                if let Some(Lookup::Module(module) | Lookup::Requirement(module)) = cause {
                    self.set(exception, name!("name"), Value::Str(module));
                }
                return Err(self.raise(exception));
            }
        } else if !self.is_undecided() && (cause.is_some() || self.has_any_lookup_failed()) {
            let site = self.site();
            self.record_crash(Crash {
                exception: format!("{class}: {message}"),
                site,
                statement: self.running_statement().unwrap_or(site),
                kind: CrashKind::Stumble,
                blame: cause.map_or(Blame::Open, |cause| Blame::AnyOf(vec![cause])),
            });
        }
        self.fail(class, text)
    }

    /// Raises `class` for a lookup that surely fails, unless the hypothesis lets it succeed.
    pub(super) fn lack(&mut self, lookup: Lookup, class: Symbol, message: &str) -> Eval {
        if self.hypothesis.lets_succeed(lookup) {
            return Ok(Value::Unknown);
        }
        self.record(Event::NotFound(lookup, self.site()));
        self.stumble(class, message, Some(lookup))
    }

    /// Code probes for many files, and seldom stumbles for want of one.
    fn has_any_lookup_failed(&mut self) -> bool {
        self.charge_scan(self.events.len());
        let mut misses = self
            .events
            .iter()
            .filter_map(|recorded| recorded.event.miss());
        misses.any(|lookup| !matches!(lookup, Lookup::Data(_)))
    }

    fn running_statement(&self) -> Option<Site> {
        self.running.last().map(|(_, statement)| *statement)
    }

    fn record_crash(&mut self, crash: Crash) {
        self.charge_scan(self.events.len());
        let crashes = self
            .local_events()
            .filter(|event| matches!(event, Event::Crash(_)));
        if crashes.count() < MOST_CRASHES {
            self.record(Event::Crash(crash));
        }
    }

    /// For an exception that has ended a module's statement. Passes it on if anything may handle it. Otherwise records
    /// it and lets the import go on, so that its other failures are found too.
    pub fn settle(&mut self, exception: Ref) -> Eval<()> {
        let class = self.class_of_exception(exception);
        if self.outer_regions > 0 || self.may_be_caught(class) {
            return Err(Exit::Raise(exception));
        }
        let site = self.origin_of(exception);
        let message = self
            .display(exception.into())
            .unwrap_or_default()
            .replace(HOLE, "...");
        let is_exit = self.is_builtin_error(exception.into(), name!("SystemExit"));
        if is_exit && !self.exits_with_failure(exception) {
            return Err(Exit::Halt);
        }
        if self.is_due_to_doubtful_module(exception) {
            return Ok(());
        }
        let class_name = class
            .object()
            .map_or(name!("Exception"), |class| self.class_name(class));
        self.record_crash(Crash {
            exception: format!("{class_name}: {}", message.trim()),
            site,
            statement: self.running_statement().unwrap_or(site),
            kind: if is_exit {
                CrashKind::Exit
            } else {
                CrashKind::Raised
            },
            blame: Blame::Open,
        });
        Ok(())
    }

    /// Whether the status of a `SystemExit` is known, and is neither `None` nor 0.
    fn exits_with_failure(&self, exception: Ref) -> bool {
        let arguments = self.peek(exception, name!("args")).unwrap_or_default();
        let status = self
            .sequence(arguments)
            .and_then(|(items, _)| items.first());
        status.is_some_and(|status| {
            status.text().is_some() || status.int().is_some_and(|code| code != 0)
        })
    }

    /// Whether the exception was raised while one was handled that stands for a module which may yet be there.
    fn is_due_to_doubtful_module(&self, exception: Ref) -> bool {
        let mut chain = std::iter::successors(Some(exception), |later| {
            self.peek(*later, name!("__context__"))?.object()
        })
        .take(LONGEST_CHAIN);
        chain.any(|link| self.peek(link, name!(".is_doubtful")).is_some())
    }

    fn is_builtin_error(&self, exception: Value, class: Symbol) -> bool {
        self.is_instance(exception, self.builtin(class)) == Some(true)
    }

    /// For an exception that ends only one side of a condition. Returns the level of the `try` that it would leave.
    pub fn may_raise(&mut self, exception: Ref) -> Option<u32> {
        let class = self.class_of_exception(exception);
        if let Some(level) = self.expecting_catcher(class).map(|catcher| catcher.level) {
            self.unseen_raises += 1;
            return Some(level);
        }
        // The handler of a failed load may raise in turn, so that failure is no longer known to be survived.
        if let Some(index) = self.peek(exception, name!(".event")).and_then(Value::int)
            && let Some(recorded) = self.events.get_mut(index as usize)
            && let Event::Load { guard, .. } = &mut recorded.event
        {
            *guard = Guard::Undecided;
        }
        None
    }
}
