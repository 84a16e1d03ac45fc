//! Python values, as far as they can be known without running anything.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use crate::python::ir::{Function, Handler};

/// Longer strings and lists name no library, and a loop could double them without end.
const LONGEST: usize = 1 << 17;
const MOST_ITEMS: usize = 10_000;
/// For a container with all that it holds. Dropping one recurses, so its depth is bounded too.
const HEAVIEST: usize = 1 << 20;
const DEEPEST: u32 = 12;

#[derive(Clone, Default)]
pub enum Value<'t> {
    #[default]
    Unknown,
    /// Some object that is not `None`, such as a library's handle.
    Opaque,
    None,
    Bool(bool),
    Int(i64),
    Str(Rc<str>),
    Path(Rc<str>),
    List(Rc<RefCell<Vec<Value<'t>>>>),
    Dict(Rc<RefCell<Vec<(Value<'t>, Value<'t>)>>>),
    /// An object with these attributes.
    Record(Rc<[(&'static str, Value<'t>)]>),
    /// By its scope.
    Module(usize),
    /// With the scope that it was defined in.
    Function(&'t Function, usize),
    /// Something from the standard library or an absent package, by its dotted name.
    Named(Rc<str>),
    Method(Rc<Value<'t>>, &'t str),
    Error(Rc<Raised>),
}

pub struct Raised {
    pub class: String,
    pub message: String,
    /// The failed loads behind it.
    pub steps: Vec<crate::simulate::StepId>,
}

pub fn catches(handler: &Handler, class: &str) -> bool {
    let base = match class {
        "ModuleNotFoundError" => "ImportError",
        "FileNotFoundError" | "OSError" => "OSError",
        "KeyError" | "IndexError" => "LookupError",
        "DynamicLibNotFoundError" => "RuntimeError",
        other => other,
    };
    let fits = |name: &String| match name.as_str() {
        "Exception" | "BaseException" => true,
        "IOError" | "EnvironmentError" => base == "OSError",
        name => name == class || name == base,
    };
    handler.classes.is_empty() || handler.classes.iter().any(fits)
}

impl<'t> Value<'t> {
    pub fn text(text: impl AsRef<str>) -> Self {
        if text.as_ref().len() > LONGEST { Self::Unknown } else { Self::Str(text.as_ref().into()) }
    }

    pub fn path(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        if text.len() > LONGEST { Self::Unknown } else { Self::Path(if text.is_empty() { "." } else { text }.into()) }
    }

    pub fn list(items: Vec<Self>) -> Self {
        if items.len() > MOST_ITEMS { Self::Unknown } else { Self::List(Rc::new(RefCell::new(items))) }
    }

    pub fn texts<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::list(items.into_iter().take(MOST_ITEMS + 1).map(Self::text).collect())
    }

    pub fn dict(pairs: Vec<(Self, Self)>) -> Self {
        Self::Dict(Rc::new(RefCell::new(pairs)))
    }

    /// Adds to a list in place. A container is not put inside another, so that no cycle can form.
    pub fn insert_into(list: &RefCell<Vec<Self>>, at: usize, items: Vec<Self>) {
        let flat = |item: &Self| !matches!(item, Self::List(_) | Self::Dict(_) | Self::Method(..) | Self::Record(_));
        let keep = |item: Self| match &item {
            Self::List(inner) if inner.borrow().iter().all(flat) => Self::list(inner.borrow().clone()),
            _ if flat(&item) => item,
            _ => Self::Unknown,
        };
        let items: Vec<Self> = items.into_iter().map(keep).collect();
        let mut list = list.borrow_mut();
        if list.len() + items.len() <= MOST_ITEMS {
            let at = at.min(list.len());
            list.splice(at..at, items);
        }
    }

    /// The value with roughly its size in bytes; `Unknown` in its place if it is too large or too deep.
    pub fn weighed(self) -> (Self, usize) {
        let mut weight = 0;
        (if self.fits(&mut weight, 0) { self } else { Self::Unknown }, weight)
    }

    fn fits(&self, weight: &mut usize, depth: u32) -> bool {
        *weight += if depth == 0 { 0 } else { size_of::<Self>() };
        let mut inner = |value: &Self| depth < DEEPEST && value.fits(weight, depth + 1);
        let parts_fit = match self {
            Self::List(items) => items.borrow().iter().all(inner),
            Self::Dict(pairs) => pairs.borrow().iter().all(|(key, value)| inner(key) && inner(value)),
            Self::Record(fields) => fields.iter().all(|(_, value)| inner(value)),
            Self::Method(owner, _) => inner(owner),
            Self::Str(text) | Self::Path(text) | Self::Named(text) => {
                *weight += text.len();
                true
            }
            _ => true,
        };
        parts_fit && *weight <= HEAVIEST
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown | Self::Named(_) | Self::Method(..))
    }

    /// The text of a string or a path.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) | Self::Path(text) = self { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// What `str()` gives.
    pub fn display(&self) -> Option<String> {
        match self {
            Self::Int(number) => Some(number.to_string()),
            Self::Error(error) if !error.message.is_empty() => Some(error.message.clone()),
            other => other.as_str().map(str::to_owned),
        }
    }

    /// What a loop over it gives.
    pub fn items(&self) -> Option<Vec<Self>> {
        match self {
            Self::List(items) => Some(items.borrow().clone()),
            Self::Dict(pairs) => Some(pairs.borrow().iter().map(|(key, _)| key.clone()).collect()),
            _ => None,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        Some(match self {
            Self::None => false,
            Self::Bool(value) => *value,
            Self::Int(number) => *number != 0,
            Self::Str(text) => !text.is_empty(),
            Self::List(items) => !items.borrow().is_empty(),
            Self::Dict(pairs) => !pairs.borrow().is_empty(),
            other => other.is_known().then_some(true)?,
        })
    }

    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::List(a), Self::List(b)) => {
                let (a, b) = (a.borrow(), b.borrow());
                let mut orders = a.iter().zip(b.iter()).map(|(a, b)| a.order(b).filter(|_| a.items().is_none()));
                let is_flat = a.iter().all(|item| item.items().is_none());
                is_flat.then(|| {
                    orders.find(|order| *order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))
                })?
            }
            _ => Some(self.as_str()?.cmp(other.as_str()?)),
        }
    }

    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            _ if !self.is_known() || !other.is_known() => None,
            (Self::None, Self::None) => Some(true),
            (Self::Module(_), Self::Opaque) | (Self::None, _) | (_, Self::None) => Some(false),
            _ => self.order(other).map(Ordering::is_eq),
        }
    }

    pub fn contains(&self, item: &Self) -> Option<bool> {
        match self {
            Self::Str(text) => Some(text.contains(item.as_str()?)),
            container => any(container.items()?.iter().map(|own| own.equals(item))),
        }
    }

    /// A dictionary's value for `key`; `Some(None)` where it has none.
    pub fn lookup(&self, key: &Self) -> Option<Option<Self>> {
        let Self::Dict(pairs) = self else { return None };
        let found =
            pairs.borrow().iter().rfind(|(own, _)| own.equals(key) == Some(true)).map(|(_, value)| value.clone());
        if found.is_some() { Some(found) } else { self.contains(key).map(|_| None) }
    }

    /// The one value to go on with where it may be either. A path or a name is worth following; a flag is not known.
    pub fn either(self, other: Self) -> Self {
        match (&self, &other) {
            _ if self.equals(&other) == Some(true) => self,
            (
                Self::Str(_) | Self::Path(_) | Self::Function(..) | Self::Module(_) | Self::List(_) | Self::Dict(_),
                _,
            ) => self,
            (
                _,
                Self::Str(_) | Self::Path(_) | Self::Function(..) | Self::Module(_) | Self::List(_) | Self::Dict(_),
            ) => other,
            _ => Self::Unknown,
        }
    }
}

/// Three-valued `any`.
pub fn any(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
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
