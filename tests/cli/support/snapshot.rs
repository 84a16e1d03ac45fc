//! Compares what the linter prints with the `.snap` files that insta keeps.

use std::panic::catch_unwind;
use std::path::Path;

/// Whether `text` is what `NAME.snap` in `folder` holds. If not, insta prints the difference and leaves `NAME.snap.new`.
/// Call it on the test's own thread, where the test runner collects that output.
pub fn matches(folder: &Path, name: &str, text: &str) -> bool {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| catch_unwind(|| insta::assert_snapshot!(name, text)).is_ok())
}

/// The NAME of each `NAME.snap` in `folder`.
pub fn names_in(folder: &Path) -> Vec<String> {
    let files = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    files
        .filter_map(|file| Some(file.to_str()?.strip_suffix(".snap")?.to_owned()))
        .collect()
}
