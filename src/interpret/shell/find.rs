//! `find`, with which scripts list a folder of further scripts or change owners.

use super::disk::Doubt;
use super::interpreter::{Shell, ShellFlow};
use super::state::LONGEST_VALUE;
use super::values::is_known;
use crate::base::glob::Glob;
use crate::base::paths;
use crate::tree::{EXECUTE, Node, NodeKind, READ};

/// A folder of start-up scripts is far smaller. A longer listing counts as unknown.
const MOST_ENTRIES: usize = 500;

enum FindType {
    Folder,
    File,
}

#[derive(Default)]
struct FindExpression {
    least_depth: usize,
    most_depth: Option<usize>,
    wanted_type: Option<FindType>,
    names: Vec<Glob>,
    follows_links: bool,
    stops_at_first: bool,
}

/// Whether `Glob` reads the pattern as `find` does.
fn is_plain(pattern: &str) -> bool {
    is_known(pattern) && !["\\", "[^", "[:"].iter().any(|mark| pattern.contains(mark))
}

impl FindExpression {
    /// `None` for an expression with any other part.
    fn parse(expression: &[String]) -> Option<Self> {
        let (expression, stops_at_first) = match expression {
            [tests @ .., print, quit] if print == "-print" && quit == "-quit" => (tests, true),
            [tests @ .., print] if print == "-print" => (tests, false),
            tests => (tests, false),
        };
        let mut parsed = Self {
            stops_at_first,
            ..Self::default()
        };
        let mut words = expression.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-mindepth" => parsed.least_depth = words.next()?.parse().ok()?,
                "-maxdepth" => parsed.most_depth = Some(words.next()?.parse().ok()?),
                "-type" if parsed.wanted_type.is_none() => match words.next()? {
                    "d" => parsed.wanted_type = Some(FindType::Folder),
                    "f" => parsed.wanted_type = Some(FindType::File),
                    _ => return None,
                },
                "-name" => {
                    let pattern = words.next().filter(|pattern| is_plain(pattern))?;
                    parsed.names.push(pattern.into());
                }
                "-follow" => parsed.follows_links = true,
                _ => return None,
            }
        }
        Some(parsed)
    }

    fn selects(&self, path: &str, node: &Node, depth: usize) -> bool {
        let has_type = match self.wanted_type {
            Some(FindType::Folder) => node.is_folder(),
            Some(FindType::File) => matches!(node.kind, NodeKind::File(_)),
            None => true,
        };
        let name = paths::file_name(path.trim_end_matches('/'));
        depth >= self.least_depth && has_type && self.names.iter().all(|glob| glob.matches(name))
    }
}

impl Shell<'_> {
    pub fn find(&mut self, arguments: &[String]) -> ShellFlow {
        let follows_links = arguments.first().is_some_and(|word| word == "-L");
        let arguments = &arguments[usize::from(follows_links)..];
        let expression_start = arguments
            .iter()
            .position(|word| word.starts_with(['-', '!', '(']))
            .unwrap_or(arguments.len());
        let (starts, expression) = arguments.split_at(expression_start);
        let here = [".".to_owned()];
        let starts = if starts.is_empty() { &here } else { starts };
        self.note_find_actions(expression, starts);
        if let Some(mut expression) = FindExpression::parse(expression) {
            expression.follows_links |= follows_links;
            if let Some(listing) = self.find_listing(starts, &expression) {
                self.state.print(&listing);
                self.state.status = Some(0);
                return Ok(());
            }
        }
        self.ran_unknown();
        Ok(())
    }

    /// The starting folders stand for all that is found in them.
    fn note_find_actions(&mut self, mut expression: &[String], starts: &[String]) {
        while let Some(word) = expression.split_off_first() {
            match (word.as_str(), expression) {
                ("-delete", _) => self.note_changes("rm", starts),
                ("-exec" | "-execdir" | "-ok" | "-okdir", [program, rest @ ..]) => {
                    let words = rest
                        .iter()
                        .take_while(|word| !matches!(word.as_str(), ";" | "+"));
                    let arguments: Vec<String> = words.chain(starts).cloned().collect();
                    self.note_changes(paths::file_name(program), &arguments);
                }
                ("-fprint" | "-fprint0" | "-fprintf" | "-fls", [file, ..]) => {
                    self.doubt_all(&[Doubt::Added, Doubt::Rewritten], &[file]);
                }
                _ => {}
            }
        }
    }

    fn is_listing_known(&self, folder: &str) -> bool {
        self.permission(folder, READ | EXECUTE).is_ok()
            && !self.disk.is_in_free_hands(folder)
            && !self.disk.doubts_within(Doubt::Added, folder, 1)
            && !self.disk.doubts_within(Doubt::Removed, folder, 1)
    }

    /// What `find` prints, if that is known.
    fn find_listing(&self, starts: &[String], expression: &FindExpression) -> Option<String> {
        let files = self.files();
        let mut pending: Vec<_> = starts.iter().rev().map(|path| (path.clone(), 0)).collect();
        let mut listing = String::new();
        for _ in 0..MOST_ENTRIES {
            let Some((path, depth)) = pending.pop() else {
                return (listing.len() < LONGEST_VALUE).then_some(listing);
            };
            let absolute = self.state.absolute(&path);
            self.look_at_entry(&absolute).ok()?;
            let node = if expression.follows_links || path.ends_with('/') {
                files.node(&absolute)?
            } else {
                files.entry(&absolute)?.node
            };
            if expression.selects(&path, node, depth) {
                listing.extend([&path, "\n"]);
                if expression.stops_at_first {
                    return Some(listing);
                }
            }
            if node.is_folder() && expression.most_depth.is_none_or(|most| depth < most) {
                if !self.is_listing_known(&absolute)
                    || files.names(&absolute).nth(MOST_ENTRIES).is_some()
                {
                    return None;
                }
                let folder = path.trim_end_matches('/');
                for name in files.names(&absolute) {
                    pending.push((format!("{folder}/{name}"), depth + 1));
                }
            }
        }
        None
    }
}
