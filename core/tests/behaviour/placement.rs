//! Which clusters there are, and which copy of an object each of them gets.

use exportgate_core::{Code, Fleet, Options, Selection, Source};

use crate::{decisions, fleet, yaml};

fn service(export_to: &str, more: &str) -> Source {
    let annotations = format!("networking.istio.io/exportTo: {export_to}, {more}");
    Source::new(export_to, &yaml(&format!("Service a/b | annotations: {{{annotations}}}")))
}

fn read(sources: &[Source]) -> (Vec<String>, Vec<Code>) {
    let fleet = Fleet::read(sources, Options::default()).unwrap();
    let codes = fleet.check().into_iter().map(|finding| finding.code);
    (decisions(&fleet), codes.filter(|code| *code != Code::ExportToMismatch).collect())
}

#[test]
fn a_clusters_own_copy_replaces_the_shared_one_in_any_order() {
    let west = Source::new("west", "").in_cluster("west");
    let (decided, codes) =
        read(&[service("own", "").in_cluster("east"), service("shared", ""), west]);
    assert_eq!(decided, ["a/b@east NotRequested own", "a/b@west NotRequested shared"]);
    assert_eq!(codes, []);
}

#[test]
fn of_two_different_copies_the_later_wins_with_a_warning() {
    let (decided, codes) = read(&[service("first", ""), service("second", "")]);
    assert_eq!(
        (decided[0].as_str(), codes),
        ("a/b@local NotRequested second", vec![Code::DuplicateObject])
    );
    assert_eq!(read(&[service("same", ""), service("same", "")]).1, []);
}

#[test]
fn the_annotation_places_only_what_has_no_cluster_yet() {
    let annotated = || service("web", "exportgate.io/clusters: ' east , west '");
    assert_eq!(read(&[annotated()]).0, ["a/b@east NotRequested web", "a/b@west NotRequested web"]);
    assert_eq!(read(&[annotated().in_cluster("north")]).0, ["a/b@north NotRequested web"]);
}

#[test]
fn a_cluster_scoped_object_has_no_namespace_even_if_kustomize_gave_it_one() {
    let fleet = fleet(
        "Guardrail one/g | | spec: {limits: {export: Never}}
         Guardrail two/g | | spec: {limits: {exportTo: ['.']}}
         Service a/b",
    );
    assert_eq!(decisions(&fleet), ["a/b@local NotRequested a"]);
}

#[test]
fn options_override_the_manifests() {
    let text = yaml(
        "ExportMesh default | | spec: {profile: MCS}\nService b\nPolicy root/p | | spec: {exportTo: ['.']}",
    );
    let mut options = Options::default();
    (options.namespace, options.root_namespace) = (Some("shop".into()), Some("root".into()));
    options.profile = Some("Istio".parse().unwrap());
    let fleet = Fleet::read([&Source::new("in.yaml", &text)], options).unwrap();
    assert_eq!(decisions(&fleet), ["shop/b@local Auto shop"]);
}

#[test]
fn any_file_replaces_a_live_object_in_any_order_and_is_no_duplicate() {
    let live = |cluster| service("live", "").live_in(cluster);
    let sources = [live("a"), service("shared", ""), service("own", "").in_cluster("a"), live("b")];
    let (decided, codes) = read(&sources);
    assert_eq!(decided, ["a/b@a NotRequested own", "a/b@b NotRequested shared"]);
    assert_eq!(codes, []);
    let fleet = Fleet::read(&sources, Options::default()).unwrap();
    let rendered = fleet.render(Some("b"), &sources).unwrap().manifests;
    assert_eq!(rendered.len(), 1);
    assert_eq!(rendered[0]["metadata"]["annotations"]["networking.istio.io/exportTo"], "shared");
}

#[test]
fn a_live_object_is_where_it_was_found_and_brings_no_other_cluster() {
    let mesh = yaml("ExportMesh default | | spec: {clusters: [{name: east}, {name: west}]}");
    let sources = [Source::new("mesh", &mesh), service("live", "exportgate.io/clusters: west")];
    let sources = sources.map(|source| source.live_in("east"));
    assert_eq!(read(&sources), (vec!["a/b@east NotRequested live".to_owned()], Vec::new()));
    let decisions =
        Fleet::read(&sources, Options::default()).unwrap().decide(&Selection::default());
    assert_eq!(decisions.unwrap().clusters.len(), 1);
}

#[test]
fn a_live_source_of_no_cluster_is_refused() {
    let mut source = service("live", "");
    source.live = true;
    let refusal = Fleet::read([&source], Options::default()).unwrap_err();
    assert_eq!(refusal.findings[0].message, "a live source must name its cluster");
}
