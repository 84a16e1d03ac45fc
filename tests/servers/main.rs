//! Pulls from a real registry. These need `docker-registry`, `htpasswd` and `openssl`, and run with
//! `cargo test --test servers -- --ignored`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr
)]

#[macro_use]
#[path = "../cli/support/mod.rs"]
#[allow(
    dead_code,
    unused_macros,
    reason = "the rest serves the other test binary"
)]
mod support;

mod daemon;

use serde_json::Value;

use daemon::{Access, Daemon};
use support::Scratch;
use support::home::{Home, PASSWORD, encoded, login};
use support::oci::for_platform;
use support::registry::{Repository, packed};
use support::sample::{LIBRARY, broken_image, healthy_image};

#[test]
#[ignore = "needs docker-registry"]
fn an_open_registry_gives_the_findings_of_the_layout() {
    require!(Compiler);
    let (repository, scratch) = (Repository::holding(&broken_image()), Scratch::new());
    let registry = Daemon::start(&repository, Access::Open);
    let findings = |name: &str| {
        Home::new()
            .image(name)
            .args(&["--format=json"])
            .run()
            .exits(1)
            .json::<Value>()["findings"]
            .take()
    };
    let expected = findings(&packed(&broken_image()).layout(&scratch));
    assert_eq!(findings(&registry.name(":1")), expected);
    assert_eq!(
        findings(&registry.name(&format!("@{}", repository.tags["1"]))),
        expected
    );
    Home::new()
        .image(&registry.name(":2"))
        .run()
        .gives_up_on("no such image or tag");
}

#[test]
#[ignore = "needs docker-registry"]
fn an_index_yields_the_platform_asked_for() {
    require!(Compiler);
    let repository = Repository::default().with("1", |store| {
        let mut arm = packed(&healthy_image());
        arm.config["architecture"] = "arm64".into();
        let arm = for_platform(store.image(&arm), "linux", "arm64");
        let amd = for_platform(store.image(&packed(&broken_image())), "linux", "amd64");
        store.index(&[arm, amd])
    });
    let index: Value = serde_json::from_slice(&repository.blobs[&repository.tags["1"]]).unwrap();
    let (home, registry) = (Home::new(), Daemon::start(&repository, Access::Open));
    home.image(&registry.name(":1"))
        .report()
        .assert_only("missing-library", LIBRARY);
    let run = home
        .image(&registry.name(":1"))
        .args(&["--platform=linux/arm64", "--fail-on=never"])
        .run();
    run.exits(0)
        .prints(&[&index["manifests"][0]["digest"].as_str().unwrap()[..19]]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_password_is_taken_from_the_stored_login() {
    require!(Compiler);
    let (home, registry) = (
        Home::new(),
        Daemon::start(&Repository::holding(&healthy_image()), Access::Password),
    );
    let pull = |password| {
        home.image(&registry.name(":1"))
            .run()
            .hides(&[password, &encoded(password)])
    };
    pull(PASSWORD).gives_up_on("docker login");
    home.docker_config(&login(&registry.address, "mistaken"));
    pull("mistaken").gives_up_on("was refused");
    home.docker_config(&login(&registry.address, PASSWORD));
    pull(PASSWORD).exits(0);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_certificate_must_be_trusted_and_name_the_host() {
    require!(Compiler);
    let (home, registry) = (
        Home::new(),
        Daemon::start(&Repository::holding(&healthy_image()), Access::Tls),
    );
    let trusting = |name: &str| home.image(name).env("SSL_CERT_FILE", &registry.authority());
    trusting(&registry.name(":1")).report().assert_clean();
    home.image(&registry.name(":1"))
        .run()
        .gives_up_on("certificate");
    trusting(&registry.name(":1").replace("127.0.0.1", "localhost"))
        .run()
        .gives_up_on("certificate");
}
