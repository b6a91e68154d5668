//! What it takes for an implementation of MCS to import a Service.

use super::{Remote, absent, refused};
use crate::analysis::reach::step::Step;
use crate::base::{Related, quoted};
use crate::policy::why_unexportable;

impl Remote<'_> {
    pub(super) fn implementation(&self) -> Option<Step> {
        let (cluster, service) = (self.called.view.cluster, self.called.service());
        let exports =
            cluster.in_namespace(service.header.namespace()).exports_of(service.header.name());
        let mut groups: Vec<_> = exports.iter().map(|export| export.header.id.group).collect();
        groups.extend(exports.is_empty().then(|| cluster.rules().spec().export_group()));
        let causes: Option<Vec<_>> =
            groups.into_iter().map(|it| why_unexportable(cluster, it, service)).collect();
        let help = "export a plain ClusterIP Service with the same selector in its place";
        let step = refused(causes?.first()?, help)
            .because([Related::new(service.header.place(), "the Service")]);
        // For an export that is exportgate's own to write, `check` only warns too.
        let is_owners = exports.iter().any(|export| !export.is_managed);
        Some(if is_owners {
            step
        } else {
            step.only_if("the implementation exports it all the same")
        })
    }

    /// A status may be older than the files that are laid over it.
    pub(super) fn status(&self) -> Option<Step> {
        let header = &self.called.service().header;
        let exports =
            self.called.view.cluster.in_namespace(header.namespace()).exports_of(header.name());
        let export = exports.first().filter(|_| exports.iter().all(|it| it.rejection.is_some()))?;
        let (rejection, id) = (export.rejection.as_ref()?, &export.header.id);
        let step = refused(
            format!("{id} is not valid, says its status: {}", quoted(&rejection.value)),
            "mend what the status names",
        )
        .because([Related::new(export.header.place_of(rejection.span), "the status")]);
        Some(if self.path.question.as_is {
            step
        } else {
            step.only_if(format!("{id} becomes valid"))
        })
    }

    /// MCS imports a Service only where its namespace exists. An export gateway is simply dialled.
    pub(super) fn namespace(&self) -> Option<Step> {
        let (home, name) = (self.home(), self.called.service().header.namespace());
        let exists = home.in_namespace(name).has_objects()
            || home.network.workloads_in(name).next().is_some()
            || name == self.path.from.namespace();
        (!exists && self.called.view.cluster.rules().gateway().is_none()).then(|| {
            absent(
                home.is_live,
                &format!("the Namespace `{name}`"),
                home,
                "create it there: MCS imports a Service only into its own namespace",
            )
        })
    }
}
