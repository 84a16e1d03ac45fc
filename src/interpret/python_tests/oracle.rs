//! Holds the interpreter against the real CPython on random programs. An answer may be unknown, but never wrong.
//!
//! It needs `python3`; without it the test says so and passes, unless `CI` is set. `LAYOUTLINT_PROGRAMS` says how many
//! programs to try, and `LAYOUTLINT_SEED` gives the first one's seed, which the others count up from.

#![allow(clippy::print_stderr)]

use std::env;
use std::process::Command;

use super::{follow_each, programs};
use crate::interpret::Guard;
use crate::interpret::python::Event;

const PROGRAMS: u64 = 300;
/// The share of answers that must be known.
const LEAST_KNOWN: f64 = 0.6;

/// Prints a line of JSON for each program: its variable `answer`, or null if it raises. Only here is `hidden` known.
const RUNNER: &str = "
import json, sys, types, warnings
warnings.simplefilter('ignore')
hidden = sys.modules['hidden'] = types.ModuleType('hidden')
hidden.same = lambda value: value
hidden.grow = lambda items: items.append(7)
hidden.fail = lambda: [][0]
for source in json.load(open(sys.argv[1])):
    variables = {'__name__': 'app'}
    try:
        exec(source, variables)
        print(json.dumps(variables['answer']))
    except Exception:
        print('null')
";

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Right,
    Unknown,
    Wrong,
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// `None` where there is no Python.
fn real_answers(sources: &[String]) -> Option<Vec<Option<String>>> {
    let batch = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&batch, serde_json::to_string(sources).unwrap()).unwrap();
    let output = Command::new("python3")
        .args(["-I", "-c", RUNNER])
        .arg(batch.path())
        .output()
        .ok()?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let lines = String::from_utf8(output.stdout).unwrap();
    Some(
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

/// The program ends by loading one library if its answer is the real one, and another if it is not.
fn with_question(source: &str, real: &str) -> String {
    let real = serde_json::to_string(real).unwrap();
    format!(
        "{source}\nif answer == {real}: ctypes.CDLL('right')\nelse: ctypes.CDLL('wrong ' + answer)"
    )
}

fn verdict(events: &[Event]) -> Verdict {
    let mut verdict = Verdict::Wrong;
    for event in events {
        match event {
            Event::Crash(_) => return Verdict::Wrong,
            Event::Load {
                load,
                guard: Guard::None,
                ..
            } if load.name == "right" => verdict = Verdict::Right,
            Event::Load { load, .. } if load.name == "right" => verdict = Verdict::Unknown,
            _ => {}
        }
    }
    verdict
}

#[test]
fn answers_as_cpython_does_or_not_at_all() {
    let first = setting("LAYOUTLINT_SEED", 0);
    let seeds = first..first + setting("LAYOUTLINT_PROGRAMS", PROGRAMS);
    let sources: Vec<String> = seeds.clone().map(programs::generate).collect();
    let Some(answers) = real_answers(&sources) else {
        assert!(env::var_os("CI").is_none(), "python3 is not installed");
        eprintln!("skipped: python3 is not installed");
        return;
    };
    let mut modules = Vec::new();
    let mut files = Vec::new();
    for ((seed, source), answer) in seeds.zip(&sources).zip(answers) {
        if let Some(answer) = answer {
            modules.push(format!("seed_{seed}"));
            files.push((format!("seed_{seed}.py"), with_question(source, &answer)));
        }
    }
    assert!(files.len() * 2 > sources.len(), "most programs raise");

    let files: Vec<(&str, &str)> = files
        .iter()
        .map(|(path, text)| (&**path, &**text))
        .collect();
    let modules: Vec<&str> = modules.iter().map(String::as_str).collect();
    let mut right = 0;
    let mut wrong = Vec::new();
    for ((path, source), events) in files.iter().zip(follow_each(
        &[&files[..], &[("/lib/right", ""), ("hidden.abi3.so", "")]].concat(),
        &modules,
    )) {
        match verdict(&events) {
            Verdict::Right => right += 1,
            Verdict::Unknown => {}
            Verdict::Wrong => {
                let program = source.trim_start_matches(programs::PRELUDE);
                wrong.push(format!("{path}:\n{program}\n{:?}", events.last()));
            }
        }
    }
    eprintln!("{right} right and {} wrong of {}", wrong.len(), files.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    assert!(f64::from(right) >= LEAST_KNOWN * files.len() as f64);
}
