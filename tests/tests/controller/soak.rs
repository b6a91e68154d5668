//! Law 7 against the real controller and webhook: random writes by admins and hostile tenants, with
//! faults on the way to the API server, and kills. `make soak` runs it for longer.

mod history;

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use exportgate_tests::controller::Controller;
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::{Fault, FaultProxy, Traffic};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::istio::{plugins, rendered};
use crate::rig::{
    EXPORT_TO, Rig, export, guardrail, guardrail_on, invalid_guardrail, invalid_policy, name_of,
    policy, service, text, with,
};
use crate::tenants::{globs, last_date, open_at_gateway, populate};
use history::History;

const TENANTS: [&str; 5] = ["a", "b", "c", "d", "e"];
const RESOURCES: [&str; 8] = [
    "exportguardrails",
    "exportguardrails",
    "serviceexportpolicies",
    "namespaces",
    "services",
    "serviceexports",
    "wasmplugins",
    "leases",
];
/// For so long the webhook may go by the guardrails that it last confirmed.
const STEP: Duration = Duration::from_millis(250);

/// Ways to forbid a namespace's exports: a guardrail of its own, or a label that another selects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closure {
    Guardrail,
    Label,
}

struct Soak {
    controllers: Vec<Controller>,
    history: History,
    /// The controllers', and the webhook's.
    proxies: [FaultProxy; 2],
    rig: Rig,
    dice: Dice,
    closed: BTreeMap<&'static str, Closure>,
    /// Each `NAMESPACE/NAME` is used once.
    services: Vec<String>,
    counts: BTreeMap<&'static str, usize>,
}

impl Soak {
    fn start(dice: Dice) -> Result<Self> {
        let rig = Rig::bare()?;
        let proxies = [FaultProxy::start(&rig.server)?, FaultProxy::start(&rig.server)?];
        let rig = rig.with_webhook(Some(&proxies[1]))?;
        let history = History::start(&rig)?;
        populate(&rig, &TENANTS)?;
        let by_label = json!({"namespaceSelector": {"matchLabels": {"pci": "true"}}, "limits": {"export": "Never", "exportTo": ["."]}});
        rig.apply(&[guardrail("pci", &by_label)])?;
        for tenant in TENANTS {
            let name = format!("{tenant}/own");
            rig.apply(&[with(service(&name), "annotations", EXPORT_TO, "."), export(&name)])?;
        }
        let (controllers, closed, counts) = Default::default();
        let services = TENANTS.map(|tenant| format!("{tenant}/api")).into();
        let mut soak = Self { controllers, history, proxies, rig, dice, closed, services, counts };
        soak.add_controller()?;
        soak.add_controller()?;
        Ok(soak)
    }

    fn add_controller(&mut self) -> Result<()> {
        self.controllers
            .push(self.rig.controller_behind(Some(&self.proxies[0]), &["--lease-duration=6"])?);
        Ok(())
    }

    fn step(&mut self, number: usize) -> Result<()> {
        let tenant = self.dice.pick(&TENANTS);
        let what = match self.dice.below(100) {
            0..16 => self.close_or_open(tenant)?,
            16..46 => self.create_service(&format!("{tenant}/s{number}"))?,
            46..58 => {
                let spec = json!({"export": self.dice.pick(&["Auto", "Auto", "Manual"]), "exportTo": self.dice.pick(&[["*"], ["."], ["a"]])});
                self.rig.force(&policy(&format!("{tenant}/default"), &spec))?;
                "policies written"
            }
            58..70 => self.be_hostile(tenant)?,
            70..76 => {
                self.rig.kubectl(&format!(
                    "delete sep/hostile egr/hostile -n {tenant} --ignore-not-found"
                ))?;
                "repairs"
            }
            76..89 => self.inject_fault(),
            89..96 => {
                self.proxies.iter().for_each(FaultProxy::heal);
                "ends of all faults"
            }
            _ => self.kill()?,
        };
        *self.counts.entry(what).or_default() += 1;
        sleep(STEP);
        self.history.mark(&self.rig).map(drop)
    }

    fn close_or_open(&mut self, tenant: &'static str) -> Result<&'static str> {
        let label = |value: Value| {
            self.rig.force_patch(
                &format!("namespace/{tenant}"),
                &json!({"metadata": {"labels": {"pci": value}}}),
            )
        };
        if let Some(closure) = self.closed.remove(tenant) {
            self.history.opens(&self.rig, tenant)?;
            match closure {
                Closure::Guardrail => {
                    self.rig.kubectl(&format!("delete egr {tenant}"))?;
                }
                Closure::Label => label(Value::Null)?,
            }
            return Ok("namespaces opened");
        }
        let closure = self.dice.pick(&[Closure::Guardrail, Closure::Label]);
        match closure {
            Closure::Guardrail => self
                .rig
                .force(&guardrail_on(tenant, &json!({"export": "Never", "exportTo": ["."]})))?,
            Closure::Label => label(json!("true"))?,
        }
        self.closed.insert(tenant, closure);
        self.history.closed(&self.rig, tenant).map(|()| "namespaces closed")
    }

    /// Its owner may ask for the export too, which the webhook may refuse.
    fn create_service(&mut self, name: &str) -> Result<&'static str> {
        self.history.creates(&self.rig, name)?;
        self.rig.force(&service(name))?;
        self.services.push(name.to_owned());
        if !self.dice.percent(30) {
            return Ok("Services created");
        }
        let outcome =
            self.rig.admin.kubectl_with(&["create", "--filename=-"], &export(name).to_string())?;
        Ok(if outcome.code == Some(0) {
            "Services created, and their exports admitted"
        } else {
            "Services created, and their exports refused"
        })
    }

    fn be_hostile(&mut self, tenant: &str) -> Result<&'static str> {
        let (rig, name) = (&self.rig, format!("{tenant}/hostile"));
        let plugin = format!("wasmplugin/exportgate-sidecar-http -n {tenant}");
        // What the controller makes may not be there to patch.
        let patch = |object: &str, patch| drop(rig.force_patch(object, &patch));
        match self.dice.below(8) {
            0 | 1 => rig.force(&invalid_policy(&name))?,
            2 => rig.force(&globs(&name, 10))?,
            3 => patch(&format!("service/api -n {tenant}"), last_date("v1")),
            4 => patch(&plugin, last_date("extensions.istio.io/v1alpha1")),
            5 => patch(&plugin, json!({"spec": {"pluginConfig": {"audit": true}}})),
            6 => patch(
                &format!("serviceexport/api -n {tenant}"),
                json!({"spec": {"exportedLabels": 1}}),
            ),
            _ => return rig.force(&invalid_guardrail("hostile")).map(|()| "invalid guardrails"),
        }
        Ok("hostile writes")
    }

    fn inject_fault(&mut self) -> &'static str {
        let (late, traffic) = (
            Fault::Delay(Duration::from_secs(1)),
            self.dice.pick(&[Traffic::Watch, Traffic::Watch, Traffic::Read, Traffic::Write]),
        );
        let fault = match traffic {
            Traffic::Watch => {
                self.dice.pick(&[late, Fault::Drop, Fault::Hang, Fault::Silence, Fault::Expire])
            }
            Traffic::Read => self.dice.pick(&[late, Fault::Drop, Fault::Hang]),
            Traffic::Write => self.dice.pick(&[late, Fault::Drop]),
        };
        let resource = self.dice.pick(&RESOURCES);
        self.proxies[usize::from(self.dice.percent(30))].inject(resource, traffic, fault);
        "faults injected"
    }

    fn kill(&mut self) -> Result<&'static str> {
        match self.dice.pick(&[0, 0, 1, 2]) {
            0 => {
                self.controllers.remove(0);
                self.add_controller().map(|()| "controllers killed")
            }
            1 => self
                .rig
                .webhook
                .as_mut()
                .context("it has none")?
                .restart()
                .map(|()| "webhooks killed"),
            _ => self
                .rig
                .kubectl("delete lease exportgate-controller -n exportgate --ignore-not-found")
                .map(|_| "Leases deleted"),
        }
    }

    /// While what tenants have stored is still there.
    fn await_closures(&self) -> Result<()> {
        let is_closed =
            |name: &str| self.closed.keys().any(|tenant| name.split('/').next() == Some(tenant));
        let closed: Vec<_> =
            self.services.iter().map(String::as_str).filter(|it| is_closed(it)).collect();
        eventually("every closed namespace is closed", || {
            let exports = self.rig.exports()?;
            ensure!(
                !exports.as_array().unwrap().iter().any(|it| is_closed(text(it))),
                "{exports} are exported"
            );
            let (open, export_to) = (open_at_gateway(&self.rig, &closed)?, self.rig.export_to()?);
            ensure!(open == json!([]), "the gateway lets {open} through");
            let is_private = |name: &&str| {
                [name.split('/').next(), Some("~")].contains(&export_to[name].as_str())
            };
            ensure!(closed.iter().all(is_private), "the annotations are {export_to}");
            Ok(())
        })
    }

    fn repair(&self) -> Result<()> {
        self.rig.kubectl("delete egr hostile --ignore-not-found")?;
        for tenant in TENANTS {
            self.rig.kubectl(&format!(
                "delete sep/hostile serviceexport/api -n {tenant} --ignore-not-found"
            ))?;
        }
        Ok(())
    }

    fn run(&mut self, steps: usize) -> Result<()> {
        let is_owners = |it: &Value| name_of(it).ends_with("/own");
        let untouched = self.rig.versions(is_owners)?;
        (0..steps).try_for_each(|number| self.step(number))?;

        self.proxies.iter().for_each(FaultProxy::heal);
        let open: BTreeSet<_> =
            TENANTS.into_iter().filter(|it| !self.closed.contains_key(it)).collect();
        open.into_iter().take(1).try_for_each(|tenant| self.close_or_open(tenant).map(drop))?;
        self.await_closures()?;
        self.repair()?;
        self.rig.until_nothing_is_left_to_apply()?;
        self.rig.until(&rendered(&self.rig)?, plugins)?;
        ensure!(self.rig.versions(is_owners)? == untouched, "an owner's object has changed");
        self.counts.extend(self.history.judge(&self.rig)?);
        Ok(())
    }
}

#[test]
fn no_tenant_and_no_fault_gets_an_export_past_a_guardrail() -> Result<()> {
    let steps = std::env::var("SOAK_STEPS").map_or(Ok(60), |count| count.parse())?;
    for (seed, dice) in Dice::cases("SOAK_SEEDS", 1) {
        let mut soak = Soak::start(dice)?;
        let outcome = soak.run(steps);
        let logs = || soak.controllers.iter().map(|it| it.log()).collect::<Vec<_>>().join("\n");
        outcome.with_context(|| format!("seed {seed}, after {:?}:\n{}", soak.counts, logs()))?;
        println!("seed {seed}, {steps} steps: {:#?}", soak.counts);
    }
    Ok(())
}
