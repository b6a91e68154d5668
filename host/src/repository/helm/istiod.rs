//! Istio's own chart is rarely in the repository, but its values say what the MeshConfig is.

use std::sync::Arc;

use exportgate_core::Place;
use serde_json::{Value, json};

use crate::repository::json::{Json, merge, without_blanks};
use crate::repository::object::Object;
use crate::repository::written::Written;

/// The IstioOperator that says the same as these values, if `chart` is istiod's.
pub(super) fn operator(
    chart: &str,
    namespace: &str,
    values: &Value,
    place: &Place,
    writings: &[Arc<Written>],
) -> Option<Object> {
    if !matches!(chart, "istiod" | "istio-discovery") {
        return None;
    }
    let mut config =
        json!({"rootNamespace": values.text("/global/istioNamespace").unwrap_or("istio-system")});
    merge(&mut config, values.at("/meshConfig"));
    let spec = json!({
        "profile": values.text("/profile").or(values.text("/global/profile")).unwrap_or("default"),
        "revision": values.at("/revision"),
        "meshConfig": config,
        "values": {"global": without_blanks(json!({"meshNetworks": values.at("/global/meshNetworks")}))},
    });
    let name =
        values.text("/revision").map_or_else(|| "istiod".to_owned(), |it| format!("istiod-{it}"));
    let operator = json!({
        "apiVersion": "install.istio.io/v1alpha1",
        "kind": "IstioOperator",
        "metadata": {"name": name, "namespace": namespace},
        "spec": without_blanks(spec),
    });
    Some(Object::new(operator, Written::at(place.clone())).with_overlays(writings))
}
