//! Finds the application in the command line of a launcher, such as uvicorn or torchrun.

use super::entry::Main;
use super::words::Words;
use crate::base::paths;
use crate::catalog::{FileImport, Launcher};
use crate::interpret::shell::{Launch, UNKNOWN};
use crate::model::Target;
use crate::tree::Tree;

pub struct Application {
    /// Its module or file, without the arguments of a factory.
    pub shown: String,
    pub mains: Vec<Main>,
    /// The working folder.
    pub folder: String,
    /// What the launcher puts first on `sys.path`.
    pub search_path: Vec<String>,
    /// Settings that are not followed may change both.
    pub is_configured: bool,
}

/// A launcher with its command line.
struct Reader<'a> {
    tree: &'a Tree,
    launcher: &'a Launcher,
    launch: &'a Launch,
    /// Without those that it passes on to a script.
    words: Words<'a>,
    /// Where the application's name is looked up.
    base: String,
    application: Application,
}

/// `None` where it cannot be told.
pub fn named_by(
    target: &Target,
    launcher: &Launcher,
    launch: &Launch,
    arguments: &[String],
) -> Option<Application> {
    let words = own_words(launcher, arguments);
    let folder = within(&launch.folder, words.value(&launcher.chdir_options));
    let mut reader = Reader {
        tree: &target.tree,
        launcher,
        launch,
        base: within(&folder, words.value(&launcher.base_options)),
        words,
        application: Application {
            shown: String::new(),
            mains: Vec::new(),
            folder,
            search_path: Vec::new(),
            is_configured: false,
        },
    };
    if !reader.runs_nothing() {
        reader.read()?;
    }
    Some(reader.application)
}

fn within(folder: &str, path: Option<&str>) -> String {
    paths::normalize(&paths::join(folder, path.unwrap_or(".")))
}

/// The application's place among the operands.
fn operand_index(launcher: &Launcher) -> usize {
    usize::from(!launcher.subcommands.is_empty())
}

/// What follows a script is the script's.
fn own_words<'a>(launcher: &Launcher, arguments: &'a [String]) -> Words<'a> {
    let words = Words::read(arguments, &launcher.flags);
    match words.operands.get(operand_index(launcher)) {
        Some(rest) if launcher.runs_script => {
            Words::read(&arguments[..=arguments.len() - rest.len()], &launcher.flags)
        }
        _ => words,
    }
}

impl<'a> Reader<'a> {
    fn runs_nothing(&self) -> bool {
        let subcommands = &self.launcher.subcommands;
        let given = self.words.operands.first().map(|words| &words[0]);
        let may_run =
            given.is_some_and(|word| subcommands.contains(word) || word.contains(UNKNOWN));
        (!subcommands.is_empty() && !may_run)
            || self
                .words
                .names()
                .any(|name| name == "--help" || name == "--version")
    }

    fn has_file(&self, name: &str) -> bool {
        self.tree.file(&paths::join(&self.base, name)).is_some()
    }

    fn read(&mut self) -> Option<()> {
        let launcher = self.launcher;
        let name = self.name()?;
        if name.contains(UNKNOWN) || name.contains("://") || self.words.has(&launcher.program_flags)
        {
            return None;
        }
        self.application.is_configured |= self.has_settings();
        if self.words.has(&launcher.module_flags) {
            self.add_folders();
            self.application.shown = name.to_owned();
            self.application.mains.push(Main::Module(name.to_owned()));
        } else if launcher.runs_script {
            self.add_script(name);
        } else {
            self.add_folders();
            self.add_class();
            self.add_import(name);
        }
        if self.application.search_path.concat().contains(UNKNOWN) {
            return None;
        }
        Some(())
    }

    fn name(&mut self) -> Option<&'a str> {
        let launcher = self.launcher;
        if let Some(name) = self.words.value(&launcher.app_options) {
            return Some(name);
        }
        if !launcher.has_no_operand
            && let Some([first, others @ ..]) = self.words.operands.get(operand_index(launcher)..)
        {
            // A second operand shows that an option was misread. A word that is not known may be any option.
            if others.iter().any(|words| !words[0].contains(UNKNOWN)) {
                return None;
            }
            self.application.is_configured |= !others.is_empty();
            return Some(&first[0]);
        }
        let variables = &self.launch.variables;
        let variable = launcher.app_variable.as_ref();
        if let Some(name) = variable.and_then(|name| variables.get(name))
            && !name.is_empty()
        {
            return Some(name);
        }
        let mut overrides = launcher.default_overrides.iter();
        self.application.is_configured |= overrides.any(|name| self.has_file(name));
        let by_default = launcher
            .default_files
            .iter()
            .find(|name| self.has_file(name))?;
        Some(by_default)
    }

    /// Whether it reads options from elsewhere, too.
    fn has_settings(&self) -> bool {
        let launcher = self.launcher;
        if let Some(name) = &launcher.config_file {
            let beside_start = paths::join(&self.launch.folder, name);
            if self.has_file(name) || self.tree.file(&beside_start).is_some() {
                return true;
            }
        }
        let variable = launcher.options_variable.as_ref();
        self.words.has(&launcher.config_options)
            || variable.is_some_and(|name| self.launch.variables.contains_key(name))
    }

    fn add_folders(&mut self) {
        let search_path = &mut self.application.search_path;
        if let Some(list) = self.words.value(&self.launcher.folder_options) {
            search_path.extend(list.split(',').map(|entry| within(&self.base, Some(entry))));
        }
        search_path.push(self.base.clone());
        if self.launcher.keeps_folder {
            search_path.push(self.launch.folder.clone());
        }
    }

    /// As for any script, its own folder is searched, and the working folder is not.
    fn add_script(&mut self, name: &str) {
        let path = within(&self.base, Some(name));
        let application = &mut self.application;
        application
            .search_path
            .push(paths::parent(&path).to_owned());
        application.shown = name.to_owned();
        application.mains.push(Main::File(path));
    }

    fn add_class(&mut self) {
        let Some(class) = self.words.value(&self.launcher.class_options) else {
            return;
        };
        let mains = &mut self.application.mains;
        if let Some(module) = self.launcher.class_modules.get(class) {
            mains.push(Main::Import(module.clone()));
        } else if let Some((module, name)) = class.rsplit_once('.')
            && !class.contains([UNKNOWN, ':'])
        {
            mains.push(Main::Attribute(module.to_owned(), name.to_owned()));
        }
    }

    /// `name` is a module or a file, perhaps with `:ATTRIBUTE`, which may be a call.
    fn add_import(&mut self, name: &str) {
        let launcher = self.launcher;
        let name = name.split('(').next().unwrap_or_default();
        self.application.shown = name.to_owned();
        // hypercorn lets the protocol come first.
        let name = name
            .strip_prefix("asgi:")
            .or(name.strip_prefix("wsgi:"))
            .filter(|rest| rest.contains(':'))
            .unwrap_or(name);
        let (place, attribute) = match name.split_once(':') {
            Some((place, attribute)) => (place, Some(attribute)),
            None => (name, launcher.default_attribute.as_deref()),
        };
        let module = self.module_at(place);
        let main = match (attribute, &launcher.package_module) {
            (Some(attribute), _) => Main::Attribute(module, attribute.to_owned()),
            (None, Some(inner)) => Main::Code(search_for_application(&module, inner)),
            (None, None) => Main::Import(module),
        };
        self.application.mains.push(main);
    }

    /// Where `place` is a file, it also puts the folder that it is imported from on `sys.path`.
    fn module_at(&mut self, place: &str) -> String {
        let path = within(&self.base, Some(place));
        let path = path.trim_end_matches(".py").trim_end_matches("/__init__");
        let mut root = paths::parent(path);
        let top = place.split('.').next().unwrap_or_default();
        let is_file = place.contains('/')
            || place.ends_with(".py")
            || self.has_file(&format!("{top}.py"))
            || self.tree.is_folder(&paths::join(&self.base, top));
        if !is_file || self.launcher.files == FileImport::Never {
            return place.to_owned();
        }
        while self.launcher.files == FileImport::InPackage
            && root.len() > 1
            && self.has_file(&paths::join(root, "__init__.py"))
        {
            root = paths::parent(root);
        }
        self.application.search_path.insert(0, root.to_owned());
        paths::below(path, root)
            .unwrap_or_default()
            .replace('/', ".")
    }
}

/// Python that imports `name`, whose last part may be an attribute, and then its module `inner` if it needs that.
fn search_for_application(name: &str, inner: &str) -> String {
    // JSON's strings are Python's too.
    let name = serde_json::Value::from(name);
    format!(
        "import importlib
name = {name}
above, _, last = name.rpartition('.')
if not above or not hasattr(importlib.import_module(above), last):
    found = importlib.import_module(name)
    if hasattr(found, '__path__') and not hasattr(found, 'app') and not hasattr(found, '{inner}'):
        importlib.import_module(name + '.{inner}')
"
    )
}
