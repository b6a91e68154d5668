//! The cryptography of every TLS connection.
//!
//! May use: nothing.

use rustls::crypto::CryptoProvider;

#[expect(
    deprecated,
    reason = "ring has no post-quantum algorithms, but it is the one provider in this build"
)]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
