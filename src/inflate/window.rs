//! Turns tokens into bytes, by copying each match from what came before it.

use std::ops::Range;

use super::Damage;
use super::table::{DISTANCE_CODES, DistanceCode};
use super::tokens::{Cursor, TokenBuffer, zeroed};

const HISTORY: usize = 32 << 10;
/// Small enough to be still in the cache when its reader comes to it.
const FULL: usize = HISTORY + (256 << 10);
/// A short copy always moves this many bytes, which needs no loop. The surplus is overwritten by what comes next.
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

    /// Puts all bytes so far out of the reach of matches, as at the start of a gzip member.
    pub fn forget(&mut self) {
        self.oldest = self.filled;
    }

    /// Moves `cursor` towards `end`, and returns where the new bytes are.
    pub fn replay(
        &mut self,
        tokens: &TokenBuffer,
        cursor: &mut Cursor,
        end: Cursor,
    ) -> Result<Range<usize>, Damage> {
        if self.filled >= FULL {
            self.bytes
                .copy_within(self.filled - HISTORY..self.filled, 0);
            self.oldest = self.oldest.saturating_sub(self.filled - HISTORY);
            self.filled = HISTORY;
        }
        let out = &mut *self.bytes;
        let bytes = &*tokens.bytes;
        let oldest = self.oldest;
        let mut from = cursor.byte;
        let mut to = self.filled;
        let mut literals_end = end.byte;
        let mut matches = &tokens.matches[cursor.matched..end.matched];
        while let [word, rest @ ..] = matches {
            let word = u64::from_le_bytes(*word);
            let length_at = word as u32 as usize - 2;
            let literals = length_at - from;
            if to + literals > FULL {
                literals_end = length_at;
                break;
            }
            if literals <= WIDE {
                out[to..to + WIDE].copy_from_slice(&bytes[from..from + WIDE]);
            } else {
                copy_literals(&mut out[to..to + literals], &bytes[from..length_at]);
            }
            to += literals;
            let length = usize::from(bytes[length_at]) + 3;
            let symbol = usize::from(bytes[length_at + 1] % 32);
            let DistanceCode {
                shortest,
                extra_bits,
            } = DISTANCE_CODES[symbol];
            let distance = usize::from(shortest) + (word >> 32 << extra_bits >> 32) as usize;
            if distance > to - oldest {
                return Err(Damage::Invalid("a match starts before the data does"));
            }
            if length <= distance.min(WIDE) {
                out.copy_within(to - distance..to - distance + WIDE, to);
            } else {
                copy_match(out, to, distance, length);
            }
            from = length_at + 2;
            to += length;
            matches = rest;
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

/// Not inlined, or the compiler would merge this and the short copy into one call of `memcpy`.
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
    let from = to - distance;
    let mut done = 0;
    while done < length {
        let count = (distance + done).min(length - done);
        out.copy_within(from..from + count, to + done);
        done += count;
    }
}
