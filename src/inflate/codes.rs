//! The loop that most of the time goes to: a block's Huffman codes, into tokens.

use super::chunk::Chunk;
use super::table::{CodeTable, CodeTables, LITERALS, TableEntry};
use super::tokens::{Cursor, Matches, TokenBuffer, TokenBytes};

/// All that the loop changes, small enough to stay in registers.
#[derive(Clone, Copy)]
struct HotState<'a> {
    /// In bits.
    position: usize,
    /// For the bits from there.
    entry: TableEntry<'a>,
    end: Cursor,
}

impl<'a> HotState<'a> {
    /// Returns the next bits and their table. It always writes two bytes and a match, and moves past only what is meant.
    #[inline(always)]
    fn step(
        &mut self,
        bits: u64,
        tables: &'a CodeTables,
        bytes: &mut TokenBytes,
        matches: &mut Matches,
    ) -> (u64, CodeTable) {
        let Self {
            position,
            entry,
            end,
        } = *self;
        // In this order the loads that the next step waits for come first.
        let taken = entry.bits();
        let next = entry.next();
        let bits = bits.rotate_right(taken.into());
        self.position = position + usize::from(taken);
        self.entry = tables.entry(next, bits);
        let adds = entry.adds();
        let pair = entry.bytes();
        bytes[end.byte..][..2].copy_from_slice(&pair);
        self.end = Cursor {
            byte: end.byte + adds.bytes,
            matched: end.matched + adds.matches,
        };
        // The rotation has left what was taken at the top.
        matches[end.matched] = bits.to_le_bytes();
        matches[end.matched][..4].copy_from_slice(&(self.end.byte as u32).to_le_bytes());
        (bits, next)
    }

    /// A function of its own, so that all that it uses fits the registers. Two blocks at once do not, and are no faster.
    #[inline(never)]
    fn in_bulk(
        self,
        input: &[u8],
        tables: &'a CodeTables,
        bytes: &mut TokenBytes,
        matches: &mut Matches,
    ) -> (Self, CodeTable) {
        let mut state = self;
        let mut table = LITERALS;
        while let Some(word) = input
            .get(state.position / 8..state.position / 8 + 8)
            .and_then(<[u8]>::first_chunk)
            && state.end.has_room()
            && table.mask != 0
        {
            // Two steps take at most 46 bits, which leaves enough of 57 to look up the third.
            let bits = u64::from_le_bytes(*word) >> (state.position % 8);
            let (bits, _) = state.step(bits, tables, bytes, matches);
            (_, table) = state.step(bits, tables, bytes, matches);
        }
        (state, table)
    }
}

/// Decodes some of a block from the bit `position`, and never half of a match. Returns the table that is to be read next.
pub fn decode(
    chunk: &Chunk,
    position: &mut usize,
    tables: &CodeTables,
    tokens: &mut TokenBuffer,
) -> CodeTable {
    let state = HotState {
        position: *position,
        entry: tables.entry(LITERALS, chunk.bits(*position)),
        end: tokens.end,
    };
    let (mut state, mut table) = state.in_bulk(
        &chunk.bytes[..chunk.length],
        tables,
        &mut tokens.bytes,
        &mut tokens.matches,
    );
    // Near the end of the chunk or of the room, one step at a time up to the end of a literal or a match.
    while table.mask != 0 {
        (_, table) = state.step(
            chunk.bits(state.position),
            tables,
            &mut tokens.bytes,
            &mut tokens.matches,
        );
        if table == LITERALS {
            break;
        }
    }
    *position = state.position;
    tokens.end = state.end;
    table
}
