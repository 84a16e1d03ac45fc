//! What `repair` and `fix` apply does no harm, and what is labelled "(checked)" works.

use std::fs;

use crate::repair::{as_built, members, only_file, repair, text};
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::sample::{self, LIBRARY, PROGRAM, package};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host};

/// Unpacks the one wheel in `folder` beside the `others`, and runs `code` there.
#[track_caller]
fn assert_works(folder: &str, others: &[Wheel], code: &str) {
    let scratch = Scratch::new();
    let site = Files(
        others
            .iter()
            .flat_map(|wheel| wheel.installed().0)
            .collect(),
    );
    let site = members(&only_file(folder))
        .iter()
        .fold(site, |files, (name, bytes)| files.file(name, bytes));
    host::succeed(
        host::command(host::python())
            .args(["-c", code])
            .current_dir(scratch.folder("site", &site)),
    );
}

/// The lines of a script that are not comments, below its first finding.
fn commands(script: &str) -> Vec<&str> {
    let body = script
        .lines()
        .skip_while(|line| !line.starts_with("# error["));
    body.filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}

fn lint(scratch: &Scratch, command: &str, wheel: &Wheel, with: &[Wheel]) -> String {
    let linter = layoutlint(&[command, &wheel.write(scratch)]);
    with.iter()
        .fold(linter, |linter, other| {
            linter.args(&["--with", &other.write(scratch)])
        })
        .run()
        .stdout
}

fn library_wheel(name: &str, elf: &Elf) -> Wheel {
    let library = format!("lib{name}.so.1");
    Wheel::new(
        name,
        Files::new().file(&format!("{name}/lib/{library}"), elf.library(&library)),
    )
}

#[test]
fn the_stack_flag_is_only_a_hint() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = package(
        "press",
        &Elf {
            flags: vec!["-zexecstack".to_owned()],
            ..Elf::default()
        },
    );
    let (linter, folder) = repair(&scratch, &wheel, &[]);
    let run = linter
        .run()
        .exits(1)
        .prints(&["hint    patchelf --clear-execstack", "still broken"]);
    assert!(!run.stdout.contains("(checked)"), "{}", run.stdout);
    assert_eq!(fs::read(only_file(&folder)).unwrap(), wheel.zip());
    let script = lint(&scratch, "fix", &wheel, &[]);
    assert!(
        script.contains("# Hint: patchelf --clear-execstack") && commands(&script).is_empty(),
        "{script}"
    );
}

#[test]
fn a_search_path_that_only_the_machine_has_is_kept() {
    require!(Compiler, Patchelf, Python);
    let scratch = Scratch::new();
    let vendor = scratch.folder(
        "vendor",
        &Files::new().file("libink.so.1", Elf::default().library("libink.so.1")),
    );
    let source =
        "#include <dlfcn.h>\nint opens(const char *name) { return dlopen(name, RTLD_NOW) != 0; }"
            .to_owned();
    let wheel = package(
        "press",
        &Elf {
            source,
            ..Elf::needing(&[LIBRARY]).runpath(&vendor)
        },
    )
    .requiring("quill");
    let others = [sample::library_wheel()];
    let (linter, folder) = repair(&scratch, &wheel, &others);
    linter
        .args(&["--notes"])
        .run()
        .exits(0)
        .prints(&["hint    patchelf --set-rpath '$ORIGIN/../quill/lib'"]);
    assert_works(
        &folder,
        &others,
        "import ctypes, press; assert ctypes.CDLL(press._core.__file__).opens(b'libink.so.1')",
    );
}

#[test]
fn a_new_search_path_does_not_turn_off_an_inherited_one() {
    require!(Compiler, Patchelf, Python);
    let scratch = Scratch::new();
    let vendor = scratch.folder(
        "vendor",
        &Files::new().file("libink.so.1", Elf::default().library("libink.so.1")),
    );
    let source = "#include <dlfcn.h>\nvoid *last;\nint opens(const char *name) { return (last = dlopen(name, 2)) != 0; }";
    let inner = Elf {
        source: source.to_owned(),
        ..Elf::needing(&[LIBRARY])
    };
    let mut wheel = package(
        "press",
        &Elf {
            rpath: Some(format!("$ORIGIN:{vendor}")),
            ..Elf::needing(&["libtype.so.1"])
        },
    );
    wheel.files = wheel
        .files
        .file("press/libtype.so.1", inner.library("libtype.so.1"));
    let others = [sample::library_wheel()];
    let (linter, folder) = repair(&scratch, &wheel.requiring("quill"), &others);
    linter.run().exits(0);
    assert_works(
        &folder,
        &others,
        "import ctypes, press; assert ctypes.CDLL('libtype.so.1').opens(b'libink.so.1')",
    );
}

#[test]
fn a_folder_stays_in_the_variable_while_an_optional_plugin_comes_from_it() {
    require!(Compiler);
    let program = Elf {
        uses: [("libink.so.1".to_owned(), vec!["ink_new@V2".to_owned()])].into(),
        dlopen_note: Some(r#"[{"soname": ["libsoot.so.1"], "priority": "suggested"}]"#.to_owned()),
        ..Elf::default()
    };
    let defining = |symbol: &str| {
        Elf {
            defines: vec![symbol.to_owned()],
            ..Elf::default()
        }
        .library("libink.so.1")
    };
    let files = Files::new()
        .file("opt/ink/run", program.runpath("$ORIGIN").program())
        .file("opt/ink/libink.so.1", defining("ink_new@V2"))
        .file("opt/old/libink.so.1", defining("ink_old@V1"))
        .file(
            "opt/old/libsoot.so.1",
            Elf::default().library("libsoot.so.1"),
        );
    let scratch = Scratch::new();
    let root = Image::new(&["/opt/ink/run"])
        .layer(files.with_parents())
        .root(&scratch);
    let run = |command: &str| {
        layoutlint(&[command, &root, "--env=LD_LIBRARY_PATH=/opt/old"])
            .run()
            .stdout
    };
    let report = run("rootfs");
    assert!(
        report.contains("fix     patchelf --force-rpath") && !report.contains("take /opt/old out"),
        "{report}"
    );
    let script = run("fix");
    assert!(
        script.contains("--force-rpath\n") && !script.contains("take /opt/old out"),
        "{script}"
    );
}

#[test]
fn a_linker_script_is_not_set_aside() {
    require!(Compiler);
    for (content, is_moved) in [
        ("/* GNU ld script */\nINPUT(libquill.so.2 -lm)\n", false),
        ("", true),
    ] {
        let files = Files::new()
            .file(
                &PROGRAM[1..],
                Elf::needing(&["libquill.so"])
                    .runpath("/opt/sdk:/opt/lib")
                    .program(),
            )
            .file("opt/sdk/libquill.so", content)
            .file("opt/lib/libquill.so", Elf::default().library("libquill.so"));
        let scratch = Scratch::new();
        let root = Image::new(&[PROGRAM])
            .layer(files.with_parents())
            .root(&scratch);
        let script = layoutlint(&["fix", &root]).run().exits(0).stdout;
        assert_eq!(
            commands(&script).concat().contains(" mv "),
            is_moved,
            "{script}"
        );
    }
}

#[test]
fn a_requirement_goes_into_every_wheel_of_the_release() {
    require!(Compiler);
    let scratch = Scratch::new();
    let other = |tag: &str| Wheel {
        tag: tag.to_owned(),
        ..Wheel::new("press", Files::new().file("press/__init__.py", ""))
    };
    let release = [
        sample::importing_wheel(),
        other("cp38-abi3-macosx_11_0_arm64"),
        other("cp38-abi3-win_amd64"),
        other("cp38-abi3-manylinux_2_34_aarch64"),
        other("cp38-abi3-manylinux_2_34_s390x"),
    ];
    let older = Wheel {
        version: "0.9".to_owned(),
        ..other("cp38-abi3-win_amd64")
    };
    let files: Vec<String> = release
        .iter()
        .chain([&older])
        .map(|wheel| wheel.write(&scratch))
        .collect();
    let folder = scratch.path("out");
    let linter = layoutlint(&[
        "repair",
        "--wheel-dir",
        &folder,
        "--with",
        &sample::library_wheel().write(&scratch),
    ]);
    linter
        .args(&files)
        .run()
        .exits(0)
        .prints(&["win_amd64.whl, which was not linted"]);
    for wheel in &release {
        let metadata = text(
            &members(&format!("{folder}/{}", wheel.file_name())),
            "/METADATA",
        );
        let required: Vec<&str> = metadata
            .lines()
            .filter_map(|line| line.strip_prefix("Requires-Dist: "))
            .collect();
        assert_eq!(
            required,
            ["quill; sys_platform == \"linux\" and platform_machine == \"x86_64\""],
            "{}",
            wheel.tag
        );
    }
    assert_eq!(
        fs::read(format!("{folder}/{}", older.file_name())).unwrap(),
        older.zip()
    );
}

/// `press` reaches `quill`, which cannot reach `ink`. Only a preload in `press` can mend that.
fn needing_a_preload(start: &str) -> (Wheel, [Wheel; 2]) {
    let quill = Files::new().file(
        "quill/lib/libquill.so.2",
        Elf::needing(&["libink.so.1"]).library(LIBRARY),
    );
    let mut press = sample::importing_wheel().requiring("quill");
    press
        .files
        .0
        .retain(|(path, _)| path != "press/__init__.py");
    press.files = press
        .files
        .file("press/__init__.py", format!("{start}from . import _core\n"));
    (
        press,
        [
            Wheel::new("quill", quill).requiring("ink"),
            library_wheel("ink", &Elf::default()),
        ],
    )
}

#[test]
fn a_preload_never_lands_inside_a_statement() {
    require!(Compiler, Python);
    let starts = [
        "from __future__ import annotations; x = (1,\n2)\n",
        "'Doc.'; y = '''\n'''; x = (1, len(y) + 1)\n",
        "'Doc.' \\\r\n; x = (1, 2)\r\n",
        "\n# coding: latin-1\nx = (1, len('é'))\n",
    ];
    for start in starts {
        let scratch = Scratch::new();
        let (press, others) = needing_a_preload(start);
        let (linter, folder) = repair(&scratch, &press, &others);
        linter.run().exits(0).prints(&["starts with"]);
        assert_works(&folder, &others, "import press; assert press.x == (1, 2)");
    }
}

#[test]
fn a_preload_hides_no_module_of_the_package() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (mut press, others) = needing_a_preload("from . import os\n");
    press.files = press.files.file("press/os.py", "");
    let (linter, folder) = repair(&scratch, &press, &others);
    linter.run().exits(1).prints(&["still broken"]);
    assert_eq!(fs::read(only_file(&folder)).unwrap(), press.zip());
}

#[test]
fn a_program_among_the_scripts_does_not_block_the_extension() {
    require!(Compiler, Patchelf, Python);
    let scratch = Scratch::new();
    let mut wheel = as_built();
    wheel.files = wheel.files.file(
        "press-1.0.data/scripts/typeset",
        Elf::needing(&[LIBRARY]).program(),
    );
    let others = [sample::library_wheel()];
    let report = lint(&scratch, "wheel", &wheel, &others);
    assert!(
        report.contains("press/_core.abi3.so  # this does not mend typeset   (checked)"),
        "{report}"
    );
    let (linter, folder) = repair(&scratch, &wheel, &others);
    linter
        .run()
        .exits(1)
        .prints(&["typeset cannot reach", "still broken: 1 error"]);
    assert_works(&folder, &others, "import press");
}

#[test]
fn only_the_broken_one_of_two_wheels_is_called_so() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheels = [sample::importing_wheel(), package("ink", &Elf::default())];
    let linter = layoutlint(&["repair", "--wheel-dir", &scratch.path("out")]);
    let run = linter
        .args(&wheels.clone().map(|wheel| wheel.write(&scratch)))
        .run()
        .exits(1);
    run.prints(&[
        &format!("{}, which is still broken", wheels[0].file_name()),
        &format!("{}\n", wheels[1].file_name()),
    ]);
}

#[test]
fn a_fix_is_checked_only_if_the_entry_point_then_works() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = package("press", &Elf::needing(&[LIBRARY, "libink.so.1"])).requiring("quill");
    let report = lint(&scratch, "wheel", &wheel, &[sample::library_wheel()]);
    assert!(
        report.contains("# not enough: ") && !report.contains("(checked)"),
        "{report}"
    );

    let others = [
        sample::library_wheel(),
        library_wheel("ink", &Elf::default()),
    ];
    let report = lint(&scratch, "wheel", &wheel.requiring("ink"), &others);
    let checked: Vec<&str> = report
        .lines()
        .filter(|line| line.ends_with("(checked)"))
        .collect();
    assert!(
        checked.len() >= 2
            && checked
                .iter()
                .all(|line| line.contains("# with the fixes of")),
        "{report}"
    );
}

#[test]
fn glibc_is_not_offered_to_a_file_that_was_linked_with_musl() {
    require!(Compiler);
    let files = Files::new().file(&PROGRAM[1..], sample::program()).file(
        &sample::LIBRARY_PATH[1..],
        Elf::needing(&["libc.so"]).library(LIBRARY),
    );
    let scratch = Scratch::new();
    let root = Image::new(&[PROGRAM])
        .layer(files.with_parents())
        .root(&scratch);
    let run = layoutlint(&["rootfs", &root])
        .run()
        .exits(1)
        .prints(&["was linked with musl"]);
    assert!(!run.stdout.contains("(checked)"), "{}", run.stdout);
    assert_eq!(commands(&layoutlint(&["fix", &root]).run().stdout), [""; 0]);
}

#[test]
fn musl_is_not_brought_into_a_process_of_glibc() {
    require!(Compiler);
    let source = "int __libc_start_main(void) { return 0; }".to_owned();
    let musl = Elf {
        source,
        flags: vec!["-nostdlib".to_owned()],
        ..Elf::default()
    };
    let files = Files::new()
        .file(&PROGRAM[1..], sample::program())
        .file(
            &sample::LIBRARY_PATH[1..],
            Elf::needing(&["libc.musl-x86_64.so.1"]).library(LIBRARY),
        )
        .file(
            "opt/musl/libc.musl-x86_64.so.1",
            musl.library("libc.musl-x86_64.so.1"),
        );
    let scratch = Scratch::new();
    let root = Image::new(&[PROGRAM])
        .layer(files.with_parents())
        .root(&scratch);
    let run = layoutlint(&["rootfs", &root])
        .run()
        .exits(1)
        .prints(&["is another C library"]);
    assert!(!run.stdout.contains("(checked)"), "{}", run.stdout);
    assert_eq!(commands(&layoutlint(&["fix", &root]).run().stdout), [""; 0]);
}
