//! An API server that is starting answers before it has loaded its CRDs and its roles. For a moment
//! it says that a resource is not installed, or is forbidden, when neither is so.

use std::time::Duration;

use kube::Client;
use tokio::time::{Instant, sleep};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Waits for the API server to get ready, and returns whether it did in time.
pub(super) async fn await_ready(client: &Client) -> kube::Result<bool> {
    // Once this is permitted the roles are loaded. So a refusal below is a proxy's, and it lasts.
    client.list_api_groups().await?;
    let deadline = Instant::now() + LONGEST_WAIT;
    while Instant::now() < deadline {
        let request = http::Request::get("/readyz").body(Vec::new());
        match client.request_text(request.map_err(kube::Error::HttpError)?).await {
            Err(kube::Error::Api(status)) if status.code >= 500 => sleep(POLL_INTERVAL).await,
            Ok(_) | Err(kube::Error::Api(_)) => return Ok(true),
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}
