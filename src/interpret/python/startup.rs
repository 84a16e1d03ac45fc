//! What is there before any module runs: the built-in classes and functions, and `sys`.

use std::sync::Arc;

use super::machine::{Eval, Interpreter};
use super::value::{Class, HeapObject, Ref, Symbol, Table, TypeFamily, Types, Value, name};
use super::{native, standard};

impl Types {
    /// The native function that makes a value of a built-in class.
    pub fn constructor_of(&self, class: Ref) -> Option<Symbol> {
        self.constructors
            .iter()
            .find(|(constructed, _)| *constructed == class)
            .map(|(_, name)| *name)
    }
}

/// Native methods of one family, with their names separated by spaces.
type Methods = (TypeFamily, &'static str);

const OBJECT: Methods = (TypeFamily::Object, native::OBJECT_METHODS);
const CONTAINER: Methods = (TypeFamily::Object, native::CONTAINER_METHODS);
const TEXT: Methods = (TypeFamily::Text, native::TEXT_METHODS);
const SEQUENCE: Methods = (TypeFamily::Sequence, native::SEQUENCE_METHODS);
const SET: Methods = (TypeFamily::Table, native::SET_METHODS);
const TABLE: Methods = (TypeFamily::Table, native::TABLE_METHODS);

/// `type` and `object` refer to each other, so they are made first, at indexes that are known beforehand.
const TYPE_INDEX: u32 = 0;
const OBJECT_INDEX: u32 = 1;

impl Interpreter<'_> {
    pub fn start_up(&mut self) -> Eval<()> {
        let types = Arc::new(self.native_types());
        self.types = types.clone();
        for &(class, name) in &types.constructors {
            self.set(types.builtins, name, class.into());
        }
        self.set(types.builtins, name!("object"), types.object.into());
        for name in native::BUILT_IN_FUNCTIONS.split_whitespace() {
            let name = Symbol::from(name);
            self.set(
                types.builtins,
                name,
                Value::Native(TypeFamily::Builtin, name),
            );
        }
        self.set(types.sys, name!("modules"), types.modules.into());
        self.set(types.sys, name!("_environ"), types.environ.into());
        self.run_core_model(types.builtins, name!("builtins"))?;
        self.run_core_model(types.sys, name!("sys"))
    }

    fn run_core_model(&mut self, module: Ref, name: Symbol) -> Eval<()> {
        self.set(module, name!("__name__"), Value::Str(name));
        self.set(self.types.modules, name, module.into());
        self.run_model(module, name, standard::model(&name))
    }

    fn native_types(&mut self) -> Types {
        let object = Ref {
            segment: self.heap.segment,
            index: OBJECT_INDEX,
        };
        let bases = &[object];
        let class = self.native_class("type", bases, &[]);
        self.native_class("object", &[], &[OBJECT]);
        let mut types = Types {
            class,
            object,
            none: self.native_class("NoneType", bases, &[]),
            int: self.native_class("int", bases, &[]),
            float: self.native_class("float", bases, &[]),
            str: self.native_class("str", bases, &[CONTAINER, TEXT]),
            bytes: self.native_class("bytes", bases, &[CONTAINER, TEXT]),
            tuple: self.native_class("tuple", bases, &[CONTAINER]),
            list: self.native_class("list", bases, &[CONTAINER, SEQUENCE]),
            set: self.native_class("set", bases, &[CONTAINER, SET]),
            dict: self.native_class("dict", bases, &[CONTAINER, TABLE]),
            function: self.native_class("function", bases, &[]),
            method: self.native_class("method", bases, &[]),
            generator: self.native_class("generator", bases, &[]),
            module: self.native_class("module", bases, &[]),
            ..Types::default()
        };
        types.bool = self.native_class("bool", &[types.int, object], &[]);
        let constructed = [
            class,
            types.int,
            types.float,
            types.str,
            types.bytes,
            types.tuple,
            types.list,
            types.set,
            types.dict,
            types.bool,
        ];
        types.constructors = constructed
            .map(|class| (class, self.class_name(class)))
            .into();
        types.modules = self.add(HeapObject::Dict(Table::default()));
        types.environ = self.add(HeapObject::Dict(Table::default()));
        types.builtins = self.instance(types.module, None);
        types.sys = self.instance(types.module, None);
        types
    }

    fn native_class(&mut self, name: &str, ancestors: &[Ref], methods: &[Methods]) -> Ref {
        let mut attributes = Table::default();
        for &(family, names) in methods {
            for name in names.split_whitespace().map(Symbol::from) {
                attributes.set(name, Value::Native(family, name));
            }
        }
        let metaclass = Ref {
            segment: self.heap.segment,
            index: TYPE_INDEX,
        };
        self.add(HeapObject::Class(Box::new(Class {
            name: name.into(),
            metaclass,
            ancestors: ancestors.into(),
            intercepts_attributes: false,
            attributes,
        })))
    }
}
