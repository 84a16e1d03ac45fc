//! No run costs the user a file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::bad_input::{image_of, refuses};
use crate::support::Scratch;
use crate::support::confined::in_shell;
use crate::support::files::Files;
use crate::support::home::Home;
use crate::support::linter::{Linter, layoutlint};
use crate::support::oci::Store;
use crate::support::sample;
use crate::support::wheel::Wheel;

const EARLIER: &str = "an earlier report\n";
const EMPTY_BASELINE: &str = r#"{"version": 1, "findings": []}"#;

fn wheel() -> Wheel {
    Wheel::new("press", Files::new().file("press.py", ""))
}

/// A checkout with a wheel in `dist`.
fn checkout() -> Home {
    let home = Home::new();
    home.write(&format!("dist/{}", wheel().file_name()), wheel().zip());
    home
}

/// The run refuses to write `file`, whether it is named itself or through a link.
#[track_caller]
fn assert_spared(linter: &Linter, option: &str, file: &str, cause: &str) {
    let (scratch, before) = (Scratch::new(), fs::read(file).unwrap());
    let (soft, hard) = (scratch.path("soft"), scratch.path("hard"));
    symlink(file, &soft).unwrap();
    for name in [file, &soft, &hard] {
        if name == hard {
            fs::hard_link(file, &hard).unwrap();
        }
        refuses(
            linter.clone().args(&[format!("{option}={name}")]).run(),
            &[name, "this run reads it", cause],
        );
        assert_eq!(fs::read(name).unwrap(), before);
    }
}

#[test]
fn no_command_writes_over_its_configuration_catalog_or_wheels() {
    let home = checkout();
    let config = home.write("layoutlint.toml", "catalog = ['own.toml']\n");
    let catalog = home.write("own.toml", "");
    let own = home.path(&format!("dist/{}", wheel().file_name()));
    let other = home.write("deps/ink.whl", Wheel::new("ink", Files::new()).zip());
    for command in [
        &["wheel"][..],
        &["diff", "dist"],
        &["graph"],
        &["why", "libc"],
        &["fix"],
        &["probe"],
    ] {
        let linter = home.layoutlint(command).args(&["dist", "--with=deps"]);
        for (file, cause) in [
            (&config, "configuration"),
            (&catalog, "configuration"),
            (&own, "wheel"),
            (&other, "wheel"),
        ] {
            assert_spared(&linter, "--output", file, cause);
        }
    }
    assert_spared(
        &home.layoutlint(&["probe", "dist"]),
        "--also=json",
        &config,
        "configuration",
    );
    assert_spared(
        &home.layoutlint(&["wheel", "dist"]),
        "--write-baseline",
        &catalog,
        "configuration",
    );
    let named = home.write("ci/lint.toml", "");
    assert_spared(
        &home.layoutlint(&["wheel", "dist", "--config", &named]),
        "--also=json",
        &named,
        "configuration",
    );
    let resolver = home.write("uv.toml", "");
    assert_spared(
        &home.layoutlint(&["wheel", "dist", "--resolve"]),
        "--output",
        &resolver,
        "resolver",
    );
}

#[test]
fn no_report_replaces_the_baseline() {
    let home = checkout();
    let baseline = home.write("baseline.json", EMPTY_BASELINE);
    for option in ["--output", "--also=json"] {
        assert_spared(
            &home.layoutlint(&["wheel", "dist", "--baseline", &baseline]),
            option,
            &baseline,
            "baseline",
        );
    }
}

#[test]
fn no_report_replaces_an_archive_or_a_file_of_a_layout() {
    require!(Compiler);
    let (scratch, files) = (
        Scratch::new(),
        Store::holding(&image_of(Files::new().file("x", "").tar())),
    );
    let (layout, archive) = (
        scratch.folder("oci", &files),
        scratch.file("app.tar", &files.tar()),
    );
    let on_base = layoutlint(&["wheel", &wheel().write(&scratch), "--base", &layout]);
    for (name, _) in files.0.iter().filter(|(name, _)| !name.ends_with('/')) {
        for linter in [
            &layoutlint(&["image", &format!("{layout}:latest")]),
            &on_base,
        ] {
            assert_spared(
                linter,
                "--output",
                &format!("{layout}/{name}"),
                "OCI layout",
            );
        }
    }
    assert_spared(
        &layoutlint(&["image", &archive]),
        "--output",
        &archive,
        "archive",
    );
    refuses(
        in_shell(
            &[],
            &format!(r#""$@" <'{archive}'"#),
            &["image", "-", "-o", &archive],
        ),
        &["this run reads it"],
    );
}

#[test]
fn no_report_replaces_a_file_that_is_read_in_a_folder() {
    let scratch = Scratch::new();
    let names = [
        "pyvenv.cfg",
        "etc/ld.so.conf",
        "lib/python3.12/site-packages/press.py",
        "lib/libink.so",
    ];
    let root = scratch.folder(
        "root",
        &names
            .iter()
            .fold(Files::new(), |files, name| files.file(name, "\n")),
    );
    let wheel = wheel().write(&scratch);
    for command in [&["rootfs"][..], &["env"], &["wheel", &wheel, "--base"]] {
        for name in names {
            assert_spared(
                &layoutlint(command).args(&[&root]),
                "--output",
                &format!("{root}/{name}"),
                &root,
            );
        }
    }
}

#[test]
fn an_earlier_report_is_replaced_wherever_it_lies() {
    require!(Compiler);
    let (scratch, home, image) = (Scratch::new(), checkout(), sample::healthy_image());
    for (command, target) in [
        ("wheel", home.path("dist")),
        ("rootfs", image.root(&scratch)),
        ("image", image.layout(&scratch)),
    ] {
        let report = format!("{target}/report.json");
        fs::write(&report, EARLIER).unwrap();
        fs::set_permissions(&report, fs::Permissions::from_mode(0o640)).unwrap();
        let linter = layoutlint(&[command, &target, "--format=json"]);
        linter.clone().args(&["-o", &report]).run().exits(0);
        assert_eq!(fs::read_to_string(&report).unwrap(), linter.run().stdout);
        assert_eq!(
            fs::metadata(&report).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }
}

#[test]
fn a_link_is_written_through_also_where_it_leads_to_nothing_yet() {
    let home = checkout();
    symlink("dist/report.txt", home.path("link")).unwrap();
    for _ in 0..2 {
        home.layoutlint(&["wheel", "dist", "-o", "link"])
            .run()
            .exits(0);
        assert!(Path::new(&home.path("link")).is_symlink());
        assert!(
            fs::read_to_string(home.path("dist/report.txt"))
                .unwrap()
                .contains("press 1.0")
        );
    }
}

#[test]
fn no_file_is_written_twice() {
    let home = checkout();
    fs::hard_link(home.write("old", EMPTY_BASELINE), home.path("hard")).unwrap();
    symlink("new", home.path("soft")).unwrap();
    for (first, second) in [("new", "dist/../new"), ("new", "soft"), ("old", "hard")] {
        for option in ["--also=json", "--write-baseline"] {
            let run = home
                .layoutlint(&["wheel", "dist", "-o", first, &format!("{option}={second}")])
                .run();
            refuses(run, &[first, second, "twice"]);
        }
    }
    assert!(!Path::new(&home.path("new")).exists());
    refuses(
        in_shell(
            &[],
            r#""$@" >report"#,
            &["wheel", &home.path("dist"), "--also=json=report"],
        ),
        &["twice"],
    );
}

#[test]
fn what_cannot_be_written_is_refused_before_the_work() {
    let home = Home::new();
    home.write("torn.whl", "PK");
    let locked = home.write("locked", EARLIER);
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o444)).unwrap();
    symlink("loop", home.path("loop")).unwrap();
    for (name, cause) in [
        ("absent/report", "No such file"),
        ("locked", "read-only"),
        ("locked/report", "Not a directory"),
        ("tmp", "is a folder"),
        ("new/", "is a folder"),
        ("loop", "symbolic links"),
        (&home.write("photo", b"\0\x01"), "not a report"),
    ] {
        for option in ["--output", "--also=json", "--write-baseline"] {
            refuses(
                home.layoutlint(&["wheel", "torn.whl", &format!("{option}={name}")])
                    .run(),
                &[name, cause],
            );
        }
    }
    assert_eq!(fs::read_to_string(locked).unwrap(), EARLIER);
}

#[test]
fn a_run_that_fails_at_its_last_write_leaves_every_file_as_it_was() {
    let home = checkout();
    let (report, baseline) = (
        home.write("out/report", EARLIER),
        home.write("out/baseline", EMPTY_BASELINE),
    );
    let options = [
        "--also=json=out/report",
        "--also=html=out/new",
        "--write-baseline=out/baseline",
        "-o",
        "/dev/full",
    ];
    refuses(
        home.layoutlint(&["wheel", "dist"]).args(&options).run(),
        &["/dev/full", "No space"],
    );
    assert_eq!(
        [report, baseline].map(|file| fs::read_to_string(file).unwrap()),
        [EARLIER, EMPTY_BASELINE]
    );
    assert_eq!(fs::read_dir(home.path("out")).unwrap().count(), 2);
}

#[test]
fn streams_are_written_in_place() {
    let home = checkout();
    let arguments = ["wheel", &home.path("dist")];
    let report = layoutlint(&arguments).run().exits(0).stdout;
    for (script, expected) in [
        (r#""$@" -o -"#, report.clone()),
        (
            r#""$@" -o /dev/stdout --also text=/dev/stdout"#,
            report.repeat(2),
        ),
        (
            r#""$@" -o /dev/null --also json=/dev/null --also text=/dev/fd/3 3>&1"#,
            report.clone(),
        ),
        (
            r#"mkfifo pipe; cat pipe & "$@" -o pipe && wait"#,
            report.clone(),
        ),
        (
            r#"echo first >log && "$@" -o /dev/stdout >>log && cat log"#,
            format!("first\n{report}"),
        ),
    ] {
        assert_eq!(
            in_shell(&[], script, &arguments).exits(0).stdout,
            expected,
            "{script}"
        );
    }
}
