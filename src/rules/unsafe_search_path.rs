use super::FindingBuilder;
use crate::base::paths;
use crate::base::text::shell_quote;
use crate::diagnose::Diagnosis;
use crate::elf::SearchTag;
use crate::judge::Facts;
use crate::loader::search_entries;
use crate::model::Target;

/// Search path entries that depend on the working folder, or that are left over from the build machine.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let (target, mut parts) = (diagnosis.target, Vec::new());
    for binary in diagnosis.binaries() {
        let Some((tag, list)) = binary.elf.search_path() else {
            continue;
        };
        for (entry, flaw) in
            search_entries(list).filter_map(|entry| Some((entry, flaw(target, entry)?)))
        {
            let message = format!("the {tag} of {} has {flaw}", paths::file_name(&binary.path));
            let part = FindingBuilder::new(Facts::UnsafeSearchPath, &binary.path, message);
            let part = part.name(if entry.is_empty() { "(empty)" } else { entry });
            parts.push(part.advise(advice(target, &binary.path, tag, list)));
        }
    }
    parts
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
    format!(
        "patchelf {options} {}  # only if nothing is loaded from there",
        shell_quote(&target.show(file))
    )
}

fn flaw(target: &Target, entry: &str) -> Option<String> {
    let is_system = ["/lib", "/lib64", "/usr"]
        .iter()
        .any(|top| entry == *top || paths::below(entry, top).is_some());
    match entry.chars().next() {
        None => Some("an empty entry, which means the working folder".to_owned()),
        Some('/') if is_system || entry.contains('$') || target.tree.is_folder(entry) => None,
        Some('/') => Some(format!("{entry}, a folder of the machine that built it")),
        _ if matches!(entry.split('/').next(), Some("$ORIGIN" | "${ORIGIN}")) => None,
        _ => Some(format!("{entry}, which is relative to the working folder")),
    }
}
