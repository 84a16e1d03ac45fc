//! A search path's folders, looked up once for all names and all processes.

use std::sync::{Arc, RwLock};

use rustc_hash::FxHashMap;

use super::tokens::{Tokens, search_entries};
use crate::base::footprint::Memo;
use crate::base::text::Name;
use crate::model::Target;
use crate::tree::{Node, PathError};

/// By the search path, its `$ORIGIN`, its `$LIB`, and whether the process is setuid and the path its program's.
#[derive(Default)]
pub struct SharedFolders(Memo<(Name, Name, Name, [bool; 2]), Arc<Folders>>);

pub struct Folders {
    entries: Vec<(Box<str>, Folder)>,
    /// For each name that was asked for, the first entry that may have it.
    firsts: RwLock<FxHashMap<Name, usize>>,
}

enum Folder {
    Absent,
    Listed(Node),
    /// A look there may do more than miss, so it must be made.
    Odd,
}

impl SharedFolders {
    pub fn of(&self, target: &Target, list: &Name, tokens: &Tokens) -> Arc<Folders> {
        let folder = |entry: &str| match tokens
            .expand(entry)
            .map(|path| target.tree.resolve(&target.absolute(&path)))
        {
            None | Some(Err(PathError::Absent)) => Folder::Absent,
            Some(Ok(found)) if found.node.is_folder() && found.path != "/" => {
                Folder::Listed(found.node.clone())
            }
            Some(_) => Folder::Odd,
        };
        let key = (
            list.clone(),
            tokens.origin.into(),
            tokens.lib.into(),
            [tokens.secure, tokens.trusted.is_some()],
        );
        self.0.get_or(&key, || {
            let entries = search_entries(list)
                .map(|entry| (entry.into(), folder(entry)))
                .collect();
            Arc::new(Folders {
                entries,
                firsts: RwLock::default(),
            })
        })
    }
}

impl Folders {
    /// The entries as written, from the first that may have `name` on.
    pub fn entries_worth_trying(&self, name: &Name) -> impl Iterator<Item = &str> + use<'_> {
        let known = self
            .firsts
            .read()
            .ok()
            .and_then(|firsts| firsts.get(name).copied());
        let first = known.unwrap_or_else(|| {
            let lacks_it = |(_, folder): &&(_, Folder)| match folder {
                Folder::Absent => true,
                Folder::Listed(node) => node
                    .listing()
                    .is_some_and(|listing| !listing.entries.contains_key(&**name)),
                Folder::Odd => false,
            };
            let is_plain = !matches!(&**name, "" | "." | "..");
            let first = self
                .entries
                .iter()
                .take_while(|entry| is_plain && lacks_it(entry))
                .count();
            self.firsts
                .write()
                .iter_mut()
                .for_each(|firsts| _ = firsts.insert(name.clone(), first));
            first
        });
        self.entries[first..].iter().map(|(entry, _)| &**entry)
    }
}
