//! A simulated process, as the interpreter sees it.

use crate::base::paths;
use crate::interpret::{
    Compiled, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Surroundings, Ticket,
};
use crate::loader::{Failure, Mode, ObjectId, Outcome};
use crate::model::{LIBRARY_PATH, PythonId};
use crate::python::ir::Symbol;
use crate::simulate::entry::Purpose;
use crate::simulate::platform::SimulatorView;
use crate::simulate::recorder::{Dlopen, Recorder};
use crate::simulate::trace::{Action, Context, Role};
use crate::tree::Tree;

pub struct Running<'r, 't> {
    pub recorder: &'r mut Recorder<'t>,
    pub platform: SimulatorView<'t>,
    pub python: PythonId,
    /// Why the code runs that runs now.
    pub purpose: Purpose,
}

impl Running<'_, '_> {
    fn live(&self) -> impl DoubleEndedIterator<Item = (ObjectId, &str)> {
        let objects = self.recorder.process.objects.iter_enumerated();
        objects
            .filter(|(_, object)| object.is_live())
            .map(|(id, object)| (id, &*object.path))
    }

    /// The file whose search path a `dlopen` from Python code uses.
    pub fn ctypes(&self) -> ObjectId {
        let own = self
            .live()
            .find(|(_, path)| paths::file_name(path).starts_with("_ctypes."));
        own.map_or(ObjectId::PROGRAM, |(id, _)| id)
    }

    /// What `dlerror` says, on which some packages decide what to try next.
    fn message(&self, name: &str, outcome: &Outcome) -> String {
        let process = &self.recorder.process;
        let path = |object: &ObjectId| &process.objects[*object].path;
        match outcome.failures.first() {
            Some(Failure::Load(load)) => {
                format!(
                    "{}: cannot open shared object file: No such file or directory",
                    process.loads[*load].name
                )
            }
            Some(Failure::Versions {
                object,
                provider,
                versions,
            }) => {
                format!(
                    "{}: version `{}' not found (required by {})",
                    path(provider),
                    versions.join(" "),
                    path(object)
                )
            }
            Some(Failure::Symbols {
                object, imports, ..
            }) => {
                let first = imports
                    .iter()
                    .find_map(|at| process.objects[*object].elf.symbols.import(*at as usize));
                format!(
                    "{}: undefined symbol: {}",
                    path(object),
                    first.map_or("", |import| import.name)
                )
            }
            Some(Failure::ExecutableStack(object)) => {
                format!("{}: cannot enable executable stack", path(object))
            }
            Some(Failure::StaticTls { object, .. }) => {
                format!(
                    "{}: cannot allocate memory in static TLS block",
                    path(object)
                )
            }
            None => format!("{name}: it is not loaded"),
        }
    }

    fn loaded(&self, object: ObjectId) -> Loaded {
        let object = &self.recorder.process.objects[object];
        let extension = &object.elf.extension;
        let imports = extension
            .imports
            .iter()
            .map(|import| (Symbol::from(&import.name), import.is_certain))
            .collect();
        let registers =
            |name: &str| name.starts_with("PyImport_AddModule") || name == "PyImport_GetModuleDict";
        let may_register = !extension.is_cython
            && object
                .elf
                .symbols
                .imports()
                .any(|import| registers(import.name));
        Loaded {
            path: Symbol::from(&object.path),
            compiled: Compiled {
                imports,
                may_register,
            },
        }
    }
}

impl Surroundings for Running<'_, '_> {
    fn files(&self) -> &Tree {
        &self.platform.target.tree
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.platform.target.variables.get(name)
    }

    fn variable_names(&self) -> Vec<&str> {
        // A fix may add this one.
        self.platform
            .target
            .variables
            .all()
            .keys()
            .map(String::as_str)
            .chain([LIBRARY_PATH])
            .collect()
    }
}

impl HostProcess for Running<'_, '_> {
    fn load(&mut self, load: &LoadRequest, goes_on: bool) -> (Ticket, Result<Loaded, LoadFailure>) {
        let (action, caller) = match load.module {
            Some(module) => (Action::Import(module.to_string()), ObjectId::PROGRAM),
            None => (
                Action::Preload(load.site.file.as_str().into(), load.site.line),
                self.ctypes(),
            ),
        };
        let (context, mode) = (
            Context::followed(Role::Required, self.purpose),
            Mode::from_flags(load.flags),
        );
        let id = self.recorder.dlopen(Dlopen {
            action,
            context,
            caller,
            names: &[load.name.to_string()],
            mode,
            goes_on,
        });
        let step = &self.recorder.steps[id];
        let result = match (&step.import_failure, &step.outcomes[..]) {
            (Some(failure), _) if !step.load_failed() => {
                let (class, message) = failure.exception(&load.module.unwrap_or_default());
                Err(LoadFailure {
                    class: Some(class),
                    message: message.into(),
                })
            }
            (
                None,
                [
                    Outcome {
                        object: Some(object),
                        failed: false,
                        ..
                    },
                ],
            ) => Ok(self.loaded(*object)),
            (_, outcomes) => {
                let message = outcomes
                    .first()
                    .map(|outcome| self.message(&load.name, outcome));
                Err(LoadFailure {
                    class: None,
                    message: message.unwrap_or_default().into(),
                })
            }
        };
        (Ticket(id.raw()), result)
    }

    fn ask(&mut self, query: Query) -> Option<Symbol> {
        let (process, yes) = (&self.recorder.process, Symbol::default());
        match query {
            Query::Defines(library, name) => {
                let handle =
                    library.and_then(|wanted| self.live().rfind(|(_, path)| wanted == *path));
                process
                    .dlsym(handle.map(|(id, _)| id), &name)
                    .then_some(yes)
            }
            Query::Cached(name) => process
                .target
                .loaders()
                .find_library(&process.system, &name)
                .map(|own| Symbol::from(&own)),
            Query::IsMapped(part) => self
                .live()
                .any(|(_, path)| path.contains(&*part))
                .then_some(yes),
            Query::Mapped => Some(
                self.live()
                    .map(|(_, path)| path)
                    .collect::<Vec<_>>()
                    .join("\n")
                    .into(),
            ),
        }
    }

    fn attempt(&mut self, work: &mut dyn FnMut(&mut dyn HostProcess) -> bool) -> bool {
        let before = self.recorder.mark();
        let holds = work(self);
        if !holds {
            self.recorder.erase(before);
        }
        holds
    }

    fn scratch(&self, work: &mut dyn FnMut(&mut dyn HostProcess)) {
        if let Some(mut recorder) = self.platform.start_python(self.python) {
            work(&mut Running {
                recorder: &mut recorder,
                purpose: Purpose::EntryPoint,
                ..*self
            });
        }
    }
}
