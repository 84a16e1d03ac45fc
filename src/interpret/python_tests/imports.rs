//! How modules and libraries are found.

use super::loads;

#[test]
fn a_function_is_followed_whatever_it_says() {
    let source = format!(
        "def quiet(f, n):\n    '{}'\n    return f(n)\nquiet(ctypes.CDLL, 'liba.so')",
        "words ".repeat(9000)
    );
    assert_eq!(loads(&[("app.py", &source)]), ["liba.so"]);
}

#[test]
fn folders_are_walked_and_packages_give_their_files() {
    let source = "import importlib.metadata as m, importlib.resources as r, pkgutil
for top, _, names in os.walk(here + '/plugins'):
    for name in names: ctypes.CDLL(os.path.join(top, name))
ctypes.CDLL(m.distribution('My.Core').locate_file('core/libcore.so'))
with r.as_file(r.files('app') / 'libown.so') as path: ctypes.CDLL(path)
for info in pkgutil.iter_modules(__path__, 'app.'): __import__(info.name)";
    let files = [
        ("app/__init__.py", source),
        ("app/plugins/a/libp.so", ""),
        ("app/_x.abi3.so", ""),
        ("my_core-1.dist-info/METADATA", ""),
    ];
    assert_eq!(
        loads(&files),
        [
            "app/plugins/a/libp.so",
            "core/libcore.so",
            "app/libown.so",
            "app/_x.abi3.so"
        ]
    );
}

#[test]
fn a_hook_that_a_pth_file_installs_picks_the_build() {
    let hook = "import importlib.util
class Finder:
    def find_spec(self, name, path, target=None):
        if name == 'fast': return importlib.util.spec_from_file_location(name, here + '/fast.' + os.environ['SET'] + '.so')
sys.meta_path.append(Finder())";
    assert_eq!(
        loads(&[
            ("hook.py", hook),
            ("a.pth", "import hook\n"),
            ("app.py", "import fast")
        ]),
        ["fast.yes.so"]
    );
}

#[test]
fn a_package_may_have_its_path_from_its_class() {
    let app = "import types
class Lazy(types.ModuleType):
    __path__ = [here + '/parts']
sys.modules['lazy'] = Lazy('lazy')
import lazy.part";
    assert_eq!(
        loads(&[
            ("app.py", app),
            ("parts/part.py", "ctypes.CDLL('libpart.so')")
        ]),
        ["libpart.so"]
    );
}

#[test]
fn a_shared_import_is_run_anew_where_the_importer_has_changed_what_it_reads() {
    let core = (
        "core.py",
        "ctypes.CDLL(os.environ.get('PICK', 'libusual.so'))",
    );
    assert_eq!(loads(&[core, ("app.py", "import core")]), ["libusual.so"]);
    assert_eq!(
        loads(&[
            core,
            ("app.py", "os.environ['PICK'] = 'libother.so'\nimport core")
        ]),
        ["libother.so"]
    );
    let listing = (
        "core.py",
        "for name, value in os.environ.items(): ctypes.CDLL(value)",
    );
    assert_eq!(
        loads(&[
            listing,
            ("app.py", "os.environ['PICK'] = 'libother.so'\nimport core")
        ]),
        ["libother.so", "yes"]
    );
}

#[test]
fn packages_that_import_each_other_run_in_the_order_of_this_process() {
    let app = (
        "app/__init__.py",
        "from core import name\nctypes.CDLL(name)",
    );
    assert_eq!(
        loads(&[
            app,
            ("app/part.py", ""),
            ("core.py", "import app.part\nname = 'liba.so'")
        ]),
        ["liba.so"]
    );
}

#[test]
fn the_catalogs_stand_ins_load_as_their_packages_do() {
    let of = |source| {
        loads(&[
            ("app.py", source),
            ("/lib/libz.so.1", ""),
            ("nvidia/nvrtc/lib/libnvrtc.so.12", ""),
            ("cffi.py", ""),
            ("_cffi_backend.abi3.so", ""),
            ("cuda/pathfinder.py", ""),
            ("pkg_resources.py", ""),
            ("importlib_resources.py", ""),
            ("importlib_metadata.py", ""),
        ])
    };
    assert_eq!(
        of("import cffi\ncffi.FFI().dlopen('z')"),
        ["_cffi_backend.abi3.so", "libz.so.1"]
    );
    assert_eq!(
        of("import _cffi_backend\n_cffi_backend.FFI('m').dlopen('z')"),
        ["_cffi_backend.abi3.so", "z"]
    );
    assert_eq!(
        of("import pkg_resources as r\nctypes.CDLL(r.resource_filename('app', 'a.so'))"),
        ["a.so"]
    );
    assert_eq!(
        of("import importlib_resources as r\nctypes.CDLL(r.files('app') / 'a.so')"),
        ["a.so"]
    );
    assert_eq!(
        of(
            "import importlib_metadata as m\ntry: m.version('a')\nexcept ImportError: ctypes.CDLL('a.so')"
        ),
        ["a.so"]
    );
    let twice =
        "from cuda.pathfinder import load_nvidia_dynamic_lib as load\nload('nvrtc'); load('nvrtc')";
    assert_eq!(of(twice), ["nvidia/nvrtc/lib/libnvrtc.so.12"]);
}

#[test]
fn both_sides_of_an_undecided_condition_are_taken_and_what_follows_is_certain() {
    let source =
        "import random\nif random.random():\n    ctypes.CDLL('liba.so')\n    name = 'libb.so'\nelse:\n    name = None
if name: ctypes.CDLL(name)\nctypes.CDLL('libc.so')";
    assert_eq!(
        loads(&[("app.py", source), ("/lib/liba.so", "")]),
        ["liba.so?", "libb.so?", "libc.so"]
    );
}

#[test]
fn a_distribution_is_found_by_any_spelling_of_its_name() {
    let source = "
from importlib.metadata import PackageNotFoundError, version
for name in ['My.Tool', 'my-tool', 'old', 'my']:
    try:
        ctypes.CDLL(f'lib{version(name)}.so')
    except PackageNotFoundError:
        ctypes.CDLL('none.so')
";
    let files = [
        ("app.py", source),
        ("my_tool-1.egg-info/PKG-INFO", ""),
        ("my_tool-2.dist-info/METADATA", ""),
        ("Old-3.egg-info/PKG-INFO", ""),
    ];
    assert_eq!(loads(&files), ["lib2.so", "lib2.so", "lib3.so", "none.so"]);
}
