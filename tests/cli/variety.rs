//! Input that is unusual but sound is read like any other.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use crate::bad_input::image_of;
use crate::support::confined::capped;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Report, layoutlint};
use crate::support::oci::{Packed, Store, zstd};
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host};

const ABSENT: &str = "libabsent.so.1";

/// glibc and the sample program under one more layer.
fn under(layer: Vec<u8>) -> Packed {
    let mut image = Packed::new(&sample::broken_image());
    image.config["rootfs"].take();
    image.layers.extend(image_of(layer).layers);
    image
}

#[test]
fn a_wheel_may_be_renamed() {
    require!(Compiler);
    let (scratch, wheel) = (Scratch::new(), sample::importing_wheel());
    let name = wheel.file_name();
    for name in [
        name.replace(".whl", " (1).whl"),
        name.to_uppercase(),
        "x (1).whl".into(),
        "à la presse.WHL".into(),
    ] {
        let path = scratch.file(&name, &wheel.zip());
        for target in [&path, path.strip_suffix(&name).unwrap()] {
            layoutlint(&["wheel", target])
                .report()
                .assert_only("missing-library", LIBRARY);
        }
    }
}

#[test]
fn paths_may_hold_spaces_and_accents() {
    require!(Compiler);
    let library = Elf::needing(&[ABSENT])
        .runpath("$ORIGIN/mes données")
        .library(LIBRARY);
    let layer = Files::new().file(&LIBRARY_PATH[1..], library).file(
        &format!("opt/press/lib/mes données/{ABSENT}"),
        Elf::default().library(ABSENT),
    );
    let (scratch, files) = (
        Scratch::new(),
        sample::broken_image().layer(layer).layout_files(),
    );
    for target in [
        scratch.folder("mon image é", &files),
        scratch.file("MON IMAGE É (1).TAR", &files.tar()),
    ] {
        layoutlint(&["image", &target]).report().assert_clean();
    }
}

#[test]
fn metadata_and_sources_may_end_their_lines_in_crlf() {
    require!(Compiler);
    let (scratch, mut press) = (Scratch::new(), sample::importing_wheel());
    // The builder ends each of these lines with a line feed.
    press.requires = vec![
        "quill\r".into(),
        "ink; extra == 'colour'\r\n\r\nRequires-Dist: prose\r".into(),
    ];
    press.files = press.files.file(
        "press/__init__.py",
        "\u{feff}if True:\r\n    from . import _core\r\n",
    );
    let press = press.write(&scratch);
    let report = layoutlint(&["wheel", &press, &sample::library_wheel().write(&scratch)]).report();
    report.assert_clean();
    assert!(report.unchecked.is_empty(), "{:?}", report.unchecked);
}

#[test]
fn a_name_need_not_be_utf8() {
    require!(Compiler);
    let (scratch, name) = (Scratch::new(), OsStr::from_bytes(b"libcaf\xe9.so"));
    let (root, library) = (
        sample::healthy_image().root(&scratch),
        Elf::needing(&[ABSENT]).library("libcafe.so"),
    );
    fs::write(std::path::Path::new(&root).join(name), library).unwrap();
    let mut layer = tar::Builder::new(Vec::new());
    layer.follow_symlinks(false);
    layer.append_dir_all(".", &root).unwrap();
    let layout = image_of(layer.into_inner().unwrap()).layout(&scratch);
    for args in [["rootfs", &root], ["image", &layout]] {
        layoutlint(&args)
            .report()
            .assert_only("missing-library", ABSENT);
        layoutlint(&args).run().prints(&["libcaf\\xe9.so"]);
    }
}

/// A library of 40 MiB, mostly zeros, whose segments lie in the middle. It needs [`ABSENT`].
fn hollow_library() -> Vec<u8> {
    const MIDDLE: usize = 20 << 20;
    let small = Elf::needing(&[ABSENT]).library(LIBRARY);
    let mut large = vec![0; 2 * MIDDLE];
    large[MIDDLE..][..small.len()].copy_from_slice(&small);
    let headers = 64 + 56 * usize::from(small[56]);
    large[..headers].copy_from_slice(&small[..headers]);
    // No section headers, and each segment's offset moved.
    large[40..48].fill(0);
    large[60..64].fill(0);
    for segment in large[64..headers].chunks_exact_mut(56) {
        let offset = u64::from_le_bytes(segment[8..16].try_into().unwrap()) + MIDDLE as u64;
        segment[8..16].copy_from_slice(&offset.to_le_bytes());
    }
    large
}

#[test]
fn a_large_binary_may_have_its_tables_in_the_middle() {
    require!(Compiler);
    let (scratch, library) = (Scratch::new(), hollow_library());
    let wheel =
        Wheel::new("quill", Files::new().file("quill/libquill.so.2", &library)).write(&scratch);
    let image = under(zstd(&Files::new().file(&LIBRARY_PATH[1..], library).tar()));
    for args in [["wheel", &wheel], ["image", &image.layout(&scratch)]] {
        capped(&args)
            .json::<Report>()
            .assert_only("missing-library", ABSENT);
    }
    layoutlint(&["image", "-"])
        .stdin(Store::holding(&image).tar())
        .report()
        .assert_only("missing-library", ABSENT);
}

/// What GNU tar makes of `files` when their runs of zeros are holes.
fn sparse_tar(files: &[(&str, &[u8])], format: &[&str], scratch: &Scratch) -> Vec<u8> {
    let (folder, archive) = (scratch.path("sparse"), scratch.path("sparse.tar"));
    for (name, bytes) in files {
        let path = std::path::Path::new(&folder).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = fs::File::create(path).unwrap();
        file.set_len(bytes.len() as u64).unwrap();
        for (index, page) in bytes
            .chunks(4096)
            .enumerate()
            .filter(|(_, page)| *page != [0; 4096])
        {
            file.write_all_at(page, index as u64 * 4096).unwrap();
        }
    }
    host::succeed(
        host::command("tar")
            .args(format)
            .args(["--sparse", "-cf", &archive, "-C", &folder, "."]),
    );
    fs::read(archive).unwrap()
}

#[test]
fn a_layer_may_hold_sparse_files() {
    require!(Compiler);
    let (scratch, library) = (Scratch::new(), hollow_library());
    let pax = |version| ["--format=pax", version];
    for format in [
        &["--format=gnu"][..],
        &pax("--sparse-version=0.0"),
        &pax("--sparse-version=0.1"),
        &pax("--sparse-version=1.0"),
    ] {
        let layer = sparse_tar(&[(&LIBRARY_PATH[1..], &library)], format, &scratch);
        assert!(layer.len() < 1 << 20, "the file system made no holes");
        layoutlint(&["image", &under(layer).layout(&scratch)])
            .report()
            .assert_only("missing-library", ABSENT);
    }
}

#[test]
fn an_archive_may_itself_be_sparse() {
    require!(Compiler);
    let scratch = Scratch::new();
    let files = Store::holding(&under(
        sample::library_layer()
            .file("zeros", vec![0; 1 << 16])
            .tar(),
    ));
    let files = files.0.iter().filter_map(|(name, node)| match node {
        crate::support::files::Node::File(bytes) => Some((name.as_str(), &bytes[..])),
        _ => None,
    });
    let archive = sparse_tar(&files.collect::<Vec<_>>(), &[], &scratch);
    layoutlint(&["image", &scratch.file("app.tar", &archive)])
        .report()
        .assert_clean();
}
