//! Looks into the jars and class files of an image. Only the manifest, the main class's header and the native libraries
//! are unpacked.

use std::io::{self, BufReader, Read, Seek};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use zip::{CompressionMethod, ZipArchive};

use super::Scanner;
use super::archive::{IN_MEMORY, LARGEST_ARCHIVE, MOST_MEMBERS};
use super::capture::Keep;
use crate::base::{limits, paths, text};
use crate::elf::{self, Elf};
use crate::tree::{CLASS_HEADER, CLASS_MAGIC, ClassStamp, Content, Jar, JarLibrary, Manifest};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const ELF_HEADER: u64 = 64;
/// The main section comes first. The rest of a signed jar's manifest lists every member.
const MANIFEST_START: u64 = 256 << 10;
const MOST_LIBRARIES: usize = 1000;
/// What is unpacked of a jar may be this many times its size, beyond [`FREE_BYTES`].
const EXPANSION: u64 = 20;
const FREE_BYTES: u64 = 1 << 20;
/// A jar with more top-level classes is taken to have swallowed its dependencies, even under its own package's name.
const MOST_CLASSES_OF_ONE_PROJECT: usize = 500;

pub(super) fn is_java(path: &str, size: u64) -> bool {
    path.ends_with(".class") || (Jar::is_named_like_one(path) && size <= LARGEST_ARCHIVE)
}

impl Scanner {
    /// A jar that is damaged, or over a limit, is opaque: it may be test data, which nothing opens.
    pub(super) fn java_file(
        &self,
        path: &str,
        size: u64,
        content: &mut dyn Read,
    ) -> Result<Content> {
        let header = start_of(content, CLASS_HEADER)?;
        if header.starts_with(CLASS_MAGIC) {
            return Ok(Content::Data(header.into()));
        }
        let mut whole = header.as_slice().chain(content);
        if !header.starts_with(ZIP_MAGIC) || !Jar::is_named_like_one(path) {
            let other = self.member(path, size, &mut whole, Keep::Everything)?;
            return Ok(other.unwrap_or_default());
        }
        let copy = copy_of(&mut whole)?;
        let mut reader = JarReader {
            scanner: self,
            bytes_left: FREE_BYTES + size * EXPANSION,
            libraries: Vec::new(),
        };
        let Ok(jar) = reader.read(copy) else {
            return Ok(Content::Opaque);
        };
        self.count_kept(size_of_val(jar.classes.as_slice()))?;
        self.count_kept(jar.manifest.class_path.iter().map(String::len).sum())?;
        Ok(Content::Jar(Arc::new(jar)))
    }
}

struct JarReader<'s> {
    scanner: &'s Scanner,
    bytes_left: u64,
    libraries: Vec<JarLibrary>,
}

impl JarReader<'_> {
    fn read(&mut self, file: impl Read + Seek) -> Result<Jar> {
        let mut archive = open(file)?;
        let manifest = member_start(&mut archive, "META-INF/MANIFEST.MF", MANIFEST_START);
        let manifest = Manifest::parse(&text::decode(&manifest.unwrap_or_default()));
        let mut classes = Vec::new();
        for (index, name) in names_in(&archive).iter().enumerate() {
            classes.extend(top_level_class(name));
            if is_library(name) {
                self.add_library(&mut archive, index, paths::normalize(name))?;
            } else if name.ends_with(".jar") && manifest.start_class.is_some() {
                self.add_nested_libraries(&mut archive, index, name)?;
            }
        }
        let mut hashes: Vec<u64> = classes
            .iter()
            .map(|name| Jar::hash_of_class(name))
            .collect();
        hashes.sort_unstable();
        Ok(Jar {
            stamps: stamps(&mut archive, &manifest, classes.first()),
            manifest,
            classes: hashes,
            is_one_project: is_one_project(&classes),
            libraries: std::mem::take(&mut self.libraries),
        })
    }

    /// Spring Boot keeps its dependencies as jars that are not compressed again.
    fn add_nested_libraries(
        &mut self,
        outer: &mut ZipArchive<impl Read + Seek>,
        index: usize,
        jar_name: &str,
    ) -> Result<()> {
        let member = outer.by_index(index)?;
        if member.compression() != CompressionMethod::Stored {
            return Ok(());
        }
        let size = member.size();
        self.spend(size)?;
        let Ok(mut archive) = open(copy_of(&mut member.take(size))?) else {
            return Ok(());
        };
        for (index, name) in names_in(&archive).iter().enumerate() {
            if is_library(name) {
                let path = format!("{}!{}", paths::normalize(jar_name), paths::normalize(name));
                self.add_library(&mut archive, index, path)?;
            }
        }
        Ok(())
    }

    fn add_library(
        &mut self,
        archive: &mut ZipArchive<impl Read + Seek>,
        index: usize,
        path: String,
    ) -> Result<()> {
        ensure!(self.libraries.len() < MOST_LIBRARIES && path.len() <= limits::PATH);
        let mut member = archive.by_index(index)?;
        let size = member.size();
        let header = start_of(&mut member, size.min(ELF_HEADER))?;
        let Ok((arch, _)) = elf::read_header(&header) else {
            return Ok(());
        };
        let elf = if arch.is_simulated() {
            self.spend(size)?;
            let mut whole = header.as_slice().chain(member);
            let elf = self
                .scanner
                .stream_elf(&mut whole, size, Keep::Everything)?;
            elf.context("its tables lie outside it")?
        } else {
            Elf {
                arch,
                ..Elf::default()
            }
        };
        let elf = Arc::new(elf);
        self.libraries.push(JarLibrary { path, size, elf });
        Ok(())
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.context("it unpacks to too much")?;
        Ok(())
    }
}

fn copy_of(content: &mut dyn Read) -> io::Result<impl Read + Seek + use<>> {
    let mut copy = tempfile::spooled_tempfile(IN_MEMORY);
    io::copy(content, &mut copy)?;
    Ok(BufReader::new(copy))
}

fn open<R: Read + Seek>(file: R) -> Result<ZipArchive<R>> {
    let archive = ZipArchive::new(file)?;
    ensure!(archive.len() <= MOST_MEMBERS);
    Ok(archive)
}

/// In the order of their indices.
fn names_in(archive: &ZipArchive<impl Read + Seek>) -> Vec<String> {
    let names = archive.file_names();
    names
        .map(|name| name.unwrap_or_default().into_owned())
        .collect()
}

fn start_of(content: &mut dyn Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn member_start(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    most: u64,
) -> Option<Vec<u8>> {
    start_of(&mut archive.by_name(name).ok()?, most).ok()
}

fn is_library(name: &str) -> bool {
    let split = paths::split_library(paths::file_name(name));
    split.is_some_and(|(_, version)| version.chars().all(|c| c == '.' || c.is_ascii_digit()))
}

/// The dash rules out `module-info` and all below `META-INF`, which may be compiled for a later Java than the rest.
fn top_level_class(member: &str) -> Option<String> {
    let name = member.strip_suffix(".class")?;
    if name.contains(['$', '-']) {
        return None;
    }
    Some(name.replace('/', "."))
}

fn stamps(
    archive: &mut ZipArchive<impl Read + Seek>,
    manifest: &Manifest,
    first_class: Option<&String>,
) -> Vec<ClassStamp> {
    let mut stamps = Vec::new();
    if let Some(class) = manifest.main_class.as_ref().or(first_class) {
        stamps.extend(stamp(archive, "", class));
    }
    if let Some(class) = &manifest.start_class {
        let mut folders = Jar::START_FOLDERS.into_iter();
        stamps.extend(folders.find_map(|folder| stamp(archive, folder, class)));
    }
    stamps
}

fn stamp(
    archive: &mut ZipArchive<impl Read + Seek>,
    folder: &str,
    class: &str,
) -> Option<ClassStamp> {
    let member = format!("{folder}{}", Jar::file_of_class(class));
    ClassStamp::read(class, &member_start(archive, &member, CLASS_HEADER)?)
}

fn is_one_project(classes: &[String]) -> bool {
    classes.len() <= MOST_CLASSES_OF_ONE_PROJECT
        && classes
            .windows(2)
            .all(|pair| owner_of(&pair[0]) == owner_of(&pair[1]))
}

/// The domain with which a class's package starts, such as `com.example`.
fn owner_of(class: &str) -> Vec<&str> {
    let package = class.rsplit_once('.').map_or("", |(package, _)| package);
    package.split('.').take(2).collect()
}
