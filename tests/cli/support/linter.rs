//! Runs the binary under test and reads what it prints.

use std::io::Write;
use std::process::Stdio;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::host;

/// A command line for the linter. It runs in an empty folder, with an empty cache and no `LD_*` variables.
#[derive(Clone, Default)]
pub struct Linter {
    args: Vec<String>,
    env: Vec<(String, String)>,
    stdin: Vec<u8>,
    home: Option<String>,
}

pub fn layoutlint(args: &[impl AsRef<str>]) -> Linter {
    Linter::default().args(args)
}

impl Linter {
    pub fn args(mut self, args: &[impl AsRef<str>]) -> Self {
        self.args
            .extend(args.iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.env.push((key.to_owned(), value.to_owned()));
        self
    }

    pub fn without(mut self, key: &str) -> Self {
        self.env.retain(|(own, _)| own != key);
        self
    }

    /// The bytes arrive through a pipe, which cannot be rewound.
    pub fn stdin(self, stdin: Vec<u8>) -> Self {
        Self { stdin, ..self }
    }

    /// Runs in `folder` instead, with no variables but those that are given.
    pub fn confined_to(self, folder: &str) -> Self {
        Self {
            home: Some(folder.to_owned()),
            ..self
        }
    }

    pub fn run(&self) -> Run {
        let binary = std::env::var("LAYOUTLINT_BIN")
            .unwrap_or_else(|_| env!("CARGO_BIN_EXE_layoutlint").to_owned());
        let work = tempfile::tempdir().unwrap();
        let mut command = host::command(std::path::absolute(binary).unwrap());
        command
            .args(&self.args)
            .current_dir(&work)
            .env("LAYOUTLINT_CACHE_DIR", work.path().join("cache"));
        if let Some(home) = &self.home {
            command.env_clear().current_dir(home);
        }
        command
            .envs(self.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The linter may stop reading early; its exit status tells whether that was right.
            scope.spawn(move || pipe.write_all(&self.stdin).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Lints as JSON, and checks that the exit status matches the findings under the default `--fail-on`.
    #[track_caller]
    pub fn report(self) -> Report {
        let run = self.args(&["--format", "json"]).run();
        let report: Report = run.json();
        assert_eq!(report.schema, 1);
        run.exits(i32::from(
            report
                .findings
                .iter()
                .any(|finding| finding.severity == Severity::Error),
        ));
        report
    }

    /// For a `graph` command line.
    #[track_caller]
    pub fn graph(self) -> Graph {
        let graph: Graph = self.args(&["--format", "json"]).run().exits(0).json();
        assert_eq!(graph.schema, 1);
        graph
    }
}

#[derive(Debug)]
pub struct Run {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("unexpected output ({error}): {self:?}"),
        }
    }

    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        for word in words {
            assert!(
                self.stdout.contains(word),
                "no `{word}` in:\n{}",
                self.stdout
            );
        }
        self
    }

    #[track_caller]
    pub fn hides(self, secrets: &[&str]) -> Self {
        for secret in secrets {
            assert!(
                !self.stdout.contains(secret) && !self.stderr.contains(secret),
                "`{secret}` shows in {self:?}"
            );
        }
        self
    }

    /// The linter could not do the job, and mentions `culprit`.
    #[track_caller]
    pub fn gives_up_on(self, culprit: &str) {
        let run = self.exits(2);
        assert!(
            run.stderr.contains(culprit),
            "no `{culprit}` in:\n{}",
            run.stderr
        );
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Debug, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub findings: Vec<Finding>,
    pub assumptions: Vec<serde_json::Value>,
    pub unchecked: Vec<serde_json::Value>,
    pub elf_files: usize,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub severity: Severity,
    pub path: String,
    pub names: Vec<String>,
    pub message: String,
    pub entries: Vec<String>,
    pub fingerprint: String,
}

impl Finding {
    pub fn concerns(&self, name: &str) -> bool {
        self.names
            .iter()
            .chain([&self.path])
            .any(|text| text.contains(name))
    }
}

impl Report {
    /// The errors and warnings.
    pub fn problems(&self) -> Vec<&Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .collect()
    }

    /// Of the errors and warnings, sorted.
    pub fn rules_and_paths(&self) -> Vec<String> {
        let problems = self.problems().into_iter();
        let mut lines: Vec<String> = problems
            .map(|finding| format!("{} {}", finding.rule, finding.path))
            .collect();
        lines.sort();
        lines
    }

    /// One line a finding, for failure messages.
    pub fn summary(&self) -> String {
        let line = |f: &Finding| {
            format!(
                "\n    {:?} {} {} {:?}: {}",
                f.severity, f.rule, f.path, f.names, f.message
            )
        };
        if self.findings.is_empty() {
            "nothing".to_owned()
        } else {
            self.findings.iter().map(line).collect()
        }
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.problems().is_empty(),
            "expected no problem, got {}",
            self.summary()
        );
        assert!(self.elf_files > 0, "clean, but no binary was read");
    }

    /// There is one error or warning: of `rule`, about `name`.
    #[track_caller]
    pub fn assert_only(&self, rule: &str, name: &str) -> &Finding {
        match self.problems()[..] {
            [finding] if finding.rule == rule && finding.concerns(name) => finding,
            _ => panic!("expected just {rule} for {name}, got {}", self.summary()),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Graph {
    pub schema: u32,
    pub processes: Vec<Process>,
}

#[derive(Debug, Deserialize)]
pub struct Process {
    pub entry: String,
    pub loads: Vec<Load>,
}

#[derive(Debug, Deserialize)]
pub struct Load {
    pub from: String,
    pub name: String,
    pub kind: String,
    pub resolved: Option<String>,
    pub via: serde_json::Value,
}

impl Graph {
    /// The first request for `name` in any process.
    #[track_caller]
    pub fn load(&self, name: &str) -> &Load {
        match self
            .processes
            .iter()
            .flat_map(|process| &process.loads)
            .find(|load| load.name == name)
        {
            Some(load) => load,
            None => panic!("nothing asks for {name} in {self:#?}"),
        }
    }
}
