//! Makes a random layout from a seed. The odds are set so that about half of the programs start.

use crate::dice::Dice;
use crate::elf::ORACLE_START;
use crate::folders::{Folders, route, split};
use crate::host::{AARCH64_INTERPRETER, Host, Libc, ORACLE};
use crate::layout::{ENTRY, Layout, Step};
use crate::library::Library;
use crate::object::{Import, Machine, Object, Tls, VersionNeed};

pub fn generate(host: &Host, seed: u64) -> Layout {
    let mut dice = Dice::new(seed);
    let mut layout = Layout::default();
    let folders = Folders::new(&mut dice, host, &mut layout);
    layout.add("/proc", Step::Folder);
    for (path, copy) in &host.files {
        layout.add(&folders.real(path), Step::HostFile(copy.clone()));
    }
    let libraries = libraries(&mut dice, &folders);
    let uses_dlopen = dice.chance(50);
    let mut generator = Generator {
        libc: host.libc,
        dice,
        layout,
        folders,
        libraries,
        uses_dlopen,
    };
    generator.program();
    match host.libc {
        // The host's ldconfig passes over files for another machine.
        Libc::Glibc if host.machine == Machine::Aarch64 => generator.copies(),
        Libc::Glibc => generator.copies_and_cache(),
        Libc::Musl => generator.copies_and_path_file(),
    }
    generator.overrides();
    let mut layout = generator.layout;
    add_tls(&mut Dice::new(!seed), host, &mut layout);
    if host.machine == Machine::Aarch64 {
        turn_to_aarch64(&mut layout);
    }
    layout
}

fn objects(layout: &mut Layout) -> impl Iterator<Item = &mut Object> {
    layout.steps.iter_mut().filter_map(|(_, step)| {
        if let Step::Elf(object) = step {
            Some(&mut **object)
        } else {
            None
        }
    })
}

/// Sizes of which two or three outgrow the spare room, and some that only just do or do not.
fn add_tls(dice: &mut Dice, host: &Host, layout: &mut Layout) {
    let odds = dice.pick(&[0, 40, 90]);
    for object in objects(layout) {
        let (least, most) = dice.pick(&[(1, 100), (200, 900), (200, 900), (1600, 1760)]);
        let (size, align) = (
            dice.between(least, most) as u64,
            dice.pick(&[1, 8, 16, 16, 32, 64, 128]),
        );
        object.tls = dice.chance(odds).then(|| Tls {
            size,
            align,
            is_descriptor: dice.chance(35),
        });
    }
    if host.libc == Libc::Glibc && dice.chance(20) {
        let tunable = dice.pick(&[
            "glibc.rtld.nns=1",
            "glibc.rtld.nns=6",
            "glibc.rtld.optional_static_tls=0",
            "glibc.rtld.optional_static_tls=0x400",
        ]);
        layout.env.insert("GLIBC_TUNABLES", tunable.to_owned());
    }
}

/// The two machines change places, so that a file for another machine stays one.
fn turn_to_aarch64(layout: &mut Layout) {
    for object in objects(layout) {
        object.machine = if object.machine == Machine::X86_64 {
            Machine::Aarch64
        } else {
            Machine::X86_64
        };
        object
            .interpreter
            .iter_mut()
            .for_each(|path| *path = AARCH64_INTERPRETER.to_owned());
        let needs = object
            .imports
            .iter_mut()
            .filter_map(|import| import.need.as_mut());
        needs
            .filter(|need| need.version == "GLIBC_2.2.5")
            .for_each(|need| need.version = "GLIBC_2.17".to_owned());
    }
}

fn libraries(dice: &mut Dice, folders: &Folders) -> Vec<Library> {
    let count = dice.between(3, 7);
    // `libc.` is taken.
    let letters = "abdefgh".chars().take(count);
    letters
        .map(|letter| {
            let name = format!("lib{letter}.so{}", dice.pick(&["", ".1", ".1", ".12"]));
            let mut homes = dice.sample(&folders.in_use, 1, 3);
            if dice.chance(65) {
                homes.push(dice.pick(&folders.built_in));
            }
            let mut paths = Vec::new();
            for path in homes
                .iter()
                .map(|folder| folders.real(&format!("{folder}/{name}")))
            {
                if !paths.contains(&path) {
                    paths.push(path);
                }
            }
            Library {
                letter,
                name,
                paths,
                versioned: dice.chance(40),
            }
        })
        .collect()
}

struct Generator {
    libc: Libc,
    dice: Dice,
    layout: Layout,
    folders: Folders,
    libraries: Vec<Library>,
    uses_dlopen: bool,
}

impl Generator {
    fn program(&mut self) {
        let path = if self.dice.chance(15) {
            "/opt/b/bin/main"
        } else {
            ENTRY
        };
        let mut program = Object {
            interpreter: Some(self.libc.interpreter().to_owned()),
            ..Object::default()
        };
        self.link(&mut program, split(path).0, None);
        program.needed.insert(
            self.dice.between(0, program.needed.len()),
            ORACLE.to_owned(),
        );
        program.imports.push(Import::call(ORACLE_START));
        self.layout.add_elf(path, program);
        if path != ENTRY {
            self.symlink(ENTRY, path);
        }
    }

    /// Gives an object in the folder `origin` its search paths, dependencies and imports.
    fn link(&mut self, object: &mut Object, origin: &str, own: Option<&Library>) {
        let is_program = own.is_none();
        let (rpath, runpath) = match self.dice.percentile() {
            0..40 => (true, false),
            40..65 => (false, true),
            65..75 => (true, true),
            _ => (is_program && self.dice.chance(60), false),
        };
        object.rpath = rpath.then(|| self.folders.search_path(&mut self.dice, origin, &[":"]));
        object.runpath = runpath.then(|| self.folders.search_path(&mut self.dice, origin, &[":"]));
        object.bind_now = self.dice.chance(25);
        object.no_default_folders = self.dice.chance(7);
        object.sysv_hash = self.dice.chance(25);

        let mut others = self.libraries.clone();
        others.retain(|other| own.is_none_or(|own| own.letter != other.letter));
        let (fewest, most) = if is_program {
            (1, 3)
        } else {
            (0, self.dice.between(1, 2))
        };
        for library in self.dice.sample(&others, fewest, most) {
            let name = self.request(&library, origin);
            library.import(&mut self.dice, object, Some(&name));
            object.needed.push(name);
        }
        if self.dice.chance(5) {
            self.dice.pick(&others).import(&mut self.dice, object, None);
        }
        if self.dice.chance(70) {
            self.link_libc(object);
        }
        if self.uses_dlopen && self.dice.chance(if is_program { 60 } else { 35 }) {
            for _ in 0..self.dice.between(1, 2) {
                let alternatives = self.dice.sample(&others, 1, 2);
                object.plugins.push(
                    alternatives
                        .iter()
                        .map(|library| self.request(library, origin))
                        .collect(),
                );
            }
            object.imports.push(Import::call("dlopen"));
        }
    }

    fn link_libc(&mut self, object: &mut Object) {
        let file = match self.libc {
            // musl answers to these names itself.
            Libc::Musl if self.dice.chance(20) => {
                self.dice
                    .pick(&["libm.so.6", "libpthread.so.0", "libc.so.6"])
            }
            libc => libc.soname(),
        };
        let need = VersionNeed {
            file: file.to_owned(),
            version: "GLIBC_2.2.5".to_owned(),
        };
        object.needed.push(file.to_owned());
        object.imports.push(Import {
            need: (self.libc == Libc::Glibc).then_some(need),
            ..Import::call("getpid")
        });
    }

    /// The name by which an object in `origin` asks for a library.
    fn request(&mut self, library: &Library, origin: &str) -> String {
        let path = self.dice.pick(&library.paths);
        match self.dice.percentile() {
            0..7 => path,
            7..10 => format!(".{path}"),
            10..13 => format!("$ORIGIN{}", route(origin, &path)),
            _ => library.name.clone(),
        }
    }

    fn copies_and_cache(&mut self) {
        let first = self.layout.steps.len();
        self.copies();
        if self.dice.chance(45) {
            return;
        }
        let mut options = vec![
            "-c",
            self.dice.pick(&["new", "new", "new", "compat", "old"]),
        ];
        if self.dice.chance(40) {
            options.push("-X");
        }
        let end = self.layout.steps.len();
        let stale = self.dice.chance(40);
        let moment = if stale {
            self.dice.between(first, end)
        } else {
            end
        };
        if stale && moment > first {
            let (path, _) = &self.layout.steps[self.dice.between(first, moment - 1)];
            self.layout.add(&path.clone(), Step::Remove);
        }
        let folders = self.dice.sample(&self.folders.in_use, 1, 4);
        let conf = Step::Text(folders.iter().flat_map(|folder| [folder, "/\n"]).collect());
        let steps = [
            ("/etc/ld.so.conf".to_owned(), conf),
            ("/etc/ld.so.cache".to_owned(), Step::Ldconfig(options)),
        ];
        self.layout.steps.splice(moment..moment, steps);
    }

    fn copies_and_path_file(&mut self) {
        self.copies();
        if self.dice.chance(35) {
            let mut text = self.folders.search_path(&mut self.dice, "", &[":", "\n"]);
            if self.dice.chance(60) {
                text = format!("{text}\n{}\n", self.folders.built_in.join(":"));
            }
            self.layout
                .add("/etc/ld-musl-x86_64.path", Step::Text(text));
        }
    }

    fn copies(&mut self) {
        for library in self.libraries.clone() {
            let mut files = Vec::new();
            for path in &library.paths {
                files.extend(self.copy(&library, path, &files));
            }
        }
    }

    /// Puts something at `path`, perhaps a link to one of the library's earlier `files`. Returns any new good file.
    fn copy(&mut self, library: &Library, path: &str, files: &[String]) -> Option<String> {
        let file = match self.dice.percentile() {
            0..8 => {
                self.bad_copy(library, path);
                return None;
            }
            8..16 if !files.is_empty() => {
                let target = self.dice.pick(files);
                self.symlink(path, &target);
                return None;
            }
            16..24 if !files.is_empty() => {
                self.layout.add(path, Step::HardLink(self.dice.pick(files)));
                return None;
            }
            24..32 => format!("{path}.0"),
            32..38 => format!("/store/{}/{}", files.len(), library.name),
            _ => path.to_owned(),
        };
        // Behind a link, $ORIGIN is the link's folder; a search path written for the file's own folder misses.
        let origin = split(if self.dice.chance(70) { path } else { &file }).0;
        let object = self.library(library, origin);
        self.layout.add_elf(&file, object);
        if file != path && self.dice.chance(90) {
            self.symlink(path, &file);
        }
        Some(file)
    }

    fn library(&mut self, library: &Library, origin: &str) -> Object {
        let soname = match self.dice.percentile() {
            0..12 => None,
            12..18 => Some(format!("lib{}.so.7", library.letter)),
            18..22 => Some(self.dice.pick(&self.libraries).name),
            _ => Some(library.name.clone()),
        };
        let mut object = Object {
            soname,
            no_dlopen: self.dice.chance(3),
            ..Object::default()
        };
        library.export(&mut self.dice, &mut object);
        self.link(&mut object, origin, Some(library));
        object
    }

    fn bad_copy(&mut self, library: &Library, path: &str) {
        let object = self.library(library, split(path).0);
        // musl checks neither class nor machine, and would crash in such a file.
        let kinds = if self.libc == Libc::Glibc { 10 } else { 8 };
        let step = match self.dice.between(1, kinds) {
            1 => Step::Text(String::new()),
            2 => Step::Text(format!(
                "/* GNU ld script */\n{}",
                "GROUP ( libother.a )\n".repeat(4)
            )),
            3 => Step::Folder,
            4 => Step::Elf(Box::new(Object {
                interpreter: Some(self.libc.interpreter().to_owned()),
                ..object
            })),
            5 | 6 => Step::Symlink(self.dice.pick(&["gone", "/gone/file"]).to_owned()),
            7 | 8 => Step::Symlink(library.name.clone()),
            9 => Step::Elf32,
            _ => Step::Elf(Box::new(Object {
                machine: Machine::Aarch64,
                ..object
            })),
        };
        self.layout.add(path, step);
    }

    fn symlink(&mut self, path: &str, target: &str) {
        let relative = route(split(path).0, target)[1..].to_owned();
        self.layout.add(
            path,
            Step::Symlink(self.dice.pick(&[relative, target.to_owned()])),
        );
    }

    /// The variables and the preload file. musl is given glibc's spellings too, which it must not honour.
    fn overrides(&mut self) {
        if self.dice.chance(40) {
            let value =
                self.folders
                    .search_path(&mut self.dice, split(ENTRY).0, &[":", ":", ":", ";"]);
            self.layout.env.insert("LD_LIBRARY_PATH", value);
        }
        if self.dice.chance(15) {
            let value = self.preloads(&[":", " "]);
            self.layout.env.insert("LD_PRELOAD", value);
        }
        if self.dice.chance(10) {
            let comment = self.dice.pick(&["", "# liba.so.1\n"]);
            let text = format!("{comment}{}\n", self.preloads(&[":", " ", "\n", "\t"]));
            self.layout.add("/etc/ld.so.preload", Step::Text(text));
        }
    }

    fn preloads(&mut self, separators: &[&str]) -> String {
        let mut names = Vec::new();
        for library in self.dice.sample(&self.libraries, 1, 2) {
            let by_path = self.dice.chance(40);
            names.push(if by_path {
                self.dice.pick(&library.paths)
            } else {
                self.request(&library, split(ENTRY).0)
            });
        }
        names.join(self.dice.pick(separators))
    }
}
