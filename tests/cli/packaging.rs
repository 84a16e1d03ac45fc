//! What a wheel leaves out of its Python: requirements, modules, names and data. Each fault has a healthy twin.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::{Home, Tool};
use crate::support::index::lint;
use crate::support::linter::{Severity, layoutlint};
use crate::support::release::{Release, assert_only, press, pure};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

const IMPORT: &str = "import press";
const NO_MODULE: &str = "ModuleNotFoundError";
const NATIVE_TAG: &str = "cp38-abi3-manylinux_2_34_x86_64";

with_each_tool!(lowest_lowers_a_requirement_that_is_imported);

fn quill(code: &str) -> Wheel {
    pure("quill", &[("quill/__init__.py", code)])
}

#[test]
fn a_module_that_no_requirement_provides_is_an_error() {
    require!(Python);
    for code in [
        "import quill",
        "from quill import Nib",
        "import importlib\nimportlib.import_module('qu' + 'ill')",
        "def load():\n  import quill\nload()",
        "try: import quill\nexcept KeyError: pass",
        "try: import quill\nexcept ImportError: raise RuntimeError('install quill')",
    ] {
        Release::of(press(code))
            .really_raises(IMPORT, NO_MODULE)
            .has_error(
                "missing-module",
                &["imports quill, which no requirement provides"],
            );
        Release::of(press(code))
            .needing(quill("class Nib: ..."))
            .really_runs(IMPORT)
            .is_clean();
    }
}

#[test]
fn a_module_that_the_import_does_without_is_no_problem() {
    require!(Python);
    for code in [
        "try: import quill\nexcept ImportError: quill = None",
        "import contextlib\nwith contextlib.suppress(ImportError): import quill",
        "import importlib.util\nif importlib.util.find_spec('quill'): import quill",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING: import quill",
        "import sys\nif sys.platform == 'win32': import quill",
        "import os\nif os.getpid() == 0: import quill",
        "import sys, types\nsys.modules['quill'] = types.ModuleType('quill')\nimport quill",
        "def draw():\n  import quill",
    ] {
        Release::of(press(code)).really_runs(IMPORT).is_clean();
    }
}

#[test]
fn a_requirement_that_was_not_fetched_may_provide_any_module() {
    Release::of(press("import ink").requiring("quill")).is_clean();
}

#[test]
fn a_requirement_may_be_the_one_that_declares_too_little() {
    require!(Python);
    let release = || Release::of(press("import quill")).needing(quill("import ink"));
    release().really_raises(IMPORT, NO_MODULE).has_error(
        "missing-module",
        &["imports ink", "quill 1.0 does not declare it"],
    );
    release()
        .needing(pure("ink", &[("ink.py", "")]))
        .really_runs(IMPORT)
        .is_clean();
}

#[test]
fn each_distribution_in_the_catalog_is_named_for_its_module() {
    let distributions: BTreeMap<String, String> =
        toml::from_str(include_str!("../../src/catalog/data/modules.toml")).unwrap();
    assert!(!distributions.is_empty());
    // One finding a wheel, so that each has its own advice.
    let scratch = Scratch::new();
    let mut linter = layoutlint(&["wheel", "--no-resolve", "--python=3.12", "--format=json"]);
    for (index, module) in distributions.keys().enumerate() {
        let name = format!("user{index}");
        let source = format!("{name}/__init__.py");
        let code = format!("try: import {module}\nexcept ImportError: raise");
        let wheel = pure(&name, &[]).holding(&source, code);
        linter = linter.args(&[wheel.write(&scratch)]);
    }
    let report: Value = linter.run().exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    for (module, distribution) in &distributions {
        let finding = findings
            .iter()
            .find(|finding| finding["names"] == json!([module]));
        assert_eq!(
            finding.map(|finding| &finding["fixes"][0]["text"]),
            Some(&json!(format!(
                "add {distribution} to the project's dependencies"
            ))),
            "{module}"
        );
    }
}

#[test]
fn a_module_that_has_a_stand_in_is_missed_like_any_other() {
    for module in ["pkg_resources", "cffi", "_cffi_backend"] {
        Release::of(press(&format!("import {module}")))
            .has_error("missing-module", &["which no requirement provides"]);
    }
}

#[test]
fn an_extra_is_blamed_with_certainty_only_where_the_distribution_is_known() {
    for (module, requirement, cause) in [
        ("yaml", "PyYAML", "only the extra fine requires pyyaml\n"),
        (
            "pkg_resources",
            "setuptools",
            "only the extra fine requires setuptools\n",
        ),
        (
            "quill",
            "quill",
            "only the extra fine requires quill, which may provide it\n",
        ),
    ] {
        let wheel = press(&format!("try: import {module}\nexcept ImportError: raise"))
            .requiring(&format!("{requirement}; extra == 'fine'"))
            .declaring("Provides-Extra: fine");
        Release::of(wheel).has_error("missing-module", &[cause]);
    }
}

#[test]
fn a_module_that_a_requirement_dropped_is_an_error() {
    require!(Python);
    let release =
        |file| Release::of(press("import quill.nib")).needing(quill("").holding(file, ""));
    release("quill/tip.py")
        .really_raises(IMPORT, NO_MODULE)
        .has_error(
            "missing-module",
            &["imports quill.nib, which quill 1.0 does not have"],
        );
    release("quill/nib.py").really_runs(IMPORT).is_clean();
}

#[test]
fn a_module_of_its_own_that_was_left_out_is_an_error() {
    require!(Python);
    for code in ["import press.fonts", "from .fonts import SERIF"] {
        Release::of(press(code))
            .really_raises(IMPORT, NO_MODULE)
            .has_error("missing-module", &["imports press.fonts"]);
        Release::of(press(code).holding("press/fonts/__init__.py", "SERIF = 1"))
            .really_runs(IMPORT)
            .is_clean();
    }
}

#[test]
fn an_absent_name_is_not_worded_as_an_absent_module() {
    require!(Python);
    for (code, class) in [
        ("from quill import Nib", "ImportError"),
        ("import quill\nclass Pen(quill.Nib): ...", "AttributeError"),
    ] {
        let release = |source| Release::of(press(code)).needing(quill(source));
        release("class Tip: ...")
            .really_raises(IMPORT, class)
            .has_error(
                "missing-name",
                &["needs Nib from quill, which does not have it", "quill 1.0"],
            );
        for source in [
            "class Nib: ...",
            "globals()['Nib'] = object",
            "def __getattr__(name):\n  if name == 'Nib': return object\n  raise AttributeError(name)",
            "import json\nglobals()[json.loads('\"Nib\"')] = object",
        ] {
            release(source).really_runs(IMPORT).is_clean();
        }
    }
}

#[test]
fn a_data_file_that_was_left_out_is_an_error() {
    require!(Python);
    for code in [
        "import os\nopen(os.path.join(os.path.dirname(__file__), 'sizes.txt')).read()",
        "import pathlib\n(pathlib.Path(__file__).parent / 'sizes.txt').read_bytes()",
        "import pkgutil\npkgutil.get_data(__name__, 'sizes.txt')",
        "from importlib import resources\nresources.files('press').joinpath('sizes.txt').read_text()",
    ] {
        let release = |wheel| Release::of(wheel).option("--python=3.12");
        release(press(code))
            .really_raises(IMPORT, "FileNotFoundError")
            .has_error(
                "missing-runtime-file",
                &["needs press/sizes.txt, which is not there"],
            );
        release(press(code).holding("press/sizes.txt", "12"))
            .really_runs(IMPORT)
            .is_clean();
    }
}

#[test]
fn a_data_file_that_the_import_does_without_or_makes_is_no_problem() {
    require!(Python);
    for code in [
        "try: open(SIZES)\nexcept OSError: pass",
        "if os.path.exists(SIZES): open(SIZES)",
        "open(SIZES, 'w').close()\nopen(SIZES)",
    ] {
        let start = "import os\nSIZES = os.path.join(os.path.dirname(__file__), 'sizes.txt')";
        Release::of(press(&format!("{start}\n{code}")))
            .really_runs(IMPORT)
            .is_clean();
    }
}

#[test]
fn the_metadata_of_another_name_is_an_error() {
    require!(Python);
    let reading = |name| {
        press(&format!(
            "import importlib.metadata as m\nm.version('{name}')"
        ))
    };
    Release::of(reading("old-press"))
        .really_raises(IMPORT, "PackageNotFoundError")
        .has_error("missing-module", &["reads the metadata of old-press"]);
    Release::of(reading("press")).really_runs(IMPORT).is_clean();
}

#[test]
fn a_lost_init_is_an_error() {
    require!(Python);
    let inner = press("from .fonts import SERIF").holding("press/fonts/table.py", "");
    Release::of(inner.clone())
        .really_raises(IMPORT, "ImportError")
        .has_error("missing-name", &["press/fonts/ has no __init__.py"]);
    Release::of(inner.holding("press/fonts/__init__.py", "SERIF = 1"))
        .really_runs(IMPORT)
        .is_clean();

    let outer = pure("press", &[("press/page.py", "from press import SERIF")]);
    Release::of(outer.clone())
        .really_raises("import press.page", "ImportError")
        .has_error("missing-module", &["press, which has no __init__.py"]);
    Release::of(outer.holding("press/__init__.py", "SERIF = 1"))
        .really_runs("import press.page")
        .is_clean();
}

#[test]
fn a_namespace_package_needs_no_init() {
    require!(Python);
    let sources = [
        ("press/page.py", "from press import fonts"),
        ("press/fonts.py", ""),
    ];
    Release::of(pure("press", &sources))
        .really_runs("import press.page")
        .is_clean();
}

#[test]
fn a_wheel_without_code_is_an_error_unless_it_bundles_others() {
    Release::of(pure("press", &[])).has_error("missing-module", &["nothing but its metadata"]);
    Release::of(pure("press", &[("press.py", "")])).is_clean();
    Release::of(pure("press", &[("press-stubs/__init__.pyi", "")])).is_clean();
    Release::of(pure("press", &[]))
        .needing(quill(""))
        .is_clean();
}

#[test]
fn an_absent_entry_module_is_not_blamed_on_the_interpreter() {
    require!(Python);
    // The module hides the folder of its name.
    let wheel = pure("press", &[("press/fonts/__init__.py", "")]);
    Release::of(wheel.clone().holding("press.py", ""))
        .really_raises("import press.fonts", NO_MODULE)
        .has_error("missing-module", &["the entry point imports press.fonts"]);
    Release::of(wheel)
        .really_runs("import press.fonts")
        .is_clean();
}

/// `press`, whose extension's init function begins with the C statements `body`.
fn press_with_init(body: &str) -> Wheel {
    // The last line renames the usual init function, which follows this source.
    let source = format!(
        "void *PyImport_ImportModule(const char *), PyErr_Clear(void), *create(void);
         __attribute__((noinline)) static int take_type(void *module, const char *from) {{
             return module && dprintf(1, from, 0) >= 0;
         }}
         void *PyInit__core(void) {{ {body} return create(); }}
         #define PyInit__core create\n"
    );
    let elf = Elf {
        source,
        // Each use of a string takes its address anew, as in an init function of Cython's size.
        flags: vec!["-O0".to_owned()],
        ..Elf::default()
    };
    sample::package("press", &elf)
}

#[test]
fn an_import_that_compiled_code_needs_is_an_error() {
    require!(Compiler, Python);
    let strict = press_with_init(r#"if (!PyImport_ImportModule("quill")) return 0;"#);
    Release::of(strict.clone())
        .really_raises(IMPORT, NO_MODULE)
        .has_error("missing-module", &["_core.abi3.so imports quill"]);
    Release::of(strict)
        .needing(quill(""))
        .really_runs(IMPORT)
        .is_clean();

    let lenient = press_with_init(r#"if (!PyImport_ImportModule("quill")) PyErr_Clear();"#);
    Release::of(lenient).really_runs(IMPORT).is_clean();
}

#[test]
fn a_cython_module_needs_the_module_whose_type_it_takes() {
    require!(Compiler, Python);
    let wheel = press_with_init(
        r#"dprintf(1, "cython_runtime");
           void *fonts = PyImport_ImportModule("press._fonts");
           if (!fonts || !take_type(fonts, "press._fonts")) return 0;"#,
    );
    Release::of(wheel.clone())
        .really_raises(IMPORT, NO_MODULE)
        .has_error("missing-module", &["_core.abi3.so imports press._fonts"]);
    Release::of(wheel.holding("press/_fonts.abi3.so", Elf::default().module("_fonts")))
        .really_runs(IMPORT)
        .is_clean();
}

const SCRIPT: &str = "from press.cli import main; main()";

/// `press` with the console script that [`SCRIPT`] stands for.
fn press_with_script(path: &str, code: &str) -> Wheel {
    press("").holding(path, code).holding(
        "press-1.0.dist-info/entry_points.txt",
        "[console_scripts]\npress = press.cli:main\n",
    )
}

#[test]
fn a_console_scripts_module_and_function_must_exist() {
    require!(Python);
    Release::of(press_with_script("press/tool.py", "def main(): ..."))
        .really_raises(SCRIPT, NO_MODULE)
        .has_error(
            "missing-module",
            &["the console script press imports press.cli"],
        );
    Release::of(press_with_script("press/cli.py", "def run(): ..."))
        .really_raises(SCRIPT, "ImportError")
        .has_error(
            "missing-name",
            &["the console script press needs main from press.cli"],
        );
    Release::of(press_with_script("press/cli.py", "def main(): ..."))
        .really_runs(SCRIPT)
        .is_clean();
}

#[test]
fn a_console_script_may_name_a_package_that_was_left_out() {
    require!(Python);
    let scripts = "[console_scripts]\ntrace = tools.trace:main\n";
    Release::of(press("").holding("press-1.0.dist-info/entry_points.txt", scripts))
        .really_raises("import tools.trace", NO_MODULE)
        .has_error("missing-module", &["put tools in the wheel"]);
}

#[test]
fn a_console_scripts_function_is_followed_as_far_as_it_is_certain() {
    require!(Python);
    let running = |body| press_with_script("press/cli.py", &format!("def main():\n  {body}"));
    Release::of(running("import quill"))
        .really_raises(SCRIPT, NO_MODULE)
        .has_error("missing-module", &["cli.py imports quill"]);
    Release::of(running("import quill"))
        .needing(quill(""))
        .really_runs(SCRIPT)
        .is_clean();
    for body in [
        "import sys\n  if '--fine' in sys.argv: import quill",
        "import sys\n  if len(sys.argv) < 2: return\n  import quill",
        "import sys\n  sys.exit(0)\n  import quill",
        "import argparse\n  argparse.ArgumentParser().parse_args(['--help'])\n  import quill",
    ] {
        Release::of(running(body)).really_runs(SCRIPT).is_clean();
    }
}

#[test]
fn a_later_import_of_its_own_absent_module_is_a_warning() {
    require!(Python);
    let lazy = "import importlib\n__all__ = ['fonts']\ndef __getattr__(name):
  if name in __all__: return importlib.import_module('.' + name, __name__)
  raise AttributeError(name)";
    for (wheel, usage) in [
        (
            press("def draw():\n  import press.fonts"),
            "import press; press.draw()",
        ),
        (
            press("").holding("press/page.py", "from .fonts import SERIF"),
            "import press.page",
        ),
        (press(lazy), "import press; press.fonts"),
    ] {
        Release::of(wheel.clone())
            .really_runs(IMPORT)
            .really_raises(usage, NO_MODULE)
            .has_warning("missing-module", &["imports press.fonts"]);
        Release::of(wheel.holding("press/fonts.py", "SERIF = 1"))
            .really_runs(usage)
            .is_clean();
    }
    for code in [
        "def draw():\n  try: import press.fonts\n  except ImportError: pass",
        "import typing\nif typing.TYPE_CHECKING: import press.fonts",
    ] {
        Release::of(press(code)).really_runs(IMPORT).is_clean();
    }
}

fn lowest_lowers_a_requirement_that_is_imported(tool: Tool) {
    let index = [
        quill("").at_version("1.0"),
        quill("").at_version("1.1"),
        quill("class Nib: ...").at_version("1.2"),
        quill("class Nib: ...").at_version("2.0"),
    ];
    let home = Home::with_index(tool, &index);
    let linter = |requirement, option| {
        let wheel = press("from quill import Nib").requiring(requirement);
        lint(&home, &wheel, &[option])
    };
    assert_only(
        linter("quill>=1.0", "--resolve=lowest"),
        Severity::Error,
        "loose-requirement",
        &["Nib", "quill>=1.2"],
    );
    for (requirement, option) in [
        ("quill>=1.2", "--resolve=lowest"),
        ("quill>=1.0", "--resolve"),
    ] {
        linter(requirement, option)
            .run()
            .exits(0)
            .prints(&["no problems"]);
    }
}

#[test]
fn an_extension_that_cannot_bind_is_an_error_though_nothing_imports_it() {
    require!(Compiler, Python);
    let bindings = Elf {
        uses: [(LIBRARY.to_owned(), vec!["quill_flush".to_owned()])].into(),
        flags: vec!["-Wl,-z,now".to_owned()],
        ..Elf::default()
    };
    let module = bindings.runpath("$ORIGIN/../quill").module("Gui");
    let wheel = press("")
        .holding("press/Gui.abi3.so", module)
        .with_tag(NATIVE_TAG);
    let release = |function| {
        Release::of(wheel.clone()).needing(crate::support::index::quill("1.0", function))
    };
    release("quill_open")
        .really_runs(IMPORT)
        .really_raises("import press.Gui", "undefined symbol")
        .has_error("undefined-symbol", &["Gui.abi3.so", "quill_flush"]);
    release("quill_flush")
        .really_runs("import press.Gui")
        .is_clean();
}

#[test]
fn all_later_imports_of_a_package_are_one_finding() {
    let wheel = press("")
        .holding("press/print/__init__.py", "import press.fonts")
        .holding("press/print/page.py", "import press.fonts")
        .holding("press/cover.py", "import press.inks");
    Release::of(wheel).has_warning("missing-module", &["press.fonts", "press.inks"]);
}

#[test]
fn a_plain_linux_tag_cannot_be_published() {
    require!(Compiler);
    let wheel = sample::package("press", &Elf::default());
    let plain = wheel.clone().with_tag("cp38-abi3-linux_x86_64");
    Release::of(plain.clone()).has_warning(
        "wrong-platform",
        &["tagged linux_x86_64, and cannot be published"],
    );
    Release::of(wheel).is_clean();
    Release::of(quill("")).needing(plain).is_clean();
}

#[test]
fn diff_lists_the_modules_and_packages_that_vanished() {
    let scratch = Scratch::new();
    let kept = press("").holding("press/page.py", "");
    let old = kept
        .clone()
        .holding("press/ink.py", "")
        .holding("press/fonts/__init__.py", "")
        .holding("press/fonts/serif.py", "");
    let new = kept.holding("press/cover.py", "").at_version("2.0");
    let old_files = Files::new()
        .file(&old.file_name(), old.zip())
        .file(&quill("").file_name(), quill("").zip());
    let old = scratch.folder("old", &old_files);
    let new = new.write(&scratch);

    let linter = layoutlint(&["diff", "--no-resolve", &old, &new]);
    linter.run().exits(0).prints(&["vanished", "press.ink"]);
    let report: Value = linter.args(&["--format=json"]).run().json();
    assert_eq!(report["changes"]["vanished_packages"], json!(["quill"]));
    assert_eq!(
        report["changes"]["vanished_modules"],
        json!(["press.fonts", "press.ink", "quill"])
    );
    layoutlint(&["diff", "--no-resolve", &new, &new])
        .run()
        .exits(0)
        .hides(&["vanished"]);
}

#[test]
fn a_later_import_that_a_hook_serves_is_no_warning() {
    require!(Python);
    let hook = "import importlib.util, sys
class Finder:
    def find_spec(self, name, path, target=None):
        if name == 'press.made': return importlib.util.spec_from_loader(name, self)
    def create_module(self, spec): pass
    def exec_module(self, module): pass
sys.meta_path.append(Finder())";
    Release::of(press(hook).holding("press/later.py", "import press.made"))
        .really_runs("import press.later")
        .is_clean();
}

#[test]
fn an_assertion_refuses_an_import_only_at_the_top_level() {
    Release::of(press("assert 1 > 2")).has_error("cannot-start", &["AssertionError"]);
    Release::of(press("def check():\n  assert 1 > 2\ncheck()")).is_clean();
}

#[test]
fn a_folder_of_stubs_may_stand_for_a_compiled_module() {
    require!(Compiler);
    let with = |file| {
        let wheel = press("from . import _core, draw\ndraw.Text")
            .holding("press/_core.abi3.so", Elf::default().module("_core"))
            .with_tag("cp38-abi3-manylinux_2_34_x86_64");
        Release::of(wheel.holding(file, ""))
    };
    with("press/draw/__init__.pyi").is_clean();
    with("press/draw/shapes.py").has_error("missing-name", &["Text"]);
}
