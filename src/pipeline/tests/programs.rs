//! The programs of `programs.toml`, in an image's command.

use super::binary::Binary;
use super::examples::{example, examples};
use super::scene::{PROGRAM, Scene};
use crate::fix::tests::layout::CATALOG;
use crate::judge::Severity;

const CANNOT_START: &str = "cannot-start";

fn with_program(scene: Scene, name: &str) -> Scene {
    scene.binary(&format!("/usr/bin/{name}"), Binary::program())
}

/// The command ends in [`PROGRAM`], so it starts exactly where that is there.
fn check_leads_to_program(scene: Scene, case: &str) {
    scene
        .lint(case)
        .has(Severity::Error, &[CANNOT_START, PROGRAM]);
    scene.linking(&[]).lint(case).is_clean();
}

/// A script that runs the program `name` with `arguments`, and then [`PROGRAM`].
fn after_running(name: &str, arguments: &str) -> Scene {
    let script = format!("'{name}' {arguments}; exec {PROGRAM}");
    let scene = Scene::image().binary("/bin/sh", Binary::program());
    with_program(scene, name).command(&["/bin/sh", "-c", &script])
}

#[test]
fn every_shell_is_followed() {
    let script = format!("exec {PROGRAM}");
    for name in examples(&CATALOG.programs.shells) {
        let scene = with_program(Scene::image(), &name).command(&[&name, "-c", &script]);
        // Of a shell that is not modelled exactly, it is a warning.
        scene.lint(&name).has_problem(&[CANNOT_START, PROGRAM]);
        scene.linking(&[]).lint(&name).is_clean();
    }
}

#[test]
fn every_starter_becomes_the_command_after_its_options_and_operands() {
    for starter in &CATALOG.programs.starters {
        for name in examples(&starter.names) {
            let mut words = vec![name.as_str()];
            let options = starter.valued.iter().chain(&starter.user_options);
            for option in options.chain(&starter.group_options) {
                words.extend([option, "0"]);
            }
            words.extend(std::iter::repeat_n("0", starter.operands));
            words.push(PROGRAM);
            let scene = with_program(Scene::image(), &name).command(&words);
            check_leads_to_program(scene, &name);
        }
    }
}

#[test]
fn no_program_appears_after_one_that_is_known_to_make_none() {
    after_running("stranger", "/srv/a")
        .lint("an unknown program")
        .has_no_error();
    let programs = &CATALOG.programs;
    let mut lists = vec![
        &programs.read_only,
        &programs.harmless,
        &programs.accounting,
        &programs.permitting,
        &programs.creating,
        &programs.removing,
    ];
    // The others may add files below the working folder.
    let writers = programs.writers.iter().filter(|writer| !writer.writes_here);
    lists.extend(writers.map(|writer| &writer.names));
    for name in lists.into_iter().flat_map(examples) {
        let scene = after_running(&name, "/srv/a /srv/b").file("/srv/a", "");
        check_leads_to_program(scene, &name);
    }
}

#[test]
fn every_writer_may_make_the_file_that_it_is_given() {
    for writer in &CATALOG.programs.writers {
        let option = writer.only_with.iter().next();
        let option = option
            .map(|glob| example(glob.as_str()))
            .unwrap_or_default();
        for name in examples(&writer.names) {
            let scene = after_running(&name, &format!("{option} /srv/a {PROGRAM}"));
            let scene = scene.file("/srv/a", "").file("/opt/app/bin/other", "");
            scene.lint(&name).has_no_error();
            if writer.writes_here {
                after_running(&name, &option).lint(&name).has_no_error();
            }
        }
    }
}

#[test]
fn a_program_that_the_driver_brings_is_not_missed() {
    let stranger = Scene::image().command(&["stranger"]).lint("stranger");
    stranger.has(Severity::Error, &[CANNOT_START]);
    for name in examples(&CATALOG.programs.from_driver) {
        Scene::image().command(&[&name]).lint(&name).has_no_error();
    }
}

#[test]
fn what_a_by_product_lacks_is_a_note() {
    for listed in &CATALOG.programs.by_products {
        for name in examples(&listed.names) {
            let path = format!("/opt/env/bin/{name}");
            let scene =
                Scene::with_python().binary(&path, Binary::program().needing("libX11.so.6"));
            for (package, severity) in [
                (&*listed.package, Severity::Note),
                ("stranger", Severity::Error),
            ] {
                let scene = scene.clone().package(package, "1.0", &[&path], &[]);
                scene.lint(package).has(severity, &["libX11.so.6"]);
            }
        }
    }
}

#[test]
fn a_shell_like_bash_takes_its_syntax_and_dash_is_known_by_its_marks() {
    let programs = &CATALOG.programs;
    let script = format!("set -o pipefail; exec {PROGRAM}");
    let scene = Scene::image().linking(&[]);
    for name in examples(&programs.bash_like) {
        let shell = with_program(scene.clone(), &name).command(&[&name, "-c", &script]);
        shell.lint(&name).is_clean();
    }
    let scene = scene.command(&["/bin/ash", "-c", &script]);
    let old_dash = Binary::program().holding(&programs.dash_mark);
    let new_dash = old_dash.clone().holding(&programs.pipefail_mark);
    scene
        .clone()
        .binary("/bin/ash", new_dash)
        .lint("a new dash")
        .is_clean();
    let broken = scene.binary("/bin/ash", old_dash).lint("an old dash");
    broken.has(Severity::Error, &[CANNOT_START, "pipefail"]);
}

#[test]
fn every_conda_runs_the_command_that_it_is_given() {
    for name in examples(&CATALOG.programs.conda) {
        let scene =
            with_program(Scene::with_python(), &name).file("/opt/env/conda-meta/history", "");
        let scene = scene.command(&[&name, "run", "-p", "/opt/env", PROGRAM]);
        check_leads_to_program(scene, &name);
    }
}

#[test]
fn an_unknown_program_may_act_as_root_where_it_can_elevate() {
    let scene = after_running("stranger", "").file("/opt/app/bin/other", "");
    let scene = scene.user("1000", "/opt/app/bin");
    scene
        .lint("as a user")
        .has(Severity::Error, &[CANNOT_START]);
    for name in &CATALOG.programs.elevating {
        with_program(scene.clone(), name).lint(name).has_no_error();
    }
}
