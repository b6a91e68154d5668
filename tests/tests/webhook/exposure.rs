//! Routes, other systems' markers, dated exceptions and the audit trail, from `kubectl`.

use std::fs;

use anyhow::{Context, Result};
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::AUDITED_NAMESPACE;
use exportgate_tests::lapse::sees_it_lapse;
use serde_json::{Value, json};

use crate::{
    SHARED, admin, dry_run, export, export_to, kubectl, manifest, namespace, refuses, says,
    service, until_refused,
};

/// A guardrail on the namespace of the same name.
fn guardrail(name: &str, rest: &str) -> String {
    let spec = format!("namespaceSelector: {{names: [{name}]}}, {rest}");
    manifest(&format!("ExportGuardrail {name}"), "", &spec)
}

fn ingress(name: &str, class: &str) -> String {
    let backend = "defaultBackend: {service: {name: api, port: {number: 80}}}";
    manifest(&format!("Ingress {name}"), "", &format!("ingressClassName: {class}, {backend}"))
}

/// Makes a namespace whose Service `api` may be reached only through internal entry points.
fn keep_inside(name: &str) -> Result<()> {
    let limits = "limits: {publishing: [ClusterIP], routes: [{ingressClass: internal}, {gateway: 'infra/internal-*'}]}";
    admin()
        .apply(&[namespace(name, ""), service(name, "api", ""), guardrail(name, limits)].concat())?
        .ok()?;
    until_refused(admin(), &ingress(&format!("{name}/probe"), "public"), "[route-forbidden]")
}

#[test]
fn a_route_from_a_forbidden_entry_point_is_refused() -> Result<()> {
    keep_inside("vault")?;
    refuses(admin().apply(&ingress("vault/api", "public"))?, "IngressClass `public`")?;
    admin().apply(&ingress("vault/api", "internal"))?.ok()?;
    let patch = json!({"metadata": {"annotations": {"kubernetes.io/ingress.class": "public"}}});
    for flag in ["--type=merge", "--subresource=status"] {
        let outcome = kubectl(&format!("patch ingress api -n vault {flag} -p {patch}"))?;
        refuses(outcome, "[route-forbidden]")?;
    }

    let route = |gateway: &str| {
        let spec = format!(
            "parentRefs: [{{namespace: infra, name: {gateway}}}], rules: [{{backendRefs: [{{name: api}}]}}]"
        );
        manifest("HTTPRoute vault/api", "", &spec)
    };
    admin().apply(&route("internal-a"))?.ok()?;
    refuses(admin().apply(&route("public"))?, "Gateway `infra/public`")?;
    let bound = "hosts: [vault.example], gateways: [infra/public], http: [{route: [{destination: {host: api.vault.svc.cluster.local}}]}]";
    refuses(
        admin().apply(&manifest("VirtualService shop/vault", "", bound))?,
        "[route-forbidden]",
    )?;
    let gateway = manifest("Gateway vault/own", "", "gatewayClassName: istio");
    refuses(admin().apply(&gateway)?, "[publishing-forbidden]")
}

/// One `kubectl` writes both at once, so the webhook's watches may not have brought the first.
#[test]
fn the_second_of_a_route_and_its_grant_is_refused() -> Result<()> {
    keep_inside("safe")?;
    for (home, is_grant_first) in [("early", true), ("late", false)] {
        let spec =
            "parentRefs: [{name: public}], rules: [{backendRefs: [{namespace: safe, name: api}]}]";
        let route = manifest(&format!("HTTPRoute {home}/safe"), "", spec);
        let spec = format!(
            "from: [{{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: {home}}}], to: [{{group: '', kind: Service}}]"
        );
        let grant = manifest(&format!("ReferenceGrant safe/{home}"), "", &spec);
        let both = if is_grant_first { grant + &route } else { route + &grant };
        let outcome = admin().apply(&(namespace(home, "") + &both))?;
        assert_eq!(outcome.stdout.matches(" created").count(), 2, "{outcome:?}");
        refuses(outcome, "[route-forbidden]")?;
    }
    Ok(())
}

#[test]
fn another_systems_marker_is_refused_whatever_stands_beside_it() -> Result<()> {
    for metadata in [
        "annotations: {service.cilium.io/global: 'true'}",
        "labels: {mirror.linkerd.io/exported: 'true', mirror.linkerd.io/mirrored-service: 'true'}",
    ] {
        refuses(dry_run(admin(), &service("pci", "marked", metadata))?, "[export-forbidden]")?;
    }
    Ok(())
}

#[test]
fn an_exception_lifts_only_its_own_fields_and_lapses_with_no_write() -> Result<()> {
    let limits = "limits: {export: Never, exportTo: ['.']}";
    admin().apply(&(namespace("dated", "") + &guardrail("dated", limits)))?.ok()?;
    let seen_by = |audience| service("dated", "api", &export_to(audience));
    until_refused(admin(), &seen_by(".,web"), "guardrail `dated`")?;
    sees_it_lapse(
        |until| {
            let exception = format!(
                "except: [{{serviceSelector: {{names: [api]}}, limits: {{exportTo: ['.', web]}}, until: '{until}', approvedBy: security}}]"
            );
            admin().apply(&guardrail("dated", &format!("{limits}, {exception}")))?.ok()
        },
        |_| {
            refuses(dry_run(admin(), &seen_by(".,shop"))?, "[export-to-forbidden]")?;
            refuses(dry_run(admin(), &export("dated", "api"))?, "[export-forbidden]")?;
            Ok(dry_run(admin(), &seen_by(".,web"))?.code == Some(0))
        },
    )?;
    refuses(admin().apply(&seen_by(".,web"))?, "guardrail `dated`")
}

#[test]
fn a_write_that_widens_is_in_the_log_and_in_the_api_servers_audit_log() -> Result<()> {
    let private = manifest("ServiceExportPolicy trail/private", "", "exportTo: ['.']");
    let both = [service("trail", "api", &export_to(".")), service("trail", "db", "")].concat();
    admin().apply(&[namespace(AUDITED_NAMESPACE, ""), private, both].concat())?.ok()?;
    let user = SHARED.1.user("tracked", &["developers"])?;
    let delete = ["delete", "serviceexportpolicy", "private", "-n", "trail"];
    eventually("the webhook has the Services", || {
        user.kubectl(&[&delete[..], &["--dry-run=server"]].concat())?.ok()?;
        says(&SHARED.0.process.log(), "Service `trail/db`, exportTo: ")
    })?;
    user.apply(&service("trail", "api", &export_to(".,web")))?.ok()?;
    user.apply(&service("trail", "api", &export_to(".")))?.ok()?;
    user.kubectl(&delete)?.ok()?;

    let gain = "Service `trail/api`, exportTo: namespace `web`";
    let lines = |text: &str| -> Vec<Value> {
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    let logged = lines(&SHARED.0.process.log());
    let of_user = |it: &&Value| it["user"] == "tracked" && it["dry_run"] == false;
    let logged: Vec<_> = logged.iter().filter(of_user).collect();
    assert_eq!(logged.iter().map(|it| &it["operation"]).collect::<Vec<_>>(), ["UPDATE", "DELETE"]);
    assert_eq!(logged[0]["gain"], gain);
    eventually("the API server has recorded it", || {
        let events = lines(&fs::read_to_string(SHARED.1.folder().join("audit.log"))?);
        let is_it = |it: &&Value| it["annotations"]["objects.exportgate.io/gain"] == gain;
        let event = events.iter().find(is_it).context("no event has the gain")?;
        assert_eq!(event["annotations"]["objects.exportgate.io/user"], "tracked");
        Ok(())
    })
}
