//! `--gpu`, `support`, and the files of GPU stacks.

use serde_json::{Value, json};

use crate::folders::venv;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Severity, layoutlint};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, sample};

fn holding(images: &str) -> Elf {
    Elf {
        device_code: vec![images.to_owned()],
        ..Elf::default()
    }
}

#[test]
fn support_gives_each_gpu_its_code_its_driver_and_the_file_that_limits_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::package("ember", &holding("sm_80 compute_80")).write(&scratch);
    let support: Value = layoutlint(&["support", &wheel, "--format", "json"])
        .run()
        .exits(0)
        .json();
    let row = |arch: &str| {
        support["gpus"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["arch"] == arch)
            .unwrap()
    };
    assert_eq!(
        ["sm_75", "sm_86", "sm_90"].map(|arch| &row(arch)["status"]),
        ["none", "native", "jit"]
    );
    assert_eq!(
        (&row("sm_90")["driver"], &support["glibc"]),
        (&json!("575.51.03"), &json!("2.34"))
    );
    assert!(
        row("sm_90")["limited_by"][0]
            .as_str()
            .unwrap()
            .starts_with("ember/")
    );
    layoutlint(&["support", &wheel, "--format", "markdown"])
        .run()
        .exits(0)
        .prints(&["H100", "575.51.03"]);
    layoutlint(&["wheel", &wheel, "--format", "html"])
        .run()
        .exits(0)
        .prints(&["575.51.03"]);
}

#[test]
fn diff_lists_the_gpus_gained_and_lost() {
    require!(Compiler);
    let scratch = Scratch::new();
    let [old, new] = ["sm_70 sm_80", "sm_80 sm_120"]
        .map(|images| sample::package("ember", &holding(images)).write(&scratch));
    layoutlint(&["diff", &old, &new])
        .run()
        .exits(0)
        .prints(&["lost", "sm_70", "gained", "sm_120"]);
}

#[test]
fn the_configuration_names_gpus_and_a_mistyped_one_gets_a_suggestion() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::package("ember", &holding("sm_80")).write(&scratch);
    let config = scratch.file("layoutlint.toml", b"gpu = ['NVIDIA H100 80GB HBM3']");
    layoutlint(&["wheel", &wheel, "--config", &config])
        .report()
        .assert_only("unsupported-gpu", "sm_90");
    layoutlint(&["wheel", &wheel, "--config", &config, "--gpu", "a100"])
        .report()
        .assert_clean();
    layoutlint(&["wheel", &wheel, "--gpu", "rtx 5099"])
        .run()
        .gives_up_on("did you mean");
}

#[test]
fn a_library_that_is_merely_loaded_needs_no_code() {
    require!(Compiler);
    const SPARSE: &str = "libcusparseLt.so.0";
    let mut wheel = sample::package(
        "ember",
        &Elf {
            needed: vec![SPARSE.to_owned()],
            ..holding("sm_75")
        }
        .runpath("$ORIGIN"),
    );
    wheel.files = wheel
        .files
        .file(&format!("ember/{SPARSE}"), holding("sm_80").library(SPARSE));
    layoutlint(&["wheel", &wheel.write(&Scratch::new()), "--gpu", "t4"])
        .report()
        .assert_clean();
}

#[test]
fn tritons_compiler_matters_only_where_triton_did_not_just_come_with_torch() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let files = Files::new().file("triton/__init__.py", "from . import libtriton");
    let triton = Wheel::new(
        "triton",
        files.file("triton/libtriton.so", Elf::default().module("libtriton")),
    );
    let user = |name: &str| {
        Wheel::new(name, Files::new().file(&format!("{name}/__init__.py"), "")).requiring("triton")
    };
    let severity = |users: &[&str], variables: &[&str]| {
        let wheels: Vec<Wheel> = users
            .iter()
            .map(|name| user(name))
            .chain([triton.clone()])
            .collect();
        let report = layoutlint(&["env", &venv(&scratch, &wheels), "--env", "PATH=/nowhere"])
            .args(variables)
            .report();
        report
            .findings
            .iter()
            .find(|finding| finding.concerns("a C compiler"))
            .map(|finding| finding.severity)
    };
    assert_eq!(severity(&["torch"], &[]), Some(Severity::Note));
    assert_eq!(
        severity(&["torch", "kernels"], &[]),
        Some(Severity::Warning)
    );
    assert_eq!(severity(&[], &["--env", "CC=/usr/bin/cc -O2"]), None);
}
