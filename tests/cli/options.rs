//! The shared options, the exit status and the stability of the output.

use std::fs;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::sample::{self, LIBRARY, PROGRAM};

/// The library lies where only LD_LIBRARY_PATH=/mnt/extra finds it.
fn with_library_aside() -> Image {
    sample::broken_image().layer(Files::new().file("mnt/extra/libquill.so.2", sample::library()))
}

/// Four programs in four folders, each missing a library of its own.
fn with_many_faults() -> Image {
    let add = |files: Files, name: &str| {
        files.file(
            &format!("opt/{name}/run"),
            Elf::needing(&[&format!("lib{name}.so.1")]).program(),
        )
    };
    sample::broken_image().layer(["ink", "nib", "vellum"].into_iter().fold(Files::new(), add))
}

#[test]
fn the_exit_status_is_the_same_in_every_format() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (healthy, broken) = (
        sample::healthy_image().layout(&scratch),
        sample::broken_image().layout(&scratch),
    );
    for format in ["text", "json", "sarif", "github", "markdown", "html"] {
        layoutlint(&["image", &healthy, "--format", format])
            .run()
            .exits(0);
        layoutlint(&["image", &broken, "--format", format])
            .run()
            .exits(1)
            .prints(&["missing-library", LIBRARY]);
    }
}

#[test]
fn a_target_that_does_not_exist_exits_2() {
    let scratch = Scratch::new();
    for command in ["wheel", "rootfs", "env"] {
        layoutlint(&[command, &scratch.path("absent")])
            .run()
            .gives_up_on("absent");
    }
}

#[test]
fn an_unknown_option_exits_2() {
    layoutlint(&["explain", "--no-such-option"])
        .run()
        .gives_up_on("--no-such-option");
}

#[test]
fn results_go_to_stdout_and_a_pipe_gets_no_progress_or_colour() {
    require!(Compiler);
    let run = layoutlint(&["image", &sample::broken_image().layout(&Scratch::new())]).run();
    let run = run.exits(1).prints(&["error[missing-library]"]);
    assert_eq!(run.stderr, "");
    assert!(!run.stdout.contains('\x1b'));
}

#[test]
fn fail_on_sets_the_lowest_severity_that_fails() {
    require!(Compiler);
    let scratch = Scratch::new();
    let mut warned = with_library_aside();
    warned
        .env
        .insert("LD_LIBRARY_PATH".to_owned(), "/mnt/extra".to_owned());
    let untidy = Files::new().file(
        "usr/bin/proof",
        Elf::default().runpath("build/lib").program(),
    );
    let noted = sample::healthy_image().layer(untidy);
    for (image, codes) in [
        (sample::broken_image(), [0, 1, 1, 1]),
        (warned, [0, 0, 1, 1]),
        (noted, [0, 0, 0, 1]),
    ] {
        let layout = image.layout(&scratch);
        let code = |level| {
            layoutlint(&["image", &layout, "--fail-on", level])
                .run()
                .code
        };
        assert_eq!(
            ["never", "error", "warning", "note"].map(code),
            codes.map(Some)
        );
    }
}

#[test]
fn ignore_drops_one_rule_and_keeps_the_others() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = sample::broken_image().layout(&scratch);
    layoutlint(&["image", &layout, "--ignore", "missing-library"])
        .report()
        .assert_clean();
    layoutlint(&["image", &layout, "--ignore", "load-order"])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn ignore_refuses_an_unknown_rule() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = sample::healthy_image().layout(&scratch);
    layoutlint(&["image", &layout, "--ignore", "missing-libary"])
        .run()
        .gives_up_on("missing-libary");
}

#[test]
fn entry_restricts_the_run_to_a_program() {
    require!(Compiler);
    let report = layoutlint(&[
        "image",
        &with_many_faults().layout(&Scratch::new()),
        "--entry",
        PROGRAM,
    ])
    .report();
    assert_eq!(
        report.assert_only("missing-library", LIBRARY).entries,
        [PROGRAM]
    );
}

#[test]
fn entry_restricts_the_run_to_a_module() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (folio, press) = (
        sample::package("folio", &Elf::default()),
        sample::importing_wheel(),
    );
    let lint = layoutlint(&["wheel", &folio.write(&scratch), &press.write(&scratch)]);
    lint.clone()
        .args(&["--entry", "folio"])
        .report()
        .assert_clean();
    lint.args(&["--entry", "press"])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn an_entry_that_the_target_lacks_is_refused() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = sample::healthy_image().layout(&scratch);
    layoutlint(&["image", &layout, "--entry", "/usr/bin/absent"])
        .run()
        .gives_up_on("/usr/bin/absent");
}

#[test]
fn an_image_takes_variables_from_the_env_option_and_not_from_the_caller() {
    require!(Compiler);
    let scratch = Scratch::new();
    let lint = layoutlint(&["image", &with_library_aside().layout(&scratch)]);
    lint.clone()
        .env("LD_LIBRARY_PATH", "/mnt/extra")
        .report()
        .assert_only("unreachable-library", LIBRARY);
    lint.args(&["--env", "LD_LIBRARY_PATH=/mnt/extra"])
        .report()
        .assert_only("needs-ld-library-path", LIBRARY);
}

#[test]
fn output_writes_the_report_to_a_file() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (layout, file) = (
        sample::broken_image().layout(&scratch),
        scratch.path("report.json"),
    );
    let run = layoutlint(&["image", &layout, "--format", "json", "--output", &file])
        .run()
        .exits(1);
    assert_eq!(run.stdout, "");
    let report: Report = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    report.assert_only("missing-library", LIBRARY);
}

#[test]
fn each_finding_has_a_fingerprint_of_its_own() {
    require!(Compiler);
    let report = layoutlint(&["image", &with_many_faults().layout(&Scratch::new())]).report();
    let prints: std::collections::HashSet<_> = report
        .problems()
        .iter()
        .map(|finding| &finding.fingerprint)
        .collect();
    assert_eq!(prints.len(), 4, "{}", report.summary());
}

#[test]
fn the_output_is_the_same_on_every_run_whatever_the_cache_and_the_jobs() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (layout, cache) = (with_many_faults().layout(&scratch), scratch.path("cache"));
    for (command, format) in [("image", "json"), ("image", "text"), ("graph", "json")] {
        let lint =
            layoutlint(&[command, &layout, "--format", format]).env("LAYOUTLINT_CACHE_DIR", &cache);
        let first = lint.run().prints(&[LIBRARY, "libvellum.so.1"]).stdout;
        assert_eq!(lint.run().stdout, first);
        assert_eq!(
            lint.args(&["--no-cache", "--jobs", "1"]).run().stdout,
            first
        );
    }
}
