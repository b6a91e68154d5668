//! Embeds the WebAssembly modules, where `make modules` has built them.
//!
//! Building them here would need a second toolchain, which a plain `cargo install` must not.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=modules");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    for file in ["engine.wasm", "filter.wasm"] {
        let module = match fs::read(PathBuf::from("modules").join(file)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            module => module?,
        };
        fs::write(out.join(file), module)?;
    }
    Ok(())
}
