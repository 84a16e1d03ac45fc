//! `export`, `local`, `declare`, `readonly` and `unset`.

use brush_parser::ast::{Assignment, AssignmentName, AssignmentValue};

use super::interpreter::{Shell, ShellFlow};
use super::modes::Dialect;
use super::options::{has_option, operands};
use super::values::{Conversion, ShellValue, Variable, as_one_word, is_known, is_name, unknown};
use super::variables::split_subscript;
use crate::gap::GapKind;

/// An operand of a declaration. All are expanded before the first takes effect.
enum Declared<'a> {
    Name,
    Text(String),
    /// An array, an element or `+=`.
    Compound(&'a Assignment),
}

/// The options of a declaration, spelt as those of `declare`. `None` if one is not followed.
fn letters_of(command: &str, arguments: &[String], dialect: Dialect) -> Option<String> {
    let options = arguments.iter().take_while(|word| word.starts_with('-'));
    let given: String = options
        .flat_map(|word| word.chars())
        .filter(|c| *c != '-')
        .collect();
    if arguments.iter().any(|word| word.starts_with('+'))
        || !given.chars().all(|letter| "aAgilnrux".contains(letter))
        || (dialect != Dialect::Bash && !given.is_empty())
    {
        return None;
    }
    match command {
        "export" if given.is_empty() => Some("gx".to_owned()),
        "export" => None,
        "readonly" => Some(given + "gr"),
        _ => Some(given),
    }
}

impl Shell<'_> {
    /// Whether the command's operands are assignments, which are neither split nor globbed.
    pub fn is_declaration(&self, command: &str) -> bool {
        match command {
            "export" | "local" | "readonly" => true,
            "declare" | "typeset" => matches!(self.state.dialect, Dialect::Bash | Dialect::Other),
            _ => false,
        }
    }

    /// `assignments` are those that the parser saw; expansion can put more in `arguments`.
    pub fn declare(
        &mut self,
        command: &str,
        arguments: &[String],
        assignments: &[&Assignment],
    ) -> ShellFlow {
        let is_listing = operands(arguments).next().is_none() && assignments.is_empty();
        if is_listing
            || ['p', 'f', 'F']
                .iter()
                .any(|letter| has_option(arguments, *letter))
        {
            self.ask_about_declared(command, arguments);
            return Ok(());
        }
        let letters = letters_of(command, arguments, self.state.dialect);
        let is_misplaced = command == "local" && self.state.shadowed.is_empty();
        let Some(letters) = letters else {
            self.not_modelled(command);
            return Ok(());
        };
        if is_misplaced {
            self.not_modelled("local outside a function");
            return Ok(());
        }
        let mut declared = Vec::new();
        for word in operands(arguments) {
            declared.push(match word.split_once('=') {
                Some((name, text)) => (name, Declared::Text(as_one_word(text))),
                None => (word, Declared::Name),
            });
        }
        for assignment in assignments {
            let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
                &assignment.name;
            declared.push(match (&assignment.name, &assignment.value) {
                (AssignmentName::VariableName(_), AssignmentValue::Scalar(word))
                    if !assignment.append =>
                {
                    (name, Declared::Text(self.expand_assigned(&word.value)))
                }
                _ => (name, Declared::Compound(assignment)),
            });
        }
        self.check_expansions()?;
        self.state.status = Some(0);
        for (name, value) in declared {
            self.declare_one(name, value, &letters)?;
        }
        Ok(())
    }

    /// The forms that list variables or speak of functions.
    fn ask_about_declared(&mut self, command: &str, arguments: &[String]) {
        if command == "export" && has_option(arguments, 'f') {
            for name in operands(arguments) {
                if let Some(function) = self.state.functions.get_mut(name) {
                    function.is_exported = true;
                }
            }
        }
        self.prints_unknown();
    }

    fn declare_one(&mut self, name: &str, value: Declared, letters: &str) -> ShellFlow {
        if !is_known(name) {
            self.lose_track(GapKind::UnknownExport, None);
            return Ok(());
        }
        if !is_name(name) {
            self.not_modelled("the declaration of what is no name");
            return Ok(());
        }
        if !letters.contains('g') {
            self.make_local(name, &value);
        } else if !letters.contains(['x', 'r']) && self.state.is_local(name) {
            self.not_modelled("declare -g");
        }
        if letters.contains('n') {
            let target = match value {
                Declared::Text(target) => target,
                _ => unknown(),
            };
            self.state.variable(name).value = ShellValue::Reference(target);
            return Ok(());
        }
        let name = &self.state.resolve(name).unwrap_or(name).to_owned();
        let old = self.value_of(name);
        let variable = self.state.variable(name);
        variable.value = match old {
            ShellValue::Unset if letters.contains('A') => {
                ShellValue::Associative(Default::default())
            }
            ShellValue::Text(_) if letters.contains('A') => ShellValue::unknown(),
            old => old,
        };
        if letters.contains(['l', 'u']) {
            variable.conversion = Conversion::Unknown;
        } else if letters.contains('i') {
            variable.conversion = Conversion::Integer;
        }
        variable.is_exported |= letters.contains('x');
        match value {
            Declared::Name => {}
            Declared::Text(text) if text.starts_with('(') && letters.contains(['a', 'A']) => {
                self.forget(name)
            }
            Declared::Text(text) => self.store(name, text),
            Declared::Compound(assignment) => {
                self.assign(assignment)?;
                self.state.status = Some(0);
            }
        }
        self.state.variable(name).is_read_only |= letters.contains('r');
        Ok(())
    }

    /// dash's new variable starts with the value of the one that it hides. bash's and BusyBox's start unset.
    fn make_local(&mut self, name: &str, value: &Declared) {
        let saved = self.state.save(name);
        let Some(shadowed) = self.state.shadowed.last_mut() else {
            return;
        };
        if shadowed.iter().any(|earlier| earlier.name == name) {
            return;
        }
        shadowed.push(saved);
        let dialect = self.state.dialect;
        let variable = self.state.variable(name);
        let value = match (dialect, value) {
            (Dialect::Dash, _) => return,
            // `local a=("${a[@]}")` reads the outer one.
            (_, Declared::Compound(assignment)) if !assignment.append => match &variable.value {
                ShellValue::Indexed(_) => variable.value.clone(),
                ShellValue::Text(_) if assignment.value.to_string().contains(name) => {
                    variable.value.clone()
                }
                _ => ShellValue::Unset,
            },
            (Dialect::Other, _) => ShellValue::unknown(),
            // An assignment in front of the call shows through.
            (_, Declared::Name) if variable.is_exported => ShellValue::unknown(),
            _ => ShellValue::Unset,
        };
        *variable = Variable {
            value,
            conversion: Conversion::None,
            ..*variable
        };
    }

    pub fn unset(&mut self, arguments: &[String]) {
        for word in operands(arguments) {
            if has_option(arguments, 'f') && is_known(word) {
                self.state.functions.remove(word);
            } else if has_option(arguments, 'n') {
                self.not_modelled("unset -n");
            } else if let Some((name, subscript)) = split_subscript(word) {
                self.store_element(name, subscript, None);
            } else {
                self.unset_variable(word, arguments);
            }
        }
    }

    fn unset_variable(&mut self, word: &str, arguments: &[String]) {
        let Some(name) = self.state.resolve(word).map(str::to_owned) else {
            return self.not_modelled("unset");
        };
        let is_declared = self.state.variables.contains_key(&name);
        if self.state.is_bash() && !is_declared && !has_option(arguments, 'v') {
            self.state.functions.remove(&name);
        }
        if self.state.variable(&name).is_read_only {
            return self.not_modelled("unset");
        }
        // In bash, unsetting a caller's local uncovers the variable that it hid.
        let is_callers = self.state.is_local(&name) && !self.state.is_innermost_local(&name);
        *self.state.variable(&name) = Variable::default();
        if is_callers {
            self.forget(&name);
        }
    }
}
