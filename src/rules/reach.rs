//! What an image's command comes to.

use rustc_hash::FxHashSet;

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::model::TargetKind;
use crate::simulate::{Host, Priority};

pub struct CommandReach {
    /// The entry points that the command starts, directly or through its scripts.
    entries: FxHashSet<String>,
    /// The binaries and Python sources of those processes.
    files: FxHashSet<String>,
}

impl CommandReach {
    /// `None` where there is no command to ask: the target has none, or the user has named the entry points.
    pub fn of(diagnosis: &Diagnosis) -> Option<Self> {
        let target = diagnosis.target;
        if target.kind != TargetKind::Image
            || target.startup.command.words.is_empty()
            || !diagnosis.simulation.is_whole()
        {
            return None;
        }
        let command = diagnosis.simulation.command();
        let mut reach = Self {
            entries: FxHashSet::default(),
            files: FxHashSet::default(),
        };
        for launch in command
            .run
            .launches
            .iter()
            .chain(&command.health_check.launches)
        {
            // A venv's Python is known by its link, and a binary by its real path.
            reach.files.insert(paths::normalize(&launch.program));
            reach.files.extend(target.tree.real_path(&launch.program));
        }
        for trace in &diagnosis.traces {
            let is_launched =
                matches!(&trace.entry.host, Host::Program(path) if reach.files.contains(&**path));
            if trace.entry.is_command || (is_launched && !trace.entry.is_hosted()) {
                reach.entries.insert(trace.entry.name.to_string());
                reach
                    .files
                    .extend(trace.objects.iter().map(|object| object.path.to_string()));
                reach
                    .files
                    .extend(trace.sources.iter().map(ToString::to_string));
            }
        }
        Some(reach)
    }

    pub fn has_entry(&self, name: &str) -> bool {
        self.entries.contains(name)
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// A finding without an entry point is about a file alone.
    pub fn has_finding(&self, finding: &Finding) -> bool {
        if finding.priority == Priority::Command {
            return true;
        }
        if finding.entries.is_empty() {
            return finding.files.iter().any(|path| self.has_file(path));
        }
        finding.entries.iter().any(|name| self.has_entry(name))
    }
}
