//! Search path entries that depend on the working folder, or that are left over from the build machine.

use crate::base::paths;
use crate::base::text::shell_quote;
use crate::diagnose::Diagnosis;
use crate::elf::SearchTag;
use crate::judge::Facts;
use crate::loader::search_entries;
use crate::model::Target;
use crate::rules::FindingBuilder;

/// Only root can write below these, so an entry there is harmless even if its folder is absent.
const SYSTEM_FOLDERS: &[&str] = &["/lib", "/lib64", "/usr"];

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    let mut parts = Vec::new();
    for binary in diagnosis.binaries() {
        let Some((tag, list)) = binary.elf.search_path() else {
            continue;
        };
        for entry in search_entries(list) {
            let Some(flaw) = flaw(target, entry) else {
                continue;
            };
            let message = format!("the {tag} of {} has {flaw}", paths::file_name(&binary.path));
            let part = FindingBuilder::new(Facts::UnsafeSearchPath, &binary.path, message)
                .name(if entry.is_empty() { "(empty)" } else { entry })
                .advise(advice(target, &binary.path, tag, list));
            parts.push(part);
        }
    }
    parts
}

/// What is wrong with the entry, in words.
fn flaw(target: &Target, entry: &str) -> Option<String> {
    if entry.is_empty() {
        return Some("an empty entry, which means the working folder".to_owned());
    }
    if matches!(entry.split('/').next(), Some("$ORIGIN" | "${ORIGIN}")) {
        return None;
    }
    if !entry.starts_with('/') {
        return Some(format!("{entry}, which is relative to the working folder"));
    }
    let is_system = SYSTEM_FOLDERS
        .iter()
        .any(|top| entry == *top || paths::below(entry, top).is_some());
    if is_system || entry.contains('$') || target.tree.is_folder(entry) {
        return None;
    }
    Some(format!("{entry}, a folder of the machine that built it"))
}

/// It is never applied: on a machine that has the folder, a `dlopen` or a dependency that inherits the list may use it.
fn advice(target: &Target, file: &str, tag: SearchTag, list: &str) -> String {
    let kept: Vec<&str> = search_entries(list)
        .filter(|entry| flaw(target, entry).is_none())
        .collect();
    let kept = kept.join(":");
    let options = match tag {
        _ if kept.is_empty() => "--remove-rpath".to_owned(),
        SearchTag::Rpath => format!("--force-rpath --set-rpath {}", shell_quote(&kept)),
        SearchTag::Runpath => format!("--set-rpath {}", shell_quote(&kept)),
    };
    let file = shell_quote(&target.show(file));
    format!("patchelf {options} {file}  # only if nothing is loaded from there")
}
