//! What is kept of a `package.json`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::base::text;
use crate::tree::NpmManifest;

/// Just the names of the dependencies. Their versions may be addresses with a login.
pub fn read(bytes: &[u8]) -> NpmManifest {
    let text = text::decode(bytes);
    let manifest: Value = serde_json::from_str(text::without_bom(&text)).unwrap_or_default();
    NpmManifest {
        dependencies: keys(&manifest["dependencies"]),
        optional_dependencies: keys(&manifest["optionalDependencies"]),
    }
}

fn keys(object: &Value) -> BTreeSet<String> {
    let keys = object.as_object().into_iter().flat_map(|map| map.keys());
    keys.cloned().collect()
}
