//! `$name` and the forms of `${...}`.

use brush_parser::word::{
    Parameter, ParameterExpr as Expr, ParameterTestType, SpecialParameter as Special,
};

use super::conditions::is_empty;
use super::fields::WordFields;
use super::interpreter::{Jump, Shell};
use super::modes::{Dialect, Setting};
use super::values::{
    ANY_WORDS, as_one_word, is_known, is_name, is_one_word, is_wholly_unknown, unknown,
};
use super::{Refused, UNKNOWN};
use crate::gap::GapKind;

/// They say where the image's own files are, so a script cannot expect its user to pass them.
const SEARCH_PATHS: [&str; 12] = [
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
    "MANPATH",
    "CMAKE_PREFIX_PATH",
    "PYTHONPATH",
    "CLASSPATH",
    "NODE_PATH",
    "PERL5LIB",
    "RUBYLIB",
];

/// The test in `${name-word}`, `${name:-word}` and their kin.
fn is_absent(values: &[String], test: &ParameterTestType) -> Option<bool> {
    let text = values.join(" ");
    match test {
        _ if is_wholly_unknown(&text) => None,
        ParameterTestType::UnsetOrNull => is_empty(&text),
        ParameterTestType::Unset => Some(values.is_empty()),
    }
}

/// For `$@`, `$*` and their kin for arrays: whether quotes join the values into one word.
pub fn joins_values(parameter: &Parameter) -> Option<bool> {
    match parameter {
        Parameter::Special(Special::AllPositionalParameters { concatenate })
        | Parameter::NamedWithAllIndices { concatenate, .. } => Some(*concatenate),
        _ => None,
    }
}

impl Shell<'_> {
    /// No value for a parameter that is unset, and any number for `$@` and arrays. `is_indirect` is `${!name}`.
    fn look_up(&mut self, parameter: &Parameter, is_indirect: bool) -> Vec<String> {
        let values = self.values_of(parameter);
        match &values[..] {
            _ if !is_indirect => values,
            _ if !self.state.is_bash() => vec![unknown()],
            _ if matches!(parameter, Parameter::Named(name) if self.state.resolve(name) != Some(name)) =>
            {
                vec![unknown()]
            }
            [name] if is_name(name) => self.values_of(&Parameter::Named(name.clone())),
            [word] if let Ok(number) = word.parse() => {
                self.values_of(&Parameter::Positional(number))
            }
            _ => vec![ANY_WORDS.to_owned()],
        }
    }

    /// As `look_up`, where `set -u` forbids an unset parameter.
    pub fn require(&mut self, parameter: &Parameter, is_indirect: bool) -> Vec<String> {
        let values = self.look_up(parameter, is_indirect);
        if !values.is_empty() || joins_values(parameter).is_some() {
            return values;
        }
        let forbids = self.state.setting(Setting::NoUnset);
        match parameter {
            _ if forbids == Some(false) => values,
            Parameter::Named(name) if !is_indirect && SEARCH_PATHS.contains(&name.as_str()) => {
                if forbids.is_some() {
                    self.stop_at_unset(name);
                } else {
                    self.perhaps(|shell| shell.stop_at_unset(name));
                }
                values
            }
            _ => self.needs_input(),
        }
    }

    fn stop_at_unset(&mut self, name: &str) {
        if !self.state.must_end {
            self.state.must_end = self.stop(name, Refused::Unset).is_err();
        }
    }

    /// The shell ends here unless the parameter is given at run time.
    fn needs_input(&mut self) -> Vec<String> {
        if !self.state.is_undecided {
            self.gap(GapKind::ScriptNeedsInput, None);
        }
        let status = self.state.status.take();
        self.may_jump(Jump::Exit);
        self.state.status = status;
        vec![unknown()]
    }

    fn values_of(&mut self, parameter: &Parameter) -> Vec<String> {
        let arguments = &self.state.arguments;
        let value = match parameter {
            Parameter::Positional(0) => Some(self.state.name.clone()),
            Parameter::Positional(number) => {
                let mut leading = arguments.iter().take(*number as usize);
                if leading.all(|word| is_one_word(word)) {
                    arguments.get(*number as usize - 1).cloned()
                } else {
                    Some(unknown())
                }
            }
            Parameter::Special(Special::AllPositionalParameters { .. }) => {
                return arguments.clone();
            }
            Parameter::Special(special) => Some(self.special_value(special)),
            Parameter::Named(name) => self.value_of(name).first().map(as_one_word),
            _ if !self.state.is_bash() => return vec![ANY_WORDS.to_owned()],
            Parameter::NamedWithAllIndices { name, .. } => return self.value_of(name).words(),
            Parameter::NamedWithIndex { name, index } => self.element(name, index),
        };
        Vec::from_iter(value)
    }

    fn special_value(&self, special: &Special) -> String {
        let state = &self.state;
        match special {
            Special::ShellName => state.name.clone(),
            Special::PositionalParameterCount
                if state.arguments.iter().all(|word| is_one_word(word)) =>
            {
                state.arguments.len().to_string()
            }
            Special::LastExitStatus => state.status.map_or_else(unknown, |code| code.to_string()),
            _ => unknown(),
        }
    }

    /// If `word` is `$-`, enough of it to tell whether it has the `i` of an interactive shell, as profiles ask.
    pub fn interactive_flag(&self, word: &str) -> Option<String> {
        if word.trim_matches('"') != "$-" {
            return None;
        }
        Some(
            if self.state.get("PS1").is_some() {
                "i"
            } else {
                ""
            }
            .to_owned(),
        )
    }

    pub fn expand_parameter(
        &mut self,
        fields: &mut WordFields,
        expression: &Expr,
        is_quoted: bool,
    ) {
        let (parameter, values) = match expression {
            // To dash, `$@` is always set.
            Expr::UseDefaultValues {
                parameter,
                test_type: ParameterTestType::Unset,
                ..
            }
            | Expr::UseAlternativeValue {
                parameter,
                test_type: ParameterTestType::Unset,
                ..
            } if joins_values(parameter).is_some() && !self.state.is_bash() => {
                (parameter, vec![ANY_WORDS.to_owned()])
            }
            Expr::Parameter {
                parameter,
                indirect,
            } => (parameter, self.require(parameter, *indirect)),
            Expr::UseDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value,
            } => {
                let values = self.look_up(parameter, *indirect);
                match is_absent(&values, test_type) {
                    Some(true) => {
                        return self.expand_operand(fields, default_value.as_deref(), is_quoted);
                    }
                    Some(false) => {}
                    None => drop(self.possible_operand(default_value.as_deref())),
                }
                (parameter, values)
            }
            Expr::UseAlternativeValue {
                parameter,
                indirect,
                test_type,
                alternative_value,
            } => {
                let word = alternative_value.as_deref();
                match is_absent(&self.look_up(parameter, *indirect), test_type) {
                    Some(false) => return self.expand_operand(fields, word, is_quoted),
                    Some(true) => (parameter, Vec::new()),
                    None => (parameter, vec![self.possible_operand(word)]),
                }
            }
            Expr::AssignDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value,
            } => {
                if is_absent(&self.look_up(parameter, *indirect), test_type) == Some(true) {
                    self.assign_default(expression, default_value.as_deref(), is_quoted);
                }
                (parameter, self.look_up(parameter, *indirect))
            }
            Expr::IndicateErrorIfNullOrUnset {
                parameter,
                indirect,
                test_type,
                ..
            } => {
                let mut values = self.look_up(parameter, *indirect);
                if is_absent(&values, test_type) == Some(true) {
                    values = self.needs_input();
                    if let Parameter::Named(name) = parameter {
                        self.forget(name);
                    }
                }
                (parameter, values)
            }
            _ => return self.expand_edit(fields, expression, is_quoted),
        };
        self.push_parameter(fields, joins_values(parameter), &values, is_quoted);
    }

    fn assign_default(&mut self, expression: &Expr, word: Option<&str>, is_quoted: bool) {
        let Expr::AssignDefaultValues {
            parameter: Parameter::Named(name),
            indirect: false,
            ..
        } = expression
        else {
            return self.not_modelled("${...=...}");
        };
        let mut fields = WordFields::default();
        self.expand_operand(&mut fields, word, is_quoted);
        self.store(name, fields.into_text());
    }

    /// The operand of a test that is not decided. In `dir${LIST:+:$LIST}`, it is any further entries of a list.
    fn possible_operand(&mut self, word: Option<&str>) -> String {
        let text = self.perhaps(|shell| shell.expand_text(word.unwrap_or_default()));
        let is_entries = !is_known(&text) && text.trim_matches(':') == unknown();
        if is_entries {
            text
        } else {
            UNKNOWN.to_string()
        }
    }

    /// `joins` is `None` for a parameter that is no list.
    pub fn push_parameter(
        &self,
        fields: &mut WordFields,
        joins: Option<bool>,
        values: &[String],
        is_quoted: bool,
    ) {
        let is_split = fields.separators.is_some();
        let glue: String = self.separators().chars().take(1).collect();
        let glue = match joins {
            Some(false) if is_split => return fields.push_values(values, is_quoted),
            Some(true) if is_split && !is_quoted => return fields.push_values(values, is_quoted),
            Some(true) => glue,
            _ if glue == " " || self.state.dialect == Dialect::Bash => " ".to_owned(),
            _ => unknown(),
        };
        if values.len() > 1 && !values.iter().all(|value| is_one_word(value)) {
            return fields.push_value(&unknown(), is_quoted);
        }
        fields.push_value(&as_one_word(&values.join(&glue)), is_quoted);
    }
}
