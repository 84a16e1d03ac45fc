//! A `dist` folder, whose wheels are for several Pythons and platforms.

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::Home;
use crate::support::sample::{LIBRARY, importing_wheel, library_wheel, package};
use crate::support::wheel::Wheel;

const OLD: &str = "cp311-cp311-manylinux_2_34_x86_64";
const NEW: &str = "cp312-cp312-manylinux_2_34_x86_64";
const ARM: &str = "cp312-cp312-manylinux_2_34_aarch64";
const MAC: &str = "cp312-cp312-macosx_11_0_arm64";

fn tagged(tag: &str, wheel: Wheel) -> Wheel {
    Wheel {
        tag: tag.to_owned(),
        ..wheel
    }
}

fn press(tag: &str) -> Wheel {
    tagged(tag, importing_wheel().requiring("quill"))
}

fn hollow(name: &str, tag: &str) -> Wheel {
    tagged(
        tag,
        Wheel::new(name, Files::new().file(&format!("{name}/__init__.py"), "")),
    )
}

/// Also holds a source archive. Returns the files' paths too.
fn dist(wheels: &[Wheel]) -> (Home, Vec<String>) {
    let home = Home::new();
    let paths = wheels
        .iter()
        .map(|wheel| home.write(&format!("dist/{}", wheel.file_name()), wheel.zip()));
    let paths = paths
        .chain([home.write("dist/press-1.0.tar.gz", "")])
        .collect();
    (home, paths)
}

#[test]
fn builds_of_one_project_do_not_conflict_and_other_systems_are_assumed() {
    require!(Compiler);
    let (home, paths) = dist(&[
        press(OLD),
        press(NEW),
        library_wheel(),
        hollow("press", ARM),
        hollow("press", MAC),
    ]);
    for linter in [
        home.layoutlint(&["wheel", "dist"]),
        home.layoutlint(&["wheel"]).args(&paths),
    ] {
        let report = linter.report();
        report.assert_clean();
        assert!(report.unchecked.is_empty(), "{:?}", report.unchecked);
        assert!(
            format!("{:?}", report.assumptions).contains(MAC),
            "{:?}",
            report.assumptions
        );
    }
}

#[test]
fn each_build_is_paired_with_the_one_for_its_python() {
    require!(Compiler);
    for (whole, lacking) in [(OLD, NEW), (NEW, OLD)] {
        let (home, _) = dist(&[
            press(OLD),
            press(NEW),
            tagged(whole, library_wheel()),
            hollow("quill", lacking),
        ]);
        let run = home
            .layoutlint(&["wheel", "dist"])
            .run()
            .exits(1)
            .prints(&[LIBRARY]);
        assert!(run.stdout.contains(lacking), "{}", run.stdout);
        home.layoutlint(&["wheel", "dist"])
            .report()
            .assert_only("missing-library", LIBRARY);
    }
}

#[test]
fn a_build_for_another_machine_supplies_nothing() {
    require!(Compiler);
    let library = Elf {
        machine: Some(183),
        ..Elf::default()
    }
    .library(LIBRARY);
    let arm = tagged(
        ARM,
        Wheel::new(
            "quill",
            Files::new().file(&format!("quill/lib/{LIBRARY}"), library),
        ),
    );
    let (home, _) = dist(&[press(NEW), arm, tagged(NEW, library_wheel())]);
    let report = home.layoutlint(&["wheel", "dist"]).report();
    assert!(
        report
            .findings
            .iter()
            .all(|finding| !finding.path.starts_with("press/")),
        "{}",
        report.summary()
    );
}

#[test]
fn a_fault_in_every_build_is_reported_once() {
    require!(Compiler);
    let broken = package("press", &Elf::needing(&[LIBRARY]));
    let (home, _) = dist(&[tagged(OLD, broken.clone()), tagged(NEW, broken)]);
    home.layoutlint(&["wheel", "dist"])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_folder_without_a_wheel_for_linux_is_refused() {
    dist(&[hollow("press", MAC)])
        .0
        .layoutlint(&["wheel", "dist"])
        .run()
        .gives_up_on("only wheels for Linux");
    dist(&[])
        .0
        .layoutlint(&["wheel", "dist"])
        .run()
        .gives_up_on("no wheel");
}
