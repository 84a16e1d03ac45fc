//! Every CPU of the catalog can be named, and every extension that one has can be put into words.

use std::collections::BTreeSet;

use super::examples::data_file;
use crate::catalog::{Catalog, CpuRole};
use crate::elf::Arch;

#[test]
fn every_name_leads_to_its_own_cpu_and_is_given_once() {
    let cpus = Catalog::built_in().unwrap().cpus;
    let mut seen = BTreeSet::new();
    let data = data_file("cpus.toml");
    for entry in data["cpu"].as_array().unwrap() {
        let own = entry["name"].as_str().unwrap();
        let others = entry.get("also").and_then(|names| names.as_array());
        let others = others.into_iter().flatten();
        for name in others.map(|name| name.as_str().unwrap()).chain([own]) {
            assert!(seen.insert(name), "{name} is given twice");
            assert_eq!(cpus.named(name).unwrap().name, own);
            let spoken = name.to_uppercase().replace('-', " ");
            assert_eq!(cpus.named(&spoken).unwrap().name, own);
        }
    }
}

#[test]
fn every_feature_has_one_extension_and_the_reverse() {
    let cpus = Catalog::built_in().unwrap().cpus;
    let features: BTreeSet<&String> = cpus.iter().flat_map(|cpu| &cpu.features).collect();
    let mut described: Vec<&String> = cpus
        .extensions
        .iter()
        .flat_map(|entry| &entry.names)
        .collect();
    described.sort();
    assert_eq!(described, Vec::from_iter(features));
}

#[test]
fn the_levels_rise_and_so_do_the_defaults() {
    let cpus = Catalog::built_in().unwrap().cpus;
    for arch in [Arch::X86_64, Arch::AARCH64] {
        let levels = Vec::from_iter(cpus.levels(arch));
        assert!(levels[0].features.is_empty());
        for pair in levels.windows(2) {
            assert!(pair[0].features.is_subset(&pair[1].features));
            assert_ne!(pair[0].features, pair[1].features);
        }
        let oldest = cpus.in_role(arch, CpuRole::Oldest).unwrap();
        let common = cpus.in_role(arch, CpuRole::Common).unwrap();
        assert!(oldest.features.is_subset(&common.features));
    }
}
