//! An image's configuration: what its processes start with, and how its layers came about.

use anyhow::Result;
use oci_spec::image::{ImageConfiguration, Os, Platform};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::json;
use crate::base::paths;
use crate::base::secret::Redacted;

pub struct ImageConfig {
    standard: ImageConfiguration,
    /// Docker's addition, as the words that are run.
    health_check: Vec<String>,
}

/// In an image's own shape, so that `parse` reads back what was stored.
impl Serialize for ImageConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut image = serde_json::to_value(&self.standard).map_err(serde::ser::Error::custom)?;
        if !self.health_check.is_empty() {
            let mut test = vec!["CMD".to_owned()];
            test.extend_from_slice(&self.health_check);
            image["config"]["Healthcheck"] = json!({ "Test": test });
        }
        image.serialize(serializer)
    }
}

/// HEALTHCHECK's test starts with `CMD`, `CMD-SHELL` or `NONE`.
fn health_check_of(settings: &Value) -> Option<Vec<String>> {
    let test = Vec::<String>::deserialize(&settings["Healthcheck"]["Test"]).ok()?;
    let (form, words) = test.split_first()?;
    let mut command = match form.as_str() {
        "CMD" => Vec::new(),
        "CMD-SHELL" => Vec::deserialize(&settings["Shell"])
            .unwrap_or_else(|_| vec!["/bin/sh".to_owned(), "-c".to_owned()]),
        _ => return None,
    };
    command.extend_from_slice(words);
    Some(command)
}

impl ImageConfig {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::from_json(json::parse(bytes)?)
    }

    /// From an engine's answer to `inspect`, which has the same facts under other names.
    pub fn from_inspected(mut image: Value) -> Result<Self> {
        for (from, to) in [
            ("Architecture", "architecture"),
            ("Os", "os"),
            ("Variant", "variant"),
            ("Config", "config"),
            ("RootFS", "rootfs"),
        ] {
            json::rename(&mut image, from, to);
        }
        if let Some(rootfs) = image.get_mut("rootfs") {
            json::rename(rootfs, "Layers", "diff_ids");
        }
        Self::from_json(image)
    }

    fn from_json(mut image: Value) -> Result<Self> {
        json::fill(&mut image, "architecture", "");
        json::fill(&mut image, "os", "");
        json::fill(&mut image, "rootfs", json!({}));
        if let Some(rootfs) = image.get_mut("rootfs") {
            json::fill(rootfs, "type", "layers");
            json::fill(rootfs, "diff_ids", json!([]));
        }
        // Nothing here needs these, and engines take a null among their values.
        if let Some(settings) = image.get_mut("config") {
            for field in ["ExposedPorts", "Labels"] {
                json::remove(settings, field);
            }
            // Of these only the names count.
            if let Some(Value::Object(mut volumes)) = json::remove(settings, "Volumes") {
                for value in volumes.values_mut() {
                    *value = json!({});
                }
                json::fill(settings, "Volumes", volumes);
            }
        }
        Ok(Self {
            health_check: health_check_of(&image["config"]).unwrap_or_default(),
            standard: json::convert(image)?,
        })
    }

    pub fn health_check(&self) -> &[String] {
        &self.health_check
    }

    /// As images name it, such as `amd64`; empty where the image does not say.
    pub fn architecture(&self) -> String {
        self.standard.architecture().to_string()
    }

    /// An image that does not say is taken to be for Linux.
    pub fn os(&self) -> &Os {
        if *self.standard.os() == Os::from("") {
            &Os::Linux
        } else {
            self.standard.os()
        }
    }

    pub fn platform(&self) -> Platform {
        let variant = self
            .standard
            .variant()
            .clone()
            .filter(|variant| !variant.is_empty());
        let mut platform = Platform::default();
        platform
            .set_os(self.os().clone())
            .set_architecture(self.standard.architecture().clone())
            .set_variant(variant);
        platform
    }

    /// The part that says how a container is started.
    fn settings(&self) -> Option<&oci_spec::image::Config> {
        self.standard.config().as_ref()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self
            .settings()
            .and_then(|settings| settings.env().as_deref())
            .unwrap_or_default();
        lines.iter().filter_map(|line| line.split_once('='))
    }

    pub fn working_folder(&self) -> &str {
        self.settings()
            .and_then(|settings| settings.working_dir().as_deref())
            .unwrap_or_default()
    }

    /// The folders that get a volume, sorted.
    pub fn volumes(&self) -> Vec<String> {
        let listed = self
            .settings()
            .and_then(|settings| settings.volumes().as_ref());
        let mut folders: Vec<String> = listed
            .into_iter()
            .flatten()
            .map(|path| paths::normalize(path))
            .collect();
        folders.sort();
        folders
    }

    /// The words of the entry point, and then those of the command.
    pub fn command(&self) -> impl Iterator<Item = &String> {
        let command = self
            .settings()
            .and_then(|settings| settings.cmd().as_deref());
        self.entry_point().iter().chain(command.unwrap_or_default())
    }

    /// How many of those are the entry point's.
    pub fn entry_point_words(&self) -> usize {
        self.entry_point().len()
    }

    /// The engine reads `[""]` as none: that is how an image resets the entry point of its base.
    fn entry_point(&self) -> &[String] {
        match self
            .settings()
            .and_then(|settings| settings.entrypoint().as_deref())
        {
            Some([only]) if only.is_empty() => &[],
            words => words.unwrap_or_default(),
        }
    }

    pub fn user(&self) -> &str {
        self.settings()
            .and_then(|settings| settings.user().as_deref())
            .unwrap_or_default()
    }

    /// The digest of each layer's plain tar stream.
    pub fn diff_ids(&self) -> &[String] {
        self.standard.rootfs().diff_ids()
    }

    /// The build step behind each layer, where the image tells.
    pub fn steps(&self) -> Vec<Redacted> {
        let steps = self
            .standard
            .history()
            .iter()
            .flatten()
            .filter(|step| step.empty_layer() != Some(true));
        steps
            .map(|step| Redacted::build_step(step.created_by().as_deref().unwrap_or_default()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_oci_spec_refuses_is_repaired() {
        let whole = json!({
            "os": "linux", "architecture": "arm64", "rootfs": { "type": "layers", "diff_ids": [] },
            "config": { "Env": ["A=b"], "Entrypoint": null, "Cmd": ["run"] },
        });
        assert!(serde_json::from_value::<ImageConfiguration>(whole.clone()).is_ok());
        for (parent, field, value) in [
            ("", "os", json!(null)),
            ("", "architecture", json!(null)),
            ("", "rootfs", json!(null)),
            ("", "rootfs", json!({ "type": "layers" })),
            ("", "rootfs", json!({ "diff_ids": null })),
            ("/config", "Labels", json!({ "maintainer": null })),
            ("/config", "Volumes", json!({ "/data": null })),
            ("/config", "ExposedPorts", json!({ "80/tcp": null })),
        ] {
            let mut image = whole.clone();
            image.pointer_mut(parent).unwrap()[field] = value;
            assert!(
                serde_json::from_value::<ImageConfiguration>(image.clone()).is_err(),
                "{image}"
            );
            let config = ImageConfig::from_json(image).unwrap();
            assert_eq!(
                (config.variables().next(), config.os()),
                (Some(("A", "b")), &Os::Linux)
            );
            assert_eq!(config.command().collect::<Vec<_>>(), ["run"]);
            assert_eq!(config.volumes() == ["/data"], field == "Volumes");
        }
    }

    #[test]
    fn only_a_lone_empty_word_resets_the_entry_point() {
        for (entry_point, command) in [
            (json!([""]), &["run"][..]),
            (json!(["", "a"]), &["", "a", "run"]),
        ] {
            let config = ImageConfig::from_json(
                json!({ "config": { "Entrypoint": entry_point, "Cmd": ["run"] } }),
            )
            .unwrap();
            assert_eq!(config.command().collect::<Vec<_>>(), command);
            assert_eq!(config.entry_point_words(), command.len() - 1);
        }
    }

    #[test]
    fn an_engines_own_shape_is_read_and_can_be_stored() {
        let inspected = json!({
            "Id": "sha256:0", "Os": "linux", "Architecture": "arm64",
            "Config": { "WorkingDir": "/app", "Env": null, "Healthcheck": { "Test": ["CMD-SHELL", "ping"] } },
            "RootFS": { "Type": "layers", "Layers": ["sha256:1"] },
        });
        assert!(serde_json::from_value::<ImageConfiguration>(inspected.clone()).is_err());
        let config = ImageConfig::parse(
            &serde_json::to_vec(&ImageConfig::from_inspected(inspected).unwrap()).unwrap(),
        )
        .unwrap();
        assert_eq!(
            (&*config.architecture(), config.working_folder()),
            ("arm64", "/app")
        );
        assert_eq!(config.diff_ids(), ["sha256:1"]);
        assert_eq!(config.health_check(), ["/bin/sh", "-c", "ping"]);
    }
}
