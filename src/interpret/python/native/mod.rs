//! The functions and methods that are not written in Python.

mod builtins;
mod constructors;
mod containers;
mod dynamic;
mod files;
mod format;
mod host;
mod regex;
mod text;

pub use builtins::FUNCTIONS as BUILT_IN_FUNCTIONS;
pub use containers::{
    CONTAINER_METHODS, OBJECT_METHODS, SEQUENCE_METHODS, SET_METHODS, TABLE_METHODS,
};
pub use text::METHODS as TEXT_METHODS;

use super::calls::Arguments;
use super::machine::{Eval, Interpreter};
use super::value::{Symbol, TypeFamily, Value};

impl Interpreter<'_> {
    pub fn native(&mut self, family: TypeFamily, name: Symbol, arguments: Arguments) -> Eval {
        let name = name.as_str();
        match family {
            TypeFamily::Builtin => self.built_in_function(name, arguments),
            TypeFamily::Host => self.host_function(name, &arguments),
            TypeFamily::HostModule => Ok(Value::Unknown),
            TypeFamily::Object => self.object_method(name, &arguments),
            TypeFamily::Text => self.text_method(name, &arguments),
            TypeFamily::Sequence => self.list_method(name, &arguments),
            TypeFamily::Table => self.table_method(name, &arguments),
        }
    }
}
