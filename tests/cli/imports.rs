//! What a package's Python code does before its extension loads, with the real interpreter as the judge.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::loader::{self, Env};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::{self, Wheel};

const START: &str = "import ctypes, glob, importlib, os, pathlib, sys
HERE = os.path.dirname(os.path.abspath(__file__))
QUILL = os.path.join(HERE, 'vendor', 'libquill.so.2')
";

/// `press`, whose extension finds its library only if `code` has loaded it.
fn press(code: &str) -> Wheel {
    let files = Files::new()
        .file("press/__init__.py", format!("{START}{code}\n"))
        .file(
            "press/_setup.py",
            format!("{START}def load(): ctypes.CDLL(QUILL)\n"),
        )
        .file(
            "press/test_setup.py",
            format!("{START}ctypes.CDLL(QUILL)\n"),
        )
        .file(
            "press/_core.abi3.so",
            Elf::needing(&[LIBRARY]).module("_core"),
        )
        .file(&format!("press/vendor/{LIBRARY}"), sample::library());
    Wheel::new("press", files)
}

/// Checks that `statement` succeeds or fails under Python as `works` says, and lints the wheel.
#[track_caller]
fn judged(code: &str, statement: &str, works: bool) -> Report {
    let (scratch, wheels) = (Scratch::new(), [press(code)]);
    let real = loader::run_python(
        &wheel::site_packages(&wheels, &scratch),
        statement,
        &Env::new(),
    );
    assert_eq!(
        real.status.success(),
        works,
        "{code}\n{}",
        String::from_utf8_lossy(&real.stderr)
    );
    layoutlint(&["wheel", &wheels[0].write(&scratch)]).report()
}

#[test]
fn a_preload_counts_however_it_is_written() {
    require!(Compiler, Python);
    for code in [
        "ctypes.CDLL(QUILL)",
        "ctypes.cdll.LoadLibrary(f'{HERE}/vendor/libquill.so.{2}')",
        "ctypes.CDLL(str(pathlib.Path(__file__).resolve().parent / 'vendor' / 'libquill.so.2'))",
        "def load(pattern):\n  for f in glob.glob(os.path.join(HERE, '*', pattern)): ctypes.CDLL(f)\nload('libq*.so.*')",
        "from ._setup import load\nload()",
        "def at(*parts, top=HERE): return os.path.join(top, *parts)\nctypes.CDLL(at('vendor', 'libquill.so.2'))",
        "from . import test_setup",
        "importlib.import_module('._setup', __name__).load()",
        "if sys.platform == 'win32': pass\nelse: ctypes.CDLL(QUILL)",
        "try: ctypes.CDLL('libquill.so.2')\nexcept OSError: ctypes.CDLL(QUILL)",
        "try: from . import _core\nexcept ImportError: ctypes.CDLL(QUILL)",
    ] {
        let report = judged(
            &format!("{code}\nfrom . import _core"),
            "import press",
            true,
        );
        assert!(
            report.problems().is_empty() && report.unchecked.is_empty(),
            "{code}\n{report:#?}"
        );
    }
}

#[test]
fn a_preload_that_does_not_run_in_time_does_not_count() {
    require!(Compiler, Python);
    for code in [
        "from . import _core\nctypes.CDLL(QUILL)",
        "def load(): ctypes.CDLL(QUILL)\nfrom . import _core",
        "if sys.platform == 'darwin': ctypes.CDLL(QUILL)\nfrom . import _core",
        "try: import json\nexcept ImportError: ctypes.CDLL(QUILL)\nfrom . import _core",
        "try:\n  ctypes.CDLL('libabsent.so.1')\n  ctypes.CDLL(QUILL)\nexcept OSError: pass\nfrom . import _core",
    ] {
        let report = judged(code, "import press", false);
        let mut errors = report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error);
        assert!(
            errors.any(|finding| finding.concerns(LIBRARY)),
            "{code}\n{}",
            report.summary()
        );
    }
}

#[test]
fn a_guarded_import_is_a_warning() {
    require!(Compiler, Python);
    let report = judged(
        "try: from . import _core\nexcept ImportError: pass",
        "import press",
        true,
    );
    assert_eq!(
        report.assert_only("unreachable-library", LIBRARY).severity,
        Severity::Warning
    );
}

#[test]
fn a_packages_getattr_may_preload_for_its_module() {
    require!(Compiler, Python);
    let code = "def __getattr__(name):\n  ctypes.CDLL(QUILL)\n  return importlib.import_module('press.' + name)";
    judged(code, "from press import _core", true).assert_clean();
}

#[test]
fn an_undecided_condition_is_assumed_and_an_unknown_name_unchecked() {
    require!(Compiler, Python);
    let report = judged(
        "if os.getpid() > 0: ctypes.CDLL(QUILL)\nfrom . import _core",
        "import press",
        true,
    );
    report.assert_clean();
    assert!(
        format!("{:?}", report.assumptions).contains("press/__init__.py:4"),
        "{report:#?}"
    );

    let report = judged(
        "import json; ctypes.CDLL(json.loads(json.dumps(QUILL)))\nfrom . import _core",
        "import press",
        true,
    );
    assert!(
        report
            .findings
            .iter()
            .all(|finding| finding.severity != Severity::Error),
        "{}",
        report.summary()
    );
    assert!(
        format!("{:?}", report.unchecked).contains("press/__init__.py:4"),
        "{report:#?}"
    );
}

#[test]
fn python_that_does_not_parse_is_named_and_the_rest_is_linted() {
    require!(Compiler);
    let scratch = Scratch::new();
    let garbled = Wheel::new(
        "garbled",
        Files::new().file("garbled/__init__.py", "def (:\n"),
    );
    let wheels = [
        garbled.write(&scratch),
        sample::importing_wheel().write(&scratch),
    ];
    let report = layoutlint(&["wheel"]).args(&wheels).report();
    assert_eq!(
        report.rules_and_paths(),
        [
            "missing-library press/_core.abi3.so",
            "unsupported-python garbled/__init__.py"
        ]
    );
}
