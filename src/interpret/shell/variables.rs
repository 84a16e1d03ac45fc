//! Assignments, and the built-ins that declare, read into and unset variables.

use brush_parser::ast::{Assignment, AssignmentName, AssignmentValue};

use super::UNKNOWN;
use super::interpreter::Shell;
use super::options::{has_option, operands};
use super::state::{MOST_FIELDS, bounded, is_known, unknown};
use crate::gap::GapKind;

/// Whether the command's operands are assignments, which are neither split nor globbed.
pub fn is_declaration(command: &str) -> bool {
    matches!(
        command,
        "export" | "local" | "declare" | "typeset" | "readonly"
    )
}

impl Shell<'_> {
    pub fn assign(&mut self, assignment: &Assignment) {
        let name = match &assignment.name {
            AssignmentName::VariableName(name) => name,
            AssignmentName::ArrayElementName(name, _) => return self.state.set(name, unknown()),
        };
        let mut values = Vec::new();
        if assignment.append {
            values.clone_from(&self.state.variable(name).values);
        }
        match &assignment.value {
            AssignmentValue::Scalar(word) => {
                let value = values.concat() + &self.expand_assigned(&word.value);
                self.state.set(name, bounded(value));
            }
            AssignmentValue::Array(items) => {
                for (_, word) in items {
                    values.extend(self.expand_fields(&word.value));
                }
                values.truncate(MOST_FIELDS);
                self.state.variable(name).values = values;
            }
        }
    }

    /// `export`, `local` and their kin. `assignments` are those that the parser saw; expansion can put more in `arguments`.
    pub fn declare(&mut self, command: &str, arguments: &[String], assignments: &[&Assignment]) {
        let is_local =
            matches!(command, "local" | "declare" | "typeset") && !has_option(arguments, 'g');
        let exports =
            (command == "export" && !has_option(arguments, 'n')) || has_option(arguments, 'x');
        let mut names = Vec::new();
        // With `-f`, the names are those of functions.
        if !has_option(arguments, 'f') {
            for word in operands(arguments) {
                let name = word.split_once('=').map_or(word, |(name, _)| name);
                names.push(name.to_owned());
            }
            names.extend(
                assignments
                    .iter()
                    .map(|assignment| assignment.name.to_string()),
            );
        }
        for name in names {
            if is_local {
                self.make_local(&name);
            }
            if is_known(&name) {
                self.state.variable(&name).is_exported |= exports;
            } else {
                self.lose_track(GapKind::UnknownExport, None);
            }
        }
        for (name, value) in operands(arguments).filter_map(|word| word.split_once('=')) {
            self.state.set(name, value.to_owned());
        }
        for assignment in assignments {
            self.assign(assignment);
        }
        self.state.status = Some(0);
    }

    fn make_local(&mut self, name: &str) {
        let saved = self.state.save(name);
        if let Some(shadowed) = self.state.shadowed.last_mut() {
            shadowed.push(saved);
        }
    }

    pub fn unset(&mut self, arguments: &[String]) {
        let are_functions = has_option(arguments, 'f');
        for name in operands(arguments) {
            if are_functions {
                self.state.functions.remove(name);
            } else {
                self.state.variables.remove(name);
            }
        }
    }

    /// Only `read [-r] NAME` is followed, from a pipe whose text is known.
    pub fn read(&mut self, arguments: &[String]) {
        let Some(input) = self.state.input.take() else {
            return self.set_unknown(arguments);
        };
        let name = match arguments {
            [option, name] if option == "-r" => name,
            [name] if !name.starts_with('-') && !input.contains('\\') => name,
            _ => return self.set_unknown(arguments),
        };
        let (line, rest) = input.split_once('\n').unwrap_or((&input, ""));
        let separators = self.state.get("IFS").unwrap_or_default();
        let value = line.trim_matches(|c: char| c.is_ascii_whitespace() && separators.contains(c));
        self.state.set(name, value.to_owned());
        // A line without its end is read, but counts as the end of the input.
        self.state.status = Some(if input.contains('\n') { 0 } else { 1 });
        self.state.input = Some(rest.to_owned());
    }

    pub fn getopts(&mut self, arguments: &[String]) {
        self.set_unknown(arguments);
        self.state.set("OPTARG", unknown());
        // Unless the script's arguments may start with an option, there is none to read.
        let first = self.state.arguments.first();
        if first.is_none_or(|word| is_known(word) && !word.starts_with('-')) {
            self.state.status = Some(1);
        }
    }

    /// For a built-in that is not followed, and that sets the variables which its operands name.
    pub fn set_unknown(&mut self, arguments: &[String]) {
        for name in operands(arguments).filter_map(|word| word.split(['=', '+']).next()) {
            self.state.set(name, unknown());
        }
        self.state.status = None;
    }

    /// Code that could not be followed has run in this shell, and may have added to the search paths.
    pub fn lose_track(&mut self, kind: GapKind, name: Option<&str>) {
        self.gap(kind, name);
        for variable in ["PATH", "LD_LIBRARY_PATH"] {
            let list = match self.state.get(variable) {
                Some(list) => format!("{list}:{UNKNOWN}"),
                None => unknown(),
            };
            self.state.export(variable, list);
        }
        self.state.status = None;
    }
}
