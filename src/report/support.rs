//! The table of GPUs as text, and its cells for the other formats.

use anstyle::Style;

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, paint, remark};
use crate::base::paths;
use crate::base::text::{dotted, list, printable};
use crate::finding::{CpuSupport, GpuCode, GpuSupport, Support};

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
    if support.gpus.is_empty() && support.gaps.is_empty() {
        lines.push((
            "GPUs",
            "no file that is loaded holds device code".to_owned(),
        ));
    }
    lines.extend(support.cpus.iter().map(|cpu| ("CPU", cpu_line(cpu))));
    if let Some(floor) = &support.glibc {
        lines.push(("glibc", format!("{} or later", dotted(floor))));
    }
    if !pythons.is_empty() {
        lines.push(("Python", pythons.join(", ")));
    }
    for line in super::remarks::gap_lines(&support.gaps) {
        lines.push(("unchecked", line));
    }
    lines
}

fn cpu_line(cpu: &CpuSupport) -> String {
    if cpu.limited_by.is_empty() {
        return format!("{cpu} or later");
    }
    let needs = Vec::from_iter(&cpu.needs);
    let files = Vec::from_iter(cpu.limited_by.iter().map(|path| paths::file_name(path)));
    format!(
        "{cpu} or later, for {} in {}",
        list(&needs, 4),
        list(&files, 3)
    )
}

pub fn render(support: &Support) -> String {
    let mut out = format!("{}\n\n", paint(BOLD, &support.target));
    if !support.gpus.is_empty() {
        out += &table(&support.gpus);
        out += &format!("\n{}\n", paint(DIM, LEGEND));
    }
    for (label, text) in facts(support) {
        out += &remark(label, &text);
    }
    out
}

fn table(gpus: &[GpuSupport]) -> String {
    let rows: Vec<[String; 5]> = gpus
        .iter()
        .map(|gpu| cells(gpu).map(|cell| printable(&cell).into()))
        .collect();
    let mut widths = HEADINGS.map(str::len);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut out = table_line(&HEADINGS.map(str::to_owned), widths, [DIM; 5]);
    for (row, gpu) in rows.iter().zip(gpus) {
        let code = match gpu.code {
            GpuCode::Native => GOOD,
            GpuCode::Jit => PLAIN,
            GpuCode::None => BAD,
        };
        out += &table_line(row, widths, [PLAIN, PLAIN, code, PLAIN, PLAIN]);
    }
    out
}

/// The line ends with its last cell that is not empty.
fn table_line(row: &[String; 5], widths: [usize; 5], styles: [Style; 5]) -> String {
    let last = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
    let mut out = String::new();
    for column in 0..last {
        let width = widths[column];
        out += &paint(styles[column], &format!("{:width$}  ", row[column]));
    }
    out + &paint(styles[last], &row[last]) + "\n"
}
