//! `exportgate completions`

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Answer, Cli};
use crate::output::Console;

/// Print a script that completes exportgate's commands in a shell
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  source <(exportgate completions bash)
  exportgate completions fish > ~/.config/fish/completions/exportgate.fish")]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self, console: &Console) -> Result<Answer> {
        // The generator panics if it cannot write, so it gets a buffer and not the pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "exportgate", &mut script);
        console.raw(|out| out.write_all(&script))?;
        Ok(Answer::Yes)
    }
}
