//! Holds the linter and the real loader to every recipe under `fixtures/`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use crate::support::host::Need;
use crate::support::linter::{Severity, layoutlint};
use crate::support::recipe::{self, Recipe, Subject};

/// Checks the recipes whose names contain `$LAYOUTLINT_FIXTURE`, and reports all that fail.
pub fn check_each(check: impl Fn(&Recipe) + Sync) {
    let wanted = std::env::var("LAYOUTLINT_FIXTURE").unwrap_or_default();
    let names: Vec<_> = recipe::all_names()
        .into_iter()
        .filter(|name| name.contains(&wanted))
        .collect();
    assert!(!names.is_empty(), "no recipe's name contains `{wanted}`");
    let failure = |name: &String| {
        let attempt = || {
            let recipe = Recipe::load(name);
            assert!(
                name.starts_with(&format!("{}/", recipe.expect.rule)),
                "it is in another rule's folder"
            );
            if (!recipe.runs_ldconfig() || Need::Sandbox.is_met())
                && (!recipe.resolves() || Need::Pip.is_met())
            {
                check(&recipe);
            }
        };
        let panic = catch_unwind(AssertUnwindSafe(attempt)).err()?;
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Some(format!("{name}: {}", text.unwrap_or("panicked")))
    };
    let failures: Vec<_> = names.par_iter().filter_map(failure).collect();
    assert!(
        failures.is_empty(),
        "{} of {} recipes failed:\n\n{}",
        failures.len(),
        names.len(),
        failures.join("\n\n")
    );
}

#[test]
fn each_broken_twin_yields_its_finding_and_no_other_problem() {
    require!(Compiler);
    check_each(|recipe| {
        let (expect, report) = (&recipe.expect, recipe.broken().lint());
        let mut alike = report
            .findings
            .iter()
            .filter(|f| f.rule == expect.rule && f.severity == expect.severity);
        assert!(
            alike.any(|finding| finding.concerns(&expect.name)),
            "expected {:?} {} for {}, got {}",
            expect.severity,
            expect.rule,
            expect.name,
            report.summary(),
        );
        let problems = usize::from(expect.severity != Severity::Note);
        assert_eq!(
            report.problems().len(),
            problems,
            "too many findings for one cause: {}",
            report.summary()
        );
    });
}

#[test]
fn each_repaired_twin_is_clean() {
    require!(Compiler);
    check_each(|recipe| {
        let report = recipe.repaired().lint();
        report.assert_clean();
        assert!(
            report.findings.iter().all(|f| f.rule != recipe.expect.rule),
            "still reports {}",
            report.summary()
        );
    });
}

#[test]
fn the_real_loader_agrees_with_each_recipe() {
    require!(Compiler);
    check_each(|recipe| {
        let sides = [
            ("broken", recipe.broken(), recipe.expect.loader.fails_here()),
            ("repaired", recipe.repaired(), false),
        ];
        for (side, twin, fails) in sides {
            let need = if matches!(twin.subject, Subject::Image(_)) {
                Need::Sandbox
            } else {
                Need::Python
            };
            if need.is_met() {
                let output = twin.run_in(&twin.materialise(), &recipe.expect.loader_env);
                let stderr = String::from_utf8_lossy(&output.stderr);
                assert_eq!(
                    !output.status.success(),
                    fails,
                    "the {side} twin ends with {}: {stderr}",
                    output.status
                );
            }
        }
    });
}

#[test]
fn every_rule_has_a_recipe() {
    let listing = layoutlint(&["explain"]).run().exits(0).stdout;
    let rules: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(!rules.is_empty(), "`explain` lists no rule");
    let names = recipe::all_names();
    let covered = |rule: &str| {
        names
            .iter()
            .any(|name| name.starts_with(&format!("{rule}/")))
    };
    let uncovered: Vec<_> = rules.into_iter().filter(|rule| !covered(rule)).collect();
    assert!(
        uncovered.is_empty(),
        "fixtures/ has no recipe for {uncovered:?}"
    );
}
