//! musl's search order.

use std::ops::ControlFlow::{self, Break, Continue};

use super::search::{OpenResult, Search, SearchHit};
use super::{LoadKind, ObjectId, Stage};
use crate::elf::SearchTag;
use crate::model::LIBRARY_PATH;
use crate::tree::PathError;

/// Names that start with one of these mean musl itself.
const BUILT_IN: [&str; 7] = [
    "libc.",
    "libpthread.",
    "librt.",
    "libm.",
    "libdl.",
    "libutil.",
    "libxnet.",
];

impl Search<'_, '_> {
    pub fn musl(&mut self) -> Option<SearchHit> {
        let process = self.process;
        let name = self.name.clone();
        if BUILT_IN.iter().any(|prefix| name.starts_with(prefix)) {
            return Some(SearchHit::Loaded(process.ldso));
        }
        let hit = match process.loaded(&name) {
            Some(id) => SearchHit::Loaded(id),
            None if name.contains('/') => match self.open(Stage::Path, &name, &name) {
                OpenResult::Hit(hit) => hit,
                _ => return None,
            },
            None => self.musl_stages().break_value().flatten()?,
        };
        // A file that looks like another C library is taken for musl too.
        match &hit {
            SearchHit::File { elf, .. }
                if elf.symbols.exports("__libc_start_main") && elf.symbols.exports("stdin") =>
            {
                Some(SearchHit::Loaded(process.ldso))
            }
            _ => Some(hit),
        }
    }

    fn musl_stages(&mut self) -> ControlFlow<Option<SearchHit>> {
        let process = self.process;
        if let Some(value) = process.target.variables.get(LIBRARY_PATH)
            && !process.secure
        {
            self.musl_list(Stage::LibraryPath, value, None)?;
        }
        let requester = match self.kind {
            LoadKind::Needed => Some(self.from),
            LoadKind::Dlopen => Some(ObjectId::PROGRAM),
            LoadKind::Preload => None,
        };
        for owner in std::iter::successors(requester, |id| process.objects[*id].parent) {
            let object = &process.objects[owner];
            let Some((tag, list)) = object.elf.search_path() else {
                continue;
            };
            // Any other token voids the whole list, as does $ORIGIN in a setuid program.
            let known = list
                .split('$')
                .skip(1)
                .all(|rest| rest.starts_with("ORIGIN") || rest.starts_with("{ORIGIN}"));
            if known && !(process.secure && owner == ObjectId::PROGRAM && list.contains('$')) {
                let stage = if tag == SearchTag::Rpath {
                    Stage::Rpath(owner)
                } else {
                    Stage::Runpath(owner)
                };
                self.musl_list(
                    stage,
                    list,
                    Some(if &*object.origin == "/" {
                        ""
                    } else {
                        &object.origin
                    }),
                )?;
            }
        }
        self.musl_list(
            Stage::Default,
            &process.system.default_folders.join(":"),
            None,
        )
    }

    /// The first file that opens is final.
    fn musl_list(
        &mut self,
        stage: Stage,
        list: &str,
        origin: Option<&str>,
    ) -> ControlFlow<Option<SearchHit>> {
        for entry in list.split([':', '\n']) {
            let folder = origin.map_or(entry.to_owned(), |to| {
                entry.replace("${ORIGIN}", to).replace("$ORIGIN", to)
            });
            if folder.is_empty() {
                continue;
            }
            match self.open(stage, entry, &format!("{folder}/{}", self.name)) {
                OpenResult::Hit(hit) => return Break(Some(hit)),
                OpenResult::Fatal | OpenResult::Error(PathError::Loop) => return Break(None),
                OpenResult::Next | OpenResult::Error(_) => {}
            }
        }
        Continue(())
    }
}
