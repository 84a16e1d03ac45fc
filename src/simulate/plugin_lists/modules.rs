//! What comes of reading a program's configuration.

use crate::base::paths;
use crate::model::Target;

/// The modules that a program opens as it starts, in order.
#[derive(Default)]
pub struct Modules {
    pub named: Vec<Module>,
    /// The files that were read for them.
    pub sources: Vec<String>,
    /// The files and options that may name more, and could not be followed.
    pub unknown: Vec<String>,
}

pub struct Module {
    pub path: String,
    /// A file as it is shown, or an option.
    pub named_by: String,
    /// The program has the same code within itself.
    pub is_built_in: bool,
}

impl Modules {
    /// The text of a file that the program reads.
    pub fn read(&mut self, target: &Target, path: &str) -> Option<String> {
        let text = target.tree.excerpt(path);
        match text {
            Some(_) => self.sources.push(paths::normalize(path)),
            None => self.unknown.push(target.show(path)),
        }
        text
    }
}
