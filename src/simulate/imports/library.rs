//! The constants and functions of Python's standard library that code uses to find its files.

use super::calls::Arguments;
use super::value::{Value, any};
use super::{Interpreter, modules};
use crate::{limits, paths};

impl<'t> Interpreter<'_, 't> {
    /// The value of a dotted name, or just the name where it is not known.
    pub(super) fn constant(&self, name: &str) -> Value<'t> {
        let minor = Value::Int(self.python.version.minor.into());
        match name {
            "sys.path" => self.sys_path.clone(),
            "os.environ" => self.environ.clone(),
            "sys.platform" => Value::text("linux"),
            "os.name" => Value::text("posix"),
            "sys.implementation.name" => Value::text("cpython"),
            "sys.prefix" | "sys.exec_prefix" => Value::text(&self.python.prefix),
            "sys.executable" => Value::text(paths::join(&self.python.prefix, "bin/python")),
            "sys.version_info" => Value::list(vec![Value::Int(3), minor, Value::Int(0)]),
            "object" => Value::Opaque,
            "sys.maxsize" => Value::Int(i64::MAX),
            "os.sep" | "os.path.sep" => Value::text("/"),
            "os.pathsep" | "os.path.pathsep" => Value::text(":"),
            "os.pardir" | "os.path.pardir" => Value::text(".."),
            "typing.TYPE_CHECKING" | "typing_extensions.TYPE_CHECKING" => Value::Bool(false),
            "importlib.machinery.EXTENSION_SUFFIXES" => Value::texts([&self.extension_suffix(), ".abi3.so", ".so"]),
            _ => match name.strip_prefix("os.").or(name.strip_prefix("ctypes.")) {
                Some("RTLD_LOCAL" | "DEFAULT_MODE") => Value::Int(0),
                Some("RTLD_LAZY") => Value::Int(1),
                Some("RTLD_NOW") => Value::Int(2),
                Some("RTLD_NOLOAD") => Value::Int(4),
                Some("RTLD_DEEPBIND") => Value::Int(8),
                Some("RTLD_GLOBAL") => Value::Int(0x100),
                Some("RTLD_NODELETE") => Value::Int(0x1000),
                _ => Value::Named(name.into()),
            },
        }
    }

    fn extension_suffix(&self) -> String {
        format!(".cpython-{}-{}-linux-gnu.so", self.python.version.to_string().replace('.', ""), self.target.arch)
    }

    /// `None` where the result is not known.
    pub(super) fn library_call(&self, name: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
        if let Some(function) = name.strip_prefix("os.path.").or(name.strip_prefix("posixpath.")) {
            return self.os_path(function, arguments);
        }
        let (target, first) = (self.target, arguments.positional.first());
        let site = || self.python.own_sites.first();
        Some(match name {
            "platform.system" => Value::text("Linux"),
            "platform.machine" => Value::text(target.arch.to_string()),
            "platform.python_implementation" => Value::text("CPython"),
            "sys.getdlopenflags" => Value::Int(self.dlopen_flags),
            "sys.modules.get" => {
                self.modules.get(arguments.text(0)?).map_or(Value::None, |scope| Value::Module(*scope))
            }
            "getattr" => match (first?, arguments.text(1)?) {
                (Value::Module(scope), name) => self.variable(*scope, name)?,
                // What an editable install's loader or a frozen program adds is not there in an installed package.
                (Value::Named(owner), name)
                    if owner.ends_with("__loader__") || ["frozen", "_MEIPASS"].contains(&name) =>
                {
                    arguments.positional.get(2)?.clone()
                }
                (Value::Named(owner), name) => {
                    Some(self.constant(&format!("{owner}.{name}"))).filter(Value::is_known)?
                }
                (owner, name) => super::methods::property(owner, name)?,
            },
            "os.getcwd" => Value::text(&target.working_folder),
            "os.getenv" => self.environ.lookup(first?)?.or(arguments.get(1, "default").cloned()).unwrap_or(Value::None),
            "os.fspath" | "os.fsdecode" | "str" => Value::text(first?.display()?),
            "os.listdir" => Value::texts(target.tree.names(&target.absolute(arguments.text(0)?))),
            "glob.glob" | "glob.iglob" => Value::texts(target.tree.glob(&target.absolute(arguments.text(0)?))),
            "pathlib.Path" | "pathlib.PurePath" | "pathlib.PosixPath" => Value::path(join_all(&arguments.positional)?),
            "site.getsitepackages" => Value::texts(&self.python.own_sites),
            "sysconfig.get_path" if matches!(arguments.text(0)?, "purelib" | "platlib") => Value::text(site()?),
            "sysconfig.get_paths" => {
                let site = site()?;
                Value::dict(["purelib", "platlib"].map(|key| (Value::text(key), Value::text(site))).into())
            }
            "sysconfig.get_config_var" if arguments.text(0)? == "EXT_SUFFIX" => Value::text(self.extension_suffix()),
            "importlib.util.find_spec" => self.spec(arguments.text(0)?)?,
            "importlib.resources.files" => Value::path(
                modules::find_spec(target, self.python, self.search_path(), arguments.text(0)?)?.folders.first()?,
            ),
            "ctypes.util.find_library" => {
                let prefix = format!("lib{}.so.", arguments.text(0)?);
                let system = &self.runner.process.system;
                let mut names = target.binaries.starting(&prefix).map(|(name, _)| name);
                Value::text(names.find(|name| system.cache.get(name).is_some())?)
            }
            "open" if arguments.text(0)? == "/proc/self/maps" => {
                let process = &self.runner.process;
                let live = process.objects.indices().filter(|id| process.objects[*id].is_live());
                let maps: String = live.map(|id| format!("{}\n", process.objects[id].path)).collect();
                Value::Record([("contents", Value::text(maps))].into())
            }
            _ => built_in(name, arguments)?,
        })
    }

    fn spec(&self, module: &str) -> Option<Value<'t>> {
        let Some(found) = modules::find_spec(self.target, self.python, self.search_path(), module) else {
            // Among wheels, a module that is not given may still be installed by the time of the import.
            return self.target.site.is_none().then_some(Value::None);
        };
        let origin = found.file.map_or(Value::None, Value::text);
        Some(Value::Record([("origin", origin), ("submodule_search_locations", Value::texts(found.folders))].into()))
    }

    fn os_path(&self, function: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
        let (tree, path) = (&self.target.tree, arguments.text(0)?);
        let absolute = self.target.absolute(path);
        Some(match function {
            "join" => Value::text(join_all(&arguments.positional)?),
            "dirname" => Value::text(paths::parent(path)),
            "basename" => Value::text(paths::file_name(path)),
            "split" => Value::texts([paths::parent(path), paths::file_name(path)]),
            "splitext" => {
                let dot = paths::file_name(path).rfind('.').filter(|at| *at > 0);
                let (stem, suffix) = path.split_at(path.len() - dot.map_or(0, |at| paths::file_name(path).len() - at));
                Value::texts([stem, suffix])
            }
            "abspath" => Value::text(paths::normalize(&absolute)),
            "normpath" if path.starts_with('/') => Value::text(paths::normalize(path)),
            "expanduser" | "expandvars" if !path.contains(['~', '$']) => Value::text(path),
            "realpath" => Value::text(tree.as_real_as_possible(&absolute)),
            "isabs" => Value::Bool(path.starts_with('/')),
            "exists" => Value::Bool(tree.node(&absolute).is_some()),
            "isfile" => Value::Bool(tree.file(&absolute).is_some()),
            "isdir" => Value::Bool(tree.is_folder(&absolute)),
            _ => return None,
        })
    }
}

pub fn join_all(parts: &[Value]) -> Option<String> {
    parts.iter().try_fold(String::new(), |path, part| {
        Some(paths::join(&path, part.as_str()?)).filter(|path| path.len() <= limits::PATH)
    })
}

fn built_in<'t>(name: &str, arguments: &Arguments<'t>) -> Option<Value<'t>> {
    let Some(first) = arguments.positional.first() else {
        return matches!(name, "list" | "set" | "tuple").then(|| Value::list(Vec::new()));
    };
    Some(match name {
        "list" | "tuple" | "set" | "frozenset" | "iter" => Value::list(first.items()?),
        "reversed" => Value::list(first.items()?.into_iter().rev().collect()),
        "sorted" => {
            let mut items = first.items()?;
            items.sort_by_key(|item| item.as_str().map(str::to_owned));
            if arguments.get(usize::MAX, "reverse").and_then(Value::truth) == Some(true) {
                items.reverse();
            }
            Value::list(items)
        }
        "enumerate" => {
            Value::list((0..).zip(first.items()?).map(|(at, item)| Value::list(vec![Value::Int(at), item])).collect())
        }
        "next" => first.items()?.into_iter().next().or(arguments.positional.get(1).cloned())?,
        "len" => Value::Int(first.items().map(|items| items.len()).or(first.as_str().map(str::len))? as i64),
        "any" => Value::Bool(any(first.items()?.iter().map(Value::truth))?),
        "all" => Value::Bool(!any(first.items()?.iter().map(|item| item.truth().map(|truth| !truth)))?),
        "bool" => Value::Bool(first.truth()?),
        "int" => Value::Int(first.display()?.trim().parse().ok()?),
        "hasattr" => match (first, arguments.text(1)?) {
            (Value::Named(_), "setdlopenflags" | "getdlopenflags" | "RTLD_GLOBAL") => Value::Bool(true),
            (Value::Named(_), "add_dll_directory" | "frozen" | "_MEIPASS") => Value::Bool(false),
            _ => return None,
        },
        _ => return None,
    })
}
