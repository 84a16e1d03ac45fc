//! What every stage uses: names and paths, bounds on input, temp files, and the sharing of memory and threads.

pub mod budget;
pub mod bytes;
pub mod chunked_map;
pub mod footprint;
pub mod glob;
pub mod limits;
pub mod nginx;
pub mod paths;
pub mod pipe;
pub mod scratch;
pub mod secret;
pub mod text;
