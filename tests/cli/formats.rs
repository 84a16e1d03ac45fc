//! What CI systems require of each format, and that no name in a target can speak for the linter.

use std::collections::HashSet;
use std::fs;

use serde_json::Value;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

const FORMATS: [&str; 6] = ["text", "json", "sarif", "github", "markdown", "html"];

fn print(linter: &Linter, format: &str) -> String {
    linter
        .clone()
        .args(&["--format", format])
        .run()
        .exits(1)
        .stdout
}

fn sarif(linter: &Linter) -> Value {
    serde_json::from_str(&print(linter, "sarif")).unwrap()
}

/// An image with this many errors.
fn faulty(scratch: &Scratch, errors: usize) -> Linter {
    let program = Elf::needing(&["libink.so.1"]).program();
    let files = (1..errors).fold(Files::new(), |files, at| {
        files.file(&format!("opt/tool{at}/run"), &program)
    });
    layoutlint(&[
        "image",
        &sample::broken_image().layer(files).layout(scratch),
    ])
}

#[test]
fn also_writes_what_each_format_would_print() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linter = faulty(&scratch, 2);
    let files = FORMATS.map(|format| (format, scratch.path("a=b report")));
    let options = files
        .each_ref()
        .map(|(format, file)| format!("--also={format}={file}"));
    linter
        .clone()
        .args(&options)
        .run()
        .exits(1)
        .prints(&["error[missing-library]"]);
    for (format, file) in files {
        assert_eq!(fs::read_to_string(file).unwrap(), print(&linter, format));
    }
    linter
        .clone()
        .args(&["--also", "xml=report"])
        .run()
        .gives_up_on("xml");
    linter
        .args(&["--also", "json=absent/report"])
        .run()
        .gives_up_on("absent/report");
}

#[test]
fn sarif_has_all_that_code_scanning_requires() {
    require!(Compiler);
    let scratch = Scratch::new();
    let log = sarif(&faulty(&scratch, 3).args(&["--anchor", "./my images/Dockerfile"]));
    let length = |text: &Value| text.as_str().unwrap().trim().chars().count();
    assert!(log["version"] == "2.1.0" && length(&log["$schema"]) > 0);
    let [run] = &log["runs"].as_array().unwrap()[..] else {
        panic!("expected one run")
    };
    assert_eq!(run["tool"]["driver"]["name"], "layoutlint");
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    for rule in rules {
        assert!(length(&rule["id"]) > 0 && length(&rule["help"]["text"]) > 0);
        for key in ["shortDescription", "fullDescription"] {
            assert!((1..=1024).contains(&length(&rule[key]["text"])), "{rule}");
        }
    }
    let mut fingerprints = HashSet::new();
    for result in run["results"].as_array().unwrap() {
        assert_eq!(
            rules[result["ruleIndex"].as_u64().unwrap() as usize]["id"],
            result["ruleId"]
        );
        assert!(
            result["level"] == "error"
                && result["message"]["text"]
                    .as_str()
                    .unwrap()
                    .contains("/opt/")
        );
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], "my%20images/Dockerfile");
        assert_eq!(
            ["startLine", "startColumn", "endLine", "endColumn"].map(|key| &place["region"][key]),
            [1; 4]
        );
        fingerprints.insert(
            result["partialFingerprints"]["layoutlint/v1"]
                .as_str()
                .unwrap(),
        );
    }
    assert_eq!(fingerprints.len(), 3);
}

/// What code scanning tells the alerts of one rule and file apart by, for an image with a broken program in each folder.
fn alerts(folders: &[&str]) -> HashSet<String> {
    let program = Elf::needing(&["libink.so.1"]).program();
    let files = folders.iter().fold(Files::new(), |files, folder| {
        files.file(&format!("opt/{folder}/run"), &program)
    });
    let scratch = Scratch::new();
    let log = sarif(&layoutlint(&[
        "image",
        &sample::healthy_image().layer(files).layout(&scratch),
    ]));
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), folders.len());
    results
        .iter()
        .map(|result| {
            result["partialFingerprints"]["primaryLocationLineHash"]
                .as_str()
                .unwrap()
                .into()
        })
        .collect()
}

#[test]
fn two_findings_are_two_alerts_and_each_outlives_the_other() {
    require!(Compiler);
    let both = alerts(&["bind", "fold"]);
    assert_eq!(both.len(), 2);
    assert_eq!(both, &alerts(&["bind"]) | &alerts(&["fold"]));
    // These two have one fingerprint.
    assert_eq!(alerts(&["fold-1.2", "fold-1.3"]).len(), 2);
}

#[test]
fn an_alert_keeps_its_identity_across_releases_and_closes_once_mended() {
    require!(Compiler);
    let scratch = Scratch::new();
    let [old, new] = ["1.0", "1.1"].map(|version| {
        let wheel = Wheel { version: version.to_owned(), ..sample::importing_wheel() };
        sarif(&layoutlint(&["wheel", &wheel.write(&scratch)]))["runs"][0]["results"][0]["partialFingerprints"].take()
    });
    assert!(old.is_object() && old == new);
    let clean = layoutlint(&[
        "wheel",
        &sample::library_wheel().write(&scratch),
        "--format",
        "sarif",
    ])
    .run();
    assert_eq!(
        clean.exits(0).json::<Value>()["runs"][0]["results"],
        Value::Array(Vec::new())
    );
}

#[test]
fn annotations_stop_at_githubs_limit_and_count_the_rest() {
    require!(Compiler);
    let scratch = Scratch::new();
    let text = print(
        &faulty(&scratch, 12).args(&["--anchor", "a,b:100%"]),
        "github",
    );
    let start = "::error file=a%2Cb%3A100%25,line=1,title=layoutlint missing-library::";
    assert_eq!(
        text.lines().filter(|line| line.starts_with(start)).count(),
        10
    );
    assert!(
        text.contains("12 errors") && text.contains("2 more findings"),
        "{text}"
    );
}

/// What is left of a line of Markdown without its code spans.
fn outside_code(mut line: &str) -> String {
    let mut prose = String::new();
    while let Some(start) = line.find('`') {
        let inside = line[start..].trim_start_matches('`');
        let fence = &line[start..line.len() - inside.len()];
        prose += &line[..start];
        line = inside.split_once(fence).expect("the span is closed").1;
    }
    prose + line
}

#[test]
fn hostile_names_inject_nothing_in_any_format() {
    require!(Compiler);
    let scratch = Scratch::new();
    let name =
        "\x1b[2J\u{9b}\u{202e}\n::error::forged\r##[error]%0A`<img src=x>``[a](b)\\[c\\](d)@all";
    let program = Elf::needing(&[&format!("lib{name}.so"), LIBRARY]).program();
    let hostile =
        sample::healthy_image().layer(Files::new().file(&format!("opt/{name}/run"), program));
    let (hostile, healthy) = (
        hostile.layout(&scratch),
        sample::healthy_image().layout(&scratch),
    );
    for linter in [
        layoutlint(&["image", &hostile]),
        layoutlint(&["diff", &healthy, &hostile]),
    ] {
        let texts = FORMATS.map(|format| print(&linter, format));
        for text in &texts {
            assert!(text.contains("forged") && !text.contains("##["), "{text}");
            assert!(
                !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
                "{text:?}"
            );
            assert!(
                !text
                    .lines()
                    .any(|line| line.trim_start().starts_with("::error::")),
                "{text}"
            );
        }
        let [_, _, _, github, markdown, html] = &texts;
        assert!(!html.contains("<img"), "{html}");
        assert!(github.contains("%250A"), "{github}");
        let prose: String = markdown.lines().map(outside_code).collect();
        assert!(
            !["forged", "<img", "](", "@all"]
                .iter()
                .any(|mark| prose.contains(mark)),
            "{markdown}"
        );
        let message = sarif(&linter)["runs"][0]["results"][0]["message"]["text"]
            .as_str()
            .unwrap()
            .replace(r"\\", "");
        assert!(!message.replace(r"\[", "").contains('['), "{message}");
        assert!(
            linter
                .report()
                .findings
                .iter()
                .any(|finding| finding.concerns(name)),
            "JSON keeps the name"
        );
    }
}

#[test]
fn each_shell_gets_its_completions() {
    for shell in ["bash", "zsh", "fish"] {
        layoutlint(&["completions", shell])
            .run()
            .exits(0)
            .prints(&["write-baseline"]);
    }
}
