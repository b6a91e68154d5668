//! What it takes for a caller's cluster to get another cluster's endpoints.

mod ambient;
mod east_west;
mod endpoints;
mod mcs;

use crate::analysis::reach::Stage;
use crate::analysis::reach::path::{Called, Crossing, Path};
use crate::analysis::reach::step::Step;
use crate::base::quoted;
use crate::index::Cluster;
use crate::model::Service;
use crate::model::network::Transport;
use crate::policy::istio::DataPlane;
use crate::policy::{ExportReason, ImportNeed, ReachReason, Resolver, mesh_profile};

/// The checks that have something to say. The call is imported if none of them fails.
pub(super) fn checks(path: &Path<'_>, called: Called<'_>) -> Vec<Step> {
    let (here, there) = (&path.from.view.cluster.name, &called.view.cluster.name);
    let remote = Remote { path, called };
    let profile = mesh_profile(called.view.cluster.rules().profile);
    let mut checks = match &path.from.view.istio {
        _ if !path.from.view.is_known => {
            let message = format!("the input has nothing of the cluster {}", quoted(here));
            let unknown = Step::unknown(
                Stage::Import,
                message,
                format!("{} imports the Service", quoted(here)),
            );
            vec![
                (!profile.is_istio() && profile.import_need().is_none())
                    .then(|| remote.implementation())
                    .flatten(),
                Some(unknown),
            ]
        }
        _ if let Some(need) = profile.import_need() => vec![remote.lacking(need)],
        _ if !profile.is_istio() => {
            vec![remote.implementation(), remote.status(), remote.namespace()]
        }
        Some(istio) if path.caller_plane() != DataPlane::Outside => {
            let is_ambient = profile.has_waypoints() || path.caller_plane() == DataPlane::Ambient;
            let mut checks = vec![
                remote.cluster_local(istio),
                remote.node_local(istio),
                remote.unwatched(),
                remote.port(istio),
            ];
            if is_ambient {
                checks.extend([
                    remote.own_scope(),
                    remote.waypoints(),
                    remote.tunnel(),
                    ambient::multi_network(istio),
                ]);
            } else {
                checks.extend([remote.east_west_gateway(istio), remote.name(istio)]);
            }
            checks
        }
        _ if path.protocol != Transport::Tcp => {
            vec![Some(refused(
                "Istio carries only TCP between clusters",
                "call a copy in the caller's own cluster",
            ))]
        }
        _ => {
            let message = format!(
                "{} is outside the mesh, so nothing gives it another cluster's endpoints",
                path.from.pod.described()
            );
            vec![Some(refused(message, "give the caller a sidecar, or add it to the ambient mesh"))]
        }
    };
    checks.push(remote.family());
    checks
        .push(Some(Step::idle(Stage::Import, format!("`{here}` gets the endpoints of `{there}`"))));
    checks.into_iter().flatten().collect()
}

fn refused(message: impl AsRef<str>, help: impl AsRef<str>) -> Step {
    Step::failed(Stage::Import, ReachReason::NotImported, message, help)
}

/// What files lack may exist all the same. What a live cluster lacks does not.
fn absent(is_known: bool, what: &str, cluster: &Cluster, help: &str) -> Step {
    let name = &cluster.name;
    if is_known {
        refused(format!("`{name}` lacks {what}"), help)
    } else {
        Step::unknown(
            Stage::Import,
            format!("the files do not show that `{name}` has {what}"),
            format!("`{name}` has {what}"),
        )
    }
}

/// A call to a copy in another cluster than the caller's.
struct Remote<'r> {
    path: &'r Path<'r>,
    called: Called<'r>,
}

impl<'r> Remote<'r> {
    fn home(&self) -> &'r Cluster {
        self.path.from.view.cluster
    }

    /// The caller's cluster's copy.
    fn own_copy(&self) -> Option<&'r Service> {
        let header = &self.called.service().header;
        self.home().in_namespace(header.namespace()).services.get(header.name()).map(|it| &**it)
    }

    fn lacking(&self, need: ImportNeed) -> Option<Step> {
        let (home, name) = (self.home(), self.called.name());
        let (imports, marked) = match need {
            ImportNeed::Copy(imports, marked) => (imports, marked),
            ImportNeed::Unseen(what) => {
                let message =
                    format!("exportgate does not read whether `{}` has {what}", home.name);
                return Some(Step::unknown(
                    Stage::Import,
                    message,
                    format!("`{}` has {what}", home.name),
                ));
            }
        };
        let (what, help) = (
            format!("a copy of {name} {marked}"),
            "add one: a cluster imports only into its own copy",
        );
        let Some(copy) = self.own_copy() else {
            return Some(absent(home.is_live, &what, home, help));
        };
        let resolver = Resolver::new(home, copy.header.namespace());
        let resolution = resolver.resolve(copy);
        let is_to_be_marked = !self.path.question.as_is
            && resolution.reason == ExportReason::Auto
            && resolver.profile().marker(&resolver, &resolution).is_some();
        (!imports(copy) && !is_to_be_marked).then(|| absent(true, &what, home, help))
    }

    /// A gateway may change a call's IP family.
    fn family(&self) -> Option<Step> {
        let (own, theirs) = (self.own_copy()?.only_family?, self.called.service().only_family?);
        let message = format!(
            "the copy in `{}` has only {own}, and this one only {theirs}",
            self.home().name
        );
        (own != theirs && self.path.crossing() == Crossing::Direct).then(|| {
            Step::unknown(
                Stage::Import,
                message,
                format!("the caller can make calls over {theirs}"),
            )
        })
    }

    fn unbridged(&self) -> Step {
        let (here, there) = (&self.home().name, &self.called.view.cluster.name);
        let message = format!(
            "`{here}` and `{there}` are on different networks, and the input shows no east-west gateway"
        );
        Step::unknown(
            Stage::Import,
            message,
            format!("`{here}` has a way to the pods of `{there}`"),
        )
    }
}
