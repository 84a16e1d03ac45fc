//! What device code means in the section where it lies, and whether a section holds more than was read.

use std::collections::BTreeMap;
use std::ops::Range;

use super::code::{DeviceCode, Embedding, Unit};
use super::find::{Container, FoundContainers, MOST_IMAGES, MOST_MATCHES};

/// A part of a file that may hold device code.
pub struct Section {
    /// Empty for a segment of a file without section headers.
    pub name: String,
    /// Empty where it has no bytes in the file.
    pub range: Range<u64>,
    pub alignment: u64,
}

const CUDA_CODE: &str = ".nv_fatbin";
const HIP_CODE: &str = ".hip_fatbin";
const RELOCATABLE: &str = "__nv_relfatbin";
/// The records that point HIP's runtime at the code, which newer releases of ROCm move to another file.
const HIP_RECORDS: &str = ".hipFatBinSegment";

impl Section {
    fn placement(&self) -> Embedding {
        match self.name.as_str() {
            "" | CUDA_CODE | HIP_CODE => Embedding::Registered,
            RELOCATABLE => Embedding::Relocatable,
            _ => Embedding::Data,
        }
    }

    /// Those of the file's containers that start in this section.
    fn containers<'f>(&self, found: &'f FoundContainers) -> &'f [Container] {
        let all = &found.containers;
        let first = all.partition_point(|container| container.range.start < self.range.start);
        let end = all.partition_point(|container| container.range.start < self.range.end);
        &all[first..end]
    }

    /// Whether it should hold nothing but containers, and they leave more of it than padding.
    fn has_unread_part(&self, found: &FoundContainers) -> bool {
        if self.placement() == Embedding::Data || self.name.is_empty() {
            return false;
        }
        // A compiler may end its data with a NUL, and then align what follows.
        let padding = self.alignment.max(16);
        let mut end = self.range.start;
        for container in self.containers(found) {
            if container.range.start.saturating_sub(end) > padding {
                return true;
            }
            end = container.range.end;
        }
        self.range.end.saturating_sub(end) > padding
    }
}

/// `None` for a file without device code. `sections` do not overlap.
pub fn assign(found: &FoundContainers, sections: &[Section]) -> Option<DeviceCode> {
    let units = units(found, sections);
    let unread = why_unread(found, sections);
    if units.is_empty() && unread.is_none() {
        return None;
    }
    let bytes = found.bytes.clone().into_iter().collect();
    Some(DeviceCode {
        units,
        bytes,
        unread,
    })
}

/// Groups the containers by their placement and their images.
fn units(found: &FoundContainers, sections: &[Section]) -> Vec<Unit> {
    let mut units = BTreeMap::new();
    for section in sections {
        let placement = section.placement();
        for Container { range, set } in section.containers(found) {
            let images = &found.sets[*set];
            let unit = units.entry((placement, images)).or_insert_with(|| Unit {
                images: images.clone(),
                placement,
                count: 0,
                smallest: range.clone(),
            });
            unit.count += 1;
            if range.end - range.start < unit.smallest.end - unit.smallest.start {
                unit.smallest = range.clone();
            }
        }
    }
    units
        .into_values()
        .filter(|unit| !unit.images.is_empty())
        .collect()
}

/// Why some of the file's device code is not known, if that is so.
fn why_unread(found: &FoundContainers, sections: &[Section]) -> Option<String> {
    if found.is_over_limit() {
        return Some(format!(
            "it is over the limit of {MOST_MATCHES} fat binaries or {MOST_IMAGES} kinds of image"
        ));
    }
    let has_hip_records = sections.iter().any(|section| section.name == HIP_RECORDS);
    let has_hip_code = sections
        .iter()
        .any(|section| section.name == HIP_CODE && !section.containers(found).is_empty());
    if has_hip_records && !has_hip_code {
        return Some(
            "it is in another file, such as a .kpack archive, or in a format that is not known"
                .to_owned(),
        );
    }
    let damaged = sections
        .iter()
        .rfind(|section| section.has_unread_part(found))?;
    Some(format!(
        "its section {} is damaged, or in a format that is not known",
        damaged.name
    ))
}
