//! The calls that the built-in functions and methods model. Any other call of one is unknown.

use std::ops::RangeInclusive;

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::value::TypeFamily;

const MANY: usize = usize::MAX;

struct Signature {
    /// With the receiver.
    positional: RangeInclusive<usize>,
    /// `None` where any keyword will do, and arguments that are not known too.
    keywords: Option<&'static [&'static str]>,
}

fn plain(positional: RangeInclusive<usize>) -> Signature {
    with_keywords(positional, &[])
}

fn with_keywords(
    positional: RangeInclusive<usize>,
    keywords: &'static [&'static str],
) -> Signature {
    Signature {
        positional,
        keywords: Some(keywords),
    }
}

fn with_any_keywords(positional: RangeInclusive<usize>) -> Signature {
    Signature {
        positional,
        keywords: None,
    }
}

pub(super) fn is_modelled(family: TypeFamily, name: &str, arguments: &Arguments) -> bool {
    let signature = match family {
        TypeFamily::Builtin => of_function(name),
        TypeFamily::Object => of_object_method(name),
        TypeFamily::Text => of_text_method(name),
        TypeFamily::Sequence | TypeFamily::Table => of_container_method(name),
        TypeFamily::Host | TypeFamily::HostModule => None,
    };
    let Some(Signature {
        positional,
        keywords,
    }) = signature
    else {
        return false;
    };
    let mut given = arguments.keywords.iter().map(|(name, _)| name.as_str());
    positional.contains(&arguments.positional.len())
        && keywords.is_none_or(|known| !arguments.open && given.all(|name| known.contains(&name)))
}

fn of_function(name: &str) -> Option<Signature> {
    Some(match name {
        "globals" | "locals" => plain(0..=0),
        "bool" | "dir" | "float" | "list" | "set" | "tuple" | "vars" => plain(0..=1),
        "_inverted" | "_list" | "_members" | "_negative" | "_positive" | "callable" | "chr"
        | "iter" | "len" | "ord" | "repr" => plain(1..=1),
        "super" => plain(0..=2),
        "format" | "next" => plain(1..=2),
        "delattr" | "hasattr" | "isinstance" | "issubclass" => plain(2..=2),
        "getattr" => plain(2..=3),
        "setattr" => plain(3..=3),
        "_range" => plain(1..=3),
        "type" => with_any_keywords(1..=3),
        "int" => with_keywords(0..=2, &["base"]),
        "bytes" | "str" => with_keywords(0..=3, &["encoding", "errors"]),
        "sorted" => with_keywords(1..=1, &["key", "reverse"]),
        "dict" => with_any_keywords(0..=1),
        "eval" | "exec" => with_any_keywords(0..=3),
        "__import__" => with_any_keywords(0..=5),
        _ => return None,
    })
}

fn of_object_method(name: &str) -> Option<Signature> {
    Some(match name {
        "__init__" | "__init_subclass__" => with_any_keywords(0..=MANY),
        "__iter__" | "__len__" | "__str__" => plain(1..=1),
        "__contains__" | "__delattr__" | "__eq__" | "__ge__" | "__getattribute__"
        | "__getitem__" | "__gt__" | "__le__" | "__lt__" => plain(2..=2),
        "__setattr__" => plain(3..=3),
        _ => return None,
    })
}

fn of_text_method(name: &str) -> Option<Signature> {
    Some(match name {
        "capitalize" | "casefold" | "isalnum" | "isalpha" | "isascii" | "isdecimal" | "isdigit"
        | "isidentifier" | "islower" | "isnumeric" | "isspace" | "isupper" | "lower"
        | "splitlines" | "title" | "upper" => plain(1..=1),
        "lstrip" | "rstrip" | "strip" => plain(1..=2),
        "join" | "partition" | "removeprefix" | "removesuffix" | "rpartition" | "zfill" => {
            plain(2..=2)
        }
        "count" | "endswith" | "find" | "index" | "rfind" | "rindex" | "startswith" => plain(2..=4),
        "ljust" | "rjust" => plain(2..=3),
        "replace" => plain(3..=4),
        "rsplit" | "split" => with_keywords(1..=3, &["sep", "maxsplit"]),
        "decode" | "encode" => with_keywords(1..=3, &["encoding", "errors"]),
        "format" => with_any_keywords(1..=MANY),
        _ => return None,
    })
}

fn of_container_method(name: &str) -> Option<Signature> {
    Some(match name {
        "_items" | "_values" | "items" | "keys" | "values" => plain(1..=1),
        "pop" => plain(1..=2),
        "__delitem__" | "add" | "append" | "discard" | "extend" => plain(2..=2),
        "get" => plain(2..=3),
        "__setitem__" | "insert" => plain(3..=3),
        "update" => with_any_keywords(1..=2),
        _ => return None,
    })
}
