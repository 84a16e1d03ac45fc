//! Reads a target's dynamic loaders: which C library each belongs to, and where it searches.

use std::sync::Arc;

use super::{LdCache, PRELOAD_FILE, System, Target};
use crate::base::paths;
use crate::elf::{Arch, Elf, Libc};

const MUSL_DEFAULT_PATH: &str = "/lib:/usr/local/lib:/usr/lib";
const GCOMPAT_LIBRARIES: [&str; 2] = ["/lib/libgcompat.so.0", "/usr/lib/libgcompat.so.0"];

/// The dynamic loaders of a target, and where they search.
#[derive(Clone, Copy)]
pub struct Loaders<'t> {
    pub(super) target: &'t Target,
}

impl Target {
    pub fn loaders(&self) -> Loaders<'_> {
        Loaders { target: self }
    }
}

impl Loaders<'_> {
    /// The loader at `interpreter`, if there is one for the target's machine.
    pub fn system(&self, interpreter: &str) -> Option<Arc<System>> {
        let systems = &self.target.loader_state.systems;
        systems.get_or_read(interpreter, || self.read(interpreter))
    }

    /// The loader that a library built for `libc` would meet, or either loader where that is not known.
    pub fn usual_system(&self, libc: Option<Libc>) -> Option<Arc<System>> {
        let arch = self.target.arch;
        if let Some(libc) = libc {
            return self.system(&usual_interpreter(libc, arch));
        }
        // With gcompat, glibc's path leads to musl, which is then taken under its real name.
        [Libc::Glibc, Libc::Musl].into_iter().find_map(|libc| {
            self.system(&usual_interpreter(libc, arch))
                .filter(|system| system.libc == libc)
        })
    }

    fn read(&self, interpreter: &str) -> Option<System> {
        let target = self.target;
        if let Some(promise) = &target.machine.promise
            && interpreter == usual_interpreter(promise.libc, target.arch)
        {
            return Some(unconfigured(promise.libc, interpreter));
        }
        let found = target.tree.resolve(&target.absolute(interpreter)).ok()?;
        let elf = found.node.file()?.elf()?;
        if elf.arch != target.arch || elf.defect.is_some() {
            return None;
        }
        if elf.ldso.is_none() {
            if interpreter.contains("musl") || found.path.contains("musl") {
                return Some(self.read_musl(interpreter));
            }
            // Alpine's gcompat puts a stub here, which runs musl's loader with its own library preloaded.
            let shim = GCOMPAT_LIBRARIES
                .into_iter()
                .find(|path| target.tree.file(path).is_some());
            if let Some(shim) = shim {
                let mut musl = self.read(&usual_interpreter(Libc::Musl, target.arch))?;
                musl.preloads = vec![shim.to_owned()];
                return Some(musl);
            }
        }
        Some(self.read_glibc(interpreter, elf))
    }

    fn read_musl(&self, interpreter: &str) -> System {
        let prefix = paths::parent(paths::parent(interpreter));
        let path_file = paths::join(prefix, &format!("etc/ld-musl-{}.path", self.target.arch));
        let listed = self.target.tree.text(&path_file);
        let folders = listed
            .as_deref()
            .unwrap_or(MUSL_DEFAULT_PATH)
            .split([':', '\n']);
        System {
            default_folders: folders
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
                .collect(),
            ..unconfigured(Libc::Musl, interpreter)
        }
    }

    fn read_glibc(&self, interpreter: &str, elf: &Elf) -> System {
        let built_in = elf.ldso.clone().unwrap_or_default();
        let mut system = unconfigured(Libc::Glibc, interpreter);
        system.release = built_in.release;
        system.default_folders = built_in.default_folders;
        if system.default_folders.is_empty() {
            system.default_folders = self.guess_default_folders();
            system.guessed = true;
        }
        system.lib = built_in.lib.unwrap_or(system.lib);
        system.cache_path = built_in.cache.unwrap_or(system.cache_path);
        system.cache = match &self.target.loader_state.fresh_cache {
            Some(cache) => cache.clone(),
            None => Arc::new(self.read_cache(&system.cache_path).unwrap_or_default()),
        };
        system.preloads = self.read_preloads();
        system
    }

    /// Debian's folders where the tree has its multiarch layout, and Red Hat's otherwise.
    fn guess_default_folders(&self) -> Vec<String> {
        let multiarch = format!("/lib/{}-linux-gnu", self.target.arch);
        let folders = if self.target.tree.is_folder(&multiarch) {
            vec![&multiarch, "/lib"]
        } else {
            vec!["/lib64"]
        };
        folders
            .into_iter()
            .flat_map(|lib| [lib.to_owned(), format!("/usr{lib}")])
            .collect()
    }

    fn read_cache(&self, path: &str) -> Option<LdCache> {
        LdCache::parse(self.target.tree.file(path)?.data()?, self.target.arch)
    }

    fn read_preloads(&self) -> Vec<String> {
        let text = self.target.tree.text(PRELOAD_FILE).unwrap_or_default();
        let mut preloads = Vec::new();
        for line in text.lines() {
            let uncommented = line.split('#').next().unwrap_or_default();
            let words = uncommented
                .split([' ', '\t', ':'])
                .filter(|word| !word.is_empty());
            preloads.extend(words.map(str::to_owned));
        }
        preloads
    }
}

fn usual_interpreter(libc: Libc, arch: Arch) -> String {
    match libc {
        Libc::Musl => format!("/lib/ld-musl-{arch}.so.1"),
        Libc::Glibc if arch == Arch::AARCH64 => "/lib/ld-linux-aarch64.so.1".to_owned(),
        Libc::Glibc => "/lib64/ld-linux-x86-64.so.2".to_owned(),
    }
}

/// A loader with no folders, no cache and no preloads.
fn unconfigured(libc: Libc, interpreter: &str) -> System {
    System {
        libc,
        interpreter: interpreter.to_owned(),
        release: None,
        default_folders: Vec::new(),
        guessed: false,
        lib: "lib64".to_owned(),
        cache_path: "/etc/ld.so.cache".to_owned(),
        cache: Arc::default(),
        preloads: Vec::new(),
    }
}
