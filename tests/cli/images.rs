//! The forms that an image comes in.

use std::fs;

use serde_json::json;

use crate::support::Scratch;
use crate::support::home::Home;
use crate::support::linter::layoutlint;
use crate::support::oci::{self, Packed, Store, for_platform, tagged};
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::{elf::Elf, files::Files, image::Image};

/// Stored by `pack`, the healthy image is read in full and the broken one yields its fault.
#[track_caller]
fn assert_reads_archive(pack: impl Fn(&Image) -> Vec<u8>) {
    let scratch = Scratch::new();
    // No suffix: only the content can tell the form.
    let lint = |image| layoutlint(&["image", &scratch.file("saved", &pack(&image))]).report();
    let healthy = lint(sample::healthy_image());
    healthy.assert_clean();
    assert_eq!(healthy.elf_files, 4);
    lint(sample::broken_image()).assert_only("missing-library", LIBRARY);
}

#[test]
fn a_layout_with_one_image_needs_no_tag() {
    require!(Compiler);
    let scratch = Scratch::new();
    let report = layoutlint(&["image", &sample::broken_image().layout(&scratch)]).report();
    assert_eq!(report.assert_only("missing-library", LIBRARY).path, PROGRAM);
}

fn two_tags(scratch: &Scratch) -> String {
    let mut store = Store::default();
    let stable = tagged(
        store.image(&Packed::new(&sample::healthy_image())),
        "stable",
    );
    let nightly = tagged(
        store.image(&Packed::new(&sample::broken_image())),
        "nightly",
    );
    scratch.folder("oci", &store.finish(&[stable, nightly]))
}

#[test]
fn a_tag_picks_one_image_of_a_layout() {
    require!(Compiler);
    let scratch = Scratch::new();
    let layout = two_tags(&scratch);
    layoutlint(&["image", &format!("{layout}:stable")])
        .report()
        .assert_clean();
    layoutlint(&["image", &format!("{layout}:nightly")])
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_file_that_is_named_like_an_image_or_a_prefix_does_not_take_its_place() {
    require!(Compiler);
    let home = Home::new();
    home.write("app", Elf::default().program());
    home.image("app:1..5/")
        .run()
        .gives_up_on("app:1..5/: no such file or folder");
    sample::broken_image()
        .layout_files()
        .unpack(home.path("oci").as_ref());
    sample::healthy_image()
        .layout_files()
        .unpack(home.path("other").as_ref());
    home.image("oci:other").report().assert_clean();
    home.image("oci:oci")
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_tag_that_the_layout_lacks_is_refused() {
    require!(Compiler);
    let scratch = Scratch::new();
    layoutlint(&["image", &format!("{}:beta", two_tags(&scratch))])
        .run()
        .gives_up_on("beta");
}

#[test]
fn an_oci_archive_is_read() {
    require!(Compiler);
    assert_reads_archive(|image| image.layout_files().tar());
}

#[test]
fn an_old_docker_archive_is_read_through_its_symlinked_layers() {
    require!(Compiler);
    assert_reads_archive(|image| Packed::new(image).old_docker_archive().tar());
}

#[test]
fn a_docker_archive_with_both_an_index_and_a_manifest_is_one_image() {
    require!(Compiler);
    assert_reads_archive(|image| Packed::new(image).new_docker_archive().tar());
}

#[test]
fn an_archive_may_be_gzipped() {
    require!(Compiler);
    assert_reads_archive(|image| oci::gzip(&Packed::new(image).old_docker_archive().tar()));
}

#[test]
fn an_archive_may_be_compressed_with_zstd() {
    require!(Compiler);
    assert_reads_archive(|image| oci::zstd(&image.layout_files().tar()));
}

#[test]
fn an_archive_may_arrive_on_stdin() {
    require!(Compiler);
    let piped = |archive: Files| layoutlint(&["image", "-"]).stdin(archive.tar()).report();
    piped(sample::healthy_image().layout_files()).assert_clean();
    piped(Packed::new(&sample::broken_image()).old_docker_archive())
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_cut_off_archive_is_refused() {
    require!(Compiler);
    let scratch = Scratch::new();
    let archive = sample::healthy_image().layout_files().tar();
    let run = layoutlint(&[
        "image",
        &scratch.file("cut.tar", &archive[..archive.len() / 2]),
    ])
    .run()
    .exits(2);
    assert!(!run.stderr.is_empty());
}

/// An index inside the index, as BuildKit writes it. Each platform has one program, named after it.
fn multi_platform(scratch: &Scratch) -> String {
    let mut store = Store::default();
    let statement = store.blob("application/vnd.in-toto+json", br#"{"predicate": {}}"#);
    let config = store.blob(
        oci::CONFIG,
        br#"{"os": "unknown", "architecture": "unknown"}"#,
    );
    let manifest = json!({ "schemaVersion": 2, "mediaType": oci::MANIFEST, "config": config, "layers": [statement] });
    let attestation = store.blob(oci::MANIFEST, manifest.to_string().as_bytes());
    let mut manifests = vec![for_platform(attestation, "unknown", "unknown")];
    for (architecture, machine) in [("arm64", 183), ("amd64", 62)] {
        let path = format!("/bin/for-{architecture}");
        let layer = Files::new().file(
            &path[1..],
            Elf {
                machine: Some(machine),
                ..Elf::default()
            }
            .program(),
        );
        let mut packed = Packed::from_tars(&Image::new(&[path]), vec![layer.tar()]);
        packed.config["architecture"] = architecture.into();
        manifests.push(for_platform(store.image(&packed), "linux", architecture));
    }
    let inner = tagged(store.index(&manifests), "latest");
    scratch.folder("oci", &store.finish(&[inner]))
}

/// The images hold no loader, so the one program of the image that was read is reported.
#[track_caller]
fn assert_picks(options: &[&str], program: &str) {
    let scratch = Scratch::new();
    let report = layoutlint(&["image", &multi_platform(&scratch)])
        .args(options)
        .report();
    assert!(
        report
            .findings
            .iter()
            .any(|finding| finding.path == program),
        "{}",
        report.summary()
    );
    assert_eq!(report.elf_files, 1);
}

#[test]
fn a_nested_index_yields_the_hosts_platform_and_not_the_attestation() {
    require!(Compiler);
    assert_picks(&[], "/bin/for-amd64");
}

#[test]
fn platform_picks_another_image_of_an_index() {
    require!(Compiler);
    assert_picks(&["--platform", "linux/arm64"], "/bin/for-arm64");
}

#[test]
fn a_platform_that_the_index_lacks_is_refused() {
    require!(Compiler);
    let scratch = Scratch::new();
    layoutlint(&[
        "image",
        &multi_platform(&scratch),
        "--platform",
        "linux/s390x",
    ])
    .run()
    .gives_up_on("s390x");
}

#[test]
fn a_configuration_and_an_index_may_lack_what_the_specification_asks_for() {
    require!(Compiler);
    let (mut store, mut packed) = (Store::default(), Packed::new(&sample::broken_image()));
    packed.config["rootfs"] = json!({ "diff_ids": null });
    packed.config["config"]["Volumes"] = json!({ "/data": null });
    let bare = json!({ "digest": store.image(&packed)["digest"] });
    let scratch = Scratch::new();
    let report = layoutlint(&["image", &scratch.folder("oci", &store.finish(&[bare]))]).report();
    assert_eq!(report.assert_only("missing-library", LIBRARY).path, PROGRAM);
}

#[test]
fn an_index_of_countless_values_is_refused() {
    let index = format!(r#"{{"manifests": [{}{{}}]}}"#, "{},".repeat(1 << 20));
    let (scratch, files) = (
        Scratch::new(),
        Files::new()
            .file("oci-layout", "")
            .file("index.json", index),
    );
    layoutlint(&["image", &scratch.folder("oci", &files)])
        .run()
        .gives_up_on("index.json: it has more than the limit");
}

/// After `spoil` has had the top layer's file, the linter gives up and names that blob.
#[track_caller]
fn assert_blob_refused(spoil: impl Fn(&str, Vec<u8>)) {
    let scratch = Scratch::new();
    let blob = [sample::library_layer().tar(), vec![0; 8192]].concat();
    let layout = Packed::from_tars(&sample::healthy_image(), vec![blob.clone()]).layout(&scratch);
    let digest = oci::sha256(&blob);
    spoil(&format!("{layout}/blobs/sha256/{digest}"), blob);
    layoutlint(&["image", &layout])
        .run()
        .gives_up_on(&digest[..12]);
}

#[test]
fn an_absent_blob_is_named() {
    require!(Compiler);
    assert_blob_refused(|path, _| fs::remove_file(path).unwrap());
}

#[test]
fn a_blob_with_the_wrong_digest_is_named_even_if_it_differs_only_past_the_end_marker() {
    require!(Compiler);
    assert_blob_refused(|path, mut blob| {
        *blob.last_mut().unwrap() = 1;
        fs::write(path, blob).unwrap();
    });
}

#[test]
fn a_blob_with_the_wrong_digest_is_named_inside_an_archive() {
    require!(Compiler);
    let scratch = Scratch::new();
    let blob = sample::library_layer().tar();
    let mut files = sample::healthy_image().layout_files();
    files.0.retain(|(path, _)| *path != oci::blob_path(&blob));
    let renamed = Files::new()
        .file("opt/press/lib/libquill.so.3", sample::library())
        .with_parents();
    let archive = scratch.file(
        "image.tar",
        &files.file(&oci::blob_path(&blob), renamed.tar()).tar(),
    );
    layoutlint(&["image", &archive])
        .run()
        .gives_up_on(&oci::sha256(&blob)[..12]);
}
