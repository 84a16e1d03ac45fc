//! Checks the simulator against the real glibc and musl loaders on random root file systems.
//!
//! `cargo test --test loaders -- --nocapture` prints the tally. It needs bwrap, user namespaces, cc and musl-gcc,
//! and for aarch64 Debian's cross compiler and qemu-user-static; without them it says so and passes, unless `CI` is set.
//!
//! | Variable             | Meaning                                                      |
//! |----------------------|--------------------------------------------------------------|
//! | `LAYOUTLINT_LAYOUTS` | how many layouts to try on each loader; 60 by default        |
//! | `LAYOUTLINT_SEED`    | the first layout's seed, which the others count up from      |
//! | `LAYOUTLINT_KEEP`    | if set, each disagreement's root stays in the temp folder    |
//! | `LAYOUTLINT_BIN`     | the binary to test in place of the one Cargo built           |

#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr
)]

mod aarch64;
mod compare;
mod dice;
mod elf;
mod folders;
mod generate;
mod host;
mod layout;
mod library;
mod object;
mod real;
mod simulator;
mod symbols;

use std::collections::BTreeMap;
use std::env;

use rayon::prelude::*;
use tempfile::TempDir;

use crate::compare::Seen;
use crate::host::{Host, Libc};
use crate::object::Machine;

/// How many disagreements are described, and how many get at least a line.
const SHOWN_IN_FULL: usize = 3;
const LISTED: usize = 40;
/// Seeds that every short run includes, for what they show under glibc or musl.
const RARE: [u64; 4] = [
    317,   // A `-z nodlopen` library is opened when it is loaded already.
    1401,  // Without LD_LIBRARY_PATH, the process does not get as far as its symbol fault.
    5621,  // The first of two alternatives aborts the loader.
    10256, // Under musl, an alternative that fails has brought a second copy of a library.
];

#[test]
fn agrees_with_glibc() {
    agrees_with(Libc::Glibc, Machine::X86_64);
}

#[test]
fn agrees_with_glibc_on_aarch64() {
    agrees_with(Libc::Glibc, Machine::Aarch64);
}

#[test]
fn agrees_with_musl() {
    agrees_with(Libc::Musl, Machine::X86_64);
}

struct Trial {
    outcome: &'static str,
    disagreement: Option<Disagreement>,
}

struct Disagreement {
    summary: String,
    details: String,
}

fn agrees_with(libc: Libc, machine: Machine) {
    let host = match Host::prepare(libc, machine) {
        Ok(host) => host,
        Err(reason) if env::var_os("CI").is_some() => {
            panic!("cannot run the {libc:?} loader: {reason}")
        }
        Err(reason) => return eprintln!("skipped: cannot run the {libc:?} loader: {reason}"),
    };
    let (first, count) = (
        setting("LAYOUTLINT_SEED", 1),
        setting("LAYOUTLINT_LAYOUTS", 60),
    );
    let mut seeds: Vec<_> = (0..count)
        .map(|offset| first.wrapping_add(offset))
        .collect();
    if env::var_os("LAYOUTLINT_LAYOUTS").is_none() {
        seeds.extend(RARE);
    }
    let trials: Vec<_> = seeds
        .into_par_iter()
        .map(|seed| trial(&host, seed))
        .collect();

    let disagreements: Vec<_> = trials
        .iter()
        .filter_map(|trial| trial.disagreement.as_ref())
        .collect();
    let mut lines: Vec<_> = disagreements
        .iter()
        .take(SHOWN_IN_FULL)
        .map(|found| found.details.clone())
        .collect();
    lines.extend(
        disagreements
            .iter()
            .take(LISTED)
            .map(|found| found.summary.clone()),
    );
    lines.push(format!(
        "{libc:?} on {machine:?}: agreed on {} of {}",
        trials.len() - disagreements.len(),
        trials.len()
    ));
    let mut outcomes = BTreeMap::<_, usize>::new();
    for trial in &trials {
        *outcomes.entry(trial.outcome).or_default() += 1;
    }
    lines.extend(
        outcomes
            .iter()
            .map(|(outcome, count)| format!("{count:7} {outcome}")),
    );
    eprintln!("{}", lines.join("\n"));
    assert!(
        disagreements.is_empty(),
        "repeat one with LAYOUTLINT_SEED=<seed> LAYOUTLINT_LAYOUTS=1 LAYOUTLINT_KEEP=1"
    );
}

fn trial(host: &Host, seed: u64) -> Trial {
    let layout = generate::generate(host, seed);
    let mut root = TempDir::with_prefix(format!("layoutlint-{:?}-{seed}-", host.libc)).unwrap();
    layout.build(root.path());
    let run = real::run(host.libc, &layout.env, root.path());
    let mut env = layout.env.clone();
    let bare = env
        .remove("LD_LIBRARY_PATH")
        .map(|_| real::run(host.libc, &env, root.path()));
    let seen = Seen {
        outcome: &run.outcome,
        without_library_path: bare.as_ref().map(|bare| &bare.outcome),
    };
    let (verdict, predicted) = match simulator::predict(&layout, root.path()) {
        Ok(prediction) => (
            compare::compare(host, &layout, root.path(), seen, &prediction),
            prediction.to_string(),
        ),
        Err(error) => (Err("layoutlint gave no answer".to_owned()), error),
    };
    let disagreement = verdict.err().map(|difference| {
        let mut summary = format!("{:?} seed {seed}: {difference}", host.libc);
        if env::var_os("LAYOUTLINT_KEEP").is_some() {
            root.disable_cleanup(true);
            summary += &format!(" (kept in {})", root.path().display());
        }
        let mut transcript = run.transcript.replace('\n', "\n  ");
        if let Some(bare) = &bare {
            transcript += &format!(
                "\nwithout LD_LIBRARY_PATH:\n  {}",
                bare.transcript.replace('\n', "\n  ")
            );
        }
        let details = format!(
            "{summary}\nlayout:\n{layout}real loader:\n  {transcript}\nlayoutlint:\n{predicted}"
        );
        Disagreement { summary, details }
    });
    Trial {
        outcome: run.outcome.label(),
        disagreement,
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| {
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}
