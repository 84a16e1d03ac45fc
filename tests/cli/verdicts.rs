//! Verdicts at the edges of what tags, container runtimes and the loader promise.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::loader::run_in_root;
use crate::support::oci::Packed;
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::wheel::Wheel;

fn lint_wheel(wheel: &Wheel, more: &[&str]) -> Report {
    let scratch = Scratch::new();
    layoutlint(&["wheel", &wheel.write(&scratch)])
        .args(more)
        .report()
}

fn lint_image(image: &Image, settings: Value) -> Report {
    let scratch = Scratch::new();
    let mut packed = Packed::new(image);
    packed.config["config"] = settings;
    layoutlint(&["image", &packed.layout(&scratch)]).report()
}

fn calling(function: &str) -> Elf {
    Elf {
        source: format!("void {function}(void); void call(void) {{ {function}(); }}"),
        ..Elf::default()
    }
}

#[test]
fn a_wheel_for_both_c_libraries_is_held_to_both() {
    require!(Compiler);
    let scratch = Scratch::new();
    let tag = "py3-none-manylinux_2_34_x86_64.musllinux_1_1_x86_64".to_owned();
    let wheel = |flags: &[&str]| {
        let program = Elf {
            flags: flags.iter().map(|flag| flag.to_string()).collect(),
            ..Elf::default()
        }
        .program();
        Wheel {
            tag: tag.clone(),
            ..Wheel::new(
                "press",
                Files::new().file("press-1.0.data/scripts/press", program),
            )
        }
    };
    let python = Files::new()
        .file("usr/bin/python3.11", Elf::default().program())
        .file("usr/lib/python3.11/os.py", "");
    let base = Image::new(&[PROGRAM])
        .layer(python.with_parents())
        .layout(&scratch);
    lint_wheel(&wheel(&["-static"]), &["--base", &base]).assert_clean();
    lint_wheel(&wheel(&["-static"]), &[]).assert_clean();
    let report = lint_wheel(&wheel(&[]), &[]);
    assert!(
        report
            .assert_only("wrong-platform", "glibc")
            .message
            .contains("musllinux_1_1")
    );
}

#[test]
fn a_version_that_no_tag_lists_is_not_promised() {
    require!(Compiler);
    for (library, version, severity) in [
        ("libc.so.6", "GLIBC_ABI_GNU2_TLS", Severity::Error),
        ("libstdc++.so.6", "VENDOR_2", Severity::Error),
        ("libc.so.6", "GLIBC_PRIVATE", Severity::Warning),
    ] {
        let uses = [(library.to_owned(), vec![format!("ink@{version}")])].into();
        let core = Elf {
            uses,
            flags: vec!["-nostdlib".to_owned()],
            ..Elf::needing(&[library])
        };
        let report = lint_wheel(&sample::package("press", &core), &[]);
        assert_eq!(
            report.assert_only("wrong-platform", version).severity,
            severity
        );
    }
}

#[test]
fn a_c_api_symbol_that_no_release_exports_is_undefined() {
    require!(Compiler);
    let report = lint_wheel(
        &sample::package("press", &calling("PyString_FromString")),
        &[],
    );
    assert_eq!(
        report
            .assert_only("undefined-symbol", "PyString_FromString")
            .severity,
        Severity::Error
    );

    let helper = Elf {
        source: "void PyQuill_Write(void) {}".to_owned(),
        ..Elf::default()
    }
    .library(LIBRARY);
    let core = Elf {
        source: calling("PyQuill_Write").source,
        ..Elf::needing(&[LIBRARY]).runpath("$ORIGIN")
    };
    let mut wheel = sample::package("press", &core);
    wheel.files = wheel.files.file(&format!("press/{LIBRARY}"), helper);
    lint_wheel(&wheel, &[]).assert_clean();
}

#[test]
fn a_library_that_waits_for_a_requirement_hides_no_fault_of_the_c_api() {
    require!(Compiler);
    // No release from 3.12 on has the first, and none before 3.13 the second.
    for (symbol, python) in [
        ("PyUnicode_AsUnicode", "3.12"),
        ("PyDict_GetItemRef", "3.13"),
    ] {
        let core = Elf {
            source: calling(symbol).source,
            ..Elf::needing(&[LIBRARY]).runpath("$ORIGIN/../quill/lib")
        };
        let report = lint_wheel(
            &sample::package("press", &core).requiring("quill"),
            &["--python", python],
        );
        assert!(
            report
                .problems()
                .iter()
                .all(|finding| finding.rule == "undefined-symbol"),
            "{}",
            report.summary()
        );
        assert!(
            report
                .problems()
                .iter()
                .any(|finding| finding.concerns(symbol)),
            "{}",
            report.summary()
        );
        assert_eq!(report.unchecked.len(), 1);
    }
}

#[test]
fn a_wheels_own_library_is_not_put_down_to_a_requirement() {
    require!(Compiler);
    let lint = |name: &str, library: &str, runpath: &str, requirement: &str| {
        let wheel = sample::package(name, &Elf::needing(&[library]).runpath(runpath));
        lint_wheel(&wheel.requiring(requirement), &[])
    };
    lint("quill_ink", "libquill_ink.so", "$ORIGIN", "quill")
        .assert_only("missing-library", "libquill_ink.so");
    lint(
        "press",
        "libpress.so.1",
        "$ORIGIN/../press.libs",
        "press-utils",
    )
    .assert_only("missing-library", "libpress");
    for requirement in ["libpress-cu12", "press-cpu==1.0"] {
        let report = lint("press", "libpress.so.1", "$ORIGIN/lib", requirement);
        report.assert_clean();
        assert_eq!(report.unchecked.len(), 1, "{requirement}");
    }
}

#[test]
fn wheels_for_other_systems_do_not_fail_strict() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linux = sample::library_wheel().write(&scratch);
    let windows = Wheel {
        tag: "cp38-abi3-win_amd64".to_owned(),
        ..sample::library_wheel()
    }
    .write(&scratch);
    let files = Files::new()
        .file("quill/__init__.py", "from . import _core")
        .file(
            "quill/_core.pypy310-pp73-x86_64-linux-gnu.so",
            Elf::default().module("_core"),
        );
    let tag = "pp310-pypy310_pp73-manylinux_2_34_x86_64".to_owned();
    let pypy = Wheel {
        tag,
        ..Wheel::new("quill", files)
    }
    .write(&scratch);
    let run = layoutlint(&["wheel", &linux, &windows, &pypy, "--strict"]).run();
    run.exits(0).prints(&["assumed", "win_amd64", "pypy310"]);
}

#[test]
fn a_name_in_user_needs_its_record_even_for_root() {
    require!(Compiler);
    let lint =
        |image: &Image, user: &str| lint_image(image, json!({ "Cmd": [PROGRAM], "User": user }));
    let bare = sample::healthy_image();
    lint(&bare, "root").assert_only("cannot-start", "root");
    lint(&bare, "0:root").assert_only("cannot-start", "root");
    lint(&bare, "0:0").assert_clean();
    let accounts = Files::new()
        .file("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        .with_parents();
    lint(&bare.layer(accounts), "root").assert_clean();
}

#[test]
fn the_runtime_sets_home_for_root_too() {
    require!(Compiler, PlainShell);
    let files = Files::new()
        .file("bin/sh", std::fs::read("/bin/sh").unwrap())
        .file("etc/passwd", "root:x:0:0::/opt/press:/bin/sh\n");
    let image = sample::healthy_image().layer(files.with_parents());
    let lint = |env: Value| {
        lint_image(
            &image,
            json!({ "Cmd": ["sh", "-c", "exec $HOME/bin/typeset"], "Env": env }),
        )
    };
    lint(json!([])).assert_clean();
    lint(json!(["HOME="])).assert_clean();
    lint(json!(["HOME=/srv"])).assert_only("cannot-start", "/srv/bin/typeset");
}

#[test]
fn the_runtime_refuses_a_program_that_a_relative_path_entry_leads_to() {
    require!(Compiler);
    let lint = |path: &str| {
        let settings = json!({ "Cmd": ["typeset"], "WorkingDir": "/opt/press", "Env": [format!("PATH={path}")] });
        lint_image(&sample::healthy_image(), settings)
    };
    lint("bin:/opt/press/bin").assert_only("cannot-start", "typeset");
    lint("/opt/press/bin:bin").assert_clean();
    lint("lib:/opt/press/bin").assert_clean();
}

#[test]
fn a_working_folder_may_be_absent_but_not_a_file() {
    require!(Compiler);
    let lint = |folder: &str| {
        lint_image(
            &sample::healthy_image(),
            json!({ "Cmd": [PROGRAM], "WorkingDir": folder }),
        )
    };
    lint(PROGRAM).assert_only("cannot-start", PROGRAM);
    lint(&format!("{PROGRAM}/data")).assert_only("cannot-start", PROGRAM);
    lint("/srv/data").assert_clean();
}

#[test]
fn a_library_that_lies_only_in_glibc_hwcaps_is_found() {
    require!(Compiler, Sandbox);
    let scratch = Scratch::new();
    let with_library_in = |folder: &str| {
        let files = Files::new().file(
            &format!("{folder}/glibc-hwcaps/x86-64-v2/{LIBRARY}"),
            sample::library(),
        );
        sample::broken_image().layer(files.with_parents())
    };
    let lint = |image: &Image| lint_image(image, json!({ "Cmd": [PROGRAM] }));
    let image = with_library_in("opt/press/lib");
    lint(&image).assert_clean();
    assert!(
        run_in_root(
            &image.root(&scratch),
            &[PROGRAM.to_owned()],
            &Default::default()
        )
        .status
        .success()
    );
    lint(&with_library_in("usr/lib")).assert_clean();
    lint(&with_library_in("opt/quill")).assert_only("unreachable-library", LIBRARY);
}
