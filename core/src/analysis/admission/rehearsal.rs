//! Admission without an API server: what the webhook would say if some manifests were applied.

use serde::{Deserialize, Serialize};

use super::judge::Judgement;
use super::review::{User, Write};
use super::{BroughtObjects, Operation, Response, ReviewResponse, judge_write};
use crate::base::{Error, File, Finding, Name, Node, Related, Source, quoted};
use crate::index::{Cluster, Fleet};
use crate::load::{Found, NearMisses, TypeMeta, misspelt_type, recognize_along_the_path, scan};
use crate::model::{Object, ObjectId};
use crate::policy::Resolver;

/// Writing a rule checks the whole cluster twice.
const MAX_WRITES: usize = 100;

/// Manifests to write, and who writes them where.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rehearsal {
    /// Its cluster may be left out where there is only one.
    source: Source,
    #[serde(default)]
    user: String,
    #[serde(default)]
    groups: Vec<String>,
}

/// What admission would make of some manifests.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct DryRun {
    writes: Vec<Rehearsed>,
    /// The manifests that admission is not asked about, each with why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_judged: Vec<Related>,
    /// The keys that are nearly one that exportgate reads, and are ignored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    near_misses: Vec<Finding>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Rehearsed {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<Name>,
    name: Name,
    #[cfg_attr(test, schemars(with = "String", extend("enum" = ["CREATE", "UPDATE"])))]
    operation: Operation,
    response: Response,
    /// The line of its name.
    line: u32,
    /// The guardrails that the response names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    guardrails: Vec<Related>,
}

/// Judges each manifest in turn. One that is let in is there for the next, as with `kubectl apply`.
pub(crate) fn rehearse(fleet: &Fleet, rehearsal: Rehearsal) -> Result<DryRun, Error> {
    let Rehearsal { source, user, groups } = rehearsal;
    let user = User { username: user, groups: Some(groups) };
    let mut cluster = fleet.one_cluster(source.cluster.as_deref())?.clone();
    let mut run = DryRun::default();
    for new in objects(&source, &cluster.options.default_namespace(), &mut run)? {
        let (id, line) = (new.header().id.clone(), new.header().place().line);
        let write = Write { old: cluster.get(&id), new, user: Some(&user), is_deletion: false };
        let operation = if write.old.is_some() { Operation::Update } else { Operation::Create };
        let judgement = judge_write(fleet, &cluster, &write, None, &mut BroughtObjects::default())?;
        let ReviewResponse { response, .. } =
            ReviewResponse::new("", &user.username, &judgement, false);
        let guardrails = guardrails(&cluster, &id, &judgement);
        if response.allowed {
            cluster.replace(write.new);
        }
        let (kind, namespace, name) = (id.kind.name(), id.namespace, id.name);
        run.writes.push(Rehearsed { kind, namespace, name, operation, response, line, guardrails });
    }
    Ok(run)
}

/// A cluster has the Namespace of every object. Files may lack it, and a guardrail is then assumed to cover it.
fn guardrails(cluster: &Cluster, id: &ObjectId, judgement: &Judgement) -> Vec<Related> {
    let Judgement { refusals, tolerated, warnings, .. } = judgement;
    let remarks = || refusals.iter().chain(tolerated).chain(warnings);
    let named = cluster.guardrails().filter(|guardrail| {
        remarks().any(|remark| remark.guardrail.as_ref() == Some(guardrail.header.name()))
    });
    let told = named.map(|guardrail| {
        let is_assumed =
            |home: &&Name| guardrail.is_assumed_in(Resolver::new(cluster, home).situation());
        let doubt = id.namespace.as_ref().filter(is_assumed).map(|home| {
            let cause = if cluster.in_namespace(home).namespace.is_none() {
                "the input lacks that Namespace, so its labels are unknown"
            } else {
                "the ExportMesh does not declare this cluster, so its labels are unknown"
            };
            format!(" is only assumed to cover `{home}`: {cause}")
        });
        let message =
            format!("guardrail `{}`{}", guardrail.header.name(), doubt.unwrap_or_default());
        Related::new(guardrail.header.place(), message)
    });
    told.collect()
}

/// The objects to write. All else in `source` is noted in `run`.
fn objects(source: &Source, namespace: &Name, run: &mut DryRun) -> Result<Vec<Object>, Error> {
    let (mut objects, mut faults, mut near_misses) =
        (Vec::new(), Vec::new(), NearMisses::default());
    let file = File::of(source);
    scan(source, namespace, |found| {
        let (meta, node, manifest) = match found {
            Found::Manifest(meta, manifest) => (meta, manifest.node, Some(manifest)),
            Found::Other(meta, node) => {
                let manifest = recognize_along_the_path(meta, node, &file, namespace);
                (
                    meta,
                    node,
                    manifest.and_then(Result::ok).filter(|it| it.header.id.kind.is_route()),
                )
            }
            Found::Fault(fault) => return faults.push(*fault),
            Found::List(_) => return,
        };
        run.near_misses.extend(manifest.iter().flat_map(|it| near_misses.find(it)));
        match manifest.and_then(|it| it.to_object()) {
            Some(object) => objects.push(object),
            None => run.not_judged.extend(why_not_judged(meta, node, &file)),
        }
    });
    match objects.len() {
        _ if !faults.is_empty() => Err(Error::from_findings(faults)),
        0 => {
            let help = run.not_judged.first().map_or(
                "write a Service, a Namespace, a ServiceExport, a route, an Istio object or one of exportgate's own",
                |first| &first.message,
            );
            Err(Error::new("there is no manifest of a kind that admission judges").with_help(help))
        }
        1..=MAX_WRITES => Ok(objects),
        count => Err(Error::new(format!("there are {count} manifests; the most is {MAX_WRITES}"))),
    }
}

/// None for an empty document, or for the list around some manifests.
fn why_not_judged(meta: TypeMeta<'_>, node: &Node<'_>, file: &File) -> Option<Related> {
    if let Some(Finding { message, help, place, .. }) = misspelt_type(meta, node, file) {
        return Some(Related::new(place, format!("{message}; {}", help.unwrap_or_default())));
    }
    let message = match meta.kind {
        Some(kind) => format!("the webhook is not asked about the kind {}", quoted(kind)),
        None if node.entries().is_empty() => return None,
        None => "this document has no `kind`".to_owned(),
    };
    Some(Related::new(file.place(node.span_of(&["kind"])), message))
}
