//! A blocking HTTP/1.1 client that sends exactly what it is told to, well-formed or not.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::daemon::Port;

trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

/// A connection to a server on loopback, which is kept alive.
pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    /// Lines that every request gets.
    headers: String,
}

/// A response.
#[derive(Debug)]
pub struct Reply {
    /// Its HTTP status.
    pub status: u16,
    /// Its body.
    pub body: String,
}

impl Connection {
    /// Speaks TLS if there is an `authority` to trust.
    pub fn open(port: &Port, authority: Option<&str>) -> Result<Self> {
        let tcp = TcpStream::connect(port.to_string())?;
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(Duration::from_mins(1)))?;
        let stream: Box<dyn Stream> = match authority {
            None => Box::new(tcp),
            Some(pem) => Box::new(with_tls(tcp, pem)?),
        };
        Ok(Self { stream: BufReader::new(stream), headers: format!("Host: {port}\r\n") })
    }

    pub(crate) fn with_token(self, token: &str) -> Self {
        Self { headers: format!("{}Authorization: Bearer {token}\r\n", self.headers), ..self }
    }

    /// The bytes of a request.
    pub fn request(&self, method: &str, path: &str, body: &str) -> Vec<u8> {
        let (headers, length) = (&self.headers, body.len());
        let content = format!("Content-Type: application/json\r\nContent-Length: {length}\r\n");
        format!("{method} {path} HTTP/1.1\r\n{headers}{content}\r\n{body}").into_bytes()
    }

    /// Sends any bytes.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)?;
        self.stream.get_mut().flush()
    }

    /// Reads one response.
    pub fn receive(&mut self) -> Result<Reply> {
        let status = self.line()?.split(' ').nth(1).context("there is no status")?.parse()?;
        let mut length = (status == 100).then_some(0);
        loop {
            match self.line()?.split_once(": ") {
                Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                    length = Some(value.parse()?);
                }
                Some(_) => {}
                None => break,
            }
        }
        let mut body = Vec::new();
        if let Some(length) = length {
            body.resize(length, 0);
            self.stream.read_exact(&mut body)?;
        } else {
            while let size @ 1.. = u64::from_str_radix(&self.line()?, 16)? {
                self.stream.by_ref().take(size).read_to_end(&mut body)?;
                self.line()?;
            }
            self.line()?;
        }
        Ok(Reply { status, body: String::from_utf8(body)? })
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.stream.read_line(&mut line)? > 0, "the server has closed the connection");
        line.truncate(line.trim_end().len());
        Ok(line)
    }

    /// One `GET`.
    pub fn get(&mut self, path: &str) -> Result<Reply> {
        self.send(&self.request("GET", path, ""))?;
        self.receive()
    }

    /// One `POST`.
    pub fn post(&mut self, path: &str, body: &str) -> Result<Reply> {
        self.send(&self.request("POST", path, body))?;
        self.receive()
    }

    /// The `response` to an AdmissionReview.
    pub fn review(&mut self, review: &Value) -> Result<Value> {
        let Reply { status, body } = self.post("/validate", &review.to_string())?;
        ensure!(status == 200, "{status}: {body}");
        serde_json::from_str::<Value>(&body)?
            .get("response")
            .cloned()
            .context("there is no response")
    }
}

/// TLS to a server on loopback whose certificate is from `authority`.
pub(crate) fn with_tls(
    tcp: TcpStream,
    authority: &str,
) -> Result<impl Read + Write + Send + use<>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
    #[expect(deprecated, reason = "it is the one provider in this build")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let tls = ClientConnection::new(Arc::new(config), IpAddr::from(Ipv4Addr::LOCALHOST).into())?;
    Ok(StreamOwned::new(tls, tcp))
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
