//! Our own steps: export, visibility and consumers, as policy prescribes them.

use crate::analysis::reach::path::{Called, Path};
use crate::analysis::reach::step::Step;
use crate::analysis::reach::{Origin, Stage};
use crate::base::{Caller, Related, Spanned, joined};
use crate::model::{AddressBook, Call, Consumers, Guardrail, Mode, Subject};
use crate::policy::{Candidate, DecidingRule, ExportReason, ReachReason};

/// Up to the one that refuses. A caller that is named by its namespace meets only the conditions
/// that the question itself meets, whatever its workloads are like.
pub(in crate::analysis::reach) fn steps(path: &Path<'_>, called: Called<'_>) -> Vec<Step> {
    let Origin::Namespace(from) = &path.question.from else { return of_workload(path, called) };
    let question = path.question;
    let call = Call {
        service_account: from.service_account.as_deref(),
        pod: Subject::nameless(question.from_labels.as_ref()),
        source: question.from_address,
        endpoint: Subject::nameless(question.to_labels.as_ref()),
        destination: question.to_address,
        port: question.port.as_ref().and_then(|port| port.number(&called.service().ports)),
        ..Call::default()
    };
    judge(path, called, from, &call)
}

/// The same by all that the two workloads tell, as the filter sees the call.
pub(super) fn of_workload(path: &Path<'_>, called: Called<'_>) -> Vec<Step> {
    let (pod, question) = (&*path.from.pod, path.question);
    let endpoint = match path.server() {
        Some(server) if server.pod.is_made_up() => Subject::partial(Some(&server.pod.labels)),
        server => Subject::nameless(server.map(|it| &it.pod.labels)),
    };
    let is_implied = question.port.is_some()
        || called.service().ports.len() == 1
        || question.protocol.is_some()
        || question.as_is;
    let call = Call {
        service_account: pod.account.as_deref(),
        pod: Subject::nameless(
            Some(&pod.labels).filter(|_| !pod.is_made_up()).or(question.from_labels.as_ref()),
        ),
        source: pod.address(path.family),
        endpoint,
        destination: path.address(),
        port: called
            .port
            .map(|it| it.port)
            .filter(|_| is_implied)
            .or_else(|| question.port.as_ref()?.number(&[])),
        ..Call::default()
    };
    let service_account = pod.account.as_deref().map(String::from);
    let from =
        Caller { namespace: path.from.namespace().to_owned(), service_account, cluster: None };
    judge(path, called, &from, &call)
}

/// The caller's cluster, unless the question leaves it open.
pub(super) fn asked_cluster<'p>(path: &Path<'p>) -> Option<&'p str> {
    let is_open = matches!(&path.question.from, Origin::Namespace(it) if it.cluster.is_none());
    (!is_open || path.fleet.clusters.len() == 1).then_some(&*path.from.view.cluster.name)
}

fn judge(path: &Path<'_>, called: Called<'_>, who: &Caller, call: &Call<'_>) -> Vec<Step> {
    let (cluster, from) = (called.view.cluster, asked_cluster(path));
    let nodes = call.source.into_iter().flat_map(|source| {
        cluster.nodes.values().filter(move |node| node.addresses.contains(&source))
    });
    let call = Call {
        is_local: from == Some(&cluster.name),
        cluster: from.map(|name| cluster.rules().cluster_named(name)).unwrap_or_default(),
        namespace: cluster.namespace(&who.namespace),
        nodes: &nodes.map(|node| node.subject()).collect::<Vec<_>>(),
        ..*call
    };
    let judged = JudgedCall { called, caller: who, call };
    match called.resolution.access_policy().judge(&judged.call, judged.book()) {
        (ReachReason::NotExported, _) => vec![judged.not_exported()],
        (ReachReason::NotVisible, rule) => vec![judged.exported(), judged.hidden(rule)],
        (ReachReason::Allowed, _) => vec![judged.exported(), judged.visible(), judged.admitted()],
        (reason, rule) => vec![judged.exported(), judged.visible(), judged.refused(reason, rule)],
    }
}

const ASK_AN_ADMIN: &str = "ask an admin for an exception to the guardrail";

struct JudgedCall<'t> {
    called: Called<'t>,
    caller: &'t Caller,
    call: Call<'t>,
}

impl JudgedCall<'_> {
    fn book(&self) -> &AddressBook {
        &self.called.view.cluster.rules().spec().named_addresses
    }

    fn exported(&self) -> Step {
        let (cluster, resolution) = (&self.called.view.cluster.name, self.called.resolution);
        if self.call.is_local {
            return Step::passed(Stage::Export, format!("the call stays in `{cluster}`"));
        }
        let message = format!("it leaves `{cluster}`: {}", resolution.why_exported_or_not());
        Step::passed(Stage::Export, message)
            .because(inherited(resolution.export.winner(), "sets `export`"))
    }

    fn not_exported(&self) -> Step {
        let (cluster, resolution) = (&self.called.view.cluster.name, self.called.resolution);
        let caller = self.call.cluster.name.map_or_else(
            || "the caller's cluster is unknown".to_owned(),
            |name| format!("the caller is in `{name}`"),
        );
        let (service, why) = (self.called.name(), resolution.why_exported_or_not());
        let message = format!("{caller}, and {service} does not leave `{cluster}`: {why}");
        let export = resolution.export.winner();
        let help = match resolution.reason {
            _ if self.call.cluster.name.is_none() => {
                "name the caller's cluster, as `NAMESPACE@CLUSTER`"
            }
            ExportReason::ExternalName | ExportReason::Derived => {
                "call the Service that it stands for"
            }
            ExportReason::NotDiscovered => {
                "label its namespace so that `discoverySelectors` match it"
            }
            _ if resolution.enforcing().any(|rule| rule.export_limit() == Mode::Never) => {
                ASK_AN_ADMIN
            }
            ExportReason::Never => {
                "label the Service `exportgate.io/export: auto`, or change `export` where it is set"
            }
            _ if resolution.mode < export.value => "have its owner request the export",
            _ => {
                "label the Service `exportgate.io/export: auto`, or have its owner request the export"
            }
        };
        let cuts = resolution.enforcing().filter(|rule| rule.export_limit() < export.value);
        Step::failed(Stage::Export, ReachReason::NotExported, message, help)
            .because(inherited(export, "sets `export`"))
            .because(cuts.filter_map(|rule| limited(rule, rule.limits.inherited.export.as_ref())))
    }

    fn export_to(&self) -> Option<Related> {
        inherited(self.called.resolution.export_to.winner(), "sets `exportTo`")
    }

    fn visible(&self) -> Step {
        let message = format!("namespace `{}` sees it", self.caller.namespace);
        Step::passed(Stage::Visibility, message).because(self.export_to())
    }

    fn hidden(&self, rule: Option<DecidingRule<'_>>) -> Step {
        let namespace = &self.caller.namespace;
        let (because, help) = match rule {
            Some(DecidingRule::Guardrail(rule)) => {
                (limited(rule, rule.limits.inherited.export_to.as_ref()), ASK_AN_ADMIN.to_owned())
            }
            _ => (self.export_to(), format!("add `{namespace}` to the `exportTo` that hides it")),
        };
        let by = rule.map(by_guardrail).unwrap_or_default();
        let message = format!("{} is hidden from namespace `{namespace}`{by}", self.called.name());
        Step::failed(Stage::Visibility, ReachReason::NotVisible, message, help).because(because)
    }

    fn admitted(&self) -> Step {
        let consumers = self.called.resolution.consumers.winner();
        let entry = consumers.value.position(&self.call, &self.called.service().ports, self.book());
        let entry = format!("has the matching entry, {}", entry.unwrap_or(0) + 1);
        Step::passed(Stage::Consumers, format!("`{}` is admitted", self.caller))
            .because(inherited(consumers, &entry))
    }

    fn refused(&self, reason: ReachReason, rule: Option<DecidingRule<'_>>) -> Step {
        let (from, service) = (self.caller, self.called.name());
        let (message, because, remedy) = if let Some(by @ DecidingRule::Guardrail(rule)) = rule {
            let limit = rule.limits.inherited.consumers.as_ref();
            let unmet = limit.map(|limit| self.unmet(&limit.value)).unwrap_or_default();
            let message = format!("{service} is closed to `{from}` ({unmet}){}", by_guardrail(by));
            (message, limited(rule, limit), ASK_AN_ADMIN)
        } else {
            let consumers = self.called.resolution.consumers.winner();
            let message =
                format!("`{from}` is no consumer of {service} ({})", self.unmet(consumers.value));
            (
                message,
                inherited(consumers, "sets `consumers`"),
                "add an entry for the caller to `consumers`",
            )
        };
        let help =
            format!("{remedy}, or say more about the call: what is left out meets no condition");
        Step::failed(Stage::Consumers, reason, message, help).because(because)
    }

    fn unmet(&self, consumers: &Consumers) -> String {
        let unmet = consumers.unmet(&self.call, &self.called.service().ports, self.book());
        match unmet.as_slice() {
            [] => "`consumers` is empty".to_owned(),
            [only] => format!("the call does not meet `{only}`"),
            _ => {
                let mut each =
                    unmet.iter().zip(1..).map(|(field, n)| format!("entry {n} on `{field}`"));
                let shown = joined(each.by_ref().take(5), ", ");
                format!("the call fails {shown}{}", each.next().map_or("", |_| ", and so on"))
            }
        }
    }
}

fn by_guardrail(rule: DecidingRule<'_>) -> String {
    match rule {
        DecidingRule::Inherited => String::new(),
        DecidingRule::Guardrail(guardrail) => format!(" by {}", guardrail.cited()),
    }
}

fn inherited<T>(candidate: &Candidate<'_, T>, what: &str) -> Option<Related> {
    Some(Related::new(candidate.place()?, format!("{} {what}", candidate.object()?.id)))
}

fn limited<T>(guardrail: &Guardrail, limit: Option<&Spanned<T>>) -> Option<Related> {
    Some(Related::new(
        guardrail.header.place_of(limit?.span),
        format!("{} limits it", guardrail.header.id),
    ))
}
