//! Changes a wheel's requirements and tags.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use pep440_rs::{Operator, Version, VersionSpecifier};
use pep508_rs::{Requirement, VersionOrUrl};

use crate::base::limits;
use crate::elf::Libc;
use crate::fix::requirement::Required;
use crate::python::PlatformTag;

/// The METADATA file with `requirements`. A line that names the project already gets the new lower bound.
pub fn require(metadata: &str, requirements: &BTreeMap<String, Required>) -> String {
    let (headers, body) = metadata.split_at(headers_length(metadata));
    let mut lines: Vec<String> = headers.lines().map(str::to_owned).collect();
    for (name, required) in requirements {
        if let Some(version) = &required.lowest
            && raise_bounds(&mut lines, name, version)
        {
            continue;
        }
        for value in required.lines(name) {
            let line = format!("Requires-Dist: {value}");
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    let line_end = first_line_end(metadata);
    lines.join(line_end) + line_end + body
}

/// The headers end at the first empty line.
fn headers_length(metadata: &str) -> usize {
    metadata
        .split_inclusive('\n')
        .take_while(|line| !line.trim_end_matches(['\r', '\n']).is_empty())
        .map(str::len)
        .sum()
}

fn first_line_end(text: &str) -> &'static str {
    let first_line = text.lines().next().unwrap_or_default();
    if text[first_line.len()..].starts_with('\r') {
        "\r\n"
    } else {
        "\n"
    }
}

/// Returns whether any line took the bound.
fn raise_bounds(lines: &mut [String], name: &str, version: &Version) -> bool {
    let mut is_raised = false;
    for line in lines {
        if let Some(raised) = with_lower_bound(line, name, version) {
            *line = raised;
            is_raised = true;
        }
    }
    is_raised
}

/// The line with its lower bound replaced, if it is a requirement on `name`. Its marker stays as it is written.
fn with_lower_bound(line: &str, name: &str, version: &Version) -> Option<String> {
    let (key, value) = line.split_once(':')?;
    let (wanted, marker) = value.split_at(value.find(';').unwrap_or(value.len()));
    let wanted = wanted.trim();
    if !key.eq_ignore_ascii_case("Requires-Dist") || wanted.len() >= limits::REQUIREMENT {
        return None;
    }
    let mut requirement: Requirement = wanted.parse().ok()?;
    if requirement.name.as_ref() != name {
        return None;
    }
    let mut terms: Vec<VersionSpecifier> = match requirement.version_or_url.take() {
        Some(VersionOrUrl::Url(_)) => return None,
        Some(VersionOrUrl::VersionSpecifier(range)) => range.into_iter().collect(),
        None => Vec::new(),
    };
    // A line for another platform or extra may ask for a range that leaves this version out.
    if !terms.iter().all(|term| term.contains(version)) {
        return None;
    }
    terms.retain(|term| !is_lower_bound(term));
    terms.push(VersionSpecifier::greater_than_equal_version(
        version.clone(),
    ));
    requirement.version_or_url = Some(VersionOrUrl::VersionSpecifier(terms.into_iter().collect()));
    Some(format!("Requires-Dist: {requirement}{marker}"))
}

fn is_lower_bound(term: &VersionSpecifier) -> bool {
    matches!(
        term.operator(),
        Operator::GreaterThan | Operator::GreaterThanEqual
    )
}

/// The wheel's file name, tagged for glibc 2.`minor`.
pub fn retag_name(file_name: &str, minor: u64) -> String {
    /// The project, its version, and the tags of Python and its ABI.
    const PARTS_BEFORE_PLATFORM: usize = 4;
    let stem = file_name.trim_end_matches(".whl");
    // A browser may have added " (1)".
    let stem = stem.split([' ', '(']).next().unwrap_or_default();
    let mut parts: Vec<String> = stem.split('-').map(str::to_owned).collect();
    for part in parts.iter_mut().skip(PARTS_BEFORE_PLATFORM) {
        *part = raise_platforms(part, minor);
    }
    parts.join("-") + ".whl"
}

/// The WHEEL file, tagged for glibc 2.`minor`.
pub fn retag(text: &str, minor: u64) -> String {
    let mut lines = IndexSet::new();
    for line in text.lines() {
        lines.insert(match line.rsplit_once('-') {
            Some((start, platforms)) if line.starts_with("Tag:") => {
                format!("{start}-{}\n", raise_platforms(platforms.trim(), minor))
            }
            _ => format!("{line}\n"),
        });
    }
    lines.into_iter().collect()
}

/// `platforms` are tags with dots between them.
fn raise_platforms(platforms: &str, minor: u64) -> String {
    let tags = platforms.split('.').map(|tag| raise_tag(tag, minor));
    let distinct: IndexSet<String> = tags.collect();
    Vec::from_iter(distinct).join(".")
}

fn raise_tag(tag: &str, minor: u64) -> String {
    if let Some(parsed) = PlatformTag::parse(tag)
        && let Some((Libc::Glibc, promised)) = parsed.libc
        && promised < minor
    {
        return format!("manylinux_2_{minor}_{}", parsed.arch);
    }
    tag.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_keeps_the_rest_of_its_line() {
        let old = "Name: a\r\nRequires-Dist: B.c[x] (>=1,<3); os_name == \"posix\"\r\nRequires-Dist: b-c<1; extra == 'old'\r\n\r\nRequires-Dist: b-c\n";
        let from = |lowest| Required {
            lowest,
            machines: ["x86_64".to_owned()].into(),
        };
        let wanted = [
            ("b-c".to_owned(), from("2.1".parse().ok())),
            ("d".to_owned(), from(None)),
        ]
        .into();
        let new = "Name: a\r\nRequires-Dist: b-c[x]>=2.1,<3; os_name == \"posix\"\r\nRequires-Dist: b-c<1; extra == 'old'\r\nRequires-Dist: d; sys_platform == \"linux\" and platform_machine == \"x86_64\"\r\n\r\nRequires-Dist: b-c\n";
        assert_eq!(require(old, &wanted), new);
    }

    #[test]
    fn every_tag_that_is_too_low_becomes_one() {
        let name = retag_name(
            "a-1-cp39-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64-cu12.whl",
            28,
        );
        assert_eq!(name, "a-1-cp39-abi3-manylinux_2_28_x86_64-cu12.whl");
        assert_eq!(
            retag_name("a-1-py3-none-manylinux1_x86_64 (1).whl", 28),
            "a-1-py3-none-manylinux_2_28_x86_64.whl"
        );
        let tags = "Tag: cp39-abi3-manylinux_2_17_x86_64\nTag: cp39-abi3-manylinux2014_x86_64\n";
        assert_eq!(retag(tags, 28), "Tag: cp39-abi3-manylinux_2_28_x86_64\n");
    }
}
