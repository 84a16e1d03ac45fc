//! The `sys.path` on which an image's Python looks for modules, and what it can read there.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::layoutlint;
use crate::support::service::Expected::{Clean, Error};
use crate::support::service::{MAYBE_NO_STOCK, NO_STOCK, SHOP, SITE, Service, Table};
use crate::support::wheel::Wheel;

fn shop(options: &str) -> Service {
    Service::new(&format!("python3 {options} shop.py")).file("shop.py", SHOP)
}

/// The least of a standard library, whose `site.py` has this text.
fn with_library(mut service: Service, site: &str) -> Service {
    for module in [
        "os",
        "encodings/__init__",
        "encodings/aliases",
        "encodings/utf_8",
        "importlib/__init__",
    ] {
        service = service.file(&format!("/usr/lib/python3.11/{module}.py"), "");
    }
    service.file("/usr/lib/python3.11/site.py", site)
}

#[test]
fn site_py_decides_which_folders_are_searched() {
    require!(Compiler);
    let debian = with_library(shop(""), r#"NAME = "dist-packages""#);
    let plain = with_library(shop(""), r#"NAME = "site-packages""#);
    let mut table = Table::default();
    for (folder, on_debian, on_plain) in [
        ("/usr/local/lib/python3.11/dist-packages", Clean, NO_STOCK),
        ("/usr/lib/python3/dist-packages", Clean, NO_STOCK),
        (
            "/usr/local/lib/python3.11/site-packages",
            NO_STOCK,
            NO_STOCK,
        ),
        (SITE, NO_STOCK, Clean),
    ] {
        let stock = format!("{folder}/stock.py");
        table.case(debian.clone().file(&stock, ""), on_debian);
        table.case(plain.clone().file(&stock, ""), on_plain);
    }
    table.check();
}

#[test]
fn variables_and_options_change_the_search_path() {
    require!(Compiler);
    const ROOTS: &str = "/root/.local/lib/python3.11/site-packages/stock.py";
    const OTHERS: &str = "/opt/user/lib/python3.11/site-packages/stock.py";
    let accounts = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n";
    let mut table = Table::default();
    for (options, variable, user, stock, expected) in [
        ("", "A=", "", ROOTS, Clean),
        ("", "A=", "app", ROOTS, NO_STOCK),
        ("", "HOME=/root", "app", ROOTS, Clean),
        ("", "HOME=/tmp", "", ROOTS, NO_STOCK),
        ("-s", "A=", "", ROOTS, NO_STOCK),
        ("", "PYTHONNOUSERSITE=1", "", ROOTS, NO_STOCK),
        ("", "PYTHONUSERBASE=/opt/user", "", ROOTS, NO_STOCK),
        ("", "PYTHONUSERBASE=/opt/user", "", OTHERS, Clean),
        ("", "A=", "", OTHERS, NO_STOCK),
        ("", "PYTHONSAFEPATH=1", "", "stock.py", NO_STOCK),
        ("", "PYTHONSAFEPATH=", "", "stock.py", Clean),
        ("-E", "PYTHONSAFEPATH=1", "", "stock.py", Clean),
        ("-P", "A=", "", "stock.py", NO_STOCK),
        ("-I", "A=", "", "stock.py", NO_STOCK),
        ("", "PYTHONPATH=/none:lib", "", "lib/stock.py", Clean),
        ("-E", "PYTHONPATH=lib", "", "lib/stock.py", NO_STOCK),
        ("", "PYTHONHOME=/opt/user", "", OTHERS, MAYBE_NO_STOCK),
    ] {
        let service = shop(options).env(variable).set("User", user);
        table.case(
            service.file("/etc/passwd", accounts).file(stock, ""),
            expected,
        );
    }
    table.case(shop("-S").file(&format!("{SITE}/stock.py"), ""), NO_STOCK);
    table.check();
}

fn zip(path: &str, source: &str) -> Vec<u8> {
    Wheel::new("bundle", Files::new().file(path, source)).zip()
}

#[test]
fn a_zip_is_searched_like_a_folder() {
    require!(Compiler);
    let mut table = Table::default();
    for (entry, member, expected) in [
        ("lib.zip", "stock.py", Clean),
        ("lib.zip", "other.py", NO_STOCK),
        ("lib.zip/inner", "inner/stock.py", Clean),
        ("lib.zip", "inner/stock.py", NO_STOCK),
    ] {
        let service = shop("").env(&format!("PYTHONPATH={entry}"));
        table.case(service.file("lib.zip", zip(member, "")), expected);
    }
    for options in ["", "-I"] {
        let archive = Service::new(&format!("python3 {options} shop.pyz"))
            .file("shop.pyz", zip("__main__.py", SHOP));
        table.twins(archive, NO_STOCK, &format!("{SITE}/stock.py"));
        let folder =
            Service::new(&format!("python3 {options} shop")).file("shop/__main__.py", SHOP);
        table.twins(folder, NO_STOCK, "shop/stock.py");
    }
    table.check();
}

/// What setuptools writes, less its handling of namespace packages.
const FINDER: &str = "
import sys
from importlib.util import spec_from_file_location
MAPPING = {'shop': 'PROJECT/shop'}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return spec_from_file_location(name, MAPPING[name] + '/__init__.py')
def install():
    sys.meta_path.append(Finder)
";

/// The files in site-packages of the two kinds of editable install.
fn editable_installs(project: &str) -> [Vec<(&'static str, String)>; 2] {
    let hook = "import __editable___shop_finder; __editable___shop_finder.install()";
    [
        vec![("__editable__.shop.pth", format!("{project}\n"))],
        vec![
            ("__editable__.shop.pth", hook.to_owned()),
            (
                "__editable___shop_finder.py",
                FINDER.replace("PROJECT", project),
            ),
        ],
    ]
}

#[test]
fn a_command_reaches_an_editable_install() {
    require!(Compiler);
    let mut table = Table::default();
    for install in editable_installs("/opt/project") {
        for command in ["python3 -m shop.web", "uvicorn shop.web:app"] {
            let mut service = Service::new(command)
                .with_launcher("uvicorn")
                .file("/opt/project/shop/__init__.py", "")
                .file("/opt/project/shop/web.py", SHOP);
            for (name, text) in &install {
                service = service.file(&format!("{SITE}/{name}"), text);
            }
            table.twins(service, NO_STOCK, &format!("{SITE}/stock.py"));
        }
    }
    table.check();
}

#[test]
fn an_editable_install_of_an_environment_is_under_review() {
    require!(Compiler);
    let scratch = Scratch::new();
    let sources = Files::new()
        .file("pyproject.toml", "")
        .file("conftest.py", "import pytest")
        .file("shop/__init__.py", SHOP);
    for install in editable_installs(&scratch.folder("project", &sources)) {
        let mut files = Files::new()
            .file("pyvenv.cfg", "version = 3.11.2\n")
            .file("bin/python", Elf::default().program());
        for (name, text) in install {
            files = files.file(&format!("lib/python3.11/site-packages/{name}"), text);
        }
        let broken = scratch.folder("venv", &files);
        let healthy = scratch.folder(
            "venv",
            &files.file("lib/python3.11/site-packages/stock.py", ""),
        );
        layoutlint(&["env", &broken])
            .report()
            .assert_only("missing-module", "stock");
        layoutlint(&["env", &healthy]).report().assert_clean();
    }
}

#[test]
fn a_source_must_be_open_to_the_images_user() {
    require!(Compiler);
    let closed = shop("").closed_file("stock.py");
    let mut table = Table::default();
    table.case(closed.clone(), Clean);
    let closed = closed.set("User", "1000");
    let compiled = "__pycache__/stock.cpython-311.pyc";
    table.twins(closed, Error("cannot-start", "stock.py"), compiled);
    let script = Service::new("python3 web.py").closed_file("web.py");
    table.case(script.set("User", "1000"), Error("cannot-start", "web.py"));
    table.case(
        shop("")
            .file("stock.py", "")
            .closed_file("idle.py")
            .set("User", "1000"),
        Clean,
    );
    table.check();
}

#[test]
fn a_standard_library_that_was_cut_away_is_an_error() {
    require!(Compiler);
    let web = Service::new("python3 web.py").file("web.py", "import json");
    let json = "/usr/lib/python3.11/json/__init__.py";
    let mut table = Table::default();
    let trimmed = with_library(web.clone(), "");
    table.twins(trimmed.clone(), Error("missing-module", "json"), json);
    table.twins(
        trimmed.file(json, "import re"),
        Error("missing-module", "re"),
        "/usr/lib/python3.11/re.py",
    );
    let cpython = Elf {
        source: "int Py_BytesMain(void) { return 0; }".to_owned(),
        flags: vec!["-rdynamic".to_owned()],
        ..Elf::default()
    };
    let bare = web.file("/usr/bin/python3.11", cpython.program());
    table.case(with_library(bare.clone(), "").file(json, ""), Clean);
    table.twins(
        bare,
        Error("cannot-start", "python3"),
        "/usr/lib/python311.zip",
    );
    table.check();
}
