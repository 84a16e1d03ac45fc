//! Wheels and images that are over their budget.

use crate::base::bytes::shown;
use crate::diagnose::Diagnosis;
use crate::judge::{Facts, SizeLimit};
use crate::model::{Target, TargetKind, Wheel};
use crate::rules::FindingBuilder;

/// What PyPI takes of a project that has not asked for more.
const PYPI_LIMIT: u64 = 100 << 20;
const ADVICE: &str = "`layoutlint size` shows where the bytes are, and what can go";

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    if target.kind == TargetKind::Image {
        return Vec::from_iter(of_image(target));
    }
    let wheels = target.provenance.wheels.iter();
    wheels
        .filter(|wheel| wheel.reviewed)
        .filter_map(|wheel| of_wheel(target, wheel))
        .collect()
}

fn over(bytes: u64, limit: u64) -> String {
    format!("{}, which is {} over", shown(bytes), shown(bytes - limit))
}

fn of_wheel(target: &Target, wheel: &Wheel) -> Option<FindingBuilder> {
    let bytes = wheel.file_bytes?;
    // uv keeps no file of a wheel that it fetches.
    let file = if wheel.is_fetched {
        format!("the wheel of {} {}", wheel.name, wheel.version)
    } else {
        wheel.file_name()
    };
    let (limit, message) = match target.scope.max_size {
        Some(most) if bytes > most => (
            SizeLimit::Budget,
            format!(
                "{file} has {} the budget of {}",
                over(bytes, most),
                shown(most)
            ),
        ),
        // Whoever states a budget knows their limit, and a wheel from an index has been accepted there.
        None if bytes > PYPI_LIMIT && !wheel.is_fetched => (
            SizeLimit::PyPi,
            format!(
                "{file} has {} PyPI's default limit of 100 MiB",
                over(bytes, PYPI_LIMIT)
            ),
        ),
        _ => return None,
    };
    let path = format!(
        "{}/{}/METADATA",
        target.scope.site.as_ref()?,
        wheel.info_folder()
    );
    let part = FindingBuilder::new(Facts::TooLarge(limit), &path, message);
    Some(part.name(&wheel.name).advise(ADVICE.to_owned()))
}

fn of_image(target: &Target) -> Option<FindingBuilder> {
    let most = target.scope.max_size?;
    let provenance = &target.provenance;
    let (bytes, limit, state) = match provenance.compressed_bytes {
        Some(bytes) => (bytes, SizeLimit::Budget, "compressed"),
        None => (
            provenance.layer_bytes.iter().sum(),
            SizeLimit::BudgetIfCompressed,
            "uncompressed",
        ),
    };
    if bytes <= most {
        return None;
    }
    let message = format!(
        "the {state} layers have {} the budget of {}",
        over(bytes, most),
        shown(most)
    );
    let part = FindingBuilder::new(Facts::TooLarge(limit), "/", message);
    Some(part.name("image").advise(ADVICE.to_owned()))
}
