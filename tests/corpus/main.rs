//! Lints the published packages of `packages.toml` over a Debian root, and imports them for real in that same root.
//! The linter must report an error exactly where the import fails, and its report must match the row's snapshot.
//!
//! `cargo test --test corpus -- --ignored` needs root, `mmdebstrap`, `bwrap`, pip, a Debian mirror and a package
//! index. Roots and wheels stay in Cargo's `target/tmp/corpus`.
//!
//! | Variable              | Meaning                                             |
//! |-----------------------|-----------------------------------------------------|
//! | `LAYOUTLINT_PACKAGE`  | test only the rows whose names contain this text    |
//! | `INSTA_UPDATE=always` | rewrite the snapshots, and write those of new rows  |
//! | `LAYOUTLINT_BIN`      | the binary to test in place of the one Cargo built  |
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr
)]

#[macro_use]
#[path = "../cli/support/mod.rs"]
#[allow(
    dead_code,
    unused_macros,
    reason = "the rest serves the other test binary"
)]
mod support;

mod cuobjdump;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Output;

use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;

use support::linter::layoutlint;
use support::{Scratch, host, snapshot};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corpus {
    bases: BTreeMap<String, Vec<String>>,
    packages: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Package {
    module: String,
    base: String,
    pins: Vec<String>,
}

impl Corpus {
    fn load() -> Self {
        toml::from_str(include_str!("packages.toml")).unwrap()
    }
}

fn snapshots_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus/snapshots")
}

#[test]
fn rows_and_snapshots_correspond() {
    let snapshots = BTreeSet::from_iter(snapshot::names_in(&snapshots_folder()));
    assert_eq!(snapshots, Corpus::load().packages.into_keys().collect());
}

#[test]
#[ignore = "downloads Debian and published wheels"]
fn an_error_is_reported_exactly_where_the_import_fails() {
    require!(Mmdebstrap, Sandbox, Pip);
    let Corpus {
        bases,
        mut packages,
    } = Corpus::load();
    let wanted = std::env::var("LAYOUTLINT_PACKAGE").unwrap_or_default();
    packages.retain(|name, _| name.contains(&wanted));
    assert!(!packages.is_empty(), "no row's name contains `{wanted}`");

    let used: BTreeSet<_> = packages.values().map(|package| &package.base).collect();
    let roots: BTreeMap<_, _> = used
        .into_par_iter()
        .map(|base| (base, store::debian(&bases[base])))
        .collect();
    let pins: BTreeSet<_> = packages
        .values()
        .flat_map(|package| &package.pins)
        .collect();
    let wheels: BTreeMap<_, _> = pins
        .into_par_iter()
        .map(|pin| (pin, store::wheel(pin)))
        .collect();
    let try_out = |package: &Package| {
        let wheels: Vec<_> = package
            .pins
            .iter()
            .map(|pin| wheels[pin].as_str())
            .collect();
        Trial::run(&package.module, &wheels, &roots[&package.base])
    };
    let trials: BTreeMap<_, _> = packages
        .par_iter()
        .map(|(name, package)| (name, try_out(package)))
        .collect();

    let mut failures = Vec::new();
    for (name, trial) in trials {
        if trial.has_error == trial.import.status.success() {
            let stderr = String::from_utf8_lossy(&trial.import.stderr);
            failures.push(format!(
                "{name}: the verdict is wrong\n{}{stderr}",
                trial.summary()
            ));
        } else if !snapshot::matches(&snapshots_folder(), name, &trial.summary()) {
            failures.push(format!(
                "{name}: the report changed; INSTA_UPDATE=always accepts it"
            ));
        }
    }
    assert!(
        failures.is_empty(),
        "{} of {} rows failed:\n\n{}",
        failures.len(),
        packages.len(),
        failures.join("\n\n")
    );
}

struct Trial {
    report: String,
    has_error: bool,
    import: Output,
}

impl Trial {
    /// The first wheel is under review.
    fn run(module: &str, wheels: &[&str], root: &str) -> Self {
        let linter = layoutlint(&["wheel", wheels[0], "--base", root, "--notes"]);
        let run = wheels[1..]
            .iter()
            .fold(linter, |linter, wheel| linter.args(&["--with", wheel]))
            .run();
        assert!(
            matches!(run.code, Some(0 | 1)),
            "the linter gave up on {}: {run:?}",
            wheels[0]
        );
        // The count takes in the base's files, which a point release of Debian may add to.
        let binaries = Regex::new("[0-9]+ binaries").unwrap();
        let report = binaries
            .replace_all(&run.stdout, "[N] binaries")
            .replace(root, "[base]");
        Self {
            report,
            has_error: run.code == Some(1),
            import: import(module, wheels, root),
        }
    }

    /// The last line of a traceback shows that an import fails for the reason that the report gives.
    fn summary(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.import.stderr);
        let outcome = if self.import.status.success() {
            "works"
        } else {
            stderr.lines().last().unwrap_or("crashes")
        };
        format!("==> import\n{outcome}\n\n==> layoutlint\n{}", self.report)
    }
}

/// Installs the wheels where the root's Python looks for them, and imports `module` without a network.
fn import(module: &str, wheels: &[&str], root: &str) -> Output {
    let scratch = Scratch::new();
    let site = scratch.path("site");
    host::succeed(
        store::pip("install")
            .args(["--no-index", "--no-compile", "--target", &site])
            .args(wheels),
    );
    let mut bwrap = host::command("bwrap");
    bwrap.args([
        "--unshare-all",
        "--ro-bind",
        root,
        "/",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]);
    bwrap.args([
        "--ro-bind",
        &site,
        "/usr/local/lib/python3.11/dist-packages",
        "--chdir",
        "/",
        "--clearenv",
    ]);
    bwrap.args([
        "--setenv",
        "PATH",
        "/usr/sbin:/usr/bin",
        "python3",
        "-c",
        &format!("import {module}"),
    ]);
    bwrap.output().unwrap()
}
