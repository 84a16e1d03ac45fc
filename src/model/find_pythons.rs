//! Finds each Python installation or virtual environment, its interpreter and its module search path.

use super::{Binaries, Python, Target};
use crate::base::paths;
use crate::python::Version;
use crate::tree::Tree;

pub(super) fn find(target: &Target, binaries: &Binaries) -> Vec<Python> {
    // A user's and /usr/local's folders come before /usr's on sys.path.
    let mut folders: Vec<&String> = binaries.python_folders.iter().collect();
    folders.sort_by_key(|folder| {
        (
            !folder.contains("/.local/"),
            !folder.starts_with("/usr/local/"),
        )
    });

    let mut pythons: Vec<Python> = Vec::new();
    for folder in folders {
        let Some(owner) = FolderOwner::of_folder(&target.tree, binaries, folder) else {
            continue;
        };
        let known = pythons
            .iter()
            .position(|python| python.prefix == owner.prefix && python.version == owner.version);
        let index = known.unwrap_or(pythons.len());
        if known.is_none() {
            pythons.push(Python::new(
                &target.tree,
                owner.prefix,
                owner.version,
                owner.executable,
            ));
        }
        if !folder.ends_with("/lib-dynload") {
            pythons[index].own_sites.push(folder.clone());
        }
    }
    for python in &mut pythons {
        python.complete_search_path(target);
    }
    assign_unclaimed_sites(target, &mut pythons);
    pythons
}

/// The Python that imports from a folder.
struct FolderOwner<'a> {
    prefix: &'a str,
    version: Version,
    executable: Option<String>,
}

impl<'a> FolderOwner<'a> {
    /// For a folder of the form `PREFIX/lib/python3.N/NAME`.
    fn of_folder(tree: &Tree, binaries: &'a Binaries, folder: &'a str) -> Option<Self> {
        let library = paths::parent(folder);
        let version = paths::file_name(library).strip_prefix("python3")?;
        let lib = paths::parent(library);
        if !paths::file_name(lib).starts_with("lib") {
            return None;
        }
        let prefix = paths::parent(lib);
        // Debian's /usr/lib/python3 serves whichever version `python3` is.
        let version = Version::parse(version).or_else(|| system_version(tree))?;

        // The packages under these prefixes may be for an interpreter that is installed elsewhere.
        let mut homes = vec![prefix];
        if prefix == "/usr/local" || prefix.ends_with("/.local") {
            homes.extend(["/usr/local", "/usr"]);
            homes.extend(binaries.conda_prefixes.iter().map(String::as_str));
        }
        for home in homes {
            let executable = interpreter(tree, home, version);
            if executable.is_some() {
                return Some(Self {
                    prefix: home,
                    version,
                    executable,
                });
            }
        }
        Some(Self {
            prefix,
            version,
            executable: None,
        })
    }
}

fn system_version(tree: &Tree) -> Option<Version> {
    let real = tree.real_path("/usr/bin/python3")?;
    Version::parse(real.strip_prefix("/usr/bin/python3")?)
}

/// The path by which the Python of a prefix is run.
pub(super) fn interpreter(tree: &Tree, prefix: &str, version: Version) -> Option<String> {
    let mut names = vec![format!("python{version}")];
    if tree.file(&paths::join(prefix, "pyvenv.cfg")).is_some() {
        names.insert(0, "python".to_owned());
    }
    names
        .iter()
        .map(|name| paths::join(prefix, &format!("bin/{name}")))
        .find(|path| tree.file(path).is_some_and(|file| file.elf().is_some()))
}

/// What PYTHONPATH adds belongs to the Python that the target would start.
fn assign_unclaimed_sites(target: &Target, pythons: &mut [Python]) {
    let python3 = target.programs().find("python3");
    let claimed: Vec<String> = pythons
        .iter()
        .flat_map(|python| python.own_sites.clone())
        .collect();
    let Some(python) = pythons
        .iter_mut()
        .find(|python| python.real_executable(&target.tree) == python3)
    else {
        return;
    };
    for site in &python.sites {
        if !claimed.contains(site) && paths::below(site, &target.scope.root).is_some() {
            python.own_sites.push(site.clone());
        }
    }
}

impl Target {
    /// Whether the program is a CPython for which the target has no standard library anywhere.
    pub fn is_python_without_library(&self, program: &str) -> bool {
        let Some(real) = self.tree.real_path(program) else {
            return false;
        };
        let is_cpython = self
            .tree
            .file(&real)
            .and_then(|file| file.elf())
            .is_some_and(|elf| {
                elf.symbols.exports("Py_BytesMain")
                    || elf
                        .symbols
                        .imports()
                        .any(|import| import.name == "Py_BytesMain")
            });
        let version = paths::file_name(&real)
            .strip_prefix("python3")
            .and_then(Version::parse);
        let (true, Some(version)) = (is_cpython, version) else {
            return false;
        };
        // It looks above its own file, and then under the prefix that it was built for.
        let mut prefixes = vec!["/usr", "/usr/local"];
        prefixes.extend(real.match_indices('/').map(|(end, _)| &real[..end]));
        prefixes.extend(self.pythons.iter().map(|python| python.prefix.as_str()));
        let mut folders = prefixes
            .iter()
            .flat_map(|prefix| [format!("{prefix}/lib"), format!("{prefix}/lib64")]);
        let has_library = folders.any(|lib| {
            has_standard_modules(&self.tree, &format!("{lib}/python{version}"))
                || self
                    .tree
                    .file(&format!("{lib}/python3{}.zip", version.minor))
                    .is_some()
        });
        !has_library
            && self
                .pythons
                .iter()
                .all(|python| python.version != version || python.standard.is_none())
    }

    /// The version of the Python that the target would start.
    pub fn usual_python(&self) -> Option<Version> {
        let python3 = self.programs().find("python3");
        let on_path = self
            .pythons
            .iter()
            .find(|python| python.real_executable(&self.tree) == python3);
        Some(on_path.or(self.pythons.first())?.version)
    }
}

impl Python {
    /// Its search path holds only what a venv inherits, until [`Self::complete_search_path`] is called.
    pub(super) fn new(
        tree: &Tree,
        prefix: &str,
        version: Version,
        executable: Option<String>,
    ) -> Self {
        let config = tree
            .text(&paths::join(prefix, "pyvenv.cfg"))
            .unwrap_or_default();
        let real = executable.as_deref().and_then(|path| tree.real_path(path));

        // The standard library lies beside the `bin` of the real interpreter, or of the one that the venv names.
        let bin_folders = [
            real.as_deref().map(paths::parent),
            venv_setting(&config, "home"),
        ];
        let mut libraries = Vec::new();
        for bin in bin_folders.into_iter().flatten() {
            for lib in ["lib", "lib64"] {
                libraries.push(paths::join(
                    paths::parent(bin),
                    &format!("{lib}/python{version}"),
                ));
            }
        }
        let dynload = libraries
            .iter()
            .find_map(|library| tree.real_path(&format!("{library}/lib-dynload")));

        let standard = libraries
            .iter()
            .find_map(|library| standard_library(tree, library, version));

        let mut sites = Vec::new();
        let inherits = venv_setting(&config, "include-system-site-packages");
        let inherits_sites = inherits.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if inherits_sites {
            for library in &libraries {
                sites.extend(tree.real_path(&format!("{library}/site-packages")));
            }
            // Debian's Python has folders of its own.
            if real.is_some_and(|path| path.starts_with("/usr/bin/")) {
                sites.push(format!("/usr/local/lib/python{version}/dist-packages"));
                sites.push("/usr/lib/python3/dist-packages".to_owned());
            }
        }
        Self {
            executable,
            version,
            prefix: prefix.to_owned(),
            sites,
            own_sites: Vec::new(),
            dynload,
            standard,
            inherits_sites,
        }
    }

    /// Puts `PYTHONPATH` first, then its own folders with what their `.pth` files add, and last the inherited ones.
    pub(super) fn complete_search_path(&mut self, target: &Target) {
        let tree = &target.tree;
        let python_path = target.variables.get("PYTHONPATH").unwrap_or_default();
        let mut candidates: Vec<String> = python_path.split(':').map(Into::into).collect();
        for site in &self.own_sites {
            candidates.push(site.clone());
            candidates.extend(pth_folders(tree, site));
        }
        candidates.append(&mut self.sites);
        for candidate in candidates.iter().filter(|candidate| !candidate.is_empty()) {
            if let Some(site) = tree.real_path(&target.absolute(candidate))
                && tree.is_folder(&site)
                && !self.sites.contains(&site)
            {
                self.sites.push(site);
            }
        }
    }
}

/// The real path of `library`, if it holds the modules that every start needs, and no archive holds others.
fn standard_library(tree: &Tree, library: &str, version: Version) -> Option<String> {
    let archive = format!("{}/python3{}.zip", paths::parent(library), version.minor);
    if tree.file(&archive).is_some() || !has_standard_modules(tree, library) {
        return None;
    }
    tree.real_path(library)
}

pub(super) fn has_standard_modules(tree: &Tree, library: &str) -> bool {
    tree.is_folder(&paths::join(library, "encodings")) || !tree.names_of(library, "os").is_empty()
}

/// The lines of a folder's `.pth` files, as paths. A line of code gives a path that does not exist.
pub(super) fn pth_folders(tree: &Tree, site: &str) -> Vec<String> {
    let files = tree.names(site).filter(|name| name.ends_with(".pth"));
    files
        .flat_map(|name| pth_folders_of(tree, &paths::join(site, name)))
        .collect()
}

pub(super) fn pth_folders_of(tree: &Tree, file: &str) -> Vec<String> {
    let text = tree.text(file).unwrap_or_default();
    let lines = text.lines().map(str::trim_end);
    let paths = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    paths
        .map(|line| paths::join(paths::parent(file), line))
        .collect()
}

/// A value in the text of `pyvenv.cfg`.
fn venv_setting<'a>(config: &'a str, wanted: &str) -> Option<&'a str> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.find(|(key, _)| key.trim() == wanted)?;
    Some(value.trim())
}
