//! A piece of the compressed stream, and the search in it for places where a block may start.

use std::io::{self, Read};

/// A chunk holds this much of the next one, or else zeros: more than a block's header, which is read in one go.
const OVERLAP: usize = 1 << 10;

#[derive(Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// Without the overlap.
    pub length: usize,
    pub is_last: bool,
}

/// Cuts a stream into chunks.
pub struct Chunks<R> {
    source: R,
    size: usize,
    overlap: Vec<u8>,
}

impl<R: Read> Chunks<R> {
    pub fn new(source: R, size: usize) -> Self {
        Self {
            source,
            size,
            overlap: Vec::new(),
        }
    }

    pub fn read(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        let whole = self.size + OVERLAP;
        let kept = self.overlap.len();
        if chunk.bytes.is_empty() {
            chunk.bytes = vec![0; whole + OVERLAP];
        }
        chunk.bytes[..kept].copy_from_slice(&self.overlap);
        let length =
            kept + crate::base::pipe::fill(&mut self.source, &mut chunk.bytes[kept..whole])?;
        chunk.bytes[length..length + OVERLAP].fill(0);
        chunk.bytes[self.size..whole].clone_into(&mut self.overlap);
        chunk.is_last = length < whole;
        chunk.length = if chunk.is_last { length } else { self.size };
        Ok(())
    }
}

/// The eight bytes from `at`.
#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    bytes
        .get(at..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |eight| u64::from_le_bytes(*eight))
}

/// A dynamic block's header starts with the 3-bit lengths of the code that it is written in. Indexed by three such
/// lengths, this gives the share of the code space that they take, in 128ths.
const SHARES: [u8; 512] = {
    let mut shares = [0; 512];
    let mut lengths = 0;
    while lengths < 512 {
        shares[lengths] = (128 >> (lengths & 7) & 127)
            + (128 >> (lengths >> 3 & 7) & 127)
            + (128 >> (lengths >> 6) & 127);
        lengths += 1;
    }
    shares
};

impl Chunk {
    /// At least 57 bits from the bit `position`.
    pub fn bits(&self, position: usize) -> u64 {
        word(&self.bytes, position / 8) >> (position % 8)
    }

    /// A stored block's header may lie anywhere in the padding before its length, so it is known by the last place.
    pub fn block_id(&self, position: usize) -> usize {
        if self.bits(position) & 7 == 0 {
            (position + 3).next_multiple_of(8) - 3
        } else {
            position
        }
    }

    /// The ids of all that look like a stored or a dynamic block other than the final one, in rising order.
    pub fn candidates(&self) -> impl Iterator<Item = usize> {
        const STEP: usize = 4;
        (0..self.length).step_by(STEP).flat_map(move |at| {
            let bits = word(&self.bytes, at);
            // Tests 32 bit positions at once. A dynamic block that is not the final one starts with the bits 0, 0, 1,
            // and then has two 5-bit counts, at the offsets 3 and 8, of which neither is over 29.
            let is_over_29 = |field: u32| (bits & bits >> 1 & bits >> 2 & bits >> 3) >> (field + 1);
            let mut dynamic =
                (!bits & !(bits >> 1) & bits >> 2 & !is_over_29(3) & !is_over_29(8)) as u32;
            let mut found = 0u32;
            while dynamic != 0 {
                let bit = dynamic.trailing_zeros();
                found |= u32::from(self.has_complete_code(at * 8 + bit as usize)) << bit;
                dynamic &= dynamic - 1;
            }
            // A stored block has three zero bits, and from the next byte on a length and its complement.
            for byte in 0..STEP {
                let header = bits >> (8 * byte);
                found |= u32::from(
                    header & 0xe0 == 0 && (header >> 8 ^ header >> 24) as u16 == u16::MAX,
                ) << (8 * byte + 5);
            }
            // Each set bit of `found`, lowest first.
            let rest =
                std::iter::successors(Some(found), |found| Some(found & found.wrapping_sub(1)));
            rest.take_while(|found| *found != 0)
                .map(move |found| at * 8 + found.trailing_zeros() as usize)
        })
    }

    /// Whether the header's code lengths fill the code space exactly, as chance bits seldom do.
    fn has_complete_code(&self, position: usize) -> bool {
        let count = (self.bits(position + 13) & 15) + 4;
        let lengths = self.bits(position + 17) & ((1 << (3 * count)) - 1);
        (0..7)
            .map(|group| u32::from(SHARES[(lengths >> (9 * group)) as usize & 511]))
            .sum::<u32>()
            == 128
    }
}
