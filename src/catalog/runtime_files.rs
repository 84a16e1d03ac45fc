//! Files other than libraries that GPU stacks need. `data/runtime-files.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::Globs;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Stack {
    pub name: String,
    pub library: Globs,
    #[serde(default)]
    pub with: Globs,
    #[serde(default)]
    pub loads: Globs,
    #[serde(default)]
    pub comes_with: Globs,
    #[serde(default)]
    pub roots: Vec<String>,
    #[serde(default)]
    pub on_machine: bool,
    #[serde(rename = "file")]
    pub files: Vec<RuntimeFile>,
    #[serde(default, rename = "assembler")]
    pub assemblers: Vec<Assembler>,
    /// The published packages that the entry was compared with.
    #[serde(default, rename = "checked")]
    pub _checked: Vec<String>,
}

/// A program with which the stack makes machine code for NVIDIA's GPUs at run time.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Assembler {
    pub paths: Vec<String>,
    /// Text in its read-only data that its CUDA release follows.
    pub string: String,
    /// The lowest compute capability that it is used for, times ten.
    #[serde(default)]
    pub from_gpu: u32,
    /// The first release of the stack's package that uses it so.
    pub since: Option<String>,
    pub fix: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeFile {
    pub name: String,
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub programs: Vec<String>,
    #[serde(default)]
    pub gpus: Globs,
    #[serde(default)]
    pub aborts: bool,
    pub then: String,
    pub fix: String,
}

pub(super) fn built_in() -> Result<Vec<Stack>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        stack: Vec<Stack>,
    }
    built_in!("runtime-files.toml").map(|file: File| file.stack)
}
