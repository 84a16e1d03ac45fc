//! How pip is called. What it has no option for, `sitecustomize.py` does within it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use url::Url;

use super::indexes::{FIRST_INDEX, Index, Indexes};
use crate::base::text::from_path;
use crate::elf::Libc;
use crate::python::Machine;
use crate::source::{Slice, Verified, variable};

/// The address, with the login that uv's variables hold for an index of that name.
fn with_login(index: &Index) -> String {
    let plain = index.url.expose();
    let (Some(name), Ok(mut url)) = (index.name(), Url::parse(plain)) else {
        return plain.to_owned();
    };
    let name = name
        .to_uppercase()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    // `Url` escapes all but the escape sign. An address that can hold no login, such as a file's, needs none.
    let part = |part: &str| {
        variable(&format!("UV_INDEX_{name}_{part}")).map(|text| text.replace('%', "%25"))
    };
    if let Some(user) = part("USERNAME") {
        let _ = url.set_username(&user);
    }
    if let Some(password) = part("PASSWORD") {
        let _ = url.set_password(Some(&password));
    }
    url.into()
}

/// pip passes over an empty variable, but takes a space for an empty list.
fn list(values: &[String]) -> String {
    format!(" {}", values.join(" "))
}

/// Variables outrank `pip.conf`, and unlike arguments they are hidden from other users.
pub fn set_variables(command: &mut Command, indexes: &Indexes) {
    let searched = indexes
        .extra
        .iter()
        .chain(&indexes.main)
        .filter(|index| !index.is_explicit());
    let mut urls: Vec<String> = searched
        .clone()
        .filter(|index| !index.is_flat())
        .map(with_login)
        .collect();
    let mut links: Vec<String> = searched
        .filter(|index| index.is_flat())
        .map(with_login)
        .collect();
    links.extend(
        indexes
            .find_links
            .iter()
            .map(|place| place.expose().to_owned()),
    );
    if indexes.main.is_some() {
        match urls.pop() {
            Some(last) => command.env("PIP_INDEX_URL", last),
            None => command.env("PIP_NO_INDEX", "1"),
        };
    }
    if indexes.main.is_some() || !urls.is_empty() {
        command.env("PIP_EXTRA_INDEX_URL", list(&urls));
    }
    if indexes.no_index {
        command.env("PIP_NO_INDEX", "1");
    }
    for (name, values) in [
        ("PIP_FIND_LINKS", &links),
        ("PIP_TRUSTED_HOST", &indexes.trusted_hosts),
    ] {
        if !values.is_empty() {
            command.env(name, list(values));
        }
    }
    // They are given as options, and the version check would ask an index for pip itself.
    command
        .env("PIP_CONSTRAINT", list(&[]))
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    let access = &indexes.access;
    if let Some(file) = access.certificates.as_ref().filter(|file| file.exists()) {
        command.env("PIP_CERT", file);
    }
    if let Some(file) = &access.client_certificate {
        command.env("PIP_CLIENT_CERT", file);
    }
    if let Some(provider) = &access.keyring {
        command.env("PIP_KEYRING_PROVIDER", provider);
    }
    if let Some(proxy) = &access.proxy {
        command.env("PIP_PROXY", proxy.expose());
    }
}

/// What `sitecustomize.py` reads.
pub fn orders(machine: &Machine, indexes: &Indexes, run_cache: &Path) -> String {
    let orders = serde_json::json!({
        "markers": machine.python.markers(machine.arch),
        "first_index": indexes.strategy.as_deref() == Some(FIRST_INDEX),
        "run_cache": from_path(run_cache),
    });
    orders.to_string()
}

pub fn machine_options(machine: &Machine) -> Vec<String> {
    // pip takes each tag literally.
    let mut systems: Vec<String> = if machine.libc == Libc::Musl {
        (1..=machine.libc_minor)
            .rev()
            .map(|minor| format!("musllinux_1_{minor}"))
            .collect()
    } else {
        let numbered = (5..=machine.libc_minor)
            .rev()
            .map(|minor| format!("manylinux_2_{minor}"));
        numbered.chain(["manylinux2014".to_owned()]).collect()
    };
    systems.push("linux".to_owned());
    let mut options: Vec<String> = systems
        .iter()
        .map(|system| format!("--platform={system}_{}", machine.arch))
        .collect();
    if machine.python.free_threaded {
        options.push(format!("--abi=cp3{}t", machine.python.minor));
    }
    options
}

/// Moves the wheels that pip left in `folder` into the run's cache. One that several builds need is then kept once.
pub fn collect_wheels(folder: &Path, run_cache: &Path) -> Result<Vec<PathBuf>> {
    let mut wheels = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .min_depth(1)
        .max_depth(1)
        .sort_by_file_name()
    {
        let file = entry.with_context(|| from_path(folder))?.into_path();
        wheels.push(keep_once(&file, run_cache).with_context(|| from_path(&file))?);
    }
    Ok(wheels)
}

fn keep_once(file: &Path, run_cache: &Path) -> std::io::Result<PathBuf> {
    let digest = Verified::new(Slice::open(file)?, None).finish()?;
    let folder = run_cache.join(digest.hex());
    let kept = folder.join(file.file_name().unwrap_or_default());
    if kept.exists() {
        std::fs::remove_file(file)?;
    } else {
        std::fs::create_dir_all(&folder)?;
        std::fs::rename(file, &kept)?;
    }
    Ok(kept)
}
