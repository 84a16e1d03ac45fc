//! What names an object in the heap, and an entry in a table.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::python::ir::Symbol;

/// An object's place: the import that made it, and its number there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ref {
    pub segment: u32,
    pub index: u32,
}

/// The hash that stands for a value in a table. Keys are never compared in full: a collision in 64 bits is too rare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub u64);

impl Key {
    pub fn of(parts: impl std::hash::Hash) -> Self {
        Self(FxBuildHasher.hash_one(parts))
    }
}

impl From<Symbol> for Key {
    fn from(name: Symbol) -> Self {
        Self(name.precomputed_hash())
    }
}
