//! What an import's end is put down to, and what is said of code that cannot be followed.

use std::sync::Arc;

use super::{follow, loads};
use crate::catalog::Catalog;
use crate::interpret::in_memory::{SITE, import_app};
use crate::interpret::python::{Blame, CrashKind, Event, Lookup, UnfollowedKind};
use crate::python::Script;
use crate::tree::{Content, File, NodeKind, Tree};

fn blames(source: &str) -> Vec<Blame> {
    let events = follow(&[("app/__init__.py", source), ("/lib/libthere.so", "")]);
    events
        .into_iter()
        .filter_map(|event| {
            if let Event::Crash(crash) = event {
                Some(crash.blame)
            } else {
                None
            }
        })
        .collect()
}

fn load(name: &str) -> Lookup {
    Lookup::Load(name.into())
}

const TRY: &str =
    "def attempt(name):\n    try: return ctypes.CDLL(name)\n    except OSError: return None\n";

#[test]
fn any_of_several_names_would_do_and_an_unrelated_miss_would_not() {
    let source = format!(
        "{TRY}attempt('libother.so')\nif not (attempt('liba.so') or attempt('libb.so')): raise ImportError"
    );
    assert_eq!(
        blames(&source),
        [Blame::AnyOf(vec![load("liba.so"), load("libb.so")])]
    );
    assert_eq!(
        blames(&format!("{TRY}attempt('liba.so')\nraise ImportError")),
        [Blame::Nothing]
    );
    assert_eq!(
        blames(&format!(
            "{TRY}if not (attempt('liba.so') or attempt('libthere.so')): raise ImportError"
        )),
        []
    );
}

#[test]
fn a_library_is_blamed_though_the_next_one_would_fail_too() {
    let source = format!(
        "{TRY}attempt('libother.so')\nfor name in ('liba.so', 'libb.so'):\n    if not attempt(name): raise OSError"
    );
    assert_eq!(blames(&source), [Blame::AllOf(vec![load("liba.so")])]);
}

#[test]
fn code_that_goes_on_without_its_library_stumbles_later() {
    let library = Blame::AnyOf(vec![Lookup::Library("a".into())]);
    assert_eq!(
        blames("ctypes.CDLL(ctypes.util.find_library('a')).known"),
        [library]
    );
    assert_eq!(
        blames(&format!("{TRY}attempt('liba.so').known")),
        [Blame::AnyOf(vec![load("liba.so")])]
    );
    let function = Lookup::Function(Some("/lib/libthere.so".into()), "newer".into());
    assert_eq!(
        blames("lib = ctypes.CDLL('libthere.so')\nlib.known\nlib.newer").last(),
        Some(&Blame::AnyOf(vec![function]))
    );
    assert_eq!(blames("hasattr(ctypes.CDLL('libthere.so'), 'newer')"), []);
}

#[test]
fn a_fallback_through_a_program_that_is_absent_does_not_save_the_import() {
    let source = "import subprocess
path = ctypes.util.find_library('a')
if not path:
    try: path = subprocess.check_output(['/bin/a-config', '--lib']).decode()
    except OSError: pass
ctypes.CFUNCTYPE(None)(('known', ctypes.CDLL(path)))";
    let either = vec![
        Lookup::Library("a".into()),
        Lookup::Data("/bin/a-config".into()),
    ];
    assert_eq!(blames(source), [Blame::AnyOf(either)]);
}

#[test]
fn places_that_depend_on_an_unset_variable_the_home_or_the_script_hold_nothing() {
    for place in [
        "os.getenv('UNSET') + '/liba.so'",
        "os.path.expanduser('~/a')",
        "sys.modules['__main__'].__file__",
    ] {
        let source = format!("try: ctypes.CDLL({place})\nexcept Exception: ctypes.CDLL('liba.so')");
        assert_eq!(
            loads(&[("app.py", &source)]).last().map(String::as_str),
            Some("liba.so"),
            "{place}"
        );
    }
}

#[test]
fn a_packages_own_module_is_told_from_a_requirement() {
    assert_eq!(
        blames("from . import _core"),
        [Blame::AnyOf(vec![Lookup::Module("app._core".into())])]
    );
    assert_eq!(
        blames("import requests"),
        [Blame::AnyOf(vec![Lookup::Requirement("requests".into())])]
    );
}

#[test]
fn a_statement_without_an_end_is_listed_and_the_next_is_followed() {
    for endless in [
        "while True: pass",
        "def f(): f()\nf()",
        "s = ['a']\nwhile s: s = [s, s]",
    ] {
        let source = format!("{endless}\nctypes.CDLL('liba.so')");
        let is_gap = |event: &Event| matches!(event, Event::Gap(gap) if matches!(gap.kind, UnfollowedKind::TooMuchCode));
        assert!(
            follow(&[("app.py", &source)]).iter().any(is_gap),
            "{endless}"
        );
        assert_eq!(loads(&[("app.py", &source)]), ["liba.so"], "{endless}");
    }
}

#[test]
fn a_load_from_an_unknown_folder_keeps_its_file_name() {
    let events = follow(&[(
        "app.py",
        "import tool\nctypes.CDLL(os.path.join(tool.folder(), 'liba.so'))",
    )]);
    let names_the_file = |event: &Event| matches!(event, Event::Gap(gap) if matches!(gap.kind, UnfollowedKind::UnknownLibrary(Some(name)) if name == "liba.so"));
    assert!(events.iter().any(names_the_file), "{events:?}");
}

#[test]
fn nothing_is_absent_that_unseen_code_may_supply() {
    let lazy = "def __getattr__(name):\n    import lazy.part\n    return lazy.part.thing";
    let namespace = "import sys, types, os; p = os.path.join(sys._getframe(1).f_locals['sitedir'], 'space'); \
        m = sys.modules.setdefault('space', types.ModuleType('space')); m.__dict__.setdefault('__path__', []).append(p)\n";
    let metaclass = "class Strict(type):
    def __new__(cls, name, bases, members):
        if '__annotations__' in members or '__classcell__' in members: raise ImportError
        return type.__new__(cls, name, bases, members)
class Plain(metaclass=Strict): pass";
    let layouts: [&[(&str, &str)]; 5] = [
        &[
            ("app.py", "from lazy import thing"),
            ("lazy/__init__.py", lazy),
            ("lazy/part.py", "thing = set().__rxor__"),
        ],
        &[
            ("app.py", "from fast.kinds import Added"),
            ("fast/__init__.py", "from . import _core"),
            ("fast/_core.abi3.so", ""),
            ("fast/kinds.py", ""),
        ],
        &[
            ("app.py", "import space.part"),
            ("space-nspkg.pth", namespace),
            ("space/part.py", ""),
        ],
        &[("app.py", metaclass)],
        &[(
            "app.py",
            "import decimal\nif not isinstance(None, decimal.Anything): raise ImportError",
        )],
    ];
    for files in layouts {
        let events = follow(files);
        let certain = events.iter().find(|event| match event {
            Event::Crash(crash) => crash.kind == CrashKind::Raised || crash.blame != Blame::Open,
            _ => false,
        });
        assert!(certain.is_none(), "{files:?}: {certain:?}");
    }
}

#[test]
fn a_module_that_has_failed_often_unseen_still_ends_the_import_that_needs_it() {
    let app = "for _ in range(9):\n    if os.getpid() % 2: import app.part\nimport app.part";
    let events = follow(&[("app/__init__.py", app), ("app/part.py", "import gone")]);
    let gone = Blame::AnyOf(vec![Lookup::Requirement("gone".into())]);
    assert!(
        events
            .iter()
            .any(|event| matches!(event, Event::Crash(crash) if crash.blame == gone))
    );
}

#[test]
fn a_class_whose_metaclass_is_cut_short_inherits_no_data_for_certain() {
    let base = "class Placeholder:
    def check(self): raise ImportError
def finish(cls): cls.validator = None
class Meta(type):
    def __init__(cls, name, bases, members):
        if bases and unknown():
            for _ in range(9999): pass
            finish(cls)
class Base(metaclass=Meta): validator = Placeholder()
class Model(Base): pass
Model.validator.check()";
    let tree = tree_without_preamble(&format!("from decimal import Decimal as unknown\n{base}"));
    let events = import_app(tree, &Catalog::built_in().unwrap().python);
    assert!(!events.iter().any(Event::is_fatal), "{events:?}");
}

/// The preamble imports `ctypes`, and code that can load is never cut short.
fn tree_without_preamble(source: &str) -> Tree {
    let content = Content::Python(Arc::new(Script::new(source.as_bytes())));
    let file = NodeKind::File(File::new(0, 0o644, content));
    let mut tree = Tree::default();
    tree.insert(&format!("{SITE}/app.py"), file, 0);
    tree
}
