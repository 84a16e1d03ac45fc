//! Tests against a real Docker engine, which `.ci/docker` runs. They pull nothing.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr
)]

#[allow(dead_code, unused_macros)]
#[macro_use]
#[path = "../cli/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard};

use support::Scratch;
use support::elf::Elf;
use support::files::Files;
use support::home::Home;
use support::image::Image;
use support::linter::{Report, layoutlint};
use support::oci::Packed;
use support::sample::{LIBRARY, PROGRAM, broken_image, healthy_image};

fn docker(args: &[&str]) -> String {
    let output = Command::new("docker")
        .args(args)
        .output()
        .expect("docker is installed");
    assert!(
        output.status.success(),
        "docker {args:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The tests compare what the engine holds before and after, so they take turns.
fn take_turn() -> MutexGuard<'static, ()> {
    static ENGINE: Mutex<()> = Mutex::new(());
    ENGINE
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn containers_and_images() -> BTreeSet<String> {
    let containers = docker(&["ps", "--all", "--format", "{{.Names}}"]);
    let images = docker(&[
        "images",
        "--all",
        "--format",
        "{{.Repository}}:{{.Tag}} {{.ID}}",
    ]);
    containers
        .lines()
        .chain(images.lines())
        .map(str::to_owned)
        .collect()
}

/// The name of an image that stays in the engine until this is dropped.
struct Loaded(String);

impl Loaded {
    fn new(image: &Image, scratch: &Scratch) -> Self {
        let name = format!("layoutlint-test-{}:latest", std::process::id());
        let mut files = Packed::new(image).old_docker_archive();
        let (_, listing) = files
            .0
            .pop()
            .filter(|(path, _)| path == "manifest.json")
            .unwrap();
        let support::files::Node::File(listing) = listing else {
            panic!("manifest.json is a file")
        };
        let files = files.file(
            "manifest.json",
            String::from_utf8_lossy(&listing).replace("sample:latest", &name),
        );
        docker(&["load", "--input", &scratch.file("image.tar", &files.tar())]);
        Self(name)
    }

    /// The prefix keeps layoutlint from ever asking a registry.
    fn argument(&self) -> String {
        format!("docker-daemon:{}", self.0)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let _ = Command::new("docker")
            .args(["rmi", "--force", &self.0])
            .output();
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn an_image_in_the_engine_has_the_findings_of_its_layout() {
    require!(Compiler);
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let findings = |report: &Report| -> Vec<_> {
        report
            .findings
            .iter()
            .map(|finding| (finding.fingerprint.clone(), finding.message.clone()))
            .collect()
    };
    for (image, problems) in [(broken_image(), 1), (healthy_image(), 0)] {
        let loaded = Loaded::new(&image, &scratch);
        let from_layout = layoutlint(&["image", &image.layout(&scratch)]).report();
        assert_eq!(
            from_layout.problems().len(),
            problems,
            "{}",
            from_layout.summary()
        );
        for name in [loaded.argument(), loaded.0.clone()] {
            let from_engine = layoutlint(&["image", &name]).report();
            assert_eq!(findings(&from_engine), findings(&from_layout));
            assert_eq!(from_engine.elf_files, from_layout.elf_files);
        }
    }
}

/// As GitLab's docker-in-docker sets it up. socat stands before the engine, and lets in only a client with a certificate.
#[test]
#[ignore = "needs a Docker engine"]
fn an_engine_is_reached_over_tls() {
    require!(Compiler);
    let (_turn, scratch, home) = (take_turn(), Scratch::new(), Home::new());
    let loaded = Loaded::new(&healthy_image(), &scratch);
    home.certify(&["server", "cert"]);
    let listen =
        "OPENSSL-LISTEN:0,bind=127.0.0.1,fork,cafile=ca.pem,cert=server.pem,key=server.key";
    let mut socat = Command::new("socat");
    socat.current_dir(home.path("")).args([
        "-d",
        "-d",
        listen,
        "UNIX-CONNECT:/var/run/docker.sock",
    ]);
    let mut socat = socat
        .stderr(Stdio::piped())
        .spawn()
        .expect("socat is installed");
    let mut log = BufReader::new(socat.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let listening = log.find(|line| line.contains("listening on")).unwrap();
    let linter = home
        .image(&loaded.argument())
        .env(
            "DOCKER_HOST",
            &format!("tcp://{}", listening.rsplit(' ').next().unwrap()),
        )
        .env("DOCKER_TLS_VERIFY", "1")
        .env("DOCKER_CERT_PATH", &home.path(""));
    let without_key = linter.clone().run();
    std::fs::rename(home.path("cert.key"), home.path("key.pem")).unwrap();
    let with_key = linter.clone().run();
    home.certify(&[]);
    let with_other_authority = linter.run();
    socat.kill().and_then(|()| socat.wait()).unwrap();
    without_key.gives_up_on("the engine at tcp://127.0.0.1");
    with_key.exits(0).prints(&["no problems"]);
    with_other_authority.gives_up_on("certificate");
}

fn probe_leaves_nothing(target: &str, code: i32, words: &str) {
    let before = containers_and_images();
    layoutlint(&["probe", "--runner", "docker", target])
        .run()
        .exits(code)
        .prints(&[words, " 0 disagreements"]);
    assert_eq!(containers_and_images(), before);
}

fn cases() -> [(Image, i32, String); 2] {
    let refusal = format!("{LIBRARY}: cannot open shared object file");
    [
        (broken_image(), 1, refusal),
        (healthy_image(), 0, "0 failed".to_owned()),
    ]
}

#[test]
#[ignore = "needs a Docker engine"]
fn the_docker_runner_probes_an_image_in_the_engine() {
    require!(Compiler);
    let (_turn, scratch) = (take_turn(), Scratch::new());
    for (image, code, words) in cases() {
        let loaded = Loaded::new(&image, &scratch);
        probe_leaves_nothing(&loaded.argument(), code, &words);
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn the_docker_runner_probes_a_layout() {
    require!(Compiler);
    let (_turn, scratch) = (take_turn(), Scratch::new());
    for (image, code, words) in cases() {
        probe_leaves_nothing(&image.layout(&scratch), code, &words);
    }
}

/// Builds what `fix` prints for the image, and runs the result.
fn build_and_run(broken: &Loaded, context: &Scratch, workshop: &str) -> String {
    let lines = layoutlint(&["fix", "--format=dockerfile", &broken.argument()])
        .run()
        .exits(0)
        .stdout;
    assert!(lines.contains(" AS layoutlint-fixes"), "{lines}");
    let mended = Loaded(broken.0.replace(":latest", ":mended"));
    let folder = context.folder(
        "context",
        &Files::new().file("Dockerfile", lines.replace("debian:stable-slim", workshop)),
    );
    docker(&[
        "build",
        "--network=none",
        "--force-rm",
        "--tag",
        &mended.0,
        &folder,
    ]);
    docker(&["run", "--rm", "--network=none", &mended.0]);
    layoutlint(&["image", &mended.argument()])
        .report()
        .assert_clean();
    docker(&["inspect", "--format", "{{.Config.User}}", &mended.0])
}

/// `.ci/docker` makes the image that `LAYOUTLINT_DEBIAN` names. Its apt finds patchelf in a folder of its own.
#[test]
#[ignore = "needs a Docker engine"]
fn the_dockerfile_builds_as_printed_for_a_user_and_without_a_shell() {
    require!(Compiler);
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let debian = std::env::var("LAYOUTLINT_DEBIAN").expect("LAYOUTLINT_DEBIAN names an image");
    let files = Files::new()
        .file(&PROGRAM[1..], Elf::needing(&[LIBRARY]).program())
        .file(&format!("opt/quill/{LIBRARY}"), support::sample::library());
    let shell_less = Loaded::new(
        &Image::new(&[PROGRAM]).layer(files.clone().with_parents()),
        &scratch,
    );
    assert_eq!(build_and_run(&shell_less, &scratch, &debian), "\n");

    let steps = format!("FROM {debian}\nCOPY opt /opt\nUSER nobody\nCMD [\"{PROGRAM}\"]\n");
    let as_user = Loaded(shell_less.0.replace("-test-", "-user-"));
    docker(&[
        "build",
        "--force-rm",
        "--tag",
        &as_user.0,
        &scratch.folder("context", &files.file("Dockerfile", steps)),
    ]);
    assert_eq!(build_and_run(&as_user, &scratch, &debian), "nobody\n");
}
