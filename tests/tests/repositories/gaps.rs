//! What is not rendered is counted and named, and never passes for empty.

use exportgate_tests::binary;
use exportgate_tests::kubernetes::Outcome;

use crate::{
    BASE, CHART, GUARDRAIL, Repository, application, flux, remote_release, rows, says, service,
};

fn with_a_remote_chart() -> Repository {
    let redis =
        remote_release("redis", "shop", "https://charts.example", "{service: {type: ClusterIP}}");
    let apps = flux("apps", "base", "") + &flux("charts", "charts", "");
    Repository::with(&[
        BASE,
        &format!("-- charts/redis.yaml\n{redis}-- clusters/east/apps.yaml\n{apps}"),
    ])
}

#[test]
fn every_command_warns_once_with_the_count_and_the_names() {
    let apps = [
        application("other", "repoURL: 'https://git.example/team/other', path: base", "name: east"),
        application("plugin", "path: cue, plugin: {name: cue}", "name: east"),
        application("jsonnet", "path: jsonnet", "name: east"),
        application("cart", "path: base", "name: east"),
    ];
    let files = "-- cue/a.cue\n-- jsonnet/a.jsonnet\n{}\n-- unused/kustomization.yaml\nresources: [../base]\n";
    let repository = Repository::with(&[BASE, files, &format!("-- apps.yaml\n{}", apps.concat())]);
    let warning = "\
warning[not-rendered]: this leaves out 4 parts of the input; `exportgate inputs` tells more
  lies elsewhere, and needs `--fetch`: Application `argocd/other`
  exportgate cannot render all of it: Application `argocd/jsonnet`, `argocd/plugin`
  nothing deploys it: kustomization `unused`
";
    for command in [
        "decide -f .",
        "decide -f . --engine wasm",
        "explain default/cart -f .",
        "reach --from default --to default/cart -f .",
        "check -f . --baseline .",
        "report -f .",
        "diff --old . --new .",
        "render --target kubernetes -f .",
        "inputs -f .",
    ] {
        let Outcome { code, stderr, .. } = repository.run(command);
        assert_eq!((code, &*stderr), (Some(0), warning), "{command}");
    }
    assert_eq!(repository.run("check -f . --deny not-rendered").code, Some(1));
    says(&repository.json("report -f .")["notChecked"].to_string(), "Application `argocd/other`");
    says(&repository.run("decide -f apps.yaml").stderr, "this leaves out 4 parts");
}

#[test]
fn a_part_that_does_not_build_leaves_the_rest_decided_and_stops_render_and_diff() {
    let apps = flux("apps", "base", "") + &flux("rules", "rules", "");
    let repository = Repository::with(&[
        BASE,
        &format!("-- rules/inside.yaml{GUARDRAIL}-- clusters/east/apps.yaml\n{apps}"),
    ]);
    repository.keep_as_old();
    for (fault, words) in [
        ("resources: [inside.yaml, gone.yaml]", "cannot read `rules/gone.yaml`"),
        ("resources: [inside.yaml]\nnamespase: a", "`kustomize build` failed in `rules`"),
        ("resources: [inside.yaml", "invalid YAML"),
        ("resources: [.]", "`kustomize build` failed in `rules`"),
    ] {
        repository.write(&format!("-- rules/kustomization.yaml\n{fault}"));
        assert_eq!(repository.services("."), ["east/default/cart"]);
        says(&repository.run("decide -f .").stderr, words);
        says(&repository.run("check -f .").stdout, words);
        for command in [
            "render --target kubernetes -f .",
            "diff --old ../old --new . --fail-on widening",
            "diff --old . --new ../old",
        ] {
            let Outcome { code, stdout, stderr } = repository.run(command);
            assert_eq!((code, &*stdout), (Some(2), ""), "{command}");
            says(&stderr, "must not pass for an empty one");
        }
        assert_eq!(repository.run("diff --old ../old --new . --fail-on never").code, Some(0));
    }
    assert_eq!(repository.run("render --target kubernetes -f . --exclude rules").code, Some(0));
}

#[test]
fn a_change_to_a_part_that_lies_elsewhere_may_widen() {
    let repository = with_a_remote_chart();
    repository.keep_as_old();
    repository.edit("charts/redis.yaml", "---", "# a comment\n---");
    let same = repository.run("diff --old ../old --new . -o markdown");
    assert_eq!(same.code, Some(0));
    says(&same.stdout, "the same on both sides\\: HelmRelease `shop/redis`");

    repository.edit("charts/redis.yaml", "ClusterIP", "LoadBalancer");
    let diff = "diff --old ../old --new . --fail-on widening";
    assert_eq!(
        rows(&repository.json(diff)["changes"], "{kind} {name} {widens}"),
        ["HelmRelease shop/redis true"]
    );
    assert_eq!(repository.run(diff).code, Some(1));
    assert_eq!(repository.run(&format!("{diff} --allow notRendered")).code, Some(0));
}

#[test]
fn loose_rules_hold_unless_a_change_stops_deploying_them() {
    let repository = Repository::with(&[
        BASE,
        &format!(
            "-- rules/inside.yaml{GUARDRAIL}-- clusters/east/apps.yaml\n{}",
            flux("apps", "base", "")
        ),
    ]);
    assert_eq!(repository.json("decide -f .")["services"][0]["limitedBy"][0], "inside");
    says(&repository.run("decide -f .").stderr, "nothing deploys the rules in `rules/inside.yaml`");

    repository.write(&format!("-- clusters/east/rules.yaml\n{}", flux("rules", "rules", "")));
    repository.keep_as_old();
    repository.git("rm --quiet clusters/east/rules.yaml");
    says(&repository.run("diff --old ../old --new .").stdout, "freedom from guardrail `inside`");
}

#[test]
fn a_missing_program_is_named_with_how_to_get_it() {
    let repository =
        Repository::with(&[BASE, CHART, &format!("-- plain.yaml\n{}", service("plain"))]);
    let without = |folder| {
        Outcome::of(repository.command(binary()).env("PATH", "").args(["decide", "-f", folder]), "")
            .unwrap()
    };
    let partial = without(".");
    says(&partial.stdout, "default/plain");
    says(&partial.stderr, "`helm` is not installed: get it from https://");
    says(&partial.stderr, "neither `kustomize` nor `kubectl` is installed: get one from https://");
    assert_eq!(without("charts").code, Some(2));
}

#[test]
fn a_remote_base_or_dependency_is_left_out_and_the_rest_is_rendered() {
    let repository = Repository::with(&[BASE, CHART]);
    repository.edit(
        "base/kustomization.yaml",
        "cart.yaml",
        "cart.yaml, 'https://git.example/team/other//base?ref=v1'",
    );
    repository.edit("charts/web/Chart.yaml", "name: web", "name: web, dependencies: [{name: redis, version: 1.0.0, repository: 'https://charts.example'}]");
    assert_eq!(repository.services("."), ["local/default/cart", "local/default/web"]);
    assert_eq!(
        repository.gaps("."),
        ["elsewhere chart charts/web", "elsewhere kustomization base"]
    );
}

#[test]
fn a_broken_app_of_apps_is_not_taken_for_one_that_nothing_deploys() {
    let (cart, more) = (
        application("cart", "path: base", "name: east"),
        application("more", "path: more", "name: east"),
    );
    for broken in [
        format!(
            "-- root/kustomization.yaml\nresources: [a.yaml, gone.yaml]\n-- root/a.yaml\n{more}"
        ),
        format!("-- root/a.yaml\n{more}  a: ["),
    ] {
        let repository = Repository::with(&[BASE, &format!("-- cart.yaml\n{cart}{broken}")]);
        assert_eq!(
            repository.run("render --target kubernetes -f . --cluster east").code,
            Some(2),
            "{broken}"
        );
    }
}

#[test]
fn a_misspelled_deployer_does_not_build() {
    let (flux, argo) = (flux("a", "base", ""), application("a", "path: base", "name: east"));
    for (text, kind) in [
        (flux.replace("Kustomization", "Kustomisation"), "Kustomisation flux-system/a"),
        (argo.replace("Application", "application"), "application argocd/a"),
    ] {
        let repository = Repository::with(&[BASE, &format!("-- a.yaml\n{text}")]);
        assert_eq!(repository.gaps("."), [format!("failed {kind}")]);
    }
}
