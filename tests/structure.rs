//! The arrows between the modules under `src/` go one way.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Each may use only those before it.
const ORDER: &[&str] = &[
    "base",
    "inflate",
    "gpu",
    "elf",
    "python",
    "catalog",
    "gap",
    "tree",
    "source",
    "scan",
    "model",
    "loader",
    "interpret",
    "simulate",
    "judge",
    "finding",
    "diagnose",
    "rules",
    "fix",
    "probe",
    "report",
    "pipeline",
    "cli",
];

/// From the crate's root.
type Route = Vec<String>;

/// Each file's module, with every path that it names.
struct Sources(BTreeMap<Route, BTreeSet<Route>>);

impl Sources {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let files = walkdir::WalkDir::new(&root)
            .into_iter()
            .map(|entry| entry.unwrap().into_path());
        Self::of(files.filter_map(|file| {
            let name = file
                .strip_prefix(&root)
                .unwrap()
                .to_str()?
                .strip_suffix(".rs")?;
            (name != "main" && name != "lib")
                .then(|| (name.to_owned(), std::fs::read_to_string(&file).unwrap()))
        }))
    }

    fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let one = |(name, text): (String, String)| {
            let module: Route = name
                .trim_end_matches("/mod")
                .split('/')
                .map(Into::into)
                .collect();
            let named = paths_in(text.parse().unwrap(), &module, None)
                .into_iter()
                .collect();
            (module, named)
        };
        Self(files.into_iter().map(one).collect())
    }

    fn against_the_order(&self) -> BTreeSet<String> {
        let place = |name: &String| ORDER.iter().position(|own| own == name);
        let mut faults = BTreeSet::new();
        for (module, named) in &self.0 {
            faults.extend(
                place(&module[0])
                    .is_none()
                    .then(|| format!("{} has no place in the order", module[0])),
            );
            let later = named
                .iter()
                .filter_map(|path| path.first())
                .filter(|used| place(used) > place(&module[0]));
            faults.extend(later.map(|used| format!("{} uses {used}", module.join("::"))));
        }
        faults
    }

    /// The child of `folder` that `path` leads into, directly or through the folder's `use`.
    fn child<'a>(&'a self, folder: &[String], path: &'a [String]) -> Option<&'a [String]> {
        let name = path.strip_prefix(folder)?.first()?;
        let direct = |path: &'a [String]| {
            path.get(..=folder.len())
                .filter(|child| child.starts_with(folder) && self.0.contains_key(*child))
        };
        let passed_on = || {
            self.0
                .get(folder)?
                .iter()
                .filter(|own| own.last() == Some(name))
                .find_map(|own| direct(own))
        };
        direct(path).or_else(passed_on)
    }

    /// The siblings that lead back to themselves. Methods are called without a path, so an `impl` makes no arrow.
    fn in_rings(&self) -> BTreeSet<String> {
        let mut arrows = BTreeMap::<&[String], BTreeSet<&[String]>>::new();
        for (module, named) in &self.0 {
            for depth in 1..module.len() {
                let (folder, own) = (&module[..depth], &module[..=depth]);
                let used = named.iter().filter_map(|path| self.child(folder, path));
                arrows
                    .entry(own)
                    .or_default()
                    .extend(used.filter(|used| *used != own));
            }
        }
        let returns = |start: &&&[String]| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![**start]);
            while let Some(module) = next.pop() {
                next.extend(
                    arrows
                        .get(module)
                        .into_iter()
                        .flatten()
                        .filter(|used| seen.insert(**used)),
                );
            }
            seen.contains(**start)
        };
        arrows
            .keys()
            .filter(returns)
            .map(|module| module.join("::"))
            .collect()
    }
}

/// The paths in the code of `module`, macros' arguments included. Within the braces of a `use`, they go on from `start`.
fn paths_in(code: TokenStream, module: &[String], start: Option<&Route>) -> Vec<Route> {
    let tokens: Vec<TokenTree> = code.into_iter().collect();
    let (mut found, mut path) = (Vec::new(), None::<Route>);
    for (at, token) in tokens.iter().enumerate() {
        let is_colon =
            |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
        let goes_on = matches!(&tokens[at + 1..], [a, b, ..] if is_colon(a) && is_colon(b));
        match (token, &tokens[..at]) {
            (TokenTree::Ident(name), _) if goes_on || path.is_some() || start.is_some() => {
                let mut so_far = path
                    .take()
                    .or(start.cloned())
                    .unwrap_or_else(|| module.to_vec());
                match name.to_string().as_str() {
                    "crate" => so_far.clear(),
                    "super" => drop(so_far.pop()),
                    "self" => {}
                    name => so_far.push(name.to_owned()),
                }
                if goes_on {
                    path = Some(so_far)
                } else {
                    found.push(so_far)
                }
            }
            (TokenTree::Group(group), [.., TokenTree::Ident(keyword), name])
                if keyword == "mod" =>
            {
                found.extend(paths_in(
                    group.stream(),
                    &[module, &[name.to_string()]].concat(),
                    None,
                ));
            }
            (TokenTree::Group(group), _) => {
                let start = path
                    .take()
                    .filter(|_| group.delimiter() == Delimiter::Brace);
                found.extend(paths_in(group.stream(), module, start.as_ref()));
            }
            _ if is_colon(token) => {}
            _ => found.extend(path.take()),
        }
    }
    found
}

#[test]
fn a_module_uses_only_those_before_it() {
    assert_eq!(Sources::read().against_the_order(), BTreeSet::new());
}

#[test]
fn the_files_of_a_folder_make_no_ring() {
    assert_eq!(Sources::read().in_rings(), BTreeSet::new());
}

#[test]
fn only_the_judge_names_a_severity() {
    // These show severities, or read the levels that users set.
    let exempt = [&["judge"][..], &["report"], &["cli"], &["rules", "policy"]];
    let mut naming = BTreeSet::new();
    for (module, paths) in Sources::read().0 {
        let is_exempt = exempt
            .iter()
            .any(|start| module.iter().zip(*start).filter(|(a, b)| a == b).count() == start.len());
        let names_one = paths.iter().any(
            |path| matches!(&path[..], [.., of, level] if of == "Severity" && level.starts_with(char::is_uppercase)),
        );
        if names_one && !is_exempt && !module.iter().any(|name| name == "tests") {
            naming.insert(module.join("::"));
        }
    }
    assert_eq!(naming, BTreeSet::new());
}

#[test]
fn an_arrow_is_seen_however_it_is_written() {
    let files = [
        (
            "base",
            "// crate::cli::x\nuse crate::{base, tree::{self, Tree}}; mod tests { use super::*; }",
        ),
        ("extra", ""),
        ("elf/mod", "pub use a::{A, Other}; pub struct Own;"),
        (
            "elf/a",
            "fn f() { format!(\"{}\", super::b::name(super::super::rules::ALL)); }",
        ),
        ("elf/b", "use crate::elf::c::inner::C;"),
        ("elf/c/mod", ""),
        ("elf/c/inner", "use super::super::A;"),
        ("elf/d", "use super::{A, Own}; impl A {}"),
    ];
    let sources = Sources::of(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let expected = [
        "base uses tree",
        "elf::a uses rules",
        "extra has no place in the order",
    ];
    assert_eq!(Vec::from_iter(sources.against_the_order()), expected);
    assert_eq!(
        Vec::from_iter(sources.in_rings()),
        ["elf::a", "elf::b", "elf::c"]
    );
}
