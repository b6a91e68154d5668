//! `exportgate render --target registry`

use anyhow::Result;
use exportgate_core::registry::{Addresses, Entry};

use super::Job;
use crate::output::Format;

/// No host name is resolved, so that the same input always gives the same output.
pub(super) fn render(job: &Job<'_>) -> Result<()> {
    let listing = job.fleet.registry(job.cluster)?.listing(&Addresses::new());
    match job.output {
        Format::Json => job.console.json(&listing),
        Format::Yaml => job.console.yaml_documents([&listing]),
        Format::Text => job.console.raw(|out| {
            listing.notes.iter().try_for_each(|note| writeln!(out, "# {note}"))?;
            let mut entries = listing.entries.iter();
            entries.try_for_each(|Entry { key, value, .. }| write!(out, "--- # {key}\n{value}"))
        }),
    }
}
