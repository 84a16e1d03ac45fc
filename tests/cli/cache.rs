//! The cache may make a run faster, never different.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::Home;
use crate::support::http::Server;
use crate::support::image::Image;
use crate::support::linter::Linter;
use crate::support::oci::{Packed, blob_path};
use crate::support::registry::{Repository, packed, top_digest};
use crate::support::sample::{self, LIBRARY, PROGRAM, broken_image, healthy_image};
use crate::support::wheel::Wheel;

fn entries(home: &Home) -> Vec<PathBuf> {
    fs::read_dir(home.path("cache"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn downloads(registry: &Server) -> usize {
    registry.requests("/blobs/").len()
}

#[track_caller]
fn findings(linter: Linter) -> String {
    let run = linter
        .args(&["--format=json"])
        .run()
        .exits(1)
        .prints(&[LIBRARY]);
    assert_eq!(run.stderr, "");
    run.stdout
}

fn broken() -> (Home, Server) {
    (Home::new(), Repository::holding(&broken_image()).serve())
}

fn age(path: impl AsRef<Path>) {
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(86_400))
        .unwrap();
}

#[test]
fn a_second_pull_checks_the_tag_and_downloads_no_blob() {
    require!(Compiler);
    let (home, registry) = broken();
    assert_eq!(
        findings(home.image(&registry.image())),
        findings(home.image(&registry.image()))
    );
    assert_eq!(
        (registry.requests("/manifests/").len(), downloads(&registry)),
        (2, 3)
    );
}

#[test]
fn a_rebuilt_image_costs_only_its_configuration_and_new_layer() {
    require!(Compiler);
    let (home, rebuilt) = (Home::new(), broken_image().layer(sample::library_layer()));
    let mut first = packed(&rebuilt);
    first.layers.pop();
    let registry = Repository::holding(&rebuilt)
        .with("0", |store| store.image(&first))
        .serve();
    findings(home.image(&registry.name(":0")));
    let before = downloads(&registry);
    home.image(&registry.image()).report().assert_clean();
    let new = registry.requests("/blobs/").split_off(before);
    assert!(
        new.len() <= 2 && new.last().unwrap().path.ends_with(&top_digest(&rebuilt)),
        "{new:?}"
    );
}

#[test]
fn a_kept_report_serves_only_the_same_image_options_configuration_and_baseline() {
    require!(Compiler);
    let (home, scratch) = (Home::new(), Scratch::new());
    let program = Elf {
        device_code: vec!["sm_80".to_owned()],
        ..Elf::needing(&[LIBRARY])
    }
    .program();
    let image =
        Image::new(&[PROGRAM]).layer(Files::new().file(&PROGRAM[1..], program).with_parents());
    let layout = image.layer(sample::library_layer()).layout(&scratch);
    let baseline = home.path("baseline.json");
    home.image(&layout)
        .args(&["--no-cache", "--write-baseline", &baseline])
        .run()
        .exits(0);
    let config = |name: &str| {
        home.write(
            name,
            format!("[[ignore]]\nname = '{name}*'\nreason = 'known'"),
        )
    };
    let (used, unused) = (config("libquill"), config("libink"));
    let provided = home.write("provided.toml", "provided = ['libquill*']");
    let options: [&[&str]; 8] = [
        &["--baseline", &baseline],
        &[],
        &["--env", "LD_LIBRARY_PATH=/opt/press/lib"],
        &["--env", "LD_LIBRARY_PATH=/opt/press/lib", "--gpu", "t4"],
        &["--ignore", "unreachable-library"],
        &["--config", &used],
        &["--config", &unused],
        &["--config", &provided],
    ];
    let mut seen = BTreeSet::new();
    for own in options {
        let run = |more: &[&str]| {
            home.image(&layout)
                .args(own)
                .args(&["--format=json"])
                .args(more)
                .run()
                .stdout
        };
        let fresh = run(&["--no-cache"]);
        assert_eq!([&run(&[]), &run(&[])], [&fresh; 2], "{own:?}");
        seen.insert(fresh);
    }
    assert!(
        seen.len() >= 6,
        "the options changed too little to show anything"
    );
    let mended = Packed::new(&healthy_image()).layout(&scratch);
    fs::remove_dir_all(&layout).unwrap();
    fs::rename(mended, &layout).unwrap();
    home.image(&layout).report().assert_clean();
}

#[test]
fn damage_is_a_miss_and_is_mended() {
    require!(Compiler);
    let (home, registry) = broken();
    let first = findings(home.image(&registry.image()));
    let damages: [fn(&mut [Vec<u8>]); 4] = [
        |files| files.iter_mut().for_each(Vec::clear),
        |files| {
            files
                .iter_mut()
                .for_each(|bytes| bytes.truncate(bytes.len() - 1))
        },
        |files| {
            files
                .iter_mut()
                .for_each(|bytes| *bytes.last_mut().unwrap() ^= 1)
        },
        |files| files.rotate_left(1),
    ];
    for (damage, round) in damages.into_iter().zip(2..) {
        let paths = entries(&home);
        let mut files: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        damage(&mut files);
        paths
            .iter()
            .zip(files)
            .for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        for _ in 0..2 {
            assert_eq!(findings(home.image(&registry.image())), first);
            assert_eq!(downloads(&registry), 3 * round);
        }
    }
}

#[test]
fn concurrent_runs_agree_while_some_empty_the_cache() {
    require!(Compiler);
    let (home, registry) = broken();
    let alone = findings(home.image(&registry.image()).args(&["--no-cache"]));
    std::thread::scope(|scope| {
        for limit in ["64", "0", "64", "0", "64", "64"] {
            let (linter, alone) = (
                home.image(&registry.image())
                    .env("LAYOUTLINT_CACHE_MIB", limit),
                &alone,
            );
            scope.spawn(move || assert_eq!(findings(linter), *alone));
        }
    });
    assert!(
        entries(&home)
            .iter()
            .all(|path| path.extension().is_some_and(|suffix| suffix == "facts"))
    );
}

#[test]
fn the_size_bound_drops_what_was_used_longest_ago() {
    require!(Compiler);
    let (home, registry) = broken();
    findings(home.image(&registry.image()));
    entries(&home).iter().for_each(age);
    // Newer than the image's entries, until those are used again.
    let fillers = ["a", "b", "c"].map(|digit| {
        home.write(
            &format!("cache/{}.facts", digit.repeat(64)),
            vec![0; 1 << 20],
        )
    });
    findings(
        home.image(&registry.image())
            .env("LAYOUTLINT_CACHE_MIB", "2"),
    );
    assert_eq!(
        fillers
            .iter()
            .filter(|path| Path::new(path).exists())
            .count(),
        1
    );
    assert!(
        entries(&home)
            .iter()
            .map(|path| path.metadata().unwrap().len())
            .sum::<u64>()
            <= 2 << 20
    );
    findings(home.image(&registry.image()));
    assert_eq!(downloads(&registry), 3);
}

#[test]
fn other_files_in_the_folder_are_left_alone() {
    require!(Compiler);
    let (home, registry) = broken();
    let names = [
        "notes.facts",
        ".layoutlint-ignore",
        &format!("{}.facts", "z".repeat(64)),
        &"a".repeat(64),
    ];
    let foreign = names.map(|name| home.write(&format!("cache/{name}"), "mine"));
    foreign.iter().for_each(age);
    findings(
        home.image(&registry.image())
            .env("LAYOUTLINT_CACHE_MIB", "0"),
    );
    assert_eq!(
        foreign.map(|path| fs::read_to_string(path).unwrap_or_default()),
        ["mine"; 4]
    );
    assert_eq!(entries(&home).len(), 4);
}

#[test]
fn no_cache_neither_writes_nor_reads() {
    require!(Compiler);
    let (home, registry) = broken();
    findings(home.image(&registry.image()).args(&["--no-cache"]));
    assert!(!Path::new(&home.path("cache")).exists());
    findings(home.image(&registry.image()));
    findings(home.image(&registry.image()).args(&["--no-cache"]));
    assert_eq!(downloads(&registry), 9);
}

#[test]
fn a_cache_that_cannot_be_made_is_done_without() {
    require!(Compiler);
    let (home, registry) = broken();
    home.write("cache", "a file");
    findings(home.image(&registry.image()));
}

#[test]
fn the_default_folder_follows_xdg() {
    require!(Compiler);
    let (home, registry) = broken();
    for (xdg, folder) in [
        (home.path("xdg"), "xdg/layoutlint"),
        ("relative".to_owned(), ".cache/layoutlint"),
    ] {
        findings(
            home.image(&registry.image())
                .env("LAYOUTLINT_CACHE_DIR", "")
                .env("XDG_CACHE_HOME", &xdg),
        );
        assert!(Path::new(&home.path(folder)).is_dir(), "no {folder}");
    }
}

#[test]
fn a_setting_that_is_no_number_is_refused() {
    let (home, registry) = (Home::new(), Repository::default().serve());
    for name in ["LAYOUTLINT_CACHE_MIB", "LAYOUTLINT_TIMEOUT"] {
        home.image(&registry.image())
            .env(name, "1G")
            .run()
            .gives_up_on(name);
    }
}

#[test]
fn a_cached_file_that_changes_in_place_is_read_again() {
    require!(Compiler);
    let (home, scratch, image) = (Home::new(), Scratch::new(), Packed::new(&healthy_image()));
    let (layout, top) = (image.layout(&scratch), &image.layers.last().unwrap().blob);
    let library = sample::library_wheel();
    let (press, quill) = (
        sample::importing_wheel().requiring("quill").write(&scratch),
        library.write(&scratch),
    );
    // Only a file that has been left alone for a while is recognised by its size and times.
    std::thread::sleep(Duration::from_millis(2100));
    home.image(&layout).report().assert_clean();
    home.layoutlint(&["wheel", &press, &quill])
        .report()
        .assert_clean();

    let blob = format!("{layout}/{}", blob_path(top));
    let modified = fs::metadata(&blob).unwrap().modified().unwrap();
    fs::write(&blob, [&top[..top.len() - 1], &[1]].concat()).unwrap();
    File::open(&blob).unwrap().set_modified(modified).unwrap();
    fs::write(
        &quill,
        Wheel {
            files: Files::new(),
            ..library
        }
        .zip(),
    )
    .unwrap();
    for wait in [0, 2100] {
        std::thread::sleep(Duration::from_millis(wait));
        home.image(&layout)
            .run()
            .gives_up_on(&blob[blob.len() - 64..]);
        findings(home.layoutlint(&["wheel", &press, &quill]));
    }
}
