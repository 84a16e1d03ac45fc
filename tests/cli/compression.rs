//! How a layer may be compressed.

use crate::support::linter::layoutlint;
use crate::support::oci::{Packed, gzip, zstd};
use crate::support::{Scratch, sample};

/// The top layer holds the library, so the image is clean only if that layer is read to its end.
#[track_caller]
fn assert_reads_layer(media_suffix: &str, compress: impl Fn(&[u8]) -> Vec<u8>) {
    let scratch = Scratch::new();
    let layout = Packed::new(&sample::healthy_image()).compress_top(media_suffix, compress).layout(&scratch);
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
