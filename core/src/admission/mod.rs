//! Admission: may this write go through?
//!
//! A write is refused when it adds an error finding. So it is judged by checking the few objects
//! that it bears on twice, without it and with it:
//!
//! ```text
//! review → write → excerpt of the cluster → findings before and after → judgement → response
//! ```
//!
//! The excerpt is taken from a [`Fleet`], or else from a [`LiveCluster`] by a host, which sends it
//! along to an engine that holds nothing but the rules.

mod escape;
mod excerpt;
mod freeze;
mod judge;
mod rehearsal;
mod response;
mod review;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) use rehearsal::Rehearsal;
pub use response::{Response, ReviewResponse};
pub use review::{Operation, Review};

use crate::cluster::Cluster;
use crate::manifest::SERVICE_EXPORT_GROUPS;
use crate::object::{Kind, Object, ObjectId};
use crate::{Error, Fleet, LiveCluster, LiveObject, ObjectKey};
use excerpt::Excerpt;
use judge::{Judgement, Knowledge, Remark};
use review::Write;

/// A review, and how it is to be judged.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Admit {
    /// What the API server sent.
    pub review: Review,
    /// The cluster that it comes from. It may be left out where there is only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Warn, and never refuse.
    #[serde(default, skip_serializing_if = "is_false")]
    pub audit: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<Context>,
}

/// An excerpt of a live cluster. It takes the place of every loaded object but the rules.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Context {
    objects: Vec<Box<RawValue>>,
    /// Whether the write bears on more objects than these.
    #[serde(skip_serializing_if = "is_false")]
    partial: bool,
    /// Why the rules may be incomplete.
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<String>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde calls it")]
fn is_false(flag: &bool) -> bool {
    !flag
}

impl Admit {
    /// Asks for the verdict on `review`.
    pub fn new(review: Review) -> Self {
        Self { review, cluster: None, audit: false, context: None }
    }

    /// Brings along the objects of `cluster` that the write bears on.
    ///
    /// Returns those that the cluster lacks and that may have been created just now. Ask the API
    /// server for them, and [`bring`](Self::bring) what it has.
    pub fn prepare(&mut self, cluster: &LiveCluster) -> Vec<ObjectKey> {
        let Ok(Some(write)) = self.review.write() else {
            self.context = Some(Context::default());
            return Vec::new();
        };
        let Excerpt { objects, missing, is_partial, .. } = Excerpt::of(&cluster.index, &write);
        let objects = objects.keys().filter_map(|id| cluster.manifests.get(id)).cloned().collect();
        self.context = Some(Context { objects, partial: is_partial, doubt: None });
        missing.into_iter().map(ObjectKey).collect()
    }

    /// Brings along one more object.
    pub fn bring(&mut self, object: LiveObject) {
        self.context.get_or_insert_default().objects.push(object.manifest);
    }

    /// Says why the rules may be incomplete. The write is then judged as if one were invalid.
    pub fn doubt(&mut self, cause: &str) {
        self.context.get_or_insert_default().doubt = Some(cause.to_owned());
    }

    /// The ServiceExports to ask the API server for when a response is
    /// [`provisional`](ReviewResponse::provisional).
    pub fn possible_exports(&self) -> Vec<ObjectKey> {
        let Ok(Some(write)) = self.review.write() else { return Vec::new() };
        let in_group = |group| ObjectId { kind: Kind::ServiceExport, group, ..write.id().clone() };
        SERVICE_EXPORT_GROUPS.iter().copied().map(in_group).map(ObjectKey).collect()
    }

    /// The response when no verdict can be had: a refusal, unless the write could not be refused.
    pub fn fail(&self, cause: &str) -> ReviewResponse {
        let remark = Remark::new(response::FAILURE, &format!("cannot judge this write: {cause}"));
        let is_refusable = matches!(self.review.operation(), Operation::Create | Operation::Update);
        let refusals = is_refusable.then_some(remark).into_iter().collect();
        self.respond(&Judgement { refusals, ..Judgement::default() })
    }

    fn respond(&self, judgement: &Judgement) -> ReviewResponse {
        ReviewResponse::new(self.review.uid(), judgement, self.audit)
    }
}

impl Fleet {
    /// Judges one write. A refusal is a response like any other.
    pub fn admit(&self, admit: &Admit) -> Result<ReviewResponse, Error> {
        let cluster = self.admitting(admit)?;
        let write = match admit.review.write() {
            Ok(Some(write)) => write,
            Ok(None) => return Ok(admit.respond(&Judgement::default())),
            Err(finding) => {
                let refusals = vec![Remark::from(&*finding)];
                return Ok(admit.respond(&Judgement { refusals, ..Judgement::default() }));
            }
        };
        Ok(admit.respond(&self.judge(cluster, &write, admit.context.as_ref())?))
    }

    fn judge(
        &self,
        cluster: &Cluster,
        write: &Write<'_>,
        context: Option<&Context>,
    ) -> Result<Judgement, Error> {
        let mut scene = cluster.rules_alone();
        let mut known = Knowledge {
            is_live: context.is_some(),
            is_only_cluster: self.clusters.len() == 1 && cluster.rules().spec().clusters.len() <= 1,
            ..Knowledge::default()
        };
        if let Some(Context { objects, partial, doubt }) = context {
            for manifest in objects {
                Object::from_json(manifest)?.into_iter().for_each(|object| scene.replace(object));
            }
            known.is_partial = *partial;
            known.doubt = doubt.clone().or_else(|| cluster.doubt());
        } else {
            let Excerpt { objects, is_partial, .. } = Excerpt::of(cluster, write);
            for object in objects.into_values() {
                scene.replace(object);
            }
            known.is_partial = is_partial;
        }
        Ok(judge::judge(scene, write, &known))
    }

    /// Files must be mended before they are asked about. A live cluster is mended through admission.
    fn admitting(&self, admit: &Admit) -> Result<&Cluster, Error> {
        if admit.context.is_some()
            && let (None, Some(only), 1) =
                (&admit.cluster, self.clusters.values().next(), self.clusters.len())
        {
            return Ok(only);
        }
        self.one_cluster(admit.cluster.as_deref())
    }

    /// Fails unless a webhook can work as the cluster `name`, or as the only one.
    pub fn check_servable(&self, name: Option<&str>) -> Result<(), Error> {
        self.one_cluster(name)?.check_declared()
    }
}
