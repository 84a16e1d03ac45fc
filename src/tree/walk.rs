//! Walks paths as the kernel does.

use std::sync::Arc;

use super::{File, Node, NodeKind, Tree};
use crate::base::footprint::{self, Fact};
use crate::base::glob::Glob;
use crate::base::{limits, paths, text};

/// As in Linux.
const MOST_LINKS: u32 = 40;
/// Links can make `**` match without end.
const MOST_MATCHES: usize = 100_000;

pub struct Found<'t> {
    /// With every link followed.
    pub path: String,
    pub node: &'t Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathError {
    Absent,
    /// A file stands where the path needs a folder.
    NotAFolder,
    Loop,
}

impl Tree {
    /// The nodes from the root to the end of `path`. `..` is never folded as text.
    fn walk<'t: 'p, 'p>(
        &'t self,
        path: &'p str,
        follow_last: bool,
    ) -> Result<Vec<(&'p str, &'t Node)>, PathError> {
        let mut trail: Vec<(&str, &Node)> = Vec::with_capacity(12);
        let mut rest = Some(path);
        // What is left of each path that a link has interrupted.
        let mut suspended = Vec::new();
        let mut links = 0;
        while let Some(text) = rest.or_else(|| suspended.pop()) {
            let name;
            (name, rest) = text
                .split_once('/')
                .map_or((text, None), |(name, rest)| (name, Some(rest)));
            let folder = trail.last().map_or(&self.root, |(_, node)| node);
            let entries = &folder.listing().ok_or(PathError::NotAFolder)?.entries;
            match name {
                "" | "." => {}
                ".." => drop(trail.pop()),
                _ => {
                    let node = entries.get(name);
                    // No edit takes a folder away.
                    if !node.is_some_and(Node::is_folder) {
                        footprint::note(Fact::Name(name));
                    }
                    let node = node.ok_or(PathError::Absent)?;
                    match &node.kind {
                        NodeKind::Link(target)
                            if follow_last || rest.is_some() || !suspended.is_empty() =>
                        {
                            links += 1;
                            if links > MOST_LINKS {
                                return Err(PathError::Loop);
                            } else if target.is_empty() {
                                return Err(PathError::Absent);
                            } else if target.starts_with('/') {
                                trail.clear();
                            }
                            suspended.extend(rest.replace(target));
                        }
                        _ => trail.push((name, node)),
                    }
                }
            }
        }
        Ok(trail)
    }

    fn find(&self, path: &str, follow_last: bool) -> Result<Found<'_>, PathError> {
        let trail = self.walk(path, follow_last)?;
        let mut path = String::with_capacity(path.len() + 8);
        for (name, _) in &trail {
            path.extend(["/", name]);
        }
        Ok(match trail.last() {
            Some((_, node)) => Found { path, node },
            None => Found {
                path: "/".to_owned(),
                node: &self.root,
            },
        })
    }

    pub fn resolve(&self, path: &str) -> Result<Found<'_>, PathError> {
        self.find(path, true)
    }

    /// Like [`Self::resolve`], but a link at the end is itself the answer.
    pub fn entry(&self, path: &str) -> Option<Found<'_>> {
        self.find(path, false).ok()
    }

    pub fn node(&self, path: &str) -> Option<&Node> {
        self.walk(path, true)
            .ok()
            .map(|trail| trail.last().map_or(&self.root, |(_, node)| node))
    }

    pub fn real_path(&self, path: &str) -> Option<String> {
        self.resolve(path).ok().map(|found| found.path)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.node(path).is_some_and(Node::is_folder)
    }

    pub fn file(&self, path: &str) -> Option<&Arc<File>> {
        self.node(path)?.file()
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.file(path)?.data().map(text::decode)
    }

    /// A file's text, or those lines of it that the scan has kept.
    pub fn excerpt(&self, path: &str) -> Option<String> {
        match self.file(path)?.content() {
            super::Content::Data(bytes) | super::Content::Excerpt(bytes) => {
                Some(text::decode(bytes))
            }
            _ => None,
        }
    }

    /// The names in a folder, sorted by their bytes.
    pub fn names(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let found = self
            .resolve(folder)
            .ok()
            .inspect(|found| footprint::note(Fact::Listing(&found.path)));
        found
            .and_then(|found| found.node.listing())
            .into_iter()
            .flat_map(|listing| listing.entries.keys().map(|name| &**name))
    }

    /// The names in a folder that go on with a dot after `stem`, sorted by their bytes.
    pub fn names_of(&self, folder: &str, stem: &str) -> Vec<&str> {
        footprint::note(Fact::Name(stem));
        let Some(listing) = self.node(folder).and_then(Node::listing) else {
            return Vec::new();
        };
        let start = format!("{stem}.");
        let from = listing.entries.iter_from(start.as_str());
        from.map(|(name, _)| &**name)
            .take_while(|name| name.starts_with(&start))
            .collect()
    }

    /// Where the chain of links that starts at `path` ends, though nothing may be there.
    pub fn link_end(&self, path: &str) -> Option<String> {
        let mut end = None;
        for _ in 0..MOST_LINKS {
            let Some(found) = self.entry(end.as_deref().unwrap_or(path)) else {
                break;
            };
            let NodeKind::Link(target) = &found.node.kind else {
                break;
            };
            end = Some(paths::join(paths::parent(&found.path), target));
        }
        end.map(|end| self.as_real_as_possible(&end))
    }

    /// `path` with links followed for as long as it exists.
    pub fn as_real_as_possible(&self, path: &str) -> String {
        let cuts = path
            .rmatch_indices('/')
            .map(|(at, _)| at)
            .filter(|at| *at <= limits::PATH);
        let real = std::iter::once(path.len())
            .chain(cuts)
            .find_map(|at| Some(self.real_path(&path[..at])? + &path[at..]));
        paths::normalize(real.as_deref().unwrap_or(path))
    }

    /// The existing paths that match a shell pattern, sorted. `**` stands for any depth of folders, and a closing slash asks
    /// for folders.
    pub fn glob(&self, pattern: &str) -> Vec<String> {
        let mut found = vec![String::new()];
        for component in paths::components(pattern) {
            let glob = Glob::from(component);
            let mut next = Vec::new();
            for folder in &found {
                self.add_matches(folder, &glob, &mut next);
                if next.len() >= MOST_MATCHES {
                    break;
                }
            }
            found = next;
        }
        if pattern.ends_with('/') {
            found.retain(|path| self.is_folder(path));
            for path in &mut found {
                path.push('/');
            }
        }
        found
    }

    /// Adds the paths in `folder` that one component of a pattern matches.
    fn add_matches(&self, folder: &str, glob: &Glob, matches: &mut Vec<String>) {
        let component = glob.as_str();
        if component == "**" {
            matches.push(folder.to_owned());
            let real = self.real_path(folder).unwrap_or_default();
            self.visit(folder, &mut |path, node| {
                if node.is_folder()
                    && let Some(below) = paths::below(path, &real)
                {
                    matches.push(format!("{folder}/{below}"));
                }
                matches.len() < MOST_MATCHES
            });
        } else if component.contains(['*', '?', '[']) {
            for name in self.names(folder) {
                let is_hidden = name.starts_with('.') && !component.starts_with('.');
                if !is_hidden && glob.matches(name) {
                    matches.push(format!("{folder}/{name}"));
                }
            }
        } else {
            let path = format!("{folder}/{component}");
            if self.entry(&path).is_some() {
                matches.push(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::Content;

    fn tree() -> Tree {
        let mut tree = Tree::default();
        tree.insert(
            "/usr/lib/a/libx.so.1",
            NodeKind::File(File::new(0, 0, Content::Opaque)),
            0,
        );
        for (path, target) in [
            ("/lib", "usr/lib/a"),
            ("/loop", "loop"),
            ("/usr/lib/a/gone", "../../../../opt/x"),
        ] {
            tree.insert(path, NodeKind::Link(target.into()), 0);
        }
        tree
    }

    #[test]
    fn dot_dot_applies_after_a_link_is_followed() {
        assert_eq!(
            tree().real_path("/lib/../a/libx.so.1").unwrap(),
            "/usr/lib/a/libx.so.1"
        );
    }

    #[test]
    fn misses_are_told_apart() {
        let miss = |path| tree().resolve(path).err();
        assert_eq!(miss("/nowhere/../lib"), Some(PathError::Absent));
        assert_eq!(miss("/lib/libx.so.1/"), Some(PathError::NotAFolder));
        assert_eq!(miss("/loop/x"), Some(PathError::Loop));
        assert_eq!(tree().link_end("/lib/gone").unwrap(), "/opt/x");
    }

    #[test]
    fn globs_keep_the_path_as_written() {
        assert_eq!(tree().glob("/lib/libx.so.*[0-9]"), ["/lib/libx.so.1"]);
        assert_eq!(tree().glob("/usr/**/libx*"), ["/usr/lib/a/libx.so.1"]);
    }
}
