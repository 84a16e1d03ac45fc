//! The calls that the probe makes, and the small language that they are written in.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const MOST_ARGUMENTS: usize = 16;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub name: String,
    pub library: crate::base::glob::Globs,
    #[serde(default)]
    pub gpu: bool,
    /// Some releases fail it without a GPU driver.
    #[serde(default)]
    pub driver: bool,
    pub steps: Vec<CallStep>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum CallStep {
    /// The first of `names` that the library exports.
    Call {
        names: Vec<String>,
        arguments: Vec<Argument>,
        result: Returns,
    },
    Set(String, Argument),
    /// Variables that hold 32-bit integers.
    Show(Vec<String>),
    Expect(String, Vec<f32>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Returns {
    Zero,
    Shown,
    Anything,
}

#[derive(Debug, PartialEq)]
pub enum Argument {
    Number(u64),
    Value(String),
    Address(String),
    Text(String),
    Floats(Vec<f32>),
    /// These bytes of a file. The language has no spelling for it.
    File(String, std::ops::Range<u64>),
}

fn floats(text: &str) -> Result<Vec<f32>> {
    let inner = text
        .strip_prefix('[')
        .and_then(|text| text.strip_suffix(']'))
        .context("expected numbers in [ ]")?;
    Ok(inner
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?)
}

fn variable(text: &str) -> Result<String> {
    ensure!(
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "`{text}` is not a name"
    );
    Ok(text.to_owned())
}

fn argument(text: &str) -> Result<Argument> {
    Ok(match text.chars().next() {
        Some('\'') => Argument::Text(
            text[1..]
                .strip_suffix('\'')
                .context("a quote is not closed")?
                .to_owned(),
        ),
        Some('[') => Argument::Floats(floats(text)?),
        Some('&') => Argument::Address(variable(&text[1..])?),
        Some('0'..='9') => Argument::Number(text.parse()?),
        _ => Argument::Value(variable(text)?),
    })
}

fn call(text: &str, result: Returns) -> Result<CallStep> {
    let (names, rest) = text
        .strip_suffix(')')
        .and_then(|text| text.split_once('('))
        .context("expected name(arguments)")?;
    let mut quoted = false;
    let words = rest.split(|c| {
        quoted ^= c == '\'';
        c == ',' && !quoted
    });
    let arguments: Vec<_> = words
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .map(argument)
        .collect::<Result<_>>()?;
    ensure!(
        arguments.len() <= MOST_ARGUMENTS,
        "a call takes at most {MOST_ARGUMENTS} arguments"
    );
    Ok(CallStep::Call {
        names: names.split('|').map(variable).collect::<Result<_>>()?,
        arguments,
        result,
    })
}

/// Reads one line of a `[[call]]`.
fn step(text: &str) -> Result<CallStep> {
    match text
        .split_once(' ')
        .filter(|(first, _)| !first.contains('('))
    {
        Some(("show", rest)) if rest.contains('(') => call(rest, Returns::Shown),
        Some(("show", rest)) => Ok(CallStep::Show(
            rest.split_whitespace()
                .map(variable)
                .collect::<Result<_>>()?,
        )),
        Some(("expect", rest)) => {
            let (name, values) = rest
                .split_once(' ')
                .context("expected a name and numbers")?;
            Ok(CallStep::Expect(variable(name)?, floats(values)?))
        }
        Some((name, rest)) => match (name, rest.strip_prefix("= ").context("expected ` = `")?) {
            ("_", rest) => call(rest, Returns::Anything),
            (name, value) => Ok(CallStep::Set(variable(name)?, argument(value)?)),
        },
        None => call(text, Returns::Zero),
    }
}

impl TryFrom<String> for CallStep {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        step(&text).map_err(|error| format!("the step `{text}`: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_text_do_not_split_arguments() {
        let arguments = vec![
            Argument::Address("p".into()),
            Argument::Text("a, b".into()),
            Argument::Floats(vec![1.0, -2.0]),
        ];
        let expected = CallStep::Call {
            names: vec!["f".into(), "g".into()],
            arguments,
            result: Returns::Zero,
        };
        assert_eq!(
            CallStep::try_from("f|g(&p, 'a, b', [1 -2])".to_owned()),
            Ok(expected)
        );
        assert!(
            CallStep::try_from("f(".to_owned())
                .unwrap_err()
                .contains("name(arguments)")
        );
    }
}
