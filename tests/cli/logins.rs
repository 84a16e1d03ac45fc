//! Token services, and the places where logins are kept.

use serde_json::json;

use crate::support::home::{Home, PASSWORD, USER, encoded, login};
use crate::support::http::{Reply, Request, Server};
use crate::support::linter::Run;
use crate::support::registry::{REPOSITORY, Repository, top_digest};
use crate::support::sample::healthy_image;

const TOKEN: &str = "token-5530";
const IDENTITY: &str = "identity-9902";

fn token_service(admits: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        // OAuth 2 has its own name for the field.
        let key = if request.method == "POST" {
            "access_token"
        } else {
            "token"
        };
        let body = json!({ key: format!("{TOKEN}-{}", request.repeat) }).to_string();
        if admits(request) {
            Reply::new(200, body)
        } else {
            Reply::new(401, format!("refused: {request:?}"))
        }
    })
}

fn challenge(tokens: &Server) -> Reply {
    let text = format!(
        r#"Bearer realm="http://{}/token",service="the, works",scope="a:b:pull,push""#,
        tokens.address
    );
    Reply::status(401).header("WWW-Authenticate", &text)
}

fn has_token(request: &Request) -> bool {
    request
        .header("authorization")
        .is_some_and(|value| value.starts_with(&format!("Bearer {TOKEN}")))
}

fn has_password(request: &Request) -> bool {
    request.header("authorization") == Some(&format!("Basic {}", encoded(PASSWORD)))
}

fn guarded_by(tokens: &Server) -> Server {
    let tokens = tokens.clone();
    Repository::holding(&healthy_image()).serve_with(move |all, request| {
        if has_token(request) {
            all.answer(request)
        } else {
            challenge(&tokens)
        }
    })
}

fn private() -> Server {
    guarded_by(&token_service(has_password))
}

#[track_caller]
fn pull(home: &Home, registry: &Server) -> Run {
    home.image(&registry.image())
        .run()
        .hides(&[PASSWORD, &encoded(PASSWORD), TOKEN, IDENTITY])
}

#[test]
fn an_anonymous_token_is_fetched_once_and_for_pulling_only() {
    require!(Compiler);
    let tokens = token_service(|request| request.header("authorization").is_none());
    pull(&Home::new(), &guarded_by(&tokens)).exits(0);
    let [request] = &tokens.requests("")[..] else {
        panic!("{:?}", tokens.requests(""))
    };
    assert_eq!(
        request.field("scope").unwrap(),
        format!("repository:{REPOSITORY}:pull")
    );
    assert_eq!(request.field("service").unwrap(), "the, works");
}

#[test]
fn dockers_login_goes_to_the_token_service_only() {
    require!(Compiler);
    let (home, registry) = (Home::new(), private());
    home.docker_config(&login(&registry.address, PASSWORD));
    pull(&home, &registry).exits(0);
    assert!(!registry.requests("").iter().any(has_password));
}

#[test]
fn podmans_login_is_used_where_docker_has_none() {
    require!(Compiler);
    let (home, registry) = (Home::new(), private());
    home.docker_config(&login("other.invalid", "another"));
    home.write("auth.json", login(&registry.address, PASSWORD).to_string());
    pull(&home, &registry).exits(0);
}

#[test]
fn podmans_login_is_found_for_the_session_and_in_the_home() {
    require!(Compiler);
    let registry = private();
    for file in ["run/containers/auth.json", ".config/containers/auth.json"] {
        let home = Home::new();
        home.write(
            "run/containers/auth.json",
            login("other.invalid", "another").to_string(),
        );
        home.write(file, login(&registry.address, PASSWORD).to_string());
        home.image(&registry.image())
            .without("REGISTRY_AUTH_FILE")
            .run()
            .exits(0);
    }
}

#[test]
fn podmans_login_for_a_namespace_wins_over_that_for_its_registry() {
    require!(Compiler);
    let (home, registry) = (Home::new(), private());
    let mut logins = login(&registry.address, "another");
    logins["auths"][format!("{}/works", registry.address)] = json!({ "auth": encoded(PASSWORD) });
    home.write("auth.json", logins.to_string());
    pull(&home, &registry).exits(0);
}

#[test]
fn another_registrys_login_is_not_offered() {
    require!(Compiler);
    let (home, registry) = (Home::new(), private());
    home.docker_config(&login("127.0.0.1", PASSWORD));
    pull(&home, &registry).gives_up_on(&format!("docker login {}", registry.address));
}

#[test]
fn a_refused_login_is_reported_but_not_shown() {
    require!(Compiler);
    let (home, registry) = (Home::new(), guarded_by(&token_service(|_| false)));
    home.docker_config(&login(&registry.address, PASSWORD));
    pull(&home, &registry).gives_up_on("was refused");
}

#[test]
fn an_identity_token_is_posted() {
    require!(Compiler);
    let tokens = token_service(|request| {
        request.field("grant_type").as_deref() == Some("refresh_token")
            && request.body.contains(IDENTITY)
    });
    let (home, registry) = (Home::new(), guarded_by(&tokens));
    home.docker_config(&json!({ "auths": { &registry.address: { "auth": encoded(""), "identitytoken": IDENTITY } } }));
    pull(&home, &registry).exits(0);
    assert!(tokens.requests(IDENTITY).is_empty());
}

#[test]
fn a_credential_helper_is_asked_once() {
    require!(Compiler);
    let registry = private();
    for config in [
        json!({ "credsStore": "safe" }),
        json!({ "credHelpers": { &registry.address: "safe" } }),
    ] {
        let (home, answer) = (Home::new(), json!({ "Username": USER, "Secret": PASSWORD }));
        home.program(
            "docker-credential-safe",
            &format!("read host; echo \"$1 $host\" >> asked; echo '{answer}'"),
        );
        home.docker_config(&config);
        pull(&home, &registry).exits(0);
        assert_eq!(
            std::fs::read_to_string(home.path("asked")).unwrap(),
            format!("get {}\n", registry.address)
        );
    }
}

#[test]
fn a_failing_helper_is_named_but_not_quoted_and_spares_public_images() {
    require!(Compiler);
    let home = Home::new();
    home.program(
        "docker-credential-safe",
        &format!("read host; echo {PASSWORD}; echo {PASSWORD} >&2; exit 1"),
    );
    home.docker_config(&json!({ "credsStore": "safe" }));
    pull(&home, &private()).gives_up_on("docker-credential-safe");
    pull(&home, &guarded_by(&token_service(|_| true))).exits(0);
}

#[test]
fn a_token_that_expires_during_a_download_is_renewed() {
    require!(Compiler);
    let (tokens, top) = (token_service(|_| true), top_digest(&healthy_image()));
    let service = tokens.clone();
    let registry = Repository::holding(&healthy_image()).serve_with(move |repository, request| {
        let is_first_token = request.header("authorization") == Some(&format!("Bearer {TOKEN}-0"));
        match (request.path.ends_with(&top), request.repeat) {
            _ if !has_token(request) => challenge(&service),
            (true, 0) => repository.answer(request).cut(),
            (true, _) if is_first_token => challenge(&service),
            _ => repository.answer(request),
        }
    });
    pull(&Home::new(), &registry).exits(0);
    assert_eq!(tokens.requests("").len(), 2);
}

/// A home with a login, and a private registry that keeps its blobs at `store`.
fn redirecting_to(store: &Server) -> (Home, Server) {
    let (home, tokens, store) = (
        Home::new(),
        token_service(has_password),
        store.address.clone(),
    );
    let registry = Repository::holding(&healthy_image()).serve_with(move |repository, request| {
        match (has_token(request), request.path.contains("/blobs/")) {
            (false, _) => challenge(&tokens),
            (true, false) => repository.answer(request),
            (true, true) => Reply::status(307).header(
                "Location",
                &format!("http://{store}{}?sig=s3cret", request.path),
            ),
        }
    });
    home.docker_config(&login(&registry.address, PASSWORD));
    (home, registry)
}

#[test]
fn a_redirect_to_another_port_carries_no_credentials() {
    require!(Compiler);
    let store = Repository::holding(&healthy_image()).serve();
    let (home, registry) = redirecting_to(&store);
    pull(&home, &registry).exits(0);
    let requests = store.requests("?sig=s3cret");
    assert!(
        !requests.is_empty()
            && requests
                .iter()
                .all(|request| request.header("authorization").is_none())
    );
}

#[test]
fn a_challenge_from_behind_a_redirect_is_not_answered() {
    require!(Compiler);
    let tokens = token_service(|_| true);
    let service = tokens.clone();
    let (home, registry) = redirecting_to(&Server::start(move |_| challenge(&service)));
    pull(&home, &registry)
        .hides(&["s3cret"])
        .gives_up_on("denies access");
    assert!(tokens.requests("").is_empty());
}

#[test]
fn a_password_in_an_images_name_is_refused_and_not_shown() {
    let registry = Server::start(|_| Reply::status(404));
    for prefix in ["", "docker://"] {
        let run = Home::new()
            .image(&format!("{prefix}{USER}:s3cret@{}", registry.image()))
            .run();
        run.hides(&["s3cret"]).gives_up_on("digest");
    }
    assert!(registry.requests("").is_empty());
}
