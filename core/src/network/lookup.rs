//! Finds a pod in the fleet, once it is clear that the input is fit to judge its calls.

use super::atlas::{Atlas, Resident};
use super::concerns_network;
use crate::finding::Code;
use crate::text::{listed, nearest, quoted};
use crate::{Error, Fleet, PodName};

impl Fleet {
    /// The clusters, provided that nothing is invalid that network policy depends on.
    pub(super) fn atlases(&self, only: Option<&str>) -> Result<Vec<Atlas<'_>>, Error> {
        let clusters = self.valid_clusters(only)?;
        if clusters.iter().any(|cluster| !cluster.options.pods) {
            return Err(Error::new("the input was read without its Pods")
                .with_help("set the option `pods`"));
        }
        let notes =
            self.notes.iter().filter(|it| concerns_network(it) && it.code != Code::DuplicateObject);
        let mut faults: Vec<_> = notes.cloned().collect();
        for cluster in self.clusters.values() {
            faults.extend(cluster.invalid().flat_map(|object| cluster.findings_of(object)));
        }
        if !faults.is_empty() {
            return Err(Error::from_findings(faults));
        }
        Ok(clusters.into_iter().map(Atlas).collect())
    }

    /// The one pod of that name or, of several, the one in the cluster `home`.
    pub(super) fn resident<'f>(
        &'f self,
        name: &PodName,
        home: Option<Atlas<'_>>,
    ) -> Result<Resident<'f>, Error> {
        let atlases = self.atlases(name.cluster.as_deref())?;
        let find = |&atlas: &Atlas<'f>| {
            Some(Resident { atlas, pod: atlas.0.network.pod(&name.namespace, &name.name)? })
        };
        let copies: Vec<_> = atlases.iter().filter_map(find).collect();
        let at_home =
            copies.iter().find(|it| home.is_some_and(|home| home.0.name == it.atlas.0.name));
        let shown = quoted(&name.to_string());
        match (at_home, copies.as_slice()) {
            (Some(found), _) | (None, [found]) if found.pod.has_ended => {
                Err(Error::new(format!("the Pod {shown} has ended")))
            }
            (Some(found), _) | (None, [found]) => Ok(*found),
            (None, []) => Err(no_such_pod(name, &atlases)),
            (None, _) => {
                let clusters = listed(copies.iter().map(|copy| &copy.atlas.0.name));
                Err(Error::new(format!("there is a Pod {shown} in each of {clusters}"))
                    .with_help("name one, as `NAMESPACE/POD@CLUSTER`"))
            }
        }
    }
}

fn no_such_pod(name: &PodName, atlases: &[Atlas<'_>]) -> Error {
    let error = Error::new(format!("there is no Pod {}", quoted(&name.to_string())));
    if atlases.iter().all(|atlas| atlas.0.network.pods.is_empty()) {
        return error
            .with_help("the input has no Pods; add the output of `kubectl get pods -A -o yaml`");
    }
    let neighbours = || {
        let pods = atlases.iter().flat_map(|atlas| atlas.0.network.pods_in(&name.namespace));
        pods.map(|pod| &**pod.head.name())
    };
    // A pod's name mostly ends in letters that nobody knows by heart.
    let begun = || neighbours().find(|other| other.starts_with(&name.name));
    match nearest(&name.name, neighbours()).or_else(begun) {
        Some(near) => error
            .with_help(format!("did you mean {}?", quoted(&format!("{}/{near}", name.namespace)))),
        None => error,
    }
}
