//! Input past a limit is refused, and input at the limit is read.

use std::fmt::Write;

use crate::{assert_fault, decisions, fleet, read, yaml};

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn nesting_ends_at_128() {
    let json = |depth: usize| {
        let head = r#""apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}"#;
        format!(r#"{{{head}, "status": {}}}"#, nested(depth - 1))
    };
    for syntax in ["", "---\n"] {
        assert_eq!(decisions(&read(&format!("{syntax}{}", json(128))).unwrap()).len(), 1);
        for depth in [129, 100_000] {
            assert_fault(&format!("{syntax}{}", json(depth)), "nest more than 128 deep");
        }
    }
    assert_fault(&"- ".repeat(100_000), "nest more than 128 deep");
}

#[test]
fn aliases_cannot_nest_past_the_limit() {
    let text = format!("a: &a {}\nb: {}", nested(100), nested(100).replace("[]", "[*a]"));
    assert_fault(&text, "2: lists and maps nest more than 128 deep");
    assert_fault("a: &a [*a]", "an alias stands inside its own anchor");
}

#[test]
fn aliases_cannot_multiply_without_bound() {
    let mut laughs = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..60 {
        writeln!(laughs, "a{level}: &a{level} [*a{0}, *a{0}]", level - 1).unwrap();
    }
    assert_fault(&laughs, "aliases expand to too much");
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
    assert_fault(&long, "aliases expand to too much");
}

#[test]
fn a_list_of_our_kinds_ends_at_1000_entries() {
    let policy = |count| {
        let names: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
        format!("Service a/b\nPolicy a/p | | spec: {{exportTo: [{}]}}", names.join(", "))
    };
    assert_eq!(decisions(&fleet(&policy(1000)))[0].matches(',').count(), 999);
    assert_fault(&yaml(&policy(1001)), "a list has 1001 entries, and the limit is 1000");
}
