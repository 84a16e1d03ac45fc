//! What a target has code for, as `docs/schema/support.json` describes it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Document;
use crate::base::text::dotted;
use crate::finding;

#[derive(Serialize, JsonSchema)]
pub struct Support<'a> {
    /// What was read, in words.
    target: &'a str,
    /// Empty for a target without device code.
    gpus: Vec<Gpu<'a>>,
    /// The lowest CPU. Where there are builds for several architectures, that of x86-64.
    cpu: Option<Cpu<'a>>,
    /// The same for each further architecture.
    other_cpus: Vec<Cpu<'a>>,
    /// The oldest glibc that will do, or null if none is needed.
    glibc: Option<String>,
    /// The Pythons that the wheels install on, or that the target has.
    pythons: Vec<String>,
    /// What could not be judged.
    unchecked: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Cpu<'a> {
    /// The lowest level that has all that certainly runs, such as `x86-64-v3` or `armv8-a`.
    level: &'a str,
    /// The extensions that are needed beyond it and in no level, by GCC's names.
    features: Vec<&'a String>,
    /// The files that rule out the level below, or need one of `features`.
    limited_by: Vec<&'a String>,
}

#[derive(Serialize, JsonSchema)]
struct Gpu<'a> {
    /// Such as `sm_90` or `gfx942`.
    arch: String,
    /// Its best-known models.
    names: &'a [String],
    status: Code,
    /// The oldest NVIDIA driver that loads the code. Null without code, for AMD, and where nothing tells.
    driver: Option<&'a str>,
    /// The file that sets the driver, unless the GPU itself does; then those that have nothing better than `status`.
    limited_by: &'a [String],
}

/// `jit` is PTX or SPIR-V, which is compiled when it is first used.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    Native,
    Jit,
    None,
}

impl From<finding::GpuCode> for Code {
    fn from(code: finding::GpuCode) -> Self {
        match code {
            finding::GpuCode::Native => Self::Native,
            finding::GpuCode::Jit => Self::Jit,
            finding::GpuCode::None => Self::None,
        }
    }
}

impl Document for finding::Support {
    type Body<'a> = Support<'a>;

    fn body(&self) -> Support<'_> {
        Support {
            target: &self.target,
            gpus: self.gpus.iter().map(gpu).collect(),
            cpu: self.cpus.first().map(cpu),
            other_cpus: self.cpus.iter().skip(1).map(cpu).collect(),
            glibc: self.glibc.as_deref().map(dotted),
            pythons: self.pythons.iter().map(ToString::to_string).collect(),
            unchecked: crate::report::remarks::gap_lines(&self.gaps),
        }
    }
}

fn cpu(floor: &finding::CpuSupport) -> Cpu<'_> {
    Cpu {
        level: &floor.level,
        features: floor.features.iter().collect(),
        limited_by: floor.limited_by.iter().collect(),
    }
}

fn gpu(row: &finding::GpuSupport) -> Gpu<'_> {
    Gpu {
        arch: row.arch.to_string(),
        names: &row.names,
        status: row.code.into(),
        driver: row.driver.as_deref(),
        limited_by: &row.limited_by,
    }
}
