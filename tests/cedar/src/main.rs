//! One call decision, beside Cedar's, in meshes of 1,000 to 100,000 Services.
//!
//! exportgate is timed as the filter runs it: from a host and a SPIFFE ID, among all Services. Cedar
//! is handed a built request, the one caller, and only that Service's policies. Both must give the
//! same answer to every call before either is timed.

mod cedar;
mod workload;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cedar_policy::Authorizer;
use exportgate_core::filter::{self, Event, Filter, Proxy, Role, Step};
use exportgate_core::{Fleet, Options};

use workload::{CLUSTERS, Call, SERVICES_PER_NAMESPACE};

const CALLS: usize = 1000;
const ROUNDS: usize = 9;
const MIN_LEAD: f64 = 20.0;
const MAX_GROWTH: f64 = 2.0;

/// A request, as a gateway sees it.
#[derive(Default)]
struct Request {
    authority: String,
    principal: String,
}

impl From<&Call> for Request {
    fn from(Call { cluster: (cluster, _), from, account, to, service, port }: &Call) -> Self {
        Self {
            authority: format!("{service}.{}.svc.cluster.local:{port}", to.name()),
            principal: format!("spiffe://{cluster}.example/ns/{}/sa/{account}", from.name()),
        }
    }
}

impl Proxy for Request {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        (path == ["connection", "uri_san_peer_certificate"]).then(|| self.principal.clone().into())
    }

    fn header(&self, name: &str) -> Option<Vec<u8>> {
        (name == ":authority").then(|| self.authority.clone().into())
    }

    fn set_property(&self, _: &str, _: &[u8]) {}

    fn count(&self, _: usize) {}
}

fn compile(namespaces: usize) -> Result<Filter> {
    let fleet = Fleet::read([&workload::mesh(namespaces)], Options::default())?;
    let options = filter::Options::default();
    let config = fleet.filter_config(Some(CLUSTERS[0].0), Role::Gateway, &options)?;
    Ok(Filter::new(&serde_json::to_vec(&config)?, &Request::default())?)
}

/// The nanoseconds for each call, over as many passes as fit into a fifth of a second.
fn time<C>(calls: &[C], decide: impl Fn(&C) -> bool) -> f64 {
    let (start, mut count) = (Instant::now(), 0.0);
    while start.elapsed() < Duration::from_millis(200) {
        for call in calls {
            black_box(decide(black_box(call)));
            count += 1.0;
        }
    }
    start.elapsed().as_secs_f64() * 1e9 / count
}

/// The medians of exportgate and of Cedar on the same calls, and of exportgate on calls that go to
/// so many Services that few are in the processor's caches.
fn measure(services: usize) -> Result<[f64; 3]> {
    let namespaces = services / SERVICES_PER_NAMESPACE;
    let (filter, authorizer) = (compile(namespaces)?, Authorizer::new());
    let ours = |request: &Request| filter.on(Event::CallerData, request) == Step::Pass;
    let theirs = |question: &cedar::Question| question.is_allowed(&authorizer);

    let calls = workload::calls(namespaces, 200 * CALLS);
    let scattered: Vec<_> = calls.iter().map(Request::from).collect();
    let requests: Vec<_> = calls.iter().take(CALLS).map(Request::from).collect();
    let questions =
        calls.iter().take(CALLS).map(cedar::Question::new).collect::<Result<Vec<_>>>()?;
    for (request, question) in requests.iter().zip(&questions) {
        let Request { principal, authority } = request;
        ensure!(ours(request) == theirs(question), "they differ on {principal} to {authority}");
    }
    let allowed = requests.iter().filter(|request| ours(request)).count();
    ensure!((CALLS / 5..CALLS * 4 / 5).contains(&allowed), "{allowed} calls are allowed");

    let mut rounds = [[0.0; ROUNDS]; 3];
    let [first, second, third] = &mut rounds;
    for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
        *first = time(&requests, ours);
        *second = time(&questions, theirs);
        *third = time(&scattered, ours);
    }
    let medians @ [ours, theirs, scattered] = rounds.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!(
        "{services:>6} Services, {allowed} of {CALLS} calls allowed by both: exportgate {ours:.0} ns, \
         Cedar {theirs:.0} ns, {:.1} times; exportgate on scattered calls {scattered:.0} ns",
        theirs / ours
    );
    Ok(medians)
}

fn main() -> Result<ExitCode> {
    let all @ [small, _, large] = [measure(1_000)?, measure(10_000)?, measure(100_000)?];
    let lead = all.iter().map(|[ours, theirs, _]| theirs / ours).fold(f64::MAX, f64::min);
    let (growth, scattered) = (large[0] / small[0], large[2] / small[2]);
    let verdict = |is_met| if is_met { "met" } else { "MISSED" };
    println!("the least lead is {lead:.1} times: {}", verdict(lead >= MIN_LEAD));
    println!(
        "100,000 Services cost {growth:.2} times as much as 1,000: {}; on scattered calls {scattered:.2}",
        verdict(growth <= MAX_GROWTH)
    );
    Ok(if lead >= MIN_LEAD && growth <= MAX_GROWTH { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
