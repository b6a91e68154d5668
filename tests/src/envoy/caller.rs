//! Clients with SPIFFE certificates, which speak HTTP/1.1 or plain lines.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use crate::kubernetes::Authority;

/// The name by which callers ask for Envoy, unless they are given another.
const PROXY: &str = "proxy.example";

/// One root for every trust domain, and the files `ca.crt`, `tls.crt` and `tls.key` for Envoy.
#[derive(Debug)]
pub struct Pki {
    authority: Authority,
    folder: TempDir,
}

impl Pki {
    /// Envoy's certificate is for `names` too.
    pub fn new(names: &[&str]) -> Result<Self> {
        let pki = Self { authority: Authority::new()?, folder: tempfile::tempdir()? };
        fs::write(pki.file("ca.crt"), pki.authority.pem())?;
        let own = pki.authority.issue(&[names, &[PROXY, "127.0.0.1"]].concat())?;
        own.write(&pki.file("tls.crt"), &pki.file("tls.key"))?;
        Ok(pki)
    }

    /// A file in its folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The flags that make a rendered bootstrap ask for its certificates.
    pub fn flags(&self) -> [String; 3] {
        [("cert", "tls.crt"), ("key", "tls.key"), ("ca", "ca.crt")]
            .map(|(flag, name)| format!("--tls-{flag}={}", self.file(name).display()))
    }

    /// Writes `NAME.crt` and `NAME.key` for a SPIFFE ID.
    pub fn write(&self, name: &str, uri: &str) -> Result<[PathBuf; 2]> {
        let [chain, key] = ["crt", "key"].map(|ending| self.file(&format!("{name}.{ending}")));
        self.authority.issue_for_uri(uri)?.write(&chain, &key)?;
        Ok([chain, key])
    }

    /// A caller whose certificate has this URI.
    pub fn caller(&self, uri: &str) -> Result<Caller> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.authority.pem().as_bytes())?)?;
        let own = self.authority.issue_for_uri(uri)?;
        let chain = vec![CertificateDer::from_pem_slice(own.chain.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes())?;
        #[expect(deprecated, reason = "it is the provider that the binary has")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        Ok(Caller { tls: Some(config.into()), ..Caller::default() })
    }
}

/// How to connect. The default is plain TCP, and so has no identity.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    tls: Option<Arc<ClientConfig>>,
    server_name: Option<String>,
    preamble: String,
}

impl Caller {
    /// The same caller, with this SNI.
    pub fn asking_for(&self, server_name: &str) -> Self {
        Self { server_name: Some(server_name.to_owned()), ..self.clone() }
    }

    /// The same caller, with these protocols in its ALPN.
    pub fn offering(&self, protocols: &[&str]) -> Self {
        let with_alpn = |config: &Arc<ClientConfig>| {
            let mut config = ClientConfig::clone(config);
            config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
            config.into()
        };
        Self { tls: self.tls.as_ref().map(with_alpn), ..self.clone() }
    }

    /// The same caller, behind a load balancer that gives these addresses in PROXY protocol.
    pub fn proxied(&self, source: SocketAddr, destination: SocketAddr) -> Self {
        let family = if source.is_ipv4() { "TCP4" } else { "TCP6" };
        let (from, to) = (source.ip(), destination.ip());
        let ports = format!("{} {}", source.port(), destination.port());
        Self { preamble: format!("PROXY {family} {from} {to} {ports}\r\n"), ..self.clone() }
    }

    /// Opens a connection. A TLS handshake waits for the first read or write.
    pub fn connect(&self, to: impl ToSocketAddrs) -> Result<Connection> {
        let mut stream = TcpStream::connect(to)?;
        stream.write_all(self.preamble.as_bytes())?;
        stream.set_read_timeout(Some(Duration::from_mins(2)))?;
        stream.set_nodelay(true)?;
        let Some(config) = &self.tls else {
            return Ok(Connection(BufReader::new(Box::new(stream))));
        };
        let name = ServerName::try_from(self.server_name.as_deref().unwrap_or(PROXY).to_owned())?;
        let tls = StreamOwned::new(ClientConnection::new(config.clone(), name)?, stream);
        Ok(Connection(BufReader::new(Box::new(tls))))
    }
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// An open connection.
pub struct Connection(BufReader<Box<dyn Stream>>);

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connection")
    }
}

/// An HTTP response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// Its status.
    pub status: u16,
    /// Its headers but for the date, in lower case.
    pub headers: Vec<String>,
    /// Its body.
    pub body: String,
}

impl Connection {
    /// Asks for `/`, with more lines of headers.
    pub fn get(&mut self, host: &str, headers: &[&str]) -> Result<Response> {
        let more = [headers, &[""]].concat().join("\r\n");
        self.send(&format!("GET / HTTP/1.1\r\nHost: {host}\r\n{more}\r\n"))?;
        self.response()
    }

    /// Sends a request, and does not wait.
    pub fn send(&mut self, request: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(request.as_bytes())?)
    }

    /// Waits for the response to a request that was sent.
    pub fn response(&mut self) -> Result<Response> {
        let first = self.hear()?.context("the connection closed")?;
        let status = first.split(' ').nth(1).context("there is no status")?.parse()?;
        let mut headers = Vec::new();
        while let Some(line) = self.hear()?.filter(|line| !line.is_empty()) {
            headers.extend(Some(line.to_lowercase()).filter(|line| !line.starts_with("date:")));
        }
        let length = headers.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = String::new();
        if let Some(length) = length {
            self.0.by_ref().take(length.parse()?).read_to_string(&mut body)?;
        } else {
            let mut length = 1;
            while length > 0 {
                length = u64::from_str_radix(&self.hear()?.context("a chunk is missing")?, 16)?;
                self.0.by_ref().take(length).read_to_string(&mut body)?;
                self.hear()?;
            }
        }
        Ok(Response { status, headers, body })
    }

    /// Sends a line, and gives the one that comes back.
    pub fn say(&mut self, line: &str) -> Result<Option<String>> {
        match self.0.get_mut().write_all(format!("{line}\n").as_bytes()) {
            Err(error) if is_closed(&error) => Ok(None),
            written => written.map(|()| self.hear())?,
        }
    }

    /// The next line, or none if the other side has closed the connection.
    pub fn hear(&mut self) -> Result<Option<String>> {
        let mut line = String::new();
        match self.0.read_line(&mut line) {
            Err(error) if is_closed(&error) => Ok(None),
            read => Ok((read? > 0).then(|| line.trim_end().to_owned())),
        }
    }
}

fn is_closed(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}
