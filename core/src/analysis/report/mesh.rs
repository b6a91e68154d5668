//! The rows for what the mesh opens: exports to other clusters, and visibility to other namespaces.

use super::{Exposure, Via};
use crate::analysis::check::Importers;
use crate::base::{Name, Place, joined};
use crate::index::Directory;
use crate::model::{
    Consumers, EXPORT_TO, Field, Guardrail, Kind, Match, Mode, Service, ServiceType, Subject,
};
use crate::policy::{ExportReason, Level, Request, Resolution, Resolver, why_unexportable};

pub(super) struct MeshRows<'r, 'a> {
    pub resolver: &'r Resolver<'a>,
    pub directory: &'r Directory<'a>,
    pub importers: &'r Importers<'a>,
    /// The other clusters.
    pub peers: &'r [Name],
}

impl<'a> MeshRows<'_, 'a> {
    /// None for a Service that stays in its cluster, and that nobody asks to export.
    pub(super) fn export(&self, resolution: &Resolution<'a>) -> Option<Exposure> {
        let (resolver, service) = (self.resolver, resolution.service);
        if service.r#type == ServiceType::ExternalName {
            return None;
        }
        let (requests, is_exported) =
            (resolver.all_requests(service), resolution.reason.is_exported());
        let shared_with = self.shared_by_istio(resolution);
        if !is_exported && requests.is_empty() && shared_with.is_none() {
            return None;
        }
        let owners =
            resolution.request.or_else(|| requests.iter().copied().find(|it| !it.is_managed()));
        let mut ways: Vec<_> = requests.iter().map(|request| request.in_words()).collect();
        match (is_exported, &shared_with) {
            (false, Some(_)) => {
                ways.insert(0, "Istio, since other clusters do not keep the host local".to_owned());
            }
            _ if resolution.reason == ExportReason::Auto || ways.is_empty() => {
                ways.insert(0, resolution.why_exported_or_not());
            }
            _ => {}
        }

        let inherited = resolution.export.winner();
        let request = owners
            .or(requests.first().copied())
            .filter(|_| resolution.reason != ExportReason::Auto);
        let place = request.map(Request::place).or_else(|| inherited.place());
        let row = self.row(resolution, Via::Export, place, &joined(ways, "; "));
        let mut row = match request {
            Some(request) => row.decided_by(Level::Service, Some(request.header())),
            None => row.decided_by(inherited.level, inherited.object().filter(|_| is_exported)),
        };
        // A policy that permits requests may carry the approval for them all.
        let of_policy = inherited.object().filter(|_| resolution.mode != Mode::Never);
        row.approval = row.approval.or_else(|| of_policy?.approval.as_deref().cloned());
        row.intended = is_exported
            || shared_with.is_none() && owners.is_some() && resolution.mode != Mode::Never;
        row.in_effect = shared_with.is_some()
            || requests.iter().any(|request| self.is_acted_on(*request, service))
            || resolver.profile().has_waypoints()
                && resolver.profile().exports_as_written(resolver, service) != Match::No;
        let to = shared_with
            .filter(|_| !is_exported && requests.is_empty())
            .unwrap_or_else(|| self.peers.to_vec());
        if !to.is_empty() {
            row.to = to;
        }
        let needed = if owners.is_some() { Mode::Manual } else { Mode::Auto };
        Some(row.judged(&resolution.guardrails, Field::Export, |it| it.export_limit() < needed))
    }

    /// The clusters to which Istio with sidecars gives its endpoints, if it gives them to any.
    fn shared_by_istio(&self, resolution: &Resolution<'a>) -> Option<Vec<Name>> {
        let Resolver { index, namespace, .. } = self.resolver;
        let shares = self.resolver.profile().uses_cluster_local()
            && index.can_have_endpoints(resolution.service);
        let (names, by_own) = shares.then(|| self.importers.sharing(resolution, *namespace))?;
        (by_own || !names.is_empty()).then(|| names.into_iter().cloned().collect())
    }

    /// False only where the objects show that no system exports the Service for this request.
    fn is_acted_on(&self, request: Request<'_>, service: &Service) -> bool {
        let (resolver, profile) = (self.resolver, self.resolver.profile());
        match request {
            // Under Istio the MeshConfigs decide, and have been asked already.
            Request::Export(_) | Request::GlobalScope(_)
                if profile.is_istio() && resolver.is_own(request) =>
            {
                false
            }
            Request::Export(export) => {
                export.rejection.is_none()
                    && why_unexportable(resolver.index, export.header.id.group, service).is_none()
            }
            Request::GlobalScope(_) | Request::Marker(..) => true,
        }
    }

    /// Up to three rows: the namespaces that see it as decided, those that are yet to, and those that
    /// see it though they should not.
    pub(super) fn visibility(&self, resolution: &Resolution<'a>) -> Vec<Exposure> {
        let (rules, service) = (self.resolver.rules, resolution.service);
        let home = service.header.namespace();
        let others = |lists: &[_]| {
            let mut names = self.directory.names(lists, home)?;
            names.retain(|name| **name != *home);
            Some(names)
        };
        let as_written =
            service.annotation().map_or(rules.default_export_to(Kind::Service), |it| &it.value);
        let gateway = rules.gateway_namespace().filter(|_| resolution.reason.is_exported());
        let every = || vec![Name::from("*")];
        let (both, pending, mut excess) =
            match (others(&resolution.export_to_lists()), others(&[as_written])) {
                (None, None) => (every(), Vec::new(), Vec::new()),
                (None, Some(written)) => (written, every(), Vec::new()),
                (Some(decided), None) => (decided, Vec::new(), every()),
                (Some(decided), Some(mut written)) => {
                    let (both, pending) =
                        decided.iter().cloned().partition(|it| written.binary_search(it).is_ok());
                    written.retain(|name| decided.binary_search(name).is_err());
                    (both, pending, written)
                }
            };
        excess.retain(|name| Some(name) != gateway);

        let inherited = resolution.export_to.winner();
        let narrowing = resolution.enforcing().filter(|guardrail| {
            resolution
                .limits(guardrail, self.directory)
                .any(|it| it.field == Field::ExportTo && it.loss.is_some())
        });
        let limited_by: Vec<_> =
            narrowing.map(|guardrail| guardrail.header.name().clone()).collect();
        let decided = |to, in_effect| {
            let detail = match inherited.object() {
                Some(_) => format!("{} sets `exportTo`", inherited.setter.describe()),
                None => "nothing sets `exportTo`".to_owned(),
            };
            let row = self.row(resolution, Via::Visibility, inherited.place(), &detail);
            let row = row.decided_by(inherited.level, inherited.object());
            Exposure { to, in_effect, limited_by: limited_by.clone(), ..row }
        };
        let unintended = |to| {
            let (place, detail) = match service.annotation() {
                Some(it) => (
                    Some(service.header.place_of(it.span)),
                    format!("the Service's annotation `{EXPORT_TO}`"),
                ),
                None => (None, "the mesh's default, since the decision is not applied".to_owned()),
            };
            let row = Exposure {
                to,
                intended: false,
                ..self.row(resolution, Via::Visibility, place, &detail)
            };
            if service.annotation().is_some() {
                row.decided_by(Level::Service, Some(&service.header))
            } else {
                row
            }
        };
        let some = |names: Vec<Name>| Some(names).filter(|names| !names.is_empty());
        let rows = [
            some(both).map(|to| decided(to, true)),
            some(pending).map(|to| decided(to, false)),
            some(excess).map(unintended),
        ];
        let judged = |row: Exposure| {
            let to = row.to.clone();
            row.judged(&resolution.guardrails, Field::ExportTo, |it| self.hides_any(it, &to, home))
        };
        rows.into_iter().flatten().map(judged).collect()
    }

    fn hides_any(&self, guardrail: &Guardrail, namespaces: &[Name], home: &str) -> bool {
        let subject = |name| {
            if name == "*" { Subject::default() } else { self.resolver.index.namespace(name) }
        };
        let limit = guardrail.limits.inherited.export_to.as_ref();
        limit.is_some_and(|limit| {
            namespaces.iter().any(|name| !limit.value.accepts(subject(name), home))
        })
    }

    fn row(
        &self,
        resolution: &Resolution<'a>,
        via: Via,
        place: Option<Place>,
        detail: &str,
    ) -> Exposure {
        let header = &resolution.service.header;
        let place = place.unwrap_or_else(|| header.place());
        Exposure {
            consumers_restricted: !resolution
                .access_policy()
                .consumer_lists()
                .all(Consumers::is_everyone),
            ..Exposure::new(self.resolver.index, &header.id, via, place, detail)
        }
    }
}
