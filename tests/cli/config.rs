//! `layoutlint.toml` and `[tool.layoutlint]`.

use std::process::Output;

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, Severity, layoutlint};
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host};

const OFF: &str = "[rules]\nmissing-library = 'off'\n";

fn lint(scratch: &Scratch, wheel: &Wheel, config: &str) -> Linter {
    layoutlint(&[
        "wheel",
        &wheel.write(scratch),
        "--config",
        &scratch.file("layoutlint.toml", config.as_bytes()),
    ])
}

fn broken(scratch: &Scratch, config: &str) -> Linter {
    lint(scratch, &sample::importing_wheel(), config)
}

#[test]
fn a_rule_can_be_given_any_level() {
    require!(Compiler);
    let scratch = Scratch::new();
    let levels = [
        ("error", Some(Severity::Error)),
        ("warning", Some(Severity::Warning)),
        ("note", Some(Severity::Note)),
    ];
    for (level, severity) in levels.into_iter().chain([("off", None)]) {
        let report = broken(&scratch, &format!("[rules]\nmissing-library = '{level}'")).report();
        assert_eq!(
            report.findings.first().map(|finding| finding.severity),
            severity
        );
    }
}

#[test]
fn the_command_line_outranks_the_file() {
    require!(Compiler);
    let scratch = Scratch::new();
    broken(&scratch, "fail-on = 'never'")
        .run()
        .exits(0)
        .prints(&["error[missing-library]"]);
    broken(&scratch, "fail-on = 'never'")
        .args(&["--fail-on", "error"])
        .run()
        .exits(1);
    broken(&scratch, "rules.missing-library = 'error'")
        .args(&["--ignore", "missing-library"])
        .run()
        .exits(0);
}

#[test]
fn an_ignore_applies_where_all_its_keys_match_and_is_reported_otherwise() {
    require!(Compiler);
    let scratch = Scratch::new();
    let run = |keys: &str| {
        broken(
            &scratch,
            &format!("[[ignore]]\n{keys}\nreason = 'the host has it'"),
        )
        .run()
    };
    for keys in [
        "rule = 'missing-library'",
        "path = 'press/*'",
        "name = 'libquill.so.*'\npath = '*.so'",
    ] {
        assert!(!run(keys).exits(0).stdout.contains("unused"), "{keys}");
    }
    for keys in [
        "rule = 'load-order'",
        "path = 'quill/*'",
        "rule = 'missing-library'\nname = 'libink*'",
    ] {
        run(keys)
            .exits(1)
            .prints(&["unused", "matches nothing (the host has it)"]);
    }
}

#[test]
fn an_unused_ignore_is_in_the_json_and_fails_nothing() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linter = lint(
        &scratch,
        &sample::library_wheel(),
        "[[ignore]]\nname = 'libink*'\nreason = 'old'",
    );
    let report: serde_json::Value = linter.args(&["--format", "json"]).run().exits(0).json();
    assert!(
        report["unused_ignores"][0]
            .as_str()
            .unwrap()
            .contains("libink*")
    );
}

#[test]
fn ignoring_one_name_leaves_the_others() {
    require!(Compiler);
    let wheel = sample::package("press", &Elf::needing(&[LIBRARY, "libink.so.1"]));
    let report = lint(
        &Scratch::new(),
        &wheel,
        "[[ignore]]\nname = 'libquill*'\nreason = 'known'",
    )
    .report();
    assert_eq!(
        report.assert_only("missing-library", "libink").names,
        ["libink.so.1"]
    );
}

#[test]
fn mistakes_are_named_with_what_was_meant() {
    require!(Compiler);
    let scratch = Scratch::new();
    let cases = [
        (
            "\nfail_on = 'never'",
            "line 2: unknown key `fail_on`; did you mean `fail-on`?",
        ),
        ("[rules]\nmissing-libary = 'off'", "missing-library"),
        (
            "[rules]\nmissing-library = 'warnng'",
            "did you mean `warning`?",
        ),
        ("[[ignore]]\nrule = 'missing-library'", "reason"),
        (
            "[[ignore]]\nrule = 'missing-library'\nreason = ' '",
            "needs a reason",
        ),
        (
            "[[ignore]]\nreason = 'all'",
            "needs a rule, a path or a name",
        ),
        ("driver = 'latest'", "driver: expected"),
        ("catalog = ['absent.toml']", "absent.toml"),
        ("entries = [", "layoutlint.toml: line 1"),
    ];
    for (config, culprit) in cases {
        broken(&scratch, config).run().gives_up_on(culprit);
    }
}

#[test]
fn files_saved_on_windows_are_read() {
    require!(Compiler);
    let scratch = Scratch::new();
    broken(&scratch, &format!("\u{feff}{}", OFF.replace('\n', "\r\n")))
        .run()
        .exits(0);
    let wide: Vec<u8> = format!("\u{feff}{OFF}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let wheel = sample::importing_wheel().write(&scratch);
    layoutlint(&[
        "wheel",
        &wheel,
        "--config",
        &scratch.file("layoutlint.toml", &wide),
    ])
    .run()
    .exits(0);
}

#[test]
fn the_nearest_file_inside_the_repository_is_found() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::importing_wheel().write(&scratch);
    let run_below = |files: &[(&str, &str)]| -> Output {
        let tree = Files::new().folder("repo/.git").folder("repo/python");
        let top = scratch.folder(
            "top",
            &files
                .iter()
                .fold(tree, |tree, (path, text)| tree.file(path, text)),
        );
        let mut command = host::command(env!("CARGO_BIN_EXE_layoutlint"));
        command
            .args(["wheel", &wheel, "--no-cache"])
            .current_dir(format!("{top}/repo/python"))
            .output()
            .unwrap()
    };
    let project = "[project]\nname = 'press'\n[tool.layoutlint.rules]\nmissing-library = 'off'\n";
    let cases: [(&[_], _); 6] = [
        (&[("repo/layoutlint.toml", OFF)], 0),
        (&[("repo/python/pyproject.toml", project)], 0),
        (
            &[
                ("repo/layoutlint.toml", OFF),
                ("repo/python/pyproject.toml", "not even TOML"),
            ],
            0,
        ),
        (
            &[
                ("repo/layoutlint.toml", ""),
                ("repo/pyproject.toml", project),
            ],
            1,
        ),
        (
            &[
                ("repo/layoutlint.toml", OFF),
                ("repo/python/layoutlint.toml", ""),
            ],
            1,
        ),
        (&[("layoutlint.toml", OFF)], 1),
    ];
    for (files, code) in cases {
        assert_eq!(run_below(files).status.code(), Some(code), "{files:?}");
    }
    let bare = scratch.file("pyproject.toml", b"[project]\nname = 'press'");
    layoutlint(&["wheel", &wheel, "--config", &bare])
        .run()
        .gives_up_on("no [tool.layoutlint]");
}

#[test]
fn a_provided_library_is_assumed_and_not_missed() {
    require!(Compiler);
    let report = broken(&Scratch::new(), "provided = ['libquill.so*']").report();
    report.assert_clean();
    assert!(
        report
            .assumptions
            .iter()
            .any(|line| line.to_string().contains(LIBRARY)),
        "{report:?}"
    );
}

#[test]
fn entries_narrow_the_run_and_the_option_replaces_them() {
    require!(Compiler);
    let scratch = Scratch::new();
    let sound = Files::new().file("usr/bin/proof", Elf::default().program());
    let image = sample::broken_image().layer(sound).layout(&scratch);
    let linter = layoutlint(&[
        "image",
        &image,
        "--config",
        &scratch.file("own.toml", b"entries = ['/usr/bin/proof']"),
    ]);
    linter.clone().report().assert_clean();
    linter
        .args(&["--entry", PROGRAM])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_catalog_beside_the_file_adds_plugins_even_to_a_cached_scan() {
    require!(Compiler);
    let scratch = Scratch::new();
    let caller = Elf {
        dlopen: vec![vec!["libnib.so.1".to_owned()]],
        ..Elf::default()
    }
    .library(LIBRARY);
    let image = sample::broken_image()
        .layer(Files::new().file(&sample::LIBRARY_PATH[1..], caller))
        .layout(&scratch);
    let catalog = "[[caller]]\nlibrary = ['libquill.so*']\nopens = [{ mention = 'libnib.so.1', need = 'required' }]";
    let linter = layoutlint(&["image", &image]).env("LAYOUTLINT_CACHE_DIR", &scratch.path("cache"));
    let with = |catalog: &str| {
        let files = Files::new()
            .file("own.toml", "catalog = ['more/quill.toml']")
            .file("more/quill.toml", catalog);
        linter.clone().args(&[
            "--config",
            &format!("{}/own.toml", scratch.folder("settings", &files)),
        ])
    };
    linter.clone().report().assert_clean();
    with(catalog)
        .report()
        .assert_only("missing-plugin", "libnib.so.1");
    with(&catalog.replace("opens", "open"))
        .run()
        .gives_up_on("quill.toml: line 3: unknown key `open`");
}

#[test]
fn strict_fails_on_what_is_unchecked_whatever_else_is_allowed() {
    require!(Compiler);
    let (scratch, slim) = (Scratch::new(), sample::importing_wheel().requiring("quill"));
    lint(&scratch, &slim, "")
        .run()
        .exits(0)
        .prints(&["in what was checked"]);
    lint(&scratch, &slim, "")
        .args(&["--strict", "--fail-on=never"])
        .run()
        .exits(1)
        .prints(&["--strict"]);
    let strict = lint(&scratch, &slim, "strict = true");
    strict.run().exits(1);
    strict
        .args(&["--with", &sample::library_wheel().write(&scratch)])
        .run()
        .exits(0);
}

#[test]
fn its_baseline_and_base_lie_beside_the_file() {
    require!(Compiler);
    let scratch = Scratch::new();
    let settings = "baseline = 'accepted.json'\nbase = 'system'";
    let system = Files(
        sample::healthy_image()
            .layout_files()
            .0
            .into_iter()
            .map(|(path, node)| (format!("system/{path}"), node))
            .collect(),
    );
    let folder = scratch.folder("project", &system.file("own.toml", settings));
    let wheel = sample::importing_wheel().write(&scratch);
    let linter = layoutlint(&["wheel", &wheel, "--config", &format!("{folder}/own.toml")]);
    linter.run().gives_up_on("accepted.json");
    linter
        .clone()
        .args(&["--write-baseline", &format!("{folder}/accepted.json")])
        .run()
        .exits(0);
    linter.run().exits(0).prints(&["baseline"]);
    std::fs::write(format!("{folder}/system/index.json"), "{").unwrap();
    linter.run().gives_up_on("index.json");
}
