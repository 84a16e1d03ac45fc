//! Takes an image's report from the cache, where the image and all that the user has said are as they were.

use anyhow::Result;

use super::input::ImageSource;
use super::log::StageTimer;
use super::stages::Pipeline;
use crate::base::text::count;
use crate::finding::{Finding, Report};
use crate::model::Target;
use crate::scan::Cache;

impl Pipeline {
    /// The image is read first in any case, which checks its tag and its files.
    pub(super) fn recall(
        &self,
        cache: &Cache,
        source: &ImageSource,
        is_shown: impl Fn(&Finding) -> bool,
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
            && let Some((report, shown)) = cache.get::<(Report, Vec<bool>)>("report", key)
            && shown == which_are_shown(&report, &is_shown)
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
                &(&report, which_are_shown(&report, &is_shown)),
            );
        }
        Ok(report)
    }
}

/// A finding that a baseline hid had no fixes checked, so a report serves only runs that show the same findings.
fn which_are_shown(report: &Report, is_shown: impl Fn(&Finding) -> bool) -> Vec<bool> {
    report.findings.iter().map(is_shown).collect()
}
