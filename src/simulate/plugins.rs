//! Lets the files of a process make their `dlopen` calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::edges::{Edge, Edges};
use super::entry::{EntryPoint, Purpose, Reliance};
use super::recorder::{Dlopen, Recorder};
use super::trace::{self, Action, Context, Evidence, Role};
use crate::base::text::Name;
use crate::elf::Elf;
use crate::loader::{Mode, ObjectId};

pub struct Explorer<'t> {
    edges: &'t Edges,
    /// The files whose calls have been made, by `$ORIGIN`, and the most that the process has relied on them.
    explored: FxHashMap<(*const Elf, Name), Option<Reliance>>,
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
    /// What a note requires is opened for good. Any other plugin is opened only on some paths through the code, so it
    /// is forgotten again: another caller must not find its library loaded by that luck.
    pub fn explore(&mut self, recorder: &mut Recorder, first: ObjectId) {
        let is_for_good =
            |edge: &&Edge| edge.evidence == Evidence::Note && edge.role == Role::Required;
        let (mut callers, mut id) = (Vec::new(), first);
        while let Some(object) = recorder.process.objects.get(id) {
            let elf = &object.elf;
            let may_open =
                !(elf.declared.is_empty() && elf.mentions.is_empty() && elf.marks.is_empty())
                    || super::plugin_lists::may_apply(recorder.process.target, object);
            if may_open && object.is_live() && self.is_unexplored(recorder, id) {
                let edges = self.edges.of(recorder.process.target, object);
                edges
                    .iter()
                    .filter(is_for_good)
                    .for_each(|edge| open_plugin(recorder, id, edge));
                callers.push((id, edges));
            }
            id += 1;
        }
        for (caller, edges) in callers {
            let is_needed =
                |edge: &&Edge| context(edge, Reliance::Full).reliance() == Reliance::Full;
            let (needed, others): (Vec<&Edge>, Vec<&Edge>) = edges
                .iter()
                .filter(|edge| !is_for_good(edge))
                .partition(is_needed);
            let before = recorder.process.checkpoint();
            self.open_together(recorder, caller, &needed);
            for edge in others {
                let without_it = recorder.process.checkpoint();
                self.open_together(recorder, caller, &[edge]);
                recorder.process.rewind(without_it);
            }
            recorder.process.rewind(before);
        }
    }

    /// Opens one of the entry point's files, lets it open its plugins, and forgets it again.
    pub fn open_alone(&mut self, recorder: &mut Recorder, entry: &EntryPoint, index: usize) {
        let before = recorder.process.checkpoint();
        recorder.open_file(entry, index);
        self.explore(recorder, before.first_object);
        recorder.process.rewind(before);
    }

    /// Opens the files in order. Those that the entry point relies on stay; the others are tried after them.
    pub fn open_series(&mut self, recorder: &mut Recorder, entry: &EntryPoint) {
        let (first, kept) = (
            recorder.process.objects.next_idx(),
            entry
                .opens
                .partition_point(|own| own.purpose.reliance() == Reliance::Full),
        );
        (0..kept).for_each(|index| _ = recorder.open_file(entry, index));
        self.explore(recorder, first);
        for index in kept..entry.opens.len() {
            if !recorder
                .process
                .objects
                .iter()
                .any(|object| object.path == entry.opens[index].path)
            {
                self.open_alone(recorder, entry, index);
            }
        }
    }

    /// Whether its calls are still to be made: a file counts anew under another `$ORIGIN`, or where it is relied on more.
    fn is_unexplored(&mut self, recorder: &Recorder, id: ObjectId) -> bool {
        let (object, now) = (
            &recorder.process.objects[id],
            Some(reliance_on(recorder, id)),
        );
        let known = self
            .explored
            .entry((Arc::as_ptr(&object.elf), object.origin.clone()))
            .or_default();
        now > std::mem::replace(known, now.max(*known))
    }

    fn open_together(&mut self, recorder: &mut Recorder, caller: ObjectId, edges: &[&Edge]) {
        let first = recorder.process.objects.next_idx();
        edges
            .iter()
            .for_each(|edge| open_plugin(recorder, caller, edge));
        self.explore(recorder, first);
    }
}

fn context(edge: &Edge, caller: Reliance) -> Context {
    Context {
        evidence: edge.evidence,
        ..Context::followed(edge.role, Purpose::Plugin(caller))
    }
}

fn open_plugin(recorder: &mut Recorder, caller: ObjectId, edge: &Edge) {
    // Only a note says how its plugin is bound. For the others, the flags that fail least are taken.
    let global = matches!(edge.evidence, Evidence::Catalog | Evidence::CatalogGuess);
    let mode = Mode {
        lazy: edge.evidence != Evidence::Note,
        global,
        ..Mode::default()
    };
    let context = context(edge, reliance_on(recorder, caller));
    let caller = edge
        .by_libc
        .then(|| recorder.process.loaded("libc.so.6"))
        .flatten()
        .unwrap_or(caller);
    recorder.dlopen(Dlopen {
        action: Action::Plugin,
        context,
        caller,
        names: &edge.names,
        mode,
        goes_on: false,
    });
}
