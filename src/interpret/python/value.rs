//! Python's values, as far as they can be known without running anything.

use std::collections::VecDeque;
use std::sync::Arc;

use super::entries::Entries;
pub use super::ids::{Key, Ref};
use crate::python::ir::Function as Code;
pub use crate::python::ir::Symbol;

/// Stands in a string for a part that is not known.
pub const HOLE: char = '\u{fffc}';

/// The `Symbol` for a literal, interned only once. Names that start with a dot are the interpreter's hidden attributes.
macro_rules! name {
    ($text:literal) => {{
        static NAME: std::sync::LazyLock<$crate::python::ir::Symbol> =
            std::sync::LazyLock::new(|| $text.into());
        *NAME
    }};
}
pub(super) use name;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Unknown,
    /// Unknown, but not `None`, and calling it raises nothing: a logger, or a type hint.
    Inert,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Symbol),
    Bytes(Symbol),
    Object(Ref),
    Native(TypeFamily, Symbol),
}

/// The group that a function written in Rust belongs to. `native` dispatches on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeFamily {
    Builtin,
    /// The module `_host`, on which the models of the standard library are built.
    HostModule,
    /// A function of that module.
    Host,
    /// This and the rest are methods, which take their receiver first.
    Object,
    Text,
    Sequence,
    Table,
}

#[derive(Clone, Copy, PartialEq)]
pub struct DictEntry {
    pub key: Value,
    pub value: Value,
    /// If false, the value is the likeliest of several, or may be absent.
    pub sure: bool,
}

/// A dictionary, a set or a namespace.
#[derive(Clone, Default)]
pub struct Table {
    pub entries: Entries<DictEntry>,
    /// It may have more entries than are known.
    pub open: bool,
}

#[derive(Clone, Default)]
pub enum HeapObject {
    #[default]
    Free,
    /// Unless it is `sure`, it may have other items than these.
    List {
        items: Vec<Value>,
        sure: bool,
    },
    Tuple(Vec<Value>),
    Set(Table),
    Dict(Table),
    /// Another object's attributes, as a dictionary.
    View(Ref),
    /// A module is one too. `inner` is the string, list or dictionary of one whose class derives from those.
    Instance {
        class: Ref,
        attributes: Table,
        inner: Option<Value>,
    },
    Class(Box<Class>),
    Function(Box<Function>),
    /// The variables of one call.
    Scope {
        variables: Table,
        outer: Option<Ref>,
    },
    Method {
        receiver: Value,
        function: Value,
    },
    Super {
        class: Ref,
        receiver: Value,
    },
    Iterator {
        items: Ref,
        next: usize,
        sure: bool,
    },
    Generator(Box<Generator>),
}

#[derive(Clone)]
pub struct Class {
    pub name: Symbol,
    pub metaclass: Ref,
    /// Its method resolution order, without itself.
    pub ancestors: Arc<[Ref]>,
    /// It or an ancestor defines `__getattribute__`.
    pub intercepts_attributes: bool,
    /// Open where a base or the metaclass is not known.
    pub attributes: Table,
}

#[derive(Clone)]
pub struct Function {
    pub code: Arc<Code>,
    pub home: Home,
    /// One for each parameter, or empty if no parameter has a default.
    pub defaults: Box<[Option<Value>]>,
    pub attributes: Table,
}

/// Where code looks up the names that are not local, and the file that it is in.
#[derive(Clone, Copy, Default)]
pub struct Home {
    pub enclosing: Option<Ref>,
    pub globals: Ref,
    pub file: Symbol,
}

#[derive(Clone)]
pub struct Generator {
    pub code: Arc<Code>,
    /// `None` while it runs, and once it has ended.
    pub frame: Option<Frame>,
    /// What it has yielded and nobody has taken yet, and whether it surely did.
    pub ready: VecDeque<(Value, bool)>,
}

/// One running module body, class body or call.
#[derive(Clone, Default)]
pub struct Frame {
    pub locals: Ref,
    pub home: Home,
    /// What the functions defined here have as their enclosing scope.
    pub closure: Option<Ref>,
    /// Something may still refer to `locals` after the call, so they are not released.
    pub is_captured: bool,
    pub code: Option<Arc<Code>>,
    pub line: u32,
    /// The first argument, for `super()`.
    pub receiver: Value,
    /// The nesting levels that `return` and `break` leave.
    pub level: u32,
    pub loop_level: u32,
    /// How many undecided regions enclosed its start.
    pub regions: usize,
    /// What it may already have returned.
    pub returned: Option<Value>,
    /// For a generator: where it paused, innermost first.
    pub pauses: Vec<Pause>,
    /// What it has yielded since it was resumed, and whether it surely did.
    pub yielded: Vec<(Value, bool)>,
    /// The value that is sent in, or the exception that is thrown in.
    pub sent: Option<Result<Value, Ref>>,
}

/// How far one statement had come when its generator paused.
#[derive(Clone, Copy)]
pub enum Pause {
    Yield,
    Block(usize),
    Branch(bool),
    /// With the iterator of a `for`.
    Loop(Value),
    LoopElse,
    TryBody,
    /// The handler's index, and the exception.
    Handler(usize, Ref),
    TryElse,
    With(Value),
}

/// The objects that the interpreter itself knows.
#[derive(Default)]
pub struct Types {
    /// `type`.
    pub class: Ref,
    pub object: Ref,
    pub none: Ref,
    pub bool: Ref,
    pub int: Ref,
    pub float: Ref,
    pub str: Ref,
    pub bytes: Ref,
    pub tuple: Ref,
    pub list: Ref,
    pub set: Ref,
    pub dict: Ref,
    pub function: Ref,
    pub method: Ref,
    pub generator: Ref,
    pub module: Ref,
    /// The classes whose call is a native function, with its name.
    pub constructors: Vec<(Ref, Symbol)>,
    pub builtins: Ref,
    pub sys: Ref,
    /// `sys.modules`.
    pub modules: Ref,
    /// The environment variables that the code has set. One that it has removed is `None`.
    pub environ: Ref,
}

impl HeapObject {
    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Set(table) | Self::Dict(table) => Some(table),
            Self::Instance {
                attributes: table, ..
            }
            | Self::Scope {
                variables: table, ..
            } => Some(table),
            Self::Class(class) => Some(&class.attributes),
            Self::Function(function) => Some(&function.attributes),
            _ => None,
        }
    }

    pub fn table_mut(&mut self) -> Option<&mut Table> {
        match self {
            Self::Set(table) | Self::Dict(table) => Some(table),
            Self::Instance {
                attributes: table, ..
            }
            | Self::Scope {
                variables: table, ..
            } => Some(table),
            Self::Class(class) => Some(&mut class.attributes),
            Self::Function(function) => Some(&mut function.attributes),
            _ => None,
        }
    }
}

impl Table {
    pub fn get(&self, key: impl Into<Key>) -> Option<&DictEntry> {
        self.entries.get(&key.into())
    }

    pub fn set(&mut self, name: Symbol, value: Value) {
        self.entries.insert(
            name.into(),
            DictEntry {
                key: Value::Str(name),
                value,
                sure: true,
            },
        );
    }
}

impl Value {
    pub fn is_known(self) -> bool {
        !matches!(self, Self::Unknown | Self::Inert)
    }

    pub fn object(self) -> Option<Ref> {
        if let Self::Object(place) = self {
            Some(place)
        } else {
            None
        }
    }

    pub fn int(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number),
            Self::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    /// The text of a string or of bytes, with holes where it is not known.
    pub fn text(self) -> Option<&'static str> {
        if let Self::Str(text) | Self::Bytes(text) = self {
            Some(text.as_str())
        } else {
            None
        }
    }

    /// The same, where all of it is known.
    pub fn whole_text(self) -> Option<&'static str> {
        self.text().filter(|text| !text.contains(HOLE))
    }

    /// The one value to go on with where it may be either: a path or an object is worth following, a flag is not.
    pub fn likelier(self, other: Self) -> Self {
        if self == other || self.is_worth_following() {
            self
        } else if other.is_worth_following() {
            other
        } else {
            Self::Unknown
        }
    }

    pub fn is_worth_following(self) -> bool {
        match self {
            Self::Str(text) => !text.is_empty(),
            Self::Object(_) | Self::Native(..) | Self::Bytes(_) => true,
            _ => false,
        }
    }
}

impl From<Ref> for Value {
    fn from(place: Ref) -> Self {
        Self::Object(place)
    }
}

impl From<Option<bool>> for Value {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, Self::Bool)
    }
}

impl Pause {
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Loop(value) | Self::With(value) => Some(value),
            Self::Handler(_, exception) => Some(exception.into()),
            _ => None,
        }
    }
}
