//! A shared import holds only where its importer has changed nothing that it reads.

use super::{follow, loads};
use crate::interpret::python::Event;

const CONF: &str = "path = 'libusual.so'\nnames = ['libusual.so']\ntable = {'lib': 'libusual.so'}
class Settings: path = 'libusual.so'
def choose(name):\n    global path\n    path = name";

fn loads_of(app: &str, dep: &str) -> Vec<String> {
    loads(&[
        ("app.py", app),
        ("dep.py", dep),
        ("outer.py", "import dep"),
        ("conf/__init__.py", CONF),
        ("conf/part.py", CONF),
        ("/more/plugin.py", "ctypes.CDLL('libother.so')"),
    ])
}

#[test]
fn it_sees_a_change_to_any_object_that_it_reads() {
    for (change, read) in [
        ("conf.path = OTHER", "conf.path"),
        ("conf.choose(OTHER)", "conf.path"),
        ("conf.path = OTHER", "vars(conf)['path']"),
        (
            "conf.extra = OTHER",
            "getattr(conf, 'extra', 'libusual.so')",
        ),
        ("del conf.path", "getattr(conf, 'path', 'libother.so')"),
        ("conf.names.append(OTHER)", "conf.names[-1]"),
        ("conf.table['lib'] = OTHER", "conf.table['lib']"),
        (
            "conf.table['more'] = OTHER",
            "list(conf.table.values())[-1]",
        ),
        ("conf.Settings.path = OTHER", "conf.Settings().path"),
        ("conf.part.path = OTHER", "conf.part.path"),
        ("conf.part.choose(OTHER)", "conf.part.path"),
        (
            "ctypes.util.find_library = lambda name: OTHER",
            "ctypes.util.find_library('x')",
        ),
        ("sys.chosen = OTHER", "sys.chosen"),
        (
            "class Fake: path = OTHER\nsys.modules['conf'] = Fake",
            "__import__('conf').path",
        ),
    ] {
        for imported in ["dep", "outer"] {
            let app =
                format!("import conf.part\nOTHER = 'libother.so'\n{change}\nimport {imported}");
            let dep = format!("import conf.part\nctypes.CDLL({read})");
            assert_eq!(loads_of(&app, &dep), ["libother.so"], "{change}; {read}");
        }
    }
}

#[test]
fn a_change_that_is_taken_back_still_holds_for_what_was_imported_meanwhile() {
    let app = "import conf\nconf.path = 'libother.so'\nimport dep\nconf.path = 'libusual.so'\nimport outer";
    assert_eq!(
        loads_of(app, "import conf\nctypes.CDLL(conf.path)"),
        ["libother.so"]
    );
}

#[test]
fn the_later_of_two_writes_stays() {
    let app = "import conf\nconf.path = 'libfirst.so'\nimport dep\nctypes.CDLL(conf.path)";
    assert_eq!(
        loads_of(app, "import conf\nconf.path = 'libother.so'"),
        ["libother.so"]
    );
}

#[test]
fn it_finds_a_module_in_a_folder_that_the_importer_has_appended() {
    let dep = "try: import plugin\nexcept ImportError: ctypes.CDLL('libusual.so')";
    assert_eq!(
        loads_of("sys.path.append('/more')\nimport dep", dep),
        ["libother.so"]
    );
}

#[test]
fn it_stays_shared_where_the_importer_has_changed_something_else() {
    // Each side runs its own copy of the submodule, so a shared import shows as a second run.
    let runs = |change: &str| {
        let app = format!("import conf, dep_base.part\n{change}\nimport dep");
        let events = follow(&[
            ("app.py", &app),
            ("dep.py", "import conf, dep_base.part\nconf.path"),
            ("conf.py", CONF),
            ("dep_base/__init__.py", ""),
            ("dep_base/part.py", ""),
        ]);
        let is_part =
            |event: &&Event| matches!(event, Event::Source(file) if file.ends_with("part.py"));
        events.iter().filter(is_part).count()
    };
    assert_eq!(
        runs("conf.other = sys.other = 1; conf.names.append(1); sys.path.append('/more')"),
        2
    );
    assert_eq!(runs("conf.path = 1"), 1);
}
