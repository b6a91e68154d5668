//! Without `kustomize`, a real `kubectl` builds kustomizations, with `--raw` or without.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use exportgate_tests::exportgate;
use exportgate_tests::kubernetes::{Outcome, tool};
use serde_json::{Value, json};

fn decide(files: &[(&str, &str)], arguments: &str) -> Result<Outcome> {
    let folder = tempfile::tempdir()?;
    for (name, text) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().context("no folder")?)?;
        fs::write(file, text)?;
    }
    let kubectl = tool("kubectl")?;
    let tools = Path::new(kubectl.get_program()).parent().context("no folder")?;
    let mut command = exportgate();
    command
        .current_dir(&folder)
        .env("PATH", tools)
        .args(["decide", "-o", "json", "-f"])
        .args(arguments.split(' '));
    Outcome::of(&mut command, "")
}

const BASE: [(&str, &str); 2] = [
    ("base/kustomization.yaml", "resources: [cart.yaml]"),
    ("base/cart.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: cart}"),
];

#[test]
fn each_clusters_overlay_is_built_with_its_namespace_and_labels() -> Result<()> {
    let overlay = "resources: [../../../base]\nnamespace: shop\n";
    let exported = format!("{overlay}labels: [{{pairs: {{exportgate.io/export: auto}}}}]");
    let overlays = [
        ("fleet/clusters/east/kustomization.yaml", &*exported),
        ("fleet/clusters/west/Kustomization", overlay),
    ];
    for arguments in ["fleet", "fleet --raw"] {
        let decided: Value =
            serde_json::from_str(&decide(&[BASE, overlays].concat(), arguments)?.ok()?)?;
        let services = decided["services"].as_array().context("no services")?.iter();
        let rows: Value =
            services.map(|it| json!([it["cluster"], it["namespace"], it["exported"]])).collect();
        assert_eq!(rows, json!([["east", "shop", true], ["west", "shop", false]]));
    }
    Ok(())
}

#[test]
fn a_kustomization_that_does_not_build_is_an_error_with_its_cause() -> Result<()> {
    let complaint = decide(&BASE[..1], "base --raw")?.refused()?;
    assert!(
        complaint.contains("`kubectl kustomize` failed in `base`")
            && complaint.contains("cart.yaml"),
        "{complaint}"
    );
    assert!(decide(&BASE[..1], "base")?.refused()?.contains("cannot read `base/cart.yaml`"));
    Ok(())
}
