//! The one resolver under every decision, explanation and finding.
//!
//! For each field it lists every source that sets it, from the most specific down to the default.
//! The first wins. Guardrails then cut what was won.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cluster::{Cluster, Space};
use crate::istio::{ClusterLocal, MeshConfig};
use crate::kinds::{
    Coverage, Guardrail, Markers, Policy, Profile, Service, ServiceExport, ServiceType,
};
use crate::labels::{self, GLOBAL};
use crate::object::{Head, Kind, Written};
use crate::rule::{Audience, Consumers, Match, Mode, Subject};
use crate::rules::Rules;
use crate::source::Place;
use crate::syntax::Span;
use crate::text::display_variant_names;

/// Where in the hierarchy a value was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Nowhere: it is the profile's.
    Default,
    /// By a policy in the root namespace, or by the MeshConfig.
    Mesh,
    /// By the Namespace, or by a policy for the whole namespace.
    Namespace,
    /// By the Service, or by a policy of its namespace that selects it.
    Service,
}

/// Why a Service is exported or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum ExportReason {
    /// It has the type ExternalName, and so no endpoints.
    ExternalName,
    /// It is itself an import.
    Derived,
    /// Its namespace matches none of the MeshConfig's `discoverySelectors`.
    NotDiscovered,
    /// The mode is `Never`.
    Never,
    /// The mode is `Auto`.
    Auto,
    /// The mode is `Manual`, and its owner asks for the export.
    Requested,
    /// The mode is `Manual`, and nobody asks.
    NotRequested,
}

display_variant_names!(Level, ExportReason);

impl ExportReason {
    pub(crate) fn is_exported(self) -> bool {
        matches!(self, Self::Auto | Self::Requested)
    }
}

/// What sets a value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Setter<'a> {
    /// A label, an annotation or a MeshConfig's field, by its name.
    Field(&'a Head, &'static str),
    Policy(&'a Policy),
    /// Why the default is what it is.
    Default(&'static str),
}

/// A value that one source gives a field.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer<'a, T> {
    pub value: T,
    pub level: Level,
    pub setter: Setter<'a>,
    span: Span,
}

impl<'a, T> Offer<'a, T> {
    pub(crate) fn object(&self) -> Option<&'a Head> {
        match self.setter {
            Setter::Field(head, _) => Some(head),
            Setter::Policy(policy) => Some(&policy.head),
            Setter::Default(_) => None,
        }
    }

    pub(crate) fn place(&self) -> Option<Place> {
        self.object().map(|head| head.place_of(self.span))
    }

    pub(crate) fn level_and_place(&self) -> (Level, Option<Place>) {
        (self.level, self.place())
    }
}

/// Every offer for one field.
#[derive(Debug)]
pub(crate) struct Chain<'a, T> {
    /// The most specific first.
    written: Vec<Offer<'a, T>>,
    default: Offer<'a, T>,
}

impl<'a, T> Chain<'a, T> {
    fn new(value: T, why: &'static str) -> Self {
        let (level, setter) = (Level::Default, Setter::Default(why));
        Self { written: Vec::new(), default: Offer { value, level, setter, span: Span::default() } }
    }

    /// Adds an offer that is less specific than all before it.
    fn offer(&mut self, level: Level, setter: Setter<'a>, written: Option<(T, Span)>) {
        self.written.extend(written.map(|(value, span)| Offer { value, level, setter, span }));
    }

    pub(crate) fn winner(&self) -> &Offer<'a, T> {
        self.written.first().unwrap_or(&self.default)
    }

    /// From the winner down to the default.
    pub(crate) fn offers(&self) -> impl DoubleEndedIterator<Item = &Offer<'a, T>> {
        self.written.iter().chain([&self.default])
    }
}

/// An owner's wish that a Service be exported.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Request<'a> {
    Export(&'a ServiceExport),
    /// Under the ambient profile: the Service is in the global scope.
    GlobalScope,
}

/// All that there is to know about one Service's decision.
#[derive(Debug)]
pub(crate) struct Resolution<'a> {
    pub service: &'a Service,
    pub export: Chain<'a, Mode>,
    pub export_to: Chain<'a, &'a Audience>,
    pub consumers: Chain<'a, &'a Consumers>,
    /// The guardrails that select it, those with an exception for it included.
    pub guardrails: Vec<(&'a Guardrail, Coverage)>,
    /// The policies that select it.
    pub policies: Vec<&'a Policy>,
    /// The rules of which unknown labels settled whether they select it.
    pub doubtful: Vec<&'a Head>,
    pub request: Option<Request<'a>>,
    /// The inherited mode, cut by the guardrails.
    pub mode: Mode,
    pub reason: ExportReason,
}

impl<'a> Resolution<'a> {
    /// The guardrails that cover the Service, whether they enforce or warn.
    pub(crate) fn covering(&self) -> impl Iterator<Item = &'a Guardrail> {
        self.guardrails.iter().filter(|(_, how)| how.applies()).map(|(guardrail, _)| *guardrail)
    }

    pub(crate) fn enforcing(&self) -> impl Iterator<Item = &'a Guardrail> {
        self.covering().filter(|guardrail| guardrail.enforces)
    }

    /// A namespace sees the Service when all of these accept it.
    pub(crate) fn audiences(&self) -> Vec<&'a Audience> {
        let limits = self.enforcing().filter_map(|guardrail| guardrail.limits.export_to.as_ref());
        [self.export_to.winner().value]
            .into_iter()
            .chain(limits.map(|limit| &*limit.value))
            .collect()
    }

    fn inherit_markers(&mut self, level: Level, head: &'a Head, markers: &'a Markers) {
        let label = Setter::Field(head, labels::EXPORT);
        self.export.offer(level, label, markers.export.as_ref().map(|w| (w.value, w.span)));
        let annotation = Setter::Field(head, crate::kinds::EXPORT_TO);
        self.export_to.offer(level, annotation, shared(markers.export_to.as_ref()));
    }

    fn inherit_policies(&mut self, level: Level, policies: &[(&'a Policy, Match)]) {
        for &(policy, place) in policies {
            match place.min(policy.scope.service.matches(self.service.subject())) {
                Match::No => {}
                Match::Unknown => self.doubtful.push(&policy.head),
                Match::Yes => {
                    self.policies.push(policy);
                    let (by, settings) = (Setter::Policy(policy), &policy.settings);
                    self.export.offer(
                        level,
                        by,
                        settings.export.as_ref().map(|w| (w.value, w.span)),
                    );
                    self.export_to.offer(level, by, shared(settings.export_to.as_ref()));
                    self.consumers.offer(level, by, shared(settings.consumers.as_ref()));
                }
            }
        }
    }
}

fn shared<T>(written: Option<&Written<Arc<T>>>) -> Option<(&T, Span)> {
    written.map(|written| (&*written.value, written.span))
}

/// Resolves the Services of one namespace, with the rules that cannot apply there sifted out.
#[derive(Debug)]
pub(crate) struct Resolver<'a> {
    pub index: &'a Cluster,
    pub rules: &'a Rules,
    pub space: &'a Space,
    pub cluster: Subject<'a>,
    pub namespace: Subject<'a>,
    /// Each in the order of precedence, with how far its namespace and cluster selectors match.
    service_policies: Vec<(&'a Policy, Match)>,
    namespace_policies: Vec<(&'a Policy, Match)>,
    mesh_policies: Vec<(&'a Policy, Match)>,
    pub guardrails: Vec<&'a Guardrail>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(index: &'a Cluster, name: &'a str) -> Self {
        Self::assuming(index, name, index.namespace(name))
    }

    /// For a namespace that is as `namespace` says, whatever the cluster knows of it.
    pub(crate) fn assuming(index: &'a Cluster, name: &'a str, namespace: Subject<'a>) -> Self {
        let rules = &**index.rules();
        let cluster = rules.cluster_named(&index.name);
        let policies_of = |name: &str| {
            (rules.policies.get(name).into_iter().flatten())
                .map(|policy| (&**policy, policy.scope.matches_place(cluster, namespace)))
                .filter(|(_, place)| *place != Match::No)
        };
        // The root namespace's policies are the mesh's, also for its own Services.
        let own = policies_of(name).filter(|_| name != &*rules.root_namespace);
        let (namespace_policies, service_policies) =
            own.partition(|(policy, _)| policy.scope.service.is_empty());
        Self {
            index,
            rules,
            space: index.space(name),
            cluster,
            namespace,
            service_policies,
            namespace_policies,
            mesh_policies: policies_of(&rules.root_namespace).collect(),
            guardrails: (rules.guardrails.iter().map(|guardrail| &**guardrail))
                .filter(|guardrail| guardrail.scope.matches_place(cluster, namespace) != Match::No)
                .collect(),
        }
    }

    /// Resolves each of the namespace's Services, by name.
    pub(crate) fn resolve_all(&self) -> impl Iterator<Item = Resolution<'a>> {
        self.space.services.values().map(|service| self.resolve(service))
    }

    pub(crate) fn resolve(&self, service: &'a Service) -> Resolution<'a> {
        let mut resolution = self.inherit(service);
        let config = self.rules.mesh_config.as_deref();
        resolution.guardrails = self.coverage(Kind::Service, service.subject()).collect();
        let assumed = resolution.guardrails.iter().filter(|(_, how)| *how == Coverage::Assumed);
        resolution.doubtful.extend(assumed.map(|(guardrail, _)| &guardrail.head));
        let limits = resolution.enforcing().map(Guardrail::export_limit);
        resolution.mode = limits.fold(resolution.export.winner().value, Mode::min);

        let discovered = config.map_or(Match::Yes, |config| config.discovers(self.namespace));
        let mut global = Match::No;
        resolution.request = if self.rules.profile == Profile::IstioAmbient {
            global = MeshConfig::is_global(config, self.namespace, &service.labels);
            (global == Match::Yes).then_some(Request::GlobalScope)
        } else {
            let exports = self.space.exports_of(service.head.name());
            exports.iter().find(|export| !export.is_managed).map(|export| Request::Export(export))
        };
        if [discovered, global].contains(&Match::Unknown) {
            resolution.doubtful.extend(config.map(|config| &config.head));
        }

        resolution.reason = match resolution.mode {
            _ if service.r#type == ServiceType::ExternalName => ExportReason::ExternalName,
            _ if service.is_derived => ExportReason::Derived,
            _ if discovered != Match::Yes => ExportReason::NotDiscovered,
            Mode::Never => ExportReason::Never,
            Mode::Auto => ExportReason::Auto,
            Mode::Manual if resolution.request.is_some() => ExportReason::Requested,
            Mode::Manual => ExportReason::NotRequested,
        };
        resolution
    }

    /// The guardrails that select an object of this namespace.
    pub(crate) fn coverage(
        &self,
        kind: Kind,
        object: Subject<'_>,
    ) -> impl Iterator<Item = (&'a Guardrail, Coverage)> {
        (self.guardrails.iter())
            .map(move |&rule| (rule, rule.coverage(kind, self.cluster, self.namespace, object)))
            .filter(|(_, coverage)| *coverage != Coverage::Outside)
    }

    /// Walks the table of inheritance from its first row to its last.
    fn inherit(&self, service: &'a Service) -> Resolution<'a> {
        let (rules, head) = (self.rules, &service.head);
        let local = rules.local_hosts().get(head.namespace(), head.name());
        let mut chains = Resolution {
            service,
            export: match (local, rules.profile) {
                (Some(ClusterLocal::BuiltIn), _) => {
                    Chain::new(Mode::Never, "a built-in cluster-local host")
                }
                (_, Profile::Istio) => Chain::new(Mode::Auto, "Istio exports every Service"),
                _ => Chain::new(Mode::Manual, "export on request"),
            },
            export_to: Chain::new(Audience::everyone(), "every namespace"),
            consumers: Chain::new(Consumers::everyone(), "no limit on callers"),
            guardrails: Vec::new(),
            policies: Vec::new(),
            doubtful: Vec::new(),
            request: None,
            mode: Mode::Never,
            reason: ExportReason::Never,
        };

        chains.inherit_markers(Level::Service, head, &service.markers);
        let opted_out = service.labels.get(GLOBAL).is_some_and(|value| value != "true");
        if opted_out && rules.profile == Profile::IstioAmbient {
            let label = service.global.as_ref().map(|label| (Mode::Never, label.span));
            chains.export.offer(Level::Service, Setter::Field(head, GLOBAL), label);
        }
        chains.inherit_policies(Level::Service, &self.service_policies);

        if let Some(namespace) = &self.space.namespace {
            chains.inherit_markers(Level::Namespace, &namespace.head, &namespace.markers);
            if let Some((key, label)) = &namespace.cnwan_marker {
                let mode = rules.spec().read_cnwan_labels.then_some((label.value, label.span));
                chains.export.offer(Level::Namespace, Setter::Field(&namespace.head, key), mode);
            }
        }
        chains.inherit_policies(Level::Namespace, &self.namespace_policies);

        if !self.is_control_plane(head) {
            chains.inherit_policies(Level::Mesh, &self.mesh_policies);
        }
        if let Some(config) = &rules.mesh_config {
            if let Some(ClusterLocal::Written(span)) = local {
                let setter = Setter::Field(&config.head, "serviceSettings");
                chains.export.offer(Level::Mesh, setter, Some((Mode::Never, span)));
            }
            let setter = Setter::Field(&config.head, "defaultServiceExportTo");
            chains.export_to.offer(Level::Mesh, setter, shared(config.service_export_to.as_ref()));
        }
        chains
    }

    /// The Services that a cluster cannot work without, which no mesh-wide policy reaches.
    pub(crate) fn is_control_plane(&self, service: &Head) -> bool {
        match (service.namespace(), &**service.name()) {
            ("kube-system", _) | ("default", "kubernetes") => true,
            (namespace, name) => {
                namespace == &*self.rules.root_namespace
                    && (name == "istiod" || name.starts_with("istiod-"))
            }
        }
    }
}
