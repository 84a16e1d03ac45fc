//! How the probe unpacks and enters a target, on each C library, and what it leaves behind.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::probe::{Probed, on_load};
use crate::support::confined::{has_namespaces, in_shell};
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::sample::{self, LIBRARY, PROGRAM};
use crate::support::{Scratch, host};

const MUSL: &str = "/lib/ld-musl-x86_64.so.1";

fn is_empty(folder: &str) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

/// On a C library in `base`, with a compiler for it: a program, a plugin, a call, and a library without a program.
fn check_libc(base: Files, compiler: &[&str], libdl: &[&str]) {
    let scratch = Scratch::new();
    let compile = |source: &str, flags: &[&str]| {
        let (source, output) = (
            scratch.file("unit.c", source.as_bytes()),
            scratch.path("out"),
        );
        let mut command = host::command(compiler[0]);
        host::succeed(
            command
                .args(&compiler[1..])
                .args(["-fPIC", &source, "-o", &output])
                .args(flags),
        );
        output
    };
    let library = |name: &str, source, flags: &[&str]| {
        compile(
            source,
            &[
                &[
                    "-shared",
                    &format!("-Wl,-soname,{name}"),
                    "-Wl,-rpath,$ORIGIN/more",
                ],
                flags,
            ]
            .concat(),
        )
    };
    let opens = r#"void *dlopen(const char *, int); void *later(void) { return dlopen("libquill.so.2", 2); }
        int cudaRuntimeGetVersion(int *version) { *version = 9020; return 0; }"#;
    let cudart = library("libcudart.so.9.2", opens, libdl);
    let plain = library(LIBRARY, "int quill;", &[]);
    let main = "void abort(void), *later(void); int main(void) { later(); abort(); }";
    let program = compile(
        main,
        &[&[&cudart, "-Wl,-rpath,$ORIGIN:$ORIGIN/more"], libdl].concat(),
    );
    let read = |path: &str| fs::read(path).unwrap();
    let broken = Image {
        layers: vec![base.with_parents()],
        ..Image::new(&["/app/run"])
    }
    .layer(Files::new().file("app/run", read(&program)).with_parents());
    let libraries = Files::new()
        .file("app/libcudart.so.9.2", read(&cudart))
        .file("app/more/libquill.so.2", read(&plain));
    let healthy = broken.clone().layer(libraries.with_parents());

    Probed::image(&broken, &[]).has("/app/run: start", "failed", "libcudart.so.9.2");
    let probed = Probed::image(&healthy, &[]);
    probed
        .has("/app/run: start", "passed", "")
        .has("dlopen libquill", "passed", "")
        .has("version", "passed", "9020");
    assert_eq!(probed.failures(), 0);
    Probed::image(&healthy, &["--entry", "/app/more/libquill.so.2"]).has(
        "load libquill",
        "passed",
        "",
    );
}

#[test]
fn a_mount_within_a_root_folder_is_read_only_too() {
    require!(Compiler, Sandbox);
    let scratch = Scratch::new();
    let source = r#"int creat(const char *, int);
        __attribute__((constructor)) static void leave(void) { creat("/var/my data/left", 0600); }"#;
    let program = Elf {
        source: source.to_owned(),
        ..Elf::default()
    }
    .program();
    let files = Files::new()
        .file(&PROGRAM[1..], program)
        .folder("var/my data")
        .with_parents();
    let root = Image::new(&[PROGRAM]).layer(files).root(&scratch);
    let script = format!(
        r#"cd '{root}/var/my data' && mount -t tmpfs none . && "$@" && ls '{root}/var/my data'"#
    );
    if has_namespaces() {
        let arguments = ["probe", &root, "--entry", PROGRAM];
        in_shell(&["unshare", "-rm"], &script, &arguments)
            .exits(0)
            .prints(&["0 failed"])
            .hides(&["left"]);
    }
}

#[test]
fn a_musl_image_is_probed() {
    require!(Compiler, Sandbox);
    let (Ok(loader), Ok(_)) = (
        fs::read(MUSL),
        host::command("musl-gcc").arg("--version").output(),
    ) else {
        assert!(
            std::env::var_os("CI").is_none_or(|ci| ci.is_empty()),
            "CI must provide musl and `musl-gcc`"
        );
        return writeln!(
            std::io::stderr().lock(),
            "skipped: needs musl and `musl-gcc`"
        )
        .unwrap();
    };
    check_libc(Files::new().file(&MUSL[1..], loader), &["musl-gcc"], &[]);
}

#[test]
#[ignore = "needs LAYOUTLINT_OLD_SYSROOT: the sysroot folder of conda-forge's sysroot_linux-64=2.17"]
fn a_glibc_2_17_image_is_probed() {
    require!(Compiler, Sandbox);
    let sysroot =
        std::env::var("LAYOUTLINT_OLD_SYSROOT").expect("LAYOUTLINT_OLD_SYSROOT names a sysroot");
    let add = |files: Files, name: &str| {
        files.file(
            &format!("lib64/{name}"),
            fs::read(format!("{sysroot}/lib64/{name}")).unwrap(),
        )
    };
    let base = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2"]
        .into_iter()
        .fold(Files::new(), add);
    assert!(
        Path::new(&sysroot).join("lib64/libc-2.17.so").exists(),
        "{sysroot} does not hold glibc 2.17"
    );
    let flags = [
        format!("--sysroot={sysroot}"),
        format!("-B{sysroot}/usr/lib64"),
        format!("-L{sysroot}/usr/lib64"),
    ];
    check_libc(base, &["cc", &flags[0], &flags[1], &flags[2]], &["-ldl"]);
}

#[test]
fn links_and_odd_names_in_layers_never_lead_outside() {
    require!(Compiler, Sandbox);
    let scratch = Scratch::new();
    let outside = scratch.folder("outside", &Files::new().file("kept", "as it was"));
    let (temp, climb) = (
        scratch.folder("temp", &Files::new()),
        format!("../../../../../..{outside}"),
    );
    let links = Files::new()
        .symlink("absolute", &outside)
        .symlink("relative", &climb)
        .symlink("file", &format!("{outside}/kept"))
        .symlink(".layoutlint", &outside)
        .symlink("dev", &outside)
        .symlink("tmp", &outside)
        .file("absolute/same-layer", "x");
    let writes = Files::new()
        .file("absolute/new", "x")
        .file("relative/kept", "x")
        .file("file", "x")
        .file(&format!("{climb}/climbed"), "x")
        .file(&format!("{outside}/rooted"), "x")
        .hard_link("hard", &format!("{climb}/kept"))
        .file("hard", "x")
        .file("absolute/.wh.kept", "");
    let layout = sample::healthy_image()
        .layer(links)
        .layer(writes)
        .layout(&scratch);
    Probed::by(layoutlint(&["probe", &layout]).env("TMPDIR", &temp))
        .agreeing()
        .has(PROGRAM, "passed", "");
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(
        fs::read_to_string(format!("{outside}/kept")).unwrap(),
        "as it was"
    );
    assert!(is_empty(&temp));
}

#[test]
fn a_root_folder_is_not_written_to() {
    require!(Compiler, Sandbox);
    let writes =
        on_load(r#"int creat(const char *, int); creat("/opt/mark", 0600); creat("/mark", 0600);"#);
    let scratch = Scratch::new();
    let root = Image::new(&["/opt/run"])
        .layer(Files::new().file("opt/run", writes.program()))
        .root(&scratch);
    Probed::by(layoutlint(&["probe", &root])).has("/opt/run", "passed", "");
    assert!(!Path::new(&root).join("opt/mark").exists() && !Path::new(&root).join("mark").exists());
}

#[test]
fn an_interrupt_leaves_no_temp_folder() {
    require!(Compiler, Sandbox, Python);
    let (scratch, hang) = (Scratch::new(), on_load("pause();"));
    let image = Image::new(&["/run"]).layer(Files::new().file("run", hang.program()));
    for target in [
        image.layout(&scratch),
        sample::package("press", &hang).write(&scratch),
    ] {
        let temp = scratch.folder("temp", &Files::new());
        let mut command = host::command(env!("CARGO_BIN_EXE_layoutlint"));
        command
            .args(["probe", "--no-cache", &target])
            .env("TMPDIR", &temp)
            .stdout(Stdio::null());
        let (mut child, start) = (command.spawn().unwrap(), Instant::now());
        while !fs::read_dir(&temp)
            .unwrap()
            .flatten()
            .any(|folder| folder.path().join("stderr").exists())
        {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "the probe never started"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
        assert!(is_empty(&temp), "{target}");
    }
}

#[test]
fn without_docker_the_other_runner_is_named() {
    require!(Compiler);
    let scratch = Scratch::new();
    let command = layoutlint(&[
        "probe",
        "--runner",
        "docker",
        &sample::healthy_image().layout(&scratch),
    ]);
    command
        .env("PATH", &scratch.folder("empty", &Files::new()))
        .run()
        .gives_up_on("--runner namespaces");
}

/// Runs the binary inside `image`, where no further namespace may be made.
fn probe_from_within(image: &Image, target: &str, env: &[(&str, &str)]) -> (Option<i32>, String) {
    let (scratch, system) = (Scratch::new(), host::system_folder());
    let mut own = Files::new()
        .file(
            "layoutlint",
            fs::read(env!("CARGO_BIN_EXE_layoutlint")).unwrap(),
        )
        .folder("tmp/");
    for path in ["libgcc_s.so.1", "libm.so.6"].map(|name| system.join(name)) {
        own = own.file(path.to_str().unwrap(), fs::read(&path).unwrap());
    }
    let root = image.clone().layer(own.folder("dev/")).root(&scratch);
    let mut bwrap = host::command("bwrap");
    bwrap.args([
        "--unshare-all",
        "--unshare-user",
        "--disable-userns",
        "--ro-bind",
        &root,
        "/",
        "--clearenv",
    ]);
    bwrap.args([
        "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/",
    ]);
    env.iter()
        .for_each(|(name, value)| _ = bwrap.args(["--setenv", name, value]));
    let output = bwrap
        .args(["/layoutlint", "probe", "--no-cache", target])
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn without_namespaces_the_running_system_is_probed_in_place_with_its_variables() {
    require!(Compiler, Sandbox);
    let program = Files::new().file("opt/run", Elf::needing(&[LIBRARY]).program());
    let image = Image::new(&["/opt/run"])
        .layer(program)
        .layer(sample::library_layer());
    for (target, env, code, words) in [
        (
            "/",
            &[][..],
            1,
            "libquill.so.2: cannot open shared object file",
        ),
        (
            "/",
            &[("LD_LIBRARY_PATH", "/opt/press/lib")][..],
            0,
            " 0 disagreements",
        ),
        ("/usr", &[][..], 2, "--runner docker"),
    ] {
        let (status, printed) = probe_from_within(&image, target, env);
        assert!(
            status == Some(code) && printed.contains(words),
            "{status:?}: {printed}"
        );
    }
}
