//! A block's Huffman codes as a state machine: each entry says what to emit, and which table reads the next bits.
//!
//! Literals, lengths, distances and long codes are all the same step, so the decoder has no branch to mispredict.
//! Each step waits for the one before, so two short codes in a row are one entry.

use super::tokens::zeroed;

/// A run of entries, indexed by the next bits under `mask`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CodeTable {
    pub start: u16,
    pub mask: u16,
}

/// Plain bytes, so that a table of them can be had zeroed and untouched.
#[derive(Clone, Copy)]
pub struct TableEntry<'a>(&'a EntryBytes);

/// The bits taken, the [`Adds`], two bytes of output, and the next table's start and mask.
type EntryBytes = [u8; 8];

/// What an entry adds to the tokens.
#[derive(Clone, Copy)]
pub struct Adds {
    /// How many of its two bytes count.
    pub bytes: usize,
    /// How many matches they end.
    pub matches: usize,
}

impl TableEntry<'_> {
    /// How many bits it takes: at most 10 of codes, and then at most 13 extra bits of a distance.
    pub fn bits(self) -> u8 {
        self.0[0]
    }

    pub fn adds(self) -> Adds {
        let adds = usize::from(self.0[1]);
        Adds {
            bytes: adds % 4,
            matches: adds / 4,
        }
    }

    /// Each is a literal, a length less 3, or an index into [`DISTANCE_CODES`].
    pub fn bytes(self) -> [u8; 2] {
        self.0.as_chunks().0[1]
    }

    pub fn next(self) -> CodeTable {
        let pairs = self.0.as_chunks().0;
        CodeTable {
            start: u16::from_le_bytes(pairs[2]),
            mask: u16::from_le_bytes(pairs[3]),
        }
    }
}

/// With 11 bits more codes pair up, but making the table takes as long as that saves.
pub const LITERALS: CodeTable = CodeTable {
    start: 0,
    mask: (1 << 10) - 1,
};
const DISTANCES: CodeTable = CodeTable {
    start: 1024,
    mask: (1 << 8) - 1,
};
/// The code that a block's header is written in. It is gone before the literals' table takes its place.
pub const CODE_LENGTHS: CodeTable = CodeTable {
    start: 0,
    mask: (1 << 7) - 1,
};
/// Where the tables for the extra bits of lengths start: one entry for each length.
const EXTRA_BITS: u16 = 1280;
/// These two lead to themselves, and are the only ones with an empty mask.
pub const BLOCK_END: CodeTable = CodeTable {
    start: 1536,
    mask: 0,
};
const INVALID: CodeTable = CodeTable {
    start: 1537,
    mask: 0,
};
/// Tables for the rest of long codes. zlib's `enough` bounds them at 310 entries for literals, and 146 for distances.
const LONG_LITERALS: u16 = 1538;
const LONG_DISTANCES: u16 = LONG_LITERALS + 310;
/// Only the first 2,000 are used. With room for any start and mask, a look-up needs no check of its bounds.
const ENTRIES: usize = 1 << 17;

const LONGEST_CODE: u32 = 15;
const END_SYMBOL: usize = 256;

#[derive(Clone, Copy)]
pub struct DistanceCode {
    pub shortest: u16,
    pub extra_bits: u8,
}

/// By a distance's symbol.
pub const DISTANCE_CODES: [DistanceCode; 32] = {
    let mut codes = [DistanceCode {
        shortest: 0,
        extra_bits: 0,
    }; 32];
    let mut symbol = 0u16;
    while symbol < 32 {
        let extra = (symbol / 2).saturating_sub(1);
        let base = if symbol < 2 {
            symbol
        } else {
            (2 + symbol % 2) << extra
        };
        codes[symbol as usize] = DistanceCode {
            shortest: 1 + base,
            extra_bits: extra as u8,
        };
        symbol += 1;
    }
    codes
};

fn fields(bits: u8, byte_count: u8, matches: u8, bytes: [u8; 2], next: CodeTable) -> EntryBytes {
    let start = next.start.to_le_bytes();
    let mask = next.mask.to_le_bytes();
    [
        bits,
        byte_count + 4 * matches,
        bytes[0],
        bytes[1],
        start[0],
        start[1],
        mask[0],
        mask[1],
    ]
}

/// An entry that emits nothing.
fn jump(bits: u8, next: CodeTable) -> EntryBytes {
    fields(bits, 0, 0, [0, 0], next)
}

fn emit(bits: u8, byte: u16, next: CodeTable) -> EntryBytes {
    fields(bits, 1, 0, [byte as u8, 0], next)
}

/// For a length's symbol less 257: the shortest length less 3, and the number of extra bits.
fn length_code(index: u16) -> (u16, u16) {
    match index {
        0..8 => (index, 0),
        28 => (255, 0),
        _ => ((4 + index % 4) << (index / 4 - 1), index / 4 - 1),
    }
}

fn literal_entry(symbol: u16, bits: u8) -> EntryBytes {
    match symbol {
        0..256 => emit(bits, symbol, LITERALS),
        256 => jump(bits, BLOCK_END),
        257..286 => match length_code(symbol - 257) {
            (length, 0) => emit(bits, length, DISTANCES),
            (length, extra) => jump(
                bits,
                CodeTable {
                    start: EXTRA_BITS + length,
                    mask: (1 << extra) - 1,
                },
            ),
        },
        _ => jump(bits, INVALID),
    }
}

fn distance_entry(symbol: u16, bits: u8) -> EntryBytes {
    let all_bits = bits + DISTANCE_CODES[usize::from(symbol)].extra_bits;
    if symbol < 30 {
        fields(all_bits, 1, 1, [symbol as u8, 0], LITERALS)
    } else {
        jump(bits, INVALID)
    }
}

/// From RFC 1951, section 3.2.6.
fn fixed_literal_length(symbol: usize) -> u8 {
    match symbol {
        144..256 => 9,
        256..280 => 7,
        _ => 8,
    }
}

/// Where a code, padded to 15 bits, lies in a table. The stream holds its first bit lowest.
#[inline]
fn table_index(code: usize) -> u16 {
    (code as u16).reverse_bits() >> 1
}

pub struct CodeTables(Box<[EntryBytes; ENTRIES]>);

impl CodeTables {
    pub fn new() -> Self {
        let mut entries: Box<[EntryBytes; ENTRIES]> = zeroed();
        entries[usize::from(INVALID.start)] = jump(0, INVALID);
        entries[usize::from(BLOCK_END.start)] = jump(0, BLOCK_END);
        for (first, extra) in (8..28).map(length_code) {
            for length in first..first + (1 << extra) {
                entries[usize::from(EXTRA_BITS + length)] = emit(extra as u8, length, DISTANCES);
            }
        }
        Self(entries)
    }

    #[inline(always)]
    pub fn entry(&self, table: CodeTable, bits: u64) -> TableEntry<'_> {
        TableEntry(&self.0[usize::from(table.start)..][bits as usize & usize::from(table.mask)])
    }

    pub fn set_code_lengths(&mut self, lengths: &[u8]) -> Option<()> {
        let is_complete = self.fill(CODE_LENGTHS, 0, lengths, |symbol, bits| {
            emit(bits, symbol, CODE_LENGTHS)
        })?;
        is_complete.then_some(())
    }

    /// `None` where the lengths make no code that zlib would take.
    pub fn set(&mut self, literals: &[u8], distances: &[u8]) -> Option<()> {
        literals.get(END_SYMBOL).filter(|length| **length > 0)?;
        self.fill(DISTANCES, LONG_DISTANCES, distances, distance_entry)?;
        self.fill(LITERALS, LONG_LITERALS, literals, literal_entry)?;
        self.join_pairs();
        Some(())
    }

    /// Makes one entry of a literal or a length and what follows it, wherever the index holds both codes whole.
    fn join_pairs(&mut self) {
        // Downwards, so that the second is not yet a pair.
        for index in (0..=usize::from(LITERALS.mask)).rev() {
            let first = TableEntry(&self.0[index]);
            let second = self.entry(first.next(), (index >> first.bits()) as u64);
            let bits = first.bits() + second.bits();
            let bytes = [first.bytes()[0], second.bytes()[0]];
            let matches = second.adds().matches as u8;
            let code_bits = bits - matches * DISTANCE_CODES[usize::from(bytes[1] % 32)].extra_bits;
            // `&` and not `&&`, which would be one more branch.
            if (first.adds().bytes + second.adds().bytes == 2)
                & (code_bits <= LITERALS.mask.count_ones() as u8)
            {
                self.0[index] = fields(bits, 2, matches, bytes, second.next());
            }
        }
    }

    pub fn set_fixed(&mut self) -> Option<()> {
        let literals: [u8; 288] = std::array::from_fn(fixed_literal_length);
        self.set(&literals, &[5; 32])
    }

    /// Builds the table `root` for the code with these `lengths`, with further tables for its long codes from the index
    /// `spare` on. It is one function because it runs for every block.
    ///
    /// Returns whether the code is complete. One that is not may have a single symbol of one bit, or none.
    fn fill(
        &mut self,
        root: CodeTable,
        mut spare: u16,
        lengths: &[u8],
        entry: impl Fn(u16, u8) -> EntryBytes,
    ) -> Option<bool> {
        let mut counts = [0; 16];
        for length in lengths {
            counts[usize::from(length & 15)] += 1;
        }
        // The space that the codes take, with each as long as the longest.
        let space: usize = (1..16)
            .map(|length| counts[length] << (LONGEST_CODE as usize - length))
            .sum();
        let is_complete = space == 1 << LONGEST_CODE;
        let used = lengths.len() - counts[0];
        if !(is_complete || used <= 1 && used == counts[1]) {
            return None;
        }

        // A counting sort of the symbols by length. Afterwards `places` holds where each length ends.
        let mut sorted = [0; 288];
        let mut places = [0; 16];
        for length in 1..16 {
            places[length] = places[length - 1] + counts[length - 1];
        }
        for (length, symbol) in lengths.iter().zip(0u16..) {
            let place = &mut places[usize::from(length & 15)];
            sorted[*place] = symbol;
            *place += 1;
        }

        // Shortest first. The table doubles with each length, so that a symbol is written only once.
        let root_bits = root.mask.count_ones() as u8;
        let entries = &mut self.0[root.start.into()..];
        let mut code = 0;
        entries[0] = jump(0, INVALID);
        for length in 1..=usize::from(root_bits) {
            entries.copy_within(..1 << (length - 1), 1 << (length - 1));
            for &symbol in &sorted[places[length - 1]..places[length]] {
                entries[usize::from(table_index(code))] = entry(symbol, length as u8);
                code += 1 << (LONGEST_CODE as usize - length);
            }
        }

        // Longest first, so the first code with a prefix tells how large that prefix's table is.
        let mut code = space;
        let mut table = root;
        let mut last_prefix = None;
        for &symbol in sorted[places[usize::from(root_bits)]..lengths.len()]
            .iter()
            .rev()
        {
            let length = lengths[usize::from(symbol)];
            code -= 1 << (LONGEST_CODE - u32::from(length));
            let prefix = table_index(code) & root.mask;
            let first = table_index(code) >> root_bits;
            let length = length - root_bits;
            if last_prefix.replace(prefix) != Some(prefix) {
                table = CodeTable {
                    start: spare,
                    mask: (1 << length) - 1,
                };
                self.0[usize::from(root.start + prefix)] = jump(root_bits, table);
                spare += table.mask + 1;
            }
            let entries = self
                .0
                .get_mut(table.start.into()..=(table.start + table.mask).into())?;
            let entry = entry(symbol, length);
            entries[first.into()..]
                .iter_mut()
                .step_by(1 << length)
                .for_each(|slot| *slot = entry);
        }
        Some(is_complete)
    }
}
