//! Expressions.

use std::rc::Rc;

use super::value::Value;
use super::{DEEPEST_EXPRESSION, Eval, Interpreter, methods};
use crate::python::ir::{Expr, Operator};
use crate::{limits, paths};

impl<'t> Interpreter<'_, 't> {
    pub(super) fn evaluate(&mut self, scope: usize, expr: &'t Expr) -> Eval<'t> {
        if !self.spend() || self.expression_depth >= DEEPEST_EXPRESSION {
            return Ok(Value::Unknown);
        }
        self.expression_depth += 1;
        let value = self.compute(scope, expr);
        self.expression_depth -= 1;
        let (value, weight) = value?.weighed();
        // Reading a variable takes time, but no more memory.
        self.handle(if matches!(expr, Expr::Name(_) | Expr::Attribute(..)) { weight / 4 } else { weight });
        Ok(value)
    }

    fn compute(&mut self, scope: usize, expr: &'t Expr) -> Eval<'t> {
        Ok(match expr {
            Expr::Unknown | Expr::Spread(_) => Value::Unknown,
            Expr::None => Value::None,
            Expr::Bool(value) => Value::Bool(*value),
            Expr::Int(number) => Value::Int(*number),
            Expr::Str(text) => Value::text(text),
            Expr::Join(parts) => {
                let parts: Option<String> = self
                    .evaluate_all(scope, parts)?
                    .iter()
                    .map(|part| part.display().filter(|text| text.len() <= limits::PATH))
                    .collect();
                parts.map_or(Value::Unknown, Value::text)
            }
            Expr::Name(name) => self.variable(scope, name).unwrap_or_else(|| self.constant(name)),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(scope, owner)?;
                self.attribute(owner, name)
            }
            Expr::Index(container, index) => {
                let (container, index) = (self.evaluate(scope, container)?, self.evaluate(scope, index)?);
                self.index(&container, &index)?
            }
            Expr::Slice(parts) => slice(&self.evaluate_all(scope, &parts[..])?).unwrap_or_default(),
            Expr::List(items) => Value::list(self.evaluate_all(scope, items)?),
            Expr::Dict(pairs) => {
                let pairs =
                    pairs.iter().map(|(key, value)| Ok((self.evaluate(scope, key)?, self.evaluate(scope, value)?)));
                Value::dict(pairs.collect::<Result<_, Rc<_>>>()?)
            }
            Expr::Call(call) => self.call(scope, call)?,
            Expr::Not(operand) => {
                self.evaluate(scope, operand)?.truth().map_or(Value::Unknown, |truth| Value::Bool(!truth))
            }
            Expr::Binary(operator @ (Operator::And | Operator::Or), pair) => {
                self.logic(scope, *operator == Operator::Or, pair)?
            }
            Expr::Binary(operator, pair) => {
                let (left, right) = (self.evaluate(scope, &pair[0])?, self.evaluate(scope, &pair[1])?);
                match (&right, operator) {
                    (Value::Named(name), Operator::In) if &**name == "sys.modules" => {
                        left.as_str().map_or(Value::Unknown, |module| Value::Bool(self.modules.contains_key(module)))
                    }
                    _ => binary(*operator, &left, &right).unwrap_or_default(),
                }
            }
            Expr::Choice(parts) => match self.evaluate(scope, &parts[0])?.truth() {
                Some(truth) => self.evaluate(scope, &parts[if truth { 1 } else { 2 }])?,
                None => self.perhaps(scope, &parts[2]).either(self.perhaps(scope, &parts[1])),
            },
            Expr::Comprehension(parts) => self.comprehension(scope, parts)?,
            Expr::Bind(pair) => {
                let value = self.evaluate(scope, &pair[1])?;
                self.assign(scope, &pair[0], value.clone())?;
                value
            }
        })
    }

    pub(super) fn evaluate_all(
        &mut self,
        scope: usize,
        exprs: &'t [Expr],
    ) -> Result<Vec<Value<'t>>, Rc<super::Raised>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match expr {
                Expr::Spread(inner) => {
                    let items = self.evaluate(scope, inner)?.items().unwrap_or(vec![Value::Unknown]);
                    self.handle(size_of_val(&items[..]));
                    values.extend(items);
                }
                _ => values.push(self.evaluate(scope, expr)?),
            }
        }
        Ok(values)
    }

    /// Evaluates what may or may not be evaluated.
    fn perhaps(&mut self, scope: usize, expr: &'t Expr) -> Value<'t> {
        self.uncertain += 1;
        let value = self.evaluate(scope, expr).unwrap_or_default();
        self.uncertain -= 1;
        value
    }

    /// `or` stops at a true value, and `and` at a false one.
    fn logic(&mut self, scope: usize, stops_at: bool, [left, right]: &'t [Expr; 2]) -> Eval<'t> {
        let left = self.evaluate(scope, left)?;
        match left.truth() {
            Some(truth) if truth == stops_at => Ok(left),
            Some(_) => self.evaluate(scope, right),
            None => {
                Ok(Some(self.perhaps(scope, right)).filter(|right| right.truth() == Some(stops_at)).unwrap_or_default())
            }
        }
    }

    fn comprehension(&mut self, scope: usize, [element, target, items, test]: &'t [Expr; 4]) -> Eval<'t> {
        let Some(items) = self.evaluate(scope, items)?.items() else { return Ok(Value::Unknown) };
        let mut values = Vec::new();
        for item in items {
            self.assign(scope, target, item)?;
            match self.evaluate(scope, test)?.truth() {
                Some(true) => values.push(self.evaluate(scope, element)?),
                Some(false) => {}
                None => return Ok(Value::Unknown),
            }
        }
        Ok(Value::list(values))
    }

    pub(super) fn attribute(&mut self, owner: Value<'t>, name: &'t str) -> Value<'t> {
        match &owner {
            Value::Module(module) => {
                let (scope, dotted) = (&self.scopes[*module], format!("{}.{name}", self.scopes[*module].name));
                let child = || self.modules.get(dotted.as_str()).map(|child| Value::Module(*child));
                let known = scope.variables.get(name).filter(|value| !matches!(value, Value::Unknown)).cloned();
                known.or_else(child).unwrap_or_else(|| Value::Named(dotted.into()))
            }
            Value::Named(prefix) if prefix.len() < 200 => self.constant(&format!("{prefix}.{name}")),
            Value::Unknown | Value::Opaque | Value::None | Value::Named(_) | Value::Method(..) => Value::Unknown,
            _ => methods::property(&owner, name).unwrap_or_else(|| Value::Method(Rc::new(owner), name)),
        }
    }

    fn index(&mut self, container: &Value<'t>, index: &Value<'t>) -> Eval<'t> {
        let (found, class) = match (container, index) {
            (Value::List(items), Value::Int(at)) => {
                let items = items.borrow();
                (Some(position(*at, items.len()).and_then(|at| items.get(at).cloned())), "IndexError")
            }
            (Value::Named(name), Value::Str(module)) if &**name == "sys.modules" => {
                (self.modules.get(module).map(|scope| Some(Value::Module(*scope))), "KeyError")
            }
            _ => (container.lookup(index), "KeyError"),
        };
        match found {
            // What is known of a container may be incomplete, so a miss counts only where the code expects one.
            Some(None)
                if self.guards.last().is_some_and(|guard| guard.iter().any(|h| super::value::catches(h, class))) =>
            {
                Err(Rc::new(self.error(class)))
            }
            found => Ok(found.flatten().unwrap_or_default()),
        }
    }
}

fn position(index: i64, length: usize) -> Option<usize> {
    if index < 0 { length.checked_sub(index.unsigned_abs() as usize) } else { Some(index as usize) }
}

fn slice<'t>(parts: &[Value<'t>]) -> Option<Value<'t>> {
    let [whole, from, to] = parts else { return None };
    let range = |length: usize| {
        let bound = |value: &Value, default| match value {
            Value::None => Some(default),
            value => value.as_int().map(|index| position(index, length).unwrap_or(0).min(length)),
        };
        let start = bound(from, 0)?;
        Some(start..bound(to, length)?.max(start))
    };
    match whole {
        Value::Str(text) => text.get(range(text.len())?).map(Value::text),
        _ => whole.items().and_then(|items| Some(Value::list(items[range(items.len())?].to_vec()))),
    }
}

fn binary<'t>(operator: Operator, left: &Value<'t>, right: &Value<'t>) -> Option<Value<'t>> {
    Some(match (operator, left, right) {
        (Operator::Add, Value::Int(a), Value::Int(b)) => Value::Int(a.checked_add(*b)?),
        (Operator::Add, Value::Str(a), Value::Str(b)) => Value::text(format!("{a}{b}")),
        (Operator::Add, Value::List(_), _) => {
            Value::list([left.items()?, right.items().unwrap_or(vec![Value::Unknown])].concat())
        }
        (Operator::Divide, Value::Path(_), _) | (Operator::Divide, _, Value::Path(_)) => {
            Value::path(paths::join(left.as_str()?, right.as_str()?))
        }
        (Operator::Modulo, Value::Str(template), _) => {
            let mut arguments = right.items().unwrap_or_else(|| vec![right.clone()]).into_iter();
            let mut pieces = template.split('%');
            let first = pieces.next()?.to_owned();
            Value::text(pieces.try_fold(first, |text, piece| {
                Some(text + &arguments.next()?.display()? + piece.strip_prefix(['s', 'd'])?)
            })?)
        }
        (Operator::BitOr, Value::Int(a), Value::Int(b)) => Value::Int(a | b),
        (Operator::Equal, ..) => Value::Bool(left.equals(right)?),
        (Operator::Less, ..) => Value::Bool(left.order(right)?.is_lt()),
        (Operator::Greater, ..) => Value::Bool(left.order(right)?.is_gt()),
        (Operator::In, ..) => Value::Bool(right.contains(left)?),
        _ => return None,
    })
}
