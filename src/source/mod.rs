//! Opens wheels, image layouts and archives as streams.

mod archive;
mod blob;
mod compression;
mod image;
mod layout;
mod pipe;
mod slice;
pub mod tar;
mod wheel;

pub use archive::{read_archive, read_stream};
pub use blob::{Blob, Digest};
pub use compression::unpacked;
pub use image::{Consumer, Image, Request};
pub use layout::{is_layout, read_layout};
pub use slice::Slice;
pub use wheel::Wheel;
