//! Finds the application in the command line of a launcher, such as uvicorn or torchrun.

use super::entry::Main;
use super::words::Words;
use crate::base::paths;
use crate::catalog::Launcher;
use crate::interpret::shell::{Launch, UNKNOWN};
use crate::model::Target;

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

/// `None` where it cannot be told.
pub fn named_by(
    target: &Target,
    launcher: &Launcher,
    launch: &Launch,
    arguments: &[String],
) -> Option<Application> {
    let words = Words::read(arguments, &launcher.flags);
    let folder = paths::normalize(&paths::join(
        &launch.folder,
        words.value(&launcher.chdir_options).unwrap_or("."),
    ));
    let has_file = |name: &String| target.tree.file(&paths::join(&folder, name)).is_some();
    let mut application = Application {
        shown: String::new(),
        mains: Vec::new(),
        search_path: vec![folder.clone()],
        is_configured: words.has(&launcher.config_options)
            || launcher.config_file.as_ref().is_some_and(has_file)
            || launcher
                .options_variable
                .as_ref()
                .is_some_and(|name| launch.variables.contains_key(name)),
        folder: folder.clone(),
    };
    let mut operands = words.operands.iter().map(|words| words[0].as_str());
    let runs_nothing = !launcher.subcommands.is_empty()
        && !launcher.subcommands.iter().any(|name| {
            Some(name.as_str()) == words.operands.first().map(|words| words[0].as_str())
        });
    if runs_nothing
        || words
            .names()
            .any(|name| name == "--help" || name == "--version")
    {
        return Some(application);
    }
    let operand = operands
        .nth(usize::from(!launcher.subcommands.is_empty()))
        .filter(|_| !launcher.has_no_operand);
    let from_variable = launcher
        .app_variable
        .as_ref()
        .and_then(|name| launch.variables.get(name));
    let by_default = launcher.default_files.iter().find(|name| has_file(name));
    let name = words
        .value(&launcher.app_options)
        .or(operand)
        .or(from_variable.or(by_default).map(String::as_str))?;
    let listed = words
        .value(&launcher.folder_options)
        .into_iter()
        .flat_map(|list| list.split(','));
    application.search_path.splice(
        ..0,
        listed.map(|entry| paths::normalize(&paths::join(&folder, entry))),
    );
    if name.contains(UNKNOWN)
        || name.contains("://")
        || application.search_path.concat().contains(UNKNOWN)
        || words.has(&launcher.program_flags)
    {
        return None;
    }
    // The script's own options come after it.
    let own_words = match words.operands.first() {
        Some(rest) => Words::read(&arguments[..arguments.len() - rest.len()], &launcher.flags),
        None => Words::read(arguments, &launcher.flags),
    };
    if own_words.has(&launcher.module_flags) {
        application.shown = name.to_owned();
        application.mains.push(Main::Module(name.to_owned()));
    } else if launcher.runs_script {
        application.add_script(name);
    } else {
        if let Some((module, class)) = words
            .value(&launcher.class_options)
            .and_then(|class| class.rsplit_once('.'))
            && !module.contains([UNKNOWN, ':'])
        {
            application
                .mains
                .push(Main::Attribute(module.to_owned(), class.to_owned()));
        }
        application.add_import(target, name, launcher.default_attribute.as_deref());
    }
    Some(application)
}

impl Application {
    fn add_script(&mut self, name: &str) {
        let path = paths::normalize(&paths::join(&self.folder, name));
        self.search_path.insert(0, paths::parent(&path).to_owned());
        self.shown = name.to_owned();
        self.mains.push(Main::File(path));
    }

    /// `name` is `MODULE`, `PATH.py` or either with `:ATTRIBUTE`, which may be a call.
    fn add_import(&mut self, target: &Target, name: &str, default_attribute: Option<&str>) {
        let name = name.split('(').next().unwrap_or_default();
        self.shown = name.to_owned();
        // hypercorn lets the protocol come first.
        let name = name
            .strip_prefix("asgi:")
            .or(name.strip_prefix("wsgi:"))
            .filter(|rest| rest.contains(':'))
            .unwrap_or(name);
        let (place, attribute) = match name.split_once(':') {
            Some((place, attribute)) => (place, Some(attribute)),
            None => (name, default_attribute),
        };
        let module = if place.ends_with(".py") || place.contains('/') {
            self.module_of_file(target, place)
        } else {
            place.to_owned()
        };
        self.mains.push(match attribute {
            Some(attribute) => Main::Attribute(module, attribute.to_owned()),
            None => Main::Import(module),
        });
    }

    /// Puts the folder above the file's outermost package on `sys.path`.
    fn module_of_file(&mut self, target: &Target, file: &str) -> String {
        let path = paths::normalize(&paths::join(&self.folder, file));
        let path = path.trim_end_matches(".py").trim_end_matches("/__init__");
        let mut root = paths::parent(path);
        while root.len() > 1
            && target
                .tree
                .file(&paths::join(root, "__init__.py"))
                .is_some()
        {
            root = paths::parent(root);
        }
        self.search_path.insert(0, root.to_owned());
        paths::below(path, root)
            .unwrap_or_default()
            .replace('/', ".")
    }
}
