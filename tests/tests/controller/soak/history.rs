//! Every ServiceExport that ever was, beside when each namespace was closed, in the order of etcd.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use exportgate_tests::daemon::{Daemon, eventually};
use serde_json::Value;

use crate::rig::{MCS, Rig, name_of, text};

/// A write that was confirmed just before a guardrail was stored can still be on its way. This is
/// the time to confirm, and then for a patch and a creation through the slowest proxy.
const IN_FLIGHT: Duration = Duration::from_secs(8);

/// A revision of etcd, and a time at which it had been reached.
type Mark = (u64, Instant);

struct Closure {
    namespace: String,
    /// After it was closed.
    from: Mark,
    /// Before it was opened again.
    until: u64,
}

pub(super) struct History {
    watch: Daemon,
    marks: Vec<Mark>,
    closures: Vec<Closure>,
    /// The revision before each Service was created.
    births: BTreeMap<String, u64>,
}

impl History {
    pub(super) fn start(rig: &Rig) -> Result<Self> {
        let path = format!(
            "--raw=/apis/{MCS}/v1beta1/serviceexports?watch=true&resourceVersion=0&timeoutSeconds=86400"
        );
        let watch = Daemon::start(
            rig.admin.command("kubectl")?.args(["get", &path]),
            &rig.server.folder().join("history"),
        )?;
        Ok(Self { watch, marks: Vec::new(), closures: Vec::new(), births: BTreeMap::new() })
    }

    pub(super) fn mark(&mut self, rig: &Rig) -> Result<Mark> {
        let list: Value =
            serde_json::from_str(&rig.server.connect()?.get("/api/v1/namespaces?limit=1")?.body)?;
        let mark = (revision(&list)?, Instant::now());
        self.marks.push(mark);
        Ok(mark)
    }

    pub(super) fn closed(&mut self, rig: &Rig, namespace: &str) -> Result<()> {
        let from = self.mark(rig)?;
        self.closures.push(Closure { namespace: namespace.to_owned(), from, until: u64::MAX });
        Ok(())
    }

    pub(super) fn opens(&mut self, rig: &Rig, namespace: &str) -> Result<()> {
        let (until, _) = self.mark(rig)?;
        self.closures
            .iter_mut()
            .rfind(|it| it.namespace == namespace)
            .context("it was never closed")?
            .until = until;
        Ok(())
    }

    pub(super) fn creates(&mut self, rig: &Rig, service: &str) -> Result<()> {
        let (before, _) = self.mark(rig)?;
        self.births.insert(service.to_owned(), before);
        Ok(())
    }

    /// All events, once the watch has shown how things stand now.
    fn events(&self, rig: &Rig) -> Result<Vec<Value>> {
        eventually("the history is complete", || {
            let events = self
                .watch
                .log()
                .lines()
                .map(serde_json::from_str)
                .collect::<Result<Vec<Value>, _>>()?;
            let mut last: BTreeMap<_, _> =
                events.iter().map(|it| (name_of(&it["object"]), it)).collect();
            last.retain(|_, event| event["type"] != "DELETED");
            let listed = rig.list(&format!("{MCS}/v1beta1/serviceexports"))?;
            let is_known = |it: &Value| {
                last.get(&name_of(it))
                    .is_some_and(|event| event["object"]["metadata"] == it["metadata"])
            };
            ensure!(
                listed.len() == last.len() && listed.iter().all(is_known),
                "the watch has shown {:?}",
                last.keys()
            );
            Ok(events)
        })
    }

    /// Fails for an export that a guardrail forbade, and for a change to an owner's. Gives counts.
    pub(super) fn judge(&self, rig: &Rig) -> Result<BTreeMap<&'static str, usize>> {
        let mut counts = BTreeMap::from([("exports that crossed a guardrail in flight", 0)]);
        for event in self.events(rig)? {
            let (name, at) = (name_of(&event["object"]), revision(&event["object"])?);
            let is_managed = event["object"]["metadata"]["labels"]["app.kubernetes.io/managed-by"]
                == "exportgate";
            let mut closures = self
                .closures
                .iter()
                .filter(|it| event["object"]["metadata"]["namespace"] == it.namespace);
            let closure = closures.find(|it| it.from.0 < at && at <= it.until);
            let what = match (text(&event["type"]), closure) {
                ("ADDED", Some(Closure { from, .. })) => {
                    let (_, after) = self.marks.iter().rfind(|mark| mark.0 < at).unwrap_or(from);
                    let is_older = self.births.get(&name).is_none_or(|birth| *birth < from.0);
                    ensure!(
                        is_older && *after < from.1 + IN_FLIGHT,
                        "a guardrail forbade this: {event}"
                    );
                    "exports that crossed a guardrail in flight"
                }
                ("ADDED", None) => "exports created",
                _ if !is_managed => anyhow::bail!("an owner's export has changed: {event}"),
                ("DELETED", Some(_)) => "exports withdrawn under a guardrail",
                _ => continue,
            };
            *counts.entry(what).or_default() += 1;
        }
        ensure!(
            counts.contains_key("exports withdrawn under a guardrail"),
            "the run has proved nothing"
        );
        Ok(counts)
    }
}

fn revision(object: &Value) -> Result<u64> {
    Ok(text(&object["metadata"]["resourceVersion"]).parse()?)
}
