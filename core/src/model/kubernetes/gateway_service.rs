//! The Service that the controller of a Gateway of the Gateway API makes for it.

use crate::base::{Fault, Labels, Node, labels, syntax};
use crate::model::{Exposure, ObjectHeader, ObjectId, Service, ServiceType};

const SERVICE_TYPE: &str = "networking.istio.io/service-type";
const NAME_OVERRIDE: &str = "gateway.istio.io/name-override";

/// Classes for which a cloud makes a load balancer that is private whatever the annotations say.
const INTERNAL_CLASSES: [&str; 4] = [
    "gke-l7-rilb",
    "gke-l7-rilb-mc",
    "gke-l7-cross-regional-internal-managed-mc",
    "amazon-vpc-lattice",
];

impl Service {
    /// None where the controller makes none. A class that is not known here is taken to make a load
    /// balancer, as nearly all do, since missing knowledge lifts no guardrail.
    pub(crate) fn of_gateway(
        gateway: &ObjectHeader,
        node: &Node<'_>,
    ) -> Result<Option<Self>, Vec<Fault>> {
        let class = node.text_at(&["spec", "gatewayClassName"]).unwrap_or_default();
        let is_istios = class == "istio" || class.starts_with("istio-");
        if class == "istio-remote" || is_istios && is_deployed_by_hand(node) {
            return Ok(None);
        }
        let own = |key| node.text_at(&["metadata", "annotations", key]).filter(|_| is_istios);
        // Only Istio falls back on the Gateway's own metadata.
        let path = |field| {
            let given = ["spec", "infrastructure", field];
            let falls_back = is_istios && node.get(&given).is_none();
            if falls_back { vec!["metadata", field] } else { given.to_vec() }
        };
        let r#type = match own(SERVICE_TYPE) {
            Some("ClusterIP") => ServiceType::ClusterIP,
            Some("NodePort") => ServiceType::NodePort,
            None if is_istios && class.ends_with("-waypoint") => ServiceType::ClusterIP,
            _ => ServiceType::LoadBalancer,
        };
        let span = match own(SERVICE_TYPE) {
            Some(_) => node.span_of(&["metadata", "annotations", SERVICE_TYPE]),
            None => node.span_of(&["spec", "gatewayClassName"]),
        };
        // GKE's own classes make no Service, so no annotation of one has a say.
        let annotations = node.get(&path("annotations")).filter(|_| !class.starts_with("gke-l7-"));
        let mut exposure = Exposure::implied(span, annotations);
        exposure.is_internal_by_class = INTERNAL_CLASSES.contains(&class);

        let name = match (own(NAME_OVERRIDE), class) {
            (Some(name), _) => name.to_owned(),
            (None, "istio") => format!("{}-istio", gateway.name()),
            (None, "cilium") => format!("cilium-gateway-{}", gateway.name()),
            (None, _) => gateway.name().to_string(),
        };
        let given: Labels = syntax::read_at(node, &path("labels"))?;
        let id = ObjectId::service(gateway.namespace(), &name);
        Ok(Some(Self {
            header: ObjectHeader { id, ..gateway.clone() },
            labels: given.iter().chain([(labels::GATEWAY_NAME, &**gateway.name())]).collect(),
            r#type,
            exposure: Some(exposure),
            ..Self::hypothetical(gateway.namespace(), &name)
        }))
    }
}

/// Istio leaves a Gateway to its owner that has several addresses, or one that is no IP address.
fn is_deployed_by_hand(gateway: &Node<'_>) -> bool {
    match gateway.list(&["spec", "addresses"]) {
        [] => false,
        [only] => !matches!(only.text_at(&["type"]), None | Some("IPAddress")),
        _ => true,
    }
}
