//! Certificates for the servers that tests start.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// A certificate authority that nothing else trusts.
#[derive(Debug)]
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A server's certificate and its key, as PEM.
#[derive(Debug)]
pub struct Certificate {
    /// The certificate.
    pub chain: String,
    /// Its private key.
    pub key: String,
}

impl Authority {
    /// An authority with a new key.
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "exportgate tests");
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    /// Its own certificate.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for host names and addresses.
    pub fn issue(&self, names: &[&str]) -> Result<Certificate> {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        self.sign(&CertificateParams::new(names)?)
    }

    /// The same without a Common Name, which etcd would take for a user.
    pub fn issue_nameless(&self, names: &[&str]) -> Result<Certificate> {
        let mut params =
            CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        params.distinguished_name.remove(DnType::CommonName);
        params.distinguished_name.push(DnType::OrganizationName, "exportgate tests");
        self.sign(&params)
    }

    /// A certificate for a URI, such as a SPIFFE ID.
    pub fn issue_for_uri(&self, uri: &str) -> Result<Certificate> {
        let mut params = CertificateParams::default();
        params.subject_alt_names = vec![rcgen::SanType::URI(uri.try_into()?)];
        self.sign(&params)
    }

    fn sign(&self, params: &CertificateParams) -> Result<Certificate> {
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.0)?;
        Ok(Certificate { chain: certificate.pem(), key: key.serialize_pem() })
    }
}

impl Certificate {
    /// Writes its two files.
    pub fn write(&self, chain: &Path, key: &Path) -> Result<()> {
        fs::write(chain, &self.chain)?;
        Ok(fs::write(key, &self.key)?)
    }
}
