//! Which files a path stands for, and which cluster each of them is in.

use std::fs;

use crate::{Folder, Run, service};

/// Each decided Service, as `CLUSTER/NAMESPACE/NAME`.
fn decided(run: &Run) -> Vec<String> {
    let services = run.json()["services"].take();
    let path = |it: &serde_json::Value| {
        ["cluster", "namespace", "name"].map(|key| it[key].as_str().unwrap()).join("/")
    };
    services.as_array().unwrap().iter().map(path).collect()
}

#[test]
fn a_folder_is_read_whole_and_clusters_folders_are_clusters() {
    let folder = Folder::with(&[
        ("repo/deep/er/all.YML", &service("all")),
        ("repo/prod/clusters/east/apps/a.yaml", &service("a")),
        (
            "repo/clusters/west/b.json",
            r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "b"}}"#,
        ),
        ("repo/clusters/loose.yaml", &service("loose")),
        ("repo/notes.txt", "a: [1"),
        ("repo/._all.yaml", "\0\u{5}\u{16}"),
        ("repo/.git/x.yaml", "a: [1"),
    ]);
    let expected =
        ["east/x/a", "east/x/all", "east/x/loose", "west/x/all", "west/x/b", "west/x/loose"];
    assert_eq!(decided(&folder.run("decide -f repo -n x -o json")), expected);
    assert_eq!(decided(&folder.run("decide -f repo/clusters/west -o json")), ["local/default/b"]);
    assert_eq!(decided(&folder.run("decide -f one=repo/prod -o json")), ["one/default/a"]);
}

#[test]
fn arguments_name_clusters_and_standard_input() {
    let folder = Folder::with(&[("a=b.yaml", &service("a")), ("empty/.keep", "")]);
    let mut decide = folder.command("decide -f a=b.yaml -f east=- -f west=empty -o json");
    let expected = ["east/default/a", "east/default/piped", "west/default/a"];
    assert_eq!(decided(&Run::of(decide.write_stdin(service("piped")))), expected);
    assert!(folder.run("decide -f - -f east=-").stderr.contains("only once"));
    assert!(folder.run("decide -f =empty -f a=b.yaml").stderr.contains("not a cluster name"));
}

#[test]
fn files_that_are_no_manifests_are_listed_on_request_and_can_be_excluded() {
    let folder = Folder::with(&[
        ("a.yaml", &service("a")),
        (".github/workflows/ci.yml", "on: push\nenv:\n  TOKEN: ${{ secrets.TOKEN }}\n"),
        ("chart/templates/b.yaml", &service("{{ .Release.Name }}")),
    ]);
    assert_eq!(folder.run("decide -f .").status, 2);
    assert_eq!(folder.run("decide -f . --exclude templates").stderr, "");
    let listed = folder.run("decide -f . --exclude chart/* -v").stderr;
    assert_eq!(
        listed,
        "passed over .github/workflows/ci.yml: it has no kind that exportgate reads\n"
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_a_broken_one_to_a_manifest_is_an_error() {
    let folder = Folder::with(&[("elsewhere/a.yaml", &service("a")), ("repo/.keep", "")]);
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, folder.0.path().join(name)).unwrap();
    };
    link("../elsewhere", "repo/linked");
    link(".", "repo/loop");
    link("gone", "repo/result");
    assert_eq!(decided(&folder.run("decide -f repo -o json")), ["local/default/a"]);
    link("gone", "repo/guardrail.yaml");
    assert!(folder.run("decide -f repo").stderr.contains("cannot read `repo/guardrail.yaml`"));
}

#[test]
fn more_than_a_gibibyte_is_refused_unread() {
    let folder = Folder::with(&[]);
    fs::File::create(folder.0.path().join("big.yaml")).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(folder.run("decide -f .").stderr.contains("with `big.yaml`, the input is larger than"));
}

#[test]
fn raw_needs_a_program_for_a_kustomization_at_the_top_and_reports_one_further_down() {
    let folder = Folder::with(&[
        ("app/kustomization.yaml", "resources: [a.yaml]"),
        ("app/a.yaml", &service("a")),
    ]);
    let refused = Run::of(folder.command("decide --raw -f app").env("PATH", ""));
    assert!(
        refused.stderr.contains("neither `kustomize` nor `kubectl` is installed"),
        "{}",
        refused.stderr
    );
    let findings = folder.run("check --raw -f . -o json").json();
    assert_eq!(findings["findings"][0]["code"], "unbuilt-kustomization");
    assert_eq!(findings["findings"][0]["file"], "app/kustomization.yaml");
}

#[test]
fn every_answer_comes_with_a_warning_if_the_input_may_not_be_what_was_meant() {
    let other = format!("{}  labels: {{a: b}}\n", service("a"));
    let folder =
        Folder::with(&[("clusters/east/a.yaml", &service("a")), ("clusters/west/a.yaml", &other)]);
    for command in ["decide", "explain default/a", "reach --from default --to default/a"] {
        let Run { status, stderr, .. } = folder.run(&format!("{command} -f clusters"));
        assert_eq!(status, 0);
        assert!(stderr.contains("give `-f` its parent"), "{stderr}");
        assert!(
            stderr.contains("clusters/west/a.yaml:4: Service `default/a` is given twice"),
            "{stderr}"
        );
        assert_eq!(folder.run(&format!("{command} -f .")).stderr, "");
    }
}
