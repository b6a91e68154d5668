//! What the text says of the cases in `tests/calls`.

use crate::run;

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
