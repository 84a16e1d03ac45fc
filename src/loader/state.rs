//! What a simulated process holds.

use std::cell::RefCell;
use std::sync::{Arc, RwLock};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::folders::{SearchFolders, SharedFolders};
use super::{Load, LoadId, Object, ObjectId};
use crate::base::text::Name;
use crate::elf::Symbols;
use crate::model::{System, Target};
use crate::tree::User;

/// What a library's own dependencies leave unbound is the same in every process, so it is worked out once.
#[derive(Default)]
pub struct Bindings(pub(super) RwLock<FxHashMap<Vec<usize>, UnboundImports>>);

pub struct UnboundImports {
    /// Indexes into the library's imports.
    pub indexes: Arc<[u32]>,
    /// Held so that the addresses in the key stay theirs.
    pub _tables: Vec<Arc<Symbols>>,
}

/// What the processes of one target share.
#[derive(Default)]
pub struct Shared {
    pub(super) bindings: Arc<Bindings>,
    pub(super) folders: SharedFolders,
    /// Loads of names that start with this keep their attempts even when they succeed.
    pub(super) traced: Option<Name>,
}

impl Shared {
    pub fn tracing(traced: Option<&str>) -> Self {
        Self {
            traced: traced.map(Into::into),
            ..Self::default()
        }
    }

    /// What still holds for an edited target.
    pub fn after_edit(&self) -> Self {
        Self {
            bindings: self.bindings.clone(),
            traced: self.traced.clone(),
            ..Self::default()
        }
    }
}

pub struct Process<'t> {
    pub target: &'t Target,
    pub system: Arc<System>,
    pub objects: IndexVec<ObjectId, Object>,
    pub loads: IndexVec<LoadId, Load>,
    pub(super) user: Option<Arc<User>>,
    pub(super) shared: &'t Shared,
    /// The folders of each object's search path, once it has been used.
    pub(super) folders: RefCell<FxHashMap<ObjectId, Arc<SearchFolders>>>,
    /// The objects whose symbols all can see, in order.
    pub(super) global: Vec<ObjectId>,
    pub(super) names: FxHashMap<Name, ObjectId>,
    /// The keys of `names`, in the order that they were added.
    pub(super) journal: Vec<Name>,
    pub(super) inodes: FxHashMap<usize, ObjectId>,
    /// The loader's own object.
    pub(super) ldso: ObjectId,
    pub(super) tls: StaticTls,
    pub(super) secure: bool,
    /// glibc cannot tell that the folder `/` exists, unless its first look there is a hit.
    pub(super) root_exists: Option<bool>,
}

/// Spare static TLS that one object has taken.
#[derive(Clone, Copy, Debug)]
pub struct Spent {
    pub object: ObjectId,
    pub bytes: u64,
    /// A TLS descriptor took it, and could have done without.
    pub is_optional: bool,
}

#[derive(Default)]
pub struct StaticTls {
    /// The objects before this one were there at the start.
    pub(super) first_late: usize,
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) align: u64,
    pub(super) optional: u64,
    pub spent: Vec<Spent>,
}
