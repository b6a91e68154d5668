//! The `exportgate` command. It reads, writes and serves; `exportgate_core` decides.

mod cli;
mod engine;
mod input;
#[expect(dead_code, unused_imports, reason = "no command watches a cluster yet")]
mod live;
mod module;
mod output;

fn main() -> std::process::ExitCode {
    cli::run()
}
