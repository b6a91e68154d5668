//! Shares out the connections and the memory for large reviews.
//!
//! When either is used up, the client that has kept its share for longest loses its connection. So
//! idle and stalled clients cannot keep the API server waiting.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::lock;

/// It is below the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 900;
/// For all large reviews together, as far as they have arrived.
const MAX_BYTES: usize = 64 << 20;
/// An upload that is younger than this is not taken to have stalled.
const UPLOAD_TIME: Duration = Duration::from_millis(500);
/// How long to wait for a closed connection's share, before another is closed.
const CLOSING_TIME: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Crowd {
    connections: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    clients: Mutex<(u64, HashMap<u64, Arc<Client>>)>,
}

#[derive(Debug)]
struct Client {
    address: IpAddr,
    /// What it does, and since when.
    activity: Mutex<(Activity, Instant)>,
    closing: Notify,
}

/// In the order in which connections are closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Idle,
    Sending,
    /// It has memory for a large review.
    Uploading,
    AwaitingVerdict,
}

/// One connection's place.
#[derive(Debug)]
pub(super) struct Seat {
    crowd: Arc<Crowd>,
    number: u64,
    client: Arc<Client>,
    _connection: Option<OwnedSemaphorePermit>,
}

impl Crowd {
    pub(super) fn new() -> Arc<Self> {
        let [connections, bytes] =
            [MAX_CONNECTIONS, MAX_BYTES].map(|it| Arc::new(Semaphore::new(it)));
        Arc::new(Self { connections, bytes, clients: Mutex::default() })
    }

    /// The address that has the most connections gives one up, if there is no room for another.
    pub(super) async fn seat(self: &Arc<Self>, address: IpAddr) -> Seat {
        let connection = self.acquire(&self.connections, 1, |clients| {
            let mut counts = HashMap::<_, usize>::new();
            for client in clients.values() {
                *counts.entry(client.address).or_default() += 1;
            }
            let rank = |client: &Client| {
                (std::cmp::Reverse(counts.get(&client.address)), *lock(&client.activity))
            };
            clients.iter().min_by_key(|(_, client)| rank(client)).map(|(number, _)| *number)
        });
        let connection = connection.await;
        let activity = Mutex::new((Activity::Idle, Instant::now()));
        let client = Arc::new(Client { address, activity, closing: Notify::new() });
        let (last, clients) = &mut *lock(&self.clients);
        *last += 1;
        clients.insert(*last, client.clone());
        Seat { crowd: self.clone(), number: *last, client, _connection: connection }
    }

    /// For as long as `amount` is not to be had, it closes the connections that `choose` picks.
    async fn acquire(
        &self,
        semaphore: &Arc<Semaphore>,
        amount: u32,
        choose: impl Fn(&HashMap<u64, Arc<Client>>) -> Option<u64>,
    ) -> Option<OwnedSemaphorePermit> {
        if let Ok(permit) = semaphore.clone().try_acquire_many_owned(amount) {
            return Some(permit);
        }
        let mut permit = std::pin::pin!(semaphore.clone().acquire_many_owned(amount));
        loop {
            {
                let (_, clients) = &mut *lock(&self.clients);
                choose(clients)
                    .and_then(|it| clients.remove(&it))
                    .inspect(|it| it.closing.notify_one());
            }
            if let Ok(permit) = timeout(CLOSING_TIME, &mut permit).await {
                return permit.ok();
            }
        }
    }
}

impl Seat {
    pub(super) fn set(&self, activity: Activity) {
        *lock(&self.client.activity) = (activity, Instant::now());
    }

    /// Ends when the connection is to make room for another.
    pub(super) async fn lost(&self) {
        self.client.closing.notified().await;
    }

    /// Memory for so many more bytes of a large review.
    pub(super) async fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let stalled = |clients: &HashMap<u64, Arc<Client>>| {
            let others = clients.iter().filter(|(number, _)| **number != self.number);
            let uploads = others.filter_map(|(number, client)| match *lock(&client.activity) {
                (Activity::Uploading, since) if since.elapsed() > UPLOAD_TIME => {
                    Some((since, *number))
                }
                _ => None,
            });
            uploads.min().map(|(_, number)| number)
        };
        self.crowd.acquire(&self.crowd.bytes, bytes.try_into().ok()?, stalled).await
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.crowd.clients).1.remove(&self.number);
    }
}
