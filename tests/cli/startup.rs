//! The image's command, its user and its scripts. The probe runs each for real, and must agree.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, Severity, layoutlint};
use crate::support::oci::Packed;
use crate::support::sample::{self, LIBRARY, PROGRAM};

/// A shell, and a program whose library lies in /opt/quill, where it does not look.
fn astray() -> Files {
    Files::new()
        .file("bin/sh", std::fs::read("/bin/sh").unwrap())
        .file(&PROGRAM[1..], Elf::needing(&[LIBRARY]).program())
        .file(&format!("opt/quill/{LIBRARY}"), sample::library())
}

fn packed(files: Files, settings: Value) -> Packed {
    let mut packed = Packed::new(&Image::new(&[PROGRAM]).layer(files.with_parents()));
    packed.config["config"] = settings;
    packed
}

#[track_caller]
fn lint_and_probe(image: &Packed) -> Report {
    let scratch = Scratch::new();
    let layout = image.layout(&scratch);
    let report = layoutlint(&["image", &layout]).report();
    let fails = report
        .findings
        .iter()
        .any(|finding| finding.severity == Severity::Error);
    layoutlint(&["probe", "--all", &layout])
        .run()
        .exits(fails.into())
        .prints(&["start the command", " 0 disagreements"]);
    report
}

fn started_by(script: &str) -> Packed {
    packed(
        astray().file("start", script),
        json!({ "Entrypoint": ["/start"], "Cmd": [PROGRAM] }),
    )
}

#[test]
fn a_path_that_the_start_up_script_sets_is_no_finding() {
    require!(Compiler, Sandbox, PlainShell);
    for body in [
        "for d in /opt/q*; do export LD_LIBRARY_PATH=$d; done\nexec \"$@\"",
        "cd /opt/press/bin && LD_LIBRARY_PATH=../../quill exec ./typeset",
    ] {
        lint_and_probe(&started_by(&format!("#!/bin/sh\n{body}\n"))).assert_clean();
    }
    lint_and_probe(&started_by(
        "#!/bin/sh\nLD_LIBRARY_PATH=/opt/quill\nexec \"$@\"\n",
    ))
    .assert_only("unreachable-library", LIBRARY);
}

#[test]
fn the_images_own_shell_decides_whether_pipefail_stops_a_script() {
    require!(Compiler, Sandbox, PlainShell);
    let script = "#!/bin/sh\nset -eo pipefail\nexport LD_LIBRARY_PATH=/opt/quill\nexec \"$@\"\n";
    let report = lint_and_probe(&started_by(script));
    assert!(report.unchecked.is_empty(), "{:?}", report.unchecked);
}

#[test]
fn an_empty_file_has_no_size() {
    require!(Compiler, Sandbox, PlainShell);
    let script = "#!/bin/sh\n[ -s /full.dat ] && [ ! -s /empty.dat ] && export LD_LIBRARY_PATH=/opt/quill\nexec \"$@\"\n";
    let files = astray()
        .file("start", script)
        .file("full.dat", "text")
        .file("empty.dat", "");
    lint_and_probe(&packed(
        files,
        json!({ "Entrypoint": ["/start"], "Cmd": [PROGRAM] }),
    ))
    .assert_clean();
}

#[test]
fn the_probe_starts_no_command_that_would_shed_its_agent() {
    require!(Compiler, Sandbox, PlainShell);
    let scratch = Scratch::new();
    let image =
        started_by("#!/bin/sh\nunset LD_PRELOAD\nexport LD_LIBRARY_PATH=/opt/quill\nexec \"$@\"\n");
    layoutlint(&["probe", "--all", &image.layout(&scratch)])
        .run()
        .exits(0)
        .prints(&["script changes LD_PRELOAD"]);
}

#[test]
fn a_script_that_cannot_start_is_told_by_its_cause() {
    require!(Compiler, Sandbox, PlainShell);
    let start = |script: &str| {
        packed(
            Files::new()
                .file("bin/sh", std::fs::read("/bin/sh").unwrap())
                .file("start", script),
            json!({ "Cmd": ["/start"] }),
        )
    };
    for (script, rule, name) in [
        ("#!/bin/sh\r\ntrue\r\n", "missing-interpreter", "/bin/sh"),
        ("#!/bin/bash\ntrue\n", "missing-interpreter", "/bin/bash"),
        ("true\n", "cannot-start", "/start"),
        ("#!/bin/sh\nexec serve\n", "cannot-start", "serve"),
    ] {
        assert_eq!(
            lint_and_probe(&start(script))
                .assert_only(rule, name)
                .severity,
            Severity::Error
        );
    }
}

/// Only root and the group 7 may enter /opt/quill.
fn with_closed_folder(files: Files) -> Packed {
    let image = Image::new(&[PROGRAM]).layer(files.with_parents());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Directory);
    header.set_size(0);
    header.set_mode(0o750);
    header.set_uid(0);
    header.set_gid(7);
    let mut closed = tar::Builder::new(Vec::new());
    closed
        .append_data(&mut header, "opt/quill/", &[][..])
        .unwrap();
    let tars: Vec<_> = image
        .layers
        .iter()
        .map(Files::tar)
        .chain([closed.into_inner().unwrap()])
        .collect();
    Packed::from_tars(&image, tars)
}

#[test]
fn the_images_user_needs_leave_to_enter_a_folder() {
    require!(Compiler, Sandbox);
    let files = astray().file(
        &PROGRAM[1..],
        Elf::needing(&[LIBRARY]).runpath("/opt/quill").program(),
    );
    let run_as = |user: &str| {
        let mut packed = with_closed_folder(files.clone());
        packed.config["config"]["User"] = user.into();
        packed
    };
    lint_and_probe(&run_as("1000:1000")).assert_only("unreachable-library", LIBRARY);
    lint_and_probe(&run_as("1000:7")).assert_clean();
    let scratch = Scratch::new();
    let lines = layoutlint(&[
        "fix",
        "--format=dockerfile",
        &run_as("1000").layout(&scratch),
    ])
    .run();
    lines.prints(&["USER 0\nRUN chmod a+rx /opt/quill\nUSER 1000\n"]);
    layoutlint(&["image", &run_as("nemo").layout(&scratch)])
        .report()
        .assert_only("cannot-start", "nemo");
}

#[test]
fn a_script_may_write_only_where_its_user_may_or_in_a_volume() {
    require!(Compiler, PlainShell);
    let lint = |volumes: Value| {
        let script = "#!/bin/sh\nset -e\nexport LD_LIBRARY_PATH=/opt/quill\necho 1 > /opt/press/pid\nexec \"$@\"\n";
        let mut image = started_by(script);
        image.config["config"]["User"] = json!("1000");
        image.config["config"]["Volumes"] = volumes;
        layoutlint(&["image", &image.layout(&Scratch::new())]).run()
    };
    lint(json!({})).exits(1).prints(&[
        "error[cannot-start]: start needs /opt/press/pid, which its user may not write",
        "the user 1000 may not write to /opt/press (mode 755, owner 0:0)",
    ]);
    lint(json!({ "/opt/press": {} })).exits(0);
}

#[test]
fn a_script_can_switch_the_user_and_open_its_way() {
    require!(Compiler, PlainShell);
    let lint = |preparation: &str| {
        let idle = || Elf::needing(&[]).program();
        let files = astray().file(
            &PROGRAM[1..],
            Elf::needing(&[LIBRARY]).runpath("/opt/quill").program(),
        );
        let files = files.file("bin/gosu", idle()).file("bin/chown", idle());
        let script = format!("#!/bin/sh\n{preparation}\nexec gosu 1000:1000 \"$@\"\n");
        let mut packed = with_closed_folder(files.file("start", script));
        packed.config["config"] = json!({ "Entrypoint": ["/start"], "Cmd": [PROGRAM] });
        layoutlint(&["image", &packed.layout(&Scratch::new())]).report()
    };
    assert_eq!(
        lint("")
            .assert_only("unreachable-library", LIBRARY)
            .severity,
        Severity::Error
    );
    lint("chown -R 1000 /opt").assert_clean();
}

#[test]
fn a_program_that_only_came_with_a_library_may_lack_the_systems_own() {
    require!(Compiler);
    let lint = |command: &str| {
        let record =
            json!({ "name": "tk", "version": "8.6.13", "files": ["bin/wish8.6"] }).to_string();
        let files = Files::new()
            .file("bin/sh", std::fs::read("/bin/sh").unwrap())
            .file("opt/conda/bin/wish8.6", Elf::needing(&[LIBRARY]).program())
            .file("opt/conda/conda-meta/tk-8.6.13-0.json", record);
        layoutlint(&[
            "image",
            &packed(files, json!({ "Cmd": [command] })).layout(&Scratch::new()),
        ])
        .report()
    };
    assert_eq!(lint("/bin/sh").findings[0].severity, Severity::Note);
    assert_eq!(
        lint("/opt/conda/bin/wish8.6").findings[0].severity,
        Severity::Error
    );
}

#[test]
fn a_wrapper_speaks_for_its_program() {
    require!(Compiler);
    let wrapper =
        "#!/bin/sh\nLD_LIBRARY_PATH=${0%/*}/../opt/quill exec /opt/press/bin/typeset \"$@\"\n";
    let (scratch, image) = (
        Scratch::new(),
        Image::new(&["/bin/sh"]).layer(astray().file("bin/typeset", wrapper).with_parents()),
    );
    layoutlint(&["image", &image.root(&scratch)])
        .report()
        .assert_clean();
}

#[test]
fn a_python_launcher_speaks_for_its_program() {
    require!(Compiler);
    let lint = |folder: &str| {
        let launcher = format!(
            "import os\ndef main():\n    here = os.path.dirname(__file__)\n    os.execve(here + '/run', [], dict(os.environ, LD_LIBRARY_PATH=here + '/{folder}'))\n"
        );
        let files = Files::new()
            .file("press/__init__.py", launcher)
            .file("press/run", Elf::needing(&[LIBRARY]).program())
            .file(&format!("press/lib/{LIBRARY}"), sample::library())
            .file(
                "press-1.0.dist-info/entry_points.txt",
                "[console_scripts]\npress = press:main\n",
            );
        let scratch = Scratch::new();
        layoutlint(&[
            "wheel",
            &crate::support::wheel::Wheel::new("press", files).write(&scratch),
        ])
        .report()
    };
    lint("lib").assert_clean();
    lint("lib64").assert_only("unreachable-library", LIBRARY);
}

fn with_python(files: Files) -> Files {
    files
        .file("usr/bin/python3.11", Elf::default().program())
        .file(
            "usr/lib/python3.11/site-packages/press-1.0.dist-info/METADATA",
            "Name: press\nVersion: 1.0\n",
        )
        .file(
            "usr/lib/python3.11/site-packages/press-1.0.dist-info/entry_points.txt",
            "[console_scripts]\npress = press:main\n",
        )
}

#[test]
fn the_module_that_python_is_to_run_is_followed() {
    require!(Compiler);
    let lint = |arguments: &[&str]| {
        let files = Files::new()
            .file(
                "app/serve.py",
                "import ctypes\nctypes.CDLL('libgone.so.1')\n",
            )
            .file("app/idle.py", "");
        let (scratch, words) = (Scratch::new(), [&["python3.11"], arguments].concat());
        layoutlint(&[
            "image",
            &packed(
                with_python(files),
                json!({ "Cmd": words, "WorkingDir": "/app" }),
            )
            .layout(&scratch),
        ])
        .report()
    };
    for arguments in [
        &["-um", "serve"][..],
        &["serve.py"],
        &["--check-hash-based-pycs", "never", "serve.py"],
        &["-c", "import serve"],
    ] {
        lint(arguments).assert_only("missing-library", "libgone.so.1");
    }
    lint(&["-m", "idle"]).assert_clean();
    lint(&["-m", "server"]).assert_only("cannot-start", "server");
}

#[test]
fn venvs_and_console_scripts_need_their_python() {
    require!(Compiler);
    let lint = |files: Files| {
        let scratch = Scratch::new();
        layoutlint(&[
            "image",
            &packed(with_python(files), json!({})).layout(&scratch),
        ])
        .report()
    };
    let venv = |version: &str, python: &str| {
        let files = Files::new()
            .file("venv/pyvenv.cfg", "home = /usr/bin\n")
            .symlink("venv/bin/python", python);
        lint(files.folder(&format!("venv/lib/python{version}/site-packages/")))
    };
    venv("3.11", "/usr/bin/python3.11").assert_clean();
    venv("3.11", "/usr/local/bin/python3.11").assert_only("missing-interpreter", "python3.11");
    venv("3.10", "/usr/bin/python3.11").assert_only("missing-interpreter", "python3.10");
    lint(Files::new().file("usr/bin/press", "#!/usr/bin/python3.11\n")).assert_clean();
    lint(Files::new().file("usr/bin/press", "#!/build/bin/python\n"))
        .assert_only("missing-interpreter", "/build/bin/python");
}

#[test]
fn a_release_may_not_lose_its_command() {
    require!(Compiler);
    let (scratch, files) = (
        Scratch::new(),
        Files::new().file(&PROGRAM[1..], Elf::default().program()),
    );
    let [with, without] = [json!({ "Cmd": [PROGRAM] }), json!({})]
        .map(|own| packed(files.clone(), own).layout(&scratch));
    layoutlint(&["diff", &with, &without])
        .report()
        .assert_only("cannot-start", "ENTRYPOINT");
    layoutlint(&["diff", &without, &with])
        .report()
        .assert_clean();
}

#[test]
fn an_environment_is_activated_and_its_paths_are_relative() {
    require!(Compiler);
    let (scratch, files) = (Scratch::new(), astray().folder("conda-meta/"));
    layoutlint(&["env", &scratch.folder("env", &files)])
        .run()
        .exits(1)
        .prints(&["in      opt/press/bin/typeset", "found   opt/quill/"]);
    let files = files.file(
        "etc/conda/activate.d/quill.sh",
        "export LD_LIBRARY_PATH=$CONDA_PREFIX/opt/quill\n",
    );
    let prefix = scratch.folder("env", &files);
    layoutlint(&["env", &prefix]).report().assert_clean();
    layoutlint(&["env", &prefix, "--env=LD_LIBRARY_PATH="])
        .report()
        .assert_only("unreachable-library", LIBRARY);
}
