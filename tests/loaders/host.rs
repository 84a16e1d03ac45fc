//! What the test borrows from the machine it runs on: a loader and its libc, a C compiler, ldconfig and a sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::RwLock;

use tempfile::TempDir;

use crate::object::Machine;

/// Where each layout holds the library built from `oracle.c`.
pub const ORACLE: &str = "/oracle/oracle.so";

pub const AARCH64_INTERPRETER: &str = "/lib/ld-linux-aarch64.so.1";
/// Where an aarch64 layout holds the emulator.
pub const QEMU: &str = "/oracle/qemu";

/// Held shared to start a process and exclusively to write a program. A child forked in mid-write would keep the
/// file open for a moment, and executing it then fails with "Text file busy".
pub static FORKS: RwLock<()> = RwLock::new(());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Libc {
    Glibc,
    Musl,
}

impl Libc {
    pub fn interpreter(self) -> &'static str {
        match self {
            Self::Glibc => "/lib64/ld-linux-x86-64.so.2",
            Self::Musl => "/lib/ld-musl-x86_64.so.1",
        }
    }

    pub fn soname(self) -> &'static str {
        match self {
            Self::Glibc => "libc.so.6",
            Self::Musl => "libc.so",
        }
    }
}

pub struct Host {
    pub libc: Libc,
    pub machine: Machine,
    /// The built-in folder that holds libc.
    pub system_folder: String,
    /// The files that every layout needs: the path in the layout, and a copy in the temp folder.
    pub files: Vec<(String, PathBuf)>,
    _copies: TempDir,
}

impl Host {
    /// Fails with the reason why this machine cannot run the loader.
    pub fn prepare(libc: Libc, machine: Machine) -> Result<Self, String> {
        if !cfg!(target_arch = "x86_64") {
            return Err("the generated programs are for x86-64".to_owned());
        }
        succeed(sandbox(Path::new("/")).arg("/bin/true"))?;
        let copies = TempDir::new().unwrap();
        let oracle = copies.path().join("oracle.so");
        let source = copies.path().join("oracle.c");
        fs::write(&source, include_str!("oracle.c")).unwrap();
        let compiler = match (libc, machine) {
            (_, Machine::Aarch64) => "aarch64-linux-gnu-gcc",
            (Libc::Glibc, _) => "cc",
            (Libc::Musl, _) => "musl-gcc",
        };
        succeed(
            Command::new(compiler)
                .args(["-shared", "-fPIC", "-O1", "-o"])
                .arg(&oracle)
                .arg(&source),
        )?;

        let mut system_folder = "/lib".to_owned();
        let in_place = |path: &str| (path.to_owned(), path.to_owned());
        let mut borrowed = vec![in_place(libc.interpreter())];
        if machine == Machine::Aarch64 {
            system_folder = "/lib/aarch64-linux-gnu".to_owned();
            borrowed = vec![
                (
                    AARCH64_INTERPRETER.to_owned(),
                    format!("/usr/aarch64-linux-gnu{AARCH64_INTERPRETER}"),
                ),
                (
                    format!("{system_folder}/libc.so.6"),
                    "/usr/aarch64-linux-gnu/lib/libc.so.6".to_owned(),
                ),
                (QEMU.to_owned(), "/usr/bin/qemu-aarch64-static".to_owned()),
            ];
        } else if libc == Libc::Glibc {
            ldconfig(copies.path(), &["-N"])?;
            let list = succeed(
                Command::new(libc.interpreter())
                    .env_clear()
                    .args(["--inhibit-cache", "--list"])
                    .arg(&oracle),
            )?;
            let folder = list
                .split_whitespace()
                .find_map(|word| word.strip_suffix("/libc.so.6"));
            system_folder = folder
                .ok_or("libc.so.6 is in no built-in folder")?
                .to_owned();
            borrowed.push(in_place(&format!("{system_folder}/libc.so.6")));
        }
        let mut files = vec![(ORACLE.to_owned(), oracle)];
        for (path, source) in borrowed {
            let copy = copies.path().join(Path::new(&path).file_name().unwrap());
            let _no_forks = FORKS.write();
            fs::copy(&source, &copy).map_err(|error| format!("cannot copy {source}: {error}"))?;
            files.push((path, copy));
        }
        Ok(Self {
            libc,
            machine,
            system_folder,
            files,
            _copies: copies,
        })
    }
}

/// A command that runs its further arguments with `root` as `/` and as the working folder, in an empty environment.
pub fn sandbox(root: &Path) -> Command {
    let mut command = Command::new("bwrap");
    command
        .args([
            "--unshare-user",
            "--unshare-pid",
            "--die-with-parent",
            "--ro-bind",
        ])
        .arg(root);
    command.args(["/", "--proc", "/proc", "--chdir", "/", "--clearenv"]);
    command
}

pub fn ldconfig(root: &Path, options: &[&str]) -> Result<(), String> {
    succeed(
        Command::new("unshare")
            .args(["-r", "/sbin/ldconfig", "-i", "-r"])
            .arg(root)
            .args(options),
    )
    .map(drop)
}

pub fn output(command: &mut Command) -> Result<Output, String> {
    let child = {
        let _forking = FORKS.read();
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    child
        .and_then(|child| child.wait_with_output())
        .map_err(|error| format!("cannot run {command:?}: {error}"))
}

/// Returns the standard output of a command that must exit with 0.
pub fn succeed(command: &mut Command) -> Result<String, String> {
    let output = output(command)?;
    if !output.status.success() {
        return Err(format!(
            "{command:?}: {}: {}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
