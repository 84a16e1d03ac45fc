//! The plugins that configuration files and variables name.

use std::collections::BTreeMap;

use super::trace::Role;
use crate::base::{paths, text};
use crate::catalog::{ListFormat, PluginList};
use crate::elf::{Arch, Libc};
use crate::loader::Object;
use crate::model::Target;

/// One plugin, with the names that would do.
pub struct Listed {
    pub names: Vec<String>,
    pub role: Role,
    /// Why it is opened, in words.
    pub why: String,
    /// glibc makes the call, on the program's behalf.
    pub by_libc: bool,
}

/// One is enough to tell that the others have been taken out too.
const MOST_ABSENT_CHARSETS: usize = 1;
/// From glibc 2.34 on, the name services `files` and `dns` need no module.
const FIRST_WITH_BUILT_IN_SERVICES: u64 = 34;
const BUILT_IN_PROVIDERS: [&str; 3] = ["default", "base", "null"];

/// A cheap test that is true wherever [`of`] could find a plugin.
pub fn may_apply(target: &Target, object: &Object) -> bool {
    if object.elf.interpreter.is_some() {
        return true;
    }
    let Some(soname) = &object.elf.soname else {
        return false;
    };
    let mut readers = target
        .catalog
        .plugin_lists
        .iter()
        .filter_map(|list| list.library.as_ref());
    readers.any(|prefix| soname.starts_with(prefix))
}

/// The plugins that the object opens because some list names them.
pub fn of(target: &Target, object: &Object) -> Vec<Listed> {
    let elf = &object.elf;
    let runs_on_installed_glibc = elf.is_program(paths::file_name(&object.path))
        && elf.libc() == Some(Libc::Glibc)
        && target.machine.promise.is_none();
    let mut plugins = Vec::new();
    for list in &target.catalog.plugin_lists {
        let applies = match &list.library {
            Some(prefix) => object.name().starts_with(prefix) && !is_exempt(object, list),
            None => runs_on_installed_glibc && calls_reader_of(object, list),
        };
        if applies {
            plugins.extend(
                ListReader {
                    target,
                    list,
                    object,
                }
                .plugins(),
            );
        }
    }
    plugins
}

fn is_exempt(library: &Object, list: &PluginList) -> bool {
    let prefix = list.unless_needs.as_ref();
    prefix.is_some_and(|prefix| {
        library
            .elf
            .needed
            .iter()
            .any(|name| name.starts_with(prefix))
    })
}

/// Whether the program calls one of the functions for which glibc reads the list.
fn calls_reader_of(program: &Object, list: &PluginList) -> bool {
    let mut imports = program.elf.symbols.imports();
    imports
        .any(|import| !import.weak && list.imports.iter().any(|function| function == import.name))
}

/// Why one of `objects` opens `name`, where configuration is the reason.
pub fn list_naming<'a>(
    target: &Target,
    objects: impl Iterator<Item = &'a Object>,
    name: &str,
) -> Option<String> {
    let mut plugins = objects.flat_map(|object| of(target, object));
    let plugin = plugins.find(|plugin| plugin.names.iter().any(|listed| listed == name))?;
    Some(plugin.why)
}

/// Reads one kind of list, as one object would.
struct ListReader<'a> {
    target: &'a Target,
    list: &'a PluginList,
    object: &'a Object,
}

struct ListFile {
    path: String,
    text: String,
}

impl ListReader<'_> {
    fn plugins(&self) -> Vec<Listed> {
        match self.list.format {
            ListFormat::Manifest => self.one_from_each_file(Self::icd_manifest),
            ListFormat::Line => self.one_from_each_file(Self::first_line),
            ListFormat::Nsswitch => self.one_from_each_file(Self::name_services),
            ListFormat::Gconv => self
                .files()
                .iter()
                .filter_map(|file| self.absent_charset(file))
                .take(MOST_ABSENT_CHARSETS)
                .collect(),
            ListFormat::Openssl => self.openssl_providers(),
            ListFormat::Fixed => vec![self.fixed_plugin()],
            ListFormat::Chosen => Vec::from_iter(self.chosen_plugin()),
            ListFormat::Each => self.every_module(),
        }
    }

    fn one_from_each_file(&self, read: fn(&Self, &ListFile) -> Option<Listed>) -> Vec<Listed> {
        self.files()
            .iter()
            .filter_map(|file| read(self, file))
            .collect()
    }

    /// The name and the value of the first of the list's variables that is set.
    fn variable(&self) -> Option<(&str, &str)> {
        let mut names = self.list.variables.iter();
        names.find_map(|name| Some((name.as_str(), self.target.variables.get(name)?)))
    }

    /// What `$ORIGIN` stands for: the folder of the library that reads the list, which may be glibc.
    fn origin(&self) -> String {
        if self.list.library.is_some() {
            return paths::parent(&self.object.path).to_owned();
        }
        let Some(glibc) = self.target.loaders().usual_system(Some(Libc::Glibc)) else {
            return String::new();
        };
        let mut folders = glibc.default_folders.iter();
        folders
            .find_map(|folder| self.target.tree.real_path(&format!("{folder}/gconv/..")))
            .unwrap_or_default()
    }

    /// The catalog's globs for the list, with `$ORIGIN` and a leading `${VARIABLE}` filled in.
    fn patterns(&self) -> Vec<String> {
        let mut patterns = Vec::new();
        for pattern in &self.list.files {
            if let Some(rest) = pattern.strip_prefix("${")
                && let Some((variable, tail)) = rest.split_once('}')
            {
                if let Some(folders) = self.target.variables.get(variable) {
                    patterns.extend(
                        folders
                            .split(':')
                            .map(|folder| self.target.absolute(folder) + tail),
                    );
                }
            } else if pattern.starts_with('$') {
                patterns.push(paths::normalize(
                    &pattern.replace("$ORIGIN", &self.origin()),
                ));
            } else {
                patterns.push(pattern.clone());
            }
        }
        patterns
    }

    /// A variable may name a file, or a folder of them.
    fn pattern_for_stated(&self, path: &str) -> String {
        let path = self.target.absolute(path);
        if self.target.tree.is_folder(&path) {
            path + "/*"
        } else {
            path
        }
    }

    fn matching(&self, patterns: &[String]) -> Vec<String> {
        patterns
            .iter()
            .flat_map(|pattern| self.target.tree.glob(pattern))
            .collect()
    }

    /// The files that the list's variable names, or else those at its usual places.
    fn files(&self) -> Vec<ListFile> {
        let patterns = match self.variable() {
            Some((_, stated)) => stated
                .split(':')
                .map(|path| self.pattern_for_stated(path))
                .collect(),
            None => self.patterns(),
        };
        let mut files = Vec::new();
        for path in self.matching(&patterns) {
            if let Some(text) = self.target.tree.text(&path) {
                files.push(ListFile { path, text });
            }
        }
        files
    }

    fn listed(&self, names: Vec<String>, role: Role, why: String) -> Listed {
        Listed {
            names,
            role,
            why,
            by_libc: self.list.library.is_none(),
        }
    }

    fn named_by(&self, file: &ListFile, names: Vec<String>) -> Listed {
        let why = format!("{} names it", self.target.show(&file.path));
        self.listed(names, Role::Configured, why)
    }

    fn first_line(&self, file: &ListFile) -> Option<Listed> {
        let line = file.text.lines().next().filter(|line| !line.is_empty())?;
        Some(self.named_by(file, vec![line.trim().to_owned()]))
    }

    /// The JSON file by which a Vulkan or EGL driver makes itself known.
    fn icd_manifest(&self, file: &ListFile) -> Option<Listed> {
        let json: serde_json::Value = serde_json::from_str(text::without_bom(&file.text)).ok()?;
        let name = json["ICD"]["library_path"].as_str()?;
        // Multiarch systems keep one manifest for each machine, named after it.
        let arch = file.path.rsplit('.').nth(1).and_then(Arch::named);
        if json["ICD"]["library_arch"] == "32" || arch.is_some_and(|arch| arch != self.target.arch)
        {
            return None;
        }
        let library = if name.contains('/') && !name.starts_with('$') {
            paths::join(paths::parent(&file.path), name)
        } else {
            name.to_owned()
        };
        Some(self.named_by(file, vec![library]))
    }

    /// The modules for one database of `nsswitch.conf`. They are alternatives, since glibc skips a service that does
    /// not load, and a look-up fails only if none does.
    fn name_services(&self, file: &ListFile) -> Option<Listed> {
        let wanted = self.list.default.as_deref()?;
        let mut lines = file
            .text
            .lines()
            .filter_map(|line| line.split('#').next()?.split_once(':'));
        let (_, line) = lines.find(|(database, _)| database.trim() == wanted)?;
        // The other words are actions, such as `[NOTFOUND=return]`.
        let services: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !word.contains(['[', ']', '=']))
            .collect();
        let glibc = self.target.loaders().usual_system(Some(Libc::Glibc))?;
        let has_built_in = glibc
            .release
            .is_none_or(|minor| minor >= FIRST_WITH_BUILT_IN_SERVICES)
            && services
                .iter()
                .any(|service| matches!(*service, "files" | "dns"));
        if has_built_in || services.is_empty() {
            return None;
        }
        let modules = services
            .iter()
            .map(|service| format!("libnss_{service}.so.2"));
        Some(self.named_by(file, modules.collect()))
    }

    /// The first module of a `gconv-modules` file that is not there.
    fn absent_charset(&self, file: &ListFile) -> Option<Listed> {
        let folder = format!("{}/gconv", self.origin());
        let absent = file
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("module")?.split_whitespace().nth(2))
            .map(|name| paths::join(&folder, &format!("{}.so", name.trim_end_matches(".so"))))
            .find(|path| self.target.tree.file(path).is_none())?;
        Some(Listed {
            role: Role::Recommended,
            ..self.named_by(file, vec![absent])
        })
    }

    /// The providers that `openssl.cnf` activates.
    fn openssl_providers(&self) -> Vec<Listed> {
        let files = self.files();
        let Some(file) = files.first() else {
            return Vec::new();
        };
        let config = OpensslConfig::parse(&file.text);
        let folder = match self.target.variables.get("OPENSSL_MODULES") {
            Some(folder) => folder.to_owned(),
            None => format!("{}/ossl-modules", self.origin()),
        };
        config
            .active_modules()
            .iter()
            .map(|module| paths::join(&folder, module))
            // The file's own variables are not followed.
            .filter(|path| !path.contains('$'))
            .map(|path| self.named_by(file, vec![path]))
            .collect()
    }

    fn fixed_plugin(&self) -> Listed {
        let functions = self.list.imports.join(" and ");
        let why = format!("glibc opens it for {functions}, and aborts without it");
        self.listed(
            Vec::from_iter(self.list.default.clone()),
            Role::Configured,
            why,
        )
    }

    fn every_module(&self) -> Vec<Listed> {
        let why = "it is in the folder of its modules";
        let modules = self.matching(&self.patterns()).into_iter();
        modules
            .map(|module| self.listed(vec![module], Role::Optional, why.to_owned()))
            .collect()
    }

    /// The one plugin that a variable chooses, or else the default.
    fn chosen_plugin(&self) -> Option<Listed> {
        if let Some((variable, choice)) = self.variable() {
            let why = format!("{variable} names it");
            return Some(self.listed(self.files_for(choice)?, Role::Configured, why));
        }
        let files = self.files_for(self.list.default.as_deref()?)?;
        let why = "it is the plugin that is taken by default".to_owned();
        Some(self.listed(files, Role::Recommended, why))
    }

    /// The files that would do for a choice, or else the path at which one is expected.
    fn files_for(&self, choice: &str) -> Option<Vec<String>> {
        let mut patterns = Vec::new();
        // Qt takes `first:options;second`.
        for name in choice
            .split(';')
            .filter_map(|alternative| alternative.split(':').next())
        {
            patterns.extend(
                self.patterns()
                    .iter()
                    .map(|pattern| pattern.replace("{name}", name)),
            );
        }
        let found = self.matching(&patterns);
        if !found.is_empty() {
            return Some(found);
        }
        let expected = self.expected_pattern(&patterns)?;
        Some(vec![expected.replace('*', "")])
    }

    /// Of patterns that match nothing, the one at which the plugin is missed.
    fn expected_pattern<'p>(&self, patterns: &'p [String]) -> Option<&'p String> {
        let in_known_folder = patterns
            .iter()
            .find(|pattern| self.target.tree.is_folder(paths::parent(pattern)));
        if in_known_folder.is_some() {
            return in_known_folder;
        }
        // The folder of the plugins was set when the library was built, so a file of that name anywhere may be it.
        let is_installed_elsewhere = patterns.iter().any(|pattern| {
            let name = paths::file_name(pattern).replace('*', "");
            !self.target.binaries.named(&name).is_empty()
        });
        if is_installed_elsewhere {
            None
        } else {
            patterns.last()
        }
    }
}

/// The values of `openssl.cnf`, by section and key. The section before the first header is named "".
struct OpensslConfig<'a>(BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>);

impl<'a> OpensslConfig<'a> {
    fn parse(text: &'a str) -> Self {
        let mut config = Self(BTreeMap::new());
        let mut section = "";
        for line in text.lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(header) = line.strip_prefix('[') {
                section = header.trim_end_matches(']').trim();
            }
            if let Some((key, value)) = line.split_once('=') {
                config
                    .0
                    .entry(section)
                    .or_default()
                    .insert(key.trim(), value.trim());
            }
        }
        config
    }

    fn get(&self, section: &str, key: &str) -> Option<&'a str> {
        self.0.get(section)?.get(key).copied()
    }

    /// Each provider's name, with the section that configures it.
    fn providers(&self) -> Option<&BTreeMap<&'a str, &'a str>> {
        let init_section = self.get("", "openssl_conf")?;
        self.0.get(self.get(init_section, "providers")?)
    }

    /// The files of the providers that are activated and not built in.
    fn active_modules(&self) -> Vec<String> {
        let mut modules = Vec::new();
        for (name, section) in self.providers().into_iter().flatten() {
            let activate = self.get(section, "activate");
            let is_active = !matches!(activate, None | Some("0" | "no" | "false" | "off"));
            if is_active && !BUILT_IN_PROVIDERS.contains(name) {
                modules.push(match self.get(section, "module") {
                    Some(path) => path.to_owned(),
                    None => format!("{name}.so"),
                });
            }
        }
        modules
    }
}
