//! One file a rule: diagnosis in, findings out. A rule's text is its page under `docs/rules`.

mod abi_mismatch;
mod assumptions;
mod broken_library;
mod builder;
mod cannot_start;
mod cxx;
mod dangling_symlink;
mod describe;
mod device_code;
mod driver_requirement;
mod driver_too_old;
mod duplicate_library;
mod executable_stack;
mod file_conflict;
mod gaps;
mod host_driver;
mod identity;
mod load_order;
mod loose_requirement;
mod machine;
mod missing_interpreter;
mod missing_library;
mod missing_module;
mod missing_plugin;
mod missing_runtime_file;
mod missing_symbol_version;
mod missing_symlink;
mod needs_ld_library_path;
mod other_pythons;
mod overridable_library;
mod policy;
mod reach;
mod remedy;
mod shadowed_driver;
mod shadowed_library;
mod stale_ld_cache;
mod static_tls;
mod symbol_clash;
mod undeclared_dependency;
mod undefined_symbol;
mod unreachable_library;
mod unsafe_search_path;
mod unsupported_gpu;
mod version_skew;
mod wrong_platform;

use anyhow::{Result, bail};

pub use builder::{FindingBuilder, Group};
pub use describe::{file, looks, stage_name};
pub use policy::{Ignore, Level, Policy};
pub use remedy::{Reach, Remedy};

use crate::base::text;
use crate::diagnose::{Diagnosis, gpu};
use crate::finding::{Finding, Report};
use crate::model::TargetKind;

pub struct Rule {
    pub name: &'static str,
    /// Markdown: a title, a summary line, then why it matters, an example and the fix.
    pub text: &'static str,
    check: fn(&Diagnosis) -> Vec<FindingBuilder>,
}

macro_rules! rule {
    ($name:literal, $check:path) => {
        Rule {
            name: $name,
            text: include_str!(concat!("../../docs/rules/", $name, ".md")),
            check: $check,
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
    rule!("missing-symbol-version", missing_symbol_version::check),
    rule!("undefined-symbol", undefined_symbol::check),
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
];

impl Rule {
    pub fn named(name: &str) -> Result<&'static Self> {
        match (
            ALL.iter().find(|rule| rule.name == name),
            text::closest(name, ALL.iter().map(|rule| rule.name)),
        ) {
            (Some(rule), _) => Ok(rule),
            (None, Some(close)) => bail!("there is no rule `{name}`; did you mean `{close}`?"),
            (None, None) => bail!("there is no rule `{name}`; `layoutlint explain` lists them"),
        }
    }

    pub fn summary(&self) -> &'static str {
        self.text.lines().nth(2).unwrap_or_default()
    }
}

/// What every rule finds and the policy lets through, with one group for each cause.
pub fn check(diagnosis: &Diagnosis, policy: &Policy) -> Vec<Group> {
    let target = diagnosis.target;
    let groups = ALL.iter().flat_map(|rule| {
        let each_name = matches!(rule.name, "undefined-symbol" | "missing-symbol-version");
        let mut parts = Vec::new();
        for part in (rule.check)(diagnosis) {
            let Some(verdict) = part.verdict() else {
                continue;
            };
            let path = target.show(&part.path);
            if let Some(severity) =
                policy.weigh(rule.name, &path, &part.names, each_name, verdict.severity)
            {
                parts.push(builder::Judged {
                    part,
                    verdict: verdict.at_level(severity),
                });
            }
        }
        builder::group(target, rule.name, parts)
    });
    groups.collect()
}

pub fn report(diagnosis: &Diagnosis, mut findings: Vec<Finding>) -> Report {
    let reach = reach::CommandReach::of(diagnosis);
    for finding in &mut findings {
        finding.is_reached_by_command = reach.as_ref().map(|reach| reach.has_finding(finding));
    }
    let target = diagnosis.target;
    let given = target
        .provenance
        .wheels
        .iter()
        .filter(|wheel| wheel.reviewed && !wheel.is_fetched);
    let builds = given.filter_map(|wheel| Some((wheel, target.pythons.first()?)));
    let mut report = Report {
        target: target.provenance.label.clone(),
        findings,
        prefix: (target.kind == TargetKind::Environment).then(|| target.scope.root.clone()),
        assumptions: assumptions::list(diagnosis),
        gaps: gaps::list(diagnosis, reach.as_ref()),
        elf_files: target.binaries.count,
        processes: diagnosis.traces.len(),
        support: gpu::support(diagnosis),
        builds: builds
            .map(|(wheel, python)| {
                format!(
                    "{} on Python {}, {}",
                    wheel.file_name(),
                    python.version,
                    target.arch
                )
            })
            .collect(),
        ..Report::default()
    };
    report.sort();
    report
}
