//! What a release changes besides its findings.

use std::collections::BTreeMap;

use super::{Finding, GpuCode, GpuSupport, Support};
use crate::base::bytes;
use crate::base::text::{self, numbers};
use crate::catalog::GpuArch;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The old target, in words.
    pub old: String,
    /// The findings that are gone.
    pub mended: Vec<Finding>,
    /// Libraries that are added, dropped, or answered by another file or release.
    pub libraries: Vec<Change>,
    /// The lowest `glibc`, `CUDA` and `driver` that will do, where they have moved.
    pub floors: Vec<Change>,
    /// The same for the lowest CPU of each architecture.
    pub cpu_floors: Vec<CpuMove>,
    /// The Python distributions and modules that the old target had, and the new one has not.
    pub vanished_packages: Vec<String>,
    pub vanished_modules: Vec<String>,
    /// The packages whose unpacked size has changed, by the size of the change.
    pub sizes: Vec<SizeChange>,
    /// The GPUs that have other code than before.
    pub gpus: Vec<(GpuSupport, [GpuCode; 2])>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub name: String,
    /// `None` for what is added.
    pub old: Option<String>,
    /// `None` for what is dropped.
    pub new: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CpuMove {
    pub change: Change,
    /// Some CPU that ran the old release does not run the new.
    pub is_raised: bool,
}

#[derive(Clone, Debug)]
pub struct SizeChange {
    pub name: String,
    /// Zero for what is added.
    pub old: u64,
    pub new: u64,
}

/// Smaller changes come with every release, and get no line.
const NOTABLE_BYTES: u64 = 100_000;

fn size_lines(sizes: &[SizeChange]) -> Vec<(&'static str, String)> {
    let mut grown = Vec::new();
    let mut shrunk = Vec::new();
    for SizeChange { name, old, new } in sizes {
        let words = format!(
            "{name} by {} to {}",
            bytes::shown(old.abs_diff(*new)),
            bytes::shown(*new)
        );
        match old.abs_diff(*new) {
            0..NOTABLE_BYTES => {}
            _ if new > old => grown.push(words),
            _ => shrunk.push(words),
        }
    }
    let lines = [("grew", grown), ("shrank", shrunk)].into_iter();
    lines
        .filter(|(_, words)| !words.is_empty())
        .map(|(label, words)| (label, text::list(&words, 5)))
        .collect()
}

/// The drivers that one GPU needs in both releases.
struct DriverMove<'a> {
    arch: &'a GpuArch,
    old: &'a String,
    new: &'a String,
}

impl Changes {
    pub fn compare_cpus(&mut self, old: &Support, new: &Support) {
        for after in &new.cpus {
            let Some(before) = old.cpus.iter().find(|cpu| cpu.arch == after.arch) else {
                continue;
            };
            let is_raised = after.needs_more_than(before);
            if is_raised || before.needs_more_than(after) {
                let change = Change {
                    name: "CPU".to_owned(),
                    old: Some(before.to_string()),
                    new: Some(after.to_string()),
                };
                self.cpu_floors.push(CpuMove { change, is_raised });
            }
        }
    }

    pub fn all_floors(&self) -> impl Iterator<Item = &Change> {
        let cpus = self.cpu_floors.iter().map(|cpu| &cpu.change);
        cpus.chain(&self.floors)
    }

    pub fn compare_gpus(&mut self, old: &Support, new: &Support) {
        let mut rows: Vec<&GpuSupport> = new.gpus.iter().chain(&old.gpus).collect();
        rows.sort_by_cached_key(|row| row.arch.rank());
        rows.dedup_by_key(|row| &row.arch);
        let mut drivers = Vec::new();
        for row in rows {
            let before = old.gpus.iter().find(|other| other.arch == row.arch);
            let after = new.gpus.iter().find(|other| other.arch == row.arch);
            let old_code = before.map_or(GpuCode::None, |row| row.code);
            let new_code = after.map_or(GpuCode::None, |row| row.code);
            if old_code != new_code {
                self.gpus.push((row.clone(), [old_code, new_code]));
            }
            if let Some(old) = before.and_then(|row| row.driver.as_ref())
                && let Some(new) = after.and_then(|row| row.driver.as_ref())
            {
                drivers.push(DriverMove {
                    arch: &row.arch,
                    old,
                    new,
                });
            }
        }
        self.compare_drivers(&drivers);
    }

    /// The lowest driver of all, and then each GPU whose own has moved beyond that.
    fn compare_drivers(&mut self, drivers: &[DriverMove]) {
        let old_lowest = drivers
            .iter()
            .map(|gpu| gpu.old)
            .min_by_key(|driver| numbers(driver));
        let new_lowest = drivers
            .iter()
            .map(|gpu| gpu.new)
            .min_by_key(|driver| numbers(driver));
        if old_lowest != new_lowest {
            self.floors.push(Change {
                name: "driver".to_owned(),
                old: old_lowest.cloned(),
                new: new_lowest.cloned(),
            });
        }
        for gpu in drivers {
            if gpu.old != gpu.new && Some(gpu.new) != new_lowest {
                let name = format!("{} driver", gpu.arch);
                self.floors.push(Change {
                    name,
                    old: Some(gpu.old.clone()),
                    new: Some(gpu.new.clone()),
                });
            }
        }
    }

    /// Each change with a label, the weightiest first.
    pub fn lines(&self) -> Vec<LabelledLine> {
        let mut lines = Vec::new();
        for finding in &self.mended {
            lines.push(("mended", format!("{}: {}", finding.rule, finding.message)));
        }
        lines.extend(
            self.gpus
                .iter()
                .map(|(gpu, [old, new])| gpu_line(gpu, *old, *new)),
        );
        for (noun, names) in [
            ("package", &self.vanished_packages),
            ("module", &self.vanished_modules),
        ] {
            if !names.is_empty() {
                lines.push((
                    "vanished",
                    format!(
                        "{}: {}",
                        text::count(names.len(), noun),
                        text::list(names, 12)
                    ),
                ));
            }
        }
        for cpu in &self.cpu_floors {
            lines.push(floor_line(&cpu.change, cpu.is_raised));
        }
        for floor in &self.floors {
            let is_raised = floor.new.as_deref().map(numbers) > floor.old.as_deref().map(numbers);
            lines.push(floor_line(floor, is_raised));
        }
        lines.extend(size_lines(&self.sizes));
        lines.extend(library_lines(&self.libraries));
        lines
    }
}

/// A label and a text.
type LabelledLine = (&'static str, String);

fn gpu_line(gpu: &GpuSupport, old: GpuCode, new: GpuCode) -> LabelledLine {
    let label = if new > old { "gained" } else { "lost" };
    let code = match old.min(new) {
        GpuCode::None => format!("{} code", old.max(new)),
        GpuCode::Jit | GpuCode::Native => "native code, beyond JIT,".to_owned(),
    };
    if gpu.names.is_empty() {
        return (label, format!("{code} for {}", gpu.arch));
    }
    (
        label,
        format!("{code} for {} ({})", gpu.arch, gpu.names.join(", ")),
    )
}

fn floor_line(change: &Change, is_raised: bool) -> LabelledLine {
    let from = change.old.as_deref().unwrap_or("none");
    let to = change.new.as_deref().unwrap_or("none");
    let label = if is_raised { "raised" } else { "lowered" };
    (
        label,
        format!("the {} floor, from {from} to {to}", change.name),
    )
}

fn library_lines(changes: &[Change]) -> Vec<LabelledLine> {
    let mut lines = Vec::new();
    // Libraries that stay in place and move with one package share a line.
    let mut upgrades = BTreeMap::<(&str, &str), Vec<&str>>::new();
    for Change { name, old, new } in changes {
        match (old, new) {
            (Some(old), Some(new)) => match releases_at_one_path(old, new) {
                Some(releases) => upgrades.entry(releases).or_default().push(name),
                None => lines.push(("moved", format!("{name}: from {old} to {new}"))),
            },
            (None, Some(file)) => lines.push(("added", format!("{name}: {file}"))),
            (Some(file), None) => lines.push(("dropped", format!("{name}: {file}"))),
            (None, None) => {}
        }
    }
    lines.sort();
    for ((from, to), names) in upgrades {
        let from = from.trim_end_matches(')');
        let to = to.trim_end_matches(')');
        lines.push((
            "changed",
            format!("from {from} to {to}: {}", text::list(&names, 4)),
        ));
    }
    lines
}

/// Both are written `PATH (RELEASE)`.
fn releases_at_one_path<'a>(old: &'a str, new: &'a str) -> Option<(&'a str, &'a str)> {
    let (old_path, old_release) = old.rsplit_once(" (")?;
    let (new_path, new_release) = new.rsplit_once(" (")?;
    (old_path == new_path).then_some((old_release, new_release))
}
