//! Bytes to facts: the GPUs that a file's embedded code was compiled for.

mod code;
mod fatbin;
mod find;
mod offload;
mod sections;
mod source;
#[cfg(test)]
mod tests;

pub use code::{Capability, CodeImage, DeviceCode, Embedding, Processor, Suffix, Unit, Vendor};
pub use find::FoundContainers;
pub use sections::{Section, assign};
pub use source::Source;
