//! Warnings on one Service: what guardrails cut, and where Istio does not do as decided.

use super::ObjectChecks;
use crate::base::{Code, Finding};
use crate::model::{Field, Guardrail, Kind, Subject};
use crate::policy::{ExportReason, Level, Loss, Resolution};

const APPLY: &str = "run `exportgate controller`, or apply what `exportgate render` prints";

impl<'a> ObjectChecks<'_, 'a> {
    pub(super) fn service_warnings(&self, resolution: &Resolution<'a>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for guardrail in resolution.covering() {
            findings.extend(self.limited(resolution, guardrail));
            if guardrail.enforces && resolution.reason != ExportReason::NotDiscovered {
                let here = self.still_visible(resolution, guardrail);
                findings.extend(here.or_else(|| self.visible_elsewhere(resolution, guardrail)));
            }
        }
        findings.extend(self.still_exported(resolution));
        findings.extend(self.unannotated_import(resolution));
        findings.extend(self.resolver.profile().cannot_export(self.resolver, resolution));
        if resolution.reason.is_exported() {
            findings.extend(self.gateway_blind(resolution));
            findings.extend(self.overridden(resolution));
            findings.extend(self.skipped_waypoint(resolution));
        }
        findings
    }

    /// An enforcing guardrail is meant to cut mesh-wide defaults, so only a team's own values are
    /// worth a warning. One that only warns is on trial, and reports all that it would change.
    fn limited(
        &self,
        resolution: &Resolution<'a>,
        guardrail: &'a Guardrail,
    ) -> impl Iterator<Item = Finding> {
        let header = &resolution.service.header;
        let gateway = self.serving_gateway(resolution);
        resolution.limits(guardrail, self.directory).filter_map(move |limit| {
            let loss = limit.loss?;
            // To name the gateway's namespace is what `gateway-blind` asks for.
            if matches!(&loss, Loss::Namespaces(names) if names.iter().eq(gateway)) {
                return None;
            }
            let (level, set_at) = match limit.field {
                Field::Export => resolution.export.winner().level_and_place(),
                Field::ExportTo => resolution.export_to.winner().level_and_place(),
                Field::Consumers => resolution.consumers.winner().level_and_place(),
                Field::Publishing | Field::Routes => return None,
            };
            let is_moot = limit.field == Field::Export && resolution.reason != ExportReason::Auto;
            if level < Level::Namespace && (guardrail.enforces || is_moot) {
                return None;
            }
            let (verb, field) = (if guardrail.enforces { "is" } else { "would be" }, limit.field);
            let by = guardrail.cited();
            let message = match loss {
                Loss::Mode(..) => {
                    format!("the `{field}` of {} {verb} cut from {loss} by {by}", header.id)
                }
                _ => format!("{} {verb} closed to {loss} by {by}", header.id),
            };
            let finding = header.finding(Code::LimitedByGuardrail, message);
            let finding = set_at.into_iter().fold(finding, |f, at| f.with_related(at, "set here"));
            Some(finding.with_related(limit.place, "the limit"))
        })
    }

    /// A Service that has an annotation is judged by that, as `export-to-forbidden`.
    fn still_visible(
        &self,
        resolution: &Resolution<'a>,
        guardrail: &'a Guardrail,
    ) -> Option<Finding> {
        let header = &resolution.service.header;
        let limit = guardrail.limits.inherited.export_to.as_ref()?;
        let default = self.resolver.rules.default_export_to(Kind::Service);
        let is_wider = resolution.service.annotation().is_none()
            && !self.directory.beyond(default, &limit.value, header.namespace()).is_empty();
        is_wider.then(|| {
            let message =
                format!("{} has no `exportTo` yet, so Istio shows it to `{default}`", header.id);
            guardrail
                .violation(header, Code::NotApplied, &message)
                .with_related(guardrail.header.place_of(limit.span), "the limit")
                .with_help(APPLY)
        })
    }

    fn unannotated_import(&self, resolution: &Resolution<'a>) -> Option<Finding> {
        let (header, inherited) = (&resolution.service.header, resolution.export_to.winner());
        let default = self.resolver.rules.default_export_to(Kind::Service);
        let is_wider = resolution.is_left_unannotated(default, self.directory)
            && !self.directory.beyond(default, inherited.value, header.namespace()).is_empty();
        let place = is_wider.then(|| inherited.place())??;
        let message = format!(
            "{} is an import, which exportgate does not annotate, so Istio shows it to `{default}`",
            header.id
        );
        let help = "annotate the exported Service so that the import gets that, or use a guardrail";
        Some(
            header
                .finding(Code::NotApplied, message)
                .with_related(place, "set here")
                .with_help(help),
        )
    }

    fn gateway_blind(&self, resolution: &Resolution<'a>) -> Option<Finding> {
        let header = &resolution.service.header;
        let gateway = self.resolver.rules.gateway_namespace()?;
        let annotation = resolution.service.inline.export_to.as_ref()?;
        (!annotation.value.accepts(Subject::namespace(gateway, None), header.namespace())).then(
            || {
                let message =
                    format!("{} is exported, but hidden from the east-west gateway", header.id);
                header
                    .finding(Code::GatewayBlind, message)
                    .at(annotation.span)
                    .with_help(format!("add `{gateway}` to the annotation"))
            },
        )
    }
}
