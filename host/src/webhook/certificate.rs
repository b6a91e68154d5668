//! The server's certificate, which is read again whenever its files change.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::metrics::Metrics;

/// Polling sees the swap of links by which the kubelet renews a Secret, and a watch might not.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

impl CertificateFiles {
    pub(super) fn acceptor(self, metrics: Arc<Metrics>) -> Result<TlsAcceptor> {
        let contents = self.read()?;
        let current = Arc::new(Current(RwLock::new(self.parse(&contents)?)));
        let mut config = ServerConfig::builder_with_provider(crate::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(current.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        tokio::spawn(self.follow(contents, current, metrics));
        Ok(Arc::new(config).into())
    }

    /// Files that are unfit, as they are between the writing of one and of the other, change nothing.
    async fn follow(self, contents: [Vec<u8>; 2], current: Arc<Current>, metrics: Arc<Metrics>) {
        let mut last = Some(contents);
        loop {
            tokio::time::sleep(POLL).await;
            let contents = self.read();
            if contents.as_ref().ok() == last.as_ref() {
                continue;
            }
            last = contents.as_ref().ok().cloned();
            match contents.and_then(|contents| self.parse(&contents)) {
                Ok(key) => {
                    *current.0.write().unwrap_or_else(PoisonError::into_inner) = key;
                    metrics.count_reload("loaded");
                    info!("loaded a new certificate");
                }
                Err(error) => {
                    metrics.count_reload("failed");
                    warn!(error = format!("{error:#}"), "keeping the old certificate");
                }
            }
        }
    }

    fn read(&self) -> Result<[Vec<u8>; 2]> {
        let read = |path: &Path| {
            fs::read(path).with_context(|| format!("cannot read `{}`", path.display()))
        };
        Ok([read(&self.chain)?, read(&self.key)?])
    }

    fn parse(&self, [chain, key]: &[Vec<u8>; 2]) -> Result<Arc<CertifiedKey>> {
        let (chain_file, key_file) = (self.chain.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.with_context(|| format!("`{chain_file}` is not PEM"))?;
        ensure!(!chain.is_empty(), "`{chain_file}` has no certificate");
        let key = PrivateKeyDer::from_pem_slice(key)
            .with_context(|| format!("`{key_file}` has no private key"))?;
        let pair = CertifiedKey::from_der(chain, key, &crate::tls::provider());
        pair.map(Arc::new).with_context(|| format!("`{key_file}` is not the key of `{chain_file}`"))
    }
}
