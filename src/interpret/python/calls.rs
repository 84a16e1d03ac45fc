//! Evaluating a call's arguments, and passing them to whatever kind of value is called.

use super::machine::{DEEPEST, Eval, Exit, Interpreter, is_model};
use super::value::{Frame, HeapObject, Home, Ref, Symbol, Value, name};
use crate::python::ir::{self, Expr};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Symbol, Value)>,
    /// There may be more than these.
    pub open: bool,
    /// Bit `n` is set if positional argument `n` is a guess. See also [`OTHERS`].
    pub guesses: u32,
}

/// The bit of `guesses` that stands for the keywords and for all later positional arguments.
pub(super) const OTHERS: usize = 31;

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

    /// An argument that may be given by position or by keyword.
    pub fn get(&self, position: usize, keyword: &str) -> Option<Value> {
        self.positional
            .get(position)
            .copied()
            .or_else(|| self.keyword(keyword))
    }

    pub fn keyword(&self, keyword: &str) -> Option<Value> {
        let (_, value) = self.keywords.iter().find(|(name, _)| *name == keyword)?;
        Some(*value)
    }

    /// Like [`Self::get`], for a parameter to which passing `None` is the same as passing nothing.
    pub fn unless_none(&self, position: usize, keyword: &str) -> Option<Value> {
        self.get(position, keyword)
            .filter(|value| *value != Value::None)
    }

    pub fn take_keyword(&mut self, keyword: Symbol) -> Option<Value> {
        let index = self
            .keywords
            .iter()
            .position(|(name, _)| *name == keyword)?;
        let (_, value) = self.keywords.remove(index);
        Some(value)
    }

    /// Puts a receiver before the other arguments.
    pub fn with_first(mut self, first: Value) -> Self {
        self.positional.insert(0, first);
        self.guesses = (self.guesses << 1) | (self.guesses & (1 << OTHERS));
        self
    }

    pub(super) fn is_guess(&self, position: usize) -> bool {
        self.guesses & guess_bit(position) != 0
    }
}

fn guess_bit(position: usize) -> u32 {
    1 << position.min(OTHERS)
}

impl Interpreter<'_> {
    /// Evaluates a call's arguments. Guesses are noted for each, and do not reach `self.is_guess`.
    pub fn arguments(&mut self, given: &ir::Arguments) -> Eval<Arguments> {
        let mut arguments = Arguments {
            // One more, for a receiver.
            positional: Vec::with_capacity(given.positional.len() + 1),
            ..Arguments::default()
        };
        let was_guess = self.is_guess;
        for expr in &given.positional {
            self.push_positional(&mut arguments, expr)?;
        }
        self.is_guess = false;
        for (name, expr) in &given.keywords {
            let value = self.evaluate(expr)?;
            match name {
                Some(name) => arguments.keywords.push((*name, value)),
                None => self.spread_keywords(&mut arguments, value),
            }
        }
        if self.is_guess {
            arguments.guesses |= guess_bit(OTHERS);
        }
        self.is_guess = was_guess;
        Ok(arguments)
    }

    #[inline]
    fn push_positional(&mut self, arguments: &mut Arguments, expr: &Expr) -> Eval<()> {
        let first = arguments.positional.len();
        self.is_guess = false;
        if let Expr::Spread(inner) = expr {
            let items = self.evaluate(inner)?;
            if items.is_known() {
                let items = self.collect(items)?;
                if !arguments.open {
                    arguments.positional.extend(items);
                }
            } else {
                arguments.open = true;
            }
        } else {
            let value = self.evaluate(expr)?;
            // After a spread of unknown length, nobody knows which parameter gets the value.
            if !arguments.open {
                arguments.positional.push(value);
            }
        }
        if self.is_guess {
            for position in first..arguments.positional.len() {
                arguments.guesses |= guess_bit(position);
            }
        }
        Ok(())
    }

    /// `**mapping` in a call.
    fn spread_keywords(&mut self, arguments: &mut Arguments, mapping: Value) {
        let place = self.container(mapping);
        let Some(table) = place.and_then(|place| self.state.heap.get(place).table()) else {
            arguments.open = true;
            return;
        };
        for entry in table.entries.values() {
            self.is_guess |= !entry.sure;
            match entry.key.text() {
                Some(name) => arguments.keywords.push((name.into(), entry.value)),
                None => arguments.open = true,
            }
        }
        arguments.open |= table.open;
        // Each keyword is compared with the others, and with the parameters.
        self.charge_scan(arguments.keywords.len().pow(2) * size_of::<Symbol>());
    }

    pub fn call_expression(&mut self, call: &ir::Call) -> Eval {
        let ((callee, receiver), is_sure) =
            self.surely(|machine| machine.evaluate_callee(&call.callee))?;
        let mut arguments = self.arguments(&call.arguments)?;
        if let Some(receiver) = receiver {
            arguments = arguments.with_first(receiver);
        }
        if is_sure {
            return self.call(callee, arguments);
        }
        if callee.object().is_none() {
            // A native method needs no undecided branch: it marks what it changes as a guess.
            arguments.guesses |= guess_bit(0);
            return self.call(callee, arguments);
        }
        let result = self.perhaps(|machine| machine.call(callee, arguments.clone()))?;
        Ok(result.unwrap_or_default())
    }

    #[inline]
    fn evaluate_callee(&mut self, callee: &Expr) -> Eval<(Value, Option<Value>)> {
        if let Expr::Attribute(owner, name) = callee {
            let owner = self.evaluate(owner)?;
            return self.method(owner, *name);
        }
        Ok((self.evaluate(callee)?, None))
    }

    /// A decorator that is not known, or whose result is not, is taken to leave the function as it is.
    pub fn decorate(&mut self, decorator: Value, is_sure: bool, inner: Value) -> Eval {
        if !decorator.is_known() {
            self.is_guess = false;
            return Ok(inner);
        }
        let result = if is_sure {
            self.call(decorator, Arguments::of(&[inner]))?
        } else {
            self.perhaps(|machine| machine.call(decorator, Arguments::of(&[inner])))?
                .unwrap_or_default()
        };
        if !result.is_known() || result == inner {
            self.is_guess = false;
            return Ok(inner);
        }
        Ok(result)
    }

    pub fn call(&mut self, callee: Value, arguments: Arguments) -> Eval {
        self.step()?;
        match callee {
            Value::Object(place) => self.call_object(place, arguments),
            Value::Native(family, name) => {
                let was_guess = std::mem::replace(&mut self.is_guess, arguments.guesses != 0);
                let result = self.deeper(|machine| machine.native(family, name, arguments));
                self.is_guess =
                    was_guess || (self.is_guess && !matches!(result, Ok(Value::Unknown)));
                result
            }
            Value::Inert => Ok(Value::Inert),
            Value::None => self.stumble(
                name!("TypeError"),
                "'NoneType' object is not callable",
                None,
            ),
            _ => Ok(self.unknown_call(&arguments)),
        }
    }

    #[inline]
    fn call_object(&mut self, place: Ref, mut arguments: Arguments) -> Eval {
        let (function, receiver) = match *self.heap.get(place) {
            HeapObject::Function(_) if self.is_beyond_model(place, &arguments) => {
                return Ok(self.unknown_call(&arguments));
            }
            HeapObject::Function(_) => return self.call_function(place, arguments),
            HeapObject::Class(_) => {
                return self.deeper(|machine| machine.call_class(place, arguments));
            }
            HeapObject::Method { receiver, function } => (function, Some(receiver)),
            _ => match self.special(place.into(), name!("__call__"))? {
                Some(method) => method,
                None => return Ok(self.unknown_call(&arguments)),
            },
        };
        if let Some(receiver) = receiver {
            arguments = arguments.with_first(receiver);
        }
        self.deeper(|machine| machine.call(function, arguments))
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
            regions: self.regions.len(),
            ..frame
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        let result = self.nested(|machine| crate::python::with_stack(|| work(machine)));
        let caller = self.callers.pop().unwrap_or_default();
        (result, std::mem::replace(&mut self.frame, caller))
    }

    /// Whether the code can make a load itself: it is a model, or its module has imported a way to.
    pub fn can_load(&self, home: Home) -> bool {
        is_model(home.file) || self.peek(home.globals, name!(".can_load")).is_some()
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
        let arguments = Arguments {
            positional,
            guesses,
            ..Arguments::default()
        };
        self.call(function, arguments).map(Some)
    }
}
