//! A user's home in which the linter finds no engine, login, proxy or package index but those that a test puts there.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::host;
use super::linter::{Linter, layoutlint};
use super::wheel::Wheel;

pub const USER: &str = "reader";
pub const PASSWORD: &str = "open:sesame-7141";

/// `user:password` as a login file and a `Basic` header spell it.
pub fn encoded(password: &str) -> String {
    STANDARD.encode(format!("{USER}:{password}"))
}

/// The contents of a `config.json` or `auth.json`.
pub fn login(key: &str, password: &str) -> Value {
    json!({ "auths": { key: { "auth": encoded(password) } } })
}

#[derive(Clone, Copy)]
pub enum Tool {
    Pip,
    Uv,
}

/// It is also the working folder, and its cache lasts from run to run.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        ["bin", "index", "tmp"]
            .iter()
            .for_each(|name| fs::create_dir(home.path(name)).unwrap());
        home
    }

    /// `tool` is the only resolver on PATH, and sees only the folder `index`, which holds `wheels`.
    pub fn with_index(tool: Tool, wheels: &[Wheel]) -> Self {
        let home = Self::new();
        for wheel in wheels {
            home.write(&format!("index/{}", wheel.file_name()), wheel.zip());
        }
        match tool {
            Tool::Pip => home.program("pip3", &format!("exec '{}' -m pip \"$@\"", host::python())),
            Tool::Uv => {
                symlink(host::on_path("uv").unwrap(), home.path("bin/uv")).unwrap();
                symlink(host::python(), home.path("bin/python3")).unwrap();
                home.write(
                    "uv.toml",
                    format!("no-index = true\nfind-links = [{:?}]\n", home.path("index")),
                );
            }
        }
        home
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn docker_config(&self, config: &Value) {
        self.write(".docker/config.json", config.to_string());
    }

    /// Makes an authority, `ca.pem`, and for each name a `NAME.pem` from it for 127.0.0.1, with its `NAME.key`.
    #[allow(dead_code, reason = "it serves the tests with a server or an engine")]
    pub fn certify(&self, names: &[&str]) {
        let request = |name: &str, rest: &str| {
            let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            let arguments = format!(
                "req -x509 -days 2 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem {rest}"
            );
            host::succeed(
                host::command("openssl")
                    .current_dir(self.path(""))
                    .args(arguments.split_whitespace()),
            );
        };
        request("ca", "");
        let extensions =
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        names
            .iter()
            .for_each(|name| request(name, &format!("-CA ca.pem -CAkey ca.key {extensions}")));
    }

    /// Puts a shell script on PATH.
    pub fn program(&self, name: &str, script: &str) {
        let path = self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn layoutlint(&self, args: &[&str]) -> Linter {
        let places = [
            ("HOME", ""),
            ("PATH", "bin"),
            ("TMPDIR", "tmp"),
            ("DOCKER_CONFIG", ".docker"),
            ("XDG_RUNTIME_DIR", "run"),
            ("REGISTRY_AUTH_FILE", "auth.json"),
            ("LAYOUTLINT_CACHE_DIR", "cache"),
            ("PIP_FIND_LINKS", "index"),
            ("UV_CONFIG_FILE", "uv.toml"),
        ];
        let linter = layoutlint(args).confined_to(&self.path(""));
        places
            .iter()
            .fold(linter, |linter, (key, name)| {
                linter.env(key, &self.path(name))
            })
            .env(
                "DOCKER_HOST",
                &format!("unix://{}", self.path("engine.sock")),
            )
            .env("PIP_CONFIG_FILE", "/dev/null")
            .env("PIP_NO_INDEX", "1")
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("UV_OFFLINE", "1")
    }

    pub fn image(&self, name: &str) -> Linter {
        self.layoutlint(&["image", name])
    }
}
