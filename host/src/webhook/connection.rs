//! Accepts connections, and lets those that are under way finish when the server stops.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::reviewer::Reviewer;
use super::routes::Routes;
use super::timeout_stream::{REQUEST_TIMEOUT, TimeoutStream};

/// More wait in the kernel's queue. It is below the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 900;
const MAX_HEADER_BYTES: usize = 64 << 10;

pub(super) async fn accept_until(
    end: impl Future<Output = Result<()>>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    reviewer: Arc<Reviewer>,
) -> Result<()> {
    let (open, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let routes = Arc::new(Routes::new(reviewer));
    let mut end = pin!(end);
    let outcome = loop {
        let next = async { (room.clone().acquire_owned().await, listener.accept().await) };
        match tokio::select! { outcome = &mut end => break outcome, next = next => next } {
            (place, Ok((stream, peer))) => {
                let served = connect(stream, tls.clone(), routes.clone(), open.watcher());
                tokio::spawn(async move {
                    if let Err(error) = served.await {
                        debug!(%peer, error = format!("{error:#}"), "a connection broke off");
                    }
                    drop(place);
                });
            }
            (_, Err(error)) => {
                warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    };
    drop(listener);
    if timeout(REQUEST_TIMEOUT, open.shutdown()).await.is_err() {
        warn!("gave up on connections that were still open");
    }
    outcome
}

async fn connect(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Arc<Routes>,
    watcher: Watcher,
) -> Result<()> {
    stream.set_nodelay(true)?;
    match tls {
        Some(tls) => {
            serve_http(timeout(REQUEST_TIMEOUT, tls.accept(stream)).await??, &routes, watcher).await
        }
        None => serve_http(stream, &routes, watcher).await,
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    routes: &Routes,
    watcher: Watcher,
) -> Result<()> {
    let service = service_fn(|request| async { Ok::<_, Infallible>(routes.answer(request).await) });
    let connection = http1::Builder::new()
        .max_header_size(MAX_HEADER_BYTES)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(TimeoutStream::new(stream)), service);
    Ok(watcher.watch(connection).await?)
}
