//! The probe's verdicts on imports that raise, and on console scripts.

use crate::probe::Probed;
use crate::support::Scratch;
use crate::support::files::Files;
use crate::support::host;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::wheel::Wheel;

fn press(start: &str) -> Wheel {
    Wheel::new("press", Files::new().file("press/__init__.py", start))
}

#[test]
fn any_exception_fails_an_import() {
    require!(Python);
    for (start, words) in [
        ("import _gone", "No module named '_gone'"),
        ("from . import _gone", "cannot import name '_gone'"),
        ("import press._gone", "No module named 'press._gone'"),
        ("open('/absent/table.dat')", "FileNotFoundError"),
        ("def broken(:", "SyntaxError"),
        (
            "print('licence not found', flush=True); raise RuntimeError('no licence')",
            "RuntimeError: no licence",
        ),
        ("raise SystemExit('no licence')", "SystemExit: no licence"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        (
            "class Odd(Exception):\n    __str__ = None\nraise Odd",
            "Odd",
        ),
    ] {
        Probed::wheel(&press(start), &[]).has("import press: import", "failed", words);
    }
}

#[test]
fn an_import_that_survives_an_exception_or_parses_its_arguments_passes() {
    require!(Python);
    for start in [
        "try:\n    import _gone\nexcept ImportError:\n    pass",
        "import argparse\nargparse.ArgumentParser().parse_args()",
    ] {
        Probed::wheel(&press(start), &[]).has("import press: import", "passed", "");
    }
}

#[test]
fn an_absent_module_says_if_requirements_were_left_out() {
    require!(Python);
    let wheel = press("import quill").requiring("quill");
    Probed::wheel(&wheel, &["--no-resolve"]).has(
        "import press",
        "failed",
        "requirements were installed",
    );
    let mut optional = press("import quill.pens").requiring("quill; extra == 'ink'");
    optional.headers.push("Provides-Extra: ink".to_owned());
    Probed::wheel(&optional, &[]).has("import press", "failed", "only the extra ink requires it");
}

#[test]
fn a_console_script_is_loaded_and_not_called() {
    require!(Python);
    let scripts = "[console_scripts]\nfine = press.cli:main\nnested = press.cli:App.run\nat-top = press:gone\n\
        renamed = press.cli:start\nconstant = press.cli:LIMIT\nlazy = press.cli:late\nraising = press.old:main\nmoved = press.gone:main\n";
    let cli = "import os\nLIMIT = 3\ndef main():\n    os.abort()\nclass App:\n    run = main\n\
        def __getattr__(name):\n    if name == 'late':\n        import _late\n    raise AttributeError(name)\n";
    let files = Files::new()
        .file("press/__init__.py", "")
        .file("press/cli.py", cli)
        .file("press/old.py", "1 / 0")
        .file("press-1.0.dist-info/entry_points.txt", scripts);
    let probed = Probed::wheel(&Wheel::new("press", files), &[]);
    probed
        .has("script fine", "passed", "")
        .has("script nested", "passed", "")
        .has("script at-top", "failed", "has no attribute 'gone'")
        .has("script renamed", "failed", "AttributeError: start")
        .has(
            "script constant",
            "failed",
            "press.cli:LIMIT is not callable",
        )
        .has("script lazy", "failed", "No module named '_late'")
        .has("import press.old", "failed", "ZeroDivisionError")
        .has(
            "import press.gone",
            "failed",
            "No module named 'press.gone'",
        );
    assert_eq!(probed.failures(), 6);
}

/// Prints this machine's Python, and then the least that it needs to run the importer.
const LIST_PYTHON: &str = "
import __future__, importlib.machinery, os, sys, types
files = [module.__file__ for module in sys.modules.values() if getattr(module, '__file__', None)]
program = os.path.realpath(sys.executable)
libraries = [line.split()[2] for line in os.popen('ldd ' + program) if '=>' in line and 'libc.so' not in line]
print(program, *files, *libraries, sep='\\n')
";

/// An image whose command runs `script` with this machine's Python.
fn running(script: &str) -> Image {
    let listing = host::command("python3")
        .args(["-IS", "-c", LIST_PYTHON])
        .output()
        .unwrap()
        .stdout;
    let listing = String::from_utf8(listing).unwrap();
    let mut files = Files::new().file("app/serve.py", script);
    let mut folders = Vec::new();
    for path in listing.lines() {
        files = files.file(&path[1..], std::fs::read(path).unwrap());
        if let Some(library) = path.strip_suffix("/os.py") {
            files = files.file(&format!("{}/lib-dynload/empty.py", &library[1..]), "");
            files = files.file(&format!("{}/site-packages/empty.py", &library[1..]), "");
        }
        if path.contains(".so.") {
            folders.push(path.rsplit_once('/').unwrap().0);
        }
    }
    let mut image = Image::new(&[listing.lines().next().unwrap(), "/app/serve.py", "8080"])
        .layer(files.with_parents());
    image
        .env
        .insert("LD_LIBRARY_PATH".to_owned(), folders.join(":"));
    image
}

#[test]
fn an_images_script_fails_unless_it_ends_well_or_wants_its_arguments() {
    require!(Compiler, Python, Sandbox);
    for (script, status, words) in [
        ("import _gone", "failed", "No module named '_gone'"),
        ("raise SystemExit('no licence')", "failed", "no licence"),
        ("raise SystemExit(0)", "passed", ""),
        ("import time\ntime.sleep(600)", "skipped", "still ran"),
        (
            "import sys\nport = sys.argv[1]",
            "skipped",
            "wants its arguments",
        ),
        (
            "import sys\nif len(sys.argv) < 2:\n    sys.exit('usage')",
            "skipped",
            "wants its arguments",
        ),
    ] {
        let scratch = Scratch::new();
        Probed::by(layoutlint(&[
            "probe",
            "--timeout=5",
            &running(script).layout(&scratch),
        ]))
        .has("serve.py: import", status, words);
    }
}

#[test]
fn a_probe_that_could_run_no_check_gives_up_and_replaces_no_file() {
    require!(Python);
    let scratch = Scratch::new();
    let wheel = Wheel::new("press", Files::new().file("press/notes.txt", "")).write(&scratch);
    let earlier = scratch.file("earlier.txt", b"kept");
    layoutlint(&["probe", &wheel, "--output", &earlier])
        .run()
        .gives_up_on("could run no check");
    assert_eq!(std::fs::read_to_string(earlier).unwrap(), "kept");
}
