//! `--resolve`, with pip and with uv, against a folder of wheels.

use std::path::Path;

use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::{Home, Tool};
use crate::support::http::{Reply, Server};
use crate::support::index::{assert_complete, kit, lint, press, quill, releases};
use crate::support::oci::gzip;
use crate::support::wheel::Wheel;
use crate::support::{Scratch, host, sample};

with_each_tool!(
    the_newest_requirements_are_fetched_with_their_own,
    the_wheels_python_and_platform_choose_the_build,
    a_fetched_wheel_may_require_a_given_one,
    an_extra_brings_its_requirements,
    lowest_finds_the_first_version_that_works,
    lowest_keeps_to_the_allowed_range,
    lowest_heeds_an_extras_bound_only_with_that_extra,
    lowest_says_when_no_old_version_can_be_installed,
    a_source_archive_is_never_built,
    the_tools_own_settings_make_it_write_nothing_in_the_checkout,
    markers_are_those_of_the_wheels_python_at_every_depth,
    the_glibc_is_that_of_the_base,
    a_python_release_stands_for_its_latest_patch,
    the_configuration_resolves_and_the_options_outrank_it,
);

fn the_newest_requirements_are_fetched_with_their_own(tool: Tool) {
    let (home, wheel) = (
        Home::with_index(tool, &[releases(), vec![kit("quill")]].concat()),
        press("Print_Kit"),
    );
    let report = lint(&home, &wheel, &["--resolve"]).report();
    assert_complete(&report);
    let name = if matches!(tool, Tool::Pip) {
        "pip"
    } else {
        "uv"
    };
    assert!(
        format!("{:?}", report.assumptions)
            .contains(&format!("{name} resolved the requirements to 2 wheels"))
    );
    lint(&home, &press("quill<1.4"), &["--resolve"])
        .report()
        .assert_only("undefined-symbol", "quill_flush");
    let left: Vec<_> = std::fs::read_dir(home.path("tmp"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert!(
        !left
            .iter()
            .any(|name| name.to_string_lossy().starts_with("layoutlint")),
        "{left:?}"
    );
}

fn the_wheels_python_and_platform_choose_the_build(tool: Tool) {
    let tagged = |tag: &str, wheel| Wheel {
        tag: tag.to_owned(),
        ..wheel
    };
    let index = [
        tagged("cp39-cp39-manylinux1_x86_64", quill("1.4", "quill_flush")),
        tagged(
            "cp311-cp311-manylinux_2_17_x86_64",
            quill("2.0", "quill_open"),
        ),
        tagged(
            "cp39-cp39-manylinux_2_17_aarch64",
            quill("2.1", "quill_open"),
        ),
        tagged("cp39-cp39-musllinux_1_2_x86_64", quill("2.2", "quill_open")),
    ];
    let wheel =
        press("quill; python_version < '3.10'").requiring("absent; sys_platform == 'win32'");
    let wheel = tagged("cp39-cp39-manylinux_2_34_x86_64", wheel);
    assert_complete(&lint(&Home::with_index(tool, &index), &wheel, &["--resolve"]).report());
}

fn a_fetched_wheel_may_require_a_given_one(tool: Tool) {
    let home = Home::with_index(tool, &[kit("quill")]);
    let given = Wheel {
        tag: "cp38-abi3-linux_x86_64".to_owned(),
        ..quill("1.4+local", "quill_flush")
    };
    home.write(&format!("new wheels/{}", given.file_name()), given.zip());
    assert_complete(
        &lint(
            &home,
            &press("print-kit"),
            &["--resolve", "--with=new wheels"],
        )
        .report(),
    );
}

fn an_extra_brings_its_requirements(tool: Tool) {
    let (home, wheel) = (
        Home::with_index(tool, &releases()),
        press("quill<1.4; extra == 'fine-print'"),
    );
    let plain = lint(&home, &wheel, &["--resolve"]).report();
    assert!(
        plain
            .findings
            .iter()
            .all(|finding| finding.rule != "undefined-symbol"),
        "{}",
        plain.summary()
    );
    lint(&home, &wheel, &["--resolve", "--extra=Fine_Print"])
        .report()
        .assert_only("undefined-symbol", "quill_flush");
    lint(&home, &wheel, &["--resolve", "--extra=bold"])
        .run()
        .gives_up_on("--extra bold");
    assert_complete(
        &lint(
            &home,
            &press("quill; extra == 'all-extras'"),
            &["--resolve", "--extra=all-extras"],
        )
        .report(),
    );
}

fn lowest_finds_the_first_version_that_works(tool: Tool) {
    let run = lint(
        &Home::with_index(tool, &releases()),
        &press("quill>=1.0"),
        &["--resolve=lowest"],
    )
    .run();
    run.exits(1).prints(&[
        "loose-requirement",
        "allow quill 1.0,",
        "quill_flush",
        "quill>=1.4",
    ]);
}

#[test]
fn uv_downloads_no_python_to_pick_a_version() {
    require!(Compiler, Uv);
    let (home, mirror) = (
        Home::with_index(Tool::Uv, &releases()),
        Server::start(|_| Reply::status(404)),
    );
    let wheel = Wheel {
        tag: "cp38-cp38-manylinux_2_17_x86_64".to_owned(),
        ..press("quill>=1.3")
    };
    let url = format!("http://{}", mirror.address);
    let linter = lint(&home, &wheel, &["--resolve=lowest"]).env("UV_OFFLINE", "0");
    assert_complete(
        &linter
            .env("UV_PYTHON_INSTALL_MIRROR", &url)
            .env("HTTPS_PROXY", &url)
            .report(),
    );
    assert_eq!(mirror.requests("").len(), 0);
}

fn lowest_keeps_to_the_allowed_range(tool: Tool) {
    let home = Home::with_index(tool, &releases());
    for requirement in ["quill>=1.3", "quill==1.10"] {
        assert_complete(&lint(&home, &press(requirement), &["--resolve=lowest"]).report());
    }
}

fn lowest_heeds_an_extras_bound_only_with_that_extra(tool: Tool) {
    let home = Home::with_index(tool, &releases()[2..4]);
    let wheel = press("quill").requiring("quill>=1.4; extra == 'fast'");
    lint(&home, &wheel, &["--resolve=lowest"])
        .report()
        .assert_only("loose-requirement", "quill");
    assert_complete(&lint(&home, &wheel, &["--resolve=lowest", "--extra=fast"]).report());
}

fn lowest_says_when_no_old_version_can_be_installed(tool: Tool) {
    let home = Home::with_index(
        tool,
        &[
            quill("1.0", "quill_open").requiring("absent"),
            quill("1.4", "quill_flush"),
        ],
    );
    lint(&home, &press("quill"), &["--resolve=lowest"])
        .run()
        .exits(0)
        .prints(&["oldest allowed versions of quill"]);
}

fn a_source_archive_is_never_built(tool: Tool) {
    let home = Home::with_index(tool, &[quill("1.4", "quill_flush")]);
    let project = |folder: &str| {
        let settings =
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
        Files::new()
            .file(&format!("{folder}/pyproject.toml"), settings)
            .file(
                &format!("{folder}/backend.py"),
                format!("open({:?}, 'w')\n", home.path("built")),
            )
    };
    let archive = home.write("index/quill-3.0.tar.gz", gzip(&project("quill-3.0").tar()));
    let folder = "quill-3.0-py3-none-any.whl";
    project(folder).unpack(home.path("").as_ref());

    assert_complete(&lint(&home, &press("quill"), &["--resolve"]).report());
    home.write(
        &format!("index/{}", kit("quill>=3").file_name()),
        kit("quill>=3").zip(),
    );
    for requirement in ["quill>=3", "print-kit"] {
        let linter = lint(&home, &press(requirement), &["--resolve"]);
        linter.run().exits(0).prints(&["quill has no wheel"]);
        linter.args(&["--strict"]).run().exits(1);
    }
    let setup = Files::new().file(
        "quill-2.0/setup.py",
        format!("open({:?}, 'w')\n", home.path("built")),
    );
    for source in [
        &archive,
        &home.write("quill-2.0.tar.gz", gzip(&setup.tar())),
    ] {
        let kit = kit(&format!("quill @ file://{source}"));
        home.write(&format!("index/{}", kit.file_name()), kit.zip());
        lint(&home, &press("print-kit"), &["--resolve"])
            .run()
            .gives_up_on("cannot resolve");
    }
    for source in [archive, home.path(folder)] {
        let wheel = press(&format!("quill @ file://{source}"));
        lint(&home, &wheel, &["--resolve", "--fail-on=never"])
            .run()
            .exits(0)
            .prints(&["not built"]);
    }
    assert!(!Path::new(&home.path("built")).exists());
}

fn the_tools_own_settings_make_it_write_nothing_in_the_checkout(tool: Tool) {
    for folder in ["target", "prefix"] {
        let home = Home::with_index(tool, &releases()[2..4]);
        let pins = home.write("requirements.txt", "precious==1.0\n");
        let index = std::fs::read_to_string(home.path("uv.toml")).unwrap_or_default();
        home.write(
            "uv.toml",
            format!("{index}[pip]\noutput-file = 'requirements.txt'\n{folder} = 'vendor'\n"),
        );
        let settings = [
            ("TARGET", "vendor"),
            ("PREFIX", "vendor"),
            ("DEST", "vendor"),
            ("REPORT", &pins),
        ];
        let linter = lint(&home, &press("quill"), &["--resolve=lowest"]);
        let linter = settings.iter().fold(linter, |linter, (name, value)| {
            linter.env(&format!("PIP_{name}"), value)
        });
        linter.report().assert_only("loose-requirement", "quill");
        assert_eq!(std::fs::read_to_string(pins).unwrap(), "precious==1.0\n");
        assert!(!Path::new(&home.path("vendor")).exists());
    }
}

fn markers_are_those_of_the_wheels_python_at_every_depth(tool: Tool) {
    let kit = Wheel {
        tag: "py3-none-any".to_owned(),
        ..kit("quill<1.4; python_version >= '3.14'")
    };
    let home = Home::with_index(
        tool,
        &[
            releases(),
            vec![kit.requiring("absent; python_version < '3.14'")],
        ]
        .concat(),
    );
    let wheel = Wheel {
        tag: "cp314-abi3-manylinux_2_34_x86_64".to_owned(),
        ..press("print-kit")
    };
    lint(&home, &wheel, &["--resolve"])
        .report()
        .assert_only("undefined-symbol", "quill_flush");
}

fn the_glibc_is_that_of_the_base(tool: Tool) {
    let tag = format!("cp38-abi3-manylinux_2_{}_x86_64", host::glibc_minor() + 1);
    let home = Home::with_index(
        tool,
        &[
            quill("1.4", "quill_flush"),
            Wheel {
                tag,
                ..quill("2.0", "quill_open")
            },
        ],
    );
    let (scratch, python) = (
        Scratch::new(),
        Files::new().file("usr/bin/python3.11", Elf::default().program()),
    );
    let base = sample::healthy_image()
        .layer(python.file("usr/lib/python3.11/os.py", ""))
        .layout(&scratch);
    lint(&home, &press("quill"), &["--resolve", "--base", &base])
        .report()
        .assert_clean();
}

fn a_python_release_stands_for_its_latest_patch(tool: Tool) {
    let newest = Wheel {
        headers: vec!["Requires-Python: >=3.11.4".to_owned()],
        ..quill("2.0", "quill_flush")
    };
    let too_new = Wheel {
        headers: vec!["Requires-Python: >=3.12".to_owned()],
        ..quill("2.1", "quill_open")
    };
    let home = Home::with_index(tool, &[quill("1.0", "quill_open"), newest, too_new]);
    let wheel = Wheel {
        tag: "cp311-cp311-manylinux_2_34_x86_64".to_owned(),
        ..press("quill")
    };
    assert_complete(&lint(&home, &wheel, &["--resolve"]).report());
}

fn the_configuration_resolves_and_the_options_outrank_it(tool: Tool) {
    let home = Home::with_index(tool, &releases()[2..4]);
    let wheel = press("quill<1.4; extra == 'old'").requiring("quill>=1.4; extra == 'new'");
    lint(&home, &wheel, &["--resolve"])
        .run()
        .prints(&["--extra"]);
    home.write(
        "layoutlint.toml",
        "resolve = true\nextras = ['old']\nstrict = true\n",
    );
    lint(&home, &wheel, &[])
        .report()
        .assert_only("undefined-symbol", "quill_flush");
    assert_complete(&lint(&home, &wheel, &["--extra=new"]).report());
}

#[test]
fn a_requirement_that_is_given_needs_no_resolver() {
    require!(Compiler);
    let (home, given) = (Home::new(), quill("1.4", "quill_flush"));
    lint(&home, &press("quill"), &["--resolve"])
        .run()
        .gives_up_on("needs uv or pip");
    lint(&home, &press("quill"), &[])
        .run()
        .gives_up_on("--no-resolve");
    let given = home.write(&given.file_name(), given.zip());
    assert_complete(&lint(&home, &press("quill"), &["--resolve", "--with", &given]).report());
}

#[test]
fn a_login_in_the_resolvers_complaint_is_not_shown() {
    require!(Compiler);
    let home = Home::new();
    home.program(
        "uv",
        "[ $1 = --version ] || { echo 'no https://me:s3cret@index.invalid/simple' >&2; exit 1; }",
    );
    lint(&home, &press("quill"), &["--resolve"])
        .run()
        .hides(&["s3cret"])
        .gives_up_on("https://index.invalid/simple");
}
