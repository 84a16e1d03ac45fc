//! Looking up and setting attributes, with descriptors and inheritance.

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{Family, Object, Ref, Symbol, Value, name};

/// A function, and the receiver that it would be bound to.
pub type Unbound = (Value, Option<Value>);

impl Interpreter<'_> {
    pub fn attribute(&mut self, owner: Value, name: Symbol) -> Eval {
        self.method(owner, name).map(|found| self.bound(found))
    }

    pub fn bound(&mut self, (function, receiver): Unbound) -> Value {
        receiver.map_or(function, |receiver| {
            self.add(Object::Method { receiver, function }).into()
        })
    }

    pub fn method(&mut self, owner: Value, name: Symbol) -> Eval<Unbound> {
        let value = match self.find_attribute(owner, name)? {
            Some(found) => return Ok(found),
            None if owner == Value::None => self.stumble(
                name!("AttributeError"),
                &format!("'NoneType' object has no attribute '{name}'"),
                None,
            ),
            // The hook has raised, and this time nothing expects it to.
            None if !self.is_module(owner)
                && self.special(owner, name!("__getattr__"))?.is_some() =>
            {
                self.call_special(owner, name!("__getattr__"), &[Value::Str(name)])
                    .map(Option::unwrap_or_default)
            }
            None => self.fail(name!("AttributeError"), Value::Str(name)),
        };
        Ok((value?, None))
    }

    /// `None` where it surely has none.
    pub fn find_attribute(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        let plain = |value: Value| Ok(Some((value, None)));
        let place = match owner {
            Value::Object(place) => place,
            Value::Unknown | Value::Inert => return plain(owner),
            Value::Native(Family::HostModule, _) => {
                return plain(Value::Native(Family::Host, name));
            }
            Value::Native(_, own) => {
                return plain(if name == "__name__" {
                    Value::Str(own)
                } else {
                    Value::Unknown
                });
            }
            _ => return self.of_class(owner, name),
        };
        match self.state.heap.get(place) {
            Object::Instance { attributes, .. } => {
                if let Some(entry) = attributes.get(name) {
                    self.is_guess |= !entry.sure;
                    return plain(entry.value);
                }
                self.beyond_instance(place, name)
            }
            Object::Class(_) => self.class_attribute(place, name),
            Object::Function(function) => match function.attributes.get(name) {
                Some(entry) => plain(entry.value),
                None => self.function_attribute(place, name),
            },
            Object::Method { receiver, function } => match name.as_str() {
                "__self__" => plain(*receiver),
                "__func__" => plain(*function),
                _ => {
                    let function = *function;
                    self.deeper(|machine| machine.find_attribute(function, name))
                }
            },
            Object::Super { class, receiver } => {
                let (after, receiver) = (*class, *receiver);
                self.super_attribute(after, receiver, name)
            }
            _ => self.of_class(owner, name),
        }
    }

    fn beyond_instance(&mut self, instance: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        if name == name!("__dict__") {
            return Ok(Some((self.add(Object::View(instance)).into(), None)));
        }
        let found = self.of_class(instance.into(), name)?;
        if found.is_some_and(|(value, _)| value != Value::Unknown) {
            return Ok(found);
        }
        let hook = match self
            .peek(instance, name!("__getattr__"))
            .filter(|_| self.is_module(instance.into()))
        {
            Some(hook) => Some((hook, None)),
            None => self
                .special(instance.into(), name!("__getattr__"))?
                .filter(|_| found.is_none()),
        };
        let unknown = (found.is_some() || self.is_open(instance)).then_some((Value::Unknown, None));
        let Some((hook, receiver)) =
            hook.filter(|_| unknown.is_none() || self.is_module(instance.into()))
        else {
            return Ok(unknown);
        };
        let arguments = Arguments {
            positional: receiver.into_iter().chain([Value::Str(name)]).collect(),
            ..Arguments::default()
        };
        Ok(self
            .catching(name!("AttributeError"), |machine| {
                machine.call(hook, arguments)
            })?
            .map(|value| (value, None))
            .or(unknown))
    }

    /// Runs `work` as within a `try` for a built-in class; `None` where that is raised.
    pub fn catching<T>(
        &mut self,
        class: Symbol,
        work: impl FnOnce(&mut Self) -> Eval<T>,
    ) -> Eval<Option<T>> {
        let class = self.builtin(class);
        let result = self.nested(|machine| {
            machine.catchers.push(super::machine::Catcher {
                classes: Some(class),
                level: machine.level,
            });
            let result = work(machine);
            machine.catchers.pop();
            result
        });
        match result {
            Err(super::machine::Exit::Raise(error))
                if self.is_instance(error.into(), class) == Some(true) =>
            {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn function_attribute(&mut self, place: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        let Object::Function(function) = self.heap.get(place) else {
            return Ok(None);
        };
        let value = match name.as_str() {
            "__name__" | "__qualname__" => Value::Str(function.code.name),
            "__module__" => self
                .peek(function.home.globals, name!("__name__"))
                .unwrap_or_default(),
            "__globals__" => self.add(Object::View(function.home.globals)).into(),
            "__dict__" => self.add(Object::View(place)).into(),
            _ if function.attributes.open => Value::Unknown,
            _ => return self.of_class(place.into(), name),
        };
        Ok(Some((value, None)))
    }

    /// What a class or its ancestors hold under the name, from the one after `after` on.
    pub fn inherited(&mut self, class: Ref, name: Symbol, after: Option<Ref>) -> Option<Value> {
        let Object::Class(own) = self.state.heap.get(class) else {
            return Some(Value::Unknown);
        };
        let mut order = std::iter::once(&class).chain(own.ancestors.iter());
        if let Some(after) = after {
            order.find(|own| **own == after);
        }
        let mut is_open = false;
        for class in order {
            let table = self.state.heap.get(*class).table()?;
            // A base that is not known comes before `object`.
            match table
                .get(name)
                .filter(|_| !(is_open && *class == self.state.types.object))
            {
                Some(entry) => {
                    self.is_guess |= !entry.sure;
                    return Some(entry.value);
                }
                None => is_open |= table.open,
            }
        }
        (is_open || own.attributes.open).then_some(Value::Unknown)
    }

    /// Applies the descriptor protocol to what a class holds.
    fn describe(&mut self, value: Value, instance: Option<Value>, class: Ref) -> Eval<Unbound> {
        Ok(match (value, self.object(value)) {
            (Value::Native(Family::Builtin | Family::Host | Family::HostModule, _), _) => {
                (value, None)
            }
            (Value::Native(..), _) | (_, Some(Object::Function(_))) => (value, instance),
            (_, Some(Object::Instance { class: own, .. })) => {
                match self.inherited(*own, name!("__get__"), None) {
                    Some(getter @ Value::Object(_)) => {
                        let arguments =
                            Arguments::of(&[value, instance.unwrap_or(Value::None), class.into()]);
                        (
                            self.deeper(|machine| machine.call(getter, arguments))?,
                            None,
                        )
                    }
                    _ => (value, None),
                }
            }
            _ => (value, None),
        })
    }

    /// A method that is looked up in the class alone, as those of operators are.
    pub fn special(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        let Some(class) = self.class_of(owner) else {
            return Ok(Some((
                if owner == Value::Inert {
                    owner
                } else {
                    Value::Unknown
                },
                None,
            )));
        };
        self.inherited(class, name, None)
            .map(|found| self.describe(found, Some(owner), class))
            .transpose()
    }

    pub(super) fn of_class(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        if name == name!("__class__") {
            return Ok(Some((
                self.class_of(owner).map_or(Value::Unknown, Value::from),
                None,
            )));
        }
        self.special(owner, name)
    }

    fn class_attribute(&mut self, class: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        let value = match name.as_str() {
            "__name__" | "__qualname__" => Value::Str(self.class_name(class)),
            "__dict__" => self.add(Object::View(class)).into(),
            "__mro__" => {
                let order = self.order_of(class).into_iter().map(Value::from).collect();
                self.is_guess |= self.is_open(class);
                self.tuple(order)
            }
            "__class__" => return self.of_class(class.into(), name),
            _ => {
                let own = self.inherited(class, name, None);
                if let Some(found) = own.filter(|found| *found != Value::Unknown) {
                    return self.describe(found, None, class).map(Some);
                } else if let Some(found) = self
                    .special(class.into(), name)?
                    .or(own.map(|own| (own, None)))
                {
                    return Ok(Some(found));
                }
                let ask = |machine: &mut Self| {
                    machine.call_special(class.into(), name!("__getattr__"), &[Value::Str(name)])
                };
                return Ok(self
                    .catching(name!("AttributeError"), ask)?
                    .flatten()
                    .map(|value| (value, None)));
            }
        };
        Ok(Some((value, None)))
    }

    fn super_attribute(
        &mut self,
        after: Ref,
        receiver: Value,
        name: Symbol,
    ) -> Eval<Option<Unbound>> {
        let as_class = self
            .as_class(receiver)
            .filter(|own| self.order_of(*own).contains(&after));
        let Some(class) = as_class.or_else(|| self.class_of(receiver)) else {
            return Ok(Some((Value::Unknown, None)));
        };
        let is_static = as_class.is_some() || name == name!("__new__");
        let found = self.inherited(class, name, Some(after));
        found
            .map(|found| self.describe(found, (!is_static).then_some(receiver), class))
            .transpose()
    }

    pub fn set_attribute(&mut self, owner: Value, name: Symbol, value: Value) -> Eval<()> {
        let hook = self
            .class_of(owner)
            .and_then(|class| self.inherited(class, name!("__setattr__"), None));
        match hook {
            Some(Value::Object(_)) => self
                .call_special(owner, name!("__setattr__"), &[Value::Str(name), value])
                .map(drop),
            _ => self.store_attribute(owner, name, value),
        }
    }

    /// `object.__setattr__`.
    pub fn store_attribute(&mut self, owner: Value, name: Symbol, value: Value) -> Eval<()> {
        let (Some(place), Some(class)) = (owner.object(), self.class_of(owner)) else {
            return Ok(());
        };
        let is_guess = self.is_guess;
        let descriptor = self
            .inherited(class, name, None)
            .filter(|own| matches!(self.object(*own), Some(Object::Instance { .. })));
        self.is_guess = is_guess;
        if let Some(descriptor) = descriptor
            && let Some((Value::Object(_), _)) = self.special(descriptor, name!("__set__"))?
        {
            return self
                .call_special(descriptor, name!("__set__"), &[owner, value])
                .map(drop);
        }
        match (name == name!("__class__"), self.as_class(value)) {
            (true, Some(new)) => {
                if let Object::Instance { class, .. } = self.heap.get_mut(place) {
                    *class = new;
                }
            }
            _ if name == name!("__dict__") => self.update_table(place, value)?,
            _ => self.set(place, name, value),
        }
        Ok(())
    }
}
