//! The filter in the listeners that istiod makes for sidecars and for an east-west gateway.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::envoy::{Backend, Connection, Pki};
use exportgate_tests::istio::Member::{Primary, Remote};
use exportgate_tests::istio::Proxy;
use serde_json::{Value, json};

use crate::listeners::{Configuration, Running};
use crate::manifests::{istio, mesh_config, namespace, object, policy, service, with};
use crate::plugins::{files, identity, mesh_with_filter, usual_settings};
use crate::security::security;
use crate::stage::Stage;

const CART_SNI: &str = "outbound_.80_._.cart.shop.svc.cluster.local";
const DB_SNI: &str = "outbound_.5432_._.primary.shop.svc.cluster.local";

/// The ports of a pod, each with a server behind it.
struct Pod {
    http: Backend,
    tcp: Backend,
    undeclared: Backend,
    /// No Service leads to these two.
    scraped: Backend,
    unlisted: Backend,
}

struct Scene {
    stage: Stage,
    pki: Pki,
    pod: Pod,
}

#[test]
fn the_filter_guards_a_primary_and_its_remote() -> Result<()> {
    let server = || Backend::start("");
    let mut scene = Scene {
        stage: Stage::start(&[Primary("east"), Remote("west")], &[])?,
        pki: files(&[CART_SNI, DB_SNI])?,
        pod: Pod {
            http: server()?,
            tcp: server()?,
            undeclared: server()?,
            scraped: server()?,
            unlisted: server()?,
        },
    };
    scene.deploy(&json!({"exemptPorts": [scene.pod.scraped.address.port()]}))?;
    scene.a_sidecar_judges_each_protocol()?;
    scene.a_service_follows_a_label_that_changes_at_run_time()?;
    scene.a_remotes_sidecar_has_its_own_clusters_rules()?;
    scene.the_east_west_gateway_refuses_what_is_not_exported()?;
    scene.the_east_west_gateway_gets_no_authorization_policy()?;
    scene.an_audit_refuses_nothing_and_fails_open()?;
    scene.after_a_trap_only_fail_reload_lets_calls_in_again()
}

impl Scene {
    fn deploy(&mut self, filter: &Value) -> Result<()> {
        let to = |name, port: u16, pod: &Backend| json!({"name": name, "port": port, "targetPort": pod.address.port()});
        let Pod { http, tcp, undeclared, .. } = &self.pod;
        let shop = |name: &str, selector: Value, ports: Value| {
            object(
                "v1",
                "Service",
                &format!("shop/{name}"),
                &json!({"selector": selector, "ports": ports}),
            )
        };
        let ports =
            json!([to("http", 80, http), to("tcp", 3306, tcp), to("admin", 9000, undeclared)]);
        let labels = json!({"app": "crossing"});
        let mut gateway = service("edge/gateway");
        gateway["spec"] = json!({"selector": labels, "ports": [{"name": "tls", "port": 15443}]});
        let server = json!({
            "port": {"number": 15443, "name": "tls", "protocol": "TLS"},
            "tls": {"mode": "AUTO_PASSTHROUGH"},
            "hosts": ["*.local"],
        });
        let clusters = [
            json!({"gateway": {"namespace": "edge", "selector": labels}}),
            json!({"controlPlane": "east"}),
        ];
        let both = [
            namespace("shop", &json!({})),
            namespace("edge", &json!({})),
            mesh_with_filter(&self.pki, "Istio", filter, &clusters),
            policy(
                "shop/default",
                &json!({"consumers": [{"namespaceSelector": {"names": ["web"]}}]}),
            ),
            policy(
                "shop/db",
                &json!({"serviceSelector": {"names": ["primary", "stock"]}, "export": "Never"}),
            ),
        ];
        let east = vec![
            mesh_config(&usual_settings()),
            shop("cart", json!({"app": "cart"}), ports),
            shop(
                "primary",
                json!({"app": "db", "role": "primary"}),
                json!([to("tcp", 5432, tcp), to("admin", 9000, undeclared)]),
            ),
            gateway,
            istio(
                "Gateway",
                "edge/cross-network",
                &json!({"selector": labels, "servers": [server]}),
            ),
        ];
        let west = vec![shop("stock", json!({"app": "stock"}), json!([to("http", 80, http)]))];
        self.stage.set(&["shop"], |name| {
            [&both[..], if name == "east" { &east } else { &west }].concat()
        })?;
        self.stage.apply_plugins()?;
        self.stage.settle()
    }

    /// Every inbound chain has the network plugin, and every inbound HTTP chain the other one too.
    fn sidecar(&self, proxy: &Proxy, words: &str, policy: &str) -> Result<Configuration> {
        self.stage.await_chains(proxy, words, |chain| {
            let is_inbound =
                chain.listener == "virtualInbound" && !chain.name.ends_with("blackhole");
            let plugins = [("tcp", is_inbound), ("http", is_inbound && chain.is_http)];
            plugins
                .iter()
                .filter(|it| it.1)
                .map(|it| format!("sidecar-{} {policy}", it.0))
                .collect()
        })
    }

    fn run_sidecar(&self, proxy: &Proxy, words: &str, policy: &str) -> Result<Running> {
        self.sidecar(proxy, words, policy)?.run("virtualInbound", &self.pki, &self.pod.http)
    }

    /// As the sidecar of `caller` would connect, which names the protocol in its ALPN.
    fn dial(
        &self,
        proxy: &Running,
        caller: &str,
        port: &Backend,
        alpn: &str,
    ) -> Result<Connection> {
        let caller = self.pki.caller(&identity(caller))?.offering(&[alpn, "http/1.1"]);
        caller
            .proxied((Ipv4Addr::LOCALHOST, 40000).into(), port.address)
            .connect(proxy.port.to_string())
    }

    fn status(&self, proxy: &Running, caller: &str, port: &Backend) -> Result<u16> {
        Ok(self.dial(proxy, caller, port, "istio-http/1.1")?.get("any", &[])?.status)
    }

    fn is_echoed(&self, proxy: &Running, caller: &str, port: &Backend) -> Result<bool> {
        Ok(self.dial(proxy, caller, port, "istio")?.say(caller)?.is_some())
    }

    fn a_sidecar_judges_each_protocol(&self) -> Result<()> {
        let Pod { http, tcp, undeclared, scraped, unlisted } = &self.pod;
        let sidecar = self.run_sidecar(&cart(), "cart.shop", "FAIL_CLOSED")?;
        assert_eq!(Vec::from_iter(&sidecar.left_out), ["istio.metadata_exchange", "istio.stats"]);
        for (port, web, pay) in [(http, 200, 403), (undeclared, 200, 403), (scraped, 200, 200)] {
            assert_eq!(self.status(&sidecar, "web@west", port)?, web);
            assert_eq!(self.status(&sidecar, "pay@west", port)?, pay);
        }
        for (port, web) in [(tcp, true), (undeclared, true), (unlisted, false)] {
            assert_eq!(self.is_echoed(&sidecar, "web@west", port)?, web);
            assert!(!self.is_echoed(&sidecar, "pay@west", port)?);
            assert!(!port.received().contains("pay@west"));
        }
        // Each call was judged once, by one of the two plugins.
        assert_eq!(sidecar.envoy.counter("exportgate.allowed")?, 4);
        assert_eq!(sidecar.envoy.counter("exportgate.refused.NoConsumerMatch")?, 4);
        assert_eq!(sidecar.envoy.counter("exportgate.refused.NoPort")?, 2);
        Ok(())
    }

    /// The proxy goes on giving the labels that its pod had at first.
    fn a_service_follows_a_label_that_changes_at_run_time(&self) -> Result<()> {
        let (server, labels) =
            (&self.stage.clusters[0].server, json!({"app": "db", "role": "replica"}));
        let spec = json!({"containers": [{"name": "db", "image": "db"}]});
        let pod = with(object("v1", "Pod", "shop/db-1", &spec), "labels", &labels);
        server.apply_all(&[
            object("v1", "ServiceAccount", "shop/default", &Value::Null),
            pod.clone(),
        ])?;
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let status =
            json!({"status": {"phase": "Running", "podIP": "10.1.0.60", "conditions": ready}});
        let patch =
            ["patch", "pod/db-1", "-n", "shop", "--subresource=status", "-p", &status.to_string()];
        server.admin().kubectl(&patch)?.ok()?;
        let proxy = Proxy::new("sidecar", "east", "shop/db-1", "10.1.0.60", &labels);
        let replica = self.run_sidecar(&proxy, "exportgate", "FAIL_CLOSED")?;
        assert!(!self.is_echoed(&replica, "web@east", &self.pod.tcp)?);

        server.apply_all(&[with(pod, "labels", &json!({"app": "db", "role": "primary"}))])?;
        let inbound = format!("inbound|{}||", self.pod.tcp.address.port());
        let primary = self.run_sidecar(&proxy, &inbound, "FAIL_CLOSED")?;
        for (caller, is_allowed) in [("web@east", true), ("pay@east", false), ("web@west", false)] {
            assert_eq!(self.is_echoed(&primary, caller, &self.pod.tcp)?, is_allowed, "{caller}");
            let status = self.status(&primary, caller, &self.pod.undeclared)?;
            assert_eq!(status, if is_allowed { 200 } else { 403 }, "{caller}");
        }
        Ok(())
    }

    /// Only `west` has the Service, and does not export it.
    fn a_remotes_sidecar_has_its_own_clusters_rules(&self) -> Result<()> {
        let proxy =
            Proxy::new("sidecar", "west", "shop/stock-0", "10.2.0.50", &json!({"app": "stock"}));
        let sidecar = self.run_sidecar(&proxy, "stock.shop", "FAIL_CLOSED")?;
        for (caller, status) in [("web@west", 200), ("pay@west", 403), ("web@east", 403)] {
            assert_eq!(self.status(&sidecar, caller, &self.pod.http)?, status, "{caller}");
        }
        assert_eq!(sidecar.envoy.counter("exportgate.refused.NotExported")?, 1);
        Ok(())
    }

    fn gateway(&self, policy: &str) -> Result<Configuration> {
        let proxy = Proxy::new(
            "router",
            "east",
            "edge/gateway-0",
            "10.1.0.51",
            &json!({"app": "crossing"}),
        );
        self.stage.await_chains(&proxy, DB_SNI, |_| vec![format!("passthrough {policy}")])
    }

    fn the_east_west_gateway_refuses_what_is_not_exported(&self) -> Result<()> {
        let behind = Backend::start("")?;
        let gateway = self.gateway("FAIL_CLOSED")?.run("0.0.0.0_15443", &self.pki, &behind)?;
        assert_eq!(Vec::from_iter(&gateway.left_out), ["istio.stats"]);
        let caller = self.pki.caller(&identity("web@west"))?.offering(&["istio"]);
        for name in [DB_SNI, CART_SNI] {
            // The server behind the gateway speaks no TLS, so no handshake ends well.
            let answer = caller.asking_for(name).connect(gateway.port.to_string())?.say("hello");
            assert!(!matches!(answer, Ok(Some(_))));
        }
        let received = behind.received_in_the_end()?;
        assert!(received.contains(CART_SNI) && !received.contains(DB_SNI));
        assert_eq!(gateway.envoy.counter("exportgate.refused.NotExported")?, 1);
        Ok(())
    }

    /// A sidecar beside it shows that istiod has read the policy.
    fn the_east_west_gateway_gets_no_authorization_policy(&self) -> Result<()> {
        let rules = json!([{"from": [{"source": {"namespaces": ["web"]}}]}]);
        let policy = [security("AuthorizationPolicy", "edge/web", &json!({"rules": rules}))];
        self.stage.clusters[0].server.apply_all(&policy)?;
        let (name, beside) = ("ns[edge]-policy[web]", Proxy::sidecar("east", "edge"));
        eventually("a sidecar has the policy", || {
            ensure!(Configuration::of(self.stage.istiod("east")?, &beside)?.mentions(name));
            Ok(())
        })?;
        assert!(!self.gateway("FAIL_CLOSED")?.mentions(name));
        self.stage.clusters[0].server.delete_all(&policy)
    }

    fn an_audit_refuses_nothing_and_fails_open(&mut self) -> Result<()> {
        self.deploy(&json!({"audit": true, "failStrategy": "FAIL_RELOAD"}))?;
        self.gateway("FAIL_OPEN")?;
        let sidecar = self.run_sidecar(&cart(), "cart.shop", "FAIL_OPEN")?;
        assert_eq!(self.status(&sidecar, "pay@west", &self.pod.http)?, 200);
        assert_eq!(sidecar.envoy.counter("exportgate.audited.NoConsumerMatch")?, 1);
        Ok(())
    }

    /// The filter has no known way to trap, so another module stands in for it.
    fn after_a_trap_only_fail_reload_lets_calls_in_again(&mut self) -> Result<()> {
        let module = self.pki.file("trapping.wasm");
        fs::write(&module, wat::parse_str(TRAPS_ON_MUCH_DATA)?)?;
        for (strategy, policy) in [("FAIL_CLOSE", "FAIL_CLOSED"), ("FAIL_RELOAD", "FAIL_RELOAD")] {
            self.deploy(
                &json!({"url": format!("file://{}", module.display()), "failStrategy": strategy}),
            )?;
            self.gateway(policy)?;
            let sidecar = self.run_sidecar(&cart(), "trapping.wasm", policy)?;
            let is_echoed = || self.is_echoed(&sidecar, "web@west", &self.pod.tcp);
            assert!(is_echoed()?);
            let much = "x".repeat(500);
            assert_eq!(self.dial(&sidecar, "web@west", &self.pod.tcp, "istio")?.say(&much)?, None);
            if strategy == "FAIL_CLOSE" {
                assert!(!is_echoed()?);
                continue;
            }
            eventually("the module runs again", || {
                ensure!(is_echoed()?, "{}", sidecar.envoy.process.log());
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn cart() -> Proxy {
    Proxy::new("sidecar", "east", "shop/cart-0", "10.1.0.50", &json!({"app": "cart"}))
}

const TRAPS_ON_MUCH_DATA: &str = r#"(module
  (memory (export "memory") 1)
  (func (export "proxy_abi_version_0_2_1"))
  (func (export "proxy_on_memory_allocate") (param i32) (result i32) (i32.const 1024))
  (func (export "proxy_on_downstream_data") (param i32 i32 i32) (result i32)
    (if (i32.gt_u (local.get 1) (i32.const 400)) (then unreachable))
    (i32.const 0)))"#;
