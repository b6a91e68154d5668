//! Each write is judged twice, against files and as a webhook would against a live cluster.

mod audit;
mod exposure;
mod objects;
mod reviews;
mod routes;
mod rules;

use exportgate_core::api::{Request, Session};
use exportgate_core::{Admit, LiveCluster, LiveObject, Options, Review};
use serde_json::{Value, json};

const PCI: &str = "
    Guardrail pci | | spec: {namespaceSelector: {matchLabels: {pci: 'yes'}}, message: 'Ask in #security.', limits: {export: Never, exportTo: ['.', audit]}}
    Namespace pay | labels: {pci: 'yes'}
    Namespace audit
    Namespace web
    Namespace shop";

/// The manifests of a shorthand as JSON. Every scalar is text, and only `'` quotes.
fn manifests(shorthand: &str) -> Vec<Value> {
    let as_json = |line: &str| {
        let parts = line.trim_start_matches("--- ").split('\'').enumerate().map(|(index, part)| {
            if index % 2 == 1 {
                return json!(part).to_string();
            }
            let quote = |piece: &str| {
                let word = piece.trim_end_matches(|c| "{}[],: ".contains(c));
                if word.is_empty() {
                    piece.to_owned()
                } else {
                    piece.replace(word, &json!(word).to_string())
                }
            };
            part.split_inclusive(|c| "{}[],: ".contains(c))
                .map(quote)
                .collect::<String>()
                .replace(' ', "")
        });
        serde_json::from_str(&parts.collect::<String>().replace(",}", "}")).unwrap()
    };
    crate::yaml(shorthand).lines().map(as_json).collect()
}

fn review(old: Option<&str>, new: &str) -> Value {
    let object = |shorthand| manifests(shorthand).pop();
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1",
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": "dev", "groups": ["developers"]},
        "object": object(new),
        "oldObject": old.and_then(object),
    }})
}

fn question(review: &Value) -> Admit {
    Admit::new(Review::read(review.to_string().as_bytes()).unwrap())
}

fn live(shorthand: &str) -> LiveCluster {
    let mut cluster = LiveCluster::new("local", Options::default()).unwrap();
    for manifest in manifests(shorthand) {
        cluster.insert(LiveObject::read(&manifest.to_string()).unwrap().unwrap());
    }
    cluster
}

/// The whole answer of a session that has only the rules of `cluster`.
fn ask_engine(cluster: &LiveCluster, admit: Admit) -> Value {
    let mut session = Session::default();
    let mut ask = |request: &Request| -> Value {
        serde_json::from_slice(&session.handle(&serde_json::to_vec(request).unwrap())).unwrap()
    };
    assert_eq!(ask(&cluster.rules()), json!({"ok": null}));
    ask(&Request::Admit(admit.into()))["ok"].take()
}

#[derive(Debug, PartialEq)]
struct Verdict(Value);

fn judge_live(cluster: &str, review: &Value) -> Verdict {
    let (cluster, mut admit) = (live(cluster), question(review));
    admit.prepare(&cluster);
    Verdict(ask_engine(&cluster, admit)["response"].take())
}

#[track_caller]
fn judge(cluster: &str, review: &Value) -> Verdict {
    let of_files = crate::fleet(cluster).admit(&question(review)).unwrap().response;
    let verdict = Verdict(json!(of_files));
    assert_eq!(verdict, judge_live(cluster, review));
    verdict
}

#[track_caller]
fn create(cluster: &str, new: &str) -> Verdict {
    judge(cluster, &review(None, new))
}

#[track_caller]
fn update(cluster: &str, old: &str, new: &str) -> Verdict {
    judge(&format!("{cluster}\n{old}"), &review(Some(old), new))
}

impl Verdict {
    #[track_caller]
    fn is_refused(&self, words: &str) {
        let status = &self.0["status"];
        assert_eq!(
            (&self.0["allowed"], &status["code"]),
            (&json!(false), &json!(403)),
            "{self:#?}"
        );
        assert!(status["message"].as_str().unwrap().contains(words), "{words:?} in {self:#?}");
    }

    #[track_caller]
    fn passes(&self) -> &Self {
        assert_eq!(self.0["allowed"], true, "{self:#?}");
        self
    }

    #[track_caller]
    fn warns(&self, words: &str) {
        let mut warnings = self.0["warnings"].as_array().into_iter().flatten();
        assert!(
            warnings.any(|line| line.as_str().unwrap().contains(words)),
            "{words:?} in {self:#?}"
        );
    }

    #[track_caller]
    fn silently(&self) {
        assert_eq!(
            (&self.passes().0["warnings"], &self.0["auditAnnotations"]["verdict"]),
            (&Value::Null, &Value::Null)
        );
    }

    /// What the audit trail has.
    fn gain(&self) -> &str {
        self.0["auditAnnotations"]["gain"].as_str().unwrap_or_default()
    }
}

/// The Service `pay/api`, with an `exportTo`.
fn seen_by(export_to: &str) -> String {
    format!("Service pay/api | annotations: {{networking.istio.io/exportTo: '{export_to}'}}")
}
