//! ExportGuardrail: limits that nothing below an admin can exceed.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Code, Fault, Finding, Node, Severity, Spanned};
use crate::model::{
    Consumers, ExportToField, FromManifest, Kind, Match, Mode, NonEmpty, ObjectHeader,
    PublishingType, Scope, Selector, Settings, Subject, export_to_validations, read_spec,
};

#[derive(Debug)]
pub(crate) struct Guardrail {
    pub header: ObjectHeader,
    pub scope: Scope,
    except: Vec<Scope>,
    pub kinds: Vec<Kind>,
    /// Otherwise it changes no decision, and only warns.
    pub enforces: bool,
    pub message: Option<String>,
    pub limits: Settings,
    /// The only ways in which a Service may be published.
    pub publishing: Option<Spanned<NonEmpty<PublishingType>>>,
}

/// How a guardrail stands to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    Outside,
    Excepted,
    /// Only unknown labels could take the object out, and missing knowledge lifts no guardrail.
    Assumed,
    Covered,
}

impl Coverage {
    pub(crate) fn applies(self) -> bool {
        matches!(self, Self::Assumed | Self::Covered)
    }
}

impl FromManifest for Guardrail {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let spec: GuardrailSpec = read_spec(node)?;
        let Limits { export, export_to, export_to_selectors, consumers, publishing } = spec.limits;
        let visible_to = (export_to, export_to_selectors);
        let limits =
            Settings::gather(node.get(&["spec", "limits"]), export, visible_to, consumers)?;
        let span = node.span_of(&["spec", "limits", "publishing"]);
        let publishing = publishing.map(|value| Spanned { value, span });
        if limits.is_empty() && publishing.is_none() {
            let fault = Fault::new("it limits nothing")
                .help("set `export`, `exportTo`, `consumers` or `publishing` under `spec.limits`");
            return Err(vec![fault.at(node.span_of(&["spec", "limits"]))]);
        }
        Ok(Self {
            header,
            scope: Scope {
                service: spec.service_selector,
                namespace: spec.namespace_selector,
                cluster: spec.cluster_selector,
            },
            except: spec.except.into_iter().map(|exception| exception.0).collect(),
            kinds: spec.kinds.map_or_else(
                || vec![Kind::Service],
                |kinds| kinds.iter().copied().map(Kind::from).collect(),
            ),
            enforces: spec.enforcement == Enforcement::Enforce,
            message: spec.message.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")),
            limits,
            publishing,
        })
    }
}

impl Guardrail {
    pub(crate) fn coverage(
        &self,
        kind: Kind,
        cluster: Subject<'_>,
        namespace: Subject<'_>,
        object: Subject<'_>,
    ) -> Coverage {
        let matches = |scope: &Scope| {
            scope.matches_place(cluster, namespace).min(scope.service.matches(object))
        };
        let selected = if self.kinds.contains(&kind) { matches(&self.scope) } else { Match::No };
        if selected == Match::No {
            return Coverage::Outside;
        }
        match (selected, Match::any(self.except.iter().map(matches))) {
            (_, Match::Yes) => Coverage::Excepted,
            (Match::Yes, Match::No) => Coverage::Covered,
            _ => Coverage::Assumed,
        }
    }

    /// Whether it covers a Service of this name whatever labels that Service may get.
    pub(crate) fn covers_any_service_named(
        &self,
        name: &str,
        cluster: Subject<'_>,
        namespace: Subject<'_>,
    ) -> bool {
        let service = Subject::named(name, None);
        let may_except = |scope: &Scope| {
            scope.matches_place(cluster, namespace) == Match::Yes
                && scope.service.matches(service) != Match::No
        };
        self.coverage(Kind::Service, cluster, namespace, service).applies()
            && self.scope.service.selects(service)
            && !self.except.iter().any(may_except)
    }

    /// Whether a namespace's new labels free any object there that its old ones left covered.
    pub(crate) fn releases(
        &self,
        cluster: Subject<'_>,
        old: Subject<'_>,
        new: Subject<'_>,
    ) -> bool {
        let selects = |namespace| self.scope.matches_place(cluster, namespace) != Match::No;
        let holds =
            |scope: &Scope, namespace| scope.matches_place(cluster, namespace) == Match::Yes;
        let was_free = self.except.iter().any(|each| each.service.is_empty() && holds(each, old));
        let gains_exception = self.except.iter().any(|each| holds(each, new) && !holds(each, old));
        selects(old) && !was_free && (!selects(new) || gains_exception)
    }

    /// A finding on an object that exceeds a limit. It is a warning if the guardrail only warns.
    pub(crate) fn violation(&self, object: &ObjectHeader, code: Code, message: &str) -> Finding {
        let finding = object.finding(code, message);
        let severity = if self.enforces { finding.severity } else { Severity::Warning };
        Finding { severity, guardrail: Some(self.header.name().clone()), ..finding }
    }

    /// Its name and its `message`, as they close a refusal.
    pub(crate) fn cited(&self) -> String {
        let message = self.message.as_ref().map(|message| format!(": {message}"));
        format!("guardrail `{}`{}", self.header.name(), message.unwrap_or_default())
    }

    /// How a sentence about what it forbids ends.
    pub(crate) fn forbids_clause(&self) -> String {
        let verb = if self.enforces { "is" } else { "would be" };
        format!("which {verb} forbidden by {}", self.cited())
    }

    /// The only ways of publishing that it permits, if it limits them.
    pub(crate) fn publishing_types(&self) -> Option<&[PublishingType]> {
        self.publishing.as_ref().map(|limit| &*limit.value)
    }

    pub(crate) fn export_limit_in_words(&self) -> String {
        format!("guardrail `{}` limits `export` to `{}`", self.header.name(), self.export_limit())
    }

    /// The widest mode that it permits.
    pub(crate) fn export_limit(&self) -> Mode {
        self.limits.export.as_ref().map_or(Mode::Auto, |limit| limit.value)
    }
}

/// Limits that no policy, label or annotation can exceed. Owners choose their Services' names and
/// labels, so only a guardrail that selects whole namespaces or clusters is a boundary against them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("required" = ["limits"]))]
pub(crate) struct GuardrailSpec {
    /// Narrows the guardrail to some objects, by their names and labels.
    service_selector: Selector,
    /// Narrows the guardrail to some namespaces.
    namespace_selector: Selector,
    /// Narrows the guardrail to some clusters.
    cluster_selector: Selector,
    /// Objects that the guardrail leaves alone. Each entry needs at least one selector.
    except: Vec<Exception>,
    /// The kinds of object that it covers. The default is `[Service]`.
    kinds: Option<NonEmpty<GuardedKind>>,
    /// `Enforce`, the default, or `Warn`, which changes no decision and reports what it would.
    enforcement: Enforcement,
    /// Shown with every refusal: say why, and whom to ask.
    message: Option<String>,
    /// The most that the covered objects may have.
    limits: Limits,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "x-kubernetes-validations" = export_to_validations()))]
struct Limits {
    /// The widest export mode: `Never` is below `Manual`, which is below `Auto`.
    export: Option<Mode>,
    /// The only namespaces that may see the objects: names, globs and `.` for their own; or `*`
    /// for all, or `~` for none.
    export_to: Option<ExportToField>,
    /// Selects more namespaces that may see the objects, beside those of `exportTo`.
    export_to_selectors: Option<NonEmpty<Selector>>,
    /// A call must match one of these too, beside the Service's own `consumers`.
    consumers: Option<Consumers>,
    /// The only ways in which a Service may be published. `ExternalIPs` comes on top of its type,
    /// and a load balancer is internal only if the cluster's `loadBalancerProvider` reads it so.
    publishing: Option<NonEmpty<PublishingType>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Scope")]
#[schemars(extend("minProperties" = 1))]
struct Exception(Scope);

impl TryFrom<Scope> for Exception {
    type Error = &'static str;

    fn try_from(scope: Scope) -> Result<Self, Self::Error> {
        if scope.is_empty() {
            return Err("the exception would lift the whole guardrail; give it a selector");
        }
        Ok(Self(scope))
    }
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
enum Enforcement {
    #[default]
    Enforce,
    Warn,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
enum GuardedKind {
    Service,
    ServiceEntry,
    VirtualService,
    DestinationRule,
}

impl From<GuardedKind> for Kind {
    fn from(kind: GuardedKind) -> Self {
        match kind {
            GuardedKind::Service => Self::Service,
            GuardedKind::ServiceEntry => Self::ServiceEntry,
            GuardedKind::VirtualService => Self::VirtualService,
            GuardedKind::DestinationRule => Self::DestinationRule,
        }
    }
}
