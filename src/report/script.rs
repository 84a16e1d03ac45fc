//! The checked fixes, as a shell script.

use crate::base::paths;
use crate::base::text::{printable, shell_quote};
use crate::fix::{Edit, Item};
use crate::model::{Target, TargetKind};

const FUNCTIONS: &str = include_str!("fixes.sh");

pub(super) fn comment(text: &str) -> String {
    // A Dockerfile would join the next line to one that ends in a backslash.
    format!("# {}\n", printable(text).trim_end_matches(['\\', ' ']))
}

/// The definitions of the functions that `calls` use.
pub(super) fn functions(calls: &str) -> String {
    // Blank lines part the file into its heading, the functions that all use, and one block for each other function.
    let mut out = String::new();
    for (index, block) in FUNCTIONS.split("\n\n").skip(1).enumerate() {
        if index == 0 || is_called(block, calls) {
            out += block.trim_end();
            out += "\n\n";
        }
    }
    out
}

/// A block starts with a comment whose first word is its function's name.
fn is_called(block: &str, calls: &str) -> bool {
    let name = block[2..].split([' ', '.']).next().unwrap_or_default();
    calls.lines().any(|call| call.starts_with(name))
}

/// The shell's word for `path` below `$root`.
fn in_root(target: &Target, path: &str) -> String {
    let base = target.scope.site.as_ref().unwrap_or(&target.scope.root);
    format!("\"$root\"/{}", shell_quote(&paths::relative(base, path)))
}

/// The lines that make one edit below `$root`, and that can be run twice.
pub(super) fn calls(target: &Target, edit: &Edit) -> Option<String> {
    Some(match edit {
        Edit::SearchPath {
            file,
            entry,
            force_rpath,
        } => {
            let force = if *force_rpath { " --force-rpath" } else { "" };
            format!(
                "search_path {} {}{force}\n",
                in_root(target, file),
                shell_quote(entry.as_deref().unwrap_or_default())
            )
        }
        Edit::Symlink { link, target: to } => format!(
            "rm -f {0}; ln -s -- {1} {0}\n",
            in_root(target, link),
            shell_quote(to)
        ),
        Edit::Copy { from, to } => format!(
            "copy {} {1}; commit {1}\n",
            in_root(target, from),
            in_root(target, to)
        ),
        Edit::SetAside { file } => format!(
            "[ ! -e {0} ] || mv {0} {1}\n",
            in_root(target, file),
            in_root(target, &Edit::aside(file))
        ),
        Edit::Ldconfig { listing } => {
            let listed = listing.iter().map(|(conf, folder)| {
                format!(
                    "add_line {} 1000000 {}\n",
                    in_root(target, conf),
                    shell_quote(folder)
                )
            });
            listed.collect::<String>() + "refresh_cache \"$root\"/\n"
        }
        Edit::Prepend {
            file,
            after_line,
            line,
        } => {
            // The mark tells it from the same import further down, which comes too late.
            format!(
                "add_line {} {after_line} {}\n",
                in_root(target, file),
                shell_quote(&format!("{line}  # layoutlint"))
            )
        }
        Edit::Require {
            metadata,
            requirement,
            ..
        } => {
            format!(
                "add_line {} 1 {}\n",
                in_root(target, metadata),
                shell_quote(&format!("Requires-Dist: {requirement}"))
            )
        }
        Edit::Permit { path } => format!("chmod a+rx {}\n", in_root(target, path)),
        Edit::LibraryPath { .. } | Edit::Variable { .. } => return None,
    })
}

/// Each finding as a comment, followed by what `lines` makes of its edits.
pub(super) fn body(
    target: &Target,
    items: &[Item],
    lines: impl Fn(&Edit) -> Option<String>,
) -> String {
    let mut out = String::new();
    for Item {
        finding,
        edits,
        remark,
    } in items
    {
        out += &comment(&format!(
            "{}[{}]: {}",
            finding.severity, finding.rule, finding.message
        ));
        if edits.is_empty() {
            out += &comment("There is no checked fix for this.");
            out.extend(
                finding
                    .fixes
                    .iter()
                    .map(|advice| comment(&format!("Hint: {}", advice.text))),
            );
        }
        if let Some(remark) = remark {
            out += &comment(&format!("Note: {remark}."));
        }
        for edit in edits {
            out += &lines(edit).unwrap_or_else(|| {
                comment(&format!("By hand, and checked: {}", edit.describe(target)))
            });
        }
        out.push('\n');
    }
    if items.is_empty() {
        comment("There is nothing to fix.")
    } else {
        out.trim_end().to_owned() + "\n"
    }
}

pub fn shell(target: &Target, items: &[Item]) -> String {
    let (meaning, adjust) = match target.kind {
        TargetKind::Wheels => ("the site-packages that holds the wheels", String::new()),
        TargetKind::Environment => (
            "the environment's folder, or the root that holds it",
            format!(
                "[ ! -d \"$root\"{0} ] || root=$root{0}\n",
                shell_quote(&target.scope.root)
            ),
        ),
        TargetKind::Image | TargetKind::RootFs => ("the root of the file system", String::new()),
    };
    let body = body(target, items, |edit| calls(target, edit));
    let functions = if items.iter().all(|item| item.edits.is_empty()) {
        String::new()
    } else {
        functions(&body)
    };
    let heading = comment(&format!(
        "Fixes for {}, checked together.",
        target.provenance.label
    ));
    let usage = comment(&format!("The argument is {meaning}."));
    let start =
        "set -eu\nroot=$(CDPATH='' cd -- \"${1:?usage: sh SCRIPT ROOT}\" && pwd)\nroot=${root%/}\n";
    format!(
        "#!/bin/sh\n{heading}{usage}# shellcheck disable=SC2016\n{start}{adjust}\n{functions}{body}"
    )
}
