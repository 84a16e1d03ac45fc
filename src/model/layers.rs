//! Which layer of an image put a file there.

use super::Target;
use crate::base::secret::Redacted;
use crate::base::text;

/// An image's layers.
#[derive(Clone, Copy)]
pub struct Layers<'t> {
    target: &'t Target,
}

impl Target {
    pub fn layers(&self) -> Layers<'_> {
        Layers { target: self }
    }
}

impl Layers<'_> {
    /// The layer that put `path` there, in words.
    pub fn of(&self, path: &str) -> Option<String> {
        let layer = self.target.tree.entry(path)?.node.layer;
        // Layers count from 1, and 0 marks a file that came from none.
        if layer == 0 {
            return None;
        }
        Some(self.name(layer))
    }

    /// The layer's number, with the start of its build step where that is known.
    pub fn name(&self, layer: u16) -> String {
        /// Enough to recognise a Dockerfile line, within one line of a report.
        const LONGEST: usize = 60;
        let steps = &self.target.provenance.steps;
        let step = steps.get(usize::from(layer).wrapping_sub(1));
        let step = text::shortened(&step.map(Redacted::to_string).unwrap_or_default(), LONGEST);
        if step.is_empty() {
            format!("layer {layer}")
        } else {
            format!("layer {layer} ({step})")
        }
    }
}
