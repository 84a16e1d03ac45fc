//! `graph`, `why` and `explain`.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH, PROGRAM};

#[test]
fn graph_says_who_asks_for_what_and_which_file_answers() {
    require!(Compiler);
    let graph = layoutlint(&["graph", &sample::healthy_image().layout(&Scratch::new())]).graph();
    assert!(
        graph
            .processes
            .iter()
            .any(|process| process.entry == PROGRAM),
        "{graph:?}"
    );
    let load = graph.load(LIBRARY);
    assert_eq!(
        (&*load.from, &*load.kind, load.resolved.as_deref()),
        (PROGRAM, "needed", Some(LIBRARY_PATH))
    );
    assert!(
        load.via.to_string().to_lowercase().contains("runpath"),
        "{load:?}"
    );
}

#[test]
fn graph_shows_a_failed_load_as_null_and_still_exits_0() {
    require!(Compiler);
    let graph = layoutlint(&["graph", &sample::broken_image().layout(&Scratch::new())]).graph();
    assert_eq!(graph.load(LIBRARY).resolved, None);
}

#[test]
fn graph_follows_symlinks_to_the_file() {
    require!(Compiler);
    let layer = Files::new()
        .file("opt/press/lib/libquill.so.2.7", sample::library())
        .symlink("opt/press/lib/libquill.so.2", "libquill.so.2.7");
    let graph = layoutlint(&[
        "graph",
        &sample::broken_image().layer(layer).layout(&Scratch::new()),
    ])
    .graph();
    assert_eq!(
        graph.load(LIBRARY).resolved.as_deref(),
        Some("/opt/press/lib/libquill.so.2.7")
    );
}

#[test]
fn graph_marks_a_dlopen() {
    require!(Compiler);
    let program = Elf {
        dlopen: vec![vec![LIBRARY.to_owned()]],
        ..Elf::default()
    }
    .runpath("$ORIGIN/../lib")
    .program();
    let image = Image::new(&[PROGRAM]).layer(sample::library_layer().file(&PROGRAM[1..], program));
    let graph = layoutlint(&["graph", &image.layout(&Scratch::new())]).graph();
    assert_eq!(graph.load(LIBRARY).kind, "dlopen");
}

#[test]
fn graph_detects_wheels() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (press, quill) = (
        sample::importing_wheel().write(&scratch),
        sample::library_wheel().write(&scratch),
    );
    let graph = layoutlint(&["graph", &press, &quill]).graph();
    assert_eq!(
        graph.load(LIBRARY).resolved.as_deref(),
        Some("quill/lib/libquill.so.2")
    );
}

#[test]
fn graph_prints_text_by_default() {
    require!(Compiler);
    let scratch = Scratch::new();
    let graph = layoutlint(&["graph", &sample::healthy_image().layout(&scratch)]);
    let default = graph.run().exits(0).prints(&[PROGRAM, LIBRARY]);
    assert_eq!(
        default.stdout,
        graph.args(&["--format", "text"]).run().stdout
    );
}

#[test]
fn graph_prints_dot() {
    require!(Compiler);
    let run = layoutlint(&[
        "graph",
        &sample::healthy_image().layout(&Scratch::new()),
        "--format",
        "dot",
    ])
    .run();
    let dot = run
        .exits(0)
        .prints(&["digraph", "->", "typeset", LIBRARY])
        .stdout;
    assert!(dot.trim_end().ends_with('}'), "{dot}");
}

#[test]
fn why_shows_the_stage_that_finds_a_library() {
    require!(Compiler);
    let run = layoutlint(&[
        "why",
        LIBRARY,
        &sample::healthy_image().layout(&Scratch::new()),
    ])
    .run();
    run.exits(0).prints(&["typeset", "RUNPATH", LIBRARY_PATH]);
}

#[test]
fn why_lists_each_stage_of_a_failed_search_and_still_exits_0() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = sample::broken_image().layout(&scratch);
    let run = layoutlint(&[
        "why",
        LIBRARY,
        &layout,
        "--env",
        "LD_LIBRARY_PATH=/mnt/extra",
    ])
    .run();
    run.exits(0)
        .prints(&["LD_LIBRARY_PATH", "/mnt/extra", "RUNPATH", "/usr/lib"]);
}

#[test]
fn explain_describes_every_rule_that_it_lists() {
    let listing = layoutlint(&["explain"])
        .run()
        .exits(0)
        .prints(&["missing-library"])
        .stdout;
    for line in listing.lines().filter(|line| !line.trim().is_empty()) {
        let rule = line.split_whitespace().next().unwrap();
        let text = layoutlint(&["explain", rule])
            .run()
            .exits(0)
            .prints(&[rule])
            .stdout;
        assert!(
            text.len() > line.len(),
            "`explain {rule}` adds nothing to the listing"
        );
    }
}

#[test]
fn explain_refuses_an_unknown_rule() {
    layoutlint(&["explain", "no-such-rule"])
        .run()
        .gives_up_on("no-such-rule");
}
