//! Cases whose header has commands, and a part of what each prints.

use std::fs;

use serde_json::Value;

use crate::{checkout, run};

/// Whether `answer` has all the fields of `part`. A list must have as many elements, unless `...`
/// ends it: then each of the others must be in the answer somewhere.
fn has(answer: &Value, part: &Value) -> bool {
    match (answer, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| has(&answer[key], it)),
        (Value::Array(all), Value::Array(parts)) => match parts.split_last() {
            Some((last, parts)) if last == "..." => {
                parts.iter().all(|part| all.iter().any(|it| has(it, part)))
            }
            _ => all.len() == parts.len() && all.iter().zip(parts).all(|(it, part)| has(it, part)),
        },
        _ => answer == part,
    }
}

#[test]
fn each_case_gets_the_answer_in_its_header() {
    for folder in ["tests/calls", "tests/exposure"] {
        for entry in fs::read_dir(checkout().join(folder)).unwrap() {
            let file = format!("{folder}/{}", entry.unwrap().file_name().display());
            let text = fs::read_to_string(checkout().join(&file)).unwrap();
            let mut count = 0;
            for (line, next) in text.lines().zip(text.lines().skip(1)) {
                let Some(command) = line.strip_prefix("# $ exportgate ") else { continue };
                let answer = run(&command.replace("FILE", &file)).json();
                let part = serde_json::from_str(next.trim_start_matches('#')).unwrap();
                assert!(has(&answer, &part), "{file}: {command}: {answer:#}");
                count += 1;
            }
            assert!(count > 0, "{file} has no command");
        }
    }
}
