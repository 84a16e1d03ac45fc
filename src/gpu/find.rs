//! Searches a file for device code, and skips the payloads of what it finds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use indexmap::IndexSet;

use super::code::CodeImage;
use super::source::{Parsed, Source};
use super::{fatbin, offload};

/// cuFFT has 17,608 fat binaries.
pub(super) const MOST_MATCHES: usize = 200_000;
/// In all distinct sets of one file. cuBLASLt has a few hundred.
pub(super) const MOST_IMAGES: usize = 20_000;

static MAGICS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let magics = [fatbin::MAGIC, offload::PLAIN]
        .into_iter()
        .chain(offload::COMPRESSED);
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(magics)
        .ok()
});

/// A fat binary or an offload bundle.
pub(super) struct Container {
    pub range: Range<u64>,
    /// The index of its images in [`Found::sets`].
    pub set: usize,
}

/// The fat binaries and bundles of a file, before its sections are known.
#[derive(Default)]
pub struct FoundContainers {
    /// In the file's order.
    pub(super) containers: Vec<Container>,
    /// The distinct sets of images. Most containers of a file hold the same.
    pub(super) sets: IndexSet<Vec<CodeImage>>,
    /// How many bytes all images of each kind take.
    pub(super) bytes: BTreeMap<CodeImage, u64>,
    matches: usize,
    images: usize,
}

impl FoundContainers {
    /// `range` lies after those searched before.
    pub fn search<S: Source>(&mut self, source: &mut S, range: Range<u64>) -> Result<(), S::Error> {
        /// The next one usually follows at once, so little is asked for at first.
        const FIRST_STEP: usize = 64;
        const LONGEST_STEP: usize = 128 << 10;
        let mut at = range.start;
        let mut step = FIRST_STEP;
        while at < range.end && !self.is_over_limit() {
            let ahead = source.ahead(at, step)?;
            let piece = &ahead[..ahead.len().min((range.end - at) as usize)];
            let Some(found) = MAGICS.as_ref().and_then(|magics| magics.find(piece)) else {
                if piece.len() < step {
                    break;
                }
                // The pieces overlap by the longest magic, which may lie across their seam.
                at += (piece.len() - offload::PLAIN.len()) as u64;
                step = LONGEST_STEP.min(step * 8);
                continue;
            };
            let start = at + found.start() as u64;
            let parsed = match found.pattern().as_usize() {
                0 => fatbin::read(source, start, range.end)?,
                1 => offload::read_plain(source, start, range.end)?,
                _ => offload::read_compressed(source, start, range.end)?,
            };
            self.matches += 1;
            step = FIRST_STEP;
            at = match parsed {
                Parsed::Nothing { resume_at } => resume_at,
                Parsed::Container {
                    end,
                    images,
                    shares,
                } => {
                    for (image, bytes) in shares {
                        *self.bytes.entry(image).or_default() += bytes;
                    }
                    self.add(start..end, images);
                    end
                }
            };
        }
        Ok(())
    }

    fn add(&mut self, range: Range<u64>, mut images: Vec<CodeImage>) {
        images.sort();
        images.dedup();
        let count = images.len();
        let (set, is_new) = self.sets.insert_full(images);
        if is_new {
            self.images += count;
        }
        self.containers.push(Container { range, set });
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.matches > MOST_MATCHES || self.images.max(self.bytes.len()) > MOST_IMAGES
    }
}
