//! A repository leads to nothing outside itself: no file, no server and no plugin.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::{BASE, CHART, Repository, application, flux, remote_release, says, service};

#[test]
fn no_path_leads_outside() {
    let kustomization = |text: &str| format!("-- app/kustomization.yaml\n{text}\n");
    let chart = |helm: &str| {
        format!(
            "{CHART}-- app.yaml\n{}",
            application("a", &format!("path: charts/web, helm: {{{helm}}}"), "name: east")
        )
    };
    for files in [
        kustomization("resources: [../../outside]"),
        kustomization("Resources: [../../outside/a.yaml]"),
        kustomization("resources: [OUTSIDE/a.yaml]"),
        kustomization("resources: [link]"),
        kustomization("resources: ['file://OUTSIDE']"),
        kustomization("configMapGenerator: [{name: a, files: [key=../.git/config]}]"),
        kustomization(
            "generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [OUTSIDE/a.yaml]}']",
        ),
        kustomization("helmGlobals: {chartHome: ../..}\nhelmCharts: [{name: outside}]"),
        format!("-- clusters/east/a.yaml\n{}", flux("a", "../outside", "")),
        format!("-- clusters/east/a.yaml\n{}", flux("a", "app/link", "")),
        format!("-- clusters/east/a.yaml\n{}", flux("a", "app", "")),
        format!("-- app.yaml\n{}", application("a", "path: ../outside", "name: east")),
        chart("valueFiles: [../../../outside/a.yaml]"),
        chart("fileParameters: [{name: a, path: ../../../outside/a.yaml}]"),
        "-- app/Chart.yaml\n{apiVersion: v2, name: a, version: 1.0.0}\n".to_owned(),
        CHART.replace(
            "name: web",
            "name: web, dependencies: [{name: a, repository: 'file://../../../outside'}]",
        ),
    ] {
        let repository =
            Repository::with(&[&format!("-- own.yaml\n{}-- app/.keep\n", service("own"))]);
        let outside = repository.0.path().join("outside");
        repository.write(&format!(
            "-- ../outside/a.yaml\n{}-- ../outside/kustomization.yaml\nresources: [a.yaml]",
            service("stolen")
        ));
        repository.write(&files.replace("OUTSIDE", &outside.display().to_string()));
        if files.contains("link") || files.contains("path: app\n") || files.contains("app/Chart") {
            symlink(&outside, repository.top().join("app/link")).unwrap();
        }
        for flags in ["", " --fetch"] {
            let outcome = repository.run(&format!("decide -f .{flags}"));
            assert!(!outcome.stdout.contains("stolen"), "{files}");
            assert!(
                outcome.stderr.contains("leads outside the repository"),
                "{files}: {outcome:?}"
            );
        }
        assert_eq!(repository.run("render --target kubernetes -f .").code, Some(2), "{files}");
    }
}

#[test]
fn nothing_is_fetched_unasked() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let repository = Repository::with(&[
        CHART,
        &format!("-- charts/web/values.schema.json\n{{\"$ref\": \"{url}/schema.json\"}}\n"),
        &format!(
            "-- a/kustomization.yaml\nresources: ['{url}/a.yaml', '{url}/team/other.git//base']\n"
        ),
        &format!("-- b/kustomization.yaml\nPatches: [{{Path: '{url}/patch.yaml'}}]\n"),
        &format!("-- c/kustomization.yaml\nhelmCharts: [{{name: redis, repo: '{url}'}}]\n"),
        &format!(
            "-- d/kustomization.yaml\ntransformers: ['{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: a}}, path: \"{url}/a\"}}']\n"
        ),
        &format!("-- e/a.yaml\n{}", remote_release("redis", "shop", &url, "{}")),
        &format!(
            "-- f/a.yaml\n{}",
            application("a", &format!("repoURL: '{url}/team/other', path: base"), "namespace: a")
        ),
    ]);
    assert_eq!(repository.services("."), ["local/default/web"]);
    assert_eq!(repository.gaps(".").iter().filter(|it| it.starts_with("elsewhere")).count(), 7);
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn no_plugin_runs() {
    let plugin = "-- base/plugin.yaml\napiVersion: example.com/v1\nkind: Secrets\n\
                  metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ./run}'}}\n";
    let repository = Repository::with(&[BASE, plugin, &format!("-- own.yaml\n{}", service("own"))]);
    let mark = repository.0.path().join("ran");
    repository.write(&format!("-- base/run\n#!/bin/sh\ntouch {}", mark.display()));
    fs::set_permissions(repository.top().join("base/run"), PermissionsExt::from_mode(0o755))
        .unwrap();
    // Without a generator's objects the others are still right, and without a transformer they are not.
    for (field, count) in [("generators", 2), ("transformers", 1)] {
        repository.write(&format!(
            "-- base/kustomization.yaml\nresources: [cart.yaml]\n{field}: [plugin.yaml]"
        ));
        assert_eq!(repository.services(". --fetch").len(), count);
        says(&repository.run("inputs -f .").stdout, "`base` uses the plugin `Secrets`");
    }
    assert!(!mark.exists());
}

#[test]
fn what_includes_itself_ends_with_a_reason() {
    for (files, words) in [
        ("-- a/kustomization.yaml\nresources: [../b]\n-- b/kustomization.yaml\nresources: [../a]\n".to_owned(), "cycle"),
        ("-- a/kustomization.yaml\ntransformers: [.]\n".to_owned(), "includes itself"),
        (CHART.replace("name: web", "name: web, dependencies: [{name: web, repository: 'file://.'}]"), "depends on itself"),
    ] {
        says(&Repository::with(&[&files]).run("decide -f .").stderr, words);
    }
}
