//! Lets the files of a process make their `dlopen` calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::edges::{Edge, Edges};
use super::entry::{EntryPoint, Purpose, Reliance};
use super::plugin_lists;
use super::recorder::{Dlopen, Recorder};
use super::trace::{self, Action, Context, Evidence, Role};
use crate::base::text::Name;
use crate::elf::Elf;
use crate::loader::{Mode, Object, ObjectId};
use crate::model::Target;

pub struct Explorer<'t> {
    edges: &'t Edges,
    /// The files whose calls have been made, and the most that the process has relied on each.
    explored: FxHashMap<CallerKey, Reliance>,
}

/// A file as a caller of `dlopen`. Under another `$ORIGIN` its searches lead elsewhere.
#[derive(PartialEq, Eq, Hash)]
struct CallerKey {
    /// An `ObjectId` would not do, since a file gets a new one each time that it is loaded again.
    elf: *const Elf,
    origin: Name,
}

/// How far the entry point relies on `object`. A guard around a load that has succeeded catches nothing that comes later.
fn reliance_on(recorder: &Recorder, object: ObjectId) -> Reliance {
    let step = recorder.process.objects[object]
        .load
        .and_then(|load| trace::step_of(&recorder.steps, load));
    step.map_or(Reliance::Full, |step| {
        recorder.steps[step].context.reliance()
    })
}

impl<'t> Explorer<'t> {
    pub fn new(edges: &'t Edges) -> Self {
        Self {
            edges,
            explored: FxHashMap::default(),
        }
    }

    /// Makes the calls of every live object from `first` on.
    ///
    /// What a note requires stays open. Any other plugin is opened only on some paths through the code, so it is
    /// unloaded again: another caller must not find its library loaded by that luck.
    pub fn explore(&mut self, recorder: &mut Recorder, first: ObjectId) {
        let target = recorder.process.target;
        let mut callers = Vec::new();
        let mut id = first;
        // The list of objects grows with the plugins that stay open.
        while let Some(object) = recorder.process.objects.get(id) {
            if may_open_plugins(target, object)
                && object.is_live()
                && self.mark_explored(recorder, id)
            {
                let edges = self.edges.of(target, object);
                for edge in edges.iter().filter(|edge| stays_open(edge)) {
                    open_plugin(recorder, id, edge);
                }
                callers.push((id, edges));
            }
            id += 1;
        }
        for (caller, edges) in callers {
            self.open_temporarily(recorder, caller, &edges);
        }
    }

    /// Opens one of the entry point's files, lets it open its plugins, and unloads it again.
    pub fn open_alone(&mut self, recorder: &mut Recorder, entry: &EntryPoint, index: usize) {
        let before = recorder.process.checkpoint();
        recorder.open_file(entry, index);
        self.explore(recorder, before.first_object);
        recorder.process.rewind(before);
    }

    /// Opens the files in order. Those that the entry point relies on stay; the others are tried after them.
    pub fn open_series(&mut self, recorder: &mut Recorder, entry: &EntryPoint) {
        let first = recorder.process.objects.next_idx();
        let kept = entry
            .opens
            .partition_point(|open| open.purpose.reliance() == Reliance::Full);
        for index in 0..kept {
            recorder.open_file(entry, index);
        }
        self.explore(recorder, first);
        for (index, open) in entry.opens.iter().enumerate().skip(kept) {
            let was_loaded = recorder
                .process
                .objects
                .iter()
                .any(|object| object.path == open.path);
            if !was_loaded {
                self.open_alone(recorder, entry, index);
            }
        }
    }

    /// Returns whether the object's calls are still to be made. They are made again where it is now relied on more.
    fn mark_explored(&mut self, recorder: &Recorder, id: ObjectId) -> bool {
        let object = &recorder.process.objects[id];
        let key = CallerKey {
            elf: Arc::as_ptr(&object.elf),
            origin: object.origin.clone(),
        };
        let reliance = reliance_on(recorder, id);
        if self
            .explored
            .get(&key)
            .is_some_and(|earlier| *earlier >= reliance)
        {
            return false;
        }
        self.explored.insert(key, reliance);
        true
    }

    /// Opens the plugins that the caller needs all at once, and each of the others alone on top of them.
    fn open_temporarily(&mut self, recorder: &mut Recorder, caller: ObjectId, edges: &[Edge]) {
        let (needed, others): (Vec<&Edge>, Vec<&Edge>) = edges
            .iter()
            .filter(|edge| !stays_open(edge))
            .partition(|edge| is_needed_by_caller(edge));
        let before = recorder.process.checkpoint();
        self.open_together(recorder, caller, &needed);
        for edge in others {
            let without_it = recorder.process.checkpoint();
            self.open_together(recorder, caller, &[edge]);
            recorder.process.rewind(without_it);
        }
        recorder.process.rewind(before);
    }

    fn open_together(&mut self, recorder: &mut Recorder, caller: ObjectId, edges: &[&Edge]) {
        let first = recorder.process.objects.next_idx();
        for edge in edges {
            open_plugin(recorder, caller, edge);
        }
        self.explore(recorder, first);
    }
}

/// A cheap test that rules out most files.
fn may_open_plugins(target: &Target, object: &Object) -> bool {
    let elf = &object.elf;
    !elf.declared.is_empty()
        || !elf.mentions.is_empty()
        || !elf.marks.is_empty()
        || plugin_lists::may_apply(target, object)
}

fn stays_open(edge: &Edge) -> bool {
    edge.evidence == Evidence::Note && edge.role == Role::Required
}

fn is_needed_by_caller(edge: &Edge) -> bool {
    context(edge, Reliance::Full).reliance() == Reliance::Full
}

fn context(edge: &Edge, caller: Reliance) -> Context {
    Context {
        evidence: edge.evidence,
        ..Context::followed(edge.role, Purpose::Plugin(caller))
    }
}

fn open_plugin(recorder: &mut Recorder, caller: ObjectId, edge: &Edge) {
    // Only a note says how its plugin is bound. For the others, the flags that fail least are taken.
    let mode = Mode {
        lazy: edge.evidence != Evidence::Note,
        global: matches!(edge.evidence, Evidence::Catalog | Evidence::CatalogGuess),
        ..Mode::default()
    };
    let context = context(edge, reliance_on(recorder, caller));
    let caller = if edge.by_libc {
        recorder.process.loaded("libc.so.6").unwrap_or(caller)
    } else {
        caller
    };
    recorder.dlopen(Dlopen {
        action: Action::Plugin,
        context,
        caller,
        names: &edge.names,
        mode,
        goes_on: false,
    });
}
