//! Asks a module's `__getattr__` for each name that the module offers, to see whether it imports a module in vain.

use super::machine::{Catcher, Exit, Interpreter, STATEMENT_STEPS, Trial};
use super::record::{Event, Lookup};
use super::value::{Ref, Symbol, Value, name};
use crate::interpret::Site;

const MOST_NAMES: usize = 2_000;

impl Interpreter<'_> {
    pub(super) fn lazy_absences(&mut self, module: Ref) -> Vec<(Symbol, Site)> {
        let has_hook = self.peek(module, name!("__getattr__")).is_some()
            || self
                .defines_special(module.into(), name!("__getattr__"))
                .unwrap_or(false);
        if !has_hook {
            return Vec::new();
        }
        self.statement_ends = self.steps + STATEMENT_STEPS;
        let mut names = self.texts_in(self.peek(module, name!("__all__")).unwrap_or_default());
        // A hook that imports whatever it is asked for tells nothing about names that the module does not offer.
        if self
            .module_missed_for(module, name!("no_such_name_"))
            .is_none()
        {
            let (variables, _) = self.entries(module, |entry| entry.value);
            for variable in variables {
                names.extend(self.texts_in(variable));
            }
        }
        names.truncate(MOST_NAMES);
        let mut absences = Vec::new();
        for name in names {
            if self.peek(module, name).is_none()
                && let Some(absence) = self.module_missed_for(module, name)
                && !absences.contains(&absence)
            {
                absences.push(absence);
            }
        }
        absences
    }

    /// The strings in a sequence or a set, or among a dictionary's keys.
    fn texts_in(&mut self, container: Value) -> Vec<Symbol> {
        let items = match (self.sequence(container), self.container(container)) {
            (Some((items, _)), _) => items.to_vec(),
            (None, Some(table)) => self.entries(table, |entry| entry.key).0,
            (None, None) => Vec::new(),
        };
        items
            .iter()
            .filter_map(|item| item.whole_text())
            .map(Symbol::from)
            .collect()
    }

    /// In a trial, so that the modules which are there are not run.
    fn module_missed_for(&mut self, module: Ref, name: Symbol) -> Option<(Symbol, Site)> {
        let first_event = self.events.len();
        let import_error = self.builtin(name!("ImportError"));
        self.trial = Some(Trial::NoEffect);
        self.is_guess = false;
        self.catchers.push(Catcher {
            classes: Some(import_error),
            level: self.level,
        });
        let result = self.nested(|machine| machine.find_attribute(module.into(), name));
        self.catchers.clear();
        let events = self.events.split_off(first_event);
        let Err(Exit::Raise(exception)) = result else {
            return None;
        };
        if self.is_instance(exception.into(), import_error) != Some(true) {
            return None;
        }
        events
            .iter()
            .rev()
            .find_map(|recorded| match recorded.event {
                Event::NotFound(Lookup::Module(absent), site) => Some((absent, site)),
                _ => None,
            })
    }
}
