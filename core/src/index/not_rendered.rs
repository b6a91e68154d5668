//! The parts of a repository whose objects the input lacks.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use serde::Serialize;

use crate::base::{Code, Finding, Place, Source, display_variant_names, joined};
use crate::load::{Deployer, Outline};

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
        let outlines =
            Deployer::mentioned_in(&source.text).next().and_then(|_| Outline::of(source).ok());
        let part = |Outline { json, places, .. }| {
            let text = |pointer| json.pointer(pointer).and_then(serde_json::Value::as_str);
            let (group, kind) =
                (text("/apiVersion")?.split_once('/')?.0, text("/kind").unwrap_or_default());
            Deployer::of(group, kind, text("/metadata/uid").is_some())?;
            let path: Vec<_> =
                ["/metadata/namespace", "/metadata/name"].into_iter().filter_map(text).collect();
            let place = places.get("/metadata/name").or_else(|| places.get(""))?.clone();
            Some(Self {
                cluster: source.cluster.clone(),
                // A null counts, since among Helm's values it removes a default.
                fingerprint: FixedState::default().hash_one(json.get("spec")),
                ..Self::new(kind, &path.join("/"), Cause::Unsupported, reason.into(), place)
            })
        };
        outlines.into_iter().flatten().filter_map(part).collect()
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
