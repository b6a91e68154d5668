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
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::crowd::{Activity, Crowd, Seat};
use super::reviewer::Reviewer;
use super::routes::Routes;
use super::timeout_stream::{REQUEST_TIMEOUT, TimeoutStream};

const MAX_HEADER_BYTES: usize = 64 << 10;

pub(super) async fn accept_until(
    end: impl Future<Output = Result<()>>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    reviewer: Arc<Reviewer>,
) -> Result<()> {
    let (open, crowd) = (GracefulShutdown::new(), Crowd::new());
    let routes = Arc::new(Routes::new(reviewer));
    let mut end = pin!(end);
    let outcome = loop {
        match tokio::select! { outcome = &mut end => break outcome, next = listener.accept() => next }
        {
            Ok((stream, peer)) => {
                let seat = crowd.seat(peer.ip()).await;
                let (tls, routes, watcher) = (tls.clone(), routes.clone(), open.watcher());
                tokio::spawn(async move {
                    tokio::select! {
                        served = connect(stream, tls, &routes, &seat, watcher) => if let Err(error) = served {
                            debug!(%peer, error = format!("{error:#}"), "a connection broke off");
                        },
                        () = seat.lost() => routes.count_closed(peer),
                    }
                });
            }
            Err(error) => {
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
    routes: &Routes,
    seat: &Seat,
    watcher: Watcher,
) -> Result<()> {
    stream.set_nodelay(true)?;
    match tls {
        Some(tls) => {
            serve_http(timeout(REQUEST_TIMEOUT, tls.accept(stream)).await??, routes, seat, watcher)
                .await
        }
        None => serve_http(stream, routes, seat, watcher).await,
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    routes: &Routes,
    seat: &Seat,
    watcher: Watcher,
) -> Result<()> {
    let service = service_fn(|request| async {
        seat.set(Activity::Sending);
        let reply = routes.answer(request, seat).await;
        seat.set(Activity::Idle);
        Ok::<_, Infallible>(reply)
    });
    let connection = http1::Builder::new()
        .max_header_size(MAX_HEADER_BYTES)
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(TimeoutStream::new(stream)), service);
    Ok(watcher.watch(connection).await?)
}
