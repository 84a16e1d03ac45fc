//! Runs a layout under the real dynamic loader.

use std::collections::BTreeMap;
use std::process::Output;

use super::host;

pub type Env = BTreeMap<String, String>;

/// Starts `argv` with the folder `root` as `/`, and no variables but `env`.
pub fn run_in_root(root: &str, argv: &[String], env: &Env) -> Output {
    let mut bwrap = host::command("bwrap");
    // The loader reads a program's `$ORIGIN` from /proc.
    bwrap.args([
        "--unshare-all",
        "--ro-bind",
        root,
        "/",
        "--proc",
        "/proc",
        "--chdir",
        "/",
        "--clearenv",
    ]);
    for (key, value) in env {
        bwrap.args(["--setenv", key, value]);
    }
    bwrap.args(argv).output().unwrap()
}

/// Runs Python `code` with only the standard library and `site_packages` to import from.
pub fn run_python(site_packages: &str, code: &str, env: &Env) -> Output {
    let mut python = host::command(host::python());
    python
        .args(["-S", "-B", "-c", code])
        .env("PYTHONPATH", site_packages)
        .envs(env)
        .output()
        .unwrap()
}
