//! Performs one entry point.

use std::sync::{Arc, Mutex, PoisonError};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::edges::Edges;
use super::entry::{EntryPoint, Focus, Host, Purpose, Setting};
use super::platform::SimulatorView;
use super::plugin_lists;
use super::plugins::Explorer;
use super::python;
use super::recorder::{Dlopen, Recorder};
use super::trace::{Action, Context, Evidence, MetGap, Risk, Role, Trace};
use crate::base::footprint::{self, ChangedFacts, Footprint};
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

    /// Runs one process. Its trace has the footprint of all that it looked at.
    pub fn run(&self, entry: &Arc<EntryPoint>) -> Trace {
        let (trace, footprint) = footprint::observe(|| match &entry.setting {
            Some(setting) => self.variant(setting).perform(entry),
            None => self.perform(entry),
        });
        footprint.note();
        Trace { footprint, ..trace }
    }

    pub fn platform(&self) -> SimulatorView<'_> {
        SimulatorView {
            target: &self.target,
            loader: &self.loader,
            imports: &self.imports,
        }
    }

    fn variant(&self, setting: &Arc<Setting>) -> Arc<Self> {
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        let variant = variants.entry(setting.clone()).or_insert_with(|| {
            // What this looks at must not go into the footprint of whichever process asks first.
            let (variant, _) = footprint::observe(|| self.with_setting(setting));
            Arc::new(variant)
        });
        variant.clone()
    }

    fn with_setting(&self, setting: &Setting) -> Self {
        let mut edited = self.target.edit();
        for (name, value) in &setting.variables {
            let mut entries: Vec<&str> = value.split(':').collect();
            if name == LIBRARY_PATH {
                entries.retain(|folder| !self.was_taken_out_of_library_path(folder));
            }
            edited.set_variable(name, entries.join(":"));
        }
        let (mut target, changes) = edited.finish();
        target.startup.has_unknown_folders |= setting.has_unknown_folders;
        if let Some(folder) = &setting.folder {
            target.startup.working_folder.clone_from(folder);
        }
        if let Some(folders) = &setting.search_path {
            target.set_search_path(folders);
        }
        let variant = self.after(target, &changes);
        if setting.folder.is_none()
            && setting.search_path.is_none()
            && !setting.variables.contains_key("PYTHONPATH")
        {
            return variant;
        }
        // No footprint says which results rest on `sys.path` or the working folder.
        Self {
            loader: variant.loader,
            ..Self::new(variant.target, None)
        }
    }

    /// What a script has passed on from outside is gone where a what-if takes it away.
    fn was_taken_out_of_library_path(&self, folder: &str) -> bool {
        let original = self.target.startup.command.variables.get(LIBRARY_PATH);
        lists(original, folder) && !lists(self.target.variables.all().get(LIBRARY_PATH), folder)
    }

    fn perform(&self, entry: &Arc<EntryPoint>) -> Trace {
        let Some((process, start)) = self.platform().start(entry) else {
            return self.empty_trace(entry);
        };
        // An interpreter is an entry point of its own.
        let is_tested = entry.subject == Focus::Process && !matches!(entry.host, Host::Python(_));
        let start_role = if is_tested {
            Role::Required
        } else {
            Role::Setup
        };
        let context = Context::followed(start_role, Purpose::EntryPoint);
        let mut recorder = Recorder::new(process, start, context);
        if let Host::Python(python) = entry.host {
            recorder.python = Some(&self.target.pythons[python]);
        }
        open_preloads(&mut recorder, entry);

        let mut explorer = Explorer::new(&self.edges);
        if let Host::Python(python) = entry.host {
            python::perform(self.platform(), &mut recorder, &mut explorer, python, entry);
        } else if is_tested {
            plugin_lists::open_modules(&mut recorder, entry);
            explorer.explore(&mut recorder, ObjectId::PROGRAM);
        } else if entry.subject == Focus::Series {
            explorer.open_series(&mut recorder, entry);
            open_late(&mut recorder, entry);
        } else {
            for index in 0..entry.opens.len() {
                explorer.open_alone(&mut recorder, entry, index);
            }
        }

        let mut steps = recorder.steps.iter();
        if self.target.startup.has_unknown_folders
            && steps.any(|step| step.counts() && step.load_failed())
        {
            recorder.gaps.push(MetGap {
                gap: Gap::new(GapKind::UnknownLibraryPath, gap::Subject::default()),
                risk: Risk::ANY_LOAD,
            });
        }
        recorder.finish(entry.clone())
    }

    /// For a process that cannot be simulated at all.
    fn empty_trace(&self, entry: &Arc<EntryPoint>) -> Trace {
        Trace {
            entry: entry.clone(),
            priority: entry.priority(&self.target),
            system: None,
            objects: Default::default(),
            loads: Default::default(),
            steps: Default::default(),
            assumptions: Default::default(),
            gaps: Default::default(),
            sources: Default::default(),
            footprint: Footprint::default(),
        }
    }
}

/// Opens what the host has loaded before the entry point's own work begins.
fn open_preloads(recorder: &mut Recorder, entry: &EntryPoint) {
    let host_library = match &entry.host {
        Host::Bare(library) => library.as_ref(),
        _ => None,
    };
    for library in host_library.into_iter().chain(&entry.preloads) {
        recorder.dlopen(Dlopen {
            action: Action::Open,
            context: Context::followed(Role::Setup, Purpose::EntryPoint),
            caller: ObjectId::PROGRAM,
            names: std::slice::from_ref(library),
            mode: Mode {
                global: true,
                is_linked: true,
                lazy: Some(library) != host_library,
                ..Mode::default()
            },
            goes_on: true,
        });
    }
}

fn open_late(recorder: &mut Recorder, entry: &EntryPoint) {
    recorder.open = None;
    for open in &entry.late_opens {
        let objects = &recorder.process.objects;
        let caller = objects.position(|object| object.is_live() && *object.path == *open.caller);
        let Some(caller) = caller else {
            return;
        };
        let step = recorder.dlopen(Dlopen {
            action: Action::Plugin,
            context: Context {
                evidence: Evidence::Catalog,
                ..Context::followed(Role::Required, Purpose::EntryPoint)
            },
            caller,
            names: &open.names,
            mode: Mode {
                lazy: true,
                ..Mode::default()
            },
            goes_on: false,
        });
        if recorder.steps[step].failed() {
            return;
        }
    }
}

fn lists(list: Option<&String>, folder: &str) -> bool {
    list.is_some_and(|list| list.split(':').any(|entry| entry == folder))
}
