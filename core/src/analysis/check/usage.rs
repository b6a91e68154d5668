//! Findings on rules that show only once the rules have met the objects.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Code, Finding, Name, listed};
use crate::index::{Cluster, Rules};
use crate::model::{Coverage, Field, Guardrail, Kind, ObjectHeader, ObjectId, Policy};
use crate::policy::{Chain, Resolution, Resolver, Setter};

/// The rules that select something, in any cluster.
#[derive(Default)]
pub(super) struct Usage<'a> {
    policies: BTreeSet<&'a ObjectId>,
    guardrails: BTreeSet<Name>,
}

impl<'a> Usage<'a> {
    pub(super) fn note_service(&mut self, resolution: &Resolution<'a>) {
        let selective = resolution.policies.iter().filter(|policy| !policy.scope.is_empty());
        self.policies.extend(selective.map(|policy| &policy.header.id));
        self.note_guardrails(resolution.covering());
    }

    pub(super) fn note_guardrails(&mut self, guardrails: impl Iterator<Item = &'a Guardrail>) {
        guardrails.for_each(|guardrail| self.note_guardrail(guardrail));
    }

    pub(super) fn note_guardrail(&mut self, guardrail: &Guardrail) {
        self.guardrails.insert(guardrail.header.name().clone());
    }

    fn has(&self, rule: &ObjectId) -> bool {
        self.policies.contains(rule)
            || rule.kind == Kind::ExportGuardrail && self.guardrails.contains(&rule.name)
    }

    pub(super) fn findings(&self, clusters: &BTreeMap<Name, Cluster>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for cluster in clusters.values() {
            let rules = cluster.rules();
            let policies =
                rules.policies.values().flatten().map(|rule| (&rule.header, &rule.scope));
            let all =
                policies.chain(rules.guardrails.iter().map(|rule| (&rule.header, &rule.scope)));
            let unused = all.filter(|(header, scope)| !scope.is_empty() && !self.has(&header.id));
            findings.extend(unused.map(|(header, _)| {
                let message = format!("{} selects nothing in any cluster", header.id);
                header
                    .finding(Code::PolicyUnused, message)
                    .with_help("check its selectors for a misspelling")
                    .in_cluster(&cluster.name)
            }));
        }
        findings
    }
}

/// The rules of which unknown labels settled what they select, with the namespaces where.
#[derive(Default)]
pub(super) struct UnknownLabels<'a>(BTreeMap<&'a ObjectId, (&'a ObjectHeader, BTreeSet<&'a Name>)>);

impl<'a> UnknownLabels<'a> {
    /// The findings on those policies alone that pass a Service by, and might have narrowed it.
    pub(super) fn of_narrowing_policies(cluster: &'a Cluster) -> Vec<Finding> {
        let mut unknown = Self::default();
        for name in cluster.by_namespace.keys() {
            let resolver = Resolver::new(cluster, name);
            let services = resolver.objects.services.values();
            let skipped = resolver.uncertain_policies().filter(|policy| {
                policy.narrows() && services.clone().any(|it| resolver.would_reach(policy, it))
            });
            unknown.note(name, skipped.map(|policy| &policy.header));
        }
        unknown.findings(cluster).map(|finding| finding.in_cluster(&cluster.name)).collect()
    }

    pub(super) fn note(
        &mut self,
        namespace: &'a Name,
        rules: impl Iterator<Item = &'a ObjectHeader>,
    ) {
        for rule in rules {
            self.0.entry(&rule.id).or_insert((rule, BTreeSet::new())).1.insert(namespace);
        }
    }

    pub(super) fn note_guardrails(&mut self, namespace: &'a Name, all: &[Coverage<'a>]) {
        let assumed = all.iter().filter(|coverage| coverage.is_assumed);
        self.note(namespace, assumed.map(|coverage| &coverage.guardrail.header));
    }

    pub(super) fn findings(self, cluster: &Cluster) -> impl Iterator<Item = Finding> {
        self.0.into_values().map(|(rule, namespaces)| {
            let taken = if rule.id.kind == Kind::ExportGuardrail { "to" } else { "not to" };
            let message = format!(
                "{} needs labels that are unknown, and is taken {taken} select objects in {}",
                rule.id,
                listed(&namespaces)
            );
            let missing =
                namespaces.iter().filter(|name| cluster.in_namespace(name).namespace.is_none());
            let help = match listed(missing) {
                none if none.is_empty() => "declare the cluster in the ExportMesh".to_owned(),
                missing => format!("add the Namespace of {missing} to the input"),
            };
            rule.finding(Code::UnknownLabels, message).with_help(help)
        })
    }
}

/// Pairs of policies, the winner first, between which only their names decide a field.
#[derive(Default)]
pub(super) struct Ties<'a>(BTreeMap<([&'a ObjectId; 2], Field), [&'a Policy; 2]>);

impl<'a> Ties<'a> {
    pub(super) fn note_service(&mut self, resolution: &Resolution<'a>) {
        self.note_chain(Field::Export, &resolution.export);
        self.note_chain(Field::ExportTo, &resolution.export_to);
        self.note_chain(Field::Consumers, &resolution.consumers);
    }

    fn note_chain<T>(&mut self, field: Field, chain: &Chain<'a, T>) {
        let mut policies = chain.candidates().filter_map(|candidate| match candidate.setter {
            Setter::Policy(policy) => Some((policy, (candidate.level, policy.rank()))),
            _ => None,
        });
        let Some((winner, rank)) = policies.next() else { return };
        for (loser, _) in policies.take_while(|(_, other)| *other == rank) {
            self.note(field, [winner, loser]);
        }
    }

    fn note(&mut self, field: Field, pair: [&'a Policy; 2]) {
        self.0.insert((pair.map(|policy| &policy.header.id), field), pair);
    }

    pub(super) fn findings(mut self, rules: &'a Rules) -> Vec<Finding> {
        // Two policies with the same selectors tie before there is any Service to select.
        for policies in rules.policies.values() {
            for (winner, loser) in policies.iter().zip(policies.iter().skip(1)) {
                if winner.rank() == loser.rank() && winner.scope == loser.scope {
                    for (field, _) in winner.settings.disagreements(&loser.settings) {
                        self.note(field, [winner, loser]);
                    }
                }
            }
        }
        let findings = self.0.into_iter().filter_map(|((_, field), [winner, loser])| {
            let mut disagreements = winner.settings.disagreements(&loser.settings);
            let (_, [won_at, lost_at]) = disagreements.find(|(other, _)| *other == field)?;
            let (lost, won) = (&loser.header.id, winner.header.name());
            let message = format!("{lost} sets `{field}`, and loses to `{won}` only by its name");
            Some(
                loser
                    .header
                    .finding(Code::PolicyTie, message)
                    .at(lost_at)
                    .with_related(winner.header.place_of(won_at), "this wins")
                    .with_help("give the one that should win a lower `priority`"),
            )
        });
        findings.collect()
    }
}
