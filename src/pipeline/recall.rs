//! Takes an image's report from the cache, where the image and all that the user has said are as they were.

use anyhow::Result;

use super::input::ImageSource;
use super::stages::Pipeline;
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
        let scanned = self.opener.scan_image(source, None);
        (self.opener.announce)(None);
        let (label, image) = scanned?;
        // The label has the digest, which vouches for the configuration, but not for an old archive's compressed layers.
        let key = Cache::key_of(&(terms, &label, &image.layers));
        // A finding that a baseline hid had no fixes checked.
        let shown = |report: &Report| report.findings.iter().map(&is_shown).collect::<Vec<_>>();
        let known = key
            .as_ref()
            .and_then(|key| cache.get::<(Report, Vec<bool>)>("report", key));
        if let Some((report, _)) = known.filter(|(report, before)| shown(report) == *before) {
            return Ok(report);
        }
        let report = judge(self.opener.stack_image(source, label, image)?)?;
        key.iter()
            .for_each(|key| cache.put("report", key, &(&report, shown(&report))));
        Ok(report)
    }
}
