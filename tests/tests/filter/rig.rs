//! Envoy with a rendered bootstrap for `mesh.yaml`, and a backend behind it.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr};

use exportgate_tests::daemon::Port;
use exportgate_tests::envoy::{Backend, Caller, Envoy, Pki, render};
use serde_json::Value;

pub(crate) const EAST: [&str; 2] =
    ["--filename=east=tests/tests/filter/mesh.yaml", "--cluster=east"];

pub(crate) const CART: &str = "cart.shop.svc.cluster.local";
pub(crate) const CART_SNI: &str = "outbound_.80_._.cart.shop.svc.cluster.local";

/// The names that callers may ask for by SNI.
const NAMES: &[&str] = &[CART, CART_SNI, "db.shop.svc.cluster.local", "db.shop", "nothing.shop"];

/// The SPIFFE ID of `NAMESPACE/ACCOUNT@DOMAIN`, whose trust domain is `DOMAIN.example`.
pub(crate) fn spiffe_id(caller: &str) -> String {
    let [namespace, account, domain] = caller.split(['/', '@']).collect::<Vec<_>>()[..] else {
        panic!("`{caller}` is no caller");
    };
    format!("spiffe://{domain}.example/ns/{namespace}/sa/{account}")
}

/// The network filters of a bootstrap.
pub(crate) fn filters(bootstrap: &mut Value) -> &mut Vec<Value> {
    let listener = &mut bootstrap["static_resources"]["listeners"][0];
    listener["filter_chains"][0]["filters"].as_array_mut().unwrap()
}

/// The settings of a bootstrap's HTTP connection manager, or of its TCP proxy.
pub(crate) fn proxy(bootstrap: &mut Value) -> &mut Value {
    &mut filters(bootstrap).last_mut().unwrap()["typed_config"]
}

/// Gives a wasm filter another configuration.
pub(crate) fn configure(filter: &mut Value, config: &impl ToString) {
    filter["typed_config"]["config"]["configuration"]["value"] = config.to_string().into();
}

/// A bootstrap that a test may still change.
pub(crate) struct Plan {
    pub bootstrap: Value,
    pub backend: Backend,
    pub pki: Pki,
    pub port: Port,
}

impl Plan {
    /// Among `flags`, `+tls` stands for the certificates, and `+upstream` for the backend.
    pub(crate) fn new(flags: &str) -> Self {
        Self::with_greeting(flags, "")
    }

    pub(crate) fn with_greeting(flags: &str, greeting: &'static str) -> Self {
        let (backend, pki) = (Backend::start(greeting).unwrap(), Pki::new(NAMES).unwrap());
        let port = Port::reserve().unwrap();
        let expand = |flag| match flag {
            "+tls" => pki.flags().to_vec(),
            "+upstream" => vec![format!("--upstream={}", backend.address)],
            flag => vec![flag.to_owned()],
        };
        let mut flags: Vec<_> = flags.split(' ').flat_map(expand).collect();
        flags.push(format!("--listen={port}"));
        let flags: Vec<_> = flags.iter().map(String::as_str).chain(EAST).collect();
        Self { bootstrap: render("envoy", &flags).unwrap(), backend, pki, port }
    }

    pub(crate) fn start(self) -> Rig {
        let Self { bootstrap, backend, pki, port } = self;
        let address = (Ipv4Addr::LOCALHOST, port.number).into();
        let envoy = Envoy::start(bootstrap).unwrap();
        Rig { envoy, backend, pki, address, read: Cell::new(0), _port: port }
    }
}

pub(crate) struct Rig {
    pub envoy: Envoy,
    pub backend: Backend,
    pub pki: Pki,
    pub address: SocketAddr,
    /// How many entries of the access log the test has read.
    read: Cell<usize>,
    _port: Port,
}

impl Rig {
    pub(crate) fn caller(&self, name: &str) -> Caller {
        self.pki.caller(&spiffe_id(name)).unwrap()
    }

    /// The next entry of the access log.
    pub(crate) fn entry(&self) -> Value {
        let read = self.read.replace(self.read.get() + 1);
        self.envoy.logged(read + 1).unwrap().swap_remove(read)
    }

    /// The reason in the next entry of the access log.
    pub(crate) fn reason(&self) -> String {
        self.entry()["reason"].as_str().unwrap_or("Allowed").to_owned()
    }

    /// Makes a request, and gives the reason once it is seen to fit the response.
    #[track_caller]
    pub(crate) fn get(&self, caller: &Caller, host: &str, headers: &[&str]) -> String {
        let response = caller.connect(self.address).unwrap().get(host, headers).unwrap();
        let reason = self.reason();
        assert_eq!(
            response.status,
            if reason == "Allowed" { 200 } else { 403 },
            "{host}: {reason}"
        );
        reason
    }

    /// Sends a line, and gives the reason once it is seen to fit what came back.
    #[track_caller]
    pub(crate) fn say(&self, caller: &Caller, line: &str) -> String {
        let echo = caller.connect(self.address).unwrap().say(line).unwrap();
        let reason = self.reason();
        assert_eq!(echo.as_deref(), (reason == "Allowed").then_some(line), "{reason}");
        reason
    }
}
