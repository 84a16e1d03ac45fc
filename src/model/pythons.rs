//! Finds each Python installation or virtual environment, its interpreter and its module search path.

use super::Target;
use super::binaries::Binaries;
use crate::base::paths;
use crate::python::{Version, module_of_extension};
use crate::tree::Tree;

index_vec::define_index_type! {
    pub struct PythonId = u32;
}

#[derive(Clone, Debug)]
pub struct Python {
    /// As it is run; `None` where the target has packages but no interpreter for them.
    pub executable: Option<String>,
    pub version: Version,
    pub prefix: String,
    /// `sys.path`, without the standard library.
    pub sites: Vec<String>,
    /// The folders whose packages are imported with this interpreter and no other.
    pub own_sites: Vec<String>,
    /// The folder of the standard library's extension modules.
    pub dynload: Option<String>,
}

/// The prefix and version of `PREFIX/lib/python3.N/FOLDER`.
fn installation(folder: &str) -> Option<(&str, Option<Version>)> {
    let library = paths::parent(folder);
    let version = paths::file_name(library).strip_prefix("python3")?;
    let lib = paths::parent(library);
    paths::file_name(lib)
        .starts_with("lib")
        .then(|| (paths::parent(lib), Version::parse(version)))
}

pub(super) fn interpreter(tree: &Tree, prefix: &str, version: Version) -> Option<String> {
    let is_program = |path: &String| tree.file(path).and_then(|file| file.elf()).is_some();
    let mut names = vec![format!("python{version}")];
    if tree.file(&paths::join(prefix, "pyvenv.cfg")).is_some() {
        names.insert(0, "python".to_owned());
    }
    names
        .iter()
        .map(|name| paths::join(prefix, &format!("bin/{name}")))
        .find(is_program)
}

/// A value in the text of `pyvenv.cfg`.
fn venv_setting<'a>(settings: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs
        .find(|(own, _)| own.trim() == key)
        .map(|(_, value)| value.trim())
}

impl Python {
    /// The folder of `sys.path` that holds `path`.
    pub fn site_of(&self, path: &str) -> Option<&str> {
        self.sites
            .iter()
            .map(String::as_str)
            .find(|site| paths::below(path, site).is_some())
    }

    /// The package or module that a user imports to reach `path`: the first on the way that is not a namespace.
    pub fn import_root(&self, tree: &Tree, site: &str, path: &str) -> Option<String> {
        let mut parts: Vec<&str> = paths::below(path, site)?.split('/').collect();
        let file = parts.pop()?;
        let is_identifier =
            |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        let folders = parts.iter().copied().take_while(is_identifier).count();
        for depth in 1..=folders {
            let folder = format!("{site}/{}", parts[..depth].join("/"));
            if tree
                .names_of(&folder, "__init__")
                .iter()
                .any(|name| *name != "__init__.pyi")
            {
                return Some(parts[..depth].join("."));
            }
        }
        parts.push(
            file.strip_suffix(".py")
                .or_else(|| module_of_extension(file, self.version))?,
        );
        parts.iter().all(is_identifier).then(|| parts.join("."))
    }

    pub(super) fn new(
        tree: &Tree,
        prefix: &str,
        version: Version,
        executable: Option<String>,
    ) -> Self {
        let settings = tree
            .text(&paths::join(prefix, "pyvenv.cfg"))
            .unwrap_or_default();
        let setting = |key| venv_setting(&settings, key);
        let real = executable.as_deref().and_then(|path| tree.real_path(path));
        let homes = real
            .as_deref()
            .map(paths::parent)
            .into_iter()
            .chain(setting("home"));
        let libraries: Vec<String> = homes
            .flat_map(|bin| {
                ["lib", "lib64"]
                    .map(|lib| paths::join(paths::parent(bin), &format!("{lib}/python{version}")))
            })
            .collect();
        let dynload = libraries
            .iter()
            .find_map(|library| tree.real_path(&format!("{library}/lib-dynload")));
        let mut sites = Vec::new();
        if setting("include-system-site-packages")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            sites.extend(
                libraries
                    .iter()
                    .filter_map(|library| tree.real_path(&format!("{library}/site-packages"))),
            );
            let debian = [
                format!("/usr/local/lib/python{version}/dist-packages"),
                "/usr/lib/python3/dist-packages".to_owned(),
            ];
            sites.extend(debian.into_iter().filter(|_| {
                real.as_ref()
                    .is_some_and(|path| path.starts_with("/usr/bin/"))
            }));
        }
        Self {
            executable,
            version,
            prefix: prefix.to_owned(),
            sites,
            own_sites: Vec::new(),
            dynload,
        }
    }

    /// Puts `PYTHONPATH` first, then its own folders with what their `.pth` files add.
    pub(super) fn complete(&mut self, target: &Target) {
        let tree = &target.tree;
        let mut sites: Vec<String> = target
            .variables
            .get("PYTHONPATH")
            .unwrap_or_default()
            .split(':')
            .map(Into::into)
            .collect();
        for site in &self.own_sites {
            sites.push(site.clone());
            for text in tree
                .names(site)
                .filter(|name| name.ends_with(".pth"))
                .filter_map(|n| tree.text(&paths::join(site, n)))
            {
                let folders = text
                    .lines()
                    .map(str::trim_end)
                    .filter(|line| !line.is_empty() && !line.starts_with('#'));
                sites.extend(folders.map(|folder| paths::join(site, folder)));
            }
        }
        sites.append(&mut self.sites);
        for site in sites
            .iter()
            .filter(|site| !site.is_empty())
            .filter_map(|site| tree.real_path(&target.absolute(site)))
        {
            if tree.is_folder(&site) && !self.sites.contains(&site) {
                self.sites.push(site);
            }
        }
    }
}

pub fn find(target: &Target, binaries: &Binaries) -> Vec<Python> {
    let tree = &target.tree;
    let mut pythons: Vec<Python> = Vec::new();
    // A user's and /usr/local's folders come before /usr's on sys.path.
    let mut folders: Vec<&String> = binaries.python_folders.iter().collect();
    folders.sort_by_key(|folder| {
        (
            !folder.contains("/.local/"),
            !folder.starts_with("/usr/local/"),
        )
    });
    for folder in folders {
        let Some((prefix, version)) = installation(folder) else {
            continue;
        };
        // Debian's /usr/lib/python3 serves whichever version `python3` is.
        let default = || {
            Version::parse(
                tree.real_path("/usr/bin/python3")?
                    .strip_prefix("/usr/bin/python3")?,
            )
        };
        let Some(version) = version.or_else(default) else {
            continue;
        };
        let shared = prefix == "/usr/local" || prefix.ends_with("/.local");
        let others = ["/usr/local", "/usr"]
            .into_iter()
            .chain(binaries.conda_prefixes.iter().map(String::as_str));
        let mut homes = std::iter::once(prefix).chain(others.filter(|_| shared));
        let found = homes.find_map(|home| Some((home, interpreter(tree, home, version)?)));
        let (prefix, executable) = found.map_or((prefix, None), |(home, path)| (home, Some(path)));
        let at = pythons
            .iter()
            .position(|python| python.prefix == prefix && python.version == version);
        let at = at.unwrap_or_else(|| {
            pythons.push(Python::new(tree, prefix, version, executable));
            pythons.len() - 1
        });
        if !folder.ends_with("/lib-dynload") {
            pythons[at].own_sites.push(folder.clone());
        }
    }
    pythons
        .iter_mut()
        .for_each(|python| python.complete(target));
    // What PYTHONPATH adds belongs to the Python that the target would start.
    let usual = target.programs().find("python3");
    let is_usual = |python: &&mut Python| {
        python
            .executable
            .as_deref()
            .and_then(|path| tree.real_path(path))
            == usual
    };
    let owned: Vec<String> = pythons
        .iter()
        .flat_map(|python| python.own_sites.clone())
        .collect();
    if let Some(python) = pythons.iter_mut().find(is_usual) {
        let is_extra = |site: &&String| {
            !owned.contains(site) && paths::below(site, &target.scope.root).is_some()
        };
        python
            .own_sites
            .extend(python.sites.iter().filter(is_extra).cloned());
    }
    pythons
}
