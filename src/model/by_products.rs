//! What is installed only as a side effect of something else, so that its faults seldom matter.
//!
//! Which packages this holds for is catalog data: `by-product` in `programs.toml`, and `comes-with` in
//! `runtime-files.toml`.

use super::{Package, Target};
use crate::base::paths;
use crate::catalog::Stack;

/// Whether the program is an extra of a package that is installed for its libraries.
pub fn is_incidental_program(target: &Target, path: &str) -> bool {
    let Some(package) = target.owner(path) else {
        return false;
    };
    let mut listed = target.catalog.programs.by_products.iter();
    listed.any(|entry| entry.package == package.name && entry.names.matches(paths::file_name(path)))
}

/// Whether the stack's `library` is installed only because packages that seldom call it require it.
pub fn is_incidental_stack(target: &Target, stack: &Stack, library: &str) -> bool {
    let Some(stack_package) = target.owner(library) else {
        return false;
    };
    let mut has_incidental_user = false;
    for package in target.packages.iter() {
        if stack.comes_with.matches(&package.name) {
            has_incidental_user = true;
        } else if requires(target, package, stack_package) {
            return false;
        }
    }
    has_incidental_user
}

fn requires(target: &Target, package: &Package, wanted: &Package) -> bool {
    // Parsing requirements is slow, and most packages can be ruled out by their text.
    let mut lines = package.requires.iter();
    if !lines.any(|line| {
        line.to_lowercase()
            .replace('_', "-")
            .starts_with(&wanted.name)
    }) {
        return false;
    }
    let requirements = target.requirements().of(package, &[]);
    requirements
        .iter()
        .any(|required| required.name.as_ref() == wanted.name)
}
