//! Julia's JLL packages. Their wrappers are generated code of a fixed form, which opens each library by its path.

use std::collections::BTreeMap;

use super::Target;
use crate::base::{paths, text};
use crate::elf::Libc;

pub struct Jll {
    /// With its `_jll`.
    pub name: String,
    /// The packages whose libraries are opened before its own.
    pub uses: Vec<String>,
    /// The folder of its files.
    pub artifact: String,
    /// In the order of their opening.
    pub products: Vec<String>,
}

impl Target {
    /// Those whose artifact for this machine is installed.
    pub fn jlls(&self) -> Vec<Jll> {
        let depot =
            |folder: &'_ String| paths::parent(paths::parent(paths::parent(folder))).to_owned();
        let listed = self
            .variables
            .get("JULIA_DEPOT_PATH")
            .unwrap_or_default()
            .split(':')
            .map(str::to_owned);
        let mut depots: Vec<String> = listed
            .filter(|own| !own.is_empty())
            .chain(self.binaries.jll_folders.iter().map(depot))
            .collect();
        depots.dedup();
        self.binaries
            .jll_folders
            .iter()
            .filter_map(|folder| self.jll(folder, &depots))
            .collect()
    }

    fn jll(&self, folder: &str, depots: &[String]) -> Option<Jll> {
        let is_musl = self.loaders().usual_system(None)?.libc == Libc::Musl;
        let (libc, start) = if is_musl {
            ("musl", "musl")
        } else {
            ("glibc", "gnu")
        };
        let start = format!("{}-linux-{start}", self.arch);
        let artifacts: toml::Table = self
            .tree
            .text(&format!("{folder}/Artifacts.toml"))?
            .parse()
            .ok()?;
        let builds = artifacts
            .values()
            .filter_map(|builds| builds.as_array())
            .flatten()
            .filter_map(|own| own.as_table());
        let mut installed = builds.filter_map(|build| {
            let tags: BTreeMap<&str, &str> = build
                .iter()
                .filter_map(|(key, own)| Some((&**key, own.as_str()?)))
                .collect();
            let fits =
                *tags.get("arch")? == self.arch.to_string() && tags.get("libc") == Some(&libc);
            let hash = tags.get("git-tree-sha1").filter(|_| fits)?;
            Some((
                depots
                    .iter()
                    .find_map(|depot| self.tree.real_path(&format!("{depot}/artifacts/{hash}")))?,
                tags,
            ))
        });
        let (artifact, tags) = installed.next()?;
        // A wrapper's name spells further tags as `cuda+11.8`, `cxx11` or `libgfortran5`.
        let agrees = |part: &&str| {
            tags.iter().any(|(key, value)| {
                let short = key
                    .strip_suffix("_version")
                    .map(|stem| format!("{stem}{}", text::numbers(value).first().unwrap_or(&0)));
                *part == *value
                    || *part == format!("{key}+{value}")
                    || short.as_deref() == Some(part)
            })
        };
        let wrappers = format!("{folder}/src/wrappers");
        let candidates = self
            .tree
            .names(&wrappers)
            .filter_map(|name| Some((name.strip_prefix(&start)?.strip_suffix(".jl")?, name)));
        let (_, wrapper) = candidates.max_by_key(|(rest, _)| {
            (
                rest.split('-').filter(agrees).count(),
                std::cmp::Reverse(rest.len()),
            )
        })?;
        let source = self.tree.text(&paths::join(&wrappers, wrapper))?;
        let uses = source
            .lines()
            .filter_map(|line| line.trim().strip_prefix("using "))
            .flat_map(|names| names.split(','));
        let product = |call: &str| {
            let arguments = call.split(')').next()?;
            let path = paths::join(&artifact, arguments.split('"').nth(1)?);
            arguments.contains("RTLD_").then_some(path)
        };
        Some(Jll {
            name: paths::file_name(paths::parent(folder)).to_owned(),
            uses: uses.map(|name| name.trim().to_owned()).collect(),
            products: source
                .split("@init_library_product(")
                .skip(1)
                .filter_map(product)
                .collect(),
            artifact,
        })
    }
}
