//! What is there before any module runs: the built-in classes and functions, and `sys`.

use std::sync::Arc;

use super::machine::{Eval, Interpreter};
use super::native;
use super::value::{Class, Family, Object, Ref, Symbol, Table, Types, Value, name};

impl Types {
    /// The native function that makes a value of a built-in class.
    pub fn constructor_of(&self, class: Ref) -> Option<Symbol> {
        self.constructors
            .iter()
            .find(|(own, _)| *own == class)
            .map(|(_, name)| *name)
    }
}

impl Interpreter<'_> {
    fn native_class(&mut self, name: &str, ancestors: &[Ref], methods: &[(Family, &str)]) -> Ref {
        let mut attributes = Table::default();
        for (family, names) in methods {
            names
                .split_whitespace()
                .for_each(|name| attributes.set(name.into(), Value::Native(*family, name.into())));
        }
        // The class of classes is the first to be made.
        let metaclass = Ref {
            segment: self.heap.segment,
            index: 0,
        };
        self.add(Object::Class(Box::new(Class {
            name: name.into(),
            metaclass,
            ancestors: ancestors.into(),
            attributes,
        })))
    }

    fn native_classes(&mut self) -> Types {
        let object = Ref {
            segment: self.heap.segment,
            index: 1,
        };
        let class = self.native_class("type", &[object], &[]);
        self.native_class("object", &[], &[(Family::Object, native::OBJECT_METHODS)]);
        let mut plain =
            |name, methods: &[(Family, &str)]| self.native_class(name, &[object], methods);
        let (text, sequence) = (
            (Family::Text, native::TEXT_METHODS),
            (Family::Sequence, native::SEQUENCE_METHODS),
        );
        let (container, table) = (
            (Family::Object, native::CONTAINER_METHODS),
            (Family::Table, native::TABLE_METHODS),
        );
        let mut types = Types {
            class,
            object,
            none: plain("NoneType", &[]),
            int: plain("int", &[]),
            float: plain("float", &[]),
            str: plain("str", &[container, text]),
            bytes: plain("bytes", &[container, text]),
            tuple: plain("tuple", &[container]),
            list: plain("list", &[container, sequence]),
            set: plain("set", &[container, (Family::Table, native::SET_METHODS)]),
            dict: plain("dict", &[container, table]),
            function: plain("function", &[]),
            method: plain("method", &[]),
            generator: plain("generator", &[]),
            module: plain("module", &[]),
            ..Types::default()
        };
        types.bool = self.native_class("bool", &[types.int, object], &[]);
        let Types {
            int,
            float,
            str,
            bytes,
            tuple,
            list,
            set,
            dict,
            bool,
            ..
        } = types;
        types.constructors = [class, int, float, str, bytes, tuple, list, set, dict, bool]
            .map(|own| (own, self.class_name(own)))
            .into();
        [types.modules, types.environ] = [(); 2].map(|()| self.add(Object::Dict(Table::default())));
        [types.builtins, types.sys] = [(); 2].map(|()| self.instance(types.module, None));
        types
    }

    pub fn start_up(&mut self) -> Eval<()> {
        self.types = Arc::new(self.native_classes());
        let Types {
            builtins,
            sys,
            modules,
            environ,
            object,
            ..
        } = *self.types;
        for (class, name) in self
            .types
            .clone()
            .constructors
            .iter()
            .chain([&(object, name!("object"))])
        {
            self.set(builtins, *name, (*class).into());
        }
        for name in native::BUILT_IN_FUNCTIONS.split_whitespace() {
            self.set(
                builtins,
                name.into(),
                Value::Native(Family::Builtin, name.into()),
            );
        }
        self.set(sys, name!("modules"), modules.into());
        self.set(sys, name!("_environ"), environ.into());
        for (module, name) in [(builtins, name!("builtins")), (sys, name!("sys"))] {
            self.set(module, name!("__name__"), Value::Str(name));
            self.set(modules, name, module.into());
            self.run_model(module, name, super::standard::model(&name))?;
        }
        Ok(())
    }
}
