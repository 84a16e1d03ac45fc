//! One dynamic loader of the target, with its built-in folders and its configuration.

use std::sync::Arc;

use super::{LdCache, Target};
use crate::base::footprint::Memo;
use crate::base::paths;
use crate::elf::{Arch, Libc};

pub struct System {
    pub libc: Libc,
    /// As PT_INTERP names it. It is no file where a baseline stands in.
    pub interpreter: String,
    /// The minor number of glibc 2.x, where known.
    pub release: Option<u64>,
    pub default_folders: Vec<String>,
    /// Whether the folders had to be taken from a table.
    pub guessed: bool,
    /// What `$LIB` stands for.
    pub lib: String,
    pub cache_path: String,
    pub cache: Arc<LdCache>,
    /// From `/etc/ld.so.preload`.
    pub preloads: Vec<String>,
}

/// The loaders read so far, by the path that names them.
#[derive(Default)]
pub struct Systems(Memo<String, Option<Arc<System>>>);

impl Systems {
    pub(super) fn forget(&mut self) {
        *self = Self::default();
    }
}

/// A copy of the target may be edited, so it starts afresh.
impl Clone for Systems {
    fn clone(&self) -> Self {
        Self::default()
    }
}

pub const PRELOAD_FILE: &str = "/etc/ld.so.preload";

fn usual_interpreter(libc: Libc, arch: Arch) -> String {
    match libc {
        Libc::Musl => format!("/lib/ld-musl-{arch}.so.1"),
        Libc::Glibc if arch == Arch::AARCH64 => "/lib/ld-linux-aarch64.so.1".to_owned(),
        Libc::Glibc => "/lib64/ld-linux-x86-64.so.2".to_owned(),
    }
}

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
        self.target
            .loader_state
            .systems
            .0
            .get_or(&interpreter.to_owned(), || {
                self.read_system(interpreter).map(Arc::new)
            })
    }

    /// The loader that a library built for `libc` would meet, or either loader where that is not known.
    pub fn usual_system(&self, libc: Option<Libc>) -> Option<Arc<System>> {
        let candidates = [Libc::Glibc, Libc::Musl]
            .into_iter()
            .filter(|candidate| libc.is_none_or(|own| own == *candidate));
        candidates.into_iter().find_map(|own| {
            self.system(&usual_interpreter(own, self.target.arch))
                .filter(|system| libc.is_some() || system.libc == own)
        })
    }

    fn read_system(&self, interpreter: &str) -> Option<System> {
        let mut system = System {
            libc: Libc::Glibc,
            interpreter: interpreter.to_owned(),
            release: None,
            default_folders: Vec::new(),
            guessed: false,
            lib: "lib64".to_owned(),
            cache_path: "/etc/ld.so.cache".to_owned(),
            cache: Arc::default(),
            preloads: Vec::new(),
        };
        if let Some(baseline) = self
            .target
            .machine
            .promise
            .as_ref()
            .filter(|b| interpreter == usual_interpreter(b.libc, self.target.arch))
        {
            return Some(System {
                libc: baseline.libc,
                ..system
            });
        }
        let found = self
            .target
            .tree
            .resolve(&self.target.absolute(interpreter))
            .ok()?;
        let elf = found
            .node
            .file()?
            .elf()
            .filter(|elf| elf.arch == self.target.arch && elf.defect.is_none())?;
        if elf.ldso.is_none()
            && [interpreter, &found.path]
                .iter()
                .any(|path| path.contains("musl"))
        {
            let prefix = paths::parent(paths::parent(interpreter));
            let listed = self.target.tree.text(&paths::join(
                prefix,
                &format!("etc/ld-musl-{}.path", self.target.arch),
            ));
            let folders = listed
                .as_deref()
                .unwrap_or("/lib:/usr/local/lib:/usr/lib")
                .split([':', '\n']);
            let default_folders = folders
                .filter(|folder| !folder.is_empty())
                .map(Into::into)
                .collect();
            return Some(System {
                libc: Libc::Musl,
                default_folders,
                ..system
            });
        }
        // Alpine's gcompat puts a stub here, which runs musl's loader with its own library preloaded.
        let shim = || {
            ["/lib/libgcompat.so.0", "/usr/lib/libgcompat.so.0"]
                .into_iter()
                .find(|own| self.target.tree.file(own).is_some())
        };
        if let Some(shim) = elf.ldso.is_none().then(shim).flatten() {
            let musl = self.read_system(&usual_interpreter(Libc::Musl, self.target.arch))?;
            return Some(System {
                preloads: vec![shim.to_owned()],
                ..musl
            });
        }
        let facts = elf.ldso.clone().unwrap_or_default();
        (system.release, system.default_folders) = (facts.release, facts.default_folders);
        if system.default_folders.is_empty() {
            let multiarch = format!("/lib/{}-linux-gnu", self.target.arch);
            let folders = if self.target.tree.is_folder(&multiarch) {
                vec![&multiarch, "/lib"]
            } else {
                vec!["/lib64"]
            };
            system.default_folders = folders
                .iter()
                .flat_map(|lib| [(*lib).to_owned(), format!("/usr{lib}")])
                .collect();
            system.guessed = true;
        }
        system.lib = facts.lib.unwrap_or(system.lib);
        system.cache_path = facts.cache.unwrap_or(system.cache_path);
        let stored = || {
            LdCache::parse(
                self.target.tree.file(&system.cache_path)?.data()?,
                self.target.arch,
            )
        };
        system.cache = self
            .target
            .loader_state
            .fresh_cache
            .clone()
            .unwrap_or_else(|| Arc::new(stored().unwrap_or_default()));
        let preloads = self.target.tree.text(PRELOAD_FILE).unwrap_or_default();
        let words = preloads.lines().flat_map(|line| {
            line.split('#')
                .next()
                .unwrap_or_default()
                .split([' ', '\t', ':'])
        });
        system.preloads = words
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect();
        Some(system)
    }
}
