//! What the probe knows of the GPU driver.

use anyhow::Result;
use serde::Deserialize;

use super::calls::CallStep;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ProbeFile {
    gpu_driver: DriverProbe,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DriverProbe {
    /// The SONAME that the driver is opened by.
    pub library: String,
    /// The steps ahead of every call that needs a GPU.
    pub start: Vec<CallStep>,
    /// A machine that has this file has a GPU.
    pub control_device: String,
    /// So does one that has this file, if its driver library lies below `shared_home`.
    pub shared_device: String,
    pub shared_home: std::path::PathBuf,
    pub late_device: LateDevice,
    pub usual_folders: Vec<String>,
    pub compat_folder: String,
    pub compat_note: String,
    pub describe: Vec<CallStep>,
    pub load_code: ReturnCodes,
    /// How the names in `/dev` start that an image needs in order to use it.
    pub device_prefixes: Vec<String>,
    /// The variable with which users choose among their GPUs.
    pub selection_variable: String,
    /// How the driver's initialisation says that there is no GPU.
    pub no_device: ReturnCodes,
    /// How a runtime library says that there is no usable driver.
    pub no_driver: ReturnCodes,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReturnCodes {
    pub function: String,
    codes: Vec<i32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LateDevice {
    pub path: String,
    pub made_by: Vec<String>,
}

impl DriverProbe {
    pub fn built_in() -> Result<Self> {
        let file: ProbeFile = built_in!("probe.toml")?;
        Ok(file.gpu_driver)
    }
}

impl ReturnCodes {
    /// `code` is in decimal, as the probe reports it.
    pub fn include(&self, code: &str) -> bool {
        code.parse().is_ok_and(|code| self.codes.contains(&code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn the_driver_agrees_with_the_rest_of_the_catalog() {
        let driver = DriverProbe::built_in().unwrap();
        let catalog = Catalog::built_in().unwrap();
        let makes = |step: &CallStep, codes: &ReturnCodes| matches!(step, CallStep::Call { names, .. } if names.contains(&codes.function));
        assert!(catalog.driver_of(&driver.library).is_some());
        assert!(makes(&driver.start[0], &driver.no_device));
        assert!(
            catalog
                .calls
                .iter()
                .flat_map(|call| &call.steps)
                .any(|step| makes(step, &driver.no_driver))
        );
        assert!(driver.no_device.include("100") && !driver.no_device.include("10"));
        for device in [
            &driver.control_device,
            &driver.shared_device,
            &driver.late_device.path,
        ] {
            assert!(
                driver
                    .device_prefixes
                    .iter()
                    .any(|prefix| device.starts_with(&format!("/dev/{prefix}"))),
                "{device}"
            );
        }
    }
}
