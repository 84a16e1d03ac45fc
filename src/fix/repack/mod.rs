//! Writes a wheel with a plan applied. Members keep their order, dates and modes, so the same input gives the same bytes.

mod binary;
mod metadata;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aws_lc_rs::digest::{self, SHA256};
use base64::Engine;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::plan::Plan;
use crate::base::paths;
use crate::base::text::{self, from_path};

/// Hashes and counts what is written to it, for RECORD.
struct Recorder(digest::Context, u64);

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn record_line(name: &str, mut content: impl io::Read) -> io::Result<String> {
    let mut recorder = Recorder(digest::Context::new(&SHA256), 0);
    io::copy(&mut content, &mut recorder)?;
    let hash = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(recorder.0.finish());
    Ok(format!(
        "{},sha256={hash},{}\n",
        csv_field(name),
        recorder.1
    ))
}

fn csv_field(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.to_owned()
    }
}

/// Returns the new wheel, which lies in the empty `folder`.
pub fn repack(wheel: &Path, plan: &Plan, folder: &Path) -> Result<PathBuf> {
    let file_name = from_path(wheel.file_name().unwrap_or_default());
    let output = folder.join(text::to_path(
        &plan.glibc.map_or(file_name.clone(), |minor| {
            metadata::retag_name(&file_name, minor)
        }),
    ));
    write(wheel, plan, &output, &folder.join("member"))
        .with_context(|| format!("cannot repair {file_name}"))?;
    Ok(output)
}

fn write(wheel: &Path, plan: &Plan, output: &Path, work: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(wheel)?))?;
    let mut writer = ZipWriter::new(BufWriter::new(File::create(output)?));
    let (mut record, mut last) = (String::new(), None);
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let name = text::decode(member.name_raw());
        let known_as = paths::normalize(&format!("/{name}"))[1..].to_owned();
        let info = known_as
            .split_once(".dist-info/")
            .filter(|(top, _)| !top.contains('/'));
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(member.last_modified().unwrap_or_default())
            .unix_permissions(member.unix_mode().unwrap_or(0o644))
            // With room for what patchelf adds.
            .large_file(member.size() > u64::from(u32::MAX / 2));
        let is_changed = match info {
            Some((top, "METADATA")) => {
                last = Some((format!("{top}.dist-info/RECORD"), options));
                !plan.requirements.is_empty()
            }
            Some((_, "WHEEL")) => plan.glibc.is_some(),
            // A signature would no longer match.
            Some((_, "RECORD" | "RECORD.jws" | "RECORD.p7s")) => continue,
            _ if plan.copies.contains_key(&known_as) => continue,
            _ => {
                plan.members.contains_key(&known_as)
                    || plan.copies.values().any(|original| *original == known_as)
            }
        };
        if !is_changed {
            if !member.is_dir() {
                record += &record_line(&name, &mut member).context(name)?;
            }
            drop(member);
            writer.raw_copy_file(archive.by_index_raw(index)?)?;
            continue;
        }
        io::copy(&mut member, &mut File::create(work)?)?;
        let rewrite = |change: &dyn Fn(&str) -> String| {
            std::fs::write(
                work,
                text::encode(&change(&text::decode(&std::fs::read(work)?))),
            )
        };
        match (info, plan.members.get(&known_as)) {
            (Some((_, "METADATA")), _) => {
                rewrite(&|text| metadata::require(text, &plan.requirements))?
            }
            (Some((_, "WHEEL")), _) => {
                rewrite(&|text| metadata::retag(text, plan.glibc.unwrap_or_default()))?
            }
            (_, Some(change)) if change.lines.0.is_empty() => {
                binary::change(work, change).with_context(|| name.clone())?
            }
            (_, Some(change)) => {
                rewrite(&|text| with_lines(text, &change.lines.0, change.lines.1))?
            }
            (_, None) => {}
        }
        let copies = plan
            .copies
            .iter()
            .filter(|(_, original)| **original == known_as)
            .map(|(copy, _)| copy);
        for name in [&name].into_iter().chain(copies) {
            record += &record_line(name, File::open(work)?)?;
            writer.start_file(name, options)?;
            io::copy(&mut File::open(work)?, &mut writer)?;
        }
    }
    let (name, options) = last.context("it has no METADATA")?;
    writer.start_file(&name, options)?;
    writer.write_all(&text::encode(&format!("{record}{},,\n", csv_field(&name))))?;
    Ok(writer.finish()?.flush()?)
}

/// The line ends stay those of the file, and a byte-order mark stays first.
fn with_lines<'a>(source: &str, lines: impl IntoIterator<Item = &'a String>, after: u32) -> String {
    let end = if source.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let body = text::without_bom(source);
    let preamble: usize = body
        .split_inclusive('\n')
        .take(after as usize)
        .map(str::len)
        .sum();
    let (head, tail) = source.split_at(source.len() - body.len() + preamble);
    let gap = if preamble == 0 || head.ends_with('\n') {
        ""
    } else {
        end
    };
    let lines: String = lines
        .into_iter()
        .map(|line| format!("{line}{end}"))
        .collect();
    format!("{head}{gap}{lines}{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_goes_after_the_preamble_in_the_files_own_style() {
        let with = |source, after| with_lines(source, [&"import a".to_owned()], after);
        assert_eq!(
            with("\u{feff}x = 1\r\n", 0),
            "\u{feff}import a\r\nx = 1\r\n"
        );
        assert_eq!(with("'doc'\nx = 1\n", 1), "'doc'\nimport a\nx = 1\n");
        assert_eq!(with("'doc'", 1), "'doc'\nimport a\n");
    }
}
