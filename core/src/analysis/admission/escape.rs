//! A change of labels that takes an object out of an enforcing guardrail.

use super::judge::{Judgement, Remark};
use super::review::{User, Write};
use crate::index::{Cluster, Rules};
use crate::model::{Guardrail, Kind, Object, Situation, Subject};

pub(super) fn check(before: &Cluster, write: &Write<'_>, judgement: &mut Judgement) {
    match (&write.old, &write.new) {
        (None, _) => return,
        (Some(Object::Service(old)), Object::Service(new)) if old.labels == new.labels => return,
        _ => {}
    }
    let (rules, id) = (before.rules(), write.id());
    let (cluster, namespace) = (rules.cluster_named(&before.name), before.namespace(id.home()));
    let at = Situation { cluster, namespace, now: before.options.now };
    let leaves = |guardrail: &Guardrail| match (&write.old, &write.new) {
        (Some(Object::Service(old)), Object::Service(new)) => {
            guardrail.releases_object(id.kind, at, old.subject(), new.subject())
        }
        (Some(Object::Networking(old)), Object::Networking(new)) => {
            guardrail.releases_object(id.kind, at, old.subject(), new.subject())
        }
        (Some(Object::Gateway(old)), Object::Gateway(new)) => {
            old.service.as_ref().zip(new.service.as_ref()).is_some_and(|(old, new)| {
                guardrail.all_limits().any(|limits| limits.publishing.is_some())
                    && guardrail.releases_object(Kind::Service, at, old.subject(), new.subject())
            })
        }
        (Some(Object::Namespace(_)), Object::Namespace(new)) => {
            guardrail.releases_namespace(at, Subject::namespace(&id.name, Some(&new.labels)))
        }
        _ => false,
    };
    let left = rules.guardrails.iter().filter(|rule| rule.enforces && leaves(rule));
    let left = left.map(|rule| (format!("takes {id} out of {}", rule.cited()), &rule.header));
    // Nobody knows which labels an invalid guardrail selects by.
    let is_relabelled = matches!((&write.old, &write.new),
        (Some(Object::Namespace(old)), Object::Namespace(new)) if old.labels != new.labels);
    let unread = rules.invalid.iter().map(|rule| &rule.header);
    let unread = unread.filter(|rule| is_relabelled && rule.id.kind == Kind::ExportGuardrail);
    let unread = unread.map(|rule| (format!("may take {id} out of the invalid {}", rule.id), rule));
    for (change, guardrail) in left.chain(unread) {
        let change = format!("this change of labels {change}");
        let (remarks, text) = match objection(rules, write.user) {
            Some(help) => (&mut judgement.refusals, format!("{change} (help: {help})")),
            None => (&mut judgement.warnings, change),
        };
        let guardrail = Some(guardrail.name().clone());
        remarks.push(Remark { guardrail, ..Remark::new(super::response::LEAVES_GUARDRAIL, &text) });
    }
}

/// Why `user` may not do that.
fn objection(rules: &Rules, user: Option<&User>) -> Option<&'static str> {
    if rules.invalid_mesh().is_some() {
        return Some(
            "the ExportMesh is invalid, so its `admins` are unknown; ask an admin to fix it",
        );
    }
    let admins = rules.spec().admins.as_ref()?;
    let is_admin = user.is_some_and(|User { username, groups }| {
        admins.users.contains(username)
            || groups.iter().flatten().any(|g| admins.groups.contains(g))
    });
    (!is_admin).then_some("only the ExportMesh's `admins` may do that; ask one of them")
}
