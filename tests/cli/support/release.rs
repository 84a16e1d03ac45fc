//! A wheel of Python code with the wheels that it requires, judged by the linter and by the real interpreter.

use super::Scratch;
use super::files::Files;
use super::linter::{Linter, Severity, layoutlint};
use super::loader::{self, Env};
use super::wheel::{self, Wheel};

/// A wheel for every Python 3, from paths and their texts.
pub fn pure(name: &str, sources: &[(&str, &str)]) -> Wheel {
    let mut files = Files::new();
    for (path, text) in sources {
        files = files.file(path, text);
    }
    Wheel {
        tag: "py3-none-any".to_owned(),
        ..Wheel::new(name, files)
    }
}

/// The wheel `press`, whose `__init__.py` is `code`.
pub fn press(code: &str) -> Wheel {
    pure("press", &[("press/__init__.py", code)])
}

impl Wheel {
    pub fn holding(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.files = self.files.file(path, bytes);
        self
    }

    pub fn declaring(mut self, header: &str) -> Self {
        self.headers.push(header.to_owned());
        self
    }

    pub fn with_tag(mut self, tag: &str) -> Self {
        tag.clone_into(&mut self.tag);
        self
    }

    pub fn at_version(mut self, version: &str) -> Self {
        version.clone_into(&mut self.version);
        self
    }
}

pub struct Release {
    /// The first is under review.
    wheels: Vec<Wheel>,
    options: Vec<String>,
    scratch: Scratch,
}

impl Release {
    pub fn of(wheel: Wheel) -> Self {
        Self {
            wheels: vec![wheel],
            options: Vec::new(),
            scratch: Scratch::new(),
        }
    }

    /// Installs a wheel that the one under review requires.
    pub fn needing(mut self, wheel: Wheel) -> Self {
        self.wheels[0].requires.push(wheel.name.clone());
        self.beside(wheel)
    }

    /// Installs a wheel, and declares nothing.
    pub fn beside(mut self, wheel: Wheel) -> Self {
        self.options
            .push(format!("--with={}", wheel.write(&self.scratch)));
        self.wheels.push(wheel);
        self
    }

    pub fn option(mut self, option: &str) -> Self {
        self.options.push(option.to_owned());
        self
    }

    pub fn linter(&self) -> Linter {
        let reviewed = self.wheels[0].write(&self.scratch);
        layoutlint(&["wheel", "--no-resolve", &reviewed]).args(&self.options)
    }

    #[track_caller]
    pub fn really_runs(self, statement: &str) -> Self {
        assert_eq!(self.exception_of(statement), None);
        self
    }

    #[track_caller]
    pub fn really_raises(self, statement: &str, class: &str) -> Self {
        let exception = self.exception_of(statement).unwrap_or_default();
        assert!(exception.contains(class), "no {class} in `{exception}`");
        self
    }

    fn exception_of(&self, statement: &str) -> Option<String> {
        let site = wheel::site_packages(&self.wheels, &self.scratch);
        let output = loader::run_python(&site, statement, &Env::new());
        if output.status.success() {
            return None;
        }
        Some(String::from_utf8_lossy(&output.stderr).into_owned())
    }

    #[track_caller]
    pub fn is_clean(&self) {
        let report = self.linter().report();
        assert!(report.problems().is_empty(), "{}", report.summary());
    }

    #[track_caller]
    pub fn has_error(&self, rule: &str, words: &[&str]) {
        assert_only(self.linter(), Severity::Error, rule, words);
    }

    #[track_caller]
    pub fn has_warning(&self, rule: &str, words: &[&str]) {
        assert_only(self.linter(), Severity::Warning, rule, words);
    }
}

/// There is one problem, and its text has all the words.
#[track_caller]
pub fn assert_only(linter: Linter, severity: Severity, rule: &str, words: &[&str]) {
    let report = linter.clone().report();
    let finding = report.assert_only(rule, "");
    assert_eq!(finding.severity, severity, "{}", report.summary());
    linter.run().prints(words);
}
