//! `exec`, `eval` and `__import__`: the built-ins that run code which a string names or holds.
//!
//! The model of `compile` returns its source, so a string is all that there is to run.

use crate::interpret::python::branches::Flow;
use crate::interpret::python::calls::Arguments;
use crate::interpret::python::imports::absolute_name;
use crate::interpret::python::machine::{Eval, Interpreter};
use crate::interpret::python::record::UnfollowedKind;
use crate::interpret::python::value::{Frame, HOLE, Home, Ref, Symbol, Value, name};
use crate::python::ir::{Module, StmtKind};
use crate::python::top_of;

/// A parsed string, and the frame to run it in.
struct Snippet {
    module: Module,
    frame: Frame,
}

impl Interpreter<'_> {
    pub(super) fn exec(&mut self, arguments: &Arguments) -> Eval {
        let source = self.plain(arguments.at(0)).whole_text();
        let Some(Snippet { module, frame }) = self.snippet(source, arguments) else {
            // Statements that are not known may define any variable.
            if let Some(locals) = self.snippet_locals(arguments) {
                self.open(locals);
            }
            return Ok(self.unknown_call(&Arguments::default()));
        };
        let (flow, _) = self.in_frame(frame, |machine| machine.block(&module.body));
        // Python refuses to compile a `return` or a `break` here.
        if flow? != Flow::Next {
            return self.fail(name!("SyntaxError"), Value::Unknown);
        }
        Ok(Value::None)
    }

    pub(super) fn eval(&mut self, arguments: &Arguments) -> Eval {
        let source = self.plain(arguments.at(0)).whole_text().map(str::trim);
        let Some(Snippet { module, frame }) = self.snippet(source, arguments) else {
            return Ok(self.unknown_call(&Arguments::default()));
        };
        let (result, _) = self.in_frame(frame, |machine| {
            if let [only] = &module.body[..]
                && let StmtKind::Expr(expr) = &only.kind
            {
                return machine.evaluate(expr);
            }
            machine.block(&module.body)?;
            Ok(Value::Unknown)
        });
        result
    }

    /// `None` where the source or a namespace is not known, or the source does not parse.
    fn snippet(&mut self, source: Option<&str>, arguments: &Arguments) -> Option<Snippet> {
        let source = source?;
        self.charge(source.len());
        let module = crate::python::parse(source).ok()?;
        let globals = match arguments.unless_none(1, "globals") {
            Some(given) => self.container(given)?,
            None => self.frame.home.globals,
        };
        let locals = self.snippet_locals(arguments)?;
        let enclosing = if arguments.positional.len() == 1 {
            self.frame.home.enclosing
        } else {
            None
        };
        let frame = Frame {
            locals,
            home: Home {
                enclosing,
                globals,
                file: name!("<string>"),
            },
            ..Frame::default()
        };
        Some(Snippet { module, frame })
    }

    fn snippet_locals(&mut self, arguments: &Arguments) -> Option<Ref> {
        let globals = arguments.unless_none(1, "globals");
        match arguments.unless_none(2, "locals").or(globals) {
            Some(given) => self.container(given),
            None => self.visible_locals().ok(),
        }
    }

    /// `__import__(name, globals, locals, fromlist, level)`.
    pub(super) fn import_function(&mut self, arguments: &Arguments) -> Eval {
        let level = arguments.get(4, "level").and_then(Value::int);
        let level = level.unwrap_or(0).max(0) as usize;
        let Some(name) = self.module_to_import(arguments, level) else {
            if !self.is_left_out_of_trial() && !self.is_undecided() {
                self.gap(UnfollowedKind::UnknownModule);
            }
            return Ok(self.skipped_call(arguments));
        };
        let module = self.import_possibly_guessed(name)?;
        let members = match arguments.unless_none(3, "fromlist") {
            Some(list) => self.collect(list)?,
            None => Vec::new(),
        };
        for member in members.iter().filter_map(|member| member.whole_text()) {
            if !matches!(member, "*" | "") {
                self.listed_member(module, name, member.into())?;
            }
        }
        // Without a list of members, `__import__("a.b")` returns `a`.
        if members.is_empty() && level == 0 && module.is_known() {
            return self.import(top_of(&name).into());
        }
        Ok(module)
    }

    /// The absolute name of the module, if all of it is known.
    fn module_to_import(&self, arguments: &Arguments, level: usize) -> Option<Symbol> {
        let given = self.plain(arguments.get(0, "name")?).text()?;
        let globals = arguments
            .get(1, "globals")
            .and_then(|globals| self.container(globals));
        let package = globals.and_then(|globals| self.peek(globals, name!("__package__"))?.text());
        let name = absolute_name(package.unwrap_or_default(), level, given);
        if name.contains(HOLE) {
            None
        } else {
            Some(name)
        }
    }

    /// If the name is a guess, the import may not take place, and its result is a guess too.
    fn import_possibly_guessed(&mut self, name: Symbol) -> Eval {
        if !std::mem::take(&mut self.is_guess) {
            return self.import(name);
        }
        let module = self.perhaps(|machine| machine.import(name))?;
        self.is_guess = true;
        Ok(module.unwrap_or_default())
    }
}
