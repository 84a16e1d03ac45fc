//! `find`, with which scripts list a folder of further scripts or change owners.

use super::exec::ExecCaller;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::state::{LONGEST_VALUE, is_known};
use crate::base::glob::Glob;
use crate::base::paths;
use crate::tree::{Node, NodeKind};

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

impl FindExpression {
    /// `None` for an expression with any other part.
    fn parse(expression: &[String]) -> Option<Self> {
        let prints = expression.iter().any(|word| word == "-print");
        let mut parsed = Self::default();
        let mut words = expression.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-mindepth" => parsed.least_depth = words.next()?.parse().ok()?,
                "-maxdepth" => parsed.most_depth = Some(words.next()?.parse().ok()?),
                "-type" => match words.next()? {
                    "d" => parsed.wanted_type = Some(FindType::Folder),
                    "f" => parsed.wanted_type = Some(FindType::File),
                    _ => return None,
                },
                "-name" => {
                    let pattern = words.next().filter(|pattern| is_known(pattern))?;
                    parsed.names.push(pattern.into());
                }
                "-follow" => parsed.follows_links = true,
                "-quit" if prints => parsed.stops_at_first = true,
                "-print" => {}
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
        for action in expression.split(|word| word.starts_with("-exec")).skip(1) {
            self.find_exec(action, starts)?;
        }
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

    /// `action` follows an `-exec`. Only a program that changes rights is followed; any other may have done anything.
    fn find_exec(&mut self, action: &[String], starts: &[String]) -> ShellFlow {
        let words = action
            .iter()
            .take_while(|word| !matches!(word.as_str(), ";" | "+"));
        let mut command: Vec<String> = words.cloned().collect();
        let permitting = &self.context.programs.permitting;
        if !command
            .first()
            .is_some_and(|name| permitting.matches(paths::file_name(name)))
        {
            self.may_have_written = true;
            self.may_have_installed = true;
            return Ok(());
        }
        // The starting folders stand for all that is found in them.
        command.extend_from_slice(starts);
        self.in_background(|shell| shell.exec(&command, ExecCaller::Shell, Tail::No))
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
                let folder = path.trim_end_matches('/');
                for name in files.names(&absolute).take(MOST_ENTRIES) {
                    pending.push((format!("{folder}/{name}"), depth + 1));
                }
            }
        }
        None
    }
}
