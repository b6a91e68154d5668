//! The questions that people ask: `decide`, `explain`, `reach`, `check`, admission, `diff`,
//! `report` and ExportTests. Nothing here changes an object.
//!
//! May use: `base`, `model`, `load`, `index`, `policy`.

pub(crate) mod admission;
pub(crate) mod check;
pub(crate) mod decide;
pub(crate) mod diff;
pub(crate) mod exception;
pub(crate) mod explain;
pub(crate) mod export_test;
pub(crate) mod inputs;
pub(crate) mod reach;
pub(crate) mod report;
