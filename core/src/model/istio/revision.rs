//! Istio's revisions: which of a cluster's MeshConfigs is the one to follow.

use std::sync::Arc;

use crate::base::{Code, Fault, Finding, Name, Node, listed, quoted};
use crate::model::{
    FromManifest, ISTIO_NAMESPACE, Invalid, Kind, MeshConfig, MeshConfigSource, ObjectHeader,
    Service,
};

/// The revision of an Istio that was installed without one, and the name of the default tag.
pub(super) const DEFAULT: &str = "default";
const REVISION_LABEL: &str = "istio.io/rev";
const TAG_LABEL: &str = "istio.io/tag";

/// The tag `default`, which Istio keeps as a MutatingWebhookConfiguration, a Service or both.
#[derive(Debug)]
pub(crate) struct DefaultTag {
    pub header: ObjectHeader,
    revision: Name,
}

impl FromManifest for DefaultTag {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        Ok(Self { header, revision: label(node, REVISION_LABEL).unwrap_or(DEFAULT).into() })
    }

    fn is_relevant(_: Kind, node: &Node<'_>) -> bool {
        label(node, TAG_LABEL) == Some(DEFAULT)
    }
}

impl DefaultTag {
    /// The name of its Service.
    pub(crate) const SERVICE: &str = "istiod-revision-tag-default";
    /// The name of its webhook, followed by Istio's namespace unless that is `istio-system`.
    const WEBHOOK: &str = "istio-revision-tag-default";

    pub(crate) fn of_service(service: &Service) -> Option<Self> {
        let revision = service.labels.get(REVISION_LABEL)?.into();
        Some(Self { header: service.header.clone(), revision })
    }

    /// Whether it belongs to the Istio that is installed in `namespace`.
    fn is_of(&self, namespace: &str) -> bool {
        if self.header.id.kind == Kind::Service {
            return self.header.namespace() == namespace;
        }
        self.header
            .name()
            .strip_prefix(Self::WEBHOOK)
            .is_none_or(|suffix| suffix.strip_prefix('-').unwrap_or(ISTIO_NAMESPACE) == namespace)
    }
}

fn label<'n>(node: &'n Node<'_>, key: &str) -> Option<&'n str> {
    node.get(&["metadata", "labels", key])?.text()
}

/// The MeshConfig that a cluster's decisions follow, if it has one.
#[derive(Debug, Default)]
pub(crate) struct MeshConfigChoice {
    pub config: Option<Arc<MeshConfig>>,
    /// Says where proxies of other revisions may act otherwise.
    pub warnings: Vec<Finding>,
}

impl MeshConfigChoice {
    /// Chooses the ConfigMap that the ExportMesh names, or else the default revision's MeshConfig.
    pub(crate) fn among(
        (namespace, named): (&str, Option<&str>),
        sources: &[&MeshConfigSource],
        tags: &[&DefaultTag],
    ) -> Result<Self, Arc<Invalid>> {
        let here = || sources.iter().copied().filter(|it| it.header.namespace() == namespace);
        let config_maps = || here().filter(|it| it.header.id.kind == Kind::ConfigMap);
        if let Some(named) = named {
            let found = config_maps().find(|it| **it.header.name() == *named);
            let Some(config) = found.map(valid).transpose()? else { return Ok(Self::default()) };
            let revisions = config_maps().filter(|it| it.revision.is_some());
            let warnings = revisions.filter_map(|other| differs(other, &config)).collect();
            return Ok(Self { config: Some(config), warnings });
        }
        // istiod reads the ConfigMap. An IstioOperator only says what that is to be.
        let operators = || here().filter(|it| it.header.id.kind == Kind::IstioOperator);
        let revisions = first_with_any([
            config_maps().filter(|it| it.revision.is_some()).collect(),
            operators().filter(|it| it.is_written).collect(),
            operators().collect(),
        ]);
        let of_revision = |name: &str| {
            revisions.iter().copied().filter(|it| it.revision.as_deref() == Some(name)).collect()
        };
        // The webhook decides which revision a new pod gets, so it goes before the Service.
        let tags = tags.iter().filter(|tag| tag.is_of(namespace));
        let tag = tags.min_by_key(|tag| tag.header.id.kind == Kind::Service);
        let tagged = tag.map(|tag| of_revision(&tag.revision)).unwrap_or_default();
        let Some(chosen) =
            oldest(&first_with_any([tagged, of_revision(DEFAULT), revisions.clone()]))?
        else {
            return Ok(Self::default());
        };
        let config = valid(chosen)?;
        let stray_tag = tag.filter(|tag| chosen.revision.as_ref() != Some(&tag.revision));
        let warnings = stray_tag.map(|tag| points_elsewhere(tag, chosen)).into_iter();
        let others = revisions.iter().filter_map(|other| differs(other, &config));
        Ok(Self { warnings: warnings.chain(others).collect(), config: Some(config) })
    }
}

fn first_with_any(choices: [Vec<&MeshConfigSource>; 3]) -> Vec<&MeshConfigSource> {
    choices.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

fn valid(source: &MeshConfigSource) -> Result<Arc<MeshConfig>, Arc<Invalid>> {
    source.config.clone().map_err(|faults| Invalid::new(&source.header, &faults).into())
}

/// During an upgrade without a tag, the old revision stays in charge until it is removed. Where
/// the input does not tell which that is, any will do only if all say the same.
fn oldest<'s>(
    sources: &[&'s MeshConfigSource],
) -> Result<Option<&'s MeshConfigSource>, Arc<Invalid>> {
    let are_dated = sources.iter().all(|it| it.created.is_some());
    let earliest = sources.iter().filter_map(|it| it.created.as_ref()).min();
    let is_oldest = |it: &&MeshConfigSource| !are_dated || it.created.as_ref() == earliest;
    let oldest: Vec<_> = sources.iter().copied().filter(is_oldest).collect();
    let [first, .., last] = oldest.as_slice() else { return Ok(oldest.first().copied()) };
    let agrees = |config| oldest.iter().all(|other| differs(other, config).is_none());
    if first.config.as_deref().is_ok_and(agrees) {
        return Ok(Some(first));
    }
    let names = listed(oldest.iter().map(|source| source.header.name()));
    let fault = Fault::new(format!("{names} could each be the MeshConfig, and they differ")).help(
        "add the revision tag `default` to the input, or name a ConfigMap in the ExportMesh's \
         `meshConfig`",
    );
    Err(Invalid::new(&last.header, &[fault]).into())
}

fn differs(other: &MeshConfigSource, chosen: &MeshConfig) -> Option<Finding> {
    let how = match other.config.as_ref().map(|config| config.differences(chosen)) {
        Ok(fields) if fields.is_empty() => return None,
        Ok(fields) => format!("has other {}", listed(fields)),
        Err(_) => "is invalid".to_owned(),
    };
    let (this, that) = (&other.header.id, &chosen.header.id);
    let message = format!("{this} {how}, and exportgate goes by {that} alone");
    let finding = other.header.finding(Code::RevisionsDiffer, message);
    Some(finding.with_related(chosen.header.place(), "this one is followed").with_help(
        "proxies of the other revision may not act as decided: give both the same settings",
    ))
}

fn points_elsewhere(tag: &DefaultTag, chosen: &MeshConfigSource) -> Finding {
    let message = format!(
        "the tag `default` names the revision {}, whose MeshConfig is not in the input, so \
         exportgate goes by {}",
        quoted(&tag.revision),
        chosen.header.id
    );
    tag.header
        .finding(Code::RevisionsDiffer, message)
        .with_help("add that MeshConfig to the input, or let exportgate read it")
}
