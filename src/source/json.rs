//! Reads an image's JSON into the types of `oci-spec`. Engines and builders write some fields in ways that those
//! refuse, so such fields are mended first.

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::secret::Redacted;

/// In memory a value may take a hundred times the room of its text.
const MOST_VALUES: usize = 200_000;

/// The string that is out of place may be a variable or a command.
fn wrong(error: serde_json::Error) -> anyhow::Error {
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
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).map_err(wrong)
}

pub fn convert<T: DeserializeOwned>(mended: Value) -> Result<T> {
    serde_json::from_value(mended).map_err(wrong)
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
