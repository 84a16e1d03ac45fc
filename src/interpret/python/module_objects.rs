//! Makes the object for a module that has been found, and runs its code in it.

use std::sync::Arc;

use super::installation::{Location, Treatment};
use super::machine::{Eval, Interpreter};
use super::record::{Event, Lookup, Unfollowed, UnfollowedKind};
use super::value::{Frame, Home, Ref, Symbol, Value, name};
use crate::interpret::Site;
use crate::python::ir::Module;
use crate::python::{Script, SyntaxError};
use crate::tree::Content;

/// Python forgets a module that has failed, and runs it again for each import. After so many failures it is kept.
const MOST_RETRIES: usize = 4;

pub(super) fn module_frame(module: Ref, file: Symbol) -> Frame {
    let home = Home {
        enclosing: None,
        globals: module,
        file,
    };
    Frame {
        locals: module,
        home,
        ..Frame::default()
    }
}

impl Interpreter<'_> {
    /// A module that has not run yet, in `sys.modules`.
    pub(super) fn new_module(&mut self, name: Symbol, location: &Location) -> Ref {
        let module = self.instance(self.types.module, None);
        let is_package = !location.folders.is_empty();
        let package = if is_package {
            &name
        } else {
            name.rsplit_once('.').map_or("", |(package, _)| package)
        };
        let file = location
            .file
            .as_deref()
            .map_or(Value::None, |file| Value::Str(file.into()));
        self.set(module, name!("__name__"), Value::Str(name));
        self.set(module, name!("__package__"), Value::Str(package.into()));
        self.set(module, name!("__doc__"), Value::Inert);
        self.set(module, name!("__file__"), file);
        if is_package {
            let folders = self.strs(&location.folders);
            self.set(module, name!("__path__"), folders);
            if location.file.is_none() {
                self.set(module, name!(".is_namespace"), Value::None);
            }
        }
        self.set(self.types.modules, name, module.into());
        module
    }

    /// Whether a module that is kept though it has failed must run once more, since nothing would survive that now.
    pub(super) fn must_fail_again(&self, module: Value) -> bool {
        let has_failed = module
            .object()
            .is_some_and(|module| self.peek(module, name!(".has_failed")).is_some());
        has_failed && !self.is_undecided() && self.catchers.is_empty()
    }

    pub(super) fn is_namespace_package(&self, module: Ref) -> bool {
        self.peek(module, name!(".is_namespace")).is_some()
    }

    /// Runs a model of the standard library or a stand-in. What it does not define is unknown.
    pub fn run_model(&mut self, module: Ref, name: Symbol, model: Option<&Module>) -> Eval<()> {
        let frame = module_frame(module, format!("<{name}>").into());
        let body = model.map_or(&[][..], |model| &model.body);
        let result = self.module_body(name, frame, body);
        if self.peek(module, name!("__getattr__")).is_none() {
            self.open(module);
        }
        result
    }

    /// Runs the module in this interpreter, without looking for a shared import.
    pub fn import_located(&mut self, name: Symbol, location: &Location) -> Eval {
        let module = self.new_module(name, location);
        if let Some(file) = location.file.as_deref()
            && let Err(exit) = self.run_file(module, name, file.into())
        {
            self.failures.push(name);
            let failures = self
                .failures
                .iter()
                .filter(|failed| **failed == name)
                .count();
            if failures < MOST_RETRIES {
                self.remove(self.types.modules, name.into());
            } else {
                self.set(module, name!(".has_failed"), Value::None);
            }
            self.open(module);
            return Err(exit);
        }
        // A module may put another object in its place.
        Ok(self.peek(self.types.modules, name).unwrap_or(module.into()))
    }

    /// Runs a source or loads an extension, as the module `name`.
    pub fn run_file(&mut self, module: Ref, name: Symbol, file: Symbol) -> Eval<()> {
        self.record(Event::Source(file));
        if file.ends_with(".so") {
            return self.load_extension(module, name, file);
        }
        let Some(content) = self
            .host
            .files()
            .file(&file)
            .map(|file| file.content().clone())
        else {
            self.fail(name!("FileNotFoundError"), Value::Str(file))?;
            return Ok(());
        };
        // A program's source has any name, and so is kept as any script is.
        let script = match &content {
            Content::Python(script) => Some(script.clone()),
            Content::Data(text) if text.starts_with(b"#!") => Some(Arc::new(Script::new(text))),
            _ => None,
        };
        if let Some(script) = &script
            && let Some(error) = self.syntax_error(script, file)
        {
            self.open(module);
            return self.refuse_syntax(file, &error);
        }
        let reason = match (&script, &content) {
            (Some(script), _) => match script.module() {
                Ok(code) => return self.module_body(name, module_frame(module, file), &code.body),
                Err(reason) => reason,
            },
            (_, Content::Unreadable(reason)) => reason,
            _ => "it has no source",
        };
        self.record(Event::Gap(Unfollowed {
            site: Site { file, line: 0 },
            kind: UnfollowedKind::Unreadable(reason.to_owned()),
        }));
        self.open(module);
        Ok(())
    }

    fn syntax_error(&self, script: &Script, file: Symbol) -> Option<SyntaxError> {
        let is_checked = self.python.treatments.of(&file) == Treatment::Reviewed;
        if !is_checked && script.module().is_ok() {
            return None;
        }
        script.syntax_error(self.python.version)
    }

    fn refuse_syntax(&mut self, file: Symbol, error: &SyntaxError) -> Eval<()> {
        let frame = Frame {
            line: error.line,
            ..module_frame(Ref::default(), file)
        };
        let lookup = Lookup::Syntax(file, error.message.as_str().into());
        let (result, _) = self.in_frame(frame, |machine| {
            machine.lack(lookup, name!("SyntaxError"), &error.message)
        });
        result.map(drop)
    }
}
