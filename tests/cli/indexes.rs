//! Whose settings choose the indexes, what is downloaded from them, and that nothing of the checkout has a say.

use std::path::Path;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::support::home::{Home, PASSWORD, Tool, USER, encoded};
use crate::support::http::{Reply, Request, Server};
use crate::support::index::{assert_complete, kit, lint, press, quill};
use crate::support::linter::Linter;
use crate::support::wheel::Wheel;

with_each_tool!(
    either_tools_settings_name_the_index,
    a_named_index_of_uv_keeps_its_login_and_its_projects,
    pips_extra_indexes_give_the_best_version_of_any,
    a_requirements_file_outranks_the_settings,
    an_upper_bound_on_python_holds,
    one_hash_requires_all,
    a_second_run_downloads_nothing,
    a_replaced_wheel_is_downloaded_again,
    builds_share_their_downloads_without_a_cache,
    relative_paths_start_at_the_working_folder,
    nothing_of_the_checkout_runs,
    the_checkouts_index_is_not_asked,
    only_a_run_that_could_do_without_is_told_of_no_resolve,
);

fn sha256(wheel: &Wheel) -> String {
    hex::encode(Sha256::digest(wheel.zip()))
}

/// A simple index that sends no cache headers.
fn answer(wheels: &[Wheel], request: &Request) -> Reply {
    let asked = request
        .path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap();
    if let Some(wheel) = wheels.iter().find(|wheel| wheel.file_name() == asked) {
        return Reply::new(200, wheel.zip());
    }
    let releases = wheels.iter().filter(|wheel| wheel.name == asked);
    let links: Vec<String> = releases
        .map(|wheel| {
            format!(
                "<a href='/{0}#sha256={1}'>{0}</a>",
                wheel.file_name(),
                sha256(wheel)
            )
        })
        .collect();
    if links.is_empty() {
        Reply::status(404)
    } else {
        Reply::new(200, links.concat()).header("Content-Type", "text/html")
    }
}

fn serve(wheels: Vec<Wheel>) -> Server {
    Server::start(move |request| answer(&wheels, request))
}

fn url(server: &Server) -> String {
    format!("http://{}/simple", server.address)
}

fn downloads(server: &Server) -> usize {
    server
        .requests(".whl")
        .iter()
        .filter(|request| request.method == "GET")
        .count()
}

/// Without the settings that keep a [`Home`] offline. A request for the public index ends at a proxy that refuses it.
fn online(linter: Linter) -> Linter {
    let settings = [
        "PIP_NO_INDEX",
        "PIP_FIND_LINKS",
        "PIP_CONFIG_FILE",
        "UV_OFFLINE",
        "UV_CONFIG_FILE",
    ];
    let proxy = Server::start(|_| Reply::status(403));
    let linter = settings.into_iter().fold(linter, Linter::without);
    linter
        .env("HTTPS_PROXY", &format!("http://{}", proxy.address))
        .env("PIP_RETRIES", "0")
        .env("UV_HTTP_RETRIES", "0")
}

fn working() -> Wheel {
    quill("1.4", "quill_flush")
}

fn newer_and_broken() -> Wheel {
    quill("2.0", "quill_open")
}

fn either_tools_settings_name_the_index(tool: Tool) {
    let index = url(&serve(vec![working()]));
    for name in ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"] {
        assert_complete(
            &online(lint(&Home::with_index(tool, &[]), &press("quill"), &[]))
                .env(name, &index)
                .report(),
        );
    }
    for (file, text) in [
        (
            ".config/pip/pip.conf",
            format!("[global]\nindex-url = {index}\n"),
        ),
        (".pip/pip.conf", format!("[install]\nindex_url = {index}\n")),
        (
            ".config/uv/uv.toml",
            format!("[[index]]\nurl = '{index}'\ndefault = true\n"),
        ),
    ] {
        let home = Home::with_index(tool, &[]);
        home.write(file, text);
        assert_complete(&online(lint(&home, &press("quill"), &[])).report());
    }
}

fn a_named_index_of_uv_keeps_its_login_and_its_projects(tool: Tool) {
    let wheels = [working()];
    let private = Server::start(move |request| {
        let is_known =
            request.header("authorization") == Some(&format!("Basic {}", encoded(PASSWORD)));
        if is_known {
            answer(&wheels, request)
        } else {
            Reply::status(401)
        }
    });
    let public = serve(vec![newer_and_broken(), kit("quill")]);
    let home = Home::with_index(tool, &[]);
    let linter = online(lint(&home, &press("print-kit"), &[]))
        .env("UV_INDEX", &format!("our-own={}", url(&private)))
        .env("UV_INDEX_OUR_OWN_USERNAME", USER)
        .env("UV_INDEX_OUR_OWN_PASSWORD", PASSWORD)
        .env("UV_DEFAULT_INDEX", &url(&public));
    assert_complete(&linter.report());
    assert_eq!(public.requests("quill").len(), 0);
}

fn pips_extra_indexes_give_the_best_version_of_any(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let main = url(&serve(vec![newer_and_broken(), press("quill")]));
    let extra = url(&serve(vec![working()]));
    let linter = online(lint(&home, &press("quill"), &[])).env("PIP_INDEX_URL", &main);
    linter
        .env("PIP_EXTRA_INDEX_URL", &extra)
        .report()
        .assert_only("undefined-symbol", "quill_flush");
    home.write(
        "r.txt",
        format!("-i {main}\n--extra-index-url {extra}\npress\n"),
    );
    online(home.layoutlint(&["wheel", "-r", "r.txt"]))
        .report()
        .assert_only("undefined-symbol", "quill_flush");
}

fn a_requirements_file_outranks_the_settings(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let configured = serve(vec![newer_and_broken()]);
    home.write(
        "r.txt",
        format!(
            "--index-url {}\npress\n",
            url(&serve(vec![working(), press("quill")]))
        ),
    );
    let settings = ["UV_DEFAULT_INDEX", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"];
    let linter = online(home.layoutlint(&["wheel", "-r", "r.txt"]));
    assert_complete(
        &settings
            .iter()
            .fold(linter, |linter, name| linter.env(name, &url(&configured)))
            .report(),
    );
    assert_eq!(configured.requests("").len(), 0);
}

fn an_upper_bound_on_python_holds(tool: Tool) {
    let capped = Wheel {
        headers: vec!["Requires-Python: >=3.8,<3.11".to_owned()],
        ..newer_and_broken()
    };
    let home = Home::with_index(tool, &[working(), capped, press("quill")]);
    home.write("r.txt", "press\n");
    let linter = home.layoutlint(&["wheel", "-r", "r.txt", "--python=3.11"]);
    assert_complete(&linter.report());
    home.write("r.txt", "quill>=2\n");
    home.layoutlint(&["wheel", "-r", "r.txt", "--python=3.11"])
        .run()
        .gives_up_on("<3.11");
}

fn one_hash_requires_all(tool: Tool) {
    let home = Home::with_index(tool, &[working(), press("quill")]);
    let pinned = |wheel: &Wheel| {
        format!(
            "{}=={} --hash=sha256:{}\n",
            wheel.name,
            wheel.version,
            sha256(wheel)
        )
    };
    for text in [
        pinned(&press("quill")),
        "--require-hashes\nquill==1.4\n".to_owned(),
    ] {
        home.write("r.txt", text);
        home.layoutlint(&["wheel", "-r", "r.txt"])
            .run()
            .gives_up_on("hash");
    }
    home.write("r.txt", pinned(&working()));
    assert_complete(&lint(&home, &press("quill>=1"), &["-r", "r.txt"]).report());
    lint(&home, &press("quill>=2"), &["-r", "r.txt"])
        .run()
        .gives_up_on("cannot resolve");
}

fn a_second_run_downloads_nothing(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let index = serve(vec![working(), kit("quill")]);
    let linter = online(lint(&home, &press("print-kit"), &[])).env("PIP_INDEX_URL", &url(&index));
    assert_complete(&linter.clone().report());
    let first = downloads(&index);
    assert_complete(&linter.report());
    assert!(first >= 2);
    assert_eq!(downloads(&index), first);
}

#[test]
fn uv_fetches_no_wheel_whose_facts_are_cached() {
    require!(Compiler, Uv);
    let index = serve(vec![working(), kit("quill")]);
    let home = Home::with_index(Tool::Uv, &[]);
    let pinned = format!("quill==1.4 --hash=sha256:{}", sha256(&working()));
    home.write("r.txt", pinned);
    let run = |wheel: &Wheel, args: &[&str]| {
        let before = downloads(&index);
        let linter = online(lint(&home, wheel, args)).env("PIP_INDEX_URL", &url(&index));
        assert_complete(&linter.env("UV_NO_CACHE", "1").report());
        downloads(&index) - before
    };
    // uv reads the metadata from the wheel, since this index serves none.
    let first = run(&press("print-kit"), &[]);
    assert_eq!(run(&press("print-kit"), &[]), first - 2);
    assert_eq!(run(&press("print-kit"), &["--no-cache"]), first);

    let with_hashes = run(&press("quill"), &["-r", "r.txt"]);
    assert_eq!(
        run(&press("quill"), &["-r", "r.txt", "--no-cache"]),
        with_hashes + 1
    );
    home.write(
        "r.txt",
        format!("quill==1.4 --hash=sha256:{}", "0".repeat(64)),
    );
    online(lint(&home, &press("quill"), &["-r", "r.txt"]))
        .env("PIP_INDEX_URL", &url(&index))
        .run()
        .gives_up_on("ash mismatch");
}

#[test]
fn a_wheel_is_not_cached_under_a_digest_that_it_lacks() {
    require!(Compiler, Uv);
    let home = Home::with_index(Tool::Uv, &[]);
    let run = |index: &Server| {
        online(lint(&home, &press("quill"), &[]))
            .env("PIP_INDEX_URL", &url(index))
            .env("UV_NO_CACHE", "1")
    };
    let wheels = [working()];
    let lying = Server::start(move |request| {
        if request.path.ends_with(".whl") {
            return Reply::new(200, quill("1.4", "quill_open").zip());
        }
        answer(&wheels, request)
    });
    run(&lying).run();
    assert_complete(&run(&serve(vec![working()])).report());
}

fn a_replaced_wheel_is_downloaded_again(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let published = Arc::new(Mutex::new([working()]));
    let served = Arc::clone(&published);
    let index = Server::start(move |request| answer(&*served.lock().unwrap(), request));
    let linter = online(lint(&home, &press("quill"), &[])).env("PIP_INDEX_URL", &url(&index));
    assert_complete(&linter.clone().report());
    *published.lock().unwrap() = [quill("1.4", "quill_open")];
    linter
        .report()
        .assert_only("undefined-symbol", "quill_flush");
}

fn builds_share_their_downloads_without_a_cache(tool: Tool) {
    let downloads_for = |pythons: &[&str]| {
        let home = Home::with_index(tool, &[]);
        let index = serve(vec![working()]);
        for python in pythons {
            let wheel = Wheel {
                tag: format!("{python}-{python}-manylinux_2_34_x86_64"),
                ..press("quill")
            };
            home.write(&format!("dist/{}", wheel.file_name()), wheel.zip());
        }
        let linter = online(home.layoutlint(&["wheel", "dist"])).env("PIP_INDEX_URL", &url(&index));
        linter
            .env("UV_NO_CACHE", "1")
            .env("PIP_NO_CACHE_DIR", "1")
            .run()
            .exits(0);
        downloads(&index)
    };
    assert_eq!(
        downloads_for(&["cp310", "cp311", "cp312"]),
        downloads_for(&["cp310"])
    );
}

fn relative_paths_start_at_the_working_folder(tool: Tool) {
    let home = Home::with_index(tool, &[working(), newer_and_broken(), press("quill")]);
    home.write("pins.txt", "quill<2\n");
    home.write("r.txt", format!("./index/{}\n", press("quill").file_name()));
    for (links, constraint) in [
        ("PIP_FIND_LINKS", "PIP_CONSTRAINT"),
        ("UV_FIND_LINKS", "UV_CONSTRAINT"),
    ] {
        let linter = online(home.layoutlint(&["wheel", "-r", "r.txt"])).env("PIP_NO_INDEX", "1");
        assert_complete(
            &linter
                .env(links, "index")
                .env(constraint, "pins.txt")
                .report(),
        );
    }
}

fn nothing_of_the_checkout_runs(tool: Tool) {
    let home = Home::with_index(tool, &[working()]);
    let trace = home.path("ran");
    home.program("tell", &format!("echo $0 >> '{trace}'; exit 1"));
    for folder in [".venv/bin", "tools", "."] {
        for name in [
            "python",
            "python3",
            "python3.11",
            "pip",
            "pip3",
            "uv",
            "keyring",
        ] {
            let program = home.write(&format!("checkout/{folder}/{name}"), "");
            std::fs::copy(home.path("bin/tell"), program).unwrap();
        }
    }
    home.write("checkout/.venv/pyvenv.cfg", "home = /usr/bin\n");
    home.write(
        "checkout/.python-version",
        home.path("checkout/.venv/bin/python"),
    );
    home.write(
        "checkout/pyproject.toml",
        "[tool.uv]\nkeyring-provider = 'subprocess'\npip.python = 'tools/python'\n",
    );
    for module in ["pip.py", "json.py"] {
        home.write(
            &format!("checkout/{module}"),
            format!("open({trace:?}, 'a').write(__file__)\n"),
        );
    }
    let environment = home.path("checkout/.venv");
    let linter = lint(&home, &press("quill"), &["--resolve=lowest"])
        .confined_to(&home.path("checkout"))
        .without("UV_CONFIG_FILE")
        .env(
            "PATH",
            &format!("{environment}/bin:tools::{}", home.path("bin")),
        )
        .env("VIRTUAL_ENV", &environment)
        .env("UV_PYTHON", ".venv/bin/python")
        .env("PYTHONPATH", &format!(".:{}", home.path("checkout")));
    assert_complete(&linter.report());
    assert!(
        !Path::new(&trace).exists(),
        "{:?}",
        std::fs::read_to_string(&trace)
    );
}

fn the_checkouts_index_is_not_asked(tool: Tool) {
    let home = Home::with_index(tool, &[]);
    let developers = serve(vec![working()]);
    let users = serve(vec![working(), newer_and_broken()]);
    let index = format!("url = '{}'\n", url(&developers));
    let project =
        format!("[tool.uv]\nconstraint-dependencies = ['quill<2']\n[[tool.uv.index]]\n{index}");
    for (file, text) in [
        ("pyproject.toml", project),
        ("uv.toml", format!("[[index]]\n{index}")),
    ] {
        home.write(&format!("checkout/{file}"), text);
        let linter = online(lint(&home, &press("quill"), &[])).confined_to(&home.path("checkout"));
        linter
            .env("UV_DEFAULT_INDEX", &url(&users))
            .report()
            .assert_only("undefined-symbol", "quill_flush");
    }
    assert_eq!(developers.requests("").len(), 0);
}

fn only_a_run_that_could_do_without_is_told_of_no_resolve(tool: Tool) {
    let for_windows = Wheel {
        tag: "py3-none-win_amd64".to_owned(),
        ..working()
    };
    let home = Home::with_index(tool, &[for_windows]);
    lint(&home, &press("quill"), &[])
        .run()
        .gives_up_on("--no-resolve");
    online(lint(&home, &press("quill"), &[]))
        .run()
        .gives_up_on("--no-resolve");
    home.write("r.txt", "quill\n");
    for source in [["-r", "r.txt"], ["--package", "quill"]] {
        home.layoutlint(&["wheel"])
            .args(&source)
            .run()
            .hides(&["--no-resolve"])
            .gives_up_on("cannot resolve");
    }
}

#[test]
fn a_password_in_a_package_is_not_shown() {
    let home = Home::new();
    for package in [
        "https://me:s3cret@127.0.0.1/a.whl",
        "a @ https://me:s3cret@127.0.0.1:port/a.whl?token=s3cret",
    ] {
        home.layoutlint(&["wheel", "--package", package])
            .run()
            .hides(&["s3cret"])
            .gives_up_on("--package");
    }
}
