//! Reads a `java` command line for its JVM, its class path and its main class.

use indexmap::IndexSet;

use crate::base::{paths, text};
use crate::interpret::shell::{Launch, UNKNOWN};
use crate::model::Target;
use crate::simulate::runtime_launch::{RuntimeLaunch, RuntimeMain};
use crate::tree::{Jar, Manifest};

/// Manifests can name each other without end.
const LONGEST_CLASS_PATH: usize = 10_000;

pub struct JavaLaunch<'a> {
    pub launch: &'a Launch,
    /// The real path of `java`.
    pub program: String,
    /// The real path of `libjvm.so`.
    pub machine: String,
    /// The real paths of its jars and folders, in order.
    pub class_path: Vec<String>,
    pub main_class: Option<String>,
}

impl<'a> JavaLaunch<'a> {
    /// `None` for any other runtime, and where no application is known to be started from the class path.
    pub fn of(target: &Target, launch: &'a Launch) -> Option<Self> {
        let java = &target.catalog.managed.java;
        let expanded = Launch {
            arguments: words(target, launch),
            ..launch.clone()
        };
        let runtime = RuntimeLaunch::of(target, &expanded)?;
        if runtime.language.name != java.language {
            return None;
        }
        let program = target.tree.real_path(&launch.program)?;
        let home = paths::parent(paths::parent(&program));
        let patterns = java.machines.iter();
        let machines = patterns.flat_map(|pattern| target.tree.glob(&paths::join(home, pattern)));
        let machine = machines.min_by_key(|path| !path.contains("/server/"))?;
        let mut found = Self {
            launch,
            machine: target.tree.real_path(&machine)?,
            program,
            class_path: Vec::new(),
            main_class: None,
        };
        if let RuntimeMain::Name(class) = &runtime.main {
            let options: Vec<&str> = java.class_path_options.iter().map(String::as_str).collect();
            let variable = launch.variables.get(&java.class_path_variable);
            let list = runtime.value_of(&options).or(variable.map(String::as_str));
            let list = list.unwrap_or(".");
            if list.contains(UNKNOWN) || list.starts_with('@') {
                return None;
            }
            found.main_class = Some(class.replace('/', "."));
            found.set_class_path(target, places(target, &launch.folder, list));
        } else {
            let path = runtime.main_path(target)?;
            let jar = target.tree.file(&path)?.jar()?;
            found.main_class.clone_from(&jar.manifest.main_class);
            found.set_class_path(target, vec![path]);
        }
        Some(found)
    }

    /// The major release of the JVM, from its `release` file or else from its own bytes.
    pub fn release(&self, target: &Target) -> Option<u64> {
        let home = paths::parent(paths::parent(&self.program));
        let stated = target
            .tree
            .text(&paths::join(home, "release"))
            .unwrap_or_default();
        let mark = &target.catalog.managed.java.release_mark;
        let mut marks = target.tree.file(&self.machine)?.elf()?.marks.iter();
        let version = stated
            .lines()
            .find_map(|line| line.strip_prefix("JAVA_VERSION="))
            .or_else(|| marks.find_map(|text| Some(text.split_once(mark)?.1)))?;
        let version = version.trim_start_matches('"');
        // Some vendors put their own name and version there.
        if !version.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        match text::numbers(version)[..] {
            [1, release, ..] | [release, ..] => Some(release),
            [] => None,
        }
    }

    /// Adds what the manifests name, each right after its jar. What a mount hides is left out.
    fn set_class_path(&mut self, target: &Target, mut due: Vec<String>) {
        let mut class_path = IndexSet::new();
        due.reverse();
        while let Some(place) = due.pop()
            && class_path.len() < LONGEST_CLASS_PATH
        {
            if let Some(real) = target.tree.real_path(&place)
                && !paths::is_within(&real, &target.startup.mounts)
                && class_path.insert(real.clone())
            {
                due.extend(self.named_by(target, &real).into_iter().rev());
            }
        }
        self.class_path = class_path.into_iter().collect();
    }

    fn named_by(&self, target: &Target, place: &str) -> Vec<String> {
        if let Some(jar) = target.tree.file(place).and_then(|file| file.jar()) {
            let names = jar.manifest.class_path.iter();
            return names
                .map(|name| paths::join(paths::parent(place), name))
                .collect();
        }
        if self.start_class_in(target, place).is_some() {
            return jars_in(target, &paths::join(place, "BOOT-INF/lib"));
        }
        Vec::new()
    }

    /// For a folder that is an unpacked Spring Boot jar, and whose launcher is the main class.
    pub(super) fn start_class_in(&self, target: &Target, folder: &str) -> Option<String> {
        let manifest = target
            .tree
            .text(&paths::join(folder, "META-INF/MANIFEST.MF"))?;
        let manifest = Manifest::parse(&manifest);
        if manifest.main_class != self.main_class {
            return None;
        }
        manifest.start_class
    }
}

/// The arguments, with those of the variable first, and those of each `@file` that was read in its place.
fn words(target: &Target, launch: &Launch) -> Vec<String> {
    let variable = launch
        .variables
        .get(&target.catalog.managed.java.options_variable);
    let mut words = variable
        .and_then(|text| shlex::split(text))
        .unwrap_or_default();
    for argument in &launch.arguments {
        let file = argument.strip_prefix('@');
        let text = file.and_then(|file| target.tree.text(&paths::join(&launch.folder, file)));
        match text.and_then(|text| shlex::split(&text)) {
            Some(listed) => words.extend(listed),
            None => words.push(argument.clone()),
        }
    }
    words
}

fn places(target: &Target, folder: &str, list: &str) -> Vec<String> {
    let mut places = Vec::new();
    for entry in list.split(':') {
        let path = paths::join(folder, entry);
        if paths::file_name(&path) == "*" {
            places.extend(jars_in(target, paths::parent(&path)));
        } else {
            places.push(path);
        }
    }
    places
}

fn jars_in(target: &Target, folder: &str) -> Vec<String> {
    let names = target
        .tree
        .names(folder)
        .filter(|name| Jar::is_named_like_one(name));
    names.map(|name| paths::join(folder, name)).collect()
}
