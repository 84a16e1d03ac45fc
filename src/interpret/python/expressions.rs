//! Expressions.

use std::sync::Arc;

use super::branches::Flow;
use super::machine::{Eval, Interpreter, LONGEST_TEXT};
use super::value::{Function, Home, Object, Symbol, Table, Value, name};
use crate::python::ir::{self, Expr, SequenceKind};

impl Interpreter<'_> {
    #[inline]
    pub fn evaluate(&mut self, expr: &Expr) -> Eval {
        self.steps += 1;
        match expr {
            Expr::Name(name) => self.variable(*name),
            Expr::Str(text) => Ok(Value::Str(*text)),
            _ => self.compute(expr),
        }
    }

    fn compute(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Unknown | Expr::Spread(_) => Value::Unknown,
            Expr::None => Value::None,
            Expr::Bool(truth) => Value::Bool(*truth),
            Expr::Int(number) => Value::Int(*number),
            Expr::Float(number) => Value::Float(*number),
            Expr::Str(text) => Value::Str(*text),
            Expr::Bytes(text) => Value::Bytes(*text),
            Expr::Name(name) | Expr::Nonlocal(name) => self.variable(*name)?,
            Expr::Global(name) => self.global(*name)?,
            Expr::Builtin(name) => self.builtin(*name),
            Expr::Attribute(owner, name) => self
                .evaluate(owner)
                .and_then(|owner| self.attribute(owner, *name))?,
            Expr::Call(call) => self.call_expression(call)?,
            Expr::Decorate(pair) => {
                let ((decorator, is_sure), inner) = (
                    self.surely(|own| own.evaluate(&pair[0]))?,
                    self.evaluate(&pair[1])?,
                );
                self.decorate(decorator, is_sure, inner)?
            }
            Expr::Index(pair) => self
                .evaluate_each(pair)
                .and_then(|[container, index]| self.item(container, index))?,
            Expr::Slice(parts) => self
                .evaluate_each(parts)
                .and_then(|[whole, bounds @ ..]| self.slice(whole, bounds))?,
            Expr::Binary(operator, pair) => self
                .evaluate_each(pair)
                .and_then(|[a, b]| self.binary(*operator, a, b))?,
            Expr::Not(operand) => self
                .evaluate(operand)
                .and_then(|value| self.truth(value))?
                .map(|truth| !truth)
                .into(),
            Expr::And(pair) => self.logic(false, pair)?,
            Expr::Or(pair) => self.logic(true, pair)?,
            Expr::Choice(parts) => self.choice(parts)?,
            Expr::Join(parts) => self.join_texts(parts)?,
            Expr::Sequence(kind, items) => self
                .evaluate_all(items)
                .map(|items| self.container_of(*kind, items))?,
            Expr::Dict(pairs) => self.dictionary(pairs)?,
            Expr::Bind(pair) => {
                let value = self.evaluate(&pair[1])?;
                self.assign(&pair[0], value).map(|()| value)?
            }
            Expr::Yield(value) => {
                let values = self.evaluate_all(std::slice::from_ref(value))?;
                let is_sure = !self.is_guess && self.stretches.len() <= self.frame.stretches;
                self.frame
                    .yielded
                    .extend(values.into_iter().map(|value| (value, is_sure)));
                Value::Unknown
            }
            Expr::Function(code) => self.function(code)?,
            Expr::Class(class) => self.class_statement(class)?,
        })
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
                    values.extend(self.evaluate(inner).and_then(|items| self.collect(items))?)
                }
                _ => values.push(self.evaluate(expr)?),
            }
        }
        Ok(values)
    }

    /// The value of a variable of this call or of one that encloses it.
    pub fn local(&mut self, name: Symbol) -> Option<Value> {
        let (mut scope, mut next) = (self.frame.locals, self.frame.home.enclosing);
        loop {
            if let Some(entry) = self.state.heap.get(scope).table()?.get(name) {
                self.is_guess |= !entry.sure;
                return Some(entry.value);
            }
            scope = next?;
            next = if let Object::Scope { outer, .. } = self.heap.get(scope) {
                *outer
            } else {
                None
            };
        }
    }

    fn variable(&mut self, name: Symbol) -> Eval {
        self.local(name).map_or_else(|| self.global(name), Ok)
    }

    fn global(&mut self, name: Symbol) -> Eval {
        let globals = self.frame.home.globals;
        if let Some(entry) = self
            .state
            .heap
            .get(globals)
            .table()
            .and_then(|table| table.get(name))
        {
            self.is_guess |= !entry.sure;
            return Ok(entry.value);
        }
        match self.peek(self.types.builtins, name) {
            Some(value) => Ok(value),
            None if name == name!("__spec__") && self.is_module(globals.into()) => {
                self.attribute(globals.into(), name)
            }
            None if self.is_open(globals) || self.is_open(self.frame.locals) => Ok(Value::Unknown),
            None => self.stumble(
                name!("NameError"),
                &format!("name '{name}' is not defined"),
                None,
            ),
        }
    }

    /// `or` stops at a true value, and `and` at a false one.
    fn logic(&mut self, stops_at: bool, [left, right]: &[Expr; 2]) -> Eval {
        let outer = std::mem::take(&mut self.is_guess);
        let left = self.evaluate(left)?;
        let likely = self.truth(left)?;
        let value = match likely.filter(|_| !self.is_guess) {
            Some(truth) if truth == stops_at => left,
            Some(_) => self.evaluate(right)?,
            None => {
                let mut decides = false;
                let right = self.perhaps(|machine| {
                    machine.is_guess = false;
                    let value = machine.evaluate(right)?;
                    decides = matches!(value, Value::Bool(truth) if truth == stops_at)
                        && !machine.is_guess;
                    Ok(value)
                })?;
                self.is_guess = !decides;
                match right {
                    Some(right) if decides => right,
                    Some(right) if likely == Some(stops_at) || !stops_at => left.likelier(right),
                    Some(right) => right.likelier(left),
                    None => left,
                }
            }
        };
        self.is_guess = outer || (self.is_guess && value != Value::Unknown);
        Ok(value)
    }

    fn choice(&mut self, [test, then, otherwise]: &[Expr; 3]) -> Eval {
        let pick = |truth| if truth { then } else { otherwise };
        if let Some(truth) = self.condition(test)? {
            return self.evaluate(pick(truth));
        }
        let mut values = Vec::new();
        self.fork(|machine, truth| {
            machine
                .evaluate(pick(truth))
                .map(|value| values.push(value))
                .map(|()| Flow::Next)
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
            text += &self.display(value)?;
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
                let set = self.add(Object::Set(Table::default()));
                items
                    .into_iter()
                    .for_each(|item| self.set_item(set, item, item));
                set.into()
            }
        }
    }

    fn dictionary(&mut self, pairs: &[(Option<Expr>, Expr)]) -> Eval {
        let (dictionary, outer) = (self.add(Object::Dict(Table::default())), self.is_guess);
        // Each entry is as sure as its own parts.
        for (key, value) in pairs {
            self.is_guess = false;
            match (
                key.as_ref().map(|key| self.evaluate(key)).transpose()?,
                self.evaluate(value)?,
            ) {
                (Some(key), value) => self.set_item(dictionary, key, value),
                (None, more) => self.update_table(dictionary, more)?,
            }
        }
        self.is_guess = outer;
        Ok(dictionary.into())
    }

    fn function(&mut self, code: &Arc<ir::Function>) -> Eval {
        let (mut defaults, is_guess) = (Vec::new(), self.is_guess);
        if code.parameters.iter().any(|(_, default)| default.is_some()) {
            for (_, default) in &code.parameters {
                let value = default
                    .as_ref()
                    .map(|default| self.surely(|machine| machine.evaluate(default)))
                    .transpose()?;
                defaults.push(
                    value.map(|(value, is_sure)| if is_sure { value } else { Value::Unknown }),
                );
            }
        }
        (self.frame.is_captured, self.is_guess) = (true, is_guess);
        let home = Home {
            enclosing: self.frame.closure,
            ..self.frame.home
        };
        let function = Function {
            code: code.clone(),
            home,
            defaults: defaults.into(),
            attributes: Table::default(),
        };
        Ok(self.add(Object::Function(Box::new(function))).into())
    }
}
