//! What a release changes besides its findings.

use std::collections::BTreeMap;

use super::{Finding, GpuCode, GpuSupport, Support};
use crate::base::text::numbers;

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

impl Changes {
    pub fn compare_gpus(&mut self, old: &Support, new: &Support) {
        let mut all: Vec<&GpuSupport> = new.gpus.iter().chain(&old.gpus).collect();
        all.sort_by_cached_key(|row| row.arch.rank());
        all.dedup_by_key(|row| &row.arch);
        let mut drivers = Vec::new();
        for row in all {
            let sides = [old, new].map(|side| side.gpus.iter().find(|own| own.arch == row.arch));
            let code = sides.map(|side| side.map_or(GpuCode::None, |own| own.code));
            self.gpus
                .extend((code[0] != code[1]).then(|| (row.clone(), code)));
            if let [Some(old), Some(new)] =
                sides.map(|side| side.and_then(|own| own.driver.as_ref()))
            {
                drivers.push((&row.arch, [old, new]));
            }
        }
        // Of the GPUs that both have code for: the lowest floor, then each GPU whose own has moved beyond that.
        let lowest = [0, 1].map(|side| {
            drivers
                .iter()
                .map(|(_, own)| own[side])
                .min_by_key(|own| numbers(own))
        });
        let change = |name: String, [old, new]: [Option<&String>; 2]| Change {
            name,
            old: old.cloned(),
            new: new.cloned(),
        };
        self.floors
            .extend((lowest[0] != lowest[1]).then(|| change("driver".to_owned(), lowest)));
        let apart = drivers
            .iter()
            .filter(|(_, [old, new])| old != new && Some(*new) != lowest[1]);
        self.floors
            .extend(apart.map(|(arch, own)| change(format!("{arch} driver"), own.map(Some))));
    }

    /// Each change with a label, the weightiest first.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines: Vec<_> = self
            .mended
            .iter()
            .map(|finding| ("mended", format!("{}: {}", finding.rule, finding.message)))
            .collect();
        for (gpu, [old, new]) in &self.gpus {
            let names = if gpu.names.is_empty() {
                String::new()
            } else {
                format!(" ({})", gpu.names.join(", "))
            };
            let code = if [old, new].contains(&&GpuCode::None) {
                format!("{} code", old.max(new))
            } else {
                "native code, beyond JIT,".to_owned()
            };
            lines.push((
                if new > old { "gained" } else { "lost" },
                format!("{code} for {}{names}", gpu.arch),
            ));
        }
        for Change { name, old, new } in &self.floors {
            let [from, to] = [old, new].map(|floor| floor.as_deref().unwrap_or("none"));
            lines.push((
                if numbers(to) > numbers(from) {
                    "raised"
                } else {
                    "lowered"
                },
                format!("the {name} floor, from {from} to {to}"),
            ));
        }
        let mut libraries = Vec::new();
        // Libraries that stay in place and move with one package share a line.
        let mut upgrades = BTreeMap::<(&str, &str), Vec<&str>>::new();
        for Change { name, old, new } in &self.libraries {
            match (old, new) {
                (Some(old), Some(new)) => match (old.rsplit_once(" ("), new.rsplit_once(" (")) {
                    (Some((a, from)), Some((b, to))) if a == b => {
                        upgrades.entry((from, to)).or_default().push(name)
                    }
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
                    crate::base::text::list(names, 4)
                ),
            )
        });
        lines.into_iter().chain(libraries).chain(upgrades).collect()
    }
}
