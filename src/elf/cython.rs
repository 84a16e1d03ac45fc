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
    let cut = |table: &[u8]| cut_names(table, data, arch);
    let found = if memmem::find(data, LZSS_MARK).is_some() {
        let starts = (0..data.len())
            .filter(|at| (at % 8 == 0 || data[at - 1] == 0) && starts_lzss_text(&data[*at..]));
        starts
            .take(MOST_TRIES)
            .find_map(|at| cut(&unpack_lzss(&data[at..], LARGEST_TABLE)))
    } else {
        // The header of a zlib stream at the highest level.
        memmem::find_iter(data, b"\x78\xda")
            .take(MOST_TRIES)
            .find_map(|at| cut(&inflate(&data[at..])))
    };
    found.or_else(|| cut(data)).unwrap_or_default()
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
    let is_text = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    matches!(packed, [flags, _, _, third, ..] if flags & 7 == 7 && is_text(&third))
        && unpack_lzss(packed, SAMPLE)
            .iter()
            .take(SAMPLE)
            .filter(is_text)
            .count()
            >= SAMPLE * 7 / 8
}

/// Each bit of a flag byte, lowest first, announces a literal (1) or a copy of earlier output (0). The stream has no
/// end mark, so what follows it is decoded too, until that makes no sense or `enough` bytes are out.
fn unpack_lzss(packed: &[u8], enough: usize) -> Vec<u8> {
    const SHORTEST_COPY: usize = 3;
    const FAR: usize = 0x80;
    let (mut output, mut input) = (Vec::new(), packed.iter().map(|byte| usize::from(*byte)));
    let mut group = |output: &mut Vec<u8>| {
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
        (!is_padding).then_some(())
    };
    while output.len() < enough && group(&mut output).is_some() {}
    output
}

/// Tries each number in `data` that could be the anchor's length. The right one cuts out the most `__special__` names.
fn cut_names(table: &[u8], data: &[u8], arch: Arch) -> Option<Vec<String>> {
    // Python's own `__name__` and `__module__` are always there beside the anchor.
    const FEWEST_SPECIAL: usize = 3;
    let length = |index: usize| arch.u32(data, index * 4) as usize;
    let is_name = |name: &&[u8]| {
        (1..=LONGEST_NAME).contains(&name.len())
            && name.iter().all(|byte| {
                byte.is_ascii_alphanumeric() || b"_.<>".contains(byte) || !byte.is_ascii()
            })
    };
    let cut = |anchor: usize, index: usize| {
        let (mut before, mut after) = table.split_at(anchor);
        let earlier = (0..index)
            .rev()
            .map_while(|index| before.split_off(before.len().checked_sub(length(index))?..));
        let later = (index..).map_while(|index| after.split_off(..length(index)));
        let earlier = earlier.take_while(is_name).take(MOST_NAMES);
        earlier
            .chain(later.take_while(is_name).take(MOST_NAMES))
            .collect::<Vec<_>>()
    };
    let special = |names: &[&[u8]]| {
        names
            .iter()
            .filter(|name| name.starts_with(b"__") && name.ends_with(b"__"))
            .count()
    };
    let anchors =
        memmem::find_iter(table, ANCHOR).filter(|at| table.get(at + ANCHOR.len()) != Some(&0));
    let best = anchors.take(MOST_TRIES).find_map(|anchor| {
        let indexes = (0..data.len() / 4).filter(|index| length(*index) == ANCHOR.len());
        let cuts = indexes
            .take(MOST_LENGTH_TRIES)
            .map(|index| cut(anchor, index));
        cuts.map(|names| (special(&names), names))
            .max_by_key(|(score, _)| *score)
            .filter(|best| best.0 >= FEWEST_SPECIAL)
    })?;
    Some(best.1.into_iter().map(crate::base::text::decode).collect())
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

    #[test]
    fn a_table_is_read_however_it_is_packed() {
        let zlib = |table: &[u8]| {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
            encoder.write_all(table).unwrap();
            encoder.finish().unwrap()
        };
        let literals = |table: &[u8]| {
            let groups = table.chunks(8).flat_map(|group| [&[0xff], group].concat());
            LZSS_MARK.iter().copied().chain([0]).chain(groups).collect()
        };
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
