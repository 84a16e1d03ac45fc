//! Compilers, headers and data that a loaded GPU stack looks for in vain.

use crate::base::{paths, text};
use crate::catalog::{RuntimeFile, Stack};
use crate::diagnose::Diagnosis;
use crate::gpu::Vendor;
use crate::model::Target;
use crate::rules::FindingBuilder;
use crate::rules::stacks::{self, LoadedStack};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    // A wheel's tag says nothing of what else the user's machine has.
    let is_machine_known = target.machine.promise.is_none();
    let mut parts = Vec::new();
    for loaded in stacks::loaded(diagnosis, |stack| is_machine_known || !stack.on_machine) {
        for file in &loaded.stack.files {
            for processor in processors(target, file) {
                parts.extend(missing(&loaded, file, processor.as_deref()));
            }
        }
    }
    parts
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
        return vec![None];
    }
    if !file.gpus.is_empty() {
        processors.retain(|processor| {
            processor
                .as_ref()
                .is_some_and(|name| file.gpus.matches(name))
        });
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

fn missing(
    loaded: &LoadedStack,
    file: &RuntimeFile,
    processor: Option<&str>,
) -> Option<FindingBuilder> {
    let &LoadedStack { target, stack, .. } = loaded;
    let places = FilePlaces {
        roots: loaded.expand_all(&stack.roots, processor),
        paths: loaded.expand_all(&file.paths, processor),
        programs: loaded.expand_all(&file.programs, processor),
    };
    if places.have_file(target) {
        return None;
    }
    let wanted = match processor {
        Some(processor) => format!("{} for {processor}", file.name),
        None => file.name.clone(),
    };
    let message = format!("{} needs {wanted}, and finds none", stack.name);
    let part = FindingBuilder::new(loaded.facts(file.aborts), &loaded.object.path, message)
        .at_object(loaded.trace, loaded.id)
        .name(&wanted)
        .split_by(&file.name)
        .detail("looked", places.in_words(target, stack))
        .detail("then", file.then.clone())
        .advise(loaded.expand(&file.fix, processor).pop());
    Some(part)
}
