//! The CustomResourceDefinitions of our kinds, generated from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::model::{GROUP, GuardrailSpec, Kind, MAX_ENTRIES, MeshSpec, PolicySpec, VERSION};
use crate::render::plan::RuleStatus;

/// The CustomResourceDefinitions of ServiceExportPolicy, ExportGuardrail and ExportMesh.
pub fn crds() -> Vec<Value> {
    let column =
        |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let accepted =
        column("Accepted", "string", r#".status.conditions[?(@.type=="Accepted")].status"#);
    let in_effect = r#".status.conditions[?(@.type=="InEffect")]"#;
    let reason = column("Reason", "string", &format!("{in_effect}.reason"));
    let in_effect = column("InEffect", "string", &format!("{in_effect}.status"));
    let services = column("Services", "integer", ".status.services");
    let violations = column("Violations", "integer", ".status.violationCount");
    let policy_columns = [
        column("Export", "string", ".spec.export"),
        column("ExportTo", "string", ".spec.exportTo"),
        column("Priority", "integer", ".spec.priority"),
        accepted.clone(),
        in_effect.clone(),
        reason.clone(),
        services.clone(),
        violations.clone(),
        age.clone(),
    ];
    let guardrail_columns = [
        column("Enforcement", "string", ".spec.enforcement"),
        column("Export", "string", ".spec.limits.export"),
        column("ExportTo", "string", ".spec.limits.exportTo"),
        accepted.clone(),
        in_effect.clone(),
        reason.clone(),
        services.clone(),
        violations,
        age.clone(),
    ];
    let mesh_columns = [
        column("Profile", "string", ".spec.profile"),
        column("Root", "string", ".spec.rootNamespace"),
        accepted,
        in_effect,
        reason,
        services,
        age,
    ];
    vec![
        crd::<PolicySpec>(Kind::ServiceExportPolicy, "sep", &policy_columns),
        crd::<GuardrailSpec>(Kind::ExportGuardrail, "egr", &guardrail_columns),
        crd::<MeshSpec>(Kind::ExportMesh, "emesh", &mesh_columns),
    ]
}

fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(make_structural));
    settings.into_generator().into_root_schema_for::<T>()
}

/// What the core reports, and the generation and the times that the controller adds.
fn status_schema() -> Value {
    let mut status = schema::<RuleStatus>().to_value();
    let generation = json!({"type": "integer", "description": "The generation that was judged."});
    let time = json!({"type": "string", "format": "date-time", "description": "When `status` last changed."});
    let of_condition = "/properties/conditions/items/properties";
    for (pointer, field, schema) in [
        ("/properties", "observedGeneration", &generation),
        (of_condition, "observedGeneration", &generation),
        (of_condition, "lastTransitionTime", &time),
    ] {
        if let Some(Value::Object(properties)) = status.pointer_mut(pointer) {
            properties.insert(field.into(), schema.clone());
        }
    }
    status
}

fn crd<Spec: JsonSchema>(kind: Kind, short_name: &str, columns: &[Value]) -> Value {
    let (mut spec, plural) = (schema::<Spec>(), kind.info().plural);
    // The API server refuses rules that could look at 1,000 selectors in each of 1,000 exceptions.
    let in_exception = "/properties/except/items/properties/limits/properties/exportToSelectors";
    if let Some(most) = spec.pointer_mut(&format!("{in_exception}/maxItems")) {
        *most = (MAX_ENTRIES / 2).into();
    }
    let mut metadata = json!({"type": "object"});
    if let (Kind::ExportMesh, Value::Object(metadata)) = (kind, &mut metadata) {
        metadata
            .insert("properties".into(), json!({"name": {"type": "string", "enum": ["default"]}}));
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": if kind.info().is_namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": kind.to_string().to_lowercase(),
                "plural": plural,
                "shortNames": [short_name],
                "categories": ["exportgate"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": spec.get("description"),
                    "properties": {"metadata": metadata, "spec": spec, "status": status_schema()},
                }},
            }],
        },
    })
}

/// Rewrites one level of a JSON Schema into the subset that the API server takes.
fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // The API server drops a null, so an optional value is simply the value.
    if schema.get("anyOf").is_some_and(|choices| choices.pointer("/1/type") == Some(&json!("null")))
        && let Some(Value::Array(choices)) = schema.remove("anyOf")
        && let Some(Value::Object(value)) = choices.into_iter().next()
    {
        for (keyword, value) in value {
            schema.entry(keyword).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types.first().cloned().unwrap_or_default());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // Variants that have descriptions come as one schema each.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let values = variants.iter().filter_map(|variant| variant.get("const").cloned()).collect();
        schema.extend([("type".into(), "string".into()), ("enum".into(), Value::Array(values))]);
    }
    // It cannot check the keys of a map.
    if let Some(Value::Object(by_pattern)) = schema.remove("patternProperties") {
        schema.extend(by_pattern.into_values().map(|value| ("additionalProperties".into(), value)));
    }
    if schema.get("type") == Some(&json!("array")) {
        schema.insert("maxItems".into(), MAX_ENTRIES.into());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    // Defaults stay out of stored objects, so that a dump equals the manifest that it came from.
    schema.retain(|keyword, value| match keyword.as_str() {
        "title" | "default" => false,
        "additionalProperties" => !value.is_boolean(),
        _ => true,
    });
}
