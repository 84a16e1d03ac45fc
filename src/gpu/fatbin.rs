//! NVIDIA's fat binaries. The layout is undocumented, and the same from CUDA 11 to 13.
//!
//! A header of 16 bytes ends in the size of the entries that follow. Each entry is a header and a payload.

use super::code::{Capability, CodeImage, Suffix};
use super::source::{Parsed, Source, number};

/// The magic number, version 1 and the header's size.
pub const MAGIC: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
const HEADER: u64 = 16;
const SMALLEST_ENTRY: u64 = 64;
/// The most seen is 30.
const MOST_ENTRIES: usize = 1024;
/// A cubin without code has 1 to 3 KiB.
const LARGEST_EMPTY: u64 = 16 << 10;

const PTX: u64 = 1;
const SASS: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

struct FatbinEntry {
    /// `None` for LTO-IR and other kinds that the driver does not run.
    image: Option<CodeImage>,
    flags: u64,
    /// The size of its header.
    header: u64,
    /// The size of the payload as it is stored, with its padding.
    padded: u64,
    /// The same, but without the padding if it is compressed.
    packed: u64,
    /// The size of the payload once it is decompressed.
    unpacked: u64,
}

impl FatbinEntry {
    fn parse(bytes: &[u8]) -> Self {
        let field = |at, size| number(bytes, at, size);
        let flags = field(40, 8);
        let padded = field(8, 8);
        let suffix = if flags & ARCHITECTURE != 0 {
            Suffix::Architecture
        } else if flags & FAMILY != 0 {
            Suffix::Family
        } else {
            Suffix::None
        };
        let capability = Capability(field(28, 4) as u32);
        let zstd = flags & ZSTD != 0;
        let version = [field(26, 2) as u16, field(24, 2) as u16];
        let image = match field(0, 2) {
            PTX => Some(CodeImage::Ptx {
                capability,
                suffix,
                isa: version,
                zstd,
            }),
            SASS => Some(CodeImage::Sass {
                capability,
                suffix,
                format: version,
                zstd,
            }),
            _ => None,
        };
        let is_compressed = flags & (LZ4 | ZSTD) != 0;
        Self {
            image,
            flags,
            header: field(4, 4),
            padded,
            packed: if is_compressed { field(16, 4) } else { padded },
            unpacked: if is_compressed { field(56, 8) } else { padded },
        }
    }

    /// nvcc's link step adds a cubin without code, for its default architecture unless it is told another.
    fn is_empty<S: Source>(&self, source: &mut S, payload: u64) -> Result<bool, S::Error> {
        if self.unpacked > LARGEST_EMPTY || self.packed > self.padded.min(LARGEST_EMPTY) {
            return Ok(false);
        }
        let Some(packed) = source
            .ahead(payload, self.packed as usize)?
            .get(..self.packed as usize)
        else {
            return Ok(false);
        };
        let cubin = match self.flags {
            flags if flags & ZSTD != 0 => {
                zstd::bulk::decompress(packed, self.unpacked as usize).ok()
            }
            flags if flags & LZ4 != 0 => lz4_flex::decompress(packed, self.unpacked as usize).ok(),
            _ => Some(packed.to_vec()),
        };
        // Each function has a section of its own.
        Ok(cubin.is_some_and(|cubin| {
            cubin.starts_with(b"\x7fELF") && memchr::memmem::find(&cubin, b".text.").is_none()
        }))
    }
}

/// Reads the fat binary at `start`. It is accepted only if its entries add up to its size exactly.
pub fn read<S: Source>(source: &mut S, start: u64, limit: u64) -> Result<Parsed, S::Error> {
    let mut at = start + HEADER;
    let end = at.checked_add(number(source.ahead(start, HEADER as usize)?, 8, 8));
    let Some(end) = end.filter(|end| *end <= limit) else {
        return Ok(Parsed::Nothing {
            resume_at: start + 1,
        });
    };
    let mut images = Vec::new();
    let mut shares = Vec::new();
    // Whether all of its cubins so far are empty; `None` before the first.
    let mut is_empty = None;
    for _ in 0..MOST_ENTRIES {
        if at == end {
            if is_empty == Some(true) {
                images.clear();
            }
            return Ok(Parsed::Container {
                end,
                images,
                shares,
            });
        }
        let entry = FatbinEntry::parse(source.ahead(at, SMALLEST_ENTRY as usize)?);
        let next = (at + entry.header).checked_add(entry.padded);
        let Some(next) = next.filter(|next| *next <= end && entry.header >= SMALLEST_ENTRY) else {
            break;
        };
        if matches!(entry.image, Some(CodeImage::Sass { .. })) && is_empty != Some(false) {
            is_empty = Some(entry.is_empty(source, at + entry.header)?);
        }
        shares.extend(entry.image.clone().map(|image| (image, next - at)));
        images.extend(entry.image);
        at = next;
    }
    Ok(Parsed::Nothing { resume_at: at })
}
