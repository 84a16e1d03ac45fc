//! What the comparison under qemu leaves out, or needs tools for. Nothing here is run, so the loader is a stand-in.

use tempfile::TempDir;

use crate::elf::le;
use crate::layout::{ENTRY, Layout, Step};
use crate::object::{Import, Machine, Object};
use crate::simulator::{self, Prediction};

const INTERPRETER: &str = "/lib/ld-linux-aarch64.so.1";
const LOADER_STRINGS: &[u8] = b"\0ld.so (Debian GLIBC 2.36-9) stable release version 2.36.\n\0/etc/ld.so.cache\0\
    /lib/aarch64-linux-gnu/\0/usr/lib/aarch64-linux-gnu/\0/lib/\0/usr/lib/\0\0lib/aarch64-linux-gnu\0";
const NAME: &str = "libfoo.so.1";
const CACHE_X86_64: u32 = 0x303;
const CACHE_AARCH64: u32 = 0xa03;

fn object(machine: Machine, soname: &str) -> Object {
    Object {
        machine,
        soname: Some(soname.to_owned()),
        ..Object::default()
    }
}

/// A program that needs `NAME`, and a copy of that in each of the given folders.
fn layout(runpath: Option<&str>, copies: &[(&str, Machine)]) -> Layout {
    let mut layout = Layout::default();
    let loader = object(Machine::Aarch64, "ld-linux-aarch64.so.1");
    layout.add_elf(
        INTERPRETER,
        Object {
            rodata: LOADER_STRINGS.to_vec(),
            ..loader
        },
    );
    layout.add_elf(
        "/lib/aarch64-linux-gnu/libc.so.6",
        object(Machine::Aarch64, "libc.so.6"),
    );
    let program = Object {
        machine: Machine::Aarch64,
        interpreter: Some(INTERPRETER.to_owned()),
        needed: vec![NAME.to_owned(), "libc.so.6".to_owned()],
        runpath: runpath.map(str::to_owned),
        ..Object::default()
    };
    layout.add_elf(ENTRY, program);
    for &(folder, machine) in copies {
        layout.add_elf(&format!("{folder}/{NAME}"), object(machine, NAME));
    }
    layout
}

/// An `ld.so.cache` in the new format with one entry for `NAME` per pair of flags and folder.
fn cache(entries: &[(u32, &str)]) -> Step {
    let start = 48 + 24 * entries.len() as u32;
    let mut strings = format!("{NAME}\0");
    let mut table = Vec::new();
    for (flags, folder) in entries {
        table.extend(le![flags, start, start + strings.len() as u32, 0u32, 0u64]);
        strings += &format!("{folder}/{NAME}\0");
    }
    let little_endian = 2u32;
    let header = le![
        entries.len() as u32,
        strings.len() as u32,
        little_endian,
        0u128
    ];
    Step::Bytes(
        [
            &b"glibc-ld.so.cache1.1"[..],
            &header,
            &table,
            strings.as_bytes(),
        ]
        .concat(),
    )
}

fn predict(layout: &Layout) -> Prediction {
    let root = TempDir::new().unwrap();
    layout.build(root.path());
    simulator::predict(layout, root.path()).unwrap()
}

#[track_caller]
fn assert_found_in(layout: &Layout, folder: Option<&str>) {
    let prediction = predict(layout);
    let load = prediction
        .loads
        .iter()
        .find(|load| load.name == NAME)
        .expect("a row for the library");
    assert_eq!(
        load.resolved,
        folder.map(|folder| format!("{folder}/{NAME}")),
        "\n{prediction}"
    );
    if folder.is_none() {
        assert!(
            prediction
                .findings
                .iter()
                .any(|finding| finding.severity == "error"),
            "\n{prediction}"
        );
    }
}

#[test]
fn the_built_in_folders_are_the_targets_own() {
    let copies = [
        ("/lib/x86_64-linux-gnu", Machine::Aarch64),
        ("/usr/lib/aarch64-linux-gnu", Machine::Aarch64),
    ];
    assert_found_in(&layout(None, &copies), Some("/usr/lib/aarch64-linux-gnu"));
}

#[test]
fn an_x86_64_candidate_is_passed_over() {
    let copies = [
        ("/opt/first", Machine::X86_64),
        ("/opt/second", Machine::Aarch64),
    ];
    assert_found_in(
        &layout(Some("/opt/first:/opt/second"), &copies),
        Some("/opt/second"),
    );
}

#[test]
fn an_x86_64_candidate_alone_is_an_error() {
    assert_found_in(
        &layout(Some("/opt/first"), &[("/opt/first", Machine::X86_64)]),
        None,
    );
}

#[test]
fn the_cache_answers_with_the_entry_flagged_aarch64() {
    let mut layout = layout(
        None,
        &[
            ("/opt/first", Machine::X86_64),
            ("/opt/second", Machine::Aarch64),
        ],
    );
    layout.add(
        "/etc/ld.so.cache",
        cache(&[(CACHE_X86_64, "/opt/first"), (CACHE_AARCH64, "/opt/second")]),
    );
    assert_found_in(&layout, Some("/opt/second"));
}

#[test]
fn a_cache_entry_flagged_x86_64_is_ignored() {
    let mut layout = layout(None, &[("/opt/first", Machine::Aarch64)]);
    layout.add("/etc/ld.so.cache", cache(&[(CACHE_X86_64, "/opt/first")]));
    assert_found_in(&layout, None);
}

#[test]
fn an_import_that_nothing_defines_is_found() {
    let mut layout = layout(None, &[]);
    let library = Object {
        imports: vec![Import::call("absent")],
        bind_now: true,
        ..object(Machine::Aarch64, NAME)
    };
    layout.add_elf(&format!("/usr/lib/{NAME}"), library);
    let prediction = predict(&layout);
    let finding = prediction
        .findings
        .iter()
        .find(|finding| finding.rule == "undefined-symbol");
    assert!(
        finding.is_some_and(|finding| finding.names == ["absent"]),
        "\n{prediction}"
    );
}
