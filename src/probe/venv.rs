//! A throw-away environment that holds the wheels exactly where they were simulated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::Root;
use crate::base::text::{from_path, to_path};
use crate::base::{paths, scratch};
use crate::model::{Target, Wheel};
use crate::python::Version;
use crate::scan::DATA_FOLDER;
use crate::source::WheelArchive;
use crate::tree::{EntryKind, ScannedEntry};

/// The real interpreter behind a command, and its version.
pub fn host_python(command: &str) -> Option<(PathBuf, Version)> {
    const ASK: &str =
        "import sys; print('%d%s' % (sys.version_info[1], sys.abiflags), sys.executable, end='')";
    let output = Command::new(to_path(command))
        .args(["-I", "-c", ASK])
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let answer = crate::base::text::decode(&output.stdout);
    let (version, path) = answer.split_once(' ')?;
    Some((to_path(path).canonicalize().ok()?, Version::parse(version)?))
}

/// The minor release of this machine's glibc.
pub fn host_glibc() -> Option<u64> {
    let output = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?;
    crate::base::text::decode(&output.stdout)
        .trim()
        .strip_prefix("glibc 2.")?
        .split('.')
        .next()?
        .parse()
        .ok()
}

fn find_python(version: Version) -> Result<PathBuf> {
    let on_path = [format!("python{version}"), "python3".to_owned()];
    let from_uv = std::iter::once_with(|| python_from_uv(version)).flatten();
    for command in on_path.into_iter().chain(from_uv) {
        if let Some((path, found)) = host_python(&command)
            && found == version
        {
            return Ok(path);
        }
    }
    bail!(
        "the wheels need Python {version}, and there is no python{version} on PATH; --base IMAGE probes them on an image"
    )
}

fn python_from_uv(version: Version) -> Option<String> {
    let output = Command::new("uv")
        .args(["python", "find", "--no-project", &version.to_string()])
        .output()
        .ok()?;
    Some(
        crate::base::text::decode(&output.stdout)
            .trim_end()
            .to_owned(),
    )
}

/// The real interpreter for the wheels, on this machine or in their base. It fails where they cannot run there.
pub fn interpreter(target: &Target, base: Option<&Root>) -> Result<PathBuf> {
    let python = target.pythons.first().context("there are no wheels")?;
    let interpreter = if base.is_some() {
        let real = python
            .executable
            .as_deref()
            .and_then(|path| target.tree.real_path(path));
        to_path(&real.with_context(|| format!("the base image has no Python {}", python.version))?)
    } else {
        find_python(python.version)?
    };
    let system = target
        .loaders()
        .usual_system(None)
        .filter(|system| base.is_some() || Path::new(&system.interpreter).exists());
    ensure!(
        system.is_some(),
        "this machine lacks the C library that the wheels are for; --base IMAGE probes them on an image"
    );
    Ok(interpreter)
}

/// Builds the environment in the new folder `prefix`, and returns its interpreter's path in the target.
pub fn build(target: &Target, prefix: &Path, interpreter: &Path) -> Result<String> {
    let site = target.scope.site.as_ref().context("there are no wheels")?;
    let wheels = &target.provenance.wheels;
    let archives: Vec<_> = wheels.iter().map(open_archive).collect::<Result<_>>()?;
    // Of two files at one path the later stays, and a file never stands where another needs a folder.
    let mut files = BTreeMap::new();
    for (wheel, archive) in wheels.iter().zip(&archives) {
        for (member, (path, entry)) in wheel.files(site).enumerate() {
            files.insert(
                path,
                WheelFile {
                    wheel,
                    archive: archive.as_ref(),
                    member,
                    entry,
                },
            );
        }
    }
    files.retain(|path, _| target.tree.file(path).is_some());

    let mut folders: BTreeSet<PathBuf> = files
        .keys()
        .map(|path| below_root(target, paths::parent(path)))
        .collect();
    folders.insert("bin".into());
    fs::create_dir(prefix).with_context(|| from_path(prefix))?;
    for folder in &folders {
        scratch::make_folders(prefix, folder).with_context(|| from_path(prefix.join(folder)))?;
    }
    files.par_iter().try_for_each(|(path, file)| {
        let place = prefix.join(below_root(target, path));
        file.install(&place).with_context(|| {
            format!(
                "cannot install {} to {}",
                from_path(&file.wheel.path),
                from_path(&place)
            )
        })
    })?;
    link_interpreter(prefix, interpreter).with_context(|| from_path(prefix))?;
    Ok(paths::join(&target.scope.root, "bin/python"))
}

/// `None` for a wheel that the resolver has unpacked already.
fn open_archive(wheel: &Wheel) -> Result<Option<WheelArchive>> {
    if !wheel.path.is_file() {
        return Ok(None);
    }
    WheelArchive::read(WheelArchive::open_file(&wheel.path)?).map(Some)
}

fn below_root(target: &Target, path: &str) -> PathBuf {
    to_path(paths::below(path, &target.scope.root).unwrap_or_default())
}

fn link_interpreter(prefix: &Path, interpreter: &Path) -> io::Result<()> {
    let home = interpreter.parent().map(from_path).unwrap_or_default();
    fs::write(
        prefix.join("pyvenv.cfg"),
        format!("home = {home}\ninclude-system-site-packages = false\n"),
    )?;
    let _ = fs::remove_file(prefix.join("bin/python"));
    symlink(interpreter, prefix.join("bin/python"))
}

/// One file to install.
struct WheelFile<'a> {
    wheel: &'a Wheel,
    archive: Option<&'a WheelArchive>,
    /// Its place among the archive's members.
    member: usize,
    entry: &'a ScannedEntry,
}

impl WheelFile<'_> {
    fn install(&self, place: &Path) -> Result<()> {
        match self.archive {
            Some(archive) => self.extract(archive, place),
            None => Ok(self.link_or_copy(place)?),
        }
    }

    /// The path of an unpacked wheel is a site-packages, three folders below the prefix that has its data.
    fn link_or_copy(&self, place: &Path) -> io::Result<()> {
        let from = match self.entry.path.strip_prefix(DATA_FOLDER) {
            Some(rest) => self.wheel.path.join("../../..").join(to_path(&rest[1..])),
            None => self.wheel.path.join(to_path(&self.entry.path[1..])),
        };
        fs::hard_link(&from, place).or_else(|_| fs::copy(&from, place).map(drop))
    }

    fn extract(&self, archive: &WheelArchive, place: &Path) -> Result<()> {
        let is_program =
            matches!(self.entry.kind, EntryKind::File { mode, .. } if mode & 0o111 != 0);
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(if is_program { 0o755 } else { 0o644 })
            .open(place)?;
        let member = archive
            .members
            .get(self.member)
            .context("the wheel changed while it was being read")?;
        let mut writer = io::BufWriter::with_capacity(member.size.clamp(1, 1 << 20) as usize, file);
        archive.with_member(member, |content| {
            Ok(io::copy(content, &mut writer).and(io::Write::flush(&mut writer))?)
        })
    }
}
