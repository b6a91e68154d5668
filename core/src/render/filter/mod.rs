//! From a cluster's index to the filter's configuration, and to the WasmPlugins that carry it.

mod config;
mod egress;
mod fit;
mod live;
mod plugin;
mod references;
mod suspended;
mod table;
mod warnings;

pub(crate) use config::{ConfigBuilder, filter_config};
pub(crate) use live::{LivePlugins, Running};
pub(crate) use plugin::wasm_plugins;
pub(crate) use suspended::SuspendedRules;
pub(crate) use warnings::{filter_warnings, pull_secret_note, wasm_plugin_warnings};
