//! Hands each object that deploys others to the code that renders its kind.

use exportgate_core::repository::Deployer;

use super::gap::{Gap, Result};
use super::job::Job;
use super::known::{Cluster, Neighbours};
use super::object::Object;
use super::{argo, flagger, flux};

/// A HelmRelease and a Canary come last, when all that they may refer to is there.
pub(super) fn is_ready(kind: Deployer, object: &Object, around: Neighbours<'_>) -> bool {
    match kind {
        Deployer::Kustomization => flux::kustomization::is_ready(object, around),
        _ => kind.is_gitops(),
    }
}

pub(super) fn destination(kind: Deployer, object: &Object, around: Neighbours<'_>) -> Cluster {
    let other = match kind {
        Deployer::Kustomization | Deployer::HelmRelease => flux::destination(object),
        Deployer::Application => argo::destination(object, around.known),
        _ => None,
    };
    other.or_else(|| around.cluster.clone())
}

/// The objects that it applies. Those that it only makes go into the job's record.
pub(super) fn render(
    kind: Deployer,
    job: &mut Job<'_>,
    object: &Object,
    around: Neighbours<'_>,
) -> Result<Vec<Object>> {
    let made = match kind {
        Deployer::Kustomization => return flux::kustomization::render(job, object, around),
        Deployer::Application => return argo::application::render(job, object),
        Deployer::HelmRelease => return flux::release::render(job, object, around),
        Deployer::ApplicationSet => argo::application_set::applications(job, object, around.known),
        Deployer::Canary => flagger::made_by(object, around),
        Deployer::Misspelled => {
            return Err(Gap::failed(format!("`{}` has no such kind", object.group())));
        }
        _ => {
            return Err(Gap::unsupported(format!(
                "exportgate does not follow this kind of `{}`",
                object.group()
            )));
        }
    };
    job.record.derived.extend(made);
    Ok(Vec::new())
}
