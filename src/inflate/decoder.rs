//! Decodes DEFLATE (RFC 1951) and its gzip wrapper (RFC 1952) into tokens. It can stop anywhere, and go on in the next chunk.

use flate2::Crc;

use super::chunk::Chunk;
use super::table::{BLOCK_END, CODE_LENGTHS, CodeTables, LITERALS};
use super::tokens::{TokenBuffer, Trailer};
use super::{Damage, Framing, codes};

const HAS_CRC: u8 = 2;
const HAS_EXTRA: u8 = 4;
const HAS_NAME: u8 = 8;
const HAS_COMMENT: u8 = 16;

/// What comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DecoderState {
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
    format: Framing,
    state: DecoderState,
    /// In bits, from the start of the chunk.
    pub position: usize,
    is_final_block: bool,
    tables: CodeTables,
    has_fixed_tables: bool,
    /// Of the current gzip member's header.
    header: Crc,
}

impl Decoder {
    pub fn new(format: Framing) -> Self {
        let state = if format == Framing::Gzip {
            DecoderState::Member
        } else {
            DecoderState::Block
        };
        Self {
            format,
            state,
            position: 0,
            is_final_block: false,
            tables: CodeTables::new(),
            has_fixed_tables: false,
            header: Crc::new(),
        }
    }

    pub fn start_at_block(&mut self, position: usize) {
        self.state = DecoderState::Block;
        self.position = position;
    }

    pub fn is_at_block(&self, chunk: &Chunk, id: Option<usize>) -> bool {
        self.state == DecoderState::Block && id == Some(chunk.block_id(self.position))
    }

    pub fn is_past(&self, chunk: &Chunk) -> bool {
        self.state == DecoderState::Done || self.position >= chunk.length * 8
    }

    /// Whether a bare stream has had its final block. gzip ends only with its input.
    pub fn is_done(&self) -> bool {
        self.state == DecoderState::Done
    }

    pub fn may_end(&self) -> bool {
        matches!(
            self.state,
            DecoderState::AfterMember | DecoderState::Padding | DecoderState::Done
        )
    }

    /// Decodes until the chunk ends, `tokens` is full or the block `until` is reached.
    pub fn run(
        &mut self,
        chunk: &Chunk,
        until: Option<usize>,
        tokens: &mut TokenBuffer,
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

    fn after_block(&self) -> DecoderState {
        match (self.is_final_block, self.format) {
            (false, _) => DecoderState::Block,
            (true, Framing::Gzip) => DecoderState::Trailer,
            (true, Framing::Deflate) => DecoderState::Done,
        }
    }

    fn step(&mut self, chunk: &Chunk, tokens: &mut TokenBuffer) -> Result<DecoderState, Damage> {
        let rest = &chunk.bytes[self.position / 8..chunk.length];
        match self.state {
            DecoderState::AfterMember if rest.starts_with(&[0]) => Ok(DecoderState::Padding),
            DecoderState::Member | DecoderState::AfterMember => {
                self.header.reset();
                match *self.header_bytes(chunk, 10) {
                    [0x1f, 0x8b, 8, flags @ 0..32, ..] => {
                        Ok(DecoderState::Fields { flags, skip: 0 })
                    }
                    _ if self.state == DecoderState::Member => {
                        Err(Damage::Invalid("its gzip header is not valid"))
                    }
                    _ => Err(Damage::Invalid(
                        "other data follows the end of its gzip stream",
                    )),
                }
            }
            DecoderState::Fields { flags, skip } => self.field(chunk, flags, skip),
            DecoderState::Block => self.block(chunk),
            DecoderState::Stored { left } => {
                let count = tokens.add_literals(&rest[..left.min(rest.len())]);
                self.position += count * 8;
                Ok(if count < left {
                    DecoderState::Stored { left: left - count }
                } else {
                    self.after_block()
                })
            }
            DecoderState::Codes => {
                match codes::decode(chunk, &mut self.position, &self.tables, tokens) {
                    LITERALS => Ok(DecoderState::Codes),
                    BLOCK_END => Ok(self.after_block()),
                    _ => Err(Damage::Invalid(
                        "it holds a code that its block does not define",
                    )),
                }
            }
            DecoderState::Trailer => {
                self.position = self.position.next_multiple_of(8);
                let crc = self.take(chunk, 32) as u32;
                let size = self.take(chunk, 32) as u32;
                tokens.trailers.push_back(Trailer {
                    at: tokens.end,
                    crc,
                    size,
                });
                Ok(DecoderState::AfterMember)
            }
            DecoderState::Padding if rest.iter().all(|byte| *byte == 0) => {
                self.position += rest.len() * 8;
                Ok(DecoderState::Padding)
            }
            DecoderState::Padding | DecoderState::Done => Err(Damage::Invalid(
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

    /// Reads the next optional field of a gzip header, or as much of it as the chunk holds.
    fn field(&mut self, chunk: &Chunk, flags: u8, skip: usize) -> Result<DecoderState, Damage> {
        let rest = &chunk.bytes[self.position / 8..chunk.length];
        if skip > 0 {
            let count = skip.min(rest.len());
            self.header_bytes(chunk, count);
            return Ok(DecoderState::Fields {
                flags,
                skip: skip - count,
            });
        }
        let next = [HAS_EXTRA, HAS_NAME, HAS_COMMENT, HAS_CRC]
            .into_iter()
            .find(|flag| flags & flag != 0);
        match next {
            None => Ok(DecoderState::Block),
            Some(HAS_EXTRA) => {
                let length = usize::from(chunk.bits(self.position) as u16);
                self.header_bytes(chunk, 2);
                Ok(DecoderState::Fields {
                    flags: flags ^ HAS_EXTRA,
                    skip: length,
                })
            }
            Some(HAS_CRC) => {
                if self.take(chunk, 16) as u16 != self.header.sum() as u16 {
                    return Err(Damage::Invalid("its gzip header's checksum is wrong"));
                }
                Ok(DecoderState::Block)
            }
            Some(text_flag) => {
                let end = memchr::memchr(0, rest);
                self.header_bytes(chunk, end.map_or(rest.len(), |end| end + 1));
                // A name or a comment without its NUL goes on in the next chunk.
                let flags = if end.is_some() {
                    flags ^ text_flag
                } else {
                    flags
                };
                Ok(DecoderState::Fields { flags, skip: 0 })
            }
        }
    }

    fn block(&mut self, chunk: &Chunk) -> Result<DecoderState, Damage> {
        self.is_final_block = self.take(chunk, 1) == 1;
        let state = match self.take(chunk, 2) {
            0 => self.stored_header(chunk),
            // Fixed codes. Their tables are still there if the last block with codes had them too.
            1 if std::mem::replace(&mut self.has_fixed_tables, true) => Some(DecoderState::Codes),
            1 => self.tables.set_fixed().map(|()| DecoderState::Codes),
            2 => self.dynamic_tables(chunk).map(|()| DecoderState::Codes),
            _ => None,
        };
        state.ok_or(Damage::Invalid("a block's header is not valid"))
    }

    fn stored_header(&mut self, chunk: &Chunk) -> Option<DecoderState> {
        self.position = self.position.next_multiple_of(8);
        let left = self.take(chunk, 16);
        let complement = self.take(chunk, 16);
        if left ^ complement != 0xffff {
            return None;
        }
        if left == 0 {
            return Some(self.after_block());
        }
        Some(DecoderState::Stored { left })
    }

    /// Reads the code lengths of a dynamic block, which are themselves written in a Huffman code.
    fn dynamic_tables(&mut self, chunk: &Chunk) -> Option<()> {
        const ORDER: [usize; 19] = [
            16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
        ];
        self.has_fixed_tables = false;
        let literals = self.take(chunk, 5) + 257;
        let distances = self.take(chunk, 5) + 1;
        if literals > 286 || distances > 30 {
            return None;
        }
        let mut header_code = [0; 19];
        for symbol in &ORDER[..self.take(chunk, 4) + 4] {
            header_code[*symbol] = self.take(chunk, 3) as u8;
        }
        self.tables.set_code_lengths(&header_code)?;
        let mut lengths = [0; 286 + 30];
        let mut done = 0usize;
        let lengths = &mut lengths[..literals + distances];
        while done < lengths.len() {
            let entry = self.tables.entry(CODE_LENGTHS, chunk.bits(self.position));
            self.position += usize::from(entry.bits());
            let (length, count) = match entry.bytes()[0] {
                16 => (lengths[done.checked_sub(1)?], 3 + self.take(chunk, 2)),
                17 => (0, 3 + self.take(chunk, 3)),
                18 => (0, 11 + self.take(chunk, 7)),
                length => {
                    lengths[done] = length;
                    done += 1;
                    continue;
                }
            };
            lengths.get_mut(done..done + count)?.fill(length);
            done += count;
        }
        self.tables.set(&lengths[..literals], &lengths[literals..])
    }
}
