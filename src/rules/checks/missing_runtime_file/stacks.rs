//! Compilers, headers and data that a loaded GPU stack looks for in vain.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::glob::Glob;
use crate::base::{paths, text};
use crate::catalog::{RuntimeFile, Stack};
use crate::diagnose::Diagnosis;
use crate::gpu::Vendor;
use crate::judge::Facts;
use crate::loader::{Object, ObjectId};
use crate::model::{Python, Target, by_products};
use crate::rules::FindingBuilder;
use crate::simulate::{Host, Reliance, Trace};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut loaded_stacks = Vec::new();
    for stack in &target.catalog.stacks {
        loaded_stacks.extend(where_loaded(diagnosis, stack));
    }
    // Each library is checked once, in the simplest of the processes that rely on it most.
    loaded_stacks.sort_by_key(|loaded| (Reverse(loaded.reliance), loaded.trace.sources.len()));
    let mut seen = BTreeSet::new();
    let mut parts = Vec::new();
    for loaded in &loaded_stacks {
        if !seen.insert((&loaded.stack.name, &loaded.object.path)) {
            continue;
        }
        for file in &loaded.stack.files {
            for processor in processors(target, file) {
                parts.extend(loaded.missing(file, processor.as_deref()));
            }
        }
    }
    parts
}

/// A stack's library in one process.
struct LoadedStack<'a> {
    target: &'a Target,
    stack: &'a Stack,
    trace: &'a Trace,
    id: ObjectId,
    object: &'a Object,
    reliance: Reliance,
}

fn where_loaded<'a>(diagnosis: &'a Diagnosis, stack: &'a Stack) -> Vec<LoadedStack<'a>> {
    let target = diagnosis.target;
    if !can_be_checked(target, stack) {
        return Vec::new();
    }
    let binaries = diagnosis.binaries().into_iter().map(|binary| &*binary.path);
    let libraries: BTreeSet<&str> = binaries.filter(|path| is_library_of(stack, path)).collect();
    if libraries.is_empty() {
        return Vec::new();
    }
    let mut loaded = Vec::new();
    for trace in &diagnosis.traces {
        for (id, object) in trace.objects.iter_enumerated() {
            if libraries.contains(&*object.path)
                && let Some(step) = trace.step_loading(object)
                && step.counts()
                && !step.failed()
            {
                loaded.push(LoadedStack {
                    target,
                    stack,
                    trace,
                    id,
                    object,
                    reliance: step.context.reliance(),
                });
            }
        }
    }
    loaded
}

fn can_be_checked(target: &Target, stack: &Stack) -> bool {
    // A wheel's tag says nothing of what else the user's machine has.
    if stack.on_machine && target.machine.promise.is_some() {
        return false;
    }
    stack.with.is_empty() || stack.with.iter().any(|glob| is_installed(target, glob))
}

fn is_installed(target: &Target, library: &Glob) -> bool {
    let mut candidates = target.binaries.starting(paths::stem(library.as_str()));
    candidates.any(|(name, _)| library.matches(name))
}

fn is_library_of(stack: &Stack, path: &str) -> bool {
    stack
        .library
        .matches(&paths::without_hash(paths::file_name(path)))
        || stack.library.matches(path)
}

/// The AMD processors that the file must be there for; `None` stands for any.
fn processors(target: &Target, file: &RuntimeFile) -> Vec<Option<String>> {
    let is_per_processor = file.paths.iter().any(|path| path.contains("{gfx}"));
    let mut processors = Vec::new();
    for gpu in target.machine.gpus.iter() {
        if is_per_processor && gpu.arch.vendor() == Vendor::Amd {
            // Features follow a colon, as in `gfx90a:xnack-`.
            processors.push(gpu.arch.to_string().split(':').next().map(str::to_owned));
        }
    }
    if processors.is_empty() {
        processors.push(None);
    }
    processors
}

/// The places that the catalog names for one file, with their templates expanded.
struct FilePlaces {
    /// The folders that relative `paths` start from.
    roots: Vec<String>,
    paths: Vec<String>,
    /// Looked for on PATH.
    programs: Vec<String>,
}

impl FilePlaces {
    fn have_file(&self, target: &Target) -> bool {
        self.paths.iter().any(|path| self.have_path(target, path))
            || self
                .programs
                .iter()
                .any(|name| target.programs().find(name).is_some())
    }

    fn have_path(&self, target: &Target, path: &str) -> bool {
        if path.starts_with('/') {
            return matches_a_file(target, path);
        }
        self.roots
            .iter()
            .any(|root| matches_a_file(target, &paths::join(&target.absolute(root), path)))
    }

    fn in_words(&self, target: &Target, stack: &Stack) -> String {
        let mut words = Vec::new();
        if !self.programs.is_empty() {
            words.push(format!("PATH, for {}", self.programs.join(" or ")));
        }
        let places = if stack.roots.is_empty() {
            &self.paths
        } else {
            &self.roots
        };
        words.extend(
            places
                .iter()
                .map(|place| target.show(&paths::normalize(place))),
        );
        text::list(&words, 4)
    }
}

fn matches_a_file(target: &Target, pattern: &str) -> bool {
    target
        .tree
        .glob(pattern)
        .iter()
        .any(|path| target.tree.file(path).is_some())
}

impl LoadedStack<'_> {
    fn missing(&self, file: &RuntimeFile, processor: Option<&str>) -> Option<FindingBuilder> {
        let &Self { target, stack, .. } = self;
        let places = FilePlaces {
            roots: self.expand_all(&stack.roots, processor),
            paths: self.expand_all(&file.paths, processor),
            programs: self.expand_all(&file.programs, processor),
        };
        if places.have_file(target) {
            return None;
        }
        let facts = Facts::RuntimeFile {
            reliance: self.reliance,
            aborts: file.aborts,
            came_along: by_products::is_incidental_stack(target, stack, &self.object.path),
        };
        let wanted = match processor {
            Some(processor) => format!("{} for {processor}", file.name),
            None => file.name.clone(),
        };
        let message = format!("{} needs {wanted}, and finds none", stack.name);
        let part = FindingBuilder::new(facts, &self.object.path, message)
            .at_object(self.trace, self.id)
            .name(&wanted)
            .split_by(&file.name)
            .detail("looked", places.in_words(target, stack))
            .detail("then", file.then.clone())
            .advise(self.expand(&file.fix, processor).pop());
        Some(part)
    }

    fn expand_all(&self, templates: &[String], processor: Option<&str>) -> Vec<String> {
        templates
            .iter()
            .flat_map(|template| self.expand(template, processor))
            .collect()
    }

    /// What a template of the catalog stands for: nothing where it names what is not set.
    fn expand(&self, template: &str, processor: Option<&str>) -> Vec<String> {
        let target = self.target;
        if let Some(reference) = template
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
        {
            return Vec::from_iter(variable_value(target, reference));
        }
        let text = template
            .replace("$ORIGIN", &self.object.origin)
            .replace("{gfx}", processor.unwrap_or("gfx*"));
        match self.trace.entry.host {
            Host::Python(python) => expand_for_python(target, &target.pythons[python], &text),
            _ if text.contains('{') => Vec::new(),
            _ => vec![text],
        }
    }
}

/// `NAME` is the variable's first word, and `NAME:--flag=` is what follows that flag in it.
fn variable_value(target: &Target, reference: &str) -> Option<String> {
    let (name, flag) = reference.split_once(':').unwrap_or((reference, ""));
    let mut words = target.variables.get(name)?.split_whitespace();
    words
        .find_map(|word| word.strip_prefix(flag))
        .map(str::to_owned)
}

fn expand_for_python(target: &Target, python: &Python, template: &str) -> Vec<String> {
    let text = template
        .replace("{prefix}", &python.prefix)
        .replace("{base}", &base_prefix(target, python))
        .replace("{python}", &python.version.to_string());
    if !text.contains("{site}") {
        return vec![text];
    }
    python
        .sites
        .iter()
        .map(|site| text.replace("{site}", site))
        .collect()
}

/// The installation that a venv was made from: two folders above the standard library, or above the real executable.
fn base_prefix(target: &Target, python: &Python) -> String {
    let executable = python
        .executable
        .as_deref()
        .and_then(|path| target.tree.real_path(path));
    let standard_library = python.dynload.as_deref().map(paths::parent);
    match standard_library.or(executable.as_deref()) {
        Some(path) => paths::parent(paths::parent(path)).to_owned(),
        None => python.prefix.clone(),
    }
}
