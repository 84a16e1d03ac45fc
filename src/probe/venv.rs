//! A throw-away environment that holds the wheels exactly where they were simulated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::base::text::{from_path, to_path};
use crate::base::{paths, scratch};
use crate::model::{Target, Wheel};
use crate::python::Version;
use crate::scan::DATA_FOLDER;
use crate::source;
use crate::tree::EntryKind;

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
    let from_uv = || {
        let output = Command::new("uv")
            .args(["python", "find", "--no-project", &version.to_string()])
            .output()
            .ok()?;
        host_python(crate::base::text::decode(&output.stdout).trim_end())
    };
    let mut found = [format!("python{version}"), "python3".to_owned()]
        .into_iter()
        .filter_map(|name| host_python(&name))
        .chain(std::iter::once_with(from_uv).flatten());
    let missing = || {
        format!(
            "the wheels need Python {version}, and there is no python{version} on PATH; --base IMAGE probes them on an image"
        )
    };
    found
        .find(|(_, own)| *own == version)
        .map(|(path, _)| path)
        .with_context(missing)
}

/// The real interpreter for the wheels, on this machine or in their base. It fails where they cannot run there.
pub fn interpreter(target: &Target, on_base: bool) -> Result<PathBuf> {
    let python = target.pythons.first().context("there are no wheels")?;
    let interpreter = match on_base {
        true => {
            let real = python
                .executable
                .as_deref()
                .and_then(|path| target.tree.real_path(path));
            to_path(
                &real
                    .with_context(|| format!("the base image has no Python {}", python.version))?,
            )
        }
        false => find_python(python.version)?,
    };
    let system = target
        .loaders()
        .usual_system(None)
        .filter(|system| on_base || Path::new(&system.interpreter).exists());
    ensure!(
        system.is_some(),
        "this machine lacks the C library that the wheels are for; --base IMAGE probes them on an image"
    );
    Ok(interpreter)
}

/// Builds the environment in the new folder `prefix`, and returns its interpreter's path in the target.
pub fn build(target: &Target, prefix: &Path, interpreter: &Path) -> Result<String> {
    let site = target.scope.site.as_ref().context("there are no wheels")?;
    // Of two files at one path the later stays, and a file never stands where another needs a folder.
    let mut files = BTreeMap::new();
    for (index, wheel) in target.provenance.wheels.iter().enumerate() {
        files.extend(
            wheel
                .files(site)
                .enumerate()
                .map(|(member, (path, entry))| (path, (index, member, entry))),
        );
    }
    files.retain(|path, _| target.tree.file(path).is_some());
    let open = |wheel: &Wheel| {
        wheel
            .path
            .is_file()
            .then(|| source::WheelArchive::read(source::WheelArchive::open_file(&wheel.path)?))
            .transpose()
    };
    let archives: Vec<Option<source::WheelArchive>> = target
        .provenance
        .wheels
        .iter()
        .map(open)
        .collect::<Result<_>>()?;
    let inside = |path: &str| to_path(paths::below(path, &target.scope.root).unwrap_or_default());
    let folders: BTreeSet<_> = files
        .keys()
        .map(|path| inside(paths::parent(path)))
        .chain(["bin".into()])
        .collect();
    fs::create_dir(prefix).with_context(|| from_path(prefix))?;
    for folder in &folders {
        scratch::make_folders(prefix, folder).with_context(|| from_path(prefix.join(folder)))?;
    }
    files
        .par_iter()
        .try_for_each(|(path, (index, member, entry))| {
            let (wheel, place) = (&target.provenance.wheels[*index], prefix.join(inside(path)));
            let write = || -> Result<()> {
                let Some(archive) = &archives[*index] else {
                    let from = match entry.path.strip_prefix(DATA_FOLDER) {
                        Some(rest) => wheel.path.join("../../..").join(to_path(&rest[1..])),
                        None => wheel.path.join(to_path(&entry.path[1..])),
                    };
                    return Ok(fs::hard_link(&from, &place)
                        .or_else(|_| fs::copy(&from, &place).map(drop))?);
                };
                let is_program =
                    matches!(entry.kind, EntryKind::File { mode, .. } if mode & 0o111 != 0);
                let file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(if is_program { 0o755 } else { 0o644 })
                    .open(&place)?;
                let member = archive
                    .members
                    .get(*member)
                    .context("the wheel changed while it was being read")?;
                let mut writer =
                    io::BufWriter::with_capacity(member.size.clamp(1, 1 << 20) as usize, file);
                archive.with_member(member, |content| {
                    Ok(io::copy(content, &mut writer).and(io::Write::flush(&mut writer))?)
                })
            };
            write().with_context(|| {
                format!(
                    "cannot install {} to {}",
                    from_path(&wheel.path),
                    from_path(&place)
                )
            })
        })?;

    let home = interpreter.parent().map(from_path).unwrap_or_default();
    let finish = || {
        fs::write(
            prefix.join("pyvenv.cfg"),
            format!("home = {home}\ninclude-system-site-packages = false\n"),
        )?;
        let _ = fs::remove_file(prefix.join("bin/python"));
        symlink(interpreter, prefix.join("bin/python"))
    };
    finish().with_context(|| from_path(prefix))?;
    Ok(paths::join(&target.scope.root, "bin/python"))
}
