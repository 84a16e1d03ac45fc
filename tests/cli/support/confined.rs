//! Runs the linter on a machine that is short of something.

use std::io::Write;

use super::host;
use super::linter::Run;

/// Runs `script` in a shell under `wrapper`, with the linter's command line as `"$@"`.
pub fn in_shell(wrapper: &[&str], script: &str, args: &[&str]) -> Run {
    let binary = std::env::var("LAYOUTLINT_BIN")
        .unwrap_or_else(|_| env!("CARGO_BIN_EXE_layoutlint").to_owned());
    let work = tempfile::tempdir().unwrap();
    let mut command = host::command("env");
    command
        .args(wrapper)
        .args(["sh", "-c", script, "sh"])
        .arg(std::path::absolute(binary).unwrap())
        .args(args);
    let output = command
        .current_dir(&work)
        .env("LAYOUTLINT_CACHE_DIR", work.path().join("cache"))
        .output()
        .unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// With 1 GiB of address space, of which each thread reserves a part, and five minutes of CPU time to end a hang.
pub fn capped(args: &[&str]) -> Run {
    in_shell(
        &[],
        r#"ulimit -v 1048576 && ulimit -t 300 && exec "$@" --jobs 2 --format json"#,
        args,
    )
}

/// Says so if there are none, and panics if `CI` is set.
pub fn has_namespaces() -> bool {
    let met = in_shell(&["unshare", "-rm"], "mount -t tmpfs none .", &[]).code == Some(0);
    if !met {
        assert!(
            std::env::var_os("CI").is_none_or(|ci| ci.is_empty()),
            "CI must provide `unshare -rm`"
        );
        writeln!(std::io::stderr().lock(), "skipped: needs `unshare -rm`").unwrap();
    }
    met
}
