//! Turns tokens into bytes, by copying each match from what came before it.

use std::ops::Range;

use super::Damage;
use super::table::DISTANCE_CODES;
use super::tokens::{Cursor, Tokens, zeroed};

const HISTORY: usize = 32 << 10;
/// Small enough to be still in the cache when its reader comes to it.
const FULL: usize = HISTORY + (256 << 10);
/// A copy of up to this many bytes copies just so many, which needs no loop. What is too much is overwritten next.
const WIDE: usize = 16;
const LONGEST_MATCH: usize = 258;

pub struct Window {
    pub bytes: Box<[u8; FULL + LONGEST_MATCH + WIDE]>,
    filled: usize,
    /// The first byte that a match may reach.
    oldest: usize,
}

impl Window {
    pub fn new() -> Self {
        Self {
            bytes: zeroed(),
            filled: 0,
            oldest: 0,
        }
    }

    pub fn forget(&mut self) {
        self.oldest = self.filled;
    }

    /// Moves `cursor` towards `end`, and returns where the new bytes are.
    pub fn replay(
        &mut self,
        tokens: &Tokens,
        cursor: &mut Cursor,
        end: Cursor,
    ) -> Result<Range<usize>, Damage> {
        if self.filled >= FULL {
            self.bytes
                .copy_within(self.filled - HISTORY..self.filled, 0);
            (self.oldest, self.filled) =
                (self.oldest.saturating_sub(self.filled - HISTORY), HISTORY);
        }
        let (out, bytes, oldest) = (&mut *self.bytes, &*tokens.bytes, self.oldest);
        let (mut from, mut to, mut literals_end) = (cursor.byte, self.filled, end.byte);
        let mut matches = &tokens.matches[cursor.matched..end.matched];
        while let [word, rest @ ..] = matches {
            let word = u64::from_le_bytes(*word);
            let length_at = word as u32 as usize - 2;
            let literals = length_at - from;
            if to + literals > FULL {
                literals_end = length_at;
                break;
            }
            match literals <= WIDE {
                true => out[to..to + WIDE].copy_from_slice(&bytes[from..from + WIDE]),
                false => copy_literals(&mut out[to..to + literals], &bytes[from..length_at]),
            }
            to += literals;
            let (length, symbol) = (
                usize::from(bytes[length_at]) + 3,
                usize::from(bytes[length_at + 1] % 32),
            );
            let (shortest, extra) = DISTANCE_CODES[symbol];
            let distance = usize::from(shortest) + (word >> 32 << extra >> 32) as usize;
            if distance > to - oldest {
                return Err(Damage::Invalid("a match starts before the data does"));
            }
            match length <= distance.min(WIDE) {
                true => out.copy_within(to - distance..to - distance + WIDE, to),
                false => copy_match(out, to, distance, length),
            }
            (from, to, matches) = (length_at + 2, to + length, rest);
        }
        let literals = (literals_end - from).min(FULL.saturating_sub(to));
        out[to..to + literals].copy_from_slice(&bytes[from..from + literals]);
        *cursor = Cursor {
            byte: from + literals,
            matched: end.matched - matches.len(),
        };
        Ok(std::mem::replace(&mut self.filled, to + literals)..to + literals)
    }
}

/// Apart, or the compiler would make one call of `memcpy` of this and the short copy.
#[inline(never)]
fn copy_literals(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[inline(never)]
fn copy_match(out: &mut [u8], to: usize, distance: usize, length: usize) {
    if distance == 1 {
        let byte = out[to - 1];
        return out[to..to + length].fill(byte);
    }
    // Where it overlaps itself, each copy doubles what the next can take.
    let (from, mut done) = (to - distance, 0);
    while done < length {
        let count = (distance + done).min(length - done);
        out.copy_within(from..from + count, to + done);
        done += count;
    }
}
