//! ExportGuardrail: limits that nothing below an admin can exceed.

mod coverage;
mod exception;
mod limits;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use coverage::{Coverage, Situation};
pub(crate) use exception::Exception;
use exception::ExceptionSpec;
use limits::{Limits, LimitsSpec};

use crate::base::{Code, Fault, Finding, Node, Severity, on_one_line};
use crate::model::{
    EntryPoint, FromManifest, Kind, Mode, NonEmpty, ObjectHeader, PublishingType, Scope, Selector,
    read_spec,
};

#[derive(Clone, Debug)]
pub(crate) struct Guardrail {
    pub header: ObjectHeader,
    pub scope: Scope,
    pub except: Vec<Exception>,
    pub kinds: Vec<Kind>,
    /// Otherwise it changes no decision, and only warns.
    pub enforces: bool,
    pub message: Option<String>,
    pub limits: Limits,
}

impl FromManifest for Guardrail {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let spec: GuardrailSpec = read_spec(node)?;
        let guardrail = Self {
            header,
            scope: Scope {
                service: spec.service_selector,
                namespace: spec.namespace_selector,
                cluster: spec.cluster_selector,
            },
            except: Vec::new(),
            kinds: spec.kinds.map_or_else(
                || vec![Kind::Service],
                |kinds| kinds.iter().copied().map(Kind::from).collect(),
            ),
            enforces: spec.enforcement == Enforcement::Enforce,
            message: spec.message.as_deref().map(on_one_line),
            limits: Limits::read(spec.limits, node.get(&["spec"]).unwrap_or(node))?,
        };
        let (mut except, mut faults) = (Vec::new(), Vec::new());
        let written = spec.except.into_iter().zip(node.list(&["spec", "except"]));
        for (index, (spec, node)) in written.enumerate() {
            let placed = |fault: Fault| fault.in_entry(index).within("except").within("spec");
            match Exception::read(spec, node, &guardrail) {
                Ok(exception) => except.push(exception),
                Err(more) => faults.extend(more.into_iter().map(placed)),
            }
        }
        if faults.is_empty() { Ok(Self { except, ..guardrail }) } else { Err(faults) }
    }
}

impl Guardrail {
    /// Its own limits, and those that hold under each of its exceptions.
    pub(crate) fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        let remainders = self.except.iter().filter_map(|exception| exception.remainder.as_ref());
        [self].into_iter().chain(remainders).map(|guardrail| &guardrail.limits)
    }

    pub(crate) fn is_dated(&self) -> bool {
        self.except.iter().any(|exception| exception.until.is_some())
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

    pub(crate) fn forbids_publishing(&self, published_as: PublishingType) -> bool {
        self.limits.publishing.as_ref().is_some_and(|limit| !limit.value.contains(&published_as))
    }

    pub(crate) fn forbids_entry(&self, entry_point: &EntryPoint) -> bool {
        self.limits.routes.as_ref().is_some_and(|limit| !limit.value.include(entry_point))
    }

    pub(crate) fn export_limit_in_words(&self) -> String {
        format!("guardrail `{}` limits `export` to `{}`", self.header.name(), self.export_limit())
    }

    /// The widest mode that it permits.
    pub(crate) fn export_limit(&self) -> Mode {
        self.limits.inherited.export.as_ref().map_or(Mode::Auto, |limit| limit.value)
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
    /// Objects for which it is lifted, or has other limits. Each entry needs at least one selector,
    /// and the first that matches and has not lapsed decides.
    except: Vec<ExceptionSpec>,
    /// The kinds of object that it covers. The default is `[Service]`.
    kinds: Option<NonEmpty<GuardedKind>>,
    /// `Enforce`, the default, or `Warn`, which changes no decision and reports what it would.
    enforcement: Enforcement,
    /// Shown with every refusal: say why, and whom to ask.
    message: Option<String>,
    /// The most that the covered objects may have.
    limits: LimitsSpec,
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
