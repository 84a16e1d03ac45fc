//! Julia's JLL packages. Their wrappers are generated code of a fixed form, which opens each library by its path.

use std::cmp::Reverse;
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

/// One build in `Artifacts.toml`: its platform, such as `arch` and `libc`, and its hash.
type BuildTags<'a> = BTreeMap<&'a str, &'a str>;

/// The build of a JLL package that a depot holds for this machine.
struct InstalledBuild<'a> {
    folder: String,
    tags: BuildTags<'a>,
}

impl Target {
    /// The JLL packages whose artifact for this machine is installed.
    pub fn jlls(&self) -> Vec<Jll> {
        let depots = self.julia_depots();
        let folders = self.binaries.jll_folders.iter();
        folders
            .filter_map(|folder| self.read_jll(folder, &depots))
            .collect()
    }

    fn julia_depots(&self) -> Vec<&str> {
        let listed = self.variables.get("JULIA_DEPOT_PATH").unwrap_or_default();
        let mut depots: Vec<&str> = listed
            .split(':')
            .filter(|depot| !depot.is_empty())
            .collect();
        // A package lies in DEPOT/packages/NAME/SLUG.
        for folder in &self.binaries.jll_folders {
            depots.push(paths::parent(paths::parent(paths::parent(folder))));
        }
        depots.dedup();
        depots
    }

    fn read_jll(&self, folder: &str, depots: &[&str]) -> Option<Jll> {
        let libc = self.loaders().usual_system(None)?.libc;
        let artifacts = self.tree.text(&format!("{folder}/Artifacts.toml"))?;
        let artifacts: toml::Table = artifacts.parse().ok()?;
        let build = builds(&artifacts).find_map(|tags| self.installed_build(tags, libc, depots))?;
        let source = self.wrapper_source(folder, libc, &build.tags)?;
        Some(Jll {
            name: paths::file_name(paths::parent(folder)).to_owned(),
            uses: used_packages(&source),
            products: opened_libraries(&source, &build.folder),
            artifact: build.folder,
        })
    }

    fn installed_build<'a>(
        &self,
        tags: BuildTags<'a>,
        libc: Libc,
        depots: &[&str],
    ) -> Option<InstalledBuild<'a>> {
        let libc = match libc {
            Libc::Glibc => "glibc",
            Libc::Musl => "musl",
        };
        if *tags.get("arch")? != self.arch.to_string() || *tags.get("libc")? != libc {
            return None;
        }
        let hash = tags.get("git-tree-sha1")?;
        let folder = depots
            .iter()
            .find_map(|depot| self.tree.real_path(&format!("{depot}/artifacts/{hash}")))?;
        Some(InstalledBuild { folder, tags })
    }

    /// The code of the wrapper whose name agrees with the most tags, and of those the shortest.
    fn wrapper_source(&self, folder: &str, libc: Libc, tags: &BuildTags) -> Option<String> {
        let triplet = match libc {
            Libc::Glibc => format!("{}-linux-gnu", self.arch),
            Libc::Musl => format!("{}-linux-musl", self.arch),
        };
        let wrappers = format!("{folder}/src/wrappers");
        let names = self.tree.names(&wrappers);
        let suffixes = names.filter_map(|name| name.strip_prefix(&triplet)?.strip_suffix(".jl"));
        let best = suffixes.max_by_key(|suffix| {
            let agreeing = suffix.split('-').filter(|part| names_a_tag(part, tags));
            (agreeing.count(), Reverse(suffix.len()))
        })?;
        self.tree.text(&format!("{wrappers}/{triplet}{best}.jl"))
    }
}

fn builds(artifacts: &toml::Table) -> impl Iterator<Item = BuildTags<'_>> {
    let builds = artifacts
        .values()
        .filter_map(toml::Value::as_array)
        .flatten();
    builds.filter_map(toml::Value::as_table).map(|build| {
        build
            .iter()
            .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
            .collect()
    })
}

/// A wrapper's name writes a tag as `cxx11`, `cuda+11.8` or, for `libgfortran_version`, as `libgfortran5`.
fn names_a_tag(part: &str, tags: &BuildTags) -> bool {
    tags.iter().any(|(key, value)| {
        let major = text::numbers(value).first().copied().unwrap_or(0);
        part == *value
            || part == format!("{key}+{value}")
            || key
                .strip_suffix("_version")
                .is_some_and(|stem| part == format!("{stem}{major}"))
    })
}

fn used_packages(source: &str) -> Vec<String> {
    let lists = source
        .lines()
        .filter_map(|line| line.trim().strip_prefix("using "));
    lists
        .flat_map(|list| list.split(','))
        .map(|name| name.trim().to_owned())
        .collect()
}

fn opened_libraries(source: &str, artifact: &str) -> Vec<String> {
    let mut libraries = Vec::new();
    for call in source.split("@init_library_product(").skip(1) {
        let arguments = call.split(')').next().unwrap_or_default();
        // A product without `dlopen` flags is not opened.
        if let Some(path) = arguments.split('"').nth(1)
            && arguments.contains("RTLD_")
        {
            libraries.push(paths::join(artifact, path));
        }
    }
    libraries
}
