//! What both loaders' searches share: opening a candidate, and the libraries that are not in the target.

use std::sync::Arc;

use super::{Attempt, AttemptResult, LoadKind, ObjectId, Process, Stage};
use crate::base::glob::Globs;
use crate::base::paths;
use crate::base::text::{self, Name};
use crate::catalog::Promised;
use crate::elf::{Elf, ElfKind, Libc};
use crate::tree::{Content, File, PathError, READ};

pub enum SearchHit {
    Loaded(ObjectId),
    /// `path` is as found, and `real` has its links followed.
    File {
        stage: Stage,
        path: String,
        real: String,
        file: Arc<File>,
        elf: Arc<Elf>,
    },
    Promised(Stage, Arc<Promised>),
}

/// What opening one path means for the search.
pub enum OpenResult {
    Hit(SearchHit),
    Next,
    /// The open failed with something other than "no such file".
    Error(PathError),
    Fatal,
}

pub struct SearchResult {
    pub hit: Option<SearchHit>,
    pub attempts: Vec<Attempt>,
    /// The name that was asked for, with its tokens expanded.
    pub name: Name,
    pub root_exists: Option<bool>,
}

pub struct Search<'p, 't> {
    pub process: &'p Process<'t>,
    pub from: ObjectId,
    pub name: Name,
    pub kind: LoadKind,
    pub root_exists: Option<bool>,
    /// Whether even the folders that plainly lack the name are tried, for the record.
    pub thorough: bool,
    /// The subfolder of each searched folder that is tried, once the folders themselves have failed.
    pub hwcaps: Option<&'static str>,
    /// The subfolders that are tried before each searched folder on the CPU that the user has named, the best first.
    pub preferred: Vec<&'static str>,
    attempts: Vec<Attempt>,
}

impl<'p, 't> Search<'p, 't> {
    pub fn new(
        process: &'p Process<'t>,
        from: ObjectId,
        name: &Name,
        kind: LoadKind,
        thorough: bool,
    ) -> Self {
        // A folder that the target lacks may still hold the host's driver.
        let target = process.target;
        let may_be_mounted =
            target.machine.gpu_host.folder.is_some() && target.gets_from_driver(name);
        Self {
            process,
            from,
            name: name.clone(),
            kind,
            root_exists: process.root_exists,
            thorough: thorough || may_be_mounted,
            hwcaps: None,
            preferred: Vec::new(),
            attempts: Vec::new(),
        }
    }

    /// Searches the target as its C library does, and then what is supplied from outside it.
    pub fn run(mut self) -> SearchResult {
        let hit = match self.process.system.libc {
            Libc::Glibc => self.glibc(),
            Libc::Musl => self.musl(),
        };
        SearchResult {
            hit: hit.or_else(|| self.outside_the_target()),
            attempts: self.attempts,
            name: self.name,
            root_exists: self.root_exists,
        }
    }

    pub fn record(&mut self, stage: Stage, entry: &str, path: String, verdict: AttemptResult) {
        self.attempts.push(Attempt {
            stage,
            entry: entry.into(),
            path,
            verdict,
        });
    }

    /// Tries `path`, which the search path's `entry` led to.
    pub fn open(&mut self, stage: Stage, entry: &str, path: &str) -> OpenResult {
        let target = self.process.target;
        let path = target.absolute(path);
        if target.has_mounted_driver_at(&path) {
            let symbols = target.catalog.nvidia.driver.symbols.clone();
            let library = library_defining(paths::file_name(&path), symbols);
            self.record(stage, entry, path, AttemptResult::Found);
            return OpenResult::Hit(SearchHit::Promised(Stage::DriverFolder, library));
        }
        let (verdict, opened) = match target.tree.resolve(&path) {
            Err(PathError::Absent) if !target.tree.is_folder(paths::parent(&path)) => {
                (AttemptResult::NoFolder, OpenResult::Next)
            }
            Err(PathError::Absent) if target.tree.entry(&path).is_some() => {
                (AttemptResult::Dangling, OpenResult::Next)
            }
            Err(PathError::Absent) => (AttemptResult::Absent, OpenResult::Next),
            Err(PathError::Loop) => (
                AttemptResult::Blocked("a loop of links"),
                OpenResult::Error(PathError::Loop),
            ),
            Err(PathError::NotAFolder) => (
                AttemptResult::Blocked("a file where a folder should be"),
                OpenResult::Error(PathError::NotAFolder),
            ),
            Ok(_)
                if let Some(obstacle) = self
                    .process
                    .user
                    .as_ref()
                    .and_then(|user| target.tree.obstacle(user, &path, READ)) =>
            {
                (AttemptResult::Denied(obstacle), OpenResult::Next)
            }
            Ok(found) => match found.node.file().map(|file| (file, self.inspect(file))) {
                None => (
                    AttemptResult::Unusable("it is a folder".to_owned()),
                    OpenResult::Fatal,
                ),
                Some((_, Err(AttemptResult::Foreign))) => {
                    (AttemptResult::Foreign, OpenResult::Next)
                }
                Some((_, Err(verdict))) => (verdict, OpenResult::Fatal),
                Some((file, Ok(elf))) => {
                    let hit = SearchHit::File {
                        stage,
                        path: path.clone(),
                        real: found.path,
                        file: file.clone(),
                        elf,
                    };
                    (AttemptResult::Found, OpenResult::Hit(hit))
                }
            },
        };
        self.record(stage, entry, path, verdict);
        opened
    }

    fn inspect(&self, file: &File) -> Result<Arc<Elf>, AttemptResult> {
        let elf = match file.content() {
            Content::Elf(elf) => elf,
            Content::Data(start) => return unusable(&describe_text(start, file.size)),
            Content::Unreadable(why) => return unusable(&format!("it cannot be read: {why}")),
            _ => return unusable("it is not an ELF file"),
        };
        let arch = self.process.target.arch;
        let glibc = self.process.system.libc == Libc::Glibc;
        let has_header = elf.arch != Default::default();
        match (&elf.defect, &elf.odd_header) {
            _ if glibc && has_header && elf.arch.wide != arch.wide => Err(AttemptResult::Foreign),
            _ if glibc && has_header && elf.arch.machine != arch.machine => {
                Err(AttemptResult::Foreign)
            }
            (_, Some(odd)) if glibc => unusable(odd),
            _ if has_header && elf.arch != arch => {
                unusable(&format!("it is built for {}", elf.arch))
            }
            (Some(defect), _) => unusable(defect),
            _ if elf.kind == ElfKind::Inert => {
                unusable("it is an object file or holds only debug information")
            }
            _ if glibc && elf.kind == ElfKind::Executable => {
                unusable("it is a program, not a library")
            }
            _ if glibc
                && elf.no_dlopen
                && self.is_under_dlopen()
                && self.process.mapped(file).is_none() =>
            {
                unusable("it is linked with -z nodlopen")
            }
            _ => Ok(elf.clone()),
        }
    }

    fn is_under_dlopen(&self) -> bool {
        self.kind == LoadKind::Dlopen
            || self
                .process
                .loads
                .iter()
                .any(|load| load.kind == LoadKind::Dlopen)
    }

    /// After a search that found nothing: what the platform's tag, the GPU driver or the user's own word supplies.
    fn outside_the_target(&mut self) -> Option<SearchHit> {
        let target = self.process.target;
        let name = self.name.clone();
        if self
            .attempts
            .iter()
            .any(|attempt| matches!(attempt.verdict, AttemptResult::Unusable(_)))
        {
            return None;
        }
        let mut promised = target
            .machine
            .promise
            .iter()
            .flat_map(|baseline| &baseline.libraries);
        let (stage, library) = if let Some(library) =
            promised.find(|library| library.names.iter().any(|n| *n == *name))
        {
            (Stage::Baseline, library.clone())
        } else if target.gets_from_driver(&name) {
            (
                Stage::Driver,
                library_defining(&name, target.catalog.nvidia.driver.symbols.clone()),
            )
        } else if target.machine.gpu_host.system_libraries.matches(&name) {
            (
                Stage::Driver,
                library_defining(&name, ["*"].into_iter().collect()),
            )
        } else if target.machine.provided.matches(&name) || self.has_searched_a_mount() {
            (
                Stage::Provided,
                library_defining(&name, ["*"].into_iter().collect()),
            )
        } else {
            return None;
        };
        self.record(stage, "", name.to_string(), AttemptResult::Found);
        Some(SearchHit::Promised(stage, library))
    }

    /// Whether the search has led into a folder that the user says is mounted at the start.
    fn has_searched_a_mount(&self) -> bool {
        let mounts = &self.process.target.startup.mounts;
        let mut places = self.attempts.iter().map(|attempt| &attempt.path);
        !mounts.is_empty() && places.any(|place| paths::is_within(&paths::normalize(place), mounts))
    }
}

fn unusable<T>(why: &str) -> Result<T, AttemptResult> {
    Err(AttemptResult::Unusable(why.to_owned()))
}

/// A library outside the target, of which only the name and the symbols are known.
fn library_defining(name: &str, symbols: Globs) -> Arc<Promised> {
    Arc::new(Promised {
        names: vec![name.to_owned()],
        symbols,
        ..Promised::default()
    })
}

/// Judges by the start of a file that is not ELF.
pub fn is_linker_script(start: &[u8]) -> bool {
    let text = text::decode(start);
    ["GROUP", "INPUT", "ld script"]
        .iter()
        .any(|word| text.contains(word))
}

fn describe_text(start: &[u8], size: u64) -> String {
    let text = text::decode(start);
    let is_name =
        size == start.len() as u64 && !text.contains(char::is_whitespace) && text.contains(".so");
    match text.as_str() {
        "" => "it is empty".to_owned(),
        _ if is_name => {
            format!("it is a text file holding `{text}`: a link that was stored as text")
        }
        _ if text.starts_with("version https://git-lfs") => "it is a Git LFS pointer".to_owned(),
        _ if is_linker_script(start) => "it is a linker script".to_owned(),
        _ => "it is not an ELF file".to_owned(),
    }
}
