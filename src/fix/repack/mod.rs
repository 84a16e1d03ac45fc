//! Writes a wheel with a plan applied. Members keep their order, dates and modes, so the same input gives the same bytes.

mod binary;
mod metadata;
mod record;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::read::ZipFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use self::record::RecordFile;
use super::plan::WheelPlan;
use crate::base::paths;
use crate::base::text::{self, from_path};

/// Returns the new wheel, which lies in the empty `folder`.
pub fn repack(wheel: &Path, plan: &WheelPlan, folder: &Path) -> Result<PathBuf> {
    let file_name = from_path(wheel.file_name().unwrap_or_default());
    let new_name = match plan.glibc {
        Some(minor) => metadata::retag_name(&file_name, minor),
        None => file_name.clone(),
    };
    let output = folder.join(text::to_path(&new_name));
    write(wheel, plan, &output, &folder.join("member"))
        .with_context(|| format!("cannot repair {file_name}"))?;
    Ok(output)
}

/// `scratch` is the file in which each changed member is worked on.
fn write(wheel: &Path, plan: &WheelPlan, output: &Path, scratch: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(wheel)?))?;
    let mut writer = ZipWriter::new(BufWriter::new(File::create(output)?));
    let mut record = RecordFile::default();
    let mut metadata = None;
    for index in 0..archive.len() {
        let mut content = archive.by_index(index)?;
        let member = MemberHeader::of(&content);
        if member.is_superseded(plan) {
            continue;
        }
        if member.is_changed(plan) {
            io::copy(&mut content, &mut File::create(scratch)?)?;
            member.change(plan, scratch)?;
            for name in [&member.name]
                .into_iter()
                .chain(plan.copies_of(&member.path))
            {
                record.add(name, File::open(scratch)?)?;
                writer.start_file(name, member.options)?;
                io::copy(&mut File::open(scratch)?, &mut writer)?;
            }
        } else {
            if !content.is_dir() {
                let added = record.add(&member.name, &mut content);
                added.with_context(|| member.name.clone())?;
            }
            drop(content);
            writer.raw_copy_file(archive.by_index_raw(index)?)?;
        }
        if member.name_in_dist_info() == Some("METADATA") {
            metadata = Some(member);
        }
    }
    // RECORD comes last, beside METADATA and with its date and mode.
    let metadata = metadata.context("it has no METADATA")?;
    let record_name = format!("{}RECORD", metadata.path.trim_end_matches("METADATA"));
    writer.start_file(&record_name, metadata.options)?;
    writer.write_all(&text::encode(&record.finish(&record_name)))?;
    Ok(writer.finish()?.flush()?)
}

/// What the old wheel says of one member.
struct MemberHeader {
    /// As the archive writes it.
    name: String,
    /// The normalized name, by which the plan knows it.
    path: String,
    /// How to write it anew.
    options: SimpleFileOptions,
}

impl MemberHeader {
    fn of(member: &ZipFile<impl Read>) -> Self {
        let name = text::decode(member.name_raw());
        let path = paths::normalize(&format!("/{name}"))[1..].to_owned();
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(member.last_modified().unwrap_or_default())
            .unix_permissions(member.unix_mode().unwrap_or(0o644))
            // With room for what patchelf adds.
            .large_file(member.size() > u64::from(u32::MAX / 2));
        Self {
            name,
            path,
            options,
        }
    }

    /// Its name below the `.dist-info` at the top of the wheel. One further down belongs to a vendored package.
    fn name_in_dist_info(&self) -> Option<&str> {
        let (project, name) = self.path.split_once(".dist-info/")?;
        (!project.contains('/')).then_some(name)
    }

    /// Whether it is left out, because it is written anew or is a signature that would no longer match.
    fn is_superseded(&self, plan: &WheelPlan) -> bool {
        match self.name_in_dist_info() {
            Some("METADATA" | "WHEEL") => false,
            Some("RECORD" | "RECORD.jws" | "RECORD.p7s") => true,
            _ => plan.copies.contains_key(&self.path),
        }
    }

    /// Whether it is changed or copied.
    fn is_changed(&self, plan: &WheelPlan) -> bool {
        match self.name_in_dist_info() {
            Some("METADATA") => !plan.requirements.is_empty(),
            Some("WHEEL") => plan.glibc.is_some(),
            _ => {
                plan.members.contains_key(&self.path) || plan.copies_of(&self.path).next().is_some()
            }
        }
    }

    /// Applies the plan to `file`, which holds the member's bytes.
    fn change(&self, plan: &WheelPlan, file: &Path) -> Result<()> {
        let minor = plan.glibc.unwrap_or_default();
        match (self.name_in_dist_info(), plan.members.get(&self.path)) {
            (Some("METADATA"), _) => {
                rewrite(file, |old| metadata::require(old, &plan.requirements))
            }
            (Some("WHEEL"), _) => rewrite(file, |old| metadata::retag(old, minor)),
            (_, Some(change)) if change.lines.is_empty() => {
                binary::change_search_path(file, change).with_context(|| self.name.clone())
            }
            (_, Some(change)) => rewrite(file, |old| {
                with_lines(old, &change.lines, change.after_line)
            }),
            (_, None) => Ok(()),
        }
    }
}

fn rewrite(file: &Path, change: impl FnOnce(&str) -> String) -> Result<()> {
    let old = text::decode(&std::fs::read(file)?);
    Ok(std::fs::write(file, text::encode(&change(&old)))?)
}

/// Inserts `lines` after the line numbered `after`. The line ends stay those of the file, and a byte-order mark stays
/// first.
fn with_lines<'a>(source: &str, lines: impl IntoIterator<Item = &'a String>, after: u32) -> String {
    let line_end = if source.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let body = text::without_bom(source);
    let preamble = body.split_inclusive('\n').take(after as usize);
    let preamble_length: usize = preamble.map(str::len).sum();
    let (head, tail) = source.split_at(source.len() - body.len() + preamble_length);
    let mut result = head.to_owned();
    if preamble_length > 0 && !head.ends_with('\n') {
        result += line_end;
    }
    for line in lines {
        result += line;
        result += line_end;
    }
    result + tail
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
