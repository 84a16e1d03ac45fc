//! `$name` and the forms of `${...}`.

use brush_parser::word::{
    Parameter, ParameterExpr as Expr, ParameterTestType, SpecialParameter as Special,
    SubstringMatchKind,
};

use super::UNKNOWN;
use super::fields::WordFields;
use super::interpreter::Shell;
use super::state::{is_known, unknown};
use crate::base::glob::Glob;

/// The shell sets these to values that only the running one knows.
const SET_AT_RUN_TIME: [&str; 8] = [
    "HOSTNAME",
    "RANDOM",
    "PPID",
    "SECONDS",
    "LINENO",
    "FUNCNAME",
    "BASH_REMATCH",
    "BASH_VERSINFO",
];
/// Bounds the size of what `${name//old/new}` may build.
const LONGEST_REPLACED: usize = 1 << 20;

/// The test in `${name-word}`, `${name:-word}` and their kin. A value that is not known is taken to be there.
fn is_absent(values: &[String], test: &ParameterTestType) -> bool {
    match test {
        ParameterTestType::UnsetOrNull => values.iter().all(String::is_empty),
        ParameterTestType::Unset => values.is_empty(),
    }
}

/// Whether it gives no field at all when it is empty, even in quotes.
fn is_list(parameter: &Parameter) -> bool {
    matches!(
        parameter,
        Parameter::Special(Special::AllPositionalParameters { .. })
            | Parameter::NamedWithAllIndices { .. }
    )
}

/// `%`, `%%`, `#` or `##`, whichever `expression` is.
fn remove_affix<'t>(expression: &Expr, text: &'t str, pattern: &Glob) -> &'t str {
    let cuts = (0..=text.len()).filter(|at| text.is_char_boundary(*at));
    let mut before_suffix = cuts
        .clone()
        .filter(|at| pattern.matches(&text[*at..]))
        .map(|at| &text[..at]);
    let mut after_prefix = cuts
        .filter(|at| pattern.matches(&text[..*at]))
        .map(|at| &text[at..]);
    let kept = match expression {
        Expr::RemoveSmallestSuffixPattern { .. } => before_suffix.next_back(),
        Expr::RemoveLargestSuffixPattern { .. } => before_suffix.next(),
        Expr::RemoveSmallestPrefixPattern { .. } => after_prefix.next(),
        _ => after_prefix.next_back(),
    };
    kept.unwrap_or(text)
}

/// `${name/old/new}` and `${name//old/new}`, where `old` has no wildcard.
fn replace(text: &str, old: &str, new: &str, kind: &SubstringMatchKind) -> Option<String> {
    let is_plain = is_known(old) && !old.is_empty() && !old.contains(['*', '?', '[']);
    if !is_plain || text.len() * new.len() >= LONGEST_REPLACED {
        return None;
    }
    match kind {
        SubstringMatchKind::FirstOccurrence => Some(text.replacen(old, new, 1)),
        SubstringMatchKind::Anywhere => Some(text.replace(old, new)),
        _ => None,
    }
}

impl Shell<'_> {
    /// No value for a parameter that is unset, and any number for `$@` and arrays. `is_indirect` is `${!name}`.
    fn look_up(&mut self, parameter: &Parameter, is_indirect: bool) -> Vec<String> {
        let values = self.values_of(parameter);
        match values.first() {
            Some(name) if is_indirect && is_known(name) => {
                self.values_of(&Parameter::Named(name.clone()))
            }
            _ => values,
        }
    }

    fn values_of(&mut self, parameter: &Parameter) -> Vec<String> {
        match parameter {
            Parameter::Positional(0) => vec![self.state.name.clone()],
            Parameter::Positional(number) => {
                Vec::from_iter(self.state.arguments.get(*number as usize - 1).cloned())
            }
            Parameter::Special(special) => self.special_values(special),
            Parameter::Named(name) => self.elements(name).into_iter().take(1).collect(),
            Parameter::NamedWithAllIndices {
                name,
                concatenate: false,
            } => self.elements(name),
            Parameter::NamedWithAllIndices { name, .. } => vec![self.elements(name).join(" ")],
            Parameter::NamedWithIndex { name, index } => {
                let elements = self.elements(name);
                match self.count(index) {
                    Some(index) => Vec::from_iter(elements.into_iter().nth(index)),
                    None => vec![unknown()],
                }
            }
        }
    }

    fn special_values(&self, special: &Special) -> Vec<String> {
        let state = &self.state;
        let value = match special {
            Special::ShellName => state.name.clone(),
            Special::AllPositionalParameters { concatenate: false } => {
                return state.arguments.clone();
            }
            Special::AllPositionalParameters { .. } => state.arguments.join(" "),
            Special::PositionalParameterCount
                if state.arguments.iter().all(|word| is_known(word)) =>
            {
                state.arguments.len().to_string()
            }
            Special::LastExitStatus => state.status.map_or_else(unknown, |code| code.to_string()),
            // Profiles look for the `i` of an interactive shell.
            Special::CurrentOptionFlags if state.get("PS1").is_some() => "hi".to_owned(),
            Special::CurrentOptionFlags => "h".to_owned(),
            _ => unknown(),
        };
        vec![value]
    }

    /// All values of a variable, whether the script has set it or the shell does.
    fn elements(&self, name: &str) -> Vec<String> {
        let state = &self.state;
        if let Some(variable) = state.variables.get(name) {
            return variable.values.clone();
        }
        let value = match name {
            "BASH_SOURCE"
                if state.is_bash
                    && let Some(site) = &state.site =>
            {
                site.script.clone()
            }
            "BASH" | "BASH_VERSION" if state.is_bash => format!("5{UNKNOWN}"),
            "UID" | "EUID" if state.is_bash => self.user_id(),
            "OSTYPE" if state.is_bash => "linux-gnu".to_owned(),
            "OPTIND" => "1".to_owned(),
            _ if SET_AT_RUN_TIME.contains(&name) => unknown(),
            _ => return Vec::new(),
        };
        vec![value]
    }

    /// An index, offset or length. A negative one is not followed.
    fn count(&mut self, expression: &str) -> Option<usize> {
        self.arithmetic(expression)?.try_into().ok()
    }

    pub fn expand_parameter(
        &mut self,
        fields: &mut WordFields,
        expression: &Expr,
        is_quoted: bool,
    ) {
        let (parameter, values) = match expression {
            Expr::Parameter {
                parameter,
                indirect,
            } => (parameter, self.look_up(parameter, *indirect)),
            Expr::UseDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value,
            } => {
                let values = self.look_up(parameter, *indirect);
                if is_absent(&values, test_type) {
                    return self.expand_operand(fields, default_value.as_deref(), is_quoted);
                }
                (parameter, values)
            }
            Expr::UseAlternativeValue {
                parameter,
                indirect,
                test_type,
                alternative_value,
            } => {
                if !is_absent(&self.look_up(parameter, *indirect), test_type) {
                    return self.expand_operand(fields, alternative_value.as_deref(), is_quoted);
                }
                (parameter, Vec::new())
            }
            Expr::AssignDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value,
            } => {
                if is_absent(&self.look_up(parameter, *indirect), test_type)
                    && let Parameter::Named(name) = parameter
                {
                    let value = self.expand_text(default_value.as_deref().unwrap_or_default());
                    self.state.set(name, value);
                }
                (parameter, self.look_up(parameter, *indirect))
            }
            // What a script insists on with `${name:?}` is given at run time.
            Expr::IndicateErrorIfNullOrUnset {
                parameter,
                indirect,
                test_type,
                ..
            } => {
                let mut values = self.look_up(parameter, *indirect);
                if is_absent(&values, test_type) {
                    values = vec![unknown()];
                }
                (parameter, values)
            }
            _ => {
                let value = self.computed(expression).unwrap_or_else(unknown);
                return fields.push_value(&value, is_quoted);
            }
        };
        if values.is_empty() && !is_list(parameter) {
            fields.push_value("", is_quoted);
        }
        fields.push_values(&values, is_quoted);
    }

    fn known_value(&mut self, parameter: &Parameter, is_indirect: bool) -> Option<String> {
        let text = self.look_up(parameter, is_indirect).join(" ");
        is_known(&text).then_some(text)
    }

    /// The forms that compute with the value. `None` is a result that is not known.
    fn computed(&mut self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::ParameterLength {
                parameter,
                indirect,
            } => {
                let length = match parameter {
                    Parameter::NamedWithAllIndices { .. } => self.values_of(parameter).len(),
                    _ => self.known_value(parameter, *indirect)?.chars().count(),
                };
                Some(length.to_string())
            }
            Expr::RemoveSmallestSuffixPattern {
                parameter,
                indirect,
                pattern,
            }
            | Expr::RemoveLargestSuffixPattern {
                parameter,
                indirect,
                pattern,
            }
            | Expr::RemoveSmallestPrefixPattern {
                parameter,
                indirect,
                pattern,
            }
            | Expr::RemoveLargestPrefixPattern {
                parameter,
                indirect,
                pattern,
            } => {
                let text = self.known_value(parameter, *indirect)?;
                let pattern = self.expand_pattern(pattern.as_deref().unwrap_or_default())?;
                Some(remove_affix(expression, &text, &pattern).to_owned())
            }
            Expr::Substring {
                parameter: parameter @ (Parameter::Named(_) | Parameter::Positional(_)),
                indirect,
                offset,
                length,
            } => {
                let text = self.known_value(parameter, *indirect)?;
                let start = self.count(&offset.value)?;
                let length = match length {
                    Some(length) => self.count(&length.value)?,
                    None => usize::MAX,
                };
                Some(text.chars().skip(start).take(length).collect())
            }
            Expr::ReplaceSubstring {
                parameter,
                indirect,
                pattern,
                replacement,
                match_kind,
            } => {
                let text = self.known_value(parameter, *indirect)?;
                let old = self.expand_text(pattern);
                let new = self.expand_text(replacement.as_deref().unwrap_or_default());
                replace(&text, &old, &new, match_kind)
            }
            Expr::LowercasePattern {
                parameter,
                indirect,
                pattern,
            } if pattern.iter().all(String::is_empty) => {
                Some(self.known_value(parameter, *indirect)?.to_lowercase())
            }
            Expr::UppercasePattern {
                parameter,
                indirect,
                pattern,
            } if pattern.iter().all(String::is_empty) => {
                Some(self.known_value(parameter, *indirect)?.to_uppercase())
            }
            _ => None,
        }
    }
}
