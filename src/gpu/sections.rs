//! What device code means in the section where it lies, and whether a section holds more than was read.

use std::collections::BTreeMap;
use std::ops::Range;

use super::code::{DeviceCode, Embedding, Unit};
use super::find::{Found, MOST_IMAGES, MOST_MATCHES};

/// A part of a file that may hold device code.
pub struct Section {
    /// Empty for a segment of a file without section headers.
    pub name: String,
    /// Empty where it has no bytes in the file.
    pub range: Range<u64>,
    pub alignment: u64,
}

const CODE: [&str; 2] = [".nv_fatbin", ".hip_fatbin"];
const RELOCATABLE: &str = "__nv_relfatbin";
/// The records that point HIP's runtime at the code, which newer releases of ROCm move to another file.
const HIP_RECORDS: &str = ".hipFatBinSegment";

impl Section {
    fn placement(&self) -> Embedding {
        match self.name.as_str() {
            name if name.is_empty() || CODE.contains(&name) => Embedding::Registered,
            RELOCATABLE => Embedding::Relocatable,
            _ => Embedding::Data,
        }
    }

    /// Whether `ranges` leave more of it than padding.
    fn has_gap(&self, ranges: &[(Range<u64>, usize)]) -> bool {
        let ends = [self.range.start]
            .into_iter()
            .chain(ranges.iter().map(|(range, _)| range.end));
        let starts = ranges
            .iter()
            .map(|(range, _)| range.start)
            .chain([self.range.end]);
        // A compiler may end its data with a NUL, and then align what follows.
        ends.zip(starts)
            .any(|(end, start)| start.saturating_sub(end) > self.alignment.max(16))
    }
}

/// `None` for a file without device code. `sections` do not overlap.
pub fn assign(found: &Found, sections: &[Section]) -> Option<DeviceCode> {
    let (mut units, mut unread, mut has_hip) = (BTreeMap::<_, Unit>::new(), None, false);
    for section in sections {
        let place = |offset| {
            found
                .ranges
                .partition_point(|(range, _)| range.start < offset)
        };
        let (ranges, placement) = (
            &found.ranges[place(section.range.start)..place(section.range.end)],
            section.placement(),
        );
        has_hip |= section.name == CODE[1] && !ranges.is_empty();
        if placement != Embedding::Data && !section.name.is_empty() && section.has_gap(ranges) {
            unread = Some(format!(
                "its section {} is damaged, or in a format that is not known",
                section.name
            ));
        }
        for (range, images) in ranges.iter().map(|(range, set)| (range, &found.sets[*set])) {
            let new = || Unit {
                images: images.clone(),
                placement,
                count: 0,
                smallest: range.clone(),
            };
            let unit = units.entry((placement, images)).or_insert_with(new);
            unit.count += 1;
            if range.end - range.start < unit.smallest.end - unit.smallest.start {
                unit.smallest = range.clone();
            }
        }
    }
    if found.is_over_limit() {
        unread = Some(format!(
            "it is over the limit of {MOST_MATCHES} fat binaries or {MOST_IMAGES} kinds of image"
        ));
    } else if !has_hip && sections.iter().any(|section| section.name == HIP_RECORDS) {
        unread = Some(
            "it is in another file, such as a .kpack archive, or in a format that is not known"
                .to_owned(),
        );
    }
    let units: Vec<Unit> = units
        .into_values()
        .filter(|unit| !unit.images.is_empty())
        .collect();
    (!units.is_empty() || unread.is_some()).then_some(DeviceCode { units, unread })
}
