//! NVIDIA's conventions. `data/nvidia.toml` explains each key.

use anyhow::Result;
use serde::Deserialize;

use crate::base::glob::{Glob, Globs};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Nvidia {
    pub toolkit_variables: Vec<String>,
    pub moved: Option<Moved>,
    pub driver: DriverFiles,
    pub container: ContainerVariables,
    pub release: ReleaseClues,
    #[serde(rename = "major")]
    pub majors: Vec<MajorVariable>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moved {
    pub from: Glob,
    pub to: Glob,
    pub why: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverFiles {
    pub main: Option<Glob>,
    pub users: Vec<String>,
    pub symbols: Globs,
    pub stubs: Globs,
    pub compat: Globs,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ContainerVariables {
    pub capabilities: String,
    pub default_capabilities: String,
    pub requirements: Globs,
    pub other_variables: Globs,
    pub no_requirements: String,
    pub requirement: String,
    pub release: String,
    pub devices: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReleaseClues {
    pub stated_as: String,
    words: Vec<String>,
    requirements: Globs,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct MajorVariable {
    pub variable: String,
    pub stated_as: String,
    pub installed: String,
}

impl Nvidia {
    pub fn built_in() -> Result<Self> {
        built_in!("nvidia.toml")
    }
}

impl ReleaseClues {
    /// The CUDA majors that a package's name, version and requirements suggest, the most direct first.
    pub fn majors<'a>(
        &'a self,
        name: &'a str,
        version: &'a str,
        requires: &'a [String],
    ) -> impl Iterator<Item = u64> {
        let required = requires
            .iter()
            .filter(|line| self.requirements.matches(line));
        let required = required.flat_map(|line| line.split(['-', '<', '>', '=', ' ']));
        let words = name
            .split('-')
            .chain(version.split(['+', '-']))
            .chain(required);
        words.filter_map(|word| {
            self.words
                .iter()
                .find_map(|start| word.strip_prefix(start))?
                .get(..2)?
                .parse()
                .ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Nvidia;

    #[test]
    fn a_package_tells_its_cuda_by_its_name_its_version_or_a_requirement_on_nvidia() {
        let clues = Nvidia::built_in().unwrap().release;
        let first =
            |name, version, line: &str| clues.majors(name, version, &[line.to_owned()]).next();
        assert_eq!(first("cupy-cuda11x", "1", "numpy"), Some(11));
        assert_eq!(first("torch", "2.6.0+cu118", "numpy"), Some(11));
        assert_eq!(
            first("torch", "2.6.0", "nvidia-cublas-cu12==12.4"),
            Some(12)
        );
        assert_eq!(first("torch", "2.6.0", "other-cu12"), None);
    }

    #[test]
    fn only_the_toolkits_libraries_are_stubs() {
        let driver = Nvidia::built_in().unwrap().driver;
        assert!(
            driver
                .stubs
                .matches("/usr/local/cuda/lib64/stubs/libcuda.so")
        );
        assert!(!driver.stubs.matches("/opt/grpc/stubs/libgreeter.so"));
        assert!(
            driver
                .compat
                .matches("/usr/local/cuda-12.4/compat/libcuda.so.1")
        );
        assert!(driver.main.unwrap().matches("libcuda.so.1") && driver.symbols.matches("cuInit"));
    }
}
