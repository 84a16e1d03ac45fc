//! How wheels are installed, and what stands beside and beneath them.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::sample::{self, LIBRARY, importing_wheel, library, library_wheel, package};
use crate::support::wheel::Wheel;

#[track_caller]
fn lint(wheels: &[Wheel]) -> Report {
    let scratch = Scratch::new();
    let paths: Vec<_> = wheels.iter().map(|wheel| wheel.write(&scratch)).collect();
    layoutlint(&["wheel"]).args(&paths).report()
}

fn with_file(wheel: Wheel, path: &str, content: impl AsRef<[u8]>) -> Wheel {
    Wheel {
        files: wheel.files.file(path, content),
        ..wheel
    }
}

#[test]
fn paths_are_relative_to_site_packages() {
    require!(Compiler);
    assert_eq!(
        lint(&[importing_wheel()])
            .assert_only("missing-library", LIBRARY)
            .path,
        "press/_core.abi3.so"
    );
}

#[test]
fn several_wheels_are_one_installation() {
    require!(Compiler);
    let report = lint(&[importing_wheel().requiring("quill"), library_wheel()]);
    report.assert_clean();
    assert_eq!(report.elf_files, 2);
}

#[test]
fn a_folder_stands_for_the_wheels_in_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheels = [importing_wheel().requiring("quill"), library_wheel()];
    let files = wheels.iter().fold(Files::new(), |files, wheel| {
        files.file(&wheel.file_name(), wheel.zip())
    });
    let report = layoutlint(&[
        "wheel",
        &scratch.folder("dist", &files.file("press-1.0.tar.gz", "")),
    ])
    .report();
    report.assert_clean();
    assert_eq!(report.elf_files, 2);
}

#[test]
fn platlib_and_purelib_go_to_site_packages() {
    require!(Compiler);
    for scheme in ["platlib", "purelib"] {
        let path = format!("press-1.0.data/{scheme}/quill/lib/{LIBRARY}");
        lint(&[with_file(importing_wheel(), &path, library())]).assert_clean();
    }
}

#[test]
fn scripts_go_to_bin_and_data_goes_to_the_prefix() {
    require!(Compiler);
    let files = Files::new()
        .file("press-1.0.data/scripts/typeset", sample::program())
        .file("press-1.0.data/data/lib/libquill.so.2", library());
    lint(&[Wheel::new("press", files)]).assert_clean();
}

#[test]
fn a_search_path_written_for_the_zip_layout_breaks_when_a_script_moves() {
    require!(Compiler);
    let program = Elf::needing(&[LIBRARY])
        .runpath("$ORIGIN/../../quill/lib")
        .program();
    let wheel = with_file(library_wheel(), "quill-1.0.data/scripts/typeset", program);
    lint(&[wheel]).assert_only("unreachable-library", LIBRARY);
}

#[test]
fn the_last_of_duplicate_names_wins() {
    require!(Compiler);
    let path = "quill/lib/libquill.so.2";
    let twice = |first: &[u8], last: &[u8]| {
        [with_file(
            with_file(importing_wheel(), path, first),
            path,
            last,
        )]
    };
    lint(&twice(b"", &library())).assert_clean();
    lint(&twice(&library(), b"")).assert_only("broken-library", LIBRARY);
}

#[test]
fn member_names_are_normalised() {
    require!(Compiler);
    lint(&[with_file(
        importing_wheel(),
        "./quill//lib/libquill.so.2",
        library(),
    )])
    .assert_clean();
}

#[test]
fn with_supplies_a_library() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (press, quill) = (
        importing_wheel().requiring("quill").write(&scratch),
        library_wheel().write(&scratch),
    );
    let report = layoutlint(&["wheel", &press, "--with", &quill]).report();
    report.assert_clean();
    assert!(report.unchecked.is_empty(), "{:?}", report.unchecked);
}

#[test]
fn a_fault_of_a_with_wheel_alone_is_not_reported() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (healthy, faulty) = (
        package("folio", &Elf::default()).write(&scratch),
        importing_wheel().write(&scratch),
    );
    layoutlint(&["wheel", &healthy, "--with", &faulty])
        .report()
        .assert_clean();
    layoutlint(&["wheel", &healthy, &faulty])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_fault_of_a_with_wheel_is_reported_where_it_breaks_the_wheel_under_review() {
    require!(Compiler);
    let scratch = Scratch::new();
    let press = importing_wheel().requiring("quill").write(&scratch);
    let files = Files::new().file(
        "quill/lib/libquill.so.2",
        Elf::needing(&["libink.so.1"]).library(LIBRARY),
    );
    let report = layoutlint(&[
        "wheel",
        &press,
        "--with",
        &Wheel::new("quill", files).write(&scratch),
    ])
    .report();
    report.assert_only("missing-library", "libink.so.1");
}

#[test]
fn a_base_image_supplies_system_libraries() {
    require!(Compiler);
    let scratch = Scratch::new();
    let press = importing_wheel().write(&scratch);
    let bare = Image::new(&["/bin/sh"]);
    let system = crate::support::host::system_folder().join(LIBRARY);
    let stocked = bare
        .clone()
        .layer(Files::new().file(&system.to_str().unwrap()[1..], library()));
    layoutlint(&["wheel", &press, "--base", &stocked.layout(&scratch)])
        .report()
        .assert_clean();
    layoutlint(&["wheel", &press, "--base", &bare.layout(&scratch)])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_fault_of_the_base_image_alone_is_not_reported() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = package("folio", &Elf::default()).write(&scratch);
    layoutlint(&[
        "wheel",
        &wheel,
        "--base",
        &sample::broken_image().layout(&scratch),
    ])
    .report()
    .assert_clean();
}

#[test]
fn the_manylinux_tag_supplies_what_it_promises() {
    require!(Compiler);
    lint(&[package(
        "folio",
        &Elf::needing(&["libstdc++.so.6", "libgcc_s.so.1", "libm.so.6"]),
    )])
    .assert_clean();
}

#[test]
fn a_library_of_a_required_wheel_that_is_not_supplied_is_unchecked() {
    require!(Compiler);
    let report = lint(&[importing_wheel().requiring("quill>=1")]);
    report.assert_clean();
    let unchecked = serde_json::to_string(&report.unchecked).unwrap();
    assert!(
        unchecked.contains(LIBRARY) && unchecked.contains("--resolve"),
        "{unchecked}"
    );
}

#[test]
fn a_requirement_that_is_only_named_alike_excuses_nothing() {
    require!(Compiler);
    lint(&[package("press", &Elf::needing(&[LIBRARY])).requiring("sphinx-quill; extra == 'docs'")])
        .assert_only("missing-library", LIBRARY);
    let geo = || {
        Wheel::new(
            "geo",
            Files::new()
                .file("geo/__init__.py", "from geo._core import x\n")
                .file("geo/_other.abi3.so", Elf::default().module("_other")),
        )
    };
    lint(&[geo().requiring("geopy")]).assert_only("missing-module", "geo._core");
    lint(&[geo().requiring("geo-core")]).assert_clean();
}

#[test]
fn a_source_archive_does_not_pass_its_review_on_to_another_wheel() {
    require!(Compiler);
    let scratch = Scratch::new();
    let archive = scratch.file("press-1.0.tar.gz", b"\x1f\x8b");
    layoutlint(&[
        "wheel",
        &archive,
        "--with",
        &library_wheel().write(&scratch),
    ])
    .run()
    .gives_up_on("press-1.0.tar.gz");
}

#[test]
fn the_gpu_driver_is_assumed_to_come_from_the_host() {
    require!(Compiler);
    let report = lint(&[package("folio", &Elf::needing(&["libcuda.so.1"]))]);
    report.assert_clean();
    assert!(
        report
            .assumptions
            .iter()
            .any(|text| text.to_string().contains("libcuda.so.1")),
        "{report:?}"
    );
}

#[test]
fn a_wheel_that_is_not_a_zip_is_refused() {
    let scratch = Scratch::new();
    let name = "press-1.0-py3-none-any.whl";
    layoutlint(&["wheel", &scratch.file(name, b"<html>Not Found</html>")])
        .run()
        .gives_up_on(name);
}

#[test]
fn a_variant_wheel_is_read() {
    require!(Compiler);
    let (scratch, wheel) = (Scratch::new(), sample::importing_wheel());
    let file = scratch.file(
        &wheel.file_name().replace(".whl", "-cu128.whl"),
        &wheel.zip(),
    );
    layoutlint(&["wheel", &file])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn backslashes_in_names_are_named_as_the_cause() {
    let scratch = Scratch::new();
    let lint = |name: &str| {
        layoutlint(&[
            "wheel",
            &Wheel::new("press", Files::new().file(name, "")).write(&scratch),
        ])
        .run()
    };
    lint("press\\__init__.py").gives_up_on("backslashes");
    lint("press-1.0.dist-info\\METADATA").gives_up_on("backslashes");
    lint("press/units/a\\x2db.service").exits(0);
}
