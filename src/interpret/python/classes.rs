//! Making classes and their instances, and telling which class a value has.

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{Class, Family, Frame, Home, Object, Ref, Symbol, Table, Value, name};
use crate::python::ir;

/// Three-valued `any`.
pub fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return Some(true),
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// The C3 merge of the bases' orders. Where Python would refuse them, the first that is left goes on.
fn linearize(mut orders: Vec<&[Ref]>) -> Vec<Ref> {
    let mut merged = Vec::new();
    while let Some(fallback) = orders.iter().find_map(|order| order.first()) {
        let is_free = |head: &&Ref| {
            !orders
                .iter()
                .any(|order| order.iter().skip(1).any(|later| later == *head))
        };
        let next = *orders
            .iter()
            .filter_map(|order| order.first())
            .find(is_free)
            .unwrap_or(fallback);
        merged.extend((!merged.contains(&next)).then_some(next));
        orders
            .iter_mut()
            .for_each(|order| *order = order.strip_prefix(&[next]).unwrap_or(order));
    }
    merged
}

impl Interpreter<'_> {
    pub fn as_class(&self, value: Value) -> Option<Ref> {
        value
            .object()
            .filter(|place| matches!(self.heap.get(*place), Object::Class(_)))
    }

    pub fn class_name(&self, class: Ref) -> Symbol {
        if let Object::Class(class) = self.heap.get(class) {
            class.name
        } else {
            Symbol::default()
        }
    }

    fn ancestors(&self, class: Ref) -> &[Ref] {
        if let Object::Class(class) = self.heap.get(class) {
            &class.ancestors
        } else {
            &[]
        }
    }

    pub fn order_of(&self, class: Ref) -> Vec<Ref> {
        [&[class], self.ancestors(class)].concat()
    }

    /// `None` where it is not known.
    pub fn class_of(&self, value: Value) -> Option<Ref> {
        let types = &self.types;
        Some(match value {
            Value::Unknown | Value::Inert => return None,
            Value::None => types.none,
            Value::Bool(_) => types.bool,
            Value::Int(_) => types.int,
            Value::Float(_) => types.float,
            Value::Str(_) => types.str,
            Value::Bytes(_) => types.bytes,
            Value::Native(..) => types.function,
            Value::Object(place) => match self.heap.get(place) {
                Object::Instance { class, .. } => *class,
                Object::Class(class) => class.metaclass,
                Object::List { .. } => types.list,
                Object::Tuple(_) => types.tuple,
                Object::Set(_) => types.set,
                Object::Dict(_) | Object::View(_) => types.dict,
                Object::Function(_) => types.function,
                Object::Method { .. } => types.method,
                Object::Iterator { .. } | Object::Generator(_) => types.generator,
                Object::Free | Object::Scope { .. } | Object::Super { .. } => return None,
            },
        })
    }

    pub fn is_module(&self, value: Value) -> bool {
        self.is_instance(value, self.types.module.into()) == Some(true)
    }

    /// `bases` is a class, or a tuple of them.
    pub fn is_subclass(&self, class: Value, bases: Value) -> Option<bool> {
        let one = |base: Value| {
            let (class, Some(base)) = (self.as_class(class)?, self.as_class(base)) else {
                return None;
            };
            if class == base || self.ancestors(class).contains(&base) {
                return Some(true);
            }
            (self.peek(base, name!("_is_abstract")).is_none() && !self.is_open(class))
                .then_some(false)
        };
        match self.sequence(bases) {
            Some((items, _)) => any(items.iter().map(|item| match self.sequence(*item) {
                Some((inner, _)) => any(inner.iter().copied().map(one)),
                None => one(*item),
            })),
            None => one(bases),
        }
    }

    /// Whether each of `classes` derives from `base`.
    pub fn is_only_subclasses(&self, classes: Value, base: Value) -> bool {
        let own = [classes];
        self.sequence(classes)
            .map_or(&own[..], |(items, _)| items)
            .iter()
            .all(|own| self.is_subclass(*own, base) == Some(true))
    }

    pub fn is_instance(&self, value: Value, classes: Value) -> Option<bool> {
        match self.class_of(value) {
            // A built-in value is an instance of no class that is not known.
            Some(_) if value == Value::None && !classes.is_known() => Some(false),
            class => self.is_subclass(class?.into(), classes),
        }
    }

    pub fn class_statement(&mut self, class: &ir::Class) -> Eval {
        let mut arguments = self.arguments(&class.arguments)?;
        let given = arguments
            .keywords
            .iter()
            .position(|(name, _)| *name == "metaclass")
            .map(|at| arguments.keywords.remove(at).1);
        let inherited = arguments
            .positional
            .iter()
            .filter_map(|base| self.class_of(self.as_class(*base)?.into()));
        let most_derived = |a: Ref, b: Ref| if self.ancestors(b).contains(&a) { b } else { a };
        let metaclass = given
            .and_then(|own| self.as_class(own))
            .into_iter()
            .chain(inherited)
            .fold(self.types.class, most_derived);
        let is_open = arguments.open || given.is_some_and(|own| self.as_class(own).is_none());

        // The methods find their class in this scope, and their other names past the class's own.
        let cell = self.add(Object::Scope {
            variables: Table::default(),
            outer: self.frame.closure,
        });
        let (mut namespace, annotations) = (
            Table {
                open: is_open,
                ..Table::default()
            },
            self.add(Object::Dict(Table::default())),
        );
        namespace.set(
            name!("__module__"),
            self.peek(self.frame.home.globals, name!("__name__"))
                .unwrap_or_default(),
        );
        namespace.set(name!("__annotations__"), annotations.into());
        namespace.set(name!("__classcell__"), cell.into());
        let (locals, home) = (
            self.add(Object::Dict(namespace)),
            Home {
                enclosing: self.frame.closure,
                ..self.frame.home
            },
        );
        self.frame.is_captured = true;
        self.in_frame(
            Frame {
                locals,
                home,
                closure: Some(cell),
                ..Frame::default()
            },
            |machine| machine.block(&class.body),
        )
        .0?;

        self.is_guess = false;
        let bases = self.tuple(std::mem::take(&mut arguments.positional));
        let parts = vec![Value::Str(class.name), bases, locals.into()];
        let made = self.call(
            metaclass.into(),
            Arguments {
                positional: parts.clone(),
                keywords: arguments.keywords,
                ..Arguments::default()
            },
        )?;
        // A metaclass that could not be followed most likely makes a class with this body.
        let made = if made.is_known() {
            made
        } else {
            self.new_class(metaclass, &Arguments::of(&parts), true)?
        };
        self.is_guess = false;
        self.set(cell, name!("__class__"), made);
        Ok(made)
    }

    /// `type.__new__`, for a name, the bases and a namespace.
    pub fn new_class(&mut self, metaclass: Ref, arguments: &Arguments, is_open: bool) -> Eval {
        let (bases, namespace) = (arguments.at(1), self.container(arguments.at(2)));
        let mut attributes = namespace
            .and_then(|own| self.heap.get(own).table())
            .cloned()
            .unwrap_or_default();
        let given = self.sequence(bases).map(|(items, _)| items);
        let known: Vec<Ref> = given
            .unwrap_or_default()
            .iter()
            .filter_map(|base| self.as_class(*base))
            .collect();
        // A type hint as a base adds nothing that an import could miss.
        let lacks_base = given.is_none_or(|all| {
            all.iter()
                .any(|base| *base != Value::Inert && self.as_class(*base).is_none())
        });
        attributes.open |= is_open
            || lacks_base
            || namespace.is_none()
            || known.iter().any(|base| self.is_open(*base));
        attributes.set(name!("__bases__"), bases);
        let orders: Vec<Vec<Ref>> = known
            .iter()
            .map(|base| self.order_of(*base))
            .chain([known.clone(), vec![self.types.object]])
            .collect();
        let ancestors = linearize(orders.iter().map(Vec::as_slice).collect());
        self.charge(
            ancestors.len() * orders.iter().map(Vec::len).sum::<usize>()
                + attributes.entries.len() * 8,
        );
        let cell = attributes
            .entries
            .shift_remove(&super::value::Key::from(name!("__classcell__")))
            .and_then(|own| own.value.object());
        let described: Vec<_> = attributes
            .entries
            .values()
            .map(|entry| (entry.key, entry.value))
            .collect();
        let name = arguments.at(0).text().unwrap_or_default().into();
        let class = self.add(Object::Class(Box::new(Class {
            name,
            metaclass,
            ancestors: ancestors.into(),
            attributes,
        })));
        cell.into_iter()
            .for_each(|cell| self.set_variable(cell, name!("__class__"), class.into()));

        for (name, value) in described {
            if let Some(Object::Instance { class: own, .. }) = self.object(value)
                && let Some(hook @ Value::Object(_)) =
                    self.inherited(*own, name!("__set_name__"), None)
            {
                self.call(hook, Arguments::of(&[value, class.into(), name]))?;
            }
        }
        if let Some(hook @ Value::Object(_)) =
            self.inherited(class, name!("__init_subclass__"), Some(class))
        {
            let function = hook
                .object()
                .and_then(|own| self.peek(own, name!("__func__")))
                .unwrap_or(hook);
            self.call(
                function,
                Arguments {
                    keywords: arguments.keywords.clone(),
                    ..Arguments::of(&[class.into()])
                },
            )?;
        }
        Ok(class.into())
    }

    pub fn call_class(&mut self, class: Ref, arguments: Arguments) -> Eval {
        if let Some(name) = self.types.constructor_of(class) {
            return self.call(Value::Native(Family::Builtin, name), arguments);
        }
        if self.class_of(class.into()) == Some(self.types.class) {
            return self.instantiate(class, arguments);
        }
        match self.special(class.into(), name!("__call__"))? {
            Some((hook @ Value::Object(_), Some(_))) => {
                self.call(hook, arguments.with_first(class.into()))
            }
            _ => self.instantiate(class, arguments),
        }
    }

    /// `type.__call__`.
    pub fn instantiate(&mut self, class: Ref, arguments: Arguments) -> Eval {
        let instance = match self.find_attribute(class.into(), name!("__new__"))? {
            Some((Value::Unknown, _)) | None => self.instance(class, None).into(),
            Some((new, _)) => self.call(new, arguments.clone().with_first(class.into()))?,
        };
        if self.is_instance(instance, class.into()) == Some(true)
            && let Some((init, Some(receiver))) = self.special(instance, name!("__init__"))?
        {
            let is_guess = self.is_guess;
            self.call(init, arguments.with_first(receiver))?;
            self.is_guess = is_guess;
        }
        Ok(instance)
    }
}
