//! A proxy on loopback between one program and its API server, which fails as a test tells it to.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{ApiServer, Client};
use crate::daemon::Port;
use crate::webhook::with_tls;

/// How often a watch looks for a new fault.
const POLL: Duration = Duration::from_millis(50);
const EXPIRED: &str = r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","message":"too old resource version","reason":"Expired","code":410}}"#;

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    /// A watch. A fault also strikes those that are under way.
    Watch,
    /// A list, or a request for one object.
    Read,
    /// Any other.
    Write,
}

/// What happens to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Its answer, or each event of a watch, comes so much later. A write also arrives later.
    Delay(Duration),
    /// Its connection is closed.
    Drop,
    /// It gets no answer, not even a status. A watch that is under way falls silent.
    Hang,
    /// A watch begins, and brings nothing for as long as its connection lasts.
    Silence,
    /// A watch gets the event 410.
    Expire,
    /// It gets this status and this body, and the API server is not asked.
    Answer(u16, &'static str),
}

type Faults = Mutex<BTreeMap<(String, Traffic), Fault>>;

/// It stops when it is dropped.
#[derive(Debug)]
pub struct FaultProxy {
    port: Port,
    faults: Arc<Faults>,
}

impl FaultProxy {
    /// It speaks plain HTTP, and has no fault yet.
    pub fn start(server: &ApiServer) -> Result<Self> {
        let (port, faults) = (Port::reserve()?, Arc::<Faults>::default());
        let listener = TcpListener::bind(port.to_string())?;
        let upstream = Upstream {
            address: server.port.to_string(),
            authority: fs::read_to_string(server.folder().join("ca.crt"))?,
            faults: Arc::downgrade(&faults),
        };
        thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| upstream.faults.strong_count() > 0)
            {
                let upstream = upstream.clone();
                thread::spawn(move || upstream.serve(&client));
            }
        });
        Ok(Self { port, faults })
    }

    /// The same user, by way of this proxy.
    pub fn carrying(&self, user: &Client) -> Result<Client> {
        let mut config: Value = serde_json::from_slice(&fs::read(&user.kubeconfig)?)?;
        let cluster = config.pointer_mut("/clusters/0/cluster").context("it has no cluster")?;
        *cluster = json!({"server": format!("http://{}", self.port)});
        let kubeconfig = user.kubeconfig.with_extension(self.port.number.to_string());
        fs::write(&kubeconfig, config.to_string())?;
        Ok(Client { kubeconfig })
    }

    /// From now on, this happens to that traffic for a resource such as `services`.
    pub fn inject(&self, resource: &str, traffic: Traffic, fault: Fault) {
        let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
        faults.insert((resource.to_owned(), traffic), fault);
    }

    /// Ends every fault. What hangs or is silent already stays so.
    pub fn heal(&self) {
        self.faults.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        // The listener's thread ends at the next connection.
        self.faults = Arc::default();
        drop(TcpStream::connect(self.port.to_string()));
    }
}

#[derive(Clone)]
struct Upstream {
    address: String,
    authority: String,
    faults: Weak<Faults>,
}

impl Upstream {
    fn fault(&self, path: &str, traffic: Traffic) -> Option<Fault> {
        let Some(faults) = self.faults.upgrade() else { return Some(Fault::Drop) };
        let faults = faults.lock().unwrap_or_else(PoisonError::into_inner);
        // In `namespaces/shop/services`, the resource is the last.
        let mut segments =
            path.split('/').rev().take(if traffic == Traffic::Write { 3 } else { 2 });
        segments.find_map(|resource| faults.get(&(resource.to_owned(), traffic)).copied())
    }

    /// One request. It goes on as HTTP/1.0, so that its answer has no chunks and ends with the connection.
    fn serve(&self, mut client: &TcpStream) -> Result<()> {
        let (mut reader, mut head, mut length) = (BufReader::new(client), String::new(), 0);
        while reader.read_line(&mut head)? > 2 {
            let last = head.lines().last().unwrap_or_default().to_lowercase();
            length = last.strip_prefix("content-length: ").map_or(Ok(length), str::parse)?;
        }
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;
        let target = head.split(' ').nth(1).context("there is no request")?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let traffic = match head.starts_with("GET") {
            true if query.contains("watch=true") => Traffic::Watch,
            true => Traffic::Read,
            false => Traffic::Write,
        };
        let fault = self.fault(path, traffic);
        match fault {
            Some(Fault::Drop) => return Ok(()),
            Some(Fault::Hang) => return hang(client),
            Some(Fault::Answer(status, body)) => {
                return Ok(write!(client, "HTTP/1.0 {status} \r\n\r\n{body}")?);
            }
            Some(Fault::Delay(time)) if traffic == Traffic::Write => thread::sleep(time),
            _ => {}
        }

        let tcp = TcpStream::connect(&self.address)?;
        tcp.set_nodelay(true)?;
        let mut server = BufReader::new(with_tls(tcp.try_clone()?, &self.authority)?);
        let request = [head.replacen("HTTP/1.1", "HTTP/1.0", 1).as_bytes(), &body].concat();
        server.get_mut().write_all(&request)?;
        let mut answer = Vec::new();
        if traffic != Traffic::Watch {
            server.read_to_end(&mut answer)?;
            if let (Some(Fault::Delay(time)), Traffic::Read) = (fault, traffic) {
                thread::sleep(time);
            }
            return Ok(client.write_all(&answer)?);
        }
        while server.read_until(b'\n', &mut answer)? > 2 {}
        client.write_all(&answer)?;
        tcp.set_read_timeout(Some(POLL))?;
        self.pass_events(path, server, client)
    }

    fn pass_events(
        &self,
        path: &str,
        mut server: impl BufRead,
        mut client: &TcpStream,
    ) -> Result<()> {
        let mut event = Vec::new();
        loop {
            match server.read_until(b'\n', &mut event) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                _ => {}
            }
            let is_whole = event.ends_with(b"\n");
            match self.fault(path, Traffic::Watch) {
                Some(Fault::Drop) => return Ok(()),
                Some(Fault::Hang | Fault::Silence) => return hang(client),
                Some(Fault::Expire) => return Ok(writeln!(client, "{EXPIRED}")?),
                Some(Fault::Delay(time)) if is_whole => thread::sleep(time),
                _ => {}
            }
            if is_whole {
                client.write_all(&std::mem::take(&mut event))?;
            }
        }
    }
}

/// Until the client gives up.
fn hang(mut client: &TcpStream) -> Result<()> {
    Ok(client.read_to_end(&mut Vec::new()).map(drop)?)
}
