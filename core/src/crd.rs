//! The CustomResourceDefinitions of our kinds, generated from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::kinds::{GuardrailSpec, MeshSpec, PolicySpec};
use crate::manifest::{GROUP, MAX_ENTRIES, VERSION};
use crate::object::Kind;

/// The CustomResourceDefinitions of ServiceExportPolicy, ExportGuardrail and ExportMesh.
pub fn crds() -> Vec<Value> {
    let column =
        |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let policy_columns = [
        column("Export", "string", ".spec.export"),
        column("ExportTo", "string", ".spec.exportTo"),
        column("Priority", "integer", ".spec.priority"),
        age.clone(),
    ];
    let guardrail_columns = [
        column("Enforcement", "string", ".spec.enforcement"),
        column("Export", "string", ".spec.limits.export"),
        column("ExportTo", "string", ".spec.limits.exportTo"),
        age.clone(),
    ];
    let mesh_columns = [
        column("Profile", "string", ".spec.profile"),
        column("Root", "string", ".spec.rootNamespace"),
        age,
    ];
    vec![
        crd::<PolicySpec>(
            Kind::ServiceExportPolicy,
            "serviceexportpolicies",
            "sep",
            &policy_columns,
        ),
        crd::<GuardrailSpec>(Kind::ExportGuardrail, "exportguardrails", "egr", &guardrail_columns),
        crd::<MeshSpec>(Kind::ExportMesh, "exportmeshes", "emesh", &mesh_columns),
    ]
}

fn crd<Spec: JsonSchema>(kind: Kind, plural: &str, short_name: &str, columns: &[Value]) -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(make_structural));
    let spec = settings.into_generator().into_root_schema_for::<Spec>();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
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
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": spec.get("description"),
                    "properties": {"spec": spec},
                }},
            }],
        },
    })
}

/// Rewrites one level of a JSON Schema into the subset that the API server takes.
fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // The API server drops a null, so an optional value is simply the value.
    if let Some(Value::Array(choices)) = schema.remove("anyOf")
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
