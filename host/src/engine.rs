//! Runs the engine module in wasmtime. `docs/engine.md` specifies its ABI.

use anyhow::{Context, Result, bail, ensure};
use exportgate_core::api::{self, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wasmtime::{Memory, Store, TypedFunc};

/// A compiled engine module.
#[derive(Clone)]
pub(crate) struct Engine {
    module: wasmtime::Module,
}

impl Engine {
    pub(crate) fn compile(wasm: &[u8]) -> Result<Self> {
        let module = wasmtime::Module::new(&wasmtime::Engine::default(), wasm)
            .map_err(flatten)
            .context("cannot compile the engine module")?;
        if let Some(import) = module.imports().next() {
            bail!("the module imports `{}`, and an engine imports nothing", import.name());
        }
        Ok(Self { module })
    }

    pub(crate) fn instantiate(&self) -> Result<Instance> {
        Instance::new(&self.module).context("the module is no exportgate engine")
    }
}

/// A running engine, with a memory and a session of its own.
pub(crate) struct Instance {
    store: Store<()>,
    memory: Memory,
    request: TypedFunc<u32, u32>,
    call: TypedFunc<(), u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Response<T> {
    Ok(T),
    Error(exportgate_core::Error),
}

impl Instance {
    fn new(module: &wasmtime::Module) -> Result<Self> {
        let mut store = Store::new(module.engine(), ());
        let exports = wasmtime::Instance::new(&mut store, module, &[]).map_err(flatten)?;
        let version = exports
            .get_typed_func::<(), u32>(&mut store, "exportgate_abi_version")
            .and_then(|version| version.call(&mut store, ()))
            .map_err(flatten)?;
        ensure!(version == api::VERSION, "its ABI has version {version}, not {}", api::VERSION);
        Ok(Self {
            memory: exports.get_memory(&mut store, "memory").context("it exports no `memory`")?,
            request: exports.get_typed_func(&mut store, "exportgate_request").map_err(flatten)?,
            call: exports.get_typed_func(&mut store, "exportgate_call").map_err(flatten)?,
            store,
        })
    }

    /// The answer to `request`. A refusal by the core is an [`exportgate_core::Error`].
    pub(crate) fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let response = self.exchange(&serde_json::to_vec(request)?).context("the engine failed")?;
        match serde_json::from_slice(response).context("the engine's response is invalid")? {
            Response::Ok(answer) => Ok(answer),
            Response::Error(error) => Err(error.into()),
        }
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8]> {
        let length =
            u32::try_from(request.len()).context("the request is larger than its memory")?;
        let address = self.request.call(&mut self.store, length).map_err(flatten)?;
        self.memory.write(&mut self.store, usize::try_from(address)?, request)?;
        let packed = self.call.call(&mut self.store, ()).map_err(flatten)?;
        let (address, length) = (packed >> 32, packed & u64::from(u32::MAX));
        let range = usize::try_from(address)?..usize::try_from(address + length)?;
        self.memory.data(&self.store).get(range).context("its response lies outside its memory")
    }
}

/// The cause alone: the backtrace of a stripped module tells nobody anything.
#[expect(clippy::needless_pass_by_value, reason = "it is written for `map_err`")]
fn flatten(error: wasmtime::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", error.root_cause())
}
