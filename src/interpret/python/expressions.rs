//! Expressions.

use std::sync::Arc;

use super::branches::Flow;
use super::items::SliceBounds;
use super::machine::{Eval, Interpreter, LONGEST_TEXT};
use super::value::{Function, HeapObject, Home, Ref, Symbol, Table, Value, name};
use crate::python::ir::{self, Expr, Operator, SequenceKind};

#[derive(Clone, Copy, PartialEq)]
enum Connective {
    And,
    Or,
}

impl Connective {
    /// The truth of an operand that settles the result.
    fn stops_at(self) -> bool {
        self == Self::Or
    }
}

impl Interpreter<'_> {
    /// The commonest expressions are handled here, where they are inlined into the caller.
    #[inline]
    pub fn evaluate(&mut self, expr: &Expr) -> Eval {
        self.step()?;
        let value = match expr {
            Expr::Name(name) => self.variable(*name)?,
            Expr::Str(text) => Value::Str(*text),
            _ => self.compute(expr)?,
        };
        self.charge_text(value);
        Ok(value)
    }

    fn compute(&mut self, expr: &Expr) -> Eval {
        match expr {
            Expr::Unknown | Expr::Spread(_) => Ok(Value::Unknown),
            Expr::None => Ok(Value::None),
            Expr::Bool(truth) => Ok(Value::Bool(*truth)),
            Expr::Int(number) => Ok(Value::Int(*number)),
            Expr::Float(number) => Ok(Value::Float(*number)),
            Expr::Str(text) => Ok(Value::Str(*text)),
            Expr::Bytes(text) => Ok(Value::Bytes(*text)),
            Expr::Name(name) | Expr::Nonlocal(name) => self.variable(*name),
            Expr::Global(name) => self.global(*name),
            Expr::Builtin(name) => Ok(self.builtin(*name)),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.attribute(owner, *name)
            }
            Expr::Call(call) => self.call_expression(call),
            Expr::Decorate(parts) => self.decoration(parts),
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                let item = self.item(container, index)?;
                Ok(self.checked(item))
            }
            Expr::Slice(parts) => {
                let [whole, start, end, step] = self.evaluate_each(parts)?;
                let part = self.slice(whole, SliceBounds { start, end, step })?;
                Ok(self.checked(part))
            }
            Expr::Binary(operator, operands) => {
                let [left, right] = self.evaluate_each(operands)?;
                let result = self.binary(*operator, left, right)?;
                Ok(if *operator == Operator::Is {
                    result
                } else {
                    self.checked(result)
                })
            }
            Expr::Not(operand) => {
                let value = self.evaluate(operand)?;
                Ok(self.truth(value)?.map(|truth| !truth).into())
            }
            Expr::And(operands) => self.short_circuit(Connective::And, operands),
            Expr::Or(operands) => self.short_circuit(Connective::Or, operands),
            Expr::Choice(parts) => self.choice(parts),
            Expr::Join(parts) => self.join_texts(parts),
            Expr::Sequence(kind, items) => {
                let items = self.evaluate_all(items)?;
                Ok(self.container_of(*kind, items))
            }
            Expr::Dict(pairs) => self.dictionary(pairs),
            Expr::Bind(parts) => self.named_expression(parts),
            Expr::Yield(value) => self.yield_expression(value),
            Expr::Function(code) => self.function(code),
            Expr::Class(class) => self.class_statement(class),
        }
    }

    fn decoration(&mut self, [decorator, inner]: &[Expr; 2]) -> Eval {
        let (decorator, is_sure) = self.surely(|machine| machine.evaluate(decorator))?;
        let inner = self.evaluate(inner)?;
        self.decorate(decorator, is_sure, inner)
    }

    /// `target := value`.
    fn named_expression(&mut self, [target, value]: &[Expr; 2]) -> Eval {
        let value = self.evaluate(value)?;
        self.assign(target, value)?;
        Ok(value)
    }

    /// A generator cannot pause within an expression, so it queues the items and runs on, as code that may not run.
    fn yield_expression(&mut self, value: &Expr) -> Eval {
        if let Expr::Spread(_) = value {
            // The inner generator runs to its end at once, but its consumer may stop before that.
            self.frame.yielded.push((Value::Unknown, false));
            self.may_have_left(self.frame.level);
        }
        let items = self.evaluate_all(std::slice::from_ref(value))?;
        let is_sure = self.is_yield_sure();
        for item in items {
            self.frame.yielded.push((item, is_sure));
        }
        self.may_have_left(self.frame.level);
        Ok(self.may_fail())
    }

    pub fn evaluate_each<const N: usize>(&mut self, exprs: &[Expr; N]) -> Eval<[Value; N]> {
        let mut values = [Value::Unknown; N];
        for (value, expr) in values.iter_mut().zip(exprs) {
            *value = self.evaluate(expr)?;
        }
        Ok(values)
    }

    /// With each `*items` spread out.
    pub fn evaluate_all(&mut self, exprs: &[Expr]) -> Eval<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len() + 1);
        for expr in exprs {
            match expr {
                Expr::Spread(inner) => {
                    let items = self.evaluate(inner)?;
                    values.extend(self.collect(items)?);
                }
                _ => values.push(self.evaluate(expr)?),
            }
        }
        Ok(values)
    }

    /// The value of a variable of this call or of one that encloses it.
    pub fn local(&mut self, name: Symbol) -> Option<Value> {
        self.variable_from(Some(self.frame.locals), name)
    }

    /// Looks in a scope and in those around it.
    fn variable_from(&mut self, mut next: Option<Ref>, name: Symbol) -> Option<Value> {
        loop {
            let scope = next?;
            if let Some(entry) = self.state.heap.get(scope).table()?.get(name) {
                self.is_guess |= !entry.sure;
                return Some(entry.value);
            }
            next = if scope == self.frame.locals {
                self.frame.home.enclosing
            } else {
                self.scope_around(scope)
            };
        }
    }

    pub(super) fn scope_around(&self, scope: Ref) -> Option<Ref> {
        match self.heap.get(scope) {
            HeapObject::Scope { outer, .. } => *outer,
            _ => None,
        }
    }

    fn variable(&mut self, name: Symbol) -> Eval {
        let locals = self.state.heap.get(self.frame.locals).table();
        if let Some(entry) = locals.and_then(|table| table.get(name)) {
            self.is_guess |= !entry.sure;
            return Ok(entry.value);
        }
        if self.is_assigned_here(name) {
            let message = format!(
                "cannot access local variable '{name}' where it is not associated with a value"
            );
            return self.stumble(name!("UnboundLocalError"), &message, None);
        }
        match self.variable_from(self.frame.home.enclosing, name) {
            Some(value) => Ok(value),
            None => self.global(name),
        }
    }

    fn is_assigned_here(&self, name: Symbol) -> bool {
        let body = self.frame.code.as_ref().and_then(|code| code.body().ok());
        body.is_some_and(|body| body.assigned.contains(&name))
    }

    fn global(&mut self, name: Symbol) -> Eval {
        let globals = self.frame.home.globals;
        if let Some(table) = self.state.heap.get(globals).table()
            && let Some(entry) = table.get(name)
        {
            self.is_guess |= !entry.sure;
            return Ok(entry.value);
        }
        if let Some(value) = self.peek(self.types.builtins, name) {
            return Ok(value);
        }
        if name == name!("__spec__") && self.is_module(globals.into()) {
            return self.attribute(globals.into(), name);
        }
        if self.is_open(globals) || self.is_open(self.frame.locals) {
            return Ok(self.may_lack(name!("NameError")));
        }
        let message = format!("name '{name}' is not defined");
        self.stumble(name!("NameError"), &message, None)
    }

    fn short_circuit(&mut self, connective: Connective, [left, right]: &[Expr; 2]) -> Eval {
        let was_guess = std::mem::take(&mut self.is_guess);
        let left = self.evaluate(left)?;
        let left_truth = self.truth(left)?;
        let value = if left_truth.is_none() || self.is_guess {
            self.undecided_short_circuit(connective, left, left_truth, right)?
        } else if left_truth == Some(connective.stops_at()) {
            left
        } else {
            self.evaluate(right)?
        };
        self.is_guess = was_guess || (self.is_guess && value != Value::Unknown);
        Ok(value)
    }

    /// `and` or `or` where the left operand's truth is unknown or a guess, so the right may not run.
    fn undecided_short_circuit(
        &mut self,
        connective: Connective,
        left: Value,
        left_truth: Option<bool>,
        right: &Expr,
    ) -> Eval {
        // `x or True` is true, and `x and False` false, whatever `x` is.
        let mut right_decides = false;
        let right = self.perhaps(|machine| {
            machine.is_guess = false;
            let value = machine.evaluate(right)?;
            right_decides = value == Value::Bool(connective.stops_at()) && !machine.is_guess;
            Ok(value)
        })?;
        self.is_guess = !right_decides;
        let prefers_left = connective == Connective::And || left_truth == Some(true);
        Ok(match right {
            Some(right) if right_decides => right,
            Some(right) if prefers_left => left.likelier(right),
            Some(right) => right.likelier(left),
            None => left,
        })
    }

    /// `then if test else otherwise`.
    fn choice(&mut self, [test, then, otherwise]: &[Expr; 3]) -> Eval {
        if let Some(truth) = self.condition(test)? {
            return self.evaluate(if truth { then } else { otherwise });
        }
        let mut values = Vec::new();
        self.fork(|machine, truth| {
            values.push(machine.evaluate(if truth { then } else { otherwise })?);
            Ok(Flow::Next)
        })?;
        let value = values
            .into_iter()
            .reduce(Value::likelier)
            .unwrap_or_default();
        self.is_guess |= value != Value::Unknown;
        Ok(value)
    }

    fn join_texts(&mut self, parts: &[Expr]) -> Eval {
        let mut text = String::new();
        for part in parts {
            let value = self.evaluate(part)?;
            text += &self.format_value(value, "")?;
            if text.len() > LONGEST_TEXT {
                break;
            }
        }
        Ok(self.str(&text))
    }

    pub fn container_of(&mut self, kind: SequenceKind, items: Vec<Value>) -> Value {
        match kind {
            SequenceKind::List => self.list(items),
            SequenceKind::Tuple => self.tuple(items),
            SequenceKind::Set => {
                let set = self.add(HeapObject::Set(Table::default()));
                for item in items {
                    self.set_item(set, item, item);
                }
                set.into()
            }
        }
    }

    fn dictionary(&mut self, pairs: &[(Option<Expr>, Expr)]) -> Eval {
        let dictionary = self.add(HeapObject::Dict(Table::default()));
        let was_guess = self.is_guess;
        for (key, value) in pairs {
            // Each entry is as sure as its key and its value.
            self.is_guess = false;
            if let Some(key) = key {
                let key = self.evaluate(key)?;
                let value = self.evaluate(value)?;
                self.set_item(dictionary, key, value);
            } else {
                let mapping = self.evaluate(value)?;
                self.update_table(dictionary, mapping)?;
            }
        }
        self.is_guess = was_guess;
        Ok(dictionary.into())
    }

    fn function(&mut self, code: &Arc<ir::Function>) -> Eval {
        let was_guess = self.is_guess;
        let defaults = self.parameter_defaults(code)?;
        self.is_guess = was_guess;
        self.frame.is_captured = true;
        let function = Function {
            code: code.clone(),
            home: Home {
                enclosing: self.frame.closure,
                ..self.frame.home
            },
            defaults,
            attributes: Table::default(),
        };
        Ok(self.add(HeapObject::Function(Box::new(function))).into())
    }

    /// Empty where no parameter has a default. A default that is a guess counts as unknown.
    fn parameter_defaults(&mut self, code: &ir::Function) -> Eval<Box<[Option<Value>]>> {
        if code.parameters.iter().all(|(_, default)| default.is_none()) {
            return Ok(Box::default());
        }
        let mut defaults = Vec::with_capacity(code.parameters.len());
        for (_, default) in &code.parameters {
            let Some(default) = default else {
                defaults.push(None);
                continue;
            };
            let (value, is_sure) = self.surely(|machine| machine.evaluate(default))?;
            defaults.push(Some(if is_sure { value } else { Value::Unknown }));
        }
        Ok(defaults.into())
    }
}
