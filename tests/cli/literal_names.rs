//! Names that native code passes to `dlopen`: in the graph, and in findings where they are a GPU stack's.

use std::fs;
use std::process::Command;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample;
use crate::support::wheel::Wheel;

const CUBLAS: &str = "libcublas.so.12";
const CUBLAS_WHEEL: &str = "nvidia-cublas-cu12";

/// Each way in which `NAME` comes to `dlopen`, or does not. `OTHER` never does.
const WAYS: [(&str, bool); 7] = [
    ("void *use(void) { return dlopen(NAME, 2); }", true),
    (
        "char *getenv(); void *use(void) { char *own = getenv(\"OWN\"); return dlopen(own ? own : NAME, 2); }",
        true,
    ),
    (
        "static WRAPPER void *use(void) { return load(OTHER, NAME); }",
        true,
    ),
    (
        "WRAPPER void *use(void) { return load(OTHER, NAME); }",
        true,
    ),
    (
        "static WRAPPER void use(void) { kept = load(OTHER, NAME); puts(\"done\"); }",
        true,
    ),
    (
        "static WRAPPER void *use(char *name) { return load(NAME, name); }",
        false,
    ),
    (
        "void *use(char *name) { puts(NAME); return dlopen(name, 2); }",
        false,
    ),
];

fn source(way: &str) -> String {
    let wrapper = "__attribute__((noipa)) void *load(const char *label, const char *name) {
        puts(label); void *handle = dlopen(name, 2); if (!handle) puts(name); return handle; }";
    let way = way.replace("WRAPPER", wrapper);
    format!(
        "void *dlopen(const char *, int); int puts(const char *); void *kept;
        #define NAME \"libwanted.so.1\"\n#define OTHER \"libother.so.1\"\n{way}"
    )
}

fn opened(linter: Linter) -> Vec<String> {
    let processes = linter.graph().processes.into_iter();
    let names = processes
        .flat_map(|process| process.loads)
        .map(|load| load.name);
    names
        .filter(|name| name.starts_with("libwanted") || name.starts_with("libother"))
        .collect()
}

fn check_each_way(compiler: &str, tag: &str) {
    for level in ["-O0", "-O2"] {
        for (way, is_opened) in WAYS {
            let scratch = Scratch::new();
            let file = scratch.file("use.c", source(way).as_bytes());
            let library = format!("{file}.so");
            let arguments = [level, "-w", "-shared", "-fPIC", "-s", &file, "-o", &library];
            assert!(
                Command::new(compiler)
                    .args(arguments)
                    .status()
                    .unwrap()
                    .success()
            );
            let mut wheel = Wheel::new(
                "app",
                Files::new().file("app/libuse.so", fs::read(library).unwrap()),
            );
            wheel.tag = format!("cp312-cp312-manylinux_2_34_{tag}");
            let names = opened(layoutlint(&["graph", &wheel.write(&scratch)]));
            let expected = Vec::from_iter(is_opened.then_some("libwanted.so.1"));
            assert_eq!(names, expected, "{level} {way}");
        }
    }
}

#[test]
fn a_name_is_followed_to_dlopen_through_a_wrapper() {
    require!(Compiler);
    check_each_way("cc", std::env::consts::ARCH);
}

#[test]
fn the_same_holds_for_aarch64() {
    require!(CrossCompiler);
    check_each_way("aarch64-linux-gnu-gcc", "aarch64");
}

#[test]
fn the_code_of_a_large_file_is_searched_too() {
    require!(Compiler);
    // The call lies beyond what is kept of the file's start and end.
    let filler = "__asm__(\".text\\n.fill 20000000, 1, 0x90\");";
    let module = Elf {
        source: format!(
            "{filler} void *use(void) {{ return dlopen(\"libwanted.so.1\", 2); }} {filler}"
        ),
        flags: vec!["-fno-toplevel-reorder".to_owned()],
        ..Elf::default()
    };
    let scratch = Scratch::new();
    let wheel = sample::package("app", &module).write(&scratch);
    assert_eq!(opened(layoutlint(&["graph", &wheel])), ["libwanted.so.1"]);
}

fn opening(name: &str, runpath: &str) -> Wheel {
    let module = Elf {
        dlopen: vec![vec![name.to_owned()]],
        ..Elf::default().runpath(runpath)
    };
    sample::package("app", &module)
}

fn lint(wheels: &[Wheel], scratch: &Scratch) -> Linter {
    let files: Vec<String> = wheels.iter().map(|wheel| wheel.write(scratch)).collect();
    layoutlint(&["wheel", "--no-resolve"]).args(&files)
}

#[test]
fn a_gpu_library_that_nothing_provides_is_a_warning_that_names_its_wheel() {
    require!(Compiler);
    let scratch = Scratch::new();
    let run = lint(&[opening(CUBLAS, "$ORIGIN")], &scratch).run();
    run.exits(0)
        .prints(&["warning[missing-plugin]", CUBLAS, CUBLAS_WHEEL]);

    lint(&[opening("libwanted.so.1", "$ORIGIN")], &scratch)
        .report()
        .assert_clean();
    let with_extra =
        opening(CUBLAS, "$ORIGIN").requiring(&format!("{CUBLAS_WHEEL}; extra == 'gpu'"));
    lint(&[with_extra], &scratch).report().assert_clean();
    let config = scratch.file("host.toml", b"provided = ['libcublas.so*']");
    let from_host = lint(&[opening(CUBLAS, "$ORIGIN")], &scratch).args(&["--config", &config]);
    from_host.report().assert_clean();
}

#[test]
fn one_whose_wheel_is_required_and_out_of_reach_is_an_error() {
    require!(Compiler);
    let scratch = Scratch::new();
    let with_runpath = |runpath| {
        let library = Elf::default().library(CUBLAS);
        let files = Files::new().file(&format!("nvidia/cublas/lib/{CUBLAS}"), library);
        let app = opening(CUBLAS, runpath).requiring(CUBLAS_WHEEL);
        lint(&[app, Wheel::new(CUBLAS_WHEEL, files)], &scratch)
    };
    with_runpath("$ORIGIN")
        .run()
        .exits(1)
        .prints(&["error[unreachable-library]", CUBLAS]);
    with_runpath("$ORIGIN/../nvidia/cublas/lib")
        .report()
        .assert_clean();
}

const STORED_AS_WARNING: &str = r#"{"version": 1, "findings": [{"rule": "unreachable-library", "owner": "app",
  "severity": "warning", "names": ["libcublas.so.12"], "fingerprint": "05e4ef26cfc5317d"}]}"#;

#[test]
fn a_baseline_that_holds_it_as_a_warning_still_accepts_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let library = Elf::default().library(CUBLAS);
    let files = Files::new().file(&format!("nvidia/cublas/lib/{CUBLAS}"), library);
    let app = opening(CUBLAS, "$ORIGIN").requiring(CUBLAS_WHEEL);
    let linter = lint(&[app, Wheel::new(CUBLAS_WHEEL, files)], &scratch);
    let path = scratch.file("baseline.json", STORED_AS_WARNING.as_bytes());
    linter.clone().args(&["--baseline", &path]).run().exits(0);
    linter
        .args(&["--format", "json"])
        .run()
        .exits(1)
        .prints(&["05e4ef26cfc5317d"]);
}
