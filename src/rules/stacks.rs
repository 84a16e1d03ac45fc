//! The GPU stacks of the catalog that processes load, and what the templates of their entries stand for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::base::glob::Glob;
use crate::base::paths;
use crate::catalog::Stack;
use crate::diagnose::Diagnosis;
use crate::judge::Facts;
use crate::loader::{Object, ObjectId};
use crate::model::{Python, Target, by_products};
use crate::simulate::{Host, Reliance, Trace};

/// Each library of a wanted stack once, in the simplest of the processes that rely on it most.
pub fn loaded<'a>(
    diagnosis: &'a Diagnosis,
    is_wanted: impl Fn(&Stack) -> bool,
) -> Vec<LoadedStack<'a>> {
    let mut all = Vec::new();
    for stack in &diagnosis.target.catalog.stacks {
        if is_wanted(stack) {
            all.extend(where_loaded(diagnosis, stack));
        }
    }
    all.sort_by_key(|loaded| (Reverse(loaded.reliance), loaded.trace.sources.len()));
    let mut seen = BTreeSet::new();
    all.retain(|loaded| seen.insert((&loaded.stack.name, &loaded.object.path)));
    all
}

/// A stack's library in one process.
pub struct LoadedStack<'a> {
    pub target: &'a Target,
    pub stack: &'a Stack,
    pub trace: &'a Trace,
    pub id: ObjectId,
    pub object: &'a Object,
    pub reliance: Reliance,
}

fn where_loaded<'a>(diagnosis: &'a Diagnosis, stack: &'a Stack) -> Vec<LoadedStack<'a>> {
    let target = diagnosis.target;
    if !stack.with.is_empty() && !stack.with.iter().any(|glob| is_installed(target, glob)) {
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
                && has_companion(stack, trace)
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

fn is_installed(target: &Target, library: &Glob) -> bool {
    let mut candidates = target.binaries.starting(library.literal_start());
    candidates.any(|(name, _)| library.matches(name))
}

/// Whether the process loads a library that shows the stack to be built for GPUs, if the entry names any.
fn has_companion(stack: &Stack, trace: &Trace) -> bool {
    let mut objects = trace.objects.iter();
    stack.loads.is_empty()
        || objects.any(|object| stack.loads.matches(&paths::without_hash(object.name())))
}

fn is_library_of(stack: &Stack, path: &str) -> bool {
    stack
        .library
        .matches(&paths::without_hash(paths::file_name(path)))
        || stack.library.matches(path)
}

impl LoadedStack<'_> {
    /// For a file of the stack that is absent or does not serve.
    pub fn facts(&self, aborts: bool) -> Facts {
        Facts::RuntimeFile {
            reliance: self.reliance,
            aborts,
            came_along: by_products::is_incidental_stack(
                self.target,
                self.stack,
                &self.object.path,
            ),
        }
    }

    pub fn expand_all(&self, templates: &[String], processor: Option<&str>) -> Vec<String> {
        templates
            .iter()
            .flat_map(|template| self.expand(template, processor))
            .collect()
    }

    /// What a template of the catalog stands for: nothing where it names what is not set.
    pub fn expand(&self, template: &str, processor: Option<&str>) -> Vec<String> {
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
