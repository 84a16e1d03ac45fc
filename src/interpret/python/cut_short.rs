//! What becomes of code that reaches a limit: it is recorded, and what it could still have changed is no longer known.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::machine::{Interpreter, UNDECIDED_STEPS, UNDECIDED_STEPS_OF_DEFINITION, is_model};
use super::record::{Event, Unfollowed, UnfollowedKind};
use super::value::{HeapObject, Home, Ref, Symbol, Value};
use crate::python::ir::{self, Expr, Loop, Stmt, StmtKind};
use crate::python::uses::{Use, Uses};

/// The methods of containers that change nothing.
const READING_METHODS: [&str; 7] = ["copy", "count", "get", "index", "items", "keys", "values"];

/// It depends on the statement alone, so that no verdict depends on what has run before.
pub fn undecided_steps_for(statement: &Stmt) -> u64 {
    match &statement.kind {
        StmtKind::Assign {
            value: Expr::Decorate(_) | Expr::Class(_),
            ..
        } => UNDECIDED_STEPS_OF_DEFINITION,
        _ => UNDECIDED_STEPS,
    }
}

/// Where the names of code that has not run are looked up.
#[derive(Clone, Copy)]
struct Names {
    /// `None` for a function that has not been called.
    locals: Option<Ref>,
    home: Home,
}

impl Interpreter<'_> {
    /// Whether the rest of a loop that may not run is left out.
    pub fn gives_up_on_loop(&mut self, repeat: &Loop) -> bool {
        if !self.gives_up_on(self.frame.home) {
            return false;
        }
        self.doubt_uses(&Uses::of_loop(repeat), self.present_names());
        true
    }

    /// Whether a call that may not be made is left out.
    pub fn gives_up_on_call(&mut self, function: Ref, home: Home) -> bool {
        if !self.gives_up_on(home) {
            return false;
        }
        if self.already_cut.insert(function)
            && let HeapObject::Function(function) = self.heap.get(function)
        {
            self.doubt_call(&function.code.clone(), home);
        }
        true
    }

    /// Whether code that may not run has used up its steps; if so, that is recorded once for the statement. Code that
    /// can make a load itself is always followed.
    fn gives_up_on(&mut self, home: Home) -> bool {
        if self.undecided_steps_left > 0 || self.regions.is_empty() || self.can_load(home) {
            return false;
        }
        if let Some(&(_, site)) = self.running.last()
            && self.given_up != Some(site)
        {
            self.given_up = Some(site);
            self.record(Event::Gap(Unfollowed {
                site,
                kind: UnfollowedKind::TooMuchUndecided,
            }));
        }
        true
    }

    /// Whether some code of the running statement has been left out.
    pub(super) fn is_statement_cut_short(&self) -> bool {
        self.running
            .last()
            .is_some_and(|(_, site)| self.given_up == Some(*site))
    }

    /// For a container or a namespace that cannot take another item.
    pub fn note_full(&mut self, place: Ref) {
        if self.already_cut.insert(place) {
            self.gap(UnfollowedKind::TooMuchCode);
        }
    }

    /// Forgets all that a module's statement can reach: its targets, the data that it names, and the same for the
    /// functions that it may call.
    pub fn doubt_abandoned(&mut self, statement: &Stmt) {
        let mut pending = self.doubt_uses(
            &Uses::of(std::slice::from_ref(statement)),
            self.present_names(),
        );
        let mut seen = FxHashSet::default();
        while let Some(place) = pending.pop() {
            if seen.insert(place) && !self.is_module(place.into()) {
                pending.extend(self.doubt_object(place));
            }
        }
    }

    /// Returns the objects that it leads to.
    fn doubt_object(&mut self, place: Ref) -> Vec<Ref> {
        self.steps += 1;
        self.forget(place.into());
        let object = self.heap.get(place);
        match object {
            HeapObject::Function(function) if !is_model(function.home.file) => {
                self.doubt_call(&Arc::clone(&function.code), function.home)
            }
            &HeapObject::Method { receiver, function } => [receiver, function]
                .into_iter()
                .filter_map(Value::object)
                .collect(),
            &HeapObject::Instance { class, .. } if self.has_own_methods(class) => {
                let mut held = self.held_by(place);
                let (names, _) = self.entries(place, |entry| entry.key);
                for name in names.into_iter().filter_map(Value::text) {
                    self.make_unknown(place, name.into());
                }
                self.open(place);
                held.push(class);
                held
            }
            HeapObject::Class(_) => {
                let order = self.order_of(place);
                order
                    .into_iter()
                    .flat_map(|class| self.methods_of(class))
                    .collect()
            }
            _ => self.held_by(place),
        }
    }

    fn held_by(&self, place: Ref) -> Vec<Ref> {
        let values = match self.sequence(place.into()) {
            Some((items, _)) => items.to_vec(),
            None => self.entries(place, |entry| entry.value).0,
        };
        values.into_iter().filter_map(Value::object).collect()
    }

    /// Those that the target's own code defines.
    fn methods_of(&self, class: Ref) -> Vec<Ref> {
        let mut methods = self.held_by(class);
        methods.retain(|method| {
            matches!(self.heap.get(*method), HeapObject::Function(function) if !is_model(function.home.file))
        });
        methods
    }

    fn has_own_methods(&self, class: Ref) -> bool {
        self.order_of(class)
            .into_iter()
            .any(|class| !self.methods_of(class).is_empty())
    }

    fn present_names(&self) -> Names {
        Names {
            locals: Some(self.frame.locals),
            home: self.frame.home,
        }
    }

    fn doubt_call(&mut self, code: &ir::Function, home: Home) -> Vec<Ref> {
        let Ok(body) = code.body() else {
            return Vec::new();
        };
        self.doubt_uses(&Uses::of(&body.statements), Names { locals: None, home })
    }

    /// Forgets what the code changes itself. Returns the objects that it names.
    fn doubt_uses(&mut self, uses: &Uses, names: Names) -> Vec<Ref> {
        self.steps += uses.all.len() as u64;
        let mut named = Vec::new();
        let mut targets = Vec::new();
        for usage in &uses.all {
            match *usage {
                Use::Read(expr) => named.extend(self.resolve(expr, names)),
                Use::Method(_, method) if READING_METHODS.contains(&method.as_str()) => {}
                Use::Method(owner, _) | Use::Item(owner) => {
                    if let Some(container) = self.resolve(owner, names) {
                        self.forget(container.into());
                    }
                }
                Use::Target(target) => targets.extend(self.entry_named_by(target, names)),
            }
        }
        for (table, name) in targets {
            self.make_unknown(table, name);
        }
        named
    }

    fn make_unknown(&mut self, table: Ref, name: Symbol) {
        self.set_variable(table, name, Value::Unknown);
    }

    /// The namespace and the name that an assignment to `target` writes.
    fn entry_named_by(&self, target: &Expr, names: Names) -> Option<(Ref, Symbol)> {
        match target {
            Expr::Name(name) => Some((names.locals?, *name)),
            Expr::Global(name) => Some((names.home.globals, *name)),
            Expr::Nonlocal(name) => Some((self.scope_with(*name, names)?, *name)),
            Expr::Attribute(owner, name) => Some((self.resolve(owner, names)?, *name)),
            _ => None,
        }
    }

    fn scope_with(&self, name: Symbol, names: Names) -> Option<Ref> {
        let enclosing =
            std::iter::successors(names.home.enclosing, |scope| self.scope_around(*scope));
        let mut scopes = names
            .locals
            .into_iter()
            .chain(enclosing)
            .chain([names.home.globals]);
        scopes.find(|scope| self.peek(*scope, name).is_some())
    }

    /// The object that `a.b.c` stands for now, found without running anything. For `a[i]` it is `a`.
    fn resolve(&self, expr: &Expr, names: Names) -> Option<Ref> {
        match expr {
            Expr::Name(name) | Expr::Nonlocal(name) => {
                self.peek(self.scope_with(*name, names)?, *name)?.object()
            }
            Expr::Global(name) => self.peek(names.home.globals, *name)?.object(),
            Expr::Attribute(owner, name) => self.peek(self.resolve(owner, names)?, *name)?.object(),
            Expr::Index(parts) => self.resolve(&parts[0], names),
            _ => None,
        }
    }
}
