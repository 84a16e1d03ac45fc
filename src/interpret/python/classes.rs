//! Making classes and their instances, and telling which class a value has.

use super::attributes::nested_name;
use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{
    Class, DictEntry, Frame, HeapObject, Home, Ref, Symbol, Table, TypeFamily, Value, name,
};
use crate::python::ir;

/// `any` for truths that may be unknown: one true item decides it, whatever the others are.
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

/// The C3 merge of the bases' method resolution orders. Where Python would refuse the bases as
/// inconsistent, this takes the first class that is left and goes on.
fn linearize(mut orders: Vec<&[Ref]>) -> Vec<Ref> {
    let mut merged = Vec::new();
    while let Some(&fallback) = orders.iter().find_map(|order| order.first()) {
        let mut heads = orders.iter().filter_map(|order| order.first().copied());
        let next = heads
            .find(|head| !is_in_a_tail(*head, &orders))
            .unwrap_or(fallback);
        if !merged.contains(&next) {
            merged.push(next);
        }
        for order in &mut orders {
            *order = order.strip_prefix(&[next]).unwrap_or(order);
        }
    }
    merged
}

fn is_in_a_tail(class: Ref, orders: &[&[Ref]]) -> bool {
    orders
        .iter()
        .any(|order| order.iter().skip(1).any(|later| *later == class))
}

impl Interpreter<'_> {
    pub fn as_class(&self, value: Value) -> Option<Ref> {
        value
            .object()
            .filter(|place| matches!(self.heap.get(*place), HeapObject::Class(_)))
    }

    pub fn class_name(&self, class: Ref) -> Symbol {
        if let HeapObject::Class(class) = self.heap.get(class) {
            class.name
        } else {
            Symbol::default()
        }
    }

    fn ancestors(&self, class: Ref) -> &[Ref] {
        if let HeapObject::Class(class) = self.heap.get(class) {
            &class.ancestors
        } else {
            &[]
        }
    }

    pub(super) fn intercepts_attributes(&self, class: Ref) -> bool {
        matches!(self.heap.get(class), HeapObject::Class(class) if class.intercepts_attributes)
    }

    /// The method resolution order, starting with the class itself.
    pub fn order_of(&self, class: Ref) -> Vec<Ref> {
        [&[class], self.ancestors(class)].concat()
    }

    /// Whether the value is a module, or an instance of a class that is written in Python.
    pub(super) fn is_instance_object(&self, value: Value) -> bool {
        matches!(self.object(value), Some(HeapObject::Instance { .. }))
    }

    /// Whether the value's class, or its metaclass, can be written in Python.
    pub(super) fn is_instance_or_class(&self, value: Value) -> bool {
        matches!(
            self.object(value),
            Some(HeapObject::Instance { .. } | HeapObject::Class(_))
        )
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
                HeapObject::Instance { class, .. } => *class,
                HeapObject::Class(class) => class.metaclass,
                HeapObject::List { .. } => types.list,
                HeapObject::Tuple(_) => types.tuple,
                HeapObject::Set(_) => types.set,
                HeapObject::Dict(_) | HeapObject::View(_) => types.dict,
                HeapObject::Function(_) => types.function,
                HeapObject::Method { .. } => types.method,
                HeapObject::Iterator { .. } | HeapObject::Generator(_) => types.generator,
                HeapObject::Free | HeapObject::Scope { .. } | HeapObject::Super { .. } => {
                    return None;
                }
            },
        })
    }

    pub fn is_module(&self, value: Value) -> bool {
        self.is_instance(value, self.types.module.into()) == Some(true)
    }

    /// `bases` is a class, or a tuple of classes and of tuples of them.
    pub fn is_subclass(&self, class: Value, bases: Value) -> Option<bool> {
        match self.sequence(bases) {
            Some((items, _)) => any(items.iter().map(|item| self.derives_from_any(class, *item))),
            None => self.derives_from(class, bases),
        }
    }

    fn derives_from_any(&self, class: Value, bases: Value) -> Option<bool> {
        match self.sequence(bases) {
            Some((items, _)) => any(items.iter().map(|base| self.derives_from(class, *base))),
            None => self.derives_from(class, bases),
        }
    }

    fn derives_from(&self, class: Value, base: Value) -> Option<bool> {
        let class = self.as_class(class)?;
        let base = self.as_class(base)?;
        if class == base || self.ancestors(class).contains(&base) {
            return Some(true);
        }
        // An abstract base also counts classes that do not name it, and an open class may have
        // bases that are not known.
        if self.peek(base, name!("_is_abstract")).is_some()
            || self.is_open(class)
            || self.decides_membership(base)
        {
            return None;
        }
        Some(false)
    }

    /// Whether the metaclass has its own say in `isinstance` or `issubclass`.
    fn decides_membership(&self, class: Ref) -> bool {
        let Some(metaclass) = self.class_of(class.into()) else {
            return true;
        };
        let has_hook = |class: &Ref| {
            *class != self.types.class
                && (self.peek(*class, name!("__instancecheck__")).is_some()
                    || self.peek(*class, name!("__subclasscheck__")).is_some())
        };
        metaclass != self.types.class && self.order_of(metaclass).iter().any(has_hook)
    }

    /// Whether each of `classes`, a class or a tuple of them, surely derives from `base`.
    pub fn is_only_subclasses(&self, classes: Value, base: Value) -> bool {
        let classes = match self.sequence(classes) {
            Some((items, _)) => items,
            None => std::slice::from_ref(&classes),
        };
        classes
            .iter()
            .all(|class| self.is_subclass(*class, base) == Some(true))
    }

    pub fn is_instance(&self, value: Value, classes: Value) -> Option<bool> {
        self.is_subclass(self.class_of(value)?.into(), classes)
    }

    pub fn class_statement(&mut self, class: &ir::Class) -> Eval {
        let mut arguments = self.arguments(&class.arguments)?;
        let declared = arguments.take_keyword(name!("metaclass"));
        let metaclass = self.most_derived_metaclass(declared, &arguments.positional);
        let is_metaclass_unknown = declared.is_some_and(|value| self.as_class(value).is_none());

        // Methods find `__class__` in this scope, and other names outside the class's body.
        let cell = self.add(HeapObject::Scope {
            variables: Table::default(),
            outer: self.frame.closure,
        });
        let mut namespace = self.initial_class_namespace();
        let is_prepared = matches!(
            self.inherited(metaclass, name!("__prepare__"), None),
            Some(Value::Object(_))
        );
        namespace.open = arguments.open || is_metaclass_unknown || is_prepared;
        if self.frame.closure.is_some() {
            namespace.set(name!("__qualname__"), nested_name(class.name));
        }
        let namespace = self.add(HeapObject::Dict(namespace));
        self.run_class_body(&class.body, namespace, cell)?;
        self.drop_empty_annotations(namespace);

        self.is_guess = false;
        let bases = self.tuple(arguments.positional);
        let parts = [Value::Str(class.name), bases, namespace.into()];
        let for_metaclass = Arguments {
            keywords: arguments.keywords,
            ..Arguments::of(&parts)
        };
        self.unmade_classes.push((class.name, cell));
        let made = self.call(metaclass.into(), for_metaclass);
        self.unmade_classes.pop();
        let mut made = made?;
        if !made.is_known() {
            // A metaclass that could not be followed most likely makes a class with this body.
            let is_open = true;
            made = self.new_class(metaclass, &Arguments::of(&parts), is_open)?;
        }
        self.is_guess = false;
        if let Some(class) = self.as_class(made)
            && self.is_statement_cut_short()
        {
            self.open(class);
            self.set(class, name!(".is_unfinished"), Value::None);
        }
        self.set(cell, name!("__class__"), made);
        Ok(made)
    }

    fn most_derived_metaclass(&self, declared: Option<Value>, bases: &[Value]) -> Ref {
        let declared = declared.and_then(|value| self.as_class(value));
        let of_bases = bases
            .iter()
            .filter_map(|base| self.class_of(self.as_class(*base)?.into()));
        let mut metaclass = self.types.class;
        for candidate in declared.into_iter().chain(of_bases) {
            if self.ancestors(candidate).contains(&metaclass) {
                metaclass = candidate;
            }
        }
        metaclass
    }

    fn initial_class_namespace(&mut self) -> Table {
        let annotations = self.add(HeapObject::Dict(Table::default()));
        let module = self.peek(self.frame.home.globals, name!("__name__"));
        let mut namespace = Table::default();
        namespace.set(name!("__module__"), module.unwrap_or_default());
        namespace.set(name!("__annotations__"), annotations.into());
        namespace
    }

    /// A metaclass sees `__annotations__` only if the body has one.
    fn drop_empty_annotations(&mut self, namespace: Ref) {
        let key = name!("__annotations__");
        if let Some(Value::Object(annotations)) = self.peek(namespace, key)
            && self.entries(annotations, |entry| entry.key).0.is_empty()
        {
            self.remove(namespace, key.into());
        }
    }

    fn run_class_body(&mut self, body: &[ir::Stmt], namespace: Ref, cell: Ref) -> Eval<()> {
        self.frame.is_captured = true;
        let frame = Frame {
            locals: namespace,
            home: Home {
                enclosing: self.frame.closure,
                ..self.frame.home
            },
            closure: Some(cell),
            ..Frame::default()
        };
        let (flow, _) = self.in_frame(frame, |machine| machine.block(body));
        flow.map(drop)
    }

    /// `type.__new__`, for a name, the bases and a namespace. With `is_open`, the class may have
    /// attributes that are not known.
    pub fn new_class(&mut self, metaclass: Ref, arguments: &Arguments, is_open: bool) -> Eval {
        let mut bases = arguments.at(1);
        if let Some(([], _)) = self.sequence(bases) {
            bases = self.tuple(vec![self.types.object.into()]);
        }
        let namespace = self.container(arguments.at(2));
        let entries = namespace.and_then(|place| self.heap.get(place).table());
        let mut attributes = entries.cloned().unwrap_or_default();
        attributes.open |= is_open || namespace.is_none() || self.has_unknown_ancestor(bases);
        attributes.set(name!("__bases__"), bases);

        let orders = self.orders_to_merge(bases);
        let ancestors = linearize(orders.iter().map(Vec::as_slice).collect());
        let merge_cost = ancestors.len() * orders.iter().map(Vec::len).sum::<usize>();
        self.charge(merge_cost + attributes.entries.len() * 8);

        let members: Vec<DictEntry> = attributes.entries.values().copied().collect();
        let intercepts_attributes = attributes
            .get(name!("__getattribute__"))
            .is_some_and(|hook| hook.value.object().is_some())
            || ancestors
                .iter()
                .any(|ancestor| self.intercepts_attributes(*ancestor));
        if self.may_refuse_bases(bases) {
            self.may_fail();
        }
        let class = self.add(HeapObject::Class(Box::new(Class {
            name: arguments.at(0).text().unwrap_or_default().into(),
            metaclass,
            ancestors: ancestors.into(),
            intercepts_attributes,
            attributes,
        })));
        if let Some(&(name, cell)) = self.unmade_classes.last()
            && name == self.class_name(class)
        {
            self.set_variable(cell, name!("__class__"), class.into());
        }
        self.call_set_name_hooks(class, &members)?;
        self.call_init_subclass(class, &arguments.keywords)?;
        Ok(class.into())
    }

    /// Several bases can be at odds with each other, and some values cannot be a base at all.
    fn may_refuse_bases(&self, bases: Value) -> bool {
        let types = &self.types;
        let final_classes = [
            types.bool,
            types.none,
            types.function,
            types.method,
            types.generator,
        ];
        match self.sequence(bases) {
            Some((&[only], _)) => self
                .as_class(only)
                .is_none_or(|base| final_classes.contains(&base)),
            _ => true,
        }
    }

    fn has_unknown_ancestor(&self, bases: Value) -> bool {
        let Some((bases, _)) = self.sequence(bases) else {
            return true;
        };
        bases.iter().any(|&base| match self.as_class(base) {
            Some(class) => self.is_open(class),
            // A type hint as a base adds nothing that an import could miss.
            None => base != Value::Inert,
        })
    }

    /// What C3 merges: the order of each known base, the list of those bases, and `object`.
    fn orders_to_merge(&self, bases: Value) -> Vec<Vec<Ref>> {
        let (bases, _) = self.sequence(bases).unwrap_or_default();
        let known: Vec<Ref> = bases
            .iter()
            .filter_map(|base| self.as_class(*base))
            .collect();
        let mut orders = Vec::with_capacity(known.len() + 2);
        orders.extend(known.iter().map(|base| self.order_of(*base)));
        orders.push(known);
        orders.push(vec![self.types.object]);
        orders
    }

    fn call_set_name_hooks(&mut self, owner: Ref, members: &[DictEntry]) -> Eval<()> {
        for member in members {
            if let Some(&HeapObject::Instance { class, .. }) = self.object(member.value)
                && let Some(hook @ Value::Object(_)) =
                    self.inherited(class, name!("__set_name__"), None)
            {
                self.call(
                    hook,
                    Arguments::of(&[member.value, owner.into(), member.key]),
                )?;
            }
        }
        Ok(())
    }

    fn call_init_subclass(&mut self, class: Ref, keywords: &[(Symbol, Value)]) -> Eval<()> {
        if let Some(Value::Object(hook)) =
            self.inherited(class, name!("__init_subclass__"), Some(class))
        {
            let arguments = Arguments {
                keywords: keywords.to_vec(),
                ..Arguments::of(&[class.into()])
            };
            self.call(self.without_classmethod(hook), arguments)?;
        }
        Ok(())
    }

    /// The function of a hook that is a class method whether or not it is decorated as one.
    pub(super) fn without_classmethod(&self, hook: Ref) -> Value {
        self.peek(hook, name!("__func__")).unwrap_or(hook.into())
    }

    pub fn call_class(&mut self, class: Ref, arguments: Arguments) -> Eval {
        if let Some(name) = self.types.constructor_of(class) {
            return self.call(Value::Native(TypeFamily::Builtin, name), arguments);
        }
        if class == self.types.none {
            return Ok(Value::None);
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
            let is_default = matches!(init, Value::Native(..));
            let has_arguments = !arguments.positional.is_empty() || !arguments.keywords.is_empty();
            let result = self.call(init, arguments.with_first(receiver))?;
            if result != Value::None
                || (is_default && has_arguments && self.plain(instance) == instance)
            {
                self.may_fail();
            }
            self.is_guess = is_guess;
        }
        Ok(instance)
    }
}
