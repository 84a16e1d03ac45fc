//! What `support`, `diff`, `probe`, the cache and the loader's search make of CPUs.

use std::fs;

use serde_json::{Value, json};

use crate::probe::on_load;
use crate::support::elf::{Bytes, Elf};
use crate::support::files::Files;
use crate::support::home::Home;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::{Scratch, host};

const SSE2: &str = "paddd %xmm0, %xmm0";
const AVX2: &str = "vpaddd %ymm0, %ymm0, %ymm0";
const AES: &str = "aesenc %xmm0, %xmm0";
const ILLEGAL: &str = "it ran an instruction that the CPU lacks";

fn running(instruction: &str) -> Elf {
    on_load(&format!("__asm__ volatile(\"{instruction}\");"))
}

fn wheel_running(instruction: &str, scratch: &Scratch) -> String {
    sample::package("press", &running(instruction)).write(scratch)
}

fn image_with(libraries: &[(&str, Bytes)]) -> Image {
    let mut files = Files::new();
    for (folder, library) in libraries {
        files = files.file(&format!("{folder}/{LIBRARY}"), library);
    }
    sample::broken_image().layer(files.with_parents())
}

fn image_running(instruction: &str) -> Image {
    image_with(&[("opt/press/lib", running(instruction).library(LIBRARY))])
}

fn json_of(linter: Linter) -> Value {
    linter.args(&["--format=json"]).run().exits(0).json()
}

fn floor(target: &str) -> Value {
    json_of(layoutlint(&["support", target]))["cpu"].take()
}

#[test]
fn support_gives_the_lowest_cpu_and_what_sets_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let module = ["press/_core.abi3.so"];
    assert_eq!(
        floor(&wheel_running(SSE2, &scratch)),
        json!({ "level": "x86-64", "features": [], "limited_by": [] })
    );
    assert_eq!(
        floor(&wheel_running(AES, &scratch)),
        json!({ "level": "x86-64", "features": ["aes"], "limited_by": module })
    );
    let wheel = wheel_running(AVX2, &scratch);
    assert_eq!(
        floor(&wheel),
        json!({ "level": "x86-64-v3", "features": [], "limited_by": module })
    );
    layoutlint(&["support", &wheel])
        .run()
        .exits(0)
        .prints(&["x86-64-v3 or later, for avx2 in _core.abi3.so"]);
}

#[test]
fn the_note_of_a_level_sets_the_floor_too() {
    require!(Compiler);
    let scratch = Scratch::new();
    let marked = Elf {
        flags: vec!["-Wl,-z,x86-64-v2".to_owned()],
        ..Elf::default()
    };
    let wheel = sample::package("press", &marked).write(&scratch);
    assert_eq!(floor(&wheel)["level"], "x86-64-v2");
}

#[test]
fn diff_reports_a_floor_that_has_moved() {
    require!(Compiler);
    let scratch = Scratch::new();
    let [old, new, with_aes] = [SSE2, AVX2, AES].map(|code| image_running(code).layout(&scratch));
    let diff = |from: &str, to: &str| layoutlint(&["diff", from, to]);
    diff(&old, &new)
        .run()
        .prints(&["raised", "the CPU floor, from x86-64 to x86-64-v3"]);
    diff(&new, &old).run().prints(&["lowered"]);
    diff(&old, &with_aes)
        .run()
        .prints(&["raised", "x86-64+aes"]);
    assert_eq!(
        json_of(diff(&old, &new))["changes"]["floors"],
        json!([{ "name": "CPU", "old": "x86-64", "new": "x86-64-v3" }])
    );
    assert_eq!(json_of(diff(&new, &new))["changes"]["floors"], json!([]));
}

#[test]
fn a_cached_report_serves_only_its_own_cpu() {
    require!(Compiler);
    let scratch = Scratch::new();
    let home = Home::new();
    let image = image_running(AVX2).layout(&scratch);
    let lint = |cpu: &str| home.image(&image).args(&["--cpu", cpu, "-v"]).run();
    lint("haswell").exits(0);
    assert!(lint("haswell").stderr.contains("taken from the cache"));
    lint("nehalem").exits(1).prints(&["unsupported-cpu"]);
}

#[test]
fn the_hwcaps_folders_of_the_named_cpu_are_searched_best_first() {
    require!(Compiler);
    let scratch = Scratch::new();
    let plain = "opt/press/lib";
    let v2 = "opt/press/lib/glibc-hwcaps/x86-64-v2";
    let v3 = "opt/press/lib/glibc-hwcaps/x86-64-v3";
    let image = image_with(&[
        (plain, sample::library()),
        (v2, sample::library()),
        (v3, running(AVX2).library(LIBRARY)),
    ]);
    let image = image.layout(&scratch);
    for (cpu, folder) in [("core2", plain), ("sandybridge", v2), ("zen4", v3)] {
        layoutlint(&["graph", &image, "--cpu", cpu])
            .args(&["--format=json"])
            .run()
            .prints(&[&format!("/{folder}/{LIBRARY}")]);
        layoutlint(&["image", &image, "--cpu", cpu])
            .report()
            .assert_clean();
        let support = json_of(layoutlint(&["support", &image, "--cpu", cpu]));
        assert_eq!(support["cpu"]["level"], "x86-64");
    }
}

#[test]
fn a_library_for_a_higher_level_only_is_not_found() {
    require!(Compiler);
    let scratch = Scratch::new();
    let image = image_with(&[("opt/press/lib/glibc-hwcaps/x86-64-v3", sample::library())]);
    let image = image.layout(&scratch);
    let lint = || layoutlint(&["image", &image]);
    lint().report().assert_clean();
    lint().args(&["--cpu=haswell"]).report().assert_clean();
    let report = lint().args(&["--cpu=nehalem"]).report();
    report.assert_only("unreachable-library", LIBRARY);
    assert_eq!(floor(&image)["level"], "x86-64-v3");
}

#[test]
fn the_real_loader_picks_the_same_hwcaps_copy() {
    require!(Compiler, Sandbox, StaticQemu);
    let scratch = Scratch::new();
    // The subfolder of a later folder loses against an earlier folder itself, and the cache prefers the best level.
    let layouts = [
        ["opt/press/lib", "opt/press/lib/glibc-hwcaps/x86-64-v3"],
        [
            "opt/press/lib/glibc-hwcaps/x86-64-v2",
            "opt/press/lib/glibc-hwcaps/x86-64-v3",
        ],
        ["opt/press/lib", "usr/lib/glibc-hwcaps/x86-64-v3"],
        ["usr/lib", "usr/lib/glibc-hwcaps/x86-64-v3"],
    ];
    for folders in layouts {
        let image = image_with(&folders.map(|folder| (folder, sample::library())));
        let cache = Files::new().file("etc/ld.so.cache", image.ldconfig());
        let image = image.layer(cache.with_parents()).layout(&scratch);
        for cpu in ["nehalem", "haswell"] {
            layoutlint(&["probe", &image, "--cpu", cpu])
                .run()
                .exits(0)
                .prints(&["under qemu", " 0 disagreements"]);
        }
    }
}

#[test]
fn the_probe_fails_an_import_on_the_cpu_that_cannot_run_it() {
    require!(Compiler, Python, StaticQemu);
    let scratch = Scratch::new();
    let wheel = wheel_running(AVX2, &scratch);
    let probe = |cpu: &str| layoutlint(&["probe", &wheel, "--cpu", cpu]).run();
    probe("x86-64-v2")
        .exits(1)
        .prints(&[ILLEGAL, "on x86-64-v2 under qemu"]);
    probe("x86-64-v3")
        .exits(0)
        .prints(&["passed  import press"]);
}

#[test]
fn the_probe_takes_qemu_into_an_image() {
    require!(Compiler, Sandbox, StaticQemu);
    let scratch = Scratch::new();
    let image = image_running(AVX2).layout(&scratch);
    let probe = |cpu: &str| layoutlint(&["probe", &image, "--cpu", cpu]).run();
    probe("sandybridge").exits(1).prints(&[PROGRAM, ILLEGAL]);
    probe("haswell")
        .exits(0)
        .prints(&["1 passed", "would leave qemu"]);
}

#[test]
fn a_qemu_that_is_not_static_serves_wheels_but_no_image() {
    require!(Compiler, Python, Sandbox, StaticQemu);
    let scratch = Scratch::new();
    let home = Home::new();
    let qemu = host::on_path("qemu-x86_64-static").unwrap();
    home.program("qemu-x86_64", &format!("exec {} \"$@\"", qemu.display()));
    home.program("python3", &format!("exec {} \"$@\"", host::python()));
    let getconf = host::on_path("getconf").unwrap();
    std::os::unix::fs::symlink(getconf, home.path("bin/getconf")).unwrap();
    let probe = |target: &str| {
        let linter = layoutlint(&["probe", target, "--cpu=nehalem"]);
        linter.env("PATH", &home.path("bin")).run()
    };
    probe(&wheel_running(AVX2, &scratch))
        .exits(1)
        .prints(&[ILLEGAL]);
    probe(&wheel_running(SSE2, &scratch)).exits(0);
    probe(&sample::healthy_image().layout(&scratch))
        .exits(0)
        .prints(&["only a static qemu-x86_64 runs inside an image"]);
}

#[test]
fn the_probe_says_where_it_cannot_pose_as_the_cpu() {
    require!(Compiler, Sandbox);
    let scratch = Scratch::new();
    let image = sample::healthy_image().layout(&scratch);
    let empty = scratch.path("empty");
    fs::create_dir(&empty).unwrap();
    let probe = |cpu: &str| layoutlint(&["probe", &image, "--cpu", cpu]).env("PATH", &empty);
    probe("zen4").run().exits(0).prints(&[
        "skipped on zen4",
        "qemu has no model",
        "this machine's own CPU",
    ]);
    probe("haswell")
        .run()
        .exits(0)
        .prints(&["there is no qemu-x86_64 on PATH"]);
}
