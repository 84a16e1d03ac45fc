//! The models of the standard library, and calls that have no model. Each value is what CPython 3.11 gives.

use super::{follow, loads};
use crate::interpret::python::{Event, UnfollowedKind};

fn value_of(source: &str) -> Vec<String> {
    let source = format!("{source}\nctypes.CDLL(str(x))");
    loads(&[
        ("app.py", &source),
        ("tool/__init__.py", ""),
        ("tool/__main__.py", "name = __name__"),
        ("tool/data.txt", "a\nb"),
    ])
}

fn check(source: &str, expected: &str) {
    assert_eq!(value_of(source), [expected], "{source}");
}

fn check_undecided(source: &str) {
    let source = format!("{source}\nctypes.CDLL('yes' if x else 'no')");
    let names = loads(&[("app.py", &source)]);
    assert!(
        !names.iter().any(|name| name == "yes" || name == "no"),
        "{source}"
    );
}

fn has_callback_gap(source: &str) -> bool {
    follow(&[("app.py", source), ("other.py", "")]).iter().any(
        |event| matches!(event, Event::Gap(gap) if matches!(gap.kind, UnfollowedKind::Callback { .. })),
    )
}

#[test]
fn unknown_code_may_change_what_it_is_given() {
    check_undecided("import heapq\nl = [2, 1]; heapq.heapify(l); x = l[0] == 2");
    check_undecided("import heapq\nd = {'k': [1]}; heapq.other(k=d); x = d['k'] == [1]");
    check_undecided("import heapq\nclass A: pass\na = A(); a.v = 1; heapq.other(a); x = a.v");
    check("import json\nl = [1]; json.dumps(l); x = l", "[1]");
}

#[test]
fn an_option_that_a_model_lacks_gives_an_unknown_value() {
    check_undecided("import re\nx = re.compile('b').search('ab', 0, 1)");
    check_undecided("import glob\nx = glob.glob(here + '/*', include_hidden=True)");
}

#[test]
fn a_function_that_unknown_code_may_run_is_a_gap_unless_it_has_no_effect() {
    let thread = "import threading; threading.Thread(target=f).start()";
    for body in [
        "ctypes.CDLL('libx.so')",
        "import other",
        "global v; v = 1",
        "while True: pass",
    ] {
        assert!(
            has_callback_gap(&format!("def f():\n    {body}\n{thread}")),
            "{body}"
        );
        let coroutine = format!("async def f():\n    {body}\nimport asyncio; asyncio.run(f())");
        assert!(has_callback_gap(&coroutine), "{body}");
    }
    assert!(has_callback_gap(
        "import pool; pool.submit(ctypes.CDLL, 'libx.so')"
    ));
    assert!(!has_callback_gap(&format!(
        "def f(): return [1, 2].count(1)\n{thread}"
    )));
    assert!(!has_callback_gap(
        "import atexit; atexit.register(lambda: ctypes.CDLL('libx.so'))"
    ));
    check_undecided(&format!("x = 1\ndef f():\n    global x; x = 0\n{thread}"));
}

#[test]
fn the_catalog_names_modules_that_only_register_functions() {
    let source = "import compiled; compiled.register(lambda: ctypes.CDLL('libx.so'))";
    assert!(has_callback_gap(source));
    let events = follow(&[("app.py", "import torch"), ("torch/__init__.py", source)]);
    assert!(!events.iter().any(|event| matches!(event, Event::Gap(_))));
}

#[test]
fn file_functions_raise_as_the_system_does() {
    let outcome = |call: &str| {
        format!(
            "import pathlib\ntry: {call}; x = 0\nexcept OSError as e: x = type(e).__name__, e.errno"
        )
    };
    for call in [
        "os.listdir('/no')",
        "os.scandir('/no')",
        "os.stat('/no')",
        "os.chdir('/no')",
        "pathlib.Path('/no').resolve(strict=True)",
    ] {
        check(&outcome(call), "('FileNotFoundError', 2)");
    }
    check(
        &outcome("os.listdir(__file__)"),
        "('NotADirectoryError', 20)",
    );
    check(&outcome("os.listdir(here)"), "0");
}

#[test]
fn what_the_code_writes_is_not_known() {
    check_undecided("os.makedirs('/new'); x = os.path.isdir('/new')");
    check_undecided("open('/made', 'w'); x = os.path.exists('/made')");
    let copied = "import shutil; shutil.copy('/libx.so', here); ctypes.CDLL(here + '/libx.so')";
    assert!(loads(&[("app.py", copied)]).is_empty());
}

#[test]
fn chdir_moves_relative_paths() {
    check(
        "os.chdir(here + '/tool'); x = open('data.txt').readlines()[1]",
        "b",
    );
    check(
        "os.chdir(here); os.chdir('tool'); x = './libx.so'",
        "tool/./libx.so",
    );
}

#[test]
fn enums_number_and_write_their_members() {
    let mixed = "import enum\nclass E(str, enum.Enum):\n    A = 'a'\n";
    check(
        &format!("{mixed}x = f'{{E.A}}', 'x' + E.A"),
        "('E.A', 'xa')",
    );
    check(
        "import enum\nclass E(enum.IntEnum):\n    A = 10\n    B = enum.auto()\n    C = 10\nx = f'{E.B}', E.C.name, len(E)",
        "('11', 'A', 2)",
    );
    check(
        "import enum\nclass E(enum.Flag):\n    A = enum.auto()\n    B = enum.auto()\n    C = enum.auto()\nx = E.C.value",
        "4",
    );
}

#[test]
fn data_classes_pass_over_class_variables_and_keyword_fields() {
    let source = "\
import dataclasses, typing
@dataclasses.dataclass
class P:
    c: typing.ClassVar[int] = 7
    k: int = dataclasses.field(kw_only=True, default=8)
    a: int = 1
p = P(5); x = p.c, p.k, p.a, dataclasses.replace(p, k=2).k";
    check(source, "(7, 8, 5, 2)");
}

#[test]
fn a_release_has_only_its_own_modules() {
    let outcome = |module: &str| {
        format!("try: import {module}; x = 'there'\nexcept ModuleNotFoundError: x = 'absent'")
    };
    check(&outcome("imp, tomllib, collections.abc"), "there");
    check(&outcome("binhex"), "absent");
    check(&outcome("dbm.sqlite3"), "absent");
    check_undecided("x = 0\ntry: from itertools import izip\nexcept ImportError: x = 1");
}

#[test]
fn runpy_runs_modules_and_files() {
    check(
        "import runpy; x = runpy.run_module('tool', run_name='__main__')['name']",
        "__main__",
    );
    check(
        "import runpy; x = runpy.run_path(here + '/tool/__main__.py')['name']",
        "<run_path>",
    );
}

#[test]
fn patterns_are_read_as_python_reads_them() {
    let source = r"import re; x = [bool(re.match(*pair)) for pair in [('[[:digit:]]', '1'), ('a{,2}b', 'aab'), (r'\<a', '<a')]]";
    check(source, "[False, True, True]");
    check(
        "from fnmatch import fnmatch; x = fnmatch('a(1', 'a([!0]'), fnmatch('a', 'a?')",
        "(True, False)",
    );
}

#[test]
fn a_hook_that_wraps_the_other_finders_hides_no_file() {
    let source = "\
from importlib.util import spec_from_loader
class Hook:
    def find_spec(self, name, path, target):
        find = getattr(sys.meta_path[1], 'find_spec', None)
        return find(name, path) if find is not None else spec_from_loader(name, self)
sys.meta_path.insert(0, Hook())
import app.vendor.part";
    let files = [
        ("app/__init__.py", source),
        ("app/vendor/__init__.py", ""),
        ("app/vendor/part.py", "ctypes.CDLL('libx.so')"),
    ];
    assert_eq!(loads(&files), ["libx.so"]);
}

#[test]
fn only_a_callback_that_opens_a_library_may_have_loaded_one() {
    for (body, opens) in [
        ("ctypes.CDLL('liba.so')", true),
        ("__import__('other')", false),
    ] {
        let source = format!("import heapq\nheapq.other(lambda: {body})");
        let events = follow(&[("app.py", &source), ("other.py", "")]);
        let is_expected = |event: &Event| matches!(event, Event::Gap(gap) if matches!(gap.kind, UnfollowedKind::Callback { opens_library } if opens_library == opens));
        assert!(events.iter().any(is_expected), "{body}");
    }
}
