//! The libraries of a random layout, and the symbols that their copies export and their users import.

use crate::dice::Dice;
use crate::object::{Binding, Export, Import, Object, VersionNeed};

/// A name that objects ask for. The files that answer to it all differ.
#[derive(Clone)]
pub struct Library {
    pub letter: char,
    pub name: String,
    /// Where its copies, good and bad, are to go.
    pub paths: Vec<String>,
    pub versioned: bool,
}

impl Library {
    fn version(&self, release: usize) -> String {
        format!("{}_{release}", self.letter.to_ascii_uppercase())
    }

    fn symbol(&self, stem: &str) -> String {
        format!("{stem}_{}", self.letter)
    }

    /// Gives a copy the exports of some release: 0 predates symbol versions, and 2 adds `new` and replaces `call`.
    pub fn export(&self, dice: &mut Dice, object: &mut Object) {
        let release = if self.versioned {
            dice.pick(&[0, 1, 1, 2, 2, 2, 2, 2])
        } else {
            0
        };
        object.versions = (1..=release).map(|release| self.version(release)).collect();
        let exports: &[_] = match release {
            0 => &[("call", 0, false), ("data", 0, false), ("new", 0, false)],
            1 => &[("call", 1, false), ("data", 1, false)],
            _ => &[
                ("call", 1, true),
                ("call", 2, false),
                ("data", 1, false),
                ("new", 2, false),
            ],
        };
        for &(stem, since, hidden) in exports {
            if dice.chance(97) {
                let version = (since > 0).then(|| self.version(since));
                object.exports.push(Export {
                    name: self.symbol(stem),
                    is_function: stem != "data",
                    version,
                    hidden,
                });
            }
        }
    }

    /// Makes an object use the library. `needed_as` is its `DT_NEEDED` entry, which an underlinked object lacks.
    pub fn import(&self, dice: &mut Dice, object: &mut Object, needed_as: Option<&str>) {
        // glibc looks for a version's file by its unexpanded name, and aborts if that holds a token.
        let file =
            needed_as.filter(|name| self.versioned && !name.contains('$') && dice.chance(85));
        let uses = [("call", dice.between(1, 2)), ("data", 1), ("new", 2)];
        for (stem, release) in dice.sample(&uses, 0, 2) {
            let binding = match stem {
                _ if dice.chance(12) => Binding::Weak,
                "data" if object.interpreter.is_some() && dice.chance(50) => Binding::Copy,
                "data" => Binding::Data,
                _ => Binding::Call,
            };
            let need = file.map(|file| VersionNeed {
                file: file.to_owned(),
                version: self.version(release),
            });
            let name = self.symbol(stem);
            if object.imports.iter().all(|import| import.name != name) {
                object.imports.push(Import {
                    name,
                    binding,
                    need,
                });
            }
        }
    }
}
