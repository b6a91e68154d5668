//! The parts of a repository whose objects the input lacks.

use std::sync::Arc;

use serde::Serialize;

use crate::base::{Code, File, Finding, Node, Place, Source, display_variant_names, joined};
use crate::load::{Deployer, Found, scan};

/// A part of a repository whose objects, or some of them, are not in the input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NotRendered {
    /// What deploys the part: a kind such as `HelmRelease`, or `kustomization`, `chart` or `file`.
    pub kind: Arc<str>,
    /// `NAMESPACE/NAME`, or a path within the folder that was read.
    pub name: Arc<str>,
    /// The one cluster that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Arc<str>>,
    /// Why it was not rendered.
    pub cause: Cause,
    /// The same in words.
    pub reason: String,
    /// What is at fault, or else what deploys it.
    #[serde(flatten)]
    pub place: Place,
    /// A hash of what the repository says about the missing objects. Where two inputs have the
    /// same, `diff` takes the objects for the same.
    #[serde(skip)]
    pub fingerprint: u64,
}

/// Why a part was not rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Cause {
    /// It does not build.
    Failed,
    /// It needs something that is not in the repository.
    Elsewhere,
    /// It needs a program that exportgate does not run.
    Unsupported,
    /// Nothing in the repository deploys it.
    NotDeployed,
}

display_variant_names!(Cause);

impl NotRendered {
    /// A part that is for every cluster.
    pub fn new(kind: &str, name: &str, cause: Cause, reason: String, place: Place) -> Self {
        let (kind, name) = (kind.into(), name.into());
        Self { kind, name, cluster: None, cause, reason, place, fingerprint: 0 }
    }

    /// A part for each [`Deployer`] in a source that is read as it stands, so that nothing follows it.
    pub fn deployers_in(source: &Source, reason: &str) -> Vec<Self> {
        if Deployer::mentioned_in(&source.text).next().is_none() {
            return Vec::new();
        }
        let (mut parts, file) = (Vec::new(), File::of(source));
        scan(source, &"".into(), |found| {
            let Found::Other(meta, node) = found else { return };
            let group = meta.api_version.and_then(|it| it.split_once('/')).unwrap_or_default().0;
            let (kind, metadata) =
                (meta.kind.unwrap_or_default(), |key| node.text_at(&["metadata", key]));
            if Deployer::of(group, kind, metadata("uid").is_some()).is_some() {
                let path: Vec<_> = ["namespace", "name"].into_iter().filter_map(metadata).collect();
                let place = file.place(node.span_of(&["metadata", "name"]));
                parts.push(Self {
                    cluster: source.cluster.clone(),
                    fingerprint: node.get(&["spec"]).map_or(0, Node::fingerprint),
                    ..Self::new(kind, &path.join("/"), Cause::Unsupported, reason.into(), place)
                });
            }
        });
        parts
    }

    /// "HelmRelease `shop/cart`".
    pub fn title(&self) -> String {
        format!("{} `{}`", self.kind, self.name)
    }

    /// Whether some cluster gets objects from it.
    pub(crate) fn is_deployed(&self) -> bool {
        self.cause != Cause::NotDeployed
    }

    pub(crate) fn is_for(&self, cluster: &str) -> bool {
        self.is_deployed() && self.cluster.as_deref().is_none_or(|own| own == cluster)
    }

    pub(crate) fn finding(&self) -> Finding {
        let message = joined([&self.title(), &self.reason], ": ");
        Finding {
            cluster: self.cluster.clone(),
            kind: Some(self.kind.clone()),
            name: Some(self.name.clone()),
            entries: vec![self.cause.to_string().into()],
            ..Finding::new(Code::NotRendered, self.place.clone(), message)
        }
    }
}
