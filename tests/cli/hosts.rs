//! Runtimes other than Python, and plugins that configuration names.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY, PROGRAM};

fn lint(scratch: &Scratch, program: &Elf, files: Files) -> Linter {
    let image =
        Image::new(&[PROGRAM]).layer(files.file(&PROGRAM[1..], program.program()).with_parents());
    layoutlint(&["image", &image.layout(scratch)])
}

#[test]
fn a_plugin_that_a_list_names_must_be_there() {
    require!(Compiler);
    let openssl = "openssl_conf = init\n[init]\nproviders = all\n[all]\ndefault = d\nfips = f\n[d]\nactivate = 1\n[f]\nactivate = 1\n";
    let manifest = r#"{"ICD": {"library_path": "libsoft.so"}}"#;
    for (library, list, text, plugin) in [
        (
            "libvulkan.so.1",
            "usr/share/vulkan/icd.d/soft.json",
            manifest,
            "libsoft.so",
        ),
        (
            "libEGL.so.1",
            "usr/share/glvnd/egl_vendor.d/soft.json",
            manifest,
            "libsoft.so",
        ),
        (
            "libOpenCL.so.1",
            "etc/OpenCL/vendors/soft.icd",
            "libsoft.so\r\n",
            "libsoft.so",
        ),
        (
            "libcrypto.so.3",
            "etc/ssl/openssl.cnf",
            openssl,
            "ossl-modules/fips.so",
        ),
    ] {
        let (scratch, program) = (Scratch::new(), Elf::needing(&[library]));
        let files = Files::new()
            .file(
                &format!("usr/lib/{library}"),
                Elf::default().library(library),
            )
            .file(list, text);
        lint(&scratch, &program, files.clone())
            .report()
            .assert_only("missing-plugin", plugin);
        lint(
            &scratch,
            &program,
            files.file(&format!("usr/lib/{plugin}"), sample::library()),
        )
        .report()
        .assert_clean();
    }
}

#[test]
fn glibc_opens_what_its_callers_need() {
    require!(Compiler);
    let scratch = Scratch::new();
    let calling = |name: &str| Elf {
        source: format!("void {name}(void *); void *kept = {name};"),
        ..Elf::default()
    };
    let services = |list: &str| Files::new().file("etc/nsswitch.conf", format!("passwd: {list}\n"));
    lint(&scratch, &calling("getpwuid"), services("sss"))
        .report()
        .assert_only("missing-plugin", "libnss_sss.so.2");
    lint(
        &scratch,
        &calling("getpwuid"),
        services("sss [NOTFOUND=continue] files"),
    )
    .report()
    .assert_clean();
    lint(&scratch, &Elf::default(), services("sss"))
        .report()
        .assert_clean();
    lint(&scratch, &calling("pthread_exit"), Files::new())
        .report()
        .assert_only("missing-plugin", "libgcc_s.so.1");
}

#[test]
fn the_platform_plugin_that_qt_is_told_to_use_must_be_there() {
    require!(Compiler);
    let (scratch, name) = (Scratch::new(), "libQt6Gui.so.6");
    let files = Files::new()
        .file(&format!("usr/lib/{name}"), Elf::default().library(name))
        .file(
            "usr/lib/qt6/plugins/platforms/libqoffscreen.so",
            sample::library(),
        );
    let with = |platform: &str| {
        lint(&scratch, &Elf::needing(&[name]), files.clone())
            .args(&[format!("--env=QT_QPA_PLATFORM={platform}")])
            .report()
    };
    with("wayland;offscreen").assert_clean();
    with("").assert_clean();
    with("wayland").assert_only("missing-plugin", "libqwayland.so");
}

#[test]
fn a_library_that_asks_where_it_lies_finds_its_plugins_there() {
    require!(Compiler);
    let scratch = Scratch::new();
    let with = |source: &str| {
        let host = Elf {
            dlopen: vec![vec![LIBRARY.to_owned()]],
            source: source.to_owned(),
            ..Elf::default()
        };
        let files = Files::new()
            .file("opt/lib/libhost.so", host.library("libhost.so"))
            .file(&format!("opt/lib/plugins/{LIBRARY}"), sample::library());
        lint(
            &scratch,
            &Elf::needing(&["libhost.so"]).runpath("/opt/lib"),
            files,
        )
        .report()
    };
    with("int dladdr(); void *kept = dladdr;").assert_clean();
    with("").assert_only("unreachable-library", LIBRARY);
}

fn jll(files: Files, name: &str, uses: &str, product: &str, elf: &Elf) -> Files {
    let package = format!("depot/packages/{name}_jll/slug");
    let wrapper = format!(
        "{uses}\nJLLWrappers.@init_library_product(\n  own,\n  \"lib/{product}\",\n  RTLD_LAZY | RTLD_DEEPBIND,\n)\n"
    );
    files
        .file(
            &format!("{package}/Artifacts.toml"),
            format!("[[{name}]]\narch = 'x86_64'\nlibc = 'glibc'\ngit-tree-sha1 = '{name}'\n"),
        )
        .file(
            &format!("{package}/src/wrappers/x86_64-linux-gnu.jl"),
            wrapper,
        )
        .file(
            &format!("depot/artifacts/{name}/lib/{product}"),
            elf.library(product),
        )
}

#[test]
fn a_jll_package_counts_on_those_that_it_uses() {
    require!(Compiler);
    let (scratch, quill) = (
        Scratch::new(),
        jll(Files::new(), "Quill", "", LIBRARY, &Elf::default()),
    );
    let with = |uses| {
        lint(
            &scratch,
            &Elf::default(),
            jll(
                quill.clone(),
                "Press",
                uses,
                "libpress.so",
                &Elf::needing(&[LIBRARY]),
            ),
        )
        .report()
    };
    with("using Quill_jll").assert_clean();
    assert_eq!(
        with("").assert_only("unreachable-library", LIBRARY).entries,
        ["using Press_jll"]
    );
}

#[test]
fn a_file_that_its_host_checksums_is_never_patched() {
    require!(Compiler);
    let scratch = Scratch::new();
    let with = |folder: &str| {
        let files = Files::new()
            .file("opt/julia/bin/julia", Elf::default().program())
            .file(
                "opt/julia/share/julia/compiled/v1.12/Press/a.so",
                Elf::needing(&[LIBRARY]).library("a.so"),
            )
            .file(&format!("{folder}/{LIBRARY}"), sample::library());
        lint(&scratch, &Elf::default(), files)
    };
    with("opt/julia/lib/julia").report().assert_clean();
    with("opt/quill")
        .run()
        .prints(&["unreachable-library"])
        .hides(&["patchelf"]);
}
