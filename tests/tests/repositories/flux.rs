//! Flux's Kustomizations and HelmReleases.

use crate::{BASE, CHART, GUARDRAIL, REMOTE, Repository, flux, rows, says, service};

#[test]
fn each_cluster_gets_what_its_kustomizations_deploy() {
    let east = "targetNamespace: shop\n  namePrefix: east-\n  components: [../extra]\n  \
                commonMetadata: {labels: {exportgate.io/export: auto}}";
    let repository = Repository::with(&[
        BASE,
        "-- extra/kustomization.yaml\napiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [db.yaml]\n",
        &format!("-- extra/db.yaml\n{}", service("db")),
        &format!(
            "-- plain/deep/api.yaml\n{}-- plain/draft.yaml\n{}",
            service("api"),
            service("draft")
        ),
        "-- plain/.sourceignore\ndraft.yaml\n-- plain/.sops.yaml\ncreation_rules: []\n",
        &format!("-- clusters/east/apps.yaml\n{}", flux("apps", "./base", east)),
        &format!("-- clusters/west/apps.yaml\n{}", flux("apps", "plain", "targetNamespace: web")),
    ]);
    let decided = rows(
        &repository.json("decide -f .")["services"],
        "{cluster}/{namespace}/{name} {exported}",
    );
    assert_eq!(
        decided,
        ["east/shop/east-cart true", "east/shop/east-db true", "west/web/api false"]
    );
    assert_eq!(repository.gaps("."), ["notDeployed file plain/draft.yaml"]);
    assert_eq!(repository.services("clusters/west"), ["local/web/api"]);
    assert_eq!(repository.services(". --engine wasm"), repository.services("."));
}

#[test]
fn a_cluster_that_deploys_its_own_folder_may_patch_its_kustomizations() {
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
         metadata: {{name: flux-system, namespace: flux-system}}\nspec: {{url: '{REMOTE}', ref: {{branch: live}}}}\n"
    );
    let patch = "patches: [{target: {name: apps}, patch: '- {op: add, path: /spec/targetNamespace, value: patched}'}]";
    let repository = Repository::with(&[
        BASE,
        &format!(
            "-- clusters/east/flux-system/sync.yaml\n{source}{}",
            flux("flux-system", "./clusters/east", patch)
        ),
        "-- clusters/east/flux-system/kustomization.yaml\nresources: [sync.yaml]\n",
        &format!(
            "-- clusters/east/apps.yaml\n{}",
            flux("apps", "./base", "targetNamespace: written")
        ),
        &format!("-- clusters/east/own.yaml\n{}", service("own")),
    ]);
    assert_eq!(repository.services("."), ["east/default/own", "east/patched/cart"]);
    assert_eq!(repository.run("decide -f .").stderr, "");
}

#[test]
fn variables_come_from_the_cluster_and_those_that_cannot_be_read_are_named() {
    let from = "postBuild: {substitute: {port: '8080'}, substituteFrom: [{kind: ConfigMap, name: settings}]}";
    let repository = Repository::with(&[
        "-- apps/a.yaml\napiVersion: v1\nkind: Service\nmetadata:\n  name: ${name:=cart}\n  namespace: ${team}\nspec:\n  ports:\n  - port: ${port}\n",
        "-- settings/map.yaml\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: flux-system}, data: {team: shop}}\n",
        &format!(
            "-- clusters/east/all.yaml\n{}{}",
            flux("apps", "apps", from),
            flux("settings", "settings", "")
        ),
    ]);
    assert_eq!(repository.services("."), ["east/shop/cart"]);
    assert_eq!(repository.gaps("."), [""; 0]);
    says(&repository.run("render --target kubernetes -f .").stdout, "port: 8080");

    repository.edit("settings/map.yaml", "data:", "sops: {mac: x}, data:");
    assert_eq!(repository.services("."), ["east/unknown-team/cart"]);
    says(
        &repository.run("inputs -f .").stdout,
        "`name`, `team` may be set in ConfigMap `settings`",
    );
    let rendered = repository.run("render --target kubernetes -f .");
    assert!(!rendered.stdout.contains("unknown-team"));
    says(&rendered.stderr, "whose values are not all known");
}

#[test]
fn an_artifact_is_a_copy_whose_findings_stand_in_the_originals() {
    let generator = "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\n\
        metadata: {name: all, namespace: flux-system}\nspec:\n  sources: [{alias: repo, kind: GitRepository, name: flux-system}]\n  \
        artifacts: [{name: apps, copy: [{from: '@repo/base/**', to: '@artifact/shared/'}, {from: '@repo/envs/east', to: '@artifact/'}]}]\n";
    let apps = flux("apps", "./east", "sourceRef: {kind: ExternalArtifact, name: apps}");
    let repository = Repository::with(&[
        BASE,
        "-- envs/east/kustomization.yaml\nresources: [../shared]\nnamespace: shop\n",
        &format!(
            "-- clusters/east/all.yaml\n{generator}{apps}-- clusters/east/rules.yaml{GUARDRAIL}"
        ),
    ]);
    repository.edit("base/cart.yaml", "spec:", "spec:\n  type: NodePort");
    assert_eq!(repository.services("."), ["east/shop/cart"]);
    assert_eq!(repository.findings(), ["publishing-forbidden base/cart.yaml:6"]);
}

#[test]
fn one_with_a_kubeconfig_is_for_another_cluster() {
    let spoke = flux("spoke", "base", "kubeConfig: {secretRef: {name: edge-kubeconfig}}");
    let repository = Repository::with(&[BASE, &format!("-- clusters/hub/spoke.yaml\n{spoke}")]);
    assert_eq!(repository.services("."), ["edge/default/cart"]);
}

#[test]
fn a_finding_stands_where_the_value_is_written() {
    let patches = "patches:\n  - target: {name: cart}\n    patch: |\n      - op: add\n        path: /spec/type\n        value: NodePort";
    let repository = Repository::with(&[
        BASE,
        "-- east/kustomization.yaml\nresources: [../base]\nnamePrefix: a-\npatches: [{path: open.yaml}]\n",
        "-- east/open.yaml\napiVersion: v1\nkind: Service\nmetadata:\n  name: cart\n  annotations:\n    networking.istio.io/exportTo: '*'\n",
        &format!(
            "-- clusters/east/apps.yaml\n{}-- clusters/east/rules.yaml{GUARDRAIL}",
            flux("apps", "east", patches)
        ),
    ]);
    let places =
        ["publishing-forbidden clusters/east/apps.yaml:13", "export-to-forbidden east/open.yaml:6"];
    assert_eq!(repository.findings(), places);
    says(
        &repository.run("check -f . -o github").stdout,
        "::error file=east/open.yaml,line=6,col=5,",
    );
    says(
        &repository.run("check -f .").stdout,
        "13 |         value: NodePort\n   |         ^^^^^^^^^^^^^^^\n",
    );
}

#[test]
fn a_helm_release_renders_a_chart_of_the_repository_with_all_its_values() {
    let release = "
-- clusters/east/web.yaml
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: flux-system}
spec:
  targetNamespace: shop
  chart: {spec: {chart: ./charts/web, sourceRef: {kind: GitRepository, name: flux-system}}}
  valuesFrom: [{kind: ConfigMap, name: web}]
  values:
    service:
      type: LoadBalancer
  postRenderers:
  - kustomize: {patches: [{target: {kind: Service}, patch: '- {op: add, path: /metadata/labels, value: {exportgate.io/export: auto}}'}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: flux-system}
data:
  values.yaml: |
    service:
      type: ClusterIP
      annotations: {networking.istio.io/exportTo: web}
";
    let repository =
        Repository::with(&[CHART, release, &format!("-- clusters/east/rules.yaml{GUARDRAIL}")]);
    let decided = rows(
        &repository.json("decide -f .")["services"],
        "{cluster}/{namespace}/{name} {exported}",
    );
    assert_eq!(decided, ["east/shop/shop-web true"]);
    let places = [
        "publishing-forbidden clusters/east/web.yaml:10",
        "export-to-forbidden clusters/east/web.yaml:21",
    ];
    assert_eq!(repository.findings(), places);
    let explained = repository.json("explain shop/shop-web -f .");
    let source = &explained["services"][0]["source"];
    assert_eq!(
        (&source["file"], &source["line"]),
        (&"charts/web/templates/service.yaml".into(), &4.into())
    );
}

#[test]
fn a_canary_makes_three_services_and_a_route_and_none_is_rendered_for_applying() {
    let canary = "
-- canary.yaml
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: cart, namespace: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}
  service:
    port: 80
    gateways: [istio-system/public]
    hosts: [cart.example]
    apex: {labels: {exportgate.io/export: auto}}
";
    let repository = Repository::with(&[canary]);
    let decided = rows(&repository.json("decide -f .")["services"], "{name} {exported}");
    assert_eq!(decided, ["cart true", "cart-canary false", "cart-primary false"]);
    let public = rows(
        &repository.json("report --public -f .")["exposures"],
        "{name} {via} {inEffect} {file}",
    );
    assert_eq!(
        public,
        ["cart-canary Route true canary.yaml", "cart-primary Route true canary.yaml"]
    );
    let rendered = repository.run("render --target kubernetes -f . -o json");
    assert_eq!(
        rows(
            &serde_json::from_str::<serde_json::Value>(&rendered.stdout).unwrap()["items"],
            "{kind}"
        ),
        ["Canary"]
    );
    says(&rendered.stderr, "made by Canary shop/cart");
}
