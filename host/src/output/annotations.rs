//! Findings for code review tools: SARIF, and GitHub's workflow commands.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{self, Write};

use exportgate_core::{Finding, Place, printable};
use serde_json::{Value, json};

use super::Diagnostics;

/// Such tools have one field for all that is to be said.
fn full_text(finding: &Finding, clusters: &[&str]) -> String {
    let clusters = (clusters != [exportgate_core::ONLY_CLUSTER] && !clusters.is_empty())
        .then(|| clusters.join(", "));
    let lines = [
        Some(finding.message.clone()),
        clusters.map(|clusters| format!("cluster: {clusters}")),
        finding.help.as_ref().map(|help| format!("help: {help}")),
    ];
    lines.iter().flatten().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

/// In a SARIF message, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

pub(crate) fn write_github(out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    for (finding, clusters) in Diagnostics::grouped(findings) {
        let Finding { severity, code, place: Place { file, line, column, .. }, .. } = finding;
        let file = data(&printable(file)).replace(':', "%3A").replace(',', "%2C");
        let text = data(&full_text(finding, &clusters));
        writeln!(out, "::{severity} file={file},line={line},col={column},title={code}::{text}")?;
    }
    Ok(())
}

/// A log in SARIF 2.1.0. It has the `baseline`'s findings too, or their alerts would be closed.
pub(crate) fn sarif(findings: &[Finding], baseline: &[Finding]) -> Value {
    let codes: BTreeSet<_> = findings.iter().chain(baseline).map(|finding| finding.code).collect();
    let rules =
        codes.iter().map(|code| json!({"id": code, "shortDescription": {"text": code.summary()}}));
    let result = |(finding, clusters): (&Finding, Vec<&str>)| {
        let related = finding.related.iter().zip(0..).map(|(it, id)| {
            json!({"id": id, "physicalLocation": location(&it.place), "message": message(&printable(&it.message))})
        });
        json!({
            "ruleId": finding.code,
            "level": finding.severity,
            "message": message(&full_text(finding, &clusters)),
            "locations": [{"physicalLocation": location(&finding.place)}],
            "relatedLocations": related.collect::<Value>(),
        })
    };
    let unchanged = Diagnostics::grouped(baseline).map(result).map(|mut result| {
        result.as_object_mut().map(|it| it.insert("baselineState".into(), "unchanged".into()));
        result
    });
    let results = Diagnostics::grouped(findings).map(result).chain(unchanged);
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "exportgate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Value>(),
        }],
    })
}

fn location(place: &Place) -> Value {
    let mut uri = String::new();
    for byte in place.file.replace(std::path::MAIN_SEPARATOR, "/").bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
            uri.push(byte.into());
        } else {
            write!(uri, "%{byte:02X}").unwrap_or_default();
        }
    }
    json!({
        "artifactLocation": {"uri": uri},
        "region": {"startLine": place.line, "startColumn": place.column},
    })
}
