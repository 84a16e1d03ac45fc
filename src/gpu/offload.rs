//! Clang's offload bundles, which hold HIP's code objects.

use std::io::Read;

use super::code::{CodeImage, Processor};
use super::source::{Reading, Source, number};

pub const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The versions that state their size.
pub const COMPRESSED: [&[u8]; 2] = [b"CCOB\x02\x00", b"CCOB\x03\x00"];

/// The list of a bundle for 27 processors takes under 2 KiB.
const LARGEST_LIST: usize = 16 << 10;
/// Enough for zstd's first block, which must be whole before any of it is decoded.
const FIRST_BLOCK: u64 = (128 << 10) + 64;
/// A frame's window is as large as the bundle, but only the part that is written takes memory.
const LARGEST_WINDOW_LOG: u32 = 31;
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

/// The size of a bundle, and its images. After the magic come a count and, for each entry, an offset, a size and
/// an id with its length.
fn list(bundle: &[u8]) -> Option<(u64, Vec<CodeImage>)> {
    let bundle = &bundle[..bundle.len().min(LARGEST_LIST)];
    let count = number(bundle.strip_prefix(PLAIN)?, 0, 8);
    let (mut rest, mut end, mut images) = (bundle.get(PLAIN.len() + 8..)?, 0, Vec::new());
    for _ in 0..count {
        let [offset, size, length] = [0, 8, 16].map(|at| number(rest, at, 8));
        let id;
        (id, rest) = rest.get(24..)?.split_at_checked(length as usize)?;
        // As in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
        let (kind, target) = str::from_utf8(id).ok()?.split_once('-')?;
        end = end.max(offset.checked_add(size)?);
        if kind != "host" && size > 0 {
            let is_portable = target.ends_with("amdgcnspirv");
            let processor = || Processor::parse(&target[target.find("-gfx")? + 1..]);
            images.push(if is_portable {
                CodeImage::SpirV
            } else {
                CodeImage::Amd(processor()?)
            });
        }
    }
    (count > 0).then_some((end.max((bundle.len() - rest.len()) as u64), images))
}

fn reading(found: Option<(u64, Vec<CodeImage>)>, start: u64, limit: u64) -> Reading {
    match found {
        Some((size, images)) if size <= limit - start => Reading::Whole(start + size, images),
        _ => Reading::Nothing(start + 1),
    }
}

pub fn read_plain<S: Source>(source: &mut S, start: u64, limit: u64) -> Result<Reading, S::Error> {
    Ok(reading(
        list(source.ahead(start, LARGEST_LIST)?),
        start,
        limit,
    ))
}

/// The list is inside the compressed data, at its start, and no more than that is decoded.
pub fn read_compressed<S: Source>(
    source: &mut S,
    start: u64,
    limit: u64,
) -> Result<Reading, S::Error> {
    let head = source.ahead(start, 16)?;
    let (header, width) = if head.starts_with(COMPRESSED[0]) {
        (24, 4)
    } else {
        (32, 8)
    };
    let (method, size) = (number(head, 6, 2), number(head, 8, width));
    let wanted = size.min(header + FIRST_BLOCK) as usize;
    let packed = source
        .ahead(start, wanted)?
        .get(header as usize..wanted)
        .unwrap_or_default();
    let mut plain = Vec::new();
    let mut decode =
        |decoder: &mut dyn Read| decoder.take(LARGEST_LIST as u64).read_to_end(&mut plain);
    // The data is cut short on purpose. What was decoded before the error stays, and `list` judges that.
    let _ = match method {
        ZLIB => decode(&mut flate2::bufread::ZlibDecoder::new(packed)),
        ZSTD => zstd::Decoder::with_buffer(packed).and_then(|mut decoder| {
            decoder.window_log_max(LARGEST_WINDOW_LOG)?;
            decode(&mut decoder)
        }),
        _ => Ok(0),
    };
    Ok(reading(
        list(&plain).map(|(_, images)| (size, images)),
        start,
        limit,
    ))
}
