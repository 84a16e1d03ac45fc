//! What a run has to say.

mod changes;
mod listed;
pub mod size;
mod support;

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};

pub use changes::{Change, Changes, SizeChange};
pub use listed::{ListedAssumption, ListedGap};
pub use support::{CpuSupport, GpuCode, GpuSupport, Support};

use crate::judge::{Severity, Verdict};
use crate::loader::LoadKind;
use crate::simulate::Priority;

/// One of the program's own words. Under this name, serde does not try to borrow it from its input.
type Word = &'static str;

fn interned<'de, D: Deserializer<'de>>(input: D) -> Result<Word, D::Error> {
    Ok(ustr::ustr(&String::deserialize(input)?).as_str())
}

/// One cause, with all that it affects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    #[serde(deserialize_with = "interned")]
    pub rule: Word,
    pub severity: Severity,
    /// The same severity, with its reasons.
    pub verdict: Verdict,
    /// For an image with a command: whether the command was seen to come to it.
    pub is_reached_by_command: Option<bool>,
    pub priority: Priority,
    /// The file at fault, or the one that asks.
    pub path: String,
    /// The libraries, symbols, versions or interpreter that this cause leaves wanting.
    pub names: Vec<String>,
    pub message: String,
    /// The entry points that meet it.
    pub entries: Vec<String>,
    /// Best first.
    pub fixes: Vec<Fix>,
    /// Stays the same across version numbers and rebuilt layers.
    pub fingerprint: String,
    /// Every file that it affects, `path` first.
    pub files: Vec<String>,
    /// The package that owns `path`.
    pub package: Option<String>,
    /// The layer that put `path` there.
    pub layer: Option<String>,
    /// From the entry point to the load that goes wrong.
    pub chain: Vec<Link>,
    /// Further facts, as the text format prints them.
    pub details: Vec<Detail>,
    /// The search that went wrong, stage by stage.
    pub search: Vec<SearchStep>,
    /// Where wheels were linted as several installations, the ones that have it.
    pub builds: Vec<String>,
    pub identity: Identity,
}

/// What a finding is known by from one release to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub owner: String,
    pub names: BTreeSet<String>,
}

impl Finding {
    fn is_same_in_other_build(&self, other: &Self) -> bool {
        !self.builds.is_empty()
            && self.builds != other.builds
            && self.fingerprint == other.fingerprint
            && self.names == other.names
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub kind: LinkKind,
    pub fails: bool,
}

/// How the link before leads to this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    /// It is the first.
    Entry,
    Import,
    Load(LoadKind),
    /// A library that nothing loads is opened on its own.
    Alone,
}

impl LinkKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Import => "import",
            Self::Load(kind) => kind.name(),
            Self::Alone => "alone",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detail {
    #[serde(deserialize_with = "interned")]
    pub label: Word,
    pub text: String,
}

/// One place where a library was looked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchStep {
    pub stage: String,
    pub path: String,
    pub result: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fix {
    /// A command or an instruction.
    pub text: String,
    /// With it applied to the simulated target, the finding goes, no other appears, and its entry points work.
    pub checked: bool,
    /// The text's parts, where it has several.
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// What was read, in words.
    pub target: String,
    pub findings: Vec<Finding>,
    /// The folder of an environment.
    pub prefix: Option<String>,
    /// What was taken to be so without proof.
    pub assumptions: Vec<ListedAssumption>,
    /// What could not be judged.
    pub gaps: Vec<ListedGap>,
    /// How many gaps are left out because the baseline has them.
    pub gaps_in_baseline: usize,
    /// How many ELF files were read.
    pub elf_files: usize,
    /// How many processes were simulated.
    pub processes: usize,
    /// How many findings are left out because the baseline has them.
    pub in_baseline: usize,
    /// The configured ignores, and the entries of the baseline, that match nothing.
    pub unused_ignores: Vec<String>,
    pub support: Support,
    /// The wheels' files, each with the Python and machine that it was checked for.
    pub builds: Vec<String>,
    /// Whether what is unchecked fails the run.
    pub is_strict: bool,
    /// What `repair` did, with a label for each line.
    #[serde(skip)]
    pub repairs: Vec<(Word, String)>,
    /// For `diff`, whose `findings` are the new ones.
    #[serde(skip)]
    pub changes: Option<Changes>,
}

/// Adds a target's label to a list of them, unless it is there.
fn join_targets(labels: &mut String, label: String) {
    if labels.split("; ").any(|known| known == label) {
        return;
    }
    if !labels.is_empty() {
        labels.push_str("; ");
    }
    labels.push_str(&label);
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !known.contains(item));
    known.extend(more);
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// The gaps that `--strict` counts.
    pub fn counted_gaps(&self) -> impl Iterator<Item = &ListedGap> {
        self.gaps.iter().filter(|listed| listed.counts)
    }

    pub fn fails_on_unchecked(&self) -> bool {
        self.is_strict && self.counted_gaps().next().is_some()
    }

    /// Adds the report of another installation.
    pub fn merge(&mut self, other: Self) {
        join_targets(&mut self.target, other.target);
        self.prefix = other.prefix;
        for finding in other.findings {
            match self
                .findings
                .iter_mut()
                .find(|known| finding.is_same_in_other_build(known))
            {
                Some(known) => known.builds.extend(finding.builds),
                None => self.findings.push(finding),
            }
        }
        let known: BTreeSet<_> = self
            .assumptions
            .iter()
            .map(|listed| listed.assumption.clone())
            .collect();
        self.assumptions.extend(
            other
                .assumptions
                .into_iter()
                .filter(|listed| !known.contains(&listed.assumption)),
        );
        self.gaps.extend(other.gaps);
        // Of a gap that two installations share, the copy that counts is kept.
        self.gaps
            .sort_by(|a, b| a.gap.cmp(&b.gap).then(b.counts.cmp(&a.counts)));
        self.gaps.dedup_by(|a, b| a.gap == b.gap);
        add_new(&mut self.builds, other.builds);
        self.support.merge(other.support);
        self.elf_files += other.elf_files;
        self.processes += other.processes;
        self.sort();
    }

    pub fn sort(&mut self) {
        self.findings.sort_by(|a, b| {
            (b.severity, b.priority)
                .cmp(&(a.severity, a.priority))
                .then_with(|| (a.rule, &a.path, &a.names).cmp(&(b.rule, &b.path, &b.names)))
        });
    }
}
