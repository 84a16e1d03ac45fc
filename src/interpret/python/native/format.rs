//! Values as text. A part that is not known becomes a hole.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter, LONGEST_TEXT};
use crate::interpret::python::value::{HOLE, Object, Value, name};

impl Interpreter<'_> {
    /// `str`.
    pub fn display(&mut self, value: Value) -> Eval<String> {
        if let Some(Object::Instance { .. }) = self.object(value)
            && let Some((Value::Object(_), _)) = self.special(value, name!("__str__"))?
        {
            let text = self
                .call_special(value, name!("__str__"), &[])?
                .unwrap_or_default();
            return Ok(self
                .plain(text)
                .text()
                .map_or_else(|| HOLE.into(), String::from));
        }
        if let Value::Str(text) = self.plain(value) {
            Ok(text.to_string())
        } else {
            self.represent(value)
        }
    }

    /// `repr`.
    pub fn represent(&mut self, value: Value) -> Eval<String> {
        self.step()?;
        Ok(match self.plain(value) {
            Value::None => "None".to_owned(),
            Value::Bool(truth) => if truth { "True" } else { "False" }.to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Str(text) if !text.contains(['\'', '\\', '\n']) => format!("'{text}'"),
            Value::Object(_)
                if let Some((items, true)) = self.sequence(value)
                    && items.len() <= 32 =>
            {
                let (items, is_list) = (
                    items.to_vec(),
                    self.class_of(value) == Some(self.types.list),
                );
                let is_flat = |item: &Value| self.sequence(*item).is_none();
                if !items.iter().all(is_flat) {
                    return Ok(HOLE.into());
                }
                let inner = items
                    .iter()
                    .map(|item| self.represent(*item))
                    .collect::<Eval<Vec<_>>>()?
                    .join(", ");
                if is_list {
                    format!("[{inner}]")
                } else {
                    format!("({inner}{})", if items.len() == 1 { "," } else { "" })
                }
            }
            _ => HOLE.into(),
        })
    }

    /// Of format specifications, only those that version numbers use.
    pub(super) fn format_value(&mut self, value: Value, spec: &str) -> Eval<String> {
        let padded = spec
            .strip_prefix('0')
            .and_then(|width| width.trim_end_matches('d').parse::<u8>().ok());
        match (spec, self.plain(value).int(), padded) {
            ("" | "s", ..) | ("d" | "i" | "u", Some(_), _) => {
                self.display(if spec.len() == 1 && spec != "s" {
                    self.plain(value)
                } else {
                    value
                })
            }
            ("r", ..) => self.represent(value),
            (_, Some(number), Some(width)) => Ok(format!("{number:00$}", usize::from(width))),
            _ => Ok(HOLE.into()),
        }
    }

    pub fn percent_format(&mut self, template: &str, given: Value) -> Eval {
        let listed = if let Some(Object::Tuple(items)) = self.object(self.plain(given)) {
            items.clone()
        } else {
            vec![given]
        };
        let (mut values, mut text, mut rest) = (listed.into_iter(), String::new(), template);
        while let Some((before, mut field)) =
            rest.split_once('%').filter(|_| text.len() <= LONGEST_TEXT)
        {
            text += before;
            let mut value = None;
            if let Some((key, after)) = field.strip_prefix('(').and_then(|own| own.split_once(')'))
            {
                (value, field) = (Some(self.item(given, Value::Str(key.into()))?), after);
            }
            let end = field
                .find(|c: char| c.is_ascii_alphabetic() || c == '%')
                .map_or(field.len(), |at| at + 1);
            text += &match &field[..end] {
                "%" => "%".to_owned(),
                spec => {
                    self.format_value(value.or_else(|| values.next()).unwrap_or_default(), spec)?
                }
            };
            rest = &field[end..];
        }
        Ok(self.str(&(text + rest)))
    }

    /// `str.format`, whose arguments follow the template.
    pub(super) fn brace_format(&mut self, template: &str, arguments: &Arguments) -> Eval<String> {
        let (mut text, mut rest, mut next) = (String::new(), template, 0);
        while let Some(at) = rest.find(['{', '}']).filter(|_| text.len() <= LONGEST_TEXT) {
            let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
            text += &rest[..at];
            if let Some(after) = after.strip_prefix(brace) {
                (text, rest) = (text + brace, after);
                continue;
            }
            let Some((field, after)) = after.split_once('}') else {
                return Ok(HOLE.into());
            };
            let (field, spec) = field.split_once(':').unwrap_or((field, ""));
            let (field, spec) = field.split_once('!').unwrap_or((field, spec));
            let mut parts = field
                .split_inclusive(['.', '['])
                .map(|part| part.trim_end_matches(['.', '[']));
            let first = parts.next().unwrap_or_default();
            next += usize::from(first.is_empty());
            let place = if first.is_empty() {
                next
            } else {
                first
                    .parse::<u16>()
                    .map_or(usize::MAX, |own| usize::from(own) + 1)
            };
            let mut value = arguments.get(place, first).unwrap_or_default();
            for part in parts {
                value = match part.strip_suffix(']') {
                    Some(index) => self.item(
                        value,
                        index.parse().map_or(Value::Str(index.into()), Value::Int),
                    )?,
                    None => self.attribute(value, part.into())?,
                };
            }
            (text, rest) = (text + &self.format_value(value, spec)?, after);
        }
        Ok(text + rest)
    }
}
