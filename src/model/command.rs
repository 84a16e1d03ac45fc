//! What an image starts, and as whom.

use std::collections::BTreeMap;

use super::{LIBRARY_PATH, Target};
use crate::tree::{Tree, User};

/// What a container runtime searches where the image sets no PATH.
pub const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Default)]
pub struct Command {
    /// ENTRYPOINT, and then CMD.
    pub words: Vec<String>,
    /// How many of them are ENTRYPOINT's.
    pub entry_point: usize,
    /// The image's own variables, before any script has changed them.
    pub variables: BTreeMap<String, String>,
    /// The part of USER that the image does not define.
    pub unknown_user: Option<String>,
}

fn records(tree: &Tree, file: &str) -> Vec<Vec<String>> {
    let text = tree.text(file).unwrap_or_default();
    text.lines()
        .map(|line| line.split(':').map(str::to_owned).collect::<Vec<_>>())
        .filter(|own| own.len() > 3)
        .collect()
}

impl Target {
    /// Takes `USER` or `USER:GROUP`, by name or number, as a container runtime does.
    pub fn run_as(&mut self, spelt: &str) {
        let (name, group) = spelt.split_once(':').unwrap_or((spelt, ""));
        let (users, groups) = (records(&self.tree, "/etc/passwd"), records(&self.tree, "/etc/group"));
        let find =
            |all: &'_ [Vec<String>], wanted: &str| all.iter().find(|own| own[0] == wanted || own[2] == wanted).cloned();
        let number = |all: &[Vec<String>], wanted: &str| match wanted {
            "" | "root" => Some(0),
            _ => wanted.parse().ok().or_else(|| find(all, wanted)?[2].parse().ok()),
        };
        let (Some(id), Some(stated)) = (number(&users, name), number(&groups, group)) else {
            // A list that was not read may have it.
            let (file, part) =
                if number(&users, name).is_none() { ("/etc/passwd", name) } else { ("/etc/group", group) };
            let is_known = self.tree.file(file).is_none_or(|file| file.data().is_some());
            self.command.unknown_user = is_known.then(|| part.to_owned());
            return;
        };
        let record = find(&users, name);
        let mut ids = vec![stated];
        if let Some(record) = record.as_ref().filter(|_| group.is_empty()) {
            let joined = groups.iter().filter(|group| group[3].split(',').any(|member| member == record[0]));
            ids = [&record[3]]
                .into_iter()
                .chain(joined.map(|group| &group[2]))
                .filter_map(|id| id.parse().ok())
                .collect();
        }
        if id != 0 {
            let home = record.and_then(|record| record.get(5).cloned()).unwrap_or_else(|| "/".to_owned());
            self.env.entry("HOME".to_owned()).or_insert(home);
            self.user = Some(User { name: spelt.to_owned(), id, groups: ids });
        }
    }

    /// The entries of LD_LIBRARY_PATH that no start-up script has added.
    pub fn stated_library_path(&self) -> Vec<&str> {
        let entries = self.variable(LIBRARY_PATH).into_iter().flat_map(|list| list.split([':', ';']));
        entries.filter(|entry| !self.scripted_folders.iter().any(|own| own == entry)).collect()
    }
}
