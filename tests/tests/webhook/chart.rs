//! The parts of the chart that no node is there to run: the API server still checks them.

use anyhow::Result;
use exportgate_tests::webhook::RELEASE;
use serde_json::Value;

use crate::{SHARED, dry_run, namespace, refuses, says};

fn template(values: &str) -> Result<String> {
    SHARED
        .1
        .admin()
        .helm(&["template", "trial", "host/chart", "--namespace=strict", "--set", values])?
        .ok()
}

#[test]
fn the_default_release_audits_and_meets_the_restricted_pod_standard() -> Result<()> {
    let admin = SHARED.1.admin();
    admin.apply(&namespace("strict", "pod-security.kubernetes.io/warn: restricted"))?.ok()?;
    let rendered = template("cluster=east")?;
    let outcome = dry_run(admin, &rendered)?;
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    says(&outcome.stdout, "poddisruptionbudget.policy/trial-exportgate-webhook created")?;
    for line in
        ["replicas: 2", "- --audit", r#"- "--cluster=east""#, "name: trial-exportgate-webhook"]
    {
        says(&rendered, line)?;
    }
    assert!(!rendered.contains("failurePolicy: Fail"));
    Ok(())
}

#[test]
fn with_cert_manager_the_chart_holds_no_key() -> Result<()> {
    let rendered = template("webhook.tls.source=cert-manager")?;
    says(&rendered, "cert-manager.io/inject-ca-from: strict/trial-exportgate-webhook")?;
    says(&rendered, r#"dnsNames: ["trial-exportgate-webhook.strict.svc"]"#)?;
    assert!(!rendered.contains("caBundle") && !rendered.contains("kind: Secret"));
    let own = template("webhook.tls.source=cert-manager,webhook.tls.issuerRef.name=internal")?;
    assert!(own.contains(r#"issuerRef: {"name":"internal"}"#) && !own.contains("kind: Issuer"));
    Ok(())
}

#[test]
fn a_mistyped_value_is_refused_and_not_taken_for_the_default() -> Result<()> {
    for (value, words) in
        [("webhook.mode=Enforce", "'audit', 'enforce'"), ("webhook.mdoe=enforce", "mdoe")]
    {
        refuses(SHARED.1.admin().helm(&["template", "host/chart", "--set", value])?, words)?;
    }
    Ok(())
}

#[test]
fn the_permission_to_follow_revisions_can_be_narrowed_or_refused() -> Result<()> {
    let role = |values| -> Result<Option<String>> {
        let rendered = template(values)?;
        let mut documents =
            rendered.split("---").filter(|it| it.contains("resources: [configmaps]\n  verbs"));
        Ok(documents.next().map(|it| {
            it.lines()
                .filter(|line| line.contains("kind:") || line.contains("namespace:"))
                .collect()
        }))
    };
    assert_eq!(role("cluster=east")?.unwrap(), "kind: ClusterRole");
    assert_eq!(role("istioNamespace=mesh")?.unwrap(), r#"kind: Role  namespace: "mesh""#);
    assert_eq!(role("followRevisions=false")?, None);
    Ok(())
}

#[test]
fn aks_is_told_to_leave_the_namespace_selector_alone() -> Result<()> {
    let stored = SHARED.1.admin().get(&["validatingwebhookconfiguration", RELEASE])?;
    assert_eq!(stored["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
    Ok(())
}

#[test]
fn an_upgrade_keeps_the_generated_certificate() -> Result<()> {
    let admin = SHARED.1.admin();
    let secret = admin.get(&["secret/exportgate-webhook-tls", "--namespace", RELEASE])?;
    let upgrade = [
        "upgrade",
        RELEASE,
        "host/chart",
        "--namespace",
        RELEASE,
        "--reuse-values",
        "--dry-run=server",
    ];
    let bundle = format!(r#""caBundle":{}"#, secret["data"]["ca.crt"]);
    says(&admin.helm(&upgrade)?.ok()?, &bundle)
}

#[test]
fn the_webhook_can_only_read_and_only_what_it_watches() -> Result<()> {
    let account = SHARED.1.service_account(RELEASE, "exportgate-webhook")?;
    for denied in ["list secrets", "get configmaps/other", "list pods", "patch services"] {
        let question =
            ["auth", "can-i", "--namespace=istio-system"].into_iter().chain(denied.split(' '));
        assert_eq!(account.kubectl(&question.collect::<Vec<_>>())?.stdout, "no\n", "{denied}");
    }
    let role = SHARED.1.admin().get(&["clusterrole/exportgate-webhook"])?;
    let rules = role["rules"].as_array().unwrap();
    let mut verbs =
        rules.iter().flat_map(|rule| rule["verbs"].as_array().unwrap()).filter_map(Value::as_str);
    assert!(verbs.all(|verb| ["get", "list", "watch"].contains(&verb)));
    Ok(())
}

#[test]
fn the_alert_rules_are_installed_on_request() -> Result<()> {
    assert!(!template("cluster=east")?.contains("PrometheusRule"));
    let rendered = template("alerts.enabled=true,alerts.labels.release=monitoring")?;
    let rule = rendered.split("---").find(|it| it.contains("kind: PrometheusRule")).unwrap();
    let rule: Value = serde_saphyr::from_str(rule)?;
    assert_eq!(rule["metadata"]["labels"]["release"], "monitoring");
    assert_eq!(rule["spec"]["groups"][0]["rules"][0]["alert"], "ExportgateWatchBehind");
    Ok(())
}
