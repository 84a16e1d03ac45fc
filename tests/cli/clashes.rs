//! Packages that import alone and fail together, and files that load on only some machines.

use std::collections::BTreeSet;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, Severity, layoutlint};
use crate::support::loader::{self, Env};
use crate::support::wheel::{self, Wheel};

/// Its import opens one library with `mode`.
fn opening(name: &str, library: &str, mode: &str, source: &str, flags: &[&str]) -> Wheel {
    let elf = Elf {
        source: source.to_owned(),
        flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
        ..Elf::default()
    };
    let start = format!("import ctypes, os\nctypes.CDLL(__path__[0] + '/{library}', {mode})\n");
    Wheel::new(
        name,
        Files::new()
            .file(&format!("{name}/__init__.py"), start)
            .file(&format!("{name}/{library}"), elf.library(library)),
    )
}

fn lint(wheels: &[Wheel], scratch: &Scratch) -> Linter {
    layoutlint(&["wheel"]).args(
        &wheels
            .iter()
            .map(|wheel| wheel.write(scratch))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn the_captured_calls_are_those_that_the_real_loader_binds_elsewhere() {
    require!(Compiler, Python);
    let defines = "void strong(void) {} __attribute__((weak)) void feeble(void) {} void kept(void) {} void unused(void) {}";
    let calls = "void strong(void) {} __attribute__((weak)) void feeble(void) {} __attribute__((visibility(\"protected\"))) void kept(void) {}
        void unused(void) {} void alone(void) {} void run(void) { strong(); feeble(); kept(); alone(); }";
    let pattern = regex::Regex::new(
        r"liblens\.so \[0\] to [!-~]*libprism\.so \[0\]: normal symbol `([a-z]+)'",
    )
    .unwrap();
    for (mode, is_captured) in [("os.RTLD_NOW", true), ("os.RTLD_DEEPBIND", false)] {
        let wheels = [
            opening("prism", "libprism.so", "os.RTLD_GLOBAL", defines, &[]),
            opening("lens", "liblens.so", mode, calls, &[]),
        ];
        let scratch = Scratch::new();
        let site = wheel::site_packages(&wheels, &scratch);
        let really = |code: &str| -> BTreeSet<String> {
            let log = loader::run_python(
                &site,
                code,
                &Env::from([("LD_DEBUG".to_owned(), "bindings".to_owned())]),
            )
            .stderr;
            pattern
                .captures_iter(&String::from_utf8_lossy(&log))
                .map(|found| found[1].to_owned())
                .collect()
        };
        assert!(really("import lens, prism").is_empty());
        let report = lint(&wheels, &scratch).report();
        if is_captured {
            assert_eq!(
                really("import prism, lens"),
                ["feeble", "strong"].map(String::from).into()
            );
            assert_eq!(
                report.assert_only("symbol-clash", "strong").names,
                ["libprism.so", "strong"]
            );
            lint(&wheels, &scratch)
                .run()
                .prints(&["import lens before prism   (checked)"]);
        } else {
            assert!(really("import prism, lens").is_empty());
            report.assert_clean();
        }
    }
}

#[test]
fn descriptors_spend_the_room_that_a_later_import_needs() {
    require!(Compiler, Python);
    let with = |name: &str, size: usize, flag: &str| {
        let source =
            format!("__thread char {name}[{size}]; char *get_{name}(void) {{ return {name}; }}");
        opening(name, &format!("lib{name}.so"), "2", &source, &[flag])
    };
    let wheels = [
        with("greedy", 480, "-mtls-dialect=gnu2"),
        with("needy", 1400, "-ftls-model=initial-exec"),
    ];
    let scratch = Scratch::new();
    let site = wheel::site_packages(&wheels, &scratch);
    let works = |code| {
        loader::run_python(&site, code, &Env::new())
            .status
            .success()
    };
    assert!(works("import needy, greedy") && !works("import greedy, needy"));
    assert_eq!(
        lint(&wheels, &scratch)
            .report()
            .assert_only("static-tls", "libneedy.so")
            .severity,
        Severity::Warning
    );
    lint(&wheels, &scratch)
        .run()
        .prints(&["by libgreedy.so", "import needy before greedy   (checked)"]);
}

#[test]
fn two_packages_may_each_bring_libgomp_but_not_qt() {
    require!(Compiler);
    let scratch = Scratch::new();
    let both = |first, second| {
        lint(
            &[
                opening("eye", first, "2", "", &[]),
                opening("pane", second, "2", "", &[]),
            ],
            &scratch,
        )
        .report()
    };
    both("libgomp-0a1b2c3d.so.1", "libgomp.so.1").assert_clean();
    both("libQt5Core.so.5", "libQt5Core.so.5").assert_clean();
    both("libQt5Core-0a1b2c3d.so.5", "libQt5Core.so.5")
        .assert_only("duplicate-library", "libQt5Core");
}

#[test]
fn a_needed_file_must_load_on_every_machine_of_the_tag() {
    require!(Compiler);
    let scratch = Scratch::new();
    let with = |flag| lint(&[opening("fast", "libfast.so", "2", "", &[flag])], &scratch).report();
    assert_eq!(
        with("-Wl,-z,x86-64-v3")
            .assert_only("wrong-platform", "x86-64-v3")
            .severity,
        Severity::Error
    );
    assert_eq!(
        with("-Wl,-z,x86-64-v2")
            .assert_only("wrong-platform", "x86-64-v2")
            .severity,
        Severity::Warning
    );
    with("-march=x86-64").assert_clean();

    let on_arm = |page: u32| {
        let elf = Elf {
            machine: Some(183),
            flags: vec![format!("-Wl,-z,max-page-size={page}")],
            ..Elf::default()
        };
        let files = Files::new()
            .file(
                "arm/__init__.py",
                "import ctypes\nctypes.CDLL(__path__[0] + '/libarm.so')",
            )
            .file("arm/libarm.so", elf.library("libarm.so"));
        lint(
            &[Wheel {
                tag: "py3-none-manylinux_2_34_aarch64".to_owned(),
                ..Wheel::new("arm", files)
            }],
            &scratch,
        )
        // Only its header is AArch64's, so its code is nonsense there.
        .args(&["--ignore", "unsupported-cpu"])
        .report()
    };
    on_arm(4096).assert_only("wrong-platform", "64 KiB pages");
    on_arm(65536).assert_clean();
}
