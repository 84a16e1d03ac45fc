//! Finds the device code in an ELF file's data.

use std::borrow::Cow;

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::SHT_PROGBITS;

use super::bytes::{Bytes, ReadError, Result};
use super::layout::{Layout, section_span, span};
use crate::gpu::{self, DeviceCode, FoundContainers, Section, Source};

/// Reads no more of a file than the parsers ask for, in whole pages.
struct Pages<'a> {
    bytes: &'a dyn Bytes,
    start: u64,
    held: Cow<'a, [u8]>,
}

impl Source for Pages<'_> {
    type Error = ReadError;

    fn ahead(&mut self, offset: u64, wanted: usize) -> Result<&[u8]> {
        let left = self.bytes.size().saturating_sub(offset);
        if left == 0 {
            return Ok(&[]);
        }
        if offset < self.start
            || offset + left.min(wanted as u64) > self.start + self.held.len() as u64
        {
            self.held = self.bytes.get(offset, left.min(wanted.max(4096) as u64))?;
            self.start = offset;
        }
        Ok(&self.held[(offset - self.start) as usize..])
    }
}

/// `streamed` is what was found while the file went past.
pub fn read(layout: &Layout, streamed: Option<FoundContainers>) -> Result<Option<Box<DeviceCode>>> {
    let sections = data_sections(layout)?;
    let found = match streamed {
        Some(found) => found,
        None => search(layout.bytes, &sections)?,
    };
    Ok(gpu::assign(&found, &sections).map(Box::new))
}

fn search(bytes: &dyn Bytes, sections: &[Section]) -> Result<FoundContainers> {
    let mut found = FoundContainers::default();
    let mut pages = Pages {
        bytes,
        start: 0,
        held: Cow::Borrowed(&[]),
    };
    for section in sections {
        found.search(&mut pages, section.range.clone())?;
    }
    Ok(found)
}

/// The sections that are mapped and hold no machine code or, without section headers, whole segments.
fn data_sections(layout: &Layout) -> Result<Vec<Section>> {
    let headers = layout.sections()?;
    let mut sections = Vec::new();
    if headers.is_empty() {
        sections.extend(layout.segments(PT_LOAD).map(|segment| Section {
            name: String::new(),
            range: span(segment),
            alignment: 0,
        }));
    }
    for (name, header) in headers {
        if header.sh_type == SHT_PROGBITS && header.is_alloc() && !header.is_executable() {
            sections.push(Section {
                name,
                range: section_span(&header),
                alignment: header.sh_addralign,
            });
        }
    }
    sections.sort_by_key(|section| section.range.start);
    layout.separate(sections.iter_mut().map(|section| &mut section.range));
    Ok(sections)
}
