//! Input text, and places in it.

use std::sync::Arc;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Fault, File, Finding, Origins, Span, printable};

/// One file's text, and the cluster that its objects are in.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Source {
    /// What messages call it: usually its path.
    pub name: Arc<str>,
    /// YAML or JSON.
    #[serde(deserialize_with = "read_text")]
    pub text: Arc<str>,
    /// The one cluster that its objects are in. Without one they are in every cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Arc<str>>,
    /// Whether it is what `cluster` has now. Any other source's copy of an object replaces its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    /// For a text that a program printed: where each of its lines comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(skip))]
    pub(crate) origins: Option<Origins>,
}

impl Source {
    /// A source whose objects are in every cluster.
    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            text: without_marks(text),
            cluster: None,
            live: false,
            origins: None,
        }
    }

    /// Decodes a file that is UTF-8 or UTF-16, with or without a byte order mark.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let decoded = match bytes {
            [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(bytes, u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(bytes, u16::from_be_bytes),
            _ => match std::str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => return Ok(Self::new(name, text)),
                _ => Err(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned()),
            },
        };
        match decoded {
            Ok(text) if !text.contains('\0') => Ok(Self::new(name, &text)),
            Ok(readable) | Err(readable) => {
                let readable = readable.split('\0').next().unwrap_or_default();
                let column = readable.chars().rev().take_while(|c| *c != '\n').count() + 1;
                let fault = Fault::new("this is neither UTF-8 nor UTF-16 text")
                    .help("save the file as UTF-8")
                    .at(Span::new(readable.matches('\n').count() + 1, column, 1));
                Err(Error::from_findings(vec![Finding::unreadable(&File::named(name), &fault)]))
            }
        }
    }

    /// Puts the source's objects in `cluster` alone.
    pub fn in_cluster(self, cluster: &str) -> Self {
        Self { cluster: Some(cluster.into()), ..self }
    }

    /// Says where each line comes from, for a text that kustomize or Helm printed. Findings then
    /// stand at those places.
    pub fn with_origins(self, lines: Vec<Place>) -> Self {
        Self { origins: Some(lines.into()), ..self }
    }

    /// Whether it is the text of a file, and neither empty, rendered nor live.
    pub fn is_file(&self) -> bool {
        !self.text.is_empty() && !self.live && self.origins.is_none()
    }

    /// Makes the source what `cluster` has now, with all other sources laid over it.
    pub fn live_in(self, cluster: &str) -> Self {
        Self { live: true, ..self.in_cluster(cluster) }
    }
}

/// Files that were joined with `cat` have a byte order mark where each of them began.
fn without_marks(text: &str) -> Arc<str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\u{feff}') { text.replace("\n\u{feff}", "\n").into() } else { text.into() }
}

fn read_text<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Arc<str>, D::Error> {
    String::deserialize(text).map(|text| without_marks(&text))
}

/// The text, or as much of it as could be decoded.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match character {
            Ok(character) => text.push(character),
            Err(_) => return Err(text),
        }
    }
    if odd.is_empty() { Ok(text) } else { Err(text) }
}

/// A stretch of one line of a source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, Display)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[display("{}:{line}", printable(file))]
pub struct Place {
    /// The source's name.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// In characters, from 1.
    pub column: u32,
    /// In characters. Zero means the rest of the line.
    pub length: u32,
}

impl Place {
    /// The first line of a file.
    pub fn start_of(file: &str) -> Self {
        Self::new(&file.into(), Span::default())
    }

    pub(crate) fn new(file: &Arc<str>, Span { line, column, length }: Span) -> Self {
        Self { file: Arc::clone(file), line: line.max(1), column: column.max(1), length }
    }
}
