//! Users and groups, by `/etc/passwd` and `/etc/group`.

use super::{Tree, User};

const USERS: &str = "/etc/passwd";
const GROUPS: &str = "/etc/group";

/// One line of either file.
struct Record {
    name: String,
    id: u32,
    /// A user's primary group, or a group's members.
    fourth_field: String,
    home: Option<String>,
}

impl Record {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split(':').collect();
        Some(Self {
            name: (*fields.first()?).to_owned(),
            id: fields.get(2)?.parse().ok()?,
            fourth_field: (*fields.get(3)?).to_owned(),
            home: fields.get(5).map(|home| (*home).to_owned()),
        })
    }
}

impl Tree {
    fn records(&self, file: &str) -> Vec<Record> {
        self.text(file)
            .unwrap_or_default()
            .lines()
            .filter_map(Record::parse)
            .collect()
    }

    /// By name or number.
    fn record(&self, file: &str, wanted: &str) -> Option<Record> {
        let number = wanted.parse().ok();
        self.records(file)
            .into_iter()
            .find(|record| record.name == wanted || Some(record.id) == number)
    }

    /// By name or number.
    pub fn has_account(&self, wanted: &str) -> bool {
        self.record(USERS, wanted).is_some()
    }

    pub fn account_name(&self, id: &str) -> Option<String> {
        self.record(USERS, id).map(|record| record.name)
    }

    /// A number needs no record. A name does, even `root`.
    fn id_in(&self, file: &str, wanted: &str) -> Result<u32, Option<String>> {
        if let Ok(number) = wanted.parse() {
            return Ok(number);
        }
        if let Some(record) = self.record(file, wanted) {
            return Ok(record.id);
        }
        let is_unread = self.file(file).is_some_and(|file| file.data().is_none());
        Err(if is_unread {
            None
        } else {
            Some(wanted.to_owned())
        })
    }

    /// What a container runtime puts in HOME for `USER` or `USER:GROUP`.
    pub fn home_of(&self, spec: &str) -> String {
        let (user, _) = split(spec);
        self.record(USERS, user)
            .and_then(|record| record.home)
            .unwrap_or_else(|| "/".to_owned())
    }

    /// Takes `USER` or `USER:GROUP`, by name or number, as a container runtime does. Root is `None`. The error has the
    /// part that is not defined, unless a list that was not read may have it.
    pub fn account(&self, spec: &str) -> Result<Option<User>, Option<String>> {
        let (user, group) = split(spec);
        let id = self.id_in(USERS, user)?;
        let groups = match group {
            Some(group) => vec![self.id_in(GROUPS, group)?],
            None => self.groups_of(user),
        };
        if id == 0 {
            return Ok(None);
        }
        Ok(Some(User {
            name: spec.to_owned(),
            id,
            groups,
            home: self.home_of(spec),
            opened: Vec::new(),
        }))
    }

    /// The primary group first. A user without a record is in root's.
    fn groups_of(&self, user: &str) -> Vec<u32> {
        let Some(user) = self.record(USERS, user) else {
            return vec![0];
        };
        let mut joined = self.records(GROUPS);
        joined.retain(|group| {
            group
                .fourth_field
                .split(',')
                .any(|member| member == user.name)
        });
        let primary = user.fourth_field.parse().ok();
        primary
            .into_iter()
            .chain(joined.iter().map(|group| group.id))
            .collect()
    }
}

/// The user, which is number 0 where none is named, and the group.
fn split(spec: &str) -> (&str, Option<&str>) {
    let (user, group) = spec.split_once(':').unwrap_or((spec, ""));
    let user = if user.is_empty() { "0" } else { user };
    (user, if group.is_empty() { None } else { Some(group) })
}
