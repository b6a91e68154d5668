//! The `exportgate` command. It reads, writes and serves; `exportgate_core` decides.

mod cli;
mod daemon;
mod engine;
mod input;
#[expect(dead_code, reason = "only a controller writes to a cluster")]
mod live;
mod module;
mod output;
mod webhook;

fn main() -> std::process::ExitCode {
    cli::run()
}
