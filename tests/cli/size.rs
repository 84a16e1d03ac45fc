//! `size`, `--max-size`, and what `diff` says of sizes.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::release::pure;
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::wheel::Wheel;

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn size(arguments: &[&str]) -> Value {
    let linter = layoutlint(&["size", "--format=json"]).args(arguments);
    linter.run().exits(0).json()
}

fn column(rows: &Value, key: &str) -> Vec<String> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row[key].as_str().unwrap().to_owned())
        .collect()
}

fn bulky() -> Wheel {
    pure("press", &[("press/__init__.py", "")])
        .holding("press/fonts.bin", noise(1, 100_000))
        .holding("press/fonts.bin.1", noise(1, 100_000))
        .holding("press/other.bin", noise(2, 100_000))
        .holding("press/libpress.a", noise(3, 5_000))
        .holding("press/include/press.h", noise(4, 700))
}

#[test]
fn a_wheels_bytes_add_up_and_its_copies_archives_and_headers_are_listed() {
    let scratch = Scratch::new();
    let wheel = bulky();
    let quill = pure("quill", &[("quill.py", "")]);
    let report = size(&[&wheel.write(&scratch), &quill.write(&scratch)]);
    let mut real = 0;
    for wheel in [wheel, quill] {
        let archive = zip::ZipArchive::new(std::io::Cursor::new(wheel.zip())).unwrap();
        real += archive.decompressed_size().unwrap() as u64;
    }
    assert_eq!(report["bytes"], real);
    assert_eq!(column(&report["packages"], "name"), ["press", "quill"]);
    let copies = json!([{ "paths": ["press/fonts.bin", "press/fonts.bin.1"], "bytes": 100_000 }]);
    assert_eq!(report["duplicates"], copies);
    assert_eq!(
        report["static_archives"],
        json!([{ "path": "press/libpress.a", "bytes": 5_000 }])
    );
    assert_eq!(
        report["headers"],
        json!([{ "name": "press", "bytes": 700 }])
    );
}

#[test]
fn a_name_from_the_target_stays_text_in_every_format() {
    let scratch = Scratch::new();
    let wheel = bulky()
        .holding("press/<script>|\u{1b}[2J.a", noise(5, 400_000))
        .write(&scratch);
    for (format, shown) in [
        ("text", "Static archives"),
        ("markdown", "|--:|---|"),
        ("html", "<svg"),
    ] {
        let run = layoutlint(&["size", &wheel, "--format", format])
            .run()
            .exits(0);
        let run = run.prints(&[shown, "400.0 kB"]).hides(&["\u{1b}[2J"]);
        if format == "html" {
            run.hides(&["<script>"]);
        }
    }
}

#[test]
fn device_code_is_counted_by_gpu_and_the_setting_drops_the_others() {
    require!(Compiler);
    let scratch = Scratch::new();
    let module = Elf {
        device_code: vec!["sm_70 sm_90".to_owned()],
        flags: vec!["-g".to_owned()],
        ..Elf::default()
    };
    let wheel = sample::package("ember", &module).write(&scratch);
    let report = size(&[&wheel, "--gpu", "h100"]);
    assert_eq!(column(&report["gpus"], "arch"), ["sm_70", "sm_90"]);
    let others = json!([{
        "package": "ember",
        "bytes": report["gpus"][0]["bytes"],
        "setting": "CMAKE_CUDA_ARCHITECTURES=\"90\"",
    }]);
    assert_eq!(report["for_other_gpus"], others);
    assert_eq!(column(&report["debug"], "path"), ["ember/_core.abi3.so"]);

    let bundled = "libnvjpeg-02b6d700.so.12";
    let wheel = bulky().holding(&format!("press.libs/{bundled}"), module.library(bundled));
    let wheel = wheel
        .with_tag("py3-none-manylinux_2_34_x86_64")
        .write(&scratch);
    assert_eq!(
        size(&[&wheel, "--gpu", "h100"])["for_other_gpus"][0]["setting"],
        Value::Null
    );
}

#[test]
fn what_a_later_layer_removes_or_replaces_is_hidden_and_a_hard_link_is_no_copy() {
    require!(Compiler);
    let first = Files::new()
        .file("build/objects", noise(1, 70_000))
        .file("srv/data", noise(2, 80_000))
        .file("srv/kept", noise(3, 90_000))
        .hard_link("srv/link", "srv/kept");
    let second = Files::new().file(".wh.build", "").file("srv/data", "new");
    let image = sample::healthy_image()
        .layer(first.with_parents())
        .layer(second);
    let scratch = Scratch::new();
    let report = size(&[&image.layout(&scratch)]);
    assert_eq!(report["hidden"], 150_000);
    assert_eq!(report["layers"][3]["hidden"], 150_000);
    assert_eq!(report["duplicates"], json!([]));
}

#[test]
fn only_what_the_command_cannot_load_is_unreached() {
    require!(Compiler, PlainShell);
    let opener = Elf {
        dlopen: vec![vec!["libplugin.so.1".to_owned()]],
        ..Elf::default()
    };
    let plain = Elf::default();
    let script = format!("#!/bin/sh\n/opt/tools/prepare\nexec {PROGRAM}\n");
    let files = Files::new()
        .file("bin/sh", std::fs::read("/bin/sh").unwrap())
        .file("start", script)
        .file(&PROGRAM[1..], sample::program())
        .file(&sample::LIBRARY_PATH[1..], opener.library(LIBRARY))
        .file(
            "opt/plugins/libplugin.so.1",
            plain.library("libplugin.so.1"),
        )
        .file("opt/tools/prepare", plain.program())
        .file(
            "opt/other/bin/tool",
            Elf::needing(&["libtool.so.1"])
                .runpath("$ORIGIN/../lib")
                .program(),
        )
        .file("opt/other/lib/libtool.so.1", plain.library("libtool.so.1"));
    let scratch = Scratch::new();
    let layout = Image::new(&["/start"])
        .layer(files.with_parents())
        .layout(&scratch);
    let mut unreached = column(&size(&[&layout])["unreached"], "path");
    unreached.sort();
    assert_eq!(
        unreached,
        ["/opt/other/bin/tool", "/opt/other/lib/libtool.so.1"]
    );
}

#[test]
fn a_budget_holds_for_an_images_compressed_layers_and_comes_from_the_configuration_too() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = sample::healthy_image().layout(&scratch);
    let over = layoutlint(&["image", &layout, "--max-size=10kB"]).run();
    over.prints(&["[too-large]", "over the budget of 10.0 kB"]);
    layoutlint(&["image", &layout, "--max-size=1GiB"])
        .report()
        .assert_clean();

    let wheel = bulky().write(&scratch);
    let config = scratch.file("budget.toml", b"max-size = '0.2 MB'");
    let lint = layoutlint(&["wheel", &wheel, "--config", &config]);
    lint.run().exits(1).prints(&["error[too-large]"]);
    lint.args(&["--max-size=1MB"])
        .run()
        .exits(0)
        .hides(&["too-large"]);
}

#[test]
fn diff_says_what_grew_and_by_how_much() {
    let scratch = Scratch::new();
    let old = bulky().write(&scratch);
    let new = bulky()
        .at_version("1.1")
        .holding("press/more.bin", noise(9, 2_000_000));
    let run = layoutlint(&["diff", &old, &new.write(&scratch)]).run();
    run.exits(0).prints(&["grew", "press by 2.0 MB to 2.3 MB"]);
}
