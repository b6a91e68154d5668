//! From the body of an API server's request to the verdict.

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use exportgate_core::{Admit, Error, Fleet, LiveObject, Options, Review, Source};

static FLEET: LazyLock<Result<Fleet, Error>> = LazyLock::new(|| {
    let mesh = Source::new("mesh.yaml", include_str!("../../releases/0.1.0/mesh/mesh.yaml"));
    let shop = Source::new("shop.yaml", include_str!("../../releases/0.1.0/mesh/shop.yaml"));
    Fleet::read([&mesh, &shop], Options::default())
});

/// A review is malformed, or else it gets one verdict, before its way into the engine and after.
pub fn reviews(bytes: &[u8]) -> Result<()> {
    drop(str::from_utf8(bytes).map(LiveObject::read));
    let Ok(review) = Review::read(bytes) else { return Ok(()) };
    let fleet = FLEET.as_ref().map_err(|error| anyhow!("{error}"))?;
    let mut admit = Admit::new(review);
    admit.cluster = Some("east".into());
    let response = fleet.admit(&admit)?.response;
    ensure!(response.uid == admit.review.uid(), "the response is for another request");
    ensure!(response.allowed == response.message().is_none(), "a refusal has no cause");

    let mut sent: Admit = serde_json::from_slice(&serde_json::to_vec(&admit)?)?;
    ensure!(fleet.admit(&sent)?.response.allowed == response.allowed, "the engine says otherwise");
    sent.audit = true;
    ensure!(fleet.admit(&sent)?.response.allowed, "an audit refuses");
    Ok(())
}
