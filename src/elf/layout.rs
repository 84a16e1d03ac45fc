//! Where things lie in an ELF file: its header, segments and sections.

use std::borrow::Cow;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::{
    PT_DYNAMIC, PT_GNU_EH_FRAME, PT_INTERP, PT_LOAD, PT_NOTE, ProgramHeader,
};
use goblin::elf::section_header::{SHT_PROGBITS, SectionHeader};

use super::arch::Arch;
use super::bytes::{Bytes, ReadError, Result, short_string_at};
use crate::base::text::decode;

pub const MAGIC: &[u8] = b"\x7fELF";

/// Files up to this size are held whole while they are read.
pub const SMALL: u64 = 32 << 20;

pub struct Layout<'a> {
    pub bytes: &'a dyn Bytes,
    pub arch: Arch,
    pub header: Header,
    pub segments: Vec<ProgramHeader>,
}

/// Reads the header alone, which is all that a loader sees of a file for another machine.
pub fn read_header(head: &[u8]) -> Result<(Arch, Header)> {
    let header = goblin::elf::Elf::parse_header(head)
        .map_err(|_| ReadError::Malformed("its ELF header is damaged"))?;
    let wide = header.e_ident[header::EI_CLASS] == header::ELFCLASS64;
    let big_endian = header.e_ident[header::EI_DATA] == header::ELFDATA2MSB;
    Ok((
        Arch {
            machine: header.e_machine,
            wide,
            big_endian,
        },
        header,
    ))
}

fn context(arch: Arch) -> Ctx {
    let container = if arch.wide {
        Container::Big
    } else {
        Container::Little
    };
    Ctx::new(
        container,
        if arch.big_endian {
            Endian::Big
        } else {
            Endian::Little
        },
    )
}

impl<'a> Layout<'a> {
    pub fn read(bytes: &'a dyn Bytes, arch: Arch, header: Header) -> Result<Self> {
        let size = ProgramHeader::size(context(arch));
        let count = usize::from(header.e_phnum);
        if usize::from(header.e_phentsize) != size {
            return Err(ReadError::Malformed(
                "its program headers have the wrong size",
            ));
        }
        let table = bytes.get(header.e_phoff, (size * count) as u64)?;
        let segments = ProgramHeader::parse(&table, 0, count, context(arch))
            .map_err(|_| ReadError::Malformed("its program headers are damaged"))?;
        Ok(Self {
            bytes,
            arch,
            header,
            segments,
        })
    }

    pub fn segments(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader> {
        self.segments
            .iter()
            .filter(move |segment| segment.p_type == kind)
    }

    pub fn contents(&self, segment: &ProgramHeader) -> Result<Cow<'a, [u8]>> {
        self.bytes.get(segment.p_offset, segment.p_filesz)
    }

    /// The file offset of an address, and how many bytes of its segment follow.
    fn locate(&self, address: u64) -> Result<(u64, u64)> {
        for segment in self.segments(PT_LOAD) {
            if let Some(skip) = address.checked_sub(segment.p_vaddr)
                && skip < segment.p_filesz
                && let Some(offset) = segment.p_offset.checked_add(skip)
            {
                return Ok((offset, segment.p_filesz - skip));
            }
        }
        Err(ReadError::Malformed("a table lies outside its segments"))
    }

    pub fn at(&self, address: u64, length: u64) -> Result<Cow<'a, [u8]>> {
        if length == 0 {
            return Ok(Cow::Borrowed(&[]));
        }
        self.bytes.get(self.locate(address)?.0, length)
    }

    /// Like [`Self::at`], but stops at the end of the segment.
    pub fn at_most(&self, address: u64, length: u64) -> Result<Cow<'a, [u8]>> {
        let (offset, left) = self.locate(address)?;
        self.bytes.get(offset, length.min(left))
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self
            .segments(PT_LOAD)
            .find(|segment| span(segment).contains(&offset))?;
        segment.p_vaddr.checked_add(offset - segment.p_offset)
    }

    /// The file ranges of read-only data: the `.rodata` sections or, without section headers, whole segments.
    pub fn read_only_data(&self) -> Result<Vec<Range<u64>>> {
        let mut ranges = Vec::new();
        for (name, section) in self.sections()? {
            if section.sh_type == SHT_PROGBITS
                && (name.starts_with(".rodata") || name == ".lrodata")
            {
                ranges.push(section_span(&section));
            }
        }
        if ranges.is_empty() {
            ranges.extend(
                self.segments(PT_LOAD)
                    .filter(|segment| !segment.is_write())
                    .map(span),
            );
        }
        ranges.sort_by_key(|range| range.start);
        self.separate(ranges.iter_mut());
        ranges.retain(|range| !range.is_empty());
        Ok(ranges)
    }

    /// Cuts sorted ranges to the file and takes out their overlaps, so that no byte is searched twice, however many
    /// headers name it.
    pub fn separate<'r>(&self, ranges: impl Iterator<Item = &'r mut Range<u64>>) {
        let mut done = 0;
        for range in ranges {
            let start = range.start.max(done).min(self.bytes.size());
            *range = start..range.end.clamp(start, self.bytes.size());
            done = range.end;
        }
    }

    /// Each section with the start of its name. No loader reads them, so damaged ones are as good as none.
    pub fn sections(&self) -> Result<Vec<(String, SectionHeader)>> {
        if self.header.e_shnum == 0 {
            return Ok(Vec::new());
        }
        match self.read_sections() {
            Err(ReadError::Malformed(_)) => Ok(Vec::new()),
            sections => sections,
        }
    }

    fn read_sections(&self) -> Result<Vec<(String, SectionHeader)>> {
        const DAMAGED: &str = "its section headers are damaged";
        const LONGEST_NAME: usize = 32;
        let context = context(self.arch);
        let count = usize::from(self.header.e_shnum);
        let size = SectionHeader::size(context) * count;
        let table = self.bytes.get(self.header.e_shoff, size as u64)?;
        let sections = SectionHeader::parse_from(&table, 0, count, context)
            .map_err(|_| ReadError::Malformed(DAMAGED))?;
        let names = sections
            .get(usize::from(self.header.e_shstrndx))
            .ok_or(ReadError::Malformed(DAMAGED))?;
        let names = self.bytes.get(names.sh_offset, names.sh_size)?;
        let named = sections.into_iter().map(|section| {
            let name = short_string_at(&names, section.sh_name as u64, LONGEST_NAME);
            (decode(name), section)
        });
        Ok(named.collect())
    }
}

pub fn section_span(section: &SectionHeader) -> Range<u64> {
    section.sh_offset..section.sh_offset.saturating_add(section.sh_size)
}

/// Where a segment lies in the file.
pub fn span(segment: &ProgramHeader) -> Range<u64> {
    segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz)
}

/// What to keep of a large file that streams past once.
pub enum KeepPlan {
    Parts {
        /// Where the tables most likely lie.
        windows: Vec<Range<u64>>,
        /// The executable segments, and the tables that tell where functions start.
        code: Vec<Range<u64>>,
    },
    /// Its first bytes show that the tables lie somewhere in the middle.
    Everything,
}

/// Linkers put the tables at the start, and patchelf moves them to the end.
pub fn plan(head: &[u8], size: u64) -> KeepPlan {
    const WINDOW: u64 = SMALL / 2;
    const LARGEST_EXTRA: u64 = 1 << 20;
    let mut ranges = vec![0..WINDOW.min(size), size.saturating_sub(WINDOW)..size];
    let Ok((arch, header)) = read_header(head) else {
        return KeepPlan::Parts {
            windows: ranges,
            code: Vec::new(),
        };
    };
    let mut code = Vec::new();
    if header.e_phnum > 0 {
        let Ok(layout) = Layout::read(&head, arch, header) else {
            return KeepPlan::Everything;
        };
        let is_go =
            memchr::memmem::find(&head[..head.len().min(4096)], b"\x04\0\0\0Go\0\0").is_some();
        if is_go && layout.segments(PT_DYNAMIC).next().is_some() {
            return KeepPlan::Everything;
        }
        let loads = layout.segments(PT_LOAD);
        code.extend(loads.filter(|load| load.is_executable()).map(span));
        code.extend(layout.segments(PT_GNU_EH_FRAME).map(span));
        // The array of initialisers comes first in the writable data.
        let data = layout.segments(PT_LOAD).filter(|load| load.is_write());
        code.extend(data.map(|load| load.p_offset..load.p_offset.saturating_add(LARGEST_EXTRA)));
        let extras = [PT_DYNAMIC, PT_INTERP, PT_NOTE]
            .into_iter()
            .flat_map(|kind| layout.segments(kind));
        ranges.extend(
            extras
                .filter(|segment| segment.p_filesz <= LARGEST_EXTRA)
                .take(8)
                .map(span),
        );
        // The section names usually stand just before the section headers.
        ranges.push(header.e_shoff.saturating_sub(1 << 16)..header.e_shoff.saturating_add(1 << 16));
    }
    KeepPlan::Parts {
        windows: merge(ranges, size),
        code: merge(code, size),
    }
}

/// Sorts ranges, cuts them to a file of `size` bytes, and joins those that touch.
fn merge(mut ranges: Vec<Range<u64>>, size: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges.into_iter().filter(|range| range.start < size) {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end.min(size)),
            _ => merged.push(range.start..range.end.min(size)),
        }
    }
    merged
}
