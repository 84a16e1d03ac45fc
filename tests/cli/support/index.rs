//! The wheels of a small package index, and tests that run with each resolver.

use super::elf::Elf;
use super::files::Files;
use super::home::Home;
use super::linter::{Linter, Report};
use super::sample::{LIBRARY, package};
use super::wheel::Wheel;

/// Makes a test for each tool of each function named.
macro_rules! with_each_tool {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn pip() {
                require!(Compiler, Pip);
                super::$name(super::Tool::Pip);
            }

            #[test]
            fn uv() {
                require!(Compiler, Uv);
                super::$name(super::Tool::Uv);
            }
        }
    )+};
}

/// Calls `quill_flush`.
pub fn press(requirement: &str) -> Wheel {
    let uses = [(LIBRARY.to_owned(), vec!["quill_flush".to_owned()])].into();
    package(
        "press",
        &Elf {
            uses,
            ..Elf::default()
        }
        .runpath("$ORIGIN/../quill"),
    )
    .requiring(requirement)
}

pub fn quill(version: &str, function: &str) -> Wheel {
    let library = Elf {
        defines: vec![function.to_owned()],
        ..Elf::default()
    }
    .library(LIBRARY);
    Wheel {
        version: version.to_owned(),
        ..Wheel::new(
            "quill",
            Files::new().file(&format!("quill/{LIBRARY}"), library),
        )
    }
}

pub fn kit(requirement: &str) -> Wheel {
    Wheel::new("print-kit", Files::new().file("kit.py", "")).requiring(requirement)
}

/// `quill_flush` came in 1.4.
pub fn releases() -> Vec<Wheel> {
    let old = ["0.9", "1.0", "1.2"].map(|version| quill(version, "quill_open"));
    old.into_iter()
        .chain(["1.4", "1.10", "2.0"].map(|version| quill(version, "quill_flush")))
        .collect()
}

pub fn lint(home: &Home, wheel: &Wheel, options: &[&str]) -> Linter {
    home.layoutlint(&[
        "wheel",
        &home.write(&format!("dist/{}", wheel.file_name()), wheel.zip()),
    ])
    .args(options)
}

#[track_caller]
pub fn assert_complete(report: &Report) {
    report.assert_clean();
    assert!(report.unchecked.is_empty(), "{:?}", report.unchecked);
}
