//! What glibc opens on behalf of a program.

use super::listed::Listed;
use super::reader::{ListFile, ListReader};
use crate::base::paths;
use crate::elf::Libc;
use crate::simulate::trace::Role;

/// From glibc 2.34 on, the name services `files` and `dns` need no module.
const FIRST_WITH_BUILT_IN_SERVICES: u64 = 34;

impl ListReader<'_> {
    /// The modules for one database of `nsswitch.conf`. They are alternatives, since glibc skips a service that does
    /// not load, and a look-up fails only if none does.
    pub fn name_services(&self, file: &ListFile) -> Option<Listed> {
        let wanted = self.list.default.as_deref()?;
        let mut lines = file
            .text
            .lines()
            .filter_map(|line| line.split('#').next()?.split_once(':'));
        let (_, line) = lines.find(|(database, _)| database.trim() == wanted)?;
        // The other words are actions, such as `[NOTFOUND=return]`.
        let services: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !word.contains(['[', ']', '=']))
            .collect();
        let glibc = self.target.loaders().usual_system(Some(Libc::Glibc))?;
        let has_built_in = glibc
            .release
            .is_none_or(|minor| minor >= FIRST_WITH_BUILT_IN_SERVICES)
            && services
                .iter()
                .any(|service| matches!(*service, "files" | "dns"));
        if has_built_in || services.is_empty() {
            return None;
        }
        let modules = services
            .iter()
            .map(|service| format!("libnss_{service}.so.2"));
        Some(self.named_by(file, modules.collect()))
    }

    /// The first module of a `gconv-modules` file that is not there.
    pub fn absent_charset(&self, file: &ListFile) -> Option<Listed> {
        let folder = format!("{}/gconv", self.origin());
        let absent = file
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("module")?.split_whitespace().nth(2))
            .map(|name| paths::join(&folder, &format!("{}.so", name.trim_end_matches(".so"))))
            .find(|path| self.target.tree.file(path).is_none())?;
        Some(Listed {
            role: Role::Recommended,
            ..self.named_by(file, vec![absent])
        })
    }

    pub fn fixed_plugin(&self) -> Listed {
        let functions = self.list.imports.join(" and ");
        let why = format!("glibc opens it for {functions}, and aborts without it");
        self.listed(
            Vec::from_iter(self.list.default.clone()),
            Role::Configured,
            why,
        )
    }
}
