//! Pull requests that widen in ways that are easy to miss, and harmless ones that look as if they did.

use crate::{
    BASE, CHART, GUARDRAIL, REMOTE, Repository, application, flux, remote_release, says, service,
};

const WIDENS: Option<i32> = Some(1);
const PASSES: Option<i32> = Some(0);

/// The exit status of `diff` after `change`.
fn verdict(files: &[&str], change: impl FnOnce(&Repository)) -> Option<i32> {
    let repository = Repository::with(files);
    repository.keep_as_old();
    change(&repository);
    repository.run("diff --old ../old --new . --fail-on widening").code
}

fn overlays(resources: &str) -> String {
    ["dev", "prod"]
        .map(|it| format!("-- overlays/{it}/kustomization.yaml\nresources: [{resources}]\n"))
        .concat()
}

#[test]
fn a_guardrail_that_only_lies_around_after_the_change_is_gone() {
    let rules = format!(
        "-- rules/kustomization.yaml\nresources: [inside.yaml]\n-- rules/inside.yaml{GUARDRAIL}"
    );
    let unlisted = |it: &Repository| it.write(&overlays("../../base"));
    assert_eq!(verdict(&[BASE, &rules, &overlays("../../base, ../../rules")], unlisted), WIDENS);
    assert_eq!(
        verdict(&[BASE, &rules, &overlays("../../base")], |it| drop(it.git("mv rules policies"))),
        PASSES
    );

    let deployed = format!(
        "-- clusters/east/a.yaml\n{}-- clusters/east/inside.yaml{GUARDRAIL}",
        flux("a", "base", "")
    );
    let bootstrap =
        format!("-- clusters/east/self.yaml\n{}", flux("flux-system", "clusters/east", ""));
    assert_eq!(
        verdict(&[BASE, &deployed, &bootstrap], |it| drop(
            it.git("mv clusters/east/inside.yaml .")
        )),
        WIDENS
    );
}

#[test]
fn a_group_of_clusters_is_told_apart() {
    let cluster = |name| {
        format!(
            "-- clusters/prod/{name}/a.yaml\n{}-- clusters/prod/{name}/rules.yaml{GUARDRAIL}",
            flux("a", "base", "")
        )
    };
    let files = [BASE, &cluster("eu"), &cluster("us")];
    assert_eq!(
        Repository::with(&files).services("."),
        ["prod-eu/default/cart", "prod-us/default/cart"]
    );
    assert_eq!(verdict(&files, |it| drop(it.git("rm clusters/prod/us/rules.yaml"))), WIDENS);
}

#[test]
fn a_cluster_that_changes_its_name_by_the_layout_gains_nothing() {
    assert_eq!(
        verdict(&[BASE, &overlays("../../base")], |it| drop(it.git("rm -r overlays/dev"))),
        PASSES
    );
    let own = format!("-- a.yaml\n{}", application("a", "path: base", "name: in-cluster"));
    let other = format!(
        "-- b.yaml\n{}-- b/a.yaml\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}",
        application("b", "path: b", "name: west")
    );
    assert_eq!(verdict(&[BASE, &own], |it| it.write(&other)), PASSES);
}

#[test]
fn argo_cd_labels_namespaces_and_goes_by_the_labels_of_its_secrets() {
    let app = format!(
        "-- a.yaml\n{}  syncPolicy: {{syncOptions: [CreateNamespace=true]}}\n",
        application("a", "path: base", "namespace: shop")
    );
    let labelled = "true], managedNamespaceMetadata: {labels: {exportgate.io/export: auto}}";
    assert_eq!(verdict(&[BASE, &app], |it| it.edit("a.yaml", "true]", labelled)), WIDENS);

    let secret = |name, env| {
        format!(
            "-- {name}.yaml\n{{apiVersion: v1, kind: Secret, stringData: {{name: {name}, server: 'https://{name}.example'}}, metadata: {{name: {name}, labels: {{argocd.argoproj.io/secret-type: cluster, env: {env}}}}}}}\n"
        )
    };
    let set = format!(
        "-- set.yaml\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: a}}\nspec:\n  generators: [{{clusters: {{selector: {{matchLabels: {{env: prod}}}}}}}}]\n  template: {{metadata: {{name: '{{{{name}}}}'}}, spec: {{source: {{repoURL: '{REMOTE}', path: base}}, destination: {{server: '{{{{server}}}}'}}}}}}\n"
    );
    let files = [BASE, &set, &secret("east", "prod"), &secret("west", "dev")];
    assert_eq!(Repository::with(&files).services("."), ["east/default/cart"]);
    assert_eq!(verdict(&files, |it| it.edit("west.yaml", "dev", "prod")), WIDENS);
}

#[test]
fn whatever_shapes_a_part_that_is_not_rendered_counts_and_its_timing_does_not() {
    let inflated = "-- a/kustomization.yaml\nhelmCharts: [{name: redis, repo: 'https://charts.example'}]\nnamespace: a\n";
    let patch = "patches: [{target: {kind: Service}, patch: '- {op: add, path: /spec/type, value: NodePort}'}]\nnamespace";
    let jsonnet = format!(
        "-- a.yaml\n{}-- app/a.jsonnet\nimport '../lib/a.libsonnet'\n-- lib/a.libsonnet\nold\n",
        application("a", "path: app", "name: east")
    );
    let encrypted = format!(
        "-- a.yaml\n{}  valuesFrom: [{{kind: Secret, name: a}}]\n---\n{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, data: {{values.yaml: old}}, sops: {{}}}}\n",
        remote_release("redis", "shop", "https://charts.example", "{}")
    );
    let other = format!(
        "-- clusters/east/a.yaml\n{}",
        flux("a", "./", "interval: 1m\n  sourceRef: {kind: GitRepository, name: other}")
    );
    for (files, file, old, new, expected) in [
        (inflated, "a/kustomization.yaml", "namespace", patch, WIDENS),
        (&jsonnet, "lib/a.libsonnet", "old", "new", WIDENS),
        (&encrypted, "a.yaml", "old", "new", WIDENS),
        (
            &format!("{CHART}-- charts/web/values-prod.yaml\na: old\n"),
            "charts/web/values-prod.yaml",
            "old",
            "new",
            WIDENS,
        ),
        (&other, "clusters/east/a.yaml", "1m", "5m", PASSES),
    ] {
        assert_eq!(verdict(&[files], |it| it.edit(file, old, new)), expected, "{files}");
    }
}

#[test]
fn the_script_gives_the_older_commit_its_submodules() {
    let (module, repository) = (
        Repository::with(&[BASE]),
        Repository::with(&["-- app/kustomization.yaml\nresources: [../vendor/base]\n"]),
    );
    module.commit();
    repository.git(&format!(
        "-c protocol.file.allow=always submodule add {} vendor",
        module.top().display()
    ));
    repository.commit();
    repository.write(&format!("-- more.yaml\n{}", service("more")));
    let mut review = repository.command(exportgate_tests::checkout().join("scripts/review"));
    let outcome = exportgate_tests::kubernetes::Outcome::of(review.arg("--allow=new"), "").unwrap();
    says(&outcome.ok().unwrap(), "1 change, 1 widening, 1 of them allowed");
}
