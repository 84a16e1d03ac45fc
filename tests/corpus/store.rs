//! Fetches Debian roots and wheels, once each.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::host;

/// The folder of a Debian bookworm with Python and `packages`.
pub fn debian(packages: &[String]) -> String {
    let include = [&["python3".to_owned()], packages].concat().join(",");
    kept(&format!("bookworm-{include}"), |root| {
        let mut mmdebstrap = host::command("mmdebstrap");
        mmdebstrap.args([
            "--quiet",
            "--variant=essential",
            "--include",
            &include,
            "bookworm",
        ]);

        host::succeed(mmdebstrap.arg(root));
    })
}

/// The file of a `NAME==VERSION`.
pub fn wheel(pin: &str) -> String {
    let folder = kept(pin, |folder| {
        host::succeed(pip("download").arg("--dest").arg(folder).arg(pin))
    });
    let file = fs::read_dir(folder).unwrap().next().unwrap().unwrap();
    file.path().to_str().unwrap().to_owned()
}

/// pip, picking the same wheels for bookworm's Python on any machine.
pub fn pip(action: &str) -> Command {
    let mut pip = host::command(host::python());
    pip.args([
        "-m",
        "pip",
        action,
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
    ]);
    pip.args([
        "--implementation=cp",
        "--python-version=3.11",
        "--abi=cp311",
    ]);
    pip.args(
        ["manylinux_2_28", "manylinux_2_24", "manylinux2014"]
            .map(|tag| format!("--platform={tag}_x86_64")),
    );
    pip
}

/// The folder `name`, which `make` creates unless it is there. A folder that is half made never gets the name.
fn kept(name: &str, make: impl FnOnce(&Path)) -> String {
    let store = Path::new(env!("CARGO_TARGET_TMPDIR")).join("corpus");
    let folder = store.join(name);
    if !folder.exists() {
        fs::create_dir_all(&store).unwrap();
        // This stays after a failure, as mmdebstrap may have left the machine's /dev or /sys mounted in it.
        let partial = store.join(format!("{name}.{}", std::process::id()));
        make(&partial);
        fs::rename(partial, &folder).unwrap();
    }
    folder.to_str().unwrap().to_owned()
}
