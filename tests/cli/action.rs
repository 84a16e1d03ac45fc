//! The GitHub Action's script, run with the files and variables that a runner would give it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::Run;
use crate::support::sample::{self, LIBRARY};
use crate::support::service::Service;
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host, oci};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_layoutlint");

struct Job {
    scratch: Scratch,
    workspace: PathBuf,
    /// Comes first on PATH, and holds a stand-in for `cargo install`.
    tools: String,
    /// The server of the action's repository; `None` for `uses: ./`.
    server: Option<String>,
}

struct Step {
    run: Run,
    outputs: BTreeMap<String, String>,
    summary: String,
}

fn executable(path: impl AsRef<Path>, script: &str) {
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
}

impl Job {
    fn new(wheels: &[(&str, Wheel)]) -> Self {
        let scratch = Scratch::new();
        let add = |files: Files, (folder, wheel): &(&str, Wheel)| {
            files.file(&format!("{folder}/{}", wheel.file_name()), wheel.zip())
        };
        let workspace = scratch
            .folder("work space", &wheels.iter().fold(Files::new(), add))
            .into();
        let tools = scratch.folder("tools", &Files::new());
        let cargo = format!(
            r#"pwd >'{tools}/built'; while [ "$1" != --root ]; do shift; done; mkdir "$2/bin"; ln -s '{BINARY}' "$2/bin""#
        );
        executable(format!("{tools}/cargo"), &cargo);
        Self {
            scratch,
            workspace,
            tools,
            server: None,
        }
    }

    fn broken() -> Self {
        Self::new(&[("dist", sample::importing_wheel())])
    }

    fn healthy() -> Self {
        Self::new(&[
            ("dist", sample::importing_wheel().requiring("quill")),
            ("dist", sample::library_wheel()),
        ])
    }

    fn has_built(&self) -> bool {
        let folder = fs::read_to_string(format!("{}/built", self.tools));
        folder
            .inspect(|folder| assert_eq!(folder.trim_end(), CHECKOUT))
            .is_ok()
    }

    fn lint(&self, inputs: &[(&str, &str)]) -> Step {
        self.step(&[&[("binary", BINARY)], inputs].concat())
    }

    /// Inputs reach the script only as action.yml maps them.
    fn step(&self, inputs: &[(&str, &str)]) -> Step {
        let (outputs, summary) = (
            self.scratch.file("outputs", b""),
            self.scratch.file("summary", b""),
        );
        let mut bash = host::command("bash");
        bash.arg(format!("{CHECKOUT}/action/run.sh"))
            .current_dir(&self.workspace)
            .env_clear();
        bash.env(
            "PATH",
            format!("{}:{}", self.tools, std::env::var("PATH").unwrap()),
        );
        bash.env("GITHUB_OUTPUT", &outputs)
            .env("GITHUB_STEP_SUMMARY", &summary);
        bash.env(
            "RUNNER_TEMP",
            self.scratch.folder("runner temp", &Files::new()),
        );
        bash.env("LAYOUTLINT_CACHE_DIR", self.scratch.path("cache"));
        // The workspace's folder `index` is the only source of packages.
        let index = self.workspace.join("index");
        bash.envs([("PIP_FIND_LINKS", &index), ("UV_FIND_LINKS", &index)])
            .env("PIP_CONFIG_FILE", "/dev/null");
        bash.envs(
            [
                "PIP_NO_INDEX",
                "PIP_DISABLE_PIP_VERSION_CHECK",
                "UV_OFFLINE",
                "UV_NO_CONFIG",
            ]
            .map(|name| (name, "1")),
        );
        bash.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
        if let Some(server) = &self.server {
            bash.env("GITHUB_SERVER_URL", server)
                .env("ACTION_REPOSITORY", "acme/layoutlint");
        }
        let manifest = fs::read_to_string(format!("{CHECKOUT}/action.yml")).unwrap();
        for (name, value) in inputs {
            let mapping = format!(": ${{{{ inputs.{name} }}}}");
            bash.env(
                manifest
                    .lines()
                    .find_map(|line| line.trim().strip_suffix(&mapping))
                    .expect(name),
                value,
            );
        }
        let output = bash.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Run {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        let pair = |line: &str| {
            line.split_once('=')
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .unwrap()
        };
        let outputs: BTreeMap<_, _> = fs::read_to_string(outputs)
            .unwrap()
            .lines()
            .map(pair)
            .collect();
        for name in outputs.keys() {
            assert!(
                manifest.contains(&format!("outputs.{name} }}}}")),
                "action.yml does not pass on {name}"
            );
        }
        assert_eq!(
            outputs.get("exit-code").and_then(|code| code.parse().ok()),
            run.code,
            "{run:?}"
        );
        Step {
            run,
            outputs,
            summary: fs::read_to_string(summary).unwrap(),
        }
    }
}

impl Step {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        Self {
            run: self.run.exits(code),
            ..self
        }
    }

    /// The lines that the runner would act on, less those that stop and resume it.
    fn commands(&self) -> Vec<&str> {
        let (mut found, mut resume) = (Vec::new(), None);
        for line in self
            .run
            .stdout
            .lines()
            .chain(self.run.stderr.lines())
            .map(str::trim_start)
        {
            if resume.is_some() {
                resume.take_if(|token| line == *token);
            } else if let Some(token) = line.strip_prefix("::stop-commands::") {
                resume = Some(format!("::{token}::"));
            } else if line.starts_with("::") || line.contains("##[") {
                found.push(line);
            }
        }
        assert_eq!(resume, None, "commands stay stopped");
        found
    }

    #[track_caller]
    fn gives_up_on(self, culprit: &str) {
        let step = self.exits(2);
        let is_named = matches!(step.commands()[..], [line] if line.starts_with("::error ") && line.contains(culprit));
        assert!(
            is_named,
            "expected one error about `{culprit}`: {:?}",
            step.run
        );
        assert_eq!(step.outputs.len(), 1);
    }
}

#[test]
fn a_broken_wheel_fails_after_one_scan_has_given_every_report() {
    require!(Compiler);
    let job = Job::broken();
    let counting = format!("{}/counting", job.tools);
    executable(
        &counting,
        &format!(r#"echo run >>runs; exec '{BINARY}' "$@""#),
    );
    let inputs = [
        ("wheels", "dist/*.whl"),
        ("sarif", "out/my report.sarif"),
        ("anchor", "setup.py"),
    ];
    let step = job
        .step(&[&inputs[..], &[("binary", "counting")]].concat())
        .exits(1);

    assert_eq!(
        fs::read_to_string(job.workspace.join("runs")).unwrap(),
        "run\n"
    );
    assert_eq!(
        ["errors", "warnings", "notes"].map(|name| &step.outputs[name]),
        ["1", "0", "0"]
    );
    assert!(matches!(step.commands()[..], [line] if line.starts_with("::error file=setup.py,")));
    assert!(step.summary.contains(LIBRARY) && step.run.stdout.contains("error[missing-library]"));
    assert!(step.outputs["sarif"].ends_with("work space/out/my report.sarif"));
    for name in ["json", "markdown", "sarif"] {
        assert!(
            fs::read_to_string(&step.outputs[name])
                .unwrap()
                .contains(LIBRARY)
        );
    }
}

#[test]
fn healthy_wheels_pass() {
    require!(Compiler);
    let step = Job::healthy()
        .lint(&[
            ("wheels", "dist/*.whl"),
            ("resolve", "false"),
            ("probe", "false"),
        ])
        .exits(0);
    assert_eq!(
        ["errors", "sarif"].map(|name| &step.outputs[name]),
        ["0", ""]
    );
    assert!(step.commands().is_empty() && step.summary.contains("no problems"));
}

#[test]
fn what_is_unchecked_is_annotated_and_fails_a_strict_step() {
    require!(Compiler);
    let job = Job::new(&[("dist", sample::importing_wheel().requiring("quill"))]);
    for (strict, code, command) in [("false", 0, "::warning "), ("true", 1, "::error ")] {
        let step = job
            .lint(&[("wheels", "dist"), ("resolve", "false"), ("strict", strict)])
            .exits(code);
        assert_eq!(
            ["errors", "unchecked"].map(|name| &step.outputs[name]),
            ["0", "1"]
        );
        assert!(
            matches!(step.commands()[..], [line] if line.starts_with(command) && line.contains(LIBRARY))
        );
    }
    assert_eq!(
        Job::healthy()
            .lint(&[("wheels", "dist"), ("strict", "true")])
            .exits(0)
            .outputs["unchecked"],
        "0"
    );
}

/// `press` requires `quill`, which only the index has, and cannot reach its library.
fn slim() -> Job {
    let press = sample::package("press", &Elf::needing(&[LIBRARY])).requiring("quill");
    Job::new(&[("dist", press), ("index", sample::library_wheel())])
}

#[test]
fn the_path_alone_fetches_the_requirements() {
    require!(Compiler, Python);
    let manifest = fs::read_to_string(format!("{CHECKOUT}/action.yml")).unwrap();
    let input = manifest.split("\n  resolve:\n").nth(1).unwrap();
    assert!(
        !input
            .lines()
            .take_while(|line| line.starts_with("    "))
            .any(|line| line.contains("default:"))
    );

    let job = slim();
    job.lint(&[("wheels", "dist")])
        .exits(1)
        .run
        .prints(&["unreachable-library"]);
    job.lint(&[("wheels", "dist"), ("resolve", "false")])
        .exits(0);
    fs::write(job.workspace.join("layoutlint.toml"), "resolve = false").unwrap();
    job.lint(&[("wheels", "dist")]).exits(0);
    job.lint(&[("wheels", "dist"), ("resolve", "true")])
        .exits(1);
}

#[test]
fn messages_name_inputs_and_no_flags() {
    require!(Compiler, Python);
    let inputs = [
        ("wheels", "dist"),
        ("resolve", "false"),
        ("strict", "true"),
        ("sarif", "true"),
    ];
    let job = slim();
    let step = job.lint(&inputs).exits(1);
    let sarif: serde_json::Value =
        serde_json::from_slice(&fs::read(&step.outputs["sarif"]).unwrap()).unwrap();
    let gaps = sarif["runs"][0]["invocations"].to_string();
    for text in [
        &step.run.stdout,
        &step.summary,
        &step.commands().concat(),
        &gaps,
    ] {
        assert!(
            text.contains("'with'") && !text.contains(" --") && !text.contains("(--"),
            "{text}"
        );
    }
    assert!(
        step.summary.contains("which 'strict: true' fails")
            && step.summary.contains("('base: IMAGE' puts")
    );

    let contrary = [("wheels", "dist"), ("resolve", "false"), ("extra", "gpu")];
    job.lint(&contrary)
        .gives_up_on("'extra' names requirements to fetch, so it cannot go with 'resolve: false'");
    job.lint(&[("wheels", "dist"), ("fail-on", "fatal")])
        .gives_up_on("for 'fail-on'");
    job.lint(&[("wheels", "dist"), ("resolve", "false"), ("entry", "gone")])
        .gives_up_on("'entry: gone'");
    let probing = [("wheels", "dist"), ("probe", "true"), ("runner", "docker")];
    Job::healthy()
        .lint(&probing)
        .exits(2)
        .run
        .prints(&["'runner: docker' needs an image"]);
}

fn with_inputs_named(report: &str) -> String {
    let scratch = Scratch::new();
    let mut awk = host::command("awk");
    awk.args([
        "-f",
        &format!("{CHECKOUT}/action/name-inputs.awk"),
        &scratch.file("report", report.as_bytes()),
    ]);
    String::from_utf8(awk.env("SEPARATOR", "%0A").output().unwrap().stdout).unwrap()
}

#[test]
fn the_linters_own_flags_are_renamed_and_those_that_it_quotes_are_kept() {
    assert_eq!(
        with_inputs_named(
            "error: no quill; --no-resolve lints without it, as does --with or --extra gpu\n"
        ),
        "error: no quill; 'resolve: false' lints without it, as does 'with' or 'extra: gpu'\n"
    );
    let report = "  in      /app/run (layer 2: RUN ./configure --with x --strict)\n\
        - in: ` /app/run (RUN make --env a) `\n\
        ::error title=layoutlint missing-library::run needs a--base%0Ain: RUN make --base 1%0Ahint: nvcc --driver-mode\n";
    assert_eq!(with_inputs_named(report), report);
}

#[test]
fn the_summary_lists_the_builds() {
    require!(Compiler);
    let build = |python: &str| Wheel {
        tag: format!("{python}-{python}-linux_x86_64"),
        ..sample::library_wheel()
    };
    let step = Job::new(&[("dist", build("cp311")), ("dist", build("cp312"))])
        .lint(&[("wheels", "dist")])
        .exits(0);
    assert!(
        ["cp311-cp311", "cp312-cp312"]
            .iter()
            .all(|tag| step.summary.contains(tag)),
        "{}",
        step.summary
    );
}

#[test]
fn an_image_is_linted_as_it_is_deployed() {
    require!(Compiler);
    let job = Job::new(&[]);
    let image = Service::new("python3 web.py")
        .file("web.py", "")
        .file("my worker.py", "import queues")
        .layout(&job.scratch);
    let worker = ("cmd", "python3 'my worker.py'");
    for (inputs, code) in [
        (&[][..], 0),
        (&[worker], 1),
        (&[worker, ("mount", "/etc/shop\n/srv/queues\n")], 0),
        (&[("entrypoint", "python3"), ("cmd", "-m web")], 0),
        (&[("entrypoint", "python2")], 1),
        (&[("workdir", "/usr")], 1),
        (&[("user", "1000")], 0),
        (&[("user", "nemo")], 1),
    ] {
        job.lint(&[&[("image", image.as_str())], inputs].concat())
            .exits(code);
    }
    job.lint(&[("image", &image), ("mount", "data:/data")])
        .gives_up_on("expected an absolute path");
}

#[test]
fn an_image_is_linted_with_the_options_given() {
    require!(Compiler);
    let job = Job::new(&[]);
    let aside = Files::new().file("mnt/my extra/libquill.so.2", sample::library());
    let image = sample::broken_image().layer(aside).layout(&job.scratch);
    let lint = |more: &[(&str, &str)]| job.lint(&[&[("image", image.as_str())], more].concat());
    let env = ("env", "A=b c\nLD_LIBRARY_PATH=/mnt/my extra\n");
    lint(&[
        ("platform", "linux/amd64"),
        ("driver", "535"),
        ("entry", sample::PROGRAM),
    ])
    .exits(1);
    assert_eq!(lint(&[env]).exits(0).outputs["warnings"], "1");
    lint(&[env, ("resolve", "false")]).exits(0);
    lint(&[env, ("gpu-host", "gke")]).exits(0);
    lint(&[env, ("cpu", "x86-64-v2\ngraviton2")]).exits(0);
    lint(&[env, ("max-size", "1GB")]).exits(0);
    lint(&[("max-size", "500M")]).gives_up_on("400MiB");
    lint(&[("cpu", "haswel")]).gives_up_on("haswell");
    lint(&[("gpu-host", "cloud")]).gives_up_on("toolkit, gke, apptainer");
    lint(&[env, ("fail-on", "warning")]).exits(1);
    assert_eq!(
        lint(&[("fail-on", "never")]).exits(0).outputs["errors"],
        "1"
    );
    lint(&[("ignore", "load-order\nunreachable-library")]).exits(0);
    lint(&[(
        "config",
        &job.scratch.file("own.toml", b"fail-on = 'never'"),
    )])
    .exits(0);
    lint(&[("baseline", "absent.json")]).gives_up_on("absent.json");
}

#[test]
fn paths_may_hold_spaces_brackets_and_a_leading_dash() {
    require!(Compiler);
    let press = sample::importing_wheel().requiring("quill");
    let job = Job::new(&[
        ("-my dist/cp38", press),
        ("deps [old]", sample::library_wheel()),
    ]);
    let step = job
        .lint(&[
            ("wheels", "\n  -my dist/**/*.whl \r\n\n"),
            ("with", "deps [old]"),
        ])
        .exits(0);
    assert!(step.summary.contains("2 binaries"), "{}", step.summary);
}

#[test]
fn wrong_inputs_are_named() {
    require!(Compiler);
    let job = Job::broken();
    job.lint(&[]).gives_up_on("give wheels or image");
    job.lint(&[("wheels", "dist/*.whl\nwheelhouse/*.whl")])
        .gives_up_on("nothing matches 'wheelhouse/*.whl'");
    job.lint(&[("image", "./app.tar"), ("resolve", "true")])
        .gives_up_on("wheels only");
    let cases = [
        ("image", "./app.tar", "not both"),
        ("with", "deps/*.whl", "nothing matches"),
        ("probe", "yes", "probe: expected true or false"),
        ("resolve", "newest", "resolve: expected"),
        ("fail-on", "fatal", "fatal"),
        ("driver", "535\n550", "driver: expected one line"),
        ("binary", "./absent", "absent"),
    ];
    for (name, value, culprit) in cases {
        job.lint(&[("wheels", "dist"), (name, value)])
            .gives_up_on(culprit);
    }
}

#[test]
fn an_input_is_never_code_an_option_or_a_workflow_command() {
    require!(Compiler);
    let job = Job::broken();
    let code = "$(touch ran)`touch ran`\"; touch ran; '; touch ran #\r::warning::forged";
    let names = "wheels with entry env ignore config baseline fail-on driver probe resolve sarif version binary";
    for name in names.split(' ') {
        let step = job.step(&[("wheels", "dist"), (name, code)]);
        assert!(!job.workspace.join("ran").exists(), "{name} was run");
        assert!(!step.run.stdout.contains('\r'), "{name}: {:?}", step.run);
        assert!(
            !step
                .commands()
                .iter()
                .any(|line| line.starts_with("::warning")),
            "{name}: {:?}",
            step.run
        );
    }
    job.lint(&[("wheels", "dist"), ("ignore", "--fail-on=never")])
        .gives_up_on("--fail-on=never");
}

#[test]
fn the_probe_adds_to_the_summary_and_can_fail_the_step() {
    require!(Compiler, Python);
    let inputs = [("wheels", "dist"), ("probe", "true"), ("fail-on", "never")];
    assert_eq!(
        Job::healthy().lint(&inputs).exits(0).outputs["probe-failures"],
        "0"
    );
    let job = Job::broken();
    let step = job.lint(&inputs).exits(1);
    assert_ne!(step.outputs["probe-failures"], "0");
    assert!(
        step.summary.contains("## layoutlint:") && step.summary.contains("## layoutlint probe:")
    );
    assert!(Path::new(&step.outputs["probe-json"]).is_file());
}

fn archive_name() -> String {
    format!(
        "layoutlint-{}-{}-linux.tar.gz",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    )
}

/// A release archive, whose command leaves the file `downloaded` behind.
fn archive() -> Vec<u8> {
    let script = format!("#!/bin/sh\ntouch downloaded; exec '{BINARY}' \"$@\"\n");
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(script.len() as u64);
    header.set_mode(0o755);
    header.set_uid(0);
    header.set_gid(0);
    tar.append_data(&mut header, "layoutlint", script.as_bytes())
        .unwrap();
    oci::gzip(&tar.into_inner().unwrap())
}

/// A job whose action has a release with these files.
fn released(assets: Vec<(String, Vec<u8>)>) -> Job {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Some(format!("http://{}", listener.local_addr().unwrap()));
    let folder = concat!(
        "/acme/layoutlint/releases/download/v",
        env!("CARGO_PKG_VERSION")
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let asset = assets
                .iter()
                .find(|(name, _)| request.starts_with(&format!("GET {folder}/{name} ")));
            let (status, body) = asset.map_or((404, &[][..]), |(_, body)| (200, body));
            let head = format!(
                "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), body].concat()).ok();
        }
    });
    Job {
        server,
        ..Job::healthy()
    }
}

fn checksums(name: &str, content: &[u8]) -> (String, Vec<u8>) {
    let lines = format!(
        "{}  other.whl\n{}  {name}\n",
        "0".repeat(64),
        hex::encode(Sha256::digest(content))
    );
    ("SHA256SUMS".to_owned(), lines.into_bytes())
}

#[test]
fn the_release_of_its_own_version_is_downloaded() {
    require!(Compiler);
    let job = released(vec![
        (archive_name(), archive()),
        checksums(&archive_name(), &archive()),
    ]);
    job.step(&[("wheels", "dist"), ("sha256", &"1".repeat(64))])
        .gives_up_on("checksum mismatch");
    assert!(!job.workspace.join("downloaded").exists());
    job.step(&[("wheels", "dist")]).exits(0);
    assert!(job.workspace.join("downloaded").exists() && !job.has_built());
    job.step(&[
        ("wheels", "dist"),
        ("sha256", &hex::encode(Sha256::digest(archive()))),
    ])
    .exits(0);
}

#[test]
fn a_wrong_or_absent_checksum_is_fatal() {
    require!(Compiler);
    for sums in [
        Some(checksums(&archive_name(), b"other")),
        Some(checksums("other.tar.gz", &archive())),
        None,
    ] {
        let job = released(
            [(archive_name(), archive())]
                .into_iter()
                .chain(sums)
                .collect(),
        );
        job.step(&[("wheels", "dist")]).gives_up_on("checksum");
        assert!(!job.workspace.join("downloaded").exists() && !job.has_built());
    }
}

#[test]
fn without_a_release_it_builds_its_checkout_unless_a_version_was_named() {
    require!(Compiler);
    let job = released(Vec::new());
    job.step(&[("wheels", "dist"), ("version", "v9.8.7")])
        .gives_up_on("version 9.8.7: cannot download");
    assert!(!job.has_built());
    for (job, version) in [(job, ""), (Job::healthy(), ""), (Job::healthy(), "source")] {
        job.step(&[("wheels", "dist"), ("version", version)])
            .exits(0);
        assert!(job.has_built());
    }
}
