//! The part of a cluster's index that has Istio's policies for calls, the Gateways and the routes.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::Name;
use crate::model::{
    AuthorizationPolicy, Gateway, Kind, Networking, Object, ObjectId, Parent, PeerAuthentication,
    ReferenceGrant, Route, Service, Sidecar, host,
};

/// Like Pods, these objects make no namespace known, since that would change decisions.
#[derive(Clone, Debug, Default)]
pub(crate) struct TrafficIndex {
    /// By namespace.
    objects: BTreeMap<Name, BTreeMap<ObjectId, Object>>,
    /// By the namespace and name of a Service: the routes and VirtualServices that name it.
    naming: BTreeMap<(Name, Name), BTreeSet<ObjectId>>,
    /// By the namespace and name of a VirtualService: those that delegate to it.
    delegating: BTreeMap<(Name, Name), BTreeSet<ObjectId>>,
    /// By the namespace and name of a Service: the ExternalName Services that may stand for it.
    aliases: BTreeMap<(Name, Name), BTreeSet<ObjectId>>,
}

macro_rules! of_type {
    ($($name:ident: $variant:ident($type:ty);)+) => {$(
        pub(crate) fn $name(&self, namespace: &str) -> impl Iterator<Item = &$type> + use<'_> {
            let objects = self.objects.get(namespace).into_iter().flat_map(BTreeMap::values);
            objects.filter_map(|it| if let Object::$variant(it) = it { Some(&**it) } else { None })
        }
    )+};
}

impl TrafficIndex {
    of_type! {
        sidecars: Sidecar(Sidecar);
        peer_authentications: PeerAuthentication(PeerAuthentication);
        authorization_policies: Authorization(AuthorizationPolicy);
        grants: Grant(ReferenceGrant);
        routes_in: Route(Route);
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flat_map(BTreeMap::values)
    }

    pub(crate) fn gateways(&self) -> impl Iterator<Item = &Gateway> {
        self.all().filter_map(|it| if let Object::Gateway(it) = it { Some(&**it) } else { None })
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = &Route> {
        self.all().filter_map(|it| if let Object::Route(it) = it { Some(&**it) } else { None })
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.get(id.home())?.get(id)
    }

    pub(crate) fn gateway(
        &self,
        group: &'static str,
        namespace: &str,
        name: &str,
    ) -> Option<&Gateway> {
        let (namespace, name) = (Some(namespace.into()), name.into());
        let found = self.get(&ObjectId { kind: Kind::Gateway, group, namespace, name })?;
        if let Object::Gateway(gateway) = found { Some(gateway) } else { None }
    }

    pub(crate) fn aliases_of(
        &self,
        service: &ObjectId,
    ) -> impl Iterator<Item = &ObjectId> + use<'_> {
        self.aliases.get(&(service.home().clone(), service.name.clone())).into_iter().flatten()
    }

    /// Notes that a Service comes or goes.
    pub(super) fn note_alias(&mut self, service: &Service, is_present: bool) {
        let target = service.external_name.as_ref().and_then(|it| host::resolved(&it.value));
        let target = target.map(|(namespace, name)| (namespace.into(), name.into()));
        link(&mut self.aliases, target.into_iter(), &service.header.id, is_present);
    }

    /// The routes and VirtualServices that take calls to a Service, or send calls to it.
    pub(crate) fn naming(
        &self,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = &ObjectId> + use<'_> {
        let is_worth_a_key = !self.naming.is_empty();
        let found = is_worth_a_key.then(|| self.naming.get(&(namespace.into(), name.into())));
        found.flatten().into_iter().flatten()
    }

    pub(crate) fn delegating_to(
        &self,
        delegate: &ObjectId,
    ) -> impl Iterator<Item = &ObjectId> + use<'_> {
        self.delegating.get(&(delegate.home().clone(), delegate.name.clone())).into_iter().flatten()
    }

    pub(super) fn add(&mut self, object: Object) {
        let id = object.header().id.clone();
        if let Object::Route(route) = &object {
            link(&mut self.naming, services_of_route(route), &id, true);
        }
        self.objects.entry(id.home().clone()).or_default().insert(id, object);
    }

    pub(super) fn remove(&mut self, id: &ObjectId) {
        let Some(objects) = self.objects.get_mut(id.home()) else { return };
        if let Some(Object::Route(route)) = objects.remove(id) {
            link(&mut self.naming, services_of_route(&route), id, false);
        }
        if objects.is_empty() {
            self.objects.remove(id.home());
        }
    }

    /// Notes that a VirtualService comes or goes.
    pub(super) fn note(&mut self, object: &Networking, is_present: bool) {
        let Some(routing) = &object.virtual_service else { return };
        let (id, home) = (&object.header.id, object.header.namespace());
        let hosts = object.hosts.iter().chain(routing.destinations.iter().map(|it| &it.host));
        let services = hosts.filter_map(|name| host::service(name, home));
        let services = services.map(|(namespace, name)| (namespace.into(), name.into()));
        link(&mut self.naming, services, id, is_present);
        link(&mut self.delegating, routing.delegates.iter().cloned(), id, is_present);
    }
}

fn services_of_route(route: &Route) -> impl Iterator<Item = (Name, Name)> {
    let parents = route.parents.iter().filter_map(|parent| match parent {
        Parent::Service(namespace, name) => Some((namespace.clone(), name.clone())),
        Parent::Entry(_) | Parent::PossibleEntry(_) => None,
    });
    parents.chain(route.backends.iter().map(|it| (it.namespace.clone(), it.name.clone())))
}

fn link(
    links: &mut BTreeMap<(Name, Name), BTreeSet<ObjectId>>,
    targets: impl Iterator<Item = (Name, Name)>,
    from: &ObjectId,
    is_present: bool,
) {
    for target in targets {
        if is_present {
            links.entry(target).or_default().insert(from.clone());
        } else if links.get_mut(&target).is_some_and(|ids| ids.remove(from) && ids.is_empty()) {
            links.remove(&target);
        }
    }
}
