//! The changes that a fix can make, and what the real tools would do to the target.

use std::sync::Arc;

use crate::base::{paths, text};
use crate::elf::Elf;
use crate::loader::search_entries;
use crate::model::{Edited, LIBRARY_PATH, Target};
use crate::tree::{Content, File, NodeKind};

/// One change to a target. The folders in its paths are real; only the last part of a path may be a link.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
        /// The file, and the folder to list in it.
        listing: Option<(String, String)>,
    },
    /// A line of Python, after the docstring and the `__future__` imports.
    Prepend {
        file: String,
        after_line: u32,
        line: String,
    },
    /// Adds a `Requires-Dist` line to the METADATA of `package`.
    Require {
        package: String,
        metadata: String,
        requirement: String,
    },
    /// Takes an entry out of LD_LIBRARY_PATH.
    LibraryPath {
        without: String,
    },
    /// Adds an item to a variable that holds a colon-separated list.
    Variable {
        name: &'static str,
        item: String,
    },
    /// Lets everyone read and run the file, or enter the folder.
    Permit {
        path: String,
    },
}

/// A copy of `target` with the edits made; `None` if one of them cannot be.
pub fn apply(target: &Target, edits: &[Edit]) -> Option<Edited> {
    let mut edited = target.edit();
    let mut runs_ldconfig = false;
    for edit in edits {
        edit.apply(&mut edited)?;
        runs_ldconfig |= matches!(edit, Edit::Ldconfig { .. });
    }
    if runs_ldconfig {
        edited.run_ldconfig()?;
    }
    Some(edited)
}

impl Edit {
    /// Whether it changes the processes' variables, and no file.
    pub fn is_of_variable(&self) -> bool {
        matches!(self, Self::LibraryPath { .. } | Self::Variable { .. })
    }

    /// Where `SetAside` puts the file: under a name that no loader and no `ldconfig` looks at.
    pub fn aside(file: &str) -> String {
        let name = paths::file_name(file).replace(".so", "-so");
        paths::join(paths::parent(file), &format!("broken-{name}"))
    }

    fn apply(&self, edited: &mut Edited) -> Option<()> {
        match self {
            Self::SearchPath {
                file,
                entry,
                force_rpath,
            } => patch_search_path(edited, file, entry.as_deref(), *force_rpath),
            Self::Symlink { link, target } => {
                edited.put(link, Some(NodeKind::Link(target.as_str().into())))
            }
            Self::Copy { from, to } => copy_library(edited, from, to),
            Self::SetAside { file } => set_aside(edited, file),
            Self::Ldconfig { listing } => match listing {
                Some((conf, folder)) => append_line(edited, conf, folder),
                None => Some(()),
            },
            Self::Prepend { file, line, .. } => prepend_line(edited, file, line),
            Self::Require {
                metadata,
                requirement,
                ..
            } => edited.require(metadata, requirement),
            Self::LibraryPath { without } => {
                remove_from_library_path(edited, without);
                Some(())
            }
            Self::Variable { name, item } => {
                append_to_variable(edited, name, item);
                Some(())
            }
            Self::Permit { path } => edited.permit(path),
        }
    }
}

fn patch_search_path(
    edited: &mut Edited,
    file: &str,
    new_entry: Option<&str>,
    force_rpath: bool,
) -> Option<()> {
    let mut elf = Elf::clone(edited.target().tree.file(file)?.elf()?);
    let old_list = elf.search_path().map_or("", |(_, list)| list);
    let mut entries: Vec<&str> = search_entries(old_list).collect();
    if let Some(entry) = new_entry
        && !entries.contains(&entry)
    {
        entries.push(entry);
    }
    let list = Some(entries.join(":").into());
    if force_rpath {
        elf.rpath = list;
        elf.runpath = None;
    } else {
        elf.rpath = None;
        elf.runpath = list;
    }
    edited.rewrite(file, Content::Elf(Arc::new(elf)))
}

fn copy_library(edited: &mut Edited, from: &str, to: &str) -> Option<()> {
    let original = edited.target().tree.file(from)?;
    let content = Content::Elf(Arc::new(Elf::clone(original.elf()?)));
    let copy = File::new(original.size, original.mode, content);
    edited.share_owner(from, to);
    edited.put(to, Some(NodeKind::File(copy)))
}

fn set_aside(edited: &mut Edited, file: &str) -> Option<()> {
    // An earlier fix of the same script may have moved it.
    if edited.target().tree.entry(file).is_none() {
        return Some(());
    }
    edited.put(file, None)
}

fn append_line(edited: &mut Edited, path: &str, line: &str) -> Option<()> {
    let old = edited.target().tree.text(path).unwrap_or_default();
    let content = Content::Data(text::encode(&format!("{old}{line}\n")).into());
    edited.put(path, Some(NodeKind::File(File::new(0, 0o644, content))))
}

fn prepend_line(edited: &mut Edited, file: &str, line: &str) -> Option<()> {
    let script = edited.target().tree.file(file)?.script()?;
    let content = Content::Python(Arc::new(script.with_first(line)?));
    edited.rewrite(file, content)
}

fn remove_from_library_path(edited: &mut Edited, unwanted: &str) {
    let old = edited.target().variables.get(LIBRARY_PATH);
    let entries = old.unwrap_or_default().split([':', ';']);
    let kept: Vec<&str> = entries.filter(|entry| *entry != unwanted).collect();
    edited.set_variable(LIBRARY_PATH, kept.join(":"));
}

fn append_to_variable(edited: &mut Edited, name: &str, item: &str) {
    let list = match edited.target().variables.get(name) {
        Some(old) => format!("{old}:{item}"),
        None => item.to_owned(),
    };
    edited.set_variable(name, list);
}
