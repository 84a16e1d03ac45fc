//! What uv would fetch, as pins with digests that are known before any wheel is downloaded.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::order::{Given, Order};

const HASH_OPTION: &str = " --hash=sha256:";

/// One release, whose wheel has one of these digests.
#[derive(Debug, PartialEq, Eq)]
pub struct Pin {
    /// `name==version`, or `name @ url`.
    requirement: String,
    /// Of the release's wheels that fit the machine.
    pub digests: Vec<String>,
    /// The size of its file, where the index tells.
    pub bytes: Option<u64>,
}

/// What `uv pip compile --format pylock.toml` prints.
#[derive(Deserialize)]
struct Solution {
    #[serde(default)]
    packages: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    name: String,
    version: Option<String>,
    #[serde(default)]
    wheels: Vec<ListedWheel>,
}

#[derive(Deserialize)]
struct ListedWheel {
    size: Option<u64>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Pin {
    /// For a requirements file. The tool then refuses a wheel with any other digest.
    pub fn line(&self) -> String {
        let options = self.digests.iter().flat_map(|digest| [HASH_OPTION, digest]);
        self.requirement.clone() + &options.collect::<String>()
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `None` unless each line of the lock has a SHA-256 digest. A local file may have changed, and must be checked anew.
pub fn of_lock(order: &Order) -> Option<Vec<Pin>> {
    let mut pins = Vec::new();
    for line in order.lines() {
        let (requirement, digest) = line.split_once(HASH_OPTION)?;
        if !is_digest(digest) || requirement.contains(" @ file:") {
            return None;
        }
        pins.push(Pin {
            requirement: requirement.to_owned(),
            digests: vec![digest.to_owned()],
            bytes: None,
        });
    }
    Some(pins)
}

/// `None` unless each release that is not `given` comes from an index that lists SHA-256 digests.
pub fn of_solution(pylock: &str, order: &Order, given: &[Given]) -> Option<Vec<Pin>> {
    let solution: Solution = toml::from_str(pylock).ok()?;
    let mut releases = solution.packages;
    releases.retain(|release| !given.iter().any(|wheel| wheel.name == release.name));
    releases
        .into_iter()
        .map(|release| release.pin(order))
        .collect()
}

impl Release {
    fn pin(self, order: &Order) -> Option<Pin> {
        let mut digests = Vec::new();
        for wheel in &self.wheels {
            let digest = wheel.hashes.get("sha256")?;
            if !is_digest(digest) {
                return None;
            }
            if order.admits(&self.name, digest) {
                digests.push(digest.clone());
            }
        }
        if digests.is_empty() {
            return None;
        }
        let bytes = match &self.wheels[..] {
            [only] => only.size,
            _ => None,
        };
        Some(Pin {
            requirement: format!("{}=={}", self.name, self.version?),
            digests,
            bytes,
        })
    }
}
