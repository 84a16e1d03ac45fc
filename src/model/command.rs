//! What an image starts, and as whom.

use std::collections::BTreeMap;

/// What a container runtime searches where the image sets no PATH.
pub const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Default)]
pub struct Command {
    /// ENTRYPOINT, and then CMD.
    pub words: Vec<String>,
    /// How many of them are ENTRYPOINT's.
    pub entry_point: usize,
    /// The image's own variables, before any script has changed them.
    pub variables: BTreeMap<String, String>,
    /// The part of USER that the image does not define.
    pub unknown_user: Option<String>,
}
