//! Values as text. A part that is not known becomes a hole.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter, LONGEST_TEXT};
use crate::interpret::python::value::{HOLE, HeapObject, Value, name};

/// The `repr` of a list or tuple with more items than this is a hole.
const MOST_REPRESENTED: usize = 32;

/// The width of a specification such as `02d`.
fn zero_padded_width(spec: &str) -> Option<usize> {
    let width: u8 = spec.strip_prefix('0')?.trim_end_matches('d').parse().ok()?;
    Some(width.into())
}

impl Interpreter<'_> {
    /// `str(value)`.
    pub fn display(&mut self, value: Value) -> Eval<String> {
        if self.is_instance_object(value)
            && let Some(text) = self.call_if_defined(value, name!("__str__"), &[])?
        {
            let text = self.plain(text).text();
            return Ok(text.map_or_else(|| HOLE.into(), String::from));
        }
        match self.plain(value) {
            Value::Str(text) => Ok(text.to_string()),
            _ => self.represent(value),
        }
    }

    /// `repr(value)`.
    pub fn represent(&mut self, value: Value) -> Eval<String> {
        self.step()?;
        Ok(match self.plain(value) {
            Value::None => "None".to_owned(),
            Value::Bool(true) => "True".to_owned(),
            Value::Bool(false) => "False".to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Str(text) if !text.contains(['\'', '\\', '\n']) => format!("'{text}'"),
            Value::Object(_) => self.represent_sequence(value)?,
            _ => HOLE.into(),
        })
    }

    /// Only a short, flat list or tuple whose items are sure is written out.
    fn represent_sequence(&mut self, value: Value) -> Eval<String> {
        let Some((items, is_sure)) = self.sequence(value) else {
            return Ok(HOLE.into());
        };
        if !is_sure
            || items.len() > MOST_REPRESENTED
            || items.iter().any(|item| self.sequence(*item).is_some())
        {
            return Ok(HOLE.into());
        }
        let items = items.to_vec();
        let mut texts = Vec::new();
        for item in items {
            texts.push(self.represent(item)?);
        }
        let inner = texts.join(", ");
        Ok(if self.class_of(value) == Some(self.types.list) {
            format!("[{inner}]")
        } else if texts.len() == 1 {
            format!("({inner},)")
        } else {
            format!("({inner})")
        })
    }

    /// `format(value, spec)`, for only those specifications that version numbers use.
    pub(super) fn format_value(&mut self, value: Value, spec: &str) -> Eval<String> {
        let plain = self.plain(value);
        match spec {
            "" | "s" => self.display(value),
            "r" => self.represent(value),
            "d" | "i" | "u" if plain.int().is_some() => self.display(plain),
            _ => Ok(match (plain.int(), zero_padded_width(spec)) {
                (Some(number), Some(width)) => format!("{number:0width$}"),
                _ => HOLE.into(),
            }),
        }
    }

    /// `template % operand`.
    pub fn percent_format(&mut self, template: &str, operand: Value) -> Eval {
        let values = match self.object(self.plain(operand)) {
            Some(HeapObject::Tuple(items)) => items.clone(),
            _ => vec![operand],
        };
        let mut values = values.into_iter();
        let mut text = String::new();
        let mut rest = template;
        while text.len() <= LONGEST_TEXT
            && let Some((before, mut field)) = rest.split_once('%')
        {
            text += before;
            let mut named_value = None;
            if let Some(inside) = field.strip_prefix('(')
                && let Some((key, after)) = inside.split_once(')')
            {
                named_value = Some(self.item(operand, Value::Str(key.into()))?);
                field = after;
            }
            let conversion = field.find(|c: char| c.is_ascii_alphabetic() || c == '%');
            let (spec, after) = field.split_at(conversion.map_or(field.len(), |at| at + 1));
            if spec == "%" {
                text.push('%');
            } else {
                let value = named_value.or_else(|| values.next()).unwrap_or_default();
                text += &self.format_value(value, spec)?;
            }
            rest = after;
        }
        Ok(self.str(&(text + rest)))
    }

    /// `str.format`. The template is also the first of the arguments.
    pub(super) fn brace_format(&mut self, template: &str, arguments: &Arguments) -> Eval<String> {
        let mut text = String::new();
        let mut rest = template;
        let mut unnumbered_fields = 0;
        while text.len() <= LONGEST_TEXT
            && let Some(at) = rest.find(['{', '}'])
        {
            text += &rest[..at];
            let (brace, after) = rest[at..].split_at(1);
            // A doubled brace stands for itself.
            if let Some(after) = after.strip_prefix(brace) {
                text += brace;
                rest = after;
                continue;
            }
            let Some((field, after)) = after.split_once('}') else {
                return Ok(HOLE.into());
            };
            let (field, spec) = field.split_once(':').unwrap_or((field, ""));
            // A conversion such as `!r` takes the place of the specification.
            let (field, spec) = field.split_once('!').unwrap_or((field, spec));
            let value = self.field_value(field, arguments, &mut unnumbered_fields)?;
            text += &self.format_value(value, spec)?;
            rest = after;
        }
        Ok(text + rest)
    }

    /// The value of a field such as `{}`, `{0.major}` or `{version[1]}`.
    fn field_value(
        &mut self,
        field: &str,
        arguments: &Arguments,
        unnumbered_fields: &mut usize,
    ) -> Eval {
        let mut parts = field.split_terminator(['.', '[']);
        let argument = parts.next().unwrap_or_default();
        let position = if argument.is_empty() {
            *unnumbered_fields += 1;
            Some(*unnumbered_fields)
        } else {
            argument
                .parse::<u16>()
                .ok()
                .map(|number| usize::from(number) + 1)
        };
        let given = match position {
            Some(position) => arguments.get(position, argument),
            None => arguments.keyword(argument),
        };
        let mut value = given.unwrap_or_default();
        for part in parts {
            value = match part.strip_suffix(']') {
                Some(index) => {
                    let index = index.parse().map_or(Value::Str(index.into()), Value::Int);
                    self.item(value, index)?
                }
                None => self.attribute(value, part.into())?,
            };
        }
        Ok(value)
    }
}
