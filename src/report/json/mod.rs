//! JSON of schema 1. Its types are apart from the inner ones, so that those can change while the output stays.
//!
//! The names and comments of these types are part of the schemas under `docs/schema`.

mod graph;
mod lint;
mod probe;
mod remarks;
mod size;
mod support;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::text::is_unprintable;

/// What a command prints with `--format json`.
pub trait Document {
    type Body<'a>: Serialize + JsonSchema
    where
        Self: 'a;

    fn body(&self) -> Self::Body<'_>;
}

#[derive(Serialize, JsonSchema)]
struct Versioned<T> {
    /// Later releases add fields without changing this number.
    schema: u32,
    #[serde(flatten)]
    body: T,
}

pub fn render(document: &impl Document) -> Result<String> {
    plain(&Versioned {
        schema: 1,
        body: document.body(),
    })
}

/// Escapes what JSON allows but a terminal or a CI log would act on.
pub fn plain<T: Serialize>(value: &T) -> Result<String> {
    let mut out = String::new();
    for c in serde_json::to_string_pretty(value)?
        .replace("##[", "##\\u005b")
        .chars()
    {
        if c != '\n' && is_unprintable(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                out += &format!("\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
    Ok(out + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_SCHEMAS=1 cargo test` rewrites the files.
    fn check<T: Document>(name: &str) {
        let generator = schemars::generate::SchemaSettings::default()
            .for_serialize()
            .into_generator();
        let mut schema = generator.into_root_schema_for::<Versioned<T::Body<'_>>>();
        schema.insert("title".to_owned(), format!("layoutlint {name}").into());
        let path = format!("{}/docs/schema/{name}.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, plain(&schema).unwrap()).unwrap();
        }
        assert_eq!(
            std::fs::read_to_string(&path).unwrap(),
            plain(&schema).unwrap(),
            "{path} is out of date"
        );
    }

    #[test]
    fn the_committed_schemas_describe_the_output() {
        check::<crate::finding::Report>("lint");
        check::<crate::report::graph::Graph>("graph");
        check::<crate::probe::Probed>("probe");
        check::<crate::finding::Support>("support");
        check::<crate::finding::size::Size>("size");
    }
}
