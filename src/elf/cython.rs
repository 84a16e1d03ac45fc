//! The table into which Cython, from 3.2 on, packs a module's Python strings: all of them end to end, compressed as a
//! rule, with their lengths in an array of its own. No symbol marks either, so both are recognised by their content.

use std::io::Read;

use memchr::memmem;

use super::arch::Arch;

/// Every table holds this string.
const ANCHOR: &[u8] = b"__main__";
/// In the error message of the decoder, which only a module with such a table has.
const LZSS_MARK: &[u8] = b"LZSS string data";
/// Tables with the docstrings of a whole SDK come to about a megabyte.
const LARGEST_TABLE: usize = 4 << 20;
/// Other data seldom passes for the start of a table, or for its lengths; this bounds the work where it does.
const MOST_TRIES: usize = 16;
const MOST_LENGTH_TRIES: usize = 2048;
/// On either side of the anchor.
const MOST_NAMES: usize = 8192;
const LONGEST_NAME: usize = 255;

/// The identifiers and module names in the table, if `data` holds one.
pub fn names(data: &[u8], arch: Arch) -> Vec<String> {
    let lengths = Lengths { data, arch };
    // Where no compressed table is found, the strings may lie in the data as they are.
    compressed_names(data, lengths)
        .or_else(|| cut_names(data, lengths))
        .unwrap_or_default()
}

fn compressed_names(data: &[u8], lengths: Lengths) -> Option<Vec<String>> {
    /// The header of a zlib stream at the highest level.
    const ZLIB_HEADER: &[u8] = b"\x78\xda";
    if memmem::find(data, LZSS_MARK).is_some() {
        return (0..data.len())
            .filter(|at| (at % 8 == 0 || data[at - 1] == 0) && starts_lzss_text(&data[*at..]))
            .take(MOST_TRIES)
            .find_map(|at| cut_names(&unpack_lzss(&data[at..], LARGEST_TABLE), lengths));
    }
    memmem::find_iter(data, ZLIB_HEADER)
        .take(MOST_TRIES)
        .find_map(|at| cut_names(&inflate(&data[at..]), lengths))
}

fn inflate(packed: &[u8]) -> Vec<u8> {
    let mut table = Vec::new();
    let result = flate2::bufread::ZlibDecoder::new(packed)
        .take(LARGEST_TABLE as u64)
        .read_to_end(&mut table);
    if result.is_ok() { table } else { Vec::new() }
}

/// A table starts with text, so with three literals at least.
fn starts_lzss_text(packed: &[u8]) -> bool {
    const SAMPLE: usize = 64;
    if !matches!(packed, [flags, _, _, third, ..] if flags & 7 == 7 && is_text(*third)) {
        return false;
    }
    let sample = unpack_lzss(packed, SAMPLE);
    let text_bytes = sample.iter().take(SAMPLE).filter(|byte| is_text(**byte));
    text_bytes.count() >= SAMPLE * 7 / 8
}

fn is_text(byte: u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}

/// The stream has no end mark, so what follows it is decoded too, until that makes no sense or `enough` bytes are out.
fn unpack_lzss(packed: &[u8], enough: usize) -> Vec<u8> {
    let mut output = Vec::new();
    let mut input = packed.iter().map(|byte| usize::from(*byte));
    while output.len() < enough && unpack_lzss_group(&mut input, &mut output).is_some() {}
    output
}

/// Decodes a flag byte and its eight items. Each bit, lowest first, announces a literal (1) or a copy of earlier
/// output (0). `None` where the input ends, makes no sense or is only padding.
fn unpack_lzss_group(input: &mut impl Iterator<Item = usize>, output: &mut Vec<u8>) -> Option<()> {
    const SHORTEST_COPY: usize = 3;
    const FAR: usize = 0x80;
    let flags = input.next()?;
    let mut is_padding = flags == 0;
    for bit in 0..8 {
        let first = input.next()?;
        if flags >> bit & 1 == 1 {
            output.push(first as u8);
            continue;
        }
        let second = input.next()?;
        is_padding &= first == 0 && second == 0;
        let (gap, extra) = match (first.checked_sub(FAR), second.checked_sub(FAR)) {
            (None, _) => (first, second),
            (Some(low), None) => (FAR + (second >> 5 << 7 | low), second & 0x1f),
            (Some(low), Some(high)) => (FAR + (high << 7 | low), input.next()?),
        };
        let end = output.len().checked_sub(gap)?;
        output.extend_from_within(end.checked_sub(SHORTEST_COPY + extra)?..end);
    }
    if is_padding { None } else { Some(()) }
}

/// A section read as 32-bit numbers, somewhere among which are the lengths of the table's strings.
#[derive(Clone, Copy)]
struct Lengths<'a> {
    data: &'a [u8],
    arch: Arch,
}

impl Lengths<'_> {
    fn count(self) -> usize {
        self.data.len() / 4
    }

    fn get(self, index: usize) -> usize {
        self.arch.u32(self.data, index * 4) as usize
    }
}

/// Cuts a table into names, around the first anchor for which fitting lengths are found.
fn cut_names(table: &[u8], lengths: Lengths) -> Option<Vec<String>> {
    // An anchor that ends in a NUL is a C string, and no part of the table.
    let names = memmem::find_iter(table, ANCHOR)
        .filter(|at| table.get(at + ANCHOR.len()) != Some(&0))
        .take(MOST_TRIES)
        .find_map(|anchor| best_cut(table, anchor, lengths))?;
    Some(names.into_iter().map(crate::base::text::decode).collect())
}

/// Tries each number that could be the anchor's length. The right one cuts out the most `__special__` names.
fn best_cut<'t>(table: &'t [u8], anchor: usize, lengths: Lengths) -> Option<Vec<&'t [u8]>> {
    // Python's own `__name__` and `__module__` are always there beside the anchor.
    const FEWEST_SPECIAL: usize = 3;
    (0..lengths.count())
        .filter(|index| lengths.get(*index) == ANCHOR.len())
        .take(MOST_LENGTH_TRIES)
        .map(|index| cut_around(table, anchor, lengths, index))
        .max_by_key(|names| count_special(names))
        .filter(|names| count_special(names) >= FEWEST_SPECIAL)
}

/// The names on both sides of the offset `anchor`, supposing that its length is the number at `index`.
fn cut_around<'t>(table: &'t [u8], anchor: usize, lengths: Lengths, index: usize) -> Vec<&'t [u8]> {
    let (mut before, mut after) = table.split_at(anchor);
    let earlier = (0..index)
        .rev()
        .map_while(|index| before.split_off(before.len().checked_sub(lengths.get(index))?..))
        .take_while(|name| is_name(name))
        .take(MOST_NAMES);
    let later = (index..)
        .map_while(|index| after.split_off(..lengths.get(index)))
        .take_while(|name| is_name(name))
        .take(MOST_NAMES);
    earlier.chain(later).collect()
}

fn is_name(text: &[u8]) -> bool {
    (1..=LONGEST_NAME).contains(&text.len())
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.<>".contains(byte) || !byte.is_ascii())
}

fn count_special(names: &[&[u8]]) -> usize {
    names
        .iter()
        .filter(|name| name.starts_with(b"__") && name.ends_with(b"__"))
        .count()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const NAMES: [&str; 8] = [
        "PIL",
        "__main__",
        "__module__",
        "__name__",
        "__test__",
        "calendar",
        "geo._internal",
        "vectors",
    ];

    /// Other data, the packed table, and its lengths.
    fn module(pack: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        let strings: Vec<&str> = ["A docstring, which is no name."]
            .into_iter()
            .chain(NAMES)
            .collect();
        let mut data = b"\x08\0\0\0\x08\0\0\0\x03\0\0\0\0\0\0\0".to_vec();
        data.extend(pack(strings.concat().as_bytes()));
        data.resize(data.len().next_multiple_of(32) + 32, 0);
        data.extend(
            strings
                .iter()
                .flat_map(|string| (string.len() as u32).to_le_bytes()),
        );
        data
    }

    fn zlib(table: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(table).unwrap();
        encoder.finish().unwrap()
    }

    /// LZSS without any copy.
    fn literals(table: &[u8]) -> Vec<u8> {
        let groups = table.chunks(8).flat_map(|group| [&[0xff], group].concat());
        LZSS_MARK.iter().copied().chain([0]).chain(groups).collect()
    }

    #[test]
    fn a_table_is_read_however_it_is_packed() {
        for data in [module(<[u8]>::to_vec), module(zlib), module(literals)] {
            assert_eq!(names(&data, Arch::X86_64), NAMES);
        }
    }

    #[test]
    fn lzss_has_three_forms_of_copy() {
        let text: Vec<u8> = (0..=255).chain(0..=255).collect();
        let mut packed: Vec<u8> = text
            .chunks(8)
            .flat_map(|group| [&[0xff], group].concat())
            .collect();
        packed.extend([0, 2, 1, 0x81, 0x20, 0x80, 0x82, 0]);
        assert_eq!(
            unpack_lzss(&packed, 1000)[512..],
            [250, 251, 252, 253, 0, 1, 2, 132, 133, 134]
        );
    }
}
