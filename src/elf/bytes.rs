//! Random access to a file of which only some parts may have been kept.

use std::borrow::Cow;

use super::arch::Arch;

#[derive(Debug)]
pub enum ReadError {
    /// The range is in the file but was not kept: read the file again.
    NotKept,
    Malformed(&'static str),
    Io(std::io::Error),
}

pub type Result<T> = std::result::Result<T, ReadError>;

/// No real table comes near this: the largest seen, a string table, has 30 MiB.
const LARGEST_TABLE: u64 = 256 << 20;

pub trait Bytes {
    fn size(&self) -> u64;

    /// A range that lies within the file.
    fn range(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>>;

    fn get(&self, offset: u64, length: u64) -> Result<Cow<'_, [u8]>> {
        if offset
            .checked_add(length)
            .is_none_or(|end| end > self.size())
        {
            return Err(ReadError::Malformed("it is cut off"));
        }
        if length > LARGEST_TABLE {
            return Err(ReadError::Malformed("it has a table of over 256 MiB"));
        }
        self.range(offset, length as usize)
    }
}

impl Bytes for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn range(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>> {
        self[offset as usize..]
            .split_at_checked(length)
            .map(|(range, _)| Cow::Borrowed(range))
            .ok_or(ReadError::NotKept)
    }
}

/// Numbers in a file's own byte order. Beyond the end of `data` they read as zero.
impl Arch {
    fn number<const N: usize>(self, data: &[u8], at: usize) -> [u8; N] {
        let mut bytes: [u8; N] = data
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .unwrap_or([0; N]);
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }

    pub(super) fn u16(self, data: &[u8], at: usize) -> u16 {
        u16::from_le_bytes(self.number(data, at))
    }

    pub(super) fn u32(self, data: &[u8], at: usize) -> u32 {
        u32::from_le_bytes(self.number(data, at))
    }

    /// The `index`th address-sized number.
    pub(super) fn word(self, data: &[u8], index: usize) -> u64 {
        if self.wide {
            u64::from_le_bytes(self.number(data, index * 8))
        } else {
            self.u32(data, index * 4).into()
        }
    }

    pub(super) fn word_size(self) -> usize {
        if self.wide { 8 } else { 4 }
    }
}

/// The NUL-terminated string at `offset` of a string table.
pub fn string_at(table: &[u8], offset: u64) -> &[u8] {
    short_string_at(table, offset, usize::MAX)
}

/// At most `longest` bytes of it, so that a table without NULs is not searched to its end for every name.
pub fn short_string_at(table: &[u8], offset: u64, longest: usize) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(longest)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
