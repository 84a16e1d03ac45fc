//! The loop that most of the time goes to: a block's Huffman codes, into tokens.

use super::chunk::{Chunk, word};
use super::table::{Entry, LITERALS, Table, Tables};
use super::tokens::{Bytes, Cursor, Matches, Tokens};

#[derive(Clone, Copy)]
struct Run<'a> {
    /// `count` of them come from before the byte `at`. The others are right too, but for zeros that were shifted in.
    bits: u64,
    count: usize,
    at: usize,
    table: Table,
    /// The table's, for these bits.
    entry: Entry<'a>,
    end: Cursor,
}

impl<'a> Run<'a> {
    #[inline(always)]
    fn refill(&mut self, word: u64) {
        self.bits |= word << self.count;
        (self.at, self.count) = (self.at + (self.count ^ 63) / 8, self.count | 56);
    }

    /// It always writes a byte and a match, and moves past only those that are meant.
    #[inline(always)]
    fn step(&mut self, tables: &'a Tables, bytes: &mut Bytes, matches: &mut Matches) {
        let (entry, end) = (self.entry, self.end);
        bytes[end.byte] = entry.byte();
        matches[end.matched] = [self.bits as u32, end.byte as u32];
        self.end = Cursor { byte: end.byte + entry.adds().0, matched: end.matched + entry.adds().1 };
        (self.bits, self.count) = (self.bits >> entry.bits(), self.count - usize::from(entry.bits()));
        (self.table, self.entry) = (entry.next(), tables.entry(entry.next(), self.bits));
    }

    /// A function of its own, so that all that it uses fits the registers.
    #[inline(never)]
    fn in_bulk(self, input: &[u8], tables: &'a Tables, bytes: &mut Bytes, matches: &mut Matches) -> Self {
        let mut run = self;
        // Three steps take at most 52 bits, which leaves enough of 64 to look up the fourth.
        while let Some(word) = input.get(run.at..).and_then(<[u8]>::first_chunk)
            && run.end.has_room()
            && run.table.mask != 0
        {
            run.refill(u64::from_le_bytes(*word));
            run.step(tables, bytes, matches);
            run.step(tables, bytes, matches);
            run.step(tables, bytes, matches);
        }
        run
    }
}

/// Decodes some of a block from the bit `position`, and never half of a match. Returns the table that is to be read next.
pub fn decode(chunk: &Chunk, position: &mut usize, tables: &Tables, tokens: &mut Tokens) -> Table {
    let (bits, count, at) = (chunk.bits(*position), 56 - *position % 8, *position / 8 + 7);
    let run = Run { bits, count, at, table: LITERALS, entry: tables.entry(LITERALS, bits), end: tokens.end };
    let mut run = run.in_bulk(&chunk.bytes[..chunk.length], tables, &mut tokens.bytes, &mut tokens.matches);
    while run.table.mask != 0 {
        run.refill(word(&chunk.bytes, run.at));
        run.step(tables, &mut tokens.bytes, &mut tokens.matches);
        if run.table == LITERALS {
            break;
        }
    }
    (*position, tokens.end) = (run.at * 8 - run.count, run.end);
    run.table
}
