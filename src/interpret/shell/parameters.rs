//! `$name` and the forms of `${...}`.

use brush_parser::word::{
    Parameter, ParameterExpr as Expr, ParameterTestType, SpecialParameter as Special,
    SubstringMatchKind,
};

use super::UNKNOWN;
use super::state::{Shell, is_known};
use super::words::Fields;

impl Shell<'_> {
    /// No value for a parameter that is unset, and any number for `$@` and arrays.
    fn look_up(&mut self, parameter: &Parameter, is_indirect: bool) -> Vec<String> {
        let (state, unknown) = (&self.state, || UNKNOWN.to_string());
        let all = |name: &str| match (name, state.variables.get(name)) {
            (_, Some(variable)) => variable.values.clone(),
            ("BASH_SOURCE", _) if state.is_bash => {
                state.site.iter().map(|(file, _)| file.clone()).collect()
            }
            ("BASH" | "BASH_VERSION", _) if state.is_bash => vec![format!("5{UNKNOWN}")],
            ("UID" | "EUID", _) if state.is_bash => vec![self.user_id()],
            ("OSTYPE", _) if state.is_bash => vec!["linux-gnu".to_owned()],
            ("OPTIND", _) => vec!["1".to_owned()],
            (
                "HOSTNAME" | "RANDOM" | "PPID" | "SECONDS" | "LINENO" | "FUNCNAME" | "BASH_REMATCH"
                | "BASH_VERSINFO",
                _,
            ) => vec![unknown()],
            _ => Vec::new(),
        };
        let values = match parameter {
            Parameter::Positional(0) | Parameter::Special(Special::ShellName) => {
                vec![state.name.clone()]
            }
            Parameter::Positional(at) => state
                .arguments
                .get(*at as usize - 1)
                .cloned()
                .into_iter()
                .collect(),
            Parameter::Special(Special::AllPositionalParameters { concatenate: false }) => {
                state.arguments.clone()
            }
            Parameter::Special(Special::AllPositionalParameters { .. }) => {
                vec![state.arguments.join(" ")]
            }
            Parameter::Special(Special::PositionalParameterCount)
                if state.arguments.iter().all(|own| is_known(own)) =>
            {
                vec![state.arguments.len().to_string()]
            }
            Parameter::Special(Special::LastExitStatus) => {
                vec![state.status.map_or_else(unknown, |own| own.to_string())]
            }
            Parameter::Special(Special::CurrentOptionFlags) => {
                vec![
                    if state.get("PS1").is_some() {
                        "hi"
                    } else {
                        "h"
                    }
                    .to_owned(),
                ]
            }
            Parameter::Special(_) => vec![unknown()],
            Parameter::Named(name) => all(name).into_iter().take(1).collect(),
            Parameter::NamedWithAllIndices {
                name,
                concatenate: false,
            } => all(name),
            Parameter::NamedWithAllIndices { name, .. } => vec![all(name).join(" ")],
            Parameter::NamedWithIndex { name, index } => {
                match (all(name), self.arithmetic(index).map(usize::try_from)) {
                    (values, Some(Ok(at))) => values.into_iter().skip(at).take(1).collect(),
                    _ => vec![unknown()],
                }
            }
        };
        match values.first().filter(|name| is_indirect && is_known(name)) {
            Some(name) => self.look_up(&Parameter::Named(name.clone()), false),
            None => values,
        }
    }

    pub fn parameter(&mut self, fields: &mut Fields, expression: &Expr, is_quoted: bool) {
        // A value that is not known is taken to be there.
        let is_absent = |values: &[String], test: &ParameterTestType| {
            values.is_empty()
                || (matches!(test, ParameterTestType::UnsetOrNull) && values.concat().is_empty())
        };
        let (parameter, values) = match expression {
            Expr::Parameter {
                parameter,
                indirect,
            } => (parameter, self.look_up(parameter, *indirect)),
            Expr::UseDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value: word,
            }
            | Expr::UseAlternativeValue {
                parameter,
                indirect,
                test_type,
                alternative_value: word,
            } => {
                let (values, is_default) = (
                    self.look_up(parameter, *indirect),
                    matches!(expression, Expr::UseDefaultValues { .. }),
                );
                if is_absent(&values, test_type) == is_default {
                    fields.value("", is_quoted);
                    return self.expand_operand(
                        fields,
                        word.as_deref().unwrap_or_default(),
                        is_quoted,
                    );
                }
                (parameter, if is_default { values } else { Vec::new() })
            }
            Expr::AssignDefaultValues {
                parameter,
                indirect,
                test_type,
                default_value,
            } => {
                if let (Parameter::Named(name), true) = (
                    parameter,
                    is_absent(&self.look_up(parameter, *indirect), test_type),
                ) {
                    let value = self.text(default_value.as_deref().unwrap_or_default());
                    self.state.set(name, value);
                }
                (parameter, self.look_up(parameter, *indirect))
            }
            // What a script insists on is given at run time.
            Expr::IndicateErrorIfNullOrUnset {
                parameter,
                indirect,
                test_type,
                ..
            } => {
                let values = self.look_up(parameter, *indirect);
                (
                    parameter,
                    if is_absent(&values, test_type) {
                        vec![UNKNOWN.to_string()]
                    } else {
                        values
                    },
                )
            }
            _ => {
                return fields.value(
                    &self
                        .edited(expression)
                        .unwrap_or_else(|| UNKNOWN.to_string()),
                    is_quoted,
                );
            }
        };
        let is_list = matches!(
            parameter,
            Parameter::Special(Special::AllPositionalParameters { .. })
                | Parameter::NamedWithAllIndices { .. }
        );
        if values.is_empty() && !is_list {
            fields.value("", is_quoted)
        } else {
            fields.values(&values, is_quoted)
        }
    }

    fn known(&mut self, parameter: &Parameter, is_indirect: bool) -> Option<String> {
        Some(self.look_up(parameter, is_indirect).join(" ")).filter(|text| is_known(text))
    }

    /// The forms that compute with the value.
    fn edited(&mut self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::ParameterLength {
                parameter: parameter @ Parameter::NamedWithAllIndices { .. },
                ..
            } => Some(self.look_up(parameter, false).len().to_string()),
            Expr::ParameterLength {
                parameter,
                indirect,
            } => Some(
                self.known(parameter, *indirect)?
                    .chars()
                    .count()
                    .to_string(),
            ),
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
                let (text, pattern) = (
                    self.known(parameter, *indirect)?,
                    self.pattern(pattern.as_deref().unwrap_or_default())?,
                );
                let mut cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
                let kept = match expression {
                    Expr::RemoveSmallestSuffixPattern { .. } => {
                        cuts.rfind(|own| pattern.matches(own.1)).map(|own| own.0)
                    }
                    Expr::RemoveLargestSuffixPattern { .. } => {
                        cuts.find(|own| pattern.matches(own.1)).map(|own| own.0)
                    }
                    Expr::RemoveSmallestPrefixPattern { .. } => {
                        cuts.find(|own| pattern.matches(own.0)).map(|own| own.1)
                    }
                    _ => cuts.rfind(|own| pattern.matches(own.0)).map(|own| own.1),
                };
                Some(kept.unwrap_or(&text).to_owned())
            }
            Expr::Substring {
                parameter: parameter @ (Parameter::Named(_) | Parameter::Positional(_)),
                indirect,
                offset,
                length,
            } => {
                let (text, start) = (
                    self.known(parameter, *indirect)?,
                    self.arithmetic(&offset.value)?.try_into().ok()?,
                );
                let length = length.as_ref().map_or(Some(usize::MAX), |own| {
                    self.arithmetic(&own.value)?.try_into().ok()
                })?;
                Some(text.chars().skip(start).take(length).collect())
            }
            Expr::ReplaceSubstring {
                parameter,
                indirect,
                pattern,
                replacement,
                match_kind,
            } => {
                let (text, old) = (self.known(parameter, *indirect)?, self.text(pattern));
                let new = self.text(replacement.as_deref().unwrap_or_default());
                let is_plain = is_known(&old)
                    && !old.is_empty()
                    && !old.contains(['*', '?', '['])
                    && text.len() * new.len() < 1 << 20;
                match match_kind {
                    SubstringMatchKind::FirstOccurrence if is_plain => {
                        Some(text.replacen(&old, &new, 1))
                    }
                    SubstringMatchKind::Anywhere if is_plain => Some(text.replace(&old, &new)),
                    _ => None,
                }
            }
            Expr::LowercasePattern {
                parameter,
                indirect,
                pattern,
            } if pattern.iter().all(String::is_empty) => {
                Some(self.known(parameter, *indirect)?.to_lowercase())
            }
            Expr::UppercasePattern {
                parameter,
                indirect,
                pattern,
            } if pattern.iter().all(String::is_empty) => {
                Some(self.known(parameter, *indirect)?.to_uppercase())
            }
            _ => None,
        }
    }
}
