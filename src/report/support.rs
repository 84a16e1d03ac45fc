//! The table of GPUs as text, and its cells for the other formats.

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, paint};
use crate::base::paths;
use crate::base::text::{dotted, printable};
use crate::finding::{GpuCode, GpuSupport, Support};

pub const HEADINGS: [&str; 5] = ["GPU", "Models", "Code", "Driver", "Limited by"];
pub const LEGEND: &str = "Native is machine code. JIT is compiled when it is first used. Having code for a GPU does not prove that it works there.";

pub fn cells(row: &GpuSupport) -> [String; 5] {
    let limit = match &row.limited_by[..] {
        [] => String::new(),
        [only] => paths::file_name(only).to_owned(),
        [first, rest @ ..] => format!("{} and {} more", paths::file_name(first), rest.len()),
    };
    [
        row.arch.to_string(),
        row.names.join(", "),
        row.code.to_string(),
        row.driver.clone().unwrap_or_default(),
        limit,
    ]
}

/// The lines below the table, each with a label.
pub fn facts(support: &Support) -> Vec<(&'static str, String)> {
    let pythons: Vec<String> = support.pythons.iter().map(ToString::to_string).collect();
    let mut lines = Vec::new();
    let is_bare = support.gpus.is_empty() && support.gaps.is_empty();
    lines.extend(is_bare.then(|| {
        (
            "GPUs",
            "no file that is loaded holds device code".to_owned(),
        )
    }));
    lines.extend(
        support
            .glibc
            .iter()
            .map(|floor| ("glibc", format!("{} or later", dotted(floor)))),
    );
    lines.extend((!pythons.is_empty()).then(|| ("Python", pythons.join(", "))));
    lines.extend(
        super::remarks::gap_lines(&support.gaps)
            .into_iter()
            .map(|line| ("unchecked", line)),
    );
    lines
}

pub fn render(support: &Support) -> String {
    let rows: Vec<[String; 5]> = support
        .gpus
        .iter()
        .map(|row| cells(row).map(|cell| printable(&cell).into()))
        .collect();
    let headings = HEADINGS.map(str::to_owned);
    let width = |column: usize| {
        rows.iter()
            .chain([&headings])
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let line = |row: &[String; 5], style, code_style| {
        let used = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        let cell = |at: usize| {
            let padded = if at == used {
                row[at].clone()
            } else {
                format!("{:1$}  ", row[at], width(at))
            };
            paint(if at == 2 { code_style } else { style }, &padded)
        };
        (0..=used).map(cell).collect::<String>() + "\n"
    };
    let mut out = format!("{}\n\n", paint(BOLD, &support.target));
    if !rows.is_empty() {
        out += &line(&headings, DIM, DIM);
        for (row, gpu) in rows.iter().zip(&support.gpus) {
            out += &line(
                row,
                PLAIN,
                match gpu.code {
                    GpuCode::Native => GOOD,
                    GpuCode::Jit => PLAIN,
                    GpuCode::None => BAD,
                },
            );
        }
        out += &format!("\n{}\n", paint(DIM, LEGEND));
    }
    out.extend(facts(support).iter().map(|(label, text)| {
        format!(
            "{} {}\n",
            paint(DIM, &format!("{label}:")),
            paint(PLAIN, text)
        )
    }));
    out
}
