//! Opens wheels, image layouts, archives, engines and registries as streams.

mod archive;
mod auth;
mod blob;
mod compression;
mod engine;
mod http;
mod image;
mod layout;
mod pipe;
mod reference;
mod registry;
mod resolver;
mod slice;
pub mod tar;
mod wheel;

pub use archive::{read_archive, read_stream};
pub use blob::{Blob, Digest, Verified, read_small};
pub use compression::unpacked;
pub use engine::Engine;
pub use image::{Consumer, Image, Request};
pub use layout::{is_layout, read_layout};
pub use reference::Reference;
pub use registry::{Network, pull};
pub use resolver::{Fetched, Resolver};
pub use slice::Slice;
pub use wheel::Wheel;
