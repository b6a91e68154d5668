//! Warnings on what other clusters' proxies get of a Service, which their own MeshConfigs decide.

use std::collections::BTreeMap;

use super::ObjectChecks;
use crate::base::{Code, Finding, Name, listed, quoted};
use crate::index::{Cluster, Rules};
use crate::model::{ClusterLocal, ControlPlane, Guardrail, Kind, Match, Mode, Subject};
use crate::policy::{ExportReason, Resolution, Setter, mesh_profile};

/// The other clusters of the mesh, as far as their MeshConfigs are known.
#[derive(Debug)]
pub(crate) struct Importers<'a> {
    own: &'a Rules,
    /// Those of the input that have a MeshConfig.
    known: Vec<&'a Cluster>,
    /// Those that are judged by the exporting cluster's MeshConfig, for want of their own.
    unknown: Vec<&'a Name>,
}

impl<'a> Importers<'a> {
    /// For a cluster that is all there is to see, as in the webhook and the controller.
    pub(crate) fn unseen(own: &'a Rules) -> Self {
        static NONE: BTreeMap<Name, Cluster> = BTreeMap::new();
        Self::of(own, &NONE)
    }

    pub(crate) fn of(own: &'a Rules, input: &'a BTreeMap<Name, Cluster>) -> Self {
        let others = input.values().filter(|other| other.name != own.cluster);
        let known: Vec<_> = others.filter(|other| other.rules().mesh_config.is_some()).collect();
        let declared = own.spec().clusters.iter().map(|declared| &declared.name.0);
        let mut unknown: Vec<_> = declared.chain(input.keys()).collect();
        unknown.retain(|name| **name != own.cluster && known.iter().all(|it| it.name != **name));
        unknown.sort();
        unknown.dedup();
        Self { own, known, unknown }
    }

    /// Whether the exporting cluster's MeshConfig stands in for any other.
    fn goes_by_own(&self) -> bool {
        self.known.is_empty() || !self.unknown.is_empty()
    }

    /// The clusters whose MeshConfig is taken to equal the exporter's, in words. Where the input has
    /// no MeshConfig at all, Istio's defaults count as known, and a control plane has only one.
    fn assumed(&self) -> Option<String> {
        let plane = ControlPlane::of(&self.own.cluster, self.own.spec());
        let unknown = self.unknown.iter().filter(|name| plane.clusters().all(|it| it != **name));
        match (self.known.as_slice(), self.unknown.as_slice()) {
            ([], _) if self.own.mesh_config.is_none() => None,
            ([], []) => Some("other clusters".to_owned()),
            _ => Some(listed(unknown)).filter(|names| !names.is_empty()),
        }
    }

    /// Says so if `not-applied` rests on an assumption, also where that leads to no finding.
    pub(crate) fn assumption(&self) -> Option<String> {
        let own = self.own;
        let limits_export = |rule: &Guardrail| rule.enforces && rule.export_limit() < Mode::Auto;
        let matters = mesh_profile(own.profile).uses_cluster_local()
            && !self.unknown.is_empty()
            && own.guardrails.iter().any(|rule| limits_export(rule));
        let (others, own) = (self.assumed().filter(|_| matters)?, quoted(&own.cluster));
        Some(format!(
            "the input has no MeshConfig for {others}, so the exports of {own} are judged as if \
             its own held there too"
        ))
    }

    /// Says so if a remote's own ConfigMap is taken for its primary's.
    pub(crate) fn stand_in(&self) -> Option<String> {
        let own = self.own;
        let primary = own.spec().primary_of(&own.cluster)?;
        (own.mesh_config.is_some() && self.unknown.contains(&primary)).then(|| {
            format!(
                "the input has no MeshConfig for `{primary}`, so that of its remote `{}` is taken \
                 to be a copy of it",
                own.cluster
            )
        })
    }

    /// The clusters whose istiod sends proxies a Service's endpoints, and whether the exporter's own
    /// MeshConfig had to show that. Each istiod applies its own `discoverySelectors` to every cluster.
    pub(crate) fn sharing(
        &self,
        resolution: &Resolution<'_>,
        namespace: Subject<'_>,
    ) -> (Vec<&'a Name>, bool) {
        let service = &resolution.service.header;
        let shares = |it: &Rules| {
            it.written_hosts.get(service.namespace(), service.name()).is_none()
                && it.mesh_config.iter().all(|config| config.discovers(namespace) != Match::No)
        };
        let known = self.known.iter().filter(|it| shares(it.rules())).map(|it| &it.name);
        let is_discovered = resolution.reason != ExportReason::NotDiscovered;
        let by_own = self.goes_by_own() && is_discovered && shares(self.own);
        (known.chain(self.unknown.iter().copied().filter(|_| by_own)).collect(), by_own)
    }

    /// Those clusters in words, if there are any.
    fn receiving(&self, resolution: &Resolution<'_>, namespace: Subject<'_>) -> Option<String> {
        let (names, by_own) = self.sharing(resolution, namespace);
        let names = listed(names);
        let whom = match names.is_empty() {
            true if by_own => "other clusters".to_owned(),
            true => return None,
            false => names,
        };
        Some(match self.assumed().filter(|_| by_own) {
            Some(others) => {
                let own = quoted(&self.own.cluster);
                format!("{whom}, assuming that the MeshConfig of {others} equals that of {own}")
            }
            None => whom,
        })
    }
}

impl<'a> ObjectChecks<'_, 'a> {
    /// Istio with sidecars sends a proxy every endpoint, unless its own MeshConfig keeps the host
    /// local. So a Service that is not exported leaks through any other cluster's MeshConfig.
    pub(crate) fn leak(&self, resolution: &Resolution<'a>) -> Option<String> {
        let can_leak = !resolution.reason.is_exported()
            && self.resolver.profile().uses_cluster_local()
            && self.resolver.index.can_have_endpoints(resolution.service);
        let receiving = || self.importers.receiving(resolution, self.resolver.namespace);
        let (id, whom) = (&resolution.service.header.id, can_leak.then(receiving)??);
        Some(format!("Istio still shares the endpoints of {id} with {whom}"))
    }

    /// The findings on such a [leak](Self::leak).
    pub(super) fn still_exported(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let (rules, header) = (self.resolver.rules, &resolution.service.header);
        let Some(message) = self.leak(resolution) else { return Vec::new() };
        let help = "`clusterLocal` acts on the caller's side: in each other cluster, apply what \
                    `exportgate render --target istio` prints for it; the controller writes no MeshConfig";
        let finding = header.finding(Code::NotApplied, &message).with_help(help);
        let needed = if resolution.request.is_some() { Mode::Manual } else { Mode::Auto };
        let by_guardrails = resolution.enforcing().filter_map(|guardrail| {
            let limit =
                guardrail.limits.inherited.export.as_ref().filter(|limit| limit.value < needed)?;
            let finding = guardrail.violation(header, Code::NotApplied, &message).with_help(help);
            Some(finding.with_related(guardrail.header.place_of(limit.span), "the limit"))
        });
        let mut findings: Vec<_> = by_guardrails.collect();
        let inherited = resolution.export.winner();
        // Without a rule of ours behind it, the decision only repeats this cluster's MeshConfig.
        let is_cluster_local = inherited.value == Mode::Never
            && matches!(inherited.setter, Setter::Field(_, "serviceSettings") | Setter::Default(_));
        // A policy or a label counts once exportgate is in charge of MeshConfigs that it can see.
        let is_overdue = rules.spec().manage_service_settings
            && (rules.mesh_config.is_some() || !self.importers.known.is_empty());
        if findings.is_empty() && resolution.reason == ExportReason::NotDiscovered {
            let help = "each istiod applies its own `discoverySelectors` to every cluster, so give \
                        the clusters the same ones";
            findings.push(finding.with_help(help));
        } else if findings.is_empty() && (is_cluster_local || is_overdue) {
            let entry = match inherited.setter {
                Setter::Field(_, "serviceSettings") => {
                    "this only keeps other clusters' endpoints out"
                }
                _ => "set here",
            };
            findings.push(
                inherited.place().into_iter().fold(finding, |f, at| f.with_related(at, entry)),
            );
        }
        findings
    }

    /// An istiod that has no copy of an exported Service in its own cluster gives it its own
    /// default `exportTo`, unless the Service has an annotation.
    pub(super) fn visible_elsewhere(
        &self,
        resolution: &Resolution<'a>,
        guardrail: &'a Guardrail,
    ) -> Option<Finding> {
        let (service, header) = (resolution.service, &resolution.service.header);
        let limit = guardrail.limits.inherited.export_to.as_ref()?;
        let shows_more = |other: &&&'a Cluster| {
            let default = other.rules().default_export_to(Kind::Service);
            !other.in_namespace(header.namespace()).services.contains_key(header.name())
                && !self.directory.beyond(default, &limit.value, header.namespace()).is_empty()
        };
        let takes_default = resolution.reason.is_exported() && service.annotation().is_none();
        let other = self.importers.known.iter().filter(|_| takes_default).find(shows_more)?;
        let message = format!(
            "{} has no `exportTo`, so the istiod of {} shows it to `{}`",
            header.id,
            quoted(&other.name),
            other.rules().default_export_to(Kind::Service)
        );
        Some(
            guardrail
                .violation(header, Code::NotApplied, &message)
                .with_related(guardrail.header.place_of(limit.span), "the limit")
                .with_help("annotate the Service, or give both the same `defaultServiceExportTo`"),
        )
    }

    /// The MeshConfigs that keep an exported Service from the proxies that they configure.
    pub(super) fn overridden(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let Importers { own, known, .. } = &self.importers;
        let header = &resolution.service.header;
        let others = known.iter().map(|other| (&**other.rules(), format!(" of `{}`", other.name)));
        let all = others.chain(self.importers.goes_by_own().then(|| (*own, String::new())));
        let findings = all.filter_map(|(rules, whose)| {
            let config = rules.mesh_config.as_ref()?;
            let is_input = !rules.spec().manage_service_settings;
            let local =
                rules.written_hosts.get(header.namespace(), header.name()).filter(|_| is_input);
            let release = "release the host in `serviceSettings`, or set `manageServiceSettings`";
            let (action, span, entry, help) = match local {
                Some(ClusterLocal::Written(span)) => {
                    ("keeps cluster-local", span, "this entry keeps it local", release)
                }
                Some(ClusterLocal::BuiltIn) => (
                    "keeps cluster-local",
                    config.header.span,
                    "Istio keeps it local unless it is released here",
                    release,
                ),
                None if config.discovers(self.resolver.namespace) == Match::No => (
                    "does not discover",
                    config.discovery_selectors.span,
                    "none of these selects its namespace",
                    "give the clusters the same `discoverySelectors`",
                ),
                None => return None,
            };
            let host = rules.written_hosts.host(header.namespace(), header.name());
            let message = format!("policy exports `{host}`, which the MeshConfig{whose} {action}");
            let finding = header.finding(Code::MeshConfigOverridden, message);
            Some(finding.with_related(config.header.place_of(span), entry).with_help(help))
        });
        findings.collect()
    }
}
