//! Ends the connections of slow clients.
//!
//! An HTTP library's timeouts do not tell a slow request from an idle connection. The API server
//! keeps idle ones for 90 seconds, and to close one first could fail the write that it next carries.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

/// From the first byte of a request to the first of its response. The API server's default too.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_mins(2);

pub(super) struct TimeoutStream<S> {
    stream: S,
    is_idle: bool,
    deadline: Instant,
    /// Never set further ahead than [`REQUEST_TIMEOUT`], so that a request need not set it at all.
    alarm: Pin<Box<Sleep>>,
}

impl<S: Unpin> TimeoutStream<S> {
    pub(super) fn new(stream: S) -> Self {
        let alarm = Box::pin(sleep(REQUEST_TIMEOUT));
        Self { stream, is_idle: false, deadline: alarm.deadline(), alarm }
    }

    fn turn(&mut self, is_idle: bool) {
        if self.is_idle != is_idle {
            self.is_idle = is_idle;
            self.deadline = Instant::now() + if is_idle { IDLE } else { REQUEST_TIMEOUT };
        }
    }

    fn or_time_out<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        while poll.is_pending() {
            ready!(self.alarm.as_mut().poll(cx));
            let now = Instant::now();
            if now >= self.deadline {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.alarm.as_mut().reset(self.deadline.min(now + REQUEST_TIMEOUT));
        }
        poll
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimeoutStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if poll.is_ready() {
            self.turn(false);
        }
        self.or_time_out(cx, poll)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimeoutStream<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        if poll.is_ready() {
            self.turn(true);
        }
        self.or_time_out(cx, poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(cx);
        self.or_time_out(cx, poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_shutdown(cx);
        self.or_time_out(cx, poll)
    }
}
