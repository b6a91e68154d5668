//! The workload in Cedar, with all that can be done before a call done.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use cedar_policy::{
    Authorizer, Context, Decision, Entities, Entity, PolicySet, Request, RestrictedExpression,
};

use crate::workload::{CLUSTERS, Call, Space};

/// One call, with its one caller and its Service's policies already found.
pub(crate) struct Question {
    request: Request,
    entities: Entities,
    policies: PolicySet,
}

impl Question {
    pub(crate) fn new(call: &Call) -> Result<Self> {
        let (cluster, region) = call.cluster;
        let facts = [
            ("cluster", cluster.to_owned()),
            ("region", region.to_owned()),
            ("namespace", call.from.name()),
            ("team", call.from.team()),
            ("account", call.account.to_owned()),
        ];
        let facts =
            facts.map(|(key, text)| (key.to_owned(), RestrictedExpression::new_string(text)));
        let caller =
            Entity::new(r#"Caller::"caller""#.parse()?, HashMap::from(facts), HashSet::new())?;
        let port = ("port".to_owned(), RestrictedExpression::new_long(call.port.into()));
        let request = Request::new(
            caller.uid(),
            r#"Action::"call""#.parse()?,
            format!(r#"Service::"{}/{}""#, call.to.name(), call.service).parse()?,
            Context::from_pairs([port])?,
            None,
        )?;
        let entities = Entities::from_entities([caller], None)?;
        Ok(Self { request, entities, policies: policies(call.to).parse()? })
    }

    pub(crate) fn is_allowed(&self, authorizer: &Authorizer) -> bool {
        let response = authorizer.is_authorized(&self.request, &self.policies, &self.entities);
        response.decision() == Decision::Allow
    }
}

/// One policy for each consumer entry, for `exportTo`, and for the guardrail if there is one.
fn policies(space: Space) -> String {
    let policy = |effect: &str, clause: &str, condition: String| {
        format!("{effect}(principal, action, resource) {clause} {{ {condition} }};")
    };
    let accounts = r#"["frontend", "checkout"].contains(principal.account) && context.port == 80"#;
    let limit = match space.data() {
        "cards" => Some(format!("principal.cluster == {:?}", CLUSTERS[0].0)),
        "personal" => Some(r#"principal.region == "eu""#.to_owned()),
        _ => None,
    };
    [
        policy("permit", "when", format!("principal.namespace == {:?}", space.name())),
        policy("permit", "when", accounts.to_owned()),
        policy("forbid", "unless", format!("principal.team == {:?}", space.team())),
        limit.map(|limit| policy("forbid", "unless", limit)).unwrap_or_default(),
    ]
    .concat()
}
