//! Performs one entry point.

use std::sync::{Arc, Mutex};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::edges::Edges;
use super::entry::{EntryPoint, Focus, Host, Purpose, Setting};
use super::platform::SimulatorView;
use super::plugins::Explorer;
use super::python;
use super::recorder::{Dlopen, Recorder};
use super::trace::{Action, Context, MetGap, Risk, Role, Trace};
use crate::base::footprint::{self, ChangedFacts};
use crate::gap::{self, Gap, GapKind};
use crate::interpret::python::SharedImports;
use crate::loader::{self, Mode, ObjectId};
use crate::model::{LIBRARY_PATH, PythonId, Target};

/// A target, with the results that its processes share.
pub struct Simulator {
    pub target: Target,
    loader: loader::Shared,
    edges: Edges,
    imports: IndexVec<PythonId, SharedImports>,
    /// For the processes that a script starts in its own way.
    variants: Mutex<FxHashMap<Arc<Setting>, Arc<Self>>>,
}

impl Simulator {
    /// Searches for names that start with `traced` are kept even when they succeed.
    pub fn new(target: Target, traced: Option<&str>) -> Self {
        let imports = target
            .pythons
            .iter()
            .map(|_| SharedImports::default())
            .collect();
        Self {
            target,
            loader: loader::Shared::tracing(traced),
            edges: Edges::default(),
            imports,
            variants: Mutex::default(),
        }
    }

    /// The simulator for an edited copy of the target.
    pub fn after(&self, target: Target, changes: &ChangedFacts) -> Self {
        let imports = self
            .imports
            .iter()
            .map(|shared| shared.after(changes))
            .collect();
        Self {
            target,
            loader: self.loader.after_edit(),
            edges: self.edges.after(changes),
            imports,
            variants: Mutex::default(),
        }
    }

    pub fn run(&self, entry: &Arc<EntryPoint>) -> Trace {
        let (trace, footprint) = footprint::observe(|| match &entry.setting {
            Some(setting) => self.variant(setting).perform(entry),
            None => self.perform(entry),
        });
        footprint.note();
        Trace { footprint, ..trace }
    }

    fn variant(&self, setting: &Arc<Setting>) -> Arc<Self> {
        let make = || {
            let mut edited = self.target.edit();
            // What the script has passed on from outside is gone where a what-if takes it away.
            let has = |list: Option<&String>, folder: &str| {
                list.is_some_and(|list| list.split(':').any(|own| own == folder))
            };
            let stays = |folder: &&str| {
                !has(
                    self.target.startup.command.variables.get(LIBRARY_PATH),
                    folder,
                ) || has(self.target.variables.all().get(LIBRARY_PATH), folder)
            };
            for (name, value) in &setting.variables {
                let parts = value
                    .split(':')
                    .filter(|part| name != LIBRARY_PATH || stays(part));
                edited.set_variable(name, parts.collect::<Vec<_>>().join(":"));
            }
            let (mut target, changes) = edited.finish();
            target.startup.has_unknown_folders |= setting.has_unknown_folders;
            setting
                .folder
                .iter()
                .for_each(|folder| target.startup.working_folder.clone_from(folder));
            let variant = self.after(target, &changes);
            // No footprint says which results rest on `sys.path` or the working folder.
            match setting.folder.is_some() || setting.variables.contains_key("PYTHONPATH") {
                true => Self {
                    loader: variant.loader,
                    ..Self::new(variant.target, None)
                },
                false => variant,
            }
        };
        let mut known = self
            .variants
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        known
            .entry(setting.clone())
            .or_insert_with(|| Arc::new(footprint::observe(make).0))
            .clone()
    }

    fn perform(&self, entry: &Arc<EntryPoint>) -> Trace {
        let Some((process, start)) = self.platform().start(entry) else {
            let (objects, loads, steps, assumptions, gaps, sources, footprint) = Default::default();
            let (priority, entry) = (entry.priority(&self.target), entry.clone());
            return Trace {
                entry,
                priority,
                system: None,
                objects,
                loads,
                steps,
                assumptions,
                gaps,
                sources,
                footprint,
            };
        };
        // An interpreter is an entry point of its own.
        let is_tested = entry.subject == Focus::Process && !matches!(entry.host, Host::Python(_));
        let start_role = if is_tested {
            Role::Required
        } else {
            Role::Setup
        };
        let mut recorder = Recorder::new(
            process,
            start,
            Context::followed(start_role, Purpose::EntryPoint),
        );
        if let Host::Python(python) = entry.host {
            recorder.python = Some(&self.target.pythons[python]);
        }
        let mut explorer = Explorer::new(&self.edges);
        let host = if let Host::Bare(library) = &entry.host {
            library.as_ref()
        } else {
            None
        };
        for library in host.into_iter().chain(&entry.preloads) {
            recorder.dlopen(Dlopen {
                action: Action::Open,
                context: Context::followed(Role::Setup, Purpose::EntryPoint),
                caller: ObjectId::PROGRAM,
                names: std::slice::from_ref(library),
                mode: Mode {
                    global: true,
                    is_linked: true,
                    lazy: Some(library) != host,
                    ..Mode::default()
                },
                goes_on: true,
            });
        }
        match entry.host {
            Host::Python(python) => {
                python::perform(self.platform(), &mut recorder, &mut explorer, python, entry)
            }
            _ if is_tested => explorer.explore(&mut recorder, ObjectId::PROGRAM),
            _ if entry.subject == Focus::Series => explorer.open_series(&mut recorder, entry),
            _ => (0..entry.opens.len())
                .for_each(|index| explorer.open_alone(&mut recorder, entry, index)),
        }
        if self.target.startup.has_unknown_folders
            && recorder
                .steps
                .iter()
                .any(|step| step.counts() && step.load_failed())
        {
            let gap = Gap::new(GapKind::UnknownLibraryPath, gap::Subject::default());
            recorder.gaps.push(MetGap {
                gap,
                risk: Risk::ANY_LOAD,
            });
        }
        recorder.finish(entry.clone())
    }

    pub(super) fn platform(&self) -> SimulatorView<'_> {
        SimulatorView {
            target: &self.target,
            loader: &self.loader,
            imports: &self.imports,
        }
    }
}
