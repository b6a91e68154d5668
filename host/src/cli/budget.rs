//! The flags that `serve` and `controller` share: what one namespace's policies may cost.

use clap::Args;
use exportgate_core::Budget;

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits for each namespace of a live cluster")]
pub(super) struct BudgetArgs {
    /// The most JSON that its policies may have together
    #[arg(long, value_name = "KIB", default_value_t = 1024)]
    policy_size: usize,

    /// The most globs, selected names and label values that its policies may have together
    #[arg(long, value_name = "COUNT", default_value_t = 4000)]
    policy_patterns: usize,
}

impl BudgetArgs {
    pub(super) fn budget(&self) -> Budget {
        Budget::new(self.policy_size.saturating_mul(1024), self.policy_patterns)
    }
}
