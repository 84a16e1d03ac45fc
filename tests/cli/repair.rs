//! `repair`, and fixes in the terms of a wheel's build.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::{Home, Tool};
use crate::support::index::{assert_complete, press, releases};
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample::{self, LIBRARY, package};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host};

with_each_tool!(a_bound_that_is_too_low_is_raised);

/// It finds its library only on the machine that built it.
pub fn as_built() -> Wheel {
    package(
        "press",
        &Elf::needing(&[LIBRARY]).runpath("/build/quill/lib"),
    )
    .requiring("quill")
}

/// The members of a wheel, after checking them against its RECORD.
pub fn members(wheel: &str) -> BTreeMap<String, Vec<u8>> {
    let mut archive = zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap();
    let mut members = BTreeMap::new();
    for index in 0..archive.len() {
        let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        assert!(
            members
                .insert(
                    String::from_utf8(member.name_raw().to_vec()).unwrap(),
                    bytes
                )
                .is_none()
        );
    }
    let line = |(name, bytes): (&String, &Vec<u8>)| match name.ends_with("/RECORD") {
        true => format!("{name},,"),
        false => format!(
            "{name},sha256={},{}",
            URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)),
            bytes.len()
        ),
    };
    let mut recorded: Vec<String> = text(&members, "/RECORD")
        .lines()
        .map(str::to_owned)
        .collect();
    recorded.sort();
    assert_eq!(recorded, members.iter().map(line).collect::<Vec<_>>());
    members
}

pub fn text(members: &BTreeMap<String, Vec<u8>>, end: &str) -> String {
    String::from_utf8(
        members
            .iter()
            .find(|(name, _)| name.ends_with(end))
            .unwrap()
            .1
            .clone(),
    )
    .unwrap()
}

pub fn only_file(folder: &str) -> String {
    let files: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].to_str().unwrap().to_owned()
}

/// The command, and the folder that it writes to.
pub fn repair(scratch: &Scratch, wheel: &Wheel, with: &[Wheel]) -> (Linter, String) {
    let folder = scratch.path("wheelhouse");
    let linter = layoutlint(&["repair", &wheel.write(scratch), "--wheel-dir", &folder]);
    (
        with.iter().fold(linter, |linter, other| {
            linter.args(&["--with", &other.write(scratch)])
        }),
        folder,
    )
}

#[test]
fn a_repaired_wheel_imports_and_is_the_same_each_time() {
    require!(Compiler, Patchelf, Python);
    let scratch = Scratch::new();
    let written = [(); 2].map(|()| {
        let (linter, folder) = repair(&scratch, &as_built(), &[sample::library_wheel()]);
        linter
            .args(&["--strict", "--fail-on=warning"])
            .run()
            .exits(0)
            .prints(&["searches $ORIGIN/../quill/lib"]);
        only_file(&folder)
    });
    assert_eq!(
        fs::read(&written[0]).unwrap(),
        fs::read(&written[1]).unwrap()
    );
    let members = members(&written[0]);
    let elf = goblin::elf::Elf::parse(&members["press/_core.abi3.so"]).unwrap();
    assert_eq!(
        (elf.runpaths, elf.rpaths),
        (vec!["/build/quill/lib:$ORIGIN/../quill/lib"], vec![])
    );
    let site = members.iter().fold(
        sample::library_wheel().installed(),
        |files, (name, bytes)| files.file(name, bytes),
    );
    host::succeed(
        host::command(host::python())
            .args(["-c", "import press"])
            .current_dir(scratch.folder("site", &site)),
    );
}

#[test]
fn the_input_is_never_written() {
    require!(Compiler, Patchelf);
    let scratch = Scratch::new();
    let (wheel, quill) = (
        as_built().write(&scratch),
        sample::library_wheel().write(&scratch),
    );
    let to = |folder: &str| {
        layoutlint(&["repair", &wheel, "--with", &quill, "--wheel-dir", folder]).run()
    };
    to(wheel.rsplit_once('/').unwrap().0).gives_up_on("another folder");
    to(&quill).gives_up_on("not a folder");
    to(&scratch.path("new/wheelhouse")).exits(0);
    assert_eq!(fs::read(&wheel).unwrap(), as_built().zip());
}

#[test]
fn a_healthy_wheel_is_copied_and_what_remains_fails() {
    require!(Compiler);
    let scratch = Scratch::new();
    for (wheel, code) in [(sample::library_wheel(), 0), (sample::importing_wheel(), 1)] {
        let (linter, folder) = repair(&scratch, &wheel, &[]);
        let printed = linter.run().exits(code).stdout;
        assert_eq!(printed.contains("error[missing-library]"), code == 1);
        assert_eq!(
            printed.contains(".whl, which is still broken: 1 error\n"),
            code == 1,
            "{printed}"
        );
        assert_eq!(fs::read(only_file(&folder)).unwrap(), wheel.zip());
    }
}

#[test]
fn a_wheel_that_it_loads_from_becomes_a_requirement() {
    require!(Compiler);
    let scratch = Scratch::new();
    let (linter, folder) = repair(
        &scratch,
        &sample::importing_wheel(),
        &[sample::library_wheel()],
    );
    linter.args(&["--fail-on=warning"]).run().exits(0);
    let line =
        "Requires-Dist: quill; sys_platform == \"linux\" and platform_machine == \"x86_64\"\n";
    assert!(text(&members(&only_file(&folder)), "/METADATA").ends_with(line));
}

#[test]
fn other_wheels_faults_are_mended_with_preloads_in_their_order() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let quill = Files::new().file(
        "quill/lib/libquill.so.2",
        Elf::needing(&["libink.so.1"]).library(LIBRARY),
    );
    let ink = Files::new().file(
        "ink/lib/libink.so.1",
        Elf::needing(&["libnib.so.1"]).library("libink.so.1"),
    );
    let nib = Files::new().file("nib/lib/libnib.so.1", Elf::default().library("libnib.so.1"));
    let others = [
        Wheel::new("quill", quill).requiring("ink"),
        Wheel::new("ink", ink).requiring("nib"),
        Wheel::new("nib", nib),
    ];
    let (linter, folder) = repair(
        &scratch,
        &sample::importing_wheel().requiring("quill"),
        &others,
    );
    linter
        .run()
        .exits(0)
        .prints(&["press/__init__.py starts with"]);
    let site = Files(
        others
            .iter()
            .flat_map(|wheel| wheel.installed().0)
            .collect(),
    );
    let site = members(&only_file(&folder))
        .iter()
        .fold(site, |files, (name, bytes)| files.file(name, bytes));
    host::succeed(
        host::command(host::python())
            .args(["-c", "import press"])
            .current_dir(scratch.folder("site", &site)),
    );
}

#[test]
fn a_low_tag_is_raised() {
    require!(Compiler);
    let source =
        "#include <dlfcn.h>\nvoid *find(const char *name) { return dlsym(0, name); }".to_owned();
    let elf = Elf {
        source,
        ..Elf::default()
    };
    let (scratch, tag) = (Scratch::new(), "cp38-abi3-manylinux_2_17_x86_64".to_owned());
    let (linter, folder) = repair(
        &scratch,
        &Wheel {
            tag,
            ..package("press", &elf)
        },
        &[],
    );
    linter.args(&["--fail-on=warning"]).run().exits(0);
    let written = only_file(&folder);
    assert!(
        written.ends_with("press-1.0-cp38-abi3-manylinux_2_34_x86_64.whl"),
        "{written}"
    );
    let members = members(&written);
    assert!(text(&members, "/WHEEL").contains("Tag: cp38-abi3-manylinux_2_34_x86_64"));
}

fn a_bound_that_is_too_low_is_raised(tool: Tool) {
    let (home, wheel) = (Home::with_index(tool, &releases()), press("quill>=1.0,<3"));
    let file = home.write(&wheel.file_name(), wheel.zip());
    assert_complete(
        &home
            .layoutlint(&["repair", &file, "--resolve=lowest", "--wheel-dir=out"])
            .report(),
    );
    assert!(
        text(&members(&only_file(&home.path("out"))), "/METADATA")
            .contains("Requires-Dist: quill>=1.4,<3\n")
    );
}

#[test]
fn without_patchelf_it_says_so_and_writes_nothing() {
    require!(Compiler);
    let home = Home::new();
    let [press, quill] = [as_built(), sample::library_wheel()]
        .map(|wheel| home.write(&wheel.file_name(), wheel.zip()));
    home.layoutlint(&["repair", &press, "--with", &quill, "--wheel-dir=out"])
        .run()
        .gives_up_on("needs patchelf");
    assert!(!fs::exists(home.path("out")).unwrap());
}

#[test]
fn a_wheel_for_several_pythons_names_the_folder_of_none() {
    require!(Compiler);
    let scratch = Scratch::new();
    let library = Files::new().file("quill-1.0.data/data/lib/libquill.so.2", sample::library());
    let program = Files::new().file(
        "press-1.0.data/scripts/typeset",
        Elf::needing(&[LIBRARY]).program(),
    );
    for (with, is_mended) in [
        (Wheel::new("quill", library), true),
        (sample::library_wheel(), false),
    ] {
        let wheels = [
            Wheel::new("press", program.clone()).requiring("quill"),
            with,
        ]
        .map(|own| own.write(&scratch));
        let run = layoutlint(&["wheel", &wheels[0], "--with", &wheels[1]])
            .run()
            .exits(1);
        let checked: Vec<_> = run
            .stdout
            .lines()
            .filter(|line| line.ends_with("(checked)"))
            .collect();
        assert!(
            !checked.iter().any(|line| line.contains("/python3.")),
            "{checked:?}"
        );
        assert!(!is_mended || !checked.is_empty(), "{}", run.stdout);
    }
}

#[test]
fn each_back_end_gets_one_value_for_the_whole_wheel() {
    require!(Compiler);
    let scratch = Scratch::new();
    let ink = Files::new().file("ink/lib/libink.so.1", Elf::default().library("libink.so.1"));
    let with = [sample::library_wheel(), Wheel::new("ink", ink)].map(|wheel| wheel.write(&scratch));
    let press = package(
        "press",
        &Elf::needing(&["libink.so.1", LIBRARY]).runpath("/build:$ORIGIN"),
    );
    let entries = ["$ORIGIN", "$ORIGIN/../ink/lib", "$ORIGIN/../quill/lib"];
    let cases = [
        (
            "scikit-build-core 0.11.0",
            format!("INSTALL_RPATH \"{}\"", entries.join(";")),
        ),
        ("meson", format!("install_rpath: '{}'", entries.join(":"))),
        (
            "setuptools (80.9.0)",
            format!("runtime_library_dirs={entries:?}"),
        ),
        (
            "maturin (1.9.0)",
            format!("link-arg=-Wl,-rpath,{}", entries.join(":")),
        ),
    ];
    for (generator, value) in cases {
        let wheel = Wheel {
            generator,
            ..press.clone().requiring("quill").requiring("ink")
        }
        .write(&scratch);
        layoutlint(&["wheel", &wheel, "--with", &with[0], "--with", &with[1]])
            .run()
            .exits(1)
            .prints(&[&value]);
    }
}
