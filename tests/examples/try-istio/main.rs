//! `make try-istio`: two clusters with a real istiod each, whose answers are shown beside ours.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use exportgate_tests::istio::Member::Primary;
use exportgate_tests::istio::{Endpoints, Mesh, decided_endpoints, istiod_chart, version};

const CLUSTERS: [&str; 2] = ["east", "west"];
const NAMESPACES: &[&str] = &["pay", "shop", "web"];

fn main() -> Result<()> {
    eprintln!("starting two clusters on loopback, each with istiod {}", version()?);
    let mesh = Mesh::start(&CLUSTERS.map(Primary), &[])?;
    let mesh_config = istiod_chart(&["configmap.yaml"], &[])?;
    for cluster in &mesh.clusters {
        for manifests in [&mesh_config, include_str!("apps.yaml"), include_str!("policies.yaml")] {
            cluster.server.admin().apply(manifests)?.ok()?;
        }
    }
    mesh.start_pods(NAMESPACES)?;
    mesh.settle()?;

    println!("Both clusters have the manifests in tests/examples/try-istio. exportgate decides:");
    for namespace in ["pay", "shop"] {
        show(&mesh, &format!("decide --in-namespace {namespace}"))?;
    }
    let ours = decided_endpoints(&mesh.decide(NAMESPACES)?, &CLUSTERS, NAMESPACES);
    let before = mesh.sent_endpoints(NAMESPACES)?;
    println!(
        "\nIstio does not know of that yet. It differs in {} rows of the table below.",
        differences(&ours, &before)
    );
    ensure!(before != ours, "there was nothing to apply");

    for cluster in CLUSTERS {
        show(&mesh, &format!("render --target istio --cluster {cluster} --plan"))?;
    }
    eprint!("{}", mesh.apply_rendered()?);
    mesh.settle()?;
    println!(
        "\nWith the targets `kubernetes` and `istio` applied, a sidecar has endpoints from:\n"
    );
    let theirs = mesh.sent_endpoints(NAMESPACES)?;
    println!("{:<12}{:<14}{:<12}ISTIOD", "SIDECAR IN", "SERVICE", "EXPORTGATE");
    for [caller, service, ours, theirs] in rows(&ours, &theirs) {
        println!("{caller:<12}{service:<14}{ours:<12}{theirs}");
    }
    ensure!(theirs == ours, "the two differ in {} rows", differences(&ours, &theirs));
    println!("\nThe two are equal.");
    Ok(())
}

fn show(mesh: &Mesh, arguments: &str) -> Result<()> {
    print!(
        "\n$ exportgate {arguments} --context east --context west\n{}",
        mesh.exportgate(arguments)?.ok()?
    );
    Ok(())
}

/// For each caller and each Service: the two, and whose endpoints it has by either account.
fn rows(ours: &Endpoints, theirs: &Endpoints) -> Vec<[String; 4]> {
    let services: BTreeSet<_> =
        ours.values().chain(theirs.values()).flat_map(|it| it.keys()).collect();
    let mut rows = Vec::new();
    for caller @ (cluster, namespace) in ours.keys() {
        for &service in &services {
            let [ours, theirs] =
                [ours, theirs].map(|all| match all.get(caller).and_then(|it| it.get(service)) {
                    Some(clusters) => {
                        clusters.iter().map(String::as_str).collect::<Vec<_>>().join(",")
                    }
                    None => "-".to_owned(),
                });
            rows.push([format!("{namespace}@{cluster}"), service.clone(), ours, theirs]);
        }
    }
    rows
}

fn differences(ours: &Endpoints, theirs: &Endpoints) -> usize {
    rows(ours, theirs).iter().filter(|[.., ours, theirs]| ours != theirs).count()
}

#[cfg(feature = "e2e")]
#[test]
fn both_answers_are_equal() -> Result<()> {
    main()
}
