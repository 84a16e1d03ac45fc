//! Walks a tar stream. The `tar` crate reads the headers; its own iterator misreads PAX sparse files, refuses an
//! unpadded last entry that container engines accept, and sets no bound on long names.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use tar::{EntryType, GnuExtSparseHeader, GnuHeader, GnuSparseHeader, Header, PaxExtensions};

use super::compression::check_expansion;
use super::slice::Slice;
use crate::base::pipe::fill;
use crate::base::{limits, paths, text};

const BLOCK: u64 = 512;

pub enum MemberKind {
    File,
    Folder,
    Symlink(String),
    HardLink(String),
    Special,
}

pub struct Member {
    /// Absolute and normalised, so `..` cannot leave the archive.
    pub path: String,
    pub kind: MemberKind,
    pub mode: u32,
    pub size: u64,
    pub modified: u64,
    pub user: u32,
    pub group: u32,
    /// Where its bytes start in the archive.
    pub offset: u64,
}

/// Input that can pass over bytes, which a file does without reading them.
pub trait TarInput: Read {
    /// Returns how many there were.
    fn pass(&mut self, count: u64) -> io::Result<u64>;
}

impl TarInput for &mut (dyn BufRead + Send) {
    fn pass(&mut self, count: u64) -> io::Result<u64> {
        let mut left = count;
        while left > 0 {
            let step = left.min(self.fill_buf()?.len() as u64);
            if step == 0 {
                break;
            }
            self.consume(step as usize);
            left -= step;
        }
        Ok(count - left)
    }
}

impl TarInput for Slice {
    fn pass(&mut self, count: u64) -> io::Result<u64> {
        let at = io::Seek::stream_position(self)?;
        let step = count.min(self.size().saturating_sub(at));
        io::Seek::seek(self, io::SeekFrom::Start(at + step)).map(|_| step)
    }
}

/// After [`Reader::next_member`], reading gives that member's content.
pub struct TarReader<R> {
    input: R,
    position: u64,
    /// Where the current member's stored bytes end.
    end: u64,
    /// The parts of the content that are stored; what lies between is zeros.
    stored: VecDeque<Range<u64>>,
    content: Range<u64>,
    members: usize,
    name_bytes: usize,
    /// How many zeros have been read from holes.
    zeros: u64,
}

/// What GNU and PAX extension headers say of the next member. It overrides the member's own header.
#[derive(Default)]
struct Extended {
    path: Option<Vec<u8>>,
    link: Option<Vec<u8>>,
    size: Option<u64>,
    /// The size of a sparse file, with its holes.
    real_size: Option<u64>,
    user: Option<u64>,
    group: Option<u64>,
    /// The stored parts of a sparse file: offsets and lengths in turn.
    map: Vec<u64>,
    map_in_data: bool,
}

pub fn looks_like_tar(head: &[u8]) -> bool {
    head.get(..BLOCK as usize)
        .is_some_and(|block| block.iter().all(|byte| *byte == 0) || is_sound(block))
}

/// Whether a header's checksum is right. The checksum's own field counts as spaces.
fn is_sound(block: &[u8]) -> bool {
    const CHECKSUM_FIELD: Range<usize> = 148..156;
    let bytes = block.iter().enumerate().map(|(at, byte)| {
        if CHECKSUM_FIELD.contains(&at) {
            b' '
        } else {
            *byte
        }
    });
    Header::from_byte_slice(block)
        .cksum()
        .is_ok_and(|stated| stated == bytes.map(u32::from).sum::<u32>())
}

fn until_nul(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some(end) = memchr::memchr(0, &bytes) {
        bytes.truncate(end);
    }
    bytes
}

fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the archive is cut off")
}

impl<R: TarInput> TarReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            position: 0,
            end: 0,
            stored: VecDeque::new(),
            content: 0..0,
            members: 0,
            name_bytes: 0,
            zeros: 0,
        }
    }

    pub fn next_member(&mut self) -> Result<Option<Member>> {
        let mut extended = Extended::default();
        loop {
            let Some(block) = self.next_header()? else {
                return Ok(None);
            };
            let header = Header::from_byte_slice(&block);
            self.members += 1;
            ensure!(
                self.members <= 2 * limits::ENTRIES,
                "it has more than the limit of {} entries",
                limits::ENTRIES
            );
            let size = header.entry_size().context("a tar header is damaged")?;
            match header.entry_type() {
                EntryType::GNULongName => extended.path = Some(until_nul(self.extension(size)?)),
                EntryType::GNULongLink => extended.link = Some(until_nul(self.extension(size)?)),
                EntryType::XHeader => extended.read_pax(&self.extension(size)?),
                EntryType::XGlobalHeader => drop(self.extension(size)?),
                _ => {
                    return self
                        .member(header, extended.size.unwrap_or(size), extended)
                        .map(Some);
                }
            }
        }
    }

    /// Whether the current member's content differs from the bytes stored for it.
    pub fn is_sparse(&self) -> bool {
        self.stored.len() != 1 || self.stored[0] != self.content
    }

    fn next_header(&mut self) -> Result<Option<[u8; BLOCK as usize]>> {
        let data = self.end.saturating_sub(self.position);
        let padding = self.end.wrapping_neg() % BLOCK;
        if self.input.pass(data)? < data {
            bail!(cut_off());
        }
        self.input.pass(padding)?;
        let mut block = [0; BLOCK as usize];
        let length = fill(&mut self.input, &mut block)?;
        if block.iter().all(|byte| *byte == 0) {
            return self.check_rest().map(|()| None);
        }
        if length < block.len() || !is_sound(&block) {
            ensure!(self.end != 0, "it is not a tar archive");
            if length < block.len() {
                bail!(cut_off());
            }
            bail!("the tar header at byte {} is damaged", self.end + padding);
        }
        self.position = self.end + padding + BLOCK;
        self.end = self.position;
        Ok(Some(block))
    }

    /// Engines stop at the end mark, so files that were appended after it are silently lost.
    fn check_rest(&mut self) -> Result<()> {
        let mut rest = [0; 32 << 10];
        while let length @ 1.. = fill(&mut self.input, &mut rest)? {
            let is_padding = rest[..length].iter().fold(0, |all, byte| all | byte) == 0;
            ensure!(
                is_padding,
                "data follows the tar's end mark, where an engine would stop reading"
            );
        }
        Ok(())
    }

    /// Fills `buffer` with the archive's next bytes.
    fn read_stored(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let length = fill(&mut self.input, buffer)?;
        if length < buffer.len() {
            return Err(cut_off());
        }
        self.position += length as u64;
        Ok(())
    }

    fn extension(&mut self, size: u64) -> Result<Vec<u8>> {
        ensure!(
            size <= limits::MANIFEST,
            "an extended tar header is over the limit of {} MiB",
            limits::MANIFEST >> 20
        );
        let mut bytes = vec![0; size as usize];
        self.end += size;
        self.read_stored(&mut bytes)?;
        Ok(bytes)
    }

    /// The member's path and its kind, which holds a link's target.
    fn path_and_kind(
        &mut self,
        header: &Header,
        extended: &mut Extended,
    ) -> Result<(String, MemberKind)> {
        let name = extended
            .path
            .take()
            .unwrap_or_else(|| header.path_bytes().into_owned());
        let link = extended
            .link
            .take()
            .or_else(|| header.link_name_bytes().map(Into::into))
            .unwrap_or_default();
        ensure!(
            name.len().max(link.len()) <= limits::PATH,
            "an entry's name is over the limit of {} bytes",
            limits::PATH
        );
        let path = paths::normalize(&text::decode(&name));
        let link = text::decode(&link);
        self.name_bytes += path.len() + link.len();
        ensure!(
            self.name_bytes <= limits::NAME_BYTES,
            "its names are over the limit of {} MiB",
            limits::NAME_BYTES >> 20
        );
        let kind = match header.entry_type() {
            EntryType::Directory => MemberKind::Folder,
            EntryType::Symlink => MemberKind::Symlink(link),
            EntryType::Link => MemberKind::HardLink(paths::normalize(&link)),
            EntryType::Char | EntryType::Block | EntryType::Fifo => MemberKind::Special,
            _ if name.ends_with(b"/") => MemberKind::Folder,
            _ => MemberKind::File,
        };
        Ok((path, kind))
    }

    /// Makes the member after `header` the current one. `stored` is the size that its headers state.
    fn member(&mut self, header: &Header, stored: u64, mut extended: Extended) -> Result<Member> {
        let (path, kind) = self.path_and_kind(header, &mut extended)?;
        let stored = if matches!(kind, MemberKind::File) {
            stored
        } else {
            0
        };
        if header.entry_type() == EntryType::GNUSparse
            && let Some(gnu) = header.as_gnu()
        {
            self.read_gnu_map(gnu, &mut extended)?;
        }
        let size = extended.real_size.unwrap_or(stored);
        ensure!(
            size.max(stored) <= limits::FILE,
            "{path} is over the limit of {} GiB for a file",
            limits::FILE >> 30
        );
        let offset = self.position;
        self.end = offset + stored;
        if extended.map_in_data {
            extended.map = self
                .sparse_map()
                .with_context(|| format!("the sparse file {path} is damaged"))?;
        } else if extended.real_size.is_none() {
            extended.map = vec![0, stored];
        }
        self.stored = extended
            .map
            .chunks_exact(2)
            .map(|part| part[0]..part[0].saturating_add(part[1]))
            .collect();
        self.content = 0..size;
        Ok(Member {
            path,
            kind,
            mode: header.mode().unwrap_or(0o644),
            size,
            modified: header.mtime().unwrap_or(0),
            user: extended.user.or(header.uid().ok()).unwrap_or(0) as u32,
            group: extended.group.or(header.gid().ok()).unwrap_or(0) as u32,
            offset,
        })
    }

    /// GNU's old format keeps the map of a sparse file in its header, and the rest of it in further blocks.
    fn read_gnu_map(&mut self, header: &GnuHeader, extended: &mut Extended) -> Result<()> {
        extended.real_size = Some(header.real_size()?);
        extended.add_gnu_map(&header.sparse)?;
        let mut has_more = header.is_extended();
        while has_more {
            let mut next = GnuExtSparseHeader::new();
            self.read_stored(next.as_mut_bytes())?;
            extended.add_gnu_map(next.sparse())?;
            has_more = next.is_extended();
        }
        Ok(())
    }

    /// PAX 1.0 keeps the map ahead of the data, one number a line, with the count first.
    fn sparse_map(&mut self) -> Result<Vec<u64>> {
        let mut numbers = Vec::<u64>::new();
        let mut line = String::new();
        while numbers
            .first()
            .is_none_or(|count| (numbers.len() as u64 - 1) / 2 < *count)
        {
            ensure!(
                self.position + BLOCK <= self.end && numbers.len() < 1 << 20 && line.len() < 32,
                "its map has no end"
            );
            let mut block = [0; BLOCK as usize];
            self.read_stored(&mut block)?;
            for byte in block.into_iter().filter(|byte| *byte != 0) {
                match byte {
                    b'\n' => numbers.push(std::mem::take(&mut line).parse()?),
                    digit => line.push(digit.into()),
                }
            }
        }
        Ok(numbers.split_off(1))
    }
}

impl Extended {
    fn read_pax(&mut self, bytes: &[u8]) {
        let mut sparse_name = None;
        for field in PaxExtensions::new(bytes).flatten() {
            let numbers = || text::numbers(field.value().unwrap_or_default());
            match field.key().unwrap_or_default() {
                "path" => self.path = Some(field.value_bytes().to_vec()),
                "linkpath" => self.link = Some(field.value_bytes().to_vec()),
                "size" => self.size = numbers().pop(),
                "uid" => self.user = numbers().pop(),
                "gid" => self.group = numbers().pop(),
                "GNU.sparse.name" => sparse_name = Some(field.value_bytes().to_vec()),
                "GNU.sparse.realsize" | "GNU.sparse.size" => self.real_size = numbers().pop(),
                "GNU.sparse.map" | "GNU.sparse.offset" | "GNU.sparse.numbytes"
                    if self.map.len() < 1 << 20 =>
                {
                    self.map.extend(numbers());
                }
                "GNU.sparse.major" => self.map_in_data = field.value_bytes() == b"1",
                _ => {}
            }
        }
        self.path = sparse_name.or(self.path.take());
    }

    fn add_gnu_map(&mut self, parts: &[GnuSparseHeader]) -> Result<()> {
        ensure!(self.map.len() < 1 << 20, "a sparse file has too many parts");
        for part in parts.iter().filter(|part| !part.is_empty()) {
            self.map.extend([part.offset()?, part.length()?]);
        }
        Ok(())
    }
}

impl<R: TarInput> Read for TarReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range {
            start: at,
            end: size,
        } = self.content;
        while self
            .stored
            .front()
            .is_some_and(|part| part.end <= at || part.is_empty())
        {
            self.stored.pop_front();
        }
        let part = self.stored.front().cloned().unwrap_or(size..size);
        let in_hole = at < part.start;
        let until = if in_hole { part.start } else { part.end };
        let length = (until.min(size) - at).min(buffer.len() as u64);
        let buffer = &mut buffer[..length as usize];
        if in_hole {
            self.zeros += length;
            check_expansion(self.position, self.zeros)?;
            buffer.fill(0);
        } else if self.position + length > self.end {
            return Err(io::Error::other(
                "a sparse file's map is longer than its data",
            ));
        } else {
            self.read_stored(buffer)?;
        }
        self.content.start += length;
        Ok(buffer.len())
    }
}
