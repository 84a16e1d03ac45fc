//! Baselines: what they accept, and that stored ones keep opening.

use std::fs;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

/// As release 0.1.0 writes it. Users have committed such files, so this text is never to be updated.
const VERSION_1: &str = r#"{
  "version": 1,
  "findings": [
    {
      "rule": "missing-library",
      "owner": "press",
      "severity": "error",
      "names": [
        "libquill.so.2"
      ],
      "fingerprint": "5a82b93124e7d155"
    }
  ]
}
"#;

fn needing(scratch: &Scratch, names: &[&str]) -> Linter {
    layoutlint(&[
        "wheel",
        &sample::package("press", &Elf::needing(names)).write(scratch),
    ])
}

fn accept(scratch: &Scratch, linter: Linter) -> String {
    let path = scratch.path("baseline.json");
    linter.args(&["--write-baseline", &path]).run().exits(0);
    path
}

#[test]
fn a_stored_baseline_of_format_1_still_opens() {
    require!(Compiler);
    let scratch = Scratch::new();
    for text in [
        VERSION_1.to_owned(),
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")),
    ] {
        let path = scratch.file("baseline.json", text.as_bytes());
        let run = needing(&scratch, &[LIBRARY])
            .args(&["--baseline", &path])
            .run();
        run.exits(0)
            .prints(&["no new problems", "1 in the baseline"]);
    }
}

#[test]
fn a_new_version_number_changes_nothing_in_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let next = Wheel {
        version: "2.0.1".to_owned(),
        ..sample::importing_wheel()
    };
    let [old, new] = [sample::importing_wheel(), next]
        .map(|wheel| layoutlint(&["wheel", &wheel.write(&scratch)]));
    let path = accept(&scratch, old);
    new.clone()
        .args(&["--baseline", &path])
        .report()
        .assert_clean();
    assert_eq!(
        fs::read(accept(&scratch, new)).unwrap(),
        fs::read(path).unwrap()
    );
}

#[test]
fn a_rebuilt_layer_changes_nothing_in_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let mut rebuilt = sample::broken_image();
    rebuilt.layers[1] = rebuilt.layers[1].clone().file("opt/press/stamp", "Tuesday");
    rebuilt
        .layers
        .insert(1, Files::new().file("etc/motd", "hello"));
    let [old, new] = [sample::broken_image(), rebuilt]
        .map(|image| layoutlint(&["image", &image.layout(&scratch)]));
    let path = accept(&scratch, old);
    new.clone()
        .args(&["--baseline", &path])
        .report()
        .assert_clean();
    assert_eq!(
        fs::read(accept(&scratch, new)).unwrap(),
        fs::read(path).unwrap()
    );
}

#[test]
fn a_finding_may_shrink_but_not_grow_move_or_get_worse() {
    require!(Compiler);
    let scratch = Scratch::new();
    let path = accept(&scratch, needing(&scratch, &[LIBRARY, "libink.so.1"]));
    needing(&scratch, &[LIBRARY])
        .args(&["--baseline", &path])
        .report()
        .assert_clean();
    let grown = needing(&scratch, &[LIBRARY, "libnib.so.1"])
        .args(&["--baseline", &path])
        .report();
    grown.assert_only("missing-library", "libnib.so.1");
    let other = sample::package("bindery", &Elf::needing(&[LIBRARY])).write(&scratch);
    layoutlint(&["wheel", &other, "--baseline", &path])
        .run()
        .exits(1);
    let milder = scratch.file(
        "baseline.json",
        VERSION_1.replace("error", "warning").as_bytes(),
    );
    needing(&scratch, &[LIBRARY])
        .args(&["--baseline", &milder])
        .run()
        .exits(1);
}

#[test]
fn writing_it_again_drops_what_is_mended() {
    require!(Compiler);
    let scratch = Scratch::new();
    let path = accept(&scratch, needing(&scratch, &[LIBRARY, "libink.so.1"]));
    needing(&scratch, &[LIBRARY])
        .args(&["--baseline", &path, "--write-baseline", &path])
        .run()
        .exits(0);
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains("libquill") && !text.contains("libink"));
}

#[test]
fn a_newer_format_or_another_file_is_refused_and_left_as_it_is() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linter = needing(&scratch, &[LIBRARY]);
    let cases = [
        (
            VERSION_1.replace("\"version\": 1", "\"version\": 2"),
            "format version 2",
        ),
        (
            linter.clone().args(&["--format", "json"]).run().stdout,
            "not a baseline",
        ),
        (VERSION_1[..60].to_owned(), "not JSON"),
    ];
    for (text, culprit) in cases {
        let path = scratch.file("baseline.json", text.as_bytes());
        linter
            .clone()
            .args(&["--baseline", &path])
            .run()
            .gives_up_on(culprit);
        linter
            .clone()
            .args(&["--write-baseline", &path])
            .run()
            .gives_up_on("left as it is");
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
    linter
        .args(&["--baseline", "absent.json"])
        .run()
        .gives_up_on("absent.json");
}
