//! Takes an image's report from the cache, where the image and all that the user has said are as they were.

use anyhow::Result;

use super::accepted::Acceptance;
use super::input::ImageSource;
use super::log::StageTimer;
use super::stages::Pipeline;
use crate::base::text::count;
use crate::finding::{Identity, Report};
use crate::model::Target;
use crate::scan::Cache;

impl Pipeline {
    /// The image is read first in any case, which checks its tag and its files.
    pub(super) fn recall(
        &self,
        cache: &Cache,
        source: &ImageSource,
        accepted: &dyn Acceptance,
        judge: impl FnOnce(Target) -> Result<Report>,
    ) -> Result<Report> {
        // Being derived, `Debug` leaves out no setting, nor one that is added later.
        let terms = format!("{source:?} {:?} {:?}", self.opener.settings, self.reviewer);
        let timer = StageTimer::start("reading");
        let scanned = self.opener.scan_image(source, None);
        (self.opener.announce)(None);
        let (label, image) = scanned?;
        // The label has the digest, which vouches for the configuration, but not for an old archive's compressed layers.
        let key = Cache::key_of(&(terms, &label, &image.layers));
        if let Some(key) = &key
            && let Some((report, was_accepted)) = cache.get::<(Report, Vec<bool>)>("report", key)
            && was_accepted == what_is_accepted(&report, accepted)
        {
            timer.finish(|| {
                format!(
                    "{label}: {}; the report is taken from the cache",
                    count(image.layers.len(), "layer")
                )
            });
            return Ok(report);
        }
        let target = self.opener.stack_image(source, label, image)?;
        timer.finish_reading(&target);
        let report = judge(target)?;
        if let Some(key) = &key {
            cache.put(
                "report",
                key,
                &(&report, what_is_accepted(&report, accepted)),
            );
        }
        Ok(report)
    }
}

/// For each finding, whether it is hidden, and then whether each of its names is accepted. A hidden finding had no fixes
/// checked, and a grown one is worded for its new names, so a report serves only the runs that agree in all this.
fn what_is_accepted(report: &Report, accepted: &dyn Acceptance) -> Vec<bool> {
    let mut answers = Vec::new();
    for finding in &report.findings {
        answers.push(accepted.hides(finding));
        for name in &finding.identity.names {
            let identity = Identity {
                owner: finding.identity.owner.clone(),
                names: [name.clone()].into(),
            };
            answers.push(accepted.accepts(finding.rule, finding.severity, &identity));
        }
    }
    answers
}
