//! An HTTP filter that asks Envoy what ours asks, and decides nothing: the least that ours could cost.
//!
//! Its configuration lists the questions, with spaces between them. One that starts with a colon is a
//! header, and any other is an attribute.

#![cfg(any(target_arch = "wasm32", clippy))]
#![expect(missing_docs, reason = "the SDK writes the only public function")]

use std::rc::Rc;

use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType};

proxy_wasm::main! {{
    proxy_wasm::set_root_context(|_| Box::new(Questions::default()));
}}

#[derive(Clone, Default)]
struct Questions(Rc<[Vec<String>]>);

impl Context for Questions {}

impl RootContext for Questions {
    fn on_configure(&mut self, _size: usize) -> bool {
        let Some(Ok(text)) = self.get_plugin_configuration().map(String::from_utf8) else {
            return false;
        };
        self.0 = text.split(' ').map(|path| path.split('.').map(Into::into).collect()).collect();
        true
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, _id: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(self.clone()))
    }
}

impl HttpContext for Questions {
    fn on_http_request_headers(&mut self, _count: usize, _is_last: bool) -> Action {
        let is_answered = self.0.iter().all(|path| match path.as_slice() {
            [header] => self.get_http_request_header_bytes(header).is_some(),
            _ => self.get_property(path.iter().map(String::as_str).collect()).is_some(),
        });
        if !is_answered {
            self.send_http_response(500, Vec::new(), None);
        }
        Action::Continue
    }
}
