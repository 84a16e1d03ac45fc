//! What lies beside a file decides whether it is a spare for another system. No word in its path does.

use crate::support::Scratch;
use crate::support::elf::{Bytes, Elf};
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::sample::{self, LIBRARY};

const MUSL: &str = "/lib/ld-musl-x86_64.so.1";
const EM_AARCH64: u16 = 183;

fn program_for(interpreter: &str) -> Bytes {
    Elf {
        flags: vec![format!("-Wl,--dynamic-linker={interpreter}")],
        ..Elf::default()
    }
    .program()
}

/// Lints a healthy image with these files on top.
fn lint_with(files: Files) -> Report {
    layoutlint(&[
        "image",
        &sample::healthy_image()
            .layer(files.with_parents())
            .layout(&Scratch::new()),
    ])
    .report()
}

fn verdicts(report: &Report) -> Vec<(&str, Severity, &str)> {
    report
        .findings
        .iter()
        .map(|finding| {
            (
                finding.rule.as_str(),
                finding.severity,
                finding.path.as_str(),
            )
        })
        .collect()
}

#[test]
fn a_program_without_its_interpreter_is_an_error_in_any_folder() {
    require!(Compiler);
    for folder in [
        "/opt/gnuradio/bin",
        "/opt/tools/test",
        "/opt/tools/musl",
        "/opt/tools/linux-arm64/bin",
    ] {
        for interpreter in [MUSL, "/opt/toolchain/ld-linux-x86-64.so.2"] {
            let path = format!("{folder}/tuner");
            let report = lint_with(Files::new().file(&path[1..], program_for(interpreter)));
            assert_eq!(
                verdicts(&report),
                [("missing-interpreter", Severity::Error, &*path)]
            );
        }
    }
}

#[test]
fn a_musl_build_beside_its_glibc_twin_is_a_note() {
    require!(Compiler);
    for (spare, twin) in [
        ("/opt/tools/musl/tuner", "/opt/tools/gnu/tuner"),
        ("/opt/tools/one/tuner", "/opt/tools/two/tuner"),
        ("/opt/tools/tuner-b", "/opt/tools/tuner-a"),
    ] {
        let report = lint_with(
            Files::new()
                .file(&spare[1..], program_for(MUSL))
                .file(&twin[1..], Elf::default().program()),
        );
        assert_eq!(
            verdicts(&report),
            [("missing-interpreter", Severity::Note, spare)]
        );
    }
}

#[test]
fn a_namesake_in_another_product_is_no_twin() {
    require!(Compiler);
    let files = Files::new()
        .file("opt/musl/tuner", program_for(MUSL))
        .file("opt/gnu/tuner", Elf::default().program());
    assert_eq!(
        verdicts(&lint_with(files)),
        [("missing-interpreter", Severity::Error, "/opt/musl/tuner")]
    );
}

#[test]
fn a_foreign_library_in_a_wheel_is_a_spare_only_beside_its_fitting_twin() {
    require!(Compiler);
    let (scratch, foreign) = (
        Scratch::new(),
        Elf {
            machine: Some(EM_AARCH64),
            ..Elf::default()
        }
        .library(LIBRARY),
    );
    for folder in ["aarch64", "test", "lib"] {
        let (mut wheel, path) = (
            sample::package("press", &Elf::default()),
            format!("press/{folder}/{LIBRARY}"),
        );
        wheel.files = wheel.files.file(&path, &foreign);
        let alone = layoutlint(&["wheel", &wheel.write(&scratch)]).report();
        assert_eq!(
            verdicts(&alone),
            [("wrong-platform", Severity::Error, &*path)]
        );
        wheel.files = wheel
            .files
            .file(&format!("press/other/{LIBRARY}"), sample::library());
        let paired = layoutlint(&["wheel", &wheel.write(&scratch)]).report();
        assert_eq!(
            verdicts(&paired),
            [("wrong-platform", Severity::Note, &*path)]
        );
    }
}

#[test]
fn an_ordinary_library_in_a_folder_called_stubs_is_like_any_other() {
    require!(Compiler);
    let lint = |runpath| {
        let files = Files::new()
            .file(
                "opt/grpc/greet",
                Elf::needing(&[LIBRARY]).runpath(runpath).program(),
            )
            .file(&format!("opt/grpc/stubs/{LIBRARY}"), sample::library());
        let image = Image::new(&["/opt/grpc/greet"]).layer(files.with_parents());
        layoutlint(&["image", &image.layout(&Scratch::new())]).report()
    };
    assert_eq!(verdicts(&lint("$ORIGIN/stubs")), []);
    assert_eq!(
        verdicts(&lint("$ORIGIN")),
        [("unreachable-library", Severity::Error, "/opt/grpc/greet")]
    );
}
