//! Builds each kind of edit, or says that it is not possible here. Whether it helps is for a trial to say.

use super::Edit;
use crate::base::paths;
use crate::elf::{Libc, SearchTag};
use crate::loader::{FIRST_WITH_TLS_TUNABLES, OPTIONAL_TLS, USUAL_OPTIONAL_TLS, is_linker_script};
use crate::model::{Extras, Manager, Package, Target};
use crate::rules::Reach;
use crate::tree::READ;

/// Adds the library's folder to the asker's search path, which keeps its tag.
pub fn search_path(target: &Target, reach: &Reach) -> Option<Edit> {
    Some(Edit::SearchPath {
        file: reach.asker.clone(),
        force_rpath: has_rpath(target, &reach.asker)?,
        entry: Some(origin_entry(target, reach)?),
    })
}

/// The same, and makes the search path an RPATH. Where it is one already, `search_path` has proposed this.
pub fn rpath(target: &Target, reach: &Reach) -> Option<Edit> {
    if has_rpath(target, &reach.asker)? {
        return None;
    }
    Some(Edit::SearchPath {
        file: reach.asker.clone(),
        entry: Some(origin_entry(target, reach)?),
        force_rpath: true,
    })
}

/// `None` if it is no ELF file.
fn has_rpath(target: &Target, file: &str) -> Option<bool> {
    let elf = target.tree.file(file)?.elf()?;
    Some(matches!(elf.search_path(), Some((SearchTag::Rpath, _))))
}

/// The search path entry that leads from the asker to the library.
fn origin_entry(target: &Target, reach: &Reach) -> Option<String> {
    let origin = target.tree.real_path(&reach.origin)?;
    let relative = paths::relative(&origin, paths::parent(&reach.file));
    let is_possible = paths::file_name(&reach.file) == reach.name
        && !relative.contains([':', '$', '\n'])
        && suits_every_python(target, &reach.asker, &relative);
    if !is_possible {
        return None;
    }
    if relative.is_empty() {
        return Some("$ORIGIN".to_owned());
    }
    Some(format!("$ORIGIN/{relative}"))
}

/// A path from a wheel's scripts or data into site-packages goes through a folder such as `python3.12`. Only a wheel
/// for exactly that Python may hold such a path.
fn suits_every_python(target: &Target, file: &str, relative: &str) -> bool {
    let package = target.package_of(file);
    let tags = package.and_then(|package| package.tags.as_ref());
    if tags.is_none_or(|tags| tags.exact_python().is_some()) {
        return true;
    }
    let site = target.scope.site.as_deref();
    let python_folder = site.map(|site| paths::file_name(paths::parent(site)));
    paths::components(relative).all(|part| Some(part) != python_folder)
}

/// Starts the package's source with an import of `module`, whose package holds the library `file`.
pub fn import_first(target: &Target, module: &str, source: &str, file: &str) -> Option<Vec<Edit>> {
    let line = format!("import {module}");
    let mut edits = vec![prepend(target, source, line, &[module])?];
    edits.extend(require(target, source, file));
    Some(edits)
}

/// Starts the package's source with a `ctypes` load of the library.
pub fn preload(target: &Target, reach: &Reach) -> Option<Vec<Edit>> {
    let source = reach.source.as_ref()?;
    let real_source = target.tree.real_path(source)?;
    let relative = paths::relative(paths::parent(&real_source), &reach.file);
    if relative.contains(needs_escape) || !suits_every_python(target, source, &relative) {
        return None;
    }
    let line = format!(
        "import ctypes, os; ctypes.CDLL(os.path.join(os.path.dirname(__file__), \"{relative}\"))"
    );
    let mut edits = vec![prepend(target, source, line, &["ctypes", "os"])?];
    edits.extend(require(target, source, &reach.file));
    Some(edits)
}

/// Whether the character cannot stand as it is in a Python string, whatever the file's encoding.
fn needs_escape(character: char) -> bool {
    !matches!(character, ' '..='~') || matches!(character, '"' | '\\')
}

/// `imported` are the modules whose names the line binds.
fn prepend(target: &Target, source: &str, line: String, imported: &[&str]) -> Option<Edit> {
    let mut imported = imported.iter();
    if !target.is_reviewed(source) || imported.any(|name| hides_a_submodule(target, source, name)) {
        return None;
    }
    Some(Edit::Prepend {
        after_line: target.tree.file(source)?.script()?.preamble_lines()?,
        file: target.tree.real_path(source)?,
        line,
    })
}

/// Once a package has an attribute `os`, `from . import os` gives that in place of the package's own module.
fn hides_a_submodule(target: &Target, source: &str, module: &str) -> bool {
    let name = module.split('.').next().unwrap_or(module);
    let folder = paths::parent(source);
    let has_submodule = !target.tree.names_of(folder, name).is_empty()
        || target.tree.is_folder(&paths::join(folder, name));
    paths::file_name(source) == "__init__.py" && has_submodule
}

/// Makes the wheel that holds `user` require the one that holds `file`, unless it does.
pub fn require(target: &Target, user: &str, file: &str) -> Option<Edit> {
    let user = pip_owner(target, user)?;
    let provider = pip_owner(target, file)?;
    let required = target.requirements().closure(user, Extras::All);
    if required.contains(&provider.name) {
        return None;
    }
    Some(Edit::Require {
        package: user.name.clone(),
        metadata: user.metadata.clone(),
        requirement: provider.name.clone(),
    })
}

fn pip_owner<'a>(target: &'a Target, path: &str) -> Option<&'a Package> {
    let owner = target.owner(path)?;
    (owner.manager == Manager::Pip).then_some(owner)
}

/// Lists `folder` for `ldconfig`.
pub fn cache_folder(target: &Target, folder: &str) -> Option<Edit> {
    // Without ld.so.conf nothing would read the listing, and making its folders would have every process run again.
    let system = target.loaders().usual_system(Some(Libc::Glibc))?;
    let main_conf = paths::join(paths::parent(&system.cache_path), "ld.so.conf");
    target.tree.file(&main_conf)?;
    // These have a meaning of their own in the listing.
    if folder.contains(['\n', '#', '=', '\\']) {
        return None;
    }
    let conf = "/etc/ld.so.conf.d/layoutlint.conf";
    let listing = Some((target.tree.as_real_as_possible(conf), folder.to_owned()));
    Some(Edit::Ldconfig { listing })
}

/// Makes `path` a link to `file`. It may take the place of a dead link or of a file that is no library, never of a
/// folder, a binary or a linker script.
pub fn link(target: &Target, path: &str, file: &str) -> Option<Edit> {
    let folder = target.tree.real_path(paths::parent(path))?;
    if let Some(node) = target.tree.node(path)
        && is_linker_script(node.file()?.data()?)
    {
        return None;
    }
    Some(Edit::Symlink {
        link: paths::join(&folder, paths::file_name(path)),
        target: paths::relative(&folder, file),
    })
}

/// The loader fails on a linker script, but it stays: compilers need it, and they are not simulated.
pub fn set_aside(target: &Target, path: &str) -> Option<Edit> {
    let data = target.tree.file(path).and_then(|file| file.data());
    if data.is_some_and(is_linker_script) {
        return None;
    }
    let file = path.to_owned();
    Some(Edit::SetAside { file })
}

/// Opens all that is in the user's way to `path`, or else `path` itself.
pub fn permit(target: &Target, path: &str) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    if let Some(user) = &target.startup.user {
        let mut edited = target.edit();
        while let Some(obstacle) = edited.target().tree.obstacle(user, path, READ) {
            edited.permit(&obstacle)?;
            edits.push(Edit::Permit { path: obstacle });
        }
    }
    if edits.is_empty()
        && let Some(path) = target.tree.real_path(path)
    {
        edits.push(Edit::Permit { path });
    }
    Some(edits)
}

/// Has glibc reserve at least `bytes` more of static TLS, if it is new enough to be told so.
pub fn more_static_tls(target: &Target, bytes: u64) -> Option<Edit> {
    if target.loaders().usual_system(None)?.release? < FIRST_WITH_TLS_TUNABLES {
        return None;
    }
    let reserved = target.variables.tunable(OPTIONAL_TLS);
    let needed = reserved.unwrap_or(USUAL_OPTIONAL_TLS).saturating_add(bytes);
    Some(Edit::Variable {
        name: "GLIBC_TUNABLES",
        item: format!("{OPTIONAL_TLS}={}", needed.checked_next_power_of_two()?),
    })
}

/// A library that is loaded at the start always gets its static TLS.
pub fn ld_preload(file: &str) -> Option<Edit> {
    // The loader splits the list at both.
    if file.contains([':', ' ']) {
        return None;
    }
    Some(Edit::Variable {
        name: "LD_PRELOAD",
        item: file.to_owned(),
    })
}

/// Takes the entry that leads to `folder` out of LD_LIBRARY_PATH.
pub fn unlist_folder(target: &Target, folder: &str) -> Option<Edit> {
    let real_folder = target.tree.real_path(folder);
    let mut entries = target.stated_library_path().into_iter();
    let entry =
        entries.find(|entry| target.tree.real_path(&target.absolute(entry)) == real_folder)?;
    let without = entry.to_owned();
    Some(Edit::LibraryPath { without })
}
