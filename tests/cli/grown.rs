//! A finding that comes back because it wants another name leads with what is new.

use serde_json::Value;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, PROGRAM};

/// The catalog knows both, so each has a hint of its own.
const OLD: &str = "libgomp.so.1";
const NEW: &str = "libnuma.so.1";

fn image_needing(scratch: &Scratch, names: &[&str]) -> String {
    let files = Files::new().file(&PROGRAM[1..], Elf::needing(names).program());
    Image::new(&[PROGRAM])
        .layer(files.with_parents())
        .layout(scratch)
}

#[track_caller]
fn only_finding(linter: Linter) -> Value {
    let report: Value = linter.args(&["--format=json"]).run().exits(1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else {
        panic!("expected one finding in {report:#}");
    };
    finding.clone()
}

#[track_caller]
fn assert_leads_with_the_new_name(grown: &Value, plain: &Value) {
    for field in ["message", "chain", "fixes"] {
        assert!(plain[field].to_string().contains("gomp"), "{plain:#}");
        let text = grown[field].to_string();
        assert!(text.contains("numa") && !text.contains("gomp"), "{grown:#}");
    }
    assert_eq!(grown["fingerprint"], plain["fingerprint"]);
    assert_eq!(grown["names"], plain["names"]);
}

#[test]
fn past_a_baseline_even_where_the_report_is_in_the_cache() {
    require!(Compiler);
    let scratch = Scratch::new();
    let baseline = scratch.path("baseline.json");
    layoutlint(&[
        "image",
        &image_needing(&scratch, &[OLD]),
        "--write-baseline",
        &baseline,
    ])
    .run()
    .exits(0);
    let linter = layoutlint(&["image", &image_needing(&scratch, &[OLD, NEW])])
        .env("LAYOUTLINT_CACHE_DIR", &scratch.path("cache"));
    let plain = only_finding(linter.clone());
    let grown = only_finding(linter.clone().args(&["--baseline", &baseline]));
    assert_leads_with_the_new_name(&grown, &plain);
    assert_eq!(only_finding(linter), plain);
}

#[test]
fn in_a_diff() {
    require!(Compiler);
    let scratch = Scratch::new();
    let old = sample::package("press", &Elf::needing(&[OLD])).write(&scratch);
    let new = sample::package("press", &Elf::needing(&[OLD, NEW])).write(&scratch);
    let plain = only_finding(layoutlint(&["wheel", &new]));
    let grown = only_finding(layoutlint(&["diff", &old, &new]));
    assert_leads_with_the_new_name(&grown, &plain);
}
