//! The HTTP connections on which a sidecar has allowed a request, so that it need not judge the next.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Proxy;
use crate::base::Time;

/// Envoy does not tell an HTTP filter that a connection has closed. So each ID has one slot, and a
/// connection that loses its slot to a later one is judged again.
const SLOTS: usize = 1024;
/// Envoy counts its connections from zero, and uses no ID twice.
const NO_CONNECTION: u64 = u64::MAX;

/// They are those of one configuration, since a new one starts with none.
#[derive(Debug)]
pub(super) struct AllowedConnections {
    ids: Box<[AtomicU64]>,
    /// To ask for the ID is a waste under rules that look at each request.
    is_of_use: AtomicBool,
}

impl AllowedConnections {
    pub(super) fn new(is_of_use: bool) -> Self {
        let slots = if is_of_use { SLOTS } else { 0 };
        let ids = (0..slots).map(|_| AtomicU64::new(NO_CONNECTION)).collect();
        Self { ids, is_of_use: is_of_use.into() }
    }

    /// The ID of a request's connection, if it is worth asking for.
    pub(super) fn id(&self, proxy: &dyn Proxy) -> Option<u64> {
        let bytes =
            self.is_of_use.load(Relaxed).then(|| proxy.property(&["connection", "id"]))??;
        Some(u64::from_le_bytes(bytes.try_into().ok()?)).filter(|id| *id != NO_CONNECTION)
    }

    pub(super) fn contains(&self, id: u64) -> bool {
        self.slot(id).is_some_and(|slot| slot.load(Relaxed) == id)
    }

    /// Notes that a request was allowed on the grounds that `witness` has seen.
    pub(super) fn note(&self, id: u64, witness: &Witness<'_>) {
        if witness.may_differ.get() {
            self.is_of_use.store(false, Relaxed);
        } else if let Some(slot) = self.slot(id) {
            slot.store(id, Relaxed);
        }
    }

    fn slot(&self, id: u64) -> Option<&AtomicU64> {
        self.ids.get(usize::try_from(id % SLOTS as u64).ok()?)
    }
}

/// Passes questions on to the proxy, and sees whether the connection's next request could get other answers.
pub(super) struct Witness<'a> {
    proxy: &'a dyn Proxy,
    may_differ: Cell<bool>,
}

impl<'a> Witness<'a> {
    pub(super) fn new(proxy: &'a dyn Proxy) -> Self {
        Self { proxy, may_differ: Cell::new(false) }
    }
}

impl Proxy for Witness<'_> {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        if !matches!(path, ["connection", _] | ["destination", "address"]) {
            self.may_differ.set(true);
        }
        self.proxy.property(path)
    }

    fn header(&self, name: &str) -> Option<Vec<u8>> {
        self.may_differ.set(true);
        self.proxy.header(name)
    }

    fn now(&self) -> Option<Time> {
        self.may_differ.set(true);
        self.proxy.now()
    }

    // The next request would have to set it too.
    fn set_property(&self, key: &str, value: &[u8]) {
        self.may_differ.set(true);
        self.proxy.set_property(key, value);
    }

    fn count(&self, counter: usize) {
        self.proxy.count(counter);
    }
}
