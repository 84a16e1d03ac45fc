use super::{FindingBuilder, describe};
use crate::diagnose::{Diagnosis, ProblemKind};
use crate::{paths, text};

/// Imports that nothing in scope defines.
pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let parts = diagnosis.own_problems().filter_map(|problem| {
        let ProblemKind::Symbols { symbols, provider, deferred } = &problem.kind else { return None };
        let provider = provider.map(|id| &problem.trace.objects[id]);
        let wanted = if let [only] = &symbols[..] { only.clone() } else { text::count(symbols.len(), "symbol") };
        let lack =
            provider.map_or_else(|| "nothing defines".to_owned(), |provider| format!("its {} lacks", provider.name()));
        let part = diagnosis
            .finding(problem, format!("{} needs {wanted}, which {lack}", paths::file_name(&problem.path)))
            .names(symbols)
            .detail("lacks", (symbols.len() > 1).then(|| text::list(symbols, 3)))
            .detail("gets", provider.map(|provider| describe::file(diagnosis.target, &provider.path)));
        Some(part.detail("then", deferred.then(|| "it loads, and the process dies at the first such call".to_owned())))
    });
    parts.collect()
}
