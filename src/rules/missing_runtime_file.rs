use std::collections::BTreeSet;

use super::FindingBuilder;
use crate::base::{paths, text};
use crate::catalog::{RuntimeFile, Stack};
use crate::diagnose::Diagnosis;
use crate::gpu::Vendor;
use crate::judge::Facts;
use crate::loader::Object;
use crate::model::{Package, Python, Target};
use crate::simulate::{Host, Reliance, Trace};

/// Compilers, headers and data that a loaded GPU stack looks for in vain.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut seen, mut parts) = (diagnosis.target, BTreeSet::new(), Vec::new());
    let mut uses: Vec<_> = target
        .catalog
        .stacks
        .iter()
        .flat_map(|stack| uses(diagnosis, stack))
        .collect();
    uses.sort_by_key(|own| (std::cmp::Reverse(own.reliance), own.trace.sources.len()));
    for own in uses
        .iter()
        .filter(|own| seen.insert((&own.stack.name, &own.object.path)))
    {
        for (file, gpu) in own
            .stack
            .files
            .iter()
            .flat_map(|file| gpus(target, file).into_iter().map(move |gpu| (file, gpu)))
        {
            parts.extend(own.lacks(file, gpu.as_deref()));
        }
    }
    parts
}

/// A stack's library in one process.
struct Use<'a> {
    target: &'a Target,
    stack: &'a Stack,
    trace: &'a Trace,
    id: crate::loader::ObjectId,
    object: &'a Object,
    reliance: Reliance,
}

fn uses<'a>(diagnosis: &'a Diagnosis, stack: &'a Stack) -> Vec<Use<'a>> {
    let target = diagnosis.target;
    let is_installed = |glob: &crate::base::glob::Glob| {
        target
            .binaries
            .starting(paths::stem(glob.as_str()))
            .any(|(name, _)| glob.matches(name))
    };
    let is_its = |path: &str| {
        stack
            .library
            .matches(&paths::without_hash(paths::file_name(path)))
            || stack.library.matches(path)
    };
    let is_unknown = stack.on_machine && target.machine.promise.is_some();
    if is_unknown || !(stack.with.is_empty() || stack.with.iter().any(is_installed)) {
        return Vec::new();
    }
    let candidates: BTreeSet<&str> = diagnosis
        .binaries()
        .into_iter()
        .map(|own| &*own.path)
        .filter(|path| is_its(path))
        .collect();
    let in_trace = |trace: &'a std::sync::Arc<Trace>| {
        let own = trace
            .objects
            .iter_enumerated()
            .filter(|(_, object)| candidates.contains(&*object.path));
        own.filter_map(|(id, object)| {
            let step = trace
                .step_loading(object)
                .filter(|step| step.counts() && !step.failed())?;
            Some(Use {
                target,
                stack,
                trace,
                id,
                object,
                reliance: step.context.reliance(),
            })
        })
    };
    diagnosis
        .traces
        .iter()
        .filter(|_| !candidates.is_empty())
        .flat_map(in_trace)
        .collect()
}

/// The processors that the file must be there for; `None` for any.
fn gpus(target: &Target, file: &RuntimeFile) -> Vec<Option<String>> {
    let is_per_gpu = file.paths.iter().any(|path| path.contains("{gfx}"));
    let stated = target
        .machine
        .gpus
        .iter()
        .filter(|gpu| is_per_gpu && gpu.arch.vendor() == Vendor::Amd);
    let stated: Vec<_> = stated
        .map(|gpu| gpu.arch.to_string().split(':').next().map(str::to_owned))
        .collect();
    if stated.is_empty() {
        vec![None]
    } else {
        stated
    }
}

impl Use<'_> {
    fn python(&self) -> Option<&Python> {
        if let Host::Python(id) = self.trace.entry.host {
            Some(&self.target.pythons[id])
        } else {
            None
        }
    }

    /// What a template of the catalog stands for: nothing where it names what is not set.
    fn expand(&self, template: &str, gpu: Option<&str>) -> Vec<String> {
        let mut text = template
            .replace("$ORIGIN", &self.object.origin)
            .replace("{gfx}", gpu.unwrap_or("gfx*"));
        if let Some(reference) = template
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
        {
            let (name, flag) = reference.split_once(':').unwrap_or((reference, ""));
            let words = self
                .target
                .variables
                .get(name)
                .into_iter()
                .flat_map(str::split_whitespace);
            return words
                .filter_map(|word| word.strip_prefix(flag))
                .take(1)
                .map(str::to_owned)
                .collect();
        }
        let Some(python) = self.python() else {
            return Vec::from_iter((!text.contains('{')).then_some(text));
        };
        let real = python
            .executable
            .as_deref()
            .and_then(|path| self.target.tree.real_path(path));
        let base = python
            .dynload
            .as_deref()
            .map(paths::parent)
            .or(real.as_deref())
            .map(|own| paths::parent(paths::parent(own)));
        for (key, value) in [
            ("{prefix}", &*python.prefix),
            ("{base}", base.unwrap_or(&python.prefix)),
        ] {
            text = text.replace(key, value);
        }
        text = text.replace("{python}", &python.version.to_string());
        if text.contains("{site}") {
            python
                .sites
                .iter()
                .map(|site| text.replace("{site}", site))
                .collect()
        } else {
            vec![text]
        }
    }

    /// Whether it is installed only because a package that seldom calls it requires it.
    fn only_came_along(&self) -> bool {
        let Some(own) = self.target.owner(&self.object.path) else {
            return false;
        };
        let requires = |package: &&Package| {
            let may = package
                .requires
                .iter()
                .any(|line| line.to_lowercase().replace('_', "-").starts_with(&own.name));
            may && self
                .target
                .requirements()
                .of(package, &[])
                .iter()
                .any(|required| required.name.as_ref() == own.name)
        };
        let users: Vec<&Package> = self.target.packages.iter().filter(requires).collect();
        let brings_it = |package: &Package| self.stack.comes_with.matches(&package.name);
        self.target.packages.iter().any(brings_it) && users.into_iter().all(brings_it)
    }

    fn lacks(&self, file: &RuntimeFile, gpu: Option<&str>) -> Option<FindingBuilder> {
        let (target, stack) = (self.target, self.stack);
        let all = |templates: &[String]| {
            templates
                .iter()
                .flat_map(|own| self.expand(own, gpu))
                .collect::<Vec<_>>()
        };
        let (roots, paths, programs) = (all(&stack.roots), all(&file.paths), all(&file.programs));
        let below = |path: &String| match path.starts_with('/') {
            true => vec![path.clone()],
            false => roots
                .iter()
                .map(|root| paths::join(&target.absolute(root), path))
                .collect(),
        };
        let is_there = |pattern: String| {
            target
                .tree
                .glob(&pattern)
                .iter()
                .any(|path| target.tree.file(path).is_some())
        };
        if paths.iter().flat_map(below).any(is_there)
            || programs
                .iter()
                .any(|name| target.programs().find(name).is_some())
        {
            return None;
        }
        let facts = Facts::RuntimeFile {
            reliance: self.reliance,
            aborts: file.aborts,
            came_along: self.only_came_along(),
        };
        let wanted = gpu.map_or_else(
            || file.name.clone(),
            |gpu| format!("{} for {gpu}", file.name),
        );
        let on_path =
            (!programs.is_empty()).then(|| format!("PATH, for {}", programs.join(" or ")));
        let places = if stack.roots.is_empty() {
            &paths
        } else {
            &roots
        };
        let places: Vec<String> = on_path
            .into_iter()
            .chain(places.iter().map(|own| target.show(&paths::normalize(own))))
            .collect();
        let message = format!("{} needs {wanted}, and finds none", stack.name);
        let part =
            FindingBuilder::new(facts, &self.object.path, message).at_object(self.trace, self.id);
        let part = part
            .name(&wanted)
            .split_by(&file.name)
            .detail("looked", text::list(&places, 4));
        Some(
            part.detail("then", file.then.clone())
                .advise(self.expand(&file.fix, gpu).pop()),
        )
    }
}
