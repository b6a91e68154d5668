//! Requests that some system acts on, though the decision does not show them.

use super::{Access, Aspect, Resolved};

/// The requests that only `open` has, but for those by which its decision is carried out.
pub(super) fn gains<'a>(shut: Option<Resolved<'_, 'a>>, open: Resolved<'_, 'a>) -> Vec<Access> {
    let requests = |side: Resolved<'_, 'a>| side.resolver.all_requests(side.resolution.service);
    let is_exported = open.resolution.reason.is_exported();
    let mut stray = requests(open);
    stray.retain(|request| !(is_exported && open.resolver.is_own(*request)));
    let before = shut.filter(|_| !stray.is_empty()).map(requests).unwrap_or_default();
    stray.retain(|request| before.iter().all(|had| had.key() != request.key()));
    let gain =
        |words: String| Access::unbounded(Aspect::Export, &format!("other clusters, by {words}"));
    stray.into_iter().map(|request| gain(request.in_words())).collect()
}
