//! A Flux HelmRelease.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::source::SourceRef;
use crate::repository::gap::{Gap, Result};
use crate::repository::helm::{Chart, Release};
use crate::repository::job::Job;
use crate::repository::json::{Json, merge, parse, printed, without_blanks};
use crate::repository::known::{Neighbours, data_of};
use crate::repository::kustomize;
use crate::repository::object::Object;

pub(in crate::repository) fn render(
    job: &mut Job<'_>,
    deployer: &Object,
    around: Neighbours<'_>,
) -> Result<Vec<Object>> {
    let target = deployer.text("/spec/targetNamespace");
    let namespace =
        target.or(deployer.text("/metadata/namespace")).unwrap_or(job.context.settings.namespace);
    let name =
        target.map_or_else(|| deployer.name().to_owned(), |it| format!("{it}-{}", deployer.name()));
    let mut release =
        Release::new(&shortened(deployer.text("/spec/releaseName").unwrap_or(&name)), namespace);

    // A HelmChart is the same settings as an object of their own.
    let helm_chart =
        around.referred_to(deployer, "/spec/chartRef").filter(|it| it.kind() == "HelmChart");
    let (spec, holder) =
        helm_chart.map_or((deployer.at("/spec/chart/spec"), deployer), |it| (it.at("/spec"), it));
    let chart = chart(job, spec, holder, around);
    if let Chart::Here(tree, folder) = &chart {
        // In a git repository these paths start at its top, and otherwise in the chart.
        let is_packaged = spec.at("/sourceRef/kind") == "HelmRepository";
        for file in spec.texts("/valuesFiles") {
            let file = if is_packaged {
                tree.resolve(folder, file)
            } else {
                tree.resolve_from_root(file)
            }?;
            if tree.on_disk(&file).exists() || !spec.is_true("/ignoreMissingValuesFiles") {
                let (values, writings) = job.settings(tree, &file)?;
                merge(release.defaults.get_or_insert(json!({})), &values);
                release.writings.extend(writings);
            }
        }
    }
    add_values(job, deployer, around, &mut release)?;
    let mut objects = chart.render(job, &release)?;
    for renderer in deployer.list("/spec/postRenderers") {
        let fields = json!({"patches": renderer.at("/kustomize/patches"), "images": renderer.at("/kustomize/images")});
        if !objects.is_empty() {
            objects = kustomize::transform(job, objects, without_blanks(fields))?;
        }
    }
    let changes = [
        deployer.at("/spec/postRenderers"),
        deployer.at("/spec/commonMetadata"),
        spec.at("/valuesFiles"),
    ];
    job.record.gaps = job.record.gaps.drain(..).map(|gap| gap.decided_by(changes)).collect();
    for object in &mut objects {
        object.default_namespace(namespace);
        object.add_metadata("labels", &json!({"app.kubernetes.io/managed-by": "Helm"}));
        super::mark(object, deployer);
    }
    Ok(objects)
}

fn chart(job: &mut Job<'_>, spec: &Value, holder: &Object, around: Neighbours<'_>) -> Chart {
    let reference =
        if spec.is_null() { holder.at("/spec/chartRef") } else { spec.at("/sourceRef") };
    let source = SourceRef::new(reference, holder);
    let name = spec.text("/chart").unwrap_or(".");
    let object = source.object(around);
    match (source.kind, object.and_then(|it| it.text("/spec/url"))) {
        ("HelmRepository", Some(url)) => {
            Chart::from_repository(job, url, name, &printed(spec.at("/version")))
        }
        ("OCIRepository", Some(url)) => {
            let (registry, name) = url.rsplit_once('/').unwrap_or_default();
            let version =
                object.and_then(|it| it.text("/spec/ref/semver").or(it.text("/spec/ref/tag")));
            Chart::from_repository(job, registry, name, version.unwrap_or_default())
        }
        ("HelmRepository", None) => Chart::named(name, Err(source.absent().decided_by(spec))),
        ("OCIRepository" | "HelmChart", _) => Chart::named(source.name, Err(source.absent())),
        _ => Chart::named(name, source.open(job, around, name)),
    }
}

/// Those of ConfigMaps and Secrets in their order, then its own, and last those with a `targetPath`.
fn add_values(
    job: &mut Job<'_>,
    deployer: &Object,
    around: Neighbours<'_>,
    release: &mut Release,
) -> Result<()> {
    for (index, reference) in deployer.list("/spec/valuesFrom").iter().enumerate() {
        let holder = around.referred_to(deployer, &format!("/spec/valuesFrom/{index}"));
        let key = reference.text("/valuesKey").unwrap_or("values.yaml");
        let title =
            format!("{} `{}`", printed(reference.at("/kind")), printed(reference.at("/name")));
        match (
            holder.and_then(data_of).and_then(|mut data| data.remove(key)),
            reference.text("/targetPath"),
        ) {
            (Some(text), Some(path)) => release.flags.push(("--set", format!("{path}={text}"))),
            (Some(text), None) => release.add_values(&parse(&text, &title)?),
            (None, _) => {
                job.record.is_guessed = true;
                let reason =
                    format!("exportgate cannot read its values in {title}, and goes without them");
                job.record.gaps.push(Gap::unsupported(reason).decided_by((
                    reference,
                    holder.map(|it| [it.at("/data"), it.at("/stringData")]),
                )));
            }
        }
        release.writings.extend(holder.into_iter().flat_map(Object::writings));
    }
    release.add_values(deployer.at("/spec/values"));
    release.writings.extend(deployer.writings());
    Ok(())
}

/// Helm takes 53 characters, so Flux ends a longer name with a hash.
fn shortened(name: &str) -> String {
    if name.len() <= 53 {
        name.to_owned()
    } else {
        format!("{name:.40}-{:.12}", format!("{:x}", Sha256::digest(name)))
    }
}
