//! An image with a Python and an application in `/srv`, and tables of what the linter must say about such images.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::Scratch;
use super::elf::Elf;
use super::files::Files;
use super::image::Image;
use super::linter::{Report, Severity, layoutlint};
use super::oci::Packed;

pub const SITE: &str = "/usr/lib/python3.11/site-packages";

/// An application that needs the module `stock`.
pub const SHOP: &str = "import stock\napp = application = 1\n";
pub const NO_STOCK: Expected = Expected::Error("missing-module", "stock");
pub const MAYBE_NO_STOCK: Expected = Expected::Warning("missing-module", "stock");

#[derive(Clone)]
pub struct Service {
    base: Image,
    files: Files,
    /// The paths that only root may read.
    closed: Vec<String>,
    settings: Value,
    options: Vec<String>,
}

/// Relative paths are taken from the working folder.
fn in_layer(path: &str) -> String {
    match path.strip_prefix('/') {
        Some(path) => path.to_owned(),
        None => format!("srv/{path}"),
    }
}

impl Service {
    /// Its Python is a stand-in that cannot run.
    pub fn new(command: &str) -> Self {
        let python = Files::new()
            .file("usr/bin/python3.11", Elf::default().program())
            .symlink("usr/bin/python3", "python3.11")
            .folder(&format!("{}/", &SITE[1..]));
        Self::on(Image::new(&[""]).layer(python.with_parents()), command)
    }

    pub fn on(base: Image, command: &str) -> Self {
        let variables = base.env.iter().map(|(key, value)| format!("{key}={value}"));
        let settings = json!({
            "Cmd": shlex::split(command).unwrap(),
            "WorkingDir": "/srv",
            "Env": Vec::from_iter(variables),
        });
        Self {
            base,
            files: Files::new().folder("srv/"),
            closed: Vec::new(),
            settings,
            options: Vec::new(),
        }
    }

    pub fn file(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.files = self.files.file(&in_layer(path), bytes);
        self
    }

    pub fn link(mut self, path: &str, target: &str) -> Self {
        self.files = self.files.symlink(&in_layer(path), target);
        self
    }

    pub fn closed_file(mut self, path: &str) -> Self {
        self.closed.push(in_layer(path));
        self
    }

    pub fn with_shell(self) -> Self {
        self.file("/bin/sh", std::fs::read("/bin/sh").unwrap())
    }

    /// A launcher that does nothing itself, as a script and as a module.
    pub fn with_launcher(self, name: &str) -> Self {
        let module = name.replace('.', "/");
        self.file(&format!("/usr/bin/{name}"), "#!/usr/bin/python3\n")
            .file(&format!("{SITE}/{module}.py"), "")
    }

    /// `variable` is `KEY=VALUE`.
    pub fn env(mut self, variable: &str) -> Self {
        let variables = self.settings["Env"].as_array_mut().unwrap();
        variables.push(variable.into());
        self
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings[key] = value.into();
        self
    }

    /// For the linter's command line.
    pub fn options(mut self, options: &[&str]) -> Self {
        self.options.extend(options.iter().map(ToString::to_string));
        self
    }

    pub fn layout(&self, scratch: &Scratch) -> String {
        let image = self.base.clone().layer(self.files.clone().with_parents());
        let mut closed = tar::Builder::new(Vec::new());
        for path in &self.closed {
            let mut header = tar::Header::new_gnu();
            header.set_size(1);
            header.set_mode(0o600);
            header.set_uid(0);
            header.set_gid(0);
            closed.append_data(&mut header, path, &b"\n"[..]).unwrap();
        }
        let mut tars: Vec<_> = image.layers.iter().map(Files::tar).collect();
        tars.push(closed.into_inner().unwrap());
        let mut packed = Packed::from_tars(&image, tars);
        packed.config["config"] = self.settings.clone();
        packed.layout(scratch)
    }

    fn lint(&self) -> Report {
        let scratch = Scratch::new();
        layoutlint(&["image", &self.layout(&scratch)])
            .args(&self.options)
            .report()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// No problem, and nothing unchecked.
    Clean,
    /// One problem, with its rule and a name that it concerns.
    Error(&'static str, &'static str),
    Warning(&'static str, &'static str),
    /// No problem, and a gap.
    Unchecked,
}

impl Expected {
    fn is_met_by(self, report: &Report) -> bool {
        let problems = report.problems();
        let (severity, rule, name) = match self {
            Self::Clean => return problems.is_empty() && report.unchecked.is_empty(),
            Self::Unchecked => return problems.is_empty() && !report.unchecked.is_empty(),
            Self::Error(rule, name) => (Severity::Error, rule, name),
            Self::Warning(rule, name) => (Severity::Warning, rule, name),
        };
        matches!(problems[..], [one] if one.severity == severity && one.rule == rule && one.concerns(name))
    }
}

struct Case {
    line: u32,
    service: Service,
    expected: Expected,
}

impl Case {
    fn complaint(&self) -> Option<String> {
        let report = self.service.lint();
        if self.expected.is_met_by(&report) {
            return None;
        }
        let gaps: Vec<_> = report.unchecked.iter().map(|gap| &gap["message"]).collect();
        Some(format!(
            "line {}: {} {:?}: expected {:?}, got {} and the gaps {gaps:?}",
            self.line,
            self.service.settings,
            self.service.options,
            self.expected,
            report.summary()
        ))
    }
}

/// Its cases are linted side by side, and all that go wrong are told at once.
#[derive(Default)]
#[must_use]
pub struct Table(Vec<Case>);

impl Table {
    #[track_caller]
    pub fn case(&mut self, service: Service, expected: Expected) {
        self.0.push(Case {
            line: std::panic::Location::caller().line(),
            service,
            expected,
        });
    }

    /// `broken` is healthy once it has the file `lacking`.
    #[track_caller]
    pub fn twins(&mut self, broken: Service, expected: Expected, lacking: &str) {
        self.case(broken.clone().file(lacking, ""), Expected::Clean);
        self.case(broken, expected);
    }

    #[track_caller]
    pub fn check(self) {
        assert!(!self.0.is_empty());
        let complaints: Vec<String> = self.0.par_iter().filter_map(Case::complaint).collect();
        assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
    }
}
