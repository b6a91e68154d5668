//! `--engine wasm` is the same product.

use crate::{EXAMPLE, Folder, run, service};

#[test]
fn the_cases_and_the_policies_pass_their_tests_inside_wasmtime() {
    let [native, wasm] =
        ["native", "wasm"].map(|it| run(&format!("test tests/cases policies --engine {it}")));
    assert_eq!((wasm.status, wasm.stdout), (0, native.stdout), "{}", wasm.stderr);
}

#[test]
fn both_engines_print_the_same_decisions() {
    let [native, wasm] =
        ["native", "wasm"].map(|it| run(&format!("decide {EXAMPLE} -o json --engine {it}")));
    assert_eq!(wasm.json(), native.json());
}

#[test]
fn both_engines_show_the_same_faults() {
    let folder =
        Folder::with(&[("a.yaml", &format!("{}  labels: {{a: 1}}\n---\n[", service("a")))]);
    let [native, wasm] =
        ["native", "wasm"].map(|it| folder.run(&format!("decide -f . --engine {it}")));
    assert!(native.stderr.contains("a.yaml:5"), "{}", native.stderr);
    assert_eq!((wasm.status, wasm.stderr), (2, native.stderr));
}
