//! Runs what `fix` prints, and asks the real loader and a second lint whether it helped.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::recipes::check_each;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Report, layoutlint};
use crate::support::loader::{self, Env};
use crate::support::recipe::{Recipe, Subject, Twin};
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::wheel::{self, Wheel};
use crate::support::{Scratch, host};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

fn fix(args: &[impl AsRef<str>], format: &str) -> String {
    layoutlint(&["fix", "--format", format])
        .args(args)
        .run()
        .exits(0)
        .stdout
}

/// The checked fixes of the one finding of `rule`, best first.
fn checked(command: &str, args: &[impl AsRef<str>], rule: &str) -> Vec<String> {
    let report: Value = layoutlint(&[command, "--format", "json"])
        .args(args)
        .run()
        .json();
    let finding = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["rule"] == rule);
    let fixes = finding.unwrap_or_else(|| panic!("no {rule} in {report:#}"))["fixes"]
        .as_array()
        .unwrap();
    fixes
        .iter()
        .filter(|fix| fix["checked"] == true)
        .map(|fix| fix["text"].as_str().unwrap().to_owned())
        .collect()
}

/// Each file's bytes and each link's target.
fn contents(folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        match fs::read_link(&path) {
            Ok(target) => drop(all.insert(path, target.into_os_string().into_encoded_bytes())),
            Err(_) if path.is_dir() => all.append(&mut contents(path)),
            Err(_) => drop(all.insert(path.clone(), fs::read(path).unwrap())),
        }
    }
    all
}

fn run_twice(script: &str, root: &str) {
    let scratch = Scratch::new();
    let file = scratch.file("fix.sh", script.as_bytes());
    let run = || {
        let shell = host::on_path("dash").unwrap_or_else(|| "sh".into());
        host::succeed(
            host::command(shell)
                .args([&file, root])
                .current_dir(Path::new(&file).parent().unwrap()),
        );
        let mut all = contents(root);
        // It holds inode numbers and times.
        all.retain(|path, _| !path.ends_with("aux-cache"));
        all
    };
    let (first, second) = (run(), run());
    let changed: Vec<_> = first
        .keys()
        .chain(second.keys())
        .filter(|path| first.get(*path) != second.get(*path))
        .collect();
    assert!(
        changed.is_empty(),
        "the second run changes {changed:?}:\n{script}"
    );
    assert_eq!(
        contents(Path::new(&file).parent().unwrap()).len(),
        1,
        "it writes to the working folder:\n{script}"
    );
}

/// Runs each `RUN` line as a builder would, with `shell` as /bin/sh, and returns what `ENV` lines set.
fn build(dockerfile: &str, shell: impl Fn() -> Command) -> Env {
    let mut env = Env::new();
    for line in dockerfile
        .replace(" \\\n", " ")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match line.split_once(' ').unwrap() {
            ("RUN", command) => match serde_json::from_str::<Vec<String>>(command) {
                Ok(words) => host::succeed(shell().args(&words[1..])),
                Err(_) => host::succeed(shell().args(["-c", command])),
            },
            ("ENV", setting) => {
                let (key, value) = setting.split_once('=').unwrap();
                env.insert(key.to_owned(), value.trim_matches('"').to_owned());
            }
            _ => panic!("no instruction: {line}"),
        }
    }
    env
}

/// The host's shell and tools, with the `/opt` of `root`.
fn shell_in(root: &str) -> Command {
    let mut bwrap = host::command("bwrap");
    bwrap.args([
        "--unshare-all",
        "--dev",
        "/dev",
        "--chdir",
        "/",
        "--bind",
        &format!("{root}/opt"),
        "/opt",
    ]);
    for folder in ["/usr", "/bin", "/lib", "/lib64", "/etc"] {
        bwrap.args(["--ro-bind-try", folder, folder]);
    }
    bwrap.arg("/bin/sh");
    bwrap
}

/// The wheels as they now stand in `site`. A new file goes to the wheel that has files in its folder.
fn repacked(wheels: &[Wheel], site: &str, scratch: &Scratch) -> Vec<String> {
    let installed = contents(site);
    let repack = |wheel: &Wheel| {
        let mut new = Wheel {
            files: Files::new(),
            requires: Vec::new(),
            ..wheel.clone()
        };
        let info = format!(
            "{}-{}.dist-info/METADATA",
            wheel.name.replace('-', "_"),
            wheel.version
        );
        let metadata = fs::read_to_string(format!("{site}/{info}")).unwrap();
        new.requires.extend(
            metadata
                .lines()
                .filter_map(|line| line.strip_prefix("Requires-Dist: "))
                .map(Into::into),
        );
        for path in installed.keys() {
            let name = path.strip_prefix(site).unwrap();
            if wheel
                .files
                .0
                .iter()
                .any(|(own, _)| Path::new(own).parent() == name.parent())
            {
                new.files = new
                    .files
                    .file(name.to_str().unwrap(), fs::read(path).unwrap());
            }
        }
        new.write(scratch)
    };
    wheels.iter().map(repack).collect()
}

fn lint_again(twin: &Twin, folder: &str) -> Report {
    let scratch = Scratch::new();
    let linter = match &twin.subject {
        Subject::Image(image) => image
            .env
            .iter()
            .fold(layoutlint(&["rootfs", folder]), |linter, (key, value)| {
                linter.args(&["--env", &format!("{key}={value}")])
            }),
        Subject::Wheels { wheels, .. } => {
            layoutlint(&["wheel"]).args(&repacked(wheels, folder, &scratch))
        }
    };
    linter.args(&twin.args).report()
}

#[track_caller]
fn assert_runs(output: &std::process::Output, script: &str) {
    assert!(
        output.status.success(),
        "{}\nafter:\n{script}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[track_caller]
fn assert_mended(recipe: &Recipe, twin: &Twin, folder: &str, script: &str) {
    assert_runs(
        &twin.run_in(
            folder,
            &Env::from([(LIBRARY_PATH.to_owned(), String::new())]),
        ),
        script,
    );
    assert_runs(&twin.run_in(folder, &Env::new()), script);
    let (before, after) = (twin.lint(), lint_again(twin, folder));
    for left in after.problems() {
        let is_old = before
            .problems()
            .iter()
            .any(|old| old.rule == left.rule && old.names == left.names);
        assert!(
            is_old && left.rule != recipe.expect.rule,
            "{}\nafter:\n{script}",
            after.summary()
        );
    }
}

/// Whether anything but comments stands below the recipe's finding.
fn has_commands(recipe: &Recipe, script: &str) -> bool {
    let mut blocks = script
        .split("\n\n")
        .filter(|block| block.contains(&format!("[{}]: ", recipe.expect.rule)));
    blocks.any(|block| block.lines().any(|line| !line.starts_with('#')))
}

#[test]
fn the_script_mends_each_recipe_that_has_a_checked_fix() {
    require!(Compiler, Sandbox, Python, Patchelf);
    let mended = AtomicUsize::new(0);
    check_each(|recipe| {
        // A fetched wheel is there for a moment only, so there is nothing to run a script on.
        if recipe.resolves() {
            return;
        }
        let twin = recipe.broken();
        let script = fix(&[twin.targets(), twin.args.clone()].concat(), "sh");
        let folder = twin.materialise();
        run_twice(&script, &folder);
        if has_commands(recipe, &script) {
            assert_mended(recipe, &twin, &folder, &script);
            mended.fetch_add(1, Ordering::Relaxed);
        } else if let Some((entry, _)) = script
            .split_once("checked: take ")
            .and_then(|(_, rest)| rest.split_once(' '))
        {
            let Subject::Image(image) = &twin.subject else {
                panic!("only an image sets {LIBRARY_PATH}")
            };
            let rest: Vec<_> = image.env[LIBRARY_PATH]
                .split(':')
                .filter(|own| *own != entry)
                .collect();
            assert_runs(
                &twin.run_in(
                    &folder,
                    &Env::from([(LIBRARY_PATH.to_owned(), rest.join(":"))]),
                ),
                &script,
            );
            let setting = format!("{LIBRARY_PATH}={}", rest.join(":"));
            layoutlint(&["rootfs", &folder, "--env", &setting])
                .args(&twin.args)
                .report()
                .assert_clean();
            mended.fetch_add(1, Ordering::Relaxed);
        }
    });
    let mended = mended.into_inner();
    assert!(
        mended >= 18 || std::env::var_os("LAYOUTLINT_FIXTURE").is_some(),
        "only {mended} recipes have a fix"
    );
}

#[test]
fn the_dockerfile_lines_mend_each_recipe_of_wheels() {
    require!(Compiler, Python, Patchelf);
    check_each(|recipe| {
        let twin = recipe.broken();
        if recipe.resolves() || matches!(twin.subject, Subject::Image(_)) {
            return;
        }
        let lines = fix(&[twin.targets(), twin.args.clone()].concat(), "dockerfile");
        if !has_commands(
            recipe,
            &fix(&[twin.targets(), twin.args.clone()].concat(), "sh"),
        ) {
            return;
        }
        let (scratch, site) = (Scratch::new(), twin.materialise());
        let venv = scratch.path("venv");
        host::succeed(host::command(host::python()).args(["-m", "venv", "--without-pip", &venv]));
        let own = fs::read_dir(format!("{venv}/lib"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
            .join("site-packages");
        fs::remove_dir(&own).unwrap();
        std::os::unix::fs::symlink(&site, own).unwrap();
        build(&lines, || {
            let mut shell = host::command("sh");
            shell
                .env(
                    "PATH",
                    format!("{venv}/bin:{}", std::env::var("PATH").unwrap()),
                )
                .current_dir(&venv);
            shell
        });
        assert_mended(recipe, &twin, &site, &lines);
    });
}

/// The program, and its library in `folder`, where it does not look.
fn astray(program: &str, folder: &str) -> Image {
    let files = Files::new()
        .file(&program[1..], Elf::needing(&[LIBRARY]).program())
        .file(&format!("{}/{LIBRARY}", &folder[1..]), sample::library())
        .file("etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n");
    Image::new(&[program]).layer(files.with_parents())
}

#[track_caller]
fn assert_healthy(image: &Image, root: &str, script: &str) {
    assert_runs(
        &loader::run_in_root(root, &image.entrypoint, &Env::new()),
        script,
    );
    layoutlint(&["rootfs", root]).report().assert_clean();
}

#[test]
fn a_relative_entry_comes_before_the_cache_and_a_link() {
    require!(Compiler);
    let scratch = Scratch::new();
    let fixes = checked(
        "rootfs",
        &[astray(PROGRAM, "/opt/quill").root(&scratch)],
        "unreachable-library",
    );
    assert_eq!(fixes.len(), 3, "{fixes:?}");
    assert_eq!(
        fixes[0],
        format!("patchelf --add-rpath '$ORIGIN/../../quill' {PROGRAM}")
    );
    assert!(
        fixes[1].contains("/etc/ld.so.conf.d/") && fixes[2].starts_with("ln -s"),
        "{fixes:?}"
    );
}

#[test]
fn a_folder_that_no_search_path_can_name_goes_to_the_cache() {
    require!(Compiler, Sandbox);
    let (scratch, image) = (Scratch::new(), astray(PROGRAM, "/opt/quill$2"));
    let root = image.root(&scratch);
    let script = fix(&[&root], "sh");
    assert!(
        script.contains("ld.so.conf.d") && !script.contains("patchelf"),
        "{script}"
    );
    run_twice(&script, &root);
    assert_healthy(&image, &root, &script);
}

#[test]
fn a_wheel_on_top_of_cudnn_preloads_nvrtc_itself() {
    require!(Compiler, Python);
    let recipe = Recipe::load("unreachable-library/cudnn-misses-nvrtc");
    let twin = recipe.broken();
    let args = twin.targets().join("\n--with\n");
    let args: Vec<_> = args.lines().collect();
    let fixes = checked("wheel", &args, "unreachable-library");
    assert!(
        fixes[0].starts_with("start ember/__init__.py with:") && fixes[1].starts_with("patchelf"),
        "{fixes:?}"
    );

    let (script, site) = (fix(&args, "sh"), twin.materialise());
    let theirs = contents(format!("{site}/nvidia"));
    run_twice(&script, &site);
    assert!(theirs == contents(format!("{site}/nvidia")), "{script}");
    assert_mended(&recipe, &twin, &site, &script);
}

#[test]
fn nvrtc_is_not_linked_away_from_its_builtins() {
    require!(Compiler, Python);
    let recipe = Recipe::load("unreachable-library/cudnn-misses-nvrtc");
    let twin = recipe.broken();
    let has_link = |wheels: &[String]| {
        checked("wheel", wheels, "unreachable-library")
            .concat()
            .contains("ln -s")
    };
    assert!(
        has_link(&twin.targets()),
        "a link will do for an NVRTC that opens nothing"
    );

    let (Subject::Wheels { mut wheels, python }, scratch) = (twin.subject, Scratch::new()) else {
        panic!()
    };
    let builtins = "libnvrtc-builtins.so.12.4";
    let nvrtc = Elf {
        dlopen: vec![vec![builtins.to_owned()]],
        ..Elf::default()
    }
    .runpath("$ORIGIN");
    wheels[1].files = Files::new()
        .file(
            "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
            nvrtc.library("libnvrtc.so.12"),
        )
        .file(
            &format!("nvidia/cuda_nvrtc/lib/{builtins}"),
            Elf::default().library(builtins),
        );
    // The framework can reach NVRTC, and its builtins through it, but need not have done so.
    let own = Elf {
        rpath: Some("$ORIGIN/../nvidia/cudnn/lib:$ORIGIN/../nvidia/cuda_nvrtc/lib".to_owned()),
        dlopen_note: Some(
            r#"[{"soname": ["libnvrtc.so.12"], "priority": "suggested"}]"#.to_owned(),
        ),
        ..Elf::needing(&["libcudnn.so.9"])
    };
    wheels[0]
        .files
        .0
        .retain(|(path, _)| path != "ember/_C.abi3.so");
    wheels[0].files = wheels[0]
        .files
        .clone()
        .file("ember/_C.abi3.so", own.module("_C"));
    let files: Vec<_> = wheels.iter().map(|wheel| wheel.write(&scratch)).collect();
    let fixes = checked("wheel", &files, "unreachable-library");
    assert!(
        !fixes.concat().contains("ln -s") && !fixes.is_empty(),
        "{fixes:?}"
    );

    let site = wheel::site_packages(&wheels, &scratch);
    std::os::unix::fs::symlink(
        "../../cuda_nvrtc/lib/libnvrtc.so.12",
        format!("{site}/nvidia/cudnn/lib/libnvrtc.so.12"),
    )
    .unwrap();
    assert!(
        String::from_utf8_lossy(&loader::run_python(&site, &python, &Env::new()).stderr)
            .contains(builtins)
    );
}

/// Plain `--add-rpath` would leave a RUNPATH, which `libink` does not inherit.
#[test]
fn an_rpath_that_others_inherit_stays_an_rpath() {
    require!(Compiler, Sandbox, Patchelf);
    let program = Elf {
        rpath: Some("$ORIGIN/../lib".to_owned()),
        ..Elf::needing(&["libink.so.1", LIBRARY])
    };
    let files = Files::new()
        .file(&PROGRAM[1..], program.program())
        .file(
            "opt/press/lib/libink.so.1",
            Elf::needing(&["libsoot.so.1"]).library("libink.so.1"),
        )
        .file(
            "opt/press/lib/libsoot.so.1",
            Elf::default().library("libsoot.so.1"),
        )
        .file(&format!("opt/quill/{LIBRARY}"), sample::library());
    let (scratch, image) = (
        Scratch::new(),
        Image::new(&[PROGRAM]).layer(files.with_parents()),
    );
    assert!(
        checked("rootfs", &[image.root(&scratch)], "unreachable-library")[0]
            .contains("--force-rpath")
    );
    assert_both_formats_mend(&image);
}

#[track_caller]
fn assert_both_formats_mend(image: &Image) {
    let scratch = Scratch::new();
    let (root, built) = (image.root(&scratch), image.root(&scratch));
    let (script, lines) = (fix(&[&root], "sh"), fix(&[&root], "dockerfile"));
    let odd_root = scratch.path("a \"root's\" $HOME\n*");
    fs::rename(&root, &odd_root).unwrap();
    run_twice(&script, &odd_root);
    assert_healthy(image, &odd_root, &script);
    build(&lines, || shell_in(&built));
    assert_healthy(image, &built, &lines);
}

#[test]
fn paths_are_quoted_whatever_they_hold() {
    require!(Compiler, Sandbox, Patchelf);
    for odd in [
        "two words",
        "it's \"so\"",
        "$(touch x)`touch y`",
        "new\nline",
        "-n *;#\\",
        "<<é\t\r",
    ] {
        assert_both_formats_mend(&astray(&format!("/opt/{odd}/{odd}"), "/opt/quill's lib"));
        let files = Files::new()
            .file(
                &format!("opt/{odd}/typeset"),
                Elf::needing(&[LIBRARY]).runpath("$ORIGIN").program(),
            )
            .file(&format!("opt/{odd}/{LIBRARY}.4"), sample::library());
        assert_both_formats_mend(
            &Image::new(&[format!("/opt/{odd}/typeset")]).layer(files.with_parents()),
        );
    }
}

#[test]
fn a_dockerfile_takes_the_folder_out_of_the_variable() {
    require!(Compiler, Sandbox);
    let twin = Recipe::load("shadowed-library/system-cuda-splits-cublas").broken();
    let args = [
        twin.targets(),
        vec![format!(
            "--env={LIBRARY_PATH}=/opt/a:/usr/local/cuda/lib64:/opt/b"
        )],
    ]
    .concat();
    let (lines, root) = (fix(&args, "dockerfile"), twin.materialise());
    let env = build(&lines, || shell_in(&root));
    assert_eq!(env[LIBRARY_PATH], "/opt/a:/opt/b");
    assert_runs(&twin.run_in(&root, &env), &lines);
}

#[test]
fn two_folders_leave_the_variable_together() {
    require!(Compiler);
    let mut files = Files::new();
    for name in ["ink", "soot"] {
        let (library, symbol) = (format!("lib{name}.so.1"), format!("{name}_new@V2"));
        let program = Elf {
            uses: [(library.clone(), vec![symbol.clone()])].into(),
            ..Elf::default()
        };
        let defining = |symbol: String| {
            Elf {
                defines: vec![symbol],
                ..Elf::default()
            }
            .library(&library)
        };
        files = files
            .file(
                &format!("opt/{name}/run"),
                program.runpath("$ORIGIN").program(),
            )
            .file(&format!("opt/{name}/{library}"), defining(symbol))
            .file(
                &format!("opt/old-{name}/{library}"),
                defining(format!("{name}_old@V1")),
            );
    }
    let scratch = Scratch::new();
    let root = Image::new(&["/opt/ink/run"])
        .layer(files.with_parents())
        .root(&scratch);
    let lines = fix(
        &[
            root,
            format!("--env={LIBRARY_PATH}=/opt/old-ink:/opt/kept:/opt/old-soot"),
        ],
        "dockerfile",
    );
    assert_eq!(
        build(&lines, || shell_in("/none"))[LIBRARY_PATH],
        "/opt/kept",
        "{lines}"
    );
}

#[test]
fn an_import_goes_below_the_preamble_even_if_the_file_has_it_later() {
    require!(Compiler, Python);
    let quill = sample::package("quill", &Elf::needing(&[LIBRARY]).runpath("$ORIGIN"));
    let quill = Wheel {
        files: quill
            .files
            .clone()
            .file(&format!("quill/{LIBRARY}"), sample::library()),
        ..quill
    };
    for start in [
        "\"\"\"Sets\ntype.\"\"\"\nfrom __future__ import annotations\n",
        "",
        "# coding: utf-8\r\n",
        "\u{feff}",
    ] {
        let files = Files::new()
            .file(
                "press/__init__.py",
                format!("{start}from . import _core\nimport quill\n"),
            )
            .file(
                "press/_core.abi3.so",
                Elf::needing(&[LIBRARY]).module("_core"),
            );
        let (scratch, wheels) = (
            Scratch::new(),
            [Wheel::new("press", files).requiring("quill"), quill.clone()],
        );
        let script = fix(&[wheels[0].write(&scratch), quill.write(&scratch)], "sh");
        assert!(script.contains("'import quill"), "{script}");
        let site = wheel::site_packages(&wheels, &scratch);
        run_twice(&script, &site);
        let code = format!(
            "import press; assert bool(press.__doc__) == {}",
            u8::from(start.contains("Sets"))
        );
        assert_runs(&loader::run_python(&site, &code, &Env::new()), &script);
    }
}

#[test]
fn what_has_no_checked_fix_is_a_comment() {
    require!(Compiler);
    let scratch = Scratch::new();
    let root = sample::broken_image().root(&scratch);
    for format in ["sh", "dockerfile"] {
        let text = fix(&[&root], format);
        let mut rest = text[text.find("# error[missing-library]").unwrap()..].lines();
        assert!(
            text.contains("no checked fix") && rest.all(|line| line.starts_with('#')),
            "{text}"
        );
        assert!(
            fix(&[sample::healthy_image().root(&scratch)], format)
                .ends_with("# There is nothing to fix.\n")
        );
    }
}

#[test]
fn only_the_script_changes_files_and_not_through_hard_links() {
    require!(Compiler, Patchelf);
    let scratch = Scratch::new();
    let (root, copy) = (
        astray(PROGRAM, "/opt/quill").root(&scratch),
        scratch.path("copy"),
    );
    let before = contents(&root);
    let script = fix(&[&root], "sh");
    host::succeed(host::command("cp").args(["-al", &root, &copy]));
    run_twice(&script, &copy);
    layoutlint(&["rootfs", &copy]).report().assert_clean();
    assert!(before == contents(&root));

    let without_root = host::command("sh").args(["-c", &script]).output().unwrap();
    assert!(
        !without_root.status.success()
            && String::from_utf8_lossy(&without_root.stderr).contains("usage")
    );
}
