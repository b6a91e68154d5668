//! `exportgate module`

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::Args;

use super::Answer;
use crate::module::Module;
use crate::output::Console;

/// Print one of the WebAssembly modules that this binary carries
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  exportgate module engine > engine.wasm
  exportgate module filter > plugin.wasm")]
pub(super) struct PrintModule {
    /// Which one
    module: Module,
}

impl PrintModule {
    pub(super) fn run(self, console: &Console) -> Result<Answer> {
        let bytes = self.module.bytes()?;
        ensure!(!io::stdout().is_terminal(), "a module is no text; send it to a file with `>`");
        console.raw(|out| out.write_all(bytes))?;
        Ok(Answer::Yes)
    }
}
