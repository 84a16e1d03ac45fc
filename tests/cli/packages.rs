//! Which imports are entry points, what ends one, and what the catalog adds for single packages.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Linter, Report, Severity, layoutlint};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

const START: &str = "import ctypes, ctypes.util, os\nHERE = os.path.dirname(__file__)\n";
const NEEDS_QUILL: &str = "import ctypes\nctypes.CDLL('libquill.so.2')\n";

fn linter(scratch: &Scratch, name: &str, files: Files) -> Linter {
    layoutlint(&["wheel", &Wheel::new(name, files).write(scratch)])
}

fn lint(name: &str, files: Files) -> Report {
    linter(&Scratch::new(), name, files).report()
}

fn package(name: &str, code: &str) -> Files {
    Files::new().file(&format!("{name}/__init__.py"), format!("{START}{code}\n"))
}

/// The extension finds its library only once that is loaded.
fn with_extension(files: Files, folder: &str, library: &str) -> Files {
    files
        .file(
            &format!("{folder}/_late.abi3.so"),
            Elf::needing(&[library]).module("_late"),
        )
        .file(
            &format!("{folder}/{library}"),
            Elf::default().library(library),
        )
}

#[test]
fn pure_packages_scripts_and_added_folders_are_entry_points() {
    let cli = format!("{NEEDS_QUILL}\ndef main(): ...");
    let script = package("press", "").file("press/cli.py", cli).file(
        "press-1.0.dist-info/entry_points.txt",
        "[console_scripts]\npress = press.cli:main\n",
    );
    for files in [
        package("press", "from . import deep").file("press/deep.py", NEEDS_QUILL),
        Files::new().file("space/press/__init__.py", NEEDS_QUILL),
        Files::new()
            .file("press.pth", "more.d\n")
            .file("more.d/press.py", NEEDS_QUILL),
        Files::new()
            .file(
                "press.pth",
                "import sys; sys.path.append(sitedir + '/more.d')\n",
            )
            .file("more.d/press.py", NEEDS_QUILL),
        script,
    ] {
        assert_eq!(
            lint("press", files)
                .assert_only("missing-library", LIBRARY)
                .severity,
            Severity::Error
        );
    }
    assert!(
        lint(
            "press",
            package("press", "").file("press/cli.py", NEEDS_QUILL)
        )
        .findings
        .is_empty()
    );
}

#[test]
fn a_refusal_is_quoted_with_the_package_that_has_the_library() {
    let scratch = Scratch::new();
    let code = "if not ctypes.util.find_library('zbar'): raise RuntimeError('no scanner here')";
    let command = linter(&scratch, "press", package("press", code));
    command.run().exits(1).prints(&[
        "libzbar.so.0",
        "RuntimeError: no scanner here (press/__init__.py:3)",
        "libzbar0 (Debian)",
    ]);
    let settings = scratch.folder(
        "settings",
        &Files::new().file("own.toml", "provided = ['libzbar.so.0']"),
    );
    assert!(
        command
            .args(&["--config", &format!("{settings}/own.toml")])
            .report()
            .findings
            .is_empty()
    );
}

#[test]
fn back_ends_that_all_fail_are_one_error_and_one_that_loads_is_enough() {
    require!(Compiler);
    let code = "for name in ('libnib.so.1', HERE + '/libquill.so.2'):
    try: ctypes.CDLL(name); break
    except OSError: pass
else: raise ImportError('no back end')";
    assert_eq!(
        lint("press", package("press", code))
            .assert_only("missing-library", "libnib.so.1")
            .severity,
        Severity::Error
    );
    lint(
        "press",
        package("press", code).file("press/libquill.so.2", sample::library()),
    )
    .assert_clean();
}

#[test]
fn of_several_builds_only_the_chosen_one_is_required() {
    require!(Compiler);
    let choosing = |build| {
        let files = package(
            "press",
            &format!("ctypes.CDLL(HERE + '/libpress_{build}.so')"),
        )
        .file(
            "press/libpress_cpu.so",
            Elf::default().library("libpress_cpu.so"),
        )
        .file(
            "press/libpress_gpu.so",
            Elf::needing(&[LIBRARY]).library("libpress_gpu.so"),
        );
        lint("press", files)
    };
    choosing("cpu").assert_clean();
    assert_eq!(
        choosing("gpu")
            .assert_only("missing-library", LIBRARY)
            .severity,
        Severity::Error
    );
}

#[test]
fn a_function_that_the_library_lacks_is_an_undefined_symbol() {
    require!(Compiler);
    let files = package(
        "press",
        "ctypes.CDLL(HERE + '/libquill.so.2').quill_newer.restype = None",
    );
    let report = lint(
        "press",
        files.file("press/libquill.so.2", sample::library()),
    );
    assert_eq!(
        report
            .assert_only("undefined-symbol", "quill_newer")
            .severity,
        Severity::Error
    );
}

#[test]
fn a_refusal_for_no_native_reason_is_an_error() {
    let report = lint(
        "press",
        package("press", "raise ImportError('Windows only')"),
    );
    let finding = report.assert_only("cannot-start", "press/__init__.py");
    assert_eq!(finding.severity, Severity::Error);
}

#[test]
fn a_back_end_that_only_its_front_end_may_import_is_checked_through_it() {
    require!(Compiler);
    let guard = "import sys\nif 'front' not in sys.modules:\n    raise ImportError('import front first')\nfrom . import _core";
    for (code, unchecked) in [("import back", 0), ("pass", 1)] {
        let scratch = Scratch::new();
        let back = Wheel::new(
            "back",
            package("back", guard).file("back/_core.abi3.so", Elf::default().module("_core")),
        );
        let report = linter(&scratch, "front", package("front", code))
            .args(&[back.write(&scratch)])
            .report();
        assert_eq!(
            (report.problems().len(), report.unchecked.len()),
            (0, unchecked),
            "{report:#?}"
        );
    }
    let scratch = Scratch::new();
    let unknown = "import ctypes, json\nctypes.CDLL(json.loads('null'))\nfrom . import _core";
    let back = Wheel::new(
        "back",
        package("back", unknown).file("back/_core.abi3.so", Elf::default().module("_core")),
    );
    let report = linter(&scratch, "front", package("front", "import back"))
        .args(&[back.write(&scratch)])
        .report();
    assert!(
        format!("{:?}", report.unchecked).contains("back/__init__.py:4"),
        "{report:#?}"
    );
}

#[test]
fn an_unreached_extension_is_judged_after_the_code_that_imports_it() {
    require!(Compiler);
    let with = |code: &str| {
        with_extension(package("press", ""), "press", LIBRARY)
            .file("press/extra.py", format!("{START}{code}"))
    };
    let preload = "ctypes.CDLL(HERE + '/libquill.so.2')";
    lint("press", with(&format!("{preload}\nfrom . import _late"))).assert_clean();
    lint(
        "press",
        with(&format!(
            "def start():\n    {preload}\n    from . import _late"
        )),
    )
    .assert_clean();
    let late = lint("press", with(&format!("from . import _late\n{preload}")));
    assert_eq!(
        late.assert_only("unreachable-library", LIBRARY).severity,
        Severity::Warning
    );
}

#[test]
fn a_program_may_get_its_libraries_from_the_variable_that_its_package_sets() {
    require!(Compiler);
    let with = |code| {
        lint(
            "press",
            package("press", code)
                .file("press/tool", sample::program())
                .file("press/lib/libquill.so.2", sample::library()),
        )
    };
    let severity = |code| {
        with(code)
            .assert_only("unreachable-library", LIBRARY)
            .severity
    };
    assert_eq!(
        ["", "os.environ['LD_LIBRARY_PATH'] = os.popen('x').read()"].map(severity),
        [Severity::Error, Severity::Warning]
    );
    with("os.environ['LD_LIBRARY_PATH'] = HERE + '/lib'").assert_clean();
}

#[test]
fn torchvision_cannot_do_without_the_library_whose_failure_it_swallows() {
    require!(Compiler);
    let severity = |name: &str| {
        let files = package(
            name,
            "try: ctypes.CDLL(HERE + '/_C.so')\nexcept OSError: pass",
        );
        let files = files.file(
            &format!("{name}/_C.so"),
            Elf::needing(&[LIBRARY]).library("_C.so"),
        );
        lint(name, files)
            .assert_only("missing-library", LIBRARY)
            .severity
    };
    assert_eq!(
        ["torchvision", "press"].map(severity),
        [Severity::Error, Severity::Warning]
    );
}

#[test]
fn rapids_opens_its_libraries_in_a_call_and_torchaudio_before_a_late_import() {
    require!(Compiler);
    let code = "def load_library(): ctypes.CDLL('libquill.so.2')";
    lint("librmm", package("librmm", code)).assert_only("missing-library", LIBRARY);
    assert!(lint("press", package("press", code)).findings.is_empty());

    let of = |name| {
        lint(
            name,
            with_extension(package(name, ""), name, "libtorio_ffmpeg6.so"),
        )
    };
    of("torio").assert_clean();
    of("press").assert_only("unreachable-library", "libtorio_ffmpeg6.so");
}
