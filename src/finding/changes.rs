//! What a release changes besides its findings.

use std::collections::BTreeMap;

use super::Finding;
use crate::text::numbers;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The old target, in words.
    pub old: String,
    /// The findings that are gone.
    pub mended: Vec<Finding>,
    /// Libraries that are added, dropped, or answered by another file or release.
    pub libraries: Vec<Change>,
    /// The lowest `glibc` and `CUDA` that will do, where they have moved.
    pub floors: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub name: String,
    /// `None` for what is added.
    pub old: Option<String>,
    /// `None` for what is dropped.
    pub new: Option<String>,
}

impl Changes {
    /// Each change with a label, the weightiest first.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines: Vec<_> =
            self.mended.iter().map(|finding| ("mended", format!("{}: {}", finding.rule, finding.message))).collect();
        for Change { name, old, new } in &self.floors {
            let [from, to] = [old, new].map(|floor| floor.as_deref().unwrap_or("none"));
            lines.push((
                if numbers(to) > numbers(from) { "raised" } else { "lowered" },
                format!("the {name} floor, from {from} to {to}"),
            ));
        }
        let mut libraries = Vec::new();
        // Libraries that stay in place and move with one package share a line.
        let mut upgrades = BTreeMap::<(&str, &str), Vec<&str>>::new();
        for Change { name, old, new } in &self.libraries {
            match (old, new) {
                (Some(old), Some(new)) => match (old.rsplit_once(" ("), new.rsplit_once(" (")) {
                    (Some((a, from)), Some((b, to))) if a == b => upgrades.entry((from, to)).or_default().push(name),
                    _ => libraries.push(("moved", format!("{name}: from {old} to {new}"))),
                },
                (None, Some(file)) => libraries.push(("added", format!("{name}: {file}"))),
                (Some(file), None) => libraries.push(("dropped", format!("{name}: {file}"))),
                (None, None) => {}
            }
        }
        libraries.sort();
        let upgrades = upgrades.iter().map(|((from, to), names)| {
            (
                "changed",
                format!(
                    "from {} to {}: {}",
                    from.trim_end_matches(')'),
                    to.trim_end_matches(')'),
                    crate::text::list(names, 4)
                ),
            )
        });
        lines.into_iter().chain(libraries).chain(upgrades).collect()
    }
}
