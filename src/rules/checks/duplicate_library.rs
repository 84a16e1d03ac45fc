//! Two copies of one library in a process, and two runtimes that must each be alone.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::Runtime;
use crate::diagnose::Diagnosis;
use crate::judge::{Effect, Facts};
use crate::loader::{Object, ObjectId};
use crate::model::Target;
use crate::rules::{FindingBuilder, describe};
use crate::simulate::{Action, Evidence, Trace};

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for trace in &diagnosis.traces {
        parts.extend(copies(target, trace));
    }
    for (index, libraries) in libraries_by_runtime(diagnosis) {
        let runtime = &target.catalog.runtimes[index];
        let mut clashes = RuntimeClashes {
            target,
            runtime,
            reported: FxHashSet::default(),
            parts: Vec::new(),
        };
        clashes.find_within_processes(&libraries);
        if diagnosis.is_whole() && runtime.against.is_empty() {
            clashes.find_between_imports(&libraries);
        }
        parts.extend(clashes.parts);
    }
    parts
}

/// Whether the entry point's code loads it and keeps it: not by a guess, nor because each library is opened once.
fn is_loaded_for_real(trace: &Trace, id: ObjectId) -> bool {
    let object = &trace.objects[id];
    let Some(step) = trace.step_loading(object) else {
        return false;
    };
    let is_opened_alone = step.action == Action::Open
        || step
            .open
            .is_some_and(|open| trace.entry.opens[open].module.is_none());
    let is_guess = matches!(
        step.context.evidence,
        Evidence::Strings | Evidence::CallSite
    );
    if !step.counts() || is_opened_alone || is_guess {
        return false;
    }
    // A failed attempt keeps nothing, even where the step went on to another name.
    let mut failed_attempts = step.outcomes.iter().filter(|outcome| outcome.failed);
    !failed_attempts.any(|outcome| {
        object
            .load
            .is_some_and(|load| outcome.loads.contains(&load))
    })
}

fn is_loaded_at_start(trace: &Trace, id: ObjectId) -> bool {
    trace
        .step_loading(&trace.objects[id])
        .is_some_and(|step| step.action == Action::Start)
}

/// Files with one SONAME that the process holds at the same time.
fn copies(target: &Target, trace: &Trace) -> Vec<FindingBuilder> {
    let mut first_with_soname = FxHashMap::<&Name, ObjectId>::default();
    let mut parts = Vec::new();
    for (id, object) in trace.objects.iter_enumerated() {
        let Some(soname) = &object.elf.soname else {
            continue;
        };
        if object.elf.python_module || object.file().is_none() {
            continue;
        }
        let first = first_with_soname.entry(soname).or_insert(id);
        if !trace.together(*first, id) {
            *first = id;
        }
        if *first != id
            && (is_loaded_for_real(trace, *first) || is_loaded_at_start(trace, *first))
            && is_loaded_for_real(trace, id)
            && !target.catalog.may_coexist(soname)
        {
            parts.extend(second_copy(target, trace, &trace.objects[*first], id));
        }
    }
    parts
}

fn second_copy(
    target: &Target,
    trace: &Trace,
    first: &Object,
    id: ObjectId,
) -> Option<FindingBuilder> {
    let second = &trace.objects[id];
    let soname = second.elf.soname.as_ref()?;
    let were_links = first.file()?.same_build(second.file()?)
        && paths::parent(&first.path) == paths::parent(&second.path);
    let cause;
    let advice;
    if were_links {
        cause = "its links have become copies, which the loader takes for two libraries";
        advice = "ship it under one name, and open it by that";
    } else {
        cause = "one is opened by its path, which the loader does not compare with the SONAMEs that it has";
        advice = "open it by its SONAME, or keep one copy";
    }
    let message = format!("one process loads two copies of {soname}");
    let part = FindingBuilder::of_step(
        trace.step_loading(second)?,
        Effect::Fragile,
        &second.path,
        message,
    )?
    .at_object(trace, id)
    .name(soname)
    .detail("other", describe::file(target, &first.path))
    .detail("cause", cause.to_owned())
    .detail("then", "each copy has its own state".to_owned())
    .advise(advice.to_owned());
    Some(part)
}

/// A library in one process that is a runtime of the catalog, or that such a runtime cannot live with.
struct RuntimeLibrary<'a> {
    trace: &'a Trace,
    id: ObjectId,
    object: &'a Object,
}

/// By the runtime's index in the catalog. The libraries of one process stand together.
fn libraries_by_runtime<'a>(diagnosis: &'a Diagnosis) -> BTreeMap<usize, Vec<RuntimeLibrary<'a>>> {
    let mut runtimes_of_path = FxHashMap::<&Name, Vec<usize>>::default();
    let mut libraries = BTreeMap::<usize, Vec<RuntimeLibrary>>::new();
    for trace in diagnosis.traces_by_importance() {
        for (id, object) in trace.objects.iter_enumerated() {
            if !is_loaded_for_real(trace, id) {
                continue;
            }
            let runtimes = runtimes_of_path
                .entry(&object.path)
                .or_insert_with(|| runtimes_concerning(diagnosis.target, object));
            for &index in runtimes.iter() {
                libraries
                    .entry(index)
                    .or_default()
                    .push(RuntimeLibrary { trace, id, object });
            }
        }
    }
    libraries
}

fn runtimes_concerning(target: &Target, object: &Object) -> Vec<usize> {
    let mut indexes = Vec::new();
    if object.file().is_none() {
        return indexes;
    }
    for (index, runtime) in target.catalog.runtimes.iter().enumerate() {
        if (is_member(runtime, object) || runtime.against.matches(object.name()))
            && !is_clash_allowed(target, runtime)
        {
            indexes.push(index);
        }
    }
    indexes
}

fn is_member(runtime: &Runtime, object: &Object) -> bool {
    runtime
        .libraries
        .matches(&paths::without_hash(object.name()))
        && runtime
            .export
            .as_ref()
            .is_none_or(|name| object.elf.symbols.exports(name))
}

/// Some runtimes have a variable that makes them live with each other, and some clash only under a setting.
fn is_clash_allowed(target: &Target, runtime: &Runtime) -> bool {
    if let Some(setting) = &runtime.when {
        let value = target.variables.get(&setting.variable).unwrap_or_default();
        if !value.eq_ignore_ascii_case(&setting.value) {
            return true;
        }
    }
    runtime
        .unless
        .as_ref()
        .is_some_and(|name| target.variables.get(name).is_some())
}

/// Collects the findings of one runtime, one for each pair of files.
struct RuntimeClashes<'a> {
    target: &'a Target,
    runtime: &'a Runtime,
    reported: FxHashSet<[Name; 2]>,
    parts: Vec<FindingBuilder>,
}

impl RuntimeClashes<'_> {
    fn find_within_processes(&mut self, libraries: &[RuntimeLibrary]) {
        for process in libraries.chunk_by(|a, b| std::ptr::eq(a.trace, b.trace)) {
            for (index, first) in process.iter().enumerate() {
                for second in &process[index + 1..] {
                    if let Some(part) = self.clash_in_process(first, second) {
                        self.add(first, second, part);
                    }
                }
            }
        }
    }

    fn clash_in_process(
        &self,
        first: &RuntimeLibrary,
        second: &RuntimeLibrary,
    ) -> Option<FindingBuilder> {
        if !self.clash(first.object, second.object) || !first.trace.together(first.id, second.id) {
            return None;
        }
        let step = second.trace.step_loading(second.object)?;
        let message = format!(
            "one process loads two {} runtimes, {} and {}",
            self.runtime.name,
            first.object.name(),
            second.object.name()
        );
        FindingBuilder::of_step(step, Effect::Fragile, &second.object.path, message)
    }

    /// Packages of one Python that nothing was seen to import together, though a user may.
    fn find_between_imports(&mut self, libraries: &[RuntimeLibrary]) {
        let mut seen = FxHashSet::default();
        let mut imported = Vec::new();
        for library in libraries {
            let entry = &library.trace.entry;
            if entry.single_import().is_some() && seen.insert((&entry.host, &library.object.path)) {
                imported.push(library);
            }
        }
        for (index, first) in imported.iter().enumerate() {
            for second in &imported[index + 1..] {
                let one = &first.trace.entry;
                let other = &second.trace.entry;
                if self.clash(first.object, second.object)
                    && one.host == other.host
                    && one.name != other.name
                {
                    let message = format!(
                        "`{}` and `{}` each bring their own {}",
                        one.name, other.name, self.runtime.name
                    );
                    self.add(
                        first,
                        second,
                        FindingBuilder::new(Facts::RuntimesApart, &second.object.path, message),
                    );
                }
            }
        }
    }

    /// With one SONAME, the second file is not loaded at all, or is a mere copy.
    fn clash(&self, a: &Object, b: &Object) -> bool {
        let runtime = self.runtime;
        a.name() != b.name()
            && (runtime.against.is_empty() || is_member(runtime, a) != is_member(runtime, b))
    }

    fn add(&mut self, first: &RuntimeLibrary, second: &RuntimeLibrary, part: FindingBuilder) {
        let mut files = [first.object.path.clone(), second.object.path.clone()];
        files.sort();
        if !self.reported.insert(files) {
            return;
        }
        let runtime = self.runtime;
        let setting = runtime.when.as_ref();
        let cause = setting.map(|setting| format!("{} is {}", setting.variable, setting.value));
        let advice = match &runtime.hint {
            Some(hint) => hint.clone(),
            None => format!(
                "install builds that share one {}, or that need none",
                runtime.name
            ),
        };
        let part = part
            .at_object(second.trace, second.id)
            .names([second.object.name(), first.object.name()])
            .detail("other", describe::file(self.target, &first.object.path))
            .detail("cause", cause)
            .detail("then", runtime.then.clone())
            .advise(advice);
        self.parts.push(part);
    }
}
