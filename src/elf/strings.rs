//! Finds library names, and the catalog's marks, in read-only data that may stream past in pieces.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};

use super::bytes::Result;
use super::facts::{Elf, Mention};
use super::layout::Layout;
use super::sites::{self, StringUse};
use super::tables::SymbolTables;
use crate::base::text::decode;

/// How far a string is followed to either side of a match.
const REACH: usize = 256;
const MOST_HITS: usize = 20_000;

/// What to look for in every file besides library names.
pub struct Wanted {
    /// `.so`, then the marks.
    strings: AhoCorasick,
    exports: AhoCorasick,
    pub(super) values: Vec<String>,
}

impl Wanted {
    pub fn new(
        strings: &[String],
        exports: &[String],
        values: Vec<String>,
    ) -> anyhow::Result<Self> {
        let patterns = std::iter::once(".so").chain(strings.iter().map(String::as_str));
        // Only with a leftmost kind of match does the crate search with vector instructions.
        let strings = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(patterns)?;
        Ok(Self {
            strings,
            exports: AhoCorasick::new(exports)?,
            values,
        })
    }

    pub(super) fn exports_among(&self, tables: &SymbolTables) -> Vec<String> {
        let marked = tables
            .definitions()
            .filter(|(name, _)| self.exports.is_match(name));
        marked.take(200).map(|(name, _)| decode(name)).collect()
    }
}

/// A string that holds a mark, or that ends like a library's name.
pub struct StringHit {
    offset: u64,
    text: Vec<u8>,
    is_mark: bool,
}

/// Searches consecutive pieces of a file.
pub struct Finder<'a> {
    wanted: &'a Wanted,
    /// The last bytes seen, and how many of them are only context, already searched.
    carry: Vec<u8>,
    searched: usize,
    position: u64,
    hits: Vec<StringHit>,
}

impl<'a> Finder<'a> {
    pub fn new(wanted: &'a Wanted, position: u64) -> Self {
        Self {
            wanted,
            carry: Vec::new(),
            searched: 0,
            position,
            hits: Vec::new(),
        }
    }

    pub fn feed(&mut self, piece: &[u8]) {
        // Only the seam is copied; the inside of a large piece is searched where it lies.
        let mut seam = std::mem::take(&mut self.carry);
        let seam_start = self.position - seam.len() as u64;
        seam.extend(&piece[..piece.len().min(2 * REACH)]);
        let end = seam.len().saturating_sub(REACH).max(self.searched);
        self.search(&seam, seam_start, self.searched, end);
        if piece.len() > 2 * REACH {
            self.search(piece, self.position, REACH, piece.len() - REACH);
            self.carry = piece[piece.len() - 2 * REACH..].to_vec();
            self.searched = REACH;
        } else {
            let cut = end.saturating_sub(REACH);
            self.carry = seam.split_off(cut);
            self.searched = end - cut;
        }
        self.position += piece.len() as u64;
    }

    /// Passes over the next `length` bytes. No string reaches across them.
    pub fn skip(&mut self, length: usize) {
        let rest = std::mem::take(&mut self.carry);
        let searched = std::mem::take(&mut self.searched);
        self.search(
            &rest,
            self.position - rest.len() as u64,
            searched,
            rest.len(),
        );
        self.position += length as u64;
    }

    pub fn finish(mut self) -> Vec<StringHit> {
        self.skip(0);
        self.hits
    }

    /// Records the matches that start in `from..to`.
    fn search(&mut self, data: &[u8], base: u64, from: usize, to: usize) {
        let printable = |byte: &&u8| matches!(**byte, b' '..=b'~');
        for found in self
            .wanted
            .strings
            .find_iter(&data[from..data.len().min(to + REACH)])
        {
            let at = from + found.start();
            if at >= to || self.hits.len() >= MOST_HITS {
                break;
            }
            let is_mark = found.pattern().as_usize() > 0;
            let end = at
                + data[at..]
                    .iter()
                    .take(REACH - 1)
                    .take_while(printable)
                    .count();
            let is_name =
                || data.get(end) == Some(&0) && matches!(data.get(at + 3), Some(0 | b'.' | b'%'));
            if is_mark || is_name() {
                let before = if is_mark {
                    0
                } else {
                    data[..at]
                        .iter()
                        .rev()
                        .take(REACH)
                        .take_while(printable)
                        .count()
                };
                let start = at - before;
                self.hits.push(StringHit {
                    offset: base + start as u64,
                    text: data[start..end].to_vec(),
                    is_mark,
                });
            }
        }
    }
}

/// Adds the marks and mentions in the file's read-only data.
pub(super) fn fill(
    elf: &mut Elf,
    layout: &Layout,
    tables: &SymbolTables,
    wanted: &Wanted,
    streamed: Option<Vec<StringHit>>,
) -> Result<()> {
    let hits = read_only_hits(layout, wanted, streamed)?;
    let (marks, names): (Vec<_>, Vec<_>) = hits.into_iter().partition(|hit| hit.is_mark);
    elf.marks.extend(marks.iter().map(|hit| decode(&hit.text)));
    elf.marks.sort();
    elf.marks.dedup();
    if tables.imports_dlopen() {
        add_mentions(elf, layout, tables, &names)?;
    }
    Ok(())
}

/// The hits that lie in read-only data. It is searched now, unless the whole file was while it streamed past.
fn read_only_hits(
    layout: &Layout,
    wanted: &Wanted,
    streamed: Option<Vec<StringHit>>,
) -> Result<Vec<StringHit>> {
    const PIECE: u64 = 256 << 10;
    let ranges = layout.read_only_data()?;
    if let Some(mut hits) = streamed {
        hits.retain(|hit| ranges.iter().any(|range| range.contains(&hit.offset)));
        return Ok(hits);
    }
    let mut hits = Vec::new();
    for range in ranges {
        let mut finder = Finder::new(wanted, range.start);
        for offset in range.clone().step_by(PIECE as usize) {
            finder.feed(&layout.bytes.get(offset, PIECE.min(range.end - offset))?);
        }
        let room = MOST_HITS.saturating_sub(hits.len());
        hits.extend(finder.finish().into_iter().take(room));
    }
    Ok(hits)
}

/// Keeps the names that the code passes to `dlopen`, and those that stand alone and are not only compared or printed.
fn add_mentions(
    elf: &mut Elf,
    layout: &Layout,
    tables: &SymbolTables,
    hits: &[StringHit],
) -> Result<()> {
    let mut candidates = BTreeMap::new();
    for hit in hits {
        for start in name_starts(&hit.text) {
            if let Some(address) = layout.address_of(hit.offset + start.offset as u64) {
                candidates.insert(address, (hit, start));
            }
        }
    }
    let addresses: Vec<u64> = candidates.keys().copied().collect();
    let uses = sites::classify(layout, tables, &addresses)?;
    for (address, (hit, start)) in candidates {
        let name = decode(&hit.text[start.offset..]);
        let usage = uses.get(&address).copied();
        let called = usage == Some(StringUse::Dlopen);
        let may_be_opened = called || (start.stands_alone && usage != Some(StringUse::Other));
        if !may_be_opened || is_named_by_headers(elf, &name) {
            continue;
        }
        match elf.mentions.iter_mut().find(|mention| mention.name == name) {
            Some(earlier) => earlier.called |= called,
            None => elf.mentions.push(Mention { name, called }),
        }
    }
    Ok(())
}

fn is_named_by_headers(elf: &Elf, name: &str) -> bool {
    let mut names = elf.soname.iter().chain(&elf.needed).chain(&elf.interpreter);
    names.any(|known| **known == *name)
}

/// A place in a printable run where a library's name may begin.
#[derive(Debug, PartialEq, Eq)]
struct NameStart {
    offset: usize,
    /// It looks like a name even without a call site.
    stands_alone: bool,
}

/// A name can follow a few bytes of other data, or be the tail of a sentence that the linker merged it with.
fn name_starts(run: &[u8]) -> Vec<NameStart> {
    let word_start = run
        .iter()
        .rposition(|byte| !is_name_byte(*byte))
        .map_or(0, |at| at + 1);
    let word = &run[word_start..];
    if !word.windows(3).skip(1).any(|window| window == b".so") {
        return Vec::new();
    }
    let is_path = word.contains(&b'/');
    let mut found = Vec::new();
    for at in memchr::memmem::find_iter(word, b"lib").take(4) {
        let offset = word_start + at;
        found.push(NameStart {
            offset,
            stands_alone: found.is_empty() && offset <= 3 && !is_path,
        });
    }
    if found.first().is_none_or(|first| first.offset != word_start) {
        found.push(NameStart {
            offset: word_start,
            stands_alone: word_start == 0 && is_path,
        });
    }
    found
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-+/%${}".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_the_pieces_changes_nothing() {
        let wanted = Wanted::new(&["NCCL version ".to_owned()], &[], Vec::new()).unwrap();
        let mut data = Vec::new();
        for number in 0..40 {
            data.extend(format!("lib{number}.so.1\0a.source\0NCCL version 2.{number}\0").bytes());
            data.extend(std::iter::repeat_n(0, number * 17));
        }
        let search = |size: usize| {
            let mut finder = Finder::new(&wanted, 0);
            for piece in data.chunks(size) {
                finder.feed(piece);
            }
            finder
                .finish()
                .into_iter()
                .map(|hit| (hit.offset, hit.text))
                .collect::<Vec<_>>()
        };
        let whole = search(data.len());
        assert_eq!(whole.len(), 80);
        assert_eq!(
            whole[..2],
            [
                (0, b"lib0.so.1".to_vec()),
                (19, b"NCCL version 2.0".to_vec())
            ]
        );
        for size in [1, 7, 255, 256, 511, 512, 513, 1000] {
            assert_eq!(search(size), whole, "pieces of {size}");
        }
    }

    #[test]
    fn prose_needs_a_call_site_and_stray_bytes_do_not() {
        assert_eq!(
            name_starts(b"cannot load libx.so"),
            [NameStart {
                offset: 12,
                stands_alone: false
            }]
        );
        assert_eq!(
            name_starts(b"@?libx.so"),
            [NameStart {
                offset: 2,
                stands_alone: true
            }]
        );
        assert_eq!(name_starts(b"libx.so bindings"), []);
    }
}
