//! Kustomizations and charts that neither Flux nor Argo CD deploys.

use std::fs;

use crate::{BASE, CHART, GUARDRAIL, Repository, says, service};

fn overlay(folder: &str, more: &str) -> String {
    format!("-- {folder}/kustomization.yaml\nresources: [../../base]\n{more}\n")
}

#[test]
fn overlays_with_the_same_objects_are_clusters_and_a_base_or_a_patch_is_never_read() {
    let patch = "-- overlays/prod/port.yaml\n{apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {ports: [{port: 443, name: tls}]}}\n";
    let repository = Repository::with(&[
        BASE,
        &overlay("overlays/dev", "namespace: shop"),
        &overlay("overlays/prod", "namespace: shop\npatches: [{path: port.yaml}]"),
        patch,
        &format!(
            "-- shared/kustomization.yaml\nresources: [dns.yaml]\n-- shared/dns.yaml\n{}",
            service("dns")
        ),
        "-- .vscode/settings.json\n{\"a\": 1, // no JSON\n]\n",
    ]);
    assert_eq!(
        repository.services("."),
        ["dev/default/dns", "dev/shop/cart", "prod/default/dns", "prod/shop/cart"]
    );
    assert_eq!(repository.run("decide -f .").stderr, "");
    assert_eq!(repository.services("overlays/prod"), ["local/shop/cart"]);
    assert_eq!(repository.services("one=overlays/dev/kustomization.yaml"), ["one/shop/cart"]);
    says(
        &repository.run("decide -f . --raw --exclude .vscode").stderr,
        "this kustomization was not built",
    );
}

#[test]
fn overlays_that_can_live_side_by_side_are_one_cluster() {
    let apps = ["a", "b"].map(|name| {
        format!("-- apps/{name}/kustomization.yaml\nresources: [../../base, own.yaml]\n-- apps/{name}/own.yaml\n{}", service(name))
    });
    let sharing = Repository::with(&[BASE, &apps.concat()]);
    assert_eq!(sharing.services("."), ["local/default/a", "local/default/b", "local/default/cart"]);
    let apart = Repository::with(&[
        BASE,
        &overlay("envs/dev", "namespace: dev"),
        &overlay("envs/qa", "namespace: qa"),
    ]);
    assert_eq!(apart.services("."), ["local/dev/cart", "local/qa/cart"]);
}

#[test]
fn a_chart_a_kustomization_and_plain_files_of_one_app_are_alternatives_under_the_same_rules() {
    let repository = Repository::with(&[
        CHART,
        BASE,
        &format!("-- release/all.yaml\n{}-- rules/inside.yaml{GUARDRAIL}", service("web")),
    ]);
    repository.edit("base/cart.yaml", "cart", "web");
    assert_eq!(
        repository.services("."),
        ["base/default/web", "release/default/web", "web/default/web"]
    );
    repository.edit("charts/web/values.yaml", "ClusterIP", "NodePort");
    assert_eq!(repository.findings(), ["publishing-forbidden charts/web/values.yaml:2"]);
}

#[test]
fn local_dependencies_helm_charts_and_kustomizes_own_plugins_are_rendered() {
    let umbrella = "
-- umbrella/Chart.yaml
{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: web, version: 1.0.0, repository: 'file://../charts/web'}]}
-- umbrella/templates/route.yaml
{{- if .Capabilities.APIVersions.Has \"gateway.networking.k8s.io/v1\" }}
{apiVersion: v1, kind: Service, metadata: {name: routed}}
{{- end }}
-- inflated/kustomization.yaml
helmGlobals: {chartHome: ../charts}
helmCharts: [{name: web, releaseName: inflated}]
transformers: [../prefix]
-- prefix/kustomization.yaml
resources: [prefix.yaml]
-- prefix/prefix.yaml
{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, prefix: my-, fieldSpecs: [{path: metadata/name}]}
";
    let repository = Repository::with(&[CHART, umbrella]);
    assert_eq!(
        repository.services(". -n web"),
        ["local/web/my-inflated", "local/web/routed", "local/web/shop"]
    );
    assert_eq!(repository.gaps("."), [""; 0]);
}

#[test]
fn files_as_windows_saves_them_give_the_same() {
    let repository = Repository::with(&[BASE, CHART, &overlay("overlays/prod", "namespace: shop")]);
    let expected = repository.services(".");
    for file in repository.git("ls-files --others").lines().map(|file| repository.top().join(file))
    {
        let text = format!("\u{feff}{}", fs::read_to_string(&file).unwrap().replace('\n', "\r\n"));
        fs::write(file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .unwrap();
    }
    assert_eq!(repository.services("."), expected);
}
