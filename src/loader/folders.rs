//! A search path's folders, looked up once for all names and all processes.

use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;

use super::tokens::{PathTokens, search_entries};
use crate::base::footprint::Memo;
use crate::base::text::Name;
use crate::model::Target;
use crate::tree::{Node, PathError};

#[derive(Default)]
pub struct SharedFolders(Memo<SearchPathKey, Arc<SearchFolders>>);

/// A search path, and all that decides how its tokens expand.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SearchPathKey {
    list: Name,
    origin: Name,
    lib: Name,
    is_secure: bool,
    is_of_program: bool,
}

pub struct SearchFolders {
    entries: Vec<(Box<str>, SearchFolder)>,
    /// For each name that was asked for, the first entry that may have it.
    firsts: RwLock<FxHashMap<Name, usize>>,
}

enum SearchFolder {
    Absent,
    Listed(Node),
    /// A look there may do more than miss, so it must be made.
    Odd,
}

impl SearchFolder {
    fn look_up(target: &Target, entry: &str, tokens: &PathTokens) -> Self {
        let Some(path) = tokens.expand(entry) else {
            return Self::Absent;
        };
        match target.tree.resolve(&target.absolute(&path)) {
            Err(PathError::Absent) => Self::Absent,
            Ok(found) if found.node.is_folder() && found.path != "/" => {
                Self::Listed(found.node.clone())
            }
            _ => Self::Odd,
        }
    }

    fn surely_lacks(&self, name: &str) -> bool {
        match self {
            Self::Absent => true,
            Self::Listed(node) => node
                .listing()
                .is_some_and(|listing| !listing.entries.contains_key(name)),
            Self::Odd => false,
        }
    }
}

impl SharedFolders {
    pub fn of(&self, target: &Target, list: &Name, tokens: &PathTokens) -> Arc<SearchFolders> {
        let key = SearchPathKey {
            list: list.clone(),
            origin: tokens.origin.into(),
            lib: tokens.lib.into(),
            is_secure: tokens.secure,
            is_of_program: tokens.trusted.is_some(),
        };
        self.0.get_or(&key, || {
            let entries = search_entries(list)
                .map(|entry| (entry.into(), SearchFolder::look_up(target, entry, tokens)))
                .collect();
            Arc::new(SearchFolders {
                entries,
                firsts: RwLock::default(),
            })
        })
    }
}

impl SearchFolders {
    /// The entries as written, from the first that may have `name` on.
    pub fn entries_worth_trying(&self, name: &Name) -> impl Iterator<Item = &str> + use<'_> {
        let first = self.first_worth_trying(name);
        self.entries[first..].iter().map(|(entry, _)| &**entry)
    }

    fn first_worth_trying(&self, name: &Name) -> usize {
        // No listing has these names, though every folder does.
        if matches!(&**name, "" | "." | "..") {
            return 0;
        }
        if let Ok(firsts) = self.firsts.read()
            && let Some(first) = firsts.get(name)
        {
            return *first;
        }
        let first = self
            .entries
            .iter()
            .take_while(|(_, folder)| folder.surely_lacks(name))
            .count();
        if let Ok(mut firsts) = self.firsts.write() {
            firsts.insert(name.clone(), first);
        }
        first
    }
}
