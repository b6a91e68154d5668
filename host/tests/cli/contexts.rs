//! `--context` against a stand-in, for what a real API server cannot be made to do on demand.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};

use crate::{Folder, Run};

/// Runs `decide` on an API server that has nothing, but for the targets that `answer` takes on.
fn decide(mut answer: impl FnMut(&str) -> Option<Value> + Send + 'static) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let body = answer(target).unwrap_or_else(|| match target {
                "/apis" => json!({"groups": []}),
                _ if target.starts_with("/api/") => page(&[], ""),
                _ => failure(404),
            });
            let code = body["code"].as_u64().unwrap_or(200);
            // A client that has met an error elsewhere does not wait for the rest.
            write!(stream, "HTTP/1.1 {code} \r\nconnection: close\r\n\r\n{body}")
                .unwrap_or_default();
        }
    });
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "a=b", "context": {"cluster": "c", "user": "u"}}],
    });
    let folder = Folder::with(&[("kubeconfig", &kubeconfig.to_string())]);
    let mut command = folder.command("decide --kubeconfig kubeconfig --context a=b -o json");
    Run::of(command.env_remove("HTTPS_PROXY").env_remove("https_proxy"))
}

fn page(names: &[&str], next: &str) -> Value {
    let item = |name| json!({"metadata": {"name": name, "namespace": "shop"}});
    json!({"metadata": {"continue": next}, "items": names.iter().map(item).collect::<Value>()})
}

fn failure(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "no luck", "reason": ""})
}

/// Gives `answers` in turn to the requests for Services.
fn services(answers: Vec<Value>) -> Run {
    let mut answers = answers.into_iter();
    decide(move |target| target.starts_with("/api/v1/services").then(|| answers.next())?)
}

#[test]
fn a_list_that_expires_is_begun_again() {
    let run =
        services(vec![page(&["gone"], "1"), failure(410), page(&["a"], "2"), page(&["b"], "")]);
    let decided = run.json();
    let names: Vec<_> =
        decided["services"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["a", "b"]);
    assert_eq!(decided["clusters"][0]["name"], "a=b");
}

#[test]
fn half_a_list_is_no_answer() {
    for (rest, cause) in [
        (vec![failure(500)], "cannot list `services`: the API server answers 500: no luck"),
        (vec![failure(404)], "cannot list `services`: the API server answers 404: no luck"),
        (vec![failure(401)], "does not accept the user's credentials"),
        (vec![failure(403)], "lacks the permission to `list` `services` across the cluster"),
        (vec![failure(410); 4], "the API server answers 410"),
    ] {
        let run = services([vec![page(&["a"], "1")], rest].concat());
        assert_eq!((run.status, &*run.stdout), (2, ""), "{cause}");
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn guardrails_of_an_unknown_version_are_not_overlooked() {
    let run = decide(|target| match target.split('?').next()? {
        "/apis" => {
            let versions = [json!({"groupVersion": "exportgate.io/v2", "version": "v2"})];
            Some(json!({"groups": [{"name": "exportgate.io", "versions": versions}]}))
        }
        "/apis/exportgate.io/v2" => Some(
            json!({"groupVersion": "exportgate.io/v2", "resources": [{"name": "exportguardrails"}]}),
        ),
        "/apis/exportgate.io/v2/exportguardrails" => Some(page(&["pci"], "")),
        _ => None,
    });
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("unknown API version `exportgate.io/v2`"), "{}", run.stderr);
}

#[test]
fn nothing_is_listed_before_a_starting_api_server_is_ready() {
    let mut probes_left = 3_u8;
    let run = decide(move |target| {
        if target == "/readyz" {
            probes_left -= 1;
            return Some(if probes_left > 0 { failure(500) } else { json!("ok") });
        }
        let is_ready = probes_left == 0;
        (is_ready && target.starts_with("/api/v1/services")).then(|| page(&["a"], ""))
    });
    assert_eq!(run.json()["services"][0]["name"], "a");
}

#[test]
fn an_api_server_that_stays_unready_is_read_with_a_warning() {
    let run = decide(|target| match target {
        "/readyz" => Some(failure(500)),
        _ => target.starts_with("/api/v1/services").then(|| page(&["a"], "")),
    });
    assert_eq!(run.json()["services"][0]["name"], "a");
    assert!(run.stderr.contains("is not ready"), "{}", run.stderr);
}
