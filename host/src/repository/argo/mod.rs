//! Argo CD: Applications and ApplicationSets, rendered as its repository server renders them.

pub(super) mod application;
pub(super) mod application_set;
mod generators;
mod template;

use super::checkout::on_server;
use super::json::Json;
use super::known::{Known, data_of};
use super::object::Object;

/// What Argo CD calls the cluster that it runs in.
pub(super) const IN_CLUSTER: &str = "in-cluster";
/// The cluster generator's `server` for a cluster whose address is not known, before its name.
const UNKNOWN_SERVER: &str = "https://";

/// The cluster that an Application is for, unless that is Argo CD's own.
pub(super) fn destination(application: &Object, known: &Known) -> Option<String> {
    let of_server = || {
        let server = application.text("/spec/destination/server")?.trim_end_matches('/');
        let registered = registered(known).find(|it| it.server == server).map(|it| it.name);
        // A proxy such as Rancher has several clusters at one host.
        let host = on_server(&format!("{server}/"))
            .map_or_else(|| server.to_owned(), |it| it.trim_end_matches('/').replace('/', "-"));
        registered.or(Some(host).filter(|it| !it.starts_with("kubernetes.default.svc")))
    };
    let name = application.text("/spec/destination/name").map(str::to_owned).or_else(of_server);
    name.filter(|name| name != IN_CLUSTER)
}

/// A cluster that has its Secret in the repository.
struct Registered<'k> {
    name: String,
    server: String,
    secret: &'k Object,
}

fn registered(known: &Known) -> impl Iterator<Item = Registered<'_>> {
    let is_cluster = |secret: &&Object| {
        secret.at("/metadata/labels/argocd.argoproj.io~1secret-type") == "cluster"
    };
    known.of_kind("Secret").filter(is_cluster).filter_map(|secret| {
        let mut data = data_of(secret)?;
        let server = data.remove("server")?.trim_end_matches('/').to_owned();
        Some(Registered { name: data.remove("name")?, server, secret })
    })
}
