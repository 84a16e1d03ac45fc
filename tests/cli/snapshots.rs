//! Holds all that the linter prints for each recipe to the `.snap` file beside it.

use std::sync::Mutex;

use regex::Regex;

use crate::recipes::check_each;
use crate::support::recipe::{Recipe, fixtures_folder};
use crate::support::snapshot;

#[test]
fn each_recipe_is_reported_as_its_snapshot_has_it() {
    // libc's folder cannot be redacted: it enters fingerprints, relative links and the list of places searched.
    require!(Compiler, Multiarch);
    let printed = Mutex::new(Vec::new());
    check_each(|recipe| {
        let text = reports(recipe);
        printed.lock().unwrap().push((recipe.name.clone(), text));
    });
    let mut printed = printed.into_inner().unwrap();
    printed.sort();
    let differs = |(name, text): &&(String, String)| {
        let (rule, case) = name.split_once('/').unwrap();
        !snapshot::matches(&fixtures_folder().join(rule), case, text)
    };
    let changed: Vec<_> = printed
        .iter()
        .filter(differs)
        .map(|(name, _)| name)
        .collect();
    assert!(
        changed.is_empty(),
        "these reports changed; INSTA_UPDATE=always accepts them: {changed:#?}"
    );
}

#[test]
fn each_snapshot_has_a_recipe() {
    let entries = std::fs::read_dir(fixtures_folder())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for folder in entries.filter(|path| path.is_dir()) {
        for case in snapshot::names_in(&folder) {
            assert!(
                folder.join(format!("{case}.toml")).exists(),
                "{}/{case}.snap has no recipe",
                folder.display()
            );
        }
    }
}

fn reports(recipe: &Recipe) -> String {
    let (broken, repaired) = (recipe.broken(), recipe.repaired());
    let linter = broken.linter();
    let runs = [
        ("broken, text", linter.clone().args(&["--notes"])),
        ("repaired, text", repaired.linter().args(&["--notes"])),
        ("broken, JSON", linter.args(&["--format", "json"])),
    ];
    let sections = runs.map(|(title, linter)| {
        let run = linter.run();
        format!(
            "==> {title}: exit {}\n{}{}",
            run.code.unwrap(),
            run.stdout,
            run.stderr
        )
    });
    redact(&sections.join("\n"))
}

/// An image's digest and a wheel's size depend on the machine's libc and compiler.
fn redact(text: &str) -> String {
    let filters = [
        (r#"[^ \n"]*/\.tmp[[:alnum:]]{6}/[0-9]+"#, "[temp]"),
        ("sha256:[0-9a-f]{64}", "sha256:[digest]"),
        (
            "[0-9.]+ kB, which is [0-9.]+ kB over",
            "[size], which is [size] over",
        ),
    ];
    let apply = |text: String, (pattern, stand_in)| {
        Regex::new(pattern)
            .unwrap()
            .replace_all(&text, stand_in)
            .into()
    };
    filters.into_iter().fold(text.to_owned(), apply)
}
