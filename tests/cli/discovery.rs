//! `dlopen` calls of libraries that the catalog has never heard of.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::sample::{self, LIBRARY, package};
use crate::support::wheel::Wheel;

const OPENS: &str = "void *open_it(const char *name) { return dlopen(name, RTLD_NOW); }\n";

/// Lints a package whose extension holds `source` and searches its own folder, with the library at `place`.
fn lint(source: &str, place: &str) -> Report {
    let wheel = package(
        "press",
        &Elf {
            source: source.to_owned(),
            ..Elf::default()
        }
        .runpath("$ORIGIN"),
    );
    let wheel = Wheel {
        files: wheel
            .files
            .clone()
            .file(&format!("press/{place}"), sample::library()),
        ..wheel
    };
    layoutlint(&["wheel", &wheel.write(&Scratch::new())]).report()
}

fn opening(name: &str) -> String {
    format!("void *plugin(void) {{ return dlopen(\"{name}\", RTLD_NOW); }}\n")
}

#[test]
fn a_name_matters_only_where_its_file_is_installed_and_out_of_reach() {
    require!(Compiler);
    let astray = lint(&opening(LIBRARY), "extra/libquill.so.2");
    assert_eq!(
        astray.assert_only("unreachable-library", LIBRARY).severity,
        Severity::Warning
    );
    lint(&opening(LIBRARY), LIBRARY).assert_clean();
    lint(&opening("libabsent.so.1"), LIBRARY).assert_clean();
}

#[test]
fn alternatives_count_as_one() {
    require!(Compiler);
    let source = r#"void *plugin(void) { void *it = dlopen("libquill.so", RTLD_NOW); return it ? it : dlopen("libquill.so.2", RTLD_NOW); }"#;
    lint(source, LIBRARY).assert_clean();
}

#[test]
fn a_name_that_awaits_its_number_stands_for_the_installed_one() {
    require!(Compiler);
    for start in ["libquill.so.%d", "libquill.so."] {
        let source = format!("{OPENS}const char *start(void) {{ return \"{start}\"; }}\n");
        let report = lint(&source, LIBRARY);
        assert!(report.findings.is_empty(), "{start}: {}", report.summary());
        let report = lint(&source, "extra/libquill.so.2");
        assert!(
            report
                .findings
                .iter()
                .any(|finding| finding.names == [LIBRARY]),
            "{start}: {}",
            report.summary()
        );
    }
}

#[test]
fn a_name_that_is_only_printed_is_no_load() {
    require!(Compiler);
    let source = format!("{OPENS}void tell(void) {{ puts(\"{LIBRARY}\"); }}\n");
    let report = lint(&source, "extra/libquill.so.2");
    assert!(report.findings.is_empty(), "{}", report.summary());
}
