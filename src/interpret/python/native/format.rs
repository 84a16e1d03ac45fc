//! Values as text. A part that is not known becomes a hole.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::machine::{Eval, Interpreter, LONGEST_TEXT};
use crate::interpret::python::value::{HOLE, HeapObject, Ref, Symbol, Value, name};

/// The `repr` of a container with more items than this, or so deep in others, is a hole.
const MOST_REPRESENTED: usize = 32;
const DEEPEST_REPRESENTED: u32 = 3;

/// Stands for a specification that is not known.
pub(super) const UNKNOWN_SPEC: &str = "\u{fffc}";

/// An integer as a specification such as `02d` or `x` asks. These mean the same after `%` and after `:`.
fn format_integer(number: i64, spec: &str) -> Option<String> {
    let magnitude = number.unsigned_abs();
    let (width, digits) = match spec.strip_suffix('x') {
        Some(width) => (width, format!("{magnitude:x}")),
        None => (
            spec.strip_suffix('d').unwrap_or(spec),
            magnitude.to_string(),
        ),
    };
    if !width.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let sign = if number < 0 { "-" } else { "" };
    let is_zero_padded = width.starts_with('0');
    let width = if width.is_empty() {
        0
    } else {
        usize::from(width.parse::<u8>().ok()?)
    };
    if is_zero_padded {
        let width = width.saturating_sub(sign.len());
        return Some(format!("{sign}{digits:0>width$}"));
    }
    Some(format!("{:>width$}", format!("{sign}{digits}")))
}

/// Rust changes to an exponent where Python does, but writes it without a plus or a leading zero.
fn represent_float(number: f64) -> Option<String> {
    let text = format!("{number:?}");
    let Some((mantissa, exponent)) = text.split_once('e') else {
        return Some(text);
    };
    Some(format!("{mantissa}e{:+03}", exponent.parse::<i32>().ok()?))
}

/// `None` for a text with characters that may need an escape by number.
fn represent_text(text: &str) -> Option<String> {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut written = String::from(quote);
    for character in text.chars() {
        match character {
            '\n' => written.push_str("\\n"),
            '\r' => written.push_str("\\r"),
            '\t' => written.push_str("\\t"),
            _ if character == quote || character == '\\' => written.extend(['\\', character]),
            ' '..='~' | HOLE => written.push(character),
            _ => return None,
        }
    }
    written.push(quote);
    Some(written)
}

impl Interpreter<'_> {
    /// The text of what is not modelled, which may also raise.
    pub(super) fn hole(&mut self) -> String {
        self.may_fail();
        HOLE.into()
    }

    /// What a method such as `__str__` gives, if the class defines it.
    fn text_from_hook(
        &mut self,
        value: Value,
        hook: Symbol,
        arguments: &[Value],
    ) -> Eval<Option<String>> {
        if !self.is_instance_or_class(value) {
            return Ok(None);
        }
        let Some(answer) = self.call_if_defined(value, hook, arguments)? else {
            let may_be_inherited = self
                .special(value, hook)?
                .is_some_and(|(found, _)| !found.is_known());
            // An unknown base comes after the built-in one whose value this is.
            return Ok((may_be_inherited && self.plain(value) == value).then(|| HOLE.into()));
        };
        Ok(Some(match self.plain(answer) {
            Value::Str(text) => text.to_string(),
            _ => self.hole(),
        }))
    }

    /// `str(value)`.
    pub fn display(&mut self, value: Value) -> Eval<String> {
        if let Some(text) = self.text_from_hook(value, name!("__str__"), &[])? {
            return Ok(text);
        }
        match self.plain(value) {
            Value::Str(text) => Ok(text.to_string()),
            _ => self.represent(value),
        }
    }

    /// `repr(value)`.
    pub fn represent(&mut self, value: Value) -> Eval<String> {
        self.represent_within(value, DEEPEST_REPRESENTED)
    }

    fn represent_within(&mut self, value: Value, depth: u32) -> Eval<String> {
        self.step()?;
        if let Some(text) = self.text_from_hook(value, name!("__repr__"), &[])? {
            return Ok(text);
        }
        let text = match self.plain(value) {
            Value::None => Some("None".to_owned()),
            Value::Bool(true) => Some("True".to_owned()),
            Value::Bool(false) => Some("False".to_owned()),
            Value::Int(number) => Some(number.to_string()),
            Value::Float(number) => represent_float(number),
            Value::Str(text) => represent_text(&text),
            Value::Bytes(text) => represent_text(&text).map(|text| format!("b{text}")),
            // A class that derives from a container, such as a named tuple, most often has a form of its own.
            Value::Object(place) if depth > 0 && value == place.into() => {
                self.represent_container(place, depth - 1)?
            }
            _ => None,
        };
        Ok(text
            .filter(|text| text.len() <= LONGEST_TEXT)
            .unwrap_or_else(|| HOLE.into()))
    }

    /// Only a short list, tuple or dictionary whose items are sure is written out.
    fn represent_container(&mut self, place: Ref, depth: u32) -> Eval<Option<String>> {
        if self
            .length(place.into())
            .is_none_or(|length| length > MOST_REPRESENTED)
        {
            return Ok(None);
        }
        let (start, end) = match self.heap.get(place) {
            HeapObject::List { .. } => ("[", "]"),
            HeapObject::Tuple(items) if items.len() == 1 => ("(", ",)"),
            HeapObject::Tuple(_) => ("(", ")"),
            HeapObject::Dict(_) => ("{", "}"),
            _ => return Ok(None),
        };
        let mut texts = Vec::new();
        for item in self.collect(place.into())? {
            let mut text = self.represent_within(item, depth)?;
            if let Some(value) = self.look_up_if_table(place, item) {
                text = format!("{text}: {}", self.represent_within(value, depth)?);
            }
            texts.push(text);
        }
        Ok(Some(format!("{start}{}{end}", texts.join(", "))))
    }

    fn look_up_if_table(&mut self, place: Ref, key: Value) -> Option<Value> {
        let table = self.container(place.into())?;
        self.look_up(table, key)
    }

    /// `format(value, spec)`, for only those specifications that version numbers use.
    pub fn format_value(&mut self, value: Value, spec: &str) -> Eval<String> {
        if self.is_instance_object(value)
            && let Some(text) =
                self.text_from_hook(value, name!("__format__"), &[Value::Str(spec.into())])?
        {
            return Ok(text);
        }
        let plain = self.plain(value);
        if spec.is_empty() || (spec == "s" && matches!(plain, Value::Str(_))) {
            return self.display(value);
        }
        let text = plain.int().and_then(|number| format_integer(number, spec));
        Ok(text.unwrap_or_else(|| self.hole()))
    }

    /// One field of `template % operand`, without its `%`.
    fn percent_field(&mut self, template: Value, value: Value, spec: &str) -> Eval<String> {
        let plain = self.plain(value);
        let text = match (spec, template) {
            ("s", Value::Str(_)) => Some(self.display(value)?),
            ("r", Value::Str(_)) => Some(self.represent(value)?),
            ("s", _) if let Value::Bytes(text) = plain => Some(text.to_string()),
            ("i" | "u" | "ld" | "lu", _) => plain.int().map(|number| number.to_string()),
            _ if spec.ends_with(['d', 'x']) => {
                plain.int().and_then(|number| format_integer(number, spec))
            }
            _ => None,
        };
        Ok(text.unwrap_or_else(|| self.hole()))
    }

    /// `template % operand`.
    pub fn percent_format(&mut self, template: Value, operand: Value) -> Eval {
        let values = match self.sequence(operand) {
            Some((items, _))
                if self.is_instance(operand, self.types.tuple.into()) == Some(true) =>
            {
                items.to_vec()
            }
            _ => vec![operand],
        };
        let mut values = values.into_iter();
        let mut text = String::new();
        let mut rest = template.text().unwrap_or_default();
        while text.len() <= LONGEST_TEXT
            && let Some((before, mut field)) = rest.split_once('%')
        {
            text += before;
            let mut named_value = None;
            if let Some(inside) = field.strip_prefix('(')
                && let Some((key, after)) = inside.split_once(')')
            {
                let key = self.text_like(template, key);
                named_value = Some(self.item(operand, key)?);
                field = after;
            }
            let conversion =
                field.find(|c: char| c == '%' || (c.is_ascii_alphabetic() && !"hlL".contains(c)));
            let (spec, after) = field.split_at(conversion.map_or(field.len(), |at| at + 1));
            if spec.contains('*') {
                return Ok(Value::Unknown);
            }
            if spec == "%" {
                text.push('%');
            } else {
                let value = named_value.or_else(|| values.next()).unwrap_or_default();
                let value = self.checked(value);
                text += &self.percent_field(template, value, spec)?;
            }
            rest = after;
        }
        if values.next().is_some() {
            self.may_fail();
        }
        Ok(self.text_like(template, &(text + rest)))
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
                return Ok(self.hole());
            };
            if brace == "}" || field.contains('{') {
                return Ok(self.hole());
            }
            let (field, spec) = field.split_once(':').unwrap_or((field, ""));
            let (field, conversion) = field.split_at(field.find('!').unwrap_or(field.len()));
            let value = self.field_value(field, arguments, &mut unnumbered_fields)?;
            let value = self.converted(value, conversion)?;
            text += &self.format_value(value, spec)?;
            rest = after;
        }
        Ok(text + rest)
    }

    /// Applies a conversion such as `!r`.
    fn converted(&mut self, value: Value, conversion: &str) -> Eval {
        let text = match conversion {
            "" => return Ok(self.checked(value)),
            "!s" => self.display(value)?,
            "!r" => self.represent(value)?,
            _ => self.hole(),
        };
        Ok(self.str(&text))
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
