//! The cases in `tests/calls`. Each file's header has commands, and a part of what each prints.

use std::fs;

use serde_json::Value;

use crate::{checkout, run};

/// Whether `answer` has all the fields of `part`. A list must have as many elements.
fn has(answer: &Value, part: &Value) -> bool {
    match (answer, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| has(&answer[key], it)),
        (Value::Array(all), Value::Array(parts)) => {
            all.len() == parts.len() && all.iter().zip(parts).all(|(it, part)| has(it, part))
        }
        _ => answer == part,
    }
}

#[test]
fn each_case_gets_the_answer_in_its_header() {
    let mut count = 0;
    for entry in fs::read_dir(checkout().join("tests/calls")).unwrap() {
        let file = format!("tests/calls/{}", entry.unwrap().file_name().display());
        let text = fs::read_to_string(checkout().join(&file)).unwrap();
        for (line, next) in text.lines().zip(text.lines().skip(1)) {
            let Some(command) = line.strip_prefix("# $ exportgate ") else { continue };
            let answer = run(&command.replace("FILE", &file)).json();
            let part = serde_json::from_str(next.trim_start_matches('#')).unwrap();
            assert!(has(&answer, &part), "{file}: {command}: {answer:#}");
            count += 1;
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn the_text_says_what_was_not_judged() {
    for (file, call, words) in [
        (
            "not-checked",
            "web --to pay/ledger",
            ["allowed as far as checked: ", "not checked: CiliumNetworkPolicy"],
        ),
        (
            "namespace-missing-in-callers-cluster",
            "web@west --to pay/ledger@east",
            ["allowed if `west` has", "import      unknown"],
        ),
        (
            "sidecar-stops-nothing",
            "web --to pay/ledger",
            ["denied (NotImported): ", "enforced: no"],
        ),
    ] {
        let text = run(&format!("reach --from {call} -f tests/calls/{file}.yaml")).stdout;
        assert!(text.starts_with(words[0]) && text.contains(words[1]), "{text}");
    }
}

#[test]
fn a_diff_that_breaks_a_route_says_so_in_its_summary() {
    let [old, new] =
        ["sees", "cannot-see"].map(|it| format!("tests/calls/gateway-{it}-backend.yaml"));
    for format in ["text", "markdown"] {
        let diff = |old, new| run(&format!("diff --old {old} --new {new} -o {format}")).stdout;
        let text = diff(&old, &new);
        assert!(text.contains("; it breaks 1 route") && text.contains("runs in `edge`"), "{text}");
        assert!(!diff(&new, &old).contains("breaks"));
    }
}
