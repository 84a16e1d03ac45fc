//! `[[package]]`, NumPy's marks, and the tables of `stand-ins.toml`.

use super::binary::Binary;
use super::examples::{data_file, entries, examples, examples_in, text};
use super::scene::{GONE, Scene};
use crate::fix::tests::layout::{CATALOG, SITE};
use crate::judge::Severity;

/// A package that the catalog does not know.
const STRANGER: &str = "stranger";

fn importing(module: &str, code: &str) -> Scene {
    let scene = Scene::with_python().entry(module);
    scene.source(&format!("{module}/__init__.py"), code)
}

/// The package's `code` has the `PATH` of a library that needs [`GONE`].
fn opening(module: &str, library: &str, code: &str) -> Scene {
    let path = format!("{SITE}/{module}/{library}");
    let code = format!(
        "import ctypes, os\nPATH = os.path.join(os.path.dirname(__file__), {library:?})\n{code}"
    );
    importing(module, &code).binary(&path, Binary::library(library).needing(GONE))
}

#[test]
fn a_package_fails_without_what_it_needs_though_it_swallows_the_error() {
    let code = "try:\n    ctypes.CDLL(PATH)\nexcept OSError:\n    pass";
    for package in &CATALOG.packages {
        let symptom = package.symptom.as_deref().unwrap_or_default();
        for library in examples(&package.needs) {
            for module in examples(&package.module) {
                let scene = opening(&module, &library, code);
                scene.lint(&module).has(Severity::Error, &[GONE, symptom]);
                scene.plain(GONE).lint(&module).is_clean();
            }
            opening(STRANGER, &library, code)
                .lint(STRANGER)
                .has_no_error();
        }
    }
}

#[test]
fn the_functions_that_users_call_after_an_import_are_called() {
    for package in &CATALOG.packages {
        for function in &package.calls {
            let code = format!("def {function}():\n    ctypes.CDLL(PATH)");
            for module in examples(&package.module) {
                let scene = opening(&module, "libcore.so", &code);
                scene.lint(&module).has(Severity::Error, &[GONE]);
                scene.plain(GONE).lint(&module).is_clean();
            }
            opening(STRANGER, "libcore.so", &code)
                .lint(STRANGER)
                .has_no_error();
        }
    }
}

fn with_late_extension(module: &str, library: &str) -> Scene {
    let extension = Binary::extension("_late").needing(library);
    importing(module, "")
        .binary(&format!("{SITE}/{module}/_late.abi3.so"), extension)
        .binary(
            &format!("{SITE}/{module}/{library}"),
            Binary::library(library),
        )
}

#[test]
fn a_late_extension_finds_what_its_package_preloads() {
    for package in &CATALOG.packages {
        for library in examples(&package.preloads) {
            for module in examples(&package.module) {
                with_late_extension(&module, &library)
                    .lint(&module)
                    .is_clean();
            }
            let stranger = with_late_extension(STRANGER, &library).lint(STRANGER);
            stranger.has(Severity::Warning, &["unreachable-library", &library]);
        }
    }
}

#[test]
fn every_abi_of_numpy_is_served_by_its_own_releases() {
    let numpy = data_file("numpy.toml");
    let package = text(&numpy["package"]);
    let init = format!("{package}/__init__.py");
    let mut next_major = None;
    for abi in entries(&numpy["abi"]) {
        let major = abi["major"].as_integer().unwrap();
        let extension = Binary::extension("_core")
            .holding(text(&numpy["imports-api"]))
            .holding(text(&numpy["gives-up"]))
            .holding(text(&abi["mark"]))
            .holding(&format!("{}{major}.5)", text(&numpy["oldest"])));
        let scene = importing(STRANGER, "from . import _core")
            .binary(&format!("{SITE}/{STRANGER}/_core.abi3.so"), extension)
            .source(&init, "");
        let served = format!("{major}.5");
        let mut releases = vec![served.clone(), format!("{major}.4")];
        releases.extend(next_major.map(|next| format!("{next}.0")));
        for release in releases {
            let scene = scene.clone().package(package, &release, &[&init], &[]);
            let outcome = scene.lint(&format!("built for {served}, run with {release}"));
            if release == served {
                outcome.is_clean();
            } else {
                outcome.has(Severity::Error, &["abi-mismatch", text(&numpy["message"])]);
            }
        }
        next_major = Some(major);
    }
}

/// What a user of each stand-in writes to open the library at `PATH`, or to find it by way of that module.
fn use_of(module: &str) -> &'static str {
    match module {
        "cffi" => "import cffi\ncffi.FFI().dlopen(PATH)",
        "_cffi_backend" => "import _cffi_backend\n_cffi_backend.load_library(PATH, 0)",
        "cuda.pathfinder" => {
            "import cuda.pathfinder as finder\nfinder.load_nvidia_dynamic_lib('core')"
        }
        "torch" => "import torch\ntorch.ops.load_library(PATH)",
        "importlib_metadata" => {
            "import importlib_metadata as info\nif info.version('stranger') == '1.0':\n    ctypes.CDLL(PATH)"
        }
        "importlib_resources" => {
            "import importlib_resources as data\nctypes.CDLL(str(data.files('stranger') / 'lib/libcore.so'))"
        }
        "pkg_resources" => {
            "import pkg_resources as data\nctypes.CDLL(data.resource_filename('stranger', 'lib/libcore.so'))"
        }
        _ => panic!("say how the stand-in for {module} is used"),
    }
}

#[test]
fn every_stand_in_leads_to_the_library_that_its_user_opens() {
    for stand_in in entries(&data_file("stand-ins.toml")["stand-in"]) {
        for module in examples_in(&stand_in["module"]) {
            let backend = format!("{SITE}/_cffi_backend.abi3.so");
            let mut scene = opening(STRANGER, "lib/libcore.so", use_of(&module))
                .binary(&backend, Binary::extension("_cffi_backend"));
            let mut requires = Vec::new();
            match text(&stand_in["when"]) {
                "always" => scene = scene.source(&format!("{}.py", module.replace('.', "/")), ""),
                "absent" => requires.push(module.as_str()),
                _ => {}
            }
            let mut scene = scene.package(STRANGER, "1.0", &["stranger/__init__.py"], &requires);
            if !requires.is_empty() {
                scene = scene.into_wheel();
            }
            scene.lint(&module).has(Severity::Error, &[GONE]);
            let library = format!("{SITE}/{STRANGER}/lib/libcore.so");
            let healthy = scene.binary(&library, Binary::library("libcore.so"));
            healthy.lint(&module).is_clean();
        }
    }
}

#[test]
fn a_load_through_a_helper_is_charged_to_its_caller() {
    let helper = "import ctypes\ndef load(path):\n    ctypes.CDLL(path)";
    let mut modules = examples(&CATALOG.python.load_helpers);
    modules.push("unlisted.helper".to_owned());
    for module in modules {
        let file = format!("{}.py", module.replace('.', "/"));
        let code = format!("import {module} as helper\nhelper.load({GONE:?})");
        let outcome = importing(STRANGER, &code)
            .source(&file, helper)
            .lint(&module);
        let asker = if module.starts_with("unlisted") {
            &file
        } else {
            "stranger/__init__.py"
        };
        outcome.has(Severity::Error, &[&format!("{SITE}/{asker} |"), GONE]);
    }
}

#[test]
fn a_registrar_only_keeps_the_functions_that_it_hands_to_compiled_code() {
    let code = format!(
        "import ctypes, _compiled\nname = {GONE:?}\ndef later():\n    global name\n    name = 'libc.so.6'\n\
         _compiled.register(later)\nctypes.CDLL(name)"
    );
    let mut modules = examples(&CATALOG.python.function_registrars);
    modules.push(STRANGER.to_owned());
    for module in modules {
        let outcome = importing("user", &format!("import {module}"))
            .source(&format!("{}/__init__.py", module.replace('.', "/")), &code)
            .binary(
                &format!("{SITE}/_compiled.abi3.so"),
                Binary::extension("_compiled"),
            )
            .lint(&module);
        if module == STRANGER {
            outcome.has_no_error();
        } else {
            outcome.has(Severity::Error, &[GONE]);
        }
    }
}
