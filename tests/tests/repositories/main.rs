//! Small repositories of each shape, read with the real `kustomize`, `helm` and `git`.

#![cfg(feature = "e2e")]
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    reason = "helpers of tests may panic"
)]

mod argo;
mod changes;
mod fetch;
mod flux;
mod gaps;
mod istio;
mod kubectl;
mod overlays;
mod review;
mod safety;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use exportgate_tests::kubernetes::Outcome;
use exportgate_tests::{binary, checkout};
use serde_json::Value;
use tempfile::TempDir;

/// With exportgate, kustomize, pre-commit and helm before all else.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let [review, kubernetes] = ["review-tools", "kubernetes-tools"].map(|script| {
        Outcome::of(&mut Command::new(checkout().join("scripts").join(script)), "").unwrap().stdout
    });
    let own = binary().parent().unwrap().display().to_string();
    [&own, review.trim(), kubernetes.trim(), &std::env::var("PATH").unwrap()].join(":")
});

const REMOTE: &str = "https://git.example/team/fleet";

/// A chart whose one Service is named after the release.
const CHART: &str = r"
-- charts/web/Chart.yaml
{apiVersion: v2, name: web, version: 1.0.0}
-- charts/web/values.yaml
service:
  type: ClusterIP
  annotations: {}
-- charts/web/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  ports: [{port: 80}]
";

/// A base with the Service `cart`.
const BASE: &str = "
-- base/kustomization.yaml
resources: [cart.yaml]
-- base/cart.yaml
apiVersion: v1
kind: Service
metadata:
  name: cart
spec:
  ports: [{port: 80}]
";

const GUARDRAIL: &str = "
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: inside}
spec:
  limits: {exportTo: ['.'], publishing: [ClusterIP]}
";

fn service(name: &str) -> String {
    format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}}}\n")
}

/// A git repository `fleet`, whose remote is [`REMOTE`], in a folder of its own.
struct Repository(TempDir);

impl Repository {
    /// Each file follows a line `-- PATH`.
    fn with(files: &[&str]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        fs::create_dir(repository.top()).unwrap();
        repository.git("init --quiet --initial-branch=main");
        repository.git(&format!("remote add origin {REMOTE}.git"));
        repository.write(&files.concat());
        repository
    }

    fn top(&self) -> PathBuf {
        self.0.path().join("fleet")
    }

    fn write(&self, files: &str) {
        for file in format!("\n{files}").split("\n-- ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap_or((file, ""));
            let path = self.top().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.top().join(file)).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(self.top().join(file), text.replace(old, new)).unwrap();
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.top()).env_clear().env("PATH", &*PATH).env("HOME", self.0.path());
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@git.example");
        }
        command
    }

    fn git(&self, arguments: &str) -> String {
        Outcome::of(self.command("git").args(arguments.split(' ')), "").unwrap().ok().unwrap()
    }

    fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --quiet --message=change");
        self.git("rev-parse HEAD").trim().to_owned()
    }

    /// Commits all, and leaves a work tree with it in `../old`.
    fn keep_as_old(&self) {
        self.commit();
        self.git("worktree add --quiet --detach ../old");
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(self.command(binary()).args(arguments.split(' ')), "").unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("{arguments} -o json"));
        serde_json::from_str(&outcome.stdout).expect(&outcome.stderr)
    }

    /// Each Service as `CLUSTER/NAMESPACE/NAME`.
    fn services(&self, arguments: &str) -> Vec<String> {
        rows(
            &self.json(&format!("decide -f {arguments}"))["services"],
            "{cluster}/{namespace}/{name}",
        )
    }

    /// Each finding of `check -f .` on what an object asks for, with its place.
    fn findings(&self) -> Vec<String> {
        let answer = self.json("check -f . --ignore not-applied,limited-by-guardrail");
        let mut all = rows(&answer["findings"], "{code} {file}:{line}");
        all.dedup();
        all
    }

    fn gaps(&self, arguments: &str) -> Vec<String> {
        let mut all = rows(
            &self.json(&format!("inputs -f {arguments}"))["notRendered"],
            "{cause} {kind} {name}",
        );
        all.sort();
        all
    }
}

/// `pattern` for each element of `list`, with its fields put in.
fn rows(list: &Value, pattern: &str) -> Vec<String> {
    let row = |element: &Value| {
        element.as_object().unwrap().iter().fold(pattern.to_owned(), |row, (key, value)| {
            row.replace(&format!("{{{key}}}"), value.as_str().unwrap_or(&value.to_string()))
        })
    };
    list.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}

/// A Flux Kustomization in `flux-system`, with `more` in its spec.
fn flux(name: &str, path: &str, more: &str) -> String {
    let source = if more.contains("sourceRef") {
        ""
    } else {
        "sourceRef: {kind: GitRepository, name: flux-system}"
    };
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec:\n  path: {path}\n  {source}\n  {more}\n"
    )
}

/// An Argo CD Application of this repository.
fn application(name: &str, source: &str, destination: &str) -> String {
    let url =
        if source.contains("repoURL") { String::new() } else { format!("repoURL: '{REMOTE}', ") };
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\n\
         spec:\n  source: {{{url}{source}}}\n  destination: {{{destination}}}\n"
    )
}

/// A HelmRelease of a chart in a Helm repository at `url`, with that repository.
fn remote_release(name: &str, namespace: &str, url: &str, values: &str) -> String {
    format!(
        "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\n\
         metadata: {{name: {name}, namespace: {namespace}}}\nspec: {{url: '{url}'}}\n\
         ---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
         metadata: {{name: {name}, namespace: {namespace}}}\nspec:\n  \
         chart: {{spec: {{chart: {name}, version: 1.0.0, sourceRef: {{kind: HelmRepository, name: {name}}}}}}}\n  \
         values: {values}\n"
    )
}
