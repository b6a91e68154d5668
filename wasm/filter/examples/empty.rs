//! An HTTP filter that does nothing, on the same SDK as ours: the price of wasm itself.

#![cfg(any(target_arch = "wasm32", clippy))]
#![expect(missing_docs, reason = "the SDK writes the only public function")]

use proxy_wasm::traits::{Context, HttpContext};

proxy_wasm::main! {{
    proxy_wasm::set_http_context(|_, _| Box::new(Empty));
}}

struct Empty;

impl Context for Empty {}

impl HttpContext for Empty {}
