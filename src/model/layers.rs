//! Which layer of an image put a file there.

use super::Target;
use crate::base::secret::Redacted;

/// An image's layers.
#[derive(Clone, Copy)]
pub struct Layers<'t> {
    pub(super) target: &'t Target,
}

impl Target {
    pub fn layers(&self) -> Layers<'_> {
        Layers { target: self }
    }
}

impl Layers<'_> {
    /// The layer that put `path` there, in words.
    pub fn of(&self, path: &str) -> Option<String> {
        self.target
            .tree
            .entry(path)
            .map(|found| found.node.layer)
            .filter(|layer| *layer > 0)
            .map(|layer| self.name(layer))
    }

    pub fn name(&self, layer: u16) -> String {
        /// Enough to recognise a Dockerfile line, within one line of a report.
        const LONGEST: usize = 60;
        let step = self
            .target
            .provenance
            .steps
            .get(usize::from(layer).wrapping_sub(1))
            .map(Redacted::to_string)
            .unwrap_or_default();
        let step = crate::base::text::shortened(&step, LONGEST);
        if step.is_empty() {
            format!("layer {layer}")
        } else {
            format!("layer {layer} ({step})")
        }
    }
}
