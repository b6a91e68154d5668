//! The manual keeps up with the code.

use exportgate_core::{Code, ExportTest, Source};

use crate::{read, told};

fn pages() -> Vec<(String, String)> {
    let docs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
    let paths = docs
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .chain([concat!(env!("CARGO_MANIFEST_DIR"), "/../README.md").into()]);
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_finding_is_described() {
    let (_, page) = pages().into_iter().find(|(path, _)| path.ends_with("findings.md")).unwrap();
    for code in Code::ALL {
        assert!(page.contains(&format!("| `{code}` |")), "{code}");
    }
}

#[test]
fn every_manifest_that_is_shown_is_valid() {
    let mut count = 0;
    for (path, page) in pages() {
        let blocks = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for block in blocks.filter(|block| block.contains("apiVersion: exportgate.io")) {
            let fleet = read(&format!(
                "{block}--- {{apiVersion: v1, kind: Namespace, metadata: {{name: a}}}}"
            ))
            .unwrap();
            let mut invalid: Vec<_> = fleet
                .check()
                .iter()
                .filter(|it| it.code == Code::InvalidObject)
                .map(told)
                .collect();
            let tests = ExportTest::find(&Source::new(&path, block)).unwrap();
            let failures =
                tests.iter().flat_map(|test| test.run(&fleet).failures).map(|it| it.message);
            invalid.extend(failures.filter(|message| message.contains("`invalid-object`")));
            assert_eq!(invalid, [""; 0], "{path}");
            count += 1;
        }
    }
    assert!(count >= 4);
}
