//! Edits as shell commands and in words.

use super::Edit;
use crate::base::text::{count, printable, shell_quote};
use crate::finding::Fix;
use crate::model::Target;

/// How many of a fix's edits a report shows. `layoutlint fix` prints them all.
const EDITS_SHOWN: usize = 3;

impl Edit {
    /// One command that does it, where there is one.
    pub fn command(&self, target: &Target) -> Option<String> {
        let argument = |path: &str| path_argument(target, path);
        let command = match self {
            Self::SearchPath {
                file,
                entry: Some(entry),
                force_rpath,
            } => {
                let force = if *force_rpath { " --force-rpath" } else { "" };
                let entry = shell_quote(entry);
                format!("patchelf{force} --add-rpath {entry} {}", argument(file))
            }
            Self::SearchPath { file, .. } => {
                let (_, list) = target.tree.file(file)?.elf()?.search_path()?;
                let list = shell_quote(list);
                let file = argument(file);
                format!("patchelf --force-rpath --set-rpath {list} {file}")
            }
            Self::Symlink { link, target } => {
                let end_of_options = if target.starts_with('-') { "-- " } else { "" };
                let target = shell_quote(target);
                format!("ln -sfn {end_of_options}{target} {}", argument(link))
            }
            Self::Copy { from, to } => format!("cp {} {}", argument(from), argument(to)),
            Self::SetAside { file } => {
                format!("mv {} {}", argument(file), argument(&Self::aside(file)))
            }
            Self::Ldconfig {
                listing: Some((conf, folder)),
            } => {
                let folder = shell_quote(folder);
                format!("echo {folder} >> {} && ldconfig", argument(conf))
            }
            Self::Ldconfig { listing: None } => "ldconfig".to_owned(),
            Self::Permit { path } => format!("chmod a+rx {}", argument(path)),
            Self::Prepend { .. }
            | Self::Require { .. }
            | Self::LibraryPath { .. }
            | Self::Variable { .. } => return None,
        };
        Some(command)
    }

    /// Its command, or words where it has none.
    pub fn describe(&self, target: &Target) -> String {
        match self {
            Self::Prepend { file, line, .. } => format!("start {} with: {line}", target.show(file)),
            Self::Require {
                package,
                requirement,
                ..
            } => format!("add {requirement} to the requirements of {package}"),
            Self::LibraryPath { without } if without.is_empty() => {
                "take the empty entry out of LD_LIBRARY_PATH".to_owned()
            }
            Self::LibraryPath { without } => format!("take {without} out of LD_LIBRARY_PATH"),
            Self::Variable { name, item } => format!("add {} to {name}", target.show(item)),
            _ => self.command(target).unwrap_or_default(),
        }
    }
}

/// The path as one shell word that no command takes for an option.
fn path_argument(target: &Target, path: &str) -> String {
    let shown = target.show(path);
    if shown.starts_with('-') {
        return shell_quote(&format!("./{shown}"));
    }
    shell_quote(&shown)
}

/// A fix that is not marked as checked.
pub fn hint(steps: Vec<String>) -> Fix {
    Fix {
        text: steps.join("; "),
        checked: false,
        steps,
    }
}

pub fn edits_as_hint(target: &Target, edits: &[Edit]) -> Fix {
    let shown = edits.iter().take(EDITS_SHOWN);
    let mut steps: Vec<String> = shown.map(|edit| edit.describe(target)).collect();
    if edits.len() > EDITS_SHOWN {
        let rest = count(edits.len() - EDITS_SHOWN, "more change");
        steps.push(format!("and {rest} of the kind"));
    }
    hint(steps)
}

/// The remark is a shell comment, so that the command can still be pasted.
pub fn with_remark(mut fix: Fix, remark: &str) -> Fix {
    if let Some(last) = fix.steps.last_mut() {
        *last = format!("{last}  # {}", printable(remark));
    }
    fix.text = fix.steps.join("; ");
    fix
}
