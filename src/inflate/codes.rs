//! The loop that most of the time goes to: a block's Huffman codes, into tokens.

use super::chunk::Chunk;
use super::table::{LITERALS, Table, TableEntry, Tables};
use super::tokens::{Bytes, Cursor, Matches, Tokens};

#[derive(Clone, Copy)]
struct Run<'a> {
    /// In bits.
    position: usize,
    /// For the bits from there.
    entry: TableEntry<'a>,
    end: Cursor,
}

impl<'a> Run<'a> {
    /// Returns the next bits and their table. It always writes two bytes and a match, and moves past only what is meant.
    #[inline(always)]
    fn step(
        &mut self,
        bits: u64,
        tables: &'a Tables,
        bytes: &mut Bytes,
        matches: &mut Matches,
    ) -> (u64, Table) {
        let Self {
            position,
            entry,
            end,
        } = *self;
        // In this order the loads that the next step waits for come first.
        let (taken, next) = (entry.bits(), entry.next());
        let bits = bits.rotate_right(taken.into());
        (self.position, self.entry) = (position + usize::from(taken), tables.entry(next, bits));
        let (adds, pair) = (entry.adds(), entry.bytes());
        bytes[end.byte..][..2].copy_from_slice(&pair);
        self.end = Cursor {
            byte: end.byte + adds.0,
            matched: end.matched + adds.1,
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
        tables: &'a Tables,
        bytes: &mut Bytes,
        matches: &mut Matches,
    ) -> (Self, Table) {
        let (mut run, mut table) = (self, LITERALS);
        while let Some(word) = input
            .get(run.position / 8..run.position / 8 + 8)
            .and_then(<[u8]>::first_chunk)
            && run.end.has_room()
            && table.mask != 0
        {
            // Two steps take at most 46 bits, which leaves enough of 57 to look up the third.
            let bits = u64::from_le_bytes(*word) >> (run.position % 8);
            let (bits, _) = run.step(bits, tables, bytes, matches);
            (_, table) = run.step(bits, tables, bytes, matches);
        }
        (run, table)
    }
}

/// Decodes some of a block from the bit `position`, and never half of a match. Returns the table that is to be read next.
pub fn decode(chunk: &Chunk, position: &mut usize, tables: &Tables, tokens: &mut Tokens) -> Table {
    let run = Run {
        position: *position,
        entry: tables.entry(LITERALS, chunk.bits(*position)),
        end: tokens.end,
    };
    let (mut run, mut table) = run.in_bulk(
        &chunk.bytes[..chunk.length],
        tables,
        &mut tokens.bytes,
        &mut tokens.matches,
    );
    while table.mask != 0 {
        (_, table) = run.step(
            chunk.bits(run.position),
            tables,
            &mut tokens.bytes,
            &mut tokens.matches,
        );
        if table == LITERALS {
            break;
        }
    }
    (*position, tokens.end) = (run.position, run.end);
    table
}
