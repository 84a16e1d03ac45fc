//! A wheel must import on every Python that it admits.

use serde_json::{Value, json};

use crate::support::home::{Home, Tool};
use crate::support::index::lint;
use crate::support::linter::Severity;
use crate::support::release::{Release, assert_only, press, pure};
use crate::support::wheel::Wheel;

const RULE: &str = "unsupported-python";
const MATCH: &str = "match 1:\n  case 1: pass";

with_each_tool!(
    a_requirement_must_have_a_release_for_each_python,
    support_lists_what_the_wheel_admits,
);

fn admitting(range: &str, wheel: Wheel) -> Wheel {
    wheel.declaring(&format!("Requires-Python: {range}"))
}

/// Code, and the first Python that runs it.
const NEWER_CODE: [(&str, u32); 8] = [
    (MATCH, 10),
    ("try: pass\nexcept* OSError: pass", 11),
    ("type Size = int", 12),
    ("def first[T](items: list[T]) -> T: ...", 12),
    ("name = f'{__name__.strip('_')}'", 12),
    ("import zoneinfo", 9),
    ("import tomllib", 11),
    ("import compression.zstd", 14),
];

#[test]
fn code_that_is_newer_than_the_oldest_python_is_an_error() {
    for (code, first) in NEWER_CODE {
        let before = format!("3.{}", first - 1);
        Release::of(admitting(&format!(">={before}"), press(code)))
            .has_error(RULE, &[&format!("Python {before}")]);
        Release::of(admitting(&format!(">=3.{first}"), press(code))).is_clean();
    }
}

#[test]
fn a_standard_module_that_was_removed_is_an_error() {
    for (module, gone) in [("imp", "3.12"), ("distutils", "3.12"), ("cgi", "3.13")] {
        let wheel = press(&format!("import {module}"));
        Release::of(wheel.clone()).has_error(RULE, &[&format!("imports {module}"), gone]);
        Release::of(admitting(&format!("<{gone}"), wheel)).is_clean();
    }
}

#[test]
fn a_requirement_may_bring_back_a_removed_module() {
    Release::of(press("import cgi").requiring("old-cgi; python_version >= '3.13'")).is_clean();
}

#[test]
fn code_that_asks_which_python_it_is_on_is_no_problem() {
    for code in [
        "import sys\nif sys.version_info >= (3, 11): import tomllib",
        "import sys\nif sys.version_info < (3, 13): import cgi",
        "try: import tomllib\nexcept ImportError: tomllib = None",
    ] {
        Release::of(press(code)).is_clean();
    }
}

#[test]
fn a_marker_must_bring_the_backport_wherever_it_is_imported() {
    let code = "import sys\nif sys.version_info < (3, 11): import backport";
    let release = |last| {
        let requirement = format!("backport; python_version <= '{last}'");
        Release::of(admitting(">=3.9", press(code)).requiring(&requirement))
    };
    release("3.9").has_error(RULE, &["no requirement provides on Python 3.10"]);
    release("3.10").is_clean();
}

#[test]
fn the_tag_narrows_the_pythons_as_the_metadata_does() {
    let tagged = |tag| Release::of(press(MATCH).with_tag(tag));
    tagged("cp39-abi3-manylinux_2_34_x86_64").has_error(RULE, &["Python 3.9", "SyntaxError"]);
    tagged("cp310-abi3-manylinux_2_34_x86_64").is_clean();
}

#[test]
fn a_named_python_is_the_only_one() {
    for code in [MATCH, "import tomllib"] {
        Release::of(press(code)).option("--python=3.11").is_clean();
        Release::of(press(code))
            .option("--python=3.9")
            .has_error(RULE, &["Python 3.9"]);
    }
}

#[test]
fn newer_syntax_that_no_import_reaches_is_a_warning() {
    let wheel = press("").holding("press/page.py", MATCH);
    Release::of(admitting(">=3.9", wheel.clone()))
        .has_warning(RULE, &["press/page.py cannot be compiled by Python 3.9"]);
    Release::of(admitting(">=3.10", wheel)).is_clean();
    Release::of(press("").holding("press/template.py", "class {{ name }}: ...")).is_clean();
}

fn quill(version: &str, pythons: &str) -> Wheel {
    pure("quill", &[("quill.py", "")])
        .at_version(version)
        .with_tag(&format!("{pythons}-manylinux_2_17_x86_64"))
}

fn a_requirement_must_have_a_release_for_each_python(tool: Tool) {
    let index = [quill("1.0", "cp38-abi3"), quill("2.0", "cp310-abi3")];
    let home = Home::with_index(tool, &index);
    let linter = |pythons, requirement, options: &[&str]| {
        let wheel = admitting(pythons, press("import quill")).requiring(requirement);
        lint(&home, &wheel, options)
    };
    assert_only(
        linter(">=3.9", "quill>=2", &["--resolve"]),
        Severity::Error,
        RULE,
        &["requires quill>=2, which has no release for Python 3.9"],
    );
    linter(">=3.10", "quill>=2", &["--resolve"]).run().exits(0);
    linter(">=3.9", "quill>=1", &["--resolve"]).run().exits(0);
    linter(">=3.9", "quill>=2", &["--resolve", "--python=3.12"])
        .run()
        .exits(0);
}

fn support_lists_what_the_wheel_admits(tool: Tool) {
    let index = ["cp310-cp310", "cp311-cp311", "cp312-cp312"].map(|tag| quill("1.0", tag));
    let home = Home::with_index(tool, &index);
    let wheel = admitting(">=3.10,<3.13", press("import quill")).requiring("quill");
    let path = home.write(&wheel.file_name(), wheel.zip());
    let support: Value = home
        .layoutlint(&["support", &path, "--resolve", "--format=json"])
        .run()
        .exits(0)
        .json();
    assert_eq!(support["pythons"], json!(["3.10", "3.11", "3.12"]));
}
