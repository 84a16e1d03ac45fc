//! A wheel's members, each of which can be opened on any thread.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::thread::Scope;

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcReader;
use zip::{CompressionMethod, ZipArchive};

use super::compression::check_expansion;
use super::slice::Slice;
use crate::base::limits::{self, FolderCount};
use crate::base::text;
use crate::inflate::{Framing, Inflate, ReusedDecoder};

/// A member that is smaller than this, as it is stored, is done before threads and their buffers have paid off.
const WORTH_THREADS: u64 = 8 << 20;

pub struct WheelArchive {
    file: Slice,
    /// In the archive's order, duplicates included.
    pub members: Vec<WheelMember>,
}

pub struct WheelMember {
    pub name: String,
    pub size: u64,
    pub packed_size: u64,
    pub mode: u32,
    /// Where its local header starts.
    header: u64,
    crc: u32,
    deflated: bool,
}

/// The count in the zip64 end record, which only an archive of over 65,535 entries needs; else 0.
fn stated_entries(file: &Slice) -> io::Result<u64> {
    const RECORDS: u64 = 56 + 20 + 22;
    let tail = file
        .part(file.size().saturating_sub(RECORDS), RECORDS)
        .head(RECORDS)?;
    let count = tail
        .strip_prefix(b"PK\x06\x06")
        .and_then(|record| record.get(28..)?.first_chunk());
    Ok(count.map_or(0, |count| u64::from_le_bytes(*count)))
}

impl WheelArchive {
    pub fn open_file(path: &Path) -> Result<Slice> {
        let file = Slice::open(path)?;
        let head = file.head(256)?;
        match head.trim_ascii_start() {
            [] => bail!("it is empty"),
            [b'<', ..] => bail!("it is a web page, not a wheel; the download probably failed"),
            text if text.starts_with(b"version https://git-lfs") => {
                bail!("it is a Git LFS pointer, not a wheel")
            }
            _ => Ok(file),
        }
    }

    pub fn read(file: Slice) -> Result<Self> {
        let members = list_members(&read_directory(&file)?)?;
        let mut total = 0u64;
        let mut packed = 0u64;
        for member in &members {
            total += member.size;
            packed = packed.saturating_add(member.packed_size);
        }
        ensure!(packed <= file.size(), "it is damaged: its members overlap");
        check_expansion(file.size(), total)?;
        Ok(Self { file, members })
    }

    /// A member's bytes as they are stored, after its local header.
    fn packed_bytes(&self, member: &WheelMember) -> Result<Slice> {
        const HEADER: u64 = 30;
        let header = self.file.part(member.header, HEADER).head(HEADER)?;
        let &[
            b'P',
            b'K',
            3,
            4,
            ..,
            name_low,
            name_high,
            extra_low,
            extra_high,
        ] = &header[..]
        else {
            bail!("its header is damaged")
        };
        let name_length = u64::from(u16::from_le_bytes([name_low, name_high]));
        let extra_length = u64::from(u16::from_le_bytes([extra_low, extra_high]));
        let start = member.header + HEADER + name_length + extra_length;
        Ok(self.file.part(start, member.packed_size))
    }

    /// Hands a member's content to `work`, then reads the rest and checks its size and CRC.
    pub fn with_member<T>(
        &self,
        member: &WheelMember,
        work: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let read = std::thread::scope(|scope| {
            let plain = unpack(scope, self.packed_bytes(member)?, member)?;
            let mut content = CrcReader::new(plain).take(member.size);
            let result = work(&mut content)?;
            io::copy(&mut content, &mut io::sink())?;
            ensure!(content.limit() == 0, "it is shorter than the archive says");
            ensure!(
                content.get_ref().crc().sum() == member.crc,
                "it is damaged: its checksum is wrong"
            );
            Ok(result)
        });
        read.with_context(|| member.name.clone())
    }
}

fn read_directory(file: &Slice) -> Result<ZipArchive<BufReader<Slice>>> {
    // Asked first, because the `zip` crate holds the whole directory in memory.
    check_entry_count(stated_entries(file)?)?;
    let archive = match ZipArchive::new(BufReader::new(file.clone())) {
        Ok(archive) => archive,
        Err(_) if !file.head(2)?.starts_with(b"PK") => {
            bail!("it is not a zip archive, so not a wheel")
        }
        Err(error) => bail!("it is cut off or damaged: {error}"),
    };
    // Where an archive's own directory is lost, the `zip` crate finds that of an archive stored in it.
    ensure!(
        archive.offset() == 0 || !file.head(4)?.starts_with(b"PK\x03\x04"),
        "it is cut off or damaged: the only directory in it belongs to an archive that it holds"
    );
    check_entry_count(archive.len() as u64)?;
    Ok(archive)
}

fn check_entry_count(count: u64) -> Result<()> {
    ensure!(
        count <= limits::ENTRIES as u64,
        "it has more than the limit of {} entries",
        limits::ENTRIES
    );
    Ok(())
}

/// The archive's files, without its folders.
fn list_members(archive: &ZipArchive<BufReader<Slice>>) -> Result<Vec<WheelMember>> {
    let mut members = Vec::new();
    let mut folders = FolderCount::default();
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        ensure!(
            entry.name_raw().len() <= limits::PATH,
            "an entry's name is over the limit of {} bytes",
            limits::PATH
        );
        let name = text::decode(entry.name_raw());
        if name.ends_with('/') {
            continue;
        }
        folders.count(&name)?;
        ensure!(!entry.encrypted(), "{name} is encrypted");
        let deflated = entry.compression() != CompressionMethod::STORE;
        ensure!(
            !deflated || entry.compression() == CompressionMethod::DEFLATE,
            "{name} is neither stored nor deflated"
        );
        ensure!(
            entry.size() <= limits::FILE,
            "{name} is over the limit of {} GiB for a file",
            limits::FILE >> 30
        );
        members.push(WheelMember {
            name,
            size: entry.size(),
            packed_size: entry.compressed_size(),
            mode: entry.unix_mode().unwrap_or(0o644),
            header: entry.header_start(),
            crc: entry.crc32(),
            deflated,
        });
    }
    Ok(members)
}

fn unpack<'s>(
    scope: &'s Scope<'s, '_>,
    packed: Slice,
    member: &WheelMember,
) -> io::Result<Box<dyn Read>> {
    if member.deflated && member.packed_size >= WORTH_THREADS {
        return Ok(Box::new(Inflate::spawn(scope, packed, Framing::Deflate)?));
    }
    let capacity = member.packed_size.clamp(1, 256 << 10) as usize;
    let buffered = BufReader::with_capacity(capacity, packed);
    if member.deflated {
        return Ok(Box::new(ReusedDecoder::new(buffered)));
    }
    Ok(Box::new(buffered))
}
