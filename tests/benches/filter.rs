//! Envoy's CPU time for one request: with no filter, an empty wasm filter, ours, and its own RBAC.
//!
//! One Envoy has a listener for each. They take turns in short rounds, so that whatever else the
//! machine does falls on all alike. Requests come over mTLS, and go on to a backend.

#![expect(clippy::indexing_slicing, reason = "a rendered bootstrap has these fields")]

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use exportgate_tests::checkout;
use exportgate_tests::daemon::Port;
use exportgate_tests::envoy::{Connection, Envoy, Pki, address, extension, render};
use serde_json::{Value, json};

const CONNECTIONS: usize = 32;
const ROUNDS: usize = 201;
const ROUND: Duration = Duration::from_millis(40);
const SERVICES_PER_NAMESPACE: usize = 10;
const MAX_AS_GATEWAY: f64 = 1.15;
const MAX_AS_SIDECAR: f64 = 1.10;
const MAX_GROWTH: f64 = 1.05;
const EXAMPLES: &str = "target/wasm/wasm32-unknown-unknown/wasm/examples";
/// What our filter asks Envoy for one request: as a gateway, as a sidecar, and as a sidecar that knows the connection.
const QUESTIONS: [(&str, &str); 3] = [
    ("a gateway's questions", "xds.cluster_name :authority connection.uri_san_peer_certificate"),
    ("a sidecar's questions", "destination.address connection.uri_san_peer_certificate"),
    ("the connection's ID", "connection.id"),
];

fn namespace(service: usize) -> String {
    format!("ns-{}", service / SERVICES_PER_NAMESPACE)
}

fn host(service: usize) -> String {
    format!("svc-{service}.{}.svc.cluster.local", namespace(service))
}

/// Each Service is open to its own namespace and to `web/frontend`, from two clusters.
fn manifests(services: usize, sidecar_port: u16) -> String {
    let object = |api_version, kind, namespace: &str, name: &str, spec| {
        let metadata = json!({"namespace": namespace, "name": name});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let ours = "exportgate.io/v1alpha1";
    let cluster = |name| json!({"name": name, "trustDomains": [format!("{name}.example")]});
    let clusters = json!({"clusters": [cluster("east"), cluster("west")]});
    let mut items = vec![object(ours, "ExportMesh", "", "default", clusters)];
    for service in 0..services {
        let home = namespace(service);
        let ports = json!({"ports": [{"name": "http", "port": 80, "targetPort": sidecar_port}]});
        items.push(object("v1", "Service", &home, &format!("svc-{service}"), ports));
        if service % SERVICES_PER_NAMESPACE == 0 {
            let consumers = json!([
                {"namespaceSelector": {"names": [home]}},
                {"namespaceSelector": {"names": ["web"]}, "serviceAccounts": ["frontend"]},
            ]);
            let spec = json!({"export": "Auto", "exportTo": [".", "web"], "consumers": consumers});
            items.push(object(ours, "ServiceExportPolicy", &home, "default", spec));
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

/// The same callers, as Envoy's matchers of a SPIFFE ID.
fn callers(service: usize) -> impl Iterator<Item = Value> {
    ["east", "west"].into_iter().flat_map(move |cluster| {
        let root = format!("spiffe://{cluster}.example/ns");
        let own = json!({"prefix": format!("{root}/{}/sa/", namespace(service))});
        [own, json!({"exact": format!("{root}/web/sa/frontend")})]
    })
}

/// A list of policies, which is the form that Istio gives an `AuthorizationPolicy`.
fn rbac_policies(services: usize) -> Value {
    let policy = |service| {
        let header = json!({"name": ":authority", "string_match": {"exact": host(service)}});
        let principals =
            callers(service).map(|it| json!({"authenticated": {"principal_name": it}}));
        let principals: Value = principals.collect();
        (host(service), json!({"permissions": [{"header": header}], "principals": principals}))
    };
    let policies: Value = (0..services).map(policy).collect();
    extension("filters.http.rbac.v3.RBAC", json!({"rules": {"policies": policies}}))
}

/// A map from hosts, which is the fastest form.
fn rbac_matcher(services: usize) -> Value {
    let typed = |kind: &str, mut fields: Value| {
        fields["@type"] = format!("type.googleapis.com/envoy.{kind}").into();
        json!({"name": kind, "typed_config": fields})
    };
    let entry = |service| {
        let uri = typed("extensions.matching.common_inputs.ssl.v3.UriSanInput", json!({}));
        let is = |caller| json!({"single_predicate": {"input": uri, "value_match": caller}});
        let anyone =
            json!({"or_matcher": {"predicate": callers(service).map(is).collect::<Value>()}});
        let allow = json!({"action": typed("config.rbac.v3.Action", json!({"name": "allow"}))});
        let matchers = [json!({"predicate": anyone, "on_match": allow})];
        (host(service), json!({"matcher": {"matcher_list": {"matchers": matchers}}}))
    };
    let tree = json!({
        "input": typed("type.matcher.v3.HttpRequestHeaderMatchInput", json!({"header_name": ":authority"})),
        "exact_match_map": {"map": (0..services).map(entry).collect::<Value>()},
    });
    extension("filters.http.rbac.v3.RBAC", json!({"matcher": {"matcher_tree": tree}}))
}

struct Contender {
    name: &'static str,
    /// How many Services it has rules for. Without rules, requests still go to 100 hosts.
    services: Option<usize>,
    filter: Option<Value>,
    port: Port,
    /// Microseconds for one request, in each round.
    costs: Vec<f64>,
}

impl Contender {
    fn new(name: &'static str, services: Option<usize>, filter: Option<Value>) -> Result<Self> {
        Ok(Self { name, services, filter, port: Port::reserve()?, costs: Vec::new() })
    }

    fn run(&mut self, connections: &mut [Connection], envoy: &Envoy) -> Result<()> {
        let (start, before, mut requests) = (Instant::now(), cpu_time(envoy)?, 0_u32);
        while start.elapsed() < ROUND {
            for connection in &mut *connections {
                // A prime stride spreads even a few requests over the whole table.
                let service = requests as usize * 7919 % self.services.unwrap_or(100);
                connection.send(&format!("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", host(service)))?;
                requests += 1;
            }
            for connection in &mut *connections {
                ensure!(connection.response()?.status == 200, "{} refused a call", self.name);
            }
        }
        let spent = cpu_time(envoy)?.saturating_sub(before);
        self.costs.push(spent.as_secs_f64() * 1e6 / f64::from(requests));
        Ok(())
    }

    /// The quartiles of its cost over `other`'s in the same round.
    fn against(&self, other: &Self) -> [f64; 3] {
        quartiles(self.costs.iter().zip(&other.costs).map(|(own, other)| own / other).collect())
    }
}

fn quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}

/// Of all its threads, in the kernel too.
fn cpu_time(envoy: &Envoy) -> Result<Duration> {
    let mut nanoseconds = 0;
    for thread in fs::read_dir(format!("/proc/{}/task", envoy.process.id()))? {
        let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += figures.split(' ').next().context("no figures")?.parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanoseconds))
}

fn manager(listener: &mut Value) -> &mut Value {
    &mut listener["filter_chains"][0]["filters"][0]["typed_config"]
}

fn contenders(pki: &Pki, backend: &Port) -> Result<(Vec<Contender>, Value)> {
    let mut sidecar = Contender::new("exportgate, sidecar", Some(1), None)?;
    let rendered = |target, services, flags: &[&str]| {
        let file = pki.file("mesh.json");
        fs::write(&file, manifests(services, sidecar.port.number))?;
        let input = format!("--filename=east={}", file.display());
        render(target, &[&[&input, "--cluster=east"], flags].concat())
    };
    let ([cert, key, ca], upstream) = (pki.flags(), format!("--upstream={backend}"));
    let mut bootstrap = rendered("envoy", 1, &["--role=gateway", &cert, &key, &ca, &upstream])?;
    let wasm =
        manager(&mut bootstrap["static_resources"]["listeners"][0])["http_filters"][0].take();
    let ours = |services, flags| {
        let mut filter = wasm.clone();
        let config = rendered("filter", services, flags)?.to_string();
        filter["typed_config"]["config"]["configuration"]["value"] = config.into();
        anyhow::Ok(Some(filter))
    };
    let example = |name: &str, configuration: &str| {
        let (mut filter, file) = (wasm.clone(), checkout().join(EXAMPLES).join(name));
        let config = &mut filter["typed_config"]["config"];
        config["vm_config"]["code"] = json!({"local": {"filename": file}});
        config["configuration"]["value"] = configuration.into();
        Some(filter)
    };

    let mut all = vec![
        Contender::new("an empty wasm filter", None, example("empty.wasm", ""))?,
        Contender::new("exportgate, gateway", Some(100), ours(100, &["--role=gateway"])?)?,
        Contender::new("exportgate, gateway", Some(10_000), ours(10_000, &["--role=gateway"])?)?,
    ];
    sidecar.filter = ours(1, &["--role=sidecar", "--service=ns-0/svc-0"])?;
    all.extend([sidecar, Contender::new("no filter", None, None)?]);
    for (name, questions) in QUESTIONS {
        all.push(Contender::new(name, None, example("asking.wasm", questions))?);
    }
    for (name, rbac) in
        [("RBAC, policies", rbac_policies as fn(_) -> _), ("RBAC, matcher", rbac_matcher)]
    {
        for services in [100, 10_000] {
            all.push(Contender::new(name, Some(services), Some(rbac(services)))?);
        }
    }
    Ok((all, bootstrap))
}

fn main() -> Result<()> {
    let (pki, backend_port) = (Pki::new(&[])?, Port::reserve()?);
    let _backend = Envoy::answering_ok(&backend_port)?;
    let (mut all, mut bootstrap) = contenders(&pki, &backend_port)?;
    let model = bootstrap["static_resources"]["listeners"][0].take();
    let listener = |contender: &mut Contender| {
        let mut listener = model.clone();
        listener["name"] = contender.port.to_string().into();
        listener["address"] = address(contender.port.number);
        let manager = manager(&mut listener);
        let router = manager["http_filters"][1].take();
        manager["http_filters"] = contender.filter.take().into_iter().chain([router]).collect();
        manager["access_log"] = json!([]);
        listener
    };
    bootstrap["static_resources"]["listeners"] = all.iter_mut().map(listener).collect();
    let envoy = Envoy::start(bootstrap)?;

    let caller = |account| pki.caller(&format!("spiffe://west.example/ns/web/sa/{account}"));
    let (friend, other) = (caller("frontend")?, caller("other")?);
    let mut pools = Vec::new();
    for Contender { name, services, port, .. } in &all {
        let status = other.connect(port.to_string())?.get(&host(0), &[])?.status;
        ensure!(status == if services.is_some() { 403 } else { 200 }, "{name} answers {status}");
        let pool = (0..CONNECTIONS).map(|_| friend.connect(port.to_string()));
        pools.push(pool.collect::<Result<Vec<_>>>()?);
    }
    for round in 0..=ROUNDS {
        for (contender, pool) in all.iter_mut().zip(&mut pools) {
            contender.run(pool, &envoy)?;
            // The first round has the handshakes.
            contender.costs.truncate(round);
        }
    }

    println!(
        "{:22} {:>8} {:>12}   over the empty filter (quartiles)",
        "", "Services", "µs/request"
    );
    for contender in &all {
        let Contender { name, services, costs, .. } = contender;
        let ([_, cost, _], [low, ratio, high]) =
            (quartiles(costs.clone()), contender.against(&all[0]));
        let services = services.map(|count| count.to_string()).unwrap_or_default();
        println!("{name:22} {services:>8} {cost:12.1}   {ratio:.3} ({low:.3} to {high:.3})");
    }
    let growth = all[2].against(&all[1])[1];
    println!("exportgate with 10,000 Services over 100: {growth:.3}");
    for (ours, most) in all[1..].iter().zip([MAX_AS_GATEWAY, MAX_AS_GATEWAY, MAX_AS_SIDECAR]) {
        let (name, overhead) = (ours.name, ours.against(&all[0])[1]);
        ensure!(overhead <= most, "missed: at most {most} times the empty filter for {name}");
    }
    ensure!(growth <= MAX_GROWTH, "missed: at most {MAX_GROWTH} times the cost of 100 Services");
    Ok(())
}
