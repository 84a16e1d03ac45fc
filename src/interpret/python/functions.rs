//! Running a function that is written in Python: binding its parameters, and taking its result.

use std::sync::Arc;

use super::branches::Flow;
use super::calls::{Arguments, OTHERS};
use super::machine::{Eval, Exit, Interpreter, is_model};
use super::record::{Event, Unfollowed, UnfollowedKind};
use super::value::{DictEntry, Frame, Generator, HeapObject, Home, Ref, Symbol, Table, Value};
use crate::interpret::Site;
use crate::python::ir;

impl Interpreter<'_> {
    pub(super) fn call_function(&mut self, place: Ref, arguments: Arguments) -> Eval {
        let HeapObject::Function(function) = self.heap.get(place) else {
            return Ok(Value::Unknown);
        };
        let code = function.code.clone();
        let home = function.home;
        if !self.regions.is_empty()
            && (self.is_undecided_recursion(&code, home) || self.gives_up_on_call(place, home))
        {
            return Ok(self.skipped_call(&arguments));
        }
        let body = match code.body() {
            Ok(_) if code.is_async && self.trial.is_none() => {
                return Ok(self.unknown_coroutine(place, arguments));
            }
            Ok(body) => body,
            Err(reason) => {
                self.record(Event::Gap(Unfollowed {
                    site: Site {
                        file: home.file,
                        line: 0,
                    },
                    kind: UnfollowedKind::Unreadable(reason.to_owned()),
                }));
                return Ok(self.skipped_call(&arguments));
            }
        };
        let is_built_in = home.globals == self.types.builtins;
        if (is_built_in || !self.catchers.is_empty()) && !self.surely_fits(place, &code, &arguments)
        {
            if is_built_in && !arguments.open {
                return Ok(self.unmodelled(&arguments));
            }
            if !is_model(home.file) {
                self.may_fail();
            }
        }
        let receiver = arguments.at(0);
        let variables = self.bind_parameters(place, &code, arguments);
        let locals = self.heap.add(HeapObject::Scope {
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
                code,
                frame: Some(frame),
                ready: Default::default(),
            };
            return Ok(self.add(HeapObject::Generator(Box::new(generator))).into());
        }
        self.run_function_body(frame, &body.statements, code.parameters.len())
    }

    /// Whether the function is already running, outside the innermost undecided branch. Since the
    /// condition that ends the recursion cannot be decided, following it would never end.
    fn is_undecided_recursion(&self, code: &Arc<ir::Function>, home: Home) -> bool {
        !is_model(home.file)
            && self.frames().any(|frame| {
                frame.regions < self.regions.len()
                    && frame
                        .code
                        .as_ref()
                        .is_some_and(|running| Arc::ptr_eq(running, code))
            })
    }

    #[inline]
    fn run_function_body(&mut self, frame: Frame, body: &[ir::Stmt], parameters: usize) -> Eval {
        let locals = frame.locals;
        let was_guess = self.is_guess;
        let undecided_before = self.regions.len();
        let (flow, frame) = self.in_frame(frame, |machine| machine.block(body));
        // An undecided branch that outlasts the call may still undo writes to its variables.
        if !frame.is_captured && self.regions.len() <= undecided_before {
            self.heap.release(locals);
        } else {
            self.charge(size_of::<HeapObject>() + parameters * size_of::<DictEntry>());
        }
        // `frame.returned` is what the function may already have returned in an undecided branch.
        let (value, is_sure) = match (flow, frame.returned) {
            (Ok(Flow::Return(value, is_sure)), None) => (value, is_sure),
            (Ok(Flow::Return(value, is_sure)), Some(earlier)) => {
                (value.likelier(earlier), is_sure && value == earlier)
            }
            (Ok(_), None) => (Value::None, true),
            (Ok(_), Some(earlier)) => (earlier.likelier(Value::None), earlier == Value::None),
            (Err(Exit::Raise(exception)), Some(earlier)) => {
                self.may_raise(exception);
                (earlier, false)
            }
            (Err(exit), _) => return Err(exit),
        };
        self.is_guess = was_guess || (!is_sure && value != Value::Unknown);
        Ok(value)
    }

    /// Whether the call cannot raise a `TypeError` for its arguments.
    fn surely_fits(&self, function: Ref, code: &ir::Function, arguments: &Arguments) -> bool {
        let HeapObject::Function(function) = self.heap.get(function) else {
            return false;
        };
        let given = arguments.positional.len();
        if arguments.open || (given > code.positional && code.rest.is_none()) {
            return false;
        }
        let mut keywords_taken = 0;
        for (position, (name, _)) in code.parameters.iter().enumerate() {
            let by_position = position < given.min(code.positional);
            let by_keyword = position >= code.positional_only && arguments.keyword(name).is_some();
            let has_default = function.defaults.get(position).is_some_and(Option::is_some);
            if by_position == by_keyword && (by_keyword || !has_default) {
                return false;
            }
            keywords_taken += usize::from(by_keyword);
        }
        let keywords = &arguments.keywords;
        let is_repeated = |index: usize| {
            keywords[..index]
                .iter()
                .any(|earlier| earlier.0 == keywords[index].0)
        };
        (keywords_taken == keywords.len() || code.named_rest.is_some())
            && !(0..keywords.len()).any(is_repeated)
    }

    /// A decorator that is not known may have changed the signature, so arguments that do not fit are no certain
    /// error: a parameter that gets nothing is unknown.
    fn bind_parameters(
        &mut self,
        function: Ref,
        code: &ir::Function,
        mut arguments: Arguments,
    ) -> Table {
        self.charge_scan(size_of_val(&code.parameters[..]));
        let mut variables = Table::default();
        variables.entries.reserve(code.parameters.len() + 4);
        let defaults = match self.heap.get(function) {
            HeapObject::Function(function) => &function.defaults[..],
            _ => &[],
        };
        for (position, &(name, _)) in code.parameters.iter().enumerate() {
            if position < code.positional
                && let Some(&value) = arguments.positional.get(position)
            {
                bind_parameter(&mut variables, name, value, arguments.is_guess(position));
            } else if position >= code.positional_only
                && let Some(value) = arguments.take_keyword(name)
            {
                bind_parameter(&mut variables, name, value, arguments.is_guess(OTHERS));
            } else {
                let default = defaults
                    .get(position)
                    .copied()
                    .flatten()
                    .unwrap_or_default();
                bind_parameter(&mut variables, name, default, arguments.open);
            }
        }
        if let Some(name) = code.rest {
            let rest = arguments
                .positional
                .get(code.positional..)
                .unwrap_or_default();
            let mut positions = code.positional..arguments.positional.len();
            let is_guess = arguments.open || positions.any(|position| arguments.is_guess(position));
            let value = if arguments.open && rest.is_empty() {
                Value::Unknown
            } else {
                self.tuple(rest.to_vec())
            };
            bind_parameter(&mut variables, name, value, is_guess);
        }
        if let Some(name) = code.named_rest {
            let keywords = self.add(HeapObject::Dict(leftover_keywords(&arguments)));
            variables.set(name, keywords.into());
        }
        variables
    }
}

fn bind_parameter(variables: &mut Table, name: Symbol, value: Value, is_guess: bool) {
    let entry = DictEntry {
        key: Value::Str(name),
        value,
        sure: !is_guess || !value.is_known(),
    };
    variables.entries.insert(name.into(), entry);
}

/// The dictionary for `**kwargs`, of the keywords that no parameter has taken.
fn leftover_keywords(arguments: &Arguments) -> Table {
    let mut table = Table {
        open: arguments.open,
        ..Table::default()
    };
    table.entries.reserve(arguments.keywords.len());
    let sure = !arguments.is_guess(OTHERS);
    for &(name, value) in &arguments.keywords {
        table.entries.insert(
            name.into(),
            DictEntry {
                key: Value::Str(name),
                value,
                sure,
            },
        );
    }
    table
}
