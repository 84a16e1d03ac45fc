//! The plugins that configuration files and variables name.

mod chosen;
mod drivers;
mod glibc;
mod listed;
mod modules;
mod nginx;
mod openssl;
mod options;
mod php;
mod reader;
mod startup;

pub use chosen::serves_other_choice;
pub use startup::{invocation, open_modules};

use listed::Listed;
use reader::ListReader;

use super::trace::{Evidence, Step, Trace};
use crate::base::paths;
use crate::catalog::{ListFormat, PluginList};
use crate::elf::Libc;
use crate::loader::{Object, ObjectId};
use crate::model::Target;

/// One is enough to tell that the others have been taken out too.
const MOST_ABSENT_CHARSETS: usize = 1;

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
            plugins.extend(plugins_of(&ListReader {
                target,
                list,
                object,
            }));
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

fn plugins_of(reader: &ListReader) -> Vec<Listed> {
    match reader.list.format {
        ListFormat::Manifest => reader.one_from_each_file(ListReader::icd_manifest),
        ListFormat::Line => reader.one_from_each_file(ListReader::first_line),
        ListFormat::Nsswitch => reader.one_from_each_file(ListReader::name_services),
        ListFormat::Gconv => reader
            .files()
            .iter()
            .filter_map(|file| reader.absent_charset(file))
            .take(MOST_ABSENT_CHARSETS)
            .collect(),
        ListFormat::Openssl => reader.openssl_providers(),
        ListFormat::Fixed => vec![reader.fixed_plugin()],
        ListFormat::Chosen => Vec::from_iter(reader.chosen_plugin()),
        ListFormat::Each => reader.every_module(),
    }
}

/// The plugin that the step opens, where configuration is the reason.
pub fn listed_plugin(target: &Target, trace: &Trace, step: &Step) -> Option<Listed> {
    if step.context.evidence != Evidence::Configuration {
        return None;
    }
    // glibc makes some calls on the program's behalf.
    let program = trace.objects.get(ObjectId::PROGRAM)?;
    let mut plugins = of(target, trace.objects.get(step.caller)?);
    plugins.extend(of(target, program));
    plugins.extend(startup::of(target, program, &trace.entry));
    plugins
        .into_iter()
        .find(|plugin| plugin.names == step.names)
}
