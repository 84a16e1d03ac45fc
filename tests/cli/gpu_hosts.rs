//! `--gpu-host`, and the entries of `src/catalog/data/gpu-hosts.toml`.

use std::fs;

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::{Scratch, host, sample};

const PROGRAM: &str = "/opt/app/train";
const DRIVER: &str = "libcuda.so.1";
const GKE_FOLDER: &str = "/usr/local/nvidia/lib64";

fn with_program(program: &Elf) -> Files {
    Files::new().file(&PROGRAM[1..], program.program())
}

fn lint(files: &Files, command: &str, gpu_host: &str, env: &[&str]) -> Report {
    let scratch = Scratch::new();
    let image = Image::new(&[command]).layer(files.clone().with_parents());
    let mut linter = layoutlint(&["image", &image.layout(&scratch), "--gpu-host", gpu_host]);
    for setting in env {
        linter = linter.args(&["--env", setting]);
    }
    linter.report()
}

/// A program that needs the driver, behind the script `/start`.
fn started_by(lines: &str) -> Files {
    let script = format!("#!/bin/sh\n{lines}\nexec {PROGRAM}\n");
    with_program(&Elf::needing(&[DRIVER]))
        .file("start", script)
        .file("bin/sh", Elf::default().program())
        .file("sbin/ldconfig", Elf::default().program())
}

#[track_caller]
fn assert_out_of_reach(report: &Report, severity: &str) {
    let finding = report.assert_only("unreachable-library", DRIVER);
    assert_eq!(format!("{:?}", finding.severity), severity);
}

#[test]
fn on_gke_a_search_must_lead_to_the_mounted_driver() {
    require!(Compiler);
    let linked = with_program(&Elf::needing(&[DRIVER]));
    assert_out_of_reach(&lint(&linked, PROGRAM, "gke", &[]), "Error");
    lint(&linked, PROGRAM, "toolkit", &[]).assert_clean();
    lint(&linked, PROGRAM, "apptainer", &[]).assert_clean();
    let variable = format!("LD_LIBRARY_PATH={GKE_FOLDER}/");
    lint(&linked, PROGRAM, "gke", &[&variable]).assert_clean();
    let with_runpath = with_program(&Elf::needing(&[DRIVER]).runpath(GKE_FOLDER));
    lint(&with_runpath, PROGRAM, "gke", &[]).assert_clean();
}

#[test]
fn on_a_named_host_a_library_that_only_tries_the_driver_needs_it() {
    require!(Compiler);
    let opening = |names: &[&str]| {
        let runtime = Elf {
            dlopen: vec![names.iter().map(|name| (*name).to_owned()).collect()],
            ..Elf::default()
        };
        let files = with_program(&Elf::needing(&["libdevice.so.1"]).runpath("$ORIGIN"))
            .file("opt/app/libdevice.so.1", runtime.library("libdevice.so.1"));
        lint(&files, PROGRAM, "gke", &[])
    };
    assert_out_of_reach(&opening(&[DRIVER]), "Error");
    opening(&["libnvidia-ml.so.1"]).assert_clean();
}

#[test]
fn the_mounted_driver_outranks_a_stub_that_comes_later_in_the_search() {
    require!(Compiler);
    const STUBS: &str = "/usr/local/cuda/lib64/stubs";
    let files = with_program(&Elf::needing(&[DRIVER])).file(
        &format!("{}/{DRIVER}", &STUBS[1..]),
        Elf::default().library(DRIVER),
    );
    let with_path = |list| {
        lint(
            &files,
            PROGRAM,
            "gke",
            &[&format!("LD_LIBRARY_PATH={list}")],
        )
    };
    with_path(format!("{GKE_FOLDER}:{STUBS}")).assert_clean();
    with_path(format!("{STUBS}:{GKE_FOLDER}")).assert_only("shadowed-driver", DRIVER);
}

#[test]
fn a_start_up_script_can_bring_the_driver_into_reach_on_gke() {
    require!(Compiler);
    let on_gke = |files| lint(&files, "/start", "gke", &[]);
    assert_out_of_reach(&on_gke(started_by("/sbin/ldconfig -p")), "Error");
    assert_out_of_reach(&on_gke(started_by("/sbin/ldconfig")), "Warning");
    on_gke(started_by("/sbin/ldconfig").file("etc/ld.so.conf", GKE_FOLDER)).assert_clean();
    on_gke(started_by(&format!("/sbin/ldconfig {GKE_FOLDER}"))).assert_clean();
    on_gke(started_by(&format!("export LD_LIBRARY_PATH={GKE_FOLDER}"))).assert_clean();
}

#[test]
fn under_apptainer_a_script_must_keep_the_variable() {
    require!(Compiler);
    let setting = |value| {
        let files = started_by(&format!("export LD_LIBRARY_PATH={value}"));
        lint(&files, "/start", "apptainer", &[])
    };
    assert_out_of_reach(&setting("/opt/app"), "Error");
    setting("/opt/app:$LD_LIBRARY_PATH").assert_clean();
}

#[test]
fn only_the_toolkit_reads_capabilities_and_apptainer_binds_what_it_lists() {
    require!(Compiler);
    let needing = |library, gpu_host| {
        let program = Elf::needing(&[library]).runpath(GKE_FOLDER);
        lint(&with_program(&program), PROGRAM, gpu_host, &[])
    };
    needing("libnvcuvid.so.1", "toolkit").assert_only("missing-library", "libnvcuvid.so.1");
    needing("libnvcuvid.so.1", "gke").assert_clean();
    needing("libnvcuvid.so.1", "apptainer").assert_clean();
    needing("libnvidia-ngx.so.1", "gke").assert_clean();
    needing("libnvidia-ngx.so.1", "apptainer").assert_only("missing-library", "libnvidia-ngx.so.1");
}

/// This machine's dynamic loader, with another release in its version text.
fn loader_of_release(minor: u8) -> Files {
    let path = host::system_folder().join("ld-linux-x86-64.so.2");
    let mut bytes = fs::read(&path).unwrap();
    let mark = b"release version 2.";
    let starts: Vec<usize> = memchr::memmem::find_iter(&bytes, mark).collect();
    assert!(!starts.is_empty());
    for start in starts {
        let digits = start + mark.len();
        bytes[digits..digits + 2].copy_from_slice(minor.to_string().as_bytes());
    }
    Files::new().file(&path.to_str().unwrap()[1..], bytes)
}

#[test]
fn apptainers_libgl_may_need_a_newer_glibc_than_the_image_has() {
    require!(Compiler);
    const GL: &str = "libGL.so.1";
    let system = host::system_folder().to_str().unwrap().to_owned();
    let with_glibc = |minor, gpu_host, env: &[&str]| {
        let files = loader_of_release(minor)
            .file(&PROGRAM[1..], Elf::needing(&[GL]).program())
            .file(
                &format!("{}/{GL}", &system[1..]),
                Elf::default().library(GL),
            );
        lint(&files, PROGRAM, gpu_host, env)
    };
    let own_path = ["LD_LIBRARY_PATH=/opt/app"];
    with_glibc(31, "apptainer", &own_path).assert_only("missing-symbol-version", GL);
    with_glibc(39, "apptainer", &own_path).assert_clean();
    with_glibc(31, "toolkit", &own_path).assert_clean();
    with_glibc(31, "apptainer", &[&format!("LD_LIBRARY_PATH={system}")]).assert_clean();
    let without_path = with_glibc(31, "apptainer", &[]);
    without_path.assert_clean();
    assert_eq!(without_path.findings.len(), 1);
}

#[test]
fn the_configuration_names_the_host_and_the_option_outranks_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let files = with_program(&Elf::needing(&[DRIVER])).with_parents();
    let image = Image::new(&[PROGRAM]).layer(files).layout(&scratch);
    let gke = scratch.file("gke.toml", b"gpu-host = 'gke'");
    let lint = |options: &[&str]| layoutlint(&["image", &image]).args(options).run();
    lint(&["--config", &gke]).exits(1).prints(&[GKE_FOLDER]);
    lint(&["--config", &gke, "--gpu-host", "toolkit"]).exits(0);
    lint(&["--gpu-host", "cloud"]).gives_up_on("toolkit, gke, apptainer");
    let unknown = scratch.file("unknown.toml", b"gpu-host = 'cloud'");
    lint(&["--config", &unknown]).gives_up_on("gpu-host, cloud");

    let wheel = sample::package("train", &Elf::needing(&[DRIVER])).write(&scratch);
    layoutlint(&["wheel", &wheel, "--config", &gke])
        .run()
        .exits(0);
    let with_option = layoutlint(&["wheel", &wheel, "--gpu-host", "gke"]);
    with_option
        .run()
        .gives_up_on("--gpu-host goes with images only");
}
