//! What the API server makes of `exportgate crds`.

use anyhow::Result;
use exportgate_tests::daemon::eventually;

use crate::{SHARED, dry_run, manifest, refuses, says};

#[test]
fn kubectl_explains_and_lists_our_kinds() -> Result<()> {
    let kubectl = |arguments: &[&str]| SHARED.1.admin().kubectl(arguments)?.ok();
    eventually("the schema is published", || {
        says(&kubectl(&["explain", "sep.spec.export"])?, "Whether endpoints leave the cluster")
    })?;
    let table = kubectl(&["get", "egr", "pci"])?;
    says(&table, "EXPORTTO")?;
    says(&table, r#"Never    [".","audit"]"#)?;
    says(&kubectl(&["get", "exportgate", "--output=name"])?, "exportmesh.exportgate.io/default")?;
    says(&kubectl(&["get", "emesh"])?, "PROFILE")
}

#[test]
fn the_schema_refuses_mistakes_even_where_the_webhook_is_not_asked() -> Result<()> {
    for (spec, words) in [
        ("export: Always", r#"supported values: "Never", "Manual", "Auto""#),
        ("exprot: Auto", r#"unknown field "spec.exprot""#),
        ("priority: 1001", "less than or equal to 1000"),
        ("exportTo: []", "at least 1 items"),
    ] {
        refuses(
            dry_run(SHARED.1.admin(), &manifest("ServiceExportPolicy kube-system/p", "", spec))?,
            words,
        )?;
    }
    refuses(
        dry_run(SHARED.1.admin(), &manifest("ExportGuardrail empty", "", ""))?,
        "spec.limits: Required",
    )
}
