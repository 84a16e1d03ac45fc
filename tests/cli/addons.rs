//! Node's addons and the extensions of Ruby's gems.

use crate::support::Scratch;
use crate::support::elf::{Bytes, Elf};
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};

const NODE: [&str; 2] = ["/usr/bin/node", "/app/server.js"];
const STORE: &str = "app/node_modules/store/build/Release/store.node";
const MACH_O: &[u8] = b"\xcf\xfa\xed\xfe\x0c\0\0\x01";
const AARCH64: u16 = 183;

/// A runtime with ABI 115, as far as its bytes tell.
fn lint(scratch: &Scratch, command: &[&str], files: Files) -> Linter {
    let runtime = Elf {
        source: r#"void *dlsym(void *, const char *);
            void *init(char *path) { return dlsym(dlopen(path, 1), "node_register_module_v115"); }
            void node_module_register(void *record) {}"#
            .to_owned(),
        flags: vec!["-rdynamic".to_owned()],
        ..Elf::default()
    };
    let base = Files::new()
        .file(&command[0][1..], runtime.program())
        .file(&command[1][1..], "require 'pg'\n");
    let image = Image::new(command)
        .layer(base.with_parents())
        .layer(files.with_parents());
    layoutlint(&["image", &image.layout(scratch)])
}

fn exporting(symbol: &str, elf: Elf) -> Bytes {
    let defines = vec![symbol.to_owned()];
    Elf { defines, ..elf }.library("addon")
}

fn napi(elf: Elf) -> Bytes {
    exporting("napi_register_module_v1", elf)
}

fn with_export(abi: u32) -> Bytes {
    exporting(&format!("node_register_module_v{abi}"), Elf::default())
}

fn with_record(abi: i32) -> Bytes {
    let source = format!(
        "void node_module_register(void *);
        static struct {{ int abi; unsigned flags; void *rest[7]; }} record = {{ {abi} }};
        ON_LOAD(enrol) {{ node_module_register(&record); }}"
    );
    let elf = Elf {
        source,
        ..Elf::default()
    };
    elf.library("addon")
}

fn for_arm() -> Bytes {
    napi(Elf {
        machine: Some(AARCH64),
        ..Elf::default()
    })
}

fn for_musl() -> Bytes {
    napi(Elf::needing(&["libc.musl-x86_64.so.1"]))
}

#[track_caller]
fn assert_error(command: &[&str], files: Files, rule: &str, name: &str) {
    let scratch = Scratch::new();
    let linter = lint(&scratch, command, files);
    linter.run().exits(1);
    linter.report().assert_only(rule, name);
}

#[track_caller]
fn assert_clean(command: &[&str], files: Files) {
    lint(&Scratch::new(), command, files)
        .report()
        .assert_clean();
}

#[test]
fn an_addon_must_be_built_for_the_node_that_the_command_runs() {
    require!(Compiler);
    for (addon, rule) in [
        (with_export(127), "abi-mismatch"),
        (with_record(127), "abi-mismatch"),
        (for_musl(), "wrong-platform"),
        (for_arm(), "wrong-platform"),
        (MACH_O.into(), "wrong-platform"),
        (b"MZ\x90\0"[..].into(), "wrong-platform"),
        (napi(Elf::needing(&["libgone.so.1"])), "missing-library"),
    ] {
        assert_error(&NODE, Files::new().file(STORE, addon), rule, "store.node");
    }
    for addon in [
        with_export(115),
        with_record(115),
        with_record(-1),
        napi(Elf::default()),
    ] {
        assert_clean(&NODE, Files::new().file(STORE, addon));
    }
}

#[test]
fn one_of_several_prebuilds_must_fit() {
    require!(Compiler);
    let prebuilds = "app/node_modules/store/prebuilds";
    let others = Files::new()
        .file(&format!("{prebuilds}/darwin-arm64/node.napi.node"), MACH_O)
        .file(
            &format!("{prebuilds}/linux-arm64/node.napi.node"),
            for_arm(),
        )
        .file(&format!("{prebuilds}/linux-x64/node.musl.node"), for_musl())
        .file(
            &format!("{prebuilds}/linux-x64/node.abi108.node"),
            with_export(108),
        );
    assert_error(&NODE, others.clone(), "abi-mismatch", "abi108");
    let android = napi(Elf::needing(&["liblog.so"]));
    let all = others
        .file(&format!("{prebuilds}/android-x64/node.napi.node"), android)
        .file(
            &format!("{prebuilds}/linux-x64/node.abi115.node"),
            with_export(115),
        );
    assert_clean(&NODE, all);
}

#[test]
fn one_of_the_packages_per_platform_must_fit() {
    require!(Compiler);
    let manifest =
        r#"{"optionalDependencies": {"@store/linux-x64-gnu": "1", "@store/linux-x64-musl": "1"}}"#;
    let files = Files::new()
        .file("app/package.json", r#"{"dependencies": {"store": "1"}}"#)
        .file("app/node_modules/store/package.json", manifest)
        .file(
            "app/node_modules/@store/linux-x64-musl/store.node",
            for_musl(),
        );
    assert_error(&NODE, files.clone(), "wrong-platform", "musl");
    let fitting = "app/node_modules/@store/linux-x64-gnu/store.node";
    assert_clean(&NODE, files.file(fitting, napi(Elf::default())));
}

#[test]
fn an_addon_that_the_application_does_not_depend_on_is_no_error() {
    require!(Compiler);
    for manifest in [
        r#"{"dependencies": {"web": "1"}, "devDependencies": {"store": "1"}}"#,
        r#"{"dependencies": {"web": "1"}, "optionalDependencies": {"store": "1"}}"#,
    ] {
        let scratch = Scratch::new();
        let files = Files::new()
            .file("app/package.json", manifest)
            .file(STORE, with_export(127));
        let linter = lint(&scratch, &NODE, files);
        linter.run().exits(0);
        linter.report().assert_only("abi-mismatch", "store.node");
    }
    let files = Files::new()
        .file(
            "app/node_modules/bufferutil/build/Release/util.node",
            for_arm(),
        )
        .file("app/node_modules/keychain/lib/keychain.node", MACH_O);
    assert_clean(&NODE, files);
}

#[test]
fn a_runner_starts_the_application_in_the_working_folder() {
    require!(Compiler);
    for (script, status) in [
        ("/usr/lib/node_modules/npm/bin/npm-cli.js", 1),
        ("/opt/yarn/bin/yarn.js", 1),
        ("/opt/tool/main.js", 0),
    ] {
        let scratch = Scratch::new();
        let files = Files::new().file(STORE, with_export(127));
        let linter = lint(&scratch, &[NODE[0], script], files).args(&["--workdir", "/app"]);
        linter.run().exits(status);
        linter.args(&["--mount", "/app"]).run().exits(0);
    }
}

#[test]
fn the_extension_of_a_gem_must_load() {
    require!(Compiler);
    let ruby = ["/usr/bin/ruby3.1", "/app/main.rb"];
    let gem = "usr/local/bundle/gems/pg-1.5.4/lib";
    let for_ruby_3_0 = exporting(
        "Init_pg_ext",
        Elf::needing(&["libruby.so.3.0", "libpq.so.5"]),
    );
    let extension = exporting("Init_pg_ext", Elf::needing(&["libpq.so.5"]));
    let files = Files::new()
        .file(&format!("{gem}/3.0/pg_ext.so"), for_ruby_3_0)
        .file(&format!("{gem}/3.1/pg_ext.so"), extension);
    assert_error(&ruby, files.clone(), "missing-library", "libpq.so.5");
    let library = Elf::default().library("libpq.so.5");
    assert_clean(&ruby, files.file("usr/lib/libpq.so.5", library));
}

#[test]
fn only_a_gem_that_the_command_uses_is_an_error() {
    require!(Compiler);
    let ruby = ["/usr/bin/ruby3.1", "/app/main.rb"];
    let extension = exporting("Init_pg_ext", Elf::needing(&["libpq.so.5"]));
    let gem = Files::new().file("usr/local/bundle/gems/pg-1.5.4/lib/pg_ext.so", extension);
    let with_pg = "GEM\n  specs:\n    pg (1.5.4)\n";
    let without_pg = "GEM\n  specs:\n    rack (3.0.8)\n      pg (>= 1)\n";
    for (script, lock, status) in [
        ("require \"pg\" # the store\n", None, 1),
        ("#!/usr/bin/ruby3.1\nrequire('pg')\n", None, 1),
        ("require 'json'\n", None, 0),
        ("require 'pg' if ENV['DB']\n", None, 0),
        ("begin\n  require 'pg'\nrescue LoadError\nend\n", None, 0),
        ("", Some(("app/Gemfile.lock", with_pg)), 1),
        ("", Some(("srv/Gemfile.lock", with_pg)), 1),
        ("", Some(("opt/Gemfile.lock", with_pg)), 0),
        ("require 'pg'\n", Some(("app/Gemfile.lock", without_pg)), 0),
    ] {
        let mut files = gem.clone().file("app/main.rb", script).file("srv/data", "");
        if let Some((path, text)) = lock {
            files = files.file(path, text);
        }
        let scratch = Scratch::new();
        let linter = lint(&scratch, &ruby, files).args(&["--workdir", "/srv"]);
        linter.run().exits(status);
        linter.report().assert_only("missing-library", "libpq.so.5");
    }
}
