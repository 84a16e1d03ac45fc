//! Finds the device code in an ELF file's data.

use std::borrow::Cow;

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::SHT_PROGBITS;

use super::bytes::{Bytes, ReadError, Result};
use super::layout::{Layout, span};
use crate::gpu::{self, DeviceCode, Found, Section, Source};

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
            (self.start, self.held) = (
                offset,
                self.bytes.get(offset, left.min(wanted.max(4096) as u64))?,
            );
        }
        Ok(&self.held[(offset - self.start) as usize..])
    }
}

/// `streamed` is what was found while the file went past.
pub fn read(layout: &Layout, streamed: Option<Found>) -> Result<Option<Box<DeviceCode>>> {
    let sections = data_sections(layout)?;
    let found = match streamed {
        Some(found) => found,
        None => {
            let (mut found, mut pages) = (
                Found::default(),
                Pages {
                    bytes: layout.bytes,
                    start: 0,
                    held: (&[]).into(),
                },
            );
            sections
                .iter()
                .try_for_each(|section| found.search(&mut pages, section.range.clone()))?;
            found
        }
    };
    Ok(gpu::assign(&found, &sections).map(Box::new))
}

/// What is mapped and is no machine code or, without section headers, whole segments.
fn data_sections(layout: &Layout) -> Result<Vec<Section>> {
    let named = layout.sections()?;
    let data = named
        .iter()
        .filter(|(_, own)| own.sh_type == SHT_PROGBITS && own.is_alloc() && !own.is_executable());
    let mut sections: Vec<Section> = data
        .map(|(name, own)| {
            let range = own.sh_offset..own.sh_offset.saturating_add(own.sh_size);
            Section {
                name: name.clone(),
                range,
                alignment: own.sh_addralign,
            }
        })
        .collect();
    if named.is_empty() {
        sections.extend(layout.segments(PT_LOAD).map(|own| Section {
            name: String::new(),
            range: span(own),
            alignment: 0,
        }));
    }
    sections.sort_by_key(|section| section.range.start);
    layout.separate(sections.iter_mut().map(|section| &mut section.range));
    Ok(sections)
}
