//! Findings as rustc prints its own: the message, the place, and the line that stands there.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use exportgate_core::{Finding, Place, Related, Severity, Source, printable};

const RENDERER: Renderer = Renderer::styled();
/// Of a long line, as minified JSON has, so many characters are shown before and after a place.
const MARGIN: usize = 160;

/// The sources that were read, by name.
#[derive(Debug, Default)]
pub(crate) struct Diagnostics(BTreeMap<Arc<str>, Text>);

#[derive(Debug)]
struct Text {
    text: Arc<str>,
    line_starts: OnceCell<Vec<usize>>,
}

impl Text {
    fn line(&self, number: usize) -> Option<&str> {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let start = *starts.get(number.checked_sub(1)?)?;
        let end = starts.get(number).copied().unwrap_or(self.text.len());
        Some(self.text.get(start..end)?.trim_end())
    }
}

impl Diagnostics {
    pub(super) fn remember(&mut self, sources: &[Source]) {
        for Source { name, text, .. } in sources.iter().filter(|source| !source.text.is_empty()) {
            self.0.insert(name.clone(), Text { text: text.clone(), line_starts: OnceCell::new() });
        }
    }

    /// Findings that differ only in their cluster, which sorted ones have side by side.
    pub(crate) fn grouped(findings: &[Finding]) -> impl Iterator<Item = (&Finding, Vec<&str>)> {
        let alike = |a: &Finding, b: &Finding| {
            (&a.place, a.code, &a.message, &a.related) == (&b.place, b.code, &b.message, &b.related)
        };
        findings.chunk_by(alike).filter_map(|group| {
            let clusters = group.iter().filter_map(|finding| finding.cluster.as_deref());
            Some((group.first()?, clusters.collect()))
        })
    }

    pub(crate) fn write_findings(
        &self,
        out: &mut dyn Write,
        findings: &[Finding],
    ) -> io::Result<()> {
        for (finding, clusters) in Self::grouped(findings) {
            let level =
                if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
            let title = level.primary_title(&finding.message).id(finding.code.to_string());
            let related =
                finding.related.iter().flat_map(|it| self.quote(&it.place, Some(&it.message)));
            let note = match clusters.as_slice() {
                [] | ["local"] => None,
                [only] => Some(format!("in cluster {}", printable(only))),
                several => Some(format!("in clusters {}", printable(&several.join(", ")))),
            };
            let group = Group::with_title(title)
                .elements(self.quote(&finding.place, None))
                .elements(related)
                .elements(note.map(|note| Level::NOTE.message(note)))
                .elements(finding.help.iter().map(|help| Level::HELP.message(help)));
            writeln!(out, "{}\n", RENDERER.render(&[group]))?;
        }
        Ok(())
    }

    pub(crate) fn write_failure(&self, out: &mut dyn Write, failure: &Related) -> io::Result<()> {
        let title = Level::ERROR.with_name("failed").primary_title(&failure.message);
        writeln!(out, "{}\n", RENDERER.render(&[title.elements(self.quote(&failure.place, None))]))
    }

    pub(super) fn write_error(
        out: &mut dyn Write,
        message: &str,
        help: Option<&str>,
    ) -> io::Result<()> {
        let title = Level::ERROR.primary_title(printable(message));
        let group = title.elements(help.map(|help| Level::HELP.message(help)));
        writeln!(out, "{}", RENDERER.render(&[group]))
    }

    /// The line at `place`, underlined. A place with a label is one that only plays a part.
    fn quote<'a>(&self, place: &'a Place, label: Option<&'a str>) -> Vec<Element<'a>> {
        let [number, column, length] = [place.line, place.column, place.length].map(|n| n as usize);
        let origin = Origin::path(printable(&place.file)).line(number).char_column(column);
        let Some(line) = self.0.get(&place.file).and_then(|text| text.line(number)) else {
            return vec![origin.into()];
        };
        let before = column.saturating_sub(1);
        let skipped = if before > MARGIN { before - MARGIN / 4 } else { 0 };
        let window = line.chars().skip(skipped).take(2 * MARGIN);
        let shown = |c: char| c == '\t' || printable(c.encode_utf8(&mut [0; 4])).starts_with(c);
        let window: String = window.map(|c| if shown(c) { c } else { '\u{fffd}' }).collect();
        let offset = |chars| window.char_indices().nth(chars).map_or(window.len(), |(at, _)| at);
        let end = if length == 0 { window.len() } else { offset(before - skipped + length) };
        let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
        let annotation = kind.span(offset(before - skipped)..end).label(label);

        let snippet = Snippet::source(window).line_start(number).fold(false).annotation(annotation);
        if skipped == 0 {
            vec![snippet.path(printable(&place.file)).into()]
        } else {
            vec![origin.into(), snippet.into()]
        }
    }
}
