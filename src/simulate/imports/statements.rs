//! Statements and control flow.

use std::rc::Rc;

use super::Interpreter;
use super::value::{Raised, Value, catches};
use crate::python::ir::{Expr, Handler, Stmt};

/// How a block ends early.
pub enum Exit<'t> {
    Return(Value<'t>),
    Raise(Rc<Raised>),
    Break,
    Continue,
}

impl From<Rc<Raised>> for Exit<'_> {
    fn from(error: Rc<Raised>) -> Self {
        Self::Raise(error)
    }
}

type Flow<'t> = Result<(), Exit<'t>>;

impl<'t> Interpreter<'_, 't> {
    /// After an error that nothing catches, the next statement still runs, so that one run finds every fault.
    pub(super) fn module_body(&mut self, scope: usize, body: &'t [Stmt]) -> Result<(), Rc<Raised>> {
        let outer_return = self.early_return.take();
        let mut result = Ok(());
        for statement in body {
            match self.block(scope, std::slice::from_ref(statement)) {
                Err(Exit::Raise(error)) if self.is_guarded(&error.class) => {
                    result = Err(error);
                    break;
                }
                Err(Exit::Raise(error)) => self.escalate(&error),
                _ => {}
            }
        }
        self.early_return = outer_return;
        result
    }

    pub(super) fn block(&mut self, scope: usize, body: &'t [Stmt]) -> Flow<'t> {
        self.depth += 1;
        let flow = body.iter().try_for_each(|statement| {
            // What follows a possible `return` may not run either.
            let after_return = u32::from(self.early_return.is_some());
            self.uncertain += after_return;
            let flow = if self.spend() { self.statement(scope, statement) } else { Ok(()) };
            self.uncertain -= after_return;
            flow
        });
        self.depth -= 1;
        flow
    }

    /// Runs a block that may or may not run.
    fn maybe(&mut self, scope: usize, body: &'t [Stmt]) {
        let assigned = |statement: &'t Stmt| match statement {
            Stmt::Assign { target: Expr::Name(name), .. } => Some(name.as_str()),
            _ => None,
        };
        let before: Vec<_> =
            body.iter().filter_map(assigned).filter_map(|name| Some((name, self.variable(scope, name)?))).collect();
        self.uncertain += 1;
        let flow = self.block(scope, body);
        self.uncertain -= 1;
        for (name, old) in before {
            let new = self.variable(scope, name).unwrap_or_default();
            // Code that gives up on this branch leaves the old value to the rest.
            self.set(scope, name, if flow.is_err() { old } else { old.either(new) });
        }
        if let Err(Exit::Return(value)) = flow {
            self.early_return = Some(self.early_return.take().map_or(value.clone(), |earlier| earlier.either(value)));
        }
    }

    fn statement(&mut self, scope: usize, statement: &'t Stmt) -> Flow<'t> {
        match statement {
            Stmt::Import { module, alias } => {
                let (imported, top) = (self.import(module)?, module.split('.').next().unwrap_or_default());
                let bound = if alias.is_some() || top == module { imported } else { self.import(top)? };
                self.set(scope, alias.as_deref().unwrap_or(top), bound);
            }
            Stmt::From { level, module, names } => self.import_from(scope, *level as usize, module, names)?,
            Stmt::Assign { target, value } => {
                let value = self.evaluate(scope, value)?;
                self.assign(scope, target, value)?;
            }
            Stmt::Expr(expr) => drop(self.evaluate(scope, expr)?),
            Stmt::If { test, then, otherwise } => match self.evaluate(scope, test)?.truth() {
                Some(truth) => self.block(scope, if truth { then } else { otherwise })?,
                // The side that does not hinge on the condition's being true is the usual one, and goes first.
                None => [otherwise, then].into_iter().for_each(|side| self.maybe(scope, side)),
            },
            Stmt::For { target, items, body, otherwise } => self.each(scope, target, items, body, otherwise)?,
            Stmt::Try { body, handlers, otherwise, finally } => {
                let flow = self.attempt(scope, body, handlers, otherwise);
                self.block(scope, finally)?;
                flow?;
            }
            Stmt::Def(index) => {
                let outline = self.scopes[self.scopes[scope].module].outline;
                if let Some(Some(function)) = outline.and_then(|outline| outline.functions.get(*index as usize)) {
                    self.set(scope, &function.name, Value::Function(function, scope));
                }
            }
            Stmt::Global(names) => self.scopes[scope].globals.extend(names.iter().map(String::as_str)),
            Stmt::Return(value) => return Err(Exit::Return(self.evaluate(scope, value)?)),
            Stmt::Raise(error) => return Err(Exit::Raise(self.raised(scope, error.as_ref()))),
            Stmt::Break => return Err(Exit::Break),
            Stmt::Continue => return Err(Exit::Continue),
        }
        Ok(())
    }

    fn raised(&mut self, scope: usize, error: Option<&'t Expr>) -> Rc<Raised> {
        match (error, self.handling.last()) {
            (None, Some(current)) => current.clone(),
            (Some(Expr::Name(class) | Expr::Attribute(_, class)), _) => match self.variable(scope, class) {
                Some(Value::Error(error)) => error,
                _ => Rc::new(self.error(class)),
            },
            _ => Rc::new(self.error("Exception")),
        }
    }

    fn import_from(
        &mut self,
        scope: usize,
        level: usize,
        module: &str,
        names: &'t [(String, Option<String>)],
    ) -> Flow<'t> {
        let absolute = Self::absolute_name(&self.scopes[self.scopes[scope].module].package, level, module);
        let source = self.import(&absolute)?;
        for (name, alias) in names {
            let value = match &source {
                Value::Module(source) if name == "*" => {
                    let public = self.scopes[*source].variables.iter().filter(|(name, _)| !name.starts_with('_'));
                    let public: Vec<_> = public.map(|(name, value)| (*name, value.clone())).collect();
                    self.handle(size_of_val(&public[..]));
                    self.scopes[scope].variables.extend(public);
                    continue;
                }
                Value::Module(source) => match self.scopes[*source].variables.get(name.as_str()).cloned() {
                    // A module that was rewound or has failed must be imported again.
                    Some(Value::Module(known)) if !self.modules.contains_key(&self.scopes[known].name) => {
                        self.import(&self.scopes[known].name.clone())?
                    }
                    Some(value) if !matches!(value, Value::None | Value::Unknown) => value,
                    known => self.import_child(*source, name).transpose()?.or(known).unwrap_or_default(),
                },
                Value::Named(module) if name == "*" && &**module == "ctypes" => {
                    for name in ["CDLL", "cdll", "RTLD_GLOBAL", "RTLD_LOCAL"] {
                        let value = self.attribute(source.clone(), name);
                        self.set(scope, name, value);
                    }
                    continue;
                }
                other => self.attribute(other.clone(), name),
            };
            self.set(scope, alias.as_ref().unwrap_or(name), value);
        }
        Ok(())
    }

    fn each(
        &mut self,
        scope: usize,
        target: &'t Expr,
        items: &'t Expr,
        body: &'t [Stmt],
        otherwise: &'t [Stmt],
    ) -> Flow<'t> {
        let Some(items) = self.evaluate(scope, items)?.items() else {
            self.assign(scope, target, Value::Unknown)?;
            [body, otherwise].into_iter().for_each(|block| self.maybe(scope, block));
            return Ok(());
        };
        for item in items {
            if !self.spend() {
                break;
            }
            self.assign(scope, target, item)?;
            match self.block(scope, body) {
                Err(Exit::Break) => return Ok(()),
                Ok(()) | Err(Exit::Continue) => {}
                exit => return exit,
            }
        }
        self.block(scope, otherwise)
    }

    /// The body stops at its first error, and a handler runs only then.
    fn attempt(&mut self, scope: usize, body: &'t [Stmt], handlers: &'t [Handler], otherwise: &'t [Stmt]) -> Flow<'t> {
        if handlers.is_empty() {
            return self.block(scope, body);
        }
        self.guards.push(handlers);
        let flow = self.block(scope, body);
        self.guards.pop();
        let error = match flow {
            Ok(()) => return self.block(scope, otherwise),
            Err(Exit::Raise(error)) => error,
            exit => return exit,
        };
        let Some(handler) = handlers.iter().find(|handler| catches(handler, &error.class)) else {
            return Err(error.into());
        };
        if let Some(name) = &handler.name {
            self.set(scope, name, Value::Error(error.clone()));
        }
        self.handling.push(error);
        let flow = self.block(scope, &handler.body);
        self.handling.pop();
        flow
    }

    pub(super) fn assign(&mut self, scope: usize, target: &'t Expr, value: Value<'t>) -> Result<(), Rc<Raised>> {
        match target {
            Expr::Name(name) => self.set(scope, name, value),
            Expr::List(targets) => {
                self.handle(size_of_val(&targets[..]));
                let mut items =
                    value.items().filter(|items| items.len() == targets.len()).unwrap_or_default().into_iter();
                targets.iter().try_for_each(|target| self.assign(scope, target, items.next().unwrap_or_default()))?;
            }
            Expr::Index(container, key) => {
                if let (Value::Dict(pairs), key) = (self.evaluate(scope, container)?, self.evaluate(scope, key)?) {
                    let plain = |value: Value<'t>| if value.as_str().is_some() { value } else { Value::Unknown };
                    pairs.borrow_mut().push((plain(key), plain(value)));
                }
            }
            Expr::Attribute(owner, name) => {
                if let Value::Module(module) = self.evaluate(scope, owner)? {
                    self.set(module, name, value);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn set(&mut self, scope: usize, name: &'t str, value: Value<'t>) {
        let scope = if self.scopes[scope].globals.contains(name) { self.scopes[scope].module } else { scope };
        self.scopes[scope].variables.insert(name, value);
    }

    pub(super) fn variable(&self, scope: usize, name: &str) -> Option<Value<'t>> {
        let mut scopes = std::iter::successors(Some(scope), |scope| self.scopes[*scope].outer);
        scopes.find_map(|scope| self.scopes[scope].variables.get(name).cloned())
    }
}
