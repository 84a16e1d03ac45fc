//! Dynamic symbols and their versions, reduced to what decides whether a reference binds.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};

use crate::base::text::Name;

/// The bit of a DT_VERSYM entry that marks a version other than the default one.
pub(super) const HIDDEN: u16 = 0x8000;
/// The low bits of a packed export hold its DT_VERSYM entry and this flag, and the rest the hash of its name.
pub(super) const WEAK: u64 = 1 << 16;
const LOW_BITS: u64 = WEAK | 0xffff;

/// Exports are kept as hashes, a tenth of their size. Weak imports without a version can never fail, and are left out.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Symbols {
    pub(super) exports: Vec<u64>,
    /// The exported functions that the file itself calls through the loader, so that another's may answer.
    pub(super) self_calls: Vec<u64>,
    /// The names of some of those.
    pub(super) self_call_names: Vec<Box<str>>,
    pub(super) imports: Vec<PackedImport>,
    pub(super) import_names: String,
    /// Sorted by index.
    pub(super) versions: Vec<SymbolVersion>,
    pub has_version_table: bool,
    /// In the order of their first relocation.
    pub tls_uses: Vec<TlsUse>,
}

/// A reference to a thread-local variable for which the loader spends static TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TlsUse {
    /// `None` for a variable of the file's own.
    pub import: Option<u32>,
    /// A TLS descriptor does without, where an initial-exec reference fails.
    pub is_descriptor: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PackedImport {
    pub name_end: u32,
    pub version: u16,
    pub lazy: bool,
    pub weak: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SymbolVersion {
    pub(super) index: u16,
    pub name: Name,
    /// The library that must define it; `None` where this file defines it.
    pub file: Option<Name>,
    pub weak: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    pub name: &'a str,
    pub version: Option<&'a SymbolVersion>,
    /// Used only for calls through the PLT, so that lazy binding can put it off.
    pub lazy: bool,
    pub weak: bool,
    hash: u64,
}

pub(super) fn hash(name: &[u8]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(name);
    hasher.finish() & !LOW_BITS
}

/// The entries of `sorted` that have the same name hash as `packed`.
fn with_hash(sorted: &[u64], packed: u64) -> &[u64] {
    let rest = &sorted[sorted.partition_point(|entry| *entry < packed & !LOW_BITS)..];
    let count = rest
        .iter()
        .take_while(|entry| (*entry ^ packed) & !LOW_BITS == 0)
        .count();
    &rest[..count]
}

impl Symbols {
    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        (0..self.imports.len()).filter_map(|index| self.import(index))
    }

    pub fn import(&self, index: usize) -> Option<Import<'_>> {
        let packed = self.imports.get(index)?;
        let start = index
            .checked_sub(1)
            .map_or(0, |before| self.imports[before].name_end);
        let name = self
            .import_names
            .get(start as usize..packed.name_end as usize)?;
        Some(Import {
            name,
            version: self.version(packed.version),
            lazy: packed.lazy,
            weak: packed.weak,
            hash: hash(name.as_bytes()),
        })
    }

    fn version(&self, versym: u16) -> Option<&SymbolVersion> {
        let at = self
            .versions
            .binary_search_by_key(&(versym & !HIDDEN), |version| version.index)
            .ok()?;
        self.versions.get(at)
    }

    /// Each needed version, with the library that must define it.
    pub fn needed_versions(&self) -> impl Iterator<Item = (&Name, &SymbolVersion)> {
        self.versions
            .iter()
            .filter_map(|version| Some((version.file.as_ref()?, version)))
    }

    pub fn defined_versions(&self) -> impl Iterator<Item = &Name> {
        self.versions
            .iter()
            .filter(|version| version.file.is_none())
            .map(|version| &version.name)
    }

    fn versyms(&self, hash: u64) -> impl Iterator<Item = u16> {
        with_hash(&self.exports, hash)
            .iter()
            .map(|export| *export as u16)
    }

    /// glibc: a versioned reference takes that version or an unversioned definition; an unversioned one takes the
    /// base or oldest version, else the default.
    pub fn defines(&self, import: &Import) -> bool {
        self.versyms(import.hash)
            .any(|versym| match (import.version, self.version(versym)) {
                (Some(wanted), Some(defined)) => wanted.name == defined.name,
                (Some(_), None) => versym & HIDDEN == 0,
                (None, _) => versym & HIDDEN == 0 || versym & !HIDDEN <= 2,
            })
    }

    /// musl: versions are ignored, and only default definitions are seen.
    pub fn defines_by_default(&self, import: &Import) -> bool {
        self.versyms(import.hash).any(|versym| versym & HIDDEN == 0)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.versyms(hash(name.as_bytes())).next().is_some()
    }

    pub fn calls_itself(&self) -> bool {
        !self.self_calls.is_empty()
    }

    /// Its calls to its own functions that `other` would answer with a strong definition, if it came first in scope.
    pub fn calls_answered_by(&self, other: &Self) -> Vec<Import<'_>> {
        // The shorter list is walked, and the longer one searched.
        let mut calls: Vec<Import> = if self.self_calls.len() <= other.exports.len() {
            self.self_calls
                .iter()
                .filter(|call| other.has_strong_export(**call))
                .map(|call| self.unnamed_call(*call))
                .collect()
        } else {
            other
                .exports
                .iter()
                .filter(|export| *export & WEAK == 0)
                .flat_map(|export| with_hash(&self.self_calls, *export))
                .map(|call| self.unnamed_call(*call))
                .collect()
        };
        calls.dedup_by_key(|call| call.hash);
        calls.retain(|call| other.defines(call));
        if calls.is_empty() {
            return calls;
        }
        for name in &self.self_call_names {
            if let Ok(at) = calls.binary_search_by_key(&hash(name.as_bytes()), |call| call.hash) {
                calls[at].name = name;
            }
        }
        calls
    }

    fn has_strong_export(&self, packed: u64) -> bool {
        with_hash(&self.exports, packed)
            .iter()
            .any(|export| export & WEAK == 0)
    }

    fn unnamed_call(&self, packed: u64) -> Import<'_> {
        Import {
            name: "",
            version: self.version(packed as u16),
            lazy: true,
            weak: false,
            hash: packed & !LOW_BITS,
        }
    }

    /// How many unversioned names both files export.
    pub fn clashes_with(&self, other: &Self) -> usize {
        self.exports
            .iter()
            .filter(|export| self.version(**export as u16).is_none())
            .filter(|export| other.versyms(*export & !LOW_BITS).next().is_some())
            .count()
    }

    /// Whether both files export the same names.
    pub fn same_exports(&self, other: &Self) -> bool {
        self.exports == other.exports
    }
}
