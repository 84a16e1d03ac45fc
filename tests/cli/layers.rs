//! How layers stack.

use crate::support::Scratch;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::oci::Packed;
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH, broken_image, healthy_image, library};

const STORED: &str = "opt/press/lib/libquill.so.2";
const WHITEOUT: &str = "opt/press/lib/.wh.libquill.so.2";
const OPAQUE: &str = "opt/press/lib/.wh..wh..opq";

#[track_caller]
fn lint(image: &Image) -> Report {
    layoutlint(&["image", &image.layout(&Scratch::new())]).report()
}

/// The file that answers a request for `name`.
#[track_caller]
fn resolved(image: &Image, name: &str) -> Option<String> {
    layoutlint(&["graph", &image.layout(&Scratch::new())])
        .graph()
        .load(name)
        .resolved
        .clone()
}

#[test]
fn a_whiteout_removes_a_lower_file() {
    require!(Compiler);
    lint(&healthy_image().layer(Files::new().file(WHITEOUT, "")))
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn a_whiteout_removes_a_lower_folder_with_its_contents() {
    require!(Compiler);
    lint(&healthy_image().layer(Files::new().file("opt/press/.wh.lib", "")))
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn an_opaque_marker_empties_its_own_folder_only() {
    require!(Compiler);
    lint(&healthy_image().layer(Files::new().file(OPAQUE, "")))
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn markers_spare_their_own_layer_wherever_they_stand_in_it() {
    require!(Compiler);
    for marker in [WHITEOUT, OPAQUE, "opt/press/.wh.lib"] {
        let before = Files::new().file(marker, "").file(STORED, library());
        let after = Files::new().file(STORED, library()).file(marker, "");
        for layer in [before, after] {
            let image = healthy_image().layer(layer);
            assert_eq!(
                resolved(&image, LIBRARY).as_deref(),
                Some(LIBRARY_PATH),
                "with {marker}"
            );
        }
    }
}

#[test]
fn an_opaque_marker_that_comes_last_still_hides_lower_files() {
    require!(Compiler);
    let layer = Files::new()
        .file("opt/press/lib/NOTICE", "")
        .file(OPAQUE, "");
    lint(&healthy_image().layer(layer)).assert_only("missing-library", LIBRARY);
}

#[test]
fn an_upper_file_replaces_a_lower_one() {
    require!(Compiler);
    lint(&healthy_image().layer(Files::new().file(STORED, "")))
        .assert_only("broken-library", LIBRARY);
}

fn hard_linked_to_a_lower_layer() -> Image {
    broken_image()
        .layer(Files::new().file("var/store/3f9a", library()))
        .layer(Files::new().hard_link(STORED, "var/store/3f9a"))
}

#[test]
fn a_hard_link_may_point_into_a_lower_layer() {
    require!(Compiler);
    assert_eq!(
        resolved(&hard_linked_to_a_lower_layer(), LIBRARY).as_deref(),
        Some(LIBRARY_PATH)
    );
}

#[test]
fn a_hard_link_keeps_its_content_when_the_other_name_is_removed_or_replaced() {
    require!(Compiler);
    for change in ["var/store/.wh.3f9a", "var/store/3f9a"] {
        lint(&hard_linked_to_a_lower_layer().layer(Files::new().file(change, ""))).assert_clean();
    }
}

#[test]
fn entry_names_are_normalised() {
    require!(Compiler);
    for name in [
        "./opt/press/lib/libquill.so.2",
        LIBRARY_PATH,
        "opt//press/./lib/libquill.so.2",
    ] {
        let image = broken_image().layer(Files::new().folder("./").file(name, library()));
        assert_eq!(
            resolved(&image, LIBRARY).as_deref(),
            Some(LIBRARY_PATH),
            "stored as {name}"
        );
    }
}

#[test]
fn an_entry_name_may_be_longer_than_the_header_field() {
    require!(Compiler);
    let long = format!("opt/{}{LIBRARY}", "deeply nested/".repeat(12));
    let report = lint(&broken_image().layer(Files::new().file(&long, library())));
    report.assert_only("unreachable-library", LIBRARY);
}

#[test]
fn a_layer_that_is_listed_twice_applies_twice() {
    require!(Compiler);
    let image = healthy_image()
        .layer(Files::new().file(WHITEOUT, ""))
        .layer(sample::library_layer());
    lint(&image).assert_clean();
    layoutlint(&["image", "-"])
        .stdin(image.layout_files().tar())
        .report()
        .assert_clean();
}

/// The program's `lib` folder is a link to where the library really is.
fn with_linked_lib() -> Image {
    broken_image().layer(
        Files::new()
            .file("usr/share/quill/libquill.so.2", library())
            .symlink("opt/press/lib", "/usr/share/quill"),
    )
}

#[test]
fn an_absolute_link_resolves_inside_the_image() {
    require!(Compiler);
    assert_eq!(
        resolved(&with_linked_lib(), LIBRARY).as_deref(),
        Some("/usr/share/quill/libquill.so.2")
    );
}

#[test]
fn an_upper_folder_replaces_a_lower_link() {
    require!(Compiler);
    assert_eq!(
        resolved(
            &with_linked_lib().layer(Files::new().folder("opt/press/lib/")),
            LIBRARY
        ),
        None
    );
}

#[test]
fn an_upper_file_replaces_a_lower_link_on_its_path_as_under_overlay_storage() {
    require!(Compiler);
    assert_eq!(
        resolved(
            &with_linked_lib().layer(Files::new().file("opt/press/lib/NOTICE", "")),
            LIBRARY
        ),
        None
    );
}

#[test]
fn a_last_entry_without_padding_or_end_marker_is_read() {
    require!(Compiler);
    let content = [&library()[..], b"x"].concat();
    assert_ne!(content.len() % 512, 0);
    let image = broken_image().layer(Files::new().file(STORED, &content));
    let mut tars: Vec<_> = image.layers.iter().map(Files::tar).collect();
    tars.last_mut().unwrap().truncate(512 + content.len());
    layoutlint(&[
        "image",
        &Packed::from_tars(&image, tars).layout(&Scratch::new()),
    ])
    .report()
    .assert_clean();
}

#[test]
fn an_empty_layer_changes_nothing() {
    require!(Compiler);
    lint(&healthy_image().layer(Files::new())).assert_clean();
}
