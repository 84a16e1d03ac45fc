//! Clang's offload bundles, which hold HIP's code objects.

use std::io::{self, Read};

use super::code::{CodeImage, Processor};
use super::source::{Parsed, Source, number};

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

/// What the list at the start of a bundle says.
struct Bundle {
    size: u64,
    /// Each with its size once it is decompressed.
    images: Vec<(CodeImage, u64)>,
}

/// After the magic come a count and, for each entry, an offset, a size and an id with its length.
fn parse_list(bytes: &[u8]) -> Option<Bundle> {
    let bytes = &bytes[..bytes.len().min(LARGEST_LIST)];
    let count = number(bytes.strip_prefix(PLAIN)?, 0, 8);
    if count == 0 {
        return None;
    }
    let mut rest = bytes.get(PLAIN.len() + 8..)?;
    let mut end = 0;
    let mut images = Vec::new();
    for _ in 0..count {
        let offset = number(rest, 0, 8);
        let size = number(rest, 8, 8);
        let id_length = number(rest, 16, 8);
        let (id, after) = rest.get(24..)?.split_at_checked(id_length as usize)?;
        rest = after;
        // As in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
        let (kind, target) = str::from_utf8(id).ok()?.split_once('-')?;
        end = end.max(offset.checked_add(size)?);
        if kind != "host" && size > 0 {
            images.push((image_for(target)?, size));
        }
    }
    let list_size = (bytes.len() - rest.len()) as u64;
    Some(Bundle {
        size: end.max(list_size),
        images,
    })
}

fn image_for(target: &str) -> Option<CodeImage> {
    if target.ends_with("amdgcnspirv") {
        return Some(CodeImage::SpirV);
    }
    Processor::parse(&target[target.find("-gfx")? + 1..]).map(CodeImage::Amd)
}

/// A compressed bundle is one stream, so its stored size is divided as the images' own sizes are.
fn shares_of(stored: u64, images: &[(CodeImage, u64)]) -> Vec<(CodeImage, u64)> {
    let total: f64 = images.iter().map(|(_, size)| *size as f64).sum();
    let shares = images.iter();
    shares
        .map(|(image, size)| (image.clone(), (stored as f64 * *size as f64 / total) as u64))
        .collect()
}

/// Accepts a bundle that ends by `limit`.
fn accept(bundle: Option<Bundle>, start: u64, limit: u64) -> Parsed {
    match bundle {
        Some(Bundle { size, images }) if size <= limit - start => Parsed::Container {
            end: start + size,
            shares: shares_of(size, &images),
            images: images.into_iter().map(|(image, _)| image).collect(),
        },
        _ => Parsed::Nothing {
            resume_at: start + 1,
        },
    }
}

pub fn read_plain<S: Source>(source: &mut S, start: u64, limit: u64) -> Result<Parsed, S::Error> {
    let bundle = parse_list(source.ahead(start, LARGEST_LIST)?);
    Ok(accept(bundle, start, limit))
}

/// The list is inside the compressed data, at its start, and no more than that is decoded.
pub fn read_compressed<S: Source>(
    source: &mut S,
    start: u64,
    limit: u64,
) -> Result<Parsed, S::Error> {
    let head = source.ahead(start, 16)?;
    let is_version_2 = head.starts_with(COMPRESSED[0]);
    let header_size = if is_version_2 { 24 } else { 32 };
    let method = number(head, 6, 2);
    let size = number(head, 8, if is_version_2 { 4 } else { 8 });
    let wanted = size.min(header_size + FIRST_BLOCK) as usize;
    let packed = source
        .ahead(start, wanted)?
        .get(header_size as usize..wanted)
        .unwrap_or_default();
    let mut plain = Vec::new();
    // The data is cut short on purpose. What was decoded before the error stays, and `parse_list` judges that.
    let _ = decompress_list(method, packed, &mut plain);
    let bundle = parse_list(&plain).map(|bundle| Bundle { size, ..bundle });
    Ok(accept(bundle, start, limit))
}

fn decompress_list(method: u64, packed: &[u8], plain: &mut Vec<u8>) -> io::Result<usize> {
    let most = LARGEST_LIST as u64;
    match method {
        ZLIB => flate2::bufread::ZlibDecoder::new(packed)
            .take(most)
            .read_to_end(plain),
        ZSTD => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            decoder.window_log_max(LARGEST_WINDOW_LOG)?;
            decoder.take(most).read_to_end(plain)
        }
        _ => Ok(0),
    }
}
