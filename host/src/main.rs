//! The `exportgate` command. It reads, writes and serves; `exportgate_core` decides.

mod cli;
mod engine;
mod input;
mod module;
mod output;

fn main() -> std::process::ExitCode {
    cli::run()
}
