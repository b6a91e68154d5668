//! Argo CD's Applications and ApplicationSets.

use crate::{BASE, CHART, GUARDRAIL, REMOTE, Repository, application, rows, service};

const OWN: &str = "server: 'https://kubernetes.default.svc'";

fn set(generators: &str, is_go: bool, name: &str, path: &str, destination: &str) -> String {
    format!(
        "-- argocd/set.yaml\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: all, namespace: argocd}}\n\
         spec:\n  goTemplate: {is_go}\n  generators: [{generators}]\n  template:\n    metadata: {{name: '{name}'}}\n    \
         spec:\n      source: {{repoURL: '{REMOTE}', path: '{path}'}}\n      destination: {{{destination}}}\n"
    )
}

const MESH: &str = "
-- mesh.yaml
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec:
  clusters: [{name: east, labels: {env: prod}}, {name: west, labels: {env: prod}}, {name: lab}]
";

#[test]
fn an_app_of_apps_is_followed_to_folders_kustomizations_and_charts() {
    let apps = [
        application(
            "plain",
            "path: plain, directory: {recurse: true, exclude: '{draft,old}.yaml'}",
            "name: east, namespace: shop",
        ),
        application(
            "built",
            "path: base, kustomize: {namePrefix: a-}",
            "server: 'https://west.example:6443', namespace: web",
        ),
        application(
            "chart",
            "path: charts/web, helm: {releaseName: front}",
            &format!("{OWN}, namespace: web"),
        ),
    ];
    let repository = Repository::with(&[
        BASE,
        CHART,
        &format!("-- root.yaml\n{}", application("root", "path: apps", OWN)),
        &format!(
            "-- apps/Chart.yaml\n{{apiVersion: v2, name: apps, version: 1.0.0}}\n-- apps/templates/all.yaml\n{}",
            apps.concat()
        ),
        &format!("-- plain/deep/a.yaml\n{}-- plain/draft.yaml\n{}", service("a"), service("draft")),
        &format!("-- plain/b.yaml\n{}", service("b, namespace: own")),
    ]);
    let expected = ["east/own/b", "east/shop/a", "in-cluster/web/front", "west.example/web/a-cart"];
    assert_eq!(repository.services("."), expected);

    repository.write(
        "-- west.yaml\napiVersion: v1\nkind: Secret\nmetadata: {name: west, labels: {argocd.argoproj.io/secret-type: cluster}}\n\
         stringData: {name: west, server: 'https://west.example:6443'}",
    );
    assert_eq!(repository.services(".")[3], "west/web/a-cart");
}

#[test]
fn values_come_from_files_other_sources_and_parameters() {
    let app = format!(
        "-- app.yaml\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: web}}\nspec:\n  \
         destination: {{{OWN}, namespace: shop}}\n  sources:\n  - {{repoURL: '{REMOTE}', ref: values}}\n  \
         - repoURL: '{REMOTE}'\n    path: charts/web\n    helm:\n      valueFiles: [$values/envs/prod.yaml]\n      \
         parameters: [{{name: 'service.annotations.networking\\.istio\\.io/exportTo', value: 'web,audit'}}]\n"
    );
    let repository = Repository::with(&[
        CHART,
        &app,
        "-- envs/prod.yaml\nother: {type: NodePort}\nservice:\n  type: NodePort\n",
    ]);
    assert_eq!(
        rows(&repository.json("decide -f .")["services"], "{namespace}/{name} {exportTo}"),
        [r#"shop/web ["audit","web"]"#]
    );
    repository.write(&format!("-- rules.yaml{GUARDRAIL}"));
    assert!(repository.findings().contains(&"publishing-forbidden envs/prod.yaml:3".to_owned()));
}

#[test]
fn each_generator_gives_its_applications() {
    let apps = format!(
        "-- apps/Cart_1/a.yaml\n{}-- apps/db/a.yaml\n{}-- apps/old/a.yaml\n{}",
        service("cart"),
        service("db"),
        service("old")
    );
    let files = "-- teams/a/team.json\n{\"team\": {\"name\": \"red\"}}\n";
    let folders = format!(
        "{{git: {{repoURL: '{REMOTE}', directories: [{{path: apps/*}}, {{path: apps/old, exclude: true}}]}}}}"
    );
    let production = "{clusters: {selector: {matchLabels: {env: prod}}}}";
    let matrix = format!("{{matrix: {{generators: [{production}, {folders}]}}}}");
    let both = ["east/cart-1/cart", "east/db/db", "west/cart-1/cart", "west/db/db"];
    for (set, expected) in [
        (
            set(
                "{list: {elements: [{to: east, in: a}, {to: lab, in: b}]}}",
                false,
                "{{to}}",
                "apps/db",
                "name: '{{to}}', namespace: '{{ in }}'",
            ),
            &["east/a/db", "lab/b/db"][..],
        ),
        (
            set(
                &matrix,
                false,
                "{{name}}-{{path[1]}}",
                "{{path}}",
                "server: '{{server}}', namespace: '{{path.basenameNormalized}}'",
            ),
            &both,
        ),
        (
            set(
                &matrix,
                true,
                "{{.name}}-{{index .path.segments 1}}",
                "{{.path.path}}",
                "name: '{{.name | lower}}', namespace: '{{ .path.basename | normalize }}'",
            ),
            &both,
        ),
        (
            set(
                &format!(
                    "{{git: {{repoURL: '{REMOTE}', files: [{{path: 'teams/**/team.json'}}]}}}}"
                ),
                false,
                "x",
                "apps/db",
                "name: lab, namespace: '{{team.name}}-{{path.basename}}'",
            ),
            &["lab/red-a/db"],
        ),
    ] {
        let repository = Repository::with(&[MESH, &apps, files, &set]);
        assert_eq!(repository.services("."), expected, "{set}");
    }
}

#[test]
fn the_cluster_generator_takes_the_export_mesh_of_any_input_and_says_if_there_is_none() {
    let set = set(
        "{clusters: {}}, {pullRequest: {github: {}}}",
        false,
        "{{name}}",
        "base",
        "name: '{{name}}'",
    );
    let repository = Repository::with(&[BASE, &set]);
    assert_eq!(repository.gaps("argocd"), ["unsupported ApplicationSet argocd/all"; 2]);
    repository.write(&MESH.replace("mesh.yaml", "../mesh.yaml"));
    assert_eq!(
        repository.services("argocd -f ../mesh.yaml"),
        ["east/default/cart", "lab/default/cart", "west/default/cart"]
    );
}
