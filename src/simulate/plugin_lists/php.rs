//! The extensions that `php.ini`, the files of its scan folder and `-d` name.

use super::modules::{Module, Modules};
use super::options::{self, Given};
use crate::base::{paths, text};
use crate::catalog::PhpLayout;
use crate::interpret::shell::UNKNOWN;
use crate::loader::Object;
use crate::model::Target;

const SCAN_VARIABLE: &str = "PHP_INI_SCAN_DIR";
const INI_VARIABLE: &str = "PHPRC";
pub const VARIABLES: [&str; 2] = [SCAN_VARIABLE, INI_VARIABLE];

/// One build of PHP, with the folders that are compiled into it.
struct Php<'a> {
    target: &'a Target,
    path: &'a str,
    layout: &'a PhpLayout,
    scan_folder: &'a str,
    extension_folder: &'a str,
}

/// One line of settings.
struct Directive {
    key: String,
    /// `None` where it is made of variables or of several parts.
    value: Option<String>,
    source: String,
}

pub fn modules(target: &Target, program: &Object, arguments: &[String]) -> Modules {
    let mut modules = Modules::default();
    let Some(php) = Php::recognize(target, program) else {
        modules.unknown.push("php.ini".to_owned());
        return modules;
    };
    let options = options::parse(&target.catalog.module_hosts.php.options, arguments);
    let mut directives = Vec::new();
    for file in php.files(&options) {
        if let Some(text) = modules.read(target, &file) {
            directives.extend(parse(&text, &target.show(&file)));
        }
    }
    for option in options.iter().filter(|option| option.letter == 'd') {
        directives.extend(parse(option.value, "the option -d"));
    }
    let folder = match directives.iter().rfind(|line| line.key == "extension_dir") {
        Some(line) => line.value.as_deref(),
        None => Some(php.extension_folder),
    };
    // The engine's own extensions come first, wherever they are named.
    for key in ["zend_extension", "extension"] {
        for line in &directives {
            if !line.key.eq_ignore_ascii_case(key) || line.value.as_deref() == Some("") {
                continue;
            }
            match php.module(line, folder) {
                Some(module) => modules.named.push(module),
                None => modules.unknown.push(line.source.clone()),
            }
        }
    }
    modules
}

impl<'a> Php<'a> {
    fn recognize(target: &'a Target, program: &'a Object) -> Option<Self> {
        let marks = &program.elf.marks;
        let mut layouts = target.catalog.module_hosts.php.layouts.iter();
        layouts.find_map(|layout| {
            Some(Self {
                target,
                path: &program.path,
                layout,
                scan_folder: marks.iter().find(|mark| layout.scan.matches(mark))?,
                extension_folder: marks.iter().find(|mark| layout.extensions.matches(mark))?,
            })
        })
    }

    /// In the order in which they are read.
    fn files(&self, options: &[Given]) -> Vec<String> {
        let stated = options::last(options, 'c');
        if options::last(options, 'n').is_some() {
            return Vec::from_iter(stated.and_then(|_| self.main_file(stated)));
        }
        let mut files = Vec::from_iter(self.main_file(stated));
        files.extend(self.scanned_files());
        files
    }

    /// `stated` is the value of `-c`: a file, or the only folder to search.
    fn main_file(&self, stated: Option<&str>) -> Option<String> {
        let target = self.target;
        let chosen = stated.or_else(|| target.variables.get(INI_VARIABLE));
        if let Some(path) = chosen.map(|path| target.absolute(path))
            && target.tree.file(&path).is_some()
        {
            return Some(path);
        }
        let interface = self.server_interface();
        let mut folders = Vec::from_iter(chosen);
        if stated.is_none() {
            if interface != "cli" {
                folders.push(&target.startup.working_folder);
            }
            folders.push(paths::parent(self.path));
            folders.push(paths::parent(self.scan_folder));
        }
        for name in [&format!("php-{interface}.ini"), "php.ini"] {
            for folder in &folders {
                let path = paths::join(&target.absolute(folder), name);
                if target.tree.file(&path).is_some() {
                    return Some(path);
                }
            }
        }
        None
    }

    /// Its SAPI, after which PHP's build names the program.
    fn server_interface(&self) -> &'static str {
        match paths::file_name(self.path) {
            name if name.contains("fpm") => "fpm-fcgi",
            name if name.contains("cgi") => "cgi-fcgi",
            _ => "cli",
        }
    }

    fn scanned_files(&self) -> Vec<String> {
        let target = self.target;
        let folders = match target.variables.get(SCAN_VARIABLE) {
            Some(folders) => folders,
            // Set and empty, it turns the scan off.
            None if target.variables.all().contains_key(SCAN_VARIABLE) => return Vec::new(),
            None => self.scan_folder,
        };
        let mut files = Vec::new();
        for entry in folders.split(':') {
            let folder = match entry {
                "" => self.scan_folder.to_owned(),
                _ => target.absolute(entry),
            };
            for name in target.tree.names(&folder) {
                let path = paths::join(&folder, name);
                if name.ends_with(".ini") && target.tree.file(&path).is_some() {
                    files.push(path);
                }
            }
        }
        files
    }

    /// `None` where the name, or the folder that it needs, is not known.
    fn module(&self, line: &Directive, folder: Option<&str>) -> Option<Module> {
        let name = line.value.as_deref()?;
        let is_for_engine = line.key.eq_ignore_ascii_case("zend_extension");
        let path = if name.starts_with('/') || (name.contains('/') && !is_for_engine) {
            self.target.absolute(name)
        } else {
            let path = paths::join(&self.target.absolute(folder?), name);
            if name.ends_with(".so") || self.target.tree.file(&path).is_some() {
                path
            } else {
                path + ".so"
            }
        };
        let stem = paths::file_name(name).trim_end_matches(".so");
        Some(Module {
            path,
            named_by: line.source.clone(),
            is_built_in: self.layout.built_in.iter().any(|known| known == stem),
        })
    }
}

fn parse(text: &str, source: &str) -> Vec<Directive> {
    let mut directives = Vec::new();
    for line in text::without_bom(text).lines().map(str::trim) {
        // From a section for one folder or host on, the file loads nothing.
        let header = line.get(..5).unwrap_or_default();
        if header.eq_ignore_ascii_case("[PATH") || header.eq_ignore_ascii_case("[HOST") {
            break;
        }
        if let Some((key, value)) = line.split_once('=') {
            directives.push(Directive {
                key: key.trim().to_owned(),
                value: plain_value(value.trim()).map(str::to_owned),
                source: source.to_owned(),
            });
        }
    }
    directives
}

/// The value without its quotes and its comment, if it is a single piece of text.
fn plain_value(written: &str) -> Option<&str> {
    let value = match written.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let (value, rest) = written[1..].split_once(quote)?;
            if !rest.is_empty() && !rest.trim_start().starts_with(';') {
                return None;
            }
            value
        }
        _ => written.split(';').next()?.trim_end(),
    };
    if value.contains(['$', '"', '\'', UNKNOWN]) {
        return None;
    }
    Some(value)
}
