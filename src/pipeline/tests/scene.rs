//! A layout in memory with the options of a lint, and what is expected of its findings.

use std::sync::Arc;

use super::binary::Binary;
use crate::base::paths;
use crate::base::text::numbers;
use crate::catalog::Gpu;
use crate::diagnose::Diagnosis;
use crate::finding::Finding;
use crate::fix::Fixer;
use crate::fix::tests::layout::{CATALOG, Layout, PREFIX, SITE, settings};
use crate::judge::Severity;
use crate::model::{Target, TargetKind, Wheel};
use crate::rules::{self, Policy};
use crate::simulate::{Simulation, Simulator};
use crate::tree::{Access, Content, EntryKind, ScannedEntry, User};

pub const PROGRAM: &str = "/opt/app/bin/run";
/// A folder that the loader searches for every file.
pub const SYSTEM: &str = "/lib64";
/// No layout has this library.
pub const GONE: &str = "libgone.so.1";

#[derive(Clone)]
pub struct Scene {
    pub layout: Layout,
    gpus: Vec<Gpu>,
    driver: Option<Vec<u64>>,
    command: Vec<String>,
    entries: Vec<String>,
    user: Option<User>,
    is_wheel: bool,
}

impl Scene {
    fn new(kind: TargetKind) -> Self {
        Self {
            layout: Layout::new(kind),
            gpus: Vec::new(),
            driver: None,
            command: Vec::new(),
            entries: Vec::new(),
            user: None,
            is_wheel: false,
        }
    }

    pub fn image() -> Self {
        Self::new(TargetKind::Image).installing("libc.so.6", Self::libc())
    }

    pub fn libc() -> Binary {
        Binary::library("libc.so.6").exporting("dlopen")
    }

    pub fn with_python() -> Self {
        Self::image().binary(&format!("{PREFIX}/bin/python3.12"), Binary::program())
    }

    /// Wheels on what their tag promises.
    pub fn wheels() -> Self {
        Self::new(TargetKind::Wheels)
    }

    /// The files of site-packages, as the one wheel that is linted.
    pub fn into_wheel(mut self) -> Self {
        self.is_wheel = true;
        self
    }

    fn installed_wheel(&self) -> Target {
        let mut members = Vec::new();
        for path in self.layout.paths() {
            if let Some(inner) = paths::below(&path, SITE) {
                let file = self.layout.tree.file(&path).unwrap();
                members.push(member(inner, file.content().clone()));
            }
        }
        let mut names = self.layout.tree.names(SITE);
        let release = names.find_map(|name| name.strip_suffix(".dist-info"));
        let name = format!("{}-cp312-abi3-manylinux_2_28_x86_64.whl", release.unwrap());
        let wheel = Wheel::new(name.into(), Arc::new(members), true).unwrap();
        Target::from_wheels(&[wheel], None, &settings()).unwrap()
    }

    pub fn binary(mut self, path: &str, binary: Binary) -> Self {
        self.layout.elf(&paths::normalize(path), binary.scanned());
        self
    }

    pub fn installing(self, name: &str, library: Binary) -> Self {
        self.binary(&paths::join(SYSTEM, name), library)
    }

    /// Installs a library that has nothing but its name.
    pub fn plain(self, name: &str) -> Self {
        self.installing(name, Binary::library(name))
    }

    /// Adds a program that is linked with the libraries.
    pub fn linking(self, libraries: &[&str]) -> Self {
        let mut program = Binary::program();
        for library in libraries {
            program = program.needing(library);
        }
        self.binary(PROGRAM, program)
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.layout.data(&paths::normalize(path), text);
        self
    }

    /// `path` is relative to site-packages.
    pub fn source(mut self, path: &str, code: &str) -> Self {
        self.layout.python(&paths::join(SITE, path), code);
        self
    }

    /// Adds an installed distribution that owns the files.
    pub fn package(self, name: &str, version: &str, files: &[&str], requires: &[&str]) -> Self {
        let folder = format!("{SITE}/{}-{version}.dist-info", name.replace('-', "_"));
        let mut metadata = format!("Name: {name}\nVersion: {version}\n");
        for requirement in requires {
            metadata += &format!("Requires-Dist: {requirement}\n");
        }
        let mut record = String::new();
        for file in files {
            record += &format!("{},,\n", paths::relative(SITE, &paths::join(SITE, file)));
        }
        self.file(&format!("{folder}/METADATA"), &metadata)
            .file(&format!("{folder}/RECORD"), &record)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.layout.env.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn gpu(mut self, name: &str) -> Self {
        let arch = name.to_owned().try_into().unwrap();
        self.gpus.push(CATALOG.gpu(arch));
        self
    }

    pub fn driver(mut self, version: &str) -> Self {
        self.driver = Some(numbers(version));
        self
    }

    /// A driver of the series before that of `version`.
    pub fn driver_before(mut self, version: &str) -> Self {
        self.driver = Some(vec![numbers(version)[0] - 1, 999]);
        self
    }

    pub fn command(mut self, words: &[&str]) -> Self {
        self.command = words.iter().map(|word| (*word).to_owned()).collect();
        self
    }

    /// Runs as a user who may not write to `folder`.
    pub fn user(mut self, id: &str, folder: &str) -> Self {
        let access = Access {
            mode: 0o755,
            owner: 0,
            group: 0,
        };
        self.layout.tree.set_access(folder, access).unwrap();
        self.user = self.layout.tree.account(id).unwrap();
        self
    }

    /// As with `--entry`.
    pub fn entry(mut self, name: &str) -> Self {
        self.entries.push(name.to_owned());
        self
    }

    pub fn target(&self) -> Target {
        if self.is_wheel {
            return self.installed_wheel();
        }
        let mut target = self.layout.target();
        target.machine.gpus = Arc::from(self.gpus.clone());
        target.machine.driver = self.driver.clone();
        target.startup.user = self.user.clone();
        target.startup.command.words = self.command.clone();
        target
    }

    pub fn simulate(&self) -> Simulation {
        Simulation::new(Simulator::new(self.target(), None), &self.entries).unwrap()
    }

    /// `case` names the entry in the message of a test that fails.
    pub fn lint(&self, case: &str) -> Outcome {
        let simulation = self.simulate();
        let diagnosis = Diagnosis::new(&simulation, &[]);
        let policy = Policy::default();
        let groups = rules::check(&diagnosis, &policy);
        Outcome {
            case: case.to_owned(),
            findings: Fixer::new(&diagnosis, &policy, &groups).findings_with_fixes(|_| false),
        }
    }
}

/// A file of a wheel.
fn member(path: &str, content: Content) -> ScannedEntry {
    ScannedEntry {
        path: format!("/{path}").into(),
        kind: EntryKind::File {
            size: 1,
            mode: 0o755,
            content,
        },
        access: Default::default(),
    }
}

pub struct Outcome {
    case: String,
    findings: Vec<Finding>,
}

impl Outcome {
    /// Some finding of this severity has each of the texts in its rule, names, message, details or hints.
    #[track_caller]
    pub fn has(&self, severity: Severity, texts: &[&str]) {
        let mut fitting = self.findings.iter();
        let is_found = fitting.any(|finding| {
            let words = in_words(finding);
            finding.severity == severity && texts.iter().all(|text| words.contains(text))
        });
        assert!(is_found, "no {severity:?} with {texts:?}: {self}");
    }

    /// The same for an error or a warning.
    #[track_caller]
    pub fn has_problem(&self, texts: &[&str]) {
        let problems = self
            .findings
            .iter()
            .filter(|finding| finding.severity.is_problem());
        let is_found = problems
            .map(in_words)
            .any(|words| texts.iter().all(|text| words.contains(text)));
        assert!(is_found, "no problem with {texts:?}: {self}");
    }

    #[track_caller]
    pub fn has_no_error(&self) {
        let mut severities = self.findings.iter().map(|finding| finding.severity);
        assert!(!severities.any(Severity::is_error), "an error: {self}");
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) {
        let mut all_words = self.findings.iter().map(in_words);
        assert!(
            !all_words.any(|words| words.contains(text)),
            "{text}: {self}"
        );
    }

    /// There is not even a note.
    #[track_caller]
    pub fn is_clean(&self) {
        assert!(self.findings.is_empty(), "not clean: {self}");
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.case)?;
        for finding in &self.findings {
            write!(f, "\n  {:?} {}", finding.severity, in_words(finding))?;
        }
        Ok(())
    }
}

fn in_words(finding: &Finding) -> String {
    let mut words = vec![finding.rule, &finding.path, &finding.message];
    words.extend(finding.names.iter().map(String::as_str));
    words.extend(finding.details.iter().map(|detail| detail.text.as_str()));
    words.extend(finding.fixes.iter().map(|fix| fix.text.as_str()));
    words.join(" | ")
}
