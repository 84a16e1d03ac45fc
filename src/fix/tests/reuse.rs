//! What a what-if takes over, and what it must not.

use super::layout::{Layout, library, program};
use super::{full_run, with_fixer};
use crate::elf::{Elf, Mention};
use crate::fix::{Edit, edit};
use crate::model::TargetKind;
use crate::simulate::Simulation;

fn after(simulation: &Simulation, edit: Edit) -> Simulation {
    simulation
        .after(edit::apply(simulation.target(), &[edit]).unwrap())
        .0
}

fn link(link: &str, target: &str) -> Edit {
    Edit::Symlink {
        link: link.to_owned(),
        target: target.to_owned(),
    }
}

fn failures(simulation: &Simulation) -> usize {
    let traces = simulation.traces.iter();
    traces.map(|trace| trace.failure_count()).sum()
}

/// The names that the first process asks for in its steps.
fn opened(simulation: &Simulation) -> Vec<String> {
    let steps = simulation.traces[0].steps.iter();
    steps.flat_map(|step| step.names.clone()).collect()
}

#[test]
fn only_the_process_that_an_edit_touches_is_run_again() {
    let mut layout = Layout::new(TargetKind::Image);
    for number in 0..20 {
        let name = format!("libtool{number}.so.1");
        layout.elf(
            &format!("/usr/bin/tool{number}"),
            program(&[&name, "libc.so.6"]),
        );
        layout.elf(&format!("/usr/lib64/{name}"), library(&name, &[]));
    }
    layout.elf("/usr/bin/typeset", program(&["libquill.so.2", "libc.so.6"]));
    layout.elf("/opt/quill/libquill.so.2", library("libquill.so.2", &[]));
    let before = full_run(&layout, &[]);
    assert_eq!(failures(&before), 1);
    for edit in [
        Edit::SearchPath {
            file: "/usr/bin/typeset".into(),
            entry: Some("/opt/quill".into()),
            force_rpath: false,
        },
        link("/usr/lib64/libquill.so.2", "/opt/quill/libquill.so.2"),
        Edit::Ldconfig {
            listing: Some(("/etc/ld.so.conf.d/quill.conf".into(), "/opt/quill".into())),
        },
    ] {
        let mended = after(&before, edit.clone());
        let run: Vec<&str> = mended
            .fresh
            .iter()
            .map(|trace| &*trace.entry.name)
            .collect();
        assert_eq!(
            (run, failures(&mended)),
            (vec!["/usr/bin/typeset"], 0),
            "{edit:?}"
        );
    }
}

#[test]
fn a_link_is_not_offered_for_each_of_many_copies() {
    for (copies, offers_links) in [(16, true), (17, false)] {
        let mut layout = Layout::new(TargetKind::Image);
        for number in 0..copies {
            let tool = program(&["libq.so.1", "libc.so.6"]);
            layout.elf(&format!("/opt/app{number}/bin/tool"), tool);
            layout.elf(
                &format!("/opt/app{number}/lib/libq.so.1"),
                library("libq.so.1", &[]),
            );
        }
        let findings = with_fixer(&full_run(&layout, &[]), |fixer, _| {
            fixer.findings_with_fixes(|_| true)
        });
        assert_eq!(findings.len(), copies);
        for finding in findings {
            assert!(finding.fixes[0].checked && finding.fixes[0].text.starts_with("patchelf"));
            let has_link = finding.fixes.iter().any(|fix| fix.text.starts_with("ln "));
            assert_eq!(has_link, offers_links);
        }
    }
}

#[test]
fn dlopen_edges_follow_the_names_that_are_installed() {
    let mut layout = Layout::new(TargetKind::Image);
    let mentions = vec![Mention {
        name: "libplugin.so.%d".to_owned(),
        called: true,
    }];
    layout.elf("/usr/bin/host", program(&["libhost.so.1"]));
    layout.elf(
        "/usr/lib64/libhost.so.1",
        Elf {
            mentions,
            ..library("libhost.so.1", &[])
        },
    );
    layout.elf("/opt/libother.so.1", library("libother.so.1", &[]));
    let without = full_run(&layout, &[]);
    assert_eq!(opened(&without), [""; 0]);
    let with = after(
        &without,
        link("/usr/lib64/libplugin.so.10", "/opt/libother.so.1"),
    );
    assert_eq!(opened(&with), ["libplugin.so.10"]);
    let shorter = after(&with, link("/opt/libplugin.so.2", "libother.so.1"));
    assert_eq!(opened(&shorter), ["libplugin.so.2"]);
    // Here the process is run again for another reason, and must not fall back on the first target's edges.
    let later = after(
        &shorter,
        Edit::SearchPath {
            file: "/usr/bin/host".into(),
            entry: Some("/none".into()),
            force_rpath: false,
        },
    );
    assert_eq!(opened(&later), ["libplugin.so.2"]);
    assert_eq!(
        opened(&after(
            &later,
            Edit::SetAside {
                file: "/opt/libplugin.so.2".into()
            }
        )),
        ["libplugin.so.10"]
    );
}
