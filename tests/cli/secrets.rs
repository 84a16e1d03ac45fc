//! No report and no message shows a password or a token.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::home::{Home, Tool};
use crate::support::http::{Reply, Server};
use crate::support::image::Image;
use crate::support::index::releases;
use crate::support::linter::layoutlint;
use crate::support::oci::Packed;
use crate::support::sample::{LIBRARY, PROGRAM};

const SECRET: &str = "sesame7141";
const FORMATS: [&str; 6] = ["text", "json", "sarif", "markdown", "html", "github"];

with_each_tool!(
    a_requirement_keeps_its_secrets,
    a_resolvers_complaint_keeps_them
);

/// Its program lacks a library.
fn broken_image() -> Packed {
    let files = Files::new().file(&PROGRAM[1..], Elf::needing(&[LIBRARY]).program());
    let files = files.file("bin/sh", std::fs::read("/bin/sh").unwrap());
    Packed::new(&Image::new(&[PROGRAM]).layer(files.with_parents()))
}

#[track_caller]
fn assert_reports(image: &Packed, words: &str) {
    let scratch = Scratch::new();
    let layout = image.layout(&scratch);
    layoutlint(&["image", &layout])
        .run()
        .exits(1)
        .prints(&[words]);
    for format in FORMATS {
        layoutlint(&["image", &layout, "--format", format])
            .run()
            .exits(1)
            .hides(&[SECRET]);
    }
    for command in ["graph", "fix"] {
        layoutlint(&[command, &layout])
            .run()
            .exits(0)
            .hides(&[SECRET]);
    }
}

#[test]
fn a_layer_is_named_without_its_build_arguments() {
    let mut image = broken_image();
    let step = format!(
        "RUN |1 TOKEN={SECRET} /bin/sh -c pip install app -i https://me:{SECRET}@host.test # buildkit"
    );
    image.config["history"] = json!([{ "created_by": "ADD base.tar /" }, { "created_by": step }]);
    assert_reports(&image, "layer 2 (RUN pip install app ...)");
}

#[test]
fn a_command_is_named_without_its_arguments_and_variables() {
    let with = |settings: Value| {
        let mut image = broken_image();
        image.config["config"] = settings;
        image
    };
    assert_reports(
        &with(json!({ "Cmd": [format!("serve --token {SECRET}")] })),
        "needs serve ...",
    );
    assert_reports(
        &with(json!({ "Cmd": [format!("TOKEN={SECRET}"), PROGRAM] })),
        "needs TOKEN=***",
    );
    let script = format!("A={SECRET} {PROGRAM} --password $TOKEN");
    assert_reports(
        &with(json!({ "Env": [format!("TOKEN={SECRET}")], "Cmd": ["/bin/sh", "-c", script] })),
        LIBRARY,
    );
    let scratch = Scratch::new();
    let malformed = with(json!({ "Env": format!("TOKEN={SECRET}") })).layout(&scratch);
    layoutlint(&["image", &malformed])
        .run()
        .hides(&[SECRET])
        .gives_up_on("expected a sequence");
}

#[test]
fn an_address_in_the_wrong_place_is_quoted_without_them() {
    let home = Home::new();
    let address = format!("https://me:{SECRET}@host.test/a?token={SECRET}");
    let places: [&[&str]; 5] = [
        &[],
        &["wheel"],
        &["rootfs"],
        &["wheel", "--python"],
        &["explain"],
    ];
    for place in places {
        let run = home
            .layoutlint(place)
            .args(&[&address])
            .run()
            .exits(2)
            .hides(&[SECRET]);
        assert!(
            run.stderr.contains("https://host.test/a?***"),
            "{}",
            run.stderr
        );
    }
    home.layoutlint(&["rootfs", ".", "--env", SECRET])
        .run()
        .hides(&[SECRET])
        .gives_up_on("expected KEY=VALUE");
    home.write(
        "pylock.toml",
        format!("lock-version = '1.0'\n[[packages]]\nwheels = '{SECRET}'"),
    );
    home.layoutlint(&["wheel", "-r", "pylock.toml"])
        .run()
        .hides(&[SECRET])
        .gives_up_on("pylock.toml: line 3");
}

fn a_requirement_keeps_its_secrets(tool: Tool) {
    let home = Home::with_index(tool, &releases());
    let lines = [
        format!("https://host.test/ink-1.tar.gz?private_token={SECRET}"),
        format!("-e git+https://me:{SECRET}@host.test/nib.git@v1#egg=nib"),
        "https://host.test/${TOKEN}/pen-1.tar.gz".to_owned(),
        "quill".to_owned(),
    ];
    home.write("requirements.txt", lines.join("\n"));
    let shown = [
        "host.test/ink-1.tar.gz?***",
        "git+https://host.test/nib.git@v1",
        "host.test/${TOKEN}/pen-1.tar.gz",
    ];
    let linter = home
        .layoutlint(&["wheel", "-r", "requirements.txt"])
        .env("TOKEN", SECRET);
    linter.run().exits(0).prints(&shown).hides(&[SECRET]);
}

fn a_resolvers_complaint_keeps_them(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let server = Server::start(|_| Reply::status(404));
    let wheel = "ink-1.0-py3-none-any.whl";
    home.write(
        "requirements.txt",
        format!(
            "http://me:pw{SECRET}@{}/${{TOKEN}}/{wheel}?key={SECRET}",
            server.address
        ),
    );
    let linter = home
        .layoutlint(&["wheel", "-r", "requirements.txt"])
        .env("TOKEN", &format!("t{SECRET}"));
    linter
        .without("UV_OFFLINE")
        .run()
        .hides(&[SECRET])
        .gives_up_on(wheel);
    assert!(
        !server
            .requests(&format!("/t{SECRET}/{wheel}?key={SECRET}"))
            .is_empty()
    );
}
