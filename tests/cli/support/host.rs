//! What the machine that runs the tests has to offer.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Ends the test early unless the machine meets every [`Need`] named. Under CI it fails instead.
macro_rules! require {
    ($($need:ident),+) => {
        if !($($crate::support::host::Need::$need.is_met())&&+) {
            return;
        }
    };
}

#[derive(Clone, Copy)]
pub enum Need {
    Compiler,
    CrossCompiler,
    Clang,
    Qemu,
    Multiarch,
    Sandbox,
    Python,
    Patchelf,
    PlainShell,
    Pip,
    StaticQemu,
    Uv,
    #[allow(dead_code, reason = "it serves the corpus")]
    Mmdebstrap,
}

impl Need {
    /// Says why if the need is not met, and panics if `CI` is set.
    pub fn is_met(self) -> bool {
        let (met, what) = match self {
            Self::Compiler => (*COMPILER, "`cc` on x86-64 Linux with glibc 2.34 or later"),
            Self::CrossCompiler => (
                on_path("aarch64-linux-gnu-gcc").is_some(),
                "`aarch64-linux-gnu-gcc`",
            ),
            Self::Clang => (on_path("clang").is_some(), "`clang`"),
            Self::Qemu => (
                qemu("x86_64").is_some() && qemu("aarch64").is_some(),
                "qemu-user",
            ),
            Self::Multiarch => (
                system_folder().ends_with("usr/lib/x86_64-linux-gnu"),
                "libc where Debian has it",
            ),
            Self::Sandbox => (*SANDBOX, "`bwrap`, user namespaces and `ldconfig`"),
            Self::Python => (PYTHON.is_some(), "`python3`"),
            Self::Patchelf => (on_path("patchelf").is_some(), "`patchelf`"),
            Self::PlainShell => (
                Path::new("/bin/sh")
                    .canonicalize()
                    .is_ok_and(|own| own.ends_with("dash")),
                "dash as /bin/sh",
            ),
            Self::Pip => (*PIP, "`python3` with pip"),
            Self::StaticQemu => (
                on_path("qemu-x86_64-static").is_some(),
                "`qemu-x86_64-static`",
            ),
            Self::Uv => (
                PYTHON.is_some() && on_path("uv").is_some(),
                "`python3` and `uv`",
            ),
            Self::Mmdebstrap => (*MMDEBSTRAP, "`mmdebstrap`, run as root on x86-64"),
        };
        if !met {
            assert!(
                std::env::var_os("CI").is_none_or(|ci| ci.is_empty()),
                "CI must provide {what}"
            );
            // The test runner would hide `eprintln!` for a test that passes.
            writeln!(std::io::stderr().lock(), "skipped: needs {what}").unwrap();
        }
        met
    }
}

static COMPILER: LazyLock<bool> = LazyLock::new(|| {
    cfg!(target_arch = "x86_64") && glibc_minor() >= 34 && stdout_of("cc", &["--version"]).is_some()
});

static SANDBOX: LazyLock<bool> = LazyLock::new(|| {
    let trial = [
        "--unshare-all",
        "--uid",
        "0",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        LDCONFIG,
        "--version",
    ];
    stdout_of("bwrap", &trial).is_some()
});

static PYTHON: LazyLock<Option<String>> = LazyLock::new(|| {
    stdout_of(
        "python3",
        &["-c", "import ctypes, sys, venv; print(sys.executable)"],
    )
});

static PIP: LazyLock<bool> = LazyLock::new(|| {
    PYTHON.is_some() && stdout_of(python(), &["-m", "pip", "--version"]).is_some()
});

static MMDEBSTRAP: LazyLock<bool> = LazyLock::new(|| {
    cfg!(target_arch = "x86_64")
        && rustix::process::geteuid().is_root()
        && on_path("mmdebstrap").is_some()
});

pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub fn qemu(machine: &str) -> Option<PathBuf> {
    on_path(&format!("qemu-{machine}")).or_else(|| on_path(&format!("qemu-{machine}-static")))
}

pub const LDCONFIG: &str = "/sbin/ldconfig";
pub const INTERPRETER: &str = "/lib64/ld-linux-x86-64.so.2";

/// The interpreter itself, past any version manager's shim.
pub fn python() -> &'static str {
    PYTHON.as_deref().expect("python3 is installed")
}

/// The 36 of glibc 2.36, or 0 on another libc.
pub fn glibc_minor() -> u32 {
    let release = stdout_of("getconf", &["GNU_LIBC_VERSION"]);
    release
        .and_then(|text| text.split('.').nth(1)?.parse().ok())
        .unwrap_or(0)
}

/// The folder that holds glibc, which is one of its loader's built-in directories.
pub fn system_folder() -> PathBuf {
    Path::new(INTERPRETER)
        .canonicalize()
        .unwrap()
        .parent()
        .unwrap()
        .to_owned()
}

/// A command that inherits nothing that steers a loader or names an environment.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (key, _) in std::env::vars_os() {
        let steers = ["LD_", "CONDA_", "VIRTUAL_ENV", "PYTHON"];
        if steers
            .iter()
            .any(|prefix| key.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(key);
        }
    }
    // No test may reach an index by accident. Those that resolve say so, or run with a clean environment.
    command.env("LAYOUTLINT_NO_RESOLVE", "1");
    command
}

/// Runs a tool that has to succeed.
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn stdout_of(program: &str, args: &[&str]) -> Option<String> {
    let output = command(program).args(args).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
