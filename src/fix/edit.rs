//! The changes that a fix can make, and what the real tools would do to the target.

use std::sync::Arc;

use crate::base::paths;
use crate::base::text::{count, shell_quote};
use crate::elf::Elf;
use crate::finding::Fix;
use crate::loader::search_entries;
use crate::model::{Edited, LIBRARY_PATH, Target};
use crate::tree::{Content, File, NodeKind};

/// Every path is real, but for its last part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// patchelf writes a RUNPATH, whatever was there, unless it is told to force an RPATH.
    SearchPath {
        file: String,
        entry: Option<String>,
        force_rpath: bool,
    },
    Symlink {
        link: String,
        target: String,
    },
    Copy {
        from: String,
        to: String,
    },
    /// Renames a file that is in the way.
    SetAside {
        file: String,
    },
    /// Lists a folder in a file of `ld.so.conf.d`, if any, and runs `ldconfig`.
    Ldconfig {
        listing: Option<(String, String)>,
    },
    /// A line of Python, after the docstring and the `__future__` imports.
    Prepend {
        file: String,
        after_line: u32,
        line: String,
    },
    Require {
        package: String,
        metadata: String,
        requirement: String,
    },
    LibraryPath {
        without: String,
    },
    /// Adds an item to a variable's list, which has colons between.
    Variable {
        name: &'static str,
        item: String,
    },
    /// Lets everyone read and run the file, or enter the folder.
    Permit {
        path: String,
    },
}

const ASIDE: &str = "broken-";

pub fn apply(target: &Target, edits: &[Edit]) -> Option<Edited> {
    let mut edited = target.edit();
    edits.iter().try_for_each(|edit| edit.apply(&mut edited))?;
    if edits
        .iter()
        .any(|edit| matches!(edit, Edit::Ldconfig { .. }))
    {
        edited.run_ldconfig()?;
    }
    Some(edited)
}

/// Appends those of `more` that `edits` lacks.
pub fn add_new(edits: &mut Vec<Edit>, more: impl IntoIterator<Item = Edit>) {
    for edit in more {
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
}

fn change_elf(edited: &mut Edited, path: &str, change: impl FnOnce(&mut Elf)) -> Option<()> {
    let mut elf = Elf::clone(edited.target().tree.file(path)?.elf()?);
    change(&mut elf);
    edited.rewrite(path, Content::Elf(Arc::new(elf)))
}

impl Edit {
    fn apply(&self, edited: &mut Edited) -> Option<()> {
        let tree = &edited.target().tree;
        match self {
            Self::SearchPath {
                file,
                entry,
                force_rpath,
            } => change_elf(edited, file, |elf| {
                let mut entries: Vec<&str> =
                    search_entries(elf.search_path().map_or("", |(_, list)| list)).collect();
                entries.extend(entry.as_deref().filter(|entry| !entries.contains(entry)));
                let list = Some(entries.join(":").into());
                (elf.rpath, elf.runpath) = if *force_rpath {
                    (list, None)
                } else {
                    (None, list)
                };
            }),
            Self::Permit { path } => edited.permit(path),
            Self::Variable { name, item } => {
                let list = edited
                    .target()
                    .variables
                    .get(name)
                    .map_or_else(|| item.clone(), |old| format!("{old}:{item}"));
                edited.set_variable(name, list);
                Some(())
            }
            Self::Symlink { link, target } => {
                edited.put(link, Some(NodeKind::Link(target.as_str().into())))
            }
            Self::Copy { from, to } => {
                let file = tree.file(from)?;
                let copy = File::new(
                    file.size,
                    file.mode,
                    Content::Elf(Arc::new(Elf::clone(file.elf()?))),
                );
                edited.share_owner(from, to);
                edited.put(to, Some(NodeKind::File(copy)))
            }
            // An earlier fix of the same script may have moved it.
            Self::SetAside { file } if tree.entry(file).is_none() => Some(()),
            Self::SetAside { file } => edited.put(file, None),
            Self::Ldconfig { listing: None } => Some(()),
            Self::Ldconfig {
                listing: Some((conf, folder)),
            } => {
                let text = crate::base::text::encode(
                    &(tree.text(conf).unwrap_or_default() + folder + "\n"),
                );
                edited.put(
                    conf,
                    Some(NodeKind::File(File::new(
                        0,
                        0o644,
                        Content::Data(text.into()),
                    ))),
                )
            }
            Self::Prepend { file, line, .. } => {
                let script = tree.file(file)?.script()?.with_first(line)?;
                edited.rewrite(file, Content::Python(Arc::new(script)))
            }
            Self::Require {
                metadata,
                requirement,
                ..
            } => edited.require(metadata, requirement),
            Self::LibraryPath { without } => {
                let entries = edited
                    .target()
                    .variables
                    .get(LIBRARY_PATH)
                    .unwrap_or_default()
                    .split([':', ';']);
                edited.set_variable(
                    LIBRARY_PATH,
                    entries
                        .filter(|own| own != without)
                        .collect::<Vec<_>>()
                        .join(":"),
                );
                Some(())
            }
        }
    }

    /// Whether it changes the processes' variables, and no file.
    pub fn is_of_variable(&self) -> bool {
        matches!(self, Self::LibraryPath { .. } | Self::Variable { .. })
    }

    /// Where `SetAside` puts the file: under a name that no loader and no `ldconfig` looks at.
    pub fn aside(file: &str) -> String {
        paths::join(
            paths::parent(file),
            &format!("{ASIDE}{}", paths::file_name(file).replace(".so", "-so")),
        )
    }

    /// One command that does it, where there is one.
    pub fn command(&self, target: &Target) -> Option<String> {
        let path = |path: &str| match target.show(path) {
            shown if shown.starts_with('-') => shell_quote(&format!("./{shown}")),
            shown => shell_quote(&shown),
        };
        Some(match self {
            Self::SearchPath {
                file,
                entry: Some(entry),
                force_rpath,
            } => {
                format!(
                    "patchelf{} --add-rpath {} {}",
                    if *force_rpath { " --force-rpath" } else { "" },
                    shell_quote(entry),
                    path(file)
                )
            }
            Self::SearchPath { file, .. } => {
                let list = target.tree.file(file)?.elf()?.search_path()?.1;
                format!(
                    "patchelf --force-rpath --set-rpath {} {}",
                    shell_quote(list),
                    path(file)
                )
            }
            Self::Symlink { link, target } => format!(
                "ln -sfn {}{} {}",
                if target.starts_with('-') { "-- " } else { "" },
                shell_quote(target),
                path(link)
            ),
            Self::Copy { from, to } => format!("cp {} {}", path(from), path(to)),
            Self::SetAside { file } => format!("mv {} {}", path(file), path(&Self::aside(file))),
            Self::Ldconfig {
                listing: Some((conf, folder)),
            } => {
                format!("echo {} >> {} && ldconfig", shell_quote(folder), path(conf))
            }
            Self::Ldconfig { listing: None } => "ldconfig".to_owned(),
            Self::Permit { path: own } => format!("chmod a+rx {}", path(own)),
            Self::Prepend { .. }
            | Self::Require { .. }
            | Self::LibraryPath { .. }
            | Self::Variable { .. } => {
                return None;
            }
        })
    }

    pub fn describe(&self, target: &Target) -> String {
        match self {
            Self::Prepend { file, line, .. } => format!("start {} with: {line}", target.show(file)),
            Self::Require {
                package,
                requirement,
                ..
            } => format!("add {requirement} to the requirements of {package}"),
            Self::LibraryPath { without } => {
                format!(
                    "take {} out of LD_LIBRARY_PATH",
                    if without.is_empty() {
                        "the empty entry"
                    } else {
                        without
                    }
                )
            }
            Self::Variable { name, item } => format!("add {} to {name}", target.show(item)),
            _ => self.command(target).unwrap_or_default(),
        }
    }
}

/// As a hint, until a trial has earned it more.
pub fn describe(target: &Target, edits: &[Edit]) -> Fix {
    /// `layoutlint fix` prints them all.
    const SHOWN: usize = 3;
    let mut steps: Vec<String> = edits
        .iter()
        .take(SHOWN)
        .map(|edit| edit.describe(target))
        .collect();
    steps.extend((edits.len() > SHOWN).then(|| {
        format!(
            "and {} of the kind",
            count(edits.len() - SHOWN, "more change")
        )
    }));
    Fix {
        text: steps.join("; "),
        checked: false,
        steps,
    }
}
