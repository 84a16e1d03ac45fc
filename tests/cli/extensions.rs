//! Compiled modules and bundled programs against the Pythons and machines that their wheel installs on.

use crate::probe::Probed;
use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::wheel::Wheel;

#[track_caller]
fn lint(wheel: &Wheel) -> Report {
    let scratch = Scratch::new();
    layoutlint(&["wheel", &wheel.write(&scratch)]).report()
}

/// The package `press`, with a build of `_core` for each suffix.
fn press(tag: &str, start: &str, core: &Elf, suffixes: &[&str]) -> Wheel {
    let add = |files: Files, suffix: &&str| {
        files.file(&format!("press/_core.{suffix}.so"), core.module("_core"))
    };
    let files = suffixes
        .iter()
        .fold(Files::new().file("press/__init__.py", start), add);
    Wheel {
        tag: tag.to_owned(),
        ..Wheel::new("press", files)
    }
}

const STABLE: &str = "cp38-abi3-manylinux_2_34_x86_64";
const IMPORT: &str = "from . import _core";
const FOR_311: &str = "cpython-311-x86_64-linux-gnu";

#[test]
fn a_module_for_one_python_may_have_a_fallback_for_the_others() {
    require!(Compiler);
    let alone = press(STABLE, IMPORT, &Elf::default(), &[FOR_311]);
    assert_eq!(
        lint(&alone).assert_only("missing-module", "_core").severity,
        Severity::Error
    );
    lint(&Wheel {
        files: alone.files.clone().file("press/_core.py", ""),
        ..alone
    })
    .assert_clean();
    lint(&press(STABLE, IMPORT, &Elf::default(), &[FOR_311, "abi3"])).assert_clean();
    lint(&press(
        "cp311-none-manylinux_2_34_x86_64",
        IMPORT,
        &Elf::default(),
        &[FOR_311],
    ))
    .assert_clean();
}

#[test]
fn a_free_threaded_tag_has_the_api_of_its_own_build() {
    require!(Compiler);
    let source = "void _Py_DecRefShared(void *); void release(void *it) { _Py_DecRefShared(it); }"
        .to_owned();
    let core = Elf {
        source,
        ..Elf::default()
    };
    let built_for = |abi: &str| {
        let suffix = format!("cpython-{abi}-x86_64-linux-gnu");
        lint(&press(
            &format!("cp313-cp{abi}-manylinux_2_34_x86_64"),
            IMPORT,
            &core,
            &[&suffix],
        ))
    };
    built_for("313t").assert_clean();
    built_for("313").assert_only("undefined-symbol", "_Py_DecRefShared");
}

#[test]
fn the_export_hook_serves_from_python_3_15() {
    require!(Compiler);
    let core = Elf {
        flags: vec!["-DPyInit__core=PyModExport__core".to_owned()],
        ..Elf::default()
    };
    lint(&press(
        "cp315-abi3t-manylinux_2_34_x86_64",
        IMPORT,
        &core,
        &["abi3t"],
    ))
    .assert_clean();
    lint(&press(
        "cp314-abi3-manylinux_2_34_x86_64",
        IMPORT,
        &core,
        &["abi3"],
    ))
    .assert_only("missing-module", "_core");
}

#[test]
fn an_any_wheel_may_hold_a_binary_that_other_machines_do_without() {
    require!(Compiler);
    for start in [
        "",
        "import platform\nif platform.machine() == 'x86_64':\n    from . import _core",
    ] {
        lint(&press("py3-none-any", start, &Elf::default(), &["abi3"])).assert_clean();
    }
}

#[test]
fn a_bundled_program_needs_its_execute_bit() {
    require!(Compiler);
    for (path, severity) in [
        ("press-1.0.data/scripts/ink", Severity::Error),
        ("press/ink", Severity::Warning),
    ] {
        let wheel = Wheel::new("press", Files::new().file(path, Elf::default().program()));
        lint(&wheel).assert_clean();
        assert_eq!(
            lint(&Wheel {
                loses_modes: true,
                ..wheel
            })
            .assert_only("broken-library", "ink")
            .severity,
            severity
        );
    }
}

#[test]
fn a_musl_wheel_on_glibc_says_so() {
    require!(Compiler);
    let core = Elf {
        flags: vec!["-nostdlib".to_owned()],
        ..Elf::needing(&["libc.musl-x86_64.so.1"])
    };
    let (scratch, wheel) = (
        Scratch::new(),
        press("cp38-abi3-musllinux_1_2_x86_64", IMPORT, &core, &["abi3"]),
    );
    let base = Image::new(&[] as &[&str]).layout(&scratch);
    let report = layoutlint(&["wheel", &wheel.write(&scratch), "--base", &base]).report();
    assert_eq!(
        report.assert_only("wrong-platform", "musl").severity,
        Severity::Error
    );
}

#[test]
fn the_probe_fails_an_import_whose_package_hides_the_native_reason() {
    require!(Compiler, Python);
    let swallowed = "import ctypes\ntry:\n    it = ctypes.CDLL('libink.so.9')\nexcept OSError:\n    it = None\n";
    let searched = "from ctypes.util import find_library\nit = find_library('ink9')\n";
    for (start, words) in [
        (swallowed, "libink.so.9: cannot open"),
        (searched, "find_library('ink9') finds nothing"),
    ] {
        let start = format!("{IMPORT}\n{start}if not it:\n    raise RuntimeError('no ink')");
        let scratch = Scratch::new();
        let wheel = press(STABLE, &start, &Elf::default(), &["abi3"]).write(&scratch);
        Probed::by(layoutlint(&["probe", &wheel]))
            .has("import press", "failed", words)
            .has("press", "failed", "no ink");
    }
}

#[test]
fn a_probe_that_checked_nothing_says_so() {
    require!(Python);
    let wheel = Wheel::new("press", Files::new().file("press/notes.txt", ""));
    Probed::wheel(&wheel, &[]).has("nothing was checked", "skipped", "no program or import");
}
