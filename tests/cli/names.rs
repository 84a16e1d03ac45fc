//! Where an image's name leads: to a path, the local engine or a registry.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::home::Home;
use crate::support::host;
use crate::support::http::{Reply, Server};
use crate::support::image::Image;
use crate::support::oci::Packed;
use crate::support::registry::{Repository, digest};
use crate::support::sample::{LIBRARY, broken_image, healthy_image};

/// The engine of a [`Home`], in which every name stands for the same image, or for none.
struct Engine {
    server: Server,
    image: Arc<Mutex<Option<Packed>>>,
}

impl Engine {
    fn start(home: &Home, image: Option<&Image>) -> Self {
        let image = Arc::new(Mutex::new(image.map(Packed::new)));
        let held = image.clone();
        let server = Server::on_socket(&home.path("engine.sock"), move |request| {
            let held = held.lock().unwrap();
            let Some(image) = held.as_ref() else {
                return Reply::status(404);
            };
            let (config, id) = (&image.config, digest(image.config.to_string().as_bytes()));
            if request.path.starts_with(&format!("/images/{id}/get")) {
                return Reply::new(200, image.new_docker_archive().tar());
            }
            let inspected = json!({
                "Id": id,
                "Os": config["os"],
                "Architecture": config["architecture"],
                "Config": config["config"],
                "RootFS": { "Type": "layers", "Layers": config["rootfs"]["diff_ids"] },
            });
            Reply::new(200, inspected.to_string())
        });
        Self { server, image }
    }

    fn exports(&self) -> usize {
        self.server.requests("/get").len()
    }
}

#[test]
fn a_path_wins_over_the_engine_which_wins_over_the_registry() {
    require!(Compiler);
    let (home, registry) = (Home::new(), Repository::holding(&healthy_image()).serve());
    let (engine, name) = (Engine::start(&home, None), registry.image());
    home.image(&name).run().exits(0).prints(&["(registry"]);
    assert_eq!(
        engine.server.requests("")[1].path,
        format!("/images/{name}/json")
    );
    let pulled = registry.requests("").len();

    *engine.image.lock().unwrap() = Some(Packed::new(&broken_image()));
    home.image(&name)
        .run()
        .exits(1)
        .prints(&["(local engine", LIBRARY]);
    let asked = engine.server.requests("").len();

    healthy_image()
        .layout_files()
        .unpack(home.path(&name).as_ref());
    home.image(&name).run().exits(0).prints(&["(OCI layout"]);
    assert_eq!(
        (
            registry.requests("").len(),
            engine.server.requests("").len()
        ),
        (pulled, asked)
    );
}

#[test]
fn a_prefix_forces_the_source() {
    require!(Compiler);
    let (home, registry) = (Home::new(), Repository::holding(&healthy_image()).serve());
    let (_engine, name) = (
        Engine::start(&home, Some(&healthy_image())),
        registry.image(),
    );
    healthy_image()
        .layout_files()
        .unpack(home.path(&name).as_ref());
    home.write(
        "saved",
        Packed::new(&healthy_image()).old_docker_archive().tar(),
    );
    for (argument, source) in [
        (format!("oci:{name}"), "(OCI layout"),
        ("docker-archive:saved".to_owned(), "(archive"),
        (format!("docker-daemon:{name}"), "(local engine"),
        (format!("docker://{name}"), "(registry"),
    ] {
        home.image(&argument).run().exits(0).prints(&[source]);
    }
}

#[test]
fn a_forced_source_has_no_fallback() {
    require!(Compiler);
    let (home, registry) = (Home::new(), Repository::holding(&healthy_image()).serve());
    let (_engine, name) = (Engine::start(&home, None), registry.image());
    home.image(&format!("docker-daemon:{name}"))
        .run()
        .gives_up_on("no such image");
    for prefix in ["oci", "oci-archive", "docker-archive"] {
        home.image(&format!("{prefix}:{name}"))
            .run()
            .gives_up_on("no such file");
    }
    assert!(registry.requests("").is_empty());
}

#[test]
fn an_image_is_exported_again_only_when_it_has_changed() {
    require!(Compiler);
    let home = Home::new();
    let engine = Engine::start(&home, Some(&broken_image()));
    let lint = || {
        home.image("docker-daemon:press")
            .args(&["--format=json"])
            .run()
    };
    assert_eq!(lint().exits(1).stdout, lint().exits(1).stdout);
    assert_eq!(engine.exports(), 1);
    *engine.image.lock().unwrap() = Some(Packed::new(&healthy_image()));
    lint().exits(0);
    assert_eq!(engine.exports(), 2);
}

#[test]
fn the_engines_image_for_another_platform_is_passed_over() {
    require!(Compiler);
    let (home, registry) = (Home::new(), Repository::holding(&healthy_image()).serve());
    let engine = Engine::start(&home, Some(&broken_image()));
    engine.image.lock().unwrap().as_mut().unwrap().config["architecture"] = "arm64".into();
    home.image(&registry.image())
        .args(&["--platform=linux/amd64"])
        .report()
        .assert_clean();
}

#[test]
fn an_engine_that_cannot_be_asked_does_not_leave_a_tag_to_the_registry() {
    require!(Compiler);
    let (home, repository) = (Home::new(), Repository::holding(&healthy_image()));
    let (digest, registry) = (repository.tags["1"].clone(), repository.serve());
    Server::on_socket(&home.path("engine.sock"), |_| Reply::status(500));
    let (plain, lint) = (Server::start(|_| Reply::status(404)), || {
        home.image(&registry.image())
    });
    home.program(
        "ssh",
        "echo 'me@builder: Permission denied (publickey).' >&2; exit 255",
    );
    lint()
        .run()
        .gives_up_on("engine.sock: it answers with status 500; docker://");
    lint()
        .env("DOCKER_HOST", "ssh://me@builder.invalid")
        .run()
        .gives_up_on("Permission denied (publickey)");
    lint()
        .env("DOCKER_HOST", &format!("tcp://{}", plain.address))
        .env("DOCKER_TLS_VERIFY", "1")
        .run()
        .gives_up_on("the engine at");
    lint()
        .env("DOCKER_HOST", "fd://")
        .run()
        .gives_up_on("fd:// is not supported");
    lint()
        .without("DOCKER_HOST")
        .env("DOCKER_CONTEXT", "gone")
        .run()
        .gives_up_on("`gone` does not exist");
    assert!(registry.requests("").is_empty());
    home.image(&registry.name(&format!("@{digest}")))
        .run()
        .exits(0)
        .prints(&["(registry"]);
    lint()
        .env("DOCKER_HOST", &format!("tcp://{}", plain.address))
        .run()
        .exits(0)
        .prints(&["(registry"]);
}

#[test]
fn an_engine_is_reached_through_ssh() {
    require!(Compiler, Python);
    let home = Home::new();
    let _engine = Engine::start(&home, Some(&broken_image()));
    let relay = "import os, shutil, socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('engine.sock'); \
        s.sendall(os.read(0, 9999)); shutil.copyfileobj(s.makefile('rb'), sys.stdout.buffer)";
    home.program(
        "ssh",
        &format!(
            "echo \"$*\" >asked; exec '{}' -c \"{relay}\"",
            host::python()
        ),
    );
    let linter = home
        .image("docker-daemon:press")
        .env("DOCKER_HOST", "ssh://me@builder.invalid:2222/run/own.sock");
    linter.report().assert_only("missing-library", LIBRARY);
    let asked = std::fs::read_to_string(home.path("asked"))
        .unwrap()
        .replace('\'', "");
    assert_eq!(
        asked,
        "-T -l me -p 2222 -- builder.invalid docker --host=unix:///run/own.sock system dial-stdio\n"
    );
}

#[test]
fn the_engine_is_asked_for_the_platform() {
    require!(Compiler);
    let home = Home::new();
    let engine = Engine::start(&home, Some(&healthy_image()));
    home.image("docker-daemon:press")
        .args(&["--platform=linux/amd64/v3"])
        .report()
        .assert_clean();
    let asked = |path| {
        serde_json::from_str(&engine.server.requests(path)[0].field("platform").unwrap()).ok()
    };
    assert_eq!(
        asked("/json"),
        Some(json!({ "os": "linux", "architecture": "amd64", "variant": "v3" }))
    );
    assert_eq!(
        asked("/get"),
        Some(json!({ "os": "linux", "architecture": "amd64" }))
    );
}

#[test]
fn a_mistyped_path_costs_no_request() {
    require!(Compiler);
    // The folder is named after the registry, so a name that is taken for a reference shows in its log.
    let (home, registry) = (Home::new(), Server::start(|_| Reply::status(404)));
    let folder = &registry.address;
    healthy_image()
        .layout_files()
        .unpack(home.path(&format!("{folder}/press")).as_ref());
    for name in [
        "absent",
        "prses:latest",
        "press.tar",
        "gone/press.tar.gz",
        "gone/press.oci:1",
        "Press Image",
    ] {
        home.image(&format!("{folder}/{name}"))
            .run()
            .gives_up_on("no such file");
    }
    for path in [format!("./{folder}/gone:1"), home.path("gone@2")] {
        home.image(&path).run().gives_up_on("no such file");
    }
    assert!(registry.requests("").is_empty());
}
