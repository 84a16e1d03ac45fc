//! Decoded symbols whose matches are not yet copied, so that they can be made without the bytes that come before.

/// Room for a chunk of typical code or text, several times over. Only what is used is ever mapped.
const BYTES: usize = 2 << 20;
const MATCHES: usize = 512 << 10;
/// More than a decoder could write between two looks at the room, which spares it the checks of bounds.
const SLACK: usize = 1 << 10;

/// A place among tokens.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    pub byte: usize,
    pub matched: usize,
}

/// The end of a gzip member.
#[derive(Clone, Copy)]
pub struct Trailer {
    pub at: Cursor,
    pub crc: u32,
    pub size: u32,
}

/// Literals, and for each match its length less 3 and its distance's symbol.
pub type TokenBytes = [u8; BYTES + SLACK];
/// Little-endian words: in the low half where a match ends among the bytes, and at the top its distance's extra bits.
pub type Matches = [[u8; 8]; MATCHES + SLACK];

pub struct TokenBuffer {
    pub bytes: Box<TokenBytes>,
    pub matches: Box<Matches>,
    pub end: Cursor,
    pub trailers: std::collections::VecDeque<Trailer>,
}

/// Unlike `Box::new`, it does not pass through the stack or touch the memory.
#[expect(
    clippy::expect_used,
    reason = "the vector is made with the array's length"
)]
pub fn zeroed<T: Copy + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N]
        .try_into()
        .ok()
        .expect("the lengths are equal")
}

impl Cursor {
    #[inline(always)]
    pub fn has_room(self) -> bool {
        self.byte < BYTES && self.matched < MATCHES
    }
}

impl TokenBuffer {
    pub fn new() -> Self {
        Self {
            bytes: zeroed(),
            matches: zeroed(),
            end: Cursor::default(),
            trailers: Default::default(),
        }
    }

    pub fn clear(&mut self) {
        self.end = Cursor::default();
        self.trailers.clear();
    }

    /// Returns how many there was room for.
    pub fn add_literals(&mut self, literals: &[u8]) -> usize {
        let count = literals.len().min(BYTES.saturating_sub(self.end.byte));
        self.bytes[self.end.byte..][..count].copy_from_slice(&literals[..count]);
        self.end.byte += count;
        count
    }
}
