//! `from module import name` and `from module import *`.

use super::imports::absolute_name;
use super::machine::{Eval, Interpreter};
use super::record::Lookup;
use super::value::{Ref, Symbol, Value, name};
use crate::python::ir::Expr;

/// The names that `import *` takes from a module.
struct StarNames {
    names: Vec<Symbol>,
    /// If false, the module may export others too.
    is_complete: bool,
}

impl Interpreter<'_> {
    /// `level` counts the leading dots. No `names` stands for `*`.
    pub fn import_from(
        &mut self,
        level: u32,
        module: Symbol,
        names: &[(Symbol, Expr)],
    ) -> Eval<()> {
        let module = self.resolve_relative(level, module).unwrap_or_default();
        let source = self.import(module)?;
        if names.is_empty() {
            return self.import_all(source, module);
        }
        for (name, target) in names {
            self.is_guess = false;
            let value = self.member(source, module, *name)?;
            self.assign(target, value)?;
        }
        Ok(())
    }

    /// `None` if the running module's package is not known.
    fn resolve_relative(&self, level: u32, module: Symbol) -> Option<Symbol> {
        if level == 0 {
            return Some(module);
        }
        let package = self
            .peek(self.frame.home.globals, name!("__package__"))?
            .whole_text()?;
        Some(absolute_name(package, level as usize, &module))
    }

    /// What `from module import name` gives: an attribute, or else a module of that package.
    pub fn member(&mut self, source: Value, module: Symbol, name: Symbol) -> Eval {
        if let Some(entry) = self
            .object(source)
            .and_then(|source| source.table()?.get(name).copied())
        {
            self.is_guess |= !entry.sure;
            return Ok(entry.value);
        }
        let attribute = self
            .find_attribute(source, name)?
            .map(|found| self.bound(found));
        if let Some(value) = attribute
            && value != Value::Unknown
        {
            return Ok(value);
        }

        let child = Symbol::from(&format!("{module}.{name}"));
        let path = source
            .object()
            .and_then(|source| self.peek(source, name!("__path__")));
        if let Some(submodule) = self.peek(self.types.modules, child) {
            if self.must_fail_again(submodule) {
                return self.import(child);
            }
            return Ok(submodule);
        }
        if let Some(submodule) = self.import_if_there(child)? {
            return Ok(submodule);
        }
        if attribute.is_some() && !self.has_extension_for_other_python(path, &name) {
            // A name that no model defines may be one of another release.
            if super::is_standard(&module) {
                self.doubtful_imports += 1;
            }
            return Ok(Value::Unknown);
        }
        let message = format!("cannot import name '{name}' from '{module}'");
        // Of a package that has run to its end, it may as well be a name that is meant.
        let is_submodule =
            self.is_running(module) || self.has_extension_for_other_python(path, &name);
        let lookup = if is_submodule && path.is_some() && self.should_be_packaged(child, path) {
            Some(Lookup::Module(child))
        } else {
            self.absent_name(source, name)
        };
        match lookup {
            Some(lookup) => self.lack(lookup, name!("ImportError"), &message),
            None => self.stumble(name!("ImportError"), &message, None),
        }
    }

    /// Like `member`, but a name that is not there is no error: `__all__` often lists names that were never defined.
    pub fn listed_member(
        &mut self,
        source: Value,
        module: Symbol,
        name: Symbol,
    ) -> Eval<Option<Value>> {
        match self
            .find_attribute(source, name)?
            .map(|found| self.bound(found))
        {
            Some(known) if known != Value::Unknown => Ok(Some(known)),
            _ => self.import_if_there(format!("{module}.{name}").into()),
        }
    }

    fn import_all(&mut self, source: Value, module: Symbol) -> Eval<()> {
        let target = self.frame.locals;
        let Some(table) = source.object() else {
            self.open(target);
            return Ok(());
        };
        let exported = self.star_names(table)?;
        if !exported.is_complete {
            self.open(target);
        }
        for name in exported.names {
            self.step()?;
            self.is_guess = false;
            let value = if self.peek(table, name).is_some() {
                self.member(source, module, name)?
            } else {
                self.listed_member(source, module, name)?
                    .unwrap_or_default()
            };
            self.set_variable(target, name, value);
        }
        // The names may include a way to load a library.
        if let Some(mark) = self.peek(table, name!(".can_load")) {
            self.set(target, name!(".can_load"), mark);
        }
        Ok(())
    }

    /// `__all__`. If that is missing or not fully known, the public names too.
    fn star_names(&mut self, module: Ref) -> Eval<StarNames> {
        let Some(all) = self.peek(module, name!("__all__")) else {
            return Ok(StarNames {
                names: self.public_names(module),
                is_complete: !self.is_open(module),
            });
        };
        let (listed, is_sure) = self.surely(|machine| machine.collect(all))?;
        let mut names: Vec<Symbol> = listed
            .iter()
            .filter_map(|name| name.whole_text())
            .map(Symbol::from)
            .collect();
        let is_complete = is_sure && names.len() == listed.len();
        if !is_complete {
            names.extend(self.public_names(module));
        }
        Ok(StarNames { names, is_complete })
    }

    fn public_names(&self, module: Ref) -> Vec<Symbol> {
        let (keys, _) = self.entries(module, |entry| entry.key);
        keys.into_iter()
            .filter_map(Value::text)
            .filter(|name| !name.starts_with('_'))
            .map(Symbol::from)
            .collect()
    }
}
