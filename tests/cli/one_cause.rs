//! A fault that breaks many packages at once is one finding.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, Severity, layoutlint};
use crate::support::oci::Packed;
use crate::support::sample;

const PYTHON: &str = "/opt/venv/bin/python";

/// Python 3.11, and a venv that links to it, with one compiled module in each of `packages`.
fn venv(release: &str, packages: &[&str], module: &Elf) -> Files {
    let python = Elf {
        source: "void PyModule_Create2(void) {}".to_owned(),
        flags: vec!["-rdynamic".to_owned()],
        ..Elf::default()
    };
    let mut files = Files::new()
        .file("usr/bin/python3.11", python.program())
        .folder("usr/lib/python3.11/lib-dynload/")
        .file("opt/venv/pyvenv.cfg", "home = /usr/bin\n")
        .symlink(&PYTHON[1..], "/usr/bin/python3.11");
    for package in packages {
        for (path, node) in sample::package(package, module).installed().0 {
            let path = format!("opt/venv/lib/python{release}/site-packages/{path}");
            files.0.push((path, node));
        }
    }
    files.with_parents()
}

/// A layer that leaves the folders to root alone.
fn closing_layer(folders: &[&str]) -> Vec<u8> {
    let mut layer = tar::Builder::new(Vec::new());
    for folder in folders {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Directory);
        header.set_size(0);
        header.set_mode(0o700);
        header.set_uid(0);
        header.set_gid(0);
        layer.append_data(&mut header, folder, &[][..]).unwrap();
    }
    layer.into_inner().unwrap()
}

fn lint(scratch: &Scratch, files: Files, closed: &[&str], settings: Value) -> Linter {
    let image = Image::new(&[PYTHON]).layer(files);
    let mut tars: Vec<_> = image.layers.iter().map(Files::tar).collect();
    tars.push(closing_layer(closed));
    let mut packed = Packed::from_tars(&image, tars);
    packed.config["config"] = settings;
    layoutlint(&["image", &packed.layout(scratch)])
}

#[test]
fn a_closed_venv_is_one_error_with_a_chmod() {
    require!(Compiler);
    let files = venv("3.11", &["press", "quill", "ink"], &Elf::default());
    for (rule, settings) in [
        ("unreachable-library", json!({ "User": "1000" })),
        ("cannot-start", json!({ "User": "1000", "Cmd": [PYTHON] })),
    ] {
        let scratch = Scratch::new();
        let linter = lint(&scratch, files.clone(), &["opt/venv/"], settings);
        linter
            .run()
            .exits(1)
            .prints(&["chmod a+rx /opt/venv   (checked)"]);
        let report = linter.report();
        let finding = report.assert_only(rule, "/opt/venv");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.message, "/opt/venv is closed to the image's user");
    }
}

#[test]
fn the_finding_that_stays_keeps_its_fingerprint() {
    require!(Compiler);
    let mut fingerprints = Vec::new();
    for packages in [&["ink"][..], &["ink", "press", "quill"]] {
        let scratch = Scratch::new();
        let files = venv("3.11", packages, &Elf::default());
        let report = lint(&scratch, files, &["opt/venv/"], json!({ "User": "1000" })).report();
        fingerprints.push(
            report
                .assert_only("unreachable-library", "ink")
                .fingerprint
                .clone(),
        );
    }
    assert_eq!(fingerprints[0], fingerprints[1]);
}

#[test]
fn a_chmod_is_offered_whatever_it_brings_to_light() {
    require!(Compiler);
    let scratch = Scratch::new();
    let files = venv(
        "3.11",
        &["press", "quill"],
        &Elf::needing(&[sample::LIBRARY]),
    );
    let closed = ["opt/venv/", "opt/venv/lib/"];
    let run = lint(&scratch, files, &closed, json!({ "User": "1000" })).run();
    run.exits(1).prints(&[
        "chmod a+rx /opt/venv",
        "chmod a+rx /opt/venv/lib",
        "1 error",
    ]);
}

#[test]
fn a_venv_on_another_python_is_one_error() {
    require!(Compiler);
    let module = Elf {
        source:
            "void PyErr_GetRaisedException(void); void *table[] = { PyErr_GetRaisedException };"
                .to_owned(),
        ..Elf::default()
    };
    let files = venv("3.12", &["press", "quill"], &module);
    for options in [&[][..], &["--entry", "press"]] {
        let scratch = Scratch::new();
        let report = lint(&scratch, files.clone(), &[], json!({}))
            .args(options)
            .report();
        report.assert_only("missing-interpreter", "python3.12");
    }
}
