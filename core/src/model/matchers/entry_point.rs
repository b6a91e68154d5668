//! The places at which routes take calls from outside the mesh, and the patterns for them.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Name, quoted};
use crate::model::Glob;

/// Where a route takes its calls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EntryPoint {
    /// Empty for an Ingress that has none.
    IngressClass(Name),
    /// By namespace and name, in Istio's API or in the Gateway API.
    Gateway(Name, Name),
}

impl EntryPoint {
    /// The class, which is `*` where there is none, or `NAMESPACE/NAME`.
    pub(crate) fn name(&self) -> Name {
        match self {
            Self::IngressClass(class) if class.is_empty() => "*".into(),
            Self::IngressClass(class) => class.clone(),
            Self::Gateway(namespace, name) => format!("{namespace}/{name}").into(),
        }
    }
}

impl fmt::Display for EntryPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IngressClass(class) if class.is_empty() => {
                f.write_str("the default IngressClass")
            }
            Self::IngressClass(class) => write!(f, "IngressClass {}", quoted(class)),
            Self::Gateway(..) => write!(f, "Gateway {}", quoted(&self.name())),
        }
    }
}

/// A set of entry points.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct EntryPoints(Vec<Pattern>);

impl EntryPoints {
    pub(crate) fn include(&self, entry_point: &EntryPoint) -> bool {
        self.0.iter().any(|pattern| match (pattern, entry_point) {
            (Pattern::IngressClass(glob), EntryPoint::IngressClass(class)) => glob.matches(class),
            (Pattern::Gateway(namespaces, names), EntryPoint::Gateway(namespace, name)) => {
                namespaces.matches(namespace) && names.matches(name)
            }
            _ => false,
        })
    }

    /// Whether it is plain from their text that `wider` has all of these.
    pub(crate) fn are_within(&self, wider: &Self) -> bool {
        self.0.iter().all(|pattern| wider.0.contains(pattern))
    }

    /// Each pattern as it is written.
    pub(crate) fn patterns(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|pattern| match pattern {
            Pattern::IngressClass(class) => format!("ingressClass: {class}"),
            Pattern::Gateway(namespace, name) => format!("gateway: {namespace}/{name}"),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "PatternSpec")]
enum Pattern {
    IngressClass(Glob),
    Gateway(Glob, Glob),
}

/// Has one of its two fields.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
struct PatternSpec {
    /// The name of an IngressClass, or a glob.
    ingress_class: Option<Glob>,
    /// A Gateway as `NAMESPACE/NAME`, in Istio's API or in the Gateway API. Both may be globs.
    #[schemars(extend("pattern" = "^[-_.:@*?A-Za-z0-9]{1,253}/[-_.:@*?A-Za-z0-9]{1,253}$"))]
    gateway: Option<String>,
}

impl TryFrom<PatternSpec> for Pattern {
    type Error = String;

    fn try_from(spec: PatternSpec) -> Result<Self, String> {
        match (spec.ingress_class, spec.gateway) {
            (Some(class), None) => Ok(Self::IngressClass(class)),
            (None, Some(gateway)) => {
                let (namespace, name) = gateway.split_once('/').ok_or_else(|| {
                    format!("{} has no namespace; write `NAMESPACE/NAME`", quoted(&gateway))
                })?;
                Ok(Self::Gateway(namespace.to_owned().try_into()?, name.to_owned().try_into()?))
            }
            _ => {
                Err("an entry point has one field; give either `ingressClass` or `gateway`".into())
            }
        }
    }
}
