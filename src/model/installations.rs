//! Sorts wheels into the sets that can be installed together.

use super::Wheel;

impl Wheel {
    fn fits_with(&self, other: &Self) -> bool {
        let python_fits = |a: &Self, b: &Self| match (a.tags.exact_python(), b.tags.exact_python())
        {
            (Some(own), Some(theirs)) => own == theirs,
            (Some(own), None) => b
                .tags
                .oldest_python()
                .is_none_or(|oldest| oldest.minor <= own.minor),
            (None, _) => true,
        };
        let arch_fits = self
            .tags
            .platform()
            .zip(other.tags.platform())
            .is_none_or(|(a, b)| a.arch == b.arch);
        let libc_fits = self
            .tags
            .only_libc()
            .zip(other.tags.only_libc())
            .is_none_or(|(a, b)| a == b);
        self.name != other.name
            && arch_fits
            && libc_fits
            && python_fits(self, other)
            && python_fits(other, self)
    }

    /// Every wheel under review is in at least one set, with the first build of each other project that fits.
    pub fn installations(wheels: &[Self]) -> Vec<Vec<Self>> {
        let mut anchors: Vec<usize> = (0..wheels.len())
            .filter(|at| wheels[*at].reviewed)
            .collect();
        anchors.sort_by_key(|at| {
            (
                wheels[*at].tags.exact_python().is_none(),
                wheels[*at].tags.platform().is_none(),
            )
        });
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for anchor in anchors {
            if sets.iter().any(|set| set.contains(&anchor)) {
                continue;
            }
            // Of another project's builds, one that no set has yet goes first, so that few sets cover all.
            let mut others: Vec<usize> = (0..wheels.len()).collect();
            others.sort_by_key(|at| {
                (
                    !wheels[*at].reviewed,
                    sets.iter().any(|set| set.contains(at)),
                )
            });
            let mut set = vec![anchor];
            for other in others {
                if set
                    .iter()
                    .all(|member| wheels[*member].fits_with(&wheels[other]))
                {
                    set.push(other);
                }
            }
            set.sort_unstable();
            sets.push(set);
        }
        sets.into_iter()
            .map(|set| set.into_iter().map(|at| wheels[at].clone()).collect())
            .collect()
    }
}
