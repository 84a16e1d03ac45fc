//! The plugins of OpenGL and Qt.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::PROGRAM;

fn lint(scratch: &Scratch, program: &Elf, files: &Files) -> Linter {
    let files = files.clone().file(&PROGRAM[1..], program.program());
    let image = Image::new(&[PROGRAM]).layer(files.with_parents());
    layoutlint(&["image", &image.layout(scratch)])
}

fn with_library(files: Files, path: &str, elf: &Elf) -> Files {
    files.file(path, elf.library(path.rsplit('/').next().unwrap()))
}

fn cxx_runtime(version: &str) -> Elf {
    Elf {
        defines: vec![format!("wait@GLIBCXX_3.4.{version}")],
        ..Elf::default()
    }
}

/// libglvnd, Mesa and a software driver that needs the system's libstdc++.
fn mesa() -> Files {
    let driver = Elf {
        uses: [("libstdc++.so.6".to_owned(), cxx_runtime("30").defines)].into(),
        ..Elf::default()
    };
    let manifest = r#"{"ICD": {"library_path": "libEGL_mesa.so.0"}}"#;
    let mut files = Files::new().file("usr/share/glvnd/egl_vendor.d/50_mesa.json", manifest);
    for name in [
        "libGLX.so.0",
        "libGLX_mesa.so.0",
        "libEGL.so.1",
        "libEGL_mesa.so.0",
    ] {
        files = with_library(files, &format!("usr/lib/{name}"), &Elf::default());
    }
    files = with_library(files, "usr/lib/dri/swrast_dri.so", &driver);
    with_library(files, "usr/lib/libstdc++.so.6", &cxx_runtime("30"))
}

#[test]
fn an_older_libstdcxx_of_the_process_breaks_the_driver_of_mesa() {
    require!(Compiler);
    let scratch = Scratch::new();
    for api in ["libGLX.so.0", "libEGL.so.1"] {
        let program = Elf::needing(&[api, "libstdc++.so.6"]).runpath("/opt/conda/lib");
        let with = |version| {
            let files = with_library(
                mesa(),
                "opt/conda/lib/libstdc++.so.6",
                &cxx_runtime(version),
            );
            lint(&scratch, &program, &files)
        };
        with("30").report().assert_clean();
        with("29")
            .report()
            .assert_only("missing-symbol-version", "GLIBCXX_3.4.30");
        with("29")
            .run()
            .prints(&["swrast_dri.so", "/opt/conda/lib/libstdc++.so.6"]);
    }
}

#[test]
fn variables_choose_the_vendor_of_glvnd() {
    require!(Compiler);
    let scratch = Scratch::new();
    let files = mesa().file(
        "opt/egl_vendor.d/a.json",
        r#"{"ICD": {"library_path": "libEGL_a.so.0"}}"#,
    );
    let program = Elf::needing(&["libGLX.so.0", "libEGL.so.1"]);
    let with = |variable| {
        lint(&scratch, &program, &files)
            .args(&["--env", variable])
            .report()
    };
    with("__GLX_VENDOR_LIBRARY_NAME=mesa").assert_clean();
    with("__GLX_VENDOR_LIBRARY_NAME=a").assert_only("missing-plugin", "libGLX_a.so.0");
    with("__EGL_VENDOR_LIBRARY_DIRS=/opt/egl_vendor.d")
        .assert_only("missing-plugin", "libEGL_a.so.0");
}

#[test]
fn the_platform_that_qt_takes_has_a_finding_of_its_own() {
    require!(Compiler);
    let scratch = Scratch::new();
    for gui in ["libQt5Gui.so.5", "libQt6Gui.so.6"] {
        let mut files = with_library(Files::new(), &format!("usr/lib/{gui}"), &Elf::default());
        for platform in ["xcb", "wayland", "eglfs", "linuxfb", "minimalegl", "vnc"] {
            let plugin = Elf::needing(&[gui, &format!("lib{platform}-part.so.0")]);
            files = with_library(
                files,
                &format!("usr/plugins/platforms/libq{platform}.so"),
                &plugin,
            );
        }
        files = with_library(
            files,
            "usr/plugins/platforms/libqoffscreen.so",
            &Elf::needing(&[gui]),
        );
        let part = Elf::needing(&[gui, "libxcb-part.so.0"]);
        files = with_library(files, "usr/plugins/xcbglintegrations/libqxcb-glx.so", &part);
        let with = |platform: &str, files: &Files| {
            let variable = format!("--env=QT_QPA_PLATFORM={platform}");
            lint(&scratch, &Elf::needing(&[gui]), files)
                .args(&[variable])
                .report()
        };
        with("offscreen", &files).assert_clean();
        let report = with("wayland", &files);
        assert_eq!(
            report
                .assert_only("missing-library", "libqwayland.so")
                .names,
            ["libwayland-part.so.0"]
        );

        let unused = Elf::needing(&[gui, "libother.so.0"]);
        let report = with(
            "",
            &with_library(files, "usr/plugins/imageformats/libqa.so", &unused),
        );
        let names: Vec<_> = report
            .problems()
            .iter()
            .map(|finding| finding.names.join(" "))
            .collect();
        assert_eq!(names, ["libxcb-part.so.0", "libother.so.0"]);
    }
}
