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
    let blocks = FUNCTIONS.split("\n\n").skip(1);
    let is_used = |block: &&str| {
        block[2..]
            .split([' ', '.'])
            .next()
            .is_some_and(|name| calls.lines().any(|call| call.starts_with(name)))
    };
    let used: Vec<&str> = blocks.clone().skip(1).filter(is_used).collect();
    blocks
        .take(1)
        .chain(used)
        .map(|block| format!("{}\n\n", block.trim_end()))
        .collect()
}

/// The lines that make one edit below `$root`, and that can be run twice.
pub(super) fn calls(target: &Target, edit: &Edit) -> Option<String> {
    let base = target.scope.site.as_ref().unwrap_or(&target.scope.root);
    let path = |path: &str| format!("\"$root\"/{}", shell_quote(&paths::relative(base, path)));
    Some(match edit {
        Edit::SearchPath {
            file,
            entry,
            force_rpath,
        } => {
            let force = if *force_rpath { " --force-rpath" } else { "" };
            format!(
                "search_path {} {}{force}\n",
                path(file),
                shell_quote(entry.as_deref().unwrap_or_default())
            )
        }
        Edit::Symlink { link, target } => format!(
            "rm -f {0}; ln -s -- {1} {0}\n",
            path(link),
            shell_quote(target)
        ),
        Edit::Copy { from, to } => format!("copy {} {1}; commit {1}\n", path(from), path(to)),
        Edit::SetAside { file } => format!(
            "[ ! -e {0} ] || mv {0} {1}\n",
            path(file),
            path(&Edit::aside(file))
        ),
        Edit::Ldconfig { listing } => {
            let listed = listing.iter().map(|(conf, folder)| {
                format!("add_line {} 1000000 {}\n", path(conf), shell_quote(folder))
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
                path(file),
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
                path(metadata),
                shell_quote(&format!("Requires-Dist: {requirement}"))
            )
        }
        Edit::Permit { path: own } => format!("chmod a+rx {}\n", path(own)),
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
        out.extend(
            remark
                .iter()
                .map(|remark| comment(&format!("Note: {remark}."))),
        );
        let by_hand =
            |edit: &Edit| comment(&format!("By hand, and checked: {}", edit.describe(target)));
        out.extend(
            edits
                .iter()
                .map(|edit| lines(edit).unwrap_or_else(|| by_hand(edit))),
        );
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
    let (heading, usage) = (
        comment(&format!(
            "Fixes for {}, checked together.",
            target.provenance.label
        )),
        comment(&format!("The argument is {meaning}.")),
    );
    let start =
        "set -eu\nroot=$(CDPATH='' cd -- \"${1:?usage: sh SCRIPT ROOT}\" && pwd)\nroot=${root%/}\n";
    format!(
        "#!/bin/sh\n{heading}{usage}# shellcheck disable=SC2016\n{start}{adjust}\n{functions}{body}"
    )
}
