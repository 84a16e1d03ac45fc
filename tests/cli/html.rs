//! The HTML report.

use base64::Engine;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::recipe::Recipe;
use crate::support::sample::{self, LIBRARY, LIBRARY_PATH, PROGRAM};

fn page(image: &Image, code: i32) -> String {
    layoutlint(&["image", &image.layout(&Scratch::new()), "--format", "html"])
        .run()
        .exits(code)
        .stdout
}

fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    page.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// What the search knows of `name`.
fn copies(page: &str, name: &str) -> Value {
    let all: Vec<(String, Value)> =
        serde_json::from_str(between(page, "application/json\">", "</script>")).unwrap();
    all.into_iter().find(|(own, _)| own == name).unwrap().1
}

#[test]
fn the_page_fetches_nothing_and_may_run_only_its_own_script() {
    require!(Compiler);
    let page = page(&sample::broken_image(), 1);
    for outward in ["src=", "href=", "url(", "@import", "://", "fetch("] {
        assert!(!page.contains(outward), "the page has `{outward}`");
    }
    let hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(between(
        &page,
        "<script>",
        "</script>",
    )));
    let policy = between(&page, "Content-Security-Policy\" content=\"", "\"");
    assert!(
        policy.starts_with("default-src 'none';")
            && policy.ends_with(&format!("script-src 'sha256-{hash}'"))
    );
}

#[test]
fn a_finding_shows_its_chain_its_search_and_its_fix() {
    require!(Compiler);
    let twin = Recipe::load("unreachable-library/cudnn-misses-nvrtc").broken();
    let page = layoutlint(&["wheel", "--format", "html"])
        .args(&twin.targets())
        .run()
        .exits(1)
        .stdout;
    let finding = between(
        &page,
        "<details class=\"finding error\" open>",
        "</details>",
    );
    let chain = between(finding, "<ol", "</ol>");
    assert!(
        chain.contains("import ember")
            && between(chain, "dlopen fails", "</li>").contains("libnvrtc.so")
    );
    assert!(
        between(finding, "<table", "</table>").contains("nvidia/nvrtc/lib"),
        "{finding}"
    );
    assert!(finding.contains("patchelf --add-rpath") && finding.contains("checked"));
}

#[test]
fn the_search_knows_who_loads_which_copy() {
    require!(Compiler);
    let found = copies(&page(&sample::healthy_image(), 0), LIBRARY);
    assert!(
        found[0]["file"].as_str().unwrap().starts_with(LIBRARY_PATH),
        "{found}"
    );
    assert_eq!(found[0]["askers"][0][0], PROGRAM);
    assert_eq!(
        copies(&page(&sample::broken_image(), 1), LIBRARY)[0]["file"],
        ""
    );
}

#[test]
fn names_never_become_markup() {
    require!(Compiler);
    let (program, library) = (
        "/opt/</script><!--<img alt=\"&amp;\">/run",
        "lib<i>\u{1b}.so.1",
    );
    let files = Files::new().file(
        &program[1..],
        Elf::needing(&[library]).runpath("/opt/<u>").program(),
    );
    let page = page(&Image::new(&[program]).layer(files.with_parents()), 1);
    for raw in ["<img", "<!--", "<i>", "<u>", "\u{1b}"] {
        assert!(!page.contains(raw), "the page has `{raw}`");
    }
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(page.contains("&lt;img alt=&quot;&amp;amp;&quot;&gt;"));
    assert_eq!(
        copies(&page, "lib<i>\\u{1b}.so.1")[0]["askers"][0][0],
        program
    );
}
