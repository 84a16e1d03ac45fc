//! Reads the recipes under `fixtures/`, whose README gives the format, and builds their twins.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde::Deserialize;
use toml::{Table, Value};

use super::elf::Elf;
use super::files::Files;
use super::home::{Home, Tool};
use super::image::Image;
use super::linter::{Linter, Report, Severity, layoutlint};
use super::loader::{self, Env};
use super::wheel::{self, Wheel};
use super::{Scratch, host};

pub fn fixtures_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// The name, `rule/case`, of every recipe.
pub fn all_names() -> Vec<String> {
    let mut names = Vec::new();
    for rule in fs::read_dir(fixtures_folder())
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_dir())
    {
        for file in fs::read_dir(rule.path()).unwrap().map(Result::unwrap) {
            if let Some(case) = file.file_name().to_str().unwrap().strip_suffix(".toml") {
                names.push(format!("{}/{case}", rule.file_name().display()));
            }
        }
    }
    names.sort();
    names
}

pub struct Recipe {
    /// `rule/case`.
    pub name: String,
    pub expect: Expect,
    layout: Table,
    broken: Table,
    repaired: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    pub rule: String,
    pub severity: Severity,
    pub name: String,
    pub loader: Verdict,
    #[serde(default)]
    pub loader_env: Env,
}

/// What the real loader makes of the broken twin.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fails,
    Accepts,
    /// Fails on a host with glibc 2.N or later.
    FailsFromGlibc(u32),
}

impl Verdict {
    pub fn fails_here(self) -> bool {
        match self {
            Self::Fails => true,
            Self::Accepts => false,
            Self::FailsFromGlibc(minor) => host::glibc_minor() >= minor,
        }
    }
}

impl Recipe {
    /// `name` is `rule/case`.
    pub fn load(name: &str) -> Self {
        let text = fs::read_to_string(fixtures_folder().join(format!("{name}.toml"))).unwrap();
        let text = text.replace("$SYSTEM", host::system_folder().to_str().unwrap());
        let mut layout: Table = toml::from_str(&text).unwrap();
        let mut take = |key| layout.remove(key).unwrap_or_else(|| Table::new().into());
        let (expect, broken, repaired) = (take("expect"), take("broken"), take("repaired"));
        let table = |value: Value| value.try_into().unwrap();
        let (name, expect) = (name.to_owned(), expect.try_into().unwrap());
        Self {
            name,
            expect,
            broken: table(broken),
            repaired: table(repaired),
            layout,
        }
    }

    pub fn broken(&self) -> Twin {
        self.twin(&self.broken).build()
    }

    pub fn repaired(&self) -> Twin {
        self.twin(&self.repaired).build()
    }

    /// Whether building a twin runs `ldconfig`, which takes a sandbox.
    pub fn runs_ldconfig(&self) -> bool {
        [&self.broken, &self.repaired]
            .into_iter()
            .map(|changes| self.twin(changes))
            .any(|layout| {
                let mut entries = layout
                    .layers
                    .values()
                    .chain([&layout.files])
                    .flat_map(BTreeMap::values);
                entries.any(|entry| matches!(entry, Entry::Ldconfig {}))
            })
    }

    /// Whether linting a twin runs pip.
    pub fn resolves(&self) -> bool {
        self.layout.contains_key("index")
    }

    fn twin(&self, changes: &Table) -> Layout {
        let mut layout = self.layout.clone();
        merge(&mut layout, changes);
        layout.try_into().unwrap()
    }
}

fn merge(base: &mut Table, changes: &Table) {
    for (key, change) in changes {
        match (base.get_mut(key), change) {
            (Some(Value::Table(base)), Value::Table(changes)) => merge(base, changes),
            _ => drop(base.insert(key.clone(), change.clone())),
        }
    }
}

/// One side of a recipe, compiled.
pub struct Twin {
    pub subject: Subject,
    /// The recipe's extra arguments for the linter.
    pub args: Vec<String>,
    /// Holds what `--resolve` can fetch. The real run installs one of those wheels.
    home: Option<Home>,
    installs: Option<Wheel>,
    scratch: Scratch,
}

pub enum Subject {
    Image(Image),
    Wheels { wheels: Vec<Wheel>, python: String },
}

impl Twin {
    /// Packs the twin. Returns the TARGET arguments: an OCI layout, or wheel files.
    pub fn targets(&self) -> Vec<String> {
        match &self.subject {
            Subject::Image(image) => vec![image.layout(&self.scratch)],
            Subject::Wheels { wheels, .. } => wheels
                .iter()
                .map(|wheel| wheel.write(&self.scratch))
                .collect(),
        }
    }

    pub fn lint(&self) -> Report {
        self.linter().report()
    }

    /// The command line that lints the twin, for as long as the twin lasts.
    pub fn linter(&self) -> Linter {
        let command = if matches!(self.subject, Subject::Image(_)) {
            "image"
        } else {
            "wheel"
        };
        let linter = self.home.as_ref().map_or_else(
            || layoutlint(&[command]),
            |home| home.layoutlint(&[command]),
        );
        linter.args(&self.targets()).args(&self.args)
    }

    /// A fresh root folder or site-packages folder, which lasts as long as the twin.
    pub fn materialise(&self) -> String {
        match &self.subject {
            Subject::Image(image) => image.root(&self.scratch),
            Subject::Wheels { wheels, .. } => {
                wheel::site_packages(&[wheels, self.installs.as_slice()].concat(), &self.scratch)
            }
        }
    }

    /// Runs the twin for real in a folder from [`Self::materialise`]. `env` overrides the image's variables.
    pub fn run_in(&self, folder: &str, env: &Env) -> Output {
        match &self.subject {
            Subject::Image(image) => {
                let env = image.env.clone().into_iter().chain(env.clone()).collect();
                loader::run_in_root(folder, &image.entrypoint, &env)
            }
            Subject::Wheels { python, .. } => loader::run_python(folder, python, env),
        }
    }
}

type Entries = BTreeMap<String, Entry>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Layout {
    args: Vec<String>,
    entrypoint: Vec<String>,
    env: Env,
    files: Entries,
    layers: BTreeMap<String, Entries>,
    python: Option<String>,
    wheels: BTreeMap<String, WheelLayout>,
    index: BTreeMap<String, WheelLayout>,
    installs: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WheelLayout {
    version: Option<String>,
    tag: Option<String>,
    requires: Vec<String>,
    files: Entries,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    Program(Elf),
    Library(Elf),
    Module(Elf),
    Text(String),
    Link(String),
    Whiteout {},
    Opaque {},
    Ldconfig {},
}

impl Layout {
    fn build(self) -> Twin {
        assert_eq!(
            self.python.is_none(),
            self.wheels.is_empty(),
            "`python` and `wheels` go together"
        );
        assert_eq!(
            self.python.is_some(),
            self.entrypoint.is_empty(),
            "give either `python` or `entrypoint`"
        );
        let subject = match self.python.clone() {
            Some(python) => Subject::Wheels {
                wheels: self.wheels.iter().map(build_wheel).collect(),
                python,
            },
            None => Subject::Image(self.build_image()),
        };
        let release = |key: &String| {
            let (name, version) = key
                .split_once("==")
                .expect("a key of `index` is NAME==VERSION");
            Wheel {
                version: version.to_owned(),
                ..build_wheel((&name.to_owned(), &self.index[key]))
            }
        };
        let index: Vec<_> = self.index.keys().map(release).collect();
        let home = (!index.is_empty()).then(|| Home::with_index(Tool::Pip, &index));
        Twin {
            subject,
            home,
            installs: self.installs.as_ref().map(release),
            args: self.args,
            scratch: Scratch::new(),
        }
    }

    fn build_image(&self) -> Image {
        let mut image = Image {
            env: self.env.clone(),
            ..Image::new(&self.entrypoint)
        };
        for entries in [&self.files].into_iter().chain(self.layers.values()) {
            let mut files = build_files(entries);
            for (path, _) in entries
                .iter()
                .filter(|(_, entry)| matches!(entry, Entry::Ldconfig {}))
            {
                let cache = image.clone().layer(files.clone()).ldconfig();
                files = files.file(path.trim_start_matches('/'), cache);
            }
            image = image.layer(files.with_parents());
        }
        image
    }
}

fn build_wheel((name, layout): (&String, &WheelLayout)) -> Wheel {
    let plain = Wheel::new(name, build_files(&layout.files));
    Wheel {
        version: layout.version.clone().unwrap_or(plain.version),
        tag: layout.tag.clone().unwrap_or(plain.tag),
        requires: layout.requires.clone(),
        ..plain
    }
}

fn build_files(entries: &Entries) -> Files {
    let mut files = Files::new();
    for (pattern, entry) in entries {
        for path in expand_braces(pattern.trim_start_matches('/')) {
            files = add(files, &path, entry);
        }
    }
    files
}

fn add(files: Files, path: &str, entry: &Entry) -> Files {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    match entry {
        Entry::Program(elf) => files.file(path, elf.program()),
        Entry::Library(
            elf @ Elf {
                release: Some(release),
                ..
            },
        ) => {
            let real = format!("{}.so.{release}", name.split_once(".so").unwrap().0);
            files
                .file(&format!("{folder}{real}"), elf.library(name))
                .symlink(path, &real)
        }
        Entry::Library(elf) => files.file(path, elf.library(name)),
        Entry::Module(elf) => files.file(path, elf.module(name.split('.').next().unwrap())),
        Entry::Text(text) => files.file(path, text),
        Entry::Link(target) => files.symlink(path, target),
        Entry::Whiteout {} => files.file(&format!("{folder}.wh.{name}"), ""),
        Entry::Opaque {} => files.file(&format!("{path}/.wh..wh..opq"), ""),
        Entry::Ldconfig {} => files,
    }
}

/// `a{b,c}` gives `ab` and `ac`.
fn expand_braces(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else {
        return vec![pattern.to_owned()];
    };
    let (choices, after) = rest.split_once('}').unwrap();
    choices
        .split(',')
        .flat_map(|choice| expand_braces(&format!("{before}{choice}{after}")))
        .collect()
}
