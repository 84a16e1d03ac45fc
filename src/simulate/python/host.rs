//! A simulated process, as the interpreter sees it.

use std::sync::Arc;

use crate::base::paths;
use crate::elf::ImportCertainty;
use crate::interpret::{
    Compiled, CompiledImport, HostProcess, LoadFailure, LoadRequest, Loaded, Query, Surroundings,
    Ticket,
};
use crate::loader::{Failure, Mode, ObjectId, Outcome};
use crate::model::{LIBRARY_PATH, PythonId};
use crate::python::ir::Symbol;
use crate::simulate::entry::{Purpose, Setting};
use crate::simulate::platform::SimulatorView;
use crate::simulate::recorder::{Dlopen, Recorder};
use crate::simulate::trace::{Action, Context, Role, Step};
use crate::tree::Tree;

pub struct PythonHost<'r, 't> {
    pub recorder: &'r mut Recorder<'t>,
    pub platform: SimulatorView<'t>,
    pub python: PythonId,
    /// Why the code that is being followed runs.
    pub purpose: Purpose,
    /// The file that answers for code which has none, such as that of `python -c`.
    pub origin: String,
    /// How the process was started.
    pub setting: Option<Arc<Setting>>,
    /// A console script's function runs, whose arguments and working folder are anybody's.
    pub is_in_script: bool,
}

impl<'r, 't> PythonHost<'r, 't> {
    pub fn new(
        recorder: &'r mut Recorder<'t>,
        platform: SimulatorView<'t>,
        python: PythonId,
    ) -> Self {
        Self {
            recorder,
            platform,
            python,
            purpose: Purpose::EntryPoint,
            origin: platform.target.pythons[python]
                .executable
                .clone()
                .unwrap_or_default(),
            setting: None,
            is_in_script: false,
        }
    }

    /// The objects that are loaded now, with their paths.
    fn live(&self) -> impl DoubleEndedIterator<Item = (ObjectId, &str)> {
        let objects = self.recorder.process.objects.iter_enumerated();
        objects
            .filter(|(_, object)| object.is_live())
            .map(|(id, object)| (id, &*object.path))
    }

    /// The file whose search path a `dlopen` from Python code uses.
    pub fn ctypes(&self) -> ObjectId {
        let module = self
            .live()
            .find(|(_, path)| paths::file_name(path).starts_with("_ctypes."));
        module.map_or(ObjectId::PROGRAM, |(id, _)| id)
    }

    /// What `dlerror` says, on which some packages decide what to try next.
    fn dlerror(&self, name: &str, outcome: &Outcome) -> String {
        let process = &self.recorder.process;
        let objects = &process.objects;
        let Some(failure) = outcome.failures.first() else {
            return format!("{name}: it is not loaded");
        };
        match failure {
            Failure::Load(load) => {
                let name = &process.loads[*load].name;
                format!("{name}: cannot open shared object file: No such file or directory")
            }
            Failure::Versions {
                object,
                provider,
                versions,
            } => format!(
                "{}: version `{}' not found (required by {})",
                objects[*provider].path,
                versions.join(" "),
                objects[*object].path
            ),
            Failure::Symbols {
                object, imports, ..
            } => {
                let object = &objects[*object];
                let first = imports
                    .iter()
                    .find_map(|index| object.elf.symbols.import(*index as usize));
                let symbol = first.map_or("", |import| import.name);
                format!("{}: undefined symbol: {symbol}", object.path)
            }
            Failure::ExecutableStack(object) => {
                format!("{}: cannot enable executable stack", objects[*object].path)
            }
            Failure::StaticTls { object, .. } => {
                let path = &objects[*object].path;
                format!("{path}: cannot allocate memory in static TLS block")
            }
        }
    }

    /// What the Python code sees of the step that was made for `request`.
    fn result_of(&self, step: &Step, request: &LoadRequest) -> Result<Loaded, LoadFailure> {
        if let Some(failure) = &step.import_failure
            && !step.load_failed()
        {
            let (class, message) = failure.exception(&request.module.unwrap_or_default());
            return Err(LoadFailure {
                class: Some(class),
                message: message.into(),
            });
        }
        let outcome = step.outcomes.first();
        if !step.failed()
            && let Some(object) = outcome.and_then(|outcome| outcome.object)
        {
            return Ok(self.loaded(object));
        }
        let message = outcome.map(|outcome| self.dlerror(&request.name, outcome));
        Err(LoadFailure {
            class: None,
            message: message.unwrap_or_default().into(),
        })
    }

    fn loaded(&self, object: ObjectId) -> Loaded {
        let object = &self.recorder.process.objects[object];
        let extension = &object.elf.extension;
        let mut imports = Vec::new();
        let numpy = &self.platform.target.catalog.numpy;
        if numpy.is_needed_by(&object.elf) {
            imports.push(CompiledImport {
                name: Symbol::from(&numpy.package),
                certainty: ImportCertainty::Needed,
            });
        }
        imports.extend(extension.imports.iter().map(|import| CompiledImport {
            name: Symbol::from(&import.name),
            certainty: import.certainty,
        }));
        let may_register = !extension.is_cython
            && object
                .elf
                .symbols
                .imports()
                .any(|import| can_register_modules(import.name));
        Loaded {
            path: Symbol::from(&object.path),
            compiled: Compiled {
                imports: imports.into(),
                may_register,
            },
        }
    }
}

/// Whether a function of the C API lets its caller add to `sys.modules`.
fn can_register_modules(function: &str) -> bool {
    function.starts_with("PyImport_AddModule") || function == "PyImport_GetModuleDict"
}

/// The interpreter reads any value as yes, and `None` as no.
fn yes_or_no(holds: bool) -> Option<Symbol> {
    holds.then_some(Symbol::default())
}

impl Surroundings for PythonHost<'_, '_> {
    fn files(&self) -> &Tree {
        &self.platform.target.tree
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.platform.target.variables.get(name)
    }

    fn variable_names(&self) -> Vec<&str> {
        let names = self.platform.target.variables.all().keys();
        // A fix may add LD_LIBRARY_PATH, so code that lists the variables has to read that one too.
        names.map(String::as_str).chain([LIBRARY_PATH]).collect()
    }
}

impl HostProcess for PythonHost<'_, '_> {
    fn load(&mut self, load: &LoadRequest, goes_on: bool) -> (Ticket, Result<Loaded, LoadFailure>) {
        let action = match load.module {
            Some(module) => Action::Import(module.to_string()),
            None => Action::Preload(load.site.file.as_str().into(), load.site.line),
        };
        let caller = if load.module.is_some() {
            ObjectId::PROGRAM
        } else {
            self.ctypes()
        };
        let step = self.recorder.dlopen(Dlopen {
            action,
            context: Context::followed(Role::Required, self.purpose),
            caller,
            names: &[load.name.to_string()],
            mode: Mode::from_flags(load.flags),
            goes_on,
        });
        (
            Ticket(step.raw()),
            self.result_of(&self.recorder.steps[step], load),
        )
    }

    fn ask(&mut self, query: Query) -> Option<Symbol> {
        let process = &self.recorder.process;
        match query {
            Query::Defines(library, name) => {
                let handle =
                    library.and_then(|wanted| self.live().rfind(|(_, path)| wanted == *path));
                yes_or_no(process.dlsym(handle.map(|(id, _)| id), &name))
            }
            Query::Cached(name) => {
                let soname = process
                    .target
                    .loaders()
                    .find_library(&process.system, &name)?;
                Some(Symbol::from(&soname))
            }
            Query::IsMapped(part) => yes_or_no(self.live().any(|(_, path)| path.contains(&*part))),
            Query::Mapped => {
                let paths: Vec<&str> = self.live().map(|(_, path)| path).collect();
                Some(paths.join("\n").into())
            }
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
            work(&mut PythonHost::new(
                &mut recorder,
                self.platform,
                self.python,
            ));
        }
    }
}
