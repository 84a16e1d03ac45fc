//! Reads an image's JSON into the types of `oci-spec`. Engines and builders write some fields in ways that those
//! refuse, so such fields are repaired first.

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::secret::Redacted;
use crate::base::text;

/// In memory a value may take a hundred times the room of its text.
const MOST_VALUES: usize = 200_000;

/// The parser's message is redacted, since the string that it quotes may be a variable or a command with a secret.
fn parse_error(error: serde_json::Error) -> anyhow::Error {
    anyhow!(
        "it is not the JSON that an image holds there: {}",
        Redacted::parser_error(error.to_string())
    )
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let values = memchr::memchr3_iter(b'{', b'[', b',', bytes).count();
    ensure!(
        values <= MOST_VALUES,
        "it has more than the limit of {MOST_VALUES} JSON values"
    );
    serde_json::from_slice(without_bom(bytes)).map_err(parse_error)
}

/// Bytes that are not UTF-8 are left for the parser to complain of.
fn without_bom(bytes: &[u8]) -> &[u8] {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    &bytes[valid.len() - text::without_bom(valid).len()..]
}

pub fn convert<T: DeserializeOwned>(repaired: Value) -> Result<T> {
    serde_json::from_value(repaired).map_err(parse_error)
}

/// Gives a field that is absent or null a value.
pub fn fill(object: &mut Value, field: &str, default: impl Into<Value>) {
    if let Some(fields) = object
        .as_object_mut()
        .filter(|fields| fields.get(field).is_none_or(Value::is_null))
    {
        fields.insert(field.to_owned(), default.into());
    }
}

pub fn rename(object: &mut Value, from: &str, to: &str) {
    if let Some(value) = remove(object, from) {
        fill(object, to, value);
    }
}

pub fn remove(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.remove(field)
}
