//! A server behind Envoy that remembers all that reaches it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::{Result, ensure};

use crate::daemon::eventually;

/// It answers `200` to what ends like an HTTP request's head, and echoes anything else.
#[derive(Debug)]
pub struct Backend {
    /// Where it listens.
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    received: Mutex<Vec<u8>>,
    accepted: AtomicUsize,
    closed: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Backend {
    /// Starts one that sends `greeting` on each new connection.
    pub fn start(greeting: &'static str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let backend = Self { address: listener.local_addr()?, state: Arc::default() };
        let state = backend.state.clone();
        thread::spawn(move || {
            let is_running = |_: &_| !state.is_stopped.load(Ordering::SeqCst);
            for stream in listener.incoming().flatten().take_while(is_running) {
                state.accepted.fetch_add(1, Ordering::SeqCst);
                let state = state.clone();
                thread::spawn(move || {
                    // Envoy may reset the connection.
                    serve(stream, greeting, &state).unwrap_or_default();
                    state.closed.fetch_add(1, Ordering::SeqCst);
                });
            }
        });
        Ok(backend)
    }

    /// How many connections it has had.
    pub fn connections(&self) -> usize {
        self.state.accepted.load(Ordering::SeqCst)
    }

    /// All that it has read so far.
    pub fn received(&self) -> String {
        let bytes = self.state.received.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// All that it has read, once none of its connections is open.
    pub fn received_in_the_end(&self) -> Result<String> {
        eventually("the backend's connections have closed", || {
            ensure!(self.state.closed.load(Ordering::SeqCst) == self.connections(), "one is open");
            Ok(self.received())
        })
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, Ordering::SeqCst);
        // This wakes its thread.
        TcpStream::connect(self.address).map(drop).unwrap_or_default();
    }
}

fn serve(mut stream: TcpStream, greeting: &str, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.write_all(greeting.as_bytes())?;
    let mut buffer = [0; 1 << 14];
    loop {
        let length = stream.read(&mut buffer)?;
        let Some(data @ [_, ..]) = buffer.get(..length) else { return Ok(()) };
        state.received.lock().unwrap_or_else(PoisonError::into_inner).extend(data);
        let is_request = data.ends_with(b"\r\n\r\n");
        let ok = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";
        stream.write_all(if is_request { ok } else { data })?;
    }
}
