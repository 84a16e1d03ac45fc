//! What is kept of a jar: what starts it, and the native libraries in it.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::elf::Elf;

pub const CLASS_MAGIC: &[u8] = b"\xca\xfe\xba\xbe";
/// The magic, and the two parts of the version.
pub const CLASS_HEADER: u64 = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Jar {
    pub manifest: Manifest,
    /// The classes whose headers were read: those that the manifest starts, or else the first.
    pub stamps: Vec<ClassStamp>,
    /// The sorted hashes of the names of its top-level classes.
    pub classes: Vec<u64>,
    /// It is small and holds the classes of one project, so its libraries did not come with a dependency.
    pub is_one_project: bool,
    pub libraries: Vec<JarLibrary>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub main_class: Option<String>,
    /// What Spring Boot's launcher, which is the main class, goes on to run.
    pub start_class: Option<String>,
    pub class_path: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassStamp {
    /// With dots.
    pub name: String,
    /// The release of Java that it is compiled for.
    pub release: u64,
    /// It uses preview features, which only that very release runs.
    pub is_preview: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JarLibrary {
    /// From the jar's root. For one in a nested jar, `/lib/inner.jar!/libx.so`.
    pub path: String,
    pub size: u64,
    /// Of a build for a machine that is not simulated, only the architecture.
    pub elf: Arc<Elf>,
}

impl Jar {
    /// Stands between a jar's path and that of a member, as in Java's own addresses.
    pub const SEPARATOR: &str = "!/";
    /// The folders in which Spring Boot's jars and wars keep the application's classes.
    pub const START_FOLDERS: [&str; 2] = ["BOOT-INF/classes/", "WEB-INF/classes/"];

    pub fn is_named_like_one(path: &str) -> bool {
        path.ends_with(".jar") || path.ends_with(".war")
    }

    /// Whether the path leads into a jar, or is the folder that stands for its members.
    pub fn holds(path: &str) -> bool {
        let mut folders = path.split('/').filter_map(|name| name.strip_suffix('!'));
        folders.any(Self::is_named_like_one)
    }

    pub fn file_of_class(name: &str) -> String {
        format!("{}.class", name.replace('.', "/"))
    }

    pub fn hash_of_class(name: &str) -> u64 {
        FxBuildHasher.hash_one(name)
    }

    pub fn has_class(&self, name: &str) -> bool {
        let hash = Self::hash_of_class(name);
        self.classes.binary_search(&hash).is_ok()
    }
}

impl Manifest {
    /// Reads the main section. A line that starts with a space continues the one before.
    pub fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace("\n ", "");
        let mut manifest = Self::default();
        for line in text.lines().take_while(|line| !line.is_empty()) {
            let Some((key, value)) = line.split_once(": ") else {
                continue;
            };
            let value = value.trim();
            match key.to_ascii_lowercase().as_str() {
                "main-class" => manifest.main_class = Some(value.replace('/', ".")),
                "start-class" => manifest.start_class = Some(value.to_owned()),
                "class-path" => {
                    manifest.class_path = value.split_whitespace().map(str::to_owned).collect();
                }
                _ => {}
            }
        }
        manifest
    }
}

impl ClassStamp {
    /// `None` where the bytes are not the start of a class file.
    pub fn read(name: &str, header: &[u8]) -> Option<Self> {
        /// Version 52 is Java 8, and each release since has added one.
        const VERSION_LESS_RELEASE: u16 = 44;
        let [minor_high, minor_low, high, low, ..] = *header.strip_prefix(CLASS_MAGIC)? else {
            return None;
        };
        let release = u16::from_be_bytes([high, low]).checked_sub(VERSION_LESS_RELEASE)?;
        Some(Self {
            name: name.to_owned(),
            release: release.into(),
            is_preview: u16::from_be_bytes([minor_high, minor_low]) == u16::MAX,
        })
    }

    pub fn runs_on(&self, release: u64) -> bool {
        self.release == release || (self.release < release && !self.is_preview)
    }
}
