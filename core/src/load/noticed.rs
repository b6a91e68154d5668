//! Which kinds a cluster has that are not judged, and which it may have that were not read.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{File, Name, Node, Source};
use crate::load::{Placement, TypeMeta};
use crate::model::{
    Kind, KindInfo, MANAGED_BY, NOTICED, OTHER_ROUTES, Options, SUBMARINER, UnreadObject,
};

#[derive(Debug, Default)]
pub(crate) struct Noticed {
    /// By the cluster that they were given for, if any.
    kinds: BTreeMap<Option<Name>, BTreeSet<&'static KindInfo>>,
    of_istio: BTreeMap<Option<Name>, Vec<UnreadObject>>,
}

impl Noticed {
    /// Notes a manifest of any kind. A live source says with the API server's own `Status` which
    /// kind it could not list.
    pub(crate) fn note(
        &mut self,
        meta: TypeMeta<'_>,
        node: &Node<'_>,
        source: &Source,
        options: &Options,
    ) {
        let kind = Self::kind_of(meta, node, source, options);
        let object = of_istio(meta, node, source, options);
        if kind.is_none() && object.is_none() {
            return;
        }
        let placed = Placement::of(node, source).map(|it| it.clusters).unwrap_or_default();
        let everywhere = placed.is_empty().then_some(None);
        for cluster in placed.into_iter().map(Some).chain(everywhere) {
            self.kinds.entry(cluster.clone()).or_default().extend(kind);
            self.of_istio.entry(cluster).or_default().extend(object.clone());
        }
    }

    pub(crate) fn unread_in(&self, name: &Name) -> Vec<UnreadObject> {
        let scopes = [None, Some(name.clone())];
        scopes.iter().filter_map(|scope| self.of_istio.get(scope)).flatten().cloned().collect()
    }

    fn kind_of(
        meta: TypeMeta<'_>,
        node: &Node<'_>,
        source: &Source,
        options: &Options,
    ) -> Option<&'static KindInfo> {
        let group = meta.api_version?.split_once('/').map_or("", |(group, _)| group);
        match (group, meta.kind?) {
            ("", "Status") if source.live => {
                let group = node.text_at(&["details", "group"]).unwrap_or_default();
                let plural = node.text_at(&["details", "kind"])?;
                // What was not listed does not show that Submariner is there.
                let mut kinds = KindInfo::all().filter(|_| group != SUBMARINER);
                kinds.find(|kind| kind.plural == plural && kind.groups.contains(&group))
            }
            ("", "Pod") if !options.pods => Some(Kind::Pod.info()),
            // The filter judges as `reach` does.
            (_, "WasmPlugin")
                if node.text_at(&["metadata", "labels", MANAGED_BY.0]) == Some(MANAGED_BY.1) =>
            {
                None
            }
            (_, name) => {
                let mut kinds = NOTICED.iter().chain(OTHER_ROUTES);
                kinds.find(|kind| kind.name == name && kind.groups.contains(&group))
            }
        }
    }

    pub(crate) fn in_cluster(&self, name: &Name) -> BTreeSet<&'static KindInfo> {
        let scopes = [None, Some(name.clone())];
        scopes.iter().filter_map(|scope| self.kinds.get(scope)).flatten().copied().collect()
    }
}

fn of_istio(
    meta: TypeMeta<'_>,
    node: &Node<'_>,
    source: &Source,
    options: &Options,
) -> Option<UnreadObject> {
    let (group, _) = meta.api_version?.split_once('/')?;
    let is_read = |kind: &&str| Kind::named(kind).is_some_and(|kind| kind.read_as().is_some());
    let kind = meta.kind.filter(|kind| group.ends_with(".istio.io") && !is_read(kind))?;
    let namespace = node.text_at(&["metadata", "namespace"]).map(Name::from);
    Some(UnreadObject {
        kind: kind.into(),
        namespace: namespace.unwrap_or_else(|| options.default_namespace()),
        name: node.text_at(&["metadata", "name"])?.into(),
        place: File::of(source).place(node.span_of(&["metadata", "name"])),
    })
}
