//! Each proxy is sent exactly the endpoints that the decisions export, or a finding says otherwise.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use exportgate_core::{Code, Finding};
use exportgate_tests::istio::Member::{Primary, Remote};
use exportgate_tests::istio::{Endpoints, Proxy, Resource, decided_endpoints};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::manifests::{export_mesh, guardrail, mesh_config, namespace, policy, service, with};
use crate::stage::{Stage, agree};

const NAMESPACES: &[&str] = &["kube-system", "pay", "shop"];
const LEDGER: &str = "pay/ledger";

#[test]
fn two_primaries() -> Result<()> {
    let mut stage = Stage::start(&[Primary("east"), Primary("west")], &[])?;
    a_guardrail_keeps_one_copy_in_and_the_other_is_still_exported(&mut stage)?;
    a_clusters_own_settings_keep_nothing_in(&mut stage)?;
    a_copy_without_endpoints_makes_no_host_local(&mut stage)?;
    a_headless_service_is_not_kept_in(&mut stage)?;
    the_importers_default_export_to_holds(&mut stage)?;
    written_settings_on_random_meshes(&mut stage)?;
    let lost = rendered_settings_on_random_meshes(&mut stage)?;
    assert_eq!(lost, 0, "two primaries can express any decisions");
    Ok(())
}

#[test]
fn three_primaries() -> Result<()> {
    let mut stage = Stage::start(&[Primary("east"), Primary("west"), Primary("north")], &[])?;
    let warnings = keep_pay_in(&mut stage, "east", |_| service(LEDGER))?;
    assert_eq!(ledgers(&stage)?, ["east: east north west", "north: north", "west: west"]);
    for words in
        ["from `north`, but callers in `west` lose it", "from `west`, but callers in `north`"]
    {
        assert!(warnings.contains(words), "{warnings}");
    }
    assert!(rendered_settings_on_random_meshes(&mut stage)? > 0);
    Ok(())
}

#[test]
fn a_primary_and_its_remote() -> Result<()> {
    let mut stage = Stage::start(&[Primary("east"), Remote("west")], &[])?;
    for (kept, other) in [("east", "west"), ("west", "east")] {
        let warnings = keep_pay_in(&mut stage, kept, |_| service(LEDGER))?;
        assert_eq!(ledgers(&stage)?, ["east: east", "west: west"]);
        let words = format!("is exported from `{other}`, but callers in `{kept}` lose it");
        assert!(warnings.contains(&words), "{warnings}");
    }
    assert!(rendered_settings_on_random_meshes(&mut stage)? > 0);
    Ok(())
}

/// The Namespaces, the ExportMesh and, in a primary, the MeshConfig.
fn basis(stage: &Stage, config: &Value, is_managed: bool) -> impl Fn(&str) -> Vec<Value> + use<> {
    let remotes: Vec<_> =
        stage.clusters.iter().filter(|it| it.istiod.is_none()).map(|it| it.name).collect();
    let declare =
        |name| json!({"name": name, "controlPlane": remotes.contains(&name).then_some("east")});
    let clusters: Value = stage.names().into_iter().map(declare).collect();
    let mesh = export_mesh(&json!({"manageServiceSettings": is_managed, "clusters": clusters}));
    let config = mesh_config(config);
    move |cluster| {
        let namespaces = NAMESPACES.iter().map(|name| namespace(name, &json!({})));
        let config = (!remotes.contains(&cluster)).then(|| config.clone());
        namespaces.chain([mesh.clone()]).chain(config).collect()
    }
}

fn stay(cluster: &str) -> Value {
    let (namespaces, clusters) = (json!({"names": ["pay"]}), json!({"names": [cluster]}));
    let limits = json!({"export": "Never"});
    guardrail(
        "stay",
        &json!({"namespaceSelector": namespaces, "clusterSelector": clusters, "limits": limits}),
    )
}

/// Applies what is rendered for a guardrail on `pay` in one cluster. Returns the warnings.
fn keep_pay_in(stage: &mut Stage, cluster: &str, ledger: impl Fn(&str) -> Value) -> Result<String> {
    let basis = basis(stage, &json!({}), true);
    stage.set(NAMESPACES, |name| [basis(name), vec![stay(cluster), ledger(name)]].concat())?;
    let warnings = stage.apply_rendered()?;
    stage.settle()?;
    Ok(warnings)
}

/// For each cluster, those whose ledger a sidecar in `shop` is sent.
fn ledgers(stage: &Stage) -> Result<Vec<String>> {
    let sent =
        stage.sent_endpoints(NAMESPACES)?.into_iter().filter(|((_, caller), _)| caller == "shop");
    let line =
        |((cluster, _), mut services): ((String, _), std::collections::BTreeMap<String, _>)| {
            let owners: BTreeSet<String> = services.remove(LEDGER).unwrap_or_default();
            format!("{cluster}: {}", Vec::from_iter(owners).join(" "))
        };
    Ok(sent.map(line).collect())
}

/// Each finding on a Service as `CODE CLUSTER`.
fn codes(stage: &Stage) -> Result<Vec<String>> {
    let findings = stage.check()?.into_iter().filter(|it| it.namespace.as_deref() == Some("pay"));
    Ok(findings.map(|it| format!("{} {}", it.code, it.cluster.unwrap())).collect())
}

fn a_guardrail_keeps_one_copy_in_and_the_other_is_still_exported(stage: &mut Stage) -> Result<()> {
    let basis = basis(stage, &json!({}), true);
    stage.set(NAMESPACES, |name| [basis(name), vec![stay("east"), service(LEDGER)]].concat())?;
    stage.settle()?;
    assert_eq!(ledgers(stage)?, ["east: east west", "west: east west"]);
    assert_eq!(codes(stage)?, ["not-applied east"]);

    assert_eq!(stage.apply_rendered()?, "");
    stage.settle()?;
    assert_eq!(ledgers(stage)?, ["east: east west", "west: west"]);
    assert_eq!(codes(stage)?, [""; 0]);

    // The wildcard covers a Service that comes later.
    let later = [service("pay/later")];
    stage.objects[0].extend(later.clone());
    stage.clusters[0].server.apply_all(&later)?;
    stage.start_pods(NAMESPACES)?;
    stage.settle()?;
    let sent = lines(&stage.sent_endpoints(NAMESPACES)?);
    let of_later = sent.iter().filter(|line| line.contains("shop gets pay/later"));
    assert_eq!(of_later.collect::<Vec<_>>(), ["east/shop gets pay/later from east"]);
    Ok(())
}

fn local(hosts: &[&str]) -> Value {
    json!({"serviceSettings": [{"settings": {"clusterLocal": true}, "hosts": hosts}]})
}

fn a_clusters_own_settings_keep_nothing_in(stage: &mut Stage) -> Result<()> {
    let [east, west] =
        [local(&["*.pay.svc.cluster.local"]), json!({})].map(|it| basis(stage, &it, false));
    let basis = |name| if name == "east" { east(name) } else { west(name) };
    stage.set(NAMESPACES, |name| [basis(name), vec![service(LEDGER)]].concat())?;
    stage.settle()?;
    assert_eq!(ledgers(stage)?, ["east: east", "west: east west"]);
    assert_eq!(codes(stage)?, ["not-applied east", "mesh-config-overridden west"]);
    Ok(())
}

/// Such a copy gives the name to DNS in a cluster that only calls the Service.
fn a_copy_without_endpoints_makes_no_host_local(stage: &mut Stage) -> Result<()> {
    let ledger = |cluster: &str| {
        let mut ledger = with(service(LEDGER), "labels", &json!({"exportgate.io/export": "never"}));
        ledger["spec"].as_object_mut().unwrap().remove("selector");
        if cluster == "east" { ledger } else { service(LEDGER) }
    };
    keep_pay_in(stage, "nowhere", ledger)?;
    assert_eq!(ledgers(stage)?, ["east: west", "west: west"]);
    let render = "render --target=istio --cluster=west --plan";
    assert!(!stage.exportgate(render)?.ok()?.contains("ledger"));

    // Someone lists its endpoints by hand.
    let mut slice = stage.clusters[1].server.list("discovery.k8s.io/v1", "EndpointSlice")?;
    slice.retain(|slice| slice["metadata"]["name"] == "ledger");
    let labels = slice[0]["metadata"]["labels"].take();
    slice[0]["metadata"] = json!({"namespace": "pay", "name": "by-hand", "labels": labels});
    slice[0]["endpoints"] = json!([{"addresses": ["10.1.0.9"]}]);
    stage.clusters[0].server.apply_all(&slice)?;
    stage.apply_rendered()?;
    stage.settle()?;
    assert_eq!(ledgers(stage)?, ["east: east west", "west: west"]);
    Ok(())
}

fn a_headless_service_is_not_kept_in(stage: &mut Stage) -> Result<()> {
    let mut headless = service(LEDGER);
    headless["spec"]["clusterIP"] = "None".into();
    let warnings = keep_pay_in(stage, "east", |_| headless.clone())?;
    assert!(warnings.contains("the pod addresses of `pay/ledger`"), "{warnings}");
    let caller = Proxy::sidecar("west", "shop").with("DNS_CAPTURE", "true");
    let names = stage.istiod("west")?.ask(&caller, Resource::NameTable, &[])?;
    let addresses = names[0]["table"]["ledger.pay.svc.cluster.local"]["ips"].to_string();
    assert!(addresses.contains("\"10.1.0."), "east's pod is not among {addresses}");
    Ok(())
}

fn the_importers_default_export_to_holds(stage: &mut Stage) -> Result<()> {
    let private = json!({"defaultServiceExportTo": ["."]});
    let [east, west] = [private, json!({})].map(|it| basis(stage, &it, true));
    let limit = json!({"namespaceSelector": {"names": ["pay"]}, "limits": {"exportTo": ["."]}});
    let own = vec![guardrail("private", &limit), service(LEDGER)];
    stage.set(NAMESPACES, |name| {
        if name == "east" { [east(name), own.clone()].concat() } else { west(name) }
    })?;
    stage.apply_rendered()?;
    stage.settle()?;
    assert_eq!(ledgers(stage)?, ["east: ", "west: east"]);
    assert_eq!(codes(stage)?, ["not-applied east"]);
    Ok(())
}

/// A line for each endpoint that a sidecar has.
fn lines(endpoints: &Endpoints) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for ((cluster, caller), services) in endpoints {
        for (service, owners) in services {
            lines.extend(
                owners.iter().map(|it| format!("{cluster}/{caller} gets {service} from {it}")),
            );
        }
    }
    lines
}

/// The lines for the endpoints of the Service that a finding is on, in one cluster's sidecars.
fn lines_of(finding: &Finding, importer: &str) -> impl Iterator<Item = String> {
    let [cluster, namespace, name] =
        [&finding.cluster, &finding.namespace, &finding.name].map(|it| it.clone().unwrap());
    NAMESPACES
        .iter()
        .map(move |caller| format!("{importer}/{caller} gets {namespace}/{name} from {cluster}"))
}

fn decided(stage: &Stage) -> Result<BTreeSet<String>> {
    Ok(lines(&decided_endpoints(&stage.decide(NAMESPACES)?, &stage.names(), NAMESPACES)))
}

fn random_services(dice: &mut Dice, export_labels: usize) -> Vec<Value> {
    let names = NAMESPACES.iter().flat_map(|it| ["api", "db"].map(|name| format!("{it}/{name}")));
    let services = names.filter_map(|name| {
        let export = dice.maybe(export_labels, &json!(["auto", "never", "manual"]));
        dice.percent(75)
            .then(|| with(service(&name), "labels", &json!({"exportgate.io/export": export})))
    });
    services.collect()
}

fn random_settings(dice: &mut Dice) -> Value {
    let hosts = json!([
        "*",
        "*.local",
        "*.svc.cluster.local",
        "*.pay.svc.cluster.local",
        "*op.svc.cluster.local",
        "api.pay.svc.cluster.local",
        "db.shop.svc.cluster.local",
        "db.shop",
        "*.kube-system.svc.cluster.local",
        "db.kube-system.svc.cluster.local",
    ]);
    let entry = |_| {
        let settings = dice.maybe(90, &json!([{"clusterLocal": true}, {"clusterLocal": true}, {}]));
        json!({"settings": settings, "hosts": [dice.maybe(100, &hosts), dice.maybe(100, &hosts)]})
    };
    json!({"serviceSettings": (0..3).map(entry).collect::<Value>()})
}

/// Without policies, the decisions are a prediction of what the two MeshConfigs do.
fn written_settings_on_random_meshes(stage: &mut Stage) -> Result<()> {
    let mut warned = BTreeSet::new();
    for (seed, mut dice) in Dice::cases("ISTIO_CASES", 12) {
        let east = random_settings(&mut dice);
        let west = if seed % 2 == 0 { east.clone() } else { random_settings(&mut dice) };
        let [east, west] = [east, west].map(|config| basis(stage, &config, false));
        let basis = |name| if name == "east" { east(name) } else { west(name) };
        stage.set(NAMESPACES, |name| [basis(name), random_services(&mut dice, 0)].concat())?;
        stage.settle()?;
        let mut ours = decided(stage)?;
        for finding in stage
            .check()?
            .iter()
            .filter(|it| NAMESPACES.contains(&it.namespace.as_deref().unwrap_or("")))
        {
            let other = if finding.cluster.as_deref() == Some("east") { "west" } else { "east" };
            let is_news = match finding.code {
                Code::NotApplied => lines_of(finding, other).all(|line| ours.insert(line)),
                Code::MeshConfigOverridden => {
                    lines_of(finding, other).all(|line| ours.remove(&line))
                }
                _ => false,
            };
            assert!(is_news && seed % 2 == 1, "{finding:#?}\n{}", stage.describe(seed));
            warned.insert(finding.code);
        }
        agree(&ours, || Ok(lines(&stage.sent_endpoints(NAMESPACES)?)))
            .with_context(|| stage.describe(seed))?;
    }
    assert_eq!(warned, [Code::NotApplied, Code::MeshConfigOverridden].into());
    Ok(())
}

fn random_rules(dice: &mut Dice, clusters: &[&str]) -> Vec<Value> {
    let clusters: Value = clusters.iter().map(|name| json!({"names": [name]})).collect();
    let (modes, services) = (json!(["Auto", "Never", "Manual"]), json!([{"names": ["db"]}]));
    let namespaces = json!([{"names": ["pay"]}, {"matchLabels": {"pci": "true"}}]);
    let mut rules = Vec::new();
    for name in ["istio-system/a", "pay/a", "shop/a", "shop/b", "kube-system/a"] {
        let spec = json!({
            "clusterSelector": dice.maybe(70, &clusters),
            "serviceSelector": dice.maybe(30, &services),
            "export": dice.maybe(100, &modes),
        });
        rules.extend(dice.percent(50).then(|| policy(name, &spec)));
    }
    for name in ["a", "b"] {
        let spec = json!({
            "clusterSelector": dice.maybe(80, &clusters),
            "namespaceSelector": dice.maybe(85, &namespaces),
            "serviceSelector": dice.maybe(25, &services),
            "limits": {"export": "Never"},
        });
        rules.extend(dice.percent(50).then(|| guardrail(name, &spec)));
    }
    let export_to = dice.maybe(40, &json!([["."], ["shop"], [".", "p*"]]));
    rules.push(policy("istio-system/visibility", &json!({"exportTo": export_to})));
    rules
}

/// Returns how many times a cluster lost an export that Istio cannot express.
fn rendered_settings_on_random_meshes(stage: &mut Stage) -> Result<usize> {
    let mut lost = 0;
    for (seed, mut dice) in Dice::cases("ISTIO_CASES", 10) {
        // The written settings are replaced, whatever they say.
        let basis = basis(stage, &random_settings(&mut dice), true);
        let rules = random_rules(&mut dice, &stage.names());
        stage.set(NAMESPACES, |name| {
            let shop = namespace("shop", &json!({"pci": dice.maybe(40, &json!(["true"]))}));
            [basis(name), vec![shop], rules.clone(), random_services(&mut dice, 15)].concat()
        })?;
        let warnings = stage.apply_rendered()?;
        stage.settle()?;
        let mut ours = decided(stage)?;
        let findings = stage.check()?;
        assert!(findings.iter().all(|it| it.code != Code::NotApplied), "{findings:#?}");
        for finding in findings.iter().filter(|it| it.code == Code::ExportNotExpressible) {
            let name = format!(
                "{}/{}",
                finding.namespace.as_ref().unwrap(),
                finding.name.as_ref().unwrap()
            );
            assert!(warnings.contains(&format!("`{name}` is exported from")), "{warnings}");
            for line in finding.entries.iter().flat_map(|importer| lines_of(finding, importer)) {
                lost += usize::from(ours.remove(&line));
            }
        }
        agree(&ours, || Ok(lines(&stage.sent_endpoints(NAMESPACES)?)))
            .with_context(|| stage.describe(seed))?;
    }
    Ok(lost)
}
