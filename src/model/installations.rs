//! Sorts wheels into the sets that can be installed together, and finds the Python and the platform of each set.

use super::Wheel;
use crate::catalog::PythonApi;
use crate::elf::{Arch, Libc};
use crate::python::Version;

/// For wheels that suit any Python.
const USUAL_PYTHON: Version = Version {
    minor: 12,
    free_threaded: false,
};
/// Older tags are judged as manylinux2014, whose libraries every system still in use has.
const OLDEST_GLIBC: u64 = 17;
const OLDEST_MUSL: u64 = 1;

/// What a set of wheels stands on.
pub struct WheelPlatform {
    /// `None` where nothing names one.
    pub arch: Option<Arch>,
    pub libc: Libc,
    /// The minor number of the oldest release of that C library which all of them admit.
    pub minor: u64,
}

impl Wheel {
    /// Every wheel under review is in at least one set, with the first build of each other project that fits.
    pub fn installations(wheels: &[Self]) -> Vec<Vec<Self>> {
        // Each set grows from an anchor. The wheels with the most exact tags go first.
        let mut anchors: Vec<usize> = (0..wheels.len())
            .filter(|&index| wheels[index].reviewed)
            .collect();
        anchors.sort_by_key(|&index| {
            let tags = &wheels[index].tags;
            (tags.exact_python().is_none(), tags.platform().is_none())
        });
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for anchor in anchors {
            if !is_in_any(&sets, anchor) {
                sets.push(set_around(anchor, wheels, &sets));
            }
        }
        sets.into_iter()
            .map(|set| set.into_iter().map(|index| wheels[index].clone()).collect())
            .collect()
    }

    /// The Python that a set of wheels installs on.
    pub fn python_for(wheels: &[Self], preferred: Option<Version>) -> Version {
        if let Some(exact) = wheels.iter().find_map(|wheel| wheel.tags.exact_python()) {
            return exact;
        }
        let chosen = preferred
            .or_else(|| wheels.iter().find_map(Self::python_of_extensions))
            .unwrap_or_else(|| nearest_allowed_python(wheels));
        let floors = wheels.iter().filter_map(|wheel| wheel.tags.oldest_python());
        floors.fold(chosen, Version::max)
    }

    /// The machine, the C library and its minor release that a set of wheels stands on.
    pub fn platform_for(wheels: &[Self], preferred: Option<Arch>) -> WheelPlatform {
        let platform = wheels.iter().find_map(|wheel| wheel.tags.platform());
        let arch = platform.map(|platform| platform.arch).or(preferred);
        let libc = wheels
            .iter()
            .find_map(|wheel| wheel.tags.only_libc())
            .unwrap_or(Libc::Glibc);
        let oldest = match libc {
            Libc::Glibc => OLDEST_GLIBC,
            Libc::Musl => OLDEST_MUSL,
        };
        let tagged = wheels
            .iter()
            .filter_map(|wheel| wheel.tags.platform_on(libc)?.libc);
        let minor = tagged.map(|(_, minor)| minor).fold(oldest, u64::max);
        WheelPlatform { arch, libc, minor }
    }

    fn fits_with(&self, other: &Self) -> bool {
        let platforms = self.tags.platform().zip(other.tags.platform());
        let libcs = self.tags.only_libc().zip(other.tags.only_libc());
        self.name != other.name
            && platforms.is_none_or(|(a, b)| a.arch == b.arch)
            && libcs.is_none_or(|(a, b)| a == b)
            && self.suits_python_of(other)
            && other.suits_python_of(self)
    }

    /// Whether its tags admit the one Python that `other` is built for, if there is one.
    fn suits_python_of(&self, other: &Self) -> bool {
        let Some(python) = other.tags.exact_python() else {
            return true;
        };
        match self.tags.exact_python() {
            Some(exact) => exact == python,
            None => self
                .tags
                .oldest_python()
                .is_none_or(|oldest| oldest.minor <= python.minor),
        }
    }
}

fn is_in_any(sets: &[Vec<usize>], index: usize) -> bool {
    sets.iter().any(|set| set.contains(&index))
}

/// The indices of the anchor and of the wheels that are installed with it.
fn set_around(anchor: usize, wheels: &[Wheel], earlier_sets: &[Vec<usize>]) -> Vec<usize> {
    // Of another project's builds, one that no set has yet goes first, so that few sets cover all.
    let mut candidates: Vec<usize> = (0..wheels.len()).collect();
    candidates.sort_by_key(|&index| (!wheels[index].reviewed, is_in_any(earlier_sets, index)));
    let mut set = vec![anchor];
    for candidate in candidates {
        if set
            .iter()
            .all(|&member| wheels[member].fits_with(&wheels[candidate]))
        {
            set.push(candidate);
        }
    }
    set.sort_unstable();
    set
}

/// Of the releases that every `Requires-Python` allows, the nearest to the usual one.
fn nearest_allowed_python(wheels: &[Wheel]) -> Version {
    let releases = PythonApi::get().releases().iter().copied();
    releases
        .filter(|&python| !python.free_threaded && wheels.iter().all(|wheel| wheel.allows(python)))
        .min_by_key(|python| python.minor.abs_diff(USUAL_PYTHON.minor))
        .unwrap_or(USUAL_PYTHON)
}
