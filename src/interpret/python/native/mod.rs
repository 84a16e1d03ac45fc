//! The functions and methods that are not written in Python.

mod builtins;
mod constructors;
mod containers;
mod dynamic;
mod files;
mod format;
mod host;
mod regex;
mod signatures;
mod text;

pub use builtins::FUNCTIONS as BUILT_IN_FUNCTIONS;
pub use containers::{
    CONTAINER_METHODS, OBJECT_METHODS, SEQUENCE_METHODS, SET_METHODS, TABLE_METHODS,
};
pub use text::METHODS as TEXT_METHODS;

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{HeapObject, Symbol, TypeFamily, Value};

impl Interpreter<'_> {
    pub fn native(&mut self, family: TypeFamily, name: Symbol, arguments: Arguments) -> Eval {
        let name = name.as_str();
        if family == TypeFamily::Host {
            // `object.__new__` refuses the built-in classes, and what is no class.
            if name == "new"
                && self
                    .as_class(arguments.at(0))
                    .is_none_or(|class| self.types.constructor_of(class).is_some())
            {
                self.may_fail();
            }
            return self.host_function(name, &arguments);
        }
        if !signatures::is_modelled(family, name, &arguments)
            || !self.is_receiver_of(family, arguments.at(0))
        {
            return Ok(self.unmodelled(&arguments));
        }
        let result = match family {
            TypeFamily::Builtin => self.built_in_function(name, arguments),
            TypeFamily::Host | TypeFamily::HostModule => Ok(Value::Unknown),
            TypeFamily::Object => self.object_method(name, &arguments),
            TypeFamily::Text => self.text_method(name, &arguments),
            TypeFamily::Sequence => self.list_method(name, &arguments),
            TypeFamily::Table => self.table_method(name, &arguments),
        }?;
        let is_test = matches!(
            name,
            "isinstance" | "hasattr" | "callable" | "get" | "getattr" | "type"
        );
        Ok(if is_test {
            result
        } else {
            self.checked(result)
        })
    }

    /// A method can be called through its class, with any value in the place of its receiver.
    fn is_receiver_of(&self, family: TypeFamily, receiver: Value) -> bool {
        match family {
            TypeFamily::Sequence => matches!(
                self.object(self.plain(receiver)),
                Some(HeapObject::List { .. })
            ),
            _ => true,
        }
    }
}
