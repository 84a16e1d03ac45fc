//! What is listed as unchecked, whose it is, and how it is accepted.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::oci::Packed;
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::wheel::Wheel;

const UNKNOWN_LOAD: &str =
    "import ctypes, subprocess\nctypes.CDLL(subprocess.getoutput('where'))\n";

fn package(name: &str, code: &str) -> Wheel {
    Wheel::new(
        name,
        Files::new().file(&format!("{name}/__init__.py"), code),
    )
}

fn strict(scratch: &Scratch, code: &str) -> Linter {
    layoutlint(&["wheel", &package("press", code).write(scratch), "--strict"])
}

fn report(linter: Linter) -> Value {
    linter.args(&["--format=json"]).run().json()
}

#[test]
fn a_gap_has_a_kind_a_place_and_a_fingerprint_that_outlives_its_line() {
    let scratch = Scratch::new();
    let first = report(strict(&scratch, UNKNOWN_LOAD));
    let gap = &first["gaps"][0];
    assert_eq!(gap["kind"], "unknown-library");
    assert_eq!(gap["path"], "press/__init__.py");
    assert_eq!(gap["line"], 2);
    assert_eq!(gap["entries"], json!(["import press"]));
    assert_eq!(first["unchecked"], json!([gap["message"]]));
    let moved = report(strict(&scratch, &format!("\n\n{UNKNOWN_LOAD}")));
    assert_eq!(moved["gaps"][0]["line"], 4);
    assert_eq!(moved["gaps"][0]["fingerprint"], gap["fingerprint"]);
}

#[test]
fn the_json_lists_every_gap_and_the_text_the_first_dozen() {
    let scratch = Scratch::new();
    let code = UNKNOWN_LOAD.repeat(20);
    assert_eq!(
        report(strict(&scratch, &code))["unchecked"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
    strict(&scratch, &code)
        .run()
        .exits(1)
        .prints(&["unchecked: 8 more", "20 unchecked"]);
}

#[test]
fn a_baseline_accepts_a_gap_but_not_the_next_in_its_file() {
    let scratch = Scratch::new();
    let baseline = scratch.path("baseline.json");
    strict(&scratch, UNKNOWN_LOAD).run().exits(1);
    strict(&scratch, UNKNOWN_LOAD)
        .args(&["--write-baseline", &baseline])
        .run()
        .exits(0);
    let against_it = |code: &str| {
        strict(&scratch, code)
            .args(&["--baseline", &baseline])
            .run()
    };
    against_it(&format!("\n{UNKNOWN_LOAD}"))
        .exits(0)
        .prints(&["1 in the baseline"]);
    against_it(&UNKNOWN_LOAD.repeat(2))
        .exits(1)
        .prints(&["press/__init__.py:4"]);
    against_it("")
        .exits(0)
        .prints(&["unused: the baseline has 1"]);
}

#[test]
fn an_ignore_accepts_a_gap_by_its_path_its_name_or_its_kind() {
    let scratch = Scratch::new();
    let code =
        "import ctypes, subprocess\nctypes.CDLL(subprocess.getoutput('where') + '/libink.so')\n";
    for (keys, status) in [
        ("rule = 'unchecked'\npath = 'press/*'", 0),
        ("rule = 'unchecked'\nname = 'unknown-library'", 0),
        ("rule = 'unchecked'\nname = 'libink.*'", 0),
        ("rule = 'unchecked'\npath = 'quill/*'", 1),
        ("rule = 'unchecked'\nname = 'libpen.*'", 1),
        ("path = 'press/*'", 1),
    ] {
        let config = scratch.file(
            "layoutlint.toml",
            format!("[[ignore]]\n{keys}\nreason = 'Known'\n").as_bytes(),
        );
        let run = strict(&scratch, code)
            .args(&["--config", &config])
            .run()
            .exits(status);
        assert_eq!(
            run.stdout.contains("matches nothing"),
            status == 1,
            "{keys}"
        );
    }
}

#[test]
fn gaps_inside_a_requirement_are_one_line_that_strict_does_not_count() {
    let scratch = Scratch::new();
    let quill = package("quill", &UNKNOWN_LOAD.repeat(3)).write(&scratch);
    let linter = strict(&scratch, "import quill").args(&["--with", &quill]);
    let run = linter
        .run()
        .exits(0)
        .prints(&["unchecked: 3 places in quill"]);
    assert_eq!(run.stdout.lines().count(), 3, "{}", run.stdout);
    linter
        .args(&["--notes"])
        .run()
        .exits(0)
        .prints(&["quill/__init__.py:6"]);
}

#[test]
fn an_import_that_a_requirement_stops_counts() {
    let scratch = Scratch::new();
    let quill = package("quill", "raise ImportError('not here')").write(&scratch);
    strict(&scratch, "import quill")
        .args(&["--with", &quill])
        .run()
        .exits(1)
        .prints(&["not here"]);
}

fn image_that_runs(image: &Image, command: &[&str], scratch: &Scratch) -> Linter {
    let mut packed = Packed::new(image);
    packed.config["config"] = json!({ "Cmd": command });
    layoutlint(&["image", &packed.layout(scratch), "--strict"])
}

#[test]
fn in_an_image_strict_counts_what_the_command_reaches() {
    require!(Compiler);
    let files = Files::new()
        .file("usr/bin/python3.11", Elf::default().program())
        .file("usr/lib/python3.11/os.py", "")
        .file("usr/lib/python3.11/ctypes/__init__.py", "")
        .file("usr/lib/python3.11/subprocess.py", "")
        .file("usr/lib/python3.11/encodings/__init__.py", "")
        .file("usr/lib/python3.11/encodings/aliases.py", "")
        .file("usr/lib/python3.11/encodings/utf_8.py", "")
        .file(
            "usr/lib/python3.11/site-packages/quill/__init__.py",
            UNKNOWN_LOAD,
        );
    let image = sample::healthy_image().layer(files.with_parents());
    image_that_runs(&image, &[PROGRAM], &Scratch::new())
        .run()
        .exits(0)
        .prints(&["1 place in"]);
    image_that_runs(
        &image,
        &["python3.11", "-c", "import quill"],
        &Scratch::new(),
    )
    .run()
    .exits(1);
    image_that_runs(&image, &[], &Scratch::new()).run().exits(1);
}

#[test]
fn a_finding_of_an_image_says_whether_the_command_reaches_it() {
    require!(Compiler);
    let image = sample::broken_image().layer(
        Files::new()
            .file("bin/true", Elf::default().program())
            .with_parents(),
    );
    for (command, is_reached) in [
        (&[PROGRAM][..], json!(true)),
        (&["/bin/true"], json!(false)),
        (&[], Value::Null),
    ] {
        let report = report(image_that_runs(&image, command, &Scratch::new()));
        assert_eq!(report["findings"][0]["names"], json!([LIBRARY]));
        assert_eq!(report["findings"][0]["reached_by_command"], is_reached);
    }
}

#[test]
fn a_warning_says_why_it_is_no_error() {
    require!(Compiler);
    let scratch = Scratch::new();
    let mut wheel = sample::package("press", &Elf::needing(&[LIBRARY]));
    wheel.files = wheel.files.file(
        "press/__init__.py",
        "try:\n    from . import _core\nexcept ImportError:\n    pass\n",
    );
    let linter = layoutlint(&["wheel", &wheel.write(&scratch)]);
    linter
        .run()
        .exits(0)
        .prints(&["only a warning, as the code handles the failure"]);
    let config = scratch.file("layoutlint.toml", b"rules.missing-library = 'error'");
    linter
        .args(&["--config", &config])
        .run()
        .exits(1)
        .prints(&["error, as the configuration sets"]);
}
