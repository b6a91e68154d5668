//! Calls from pods, and the network policy that they must pass.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "helpers of tests may panic"
)]

mod admin;
mod clusters;
mod destinations;
mod egress;
mod faults;
mod findings;
mod namespaced;
mod world;

use exportgate_core::{Error, Fleet, Options, PodReach, Source, Verdict};
use serde_json::json;

fn read(text: &str) -> Fleet {
    let mut options = Options::default();
    options.pods = true;
    Fleet::read([&Source::new("in.yaml", text)], options).unwrap()
}

/// The objects of [`world::WORLD`], and more.
fn fleet(more: &[&str]) -> Fleet {
    read(&format!("{}{}", world::WORLD, more.concat()))
}

/// `POD DESTINATION [PORT][/PROTOCOL]`, where a Service is `svc:NAMESPACE/NAME`, and a host may be
/// followed by `=ADDRESS`.
fn question(call: &str) -> PodReach {
    let mut words = call.split_whitespace();
    let mut question = json!({"fromPod": words.next()});
    for to in words.next().unwrap().split('=') {
        let key = match to {
            _ if to.starts_with("svc:") => "to",
            _ if to.contains('/') => "toPod",
            _ if to.parse::<std::net::IpAddr>().is_ok() => "toAddress",
            _ => "toHost",
        };
        question[key] = to.trim_start_matches("svc:").into();
    }
    let target = words.next().unwrap_or_default().split('/');
    for (key, value) in ["port", "protocol"].into_iter().zip(target) {
        question[key] = Some(value).filter(|value| !value.is_empty()).into();
    }
    serde_json::from_value(question).unwrap()
}

fn try_ask(fleet: &Fleet, call: &str) -> Result<Verdict, Error> {
    fleet.reach_from_pod(&question(call))
}

#[track_caller]
fn ask(fleet: &Fleet, call: &str) -> Verdict {
    try_ask(fleet, call).unwrap()
}

/// Each line is `CALL -> ANSWER`: `allowed`, or the stage that refuses, or else the reason.
#[track_caller]
fn assert_answers(fleet: &Fleet, table: &str) {
    for line in table.lines().filter(|line| !line.trim().is_empty()) {
        let (call, expected) = line.split_once(" -> ").unwrap();
        let verdict = ask(fleet, call);
        let answer = match verdict.steps.iter().find(|step| !step.allowed) {
            _ if verdict.allowed => "allowed".to_owned(),
            Some(step) => step.stage.to_string(),
            None => verdict.reason.to_string(),
        };
        assert_eq!(answer, expected, "{call}: {}", verdict.message);
    }
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} in {text:?}");
}
