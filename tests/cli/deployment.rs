//! An image as it is deployed: the options of `docker run`, its HEALTHCHECK, and the files that its variables name.

use serde_json::json;

use crate::probe::Probed;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::service::Expected::{self, Clean, Error, Unchecked, Warning};
use crate::support::service::{Service, Table};
use crate::support::{Scratch, host, sample};

const NO_QUEUES: Expected = Error("missing-module", "queues");
const MAYBE_NO_QUEUES: Expected = Warning("missing-module", "queues");

/// Its own command works. Its worker lacks a module, and only root may read its `secret.py`.
fn web() -> Service {
    Service::new("web.py")
        .set("Entrypoint", json!(["python3"]))
        .file("web.py", "")
        .file("worker.py", "import queues")
        .closed_file("secret.py")
}

/// Settings by the name of their option, and what comes of `web` with them.
const DEPLOYMENTS: &[(&[(&str, &str)], Expected)] = &[
    (&[], Clean),
    (&[("cmd", "worker.py")], NO_QUEUES),
    (&[("cmd", "-c 'import worker'")], NO_QUEUES),
    (&[("cmd", "-m web")], Clean),
    (
        &[("entrypoint", "python2")],
        Error("cannot-start", "python2"),
    ),
    (&[("entrypoint", "python3"), ("workdir", "/usr")], Clean),
    (
        &[("entrypoint", ""), ("cmd", "python3 worker.py")],
        NO_QUEUES,
    ),
    (&[("workdir", "/usr")], Error("cannot-start", "web.py")),
    (&[("workdir", "/usr"), ("cmd", "../srv/web.py")], Clean),
    (&[("user", "nemo")], Error("cannot-start", "nemo")),
    (&[("user", "1000:1000")], Clean),
    (&[("cmd", "secret.py")], Clean),
    (
        &[("cmd", "secret.py"), ("user", "1000")],
        Error("cannot-start", "secret.py"),
    ),
    (&[("cmd", "worker.py"), ("mount", "/srv")], Unchecked),
    (
        &[("cmd", "worker.py"), ("mount", "/srv/queues")],
        MAYBE_NO_QUEUES,
    ),
    (
        &[("cmd", "worker.py"), ("mount", "/srv/queues.py")],
        MAYBE_NO_QUEUES,
    ),
    (&[("cmd", "worker.py"), ("mount", "/srv/data")], NO_QUEUES),
    (&[("cmd", "/jobs/run.py"), ("mount", "/jobs")], Unchecked),
    (
        &[("entrypoint", "/jobs/run"), ("mount", "/jobs")],
        Unchecked,
    ),
];

#[test]
fn the_options_change_what_is_started() {
    require!(Compiler, PlainShell);
    let mut table = Table::default();
    for (settings, expected) in DEPLOYMENTS {
        let mut service = web();
        for (name, value) in *settings {
            service = service.options(&[&format!("--{name}"), value]);
        }
        table.case(service, *expected);
    }
    let for_nobody = web().set("User", "1000").options(&["--cmd", "secret.py"]);
    table.case(for_nobody.options(&["--user", "0"]), Clean);
    let first_step = Service::new("sh -ec 'python3 worker.py; exec python3 web.py'")
        .with_shell()
        .file("web.py", "")
        .file("worker.py", "import queues");
    table.case(first_step.clone(), NO_QUEUES);
    table.case(
        first_step.options(&["--mount", "/srv/queues"]),
        MAYBE_NO_QUEUES,
    );
    let reading = web().file("web.py", "open('/etc/shop/key').read()");
    table.case(reading.clone().options(&["--mount", "/etc/shop"]), Clean);
    table.case(reading, Error("missing-runtime-file", "/etc/shop/key"));
    table.check();
}

#[test]
fn the_configuration_does_the_same_and_an_option_outranks_it() {
    require!(Compiler);
    let scratch = Scratch::new();
    let mut table = Table::default();
    for (settings, expected) in DEPLOYMENTS {
        let mut text = String::new();
        for (name, value) in *settings {
            text += &match *name {
                "mount" => format!("mounts = [{value:?}]\n"),
                _ => format!("{name} = {value:?}\n"),
            };
        }
        let config = scratch.file("own.toml", text.as_bytes());
        table.case(web().options(&["--config", &config]), *expected);
    }
    let config = scratch.file("own.toml", b"cmd = 'worker.py'");
    table.case(
        web().options(&["--config", &config, "--cmd", "web.py"]),
        Clean,
    );
    table.check();
}

#[test]
fn a_cached_report_is_not_taken_for_another_deployment() {
    require!(Compiler);
    let scratch = Scratch::new();
    let lint = layoutlint(&["image", &web().layout(&scratch)])
        .env("LAYOUTLINT_CACHE_DIR", &scratch.path("cache"));
    lint.run().exits(0);
    lint.args(&["--cmd", "worker.py"]).run().exits(1);
}

#[test]
fn a_deployment_that_makes_no_sense_is_refused() {
    require!(Compiler);
    let scratch = Scratch::new();
    let image = web().layout(&scratch);
    for option in [
        "--mount=data",
        "--mount=/host:/data",
        "--workdir=srv",
        "--cmd='open",
    ] {
        let name = option.split('=').next().unwrap();
        layoutlint(&["image", &image, option])
            .run()
            .gives_up_on(name);
    }
    let wheel = sample::library_wheel().write(&scratch);
    layoutlint(&["wheel", &wheel, "--cmd=serve"])
        .run()
        .gives_up_on("--cmd goes with images only");
    let config = scratch.file("own.toml", b"cmd = 'serve'");
    layoutlint(&["wheel", &wheel, "--config", &config])
        .run()
        .exits(0);
}

fn checked_by(test: &[&str]) -> Service {
    web()
        .with_shell()
        .set("Healthcheck", json!({ "Test": test }))
}

#[test]
fn the_health_check_is_an_entry_point() {
    require!(Compiler, PlainShell);
    const NO_CURL: Expected = Error("cannot-start", "curl");
    let mut table = Table::default();
    for test in [
        &["CMD", "curl", "-f", "http://localhost/"][..],
        &["CMD-SHELL", "curl -f http://localhost/"],
        &["CMD-SHELL", "curl -f http://localhost/ || exit 1"],
        &[
            "CMD",
            "sh",
            "-c",
            "curl -f http://localhost/ >/dev/null ||  false;",
        ],
    ] {
        table.case(checked_by(test), NO_CURL);
        table.case(
            checked_by(test).file("/usr/bin/curl", Elf::default().program()),
            Clean,
        );
    }
    for line in ["python3 worker.py", "python3 -c 'import queues' || exit 1"] {
        table.twins(checked_by(&["CMD-SHELL", line]), NO_QUEUES, "queues.py");
    }
    let needy = Elf::needing(&["libcurl.so.4"]).program();
    table.case(
        checked_by(&["CMD", "curl"]).file("/usr/bin/curl", needy),
        Error("missing-library", "libcurl.so.4"),
    );
    let without_shell = web().set("Healthcheck", json!({ "Test": ["CMD-SHELL", "true"] }));
    table.case(without_shell, Error("cannot-start", "/bin/sh"));
    table.case(checked_by(&["NONE"]), Clean);
    table.case(
        checked_by(&["CMD-SHELL", "curl -f http://localhost/ || exit 0"]),
        Clean,
    );

    let start = "#!/bin/sh\necho true >/srv/alive\nexec python3 \"$@\"\n";
    let made_at_start = checked_by(&["CMD", "sh", "/srv/alive"]).file("start", start);
    table.case(made_at_start.clone(), Error("cannot-start", "/srv/alive"));
    table.case(
        made_at_start.set("Entrypoint", json!(["/srv/start"])),
        Warning("cannot-start", "/srv/alive"),
    );
    table.check();

    let scratch = Scratch::new();
    layoutlint(&["image", &checked_by(&["CMD", "curl"]).layout(&scratch)])
        .run()
        .prints(&["the image's HEALTHCHECK needs curl"]);
}

#[test]
fn a_variable_that_names_an_absent_file_is_a_warning() {
    require!(Compiler);
    let mut table = Table::default();
    for (name, value, file) in [
        ("TZ", "Europe/Oslo", "/usr/share/zoneinfo/Europe/Oslo"),
        ("TZ", "Etc/GMT+3", "/usr/share/zoneinfo/Etc/GMT+3"),
        ("TZ", ":/etc/zone", "/etc/zone"),
        (
            "LC_ALL",
            "nb_NO.UTF-8",
            "/usr/lib/locale/nb_NO.utf8/LC_CTYPE",
        ),
        ("LC_ALL", "nb_NO.UTF-8", "/usr/lib/locale/locale-archive"),
    ] {
        let service = web().env(&format!("{name}={value}"));
        table.twins(service, Warning("missing-runtime-file", name), file);
    }
    let programs: toml::Table =
        toml::from_str(include_str!("../../src/catalog/data/programs.toml")).unwrap();
    for name in programs["file-variables"].as_array().unwrap() {
        let name = name.as_str().unwrap().to_owned().leak();
        let service = web().env(&format!("{name}=/etc/trust/ca"));
        table.case(service.clone().options(&["--mount", "/etc/trust"]), Clean);
        table.twins(
            service,
            Warning("missing-runtime-file", name),
            "/etc/trust/ca",
        );
    }
    for needs_no_file in [
        "TZ=",
        "TZ=Etc/UTC",
        "TZ=CET-1CEST,M3.5.0,M10.5.0/3",
        "LC_ALL=C.UTF-8",
        "LC_ALL=POSIX",
        "SSL_CERT_FILE=",
        "SSL_CERT_FILE=/run/secrets/ca",
    ] {
        table.case(web().env(needs_no_file), Clean);
    }
    table.check();
}

/// Prints this machine's Python, and then the least that it needs to run the importer and a module.
const LIST_PYTHON: &str = "
import __future__, importlib.machinery, os, pkgutil, runpy, site, sys, types
files = [module.__file__ for module in sys.modules.values() if getattr(module, '__file__', None)]
program = os.path.realpath(sys.executable)
libraries = [line.split()[2] for line in os.popen('ldd ' + program) if '=>' in line and 'libc.so' not in line]
print(program, *files, *libraries, sep='\\n')
";

/// Its ENTRYPOINT is this machine's Python, and it has `web.py` to run.
fn with_real_python() -> Service {
    let output = host::command(host::python())
        .args(["-IS", "-c", LIST_PYTHON])
        .output()
        .unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    let mut files = Files::new();
    let mut folders = Vec::new();
    for path in listing.lines() {
        files = files.file(&path[1..], std::fs::read(path).unwrap());
        if let Some(library) = path.strip_suffix("/os.py") {
            files = files.file(&format!("{}/lib-dynload/empty.py", &library[1..]), "");
        }
        if path.contains(".so.") {
            folders.push(path.rsplit_once('/').unwrap().0);
        }
    }
    Service::on(Image::new(&[""]).layer(files.with_parents()), "web.py")
        .set("Entrypoint", json!([listing.lines().next()]))
        .env(&format!("LD_LIBRARY_PATH={}", folders.join(":")))
        .file("web.py", "")
}

#[test]
fn the_probe_runs_the_image_as_it_is_deployed() {
    require!(Compiler, Python, Sandbox);
    let scratch = Scratch::new();
    let image = with_real_python()
        .file("worker.py", "import queues")
        .file(
            "guarded.py",
            "if __name__ == '__main__':\n    import queues",
        )
        .file(
            "server.py",
            "if __name__ == '__main__':\n    import os; os.abort()",
        )
        .file("uvicorn.py", "")
        .closed_file("secret.py")
        .layout(&scratch);
    for (options, status, words) in [
        (&[][..], "passed", ""),
        (&["--cmd=worker.py"], "failed", "No module named 'queues'"),
        (&["--cmd=guarded.py"], "failed", "No module named 'queues'"),
        (&["--cmd=-m guarded"], "failed", "No module named 'queues'"),
        (&["--cmd=server.py"], "passed", ""),
        (
            &["--cmd=-m uvicorn web:app"],
            "failed",
            "no attribute 'app'",
        ),
        (&["--cmd=secret.py"], "passed", ""),
        (
            &["--cmd=secret.py", "--user=1000"],
            "failed",
            "Permission denied",
        ),
        (&["--cmd=-m srv.web", "--workdir=/"], "passed", ""),
        (
            &["--cmd=worker.py", "--mount=/srv"],
            "skipped",
            "mounted at run time",
        ),
        (&["--cmd=worker.py", "--mount=/data"], "failed", "queues"),
    ] {
        Probed::by(layoutlint(&["probe", &image]).args(options))
            .agreeing()
            .has(": import", status, words);
    }
    Probed::by(layoutlint(&["probe", &image, "--entrypoint=/srv/gone"]))
        .agreeing()
        .has("start the command", "failed", "");
}
