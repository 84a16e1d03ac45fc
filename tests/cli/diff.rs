//! `diff`: only what a release changes counts.

use serde_json::Value;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH};
use crate::support::wheel::Wheel;

fn diff(scratch: &Scratch, old: &Image, new: &Image) -> Linter {
    layoutlint(&["diff", &old.layout(scratch), &new.layout(scratch)])
}

fn changes(linter: Linter) -> Value {
    linter
        .args(&["--format", "json"])
        .run()
        .exits(0)
        .json::<Value>()["changes"]
        .take()
}

#[test]
fn a_new_finding_fails_and_an_old_one_does_not() {
    require!(Compiler);
    let scratch = Scratch::new();
    let old = sample::broken_image();
    let new = old
        .clone()
        .layer(Files::new().file("opt/ink/run", Elf::needing(&["libink.so.1"]).program()));
    diff(&scratch, &old, &old)
        .run()
        .exits(0)
        .prints(&["no new problems"]);
    diff(&scratch, &old, &new)
        .report()
        .assert_only("missing-library", "libink.so.1");
    diff(&scratch, &old, &new)
        .args(&["--fail-on", "never"])
        .run()
        .exits(0)
        .prints(&["1 new error"]);
}

#[test]
fn a_mended_finding_is_listed() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linter = diff(&scratch, &sample::broken_image(), &sample::healthy_image());
    for format in ["text", "markdown"] {
        linter
            .clone()
            .args(&["--format", format])
            .run()
            .exits(0)
            .prints(&["mended", "added", LIBRARY_PATH]);
    }
    assert_eq!(changes(linter)["mended"][0]["names"][0], LIBRARY);
}

#[test]
fn a_name_that_another_file_answers_is_listed() {
    require!(Compiler);
    let scratch = Scratch::new();
    let moved =
        sample::broken_image().layer(Files::new().file("usr/lib/libquill.so.2", sample::library()));
    let changes = changes(diff(&scratch, &sample::healthy_image(), &moved));
    let [change] = &changes["libraries"].as_array().unwrap()[..] else {
        panic!("{changes}")
    };
    assert_eq!(
        ["name", "old", "new"].map(|key| &change[key]),
        [LIBRARY, LIBRARY_PATH, "/usr/lib/libquill.so.2"]
    );
}

#[test]
fn of_several_copies_only_the_one_that_differs_is_listed() {
    require!(Compiler);
    let (scratch, old) = (Scratch::new(), sample::healthy_image());
    let copy = "/opt/ink/lib/libquill.so.2";
    let ink = Files::new()
        .file("opt/ink/bin/run", sample::program())
        .file(&copy[1..], sample::library());
    let changes = changes(diff(&scratch, &old, &old.clone().layer(ink)));
    assert_eq!(
        changes["libraries"],
        serde_json::json!([{"name": LIBRARY, "old": null, "new": copy}])
    );
}

#[test]
fn wheels_are_compared_across_versions_with_the_same_companions() {
    require!(Compiler);
    let scratch = Scratch::new();
    let release = |version: &str, wheel: Wheel| {
        Wheel {
            version: version.to_owned(),
            ..wheel
        }
        .write(&scratch)
    };
    let old = release("1.0", sample::importing_wheel().requiring("quill"));
    let quill = sample::library_wheel().write(&scratch);
    let to = |new: Wheel| {
        layoutlint(&[
            "diff",
            &old,
            &release("2.0", new.requiring("quill")),
            "--with",
            &quill,
        ])
    };
    to(sample::importing_wheel()).report().assert_clean();
    to(sample::package("press", &Elf::needing(&[LIBRARY])))
        .report()
        .assert_only("unreachable-library", LIBRARY);
}

#[test]
fn a_raised_glibc_floor_is_listed() {
    require!(Compiler);
    let scratch = Scratch::new();
    let [old, new] = [
        "int getpid(void); int f(void) { return getpid(); }",
        "int gettid(void); int f(void) { return gettid(); }",
    ]
    .map(|source| {
        sample::package(
            "press",
            &Elf {
                source: source.to_owned(),
                ..Elf::default()
            },
        )
        .write(&scratch)
    });
    layoutlint(&["diff", &old, &new])
        .run()
        .exits(0)
        .prints(&["raised", "glibc floor, from 2.2.5 to 2.30"]);
}

#[test]
fn either_side_that_cannot_be_read_exits_2() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (wheel, absent) = (
        sample::importing_wheel().write(&scratch),
        scratch.path("absent.whl"),
    );
    layoutlint(&["diff", &absent, &wheel])
        .run()
        .gives_up_on("absent.whl");
    layoutlint(&["diff", &wheel, &absent])
        .run()
        .gives_up_on("absent.whl");
}
