//! The steps of a call, each in a file. The modules of `policy` decide, and these say it in words.

pub(super) mod as_written;
pub(super) mod authorization;
pub(super) mod import;
pub(super) mod mtls;
pub(super) mod network;
pub(super) mod prescribed;
mod remote;
mod ruling;
