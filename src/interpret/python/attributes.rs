//! Looking up and setting attributes, with descriptors and inheritance.

use super::calls::Arguments;
use super::machine::{Catcher, Eval, Exit, Interpreter};
use super::record::Lookup;
use super::value::{HOLE, HeapObject, Ref, Symbol, TypeFamily, Value, name};

/// An attribute's value, and the receiver that it would be bound to. A call uses the two as they
/// are, which saves making a method object.
pub type Unbound = (Value, Option<Value>);

/// The result of a lookup that found something which takes no receiver.
fn found_plain(value: Value) -> Eval<Option<Unbound>> {
    Ok(Some((value, None)))
}

/// The `__qualname__` of what is defined within a class or a function.
pub(super) fn nested_name(name: Symbol) -> Value {
    Value::Str(format!("{HOLE}.{name}").into())
}

impl Interpreter<'_> {
    /// `owner.name`.
    pub fn attribute(&mut self, owner: Value, name: Symbol) -> Eval {
        let found = self.method(owner, name)?;
        Ok(self.bound(found))
    }

    pub fn bound(&mut self, (function, receiver): Unbound) -> Value {
        match receiver {
            Some(receiver) => self.add(HeapObject::Method { receiver, function }).into(),
            None => function,
        }
    }

    /// `owner.name`, not yet bound to its receiver.
    pub fn method(&mut self, owner: Value, name: Symbol) -> Eval<Unbound> {
        match self.find_attribute(owner, name)? {
            Some((Value::Unknown, _)) => Ok((self.may_lack(name!("AttributeError")), None)),
            Some(found) => Ok(found),
            None => Ok((self.missing_attribute(owner, name)?, None)),
        }
    }

    fn missing_attribute(&mut self, owner: Value, name: Symbol) -> Eval {
        if owner == Value::None {
            let message = format!("'NoneType' object has no attribute '{name}'");
            return self.stumble(name!("AttributeError"), &message, None);
        }
        if !self.is_module(owner) && self.special(owner, name!("__getattr__"))?.is_some() {
            // The lookup caught what the hook raised. Calling it again lets that exception out.
            let value = self.call_special(owner, name!("__getattr__"), &[Value::Str(name)])?;
            return Ok(value.unwrap_or_default());
        }
        // Modules have attributes of their own that are not modelled, such as `__builtins__`.
        let may_be_built_in =
            name.starts_with("__") && !matches!(name.as_str(), "__all__" | "__version__");
        if !may_be_built_in
            && let Some(lookup @ Lookup::Name(module, _)) = self.absent_name(owner, name)
        {
            let message = format!("module '{module}' has no attribute '{name}'");
            return self.lack(lookup, name!("AttributeError"), &message);
        }
        self.fail(name!("AttributeError"), Value::Unknown)
    }

    /// `None` where the owner surely has no such attribute.
    pub fn find_attribute(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        match owner {
            Value::Object(place) => self.object_attribute(place, name),
            Value::Unknown | Value::Inert => found_plain(owner),
            Value::Native(TypeFamily::HostModule, _) => {
                found_plain(Value::Native(TypeFamily::Host, name))
            }
            Value::Native(_, function) if name == "__name__" => found_plain(Value::Str(function)),
            Value::Native(..) => found_plain(Value::Unknown),
            _ => self.of_class(owner, name),
        }
    }

    #[inline]
    fn object_attribute(&mut self, place: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        match self.state.heap.get(place) {
            &HeapObject::Instance { class, .. } if self.intercepts_attributes(class) => {
                self.intercepted_attribute(place, name)
            }
            HeapObject::Instance { .. } => self.instance_attribute(place, name),
            HeapObject::Class(_) => self.class_attribute(place, name),
            HeapObject::Function(function) => match function.attributes.get(name) {
                Some(entry) => {
                    self.is_guess |= !entry.sure;
                    found_plain(entry.value)
                }
                None => self.function_attribute(place, name),
            },
            &HeapObject::Method { receiver, function } => match name.as_str() {
                "__self__" => found_plain(receiver),
                "__func__" => found_plain(function),
                _ => self.deeper(|machine| machine.find_attribute(function, name)),
            },
            &HeapObject::Super { class, receiver } => self.super_attribute(class, receiver, name),
            _ => self.of_class(place.into(), name),
        }
    }

    /// `object.__getattribute__`, and then `__getattr__`.
    #[inline]
    pub(super) fn instance_attribute(
        &mut self,
        instance: Ref,
        name: Symbol,
    ) -> Eval<Option<Unbound>> {
        let attributes = self.state.heap.get(instance).table();
        if let Some(entry) = attributes.and_then(|table| table.get(name)) {
            self.is_guess |= !entry.sure;
            return found_plain(entry.value);
        }
        self.beyond_instance(instance, name)
    }

    /// For an instance whose class defines `__getattribute__`.
    fn intercepted_attribute(&mut self, instance: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        for hook in [name!("__getattribute__"), name!("__getattr__")] {
            if let Some(hook) = self.special(instance.into(), hook)?
                && let Some(value) = self.ask_getattr_hook(hook, name)?
            {
                return found_plain(value);
            }
        }
        Ok(None)
    }

    /// Looks for what is not in an instance's dictionary: in its class, then through `__getattr__`.
    fn beyond_instance(&mut self, instance: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        if name == name!("__dict__") {
            return found_plain(self.add(HeapObject::View(instance)).into());
        }
        let in_class = self.of_class(instance.into(), name)?;
        if in_class.is_some_and(|(value, _)| value != Value::Unknown) {
            return Ok(in_class);
        }
        let hook = if let Some(hook) = self.peek(instance, name!("__getattr__"))
            && self.is_module(instance.into())
        {
            Some((hook, None))
        } else {
            let class_hook = self.special(instance.into(), name!("__getattr__"))?;
            if in_class.is_some() { None } else { class_hook }
        };
        let may_exist = in_class.is_some() || self.is_open(instance);
        let failed_before = self.failed_operations;
        // A module's hook is asked even if the attribute may exist, since it may import something.
        if let Some(hook) = hook
            && (!may_exist || self.is_module(instance.into()))
            && let Some(value) = self.ask_getattr_hook(hook, name)?
        {
            return found_plain(value);
        }
        // A hook that has imported a whole module may have stumbled over anything that the models lack.
        let is_accident =
            self.failed_operations != failed_before && self.is_module(instance.into());
        if may_exist || is_accident {
            found_plain(Value::Unknown)
        } else {
            Ok(None)
        }
    }

    /// `None` where the hook raises `AttributeError`.
    fn ask_getattr_hook(&mut self, (hook, receiver): Unbound, name: Symbol) -> Eval<Option<Value>> {
        let arguments = Arguments {
            positional: receiver.into_iter().chain([Value::Str(name)]).collect(),
            ..Arguments::default()
        };
        self.catching(name!("AttributeError"), |machine| {
            machine.call(hook, arguments)
        })
    }

    /// Runs `work` as within a `try` for a built-in class; `None` where that is raised.
    pub fn catching<T>(
        &mut self,
        class: Symbol,
        work: impl FnOnce(&mut Self) -> Eval<T>,
    ) -> Eval<Option<T>> {
        let class = self.builtin(class);
        let result = self.nested(|machine| {
            machine.catchers.push(Catcher {
                classes: Some(class),
                level: machine.level,
            });
            let result = work(machine);
            machine.catchers.pop();
            result
        });
        match result {
            Err(Exit::Raise(error)) if self.is_instance(error.into(), class) == Some(true) => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn function_attribute(&mut self, place: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        let HeapObject::Function(function) = self.heap.get(place) else {
            return Ok(None);
        };
        let globals = function.home.globals;
        found_plain(match name.as_str() {
            "__qualname__" if function.home.enclosing.is_some() => nested_name(function.code.name),
            "__name__" | "__qualname__" => Value::Str(function.code.name),
            "__module__" => self.peek(globals, name!("__name__")).unwrap_or_default(),
            "__globals__" => self.add(HeapObject::View(globals)).into(),
            "__dict__" => self.add(HeapObject::View(place)).into(),
            _ if function.attributes.open => Value::Unknown,
            _ => return self.of_class(place.into(), name),
        })
    }

    /// What a class or its ancestors hold under the name. With `after`, the search starts past
    /// that class in the method resolution order, as that of `super()` does.
    pub fn inherited(&mut self, class: Ref, name: Symbol, after: Option<Ref>) -> Option<Value> {
        let HeapObject::Class(definition) = self.state.heap.get(class) else {
            return Some(Value::Unknown);
        };
        self.steps += definition.ancestors.len() as u64 / 16;
        let mut order = std::iter::once(&class).chain(definition.ancestors.iter());
        if let Some(after) = after {
            order.find(|ancestor| **ancestor == after);
        }
        let mut is_open = false;
        let mut is_unfinished = false;
        for &ancestor in order {
            let table = self.state.heap.get(ancestor).table()?;
            // A base that is not known comes before `object`, and may override what that defines.
            let may_be_overridden = is_open && ancestor == self.state.types.object;
            if !may_be_overridden && let Some(entry) = table.get(name) {
                // A metaclass that was cut short may have given the class data of its own.
                if is_unfinished && self.is_plain_instance(entry.value) {
                    return Some(Value::Unknown);
                }
                self.is_guess |= !entry.sure;
                return Some(entry.value);
            }
            is_open |= table.open;
            is_unfinished |= table.open && table.get(name!(".is_unfinished")).is_some();
        }
        (is_open || definition.attributes.open).then_some(Value::Unknown)
    }

    /// Whether the value is an instance, and no descriptor as a property or a class method is.
    fn is_plain_instance(&self, value: Value) -> bool {
        let Some(&HeapObject::Instance { class, .. }) = self.object(value) else {
            return false;
        };
        let mut order = self.order_of(class).into_iter();
        order.all(|class| self.peek(class, name!("__get__")).is_none())
    }

    /// Applies the descriptor protocol to what a class holds.
    fn apply_descriptor(
        &mut self,
        value: Value,
        instance: Option<Value>,
        class: Ref,
    ) -> Eval<Unbound> {
        match value {
            Value::Native(TypeFamily::Builtin | TypeFamily::Host | TypeFamily::HostModule, _) => {
                return Ok((value, None));
            }
            Value::Native(..) => return Ok((value, instance)),
            _ => {}
        }
        let descriptor_class = match self.object(value) {
            Some(HeapObject::Function(_)) => return Ok((value, instance)),
            Some(HeapObject::Instance { class, .. }) => *class,
            _ => return Ok((value, None)),
        };
        let Some(getter @ Value::Object(_)) =
            self.inherited(descriptor_class, name!("__get__"), None)
        else {
            return Ok((value, None));
        };
        let arguments = Arguments::of(&[value, instance.unwrap_or(Value::None), class.into()]);
        let result = self.deeper(|machine| machine.call(getter, arguments))?;
        Ok((result, None))
    }

    /// A method that is looked up in the class alone, as those of operators are.
    pub fn special(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        if owner == Value::Inert {
            return found_plain(Value::Inert);
        }
        let Some(class) = self.class_of(owner) else {
            return found_plain(Value::Unknown);
        };
        let Some(found) = self.inherited(class, name, None) else {
            return Ok(None);
        };
        self.apply_descriptor(found, Some(owner), class).map(Some)
    }

    /// Whether the owner's class has a special method that is written in Python, not a native one.
    pub(super) fn defines_special(&mut self, owner: Value, name: Symbol) -> Eval<bool> {
        Ok(matches!(
            self.special(owner, name)?,
            Some((Value::Object(_), _))
        ))
    }

    /// Calls a special method if it is written in Python.
    pub(super) fn call_if_defined(
        &mut self,
        owner: Value,
        name: Symbol,
        arguments: &[Value],
    ) -> Eval<Option<Value>> {
        if !self.defines_special(owner, name)? {
            return Ok(None);
        }
        let result = self.call_special(owner, name, arguments)?;
        Ok(Some(result.unwrap_or_default()))
    }

    /// An attribute that the owner has through its class.
    pub(super) fn of_class(&mut self, owner: Value, name: Symbol) -> Eval<Option<Unbound>> {
        if name == name!("__class__") {
            return found_plain(self.class_of(owner).map_or(Value::Unknown, Value::from));
        }
        let found = self.special(owner, name)?;
        if name == name!("__new__") {
            return Ok(found.map(|(function, _)| (function, None)));
        }
        Ok(found)
    }

    fn class_attribute(&mut self, class: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        match name.as_str() {
            "__qualname__" if let Some(nested) = self.peek(class, name) => found_plain(nested),
            "__name__" | "__qualname__" => found_plain(
                self.peek(class, name!(".name"))
                    .unwrap_or(Value::Str(self.class_name(class))),
            ),
            "__dict__" => found_plain(self.add(HeapObject::View(class)).into()),
            "__mro__" => {
                let order = self.order_of(class).into_iter().map(Value::from).collect();
                self.is_guess |= self.is_open(class);
                found_plain(self.tuple(order))
            }
            "__bases__" | "__annotations__" => {
                found_plain(self.peek(class, name).unwrap_or_default())
            }
            "__class__" => self.of_class(class.into(), name),
            _ => self.class_member(class, name),
        }
    }

    /// Looks in the class and its ancestors, then in the metaclass, then asks its `__getattr__`.
    fn class_member(&mut self, class: Ref, name: Symbol) -> Eval<Option<Unbound>> {
        let inherited = self.inherited(class, name, None);
        if let Some(found) = inherited
            && found != Value::Unknown
        {
            return self.apply_descriptor(found, None, class).map(Some);
        }
        if let Some(of_metaclass) = self.special(class.into(), name)? {
            return Ok(Some(of_metaclass));
        }
        if inherited.is_some() {
            return found_plain(Value::Unknown);
        }
        let answer = self.catching(name!("AttributeError"), |machine| {
            machine.call_special(class.into(), name!("__getattr__"), &[Value::Str(name)])
        })?;
        answer.flatten().map_or(Ok(None), found_plain)
    }

    /// `super(after, receiver).name`.
    fn super_attribute(
        &mut self,
        after: Ref,
        receiver: Value,
        name: Symbol,
    ) -> Eval<Option<Unbound>> {
        // In a class method the receiver is itself a class that derives from `after`.
        let subclass = self
            .as_class(receiver)
            .filter(|class| self.order_of(*class).contains(&after));
        let Some(class) = subclass.or_else(|| self.class_of(receiver)) else {
            return found_plain(Value::Unknown);
        };
        let Some(found) = self.inherited(class, name, Some(after)) else {
            return Ok(None);
        };
        let is_static = subclass.is_some() || name == name!("__new__");
        let instance = if is_static { None } else { Some(receiver) };
        self.apply_descriptor(found, instance, class).map(Some)
    }

    /// `owner.name = value`.
    pub fn set_attribute(&mut self, owner: Value, name: Symbol, value: Value) -> Eval<()> {
        if let Some(class) = self.class_of(owner)
            && let Some(Value::Object(_)) = self.inherited(class, name!("__setattr__"), None)
        {
            self.call_special(owner, name!("__setattr__"), &[Value::Str(name), value])?;
            return Ok(());
        }
        self.store_attribute(owner, name, value)
    }

    /// `object.__setattr__`.
    pub fn store_attribute(&mut self, owner: Value, name: Symbol, value: Value) -> Eval<()> {
        let (Some(place), Some(class)) = (owner.object(), self.class_of(owner)) else {
            if owner != Value::Inert {
                self.may_fail();
            }
            return Ok(());
        };
        // A doubtful entry in the class does not make the stored value a guess.
        let was_guess = self.is_guess;
        let in_class = self.inherited(class, name, None);
        self.is_guess = was_guess;
        if let Some(descriptor) = in_class
            && self.is_instance_object(descriptor)
            && self.defines_special(descriptor, name!("__set__"))?
        {
            self.call_special(descriptor, name!("__set__"), &[owner, value])?;
        } else if name == name!("__class__")
            && let Some(new_class) = self.as_class(value)
        {
            if let HeapObject::Instance { class, .. } = self.heap.get_mut(place) {
                *class = new_class;
            }
        } else if name == name!("__dict__") {
            self.may_fail();
            self.update_table(place, value)?;
        } else if name == name!("__name__") && self.as_class(owner).is_some() {
            self.set(place, name!(".name"), value);
        } else {
            if !self.catchers.is_empty() && self.may_refuse_attributes(owner, class) {
                self.may_fail();
            }
            self.set(place, name, value);
        }
        Ok(())
    }

    /// Built-in values and classes take no attributes, and a class with `__slots__` only some.
    fn may_refuse_attributes(&mut self, owner: Value, class: Ref) -> bool {
        let is_built_in = |class: Ref| {
            self.peek(self.types.builtins, self.class_name(class)) == Some(class.into())
        };
        match self.object(owner) {
            Some(HeapObject::Function(_)) => false,
            Some(HeapObject::Class(_)) => owner.object().is_some_and(is_built_in),
            Some(HeapObject::Instance { .. }) => {
                class == self.types.object
                    || self.inherited(class, name!("__slots__"), None).is_some()
            }
            _ => true,
        }
    }

    /// `del owner.name`.
    pub(super) fn delete_attribute(&mut self, owner: Value, name: Symbol) -> Eval<()> {
        match self.call_if_defined(owner, name!("__delattr__"), &[Value::Str(name)])? {
            Some(_) => Ok(()),
            None => self.remove_attribute(owner, name),
        }
    }

    /// `object.__delattr__`.
    pub(super) fn remove_attribute(&mut self, owner: Value, name: Symbol) -> Eval<()> {
        let (Some(place), Some(class)) = (owner.object(), self.class_of(owner)) else {
            self.may_fail();
            return Ok(());
        };
        if let Some(descriptor) = self.inherited(class, name, None)
            && self
                .call_if_defined(descriptor, name!("__delete__"), &[owner])?
                .is_some()
        {
            return Ok(());
        }
        if self.peek(place, name).is_none() || self.may_refuse_attributes(owner, class) {
            self.may_fail();
        }
        self.remove(place, name.into());
        Ok(())
    }

    /// For a write whose name is not known: from now on the owner may have any attribute.
    pub(super) fn store_unknown_attribute(&mut self, owner: Value) {
        if let Some(place) = owner.object() {
            self.open(place);
        }
    }
}
