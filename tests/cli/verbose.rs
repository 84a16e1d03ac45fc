//! `-v` and `-vv`: the log on stderr.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;

use crate::support::linter::layoutlint;

use crate::support::sample::{self, broken_image};
use crate::support::wheel::Wheel;

/// The names of the stages in a log, in order.
fn stages(log: &str) -> Vec<&str> {
    let timed = log.lines().filter(|line| line.get(22..26) == Some(" s  "));
    timed.map(|line| line[..14].trim_end()).collect()
}

/// The lines that `-vv` adds.
fn steps(log: &str) -> Vec<&str> {
    log.lines()
        .filter(|line| line.starts_with("entry ") || line.starts_with("  "))
        .collect()
}

#[test]
fn the_stages_go_to_stderr_and_leave_stdout_as_it_is() {
    require!(Compiler);
    let scratch = Scratch::new();
    let linter = layoutlint(&[
        "wheel",
        "--resolve",
        &sample::importing_wheel().write(&scratch),
    ]);
    let quiet = linter.run().exits(1);
    let verbose = linter.args(&["-v"]).run().exits(1);
    assert_eq!(quiet.stderr, "");
    assert_eq!(verbose.stdout, quiet.stdout);
    assert_eq!(
        stages(&verbose.stderr),
        [
            "reading",
            "resolving",
            "simulating",
            "diagnosing",
            "rules",
            "checking fixes",
            "writing"
        ],
        "{}",
        verbose.stderr
    );
    assert!(steps(&verbose.stderr).is_empty());
}

#[test]
fn every_command_with_a_target_logs() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::importing_wheel().write(&scratch);
    let folder = scratch.path("wheelhouse");
    let commands: [&[&str]; 6] = [
        &["graph"],
        &["support"],
        &["fix"],
        &["why", "libquill"],
        &["diff", &wheel],
        &["repair", "--wheel-dir", &folder],
    ];
    for command in commands {
        let log = layoutlint(command).args(&[&wheel, "-vv"]).run().stderr;
        assert_eq!(stages(&log).last(), Some(&"writing"), "{command:?}: {log}");
        assert!(
            steps(&log).contains(&"entry import press"),
            "{command:?}: {log}"
        );
    }
}

#[test]
fn the_steps_tell_what_is_found_and_what_fails_in_a_stable_order() {
    require!(Compiler);
    let scratch = Scratch::new();
    let press = sample::importing_wheel().write(&scratch);
    let quill = sample::library_wheel().write(&scratch);
    let ink = sample::package("ink", &Elf::needing(&["libgall.so.1"])).write(&scratch);
    let linter = layoutlint(&["wheel", &press, &quill, &ink, "-vv"]);
    let log = linter.run().exits(1).stderr;
    for expected in [
        "  import press._core: ok",
        "    libquill.so.2, for press/_core.abi3.so => quill/lib/libquill.so.2 [",
        "  import ink._core: fails",
        "    libgall.so.1, for ink/_core.abi3.so => not found",
    ] {
        assert!(
            log.lines().any(|line| line.starts_with(expected)),
            "no `{expected}` in:\n{log}"
        );
    }
    let serial = linter.args(&["--jobs", "1"]).run().stderr;
    assert_eq!(steps(&serial), steps(&log));
}

#[test]
fn the_steps_hold_gaps_but_no_login_or_control_character() {
    let scratch = Scratch::new();
    let source = "import ctypes\n\
        for name in ['lib\\x1b[2J.so', 'https://me:hunter2@example.test/libx.so']:\n    \
            try:\n        ctypes.CDLL(name)\n    except OSError:\n        pass\n\
        ctypes.CDLL(input())\n";
    let wheel = Wheel::new("press", Files::new().file("press/__init__.py", source));
    let log = layoutlint(&["wheel", &wheel.write(&scratch), "-vv"])
        .run()
        .stderr;
    for expected in ["lib\\u{1b}[2J.so", "example.test/libx.so", "  gap: "] {
        assert!(log.contains(expected), "no `{expected}` in:\n{log}");
    }
    assert!(!log.contains('\x1b') && !log.contains("hunter2"), "{log}");
}

#[test]
fn a_report_from_the_cache_says_so_and_is_not_used_for_the_steps() {
    require!(Compiler);
    const CACHED: &str = "the report is taken from the cache";
    let scratch = Scratch::new();
    let image = broken_image().layout(&scratch);
    let linter = layoutlint(&["image", &image]).env("LAYOUTLINT_CACHE_DIR", &scratch.path("cache"));
    let first = linter.clone().args(&["-v"]).run().exits(1);
    let second = linter.clone().args(&["-v"]).run().exits(1);
    let third = linter.args(&["-vv"]).run().exits(1);
    assert!(!first.stderr.contains(CACHED));
    assert!(second.stderr.contains(CACHED), "{}", second.stderr);
    assert_eq!(stages(&second.stderr), ["reading", "writing"]);
    assert!(!third.stderr.contains(CACHED));
    assert!(third.stderr.contains("  start: fails"), "{}", third.stderr);
    assert_eq!(third.stdout, second.stdout);
}
