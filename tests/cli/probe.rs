//! The probe's verdicts on programs, plugins and imports.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::Deserialize;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::recipe::{self, Recipe, Twin};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

#[derive(Debug, Deserialize)]
pub struct Probed {
    pub checks: Vec<Check>,
    pub disagreements: Vec<serde_json::Value>,
    pub gpu: bool,
}

#[derive(Debug, Deserialize)]
pub struct Check {
    pub entry: String,
    pub name: String,
    pub status: String,
    pub reason: String,
}

impl Probed {
    /// Runs a `probe` command line, and checks that the exit status matches the checks.
    #[track_caller]
    pub fn by(command: Linter) -> Self {
        let run = command.args(&["--format", "json"]).run();
        let probed: Self = run.json();
        let any_ran = probed.checks.iter().any(|check| check.status != "skipped");
        run.exits(if any_ran {
            i32::from(probed.failures() > 0)
        } else {
            2
        });
        probed
    }

    /// Probes an image about which the linter is right.
    #[track_caller]
    pub fn image(image: &Image, args: &[&str]) -> Self {
        let scratch = Scratch::new();
        Self::by(layoutlint(&["probe", &image.layout(&scratch)]).args(args)).agreeing()
    }

    #[track_caller]
    pub fn wheel(wheel: &Wheel, args: &[&str]) -> Self {
        let scratch = Scratch::new();
        Self::by(layoutlint(&["probe", &wheel.write(&scratch)]).args(args)).agreeing()
    }

    #[track_caller]
    pub fn agreeing(self) -> Self {
        assert!(self.disagreements.is_empty(), "{self:#?}");
        self
    }

    pub fn failures(&self) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == "failed")
            .count()
    }

    /// Some check whose `ENTRY: NAME` contains `name` has this status, and these words in its reason.
    #[track_caller]
    pub fn has(&self, name: &str, status: &str, words: &str) -> &Self {
        let mut named = self
            .checks
            .iter()
            .filter(|check| format!("{}: {}", check.entry, check.name).contains(name));
        let found = named.any(|check| check.status == status && check.reason.contains(words));
        assert!(found, "`{name}` has not {status} with `{words}`: {self:#?}");
        self
    }
}

pub fn image_of(files: Files) -> Image {
    Image::new(&["/app/run"]).layer(files.with_parents())
}

/// A file whose constructor runs this C.
pub fn on_load(code: &str) -> Elf {
    const DECLARED: &str = "int pause(void), raise(int), fork(void), setsid(void), close(int);
        unsigned sleep(unsigned), alarm(unsigned); void abort(void);";
    let source = format!("{DECLARED}\nON_LOAD(own) {{ {code} }}");
    Elf {
        source,
        ..Elf::default()
    }
}

/// A library that would open `name` when asked to, and declares how much it needs it.
pub fn opener(name: &str, priority: &str) -> Elf {
    Elf {
        dlopen_note: Some(format!(
            r#"[{{"soname": ["{name}"], "priority": "{priority}"}}]"#
        )),
        source: format!("void *later(void) {{ return dlopen({name:?}, RTLD_NOW); }}"),
        ..Elf::default()
    }
}

/// `/app/run` needs `host`, which lies beside it.
fn hosting(host: &Elf) -> Files {
    Files::new()
        .file(
            "app/run",
            Elf::needing(&["libhost.so.1"]).runpath("$ORIGIN").program(),
        )
        .file("app/libhost.so.1", host.library("libhost.so.1"))
}

fn probe_twin(twin: &Twin, recipe: &Recipe) -> Probed {
    let env: Vec<_> = recipe
        .expect
        .loader_env
        .iter()
        .map(|(name, value)| format!("--env={name}={value}"))
        .collect();
    Probed::by(
        layoutlint(&["probe"])
            .args(&twin.targets())
            .args(&twin.args)
            .args(&env),
    )
}

#[test]
fn each_recipe_that_the_loader_refuses_fails_and_its_twin_passes() {
    require!(Compiler, Sandbox, Python);
    let wanted = std::env::var("LAYOUTLINT_FIXTURE").unwrap_or_default();
    let mistakes = |name: &String| {
        let recipe = Recipe::load(name);
        let sides = [
            ("broken", recipe.broken(), recipe.expect.loader.fails_here()),
            ("repaired", recipe.repaired(), false),
        ];
        let mistake = |(side, twin, fails): (&str, Twin, bool)| {
            let probed = probe_twin(&twin, &recipe);
            let ran = probed.checks.iter().any(|check| check.status != "skipped");
            let is_right =
                ran && (probed.failures() > 0) == fails && probed.disagreements.is_empty();
            (!is_right).then(|| format!("{name}, {side}: {probed:?}"))
        };
        sides.into_iter().filter_map(mistake).collect::<Vec<_>>()
    };
    let mut names = recipe::all_names();
    // Its `python3.10` is a stand-in that cannot import.
    names.retain(|name| name != "needs-ld-library-path/pip-framework-in-conda");
    // The probe emulates the CPU that it names, and the real loader does not. `cpu_options` tests that.
    names.retain(|name| !name.starts_with("unsupported-cpu/"));
    // A probe runs the newest versions, and these are about the oldest.
    names.retain(|name| !Recipe::load(name).resolves());
    let all: Vec<_> = names
        .par_iter()
        .filter(|name| name.contains(&wanted))
        .flat_map(mistakes)
        .collect();
    assert!(all.is_empty(), "{}", all.join("\n\n"));
}

/// A program that leaves `FOLDER/constructor` when it is loaded, and `FOLDER/main` when it is run.
fn telltale(folder: &str, flags: &[&str]) -> Elf {
    let source = format!(
        "int creat(const char *, int);\nON_LOAD(own) {{ creat(\"{folder}/constructor\", 0600); }}\n\
         int main(void) {{ return creat(\"{folder}/main\", 0600); }}\n#define main unused"
    );
    Elf {
        source,
        flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
        ..Elf::default()
    }
}

#[test]
fn constructors_run_and_main_never_does() {
    require!(Compiler, Python);
    for (flags, status) in [(&[][..], "passed"), (&["-static-pie"][..], "skipped")] {
        let scratch = Scratch::new();
        let marks = scratch.folder("marks", &Files::new());
        let wheel = Wheel::new(
            "tool",
            Files::new().file("tool/run", telltale(&marks, flags).program()),
        );
        Probed::wheel(&wheel, &["--entry", "tool/run"]).has("tool/run: start", status, "");
        let left: Vec<_> = std::fs::read_dir(&marks)
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(
            left,
            if status == "passed" {
                vec!["constructor"]
            } else {
                vec![]
            }
        );
    }
}

#[test]
fn a_hang_an_abort_or_a_crash_fails_only_its_own_program() {
    require!(Compiler, Sandbox);
    let files = Files::new()
        .file(
            "app/abort",
            on_load(r#"dprintf(2, "no licence\n"); abort();"#).program(),
        )
        .file("app/crash", on_load("*(volatile int *)8 = 0;").program())
        .file("app/hang", on_load("pause();").program())
        .file("app/hang-disarmed", on_load("alarm(0); pause();").program())
        .file("app/quiet", on_load("close(1); close(2);").program())
        .file("app/run", Elf::default().program());
    Probed::image(&image_of(files), &["--timeout", "2"])
        .has("/app/abort", "failed", "no licence (killed by SIGABRT)")
        .has("/app/crash", "failed", "SIGSEGV")
        .has("/app/hang:", "failed", "timed out")
        .has("/app/hang-disarmed", "failed", "timed out")
        .has("/app/quiet", "passed", "")
        .has("/app/run", "passed", "");
}

#[test]
fn only_the_plugin_that_hangs_or_crashes_is_blamed() {
    require!(Compiler, Sandbox);
    for (code, words) in [
        ("alarm(0); pause();", "timed out"),
        ("raise(11);", "SIGSEGV"),
    ] {
        let plugins = [
            ("libfine.so.1", ""),
            ("libbad.so.1", code),
            ("libnext.so.1", ""),
        ];
        let notes =
            plugins.map(|(name, _)| format!(r#"{{"soname": ["{name}"], "priority": "required"}}"#));
        let host = Elf {
            dlopen_note: Some(format!("[{}]", notes.join(","))),
            ..Elf::default()
        }
        .runpath("$ORIGIN");
        let add = |files: Files, (name, code): (&str, &str)| {
            files.file(&format!("app/{name}"), on_load(code).library(name))
        };
        Probed::image(
            &image_of(plugins.into_iter().fold(hosting(&host), add)),
            &["--timeout", "2"],
        )
        .has("dlopen libfine.so.1", "passed", "")
        .has("dlopen libbad.so.1", "failed", words)
        .has("dlopen libnext.so.1", "skipped", "what it stands on");
    }
}

#[test]
fn a_daemon_left_by_an_import_does_not_hold_the_probe_up() {
    require!(Compiler, Python);
    let wheel = sample::package(
        "press",
        &on_load("if (!fork()) { setsid(); sleep(60); _exit(0); } sleep(1);"),
    );
    let start = Instant::now();
    Probed::wheel(&wheel, &[]).has("import press", "passed", "");
    assert!(start.elapsed() < Duration::from_secs(50));
}

#[test]
fn a_dlopen_searches_as_its_real_caller() {
    require!(Compiler, Sandbox);
    let (plugin, host) = (sample::library(), opener(LIBRARY, "required"));
    let name = format!("dlopen {LIBRARY} from libhost.so.1");
    // Only the caller's RUNPATH leads to the first, and only the program's to the second.
    let files = hosting(&host.clone().runpath("$ORIGIN/private"))
        .file(&format!("app/private/{LIBRARY}"), &plugin);
    Probed::image(&image_of(files), &[]).has(&name, "passed", "");
    let files = hosting(&host).file(&format!("app/{LIBRARY}"), &plugin);
    Probed::image(&image_of(files), &[]).has(&name, "failed", "cannot open shared object file");
}

#[test]
fn an_optional_dlopen_that_fails_is_skipped() {
    require!(Compiler, Sandbox);
    let probed = Probed::image(&image_of(hosting(&opener(LIBRARY, "recommended"))), &[]);
    assert_eq!(
        probed
            .has("dlopen libquill", "skipped", "optional")
            .failures(),
        0
    );
}

#[test]
fn of_alternatives_the_error_of_the_one_that_is_there_is_given() {
    require!(Compiler, Sandbox);
    let note =
        format!(r#"[{{"soname": ["libquill.so.2.4", "{LIBRARY}"], "priority": "required"}}]"#);
    let host = Elf {
        dlopen_note: Some(note),
        ..Elf::default()
    }
    .runpath("$ORIGIN");
    let files = hosting(&host).file(
        &format!("app/{LIBRARY}"),
        Elf::needing(&["libink.so.1"]).library(LIBRARY),
    );
    Probed::image(&image_of(files), &[]).has(
        "dlopen libquill",
        "failed",
        "libink.so.1: cannot open",
    );
}

#[test]
fn a_library_for_start_up_only_fails_only_where_the_target_opens_it() {
    require!(Compiler, Sandbox);
    let source = r#"__thread char room[1 << 20] __attribute__((tls_model("initial-exec"))); char *at(void) { return room; }"#;
    let library = Elf {
        source: source.to_owned(),
        ..Elf::default()
    }
    .library(LIBRARY);
    let with_it = |files: Files| image_of(files.file(&format!("app/{LIBRARY}"), &library));
    Probed::image(&with_it(hosting(&Elf::default())), &[]).has(
        "load libquill",
        "skipped",
        "linked or preloaded",
    );

    let (scratch, image) = (
        Scratch::new(),
        with_it(hosting(&opener(LIBRARY, "required").runpath("$ORIGIN"))),
    );
    Probed::by(layoutlint(&["probe", &image.layout(&scratch)])).has(
        "dlopen libquill",
        "failed",
        "static TLS",
    );
}

#[test]
fn after_an_import_error_of_another_kind_the_native_files_are_loaded_directly() {
    require!(Compiler, Python);
    for (core, status, words) in [
        (Elf::default(), "passed", ""),
        (
            Elf::needing(&[LIBRARY]),
            "failed",
            "libquill.so.2: cannot open shared object file",
        ),
        (on_load("abort();"), "failed", "SIGABRT"),
    ] {
        let files = Files::new()
            .file("press/__init__.py", "int('licence')\nfrom . import _core\n")
            .file("press/_core.abi3.so", core.module("_core"));
        Probed::wheel(&Wheel::new("press", files), &[])
            .has("import press: import", "failed", "ValueError")
            .has("load press._core", status, words);
    }
}

#[test]
fn a_file_other_than_the_predicted_one_is_a_disagreement() {
    require!(Compiler, Python);
    // The linter does not know what `codecs` gives, so it misses the preload.
    let init = "import codecs, ctypes\nctypes.CDLL(__path__[0] + codecs.decode(b'/other/libquill.so.2'))\nfrom . import _core\n";
    let files = Files::new()
        .file("press/__init__.py", init)
        .file(
            "press/_core.abi3.so",
            Elf::needing(&[LIBRARY])
                .runpath("$ORIGIN/lib")
                .module("_core"),
        )
        .file("press/lib/libquill.so.2", sample::library())
        .file("press/other/libquill.so.2", on_load("").library(LIBRARY));
    let scratch = Scratch::new();
    let command = layoutlint(&["probe", &Wheel::new("press", files).write(&scratch)]);
    command.run().exits(0).prints(&[
        "differs",
        "press/lib/libquill.so.2",
        "press/other/libquill.so.2",
    ]);
}

#[test]
fn a_build_whose_python_is_absent_is_skipped_by_name() {
    require!(Compiler, Python);
    let (scratch, here) = (Scratch::new(), sample::package("press", &Elf::default()));
    let future = Wheel {
        tag: "cp329-cp329-manylinux_2_34_x86_64".to_owned(),
        ..here.clone()
    }
    .write(&scratch);
    let probe = |wheels: &[&str]| {
        layoutlint(&["probe"])
            .args(wheels)
            .env("UV_PYTHON_DOWNLOADS", "never")
            .run()
    };
    probe(&[&here.write(&scratch), &future]).exits(0).prints(&[
        "import press",
        "cp329-cp329",
        "skipped",
    ]);
    probe(&[&future]).gives_up_on("3.29");
}
