//! Calls: of the package's own functions, and of those that load a library or import a module.

use std::rc::Rc;

use super::statements::Exit;
use super::value::Value;
use super::{Action, Eval, Interpreter, SEARCH, Scope, methods};
use crate::loader::Mode;
use crate::paths;
use crate::python::ir::{Call, Expr, Function};

pub struct Arguments<'t> {
    pub positional: Vec<Value<'t>>,
    keywords: Vec<(&'t str, Value<'t>)>,
}

impl<'t> Arguments<'t> {
    pub fn get(&self, position: usize, keyword: &str) -> Option<&Value<'t>> {
        self.positional
            .get(position)
            .or_else(|| self.keywords.iter().find(|(name, _)| *name == keyword).map(|(_, v)| v))
    }

    pub fn text(&self, position: usize) -> Option<&str> {
        self.positional.get(position)?.as_str()
    }
}

/// Whether the call is `torch.ops.load_library` or `torch.classes.load_library`, which are methods around `CDLL`.
fn is_torch_loader(callee: &Expr) -> bool {
    let Expr::Attribute(owner, method) = callee else { return false };
    method == "load_library" && matches!(&**owner, Expr::Attribute(_, name) if name == "ops" || name == "classes")
}

impl<'t> Interpreter<'_, 't> {
    pub(super) fn call(&mut self, scope: usize, call: &'t Call) -> Eval<'t> {
        let callee = self.evaluate(scope, &call.callee)?;
        let mut arguments = Arguments { positional: self.evaluate_all(scope, &call.arguments)?, keywords: Vec::new() };
        for (name, value) in &call.keywords {
            arguments.keywords.push((name, self.evaluate(scope, value)?));
        }
        if is_torch_loader(&call.callee) {
            let real = arguments.text(0).map(|path| self.target.tree.as_real_as_possible(&self.target.absolute(path)));
            return self.preload(scope, call.line, &real.map_or(Value::Unknown, Value::text), 0);
        }
        if matches!(&call.callee, Expr::Attribute(_, name) | Expr::Name(name) if name.ends_with("glob")) {
            self.handle(SEARCH);
        }
        match callee {
            Value::Function(function, outer) => self.call_function(function, outer, &arguments),
            Value::Method(owner, name) => Ok(methods::call(self.target, &owner, name, &arguments).unwrap_or_default()),
            Value::Named(name) => self.call_named(scope, call.line, &name, &arguments),
            _ => Ok(Value::Unknown),
        }
    }

    /// `from package import module` first calls the package's `__getattr__`, which may preload for the module.
    pub(super) fn ask_package_for(&mut self, module: &str) {
        let hook = module
            .rsplit_once('.')
            .and_then(|(package, name)| Some((self.variable(*self.modules.get(package)?, "__getattr__")?, name)));
        if let Some((Value::Function(function, outer), name)) =
            hook.filter(|(hook, _)| matches!(hook, Value::Function(f, _) if f.loads))
        {
            let imported = self.imported.len();
            let _ = self.call_function(
                function,
                outer,
                &Arguments { positional: vec![Value::text(name)], keywords: Vec::new() },
            );
            self.forget_since(imported);
        }
    }

    fn call_function(&mut self, function: &'t Function, outer: usize, arguments: &Arguments<'t>) -> Eval<'t> {
        let scope = self.scopes.len();
        self.handle(2 * size_of::<Scope>() + size_of_val(&function.parameters[..]));
        self.scopes.push(Scope { outer: Some(outer), module: self.scopes[outer].module, ..Scope::default() });
        if let Some((name, before)) = &function.rest {
            let rest = arguments.positional.get(*before..).unwrap_or_default();
            self.handle(size_of_val(rest));
            self.set(scope, name, Value::list(rest.to_vec()));
        }
        for (position, (name, default)) in function.parameters.iter().enumerate() {
            let is_keyword_only = function.rest.as_ref().is_some_and(|(_, before)| position >= *before);
            let position = if is_keyword_only { usize::MAX } else { position };
            let value = match (arguments.get(position, name), default) {
                (Some(given), _) => given.clone(),
                (None, Some(default)) => self.evaluate(outer, default)?,
                (None, None) => Value::Unknown,
            };
            self.set(scope, name, value);
        }
        let outer_return = self.early_return.take();
        let flow = self.block(scope, &function.body);
        let early = std::mem::replace(&mut self.early_return, outer_return);
        // A call that made no scope of its own can leave nothing behind, unless it returns a closure.
        if self.scopes.len() == scope + 1 && !function.body.iter().any(|s| matches!(s, crate::python::ir::Stmt::Def(_)))
        {
            self.scopes[scope].variables = Default::default();
        }
        match (flow, early) {
            (Err(Exit::Raise(error)), None) => Err(error),
            (Err(Exit::Raise(_)), Some(early)) => Ok(early),
            (Err(Exit::Return(value)), early) => Ok(early.map_or(value.clone(), |early| value.either(early))),
            (_, early) => Ok(early.map_or(Value::None, |early| early.either(Value::None))),
        }
    }

    fn call_named(&mut self, scope: usize, line: u32, name: &str, arguments: &Arguments<'t>) -> Eval<'t> {
        match name {
            "ctypes.CDLL" | "ctypes.PyDLL" | "ctypes.cdll.LoadLibrary" | "ctypes.pydll.LoadLibrary" => {
                // A mode that is not known is most often RTLD_GLOBAL.
                let flags = arguments.get(1, "mode").map_or(0, |mode| mode.as_int().unwrap_or(0x100));
                self.preload(scope, line, arguments.get(0, "name").unwrap_or(&Value::Unknown), flags)
            }
            "importlib.import_module" | "__import__" => {
                let Some(module) = arguments.text(0) else { return Ok(Value::Unknown) };
                let relative = module.trim_start_matches('.');
                let package = arguments.get(1, "package").and_then(Value::as_str).unwrap_or_default();
                let imported = self.import(&Self::absolute_name(package, module.len() - relative.len(), relative))?;
                Ok(if name == "__import__" && module.contains('.') { Value::Unknown } else { imported })
            }
            "sys.setdlopenflags" => {
                self.dlopen_flags = arguments.get(0, "").and_then(Value::as_int).unwrap_or(0x102);
                Ok(Value::None)
            }
            "sys.exit" => Err(Rc::new(self.error("SystemExit"))),
            "os.listdir"
                if arguments.text(0).is_some_and(|path| !self.target.tree.is_folder(&self.target.absolute(path))) =>
            {
                Err(Rc::new(self.error("FileNotFoundError")))
            }
            _ if name.starts_with("cuda.pathfinder") && name.ends_with(".load_nvidia_dynamic_lib") => {
                self.pathfinder(scope, line, arguments.text(0))
            }
            _ => Ok(self.library_call(name, arguments).unwrap_or_default()),
        }
    }

    /// `ctypes.CDLL`, whose caller is `_ctypes`, or the interpreter where that is built in.
    fn preload(&mut self, scope: usize, line: u32, name: &Value<'t>, flags: i64) -> Eval<'t> {
        self.handle(SEARCH);
        let file = self.scopes[self.scopes[scope].module].file.to_string();
        let Some(name) = name.as_str().filter(|name| !name.is_empty()) else {
            if !matches!(name, Value::None | Value::Str(_)) && self.target.is_reviewed(&file) {
                let place = self.place(scope, line);
                self.runner.gaps.push(crate::simulate::trace::Gap {
                    text: format!("{place} loads a library whose name cannot be worked out"),
                    loads_before: None,
                });
                // Only the package's own code is likely to be preloading for it.
                let top = |module: &str| module.split('.').next().map(str::to_owned);
                let own = self.scopes.first().and_then(|first| top(&first.name));
                if own == top(&self.scopes[self.scopes[scope].module].name) {
                    let next = self.runner.steps.next_idx();
                    self.runner.gaps.last_mut().into_iter().for_each(|gap| gap.loads_before = Some(next));
                }
            }
            return Ok(Value::Unknown);
        };
        let caller = self.import_standard("ctypes").unwrap_or(crate::loader::ObjectId::PROGRAM);
        // ctypes adds RTLD_NOW, but glibc goes by the lazy bit alone.
        let mode = Mode { lazy: flags & 1 != 0, ..Mode::from_flags(flags) };
        let handle = self.load(Action::Preload(file.into(), line), caller, name, mode)?;
        if self.uncertain > 0 {
            self.assume_it_runs(scope, line, name);
        }
        Ok(handle)
    }

    /// cuda-pathfinder takes a loaded copy, then a wheel's, then conda's, then the system's, then `CUDA_HOME`'s.
    fn pathfinder(&mut self, scope: usize, line: u32, short_name: Option<&str>) -> Eval<'t> {
        let Some(stem) = short_name.map(|name| format!("lib{name}")) else {
            return self.preload(scope, line, &Value::Unknown, 0);
        };
        let (target, process) = (self.target, &self.runner.process);
        let loaded = process
            .objects
            .indices()
            .find(|id| process.objects[*id].is_live() && paths::stem(process.objects[*id].name()) == stem);
        if loaded.is_some() {
            return Ok(Value::Opaque);
        }
        let in_folder = |folder: String| target.tree.glob(&format!("{folder}/{stem}.so*")).into_iter().next();
        let wheels = self
            .search_path()
            .into_iter()
            .flat_map(|site| ["nvidia/*/lib*", "nvidia/*/*/lib*", "*/lib"].map(|f| paths::join(&site, f)));
        let conda = target.variable("CONDA_PREFIX").map(|prefix| paths::join(prefix, "lib"));
        let installed = wheels.chain(conda).find_map(in_folder);
        let sonames =
            target.binaries.starting(&format!("{stem}.so.")).map(|(name, _)| name.to_owned()).min_by_key(String::len);
        let home = || in_folder(paths::join(target.variable("CUDA_HOME").or(target.variable("CUDA_PATH"))?, "lib*"));
        match installed.or_else(home).or(sonames) {
            Some(name) => self.preload(scope, line, &Value::text(name), 0x100),
            None => Err(Rc::new(self.error("DynamicLibNotFoundError"))),
        }
    }
}
