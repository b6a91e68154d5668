//! The imports follow the layers of `docs/architecture.md`, and the chart follows the table of kinds.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use exportgate_core::kinds::KindInfo;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The modules that the diagram draws for a crate, from the lowest up.
fn drawn(heading: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| *line != heading).skip(1);
    let names = rows.map_while(|row| row.strip_prefix("  ")?.split(' ').next());
    names.map(String::from).collect::<Vec<_>>().into_iter().rev().collect()
}

/// Each file of a top-level module, with its text.
fn files(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    let path = path.with_extension("rs");
    vec![(path.clone(), fs::read_to_string(path).unwrap())]
}

fn word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

/// What the paths in `text` name at the top of the crate, in a module that is `depth` below it.
fn imports(text: &str, depth: usize) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    let mut depth = depth;
    for line in code(text) {
        depth += usize::from(line.starts_with("mod tests"));
        for prefix in ["crate::", &"super::".repeat(depth)] {
            for rest in line.split(prefix).skip(1) {
                let group =
                    rest.strip_prefix('{').map_or(vec![rest], |it| it.split(", ").collect());
                names.extend(group.into_iter().map(word));
            }
        }
    }
    names
}

fn assert_layers(source: &str) {
    let (layers, source) = (drawn(source), root().join(source));
    let on_disk =
        source.read_dir().unwrap().map(|it| it.unwrap().path().file_stem().unwrap().to_owned());
    let on_disk =
        on_disk.map(|name| name.into_string().unwrap()).filter(|it| it != "lib" && it != "main");
    assert_eq!(on_disk.collect::<BTreeSet<_>>(), layers.iter().cloned().collect());
    assert!(layers.len() <= 12);
    for (height, layer) in layers.iter().enumerate() {
        let files = files(&source.join(layer));
        let header = files
            .iter()
            .flat_map(|(_, text)| text.lines())
            .find_map(|it| it.strip_prefix("//! May use: "));
        let permitted: BTreeSet<_> = header.unwrap().split('`').skip(1).step_by(2).collect();
        for name in &permitted {
            assert!(
                layers.iter().take(height).any(|it| it == name),
                "`{name}` is not below `{layer}`"
            );
        }
        for (path, text) in &files {
            let depth =
                path.strip_prefix(&source).unwrap().iter().filter(|it| *it != "mod.rs").count();
            for name in imports(text, depth) {
                let path = path.display();
                assert!(name == layer || permitted.contains(name), "{path} may not use `{name}`");
            }
        }
    }
}

#[test]
fn imports_point_down() {
    assert_layers("core/src");
    assert_layers("host/src");
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let text = "use crate::{a, b::C};\nlet x = crate::d::e();\nuse super::super::f;\nuse super::g;\n// crate::h";
    assert_eq!(imports(text, 2), ["a", "b", "d", "f"].into());
}

/// A method needs no import, so through one a layer could call a higher one unseen.
#[test]
fn only_the_api_adds_methods_to_another_layers_types() {
    let mut layers: BTreeMap<_, _> = drawn("core/src")
        .into_iter()
        .map(|it| (it.clone(), files(&root().join("core/src").join(it))))
        .collect();
    let api = layers.remove("api").unwrap();
    let facade = api
        .iter()
        .filter(|(path, _)| path.ends_with("fleet.rs"))
        .flat_map(|(_, text)| text.split("pub fn ").skip(1));
    let calls: Vec<_> = facade.map(|rest| format!("fleet.{}(", word(rest))).collect();
    assert!(calls.contains(&"fleet.decide(".to_owned()));
    for files in layers.values() {
        let defines = |name: &str| {
            let mut definitions = files.iter().flat_map(|(_, text)| {
                ["struct ", "enum "].map(|keyword| text.split(keyword).skip(1))
            });
            definitions.any(|mut rests| rests.any(|rest| word(rest) == name))
        };
        for (path, text) in files {
            for line in code(text) {
                assert!(
                    !calls.iter().any(|call| line.contains(call)),
                    "{}: {line}",
                    path.display()
                );
                if line.starts_with("impl") && !line.contains(" for ") {
                    let mut names = line
                        .split(' ')
                        .map(word)
                        .filter(|it| it.len() > 1 && it.starts_with(char::is_uppercase));
                    assert!(names.any(defines), "{}: {line}", path.display());
                }
            }
        }
    }
}

#[test]
fn the_generated_kinds_of_the_chart_are_current() {
    let rows = KindInfo::all().map(|kind| format!("- {}\n", serde_json::to_string(kind).unwrap()));
    let header = "# Generated from the core's table of kinds by `make generated`.\n".to_owned();
    let text: String = [header].into_iter().chain(rows).collect();
    expect_test::expect_file!["../chart/kinds.yaml"].assert_eq(&text);
}
