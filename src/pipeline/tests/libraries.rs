//! Families, runtimes, parts of the driver, providers and CUDA releases.

use super::binary::Binary;
use super::examples::{data_file, entries, example, examples, library_example, text};
use super::scene::{PROGRAM, SYSTEM, Scene};
use crate::base::paths;
use crate::base::text::dotted;
use crate::catalog::{Family, Runtime};
use crate::fix::tests::layout::CATALOG;
use crate::judge::Severity;
use crate::simulate::release_of;

/// Where a member of a family states its release.
#[derive(Debug)]
enum Stamp {
    Value(String),
    Text(String),
    Package(String),
}

fn stamps_of(family: &Family) -> Vec<Stamp> {
    let mut stamps = Vec::new();
    stamps.extend(examples(&family.packages).into_iter().map(Stamp::Package));
    stamps.extend(family.values.iter().cloned().map(Stamp::Value));
    stamps.extend(family.string.clone().map(Stamp::Text));
    assert!(!stamps.is_empty(), "{} has no release", family.name);
    stamps
}

fn with_member(scene: Scene, name: &str, stamp: &Stamp, release: [u64; 3]) -> Scene {
    let library = Binary::library(name).importing("dlopen");
    let [major, minor, patch] = release.map(|number| number as u32);
    let release = dotted(&release);
    match stamp {
        Stamp::Value(symbol) => {
            let packed = major << 16 | minor << 8 | patch;
            scene.installing(name, library.with_value(symbol, packed))
        }
        Stamp::Text(start) => scene.installing(name, library.holding(&format!("{start}{release}"))),
        Stamp::Package(package) => {
            let path = paths::join(SYSTEM, name);
            let scene = scene.installing(name, library);
            scene.package(package, &release, &[&path], &[])
        }
    }
}

#[test]
fn every_member_of_a_family_tells_its_release_in_each_way() {
    for family in &CATALOG.families {
        for name in examples(&family.members) {
            for stamp in stamps_of(family) {
                let scene = Scene::with_python().linking(&[&name]).entry(PROGRAM);
                let simulation = with_member(scene, &name, &stamp, [7, 5, 3]).simulate();
                let mut objects = simulation.traces.iter().flat_map(|trace| &trace.objects);
                let member = objects.find(|object| object.name() == name).unwrap();
                let release = release_of(simulation.target(), member);
                assert_eq!(release, Some(vec![7, 5, 3]), "{name} by {stamp:?}");
            }
        }
    }
}

#[test]
fn the_members_of_a_family_must_agree_in_its_digits() {
    for family in &CATALOG.families {
        let stamp = &stamps_of(family)[0];
        let first = &examples(&family.members)[0];
        for glob in family.members.iter() {
            let second = library_example(glob.as_str());
            if second == *first {
                continue;
            }
            let scene = Scene::with_python().linking(&[first, &second]);
            let scene = with_member(scene.entry(PROGRAM), first, stamp, [7, 5, 3]);
            for digit in 0..3 {
                let mut release = [7, 5, 3];
                release[digit] += 1;
                let case = format!("{first} 7.5.3 with {second} {release:?}");
                let outcome = with_member(scene.clone(), &second, stamp, release).lint(&case);
                if digit < family.digits {
                    outcome.has(Severity::Error, &["version-skew", &family.name]);
                } else {
                    outcome.is_clean();
                }
            }
        }
    }
}

fn check_runtime(runtime: &Runtime, name: &str, rival: &str) {
    let export = runtime.export.as_deref().unwrap_or("start");
    let case = format!("{name} beside {rival}");
    let mut scene = Scene::image();
    for library in [name, rival] {
        scene = scene.installing(library, Binary::library(library).exporting(export));
    }
    scene.clone().linking(&[name]).lint(&case).is_clean();
    let mut both = scene.linking(&[name, rival]);
    if let Some(setting) = &runtime.when {
        both.lint(&case).is_clean();
        both = both.env(&setting.variable, &setting.value);
    }
    let clash = both.lint(&case);
    clash.has(Severity::Warning, &["duplicate-library", &runtime.then]);
    if let Some(variable) = &runtime.unless {
        both.env(variable, "TRUE").lint(&case).is_clean();
    }
}

#[test]
fn every_runtime_must_be_alone() {
    for runtime in &CATALOG.runtimes {
        for name in examples(&runtime.libraries) {
            if runtime.against.is_empty() {
                check_runtime(runtime, &name, &name.replacen(".so", "-1a2b3c4d.so", 1));
            }
            for rival in examples(&runtime.against) {
                check_runtime(runtime, &name, &rival);
            }
        }
    }
}

fn two_copies(name: &str) -> Scene {
    let first = format!("/opt/one/{name}");
    let second = format!("/opt/other/{name}");
    Scene::image()
        .binary(&first, Binary::library(name))
        .binary(&second, Binary::library(name))
        .linking(&[&first, &second])
}

#[test]
fn copies_that_coexist_are_no_duplicates() {
    let stranger = two_copies("libstranger.so").lint("a library that is not listed");
    stranger.has(Severity::Warning, &["duplicate-library"]);
    for glob in entries(&data_file("runtimes.toml")["coexist"]) {
        let name = library_example(text(glob));
        two_copies(&name).lint(&name).is_clean();
    }
}

#[test]
fn every_part_of_the_driver_comes_with_its_capability() {
    let variable = &CATALOG.nvidia.container.capabilities;
    for driver in &CATALOG.drivers {
        for name in examples(&driver.libraries) {
            let scene = Scene::image().linking(&[&name]);
            let granted = scene.clone().env(variable, &driver.capability);
            granted.lint(&name).is_clean();
            let advice = format!("add {} to {variable}", driver.capability);
            let refused = scene.env(variable, "none").lint(&name);
            refused.has(Severity::Warning, &[&name, &advice]);
        }
    }
}

/// The part of a package's name that is the same for every release.
fn fixed_start(template: &str) -> &str {
    template.split('{').next().unwrap_or_default()
}

#[test]
fn every_provider_is_named_for_each_of_its_libraries() {
    for provider in &CATALOG.providers {
        let packages = [&provider.pypi, &provider.debian, &provider.conda];
        let packages = packages.into_iter().flatten().chain(&provider.name);
        let texts: Vec<&str> = packages.map(|name| fixed_start(name)).collect();
        assert!(!texts.is_empty(), "nothing has {}", provider.libraries);
        for name in examples(&provider.libraries) {
            let scene = Scene::image().linking(&[&name]);
            scene.lint(&name).has(Severity::Error, &texts);
            scene.plain(&name).lint(&name).has_no_error();
        }
    }
}

#[test]
fn every_cuda_release_is_known_by_its_own_sonames_and_needs_its_driver() {
    for cuda in &CATALOG.cuda_releases {
        for (library, version) in &cuda.sonames {
            let name = format!("lib{library}.so.{version}");
            let scene = Scene::image().plain(&name).linking(&[&name]);
            scene
                .clone()
                .driver(&cuda.driver)
                .lint(&name)
                .has_no_error();
            let too_old = scene.driver_before(&cuda.driver).lint(&name);
            let releases = CATALOG.cuda_releases.iter();
            let sharing = releases.filter(|other| other.sonames.get(library) == Some(version));
            if sharing.count() == 1 {
                too_old.has(Severity::Error, &["driver-too-old", &cuda.driver]);
            } else {
                too_old.is_clean();
            }
        }
    }
}

#[test]
fn every_minor_release_of_the_toolkit_needs_its_driver_for_ptx() {
    for family in CATALOG.families.iter().filter(|family| family.toolkit) {
        let member = example(family.members.iter().next().unwrap().as_str());
        let key = paths::stem(&member).trim_start_matches("lib");
        for cuda in &CATALOG.cuda_releases {
            let Some(version) = cuda.sonames.get(key) else {
                continue;
            };
            let name = format!("{member}.{version}");
            // The driver of the first minor release is that of the major.
            for (driver, minor) in cuda.drivers.iter().zip(0..).skip(1) {
                let file = format!("{member}.{}.{minor}.1", cuda.major);
                let mut scene = Scene::image().installing(&file, Binary::library(&name));
                scene.layout.link(&paths::join(SYSTEM, &name), &file);
                let scene = scene.linking(&[&name]);
                scene.clone().driver(driver).lint(&file).is_clean();
                let older = scene.driver_before(driver).lint(&file);
                older.has(Severity::Note, &["driver-too-old", driver]);
            }
        }
    }
}
