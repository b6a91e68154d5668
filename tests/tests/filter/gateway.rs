//! The export gateway: its manifests in a real API server, and its configuration in a real Envoy.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use exportgate_tests::daemon::{Daemon, Port};
use exportgate_tests::envoy::{self, Backend, Caller, Pki, address};
use exportgate_tests::exportgate;
use exportgate_tests::kubernetes::{ApiServer, Outcome};
use serde_json::{Value, json};
use tempfile::TempDir;

const EXAMPLE: &str = include_str!("../../../policies/examples/gateway.yaml");

/// One cluster, with Services for anyone, for the office, for itself, for `web`, and for nobody.
fn mesh(provider: &str, gateway: &str) -> String {
    let service = |name: &str, export: &str, export_to: &str| {
        let metadata = json!({
            "name": name,
            "namespace": "shop",
            "labels": {"exportgate.io/export": export},
            "annotations": {"networking.istio.io/exportTo": export_to},
        });
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 9000}]}})
    };
    let policy = |name: &str, consumer: &str| {
        format!(
            "{{apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {{name: {name}, \
             namespace: shop}}, spec: {{serviceSelector: {{names: [{name}]}}, consumers: [{consumer}]}}}}"
        )
    };
    let mut manifests = vec![
        format!(
            "apiVersion: exportgate.io/v1alpha1\nkind: ExportMesh\nmetadata: {{name: default}}\n\
             spec: {{clusters: [{{name: east, loadBalancerProvider: {provider}, gateway: {{{gateway}}}}}]}}"
        ),
        policy("office", "{sourceAddresses: [{value: 203.0.113.0/24}]}"),
        policy("home", "{clusterSelector: {names: [east]}}"),
    ];
    let services = ["open", "office", "home"].map(|name| service(name, "auto", "*"));
    let others = [service("web", "auto", "web"), service("db", "never", "*")];
    manifests.extend(services.iter().chain(&others).map(Value::to_string));
    manifests.join("\n---\n")
}

fn render(manifests: &str, format: &str) -> Result<String> {
    let mut command = exportgate();
    command.args(["render", "--target=gateway", "--cluster=east", "-f", "-", "-o", format]);
    Outcome::of(&mut command, manifests)?.ok()
}

/// A gateway's pod, as a kubelet would run it, but on loopback and with one backend for all Services.
struct Pod {
    _envoy: Daemon,
    /// Those of its container, by their names.
    ports: Vec<(Value, Port)>,
    backend: Backend,
    _root: TempDir,
}

impl Pod {
    fn start(manifests: &str, pki: &Pki) -> Result<Self> {
        let list: Value = serde_json::from_str(&render(manifests, "json")?)?;
        let find = |kind: &str, name: &Value| {
            let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == *name;
            each(&list["items"]).find(is_it).with_context(|| format!("no {kind} {name}"))
        };
        let pod = &find("Deployment", &json!("exportgate-gateway"))?["spec"]["template"]["spec"];
        let (container, root) = (&pod["containers"][0], tempfile::tempdir()?);
        let rooted = |path: &Value| format!("{}{}", root.path().display(), text(path));
        for mount in each(&container["volumeMounts"]) {
            let folder = rooted(&mount["mountPath"]);
            fs::create_dir_all(&folder)?;
            let volume = each(&pod["volumes"]).find(|it| it["name"] == mount["name"]);
            let source = &volume.context("a mount has no volume")?["configMap"]["name"];
            if source.is_null() {
                for file in ["ca.crt", "tls.crt", "tls.key"] {
                    fs::copy(pki.file(file), format!("{folder}/{file}"))?;
                }
                continue;
            }
            let config_map = find("ConfigMap", source)?;
            for (file, content) in config_map["data"].as_object().into_iter().flatten() {
                fs::write(format!("{folder}/{file}"), text(content))?;
            }
            for (file, content) in config_map["binaryData"].as_object().into_iter().flatten() {
                fs::write(format!("{folder}/{file}"), BASE64_STANDARD.decode(text(content))?)?;
            }
        }

        let mut config: Value = serde_json::from_slice(&fs::read(rooted(&container["args"][1]))?)?;
        let backend = Backend::start("")?;
        let mut ports = Vec::new();
        for declared in each(&container["ports"]) {
            let port = Port::reserve()?;
            let listeners = config["static_resources"]["listeners"].as_array_mut();
            let is_it = |it: &&mut Value| {
                it["address"]["socket_address"]["port_value"] == declared["containerPort"]
            };
            let listener = listeners.into_iter().flatten().find(is_it);
            listener.context("nothing listens on a container port")?["address"] =
                address(port.number);
            ports.push((declared["name"].clone(), port));
        }
        assert_eq!(each(&config["static_resources"]["listeners"]).count(), ports.len());
        rewrite(&mut config, &|key, value| match key {
            "filename" => *value = rooted(value).into(),
            "pipe" => value["path"] = rooted(&json!("/admin")).into(),
            "type" if value == "STRICT_DNS" => *value = "STATIC".into(),
            "endpoint" if value["address"]["pipe"].is_null() => {
                let service = &value["address"]["socket_address"];
                assert!(
                    text(&service["address"]).ends_with(".shop.svc.cluster.local"),
                    "{service}"
                );
                value["address"] = address(backend.address.port());
            }
            _ => {}
        });

        let file = root.path().join("loopback.json");
        fs::write(&file, config.to_string())?;
        let log = root.path().join("envoy.log");
        let mut envoy = Daemon::start(envoy::command()?.arg("--config-path").arg(file), &log)?;
        let probe = &container["readinessProbe"]["httpGet"];
        let status =
            ports.iter().find(|(name, _)| *name == probe["port"]).context("no such port")?;
        envoy.wait_until("the probe passes", || {
            ensure!(status_of(&status.1, text(&probe["path"]))? == "200", "it is starting");
            Ok(())
        })?;
        Ok(Self { _envoy: envoy, ports, backend, _root: root })
    }

    fn port(&self, name: &str) -> Result<&Port> {
        self.ports.iter().find(|port| port.0 == name).map(|port| &port.1).context("no such port")
    }

    /// The Services of `shop` that answer `caller` in HTTP.
    fn open_to(&self, caller: &Caller, port: &str) -> Result<Vec<&'static str>> {
        let mut open = Vec::new();
        for name in NAMES {
            let host = format!("{name}.shop.svc.clusterset.local");
            let status = caller.connect(self.port(port)?.to_string())?.get(&host, &[])?.status;
            ensure!([200, 403].contains(&status), "`{name}` answers {status}");
            open.extend((status == 200).then_some(name));
        }
        Ok(open)
    }
}

const NAMES: [&str; 8] = ["open", "office", "home", "web", "db", "cart", "cart-db", "missing"];

fn status_of(port: &Port, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect(port.to_string())?;
    write!(stream, "GET {path} HTTP/1.1\r\nHost: pod\r\n\r\n")?;
    let line = BufReader::new(stream).lines().next().context("there is no answer")??;
    Ok(line.split(' ').nth(1).unwrap_or_default().to_owned())
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Lets `edit` see every field, at any depth.
fn rewrite(value: &mut Value, edit: &impl Fn(&str, &mut Value)) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(|it| rewrite(it, edit)),
        Value::Object(fields) => {
            for (key, value) in fields {
                edit(key, value);
                rewrite(value, edit);
            }
        }
        _ => {}
    }
}

#[test]
fn the_example_ends_mutual_tls_and_serves_only_what_is_exported_to_the_caller() -> Result<()> {
    let pki = Pki::new(&[])?;
    let pod = Pod::start(EXAMPLE, &pki)?;
    for (caller, expected) in [
        ("west.example/ns/web", &["cart"][..]),
        ("west.example/ns/ads", &[]),
        ("east.example/ns/shop", &["cart"]),
        ("stranger.example/ns/web", &[]),
    ] {
        let identified = pki.caller(&format!("spiffe://{caller}/sa/default"))?;
        assert_eq!(pod.open_to(&identified, "https")?, expected, "{caller}");
    }
    assert!(pod.port("http").is_err());
    for (path, expected) in [("/stats/prometheus", "200"), ("/config_dump", "404")] {
        assert_eq!(status_of(pod.port("status")?, path)?, expected);
    }
    Ok(())
}

#[test]
fn a_caller_without_an_identity_is_from_no_cluster_and_no_namespace() -> Result<()> {
    let pki = Pki::new(&[])?;
    let pod = Pod::start(&mesh("AWS", ""), &pki)?;
    let balancer = |port| SocketAddr::from(([192, 0, 2, 1], port));
    let from =
        |caller: &Caller, ip: [u8; 4], port| caller.proxied((ip, 50000).into(), balancer(port));
    let (office, elsewhere) = ([203, 0, 113, 7], [198, 51, 100, 7]);
    assert_eq!(pod.open_to(&from(&Caller::default(), office, 80), "http")?, ["open", "office"]);
    assert_eq!(pod.open_to(&from(&Caller::default(), elsewhere, 80), "http")?, ["open"]);

    // TLS is passed through, so the backend gets the greetings that the filter lets pass.
    let caller = from(&pki.caller("spiffe://east.example/ns/web/sa/default")?, elsewhere, 443);
    for name in NAMES {
        let caller = caller.asking_for(&format!("{name}.shop.svc.cluster.local"));
        // The backend speaks no TLS, so this fails either way.
        let said = caller.connect(pod.port("https")?.to_string())?.say("hello");
        assert!(!matches!(said, Ok(Some(_))), "{name}");
    }
    let received = pod.backend.received();
    let passed = NAMES
        .into_iter()
        .filter(|name| received.contains(&format!("{name}.shop.svc.cluster.local")));
    assert_eq!(passed.collect::<Vec<_>>(), ["open"]);
    Ok(())
}

#[test]
fn the_api_server_takes_each_kind_of_gateway_under_the_restricted_standard() -> Result<()> {
    let server = ApiServer::start()?;
    server.install_crds()?;
    let admin = server.admin();
    let ports = "containerPorts: [{name: http, portNumber: 80}], nodePorts: [{name: http, portNumber: 30080}]";
    let azure = "loadBalancer: {providerParameters: {azure: {address: 10.0.0.9, subnet: mesh}}}";
    let cases = [
        (
            "AWS",
            "",
            "/metadata/annotations/service.beta.kubernetes.io~1aws-load-balancer-internal",
            json!("true"),
        ),
        ("AWSLoadBalancerController", "", "/spec/loadBalancerClass", json!("service.k8s.aws/nlb")),
        ("Azure", azure, "/spec/loadBalancerIP", json!("10.0.0.9")),
        ("GCP", &format!("type: NodePortService, {ports}"), "/spec/ports/0/nodePort", json!(30080)),
        ("GCP", "type: ClusterIPService", "/spec/type", json!("ClusterIP")),
    ];
    let apply = ["apply", "--server-side", "--warnings-as-errors", "--filename=-"];
    for (index, (provider, publishing, field, expected)) in cases.into_iter().enumerate() {
        let namespace = format!("gateway-{index}");
        let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}});
        let mesh =
            mesh(provider, &format!("namespace: {namespace}, networkPublishing: {{{publishing}}}"));
        let own = format!("{}\n---\n{object}\n", mesh.split("\n---\n").next().unwrap_or_default());
        admin.kubectl_with(&apply, &own)?.ok()?;
        admin.kubectl_with(&apply, &render(&format!("{mesh}\n---\n{object}"), "text")?)?.ok()?;
        let service = admin.get(&["service", "exportgate-gateway", "--namespace", &namespace])?;
        assert_eq!(service.pointer(field), Some(&expected));
    }

    // The pods start anew when, and only when, what they serve has changed.
    let generation = |manifests: &str| {
        admin.kubectl_with(&apply, &render(manifests, "text")?)?.ok()?;
        let mut found =
            admin.get(&["deployment", "exportgate-gateway", "-n", "exportgate-gateway"])?;
        anyhow::Ok(found["metadata"]["generation"].take())
    };
    let narrower = EXAMPLE.replace("\".,web\"", "\".\"");
    assert_eq!([generation(EXAMPLE)?, generation(EXAMPLE)?, generation(&narrower)?], [1, 1, 2]);
    Ok(())
}
