//! The core's JSON API for JavaScript. `package/src` gives it types, and turns errors into throws.

use exportgate_core::api;
use wasm_bindgen::prelude::wasm_bindgen;

/// One input, and the questions that are put to it.
#[wasm_bindgen]
#[derive(Debug, Default)]
pub struct Session(api::Session);

#[wasm_bindgen]
impl Session {
    /// A session without input.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers one request. Both are JSON in UTF-8.
    pub fn handle(&mut self, request: &[u8]) -> Vec<u8> {
        self.0.handle(request)
    }
}

/// Answers the source that a file's bytes hold.
#[wasm_bindgen]
pub fn decode(name: &str, bytes: &[u8]) -> Vec<u8> {
    api::decode(name, bytes)
}
