//! The ways in which the import of an extension module fails although the loader has no complaint.

use crate::base::text::Name;
use crate::base::{paths, text};
use crate::catalog::Bound;
use crate::loader::{ObjectId, Process};
use crate::model::Python;
use crate::python::Version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportFailure {
    /// No file serves this Python. `importer` is the file that asks.
    NoFile {
        importer: Name,
    },
    NoInitFunction,
    /// Python code lacks something that is not native. The step is named after that.
    Code(CodeFault),
    /// Python code asks a library for a function that it lacks. The step is named after the function.
    NoFunction {
        importer: Name,
        library: Name,
    },
    /// The installed release, whose package starts with the file `installed`, is beyond what the module allows.
    NumPy {
        installed: String,
        bound: Bound,
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeFault {
    pub lack: Lack,
    /// The module, name, distribution or path that is lacking, or the class of the exception.
    pub name: String,
    /// The file that asks, with its line unless that is 0.
    pub file: Name,
    pub line: u32,
    /// The class and the message of what ends the import.
    pub exception: String,
    /// Something that was not followed may make or install it first.
    pub may_be_made: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lack {
    Module,
    Metadata,
    /// Within this module.
    Name(String),
    File,
    /// The source cannot be compiled.
    Syntax,
    /// This file or folder is closed to the user.
    Rights(String),
    /// Nothing is known to be lacking: the code refuses to run.
    Consent,
}

impl ImportFailure {
    /// The class and the message of what Python raises.
    pub fn exception(&self, module: &str) -> (&'static str, String) {
        match self {
            Self::NoFile { .. } => ("ModuleNotFoundError", format!("No module named '{module}'")),
            Self::NoInitFunction => {
                let function = init_function("PyInit", module);
                (
                    "ImportError",
                    format!("dynamic module does not define module export function ({function})"),
                )
            }
            Self::NoFunction { library, .. } => (
                "AttributeError",
                format!("{library}: undefined symbol: {module}"),
            ),
            Self::Code(fault) => ("Exception", fault.exception.clone()),
            Self::NumPy { message, .. } => ("ImportError", message.clone()),
        }
    }

    /// What goes wrong once the file of `module` is loaded as `object`.
    pub(super) fn after_load(
        process: &Process,
        python: &Python,
        module: &str,
        object: ObjectId,
    ) -> Option<Self> {
        if !has_init_function(process, python.version, module, object) {
            return Some(Self::NoInitFunction);
        }
        Self::against_numpy(process, python, object)
    }

    /// The failure of a module that was built for other releases of NumPy than the installed one.
    pub(super) fn against_numpy(
        process: &Process,
        python: &Python,
        object: ObjectId,
    ) -> Option<Self> {
        let target = process.target;
        let elf = &process.objects[object].elf;
        let numpy = &target.catalog.numpy;
        if !numpy.is_needed_by(elf) {
            return None;
        }
        let installed = python
            .sites
            .iter()
            .map(|site| format!("{site}/{}/__init__.py", numpy.package))
            .find(|path| target.tree.file(path).is_some())?;
        // Debian puts an epoch before the release.
        let release = text::numbers(target.owner(&installed)?.version.rsplit(':').next()?);
        if release.is_empty() {
            return None;
        }
        let bound = numpy.bound_broken_by(elf, &release)?;
        Some(Self::NumPy {
            installed,
            bound,
            message: numpy.message.clone(),
        })
    }
}

/// The name of a module's `PyInit` or `PyModExport` function.
pub fn init_function(hook: &str, module: &str) -> String {
    let name = module.rsplit('.').next().unwrap_or_default();
    if !name.is_ascii()
        && let Ok(encoded) = punycode::encode(name)
    {
        return format!("{hook}U_{}", encoded.replace('-', "_"));
    }
    format!("{hook}_{}", name.replace('-', "_"))
}

fn has_init_function(process: &Process, python: Version, module: &str, object: ObjectId) -> bool {
    const FIRST_WITH_EXPORT_HOOK: u32 = 15;
    let hooks: &[&str] = if python.minor >= FIRST_WITH_EXPORT_HOOK {
        &["PyInit", "PyModExport"]
    } else {
        &["PyInit"]
    };
    // A module may be registered under another name than that of its file, by which it is initialised.
    let file_name = paths::file_name(&process.objects[object].path);
    let file_stem = file_name.split('.').next().unwrap_or_default();
    hooks
        .iter()
        .flat_map(|hook| [module, file_stem].map(|name| init_function(hook, name)))
        .any(|function| process.dlsym(Some(object), &function))
}

#[cfg(test)]
mod tests {
    use super::init_function;

    #[test]
    fn names_beyond_ascii_are_written_in_punycode() {
        assert_eq!(init_function("PyInit", "geo._fast"), "PyInit__fast");
        assert_eq!(
            init_function("PyInit", "geo.lančmít"),
            "PyInitU_lanmt_2sa6t"
        );
        assert_eq!(
            init_function("PyModExport", "スパム"),
            "PyModExportU_zck5b2b"
        );
    }
}
