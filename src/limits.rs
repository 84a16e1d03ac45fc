//! Bounds on input, each far above anything real. `docs/limits.md` lists them.

/// Members of one layer, archive or wheel.
pub const ENTRIES: usize = 4_000_000;
/// The names of all members of one layer together.
pub const NAME_BYTES: usize = 384 << 20;
/// One path or link target; the kernel allows no more.
pub const PATH: usize = 4096;
pub const LAYERS: usize = 1000;
/// Indexes within indexes, and links within an archive.
pub const NESTING: usize = 8;
/// One manifest, index, image configuration or extended tar header.
pub const MANIFEST: u64 = 16 << 20;
/// One file of package metadata or loader configuration.
pub const METADATA: u64 = 64 << 20;
/// All such files, and the outlines of all Python sources, of one run.
pub const KEPT_BYTES: u64 = 512 << 20;
/// One file, unpacked.
pub const FILE: u64 = 64 << 30;
/// Beyond its first [`FREE_EXPANSION`] bytes, a stream may unpack to this many times its size.
pub const EXPANSION: u64 = 200;
pub const FREE_EXPANSION: u64 = 2 << 30;

pub fn expands_too_much(packed: u64, unpacked: u64) -> bool {
    unpacked > FREE_EXPANSION.saturating_add(packed.saturating_mul(EXPANSION))
}
