//! Assigning, updating in place, and deleting.

use super::items::SliceBounds;
use super::machine::{Eval, Interpreter};
use super::value::{Home, Ref, Symbol, Value, name};
use crate::python::ir::{Expr, Update};

impl Interpreter<'_> {
    pub fn assign(&mut self, target: &Expr, value: Value) -> Eval<()> {
        match target {
            Expr::Name(name) => self.set_variable(self.frame.locals, *name, value),
            Expr::Global(name) => self.set_variable(self.frame.home.globals, *name, value),
            Expr::Nonlocal(name) => self.set_variable(self.nonlocal_scope(*name), *name, value),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.set_attribute(owner, *name, value)?;
            }
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                self.store_item(container, index, value)?;
            }
            Expr::Slice(parts) => {
                let [list, start, end, step] = self.evaluate_each(parts)?;
                self.store_slice(list, SliceBounds { start, end, step }, value)?;
            }
            Expr::Sequence(_, targets) => self.unpack(targets, value)?,
            _ => {}
        }
        Ok(())
    }

    /// The innermost enclosing scope that has the variable, or else simply the innermost.
    fn nonlocal_scope(&self, name: Symbol) -> Ref {
        let Home {
            enclosing, globals, ..
        } = self.frame.home;
        let mut scopes = std::iter::successors(enclosing, |scope| self.scope_around(*scope));
        let owner = scopes.find(|scope| self.peek(*scope, name).is_some());
        owner.or(enclosing).unwrap_or(globals)
    }

    /// `a, *b, c = value`.
    fn unpack(&mut self, targets: &[Expr], value: Value) -> Eval<()> {
        let items = self.item_for_each_target(targets, value)?;
        for (target, item) in targets.iter().zip(items) {
            match target {
                Expr::Spread(inner) => self.assign(inner, item)?,
                target => self.assign(target, item)?,
            }
        }
        Ok(())
    }

    fn item_for_each_target(&mut self, targets: &[Expr], value: Value) -> Eval<Vec<Value>> {
        if !value.is_known() {
            self.checked(value);
            return Ok(vec![value; targets.len()]);
        }
        let mut items = self.collect(value)?;
        if self.is_guess {
            self.may_fail();
        }
        if let Some(star) = targets
            .iter()
            .position(|target| matches!(target, Expr::Spread(_)))
            && let Some(surplus) = (items.len() + 1).checked_sub(targets.len())
        {
            let starred = items.drain(star..star + surplus).collect();
            items.insert(star, self.list(starred));
        }
        if items.len() != targets.len() {
            let stand_in = self.fail(name!("ValueError"), Value::Unknown)?;
            return Ok(vec![stand_in; targets.len()]);
        }
        Ok(items)
    }

    /// `target += operand`. The parts of the target are evaluated once.
    pub(super) fn update(&mut self, update: &Update) -> Eval<()> {
        match &update.target {
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                let old = self.attribute(owner, *name)?;
                let new = self.updated(old, update)?;
                self.set_attribute(owner, *name, new)
            }
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                let old = self.item(container, index)?;
                let new = self.updated(old, update)?;
                self.store_item(container, index, new)
            }
            Expr::Slice(parts) => {
                let [whole, start, end, step] = self.evaluate_each(parts)?;
                let bounds = SliceBounds { start, end, step };
                let old = self.slice(whole, bounds)?;
                let new = self.updated(old, update)?;
                self.store_slice(whole, bounds, new)
            }
            variable => {
                let old = self.evaluate(variable)?;
                let new = self.updated(old, update)?;
                self.assign(variable, new)
            }
        }
    }

    fn updated(&mut self, old: Value, update: &Update) -> Eval {
        let operand = self.evaluate(&update.operand)?;
        self.in_place(update.operator, old, operand)
    }

    pub(super) fn delete(&mut self, target: &Expr) -> Eval<()> {
        match target {
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.delete_attribute(owner, *name)?;
            }
            Expr::Index(parts) => {
                let [container, index] = self.evaluate_each(parts)?;
                self.delete_item(container, index)?;
            }
            Expr::Slice(parts) => {
                let [whole, start, end, step] = self.evaluate_each(parts)?;
                self.delete_slice(whole, SliceBounds { start, end, step })?;
            }
            Expr::Sequence(_, targets) => {
                for target in targets {
                    self.delete(target)?;
                }
            }
            variable => {
                // Reading it raises what deleting an unbound variable would.
                if !self.catchers.is_empty() {
                    self.evaluate(variable)?;
                }
                self.unbind(variable);
            }
        }
        Ok(())
    }

    pub(super) fn unbind(&mut self, variable: &Expr) {
        match *variable {
            Expr::Name(name) => self.remove(self.frame.locals, name.into()),
            Expr::Global(name) => self.remove(self.frame.home.globals, name.into()),
            Expr::Nonlocal(name) => self.remove(self.nonlocal_scope(name), name.into()),
            _ => {}
        }
    }
}
