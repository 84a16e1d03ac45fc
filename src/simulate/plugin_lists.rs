//! The plugins that configuration files and variables name.

use std::collections::BTreeMap;

use super::trace::Role;
use crate::base::paths;
use crate::catalog::{ListFormat, PluginList};
use crate::elf::Libc;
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
const FIRST_WITH_BUILT_IN_SERVICES: u64 = 34;

pub fn may_apply(target: &Target, object: &Object) -> bool {
    let starts = |list: &PluginList| {
        list.library
            .as_ref()
            .zip(object.elf.soname.as_ref())
            .is_some_and(|(start, own)| own.starts_with(start))
    };
    object.elf.interpreter.is_some() || target.catalog.plugin_lists.iter().any(starts)
}

pub fn of(target: &Target, object: &Object) -> Vec<Listed> {
    let elf = &object.elf;
    let is_program = elf.is_program(paths::file_name(&object.path))
        && elf.libc() == Some(Libc::Glibc)
        && target.machine.promise.is_none();
    let applies = |list: &&PluginList| match &list.library {
        Some(start) => {
            object.name().starts_with(start)
                && !elf.needed.iter().any(|name| {
                    list.unless_needs
                        .as_ref()
                        .is_some_and(|own| name.starts_with(own))
                })
        }
        None => {
            is_program
                && elf
                    .symbols
                    .imports()
                    .any(|import| !import.weak && list.imports.iter().any(|own| own == import.name))
        }
    };
    let lists = target.catalog.plugin_lists.iter().filter(applies);
    lists
        .flat_map(|list| {
            Reader {
                target,
                list,
                object,
            }
            .plugins()
        })
        .collect()
}

/// Why one of `objects` opens `name`, where configuration is the reason.
pub fn list_naming<'a>(
    target: &Target,
    objects: impl Iterator<Item = &'a Object>,
    name: &str,
) -> Option<String> {
    let mut all = objects.flat_map(|object| of(target, object));
    all.find(|listed| listed.names.iter().any(|own| own == name))
        .map(|listed| listed.why)
}

struct Reader<'a> {
    target: &'a Target,
    list: &'a PluginList,
    object: &'a Object,
}

impl Reader<'_> {
    fn variable(&self) -> Option<(&str, &str)> {
        self.list
            .variables
            .iter()
            .find_map(|name| Some((name.as_str(), self.target.variables.get(name)?)))
    }

    fn origin(&self) -> String {
        let libc = || {
            self.target
                .loaders()
                .usual_system(Some(Libc::Glibc))?
                .default_folders
                .iter()
                .find_map(|own| self.target.tree.real_path(&format!("{own}/gconv/..")))
        };
        if self.list.library.is_some() {
            paths::parent(&self.object.path).to_owned()
        } else {
            libc().unwrap_or_default()
        }
    }

    fn patterns(&self) -> Vec<String> {
        let expand = |pattern: &String| match pattern
            .strip_prefix("${")
            .and_then(|rest| rest.split_once('}'))
        {
            Some((name, rest)) => self
                .target
                .variables
                .get(name)
                .iter()
                .flat_map(|list| list.split(':'))
                .map(|own| self.target.absolute(own) + rest)
                .collect(),
            None if pattern.starts_with('$') => vec![paths::normalize(
                &pattern.replace("$ORIGIN", &self.origin()),
            )],
            None => vec![pattern.clone()],
        };
        self.list.files.iter().flat_map(expand).collect()
    }

    /// Each list, with its text.
    fn texts(&self) -> Vec<(String, String)> {
        let tree = &self.target.tree;
        let stated = |path: &str| {
            Some(self.target.absolute(path)).map(|path| {
                if tree.is_folder(&path) {
                    path + "/*"
                } else {
                    path
                }
            })
        };
        let patterns = self.variable().map_or_else(
            || self.patterns(),
            |(_, list)| list.split(':').filter_map(stated).collect(),
        );
        patterns
            .iter()
            .flat_map(|pattern| tree.glob(pattern))
            .filter_map(|path| Some((path.clone(), tree.text(&path)?)))
            .collect()
    }

    fn listed(&self, names: Vec<String>, role: Role, why: String) -> Listed {
        Listed {
            names,
            role,
            why,
            by_libc: self.list.library.is_none(),
        }
    }

    fn named_by(&self, file: &str, names: Vec<String>) -> Listed {
        self.listed(
            names,
            Role::Configured,
            format!("{} names it", self.target.show(file)),
        )
    }

    fn plugins(&self) -> Vec<Listed> {
        let each = |read: fn(&Self, &str, &str) -> Option<Listed>| {
            self.texts()
                .iter()
                .filter_map(|(file, text)| read(self, file, text))
                .collect()
        };
        match self.list.format {
            ListFormat::Manifest => each(Self::manifest),
            ListFormat::Line => each(|own, file, text| {
                Some(own.named_by(
                    file,
                    vec![text.lines().next().filter(|own| !own.is_empty())?.trim().to_owned()],
                ))
            }),
            ListFormat::Nsswitch => each(Self::services),
            ListFormat::Gconv => self
                .texts()
                .iter()
                .flat_map(|(file, text)| self.absent_charsets(file, text))
                .take(MOST_ABSENT_CHARSETS)
                .collect(),
            ListFormat::Openssl => self
                .texts()
                .first()
                .map(|(file, text)| self.providers(file, text))
                .unwrap_or_default(),
            ListFormat::Fixed => {
                let why = format!(
                    "glibc opens it for {}, and aborts without it",
                    self.list.imports.join(" and ")
                );
                vec![self.listed(
                    self.list.default.iter().cloned().collect(),
                    Role::Configured,
                    why,
                )]
            }
            ListFormat::Chosen => self.chosen().into_iter().collect(),
            ListFormat::Each => {
                let files = self
                    .patterns()
                    .into_iter()
                    .flat_map(|pattern| self.target.tree.glob(&pattern));
                files
                    .map(|file| {
                        self.listed(
                            vec![file],
                            Role::Optional,
                            "it is in the folder of its modules".to_owned(),
                        )
                    })
                    .collect()
            }
        }
    }

    fn manifest(&self, file: &str, text: &str) -> Option<Listed> {
        let json: serde_json::Value =
            serde_json::from_str(crate::base::text::without_bom(text)).ok()?;
        let name = json["ICD"]["library_path"].as_str()?;
        // Multiarch systems keep one manifest for each machine, named after it.
        let machine = file.rsplit('.').nth(1).and_then(crate::elf::Arch::named);
        let is_foreign = json["ICD"]["library_arch"] == "32"
            || machine.is_some_and(|own| own != self.target.arch);
        let is_relative = name.contains('/') && !name.starts_with('$');
        (!is_foreign).then(|| {
            self.named_by(
                file,
                vec![if is_relative {
                    paths::join(paths::parent(file), name)
                } else {
                    name.to_owned()
                }],
            )
        })
    }

    /// glibc skips a service that does not load, so a look-up fails only if none does.
    fn services(&self, file: &str, text: &str) -> Option<Listed> {
        let mut lines = text
            .lines()
            .filter_map(|line| line.split('#').next()?.split_once(':'));
        let (_, line) =
            lines.find(|(database, _)| Some(database.trim()) == self.list.default.as_deref())?;
        let services: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !word.contains(['[', ']', '=']))
            .collect();
        let release = self
            .target
            .loaders()
            .usual_system(Some(Libc::Glibc))?
            .release;
        let has_own = release.is_none_or(|own| own >= FIRST_WITH_BUILT_IN_SERVICES)
            && services.iter().any(|own| matches!(*own, "files" | "dns"));
        (!has_own && !services.is_empty()).then(|| {
            self.named_by(
                file,
                services
                    .iter()
                    .map(|own| format!("libnss_{own}.so.2"))
                    .collect(),
            )
        })
    }

    fn absent_charsets(&self, file: &str, text: &str) -> Option<Listed> {
        let (folder, modules) = (
            format!("{}/gconv", self.origin()),
            text.lines()
                .filter_map(|line| line.strip_prefix("module")?.split_whitespace().nth(2)),
        );
        let absent = modules
            .map(|name| paths::join(&folder, &format!("{}.so", name.trim_end_matches(".so"))))
            .find(|path| self.target.tree.file(path).is_none())?;
        Some(Listed {
            role: Role::Recommended,
            ..self.named_by(file, vec![absent])
        })
    }

    fn providers(&self, file: &str, text: &str) -> Vec<Listed> {
        const BUILT_IN: [&str; 3] = ["default", "base", "null"];
        let (mut values, mut section) = (BTreeMap::new(), "");
        for line in text
            .lines()
            .filter_map(|line| line.split('#').next())
            .map(str::trim)
        {
            section = line
                .strip_prefix('[')
                .map_or(section, |name| name.trim_end_matches(']').trim());
            values.extend(
                line.split_once('=')
                    .map(|(key, value)| ((section, key.trim()), value.trim())),
            );
        }
        let listing = values
            .get(&("", "openssl_conf"))
            .and_then(|start| values.get(&(*start, "providers")));
        let folder = self
            .target
            .variables
            .get("OPENSSL_MODULES")
            .map_or_else(|| format!("{}/ossl-modules", self.origin()), str::to_owned);
        let active = values.iter().filter(|((section, name), own)| {
            Some(section) == listing
                && !BUILT_IN.contains(name)
                && values
                    .get(&(**own, "activate"))
                    .is_some_and(|on| !matches!(*on, "0" | "no" | "false" | "off"))
        });
        let path = |name: &str, own: &str| {
            paths::join(
                &folder,
                &values
                    .get(&(own, "module"))
                    .map_or_else(|| format!("{name}.so"), |path| (*path).to_owned()),
            )
        };
        active
            .map(|((_, name), own)| path(name, own))
            .filter(|path| !path.contains('$'))
            .map(|path| self.named_by(file, vec![path]))
            .collect()
    }

    fn chosen(&self) -> Option<Listed> {
        let (role, why, names) = match self.variable() {
            Some((variable, value)) => (Role::Configured, format!("{variable} names it"), value),
            None => (
                Role::Recommended,
                "it is the plugin that is taken by default".to_owned(),
                self.list.default.as_deref()?,
            ),
        };
        // Qt takes `first:options;second`.
        let names = names.split(';').filter_map(|own| own.split(':').next());
        let patterns: Vec<String> = names
            .flat_map(|name| {
                self.patterns()
                    .into_iter()
                    .map(move |own| own.replace("{name}", name))
            })
            .collect();
        let found: Vec<String> = patterns
            .iter()
            .flat_map(|pattern| self.target.tree.glob(pattern))
            .collect();
        // Where the folder of the plugins is not found, it was set when the library was built.
        let expected = || {
            Some(vec![
                patterns
                    .iter()
                    .find(|own| self.target.tree.is_folder(paths::parent(own)))?
                    .replace('*', ""),
            ])
        };
        let is_anywhere = || {
            patterns.iter().any(|own| {
                !self
                    .target
                    .binaries
                    .named(&paths::file_name(own).replace('*', ""))
                    .is_empty()
            })
        };
        let absent = || {
            expected().or_else(|| {
                Some(vec![
                    patterns.last().filter(|_| !is_anywhere())?.replace('*', ""),
                ])
            })
        };
        Some(
            self.listed(
                Some(found)
                    .filter(|found| !found.is_empty())
                    .or_else(absent)?,
                role,
                why,
            ),
        )
    }
}
