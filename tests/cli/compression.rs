//! How a layer may be compressed.

use crate::support::linter::layoutlint;
use crate::support::oci::{Packed, gzip, zstd};
use crate::support::{Scratch, sample};

/// The top layer holds the library, so the image is clean only if that layer is read to its end.
#[track_caller]
fn assert_reads_layer(media_suffix: &str, compress: impl Fn(&[u8]) -> Vec<u8>) {
    let scratch = Scratch::new();
    let layout = Packed::new(&sample::healthy_image())
        .compress_top(media_suffix, compress)
        .layout(&scratch);
    let report = layoutlint(&["image", &layout]).report();
    report.assert_clean();
    assert_eq!(report.elf_files, 4);
}

#[test]
fn a_layer_may_be_a_plain_tar() {
    require!(Compiler);
    assert_reads_layer("", <[u8]>::to_vec);
}

#[test]
fn a_layer_may_be_gzipped() {
    require!(Compiler);
    assert_reads_layer("+gzip", gzip);
}

#[test]
fn every_member_of_a_gzipped_layer_is_read() {
    require!(Compiler);
    assert_reads_layer("+gzip", |tar| tar.chunks(1024).flat_map(gzip).collect());
}

#[test]
fn a_layer_may_be_compressed_with_zstd() {
    require!(Compiler);
    assert_reads_layer("+zstd", zstd);
}

#[test]
fn every_frame_of_a_zstd_layer_is_read() {
    require!(Compiler);
    assert_reads_layer("+zstd", |tar| tar.chunks(1024).flat_map(zstd).collect());
}

const SKIPPABLE_FRAME: &[u8] = b"\x50\x2a\x4d\x18\x05\0\0\0index";

#[test]
fn skippable_frames_between_and_after_zstd_frames_are_skipped() {
    require!(Compiler);
    let frame = |chunk: &[u8]| [&zstd(chunk), SKIPPABLE_FRAME].concat();
    assert_reads_layer("+zstd", |tar| tar.chunks(4096).flat_map(frame).collect());
}

#[test]
fn a_zstd_layer_may_begin_with_a_skippable_frame() {
    require!(Compiler);
    assert_reads_layer("+zstd", |tar| [SKIPPABLE_FRAME, &zstd(tar)].concat());
}

#[test]
fn the_content_and_not_the_media_type_tells_the_compression() {
    require!(Compiler);
    assert_reads_layer("+gzip", zstd);
    assert_reads_layer("", gzip);
}

#[test]
fn gzip_may_be_padded_with_zeros() {
    require!(Compiler);
    assert_reads_layer("+gzip", |tar| [gzip(tar), vec![0; 10_240]].concat());
}

#[test]
fn zstd_may_have_a_long_window() {
    require!(Compiler);
    // No size is stated, and the window is 1 GiB. One raw block follows.
    let frame = |tar: &[u8]| {
        [
            b"\x28\xb5\x2f\xfd\0\xa0",
            &(tar.len() << 3 | 1).to_le_bytes()[..3],
            tar,
        ]
        .concat()
    };
    assert_reads_layer("+zstd", frame);
}

#[test]
fn an_empty_blob_or_data_after_the_end_mark_is_never_clean() {
    require!(Compiler);
    let scratch = Scratch::new();
    let lint = |change: fn(&[u8]) -> Vec<u8>| {
        let image = sample::healthy_image().layer(sample::library_layer());
        layoutlint(&[
            "image",
            &Packed::new(&image)
                .compress_top("", change)
                .layout(&scratch),
        ])
        .run()
    };
    lint(|_| Vec::new()).gives_up_on("it is empty");
    lint(|tar| gzip(&[tar, tar].concat())).gives_up_on("end mark");
    lint(|_| gzip(&[0; 1024])).exits(0);
}

#[test]
fn a_huge_member_of_a_wheel_is_read_and_its_checksum_kept() {
    require!(Compiler);
    let (scratch, mut noise) = (Scratch::new(), vec![0; 9 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let mut wheel = sample::library_wheel();
    wheel.files = wheel.files.file(
        "quill/lib/libhuge.so.1",
        [&sample::library()[..], &noise].concat(),
    );
    let mut zip = wheel.zip();
    assert_eq!(
        layoutlint(&["wheel", &scratch.file(&wheel.file_name(), &zip)])
            .report()
            .elf_files,
        2
    );
    zip[5 << 20] ^= 1;
    layoutlint(&["wheel", &scratch.file(&wheel.file_name(), &zip)])
        .run()
        .gives_up_on("libhuge.so.1");
}
