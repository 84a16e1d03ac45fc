//! `find`, with which scripts list a folder of further scripts or change owners.

use super::exec::Manner;
use super::state::{Flow, LONGEST, Shell, is_known};
use crate::base::glob::Glob;
use crate::base::paths;
use crate::tree::NodeKind;

/// More entries than this are no folder of settings.
const MOST_ENTRIES: usize = 500;

#[derive(Default)]
struct Search {
    least_depth: usize,
    most_depth: Option<usize>,
    wants_folders: Option<bool>,
    names: Vec<Glob>,
    follows: bool,
    quits: bool,
}

impl Search {
    /// `None` for an expression with any other part.
    fn parse(expression: &[String]) -> Option<Self> {
        let (mut search, mut words) = (Self::default(), expression.iter().map(String::as_str));
        while let Some(word) = words.next() {
            match word {
                "-mindepth" => search.least_depth = words.next()?.parse().ok()?,
                "-maxdepth" => search.most_depth = Some(words.next()?.parse().ok()?),
                "-type" => {
                    search.wants_folders =
                        Some(words.next().filter(|own| matches!(*own, "d" | "f"))? == "d")
                }
                "-name" => search
                    .names
                    .push(words.next().filter(|own| is_known(own))?.into()),
                "-follow" => search.follows = true,
                "-quit" if expression.iter().any(|own| own == "-print") => search.quits = true,
                "-print" => {}
                _ => return None,
            }
        }
        Some(search)
    }
}

impl Shell<'_> {
    pub fn find_files(&mut self, arguments: &[String]) -> Flow {
        let follows = arguments.first().is_some_and(|word| word == "-L");
        let arguments = &arguments[usize::from(follows)..];
        let (starts, expression) = arguments.split_at(
            arguments
                .iter()
                .take_while(|word| !word.starts_with(['-', '!', '(']))
                .count(),
        );
        let here = [".".to_owned()];
        let starts = if starts.is_empty() { &here } else { starts };
        for action in expression.split(|word| word.starts_with("-exec")).skip(1) {
            let words = action
                .iter()
                .take_while(|word| !matches!(word.as_str(), ";" | "+"));
            let (name, rest) = (words.clone().next(), words.skip(1));
            // The folders stand for what is found in them, which is enough for a program that only changes rights.
            match name.filter(|name| {
                self.system
                    .programs
                    .permitting
                    .matches(paths::file_name(name))
            }) {
                Some(name) => {
                    let line: Vec<String> = [name]
                        .into_iter()
                        .chain(rest)
                        .chain(starts)
                        .cloned()
                        .collect();
                    self.apart(|shell| shell.exec(&line, Manner::Shell, false))?;
                }
                None => (self.may_have_written, self.may_have_installed) = (true, true),
            }
        }
        let search = Search::parse(expression).map(|own| Search {
            follows: own.follows || follows,
            ..own
        });
        match search.and_then(|search| self.search(starts, &search)) {
            Some(listing) => {
                self.state.print(&listing);
                self.state.status = Some(0);
            }
            None => self.ran_unknown(),
        }
        Ok(())
    }

    fn search(&self, starts: &[String], search: &Search) -> Option<String> {
        let files = self.system.surroundings.files();
        let mut pending: Vec<(String, usize)> = starts
            .iter()
            .rev()
            .map(|start| (start.clone(), 0))
            .collect();
        let mut listing = String::new();
        for _ in 0..MOST_ENTRIES {
            let Some((path, depth)) = pending.pop() else {
                return (listing.len() < LONGEST).then_some(listing);
            };
            let absolute = self.state.absolute(&path);
            let follows = search.follows || path.ends_with('/');
            let node = if follows {
                files.node(&absolute)?
            } else {
                files.entry(&absolute)?.node
            };
            let is_wanted = |folders: bool| {
                if folders {
                    node.is_folder()
                } else {
                    matches!(node.kind, NodeKind::File(_))
                }
            };
            let has_name = |glob: &Glob| glob.matches(paths::file_name(path.trim_end_matches('/')));
            if depth >= search.least_depth
                && search.wants_folders.is_none_or(is_wanted)
                && search.names.iter().all(has_name)
            {
                listing.extend([&path, "\n"]);
                if search.quits {
                    return Some(listing);
                }
            }
            if node.is_folder() && search.most_depth.is_none_or(|most| depth < most) {
                let folder = path.trim_end_matches('/');
                pending.extend(
                    files
                        .names(&absolute)
                        .take(MOST_ENTRIES)
                        .map(|name| (format!("{folder}/{name}"), depth + 1)),
                );
            }
        }
        None
    }
}
