//! A report, as `docs/schema/lint.json` describes it.

use schemars::JsonSchema;
use serde::Serialize;

use super::Document;
use super::remarks::{Assumption, Gap};
use super::support::Code;
use crate::report::remarks::{self, Extent};
use crate::{finding, judge};

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// What was read, in words.
    target: &'a str,
    findings: Vec<Finding<'a>>,
    /// What was taken to be so without proof.
    assumptions: Vec<String>,
    /// The same, in parts.
    assumed: Vec<Assumption<'a>>,
    /// What could not be judged.
    unchecked: Vec<String>,
    /// The same, in parts, and with each file on its own.
    gaps: Vec<Gap<'a>>,
    /// How many ELF files were read.
    elf_files: usize,
    /// How many processes were simulated.
    processes: usize,
    /// How many findings are left out because the baseline has them.
    in_baseline: usize,
    /// The configured ignores, and the entries of the baseline, that match nothing.
    unused_ignores: &'a [String],
    /// For `diff`, whose `findings` are the new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes<'a>>,
}

/// One cause, with all that it affects.
#[derive(Serialize, JsonSchema)]
struct Finding<'a> {
    rule: &'static str,
    severity: Severity,
    /// Why it is no error, or that the configuration has set its level.
    reasons: Vec<&'static str>,
    /// For an image with a command: whether the command was seen to come to it.
    reached_by_command: Option<bool>,
    /// The file at fault, or the one that asks.
    path: &'a str,
    /// The libraries, symbols, versions or interpreter that this cause leaves wanting.
    names: &'a [String],
    message: &'a str,
    /// The entry points that meet it.
    entries: &'a [String],
    /// Best first.
    fixes: Vec<Fix<'a>>,
    /// Stays the same across version numbers and rebuilt layers.
    fingerprint: &'a str,
    /// Every file that it affects, `path` first.
    files: &'a [String],
    /// The package that owns `path`.
    package: Option<&'a str>,
    /// The layer that put `path` there.
    layer: Option<&'a str>,
    /// From the entry point to the load that goes wrong.
    chain: Vec<Link<'a>>,
    /// Further facts, as the text format prints them.
    details: Vec<Detail<'a>>,
    /// The search that went wrong, stage by stage.
    search: Vec<SearchStep<'a>>,
    /// Where wheels were linted as several installations, the ones that have it.
    builds: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Link<'a> {
    name: &'a str,
    /// How the link before it leads here: `entry`, `import`, `needed`, `dlopen`, `preload`, or `alone` for a
    /// library that nothing loads.
    kind: &'static str,
    fails: bool,
}

#[derive(Serialize, JsonSchema)]
struct Detail<'a> {
    label: &'static str,
    text: &'a str,
}

/// One place where a library was looked for.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Look")]
struct SearchStep<'a> {
    stage: &'a str,
    path: &'a str,
    result: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Fix<'a> {
    /// A command or an instruction.
    text: &'a str,
    /// With it applied to the simulated target, the finding goes, no other appears, and its entry points work.
    checked: bool,
}

#[derive(Serialize, JsonSchema)]
struct Changes<'a> {
    /// The old target, in words.
    old: &'a str,
    /// The findings that are gone.
    mended: Vec<Finding<'a>>,
    /// Libraries that are added, dropped, or answered by another file or release.
    libraries: Vec<Change<'a>>,
    /// The lowest `CPU`, `glibc`, `CUDA` and `driver` that will do, where they have moved. A GPU whose driver has moved
    /// further has a floor of its own, such as `sm_120 driver`.
    floors: Vec<Change<'a>>,
    /// The Python distributions that the old target had, and the new one has not.
    vanished_packages: &'a [String],
    /// The same for modules. A package that is gone stands for all of its own.
    vanished_modules: &'a [String],
    /// The packages whose unpacked size has changed, the greatest change first.
    sizes: Vec<SizeChange<'a>>,
    /// The GPUs that have other code than before.
    gpus: Vec<GpuChange>,
}

/// In bytes; zero where a side lacks the package.
#[derive(Serialize, JsonSchema)]
struct SizeChange<'a> {
    name: &'a str,
    old: u64,
    new: u64,
}

#[derive(Serialize, JsonSchema)]
struct GpuChange {
    arch: String,
    old: Code,
    new: Code,
}

#[derive(Serialize, JsonSchema)]
struct Change<'a> {
    name: &'a str,
    /// Null for what is added.
    old: Option<&'a str>,
    /// Null for what is dropped.
    new: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Note,
    Warning,
    Error,
}

impl Document for finding::Report {
    type Body<'a> = Report<'a>;

    fn body(&self) -> Report<'_> {
        Report {
            target: &self.target,
            findings: self.findings.iter().map(Finding::of).collect(),
            assumptions: remarks::assumed(self, Extent::Full),
            assumed: self.assumptions.iter().map(Assumption::of).collect(),
            unchecked: remarks::unchecked(self, Extent::Full),
            gaps: self.gaps.iter().map(Gap::of).collect(),
            elf_files: self.elf_files,
            processes: self.processes,
            in_baseline: self.in_baseline,
            unused_ignores: &self.unused_ignores,
            changes: self.changes.as_ref().map(Changes::of),
        }
    }
}

impl<'a> Finding<'a> {
    fn of(finding: &'a finding::Finding) -> Self {
        Self {
            rule: finding.rule,
            severity: match finding.severity {
                judge::Severity::Note => Severity::Note,
                judge::Severity::Warning => Severity::Warning,
                judge::Severity::Error => Severity::Error,
            },
            reasons: finding.verdict.explanation(),
            reached_by_command: finding.is_reached_by_command,
            path: &finding.path,
            names: &finding.names,
            message: &finding.message,
            entries: &finding.entries,
            fixes: finding
                .fixes
                .iter()
                .map(|fix| Fix {
                    text: &fix.text,
                    checked: fix.checked,
                })
                .collect(),
            fingerprint: &finding.fingerprint,
            files: &finding.files,
            package: finding.package.as_deref(),
            layer: finding.layer.as_deref(),
            chain: finding.chain.iter().map(link).collect(),
            details: finding
                .details
                .iter()
                .map(|detail| Detail {
                    label: detail.label,
                    text: &detail.text,
                })
                .collect(),
            search: finding.search.iter().map(step).collect(),
            builds: &finding.builds,
        }
    }
}

impl<'a> Changes<'a> {
    fn of(changes: &'a finding::Changes) -> Self {
        Self {
            old: &changes.old,
            mended: changes.mended.iter().map(Finding::of).collect(),
            libraries: changes.libraries.iter().map(change).collect(),
            floors: changes.all_floors().map(change).collect(),
            sizes: changes
                .sizes
                .iter()
                .map(|size| SizeChange {
                    name: &size.name,
                    old: size.old,
                    new: size.new,
                })
                .collect(),
            vanished_packages: &changes.vanished_packages,
            vanished_modules: &changes.vanished_modules,
            gpus: changes.gpus.iter().map(gpu).collect(),
        }
    }
}

fn link(link: &finding::Link) -> Link<'_> {
    Link {
        name: &link.name,
        kind: link.kind.name(),
        fails: link.fails,
    }
}

fn step(step: &finding::SearchStep) -> SearchStep<'_> {
    SearchStep {
        stage: &step.stage,
        path: &step.path,
        result: &step.result,
    }
}

fn change(change: &finding::Change) -> Change<'_> {
    Change {
        name: &change.name,
        old: change.old.as_deref(),
        new: change.new.as_deref(),
    }
}

fn gpu((gpu, [old, new]): &(finding::GpuSupport, [finding::GpuCode; 2])) -> GpuChange {
    GpuChange {
        arch: gpu.arch.to_string(),
        old: (*old).into(),
        new: (*new).into(),
    }
}
