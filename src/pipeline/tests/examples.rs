//! Names that the catalog's globs match, and its tables as they are written.

use crate::base::glob::{Glob, Globs};

pub const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/catalog/data");

/// Two different fillers give two names, if the glob has a `*` before its `.so`.
pub fn example_with(glob: &str, filler: &str) -> String {
    let mut name = String::new();
    let mut rest = glob.chars().peekable();
    while let Some(letter) = rest.next() {
        match letter {
            '*' if !name.contains(".so") => name.push_str(filler),
            '*' if name.ends_with('.') && rest.peek().is_none() => name.push('1'),
            '*' => {}
            '?' => name.push('0'),
            '[' => {
                name.extend(rest.next());
                rest.find(|letter| *letter == ']');
            }
            _ => name.push(letter),
        }
    }
    assert!(Glob::from(glob).matches(&name), "no example of {glob}");
    name
}

pub fn example(glob: &str) -> String {
    example_with(glob, "x")
}

pub fn examples(globs: &Globs) -> Vec<String> {
    globs.iter().map(|glob| example(glob.as_str())).collect()
}

/// An example that is named as libraries are, even where the glob says nothing of that.
pub fn library_example(glob: &str) -> String {
    let mut name = example_with(glob, "y");
    if glob.starts_with('*') {
        name.insert_str(0, "lib");
    }
    if !name.contains(".so") {
        name.push_str(".so");
    }
    name
}

/// For the tables whose fields the catalog keeps to itself.
pub fn data_file(name: &str) -> toml::Value {
    let text = std::fs::read_to_string(format!("{DATA}/{name}")).unwrap();
    toml::Value::Table(toml::from_str(&text).unwrap())
}

pub fn entries(list: &toml::Value) -> &[toml::Value] {
    list.as_array().unwrap()
}

pub fn text(value: &toml::Value) -> &str {
    value.as_str().unwrap()
}

pub fn examples_in(list: &toml::Value) -> Vec<String> {
    let globs = entries(list).iter();
    globs.map(|glob| example(text(glob))).collect()
}
