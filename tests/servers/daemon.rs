//! Runs `docker-registry` on loopback, over a storage folder that is written directly.

use std::fs::{self, File};
use std::process::Child;
use std::time::Duration;

use serde_json::json;

use crate::support::home::{Home, PASSWORD, USER};
use crate::support::host;
use crate::support::registry::{REPOSITORY, Repository};

pub enum Access {
    Open,
    Password,
    Tls,
}

pub struct Daemon {
    pub address: String,
    child: Child,
    folder: Home,
}

impl Daemon {
    pub fn start(repository: &Repository, access: Access) -> Self {
        let folder = Home::new();
        store(&folder, repository);
        let mut config = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": folder.path("") } },
            "http": { "addr": "127.0.0.1:0" },
        });
        match access {
            Access::Open => {}
            Access::Password => {
                let path = folder.path("htpasswd");
                host::succeed(host::command("htpasswd").args(["-cbB", &path, USER, PASSWORD]));
                config["auth"] = json!({ "htpasswd": { "realm": "works", "path": path } });
            }
            Access::Tls => {
                folder.certify(&["own"]);
                config["http"]["tls"] =
                    json!({ "certificate": folder.path("own.pem"), "key": folder.path("own.key") });
            }
        }
        let log = File::create(folder.path("log")).unwrap();
        let mut command =
            host::command(host::on_path("docker-registry").expect("docker-registry is installed"));
        // It reads settings from `REGISTRY_*` variables. JSON is YAML.
        command
            .env_clear()
            .args(["serve", &folder.write("config.yml", config.to_string())]);
        let child = command
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut daemon = Self {
            address: String::new(),
            child,
            folder,
        };
        daemon.address = daemon.wait_for_address();
        daemon
    }

    pub fn name(&self, version: &str) -> String {
        format!("{}/{REPOSITORY}{version}", self.address)
    }

    /// The file with the certificate that signed the registry's.
    pub fn authority(&self) -> String {
        self.folder.path("ca.pem")
    }

    fn wait_for_address(&mut self) -> String {
        let log = || fs::read_to_string(self.folder.path("log")).unwrap();
        for _ in 0..3000 {
            if let Some((address, _)) = log()
                .split("listening on ")
                .nth(1)
                .and_then(|rest| rest.split_once([',', '"']))
            {
                return address.to_owned();
            }
            if self.child.try_wait().unwrap().is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("docker-registry did not start:\n{}", log());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn store(folder: &Home, repository: &Repository) {
    let link = |path: String, digest| {
        folder.write(
            &format!("docker/registry/v2/repositories/{REPOSITORY}/{path}/link"),
            digest,
        )
    };
    for (digest, bytes) in &repository.blobs {
        let hex = digest.trim_start_matches("sha256:");
        folder.write(
            &format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]),
            bytes,
        );
        let is_manifest = serde_json::from_slice::<serde_json::Value>(bytes)
            .is_ok_and(|json| json["schemaVersion"] == 2);
        link(
            format!(
                "{}/sha256/{hex}",
                if is_manifest {
                    "_manifests/revisions"
                } else {
                    "_layers"
                }
            ),
            digest,
        );
    }
    for (tag, digest) in &repository.tags {
        link(format!("_manifests/tags/{tag}/current"), digest);
    }
}
