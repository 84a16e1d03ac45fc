//! The properties and methods of strings, paths, lists and dictionaries.

use super::calls::Arguments;
use super::library::join_all;
use super::value::Value;
use crate::model::Target;
use crate::paths;

pub fn property<'t>(owner: &Value<'t>, name: &str) -> Option<Value<'t>> {
    Some(match (owner, name) {
        (Value::Path(path), "parent") => Value::path(paths::parent(path)),
        (Value::Path(path), "parents") => {
            let parents =
                std::iter::successors(Some(&**path), |path| Some(paths::parent(path)).filter(|parent| parent != path));
            Value::list(parents.skip(1).map(Value::path).collect())
        }
        (Value::Path(path), "name") => Value::text(paths::file_name(path)),
        (Value::Path(path), "stem") => Value::text(paths::file_name(path).rsplit_once('.')?.0),
        (Value::Path(path), "suffix") => {
            Value::text(paths::file_name(path).rfind('.').map_or("", |at| &paths::file_name(path)[at..]))
        }
        (Value::List(items), "major") => items.borrow().first()?.clone(),
        (Value::List(items), "minor") => items.borrow().get(1)?.clone(),
        (Value::Error(_), "args") => Value::texts([owner.display()?]),
        (Value::Error(_), "msg") => Value::text(owner.display()?),
        (Value::Record(fields), _) => fields.iter().find(|(field, _)| *field == name)?.1.clone(),
        _ => return None,
    })
}

/// `None` where the result is not known.
pub fn call<'t>(target: &Target, owner: &Value<'t>, name: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
    let first = arguments.positional.first();
    Some(match (owner, name) {
        (Value::Str(text), _) => string(text, name, arguments)?,
        (Value::Path(path), _) => path_method(target, path, name, arguments)?,
        (Value::Record(_), "read") => property(owner, "contents")?,
        (Value::List(list), "append" | "add" | "extend" | "update" | "insert") => {
            let (at, items) = match name {
                "insert" => (first?.as_int()? as usize, vec![arguments.positional.get(1)?.clone()]),
                "append" | "add" => (usize::MAX, vec![first?.clone()]),
                _ => (usize::MAX, first?.items().unwrap_or(vec![Value::Unknown])),
            };
            Value::insert_into(list, at, items);
            Value::None
        }
        (Value::List(_), "copy") | (Value::Dict(_), "keys") => Value::list(owner.items()?),
        (Value::Dict(pairs), "values") => Value::list(pairs.borrow().iter().map(|(_, value)| value.clone()).collect()),
        (Value::Dict(pairs), "items") => Value::list(
            pairs.borrow().iter().map(|(key, value)| Value::list(vec![key.clone(), value.clone()])).collect(),
        ),
        (Value::Dict(_), "get") => {
            owner.lookup(first?)?.or(arguments.positional.get(1).cloned()).unwrap_or(Value::None)
        }
        _ => return None,
    })
}

fn string<'t>(text: &str, name: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
    let first = arguments.positional.first();
    let any_of = |test: &dyn Fn(&str) -> bool| {
        let options = first?.items().unwrap_or_else(|| first.cloned().into_iter().collect());
        super::value::any(options.iter().map(|option| option.as_str().map(test))).map(Value::Bool)
    };
    let limit = arguments
        .get(1, "maxsplit")
        .and_then(Value::as_int)
        .map_or(usize::MAX, |most| (most as usize).saturating_add(1));
    Some(match name {
        "startswith" => any_of(&|option| text.starts_with(option))?,
        "endswith" => any_of(&|option| text.ends_with(option))?,
        "lower" => Value::text(text.to_lowercase()),
        "upper" => Value::text(text.to_uppercase()),
        "strip" if first.is_none() => Value::text(text.trim()),
        "encode" | "decode" => Value::text(text),
        "replace" if text.len() < 1000 => {
            Value::text(text.replace(arguments.text(0)?, arguments.text(1).filter(|new| new.len() < 4096)?))
        }
        "splitlines" => Value::texts(text.lines()),
        "split" if first.is_none() => Value::texts(text.split_whitespace()),
        "split" => Value::texts(text.splitn(limit, arguments.text(0)?)),
        "rsplit" => Value::texts(text.rsplitn(limit, arguments.text(0)?).collect::<Vec<_>>().into_iter().rev()),
        "join" if text.len() < 100 => {
            let parts = first?
                .items()?
                .iter()
                .map(|item| item.display().filter(|part| part.len() < 4096))
                .collect::<Option<Vec<_>>>()?;
            Value::text(parts.join(text))
        }
        "format" if text.len() < 1000 => {
            let mut pieces = text.split('{');
            let start = pieces.next()?.to_owned();
            Value::text(pieces.enumerate().try_fold(start, |done, (position, piece)| {
                let (field, rest) = piece.split_once('}')?;
                let position = if field.is_empty() { position } else { field.parse().unwrap_or(usize::MAX) };
                Some(done + &arguments.get(position, field)?.display().filter(|part| part.len() < 4096)? + rest)
            })?)
        }
        _ => return None,
    })
}

fn path_method<'t>(target: &Target, path: &str, name: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
    let (tree, absolute) = (&target.tree, target.absolute(path));
    let glob =
        |pattern: &str| Value::list(tree.glob(&paths::join(&absolute, pattern)).into_iter().map(Value::path).collect());
    Some(match name {
        "resolve" => Value::path(tree.as_real_as_possible(&absolute)),
        "absolute" | "expanduser" => Value::path(&absolute),
        "as_posix" | "__str__" | "__fspath__" => Value::text(path),
        "joinpath" => Value::path(paths::join(path, &join_all(&arguments.positional)?)),
        "with_name" => Value::path(paths::join(paths::parent(path), arguments.text(0)?)),
        "with_suffix" => {
            let name = paths::file_name(path);
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            Value::path(paths::join(paths::parent(path), &format!("{stem}{}", arguments.text(0)?)))
        }
        "exists" => Value::Bool(tree.node(&absolute).is_some()),
        "is_file" => Value::Bool(tree.file(&absolute).is_some()),
        "is_dir" => Value::Bool(tree.is_folder(&absolute)),
        "iterdir" => glob("*"),
        "glob" => glob(arguments.text(0)?),
        "rglob" => glob(&format!("**/{}", arguments.text(0)?)),
        _ => return None,
    })
}
