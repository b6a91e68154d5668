//! The classes and the backends of an Ingress, with those that well-known annotations add.

use serde::Deserialize;
use serde_json::Value;

use crate::base::{Fault, Name, Node, Span, syntax};
use crate::model::{Backend, EntryPoint, Parent};

const CLASS: &str = "kubernetes.io/ingress.class";
/// ingress-nginx sends the calls there that the backend cannot take.
const NGINX_FALLBACK: &str = "nginx.ingress.kubernetes.io/default-backend";
/// A backend whose port is `use-annotation` names one of these, and no Service.
const ALB_ACTION: &str = "alb.ingress.kubernetes.io/actions.";

pub(super) fn read(node: &Node<'_>, home: &str) -> Result<(Vec<Parent>, Vec<Backend>), Vec<Fault>> {
    let spec: Spec = syntax::read_at(node, &["spec"])?;
    let annotation = |key: &str| {
        let entry = node.entry(&["metadata", "annotations", key])?;
        Some((entry.node.text().filter(|text| !text.is_empty())?, entry.span()))
    };
    // Istio and Cilium go by the annotation, and ingress-nginx by the field.
    let field = spec.ingress_class_name.as_deref().filter(|class| !class.is_empty());
    let first = annotation(CLASS).map(|(class, _)| class).or(field).unwrap_or_default();
    let class = |name: &str| EntryPoint::IngressClass(name.into());
    let second = field.filter(|field| *field != first).map(class).map(Parent::PossibleEntry);
    let parents = [Parent::Entry(class(first))].into_iter().chain(second).collect();

    let backend = |name: &str, span: Span, host: Option<&str>, takes_calls| Backend {
        namespace: Name::from(home),
        name: name.into(),
        span,
        is_import: false,
        takes_calls,
        is_idle: false,
        is_action: false,
        hosts: host.filter(|host| !host.is_empty()).map(Box::from).into_iter().collect(),
    };
    let rules = spec.rules.iter().zip(node.list(&["spec", "rules"]));
    let of_rules = rules.flat_map(|(rule, node)| {
        let paths = rule.http.paths.iter().zip(node.list(&["http", "paths"]));
        paths.map(|(path, node)| (&path.backend, node.get(&["backend"]), rule.host.as_deref()))
    });
    let defaults = [(&spec.default_backend, "defaultBackend"), (&spec.backend, "backend")]
        .map(|(target, key)| (target, node.get(&["spec", key]), None));
    let mut backends = Vec::new();
    for (target, node, host) in of_rules.chain(defaults) {
        let Some((name, node)) = target.name().zip(node) else { continue };
        let action =
            annotation(&format!("{ALB_ACTION}{name}")).filter(|_| target.uses_annotation());
        if let Some((json, span)) = action {
            let action = serde_json::from_str(json).unwrap_or_default();
            backends.extend(services_in(&action).iter().map(|it| backend(it, span, host, true)));
        }
        let path: &[&str] =
            if target.service.is_some() { &["service", "name"] } else { &["serviceName"] };
        let named = backend(name, node.span_of(path), host, action.is_none());
        backends.push(Backend { is_action: action.is_some(), ..named });
    }
    backends
        .extend(annotation(NGINX_FALLBACK).map(|(name, span)| backend(name, span, None, false)));
    Ok((parents, backends))
}

/// The controller reads the keys of an action in any letter case.
fn services_in(action: &Value) -> Vec<&str> {
    match action {
        Value::Array(elements) => elements.iter().flat_map(services_in).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| match value.as_str() {
                Some(name) if key.to_uppercase() == "SERVICENAME" => vec![name],
                _ => services_in(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    ingress_class_name: Option<String>,
    default_backend: Target,
    /// The name of `defaultBackend` in `v1beta1`.
    backend: Target,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    host: Option<String>,
    http: Http,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Http {
    paths: Vec<Path>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Path {
    backend: Target,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    service: Option<ServiceTarget>,
    /// In `v1beta1`.
    service_name: Option<String>,
}

#[derive(Deserialize)]
struct ServiceTarget {
    name: String,
    #[serde(default)]
    port: PortTarget,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PortTarget {
    name: String,
}

impl Target {
    fn name(&self) -> Option<&str> {
        self.service.as_ref().map(|service| &*service.name).or(self.service_name.as_deref())
    }

    fn uses_annotation(&self) -> bool {
        self.service.as_ref().is_some_and(|service| service.port.name == "use-annotation")
    }
}
