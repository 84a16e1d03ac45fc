//! Users and groups, by `/etc/passwd` and `/etc/group`.

use super::{Tree, User};

impl Tree {
    fn records(&self, file: &str) -> Vec<Vec<String>> {
        let text = self.text(file).unwrap_or_default();
        let fields = text.lines().map(|line| line.split(':').map(str::to_owned).collect::<Vec<_>>());
        fields.filter(|own| own.len() > 3).collect()
    }

    /// By name or number.
    pub fn has_account(&self, wanted: &str) -> bool {
        self.records("/etc/passwd").iter().any(|own| own[0] == wanted || own[2] == wanted)
    }

    /// Takes `USER` or `USER:GROUP`, by name or number, as a container runtime does. Root is `None`. The error has the
    /// part that is not defined, unless a list that was not read may have it.
    pub fn account(&self, spelt: &str) -> Result<Option<User>, Option<String>> {
        let (name, group) = spelt.split_once(':').unwrap_or((spelt, ""));
        let (users, groups) = (self.records("/etc/passwd"), self.records("/etc/group"));
        let find =
            |all: &'_ [Vec<String>], wanted: &str| all.iter().find(|own| own[0] == wanted || own[2] == wanted).cloned();
        let number = |all: &[Vec<String>], wanted: &str, file: &str| {
            let known = matches!(wanted, "" | "root").then_some(0).or(wanted.parse().ok());
            let is_read = self.file(file).is_none_or(|file| file.data().is_some());
            known.or_else(|| find(all, wanted)?[2].parse().ok()).ok_or_else(|| is_read.then(|| wanted.to_owned()))
        };
        let (id, stated) = (number(&users, name, "/etc/passwd")?, number(&groups, group, "/etc/group")?);
        let record = find(&users, name);
        let mut ids = vec![stated];
        if let Some(record) = record.as_ref().filter(|_| group.is_empty()) {
            let joined = groups.iter().filter(|group| group[3].split(',').any(|member| member == record[0]));
            let all = [&record[3]].into_iter().chain(joined.map(|group| &group[2]));
            ids = all.filter_map(|id| id.parse().ok()).collect();
        }
        let home = record.and_then(|record| record.get(5).cloned()).unwrap_or_else(|| "/".to_owned());
        Ok((id != 0).then(|| User { name: spelt.to_owned(), id, groups: ids, home, opened: Vec::new() }))
    }
}
