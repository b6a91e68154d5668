//! Lists and watches some objects, with a deadline on every wait.
//!
//! kube's own watcher does not tell when it lists again or reconnects, and waits minutes for a
//! silent connection. Here every fault ends the feed, so that its reader knows when it is behind.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::TryStreamExt;
use kube::api::{Api, ListParams, Request, WatchEvent, WatchParams};
use kube::core::ListMeta;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::Stored;

/// For one page of a list, and for a watch to begin.
const ANSWER_TIME: Duration = Duration::from_secs(20);
/// The API server ends each watch after so many seconds, which shows that the connection lives.
const WATCH_SECONDS: u32 = 20;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
pub(super) const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub(crate) struct Feed {
    pub api: Api<Stored>,
    pub params: ListParams,
}

#[derive(Debug)]
pub(crate) enum Event {
    ListBegins,
    Stored(Stored),
    Deleted(Stored),
    ListEnds,
    /// A list that succeeds proves nothing, since the watch after it may fail every time.
    Watching,
}

/// Makes the request for one page.
type ListRequest =
    fn(&Request, &ListParams) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Option<Vec<Stored>>,
}

impl Feed {
    /// Shows `visit` the metadata of each object, as the API server has it at this moment.
    pub(super) async fn list_metadata(&self, visit: impl FnMut(Stored)) -> Result<()> {
        self.list(Request::list_metadata, visit).await.map(drop)
    }

    /// The same with each object whole.
    pub(super) async fn list_whole(&self, visit: impl FnMut(Stored)) -> Result<()> {
        self.list(Request::list, visit).await.map(drop)
    }

    /// The first of its objects. Unlike a request for one object, it needs no permission to `get`.
    pub(super) async fn first(&self) -> Result<Option<Stored>> {
        let mut first = None;
        self.list_whole(|object| _ = first.get_or_insert(object)).await?;
        Ok(first)
    }

    /// Returns the list's resource version.
    async fn list(&self, request: ListRequest, mut visit: impl FnMut(Stored)) -> Result<String> {
        let (url, client) = (Request::new(self.api.resource_url()), self.api.clone().into_client());
        let mut params = self.params.clone();
        loop {
            let page: Page = within(ANSWER_TIME, client.request(request(&url, &params)?)).await?;
            page.items.into_iter().flatten().for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Lists, and then watches until something fails.
    pub(crate) async fn follow(&self, mut handle: impl FnMut(Event)) -> Result<Infallible> {
        handle(Event::ListBegins);
        let mut version = self.list(Request::list, |object| handle(Event::Stored(object))).await?;
        handle(Event::ListEnds);
        let ListParams { label_selector, field_selector, .. } = self.params.clone();
        let timeout = Some(WATCH_SECONDS);
        let params =
            WatchParams { label_selector, field_selector, timeout, ..WatchParams::default() };
        loop {
            let earliest_next = Instant::now() + SHORTEST_PAUSE;
            let mut events = pin!(within(ANSWER_TIME, self.api.watch(&params, &version)).await?);
            handle(Event::Watching);
            while let Some(event) = within(LONGEST_SILENCE, events.try_next()).await? {
                let (object, event): (_, fn(Stored) -> Event) = match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                        (object, Event::Stored)
                    }
                    WatchEvent::Deleted(object) => (object, Event::Deleted),
                    WatchEvent::Bookmark(bookmark) => {
                        version = bookmark.metadata.resource_version;
                        continue;
                    }
                    WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
                };
                version = object.metadata.resource_version.clone().unwrap_or(version);
                handle(event(object));
            }
            sleep_until(earliest_next).await;
        }
    }
}

/// The answer to a request, provided that it comes in `time`.
pub(crate) async fn within<T>(
    time: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let late = |_| anyhow!("the API server did not answer within {} s", time.as_secs());
    Ok(timeout(time, request).await.map_err(late)??)
}

/// The HTTP status, if the API server answered at all.
pub(crate) fn status_of(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
