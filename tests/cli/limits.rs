//! Input that would take all memory or all time, run with 1 GiB of address space. `docs/limits.md` lists the limits.

use std::io::Write;

use crate::bad_input::{image_of, refuses};
use crate::support::Scratch;
use crate::support::confined::capped;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::Report;
use crate::support::oci::{Layer, Packed, Store, zstd};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

fn header(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[track_caller]
fn refuses_layer(layer: Vec<u8>, cause: &str) {
    refuses(
        capped(&["image", &image_of(layer).layout(&Scratch::new())]),
        &["layer 1", cause, "limit"],
    );
}

#[test]
fn ordinary_input_fits() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheels = [
        sample::importing_wheel().requiring("quill"),
        sample::library_wheel(),
    ]
    .map(|w| w.write(&scratch));
    let (layout, root) = (
        sample::healthy_image().layout(&scratch),
        sample::healthy_image().root(&scratch),
    );
    for args in [
        &["wheel", &wheels[0], &wheels[1]][..],
        &["image", &layout],
        &["rootfs", &root],
    ] {
        capped(args).exits(0).json::<Report>().assert_clean();
    }
}

#[test]
fn a_stated_size_is_refused_before_it_is_read() {
    require!(Compiler);
    refuses_layer(header("huge", tar::EntryType::Regular, 1 << 40), "64 GiB");
    refuses_layer(
        header("pax", tar::EntryType::XHeader, 1 << 32),
        "extended tar header",
    );
    refuses_layer(
        [
            header("a.dist-info/RECORD", tar::EntryType::Regular, 1 << 32),
            vec![0; 512],
        ]
        .concat(),
        "RECORD",
    );
    refuses_layer(
        Files::new().file(&"long/".repeat(1000), "").tar(),
        "4096 bytes",
    );
}

#[test]
fn a_layer_may_not_expand_without_bound() {
    require!(Compiler);
    let start = zstd(&header("zeros", tar::EntryType::Regular, 60 << 30));
    refuses_layer(
        [start, zstd(&vec![0; 16 << 20]).repeat(60 << 6)].concat(),
        "200 times",
    );
}

#[test]
fn a_sparse_binary_may_not_expand_without_bound() {
    require!(Compiler);
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_pax_extensions([
            ("GNU.sparse.size", &b"60000000000"[..]),
            ("GNU.sparse.map", b"0,4"),
        ])
        .unwrap();
    // Only the magic is stored.
    let layer = [
        archive.get_ref().clone(),
        Files::new().file("libholes.so", b"\x7fELF").tar(),
    ]
    .concat();
    let archive = Store::holding(&image_of(layer)).tar();
    let run = capped(&[
        "image",
        &Scratch::new().file("app.tar.zst", &zstd(&archive)),
    ]);
    refuses(run, &["libholes.so", "200 times"]);
}

#[test]
fn a_few_names_may_not_make_a_million_folders() {
    require!(Compiler);
    let files = (0..1000).fold(Files::new(), |files, top| {
        files.file(&format!("{top}/{}x", "a/".repeat(1000)), "")
    });
    refuses_layer(files.tar(), "folders");
    refuses(
        capped(&["wheel", &Wheel::new("deep", files).write(&Scratch::new())]),
        &["deep-1.0", "folders"],
    );
}

#[test]
fn a_wheel_is_refused_by_what_its_directory_states() {
    let scratch = Scratch::new();
    let whole = Wheel::new("press", Files::new().file("press/zeros", "")).zip();
    let mut expanding = whole.clone();
    let entry = whole
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    expanding[entry + 24..entry + 28].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    let (body, end) = whole.split_at(whole.len() - 22);
    let count = 3_000_000_u64.to_le_bytes();
    let crowded = [
        body,
        b"PK\x06\x06",
        &[0; 20],
        &count,
        &count,
        &[0; 16],
        b"PK\x06\x07",
        &[0; 16],
        end,
    ]
    .concat();
    for (bytes, cause) in [(expanding, "200 times"), (crowded, "entries")] {
        refuses(
            capped(&["wheel", &scratch.file("press.whl", &bytes)]),
            &["press.whl", cause, "limit"],
        );
    }
}

#[test]
fn an_image_is_bounded_in_nesting_layers_and_metadata() {
    require!(Compiler);
    let (scratch, mut store) = (Scratch::new(), Store::default());
    let manifest = store.image(&image_of(Vec::new()));
    let nested = (0..20).fold(manifest, |inner, _| store.index(&[inner]));
    let mut tall = image_of(Vec::new());
    tall.layers.extend((0..1000).map(|_| Layer {
        media_type: String::new(),
        blob: Vec::new(),
    }));
    let wordy = Store::holding(&image_of(Vec::new())).file("index.json", vec![b' '; 17 << 20]);
    for (files, cause) in [
        (store.finish(&[nested]), "nest"),
        (Store::holding(&tall), "layers"),
        (wordy, "16 MiB"),
    ] {
        refuses(
            capped(&["image", &scratch.file("app.tar", &files.tar())]),
            &["app.tar", cause, "limit"],
        );
    }
}

/// Lints a package whose import runs `source`, and returns what was not checked. Its faulty extension is still found.
#[track_caller]
fn follow(source: &str) -> String {
    let mut wheel = sample::package("press", &Elf::needing(&[LIBRARY]));
    wheel.files = wheel
        .files
        .file("press/__init__.py", "from . import _core, wild")
        .file("press/wild.py", source);
    let report: Report = capped(&["wheel", &wheel.write(&Scratch::new())])
        .exits(1)
        .json();
    report.assert_only("missing-library", LIBRARY);
    format!("{:?}", report.unchecked)
}

/// Runs `body` a trillion times.
fn forever(start: &str, body: &str) -> String {
    let many = "n = [0, 0, 0, 0, 0, 0, 0, 0]\n".to_owned() + &"n = n + n\n".repeat(7);
    format!("{many}{start}\nfor i in n:\n for j in n:\n  for k in n:\n   for l in n:\n    {body}\n")
}

#[test]
fn python_that_loops_forever_ends() {
    require!(Compiler);
    follow("while True:\n pass\n");
    for (start, body) in [
        ("", "pass"),
        ("import ctypes", "ctypes.CDLL(unknown)"),
        ("import glob", "glob.glob('/**/*')"),
        ("", "global a; a = 1"),
    ] {
        assert!(
            follow(&forever(start, body)).contains("too much code"),
            "{body}"
        );
    }
}

#[test]
fn python_that_recurses_forever_ends() {
    require!(Compiler);
    follow("def f():\n f()\nf()\n");
    follow("def f():\n f()\n f()\nf()\n");
    follow("def f(a=f()):\n pass\nf()\n");
    follow(&format!(
        "def f():\n return {}f(){}\nf()\n",
        "[".repeat(40),
        "]".repeat(40)
    ));
}

#[test]
fn python_that_grows_values_forever_ends() {
    require!(Compiler);
    for (start, body) in [
        ("a = 'x'", "a = a + a"),
        ("a = [1]", "a = [a, a]"),
        ("a = {}", "a = {1: a}"),
        (
            &format!("a = 'x'\n{}d = {{}}", "a = a + a\n".repeat(16)),
            "d[a + 'k'] = a + 'v'",
        ),
    ] {
        follow(&forever(start, body));
    }
}

#[test]
fn python_that_is_too_large_or_too_deep_is_not_followed() {
    require!(Compiler);
    assert!(follow(&"#".repeat(33 << 20)).contains("limit of 32 MiB"));
    for link in [
        "(",
        "-",
        "lambda a,b:",
        "lambda a={1:1},b=",
        "(')',",
        "f(a,b)**",
    ] {
        assert!(
            follow(&format!("x = {}1", link.repeat(200_000 / link.len())))
                .contains("nested too deeply"),
            "{link}"
        );
    }
    follow(&format!("x = {}1", "1|\\\n".repeat(250_000)));
}

#[test]
#[ignore = "takes minutes in a debug build"]
fn a_million_files_fit_and_three_million_are_refused() {
    require!(Compiler);
    let layer = |count: u32| {
        let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
        for number in 0..count {
            let name = format!(
                "usr/share/some-application/assets/{}/picture-{number}.png",
                number / 10
            );
            packed
                .write_all(&header(&name, tar::EntryType::Regular, 0))
                .unwrap();
        }
        packed.finish().unwrap()
    };
    let mut image = Packed::new(&sample::healthy_image());
    image.layers.extend(image_of(layer(1_000_000)).layers);
    capped(&["image", &image.layout(&Scratch::new())])
        .exits(0)
        .json::<Report>()
        .assert_clean();
    refuses_layer(layer(3_000_000), "entries");
}
