//! Exit 0: fine. Exit 1: the answer is no. Exit 2: could not run.

use crate::{EXAMPLE, Folder, run, service};

#[test]
fn the_cases_and_the_policies_pass_their_tests() {
    let outcome = run("test tests/cases policies");
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn the_status_tells_an_answer_from_a_failure() {
    let errors = "-f tests/cases/guardrails.yaml";
    for (arguments, status) in [
        (format!("decide {errors}"), 0),
        (format!("explain pay/ledger {errors}"), 0),
        (format!("check {errors}"), 1),
        (format!("check {errors} --ignore export-forbidden --ignore export-to-forbidden"), 0),
        (format!("check {errors} --ignore export-forbiden"), 2),
        (format!("check {EXAMPLE}"), 0),
        (format!("check {EXAMPLE} --fail-on warning"), 1),
        (format!("reach --from shop@us-east --to shop/cart {EXAMPLE}"), 0),
        (format!("reach --from audit@us-east --to shop/cart {EXAMPLE}"), 1),
        (format!("reach --from shop --to shop/cart@mars {EXAMPLE}"), 2),
        (format!("reach --from shop --to cart {EXAMPLE}"), 2),
        (format!("explain shop/nothing {EXAMPLE}"), 2),
        (format!("decide {EXAMPLE} --cluster mars"), 2),
        (format!("decide {EXAMPLE} -n *"), 2),
        ("decide -f nowhere".to_owned(), 2),
        ("test policies/three-clusters/mesh.yaml".to_owned(), 1),
    ] {
        assert_eq!(run(&arguments).status, status, "{arguments}");
    }
}

#[test]
fn only_check_goes_on_past_an_invalid_object_and_nothing_past_unreadable_text() {
    let invalid = format!("{}  labels: []\n", service("a"));
    let folder = Folder::with(&[("invalid.yaml", &invalid), ("unreadable.yaml", "a: [1")]);
    for (command, on_invalid) in [
        ("check", 1),
        ("decide", 2),
        ("explain default/a", 2),
        ("reach --from a --to default/a", 2),
    ] {
        assert_eq!(
            folder.run(&format!("{command} -f invalid.yaml")).status,
            on_invalid,
            "{command}"
        );
        let refused = folder.run(&format!("{command} -f unreadable.yaml -o json"));
        assert_eq!((refused.status, refused.stdout.as_str()), (2, ""), "{command}");
    }
    assert_eq!(folder.run("test unreadable.yaml").status, 2);
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let help = run("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let verbs = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let verbs: Vec<_> = verbs.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(verbs.contains(&"decide"), "{help}");
    for verb in verbs.into_iter().filter(|verb| *verb != "help") {
        let help = run(&format!("{verb} --help")).stdout;
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&format!("exportgate {verb}")), "{verb}");
    }
    assert!(run("completions bash").stdout.contains("--root-namespace"));
}

#[test]
fn a_test_refuses_invalid_input_unless_it_expects_it() {
    let invalid = format!("{}  labels: []\n", service("a"));
    let head = "apiVersion: exportgate.io/v1alpha1\nkind: ExportTest\nmetadata: {name: t}";
    for (spec, status) in [
        ("warnings: [no-service]", 2),
        ("errors: [{code: invalid-object, object: Service/default/a}]", 0),
    ] {
        let folder =
            Folder::with(&[("t.yaml", &format!("{invalid}---\n{head}\nspec: {{{spec}}}"))]);
        assert_eq!(folder.run("test .").status, status, "{spec}");
    }
}
