//! Calls of functions and methods.

use std::sync::Arc;

use super::branches::Flow;
use super::machine::{DEEPEST, Eval, Exit, Interpreter, is_model};
use super::record::UnfollowedKind;
use super::value::{DictEntry, Frame, Generator, Home, Object, Ref, Symbol, Table, Value, name};
use crate::python::ir::{self, Expr};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Symbol, Value)>,
    /// There may be more than these.
    pub open: bool,
    /// A bit for each positional argument that is a guess; the highest stands for all the others and the keywords.
    pub guesses: u32,
}

const OTHERS: usize = 31;

impl Arguments {
    pub fn of(values: &[Value]) -> Self {
        Self {
            positional: values.to_vec(),
            ..Self::default()
        }
    }

    /// `Unknown` where it is not given.
    pub fn at(&self, position: usize) -> Value {
        self.positional.get(position).copied().unwrap_or_default()
    }

    pub fn get(&self, position: usize, keyword: &str) -> Option<Value> {
        let named = || {
            self.keywords
                .iter()
                .find(|(name, _)| *name == keyword)
                .map(|(_, value)| *value)
        };
        self.positional.get(position).copied().or_else(named)
    }

    pub fn with_first(mut self, first: Value) -> Self {
        self.positional.insert(0, first);
        Self {
            guesses: self.guesses << 1 | self.guesses & 1 << OTHERS,
            ..self
        }
    }

    fn is_guess(&self, position: usize) -> bool {
        self.guesses >> position.min(OTHERS) & 1 != 0
    }
}

impl Interpreter<'_> {
    pub fn arguments(&mut self, given: &ir::Arguments) -> Eval<Arguments> {
        let mut all = Arguments {
            positional: Vec::with_capacity(given.positional.len() + 1),
            ..Arguments::default()
        };
        let outer = self.is_guess;
        for expr in &given.positional {
            let first = all.positional.len();
            self.is_guess = false;
            match expr {
                Expr::Spread(inner) => match self.evaluate(inner)? {
                    items if items.is_known() => all.positional.extend(self.collect(items)?),
                    _ => all.open = true,
                },
                _ if all.open => drop(self.evaluate(expr)?),
                _ => all.positional.push(self.evaluate(expr)?),
            }
            (first..all.positional.len())
                .for_each(|place| all.guesses |= u32::from(self.is_guess) << place.min(OTHERS));
        }
        self.is_guess = false;
        for (name, expr) in &given.keywords {
            let value = self.evaluate(expr)?;
            match (
                name,
                self.container(value)
                    .and_then(|table| self.state.heap.get(table).table()),
            ) {
                (Some(name), _) => all.keywords.push((*name, value)),
                (None, Some(table)) => {
                    self.is_guess |= table.entries.values().any(|entry| !entry.sure);
                    all.keywords.extend(
                        table
                            .entries
                            .values()
                            .filter_map(|own| Some((own.key.text()?.into(), own.value))),
                    );
                    all.open |= table.open;
                }
                (None, None) => all.open = true,
            }
        }
        all.guesses |= u32::from(std::mem::replace(&mut self.is_guess, outer)) << OTHERS;
        Ok(all)
    }

    pub fn call_expression(&mut self, call: &ir::Call) -> Eval {
        let ((callee, receiver), is_sure) = self.surely(|machine| match &call.callee {
            Expr::Attribute(owner, name) => machine
                .evaluate(owner)
                .and_then(|owner| machine.method(owner, *name)),
            callee => Ok((machine.evaluate(callee)?, None)),
        })?;
        let mut arguments = self.arguments(&call.arguments)?;
        if let Some(receiver) = receiver {
            arguments = arguments.with_first(receiver);
        }
        // Built-in methods mark what they change by themselves.
        if is_sure || callee.object().is_none() {
            arguments.guesses |= u32::from(!is_sure);
            return self.call(callee, arguments);
        }
        Ok(self
            .perhaps(|machine| machine.call(callee, arguments.clone()))?
            .unwrap_or_default())
    }

    /// A decorator that is not known, or gives what is not, is taken to keep the function's behaviour.
    pub fn decorate(&mut self, decorator: Value, is_sure: bool, inner: Value) -> Eval {
        if !decorator.is_known() {
            self.is_guess = false;
            return Ok(inner);
        }
        let call = |machine: &mut Self| machine.call(decorator, Arguments::of(&[inner]));
        let result = if is_sure {
            call(self)?
        } else {
            self.perhaps(call)?.unwrap_or_default()
        };
        self.is_guess &= result.is_known() && result != inner;
        Ok(if result.is_known() { result } else { inner })
    }

    pub fn call(&mut self, callee: Value, arguments: Arguments) -> Eval {
        self.step()?;
        let place = match callee {
            Value::Object(place) => place,
            Value::Native(family, name) => {
                let outer = std::mem::replace(&mut self.is_guess, arguments.guesses != 0);
                let result = self.deeper(|machine| machine.native(family, name, arguments));
                self.is_guess = outer || (self.is_guess && !matches!(result, Ok(Value::Unknown)));
                return result;
            }
            Value::Inert => return Ok(Value::Inert),
            Value::None => {
                return self.stumble(
                    name!("TypeError"),
                    "'NoneType' object is not callable",
                    None,
                );
            }
            _ => return Ok(self.unknown_call(&arguments)),
        };
        match self.heap.get(place) {
            Object::Function(_) => self.call_function(place, arguments),
            Object::Method { receiver, function } => {
                let (function, arguments) = (*function, arguments.with_first(*receiver));
                self.deeper(|machine| machine.call(function, arguments))
            }
            Object::Class(_) => self.deeper(|machine| machine.call_class(place, arguments)),
            _ => match self.special(callee, name!("__call__"))? {
                Some((function, Some(receiver))) => {
                    self.deeper(|own| own.call(function, arguments.with_first(receiver)))
                }
                Some((function, None)) => self.deeper(|machine| machine.call(function, arguments)),
                None => Ok(self.unknown_call(&arguments)),
            },
        }
    }

    /// Code that is not known may raise, and may change the lists and dictionaries that it is given.
    pub fn unknown_call(&mut self, arguments: &Arguments) -> Value {
        self.unseen_raises += 1;
        for place in arguments
            .positional
            .iter()
            .filter_map(|argument| argument.object())
        {
            if let Object::View(owner) = self.heap.get(place) {
                self.open(*owner);
            }
        }
        Value::Unknown
    }

    /// Bounds a recursion that need not pass through a function's body.
    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Eval<T>) -> Eval<T> {
        if self.level as usize >= 4 * DEEPEST {
            return Err(Exit::Abandon);
        }
        self.nested(|machine| crate::python::with_stack(|| work(machine)))
    }

    /// Runs `work` in a new frame, and returns the frame with the result.
    pub fn in_frame<T>(
        &mut self,
        frame: Frame,
        work: impl FnOnce(&mut Self) -> Eval<T>,
    ) -> (Eval<T>, Frame) {
        if self.callers.len() >= DEEPEST {
            return (Err(Exit::Abandon), frame);
        }
        let frame = Frame {
            level: self.level + 1,
            stretches: self.stretches.len(),
            ..frame
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        let result = self.nested(|machine| crate::python::with_stack(|| work(machine)));
        (
            result,
            std::mem::replace(&mut self.frame, self.callers.pop().unwrap_or_default()),
        )
    }

    /// Whether the code can make a load itself: it is a model, or its module has imported a way to.
    pub fn can_load(&self, home: Home) -> bool {
        is_model(home.file) || self.peek(home.globals, name!(".can_load")).is_some()
    }

    fn call_function(&mut self, place: Ref, arguments: Arguments) -> Eval {
        let Object::Function(function) = self.heap.get(place) else {
            return Ok(Value::Unknown);
        };
        let (code, home) = (function.code.clone(), function.home);
        if !self.stretches.is_empty() {
            // A recursion that an undecided condition has let through would never end.
            let is_again = |frame: &Frame| {
                frame.stretches < self.stretches.len()
                    && frame
                        .code
                        .as_ref()
                        .is_some_and(|own| Arc::ptr_eq(own, &code))
            };
            if (!is_model(home.file) && self.frames().any(is_again)) || self.gives_up_on(home) {
                return Ok(self.unknown_call(&arguments));
            }
        }
        let body = match code.body() {
            Ok(body) if !code.is_async => body,
            Ok(_) => return Ok(Value::Unknown),
            Err(why) => {
                let site = crate::interpret::Site {
                    file: home.file,
                    line: 0,
                };
                self.record(super::record::Event::Gap(super::record::Unfollowed {
                    site,
                    kind: UnfollowedKind::Unreadable(why.to_owned()),
                }));
                return Ok(self.unknown_call(&arguments));
            }
        };
        let (receiver, variables) = (
            arguments.at(0),
            self.bind_parameters(place, &code, arguments),
        );
        let locals = self.heap.add(Object::Scope {
            variables,
            outer: home.enclosing,
        });
        let frame = Frame {
            locals,
            home,
            closure: Some(locals),
            code: Some(code.clone()),
            receiver,
            ..Frame::default()
        };
        if body.is_generator {
            let generator = Generator {
                code: code.clone(),
                frame: Some(frame),
                ready: Default::default(),
            };
            return Ok(self.add(Object::Generator(Box::new(generator))).into());
        }
        let (outer, stretches) = (self.is_guess, self.stretches.len());
        let (flow, frame) = self.in_frame(frame, |machine| machine.block(&body.statements));
        // A stretch that outlasts the call may still undo writes to its variables.
        if !frame.is_captured && self.stretches.len() <= stretches {
            self.heap.release(locals);
        } else {
            self.charge(size_of::<Object>() + code.parameters.len() * size_of::<DictEntry>());
        }
        let (value, is_sure) = match (flow, frame.returned) {
            (Ok(Flow::Return(value, is_sure)), None) => (value, is_sure),
            (Ok(Flow::Return(value, is_sure)), Some(earlier)) => {
                (value.likelier(earlier), is_sure && value == earlier)
            }
            (Ok(_), earlier) => (
                earlier.unwrap_or(Value::None),
                earlier.is_none_or(|earlier| earlier == Value::None),
            ),
            (Err(Exit::Raise(exception)), Some(earlier)) => {
                (self.may_raise(exception), (earlier, false)).1
            }
            (Err(exit), _) => return Err(exit),
        };
        self.is_guess = outer || (!is_sure && value != Value::Unknown);
        Ok(value)
    }

    /// A call that does not fit is taken for one whose arguments are not all known.
    fn bind_parameters(
        &mut self,
        function: Ref,
        code: &ir::Function,
        mut arguments: Arguments,
    ) -> Table {
        let mut variables = Table::default();
        variables.entries.reserve(code.parameters.len() + 4);
        let mut bind = |name: Symbol, value: Value, is_guess: bool| {
            variables.entries.insert(
                name.into(),
                DictEntry {
                    key: Value::Str(name),
                    value,
                    sure: !is_guess || !value.is_known(),
                },
            );
        };
        let defaults = if let Object::Function(function) = self.heap.get(function) {
            &function.defaults[..]
        } else {
            &[]
        };
        for (place, (name, _)) in code.parameters.iter().enumerate() {
            if let Some(value) = arguments
                .positional
                .get(place)
                .filter(|_| place < code.positional)
            {
                bind(*name, *value, arguments.is_guess(place));
            } else if let Some(at) = arguments.keywords.iter().position(|(own, _)| own == name) {
                bind(
                    *name,
                    arguments.keywords.remove(at).1,
                    arguments.is_guess(OTHERS),
                );
            } else {
                bind(
                    *name,
                    defaults.get(place).copied().flatten().unwrap_or_default(),
                    arguments.open,
                );
            }
        }
        if let Some(name) = code.rest {
            let rest = arguments
                .positional
                .get(code.positional..)
                .unwrap_or_default()
                .to_vec();
            let is_guess = (0..rest.len()).any(|place| arguments.is_guess(code.positional + place));
            bind(
                name,
                if arguments.open && rest.is_empty() {
                    Value::Unknown
                } else {
                    self.tuple(rest)
                },
                is_guess || arguments.open,
            );
        }
        if let Some(name) = code.named_rest {
            let (mut named, sure) = (
                Table {
                    open: arguments.open,
                    ..Table::default()
                },
                !arguments.is_guess(OTHERS),
            );
            let entry = |(name, value): &(Symbol, Value)| {
                (
                    (*name).into(),
                    DictEntry {
                        key: Value::Str(*name),
                        value: *value,
                        sure,
                    },
                )
            };
            named.entries.extend(arguments.keywords.iter().map(entry));
            bind(name, self.add(Object::Dict(named)).into(), false);
        }
        variables
    }

    /// Calls a method that is looked up in the class alone; `None` where there is none.
    pub fn call_special(
        &mut self,
        owner: Value,
        name: Symbol,
        arguments: &[Value],
    ) -> Eval<Option<Value>> {
        let Some((function, receiver)) = self.special(owner, name)? else {
            return Ok(None);
        };
        let positional = receiver.iter().chain(arguments).copied().collect();
        let guesses = if self.is_guess { u32::MAX } else { 0 };
        self.call(
            function,
            Arguments {
                positional,
                guesses,
                ..Arguments::default()
            },
        )
        .map(Some)
    }
}
