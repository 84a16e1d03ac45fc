//! Opens wheels, image layouts, archives, engines and registries as streams.

mod archive;
mod auth;
mod blob;
mod compression;
mod config;
mod digest;
mod engine;
mod http;
mod image;
mod json;
mod layout;
mod listing;
mod manifest;
mod proxy;
mod reference;
mod registry;
mod resolver;
mod slice;
pub mod tar;
mod variable;
mod wheel;

pub use archive::{read_archive, read_stream};
pub use blob::{Blob, read_text};
pub use compression::unpacked;
pub use digest::{Digest, Verified};
pub use engine::{Lookup, look_up};
pub use http::Network;
pub use image::{Consumer, Image};
pub use layout::{is_layout, read_layout};
pub use listing::{Listing, is_wheel_url};
pub use manifest::Request;
pub use reference::Reference;
pub use registry::pull;
pub use resolver::{End, Fetched, Resolver};
pub use slice::Slice;
pub use wheel::Wheel;
