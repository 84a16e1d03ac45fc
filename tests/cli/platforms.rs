//! The choice among the images of a multi-platform index or archive.

use serde_json::json;

use crate::support::Scratch;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::oci::{Packed, Store, blob_path, for_platform};
use crate::support::sample::{self, LIBRARY, broken_image, healthy_image};

fn for_arm(image: &Image) -> Packed {
    let mut packed = Packed::new(image);
    packed.config["architecture"] = "arm64".into();
    packed
}

/// As Docker's containerd store exports it: `manifest.json` names the first image only.
fn export(images: &[Packed], mut store: Store) -> Vec<u8> {
    let entry = |image: &Packed| {
        for_platform(
            store.image(image),
            "linux",
            image.config["architecture"].as_str().unwrap(),
        )
    };
    let entries: Vec<_> = images.iter().map(entry).collect();
    let index = store.index(&entries);
    let layers: Vec<_> = images[0]
        .layers
        .iter()
        .map(|layer| blob_path(&layer.blob))
        .collect();
    let listing =
        json!([{ "Config": blob_path(images[0].config.to_string().as_bytes()), "Layers": layers }]);
    store
        .finish(&[index])
        .file("manifest.json", listing.to_string())
        .tar()
}

#[test]
fn an_archive_gives_the_wanted_architecture_or_else_the_one_that_it_has() {
    require!(Compiler);
    let scratch = Scratch::new();
    let both = scratch.file(
        "both.tar",
        &export(
            &[for_arm(&healthy_image()), Packed::new(&broken_image())],
            Store::default(),
        ),
    );
    layoutlint(&["image", &both])
        .report()
        .assert_only("missing-library", LIBRARY);
    layoutlint(&[
        "wheel",
        &sample::library_wheel().write(&scratch),
        "--base",
        &both,
    ])
    .report()
    .assert_clean();
    let id = blob_path(for_arm(&healthy_image()).config.to_string().as_bytes())
        .replace("blobs/sha256/", "");
    layoutlint(&["image", &both, "--platform=linux/arm64", "--fail-on=never"])
        .run()
        .exits(0)
        .prints(&[&id[..12]]);
    let arm = scratch.file(
        "arm.tar",
        &export(&[for_arm(&healthy_image())], Store::default()),
    );
    layoutlint(&["image", &arm, "--fail-on=never"])
        .run()
        .exits(0)
        .prints(&[&id[..12]]);
    layoutlint(&["image", &arm, "--platform=linux/amd64"])
        .run()
        .gives_up_on("linux/arm64");
}

#[test]
fn large_attestations_stream_past() {
    require!(Compiler);
    let mut store = Store::default();
    for mib in [40, 15, 14, 13, 12, 11] {
        store.blob("application/vnd.in-toto+json", &vec![b'{'; mib << 20]);
    }
    layoutlint(&["image", "-"])
        .stdin(export(&[Packed::new(&healthy_image())], store))
        .report()
        .assert_clean();
}

#[test]
fn a_variant_gets_its_own_image_or_the_nearest_below() {
    require!(Compiler);
    let layout = |variants: &[&str]| -> Files {
        let mut store = Store::default();
        let entry = |variant: &&str| {
            let image = if *variant == "v3" {
                broken_image()
            } else {
                healthy_image()
            };
            let mut entry = for_platform(store.image(&Packed::new(&image)), "linux", "amd64");
            entry["platform"]["variant"] = json!(Some(variant).filter(|own| !own.is_empty()));
            entry
        };
        let entries: Vec<_> = variants.iter().map(entry).collect();
        store.finish(&entries)
    };
    let cases: [(&[&str], _, _); 7] = [
        (&["", "v3"], "/v3", 1),
        (&["", "v3"], "/v4", 1),
        (&["v3", ""], "/v2", 0),
        (&["v3", ""], "", 0),
        (&["v3", "v2"], "", 0),
        (&["v3"], "", 1),
        (&["v3"], "/v2", 2),
    ];
    for (variants, wanted, code) in cases {
        let scratch = Scratch::new();
        let platform = format!("--platform=linux/amd64{wanted}");
        layoutlint(&[
            "image",
            &scratch.folder("oci", &layout(variants)),
            &platform,
        ])
        .run()
        .exits(code);
    }
}
