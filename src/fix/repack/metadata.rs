//! Changes a wheel's requirements and tags.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use pep440_rs::{Operator, Version, VersionSpecifier};
use pep508_rs::{Requirement, VersionOrUrl};

use crate::elf::Libc;
use crate::fix::requirement::Required;
use crate::python::PlatformTag;

/// The line with its lower bound replaced, if it is a requirement on `name`. Its marker stays as it is written.
fn bounded(line: &str, name: &str, version: &Version) -> Option<String> {
    let value = line
        .split_once(':')
        .filter(|(key, _)| key.eq_ignore_ascii_case("Requires-Dist"))?
        .1;
    let (wanted, marker) = value.split_at(value.find(';').unwrap_or(value.len()));
    let mut requirement: Requirement = Some(wanted.trim())
        .filter(|own| own.len() < crate::base::limits::REQUIREMENT)?
        .parse()
        .ok()?;
    let is_lower = |term: &VersionSpecifier| {
        matches!(
            term.operator(),
            Operator::GreaterThan | Operator::GreaterThanEqual
        )
    };
    let old: Vec<VersionSpecifier> = match requirement.version_or_url.take() {
        _ if requirement.name.as_ref() != name => return None,
        Some(VersionOrUrl::Url(_)) => return None,
        Some(VersionOrUrl::VersionSpecifier(range)) => range.into_iter().collect(),
        None => Vec::new(),
    };
    // A line for another platform or extra may ask for a release that is wholly apart.
    old.iter()
        .all(|term| term.contains(version))
        .then_some(())?;
    let terms = old.into_iter().filter(|term| !is_lower(term)).chain([
        VersionSpecifier::greater_than_equal_version(version.clone()),
    ]);
    requirement.version_or_url = Some(VersionOrUrl::VersionSpecifier(terms.collect()));
    Some(format!("Requires-Dist: {requirement}{marker}"))
}

pub fn require(metadata: &str, requirements: &BTreeMap<String, Required>) -> String {
    let end = if metadata
        .lines()
        .next()
        .is_some_and(|first| metadata[first.len()..].starts_with('\r'))
    {
        "\r\n"
    } else {
        "\n"
    };
    let headers: usize = metadata
        .split_inclusive('\n')
        .take_while(|line| !line.trim_end_matches(['\r', '\n']).is_empty())
        .map(str::len)
        .sum();
    let mut lines: Vec<String> = metadata[..headers].lines().map(str::to_owned).collect();
    for (name, required) in requirements {
        let mut is_stated = false;
        for line in &mut lines {
            if let Some(new) = required
                .lowest
                .as_ref()
                .and_then(|version| bounded(line, name, version))
            {
                (*line, is_stated) = (new, true);
            }
        }
        if is_stated {
            continue;
        }
        for line in required
            .lines(name)
            .iter()
            .map(|value| format!("Requires-Dist: {value}"))
        {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines.join(end) + end + &metadata[headers..]
}

fn raised(platforms: &str, minor: u64) -> String {
    let one = |tag: &str| match PlatformTag::parse(tag) {
        Some(PlatformTag {
            libc: Some((Libc::Glibc, own)),
            arch,
            ..
        }) if own < minor => {
            format!("manylinux_2_{minor}_{arch}")
        }
        _ => tag.to_owned(),
    };
    platforms
        .split('.')
        .map(one)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect::<Vec<_>>()
        .join(".")
}

pub fn retag_name(file_name: &str, minor: u64) -> String {
    // A browser may have added " (1)".
    let parts = file_name
        .trim_end_matches(".whl")
        .split([' ', '('])
        .next()
        .unwrap_or_default()
        .split('-');
    parts
        .enumerate()
        .map(|(at, part)| {
            if at < 4 {
                part.to_owned()
            } else {
                raised(part, minor)
            }
        })
        .collect::<Vec<_>>()
        .join("-")
        + ".whl"
}

/// The WHEEL file.
pub fn retag(text: &str, minor: u64) -> String {
    let one = |line: &str| match line.rsplit_once('-').filter(|_| line.starts_with("Tag:")) {
        Some((start, platforms)) => format!("{start}-{}\n", raised(platforms.trim(), minor)),
        None => format!("{line}\n"),
    };
    text.lines()
        .map(one)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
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
