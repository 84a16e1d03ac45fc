//! Requirements files, lock files and `--package`.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::support::files::Files;
use crate::support::home::{Home, Tool};
use crate::support::index::{assert_complete, press, quill, releases};
use crate::support::linter::Linter;
use crate::support::oci::gzip;
use crate::support::wheel::Wheel;

with_each_tool!(
    a_requirements_file_is_read_as_pip_reads_it,
    what_would_be_built_is_unchecked,
    a_hash_in_a_requirements_file_is_verified,
    a_pylock_gives_its_own_wheels_and_verifies_them,
    a_uv_lock_gives_what_the_project_needs,
    a_published_wheel_comes_with_its_requirements,
    diff_and_support_take_them,
);

fn index(tool: Tool) -> Home {
    Home::with_index(tool, &[releases(), vec![press("quill")]].concat())
}

fn listed(home: &Home, name: &str, text: impl AsRef<[u8]>) -> Linter {
    home.layoutlint(&["wheel", "-r", &home.write(name, text), "--python=3.11"])
}

fn sha256(wheel: &Wheel) -> String {
    hex::encode(Sha256::digest(wheel.zip()))
}

fn a_requirements_file_is_read_as_pip_reads_it(tool: Tool) {
    let home = index(tool);
    assert_complete(&listed(&home, "requirements.txt", "press\n").report());
    home.write("pins/old.txt", "quill<1.4\n");
    let text = "\u{feff}# pinned\r\n-c pins/old.txt\r\nPress \\\r\n  ==1.0  # ours\r\nabsent; python_version < '3.11'";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide] {
        listed(&home, "requirements.txt", bytes).report().assert_only("undefined-symbol", "quill_flush");
    }
}

fn what_would_be_built_is_unchecked(tool: Tool) {
    let home = index(tool);
    let setup = format!("open({:?}, 'w')\n", home.path("built"));
    home.write("own/setup.py", &setup);
    let source = Files::new().file("ink-1.0/setup.py", &setup).file("ink-1.0/PKG-INFO", "Name: ink\nVersion: 1.0\n");
    home.write("index/ink-1.0.tar.gz", gzip(&source.tar()));
    let linter = listed(&home, "requirements.txt", "press\n-e ./own\nink==1.0\n");
    linter.run().exits(0).prints(&["./own is installed from source", "ink has no wheel"]);
    linter.args(&["--strict"]).run().exits(1);
    assert!(!Path::new(&home.path("built")).exists());
    listed(&home, "requirements.txt", "press\nabsent\n").run().gives_up_on("absent");
}

fn a_hash_in_a_requirements_file_is_verified(tool: Tool) {
    let (home, line) = (index(tool), |sum: String| format!("quill==1.4 \\\n    --hash=sha256:{sum}\n"));
    assert_complete(&listed(&home, "requirements.txt", line(sha256(&quill("1.4", "quill_flush")))).report());
    listed(&home, "requirements.txt", line("0".repeat(64))).run().gives_up_on("ash");
}

fn a_pylock_gives_its_own_wheels_and_verifies_them(tool: Tool) {
    let (home, old) = (index(tool), quill("1.2", "quill_open"));
    let entry = |wheel: &Wheel| {
        let file = format!("path = 'index/{}', hashes.sha256 = '{}'", wheel.file_name(), sha256(wheel));
        format!("[[packages]]\nname = '{}'\nwheels = [{{ {file} }}]\n", wheel.name)
    };
    let others = "[[packages]]\nname = 'ink'\nsdist.path = 'ink-1.tar.gz'\n[[packages]]\nname = 'nib'\nmarker = \"os_name == 'nt'\"";
    let lock = format!("lock-version = '1.0'\n{}{}{others}", entry(&press("quill")), entry(&old));
    let report = listed(&home, "pylock.toml", &lock).report();
    report.assert_only("undefined-symbol", "quill_flush");
    assert!(matches!(&report.unchecked[..], [line] if line.to_string().contains("ink has no wheel")), "{report:?}");
    home.write(&format!("index/{}", old.file_name()), quill("1.2", "quill_flush").zip());
    listed(&home, "pylock.toml", &lock).run().gives_up_on("ash");
}

fn a_uv_lock_gives_what_the_project_needs(tool: Tool) {
    let home = index(tool);
    let entry = |wheel: &Wheel| {
        let (Wheel { name, version, .. }, file) = (wheel, wheel.file_name());
        format!(
            "[[package]]\nname = '{name}'\nversion = '{version}'\nsource.registry = 'index'\nwheels = [{{ path = '{file}' }}]\n"
        )
    };
    let project = "version = 1\nrequires-python = '>=3.11'\n[[package]]\nname = 'shop'\nsource.virtual = '.'\n\
        dependencies = [{ name = 'quill', version = '1.2', marker = \"python_full_version < '3.12'\" }, \
        { name = 'quill', version = '1.4', marker = \"python_full_version >= '3.12'\" }]\n\
        optional-dependencies.print = [{ name = 'press' }]\n";
    let wheels = [press("quill"), quill("1.2", "quill_open"), quill("1.4", "quill_flush")];
    home.write("uv.lock", project.to_owned() + &wheels.iter().map(entry).collect::<String>());
    let with = |options: &[&str]| home.layoutlint(&["wheel", "-r", "uv.lock"]).args(options);
    assert_complete(&with(&["--python=3.11"]).report());
    with(&["--python=3.11", "--extra=print"]).report().assert_only("undefined-symbol", "quill_flush");
    assert_complete(&with(&["--python=3.12", "--extra=print"]).report());
    with(&["--python=3.10"]).run().gives_up_on("uv.lock: it is locked for Python >=3.11");
    with(&["--extra=bind"]).run().gives_up_on("no extra bind");
}

fn a_published_wheel_comes_with_its_requirements(tool: Tool) {
    let home = index(tool);
    assert_complete(&home.layoutlint(&["wheel", "--package", "press==1.0"]).report());
    let report = home.layoutlint(&["wheel", "--package", "press", "--package", "quill<1.4"]).report();
    report.assert_only("undefined-symbol", "quill_flush");
    home.layoutlint(&["wheel", "--package", "press>1"]).run().gives_up_on("cannot resolve");
}

fn diff_and_support_take_them(tool: Tool) {
    let home = index(tool);
    home.write("good.txt", "press\n");
    home.write("bad.txt", "press\nquill==1.2\n");
    home.layoutlint(&["diff", "-r", "good.txt", "-r", "bad.txt"]).run().exits(1).prints(&["quill_flush"]);
    home.layoutlint(&["diff", "-r", "bad.txt", "--package", "press"]).run().exits(0).prints(&["mended"]);
    let next = press("quill<1.4");
    home.write(&format!("dist/{}", next.file_name()), next.zip());
    home.layoutlint(&["diff", "--package", "press", "dist"]).run().exits(1);
    home.layoutlint(&["diff", "dist", "--package", "press"]).run().exits(0);
    home.layoutlint(&["support", "-r", "good.txt"]).run().exits(0).prints(&["glibc"]);
}

#[test]
fn a_file_or_name_given_as_a_wheel_gets_what_to_type() {
    let home = Home::new();
    for name in ["requirements.txt", "pylock.toml", "uv.lock"] {
        home.write(name, "press\n");
        home.layoutlint(&["wheel", name]).run().gives_up_on(&format!("type -r {name}"));
    }
    home.layoutlint(&["wheel", "torch"]).run().gives_up_on("type --package torch");
    home.layoutlint(&["support", "torch>=2"]).run().gives_up_on("type --package 'torch>=2'");
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    let home = Home::new();
    let cases = [
        ("r.txt", "press\nquill = 1\n", "r.txt: line 2: it is no requirement"),
        ("r.txt", "--frozen\n", "r.txt: line 1: a requirements file has no option --frozen"),
        ("r.txt", "-r r.txt\n", "include each other"),
        ("r.txt", "\n-r absent.txt\n", "r.txt: line 2"),
        ("r.txt", "# none\n", "lists no requirement"),
        ("pylock.toml", "lock-version = '2.0'", "pylock.toml: its format is newer"),
        ("pylock.toml", "\n[[packages]\n", "pylock.toml: line 2"),
        (
            "PYLOCK.TOML",
            "lock-version = '1.0'\n[[packages]]\nversion = '1'",
            "PYLOCK.TOML: a package has the invalid name",
        ),
        ("poetry.lock", "[metadata]\nlock-version = '2.1'", "neither a pylock.toml nor a uv.lock"),
    ];
    for (name, text, culprit) in cases {
        listed(&home, name, text).run().gives_up_on(culprit);
    }
}
