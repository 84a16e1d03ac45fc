use super::Draft;
use crate::finding::Severity;
use crate::loader::search_entries;
use crate::model::Target;
use crate::paths;
use crate::scenario::Analysis;

/// Search path entries that depend on the working folder, or that are left over from the build machine.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let (target, mut drafts) = (analysis.target, Vec::new());
    for binary in target.binaries.all.iter().filter(|binary| analysis.covers(&binary.path)) {
        let Some((tag, list)) = binary.elf.search_path() else { continue };
        for (entry, flaw) in search_entries(list).filter_map(|entry| Some((entry, flaw(target, entry)?))) {
            let message = format!("the {tag} of {} has {flaw}", paths::file_name(&binary.path));
            drafts.push(Draft::new(Severity::Note, &binary.path, message).name(if entry.is_empty() {
                "(empty)"
            } else {
                entry
            }));
        }
    }
    drafts
}

fn flaw(target: &Target, entry: &str) -> Option<String> {
    let is_system = ["/lib", "/lib64", "/usr"].iter().any(|top| entry == *top || paths::below(entry, top).is_some());
    match entry.chars().next() {
        None => Some("an empty entry, which means the working folder".to_owned()),
        Some('/') if is_system || entry.contains('$') || target.tree.is_folder(entry) => None,
        Some('/') => Some(format!("{entry}, a folder of the machine that built it")),
        _ if matches!(entry.split('/').next(), Some("$ORIGIN" | "${ORIGIN}")) => None,
        _ => Some(format!("{entry}, which is relative to the working folder")),
    }
}
