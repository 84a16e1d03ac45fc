//! Targets that are already unpacked: `rootfs` and `env`.

use std::fs;

use crate::support::confined::{has_namespaces, in_shell};
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::linter::{Severity, layoutlint};
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH, PROGRAM};
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host};

#[test]
fn a_root_file_system_is_linted_with_paths_inside_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    layoutlint(&["rootfs", &sample::healthy_image().root(&scratch)])
        .report()
        .assert_clean();
    let report = layoutlint(&["rootfs", &sample::broken_image().root(&scratch)]).report();
    assert_eq!(report.assert_only("missing-library", LIBRARY).path, PROGRAM);
}

#[test]
fn a_link_in_a_root_file_system_does_not_lead_to_the_host() {
    require!(Compiler);
    let scratch = Scratch::new();
    let outside = scratch.file(LIBRARY, &sample::library());
    let root = sample::broken_image()
        .layer(Files::new().symlink(LIBRARY_PATH, &outside))
        .root(&scratch);
    layoutlint(&["rootfs", &root])
        .report()
        .assert_only("dangling-symlink", LIBRARY);
}

#[test]
fn a_folder_that_is_nothing_else_is_a_root_file_system() {
    require!(Compiler);
    let graph = layoutlint(&["graph", &sample::healthy_image().root(&Scratch::new())]).graph();
    assert_eq!(graph.load(LIBRARY).resolved.as_deref(), Some(LIBRARY_PATH));
}

/// A real virtual environment with the wheels installed.
pub fn venv(scratch: &Scratch, wheels: &[Wheel]) -> String {
    let prefix = scratch.path("venv");
    host::succeed(host::command(host::python()).args(["-m", "venv", "--without-pip", &prefix]));
    let versioned = fs::read_dir(format!("{prefix}/lib"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    for wheel in wheels {
        wheel.installed().unpack(&versioned.join("site-packages"));
    }
    prefix
}

#[test]
fn an_environment_where_nothing_is_read_is_refused() {
    let script =
        r#"mount -t tmpfs none /dev/shm && mkdir -p /dev/shm/venv/conda-meta && exec "$@""#;
    if has_namespaces() {
        in_shell(&["unshare", "-rm"], script, &["env", "/dev/shm/venv"]).gives_up_on("below /dev");
    }
}

#[test]
fn a_healthy_venv_is_clean() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let prefix = venv(
        &scratch,
        &[
            sample::importing_wheel().requiring("quill"),
            sample::library_wheel(),
        ],
    );
    layoutlint(&["env", &prefix]).report().assert_clean();
}

#[test]
fn a_venv_yields_the_faults_of_its_packages() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let report = layoutlint(&["env", &venv(&scratch, &[sample::importing_wheel()])]).report();
    let path = &report.assert_only("missing-library", LIBRARY).path;
    assert!(
        path.ends_with("/site-packages/press/_core.abi3.so"),
        "{path}"
    );
}

#[test]
fn env_defaults_to_the_active_environment() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let prefix = venv(&scratch, &[sample::importing_wheel()]);
    layoutlint(&["env"])
        .env("VIRTUAL_ENV", &prefix)
        .report()
        .assert_only("missing-library", LIBRARY);
}

#[test]
fn env_takes_the_callers_library_path_and_says_so() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let prefix = venv(
        &scratch,
        &[sample::package("press", &Elf::needing(&[LIBRARY]))],
    );
    let extra = scratch.folder("extra", &Files::new().file(LIBRARY, sample::library()));
    let report = layoutlint(&["env", &prefix])
        .env("LD_LIBRARY_PATH", &extra)
        .report();
    report.assert_only("needs-ld-library-path", LIBRARY);
    assert!(
        report
            .assumptions
            .iter()
            .any(|text| text.to_string().contains("LD_LIBRARY_PATH")),
        "{report:?}"
    );
}

#[test]
fn a_library_that_nothing_loads_is_an_error_only_in_a_package_installed_for_itself() {
    require!(Compiler, Python);
    let library = Elf::needing(&["libink.so.1"]).library("libspare.so.1");
    let spare = || {
        Wheel::new(
            "spare_parts",
            Files::new().file("spare_parts/lib/libspare.so.1", &library),
        )
    };
    for (requirement, severity) in [
        ("Spare_Parts>=1", Severity::Warning),
        ("spare-parts; extra == 'all'", Severity::Error),
        ("spare-wheels", Severity::Error),
    ] {
        let (scratch, user) = (
            Scratch::new(),
            sample::library_wheel().requiring(requirement),
        );
        let report = layoutlint(&["env", &venv(&scratch, &[user, spare()])]).report();
        assert_eq!(
            report.assert_only("missing-library", "libink").severity,
            severity,
            "{requirement}"
        );
    }
}
