//! Drivers that make themselves known by a file of their own, or by lying in a folder.

use super::listed::Listed;
use super::reader::{ListFile, ListReader};
use crate::base::{paths, text};
use crate::elf::Arch;
use crate::simulate::trace::Role;

impl ListReader<'_> {
    pub fn first_line(&self, file: &ListFile) -> Option<Listed> {
        let line = file.text.lines().next().filter(|line| !line.is_empty())?;
        Some(self.named_by(file, vec![line.trim().to_owned()]))
    }

    /// The JSON file by which a Vulkan or EGL driver makes itself known.
    pub fn icd_manifest(&self, file: &ListFile) -> Option<Listed> {
        let json: serde_json::Value = serde_json::from_str(text::without_bom(&file.text)).ok()?;
        let name = json["ICD"]["library_path"].as_str()?;
        // Multiarch systems keep one manifest for each machine, named after it.
        let arch = file.path.rsplit('.').nth(1).and_then(Arch::named);
        if json["ICD"]["library_arch"] == "32" || arch.is_some_and(|arch| arch != self.target.arch)
        {
            return None;
        }
        let library = if name.contains('/') && !name.starts_with('$') {
            paths::join(paths::parent(&file.path), name)
        } else {
            name.to_owned()
        };
        Some(self.named_by(file, vec![library]))
    }

    pub fn every_module(&self) -> Vec<Listed> {
        let why = "it is in the folder of its modules";
        let modules = self.matching(&self.patterns()).into_iter();
        modules
            .map(|module| self.listed(vec![module], Role::Optional, why.to_owned()))
            .collect()
    }
}
