//! The `dlopen` edges of a file, from its note, the catalog and discovery, and their place in a process.

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;

use super::Need;
use super::release;
use super::run::{Action, Runner, Step};
use crate::catalog::{Caller, Opens, PluginNeed};
use crate::elf::{Mention, Priority};
use crate::finding::Severity;
use crate::loader::{Id, Mode, Object};
use crate::model::{Kind, Target};
use crate::paths;
use crate::text::{self, Name};

/// How an edge is known, from most certain to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Note,
    Catalog,
    /// The code passes the name to `dlopen`.
    CallSite,
    /// The name stands in the data of a file that imports `dlopen`.
    Strings,
}

pub struct Edge {
    /// Tried in this order.
    names: Vec<String>,
    need: Need,
    source: Source,
}

/// The edges worked out so far, by real path.
#[derive(Default)]
pub struct Known(RwLock<FxHashMap<Name, Arc<[Edge]>>>);

impl Known {
    fn of(&self, target: &Target, object: &Object) -> Arc<[Edge]> {
        if let Some(known) = self.0.read().ok().and_then(|known| known.get(&object.path).cloned()) {
            return known;
        }
        let edges: Arc<[Edge]> = edges(target, object).into();
        if let Ok(mut known) = self.0.write() {
            known.insert(object.path.clone(), edges.clone());
        }
        edges
    }
}

/// Lets every live object from `first` on make its `dlopen` calls.
///
/// What a note requires is opened for good. Any other plugin is opened only on some paths through the code, so it is
/// forgotten again: another caller must not find its library loaded by that luck.
pub fn explore(runner: &mut Runner, first: Id) {
    let mut callers = Vec::new();
    let mut id = first;
    while let Some(object) = runner.process.objects.get(id) {
        let elf = &object.elf;
        let may_open = !(elf.declared.is_empty() && elf.mentions.is_empty() && elf.marks.is_empty());
        if may_open && runner.process.is_live(id) && runner.is_unexplored(id) {
            let edges = runner.simulator.edges.of(runner.process.target, &runner.process.objects[id]);
            edges.iter().filter(|edge| edge.is_for_good()).for_each(|edge| runner.open_plugin(id, edge));
            callers.push((id, edges));
        }
        id += 1;
    }
    for (caller, edges) in callers {
        let (needed, others): (Vec<&Edge>, Vec<&Edge>) =
            edges.iter().filter(|edge| !edge.is_for_good()).partition(|edge| edge.need.broken == Severity::Error);
        let before = runner.process.mark();
        runner.open_plugins(caller, &needed);
        for edge in others {
            let mark = runner.process.mark();
            runner.open_plugins(caller, &[edge]);
            runner.process.rewind(mark);
        }
        runner.process.rewind(before);
    }
}

impl Edge {
    fn is_for_good(&self) -> bool {
        self.source == Source::Note && self.need == Need::REQUIRED
    }
}

impl Runner<'_> {
    /// How much it matters that `object` works.
    fn weight_of(&self, object: Id) -> Severity {
        let load = self.process.objects[object].load.unwrap_or(0);
        let brought =
            self.steps.iter().rfind(|step| step.outcomes.first().is_some_and(|first| first.loads.start <= load));
        // A guard around an import that has succeeded catches nothing that comes later.
        let is_optional = |step: &&Step| step.open.is_some() || matches!(step.action, Action::Plugin(_));
        brought.filter(is_optional).map_or(Severity::Error, |step| step.need.broken)
    }

    /// Whether its calls are still to be made: a file counts anew under another `$ORIGIN`, or where it matters more.
    fn is_unexplored(&mut self, id: Id) -> bool {
        let (object, weight) = (&self.process.objects[id], Some(self.weight_of(id)));
        let known = self.explored.entry((Arc::as_ptr(&object.elf), object.origin.clone())).or_default();
        weight > std::mem::replace(known, weight.max(*known))
    }

    fn open_plugin(&mut self, caller: Id, edge: &Edge) {
        // A plugin matters no more than its caller, but what a GPU library needs for its main work always matters.
        let need = match self.weight_of(caller) {
            Severity::Warning if edge.need == Need::IF_INSTALLED => edge.need,
            weight => edge.need.at_most(weight),
        };
        // Only a note says how its plugin is bound. For the others, the flags that fail least are taken.
        let mode =
            Mode { lazy: edge.source != Source::Note, global: edge.source == Source::Catalog, ..Mode::default() };
        self.dlopen(Action::Plugin(edge.source), need, caller, &edge.names, mode, false);
    }

    fn open_plugins(&mut self, caller: Id, edges: &[&Edge]) {
        let first = self.process.objects.len();
        edges.iter().for_each(|edge| self.open_plugin(caller, edge));
        explore(self, first);
    }
}

fn edges(target: &Target, object: &Object) -> Vec<Edge> {
    let elf = &object.elf;
    let declared = elf.declared.iter().map(|entry| {
        let need = match entry.priority {
            Priority::Required => Need::REQUIRED,
            Priority::Recommended => Need::RECOMMENDED,
            Priority::Suggested => Need::HINT,
        };
        Edge { names: entry.soname.clone(), need, source: Source::Note }
    });
    let mut edges: Vec<Edge> = declared.collect();

    let own_names = [object.name(), paths::file_name(&object.path)].map(paths::without_hash);
    let applies = |caller: &&Caller| {
        let marked = caller.string.as_ref().is_none_or(|string| elf.marks.iter().any(|mark| mark.contains(string)));
        marked && own_names.iter().any(|name| text::matches_any(&caller.library, name))
    };
    let callers: Vec<&Caller> = target.catalog.callers.iter().filter(applies).collect();
    for caller in &callers {
        for edge in caller.opens.iter().flat_map(|opens| from_catalog(target, object, caller, opens)) {
            if !edges.iter().any(|known| known.names.iter().any(|name| edge.names.contains(name))) {
                edges.push(edge);
            }
        }
    }

    // Names with one stem are taken for alternatives, the most exact first.
    let mut stems = BTreeMap::<&str, Vec<&Mention>>::new();
    for mention in &elf.mentions {
        let stem = paths::stem(&mention.name);
        let mut known =
            edges.iter().flat_map(|edge| &edge.names).map(String::as_str).chain(elf.needed.iter().map(|n| &**n));
        if !known.any(|name| paths::stem(name) == stem) && stem != paths::stem(&own_names[0]) && !stem.contains('%') {
            stems.entry(stem).or_default().push(mention);
        }
    }
    edges.extend(stems.into_iter().filter_map(|(stem, mentions)| discovered(target, &callers, stem, &mentions)));
    edges
}

fn discovered(target: &Target, callers: &[&Caller], stem: &str, mentions: &[&Mention]) -> Option<Edge> {
    let installed = || target.binaries.starting(&format!("{stem}.so")).map(|(name, _)| name);
    let mut names: Vec<String> = Vec::new();
    // A path whose folder is filled in later, or is not there, is the tail of one that cannot be known.
    let is_whole = |mention: &&&Mention| {
        let folder = paths::parent(&mention.name);
        let exists = folder.contains('$') || (folder != "/" && target.tree.is_folder(&target.absolute(folder)));
        folder.is_empty() || (!folder.contains('%') && (exists || mention.called))
    };
    for Mention { name, .. } in mentions.iter().filter(is_whole) {
        match name.split_once('%').map(|(start, _)| start).or(name.ends_with('.').then_some(name)) {
            // A template, or a start that awaits its number, stands for whichever installed names fit it.
            Some(start) => {
                names.extend(installed().filter(|name| name.starts_with(start)).min_by_key(|n| n.len()).cloned())
            }
            None => names.push(name.clone()),
        }
    }
    names.sort_by_key(|name| (name.contains('/'), name.ends_with(".so")));
    names.dedup();
    let is_driver = names.iter().any(|name| target.catalog.driver_of(name).is_some());
    // Of an environment's machine only the prefix has been listed.
    if names.is_empty() || !(is_driver || installed().next().is_some() || target.kind == Kind::Environment) {
        return None;
    }
    let optional = callers.iter().any(|caller| names.iter().any(|name| text::matches_any(&caller.optional, name)));
    let source = if mentions.iter().any(|mention| mention.called) { Source::CallSite } else { Source::Strings };
    let by_path_only = names.iter().all(|name| name.contains('/'));
    let need =
        if optional || is_driver || (by_path_only && source == Source::Strings) { Need::HINT } else { Need::INFERRED };
    Some(Edge { names, need, source })
}

fn from_catalog(target: &Target, object: &Object, caller: &Caller, opens: &Opens) -> Vec<Edge> {
    let elf = &object.elf;
    let has =
        |mark: &Option<String>| mark.as_ref().is_none_or(|mark| elf.marks.iter().any(|found| found.contains(mark)));
    if !has(&opens.export) || !has(&opens.string) {
        return Vec::new();
    }
    let mentioned: Vec<&str> = match &opens.mention {
        Some(glob) => {
            elf.mentions.iter().map(|mention| mention.name.as_str()).filter(|name| text::matches(glob, name)).collect()
        }
        None => vec![""],
    };
    let need = match opens.need {
        PluginNeed::Required => Need::REQUIRED,
        PluginNeed::IfInstalled => Need::IF_INSTALLED,
        PluginNeed::Optional => Need::HINT,
    };
    let variables = release::variables(target, object, caller.build_info.as_deref());
    // Where the caller's CUDA release is not known, an installed library may be for another.
    let is_guess = variables.len() > 1
        && opens.names.iter().any(|name| {
            variables[0]
                .iter()
                .any(|(key, value)| variables[1].get(key) != Some(value) && name.contains(&format!("{{{key}}}")))
        });
    let need = if is_guess { need.at_most(Severity::Warning) } else { need };
    let edge = |mention: &str| {
        let templates = if opens.names.is_empty() { &["{name}".to_owned()][..] } else { &opens.names };
        let mut names: Vec<String> = Vec::new();
        for template in templates.iter().map(|template| template.replace("{name}", mention)) {
            for set in &variables {
                let name =
                    set.iter().fold(template.clone(), |name, (key, value)| name.replace(&format!("{{{key}}}"), value));
                if !name.contains('{') && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        (!names.is_empty()).then_some(Edge { names, need, source: Source::Catalog })
    };
    mentioned.into_iter().filter_map(edge).collect()
}
