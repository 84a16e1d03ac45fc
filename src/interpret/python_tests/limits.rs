//! What reaches a limit is recorded, and nothing that it could have changed stays certain.

use super::{follow, loads};
use crate::interpret::python::{Event, UnfollowedKind};

/// Uses up a statement's steps quickly.
const SLOW: &str = "text = 'x' * 1_000_000\ndef slow():\n    while True: text\n";

fn is_cut_short(source: &str) -> bool {
    follow(&[("app.py", source)]).iter().any(
        |event| matches!(event, Event::Gap(gap) if matches!(gap.kind, UnfollowedKind::TooMuchCode)),
    )
}

fn certain_loads(source: &str) -> Vec<String> {
    let mut names = loads(&[("app.py", source)]);
    names.retain(|name| !name.ends_with('?'));
    names
}

#[test]
fn what_an_abandoned_statement_could_have_changed_is_not_certain() {
    for (before, statement, read) in [
        ("name = 'old'", "name = slow()", "name"),
        (
            "names = ['old']",
            "for _ in slow(): names[0] = 'new'",
            "names[0]",
        ),
        (
            "name = 'old'\ndef choose():\n    global name\n    slow()\n    name = 'new'",
            "choose()",
            "name",
        ),
        (
            "table = {1: 'old'}\ndef fill(given):\n    slow()\n    given[1] = 'new'",
            "fill(table)",
            "table[1]",
        ),
        (
            "class Box:\n    name = 'old'\n    def fill(self):\n        slow()\n        self.held = 'new'\nbox = Box()\nbox.held = 'old'",
            "box.fill()",
            "box.held",
        ),
    ] {
        let source = format!(
            "{SLOW}other = 'kept'\n{before}\n{statement}\nctypes.CDLL({read})\nctypes.CDLL(other)"
        );
        assert!(is_cut_short(&source), "{statement}");
        assert_eq!(certain_loads(&source), ["kept"], "{statement}");
    }
}

#[test]
fn what_undecided_code_is_spared_is_not_certain() {
    // The files of these tests import ctypes, and so are never spared. This one drops the mark.
    let start = "del globals()['.can_load']\nname = 'old'\ntext = 'x' * 1_000_000
def choose():\n    global name\n    name = 'new'\n";
    for spared in [
        "text; choose()",
        "for last in [False, True]:\n        text\n        if last: name = 'new'",
    ] {
        let source = format!("{start}if os.getpid() > 9:\n    {spared}\nctypes.CDLL(name)");
        assert_eq!(loads(&[("app.py", &source)]), ["old?"], "{spared}");
    }
}

#[test]
fn a_module_with_too_many_globals_is_a_gap() {
    let source: String = (0..=100_000)
        .map(|number| format!("v{number}=0\n"))
        .collect();
    assert!(is_cut_short(&source));
}

#[test]
fn work_that_grows_with_a_value_is_charged() {
    let start = "table = {}\nfor i in range(30):\n    for j in range(1000): table[i * 1000 + j] = 0
items = [0] * 90_000\ntext = 'x' * 1_000_000\n";
    assert!(!is_cut_short(start));
    for work in [
        "for key in list(table)[:1000]: del table[key]",
        "for _ in range(1000): items.insert(0, items.pop(0))",
        "for _ in range(1000): 'y' in text",
    ] {
        assert!(is_cut_short(&format!("{start}{work}")), "{work}");
    }
}
