//! However Istio is installed, it gives the profile and the MeshConfig.

use exportgate_tests::istio::istiod_chart;

use crate::{Repository, application, remote_release, rows, service};

#[test]
fn the_values_of_istiods_chart_decide_as_the_config_map_that_the_real_chart_makes() {
    let cart = format!(
        "-- cart.yaml\n{}",
        service("cart, namespace: shop, labels: {istio.io/global: 'true'}")
    );
    let decided = |files: &str| {
        let answer = Repository::with(&[&cart, files]).json("decide -f .");
        [
            rows(&answer["clusters"], "{profile} {rootNamespace}"),
            rows(&answer["services"], "{exported} {reason} {exportTo}"),
        ]
        .concat()
    };
    let url = "https://charts.example";
    for (values, flags, profile) in [
        ("{}", &[][..], "Istio"),
        ("{profile: ambient}", &["profile=ambient"], "IstioAmbient"),
        (
            "{revision: canary, meshConfig: {defaultServiceExportTo: ['.']}}",
            &["revision=canary", "meshConfig.defaultServiceExportTo={.}"],
            "Istio",
        ),
    ] {
        let real = decided(&format!(
            "-- mesh.yaml\n{}",
            istiod_chart(&["configmap.yaml"], flags).unwrap()
        ));
        assert_eq!(real[0], format!("{profile} istio-system"));
        let source = format!("repoURL: '{url}', chart: istiod, helm: {{valuesObject: {values}}}");
        for files in [
            format!("-- istio.yaml\n{}", remote_release("istiod", "istio-system", url, values)),
            format!("-- istio.yaml\n{}", application("istiod", &source, "namespace: istio-system")),
            format!(
                "-- istio/kustomization.yaml\nhelmCharts: [{{name: istiod, repo: '{url}', namespace: istio-system, valuesInline: {values}}}]\n"
            ),
            format!(
                "-- istio.yaml\n{{apiVersion: install.istio.io/v1alpha1, kind: IstioOperator, spec: {values}}}\n"
            ),
        ] {
            assert_eq!(decided(&files), real, "{files}");
        }
    }
}

#[test]
fn a_chart_that_depends_on_istiods_gives_its_values_too() {
    let umbrella = "
-- istio/Chart.yaml
{apiVersion: v2, name: istio, version: 1.0.0, dependencies: [{name: istiod, version: 1.31.0, repository: 'https://charts.example'}]}
-- istio/values.yaml
istiod: {profile: ambient}
";
    let app = application("istio", "path: istio", "name: east, namespace: istio-system");
    let repository = Repository::with(&[umbrella, &format!("-- app.yaml\n{app}")]);
    let cluster = &repository.json("inputs -f .")["clusters"][0];
    assert_eq!(
        (&cluster["profile"], &cluster["meshConfig"]["file"]),
        (&"IstioAmbient".into(), &"app.yaml".into())
    );
}
