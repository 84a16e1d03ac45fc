//! `repair` judges each destination by the file that it will be.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::Home;
use crate::support::linter::Run;
use crate::support::sample::package;
use crate::support::wheel::Wheel;

fn pure() -> Wheel {
    Wheel {
        tag: "py3-none-any".to_owned(),
        ..Wheel::new("press", Files::new().file("press/__init__.py", ""))
    }
}

/// A working folder with the wheel in `dist`.
fn project(wheel: &Wheel) -> Home {
    let home = Home::new();
    fs::create_dir_all(home.path("dist/below")).unwrap();
    home.write(&format!("dist/{}", wheel.file_name()), wheel.zip());
    home
}

fn repair(home: &Home, folder: &str, more: &[&str]) -> Run {
    home.layoutlint(&["repair", "dist", "--wheel-dir", folder])
        .args(more)
        .run()
}

#[test]
fn no_spelling_of_the_inputs_folder_is_taken() {
    let home = project(&pure());
    let name = pure().file_name();
    let input = home.path(&format!("dist/{name}"));
    symlink("dist", home.path("link")).unwrap();
    symlink("dist/below", home.path("deep")).unwrap();
    symlink("absent/../dist", home.path("dangling")).unwrap();
    for folder in ["hard", "soft"] {
        fs::create_dir(home.path(folder)).unwrap();
    }
    fs::hard_link(&input, home.path(&format!("hard/{name}"))).unwrap();
    symlink(&input, home.path(&format!("soft/{name}"))).unwrap();
    let spellings = [
        "absent/../dist",
        "dist/a/b/../..",
        "link",
        "absent/../link/.",
        "deep/..",
        "dangling",
        "hard",
        "a/../soft",
    ];
    for folder in spellings {
        repair(&home, folder, &[]).gives_up_on("another folder");
    }
    assert_eq!(fs::read(input).unwrap(), pure().zip());
    assert!(!fs::exists(home.path("absent")).unwrap());
}

#[test]
fn only_the_folder_that_is_meant_is_made() {
    let home = project(&pure());
    let written = format!("out/{}", pure().file_name());
    repair(&home, "absent/../out", &[])
        .exits(0)
        .prints(&[&format!("/{written}\n")]);
    assert_eq!(fs::read(home.path(&written)).unwrap(), pure().zip());
    assert!(!fs::exists(home.path("absent")).unwrap());

    symlink("loop", home.path("loop")).unwrap();
    repair(&home, "loop/out", &[]).gives_up_on("loop of links");
    repair(&home, &format!("{written}/more"), &[]).gives_up_on("--wheel-dir");
}

#[test]
fn no_report_takes_the_place_of_a_wheel() {
    let home = project(&pure());
    let place = format!("out/{}", pure().file_name());
    fs::create_dir(home.path("out")).unwrap();
    symlink(&place, home.path("report")).unwrap();
    for file in [
        place.clone(),
        format!("dist/../{place}"),
        "report".to_owned(),
    ] {
        for option in [
            format!("--output={file}"),
            format!("--also=json={file}"),
            format!("--write-baseline={file}"),
        ] {
            repair(&home, "absent/../out", &[&option]).gives_up_on("writes the wheel");
        }
    }
    repair(&home, "new/wheels", &["--output=new"]).gives_up_on("writes the wheel");
    assert_eq!(fs::read_dir(home.path("out")).unwrap().count(), 0);
    repair(&home, "out", &["--output=out/report.txt"]).exits(0);
}

#[test]
fn a_retagged_wheel_is_judged_by_its_new_name() {
    require!(Compiler);
    let source =
        "#include <dlfcn.h>\nvoid *find(const char *name) { return dlsym(0, name); }".to_owned();
    let retagged = package(
        "press",
        &Elf {
            source,
            ..Elf::default()
        },
    );
    let home = project(&Wheel {
        tag: "cp38-abi3-manylinux_2_17_x86_64".to_owned(),
        ..retagged.clone()
    });
    fs::create_dir(home.path("out")).unwrap();
    repair(
        &home,
        "out",
        &[&format!("--output=out/{}", retagged.file_name())],
    )
    .gives_up_on("writes the wheel");
    assert_eq!(fs::read_dir(home.path("out")).unwrap().count(), 0);
}
