//! The values of `export`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::display_variant_names;

/// Whether a Service's endpoints may leave their cluster, from the strictest mode to the widest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[non_exhaustive]
pub enum Mode {
    /// They stay in the cluster.
    Never,
    /// They leave it when the Service's owner asks.
    Manual,
    /// They leave it without anyone asking.
    Auto,
}

display_variant_names!(Mode);
