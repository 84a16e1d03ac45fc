//! What bears on wheels alone: the libraries of their tags, the requirements that bring others, and build back ends.

use super::binary::Binary;
use super::examples::{data_file, entries, example, examples, examples_in, text};
use super::scene::Scene;
use crate::elf::{Arch, Mention};
use crate::fix::tests::layout::{CATALOG, SITE};
use crate::judge::Severity;
use crate::pipeline::Reviewer;

const INIT: &str = "ember/__init__.py";
const EXTENSION: &str = "ember/_core.abi3.so";
const CODE: &str = "from . import _core";

fn extension_needing(library: &str) -> Binary {
    Binary::extension("_core").needing(library)
}

fn wheel_of(extension: Binary, requires: &[&str]) -> Scene {
    Scene::wheels()
        .source(INIT, CODE)
        .binary(&format!("{SITE}/{EXTENSION}"), extension)
        .package("ember", "1.0", &[INIT, EXTENSION], requires)
}

#[test]
fn a_requirement_that_was_not_given_may_bring_its_providers_libraries() {
    for provider in &CATALOG.providers {
        let mut wheels = examples(&provider.through);
        wheels.extend(provider.pypi_name(Some(12)));
        wheels.extend(
            provider
                .plain_from
                .and_then(|major| provider.pypi_name(Some(major))),
        );
        if wheels.is_empty() {
            continue;
        }
        let library = &examples(&provider.libraries)[0];
        let unprovided = wheel_of(extension_needing(library), &[]).lint(library);
        unprovided.has(Severity::Error, &["missing-library", library]);
        for wheel in &wheels {
            let scene = wheel_of(extension_needing(library), &[wheel]);
            scene.lint(&format!("{library} from {wheel}")).is_clean();
        }
    }
}

#[test]
fn every_promised_library_is_there_with_its_own_symbols_only() {
    for library in entries(&data_file("platforms.toml")["library"]) {
        let symbols = library.get("symbols").map(examples_in).unwrap_or_default();
        for name in examples_in(&library["names"]) {
            let mut extension = extension_needing(&name);
            for symbol in &symbols {
                extension = extension.importing(symbol);
            }
            wheel_of(extension.clone(), &[]).lint(&name).is_clean();
            let broken = wheel_of(extension.importing("no_such_symbol"), &[]).lint(&name);
            broken.has(Severity::Error, &["undefined-symbol", "no_such_symbol"]);
        }
    }
}

#[test]
fn every_version_of_a_policy_is_promised_by_its_tag_and_the_next_is_not() {
    let platforms = &CATALOG.platforms;
    let data = data_file("platforms.toml");
    for (machine, policies) in data["manylinux"].as_table().unwrap() {
        let mut known = [Arch::X86_64, Arch::AARCH64].into_iter();
        let arch = known.find(|arch| arch.to_string() == *machine).unwrap();
        for policy in entries(policies) {
            let glibc = policy["glibc"].as_integer().unwrap() as u64;
            for (family, newest) in policy["versions"].as_table().unwrap() {
                let version = format!("{family}_{}", text(newest));
                assert!(
                    platforms.first_with(arch, &version).unwrap() <= glibc,
                    "{version}"
                );
                let next = format!("{version}.1");
                assert!(platforms.first_with(arch, &next).unwrap() > glibc, "{next}");
            }
        }
    }
    for (version, glibc) in &platforms.named_versions {
        assert_eq!(platforms.first_with(Arch::X86_64, version), Some(*glibc));
    }
}

/// The steps of all fixes for a wheel whose extension does not find the library in the folder below it.
fn fixes_for_wheel_from(generator: &str) -> Vec<String> {
    let info = format!("{SITE}/ember-1.0.dist-info/WHEEL");
    let target = wheel_of(extension_needing("libcore.so"), &[])
        .binary(
            &format!("{SITE}/ember/lib/libcore.so"),
            Binary::library("libcore.so"),
        )
        .file(&info, &format!("Generator: {generator} 1.0\n"))
        .into_wheel()
        .target();
    let reviewer = Reviewer {
        entries: Vec::new(),
        policy: Default::default(),
    };
    let findings = reviewer.review(target.into(), |_, fixer| {
        fixer.findings_with_fixes(|_| true)
    });
    let fixes = findings
        .unwrap()
        .into_iter()
        .flat_map(|finding| finding.fixes);
    fixes.map(|fix| fix.text).collect()
}

#[test]
fn every_back_end_is_told_its_own_way_to_set_a_search_path() {
    let unknown = fixes_for_wheel_from("stranger").concat();
    for backend in entries(&data_file("backends.toml")["backend"]) {
        let entry = backend.get("entry").map_or("{}", text);
        let entry = entry.replace("{}", "$ORIGIN/lib");
        for generator in entries(&backend["generators"]) {
            let fixes = fixes_for_wheel_from(text(generator)).concat();
            for way in entries(&backend["search-path"]) {
                let advice = text(way).replace("{}", &entry);
                assert!(fixes.contains(&advice), "{advice} is not in {fixes}");
                assert!(!unknown.contains(&advice), "{unknown}");
            }
        }
    }
}

#[test]
fn a_library_of_a_gpu_stack_that_is_opened_by_name_must_come_from_somewhere() {
    for provider in CATALOG.providers.iter().filter(|provider| provider.gpu) {
        let library = examples(&provider.libraries).remove(0);
        for (name, is_missed) in [(library, true), ("libstranger.so".to_owned(), false)] {
            let mut elf = Binary::extension("_core").scanned();
            elf.mentions.push(Mention {
                name: name.clone(),
                called: true,
            });
            let mut scene = wheel_of(Binary::default(), &[]);
            scene.layout.elf(&format!("{SITE}/{EXTENSION}"), elf);
            let outcome = scene.into_wheel().lint(&name);
            if is_missed {
                outcome.has(Severity::Warning, &["missing-plugin", &name]);
            } else {
                outcome.is_clean();
            }
        }
    }
}

#[test]
fn every_library_with_a_folder_of_modules_needs_it_or_its_variable() {
    for known in &CATALOG.module_folders {
        let name = format!("{}.so.0", known.library);
        let library = format!("{SITE}/ember/{name}");
        let extension = extension_needing(&name).searching("$ORIGIN");
        let scene = wheel_of(extension, &[])
            .binary(&library, Binary::library(&name))
            .package("ember", "1.0", &[INIT, EXTENSION, &library], &[]);
        scene
            .lint(&name)
            .has(Severity::Warning, &["missing-plugin", &known.then]);
        scene
            .clone()
            .env(&known.variable, "/srv")
            .lint(&name)
            .is_clean();
        let module = format!("{SITE}/ember/{}", example(&known.modules));
        scene
            .binary(&module, Binary::default())
            .lint(&name)
            .is_clean();
    }
}
