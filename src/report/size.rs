//! Where the bytes are, as tables that text, Markdown and HTML share.

use super::style::{BOLD, DIM, PLAIN, paint, remark};
use super::{markdown, remarks};
use crate::base::bytes::shown;
use crate::base::text::{count, list};
use crate::finding::size::{Share, Size};

/// Rows of one table. The text must fit one screen; the JSON has all.
pub const FEW: usize = 5;
pub const MANY: usize = 40;

pub struct Table {
    pub title: String,
    pub bytes: u64,
    /// What to do about it.
    pub advice: &'static str,
    pub rows: Vec<Share>,
}

fn share(name: String, bytes: u64) -> Share {
    Share { name, bytes }
}

fn table(title: &str, advice: &'static str, mut rows: Vec<Share>, most: usize) -> Table {
    let bytes = Share::total(&rows);
    rows.retain(|row| row.bytes > 0);
    rows.sort_by_key(|row| std::cmp::Reverse(row.bytes));
    if rows.len() > most {
        let rest = rows.split_off(most - 1);
        rows.push(share(format!("{} more", rest.len()), Share::total(&rest)));
    }
    Table {
        title: title.to_owned(),
        bytes,
        advice,
        rows,
    }
}

/// Those that have something to show. What could go gets fewer rows than where the bytes are.
pub fn tables(size: &Size, most: usize) -> Vec<Table> {
    let fewer = if most == FEW { 3 } else { most };
    let packages = size
        .packages
        .iter()
        .map(|package| share(package.name.clone(), package.bytes));
    let layers = size
        .layers
        .iter()
        .map(|layer| share(layer.name.clone(), layer.bytes));
    let hidden = size
        .layers
        .iter()
        .map(|layer| share(format!("of {}", layer.name), layer.hidden));
    let copies = size
        .duplicates
        .iter()
        .map(|copies| share(list(&copies.paths, 2), copies.bytes));
    let mut tables = vec![
        table("Packages", "", packages.collect(), most),
        table("Layers", "", layers.collect(), fewer),
        table("Device code", "", size.gpus.clone(), most),
        table("Device code for other GPUs", "", other_gpus(size), fewer),
        table(
            "Hidden by a later layer",
            "remove files in the step that makes them",
            hidden.collect(),
            fewer,
        ),
        table(
            "Copies",
            "keep one; a wheel stores a link as a copy",
            copies.collect(),
            fewer,
        ),
        table(
            "Debug sections",
            "strip --strip-debug",
            size.debug.clone(),
            fewer,
        ),
        table(
            "Static archives",
            "only a linker reads them",
            size.static_archives.clone(),
            fewer,
        ),
        table(
            "Headers",
            "only a compiler reads them, which may be one at run time",
            size.headers.clone(),
            fewer,
        ),
        table(
            "Native files that the command cannot load",
            "checked without them",
            unreached(size),
            most,
        ),
    ];
    tables.retain(|table| table.bytes > 0);
    tables
}

fn other_gpus(size: &Size) -> Vec<Share> {
    let rows = size.for_other_gpus.iter().map(|other| {
        let advice = match &other.setting {
            Some(setting) => format!("build with {setting}"),
            None => "its maker's build".to_owned(),
        };
        share(format!("{}: {advice}", other.package), other.bytes)
    });
    rows.collect()
}

fn unreached(size: &Size) -> Vec<Share> {
    let rows = size.unreached.iter().flatten().map(|unit| {
        let name = match &unit.files[..] {
            [only] if only.name == unit.package => unit.package.clone(),
            files => format!(
                "{}: {}; the package has {}",
                unit.package,
                count(files.len(), "file"),
                shown(unit.package_bytes)
            ),
        };
        share(name, Share::total(&unit.files))
    });
    rows.collect()
}

/// The lines below the tables, each with a label.
pub fn caveats(size: &Size) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    if size
        .unreached
        .as_ref()
        .is_some_and(|units| !units.is_empty())
    {
        let unseen = "a running application starts no further program, and imports no package that it has not \
            imported or required at its start";
        lines.push(("assumed", unseen.to_owned()));
    }
    lines.extend(
        remarks::gap_lines(&size.gaps)
            .into_iter()
            .map(|line| ("unchecked", line)),
    );
    lines
}

pub fn headline(size: &Size) -> String {
    format!("{} unpacked", shown(size.bytes))
}

pub fn text(size: &Size) -> String {
    let mut out = format!(
        "{} in {}\n",
        paint(BOLD, &headline(size)),
        paint(PLAIN, &size.target)
    );
    for table in tables(size, FEW) {
        out += &paint(BOLD, &format!("{:>9}  {}", shown(table.bytes), table.title));
        if !table.advice.is_empty() {
            out += &paint(DIM, &format!("  ({})", table.advice));
        }
        out += "\n";
        for row in &table.rows {
            out += &format!("  {:>9}  {}\n", shown(row.bytes), paint(PLAIN, &row.name));
        }
    }
    for (label, text) in caveats(size) {
        out += &remark(label, &text);
    }
    out
}

pub fn markdown(size: &Size) -> String {
    let mut out = format!(
        "### {} in {}\n",
        headline(size),
        markdown::code(&size.target)
    );
    for table in tables(size, MANY) {
        let advice = if table.advice.is_empty() {
            String::new()
        } else {
            format!(" ({})", table.advice)
        };
        out += &format!(
            "\n| {} | {}{advice} |\n|--:|---|\n",
            shown(table.bytes),
            table.title
        );
        for row in &table.rows {
            // A bar ends the cell even inside a code span.
            let name = markdown::code(&row.name.replace('|', "\u{a6}"));
            out += &format!("| {} | {name} |\n", shown(row.bytes));
        }
    }
    out += "\n";
    for (label, text) in caveats(size) {
        out += &format!("- {label}: {}\n", markdown::code(&text));
    }
    out
}
