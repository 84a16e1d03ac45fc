//! Runs generated scripts under the real dash and bash. The interpreter's answer must be the same, or unknown.
//!
//! `LAYOUTLINT_SEED` is the first script's seed, and `LAYOUTLINT_SCRIPTS` their number.

mod grammar;

use std::process::{Command, Stdio};

use super::{Refused, Run, ShellContext, UNKNOWN, start};
use crate::catalog::KnownPrograms;
use crate::elf::Elf;
use crate::interpret::{Guard, Surroundings};
use crate::tree::{Content, File, NodeKind, Tree};

const PATH: &str = "/usr/bin:/bin";

struct Machine {
    tree: Tree,
    programs: KnownPrograms,
}

impl Surroundings for Machine {
    fn files(&self) -> &Tree {
        &self.tree
    }

    fn variable(&self, name: &str) -> Option<&str> {
        if name == "PATH" { Some(PATH) } else { None }
    }

    fn variable_names(&self) -> Vec<&str> {
        vec!["PATH"]
    }
}

impl Machine {
    fn new() -> Self {
        let mut machine = Self {
            tree: Tree::default(),
            programs: KnownPrograms::built_in().unwrap(),
        };
        for name in ["bash", "busybox", "expr", "printenv", "unmarked/dash"] {
            machine.install(name, &[]);
        }
        machine.install("dash", &["Illegal option -o %s"]);
        machine.install("newer/dash", &["Illegal option -o %s", "pipefail"]);
        machine
            .tree
            .insert("/usr/bin/ash", NodeKind::Link("busybox".into()), 0);
        machine
    }

    fn install(&mut self, name: &str, marks: &[&str]) {
        let elf = Elf {
            marks: marks.iter().map(|mark| mark.to_string()).collect(),
            ..Elf::default()
        };
        let file = File::new(1, 0o755, Content::Elf(elf.into()));
        self.tree
            .insert(&format!("/usr/bin/{name}"), NodeKind::File(file), 0);
    }

    fn follow(&self, shell: &str, script: &str) -> Run {
        let context = ShellContext {
            surroundings: self,
            programs: &self.programs,
            user: None,
            machine: std::env::consts::ARCH,
            folder: "/empty",
            conda_prefixes: &[],
            volumes: &[],
        };
        start(
            context,
            &[&format!("/usr/bin/{shell}"), "-c", script].map(str::to_owned),
        )
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Right,
    Unknown,
    Wrong(String),
}

/// Whether `real` is one of the texts that `answer` stands for. An unknown entry of a list may be no entry.
fn admits(answer: &str, real: &str) -> bool {
    let answer = answer.replace(&format!(":{UNKNOWN}"), &UNKNOWN.to_string());
    let answer = answer.replace(&format!("{UNKNOWN}:"), &UNKNOWN.to_string());
    let parts: Vec<_> = answer.split(UNKNOWN).map(regex_lite::escape).collect();
    let pattern = format!("(?s)^{}$", parts.join(".*"));
    regex_lite::Regex::new(&pattern).unwrap().is_match(real)
}

/// `None` if the shell is not installed.
fn compare(machine: &Machine, shell: &str, body: &str) -> Option<Verdict> {
    let script = format!("{body}\nexport R=\"[$R]\"\nexec printenv R");
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(shell);
    command
        .args(["-c", &script])
        .current_dir(&folder)
        .stdin(Stdio::null());
    let Ok(output) = command.env_clear().env("PATH", PATH).output() else {
        assert!(std::env::var_os("CI").is_none(), "{shell} is needed");
        eprintln!("skipped: cannot run {shell}");
        return None;
    };
    let real = String::from_utf8_lossy(&output.stdout);
    let run = machine.follow(shell, &script);
    let last = run
        .launches
        .last()
        .filter(|launch| launch.program.ends_with("printenv"));
    let answer = last.map_or(String::new(), |launch| {
        format!("{}\n", launch.variables["R"])
    });
    let is_sure = run.gaps.is_empty() && last.is_none_or(|launch| launch.guard == Guard::None);
    Some(if answer == real {
        Verdict::Right
    } else if admits(&answer, &real) || !is_sure {
        Verdict::Unknown
    } else {
        Verdict::Wrong(format!(
            "{body}\n{shell} gives {real:?}, the interpreter {answer:?}"
        ))
    })
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn agrees_with(shell: &str) {
    let machine = Machine::new();
    let first = setting("LAYOUTLINT_SEED", 1);
    let count = setting("LAYOUTLINT_SCRIPTS", 200);
    let mut right = 0;
    let mut wrong = Vec::new();
    for seed in first..first + count {
        match compare(&machine, shell, &grammar::script(shell, seed)) {
            None => return,
            Some(Verdict::Right) => right += 1,
            Some(Verdict::Unknown) => {}
            Some(Verdict::Wrong(details)) => wrong.push(format!("seed {seed}:\n{details}")),
        }
    }
    eprintln!(
        "{shell}: {right} right and {} wrong of {count}",
        wrong.len()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    assert!(right * 3 > count * 2, "only {right} of {count} are known");
}

#[test]
fn generated_scripts_give_what_dash_gives() {
    agrees_with("dash");
}

#[test]
fn generated_scripts_give_what_bash_gives() {
    agrees_with("bash");
}

#[test]
fn the_corners_of_the_language_are_right_or_unknown() {
    let machine = Machine::new();
    for body in [
        "R=$(set -e; for a in 1; do :; done < gone; echo on)",
        "R=$(command -v while; echo $?)",
        "R=$(. /gone; echo $?)",
        "R=$(eval -- echo x)",
        "R=$(echo {x,y}{} {x,y}{1...2})",
        "R=${@-none}${@+some}",
        "R=a; R+=b",
        "IFS=é; a=éx; set -- $a; R=$#",
        "OPTIND=4; set -- -a; getopts a name; R=$OPTIND",
    ] {
        for shell in ["dash", "bash"] {
            if let Some(Verdict::Wrong(details)) = compare(&machine, shell, body) {
                panic!("{details}");
            }
        }
    }
}

#[test]
fn a_loop_of_unknown_length_leaves_nothing_certain_that_it_changes() {
    let machine = Machine::new();
    for body in [
        "i=0; until [ $i -ge 300 ]; do i=$((i + 1)); done; R=$i",
        "a=1; b=1; for x in $(expr '1 2 3'); do R=$b; b=$a; a=2; done",
        "R=1; while expr $R '<' 4 >/dev/null; do R=$((R + 1)); done",
    ] {
        let verdict = compare(&machine, "dash", body);
        assert!(
            matches!(verdict, None | Some(Verdict::Unknown)),
            "{verdict:?}"
        );
    }
}

#[test]
fn a_loop_that_waits_on_an_absent_program_never_ends() {
    let run = Machine::new().follow("dash", "until gone; do :; done; exec printenv");
    assert_eq!(run.refusals.last().unwrap().guard, Guard::None);
}

/// The name and guard of each fault in the script's own language.
fn faults(shell: &str, body: &str) -> Vec<(String, Guard)> {
    let run = Machine::new().follow(shell, &format!("{body}\nexec printenv"));
    let mut faults = Vec::new();
    for refusal in run.refusals {
        assert!(
            matches!(refusal.why, Refused::NotInShell { .. } | Refused::Unset),
            "{refusal:?}"
        );
        faults.push((refusal.name, refusal.guard));
    }
    faults
}

#[test]
fn what_dash_lacks_ends_or_derails_a_script() {
    for (body, name, guard) in [
        ("set -eo pipefail", "set -o pipefail", Guard::None),
        ("a=(x y)", "arrays", Guard::None),
        ("if false; then\n  a=(x y)\nfi", "arrays", Guard::None),
        ("read a <<< x", "<<<", Guard::None),
        ("function f { :; }", "the keyword function", Guard::None),
        ("echo \"${PATH//:/ }\"", "${PATH/...}", Guard::None),
        ("set -e; source /dev/null", "source", Guard::None),
        ("source /dev/null", "source", Guard::CaughtImport),
        ("if [[ -n x ]]; then :; fi", "[[", Guard::CaughtImport),
        ("[ a == a ] && :", "==", Guard::CaughtImport),
        (
            "(set -o pipefail) 2>/dev/null || :",
            "set -o pipefail",
            Guard::CaughtCall,
        ),
    ] {
        assert_eq!(faults("dash", body), [(name.to_owned(), guard)], "{body}");
        assert_eq!(faults("bash", body), [], "{body}");
    }
    assert_eq!(faults("dash", "[ -z \"$BASH\" ] || echo ${a[0]}"), []);
}

#[test]
fn the_binary_tells_what_a_shell_has() {
    assert_eq!(faults("newer/dash", "set -o pipefail"), []);
    assert_eq!(faults("unmarked/dash", "set -o pipefail"), []);
    assert_eq!(
        Machine::new()
            .follow("unmarked/dash", "set -o pipefail")
            .gaps
            .len(),
        1
    );
    assert_eq!(faults("ash", "set -o pipefail; [[ -n ${PATH:1} ]]"), []);
    assert_eq!(faults("ash", "a=(x)"), [("arrays".to_owned(), Guard::None)]);
}

#[test]
fn an_unset_search_path_is_a_fault_and_another_variable_is_input() {
    for shell in ["dash", "bash"] {
        let extends = "set -u; export LD_LIBRARY_PATH=/x:$LD_LIBRARY_PATH";
        assert_eq!(
            faults(shell, extends),
            [("LD_LIBRARY_PATH".to_owned(), Guard::None)]
        );
        assert_eq!(
            faults(shell, "set -u; a=/x${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"),
            []
        );
        let run = Machine::new().follow(shell, "set -u; exec printenv $DATABASE_URL");
        assert_eq!((run.refusals.len(), run.gaps.len()), (0, 1));
    }
}
