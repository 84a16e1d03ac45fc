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

/// What the user changes of an image's own settings, as with `docker run`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    /// It also drops the image's CMD. An empty one leaves no ENTRYPOINT.
    pub entrypoint: Option<String>,
    pub cmd: Option<Vec<String>>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub mounts: Vec<String>,
}

impl Command {
    pub fn deploy(&mut self, deployment: &Deployment) {
        if let Some(program) = &deployment.entrypoint {
            self.words.clear();
            if !program.is_empty() {
                self.words.push(program.clone());
            }
            self.entry_point = self.words.len();
        }
        if let Some(words) = &deployment.cmd {
            self.words.truncate(self.entry_point);
            self.words.extend_from_slice(words);
        }
    }
}
