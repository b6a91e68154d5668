//! Input past a limit is refused, and input at the limit is read.

use crate::excess::{self, nested};
use crate::{assert_fault, decisions, fleet, read, yaml};

#[test]
fn nesting_ends_at_128() {
    let json = |depth: usize| {
        let head = r#""apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}"#;
        format!(r#"{{{head}, "status": {}}}"#, nested(depth - 1))
    };
    for syntax in ["", "---\n"] {
        assert_eq!(decisions(&read(&format!("{syntax}{}", json(128))).unwrap()).len(), 1);
        assert_fault(&format!("{syntax}{}", json(129)), "nest more than 128 deep");
    }
}

#[test]
fn aliases_cannot_nest_past_the_limit() {
    let text = format!("a: &a {}\nb: {}", nested(100), nested(100).replace("[]", "[*a]"));
    assert_fault(&text, "2: lists and maps nest more than 128 deep");
    assert_fault("a: &a [*a]", "an alias stands inside its own anchor");
}

#[test]
fn input_far_past_a_limit_is_refused() {
    for (text, cause) in excess::manifests() {
        assert_fault(&text, cause);
    }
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
