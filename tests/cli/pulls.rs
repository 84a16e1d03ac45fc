//! Pulling from a registry that is open to all, and from one that misbehaves.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::Value;

use crate::support::Scratch;
use crate::support::home::{Home, PASSWORD, USER, encoded};
use crate::support::http::{Reply, Request, Server};
use crate::support::oci::for_platform;
use crate::support::registry::{REPOSITORY, Repository, packed, top_digest};
use crate::support::sample::{LIBRARY, broken_image, healthy_image};

/// A registry with the healthy image, which leaves the requests for its top layer to `handler`.
fn faulty(handler: impl Fn(&Repository, &Request) -> Reply + Send + Sync + 'static) -> Server {
    let top = top_digest(&healthy_image());
    Repository::holding(&healthy_image()).serve_with(move |repository, request| {
        match request.path.ends_with(&top) {
            true => handler(repository, request),
            false => repository.answer(request),
        }
    })
}

fn top_requests(registry: &Server) -> Vec<Request> {
    registry.requests(&top_digest(&healthy_image()))
}

#[test]
fn a_pulled_image_has_the_findings_of_its_layout() {
    require!(Compiler);
    let (registry, scratch) = (Repository::holding(&broken_image()).serve(), Scratch::new());
    let findings = |name: &str| {
        Home::new()
            .image(name)
            .args(&["--format=json"])
            .run()
            .exits(1)
            .json::<Value>()["findings"]
            .take()
    };
    assert_eq!(
        findings(&registry.image()),
        findings(&packed(&broken_image()).layout(&scratch))
    );
    assert_eq!(
        registry.requests("manifests")[0].path,
        format!("/v2/{REPOSITORY}/manifests/1")
    );
}

#[test]
fn the_report_names_the_source_and_the_digest() {
    require!(Compiler);
    let repository = Repository::holding(&healthy_image());
    let (digest, registry) = (repository.tags["1"].clone(), repository.serve());
    Home::new()
        .image(&registry.image())
        .run()
        .exits(0)
        .prints(&[&registry.image(), "registry", &digest[..19]]);
}

#[test]
fn no_tag_means_latest_and_an_unknown_tag_is_refused() {
    require!(Compiler);
    let registry = Repository::default()
        .with("latest", |store| store.image(&packed(&healthy_image())))
        .serve();
    Home::new()
        .image(&registry.name(""))
        .report()
        .assert_clean();
    Home::new()
        .image(&registry.name(":2"))
        .run()
        .gives_up_on("no such image or tag");
}

#[test]
fn a_digest_wins_over_a_tag() {
    require!(Compiler);
    let repository = Repository::holding(&healthy_image())
        .with("2", |store| store.image(&packed(&broken_image())));
    let (digest, registry) = (repository.tags["2"].clone(), repository.serve());
    for version in [format!("@{digest}"), format!(":1@{digest}")] {
        Home::new()
            .image(&registry.name(&version))
            .report()
            .assert_only("missing-library", LIBRARY);
    }
}

#[test]
fn a_manifest_that_is_not_the_one_asked_for_is_refused() {
    require!(Compiler);
    let mut repository = Repository::holding(&healthy_image());
    let digest = repository.tags["1"].clone();
    repository.blobs.get_mut(&digest).unwrap().push(b'\n');
    Home::new()
        .image(&repository.serve().name(&format!("@{digest}")))
        .run()
        .gives_up_on("digest");
}

#[test]
fn a_layer_with_the_wrong_digest_is_refused_and_not_cached() {
    require!(Compiler);
    let registry = faulty(|repository, request| {
        let mut bytes = repository.content(request).unwrap().to_vec();
        // The time in the gzip header: only the digest can tell.
        bytes[4] ^= 1;
        Reply::new(200, bytes)
    });
    let home = Home::new();
    for _ in 0..2 {
        home.image(&registry.image())
            .run()
            .gives_up_on(&top_digest(&healthy_image()));
    }
}

#[test]
fn a_layer_longer_than_its_manifest_says_is_refused() {
    require!(Compiler);
    let registry =
        faulty(|all, request| Reply::new(200, [all.content(request).unwrap(), &[0; 64]].concat()));
    Home::new()
        .image(&registry.image())
        .run()
        .gives_up_on("more than the manifest says");
}

#[test]
fn only_the_chosen_platform_is_downloaded() {
    require!(Compiler);
    let repository = Repository::default().with("1", |store| {
        let mut arm = packed(&healthy_image());
        arm.config["architecture"] = "arm64".into();
        let arm = for_platform(store.image(&arm), "linux", "arm64");
        let amd = for_platform(store.image(&packed(&broken_image())), "linux", "amd64");
        store.index(&[arm, amd])
    });
    let registry = repository.serve();
    Home::new()
        .image(&registry.image())
        .report()
        .assert_only("missing-library", LIBRARY);
    assert!(top_requests(&registry).is_empty());
    Home::new()
        .image(&registry.image())
        .args(&["--platform=linux/arm64", "--fail-on=never"])
        .run()
        .exits(0);
    assert_eq!(top_requests(&registry).len(), 1);
}

#[test]
fn a_busy_registry_is_asked_again() {
    require!(Compiler);
    let registry = faulty(|repository, request| match request.repeat {
        0 => Reply::status(429).header("Retry-After", "0"),
        1 => Reply::status(503).header("Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT"),
        2 => Reply::status(502),
        _ => repository.answer(request),
    });
    Home::new().image(&registry.image()).report().assert_clean();
}

#[test]
fn retries_end_and_a_wait_of_hours_is_not_begun() {
    for (status, wait, requests) in [(503, "0", 5), (429, "0", 5), (429, "21600", 1)] {
        let registry = Server::start(move |_| Reply::status(status).header("Retry-After", wait));
        Home::new()
            .image(&registry.image())
            .run()
            .gives_up_on(&format!("status {status}"));
        assert_eq!(registry.requests("manifests").len(), requests);
    }
}

#[test]
fn a_cut_download_goes_on_where_it_broke_off() {
    require!(Compiler);
    // More cuts than there are retries: progress starts the count anew.
    let registry = faulty(|all, request| {
        if request.repeat < 6 {
            all.answer(request).cut()
        } else {
            all.answer(request)
        }
    });
    Home::new().image(&registry.image()).report().assert_clean();
    let half = packed(&healthy_image()).layers.last().unwrap().blob.len() / 2;
    assert_eq!(
        top_requests(&registry)[1].header("range"),
        Some(format!("bytes={half}-").as_str())
    );
}

#[test]
fn a_cut_download_survives_a_registry_that_ignores_ranges() {
    require!(Compiler);
    let registry = faulty(|repository, request| {
        let whole = Reply::new(200, repository.content(request).unwrap());
        if request.repeat < 2 {
            whole.cut()
        } else {
            whole
        }
    });
    Home::new().image(&registry.image()).report().assert_clean();
}

#[test]
fn a_download_that_never_gets_further_is_given_up() {
    require!(Compiler);
    let registry =
        faulty(|repository, request| Reply::new(200, repository.content(request).unwrap()).cut());
    Home::new()
        .image(&registry.image())
        .run()
        .gives_up_on("keeps breaking off");
}

#[test]
fn a_stalled_download_times_out_and_goes_on() {
    require!(Compiler);
    let registry = faulty(|all, request| {
        if request.repeat == 0 {
            all.answer(request).stall()
        } else {
            all.answer(request)
        }
    });
    Home::new()
        .image(&registry.image())
        .env("LAYOUTLINT_TIMEOUT", "1")
        .report()
        .assert_clean();
    assert!(
        top_requests(&registry)
            .last()
            .unwrap()
            .header("range")
            .is_some()
    );
}

#[test]
fn a_registry_that_stays_silent_is_given_up() {
    let registry = Server::start(|_| Reply::new(200, "{").stall());
    Home::new()
        .image(&registry.image())
        .env("LAYOUTLINT_TIMEOUT", "1")
        .run()
        .gives_up_on("time");
}

#[test]
fn a_wait_that_the_registry_asks_for_is_announced() {
    require!(Compiler);
    let registry = faulty(|all, request| match request.repeat {
        0 => Reply::status(429).header("Retry-After", "1"),
        _ => all.answer(request),
    });
    assert!(
        Home::new()
            .image(&registry.image())
            .run()
            .exits(0)
            .stderr
            .contains("status 429; waiting 1 s")
    );
}

#[test]
fn the_attempts_at_one_download_are_bounded_as_a_whole() {
    require!(Compiler);
    let registry = faulty(|all, request| match request.repeat % 3 {
        1 => Reply::status(503).header("Retry-After", "0"),
        _ => all.answer(request).one_byte(),
    });
    Home::new().image(&registry.image()).run().exits(2);
    assert_eq!(top_requests(&registry).len(), 11);
}

#[test]
fn a_manifest_that_trickles_in_meets_its_deadline() {
    let registry = Server::start(|_| Reply::new(200, vec![b' '; 1 << 20]).trickle());
    Home::new()
        .image(&registry.image())
        .env("LAYOUTLINT_TIMEOUT", "1")
        .run()
        .gives_up_on("time");
    assert_eq!(registry.requests("manifests").len(), 1);
}

#[test]
fn a_loop_of_redirects_ends() {
    let registry = Server::start(|request| Reply::status(307).header("Location", &request.path));
    Home::new()
        .image(&registry.image())
        .run()
        .gives_up_on("redirects more than");
}

/// A proxy that is also the registry at the far end. No name in `.invalid` resolves.
fn proxy(status: u16) -> Server {
    Repository::holding(&healthy_image()).serve_with(move |repository, request| {
        match request.method.as_str() {
            "CONNECT" => Reply::status(status),
            _ => repository.answer(request),
        }
    })
}

#[test]
fn a_proxy_carries_the_pull_and_resolves_the_name() {
    require!(Compiler);
    let (home, proxy) = (Home::new(), proxy(200));
    let linter = home
        .image("registry.invalid/press:1")
        .env("HTTP_PROXY", &format!("http://{}", proxy.address));
    linter.args(&["--plain-http"]).report().assert_clean();
    assert!(!proxy.requests("registry.invalid:80").is_empty());
}

#[test]
fn a_socks_proxy_carries_the_pull() {
    require!(Compiler);
    let (home, registry, socks) = (
        Home::new(),
        proxy(200),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let (url, far_end) = (
        format!("socks5h://{}", socks.local_addr().unwrap()),
        registry.address.clone(),
    );
    thread::spawn(move || {
        for mut client in socks.incoming().flatten() {
            // The greeting, and then the request to connect.
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 256]).unwrap() > 0);
                client.write_all(answer).unwrap();
            }
            let server = TcpStream::connect(&far_end).unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
                });
            }
        }
    });
    home.image("registry.invalid/press:1")
        .env("ALL_PROXY", &url)
        .args(&["--plain-http"])
        .report()
        .assert_clean();
}

#[test]
fn a_remote_registry_gets_tls_and_a_proxys_login_is_not_shown() {
    require!(Compiler);
    let (home, proxy, password) = (Home::new(), proxy(407), PASSWORD.replace(':', "-"));
    let url = format!("http://{USER}:{password}@{}", proxy.address);
    let run = home
        .image("registry.invalid/press:1")
        .env("HTTPS_PROXY", &url)
        .run();
    run.hides(&[&password, &encoded(&password)])
        .gives_up_on("407");
    let requests = proxy.requests("");
    assert!(
        requests
            .iter()
            .all(|request| request.path == "registry.invalid:443"),
        "{requests:?}"
    );
    assert!(
        requests[0]
            .header("proxy-authorization")
            .unwrap()
            .ends_with(&encoded(&password))
    );
}

#[test]
fn the_schemes_own_proxy_wins_over_the_one_for_all() {
    require!(Compiler);
    let (home, own, other) = (Home::new(), proxy(407), proxy(200));
    let url = |proxy: &Server, scheme| format!("{scheme}://{}", proxy.address);
    let linter = home
        .image("registry.invalid/press:1")
        .env("ALL_PROXY", &url(&other, "socks5"));
    let linter = linter
        .env("HTTP_PROXY", &url(&other, "http"))
        .env("NO_PROXY", "other.invalid");
    linter
        .clone()
        .env("https_proxy", &url(&own, "http"))
        .run()
        .gives_up_on("407");
    linter
        .env("HTTPS_PROXY", "http://me:s3cret@")
        .run()
        .hides(&["s3cret"])
        .gives_up_on("HTTPS_PROXY is not");
    assert!(other.requests("").is_empty());
}

#[test]
fn loopback_bypasses_the_proxy_and_cannot_redirect_to_plain_http_elsewhere() {
    require!(Compiler);
    let (home, proxy) = (Home::new(), proxy(200));
    let registry = faulty(|_, _| {
        Reply::status(307).header("Location", "http://store.invalid/blob?signature=s3cret")
    });
    let run = home
        .image(&registry.image())
        .env("ALL_PROXY", &format!("http://{}", proxy.address))
        .run();
    run.hides(&["s3cret"])
        .gives_up_on("store.invalid without TLS");
    assert!(proxy.requests("").is_empty());
}
