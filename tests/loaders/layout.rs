//! A root file system as a list of steps, which can be printed or carried out.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::object::Object;
use crate::{elf, host};

/// The program that every layout runs.
pub const ENTRY: &str = "/app/bin/main";

pub type Env = BTreeMap<&'static str, String>;

#[derive(Default)]
pub struct Layout {
    /// In the order of creation. No path has a symlink among its folders, so nothing is written outside the root.
    pub steps: Vec<(String, Step)>,
    pub env: Env,
}

pub enum Step {
    Elf(Box<Object>),
    Elf32,
    Text(String),
    Bytes(Vec<u8>),
    Folder,
    Symlink(String),
    HardLink(String),
    /// A hard link to a file outside the root.
    HostFile(PathBuf),
    /// Runs the real `ldconfig` with these options.
    Ldconfig(Vec<&'static str>),
    Remove,
}

impl Layout {
    pub fn add(&mut self, path: &str, step: Step) {
        self.steps.push((path.to_owned(), step));
    }

    pub fn add_elf(&mut self, path: &str, object: Object) {
        self.add(path, Step::Elf(Box::new(object)));
    }

    pub fn build(&self, root: &Path) {
        for (path, step) in &self.steps {
            let place = inside(root, path);
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            // ldconfig may have put a link here.
            if place.is_symlink() {
                fs::remove_file(&place).unwrap();
            }
            match step {
                Step::Elf(object) => create(&place, &elf::write(object)),
                Step::Elf32 => create(&place, &elf::write_32_bit()),
                Step::Text(text) => create(&place, text.as_bytes()),
                Step::Bytes(bytes) => create(&place, bytes),
                Step::Folder => fs::create_dir_all(&place).unwrap(),
                Step::Symlink(target) => symlink(target, &place).unwrap(),
                Step::HardLink(target) => fs::hard_link(inside(root, target), &place).unwrap(),
                Step::HostFile(source) => fs::hard_link(source, &place).unwrap(),
                Step::Ldconfig(options) => host::ldconfig(root, options).unwrap(),
                Step::Remove if place.is_file() => fs::remove_file(&place).unwrap(),
                Step::Remove => {}
            }
        }
    }
}

/// Where a path of the layout is on the host.
pub fn inside(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}

fn create(path: &Path, bytes: &[u8]) {
    let _no_forks = host::FORKS.write();
    fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(path)
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, value) in &self.env {
            writeln!(f, "  {key}={value:?}")?;
        }
        for (path, step) in &self.steps {
            match step {
                Step::Elf(object) => writeln!(f, "  {path}: {object}"),
                Step::Elf32 => writeln!(f, "  {path}: 32-bit library"),
                Step::Text(text) => writeln!(f, "  {path}: {text:?}"),
                Step::Bytes(bytes) => writeln!(f, "  {path}: {} bytes", bytes.len()),
                Step::Folder => writeln!(f, "  {path}: folder"),
                Step::Symlink(target) => writeln!(f, "  {path} -> {target}"),
                Step::HardLink(target) => writeln!(f, "  {path}: hard link to {target}"),
                Step::HostFile(_) => writeln!(f, "  {path}: from the host"),
                Step::Ldconfig(options) => {
                    writeln!(f, "  {path}: written now by ldconfig {}", options.join(" "))
                }
                Step::Remove => writeln!(f, "  {path}: removed"),
            }?;
        }
        Ok(())
    }
}
