//! What policies and guardrails share: whom a rule selects, and what it can set.

pub(super) mod address;
pub(super) mod consumer;
pub(super) mod entry_point;
pub(super) mod export_to;
pub(super) mod glob;
pub(super) mod list;
pub(super) mod mode;
pub(super) mod port;
pub(super) mod scope;
pub(super) mod selector;
