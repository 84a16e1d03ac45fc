//! Decodes DEFLATE (RFC 1951) and its gzip wrapper (RFC 1952) into tokens. It can stop anywhere, and go on in the next chunk.

use flate2::Crc;

use super::chunk::Chunk;
use super::table::{BLOCK_END, CODE_LENGTHS, LITERALS, Tables};
use super::tokens::{Tokens, Trailer};
use super::{Damage, Format, codes};

const HAS_CRC: u8 = 2;
const HAS_EXTRA: u8 = 4;
const HAS_NAME: u8 = 8;
const HAS_COMMENT: u8 = 16;

/// What comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Member,
    /// The fields of a member's header that `flags` names, after `skip` bytes of the extra one.
    Fields {
        flags: u8,
        skip: usize,
    },
    Block,
    Stored {
        left: usize,
    },
    Codes,
    Trailer,
    /// Another member, padding or nothing.
    AfterMember,
    Padding,
    Done,
}

pub struct Decoder {
    format: Format,
    state: State,
    /// In bits, from the start of the chunk.
    pub position: usize,
    is_final_block: bool,
    tables: Tables,
    has_fixed_tables: bool,
    header: Crc,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        let state = if format == Format::Gzip {
            State::Member
        } else {
            State::Block
        };
        let (tables, header) = (Tables::new(), Crc::new());
        Self {
            format,
            state,
            position: 0,
            is_final_block: false,
            tables,
            has_fixed_tables: false,
            header,
        }
    }

    pub fn start_at_block(&mut self, position: usize) {
        (self.state, self.position) = (State::Block, position);
    }

    pub fn is_at_block(&self, chunk: &Chunk, id: Option<usize>) -> bool {
        self.state == State::Block && id == Some(chunk.block_id(self.position))
    }

    pub fn is_past(&self, chunk: &Chunk) -> bool {
        self.state == State::Done || self.position >= chunk.length * 8
    }

    /// Whether a bare stream has had its final block. gzip ends only with its input.
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    pub fn may_end(&self) -> bool {
        matches!(
            self.state,
            State::AfterMember | State::Padding | State::Done
        )
    }

    /// Decodes until the chunk ends, `tokens` is full or the block `until` is reached.
    pub fn run(
        &mut self,
        chunk: &Chunk,
        until: Option<usize>,
        tokens: &mut Tokens,
    ) -> Result<(), Damage> {
        tokens.clear();
        while !self.is_past(chunk) && tokens.end.has_room() && !self.is_at_block(chunk, until) {
            let state = self.step(chunk, tokens);
            // The zeros after the end would otherwise be blamed.
            if chunk.is_last && self.position > chunk.length * 8 {
                return Err(Damage::CutOff);
            }
            self.state = state?;
        }
        Ok(())
    }

    fn take(&mut self, chunk: &Chunk, count: usize) -> usize {
        self.position += count;
        (chunk.bits(self.position - count) & ((1 << count) - 1)) as usize
    }

    fn after_block(&self) -> State {
        match (self.is_final_block, self.format) {
            (false, _) => State::Block,
            (true, Format::Gzip) => State::Trailer,
            (true, Format::Deflate) => State::Done,
        }
    }

    fn step(&mut self, chunk: &Chunk, tokens: &mut Tokens) -> Result<State, Damage> {
        let rest = &chunk.bytes[self.position / 8..chunk.length];
        match self.state {
            State::AfterMember if rest.starts_with(&[0]) => Ok(State::Padding),
            State::Member | State::AfterMember => {
                self.header.reset();
                match *self.header_bytes(chunk, 10) {
                    [0x1f, 0x8b, 8, flags @ 0..32, ..] => Ok(State::Fields { flags, skip: 0 }),
                    _ if self.state == State::Member => {
                        Err(Damage::Invalid("its gzip header is not valid"))
                    }
                    _ => Err(Damage::Invalid(
                        "other data follows the end of its gzip stream",
                    )),
                }
            }
            State::Fields { flags, skip } => self.field(chunk, flags, skip),
            State::Block => self.block(chunk),
            State::Stored { left } => {
                let count = tokens.add_literals(&rest[..left.min(rest.len())]);
                self.position += count * 8;
                Ok(if count < left {
                    State::Stored { left: left - count }
                } else {
                    self.after_block()
                })
            }
            State::Codes => match codes::decode(chunk, &mut self.position, &self.tables, tokens) {
                LITERALS => Ok(State::Codes),
                BLOCK_END => Ok(self.after_block()),
                _ => Err(Damage::Invalid(
                    "it holds a code that its block does not define",
                )),
            },
            State::Trailer => {
                self.position = self.position.next_multiple_of(8);
                let [crc, size] = [(); 2].map(|()| self.take(chunk, 32) as u32);
                tokens.trailers.push_back(Trailer {
                    at: tokens.end,
                    crc,
                    size,
                });
                Ok(State::AfterMember)
            }
            State::Padding if rest.iter().all(|byte| *byte == 0) => {
                self.position += rest.len() * 8;
                Ok(State::Padding)
            }
            State::Padding | State::Done => Err(Damage::Invalid(
                "other data follows the end of its gzip stream",
            )),
        }
    }

    fn header_bytes<'c>(&mut self, chunk: &'c Chunk, count: usize) -> &'c [u8] {
        let bytes = &chunk.bytes[self.position / 8..][..count];
        self.header.update(bytes);
        self.position += count * 8;
        bytes
    }

    fn field(&mut self, chunk: &Chunk, flags: u8, skip: usize) -> Result<State, Damage> {
        let rest = &chunk.bytes[self.position / 8..chunk.length];
        let next = [HAS_EXTRA, HAS_NAME, HAS_COMMENT, HAS_CRC]
            .into_iter()
            .find(|flag| flags & flag != 0);
        let (count, flags, skip) = match next {
            _ if skip > 0 => (skip.min(rest.len()), flags, skip.saturating_sub(rest.len())),
            None => return Ok(State::Block),
            Some(HAS_EXTRA) => (
                2,
                flags ^ HAS_EXTRA,
                usize::from(chunk.bits(self.position) as u16),
            ),
            Some(HAS_CRC) if self.take(chunk, 16) as u16 == self.header.sum() as u16 => {
                return Ok(State::Block);
            }
            Some(HAS_CRC) => return Err(Damage::Invalid("its gzip header's checksum is wrong")),
            Some(text) => memchr::memchr(0, rest)
                .map_or((rest.len(), flags, 0), |end| (end + 1, flags ^ text, 0)),
        };
        self.header_bytes(chunk, count);
        Ok(State::Fields { flags, skip })
    }

    fn block(&mut self, chunk: &Chunk) -> Result<State, Damage> {
        self.is_final_block = self.take(chunk, 1) == 1;
        let state = match self.take(chunk, 2) {
            0 => {
                self.position = self.position.next_multiple_of(8);
                let (left, complement) = (self.take(chunk, 16), self.take(chunk, 16));
                (left ^ complement == 0xffff).then(|| {
                    if left > 0 {
                        State::Stored { left }
                    } else {
                        self.after_block()
                    }
                })
            }
            1 if std::mem::replace(&mut self.has_fixed_tables, true) => Some(State::Codes),
            1 => self.tables.set_fixed().map(|()| State::Codes),
            2 => self.dynamic_tables(chunk).map(|()| State::Codes),
            _ => None,
        };
        state.ok_or(Damage::Invalid("a block's header is not valid"))
    }

    fn dynamic_tables(&mut self, chunk: &Chunk) -> Option<()> {
        const ORDER: [usize; 19] = [
            16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
        ];
        self.has_fixed_tables = false;
        let (literals, distances) = (self.take(chunk, 5) + 257, self.take(chunk, 5) + 1);
        (literals <= 286 && distances <= 30).then_some(())?;
        let mut own = [0; 19];
        for symbol in &ORDER[..self.take(chunk, 4) + 4] {
            own[*symbol] = self.take(chunk, 3) as u8;
        }
        self.tables.set_code_lengths(&own)?;
        let (mut lengths, mut done) = ([0; 286 + 30], 0usize);
        let lengths = &mut lengths[..literals + distances];
        while done < lengths.len() {
            let entry = self.tables.entry(CODE_LENGTHS, chunk.bits(self.position));
            self.position += usize::from(entry.bits());
            let (length, count) = match entry.bytes()[0] {
                16 => (lengths[done.checked_sub(1)?], 3 + self.take(chunk, 2)),
                17 => (0, 3 + self.take(chunk, 3)),
                18 => (0, 11 + self.take(chunk, 7)),
                length => {
                    (lengths[done], done) = (length, done + 1);
                    continue;
                }
            };
            lengths.get_mut(done..done + count)?.fill(length);
            done += count;
        }
        self.tables.set(&lengths[..literals], &lengths[literals..])
    }
}
