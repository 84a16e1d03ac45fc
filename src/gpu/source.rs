//! How the parsers read a file: forwards only, so that it may be a stream.

use super::code::CodeImage;

pub trait Source {
    type Error;

    /// The bytes from `offset` on: at least `wanted` unless the file ends first, and perhaps more. No call asks for
    /// an offset before that of the last.
    fn ahead(&mut self, offset: u64, wanted: usize) -> Result<&[u8], Self::Error>;
}

impl Source for &[u8] {
    type Error = std::convert::Infallible;

    fn ahead(&mut self, offset: u64, _: usize) -> Result<&[u8], Self::Error> {
        Ok(self.get(offset as usize..).unwrap_or_default())
    }
}

/// A little-endian number of `size` bytes. Beyond the end of `data` it is zero.
pub(super) fn number(data: &[u8], at: usize, size: usize) -> u64 {
    let bytes = data.get(at..at + size).unwrap_or_default();
    bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// What came of reading at a magic number.
pub(super) enum Parsed {
    /// A whole fat binary or bundle. Without images, it holds no kernel that a driver could run.
    Container {
        end: u64,
        images: Vec<CodeImage>,
        /// The bytes that each image takes, also where it holds no kernel.
        shares: Vec<(CodeImage, u64)>,
    },
    /// The magic number was chance, or what follows it is damaged.
    Nothing { resume_at: u64 },
}
