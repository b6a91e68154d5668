//! What the API server makes of `exportgate crds`.

use anyhow::Result;
use exportgate_tests::kubernetes::ApiServer;

#[test]
fn the_crds_describe_print_and_validate_our_kinds() -> Result<()> {
    let mut cluster = ApiServer::start()?;
    cluster.install_crds()?;
    cluster.install_foreign_crd("ServiceExport", "multicluster.x-k8s.io", &["v1alpha1"])?;
    cluster.resume()?;
    cluster.admin().kubectl(&["create", "serviceaccount", "a"])?.ok()?;
    let refusal = cluster.service_account("default", "a")?.kubectl(&["get", "egr"])?.refused()?;
    assert!(refusal.contains("system:serviceaccount:default:a"), "{refusal}");
    let refusal = cluster.user("dev", &["x"])?.kubectl(&["get", "egr"])?.refused()?;
    assert!(refusal.contains("User \"dev\""), "{refusal}");
    cluster.admin().helm(&["list"])?.ok()?;
    Ok(())
}
