//! The native files that nothing which an image's command reaches can load.
//!
//! A wrong answer breaks an image, so reach is taken widely: whole packages stay, with all that they require, all that
//! any process shows their files to load, and every library that those files so much as name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::ledger::{self, LedgerFile};
use crate::base::paths;
use crate::finding::size::{Share, Unreached};
use crate::gap::Gap;
use crate::loader::ObjectId;
use crate::model::{Extras, Manager, Target};
use crate::simulate::{Action, Host, Simulation, Trace};
use crate::tree::Content;

/// glibc opens it by name, without `dlopen`, when a thread ends or unwinds.
const UNWINDER: &str = "libgcc_s.so.1";

/// What stays or goes as a whole: a package by its name, or a native file without one by its path.
type Unit<'a> = &'a str;

struct Reach<'a> {
    target: &'a Target,
    units: FxHashMap<&'a str, Unit<'a>>,
    /// For each unit, those that must stay if it does.
    needs: FxHashMap<Unit<'a>, FxHashSet<Unit<'a>>>,
}

/// Stands for the command among the units.
const COMMAND: Unit = "";

fn is_native(file: &LedgerFile) -> bool {
    matches!(&file.content, Content::Elf(elf) if elf.kind != crate::elf::ElfKind::Inert)
}

pub fn find(simulation: &Simulation, files: &[LedgerFile]) -> Vec<Unreached> {
    let mut reach = Reach::new(simulation.target(), files);
    reach.add_command(simulation);
    for trace in simulation.traces.iter().chain(simulation.idle_traces()) {
        reach.add_process(trace);
    }
    reach.add_files(files);
    reach.add_requirements();
    let kept = reach.kept();

    let mut by_unit = BTreeMap::<Unit, Vec<&LedgerFile>>::new();
    for file in files.iter().filter(|file| is_native(file)) {
        if let Some(unit) = reach
            .unit_of(&file.path)
            .filter(|unit| !kept.contains(unit))
        {
            by_unit.entry(unit).or_default().push(file);
        }
    }
    // If all can go at once, each can. Only otherwise is each tried alone.
    if !can_go(simulation, by_unit.values().flatten().copied()) {
        by_unit.retain(|_, files| can_go(simulation, files.iter().copied()));
    }
    let package_bytes = ledger::bytes_by_package(files);
    let mut found = Vec::new();
    for (unit, files) in by_unit {
        let files = Share::sorted(files.iter().map(|file| (file.path.clone(), file.bytes)));
        found.push(Unreached {
            package: unit.to_owned(),
            package_bytes: package_bytes
                .get(unit)
                .copied()
                .unwrap_or(Share::total(&files)),
            files,
        });
    }
    found.sort_by_key(|unit| Reverse(Share::total(&unit.files)));
    found
}

/// What the command and its Pythons do that could not be followed.
pub fn gaps(simulation: &Simulation) -> BTreeSet<Gap> {
    let command = simulation.command();
    let mut gaps: BTreeSet<Gap> = command
        .run
        .gaps
        .iter()
        .chain(&command.health_check.gaps)
        .cloned()
        .collect();
    for trace in simulation
        .traces
        .iter()
        .filter(|trace| is_of_command(trace))
    {
        gaps.extend(trace.gaps.iter().map(|met| met.gap.clone()));
    }
    gaps
}

fn is_of_command(trace: &Trace) -> bool {
    trace.entry.is_command || !trace.entry.mains.is_empty()
}

/// Whether the command starts as before, and loads the same files, in a copy of the image without these.
fn can_go<'f>(simulation: &Simulation, files: impl Iterator<Item = &'f LedgerFile>) -> bool {
    let mut edited = simulation.target().edit();
    if edited
        .remove_all(files.map(|file| file.path.as_str()))
        .is_none()
    {
        return false;
    }
    let (without, _) = simulation.after(edited);
    course_of_command(&without) == course_of_command(simulation)
}

/// The programs that the command starts or cannot, and the files that its processes load.
fn course_of_command(simulation: &Simulation) -> BTreeSet<String> {
    let command = simulation.command();
    let mut course = BTreeSet::new();
    for run in [&command.run, &command.health_check] {
        course.extend(
            run.launches
                .iter()
                .map(|launch| format!("starts {}", launch.program)),
        );
        course.extend(
            run.refusals
                .iter()
                .map(|refusal| format!("lacks {}", refusal.name)),
        );
    }
    for trace in simulation
        .traces
        .iter()
        .filter(|trace| is_of_command(trace))
    {
        course.extend(
            trace
                .objects
                .iter()
                .map(|object| format!("loads {}", object.path)),
        );
    }
    course
}

impl<'a> Reach<'a> {
    fn new(target: &'a Target, files: &'a [LedgerFile]) -> Self {
        let mut units = FxHashMap::default();
        for file in files {
            let unit = if file.is_own {
                &file.path
            } else {
                &file.package
            };
            units.insert(file.path.as_str(), unit.as_str());
        }
        Self {
            target,
            units,
            needs: FxHashMap::default(),
        }
    }

    fn unit_of(&self, path: &str) -> Option<Unit<'a>> {
        if let Some(unit) = self.units.get(path) {
            return Some(unit);
        }
        // The ledger has a file under one of its hard links, and never under a symbolic one.
        let file = self.target.tree.file(path)?;
        let real = self.target.tree.real_path(path)?;
        let mut binaries = self.target.binaries.all.iter();
        let first = binaries.find(|binary| {
            file.elf()
                .is_some_and(|elf| std::sync::Arc::ptr_eq(elf, &binary.elf))
        });
        self.units
            .get(first.map_or(real.as_str(), |binary| &binary.path))
            .copied()
    }

    fn link(&mut self, user: Unit<'a>, path: &str) {
        if let Some(unit) = self.unit_of(path) {
            self.needs.entry(user).or_default().insert(unit);
        }
    }

    fn add_command(&mut self, simulation: &Simulation) {
        let command = simulation.command();
        for launch in command
            .run
            .launches
            .iter()
            .chain(&command.health_check.launches)
        {
            self.link(COMMAND, &launch.program);
        }
        for path in self.target.binaries.named(UNWINDER) {
            self.link(COMMAND, path);
        }
    }

    fn add_process(&mut self, trace: &Trace) {
        let subject = match &trace.entry.host {
            _ if is_of_command(trace) => Some(COMMAND),
            // A program keeps the plugins that are opened in it.
            Host::Program(path) => self.unit_of(path),
            _ => trace.package_file().and_then(|path| self.unit_of(path)),
        };
        for user in subject.into_iter() {
            for path in trace
                .objects
                .iter()
                .map(|object| &object.path)
                .chain(&trace.sources)
            {
                self.link(user, path);
            }
        }
        // A library that hosts others keeps them as a program does.
        if let Host::Bare(Some(host)) = &trace.entry.host
            && let Some(user) = self.unit_of(host)
        {
            for open in &trace.entry.opens {
                self.link(user, &open.path);
            }
        }
        for (id, load) in trace.loads.iter_enumerated() {
            // What Python code opens is not the interpreter's own need.
            let is_by_python = load.from == ObjectId::PROGRAM
                || trace
                    .step_of(id)
                    .is_some_and(|step| step.caller == load.from && step.action != Action::Plugin);
            if let Some((found, _)) = load.found
                && !is_by_python
                && let Some(user) = self.unit_of(&trace.objects[load.from].path)
            {
                self.link(user, &trace.objects[found].path);
            }
        }
    }

    /// What files say of each other, whether or not a process shows it.
    fn add_files(&mut self, files: &'a [LedgerFile]) {
        let target = self.target;
        for file in files {
            let (Content::Elf(elf), Some(user)) = (&file.content, self.unit_of(&file.path)) else {
                continue;
            };
            let mentioned = elf
                .mentions
                .iter()
                .map(|mention| paths::stem(&mention.name));
            for stem in mentioned.filter(|stem| !stem.contains('%')) {
                for (_, copies) in target.binaries.starting(&format!("{stem}.so")) {
                    for copy in copies {
                        self.link(user, copy);
                    }
                }
            }
            if elf.python_module {
                self.keep_with_its_python(user, &file.path);
            }
            // Without a record, a folder is the nearest thing to a package.
            if file.is_own && !elf.is_program(paths::file_name(&file.path)) {
                self.keep_with_neighbours(user, &file.path);
            }
        }
    }

    /// Any code may import a module of the standard library at any time.
    fn keep_with_its_python(&mut self, module: Unit<'a>, path: &str) {
        let mut pythons = self.target.pythons.iter();
        let python = pythons.find(|python| python.dynload.as_deref() == Some(paths::parent(path)));
        if let Some(user) = python.and_then(|python| self.unit_of(python.executable.as_ref()?)) {
            self.needs.entry(user).or_default().insert(module);
        }
    }

    /// It stays if any file of its folder does, or the `__init__.py` of a package above it.
    fn keep_with_neighbours(&mut self, library: Unit<'a>, path: &str) {
        let tree = &self.target.tree;
        let folder = paths::parent(path);
        let mut neighbours: Vec<String> = tree
            .names(folder)
            .map(|name| paths::join(folder, name))
            .collect();
        let above = folder.match_indices('/').map(|(end, _)| &folder[..end]);
        neighbours.extend(above.map(|folder| format!("{folder}/__init__.py")));
        for neighbour in &neighbours {
            if let Some(user) = self.units.get(neighbour.as_str()).copied() {
                self.needs.entry(user).or_default().insert(library);
            }
        }
    }

    /// A package may import what it requires, also for an extra, in any of its functions.
    fn add_requirements(&mut self) {
        let target = self.target;
        let installed: FxHashSet<Unit> = self.units.values().copied().collect();
        for package in target
            .packages
            .iter()
            .filter(|package| package.manager == Manager::Pip)
        {
            let closure = target.requirements().closure(package, Extras::All);
            let required = closure
                .iter()
                .filter_map(|name| installed.get(name.as_str()));
            self.needs
                .entry(&package.name)
                .or_default()
                .extend(required);
        }
    }

    fn kept(&self) -> FxHashSet<Unit<'a>> {
        let mut kept = FxHashSet::from_iter([COMMAND]);
        let mut pending = vec![COMMAND];
        while let Some(unit) = pending.pop() {
            let needed = self.needs.get(unit).into_iter().flatten();
            pending.extend(needed.filter(|other| kept.insert(**other)));
        }
        kept
    }
}
