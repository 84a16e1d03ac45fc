use super::{Draft, describe};
use crate::scenario::{Analysis, Trouble};
use crate::{paths, text};

/// Imports that nothing in scope defines.
pub fn check(analysis: &Analysis) -> Vec<Draft> {
    let drafts = analysis.own_problems().filter_map(|problem| {
        let Trouble::Symbols { symbols, provider, deferred } = &problem.trouble else { return None };
        let provider = provider.map(|id| &analysis.runs[problem.run].objects[id]);
        let wanted = if let [only] = &symbols[..] { only.clone() } else { text::count(symbols.len(), "symbol") };
        let lack =
            provider.map_or_else(|| "nothing defines".to_owned(), |provider| format!("its {} lacks", provider.name()));
        let draft = analysis
            .draft(problem, format!("{} needs {wanted}, which {lack}", paths::file_name(&problem.path)))
            .names(symbols)
            .detail("lacks", (symbols.len() > 1).then(|| text::list(symbols, 3)))
            .detail("gets", provider.map(|provider| describe::file(analysis.target, &provider.path)));
        Some(draft.detail("then", deferred.then(|| "it loads, and the process dies at the first such call".to_owned())))
    });
    drafts.collect()
}
