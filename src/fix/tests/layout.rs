//! Random targets, built in memory: few names in few folders, so that searches meet one another's files.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use serde_json::json;

use crate::base::paths;
use crate::catalog::Catalog;
use crate::elf::{self, Arch, Elf, Libc, Mention, Symbols};
use crate::model::{LIBRARY_PATH, Settings, TagPromise, Target, TargetKind};
use crate::python::Script;
use crate::tree::{self, Content, File, Tree};

pub const PREFIX: &str = "/opt/env";
pub const SITE: &str = "/opt/env/lib/python3.12/site-packages";
pub const PACKAGES: [&str; 4] = ["press", "quill", "ink", "paper"];
pub const CACHE: &str = "/etc/ld.so.cache";
pub const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
/// The catalog knows the last two as one family.
const LIBRARIES: [&str; 8] = [
    "liba.so.1",
    "libb.so.1",
    "libc1.so.2",
    "libd.so.1",
    "libe.so",
    "libf.so.3",
    "libcublas.so.12",
    "libcublasLt.so.12",
];

pub static CATALOG: LazyLock<Arc<Catalog>> =
    LazyLock::new(|| Arc::new(Catalog::built_in().unwrap()));

/// The user says nothing but the architecture.
pub fn settings() -> Settings {
    Settings {
        expects_command: false,
        deployment: Default::default(),
        catalog: CATALOG.clone(),
        env: Vec::new(),
        provided: Default::default(),
        driver: None,
        cpus: Vec::new(),
        max_size: None,
        gpu_host: CATALOG.gpu_hosts.usual(),
        gpus: Default::default(),
        arch: Some(Arch::X86_64),
        python: None,
        own_python: None,
        own_glibc: None,
    }
}

/// All that a target is made from.
#[derive(Clone)]
pub struct Layout {
    pub kind: TargetKind,
    pub tree: Tree,
    pub env: BTreeMap<String, String>,
}

pub fn pick<T>(rng: &mut Rng, from: impl IntoIterator<Item = T>) -> Option<T> {
    rng.choice(from.into_iter().collect::<Vec<_>>())
}

pub fn one_in(rng: &mut Rng, odds: u8) -> bool {
    rng.u8(..odds) == 0
}

pub fn any_name(rng: &mut Rng) -> &'static str {
    LIBRARIES[rng.usize(..LIBRARIES.len())]
}

pub fn library(name: &str, needed: &[&str]) -> Elf {
    let needed = needed.iter().map(|name| (*name).into()).collect();
    Elf {
        arch: Arch::X86_64,
        soname: Some(name.into()),
        needed,
        ..Elf::default()
    }
}

pub fn program(needed: &[&str]) -> Elf {
    Elf {
        kind: elf::ElfKind::Executable,
        interpreter: Some(LOADER.into()),
        soname: None,
        ..library("", needed)
    }
}

fn source(text: &str) -> Content {
    Content::Python(Arc::new(Script::new(text.as_bytes())))
}

/// Symbol versions, each defined or else needed from a library.
fn versions(all: &[(&str, Option<&str>)]) -> Arc<Symbols> {
    let mut symbols = serde_json::to_value(Symbols::default()).unwrap();
    let mut table = Vec::new();
    for ((name, file), index) in all.iter().zip(2..) {
        table.push(json!({ "index": index, "name": name, "file": file, "weak": false }));
    }
    symbols["versions"] = table.into();
    symbols["has_version_table"] = true.into();
    serde_json::from_value(symbols).unwrap()
}

impl Layout {
    /// Just the C library, where the kind has one.
    pub fn new(kind: TargetKind) -> Self {
        let mut layout = Self {
            kind,
            tree: Tree::default(),
            env: BTreeMap::new(),
        };
        if kind != TargetKind::Wheels {
            let mut loader = library(paths::file_name(LOADER), &[]);
            let facts = loader.ldso.get_or_insert_default();
            facts.release = Some(41);
            facts.default_folders = vec!["/lib64".into(), "/usr/lib64".into()];
            layout.elf(LOADER, loader);
            layout.elf("/lib64/libc.so.6", library("libc.so.6", &[]));
            layout.data("/etc/ld.so.conf", "include ld.so.conf.d/*.conf\n");
            layout.data("/etc/ld.so.conf.d/libc.conf", "/usr/local/lib\n");
        }
        layout
    }

    pub fn random(rng: &mut Rng) -> Self {
        let mut layout = Self::new(
            [
                TargetKind::Image,
                TargetKind::Image,
                TargetKind::Wheels,
                TargetKind::Environment,
            ][rng.usize(..4)],
        );
        for _ in 0..rng.usize(6..16) {
            layout.add_library(rng);
        }
        for number in 0..rng.usize(2..7) {
            let folder = paths::join(paths::parent(&layout.any_folder(rng)), "bin");
            let elf = layout.wire(rng, &folder, program(&[]));
            layout.elf(&format!("{folder}/tool{number}"), elf);
        }
        for name in PACKAGES {
            layout.add_package(rng, name);
        }
        if layout.kind != TargetKind::Wheels {
            layout.add_python_and_cache(rng);
        }
        if one_in(rng, 2) {
            let folders: Vec<String> = (0..rng.usize(1..4))
                .map(|_| layout.any_folder(rng))
                .collect();
            layout
                .env
                .insert(LIBRARY_PATH.to_owned(), folders.join(":"));
        }
        layout
    }

    fn add_python_and_cache(&mut self, rng: &mut Rng) {
        let mut python = program(&["libc.so.6"]);
        if one_in(rng, 2) {
            python.rpath = Some("$ORIGIN/../lib".into());
        }
        self.elf(&format!("{PREFIX}/bin/python3.12"), python);
        self.link("/opt/current", "app");
        // A cache may be out of date in any way.
        let mut listed = self.libraries();
        listed.retain(|_| one_in(rng, 3));
        listed.push(paths::join(&self.any_folder(rng), any_name(rng)));
        self.cache(listed.iter().map(String::as_str));
    }

    /// Surveys the tree, knowing nothing of any earlier target.
    pub fn target(&self) -> Target {
        let settings = Settings {
            env: self.env.clone().into_iter().collect(),
            ..settings()
        };
        let mut target = Target::new(self.kind, String::new(), self.tree.clone(), &settings);
        if self.kind != TargetKind::Image {
            target.scope.root = PREFIX.to_owned();
        }
        if self.kind == TargetKind::Wheels {
            let libraries = CATALOG
                .platforms
                .promised(Libc::Glibc, 28)
                .cloned()
                .map(Arc::new)
                .collect();
            target.machine.promise = Some(TagPromise {
                name: "manylinux_2_28".to_owned(),
                libc: Libc::Glibc,
                libraries,
            });
            target.scope.site = Some(SITE.to_owned());
        }
        target.survey(&settings).unwrap()
    }

    /// Everything but folders.
    pub fn paths(&self) -> Vec<String> {
        let mut all = Vec::new();
        self.tree.visit("/", &mut |path, node| {
            if !node.is_folder() {
                all.push(path.to_owned());
            }
            true
        });
        all
    }

    /// What is named like a library, but for the C library's own files.
    pub fn libraries(&self) -> Vec<String> {
        let mut libraries = self.paths();
        libraries.retain(|path| path.contains(".so") && !path.starts_with("/etc/"));
        libraries.retain(|path| path != LOADER && path != "/lib64/libc.so.6");
        libraries
    }

    /// A real path, though nothing may be there.
    pub fn any_folder(&self, rng: &mut Rng) -> String {
        const OUTSIDE: [&str; 6] = [
            "/lib64",
            "/usr/lib64",
            "/usr/local/lib",
            "/opt/app/lib",
            "/opt/app/lib/plugins",
            "/opt/other/lib",
        ];
        // Wheels have nothing outside their prefix.
        let choices = if self.kind == TargetKind::Wheels {
            4
        } else {
            9
        };
        match rng.u8(..choices) {
            0 => format!("{PREFIX}/lib"),
            1..4 => format!("{SITE}/{}/lib", PACKAGES[rng.usize(..PACKAGES.len())]),
            _ => OUTSIDE[rng.usize(..OUTSIDE.len())].to_owned(),
        }
    }

    /// An entry for the search path of a file in `origin`, by preference one that leads to `name`.
    pub fn search_entry(&self, rng: &mut Rng, origin: &str, name: &str) -> String {
        let copy = pick(
            rng,
            self.libraries()
                .into_iter()
                .filter(|path| paths::file_name(path) == name),
        );
        let folder = copy.map_or_else(
            || self.any_folder(rng),
            |path| paths::parent(&path).to_owned(),
        );
        if one_in(rng, 4) {
            return folder.replace("/opt/app", "/opt/current");
        }
        format!("$ORIGIN/{}", paths::relative(origin, &folder))
    }

    fn put(&mut self, path: &str, content: Content) {
        // Files of one size and without a build id would pass for copies of one build.
        let size = self.paths().len() as u64;
        self.tree.insert(
            path,
            tree::NodeKind::File(File::new(size, 0o755, content)),
            0,
        );
    }

    pub fn elf(&mut self, path: &str, elf: Elf) {
        self.put(path, Content::Elf(Arc::new(elf)));
    }

    pub fn python(&mut self, path: &str, code: &str) {
        self.put(path, source(code));
    }

    pub fn data(&mut self, path: &str, bytes: impl AsRef<[u8]>) {
        self.put(path, Content::Data(bytes.as_ref().into()));
    }

    pub fn append(&mut self, path: &str, line: &str) {
        self.data(path, self.tree.text(path).unwrap_or_default() + line + "\n");
    }

    pub fn link(&mut self, path: &str, target: &str) {
        self.tree
            .insert(path, tree::NodeKind::Link(target.into()), 0);
    }

    /// Writes `ld.so.cache`, in its old layout.
    pub fn cache<'a>(&mut self, listed: impl Iterator<Item = &'a str>) {
        let mut entries = Vec::new();
        let mut strings = Vec::new();
        for path in listed {
            let name = strings.len() + path.len() - paths::file_name(path).len();
            entries.push(
                [0x303, name as u32, strings.len() as u32]
                    .map(u32::to_le_bytes)
                    .concat(),
            );
            strings.extend(path.bytes().chain([0]));
        }
        let count = (entries.len() as u32).to_le_bytes();
        self.data(
            CACHE,
            [b"ld.so-1.7.0\0", &count[..], &entries.concat(), &strings].concat(),
        );
    }

    /// Gives a file in `folder` its needs, its `dlopen` calls and a search path that serves some of them.
    fn wire(&self, rng: &mut Rng, folder: &str, mut elf: Elf) -> Elf {
        let mut entries = Vec::new();
        let mut all_versions = vec![("V1", None)];
        if rng.bool() {
            all_versions.push(("V2", None));
        }
        for _ in 0..rng.usize(..3) {
            let name = any_name(rng);
            if one_in(rng, 4) {
                let name = if one_in(rng, 3) {
                    format!("{}.so.%d", paths::stem(name))
                } else {
                    name.to_owned()
                };
                elf.mentions.push(Mention {
                    name,
                    called: rng.bool(),
                });
            } else {
                elf.needed.push(name.into());
                if one_in(rng, 4) {
                    all_versions.push(("V2", Some(name)));
                }
            }
            if !one_in(rng, 3) {
                entries.push(self.search_entry(rng, folder, name));
            }
        }
        let tag = if one_in(rng, 3) {
            &mut elf.rpath
        } else {
            &mut elf.runpath
        };
        if !entries.is_empty() {
            *tag = Some(entries.join(":").into());
        }
        elf.executable_stack = one_in(rng, 15);
        elf.no_default_folders = one_in(rng, 15);
        Elf {
            symbols: versions(&all_versions),
            ..elf
        }
    }

    fn add_library(&mut self, rng: &mut Rng) {
        let folder = self.any_folder(rng);
        let name = any_name(rng);
        let path = paths::join(&folder, name);
        let release = format!("{name}.{}.0", rng.u8(1..3));
        let elf = self.wire(rng, &folder, library(name, &[]));
        let shape = rng.u8(..20);
        if shape < 7 {
            self.elf(&paths::join(&folder, &release), elf.clone());
        }
        match shape {
            0..4 | 7 => self.link(&path, &release),
            4 => self.data(&path, &release),
            5 | 6 => {}
            8 => self.link(&path, name),
            9 => self.elf(
                &path,
                Elf {
                    defect: Some("it is cut off".to_owned()),
                    ..elf
                },
            ),
            10 => self.elf(
                &path,
                Elf {
                    arch: Arch::AARCH64,
                    ..elf
                },
            ),
            11 => self.data(&path, "INPUT(-lother)"),
            12 | 13 => {
                self.elf(&path, elf);
                let hard_link = paths::join(&self.any_folder(rng), name);
                let inode = self.tree.file(&path).unwrap().clone();
                self.tree.insert(&hard_link, tree::NodeKind::File(inode), 0);
            }
            _ => self.elf(&path, elf),
        }
    }

    fn add_package(&mut self, rng: &mut Rng, name: &str) {
        let folder = format!("{SITE}/{name}");
        let mut lines = Vec::new();
        for module in ["_core", "_extra"].into_iter().take(rng.usize(..3)) {
            let elf = self.wire(
                rng,
                &folder,
                Elf {
                    python_module: true,
                    soname: None,
                    ..library("", &[])
                },
            );
            self.elf(&format!("{folder}/{module}.abi3.so"), elf);
            if !one_in(rng, 4) {
                lines.push(format!("from . import {module}"));
            }
        }
        for _ in 0..rng.usize(..3) {
            lines.push(self.any_line(rng, &folder));
        }
        rng.shuffle(&mut lines);
        for line in &mut lines {
            if one_in(rng, 5) {
                *line = format!("try:\n    {line}\nexcept Exception:\n    pass");
            }
        }
        self.put(&format!("{folder}/__init__.py"), source(&lines.join("\n")));
        self.add_dist_info(rng, name);
    }

    fn add_dist_info(&mut self, rng: &mut Rng, name: &str) {
        let folder = format!("{SITE}/{name}");
        let mut metadata = format!("Name: {name}\nVersion: 1.0\n");
        for other in ["unsupplied"].iter().chain(&PACKAGES) {
            if one_in(rng, 4) {
                metadata += &format!("Requires-Dist: {other}\n");
            }
        }
        self.data(&format!("{folder}-1.0.dist-info/METADATA"), metadata);
        let mut record = String::new();
        for path in self.paths() {
            if let Some(below) = paths::below(&path, &folder) {
                record += &format!("{name}/{below},,\n");
            }
        }
        self.data(&format!("{folder}-1.0.dist-info/RECORD"), record);
    }

    /// For the `__init__.py` in `folder`: an import, or a load by name or by path.
    pub fn any_line(&self, rng: &mut Rng, folder: &str) -> String {
        match (rng.u8(..4), pick(rng, self.libraries())) {
            (0, _) => format!("import ctypes; ctypes.CDLL({:?})", any_name(rng)),
            (1, Some(path)) => {
                let way = paths::relative(folder, &path);
                format!(
                    "import ctypes, os; ctypes.CDLL(os.path.join(os.path.dirname(__file__), {way:?}))"
                )
            }
            _ => format!("import {}", PACKAGES[rng.usize(..PACKAGES.len())]),
        }
    }
}
