//! The rules, one file or folder each. A rule reads the diagnosis and states facts; the judge picks the severity.
//!
//! To add one, write its `check` function, list it in [`ALL`], and write its page under `docs/rules`.

mod abi_mismatch;
mod broken_library;
mod cannot_start;
mod dangling_symlink;
mod driver_too_old;
mod duplicate_library;
mod executable_stack;
mod file_conflict;
mod load_order;
mod loose_requirement;
mod missing_interpreter;
mod missing_library;
mod missing_module;
mod missing_name;
mod missing_plugin;
mod missing_runtime_file;
mod missing_symbol_version;
mod missing_symlink;
mod needs_ld_library_path;
mod overridable_library;
mod shadowed_driver;
mod shadowed_library;
mod stale_ld_cache;
mod static_tls;
mod symbol_clash;
mod too_large;
mod undeclared_dependency;
mod undefined_symbol;
mod unreachable_library;
mod unsafe_search_path;
mod unsupported_cpu;
mod unsupported_gpu;
mod unsupported_python;
mod version_skew;
mod wrong_platform;

use anyhow::{Result, bail};

use super::FindingBuilder;
use super::policy::NameScope;
use crate::base::text;
use crate::diagnose::Diagnosis;

pub struct Rule {
    pub name: &'static str,
    /// Markdown: a title, a summary line, then why it matters, an example and the fix.
    pub text: &'static str,
    pub(super) check: fn(&Diagnosis) -> Vec<FindingBuilder>,
    pub(super) name_scope: NameScope,
}

macro_rules! rule {
    ($name:literal, $check:path) => {
        Rule {
            name: $name,
            text: include_str!(concat!("../../../docs/rules/", $name, ".md")),
            check: $check,
            name_scope: NameScope::OneFault,
        }
    };
}

pub const ALL: &[Rule] = &[
    rule!("missing-library", missing_library::check),
    rule!("unreachable-library", unreachable_library::check),
    rule!("missing-symlink", missing_symlink::check),
    rule!("dangling-symlink", dangling_symlink::check),
    rule!("broken-library", broken_library::check),
    rule!("missing-plugin", missing_plugin::check),
    rule!("missing-module", missing_module::check),
    rule!("stale-ld-cache", stale_ld_cache::check),
    rule!("cannot-start", cannot_start::check),
    rule!("missing-interpreter", missing_interpreter::check),
    rule!("load-order", load_order::check),
    rule!("needs-ld-library-path", needs_ld_library_path::check),
    rule!("shadowed-library", shadowed_library::check),
    rule!("overridable-library", overridable_library::check),
    rule!("version-skew", version_skew::check),
    rule!("missing-symbol-version", missing_symbol_version::check).each_name_is_a_fault(),
    rule!("undefined-symbol", undefined_symbol::check).each_name_is_a_fault(),
    rule!("static-tls", static_tls::check),
    rule!("duplicate-library", duplicate_library::check),
    rule!("symbol-clash", symbol_clash::check),
    rule!("abi-mismatch", abi_mismatch::check),
    rule!("file-conflict", file_conflict::check),
    rule!("undeclared-dependency", undeclared_dependency::check),
    rule!("loose-requirement", loose_requirement::check),
    rule!("wrong-platform", wrong_platform::check),
    rule!("executable-stack", executable_stack::check),
    rule!("unsafe-search-path", unsafe_search_path::check),
    rule!("shadowed-driver", shadowed_driver::check),
    rule!("driver-too-old", driver_too_old::check),
    rule!("unsupported-gpu", unsupported_gpu::check),
    rule!("missing-runtime-file", missing_runtime_file::check),
    rule!("missing-name", missing_name::check),
    rule!("unsupported-python", unsupported_python::check),
    rule!("unsupported-cpu", unsupported_cpu::check),
    rule!("too-large", too_large::check),
];

impl Rule {
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(rule) = ALL.iter().find(|rule| rule.name == name) {
            return Ok(rule);
        }
        match text::closest(name, ALL.iter().map(|rule| rule.name)) {
            Some(close) => bail!("there is no rule `{name}`; did you mean `{close}`?"),
            None => bail!("there is no rule `{name}`; `layoutlint explain` lists them"),
        }
    }

    pub fn summary(&self) -> &'static str {
        self.text.lines().nth(2).unwrap_or_default()
    }

    const fn each_name_is_a_fault(self) -> Self {
        Self {
            name_scope: NameScope::FaultPerName,
            ..self
        }
    }
}
