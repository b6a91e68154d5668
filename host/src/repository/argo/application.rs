//! An Argo CD Application.

use std::path::{Path, PathBuf};

use globset::Glob;
use serde_json::{Value, json};

use crate::repository::checkout::GitPath;
use crate::repository::gap::{Gap, Result};
use crate::repository::helm::{Chart, Release};
use crate::repository::job::Job;
use crate::repository::json::{Json, merge, parse, printed, without_blanks};
use crate::repository::kustomize;
use crate::repository::object::Object;
use crate::repository::tree::{Tree, has_extension, shown};

pub(in crate::repository) fn render(
    job: &mut Job<'_>,
    application: &Object,
) -> Result<Vec<Object>> {
    let dry_source = application.at("/spec/sourceHydrator/drySource");
    let single = [application.at("/spec/source"), dry_source].into_iter().find(|it| !it.is_null());
    let sources = Some(application.list("/spec/sources")).filter(|all| !all.is_empty());
    let sources = sources
        .or(single.map(std::slice::from_ref))
        .ok_or_else(|| Gap::failed("it has no source"))?;
    let mut objects = Vec::new();
    for source in sources
        .iter()
        .filter(|it| it.text("/ref").is_none() || it.text("/path").or(it.text("/chart")).is_some())
    {
        match (Source { application, all: sources, spec: source.clone() }).render(job) {
            Ok(more) => objects.extend(more),
            Err(gap) => {
                job.record.gaps.push(gap.decided_by((source, application.at("/spec/destination"))));
            }
        }
    }
    for object in &mut objects {
        object
            .default_namespace(application.text("/spec/destination/namespace").unwrap_or_default());
        object.deployed_by(application);
    }
    job.record.derived.extend(managed_namespace(application, &objects));
    Ok(objects)
}

/// The Namespace that Argo CD labels, unless the Application has a manifest for it.
fn managed_namespace(application: &Object, objects: &[Object]) -> Option<Object> {
    let name = application.text("/spec/destination/namespace")?;
    let mut metadata =
        application.json.pointer("/spec/syncPolicy/managedNamespaceMetadata")?.clone();
    merge(&mut metadata, &json!({"name": name}));
    let is_made =
        application.texts("/spec/syncPolicy/syncOptions").contains(&"CreateNamespace=true")
            && !objects.iter().any(|it| (it.kind(), it.name()) == ("Namespace", name));
    is_made.then(|| {
        application.makes(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
    })
}

/// One of an Application's sources.
struct Source<'a> {
    application: &'a Object,
    all: &'a [Value],
    spec: Value,
}

impl Source<'_> {
    fn render(mut self, job: &mut Job<'_>) -> Result<Vec<Object>> {
        let (url, path) = (
            self.spec.text("/repoURL").unwrap_or_default(),
            self.spec.text("/path").unwrap_or("."),
        );
        let version = printed(self.spec.at("/targetRevision"));
        let packaged = match (self.spec.text("/chart"), url.starts_with("oci://")) {
            (Some(name), _) => Some((url, name)),
            (None, true) => url.rsplit_once('/'),
            (None, false) => None,
        };
        if let Some((url, name)) = packaged {
            // Argo CD takes an address without a scheme for a registry's.
            let url = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
            return self.chart(job, &Chart::from_repository(job, &url, name, &version));
        }
        let (tree, folder) = match open(job, &self.spec, path) {
            Ok(found) => found,
            absent => return self.chart(job, &Chart::named(path, absent)),
        };
        if job.is_excluded(&tree, &folder) {
            return Ok(Vec::new());
        }
        for name in [
            ".argocd-source.yaml".to_owned(),
            format!(".argocd-source-{}.yaml", self.application.name()),
        ] {
            if tree.on_disk(&folder.join(&name)).is_file() {
                merge(&mut self.spec, &job.settings(&tree, &folder.join(name))?.0);
            }
        }
        let is_set = |tool: &str| !self.spec.at(tool).is_null();
        let is_built = kustomize::file_in(&tree, &folder).is_some()
            && !is_set("/helm")
            && !is_set("/directory");
        if is_set("/plugin") {
            Err(job.cannot_render(
                &tree,
                &folder,
                &format!("a plugin renders `{}`", shown(&folder)),
            ))
        } else if is_built {
            job.renders("the kustomization", &folder);
            kustomize::build(job, &tree, &folder, &kustomization_edit(self.spec.at("/kustomize")))
        } else if is_set("/helm")
            || tree.on_disk(&folder.join("Chart.yaml")).is_file() && !is_set("/directory")
        {
            self.chart(job, &Chart::Here(tree, folder))
        } else {
            directory(job, &tree, &folder, self.spec.at("/directory"))
        }
    }

    fn chart(&self, job: &mut Job<'_>, chart: &Chart) -> Result<Vec<Object>> {
        let helm = self.spec.at("/helm");
        let namespace =
            helm.text("/namespace").or(self.application.text("/spec/destination/namespace"));
        let name = helm.text("/releaseName").unwrap_or(self.application.name());
        let mut release = Release::new(name, namespace.unwrap_or(job.context.settings.namespace));
        for path in helm.texts("/valueFiles") {
            match self.file(job, chart, path) {
                Ok(Some((tree, file))) if tree.on_disk(&file).exists() => {
                    release.add_file(job, &tree, &file)?;
                }
                Ok(None) => {}
                _ if helm.is_true("/ignoreMissingValueFiles") => {}
                Ok(Some(_)) => {
                    return Err(Gap::failed(format!("its value file `{path}` does not exist")));
                }
                Err(gap) => return Err(gap),
            }
        }
        release.add_values(&match helm.at("/valuesObject") {
            Value::Null => parse(helm.text("/values").unwrap_or_default(), "`helm.values`")?,
            values => values.clone(),
        });
        for parameter in helm.list("/parameters") {
            let (name, value) = (printed(parameter.at("/name")), printed(parameter.at("/value")));
            let value = if value.starts_with('{') {
                value
            } else {
                value.replace(r"\,", ",").replace(',', r"\,")
            };
            let flag = if parameter.is_true("/forceString") { "--set-string" } else { "--set" };
            release.flags.push((flag, format!("{name}={}", self.with_environment(&value))));
        }
        for parameter in helm.list("/fileParameters") {
            if let Some((tree, file)) =
                self.file(job, chart, parameter.text("/path").unwrap_or_default())?
            {
                let text = job.text(&tree, &file)?.text;
                release
                    .flags
                    .push(("--set-literal", format!("{}={text}", printed(parameter.at("/name")))));
            }
        }
        release.writings.extend(self.application.writings());
        let objects = chart.render(job, &release)?;
        let settings = (helm, self.spec.at("/kustomize"), self.spec.at("/directory"));
        if matches!(chart, Chart::Absent { .. }) {
            let absent = job.record.gaps.pop().map(|gap| gap.decided_by(settings));
            job.record.gaps.extend(absent);
        }
        Ok(objects)
    }

    /// A file of values: in the chart, at the top of its repository, or in another source by
    /// `$REF/`. None if it is in a chart that is absent.
    fn file(
        &self,
        job: &mut Job<'_>,
        chart: &Chart,
        path: &str,
    ) -> Result<Option<(Tree, PathBuf)>> {
        let path = &self.with_environment(path);
        let referred = path.strip_prefix('$').and_then(|it| it.split_once('/'));
        let source = referred.and_then(|(name, path)| {
            Some((self.all.iter().find(|it| it.at("/ref") == name)?, path))
        });
        match (source, chart) {
            (Some((source, path)), _) => open(job, source, path).map(Some),
            _ if path.contains("://") => {
                Err(Gap::unsupported("its values are at a URL").decided_by(job.content))
            }
            (None, Chart::Absent { .. }) => Ok(None),
            (None, Chart::Here(tree, folder)) => {
                let file = if path.starts_with('/') {
                    tree.resolve_from_root(path)
                } else {
                    tree.resolve(folder, path)
                };
                Ok(Some((tree.clone(), file?)))
            }
        }
    }

    fn with_environment(&self, text: &str) -> String {
        let namespace = self.application.text("/spec/destination/namespace").unwrap_or_default();
        let variables =
            [("ARGOCD_APP_NAMESPACE", namespace), ("ARGOCD_APP_NAME", self.application.name())];
        variables.iter().fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        })
    }
}

/// `source` has a `repoURL`, and a `targetRevision` or a `revision`.
pub(super) fn open(job: &mut Job<'_>, source: &Value, path: &str) -> Result<(Tree, PathBuf)> {
    let revision = source.text("/targetRevision").or(source.text("/revision"));
    job.open(GitPath { url: source.text("/repoURL"), revision, path }, None)
}

/// What Argo CD does with `kustomize edit`.
fn kustomization_edit(options: &Value) -> Value {
    let labels = json!([{
        "pairs": options.at("/commonLabels"),
        "includeSelectors": !options.is_true("/labelWithoutSelector"),
        "includeTemplates": options.is_true("/labelIncludeTemplates"),
    }]);
    let replicas = options.list("/replicas").iter().map(
        |it| json!({"name": it.at("/name"), "count": printed(it.at("/count")).parse::<u32>().ok()}),
    );
    let mut edit = json!({
        "labels": options.get("commonLabels").and(Some(labels)),
        "images": options.texts("/images").into_iter().map(image).collect::<Value>(),
        "replicas": replicas.collect::<Value>(),
    });
    for field in
        ["namespace", "namePrefix", "nameSuffix", "commonAnnotations", "patches", "components"]
    {
        merge(&mut edit, &json!({field: options.get(field)}));
    }
    without_blanks(edit)
}

/// Reads `[NAME=]IMAGE[:TAG|@DIGEST]`.
fn image(text: &str) -> Value {
    let (old, new) = text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((new, ""));
    without_blanks(
        json!({"name": old.unwrap_or(name), "newName": name, "newTag": tag, "digest": digest}),
    )
}

fn directory(
    job: &mut Job<'_>,
    tree: &Tree,
    folder: &Path,
    options: &Value,
) -> Result<Vec<Object>> {
    job.renders("the folder", folder);
    let [include, exclude] =
        ["/include", "/exclude"].map(|it| options.text(it).map(Glob::new).transpose());
    let [include, exclude] =
        [include, exclude].map(|glob| glob.map_err(|error| Gap::failed(error.to_string())));
    let [include, exclude] = [include?, exclude?].map(|glob| glob.map(|it| it.compile_matcher()));
    let mut files = tree.files(folder)?;
    files.retain(|file| {
        let within = file.strip_prefix(folder).unwrap_or(file);
        (options.is_true("/recurse") || within.iter().count() == 1)
            && include.as_ref().is_none_or(|glob| glob.is_match(within))
            && !exclude.as_ref().is_some_and(|glob| glob.is_match(within))
            && !job.is_excluded(tree, file)
    });
    job.claim_all(tree, &files);
    let mut objects = Vec::new();
    for file in files.iter().filter(|file| has_extension(file, &["yaml", "yml", "json"])) {
        let source = job.text(tree, file)?;
        if source.text.contains("apiVersion")
            && !source.text.contains("+argocd:skip-file-rendering")
        {
            objects.extend(job.parse(&source)?.into_iter().filter(Object::is_manifest));
        }
    }
    if files.iter().any(|file| has_extension(file, &["jsonnet"])) {
        let gap = job.cannot_render(tree, folder, &format!("`{}` has Jsonnet", shown(folder)));
        job.record.gaps.push(gap.decided_by(options));
    }
    Ok(objects)
}
