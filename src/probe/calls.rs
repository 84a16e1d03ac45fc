//! What came of calls into a library or into the GPU driver.

use super::protocol::Record;
use super::records::CheckLog;
use super::{CheckResult, Options, Status};
use crate::catalog::{CallStep, Returns};

/// `steps` are those whose values are to be shown or compared. `process` is the log of the check's process.
pub fn result(
    log: &CheckLog,
    process: &CheckLog,
    steps: &[CallStep],
    options: &Options,
) -> CheckResult {
    if options.host.has_gpu
        && let Some(error) = log.first(Record::DriverMissing)
    {
        return CheckResult::failed(format!(
            "this machine has a GPU, but its driver does not load: {error}"
        ));
    }
    if lacks_gpu(log, options) {
        return CheckResult::skipped("no GPU");
    }
    if let Some((code, function)) = log.all(&[Record::CallFailed]).next() {
        return CheckResult::failed(format!("{function} returned {code}"));
    }
    if let Some(function) = log.first(Record::NotExported) {
        return CheckResult::skipped(format!("the library does not export {function}"));
    }
    if let Some(why) = log.first(Record::Impossible) {
        return CheckResult::skipped(why);
    }
    if !log.has(&[Record::Passed]) {
        return CheckResult::failed(log.death_within(process));
    }
    compare_values(log, steps)
}

/// Whether the calls stopped only because there is no GPU or no driver.
fn lacks_gpu(log: &CheckLog, Options { driver, host, .. }: &Options) -> bool {
    if log.has(&[Record::DriverMissing]) {
        return true;
    }
    match log.all(&[Record::CallFailed]).next() {
        Some((code, function)) if function == driver.no_device.function => {
            driver.no_device.include(code) || !host.has_gpu
        }
        Some((code, function)) if function == driver.no_driver.function => {
            driver.no_driver.include(code) && !host.has_gpu
        }
        _ => log.first(Record::NotExported) == Some(&driver.no_device.function),
    }
}

/// Passes with the values to show, such as a version, unless a computed one is wrong.
fn compare_values(log: &CheckLog, steps: &[CallStep]) -> CheckResult {
    let mut values = log
        .all(&[Record::Returned, Record::Value])
        .map(|(value, _)| value.parse::<i32>().unwrap_or(0));
    let mut shown = Vec::new();
    for step in steps {
        match step {
            CallStep::Call {
                result: Returns::Anything,
                ..
            } => drop(values.next()),
            CallStep::Call {
                result: Returns::Shown,
                ..
            } => shown.extend(values.next()),
            CallStep::Show(names) => shown.extend(values.by_ref().take(names.len())),
            CallStep::Expect(name, expected) => {
                let actual: Vec<f32> = values
                    .by_ref()
                    .take(expected.len())
                    .map(|bits| f32::from_bits(bits as u32))
                    .collect();
                if !are_close(&actual, expected) {
                    return CheckResult::failed(format!(
                        "{name} is {actual:?}, and should be {expected:?}"
                    ));
                }
            }
            _ => {}
        }
    }
    let shown: Vec<String> = shown.iter().map(i32::to_string).collect();
    CheckResult {
        status: Status::Passed,
        reason: shown.join("."),
    }
}

fn are_close(actual: &[f32], expected: &[f32]) -> bool {
    actual.len() == expected.len()
        && actual
            .iter()
            .zip(expected)
            .all(|(actual, expected)| (actual - expected).abs() <= 1e-3 * expected.abs().max(1.0))
}
