//! MKL's scope and threading, and UCX's modules.

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::{Scratch, sample};

const CORE: &str = "libmkl_core.so.1";
const KERNELS: &str = "libmkl_def.so.1";

/// A wheel whose extension links MKL's core. As in the real one, the kernels hold the address of a function of the core.
fn with_mkl(first_lines: &str, kernels_need: &[&str], extension: &str) -> Report {
    let core = Elf {
        source: format!(r#"void mkl_solve(void) {{ dlopen("{KERNELS}", 1); }}"#),
        ..Elf::default()
    };
    let kernels = Elf {
        source: "void mkl_solve(void); void (*table[])(void) = { mkl_solve };".to_owned(),
        ..Elf::needing(kernels_need)
    };
    let extension = Elf {
        source: extension.to_owned(),
        ..Elf::needing(&[CORE]).runpath("$ORIGIN")
    };
    let mut wheel = sample::package("solver", &extension);
    wheel.files = wheel
        .files
        .file(
            "solver/__init__.py",
            format!("{first_lines}\nfrom . import _core\n"),
        )
        .file(&format!("solver/{CORE}"), core.library(CORE))
        .file(
            &format!("solver/{KERNELS}"),
            kernels.runpath("$ORIGIN").library(KERNELS),
        );
    layoutlint(&["wheel", &wheel.write(&Scratch::new())]).report()
}

fn severity_of(report: &Report, rule: &str, name: &str) -> String {
    format!("{:?}", report.assert_only(rule, name).severity)
}

#[test]
fn kernels_that_do_not_link_the_core_need_it_global() {
    require!(Compiler);
    let local = with_mkl("", &[], "");
    assert_eq!(severity_of(&local, "undefined-symbol", CORE), "Error");
    with_mkl("", &[CORE], "").assert_clean();
    let flags = "import os, sys\nsys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)";
    with_mkl(flags, &[], "").assert_clean();
    let preload = format!(
        "import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/{CORE}', ctypes.RTLD_GLOBAL)"
    );
    with_mkl(&preload, &[], "").assert_clean();
}

#[test]
fn an_extension_that_calls_dlopen_may_make_the_core_global() {
    require!(Compiler);
    let report = with_mkl(
        "",
        &[],
        "void *lend(char *name) { return dlopen(name, 0x102); }",
    );
    assert_eq!(severity_of(&report, "undefined-symbol", CORE), "Warning");
}

#[test]
fn intels_threading_layer_is_a_warning_beside_libgomp() {
    require!(Compiler);
    const MKL: &str = "libmkl_rt.so.2";
    const GOMP: &str = "libgomp.so.1";
    let lint = |needed: &[&str], layer: &str| {
        let files = Files::new()
            .file(
                "opt/solve",
                Elf::needing(needed).runpath("$ORIGIN").program(),
            )
            .file(&format!("opt/{MKL}"), Elf::default().library(MKL))
            .file(&format!("opt/{GOMP}"), Elf::default().library(GOMP));
        let scratch = Scratch::new();
        let image = Image::new(&["/opt/solve"]).layer(files.with_parents());
        let setting = format!("MKL_THREADING_LAYER={layer}");
        layoutlint(&["image", &image.layout(&scratch), "--env", &setting]).report()
    };
    for layer in ["INTEL", "intel"] {
        let report = lint(&[GOMP, MKL], layer);
        assert_eq!(severity_of(&report, "duplicate-library", GOMP), "Warning");
    }
    lint(&[GOMP, MKL], "GNU").assert_clean();
    lint(&[MKL], "INTEL").assert_clean();
}

#[test]
fn a_bundled_ucx_needs_its_modules_beside_it() {
    require!(Compiler);
    const UCT: &str = "libuct-2d55eade.so.0";
    let lint = |module_folder: &str, options: &[&str]| {
        let mut wheel = sample::package(
            "link",
            &Elf::needing(&[UCT]).runpath("$ORIGIN/../link.libs"),
        );
        wheel.files = wheel
            .files
            .file(&format!("link.libs/{UCT}"), Elf::default().library(UCT))
            .file(
                &format!("link.libs/{module_folder}/libuct_cma.so.0"),
                Elf::default().library("libuct_cma.so.0"),
            );
        let scratch = Scratch::new();
        layoutlint(&["wheel", &wheel.write(&scratch)])
            .args(options)
            .report()
    };
    let astray = lint("modules", &[]);
    assert_eq!(
        severity_of(&astray, "missing-plugin", "libuct.so.0"),
        "Warning"
    );
    lint("ucx", &[]).assert_clean();
    lint("modules", &["--env", "UCX_MODULE_DIR=/opt/ucx"]).assert_clean();
}
